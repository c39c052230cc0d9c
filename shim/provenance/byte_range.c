#include "shim/provenance/byte_range.h"

#include <stdlib.h>

struct region region_of(const struct tensor *tensor, const void *base) {
    struct extent extent = tensor_extent(tensor);
    int64_t offset =
        extent.end > extent.begin ? (const char *)tensor->data - (const char *)base : 0;
    struct region region = {*tensor, offset, offset + extent.begin, offset + extent.end,
                            tensor_is_dense(tensor)};
    region.view.data = NULL;
    return region;
}

bool region_equals(const struct region *a, const struct region *b) {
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

bool region_has_same_bytes(const struct region *a, const struct region *b) {
    return a->begin == b->begin && a->end == b->end &&
           ((a->dense && b->dense) || region_equals(a, b));
}

bool region_contains(const struct region *outer, const struct region *inner) {
    return outer->begin <= inner->begin && inner->end <= outer->end &&
           (outer->dense || region_equals(outer, inner));
}

static int64_t byte_stride(const struct region *region, int dim) {
    return llabs(tensor_stride(&region->view, dim)) * dtype_size(region->view.dtype);
}

/* How far the region reaches within each stretch of `period` bytes. */
static int64_t width_within(const struct region *region, int64_t period) {
    int64_t width = dtype_size(region->view.dtype);
    for (int dim = 0; dim < region->view.ndim; dim++) {
        int64_t stride = byte_stride(region, dim);
        width += stride % period ? (region->view.shape[dim] - 1) * stride : 0;
    }
    return width;
}

/* Two columns of a matrix interleave, but never meet within a row. */
static bool apart_by_a_stride_of(const struct region *a, const struct region *b) {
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

bool region_overlaps(const struct region *a, const struct region *b) {
    if (a->begin == a->end || b->begin == b->end) {
        return a->begin == a->end && b->begin == b->end;
    }
    if (a->end <= b->begin || b->end <= a->begin) {
        return false;
    }
    return (a->dense && b->dense) || !(apart_by_a_stride_of(a, b) || apart_by_a_stride_of(b, a));
}

bool region_each_run(const struct region *region,
                     bool (*visit)(void *context, int64_t begin, int64_t end), void *context) {
    if (region->dense || region->begin == region->end) {
        return visit(context, region->begin, region->end);
    }
    const struct tensor *view = &region->view;
    int64_t run = dtype_size(view->dtype);
    int outer = view->ndim;
    while (outer > 0 && (view->shape[outer - 1] == 1 || byte_stride(region, outer - 1) == run)) {
        run *= view->shape[--outer];
    }
    int64_t index[TENSOR_MAX_DIMS] = {0};
    for (int64_t at = region->begin; visit(context, at, at + run);) {
        int dim = outer - 1;
        for (; dim >= 0 && (!byte_stride(region, dim) || ++index[dim] == view->shape[dim]); dim--) {
            at -= (view->shape[dim] - 1) * byte_stride(region, dim);
            index[dim] = 0;
        }
        if (dim < 0) {
            return true;
        }
        at += byte_stride(region, dim);
    }
    return false;
}
