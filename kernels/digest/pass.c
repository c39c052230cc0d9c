#include "kernels/digest/pass.h"

#include "kernels/digest/float_state.h"

#include <stdatomic.h>

/* Less work than this does not pay for waking a thread. */
enum { TILES_PER_WORKER = 2 };

/* Tiles that threads claim `span` at a time. */
struct shared_tiles {
    const struct pass *pass;
    struct tile_result *results;
    int64_t first, end, span;
    _Atomic int64_t next;
};

struct pass pass_plan(const struct digest_kernels *kernels, const struct tensor *tensor,
                      const struct digest_options *options) {
    struct pass pass = {.kernels = kernels, .tensor = tensor, .options = options};
    pass.scalar = dtype_component(tensor->dtype);
    pass.rounds = options->rounding != ROUND_EXACT && dtype_kind(pass.scalar) == KIND_FLOAT;
    pass.element_count = tensor->dtype == DTYPE_UNKNOWN ? 0 : tensor_count(tensor);
    pass.scalars_per_element = pass.scalar == tensor->dtype ? 1 : 2;
    pass.scalar_count = pass.element_count * pass.scalars_per_element;
    pass.hashed_element_size =
        pass.rounds ? pass.scalars_per_element * 8 : dtype_size(tensor->dtype);
    pass.hashed_bytes = pass.element_count * pass.hashed_element_size;
    pass.is_flat = options->hash == HASH_MD5 || pass.hashed_bytes <= TREE_FLAT_LIMIT;
    pass.tile_count = divide_up(pass.hashed_bytes, TILE_BYTES);
    if (pass.element_count > 0) {
        pass.tile_elements = TILE_BYTES >> __builtin_ctzll((uint64_t)pass.hashed_element_size);
    }
    return pass;
}

/* Whether a whole tile is one word of 8 bytes over and over. Most tiles fail at once. */
static bool is_filled(const uint8_t *bytes, int64_t size) {
    return size == TILE_BYTES && memcmp(bytes, bytes + TILE_BYTES - 8, 8) == 0 &&
           memcmp(bytes, bytes + 8, TILE_BYTES - 8) == 0;
}

/* Fills come in runs, of zeros above all, so the digests of the last one are kept. */
static void hash_filled(const struct pass *pass, struct scratch *scratch, const uint8_t *bytes,
                        uint8_t digests[TILE_DIGEST_BYTES]) {
    struct fill *fill = &scratch->last_fill;
    if (!fill->is_known || memcmp(fill->word, bytes, sizeof fill->word) != 0) {
        tree_hash_tile(pass->kernels, bytes, TILE_BYTES, fill->digests);
        memcpy(fill->word, bytes, sizeof fill->word);
        fill->is_known = true;
    }
    memcpy(digests, fill->digests, TILE_DIGEST_BYTES);
}

static bool starts_with_zeros(enum dtype scalar, const uint8_t *elements) {
    static const uint8_t zeros[8];
    return memcmp(elements, zeros, sizeof zeros) == 0 && element_load(scalar, elements, 0) == 0;
}

static void digest_tile(const struct pass *pass, struct scratch *scratch, int64_t tile,
                        int64_t limit, struct tile_result *result) {
    const struct digest_kernels *kernels = pass->kernels;
    int64_t first = tile * pass->tile_elements;
    int64_t count = smaller(pass->tile_elements, pass->element_count - first);
    int64_t scalar_count = count * pass->scalars_per_element;
    int64_t first_row = first * pass->scalars_per_element / SKETCH_BUCKETS;
    int64_t size = count * pass->hashed_element_size;
    const uint8_t *elements = tile_reader_view(
        &scratch->reader, first, count, smaller(limit * pass->tile_elements, pass->element_count));
    const uint8_t *hashed = elements;
    if (pass->rounds) {
        kernels->round(pass->scalar, elements, scalar_count, pass->options, scratch->rounded);
        hashed = (const uint8_t *)scratch->rounded;
    }
    if (pass->is_flat) {
        MD5_Update(pass->flat, hashed, (size_t)size);
    } else if (is_filled(hashed, size)) {
        hash_filled(pass, scratch, hashed, result->digests);
        if (!pass->rounds && starts_with_zeros(pass->scalar, elements)) {
            result->totals = (struct totals){0};
            return;
        }
    } else if (pass->measures && !pass->rounds && kernels->compress_with_statistics) {
        struct md5_lanes lanes;
        tree_start_lanes(&lanes);
        kernels->compress_with_statistics(&lanes, pass->scalar, elements, scalar_count, first_row,
                                          &result->totals);
        tree_finish_lanes(kernels, &lanes, elements + size - size % TILE_BLOCK_BYTES, size,
                          result->digests);
        return;
    } else {
        tree_hash_tile(kernels, hashed, size, result->digests);
    }
    if (pass->measures) {
        kernels->statistics(pass->scalar, elements, scalar_count, first_row, &result->totals);
    } else {
        totals_clear(&result->totals);
    }
}

