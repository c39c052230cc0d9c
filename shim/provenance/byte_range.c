#include "shim/provenance/byte_range.h"

#include "core/hints.h"

#include <stdlib.h>

struct byte_range byte_range_of(const struct tensor *tensor, const void *base) {
    struct extent extent = tensor_extent(tensor);
    int64_t offset =
        extent.end > extent.begin ? (const char *)tensor->data - (const char *)base : 0;
    struct byte_range range = {*tensor, offset, offset + extent.begin, offset + extent.end,
                               tensor_is_dense(tensor)};
    range.view.data = NULL;
    return range;
}

HOT bool byte_range_equals(const struct byte_range *a, const struct byte_range *b) {
    const struct tensor *x = &a->view;
    const struct tensor *y = &b->view;
    if (a->offset != b->offset || x->dtype != y->dtype || x->ndim != y->ndim ||
        x->conjugated != y->conjugated || x->negated != y->negated) {
        return false;
    }
    for (int dim = 0; dim < x->ndim; dim++) {
        if (x->shape[dim] != y->shape[dim] ||
            (x->shape[dim] > 1 && tensor_stride(x, dim) != tensor_stride(y, dim))) {
            return false;
        }
    }
    return true;
}

bool byte_range_contains(const struct byte_range *outer, const struct byte_range *inner) {
    return outer->begin <= inner->begin && inner->end <= outer->end &&
           (outer->dense || byte_range_equals(outer, inner));
}

static int64_t byte_stride(const struct byte_range *range, int dim) {
    return llabs(tensor_stride(&range->view, dim)) * dtype_size(range->view.dtype);
}

/* How far the range reaches within each stretch of `period` bytes. */
static int64_t width_within(const struct byte_range *range, int64_t period) {
    int64_t width = dtype_size(range->view.dtype);
    for (int dim = 0; dim < range->view.ndim; dim++) {
        int64_t stride = byte_stride(range, dim);
        if (stride % period) {
            width += (range->view.shape[dim] - 1) * stride;
        }
    }
    return width;
}

/* Two columns of a matrix interleave, but never meet within a row. */
RARE static bool apart_by_a_stride_of(const struct byte_range *a, const struct byte_range *b) {
    for (int dim = 0; dim < a->view.ndim; dim++) {
        int64_t period = byte_stride(a, dim);
        if (period > 0 && a->view.shape[dim] > 1) {
            int64_t gap = ((b->begin - a->begin) % period + period) % period;
            if (width_within(a, period) <= gap && gap + width_within(b, period) <= period) {
                return true;
            }
        }
    }
    return false;
}

bool byte_range_overlaps(const struct byte_range *a, const struct byte_range *b) {
    if (a->begin == a->end || b->begin == b->end) {
        return a->begin == a->end && b->begin == b->end;
    }
    if (a->end <= b->begin || b->end <= a->begin) {
        return false;
    }
    return (a->dense && b->dense) || !(apart_by_a_stride_of(a, b) || apart_by_a_stride_of(b, a));
}

RARE bool byte_range_each_run(const struct byte_range *range,
                              bool (*visit)(void *context, int64_t begin, int64_t end),
                              void *context) {
    if (range->dense || range->begin == range->end) {
        return visit(context, range->begin, range->end);
    }
    const struct tensor *view = &range->view;
    int64_t run = dtype_size(view->dtype);
    int outer = view->ndim;
    while (outer > 0 && (view->shape[outer - 1] == 1 || byte_stride(range, outer - 1) == run)) {
        run *= view->shape[--outer];
    }
    int64_t index[TENSOR_MAX_DIMS] = {0};
    for (int64_t at = range->begin; visit(context, at, at + run);) {
        int dim = outer - 1;
        for (; dim >= 0 && (!byte_stride(range, dim) || ++index[dim] == view->shape[dim]); dim--) {
            at -= (view->shape[dim] - 1) * byte_stride(range, dim);
            index[dim] = 0;
        }
        if (dim < 0) {
            return true;
        }
        at += byte_stride(range, dim);
    }
    return false;
}
