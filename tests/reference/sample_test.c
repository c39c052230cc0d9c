#include "reference/sample.h"

#include <criterion/criterion.h>
#include <math.h>

enum { ROWS = 300, COLUMNS = 70 };

static float data[ROWS * COLUMNS];
static const int64_t shape[] = {ROWS, COLUMNS};

static bool is_sampled(int64_t position) {
    struct tensor tensor = {.data = data, .dtype = DTYPE_FLOAT32, .ndim = 2, .shape = shape};
    int64_t positions[SAMPLE_SIZE];
    int64_t count = sample_elements(&tensor, positions);
    bool found = false;
    for (int64_t i = 0; i < count; i++) {
        cr_assert(positions[i] > (i ? positions[i - 1] : -1) && positions[i] < ROWS * COLUMNS);
        if (positions[i] == position) {
            found = true;
        }
    }
    return found;
}

Test(sample, holds_the_corners_and_the_ends_of_memory) {
    const int64_t edges[] = {0, 31, COLUMNS - 1, (ROWS - 1) * COLUMNS, ROWS * COLUMNS - 32};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) {
        cr_assert(is_sampled(edges[i]));
    }
}

Test(sample, holds_the_extremes_and_what_is_not_finite) {
    const float outliers[] = {-5, 9, NAN, INFINITY};
    for (int i = 0; i < 4; i++) {
        cr_assert_not(is_sampled(10020 + i));
    }
    for (int i = 0; i < 4; i++) {
        data[10020 + i] = outliers[i];
    }
    for (int i = 0; i < 4; i++) {
        cr_assert(is_sampled(10020 + i));
    }
}
