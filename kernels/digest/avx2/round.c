#include "kernels/digest/avx2/avx2.h"
#include "kernels/digest/canonical.h"

struct rounder {
    __m256d scale;
    __m256i dropped, just_under_half, kept_mask;
};

AVX2_INLINE __m256d round_four(__m256d values, const struct rounder *rounder, bool decimals) {
    if (decimals) {
        return _mm256_round_pd(values * rounder->scale,
                               _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    }
    __m256i bits = _mm256_castpd_si256(values);
    __m256i odd = _mm256_srlv_epi64(bits, rounder->dropped) & _mm256_set1_epi64x(1);
    bits = _mm256_add_epi64(_mm256_add_epi64(bits, rounder->just_under_half), odd);
    return _mm256_castsi256_pd(bits & rounder->kept_mask);
}

AVX2_INLINE void round_decoded(const void *decoded, bool wide, int64_t count,
                               struct rounder rounder, bool decimals, uint64_t *rounded) {
    __m256d quiet_nan = _mm256_set1_pd(float64_from_bits(FLOAT64_QUIET_NAN));
    for (int64_t index = 0; index < count; index += 8) {
        __m256d values[2] = {avx2_load(decoded, wide, index), avx2_load(decoded, wide, index + 4)};
        bool any_nan = _mm256_movemask_pd(_mm256_cmp_pd(values[0], values[1], _CMP_UNORD_Q));
        UNROLLED for (int half = 0; half < 2; half++) {
            __m256d result = round_four(values[half], &rounder, decimals) + _mm256_setzero_pd();
            if (__builtin_expect(any_nan, false)) {
                __m256d is_nan = _mm256_cmp_pd(values[half], values[half], _CMP_UNORD_Q);
                result = _mm256_blendv_pd(result, quiet_nan, is_nan);
            }
            _mm256_storeu_pd((double *)rounded + index + 4 * half, result);
        }
    }
}

AVX2 void avx2_round(enum dtype dtype, const void *scalars, int64_t count,
                     const struct digest_options *options, uint64_t *rounded) {
    bool decimals = options->rounding == ROUND_DECIMALS;
    bool wide = avx2_is_wide(dtype);
    int64_t unit = INT64_C(1) << (52 - options->digits);
    struct rounder rounder = {_mm256_set1_pd(power_of_ten(options->digits)),
                              _mm256_set1_epi64x(52 - options->digits),
                              _mm256_set1_epi64x(unit / 2 - 1), _mm256_set1_epi64x(-unit)};
    union decoded buffer;
    int64_t whole = count - count % 8;
    for (int64_t first = 0; first < whole; first += DECODED_LIMIT) {
        int64_t piece = whole - first < DECODED_LIMIT ? whole - first : DECODED_LIMIT;
        const void *decoded = avx2_decode(dtype, scalars, first, piece, &buffer);
        if (wide) {
            round_decoded(decoded, true, piece, rounder, decimals, rounded + first);
        } else if (decimals) {
            round_decoded(decoded, false, piece, rounder, true, rounded + first);
        } else {
            round_decoded(decoded, false, piece, rounder, false, rounded + first);
        }
    }
    digest_portable_kernels.round(dtype, (const uint8_t *)scalars + whole * dtype_size(dtype),
                                  count - whole, options, rounded + whole);
}
