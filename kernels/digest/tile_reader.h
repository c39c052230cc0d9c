/* Reads a tensor's elements in row-major order, up to a tile at a time: in place where memory
 * holds them so, and otherwise through a window of fixed size. For one thread at a time. */
#ifndef OPSUM_KERNELS_DIGEST_TILE_READER_H
#define OPSUM_KERNELS_DIGEST_TILE_READER_H

#include "kernels/digest/gather.h"

/* The most that is gathered ahead. Only transpositions with long rows touch much of it. */
enum { READER_AHEAD_BYTES = 2 << 20 };

struct tile_reader {
    const struct tensor *tensor;
    bool in_place;
    int64_t element_size;
    int64_t granule;    /* gathering is cheapest between multiples of this many elements */
    int64_t begin, end; /* the elements in `window` */
    struct gather_plan plan;
    _Alignas(64) uint8_t window[READER_AHEAD_BYTES + TILE_BYTES];
};

/* For a tensor that has elements. The reader borrows it. */
void tile_reader_start(struct tile_reader *reader, const struct tensor *tensor,
                       const struct digest_kernels *kernels);
/* The elements [first, first + count), aligned, and valid until the next call. `limit` is where the
 * caller will stop reading on. */
const uint8_t *tile_reader_view(struct tile_reader *reader, int64_t first, int64_t count,
                                int64_t limit);

#endif
