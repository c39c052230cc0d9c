#include "kernels/digest/avx2/avx2.h"

#include <math.h>

enum { VECTORS = SKETCH_BUCKETS / 4, HALF = VECTORS / 2 };

struct buckets {
    __m256d sketch[VECTORS], sum[VECTORS], squares[VECTORS];
    __m256d min, max;
    int64_t nan_count, inf_count;
};

AVX2_INLINE void widen_extremes(struct buckets *buckets, __m256 min, __m256 max) {
    __m128 low = _mm_min_ps(_mm256_castps256_ps128(min), _mm256_extractf128_ps(min, 1));
    __m128 high = _mm_max_ps(_mm256_castps256_ps128(max), _mm256_extractf128_ps(max, 1));
    buckets->min = _mm256_min_pd(buckets->min, _mm256_cvtps_pd(low));
    buckets->max = _mm256_max_pd(buckets->max, _mm256_cvtps_pd(high));
}

/* Adds rows to half of the buckets: as many sums as there are registers. With `extremes`, it finds
 * those of float32 rows too. */
AVX2_INLINE void add_half(struct buckets *buckets, int first_vector, const void *decoded, bool wide,
                          bool extremes, int64_t first_row, int64_t rows) {
    __m256d sketch[HALF], sum[HALF], squares[HALF];
    __m256 min = _mm256_set1_ps(INFINITY), max = _mm256_set1_ps(-INFINITY);
    UNROLLED for (int v = 0; v < HALF; v++) {
        sketch[v] = buckets->sketch[first_vector + v];
        sum[v] = buckets->sum[first_vector + v];
        squares[v] = buckets->squares[first_vector + v];
    }
    const uint8_t *scalars = decoded;
    for (int64_t row = first_row; row < first_row + rows; row++) {
        struct sketch_row choice = sketch_row(row);
        const double *window = sketch_signs + choice.window + 4 * first_vector;
        UNROLLED for (int v = 0; v < HALF; v++) {
            __m256d values = avx2_load(scalars, wide, choice.shuffle ^ 4 * (first_vector + v));
            sketch[v] = _mm256_fmadd_pd(values, _mm256_load_pd(window + 4 * v), sketch[v]);
            sum[v] += values;
            /* A float32's square is exact in float64, so fusing changes no bit. */
            squares[v] = wide ? _mm256_add_pd(squares[v], values * values)
                              : _mm256_fmadd_pd(values, values, squares[v]);
        }
        int eighths = extremes ? 2 : 0;
        UNROLLED for (int eighth = 0; eighth < eighths; eighth++) {
            __m256 values = _mm256_loadu_ps((const float *)scalars + 4 * first_vector + 8 * eighth);
            min = _mm256_min_ps(min, values);
            max = _mm256_max_ps(max, values);
        }
        scalars += SKETCH_BUCKETS * (wide ? sizeof(double) : sizeof(float));
    }
    UNROLLED for (int v = 0; v < HALF; v++) {
        buckets->sketch[first_vector + v] = sketch[v];
        buckets->sum[first_vector + v] = sum[v];
        buckets->squares[first_vector + v] = squares[v];
    }
    widen_extremes(buckets, min, max);
}

AVX2_INLINE void add_rows(struct buckets *buckets, const void *decoded, bool wide, bool extremes,
                          int64_t first_row, int64_t rows) {
    add_half(buckets, 0, decoded, wide, extremes, first_row, rows);
    add_half(buckets, HALF, decoded, wide, extremes, first_row, rows);
}

/* The filters count what is not finite and put 0 in its place, and find the extremes of the rest.
 */
AVX2 static void filter_narrow(struct buckets *buckets, const float *from, int64_t count,
                               float *to) {
    __m256 infinity = _mm256_set1_ps(INFINITY), min = infinity, max = -infinity;
    int64_t nan_count = 0, other_count = 0;
    for (int64_t index = 0; index < count; index += 8) {
        __m256 values = _mm256_loadu_ps(from + index);
        __m256 magnitudes = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), values);
        __m256 other = _mm256_cmp_ps(magnitudes, infinity, _CMP_NLT_UQ);
        __m256 is_nan = _mm256_cmp_ps(values, values, _CMP_UNORD_Q);
        other_count += __builtin_popcount((unsigned)_mm256_movemask_ps(other));
        nan_count += __builtin_popcount((unsigned)_mm256_movemask_ps(is_nan));
        /* All ones is a NaN, and then min and max return their second operand. */
        min = _mm256_min_ps(_mm256_or_ps(values, other), min);
        max = _mm256_max_ps(_mm256_or_ps(values, other), max);
        _mm256_store_ps(to + index, _mm256_andnot_ps(other, values));
    }
    widen_extremes(buckets, min, max);
    buckets->nan_count += nan_count;
    buckets->inf_count += other_count - nan_count;
}

