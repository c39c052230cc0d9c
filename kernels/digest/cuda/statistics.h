/* How a warp sums scalars in shared memory into statistics and sketch, a bucket to a lane. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_STATISTICS_H
#define OPSUM_KERNELS_DIGEST_CUDA_STATISTICS_H

#include "kernels/digest/canonical.h"
#include "kernels/digest/cuda/device.h"
#include "kernels/digest/totals.h"

#include <float.h>

/* As many rows as a warp has lanes: each lane works out one row's choices for all. */
enum { SQUARE_ROWS = SKETCH_BUCKETS, SQUARE_SCALARS = SQUARE_ROWS * SKETCH_BUCKETS };

struct __attribute__((aligned(8))) row_choice {
    uint32_t shuffle; /* in bytes */
    uint32_t signs;   /* bit b is set where bucket b subtracts its scalar */
};

/* Up to SQUARE_SCALARS. */
struct square {
    const uint8_t *buffer;
    int offset; /* in bytes: a multiple of a row's */
    int count;
    const struct row_choice *rows;
};

DEVICE uint64_t sign_word(uint32_t number) {
    return number / 4 % 2 ? ~SKETCH_SIGN_WORD(number) : SKETCH_SIGN_WORD(number);
}

DEVICE struct row_choice choose_row(int64_t number, int size) {
    struct sketch_row row = sketch_row(number);
    uint64_t low = sign_word(row.window / 64), high = sign_word(row.window / 64 + 1);
    uint32_t bit = row.window % 64;
    struct row_choice choice = {row.shuffle * size,
                                (uint32_t)(low >> bit | high << 1 << (63 - bit))};
    return choice;
}

DEVICE int offset_in_row(const struct square *square, int row, int lane, int size) {
    return (square->offset + lane * size) ^ (int)square->rows[row].shuffle;
}

DEVICE double with_sign(double value, uint32_t signs, int lane) {
    uint64_t bit = (uint64_t)(signs << (31 - lane) & 0x80000000U) << 32;
    return float64_from_bits(float64_to_bits(value) ^ bit);
}

/* For any dtype, count and values. Several times slower than add_whole_square. */
DEVICE void add_any_square(struct moments *bucket, double *sketch, int lane,
                           const struct square *square, enum dtype dtype, int size) {
    struct moments moments = *bucket;
    int end = square->offset + square->count * size;
    DEVICE_NOT_UNROLLED for (int row = 0; row * SKETCH_BUCKETS < square->count; row++) {
        int offset = offset_in_row(square, row, lane, size) + row * SKETCH_BUCKETS * size;
        if (offset < end) {
            double value = moments_add(&moments, element_load(dtype, square->buffer + offset, 0));
            *sketch += with_sign(value, square->rows[row].signs, lane);
        }
    }
    *bucket = moments;
}

