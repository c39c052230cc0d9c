/* A kernel spec is plain data that says how to compute each of many items. It borrows its arrays,
 * and holds no other pointer: a backend that copies arrays[0..array_count) to a device and changes
 * their addresses can run it there. */
#ifndef OPSUM_REFERENCE_KERNELS_KERNEL_SPEC_H
#define OPSUM_REFERENCE_KERNELS_KERNEL_SPEC_H

#include "reference/kernels/accumulator.h"
#include "reference/kernels/functions.h"

enum { MAX_DIMS = 8, MAX_VIEWS = 12, MAX_STEPS = 48, MAX_TAP_DIMS = 3 };

enum kernel_kind {
    KERNEL_FORMULA, /* the steps, at each place of the inner dims, reduced */
    KERNEL_STENCIL, /* view 0, or its products with view 1, along taps and one inner dim, reduced */
    KERNEL_SCAN     /* the running reductions of view 0 along the inner dim: an item is a row */
};

struct array {
    const void *data;
    int64_t bytes;
};

enum source {
    SOURCE_TENSOR,  /* scalars of `dtype` */
    SOURCE_VALUES,  /* struct bounded_value: the results of an earlier spec */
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

struct kernel_spec {
    enum kernel_kind kind;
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
PORTABLE int64_t kernel_spec_width(const struct kernel_spec *spec) {
    return spec->kind == KERNEL_SCAN ? spec->shape[spec->outer] : 1;
}

/* The number of places in dims [from, to). */
PORTABLE int64_t kernel_spec_span(const struct kernel_spec *spec, int from, int to) {
    int64_t count = 1;
    for (int dim = from; dim < to; dim++) {
        count *= spec->shape[dim];
    }
    return count;
}

/* Adds to each view's offset what place number `place` of dims [from, to) adds. */
PORTABLE void kernel_spec_advance(const struct kernel_spec *spec, int from, int to, int64_t place,
                                  int64_t *offsets) {
    for (int dim = to - 1; dim >= from && place > 0; dim--) {
        int64_t index = dim == from ? place : place % spec->shape[dim];
        if (dim > from) {
            place /= spec->shape[dim];
        }
        for (int view = 0; view < spec->view_count; view++) {
            offsets[view] += index * spec->views[view].strides[dim];
        }
    }
}

PORTABLE void kernel_spec_locate(const struct kernel_spec *spec, int dims, int64_t place,
                                 int64_t *offsets) {
    for (int view = 0; view < spec->view_count; view++) {
        offsets[view] = spec->views[view].offset;
    }
    kernel_spec_advance(spec, 0, dims, place, offsets);
}

PORTABLE struct bounded_value kernel_spec_load(const struct kernel_spec *spec, int view,
                                               int64_t offset) {
    const void *data = spec->arrays[view].data;
    enum dtype dtype = spec->views[view].dtype;
    if (dtype == DTYPE_FLOAT32) {
        return value_of(((const float *)data)[offset], 0);
    }
    if (spec->views[view].source == SOURCE_VALUES) {
        return ((const struct bounded_value *)data)[offset];
    }
    if (spec->views[view].source == SOURCE_POSITION) {
        return value_of((double)offset, 0);
    }
    double number = element_load(dtype, data, offset);
    bool is_long = dtype == DTYPE_INT64 || dtype == DTYPE_UINT64;
    return is_long && fabs(number) >= EXACT_INTEGERS ? undetermined() : value_of(number, 0);
}

#endif
