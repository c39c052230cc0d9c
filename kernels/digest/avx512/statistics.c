#include "kernels/digest/avx512/buckets.h"

#define COLUMN(bucket, shuffle) (((bucket) ^ (shuffle)) * 0x10001U)
#define COLUMNS_4(b, s) COLUMN(b, s), COLUMN((b) + 1, s), COLUMN((b) + 2, s), COLUMN((b) + 3, s)
#define COLUMNS_16(b, s)                                                                           \
    COLUMNS_4(b, s), COLUMNS_4((b) + 4, s), COLUMNS_4((b) + 8, s), COLUMNS_4((b) + 12, s)
#define COLUMNS(s)                                                                                 \
    { COLUMNS_16(0, s), COLUMNS_16(16, s) }

const _Alignas(64) uint32_t avx512_columns[SKETCH_BUCKETS / 4][SKETCH_BUCKETS] = {
    COLUMNS(0),  COLUMNS(4),  COLUMNS(8),  COLUMNS(12),
    COLUMNS(16), COLUMNS(20), COLUMNS(24), COLUMNS(28)};

AVX512_INLINE void add_rest(struct buckets *buckets, enum dtype dtype, const uint8_t *scalars,
                            int64_t done, int64_t count, int64_t first_row) {
    int64_t row_bytes = buckets_row_bytes(dtype);
    int64_t rows = count / SKETCH_BUCKETS;
    for (int64_t row = done; row < rows; row++) {
        buckets_add_row(buckets, dtype, scalars + row * row_bytes, first_row + row, true);
    }
    int64_t left = count % SKETCH_BUCKETS;
    if (left) {
        /* All ones is a NaN, which adds nothing but to their count. */
        uint8_t last[SKETCH_BUCKETS * sizeof(float)];
        memset(last, 0xFF, sizeof last);
        memcpy(last, scalars + rows * row_bytes, (size_t)(left * row_bytes / SKETCH_BUCKETS));
        buckets_add_row(buckets, dtype, last, first_row + rows, true);
        buckets->nan_count -= SKETCH_BUCKETS - left;
    }
}

AVX512_INLINE void widen_extremes(struct buckets *buckets, __m512i bfloats) {
    __m512 even = _mm512_castsi512_ps(_mm512_slli_epi32(bfloats, 16));
    __m512 odd = _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_srli_epi32(bfloats, 16), 16));
    buckets->min = _mm512_min_ps(buckets->min, _mm512_min_ps(even, odd));
    buckets->max = _mm512_max_ps(buckets->max, _mm512_max_ps(even, odd));
}

/* As integers, the largest signed one is the largest positive number, and the largest unsigned one
 * the lowest negative number. Where a sign is missing, the extreme is the number nearest to zero.
 */
AVX512_INLINE void find_bfloat_extremes(struct buckets *buckets, const uint8_t *scalars,
                                        int64_t rows) {
    widen_extremes(buckets, buckets->max_signed);
    widen_extremes(buckets, buckets->max_unsigned);
    bool has_negative = _mm512_movepi16_mask(buckets->max_unsigned) != 0;
    bool has_positive = _mm512_movepi16_mask(buckets->max_signed) != UINT32_MAX;
    if (!has_negative || !has_positive) {
        __m512i nearest = buckets->max_unsigned;
        for (int64_t row = 0; row < rows; row++) {
            nearest = _mm512_min_epu16(nearest, _mm512_loadu_si512(scalars + row * sizeof nearest));
        }
        widen_extremes(buckets, nearest);
    }
}

AVX512 void avx512_finish_buckets(const struct buckets *started, enum dtype dtype,
                                  const uint8_t *scalars, int64_t done, int64_t count,
                                  int64_t first_row, struct totals *totals) {
    struct buckets buckets = *started;
    if (dtype == DTYPE_FLOAT32) {
        add_rest(&buckets, DTYPE_FLOAT32, scalars, done, count, first_row);
    } else if (dtype == DTYPE_BFLOAT16) {
        if (done > 0) {
            find_bfloat_extremes(&buckets, scalars, done);
        }
        add_rest(&buckets, DTYPE_BFLOAT16, scalars, done, count, first_row);
    } else {
        add_rest(&buckets, DTYPE_FLOAT16, scalars, done, count, first_row);
    }
    totals->moments = (struct moments){.sum = buckets_sum(buckets.sum),
                                       .squares = buckets_sum(buckets.squares),
                                       .min = _mm512_reduce_min_ps(buckets.min),
                                       .max = _mm512_reduce_max_ps(buckets.max),
                                       .nan_count = buckets.nan_count,
                                       .inf_count = buckets.inf_count};
    UNROLLED for (int v = 0; v < BUCKET_VECTORS; v++) {
        _mm512_storeu_pd(totals->sketch + 8 * v, buckets.sketch[v]);
    }
}

AVX512 void avx512_statistics(enum dtype dtype, const void *scalars, int64_t count,
                              int64_t first_row, struct totals *totals) {
    if (!buckets_take(dtype)) {
        avx2_statistics(dtype, scalars, count, first_row, totals);
        return;
    }
    struct buckets buckets;
    buckets_clear(&buckets);
    avx512_finish_buckets(&buckets, dtype, scalars, 0, count, first_row, totals);
}
