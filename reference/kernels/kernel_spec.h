/* A problem is plain data that says how to compute each of many items. It borrows its arrays, and
 * holds no other pointer: a backend that copies arrays[0..array_count) to a device and changes
 * their addresses can run it there. */
#ifndef OPSUM_REFERENCE_KERNELS_KERNEL_SPEC_H
#define OPSUM_REFERENCE_KERNELS_KERNEL_SPEC_H

#include "reference/kernels/accumulator.h"
#include "reference/kernels/functions.h"

enum { MAX_DIMS = 8, MAX_VIEWS = 12, MAX_STEPS = 48, MAX_TAP_DIMS = 3 };

enum body {
    BODY_FORMULA, /* the steps, at each place of the inner dims, reduced */
    BODY_STENCIL, /* view 0, or its products with view 1, along taps and one inner dim, reduced */
    BODY_SCAN     /* the running reductions of view 0 along the inner dim: an item is a row */
};

struct array {
    const void *data;
    int64_t bytes;
};

enum source {
    SOURCE_TENSOR,  /* scalars of `dtype` */
    SOURCE_VALUES,  /* struct value: the results of an earlier problem */
    SOURCE_POSITION /* no memory: each element is its own offset */
};

/* View i reads arrays[i]. Offsets and strides count scalars. */
struct view {
    enum source source;
    enum dtype dtype;
    int64_t offset;
    int64_t strides[MAX_DIMS];
    int64_t take_count, take_stride; /* what FUNCTION_TAKE may index */
};

/* A tap dim lists, for each of its output indices, the indices at which views 0 and 1 are read. */
struct tap {
    int64_t index[2];
};

struct problem {
    enum body body;
    struct reduction reduction;
    int ndim, outer; /* items are numbered over the first `outer` dims, row-major */
    int tap_dims;    /* the last of the outer dims */
    int view_count, step_count, array_count;
    int64_t shape[MAX_DIMS];
    struct array arrays[MAX_VIEWS];
    struct view views[MAX_VIEWS];
    struct step steps[MAX_STEPS];
};

/* The array of tap dim `dim` that says where each index's taps start; the next holds the taps. */
PORTABLE int tap_starts_array(int dim) { return 2 + 2 * dim; }

/* How many values an item has. */
PORTABLE int64_t problem_width(const struct problem *problem) {
    return problem->body == BODY_SCAN ? problem->shape[problem->outer] : 1;
}

/* The number of places in dims [from, to). */
PORTABLE int64_t problem_span(const struct problem *problem, int from, int to) {
    int64_t count = 1;
    for (int dim = from; dim < to; dim++) {
        count *= problem->shape[dim];
    }
    return count;
}

/* Adds to each view's offset what place number `place` of dims [from, to) adds. */
PORTABLE void problem_advance(const struct problem *problem, int from, int to, int64_t place,
                              int64_t *offsets) {
    for (int dim = to - 1; dim >= from && place > 0; dim--) {
        int64_t index = dim == from ? place : place % problem->shape[dim];
        place = dim == from ? 0 : place / problem->shape[dim];
        for (int view = 0; view < problem->view_count; view++) {
            offsets[view] += index * problem->views[view].strides[dim];
        }
    }
}

PORTABLE void problem_locate(const struct problem *problem, int dims, int64_t place,
                             int64_t *offsets) {
    for (int view = 0; view < problem->view_count; view++) {
        offsets[view] = problem->views[view].offset;
    }
    problem_advance(problem, 0, dims, place, offsets);
}

PORTABLE struct value problem_load(const struct problem *problem, int view, int64_t offset) {
    const void *data = problem->arrays[view].data;
    enum dtype dtype = problem->views[view].dtype;
    if (dtype == DTYPE_FLOAT32) {
        return value_of(((const float *)data)[offset], 0);
    }
    if (problem->views[view].source == SOURCE_VALUES) {
        return ((const struct value *)data)[offset];
    }
    if (problem->views[view].source == SOURCE_POSITION) {
        return value_of((double)offset, 0);
    }
    double number = element_load(dtype, data, offset);
    bool is_long = dtype == DTYPE_INT64 || dtype == DTYPE_UINT64;
    return is_long && fabs(number) >= EXACT_INTEGERS ? undetermined() : value_of(number, 0);
}

#endif
