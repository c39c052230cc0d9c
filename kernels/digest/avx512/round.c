#include "kernels/digest/avx512/avx512.h"
#include "kernels/digest/canonical.h"

AVX512_INLINE __m256 load_eight(enum dtype dtype, const void *scalars, int64_t index,
                                __mmask8 present) {
    if (dtype == DTYPE_FLOAT32) {
        return _mm256_maskz_loadu_ps(present, (const float *)scalars + index);
    }
    __m128i halves = _mm_maskz_loadu_epi16(present, (const uint16_t *)scalars + index);
    if (dtype == DTYPE_FLOAT16) {
        return _mm256_cvtph_ps(halves);
    }
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

AVX512_INLINE void round_all(enum dtype dtype, const void *scalars, int64_t count,
                             const struct digest_options *options, uint64_t *rounded) {
    bool decimals = options->rounding == ROUND_DECIMALS;
    int64_t unit = INT64_C(1) << (52 - options->digits);
    __m512d scale = _mm512_set1_pd(power_of_ten(options->digits));
    __m512d quiet_nan = _mm512_set1_pd(float64_from_bits(FLOAT64_QUIET_NAN));
    for (int64_t index = 0; index < count; index += 8) {
        __mmask8 present = count - index < 8 ? (1U << (count - index)) - 1 : 0xFF;
        __m512d values = _mm512_cvtps_pd(load_eight(dtype, scalars, index, present));
        __m512d result;
        if (decimals) {
            result =
                _mm512_roundscale_pd(values * scale, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
        } else {
            __m512i bits = _mm512_castpd_si512(values);
            __mmask8 odd = _mm512_test_epi64_mask(bits, _mm512_set1_epi64(unit));
            __m512i half = _mm512_mask_blend_epi64(odd, _mm512_set1_epi64(unit / 2 - 1),
                                                   _mm512_set1_epi64(unit / 2));
            result = _mm512_castsi512_pd(_mm512_add_epi64(bits, half) & _mm512_set1_epi64(-unit));
        }
        /* Adding 0 leaves one zero. */
        __mmask8 is_number = _mm512_cmp_pd_mask(values, values, _CMP_ORD_Q);
        result = _mm512_mask_add_pd(quiet_nan, is_number, result, _mm512_setzero_pd());
        _mm512_mask_storeu_pd(rounded + index, present, result);
    }
}

AVX512 void avx512_round(enum dtype dtype, const void *scalars, int64_t count,
                         const struct digest_options *options, uint64_t *rounded) {
    if (dtype == DTYPE_FLOAT32) {
        round_all(DTYPE_FLOAT32, scalars, count, options, rounded);
    } else if (dtype == DTYPE_BFLOAT16) {
        round_all(DTYPE_BFLOAT16, scalars, count, options, rounded);
    } else if (dtype == DTYPE_FLOAT16) {
        round_all(DTYPE_FLOAT16, scalars, count, options, rounded);
    } else {
        avx2_round(dtype, scalars, count, options, rounded);
    }
}
