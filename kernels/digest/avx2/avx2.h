/* The members of `struct digest_kernels` for x86-64 with AVX2, FMA and F16C. */
#ifndef OPSUM_KERNELS_DIGEST_AVX2_AVX2_H
#define OPSUM_KERNELS_DIGEST_AVX2_AVX2_H

#include "kernels/digest/kernels.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma,f16c")))
#define AVX2_INLINE AVX2 static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("GCC unroll 16")

void avx2_compress(struct md5_lanes *lanes, const uint8_t *blocks, int64_t count);
void avx2_statistics(enum dtype dtype, const void *scalars, int64_t count, int64_t first_row,
                     struct totals *totals);
void avx2_round(enum dtype dtype, const void *scalars, int64_t count,
                const struct digest_options *options, uint64_t *rounded);
void avx2_transpose(const struct transposition *job);

/* Other dtypes are decoded to float32 or float64, this many scalars at a time. */
enum { DECODED_LIMIT = 1024 };

union decoded {
    _Alignas(32) float narrow[DECODED_LIMIT];
    double wide[DECODED_LIMIT];
};

/* Whether `dtype` is decoded to float64, because float32 cannot hold it. */
bool avx2_is_wide(enum dtype dtype);
/* Returns the `count` scalars from number `first`, in place or in `buffer`. `count` is a multiple
 * of 8. */
const void *avx2_decode(enum dtype dtype, const void *scalars, int64_t first, int64_t count,
                        union decoded *buffer);

/* Four decoded scalars. */
AVX2_INLINE __m256d avx2_load(const void *decoded, bool wide, int64_t index) {
    return wide ? _mm256_loadu_pd((const double *)decoded + index)
                : _mm256_cvtps_pd(_mm_loadu_ps((const float *)decoded + index));
}

#endif
