/* The running sums behind statistics and sketch, for the host and a device. Pure functions.
 *
 * Every path adds in one order, and so gives the same bits: each bucket of a tile row by row; a
 * tile's buckets by halves (b and b + 16, then b + 8, ...); the tiles of a group in order; the
 * groups in order. */
#ifndef OPSUM_KERNELS_DIGEST_TOTALS_H
#define OPSUM_KERNELS_DIGEST_TOTALS_H

#include "core/element.h"
#include "kernels/digest/sketch.h"

#include <math.h>

/* Squares of float64s beyond these would leave its range, and are summed separately, scaled. */
#define TOTALS_LARGE 0x1p480
#define TOTALS_SMALL 0x1p-480
#define TOTALS_SCALE 0x1p600

struct moments {
    double sum, squares, large_squares, small_squares, min, max;
    int64_t nan_count, inf_count;
};

struct totals {
    struct moments moments;
    double sketch[SKETCH_BUCKETS];
};

PORTABLE struct moments moments_empty(void) {
    double infinity = float64_from_bits(FLOAT64_INFINITY);
    struct moments moments = {0, 0, 0, 0, infinity, -infinity, 0, 0};
    return moments;
}

/* Returns what `value` adds to a sum: itself, or 0 if it is not finite. */
PORTABLE double moments_add(struct moments *moments, double value) {
    double magnitude = fabs(value);
    if (magnitude <= TOTALS_LARGE) {
        moments->squares += value * value;
        if (magnitude < TOTALS_SMALL) {
            moments->small_squares += (value * TOTALS_SCALE) * (value * TOTALS_SCALE);
        }
    } else if (magnitude < float64_from_bits(FLOAT64_INFINITY)) {
        moments->large_squares += (value / TOTALS_SCALE) * (value / TOTALS_SCALE);
    } else {
        moments->inf_count += magnitude > 0;
        moments->nan_count += !(magnitude > 0);
        return 0;
    }
    moments->sum += value;
    moments->min = value < moments->min ? value : moments->min;
    moments->max = value > moments->max ? value : moments->max;
    return value;
}

PORTABLE double moments_largest(const struct moments *moments) {
    return moments->max > -moments->min ? moments->max : -moments->min;
}

PORTABLE void moments_merge(struct moments *into, const struct moments *from) {
    into->sum += from->sum;
    into->squares += from->squares;
    into->large_squares += from->large_squares;
    into->small_squares += from->small_squares;
    into->min = from->min < into->min ? from->min : into->min;
    into->max = from->max > into->max ? from->max : into->max;
    into->nan_count += from->nan_count;
    into->inf_count += from->inf_count;
}

/* Of all of a tile's buckets, which it overwrites. */
PORTABLE struct moments moments_fold(struct moments buckets[SKETCH_BUCKETS]) {
    for (int half = SKETCH_BUCKETS / 2; half > 0; half /= 2) {
        for (int bucket = 0; bucket < half; bucket++) {
            moments_merge(&buckets[bucket], &buckets[bucket + half]);
        }
    }
    return buckets[0];
}

PORTABLE void totals_clear(struct totals *totals) {
    totals->moments = moments_empty();
    for (int bucket = 0; bucket < SKETCH_BUCKETS; bucket++) {
        totals->sketch[bucket] = 0;
    }
}

PORTABLE void totals_merge(struct totals *into, const struct totals *from) {
    moments_merge(&into->moments, &from->moments);
    for (int bucket = 0; bucket < SKETCH_BUCKETS; bucket++) {
        into->sketch[bucket] += from->sketch[bucket];
    }
}

/* Fills all of `summary` but its md5. On the host, in any floating-point environment. */
void totals_summarise(const struct totals *totals, int64_t scalar_count, struct summary *summary);

#endif
