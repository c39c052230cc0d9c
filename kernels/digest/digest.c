#include "kernels/digest/digest.h"

#include "kernels/digest/float_state.h"
#include "kernels/digest/scratch.h"

/* EVP's MD5 would bring in all of libcrypto, and fails under FIPS. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <stdatomic.h>

/* Less work than this does not pay for waking a thread. */
enum { TILES_PER_WORKER = 2 };

/* One tensor's digest. A tile is TILE_BYTES of the bytes that are hashed, after any rounding. */
struct pass {
    const struct digest_kernels *kernels;
    const struct tensor *tensor;
    const struct digest_options *options;
    enum dtype scalar;
    bool rounds;
    int64_t element_count, scalars_per_element, hashed_element_size, tile_elements;
    MD5_CTX *flat; /* NULL for a tree */
};

/* Up to GROUP_TILES tiles, which threads claim `span` at a time. */
struct group {
    const struct pass *pass;
    struct tile_result *results;
    int64_t first, end, span;
    _Atomic int64_t next;
};

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

static void digest_tile(const struct pass *pass, struct scratch *scratch, int64_t tile,
                        int64_t limit, struct tile_result *result) {
    int64_t first = tile * pass->tile_elements;
    int64_t count = smaller(pass->tile_elements, pass->element_count - first);
    int64_t scalar_count = count * pass->scalars_per_element;
    const uint8_t *elements = tile_reader_view(&scratch->reader, first, count, limit);
    const uint8_t *hashed = elements;
    if (pass->rounds) {
        pass->kernels->round(pass->scalar, elements, scalar_count, pass->options, scratch->rounded);
        hashed = (const uint8_t *)scratch->rounded;
    }
    if (pass->flat) {
        MD5_Update(pass->flat, hashed, (size_t)(count * pass->hashed_element_size));
    } else {
        tree_hash_tile(pass->kernels, hashed, count * pass->hashed_element_size, result->digests);
    }
    pass->kernels->statistics(pass->scalar, elements, scalar_count,
                              first * pass->scalars_per_element / SKETCH_BUCKETS, &result->totals);
}

static void digest_tiles(struct group *group, struct scratch *scratch, int64_t first, int64_t end,
                         int64_t limit) {
    for (int64_t tile = first; tile < end; tile++) {
        digest_tile(group->pass, scratch, tile, limit, &group->results[tile - group->first]);
    }
}

static void claim_tiles(void *argument) {
    struct group *group = argument;
    const struct pass *pass = group->pass;
    struct scratch *scratch = scratch_take();
    if (!scratch) {
        return;
    }
    struct float_state job = float_state_reset();
    tile_reader_start(&scratch->reader, pass->tensor, pass->kernels);
    for (int64_t first; (first = atomic_fetch_add(&group->next, group->span)) < group->end;) {
        int64_t end = smaller(first + group->span, group->end);
        digest_tiles(group, scratch, first, end,
                     smaller(end * pass->tile_elements, pass->element_count));
    }
    float_state_restore(job);
    scratch_give_back(scratch);
}

static void digest_group(struct group *group, struct scratch *scratch,
                         const struct digest_workers *workers) {
    int64_t tiles = group->end - group->first;
    int64_t threads =
        workers && !group->pass->flat ? smaller(workers->count, tiles / TILES_PER_WORKER) : 1;
    if (threads > 1) {
        /* Short spans balance the load, but a transposition is slow at each end of one. */
        int64_t share = divide_up(tiles, threads);
        group->span = scratch->reader.granule > 1 ? share : divide_up(share, 8);
        workers->run(claim_tiles, group, (int)threads);
    }
    /* The tiles that no worker claimed: all, if there were no workers or none found memory. */
    digest_tiles(group, scratch, group->next, group->end, group->pass->element_count);
}

static void digest_groups(const struct pass *pass, struct scratch *scratch,
                          const struct digest_workers *workers, struct totals *totals) {
    int64_t tiles = divide_up(pass->element_count, pass->tile_elements);
    tile_reader_start(&scratch->reader, pass->tensor, pass->kernels);
    for (int64_t first = 0; first < tiles; first += GROUP_TILES) {
        struct group group = {.pass = pass,
                              .results = scratch->results,
                              .first = first,
                              .end = smaller(first + GROUP_TILES, tiles),
                              .next = first};
        digest_group(&group, scratch, workers);
        for (int64_t tile = 1; tile < group.end - first; tile++) {
            totals_merge(&group.results[0].totals, &group.results[tile].totals);
        }
        totals_merge(totals, &group.results[0].totals);
        for (int64_t tile = 0; !pass->flat && tile < group.end - first; tile++) {
            tree_add(&scratch->tree, group.results[tile].digests);
        }
    }
}

static struct pass plan_pass(const struct digest_kernels *kernels, const struct tensor *tensor,
                             const struct digest_options *options) {
    struct pass pass = {.kernels = kernels, .tensor = tensor, .options = options};
    pass.scalar = dtype_component(tensor->dtype);
    pass.rounds = options->rounding != ROUND_EXACT && dtype_kind(pass.scalar) == KIND_FLOAT;
    pass.element_count = tensor->dtype == DTYPE_UNKNOWN ? 0 : tensor_count(tensor);
    pass.scalars_per_element = pass.scalar == tensor->dtype ? 1 : 2;
    pass.hashed_element_size =
        pass.rounds ? pass.scalars_per_element * 8 : dtype_size(tensor->dtype);
    pass.tile_elements = pass.element_count > 0 ? TILE_BYTES / pass.hashed_element_size : 0;
    return pass;
}

bool digest_tensor_with(const struct digest_kernels *kernels, const struct tensor *tensor,
                        const struct digest_options *options, const struct digest_workers *workers,
                        struct summary *summary) {
    struct scratch *scratch = scratch_take();
    if (!scratch) {
        return false;
    }
    struct float_state job = float_state_reset();
    struct pass pass = plan_pass(kernels, tensor, options);
    int64_t hashed_size = pass.element_count * pass.hashed_element_size;
    MD5_CTX flat;
    if (options->hash == HASH_MD5 || hashed_size <= TREE_FLAT_LIMIT) {
        MD5_Init(&flat);
        pass.flat = &flat;
    }
    struct totals totals;
    totals_clear(&totals);
    tree_start(&scratch->tree, kernels);
    if (pass.element_count > 0) {
        digest_groups(&pass, scratch, workers, &totals);
    }
    if (pass.flat) {
        MD5_Final(summary->md5, &flat);
    } else {
        tree_finish(&scratch->tree, hashed_size, summary->md5);
    }
    totals_summarise(&totals, pass.element_count * pass.scalars_per_element, summary);
    float_state_restore(job);
    scratch_give_back(scratch);
    return true;
}

bool digest_tensor(const struct tensor *tensor, const struct digest_options *options,
                   const struct digest_workers *workers, struct summary *summary) {
    return digest_tensor_with(digest_best_kernels(), tensor, options, workers, summary);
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