AVX2 static void filter_wide(struct buckets *buckets, const double *from, int64_t count,
                             double *to) {
    __m256d min = buckets->min, max = buckets->max;
    int64_t nan_count = 0, other_count = 0;
    for (int64_t index = 0; index < count; index += 4) {
        __m256d values = _mm256_loadu_pd(from + index);
        __m256d magnitudes = _mm256_andnot_pd(_mm256_set1_pd(-0.0), values);
        __m256d other = _mm256_cmp_pd(magnitudes, _mm256_set1_pd(INFINITY), _CMP_NLT_UQ);
        __m256d is_nan = _mm256_cmp_pd(values, values, _CMP_UNORD_Q);
        other_count += __builtin_popcount((unsigned)_mm256_movemask_pd(other));
        nan_count += __builtin_popcount((unsigned)_mm256_movemask_pd(is_nan));
        min = _mm256_min_pd(_mm256_or_pd(values, other), min);
        max = _mm256_max_pd(_mm256_or_pd(values, other), max);
        _mm256_store_pd(to + index, _mm256_andnot_pd(other, values));
    }
    buckets->min = min;
    buckets->max = max;
    buckets->nan_count += nan_count;
    buckets->inf_count += other_count - nan_count;
}

AVX2 static void add_filtered(struct buckets *buckets, const void *decoded, bool wide,
                              int64_t first_row, int64_t rows, union decoded *buffer) {
    if (wide) {
        filter_wide(buckets, decoded, rows * SKETCH_BUCKETS, buffer->wide);
        add_rows(buckets, buffer, true, false, first_row, rows);
    } else {
        filter_narrow(buckets, decoded, rows * SKETCH_BUCKETS, buffer->narrow);
        add_rows(buckets, buffer, false, false, first_row, rows);
    }
}

/* By halves, as totals.h orders it. */
AVX2_INLINE double sum_buckets(const __m256d v[VECTORS]) {
    __m256d sum = ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Without `filters`, it assumes that all scalars are finite, and returns false if one is not. */
AVX2 static bool add_whole_rows(struct buckets *buckets, enum dtype dtype, const void *scalars,
                                int64_t first_row, int64_t rows, bool filters,
                                union decoded *buffer) {
    enum { AT_ONCE = DECODED_LIMIT / SKETCH_BUCKETS };
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        buckets->sketch[v] = buckets->sum[v] = buckets->squares[v] = _mm256_setzero_pd();
    }
    buckets->min = _mm256_set1_pd(INFINITY);
    buckets->max = _mm256_set1_pd(-INFINITY);
    buckets->nan_count = buckets->inf_count = 0;
    for (int64_t row = 0; row < rows; row += AT_ONCE) {
        int64_t piece = rows - row < AT_ONCE ? rows - row : AT_ONCE;
        const void *decoded =
            avx2_decode(dtype, scalars, row * SKETCH_BUCKETS, piece * SKETCH_BUCKETS, buffer);
        if (filters) {
            add_filtered(buckets, decoded, avx2_is_wide(dtype), first_row + row, piece, buffer);
            continue;
        }
        add_rows(buckets, decoded, false, true, first_row + row, piece);
        if (!(sum_buckets(buckets->squares) < INFINITY)) {
            return false;
        }
    }
    return true;
}

/* Fills the row up with NaNs, which add nothing but to their count. */
AVX2 static void add_last_row(struct buckets *buckets, enum dtype dtype, const void *scalars,
                              int64_t count, int64_t first_row, union decoded *buffer) {
    int64_t row = count / SKETCH_BUCKETS;
    for (int64_t column = 0; column < SKETCH_BUCKETS; column++) {
        int64_t index = row * SKETCH_BUCKETS + column;
        buffer->wide[column] = index < count ? element_load(dtype, scalars, index) : NAN;
    }
    add_filtered(buckets, buffer, true, first_row + row, 1, buffer);
    buckets->nan_count -= SKETCH_BUCKETS - count % SKETCH_BUCKETS;
}

AVX2 void avx2_statistics(enum dtype dtype, const void *scalars, int64_t count, int64_t first_row,
                          struct totals *totals) {
    struct buckets buckets;
    union decoded buffer;
    int64_t rows = count / SKETCH_BUCKETS;
    if (!add_whole_rows(&buckets, dtype, scalars, first_row, rows, avx2_is_wide(dtype), &buffer)) {
        add_whole_rows(&buckets, dtype, scalars, first_row, rows, true, &buffer);
    }
    if (count % SKETCH_BUCKETS) {
        add_last_row(&buckets, dtype, scalars, count, first_row, &buffer);
    }
    struct moments moments = moments_empty();
    moments.sum = sum_buckets(buckets.sum);
    moments.squares = sum_buckets(buckets.squares);
    moments.nan_count = buckets.nan_count;
    moments.inf_count = buckets.inf_count;
    UNROLLED for (int lane = 0; lane < 4; lane++) {
        moments.min = buckets.min[lane] < moments.min ? buckets.min[lane] : moments.min;
        moments.max = buckets.max[lane] > moments.max ? buckets.max[lane] : moments.max;
    }
    double largest = moments_largest(&moments);
    if (largest > TOTALS_LARGE || (largest > 0 && largest < TOTALS_SMALL)) {
        digest_portable_kernels.statistics(dtype, scalars, count, first_row, totals);
        return;
    }
    totals->moments = moments;
    memcpy(totals->sketch, buckets.sketch, sizeof totals->sketch);
}
