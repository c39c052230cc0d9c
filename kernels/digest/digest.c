#include "kernels/digest/digest.h"

#include "core/hints.h"
#include "kernels/digest/pass.h"

static void add_groups(void *unused, const struct pass *pass, struct scratch *scratch,
                       const struct digest_workers *workers, struct totals *totals) {
    (void)unused;
    for (int64_t first = 0; first < pass->tile_count; first += GROUP_TILES) {
        int64_t count = smaller(GROUP_TILES, pass->tile_count - first);
        pass_run(pass, scratch, workers, first, first + count, pass->tile_count, scratch->results);
        struct totals group;
        pass_add_up(scratch->results, count, &group);
        totals_merge(totals, &group);
        for (int64_t tile = 0; !pass->is_flat && tile < count; tile++) {
            tree_add(&scratch->tree, scratch->results[tile].digests);
        }
    }
}

HOT bool digest_tensor_with(const struct digest_kernels *kernels, const struct tensor *tensor,
                            const struct digest_options *options,
                            const struct digest_workers *workers, uint8_t md5[MD5_BYTES],
                            struct summary *statistics) {
    struct pass pass = pass_plan(kernels, tensor, options);
    return pass_digest(&pass, add_groups, NULL, workers, md5, statistics);
}

bool digest_tensor(const struct tensor *tensor, const struct digest_options *options,
                   const struct digest_workers *workers, struct summary *summary) {
    return digest_tensor_with(digest_best_kernels(), tensor, options, workers, summary->md5,
                              summary);
}

bool digest_alone(const struct tensor *tensor, const struct digest_options *options,
                  const struct digest_workers *workers, uint8_t md5[MD5_BYTES]) {
    return digest_tensor_with(digest_best_kernels(), tensor, options, workers, md5, NULL);
}

void digest_md5(const void *bytes, size_t size, uint8_t md5[MD5_BYTES]) {
    MD5_CTX context;
    MD5_Init(&context);
    MD5_Update(&context, bytes, size);
    MD5_Final(md5, &context);
}

bool digest_stream(const struct tensor *tensor,
                   bool (*sink)(void *context, const void *bytes, int64_t size), void *context) {
    if (tensor_bytes(tensor) == 0) {
        return true;
    }
    struct scratch *scratch = scratch_take();
    if (!scratch) {
        return false;
    }
    struct tile_reader *reader = &scratch->reader;
    tile_reader_start(reader, tensor, digest_best_kernels());
    int64_t total = tensor_count(tensor);
    int64_t piece = TILE_BYTES / reader->element_size;
    bool accepted = true;
    for (int64_t first = 0; accepted && first < total; first += piece) {
        int64_t count = smaller(piece, total - first);
        accepted = sink(context, tile_reader_view(reader, first, count, total),
                        count * reader->element_size);
    }
    scratch_give_back(scratch);
    return accepted;
}
