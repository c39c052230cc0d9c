/* The sketch, version 1: a fixed, signed, linear projection of a tensor on 32 buckets, from which
 * the distance between two tensors can be estimated without them. Pure functions.
 *
 * The scalars, in logical row-major order, are cut into rows of 32. A row's number alone decides
 * its `shuffle` and its `window`. Bucket b gets scalar b ^ shuffle of the row, times
 * SKETCH_SIGN(window + b). Both move in steps of four, the float64s of one AVX2 vector; on a GPU,
 * a bucket is a thread of a warp. Sums are in float64, and are rounded to float32 once. */
#ifndef OPSUM_KERNELS_DIGEST_SKETCH_H
#define OPSUM_KERNELS_DIGEST_SKETCH_H

#include "core/portable.h"
#include "core/summary.h"

/* A smaller relative distance is lost in the rounding of the buckets to float32. */
#define SKETCH_FLOOR 0x1p-24

enum { SKETCH_SIGN_COUNT = 512 + SKETCH_BUCKETS };

/* 256 random bits, then their complement, so that the signs of a bucket have mean 0. */
#define SKETCH_SIGN_WORD(n)                                                                        \
    ((n) % 4 == 0   ? UINT64_C(0x243F6A8885A308D3)                                                 \
     : (n) % 4 == 1 ? UINT64_C(0x13198A2E03707344)                                                 \
     : (n) % 4 == 2 ? UINT64_C(0xA4093822299F31D0)                                                 \
                    : UINT64_C(0x082EFA98EC4E6C89))
#define SKETCH_SIGN(k) ((SKETCH_SIGN_WORD((k) / 64) >> (k) % 64 ^ (k) / 256) & 1 ? -1.0 : 1.0)

#define SIGNS_4(k) SKETCH_SIGN(k), SKETCH_SIGN((k) + 1), SKETCH_SIGN((k) + 2), SKETCH_SIGN((k) + 3)
#define SIGNS_16(k) SIGNS_4(k), SIGNS_4((k) + 4), SIGNS_4((k) + 8), SIGNS_4((k) + 12)
#define SIGNS_32(k) SIGNS_16(k), SIGNS_16((k) + 16)
#define SIGNS_128(k) SIGNS_32(k), SIGNS_32((k) + 32), SIGNS_32((k) + 64), SIGNS_32((k) + 96)

/* Initialises a table of the sign at each position that a row can reach. */
#define SKETCH_SIGNS                                                                               \
    { SIGNS_128(0), SIGNS_128(128), SIGNS_128(256), SIGNS_128(384), SIGNS_32(512) }

struct sketch_row {
    uint32_t shuffle; /* 0, 4, ... 28 */
    uint32_t window;  /* 0, 4, ... 508 */
};

PORTABLE struct sketch_row sketch_row(int64_t row) {
    uint64_t mixed = (uint64_t)row * UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    struct sketch_row choice = {(uint32_t)(mixed >> 61) * 4, (uint32_t)(mixed >> 52) & 508};
    return choice;
}

/* Estimates ‖a − b‖ / ‖a‖ over the finite scalars of two tensors of one shape, of any dtypes.
 * Reads all but `md5`. Below SKETCH_FLOOR the result, which may be 0, only means "at most about
 * the floor". INFINITY if only `a` is all zeros. NaN if it is unknown: the counts of NaNs or of
 * infinities differ, nothing is finite, or the values lie outside float32's range.
 * Not for the shim: it needs libm. */
double sketch_distance(const struct summary *a, const struct summary *b);

#endif
