/* Statistics and sketch of float32, bfloat16 and float16, a row at a time, in 14 registers. */
#ifndef OPSUM_KERNELS_DIGEST_AVX512_BUCKETS_H
#define OPSUM_KERNELS_DIGEST_AVX512_BUCKETS_H

#include "kernels/digest/avx512/avx512.h"

enum { BUCKET_VECTORS = SKETCH_BUCKETS / 8 };

struct buckets {
    __m512d sketch[BUCKET_VECTORS], sum[BUCKET_VECTORS], squares[BUCKET_VECTORS];
    __m512 min, max;
    /* Unfiltered rows of bfloat16 keep these instead, at half the cost. */
    __m512i max_signed, max_unsigned;
    int64_t nan_count, inf_count;
};

/* For each shuffle, the column that goes to each bucket, in both halves of a word. */
extern const _Alignas(64) uint32_t avx512_columns[SKETCH_BUCKETS / 4][SKETCH_BUCKETS];

static inline __attribute__((unused)) bool buckets_take(enum dtype dtype) {
    return dtype == DTYPE_FLOAT32 || dtype == DTYPE_BFLOAT16 || dtype == DTYPE_FLOAT16;
}

AVX512_INLINE int64_t buckets_row_bytes(enum dtype dtype) {
    return SKETCH_BUCKETS * (dtype == DTYPE_FLOAT32 ? 4 : 2);
}

AVX512_INLINE void buckets_clear(struct buckets *buckets) {
    UNROLLED for (int v = 0; v < BUCKET_VECTORS; v++) {
        buckets->sketch[v] = buckets->sum[v] = buckets->squares[v] = _mm512_setzero_pd();
    }
    buckets->min = _mm512_set1_ps(INFINITY);
    buckets->max = _mm512_set1_ps(-INFINITY);
    buckets->max_signed = _mm512_set1_epi16(INT16_MIN);
    buckets->max_unsigned = _mm512_setzero_si512();
    buckets->nan_count = buckets->inf_count = 0;
}

/* The scalars of 16 buckets, from `first` on. */
AVX512_INLINE __m512 buckets_load(enum dtype dtype, const uint8_t *row, uint32_t shuffle,
                                  uint32_t first) {
    const __mmask32 high_halves = 0xAAAAAAAA;
    __m512i columns = _mm512_load_si512(avx512_columns[shuffle / 4] + first);
    if (dtype == DTYPE_BFLOAT16) {
        return _mm512_castsi512_ps(
            _mm512_maskz_permutexvar_epi16(high_halves, columns, _mm512_loadu_si512(row)));
    }
    uint32_t start = first ^ (shuffle & 16);
    if (dtype == DTYPE_FLOAT16) {
        __m256i halves = _mm256_loadu_si256((const __m256i *)(row + 2 * start));
        return _mm512_permutexvar_ps(columns, _mm512_cvtph_ps(halves));
    }
    return _mm512_permutexvar_ps(columns, _mm512_loadu_ps(row + 4 * start));
}

/* Counts what is not finite and puts 0 in its place, and finds the extremes of the rest. */
AVX512_INLINE __m512 buckets_filter(struct buckets *buckets, __m512 values) {
    enum { NAN_CLASSES = 0x81, INFINITY_CLASSES = 0x18 };
    __mmask16 is_nan = _mm512_fpclass_ps_mask(values, NAN_CLASSES);
    __mmask16 is_infinite = _mm512_fpclass_ps_mask(values, INFINITY_CLASSES);
    __mmask16 is_finite = _mm512_knot(_mm512_kor(is_nan, is_infinite));
    buckets->nan_count += __builtin_popcount(is_nan);
    buckets->inf_count += __builtin_popcount(is_infinite);
    buckets->min = _mm512_mask_min_ps(buckets->min, is_finite, buckets->min, values);
    buckets->max = _mm512_mask_max_ps(buckets->max, is_finite, buckets->max, values);
    return _mm512_maskz_mov_ps(is_finite, values);
}

/* Without `filters`, a scalar that is not finite spoils the squares, which then tell of it. */
AVX512_INLINE void buckets_add_row(struct buckets *buckets, enum dtype dtype, const uint8_t *row,
                                   int64_t number, bool filters) {
    struct sketch_row choice = sketch_row(number);
    _Alignas(64) float shuffled[SKETCH_BUCKETS];
    UNROLLED for (uint32_t first = 0; first < SKETCH_BUCKETS; first += 16) {
        __m512 values = buckets_load(dtype, row, choice.shuffle, first);
        if (filters) {
            values = buckets_filter(buckets, values);
        } else if (dtype != DTYPE_BFLOAT16) {
            buckets->min = _mm512_min_ps(buckets->min, values);
            buckets->max = _mm512_max_ps(buckets->max, values);
        }
        _mm512_store_ps(shuffled + first, values);
    }
    if (!filters && dtype == DTYPE_BFLOAT16) {
        buckets->max_signed = _mm512_max_epi16(buckets->max_signed, _mm512_loadu_si512(row));
        buckets->max_unsigned = _mm512_max_epu16(buckets->max_unsigned, _mm512_loadu_si512(row));
    }
    /* Widening from memory takes one vector instruction, and from a register two or three. */
    __asm__ volatile("" : "+m"(shuffled));
    UNROLLED for (int v = 0; v < BUCKET_VECTORS; v++) {
        __m512d values = _mm512_cvtps_pd(_mm256_load_ps(shuffled + 8 * v));
        __m512d signs = _mm512_loadu_pd(sketch_signs + choice.window + 8 * v);
        buckets->sketch[v] = _mm512_fmadd_pd(values, signs, buckets->sketch[v]);
        buckets->sum[v] += values;
        PIN_ZMM(buckets->sum[v]);
        /* A float32's square is exact in float64, so fusing changes no bit. */
        buckets->squares[v] = _mm512_fmadd_pd(values, values, buckets->squares[v]);
    }
}

/* By halves, as totals.h orders it. */
AVX512_INLINE double buckets_sum(const __m512d v[BUCKET_VECTORS]) {
    __m512d sum = (v[0] + v[2]) + (v[1] + v[3]);
    return ((sum[0] + sum[4]) + (sum[2] + sum[6])) + ((sum[1] + sum[5]) + (sum[3] + sum[7]));
}

/* `started` has had the first `done` rows, unfiltered and finite. Adds the rest of the `count`
 * scalars with filters, and sets `totals`. */
void avx512_finish_buckets(const struct buckets *started, enum dtype dtype, const uint8_t *scalars,
                           int64_t done, int64_t count, int64_t first_row, struct totals *totals);

#endif