static void digest_tiles(struct shared_tiles *tiles, struct scratch *scratch, int64_t first,
                         int64_t end, int64_t limit) {
    for (int64_t tile = first; tile < end; tile++) {
        digest_tile(tiles->pass, scratch, tile, limit, &tiles->results[tile - tiles->first]);
    }
}

static void claim_tiles(void *argument) {
    struct shared_tiles *tiles = argument;
    struct scratch *scratch = scratch_take();
    if (!scratch) {
        return;
    }
    struct float_state job = float_state_reset();
    tile_reader_start(&scratch->reader, tiles->pass->tensor, tiles->pass->kernels);
    for (int64_t first; (first = atomic_fetch_add(&tiles->next, tiles->span)) < tiles->end;) {
        int64_t end = smaller(first + tiles->span, tiles->end);
        digest_tiles(tiles, scratch, first, end, end);
    }
    float_state_restore(job);
    scratch_give_back(scratch);
}

void pass_run(const struct pass *pass, struct scratch *scratch,
              const struct digest_workers *workers, int64_t first, int64_t end, int64_t limit,
              struct tile_result *results) {
    struct shared_tiles tiles = {
        .pass = pass, .results = results, .first = first, .end = end, .next = first};
    int64_t count = end - first;
    int64_t threads =
        workers && !pass->is_flat ? smaller(workers->count, count / TILES_PER_WORKER) : 1;
    if (threads > 1) {
        /* Short spans balance the load, but a transposition is slow at each end of one. */
        int64_t share = divide_up(count, threads);
        tiles.span = scratch->reader.granule > 1 ? share : divide_up(share, 8);
        workers->run(claim_tiles, &tiles, (int)threads);
    }
    /* The tiles that no worker claimed: all, if there were no workers or none found memory. */
    digest_tiles(&tiles, scratch, tiles.next, end, limit);
}

void pass_add_up(const struct tile_result *results, int64_t count, struct totals *totals) {
    *totals = results[0].totals;
    for (int64_t tile = 1; tile < count; tile++) {
        totals_merge(totals, &results[tile].totals);
    }
}

bool pass_digest(struct pass *pass, group_adder *add_groups, void *context,
                 const struct digest_workers *workers, uint8_t md5[MD5_BYTES],
                 struct summary *statistics) {
    struct scratch *scratch = scratch_take();
    if (!scratch) {
        return false;
    }
    struct float_state job = float_state_reset();
    pass->measures = statistics != NULL;
    MD5_CTX flat;
    if (pass->is_flat) {
        MD5_Init(&flat);
        pass->flat = &flat;
    }
    struct totals totals;
    totals_clear(&totals);
    tree_start(&scratch->tree, pass->kernels);
    if (pass->element_count > 0) {
        tile_reader_start(&scratch->reader, pass->tensor, pass->kernels);
        add_groups(context, pass, scratch, workers, &totals);
    }
    if (pass->is_flat) {
        MD5_Final(md5, &flat);
        pass->flat = NULL;
    } else {
        tree_finish(&scratch->tree, pass->hashed_bytes, md5);
    }
    if (statistics) {
        totals_summarise(&totals, pass->scalar_count, statistics);
    }
    float_state_restore(job);
    scratch_give_back(scratch);
    return true;
}
