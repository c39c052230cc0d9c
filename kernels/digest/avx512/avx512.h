/* The members of `struct digest_kernels` for x86-64 with AVX-512 F, BW, DQ and VL. They leave the
 * less common dtypes to those for AVX2. */
#ifndef OPSUM_KERNELS_DIGEST_AVX512_AVX512_H
#define OPSUM_KERNELS_DIGEST_AVX512_AVX512_H

#include "kernels/digest/avx2/avx2.h"

#define AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")))
#define AVX512_INLINE AVX512 static inline __attribute__((always_inline, unused))

/* Stops the compiler from reordering sums, which would lengthen their chains or spill registers. */
#define PIN_ZMM(value) __asm__ volatile("" : "+v"(value))

void avx512_compress(struct md5_lanes *lanes, const uint8_t *blocks, int64_t count);
void avx512_statistics(enum dtype dtype, const void *scalars, int64_t count, int64_t first_row,
                       struct totals *totals);
void avx512_compress_with_statistics(struct md5_lanes *lanes, enum dtype dtype, const void *scalars,
                                     int64_t count, int64_t first_row, struct totals *totals);
void avx512_round(enum dtype dtype, const void *scalars, int64_t count,
                  const struct digest_options *options, uint64_t *rounded);

#endif