DEVICE float load_float(enum dtype dtype, const uint8_t *from) {
    if (dtype == DTYPE_FLOAT16) {
        return float_from_half(*(const uint16_t *)from);
    }
    if (dtype == DTYPE_FLOAT32 || dtype == DTYPE_BFLOAT16) {
        uint32_t bits = dtype == DTYPE_FLOAT32 ? *(const uint32_t *)from
                                               : (uint32_t)(*(const uint16_t *)from) << 16;
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    return dtype == DTYPE_BOOL ? (*from ? 1.0F : 0.0F) : (float)*from;
}

/* Has no branch within a band of rows, as long as `dtype`, its `size` and `guarded` are constants.
 * Unless it is `guarded`, it adds nothing and returns false if any lane's scalar is not finite. */
DEVICE bool add_whole_square(struct moments *bucket, double *sketch, int lane,
                             const struct square *square, enum dtype dtype, int size,
                             bool guarded) {
    enum { BAND_ROWS = 16 };
    bool is_wide = dtype == DTYPE_INT32 || dtype == DTYPE_INT64;
    double sum = bucket->sum, squares = bucket->squares, signed_sum = *sketch;
    double wide_min = INFINITY, wide_max = -INFINITY;
    float min = INFINITY, max = -INFINITY;
    int nan_count = 0, inf_count = 0;
    DEVICE_NOT_UNROLLED for (int band = 0; band < SQUARE_ROWS; band += BAND_ROWS) {
        /* All of a band's loads come first, so that their latencies overlap. */
        double values[BAND_ROWS];
        uint32_t signs[BAND_ROWS];
        DEVICE_UNROLLED for (int i = 0; i < BAND_ROWS; i++) {
            const uint8_t *from = square->buffer + band * SKETCH_BUCKETS * size +
                                  offset_in_row(square, band + i, lane, size) +
                                  i * SKETCH_BUCKETS * size;
            signs[i] = square->rows[band + i].signs;
            if (is_wide) {
                values[i] = element_load(dtype, from, 0);
                wide_min = values[i] < wide_min ? values[i] : wide_min;
                wide_max = values[i] > wide_max ? values[i] : wide_max;
            } else {
                float value = load_float(dtype, from);
                bool is_finite = !guarded || fabsf(value) <= FLT_MAX;
                nan_count += guarded && isnan(value) ? 1 : 0;
                inf_count += guarded && isinf(value) ? 1 : 0;
                min = is_finite ? fminf(min, value) : min;
                max = is_finite ? fmaxf(max, value) : max;
                values[i] = is_finite ? value : 0.0F;
            }
        }
        DEVICE_UNROLLED for (int i = 0; i < BAND_ROWS; i++) {
            sum += values[i];
            /* The square of a float32 is exact, so fusing changes no bit. */
            squares =
                is_wide ? squares + values[i] * values[i] : fma(values[i], values[i], squares);
            signed_sum += with_sign(values[i], signs[i], lane);
        }
    }
    if (!guarded && !all_lanes(squares <= DBL_MAX)) {
        return false;
    }
    *sketch = signed_sum;
    bucket->sum = sum;
    bucket->squares = squares;
    bucket->min = fmin(bucket->min, is_wide ? wide_min : min);
    bucket->max = fmax(bucket->max, is_wide ? wide_max : max);
    if (guarded) {
        bucket->nan_count += nan_count;
        bucket->inf_count += inf_count;
    }
    return true;
}

/* Most squares are finite, and guarding against the rest costs half as much again. */
DEVICE void add_float_square(struct moments *bucket, double *sketch, int lane,
                             const struct square *square, enum dtype dtype, int size) {
    if (!add_whole_square(bucket, sketch, lane, square, dtype, size, false)) {
        add_whole_square(bucket, sketch, lane, square, dtype, size, true);
    }
}

DEVICE void add_square(struct moments *bucket, double *sketch, int lane,
                       const struct square *square, enum dtype dtype, int size) {
    switch (square->count == SQUARE_SCALARS ? dtype : DTYPE_UNKNOWN) {
    case DTYPE_BFLOAT16:
        add_float_square(bucket, sketch, lane, square, DTYPE_BFLOAT16, 2);
        break;
    case DTYPE_FLOAT16:
        add_float_square(bucket, sketch, lane, square, DTYPE_FLOAT16, 2);
        break;
    case DTYPE_FLOAT32:
        add_float_square(bucket, sketch, lane, square, DTYPE_FLOAT32, 4);
        break;
    case DTYPE_BOOL:
        add_whole_square(bucket, sketch, lane, square, DTYPE_BOOL, 1, false);
        break;
    case DTYPE_UINT8:
        add_whole_square(bucket, sketch, lane, square, DTYPE_UINT8, 1, false);
        break;
    case DTYPE_INT32:
        add_whole_square(bucket, sketch, lane, square, DTYPE_INT32, 4, false);
        break;
    case DTYPE_INT64:
        add_whole_square(bucket, sketch, lane, square, DTYPE_INT64, 8, false);
        break;
    default:
        add_any_square(bucket, sketch, lane, square, dtype, size);
    }
}

#endif
