/* The digest's working memory. It is mapped, so that the job's heap and stack are left alone and
 * only the pages in use count, and it is kept for the next call. Takes no lock: safe on any thread,
 * and across fork. */
#ifndef OPSUM_KERNELS_DIGEST_SCRATCH_H
#define OPSUM_KERNELS_DIGEST_SCRATCH_H

#include "kernels/digest/tile_reader.h"
#include "kernels/digest/tree.h"

struct tile_result {
    uint8_t digests[TILE_DIGEST_BYTES];
    struct totals totals;
};

/* A tile that repeats one word. */
struct fill {
    bool is_known;
    uint8_t word[8];
    uint8_t digests[TILE_DIGEST_BYTES];
};

struct scratch {
    struct fill last_fill; /* lasts from call to call */
    struct tree tree;
    struct tile_result results[GROUP_TILES];
    _Alignas(64) uint64_t rounded[TILE_BYTES / sizeof(uint64_t)];
    struct tile_reader reader;
};

/* NULL when there is no memory. Its other contents are undefined. Both keep errno. */
struct scratch *scratch_take(void);
void scratch_give_back(struct scratch *scratch);

#endif
