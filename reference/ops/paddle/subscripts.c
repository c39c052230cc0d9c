/* The places that `x[...]` reads or writes in Paddle: slices, and tensors of indices. */
#include "reference/ops/paddle/paddle.h"
#include "reference/ops/places.h"

/* The gradient of `set_value` has no description, so its arguments have only numbers. */
static const char *name_or_number(struct plan *plan, const char *name, const char *number) {
    return plan_find_attr(plan, number) ? number : name;
}

/* Going backwards, a slice stops before the first element at the latest. */
static int64_t clamped_end(int64_t index, int64_t size, int64_t step) {
    if (step > 0) {
        return ops_clamped_index(index, size);
    }
    if (index < -size) {
        return -1;
    }
    return index >= size ? size - 1 : ops_clamped_index(index, size);
}

struct slice paddle_slice(struct plan *plan, int64_t i, int64_t size) {
    const char *steps = name_or_number(plan, "steps", "arg3");
    int64_t step = attr_item(plan, "strides", i, attr_item(plan, steps, i, 1));
    if (step == 0) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    int64_t start = attr_item(plan, name_or_number(plan, "starts", "arg1"), i, 0);
    int64_t end = attr_item(plan, name_or_number(plan, "ends", "arg2"), i, size);
    struct slice slice = {clamped_end(start, size, step), step, 0};
    int64_t distance = clamped_end(end, size, step) - slice.start;
    if (distance != 0 && (distance > 0) == (step > 0)) {
        slice.count = (distance - (step > 0 ? 1 : -1)) / step + 1;
    }
    return slice;
}

struct links paddle_slice_links(struct plan *plan, int64_t i, int64_t size) {
    struct slice slice = paddle_slice(plan, i, size);
    struct links links = links_start(plan, slice.count, 0);
    for (int64_t to = 0; to < slice.count; to++) {
        links_add(plan, &links, to, slice.start + to * slice.step, 0);
    }
    return links;
}

/* An integer drops its dim, and `none_axes` lists the dims before which a None stands. */
static struct shape with_new_axes(struct plan *plan, struct shape sliced) {
    const char *integers = name_or_number(plan, "decrease_axes", "arg5");
    unsigned dropped = attr_length(plan, integers) ? ops_attr_dims(plan, integers, sliced.ndim) : 0;
    struct shape nones = ops_attr_shape(plan, name_or_number(plan, "none_axes", "arg6"));
    struct shape shape = {0};
    for (int dim = 0, next = 0; dim <= sliced.ndim; dim++) {
        for (; next < nones.ndim && (nones.sizes[next] <= dim || dim == sliced.ndim); next++) {
            shape_add(plan, &shape, 1);
        }
        if (dim < sliced.ndim && !(dropped >> dim & 1)) {
            shape_add(plan, &shape, sliced.sizes[dim]);
        }
    }
    return shape;
}

struct node *paddle_sliced_places(struct plan *plan, struct shape shape) {
    struct node *places = node_positions(plan, shape);
    const char *name = name_or_number(plan, "axes", "arg4");
    if (!plan_find_attr(plan, name)) {
        plan_unsupported(plan, "a static program does not describe the slices of this op");
    }
    struct shape axes = ops_attr_shape(plan, name);
    for (int i = 0; i < axes.ndim; i++) {
        struct links links =
            paddle_slice_links(plan, i, node_size_along(plan, places, axes.sizes[i]));
        places = node_remap(plan, places, axes.sizes[i], links, NULL, false);
    }
    return node_reshape(plan, places, with_new_axes(plan, places->shape));
}

static int64_t in_elements(struct plan *plan, int64_t bytes) {
    int64_t size = dtype_size(plan->call->outputs[0].tensor.dtype);
    if (size == 0 || bytes % size != 0) {
        plan_unsupported_shapes(plan);
    }
    return bytes / size;
}

/* Adds each index times its stride. `index_dims` has the sizes that the indices run over, and then
 * each one's shape after a -1. One that is out of range makes the offset negative. */
