/* The inner loops of the digest, once for each instruction set. All give the same bits.
 *
 * They keep no state, and expect the default floating-point environment. `dtype` is never complex,
 * and `scalars` are aligned to their size. */
#ifndef OPSUM_KERNELS_DIGEST_KERNELS_H
#define OPSUM_KERNELS_DIGEST_KERNELS_H

#include "kernels/digest/digest.h"
#include "kernels/digest/md5_steps.h"
#include "kernels/digest/totals.h"

struct md5_lanes {
    _Alignas(64) uint32_t words[4][TILE_LANES];
};

/* Column c is `rows` adjacent elements at `from` + `offsets[c]` bytes. Its element r goes to
 * `to` + r * `row_bytes` + c * `element_size`. */
struct transposition {
    uint8_t *to;
    const uint8_t *from;
    const int64_t *offsets;
    int64_t rows, columns, row_bytes, element_size;
};

struct digest_kernels {
    const char *name;
    /* Compresses `count` blocks of TILE_BLOCK_BYTES. */
    void (*compress)(struct md5_lanes *lanes, const uint8_t *blocks, int64_t count);
    /* Sets `totals` to those of one tile, whose first scalar opens row `first_row` of the sketch.
     */
    void (*statistics)(enum dtype dtype, const void *scalars, int64_t count, int64_t first_row,
                       struct totals *totals);
    /* Both at once: it compresses the whole blocks among the scalars. May be NULL. */
    void (*compress_with_statistics)(struct md5_lanes *lanes, enum dtype dtype, const void *scalars,
                                     int64_t count, int64_t first_row, struct totals *totals);
    void (*round)(enum dtype dtype, const void *scalars, int64_t count,
                  const struct digest_options *options, uint64_t *rounded);
    void (*transpose)(const struct transposition *job);
    /* What a CPU that runs these runs too, or NULL. */
    const struct digest_kernels *slower;
};

PORTABLE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

PORTABLE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

extern const _Alignas(64) double sketch_signs[SKETCH_SIGN_COUNT];

extern const struct digest_kernels digest_portable_kernels;

/* The fastest that this CPU can run. */
const struct digest_kernels *digest_best_kernels(void);

/* digest_tensor, on the given kernels. `statistics` may be NULL, and gets all but its md5. */
bool digest_tensor_with(const struct digest_kernels *kernels, const struct tensor *tensor,
                        const struct digest_options *options, const struct digest_workers *workers,
                        uint8_t md5[MD5_BYTES], struct summary *statistics);

#endif