static struct node *add_indices(struct plan *plan, struct node *offsets) {
    const char *strides = plan_find_attr(plan, "index_stride") ? "index_stride" : "index_strides";
    int64_t count = 0;
    struct node **indices = ops_input_list(plan, "index", &count);
    struct node *are_outside = node_integer(plan, 0);
    int64_t at = count;
    for (int64_t i = 0; i < count; i++) {
        struct shape shape = {0};
        for (at++;
             at < attr_length(plan, "index_dims") && attr_item(plan, "index_dims", at, 0) >= 0;
             at++) {
            shape_add(plan, &shape, attr_item(plan, "index_dims", at, 0));
        }
        int64_t size = attr_item(plan, "index_dims", i, 0);
        int64_t stride = in_elements(plan, attr_item(plan, strides, i, 0));
        struct node *index = places_wrapped(plan, node_reshape(plan, indices[i], shape), size);
        offsets = EVALUATE(plan, "a + b * c", offsets, index, node_integer(plan, (double)stride));
        are_outside = EVALUATE(plan, "a + (b < 0) + (b >= c)", are_outside, index,
                               node_integer(plan, (double)size));
    }
    return EVALUATE(plan, "where(a, -1, b)", are_outside, offsets);
}

/* The dim with the largest stride among those whose bits are set. */
static int outermost_dim(const int64_t *strides, unsigned dims) {
    int outermost = __builtin_ctz(dims);
    for (int dim = outermost; dim < MAX_DIMS; dim++) {
        if (dims >> dim & 1 && strides[dim] > strides[outermost]) {
            outermost = dim;
        }
    }
    return outermost;
}

/* From offsets in x's memory to places, or to -1 where it has no element. */
static struct node *places_of_offsets(struct plan *plan, struct node *offsets, struct shape shape) {
    const struct tensor *given = plan_find_input(plan, UNREAD_PREFIX "x.strides");
    if (!given || !given->data || given->dtype != DTYPE_INT64 ||
        tensor_count(given) != shape.ndim) {
        plan_unsupported(plan, "the strides of its input were not recorded");
    }
    const int64_t *strides = given->data;
    unsigned dims = 0;
    for (int dim = 0; dim < shape.ndim; dim++) {
        if (shape.sizes[dim] > 1) {
            dims |= 1U << dim;
        }
    }
    struct node *places = EVALUATE(plan, "where(a < 0, -1, 0)", offsets);
    while (dims) {
        int dim = outermost_dim(strides, dims);
        dims &= ~(1U << dim);
        if (strides[dim] <= 0) {
            plan_unsupported(plan, "the reference lacks this op on a reversed or expanded view");
        }
        struct node *stride = node_integer(plan, (double)strides[dim]);
        struct node *index = EVALUATE(plan, "exact((a - fmod(a, b)) / b)", offsets, stride);
        places = EVALUATE(plan, "where((a < 0) + (b >= c), -1, exact(a + b * d))", places, index,
                          node_integer(plan, (double)shape.sizes[dim]),
                          node_integer(plan, (double)shape_span(shape, dim + 1, shape.ndim)));
        offsets = node_loadable(plan, EVALUATE(plan, "fmod(a, b)", offsets, stride));
    }
    return EVALUATE(plan, "where(a == 0, b, -1)", offsets, places);
}

/* The call has a view of x as sizes and strides, in which the indexed dims have stride 0. */
struct node *paddle_indexed_places(struct plan *plan, struct shape shape) {
    struct shape view = ops_attr_shape(plan, "input_dims");
    int64_t first = in_elements(plan, attr_need_integer(plan, "slice_offset"));
    struct node *offsets = node_broadcast(plan, node_integer(plan, (double)first), view);
    for (int dim = 0; dim < view.ndim; dim++) {
        offsets = EVALUATE(plan, "a + b * c", offsets, node_indices_along(plan, view, dim),
                           node_integer(plan, (double)attr_item(plan, "input_strides", dim, 0)));
    }
    return places_of_offsets(plan, node_loadable(plan, add_indices(plan, offsets)), shape);
}
