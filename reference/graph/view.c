#include "reference/graph/node.h"
#include "reference/graph/stage.h"

/* A dim of a view: it steps through dim `source` of another, from `start`; or through none. */
struct view_axis {
    int source;
    int64_t start, step;
};

enum { NO_SOURCE = -1 };

int64_t shape_span(struct shape shape, int from, int to) {
    int64_t count = 1;
    for (int dim = from; dim < to; dim++) {
        count *= shape.sizes[dim];
    }
    return count;
}

int64_t shape_count(struct shape shape) { return shape_span(shape, 0, shape.ndim); }

static struct shape checked(struct plan *plan, struct shape shape) {
    double count = 1;
    for (int dim = 0; dim < shape.ndim; dim++) {
        count *= shape.sizes[dim] < 0 ? INFINITY : larger((double)shape.sizes[dim], 1);
    }
    if (count >= EXACT_INTEGERS) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    return shape;
}

void shape_add(struct plan *plan, struct shape *shape, int64_t size) {
    if (shape->ndim == MAX_DIMS) {
        plan_unsupported(plan, "the reference would need more than %d dims", MAX_DIMS);
    }
    shape->sizes[shape->ndim++] = size;
}

struct shape shape_of(struct plan *plan, const struct tensor *tensor) {
    struct shape shape = {0};
    for (int dim = 0; dim < tensor->ndim; dim++) {
        shape_add(plan, &shape, tensor->shape[dim]);
    }
    return shape;
}

struct shape shape_of_both(struct plan *plan, struct shape a, struct shape b) {
    struct shape both = a.ndim >= b.ndim ? a : b;
    struct shape shorter = a.ndim >= b.ndim ? b : a;
    for (int dim = 0; dim < shorter.ndim; dim++) {
        int64_t *size = &both.sizes[both.ndim - shorter.ndim + dim];
        if (*size == 1) {
            *size = shorter.sizes[dim];
        } else if (shorter.sizes[dim] != 1 && shorter.sizes[dim] != *size) {
            plan_unsupported_shapes(plan);
        }
    }
    return checked(plan, both);
}

int shape_wrap_dim(struct plan *plan, int ndim, int64_t dim) {
    int range = ndim > 0 ? ndim : 1;
    if (dim < -range || dim >= range) {
        plan_unsupported_shapes(plan);
    }
    return (int)(dim < 0 ? dim + range : dim);
}

int64_t node_size_along(struct plan *plan, const struct node *x, int64_t dim) {
    int wrapped = shape_wrap_dim(plan, x->shape.ndim, dim);
    return x->shape.ndim ? x->shape.sizes[wrapped] : 1;
}

static void lay_out(struct plan *plan, struct node *node, struct shape shape, int64_t stride) {
    node->shape = checked(plan, shape);
    for (int dim = shape.ndim - 1; dim >= 0; dim--) {
        node->view.strides[dim] = stride;
        stride *= shape.sizes[dim];
    }
}

static struct node *load_node(struct plan *plan, struct shape shape, enum source source,
                              int64_t stride) {
    struct node *node = plan_allocate(plan, 1, sizeof *node);
    node->step.function = FUNCTION_LOAD;
    node->view = (struct view){.source = source, .dtype = DTYPE_UNKNOWN};
    lay_out(plan, node, shape, stride);
    return node;
}

struct node *node_complex(struct plan *plan, struct node *real, struct node *imaginary) {
    struct node *node = plan_allocate(plan, 1, sizeof *node);
    node->shape = shape_of_both(plan, real->shape, imaginary->shape);
    node->step.function = FUNCTION_EXACT;
    int64_t count = shape_count(node->shape);
    bool real_fits = real->shape.ndim == node->shape.ndim && shape_count(real->shape) == count;
    bool imaginary_fits =
        imaginary->shape.ndim == node->shape.ndim && shape_count(imaginary->shape) == count;
    node->real = real_fits ? real : node_broadcast(plan, real, node->shape);
    node->imaginary = imaginary_fits ? imaginary : node_broadcast(plan, imaginary, node->shape);
    return node;
}

struct node *node_from_tensor(struct plan *plan, const char *name, const struct tensor *tensor) {
    if (tensor->dtype == DTYPE_UNKNOWN || (!tensor->data && tensor_count(tensor) > 0)) {
        plan_unsupported(
            plan, "'%s' was not copied: it is uninitialised, sparse or of an unknown type", name);
    }
    int parts = dtype_kind(tensor->dtype) == KIND_COMPLEX ? 2 : 1;
    struct node *nodes[2] = {NULL, NULL};
    for (int part = 0; part < parts; part++) {
        nodes[part] = load_node(plan, shape_of(plan, tensor), SOURCE_TENSOR, parts);
        nodes[part]->view.dtype = dtype_component(tensor->dtype);
        nodes[part]->view.offset = part;
        nodes[part]->array = (struct array){tensor->data, tensor_bytes(tensor)};
        nodes[part]->integer = !plan_dtype_is_inexact(tensor->dtype);
    }
    return parts == 2 ? node_complex(plan, nodes[0], nodes[1]) : nodes[0];
}

struct node *node_from_values(struct plan *plan, struct shape shape,
                              const struct bounded_value *values) {
    struct node *node = load_node(plan, shape, SOURCE_VALUES, 1);
    node->array = (struct array){values, shape_count(shape) * (int64_t)sizeof *values};
    return node;
}

struct node *node_from_integers(struct plan *plan, struct shape shape,
                                const struct bounded_value *values) {
    struct node *node = node_from_values(plan, shape, values);
    node->integer = true;
    return node;
}

struct node *node_from_stage(struct plan *plan, struct shape shape, struct stage *stage) {
    struct node *node = load_node(plan, shape, SOURCE_VALUES, 1);
    node->stage = stage;
    return node;
}

struct node *node_positions(struct plan *plan, struct shape shape) {
    struct node *node = load_node(plan, shape, SOURCE_POSITION, 1);
    node->integer = true;
    return node;
}

struct node *node_indices_along(struct plan *plan, struct shape shape, int64_t dim) {
    int kept = shape_wrap_dim(plan, shape.ndim, dim);
    for (int other = 0; other < shape.ndim; other++) {
        if (other != kept) {
            shape.sizes[other] = 1;
        }
    }
    return node_positions(plan, shape);
}

static struct node *copy_of(struct plan *plan, const struct node *x) {
    struct node *copy = plan_allocate(plan, 1, sizeof *copy);
    *copy = *x;
    copy->stored = NULL;
    return copy;
}

static struct node *view_of(struct plan *plan, struct node *x, struct shape shape,
                            const struct view_axis *axes) {
    if (x->imaginary) {
        return node_complex(plan, view_of(plan, x->real, shape, axes),
                            view_of(plan, x->imaginary, shape, axes));
    }
    if (x->step.function != FUNCTION_CONSTANT) {
        x = node_loadable(plan, x);
    }
    struct node *view = copy_of(plan, x);
    view->shape = checked(plan, shape);
    for (int dim = 0; dim < shape.ndim; dim++) {
        int64_t stride = axes[dim].source == NO_SOURCE ? 0 : x->view.strides[axes[dim].source];
        view->view.offset += axes[dim].start * stride;
        view->view.strides[dim] = axes[dim].step * stride;
    }
    return view;
}

/* The one stride by which a row-major walk steps, or 0 if there is none. */
static int64_t flat_stride(const struct node *x) {
    int64_t flat = 0;
    int64_t span = 1;
    for (int dim = x->shape.ndim - 1; dim >= 0; dim--) {
        if (x->shape.sizes[dim] > 1) {
            if (span == 1) {
                flat = x->view.strides[dim];
            }
            if (x->view.strides[dim] != flat * span) {
                return 0;
            }
            span *= x->shape.sizes[dim];
        }
    }
    return span == 1 ? 1 : flat;
}

struct shape shape_fill_in(struct plan *plan, struct shape shape, int64_t count) {
    for (int dim = 0; dim < shape.ndim; dim++) {
        if (shape.sizes[dim] == -1) {
            shape.sizes[dim] = 1;
            int64_t others = shape_count(checked(plan, shape));
            shape.sizes[dim] = others ? count / others : 0;
        }
    }
    return shape;
}

struct node *node_reshape(struct plan *plan, struct node *x, struct shape shape) {
    if (x->imaginary) {
        return node_complex(plan, node_reshape(plan, x->real, shape),
                            node_reshape(plan, x->imaginary, shape));
    }
    shape = checked(plan, shape_fill_in(plan, shape, shape_count(x->shape)));
    if (shape_count(shape) != shape_count(x->shape)) {
        plan_unsupported_shapes(plan);
    }
    struct node *flat = node_loadable(plan, x);
    if (flat_stride(flat) == 0) {
        flat = node_stored(plan, x);
    }
    struct node *view = copy_of(plan, flat);
    lay_out(plan, view, shape, flat_stride(flat));
    return view;
}

struct node *node_flatten(struct plan *plan, struct node *x) {
    return node_reshape(plan, x, SHAPE(-1));
}

struct node *node_broadcast(struct plan *plan, struct node *x, struct shape shape) {
    struct view_axis axes[MAX_DIMS] = {0};
    int added = shape.ndim - x->shape.ndim;
    if (added < 0) {
        plan_unsupported_shapes(plan);
    }
    for (int dim = 0; dim < shape.ndim; dim++) {
        int64_t size = dim < added ? 1 : x->shape.sizes[dim - added];
        if (size != 1 && size != shape.sizes[dim]) {
            plan_unsupported_shapes(plan);
        }
        axes[dim] = (struct view_axis){size == 1 ? NO_SOURCE : dim - added, 0, 1};
    }
    return view_of(plan, x, shape, axes);
}

struct node *node_permute(struct plan *plan, struct node *x, struct shape order) {
    struct view_axis axes[MAX_DIMS] = {0};
    struct shape shape = order;
    unsigned seen = 0;
    for (int dim = 0; dim < order.ndim; dim++) {
        int source = shape_wrap_dim(plan, x->shape.ndim, order.sizes[dim]);
        axes[dim] = (struct view_axis){source, 0, 1};
        shape.sizes[dim] = x->shape.sizes[source];
        seen |= 1U << source;
    }
    if (order.ndim != x->shape.ndim || seen != (1U << order.ndim) - 1) {
        plan_unsupported_shapes(plan);
    }
    return view_of(plan, x, shape, axes);
}

struct node *node_transpose(struct plan *plan, struct node *x, int64_t a, int64_t b) {
    struct shape order = {x->shape.ndim, {0, 1, 2, 3, 4, 5, 6, 7}};
    order.sizes[shape_wrap_dim(plan, order.ndim, a)] = shape_wrap_dim(plan, order.ndim, b);
    order.sizes[shape_wrap_dim(plan, order.ndim, b)] = shape_wrap_dim(plan, order.ndim, a);
    return node_permute(plan, x, order);
}

struct node *node_unsqueeze(struct plan *plan, struct node *x, int64_t dim) {
    struct view_axis axes[MAX_DIMS + 1] = {0};
    struct shape shape = {0};
    int added = shape_wrap_dim(plan, x->shape.ndim + 1, dim);
    for (int i = 0; i <= x->shape.ndim; i++) {
        int source = i > added ? i - 1 : i;
        axes[i] = (struct view_axis){i == added ? NO_SOURCE : source, 0, 1};
        shape_add(plan, &shape, i == added ? 1 : x->shape.sizes[source]);
    }
    return view_of(plan, x, shape, axes);
}

struct node *node_slice(struct plan *plan, struct node *x, int64_t dim, int64_t start,
                        int64_t count, int64_t step) {
    struct view_axis axes[MAX_DIMS] = {0};
    struct shape shape = x->shape;
    int sliced = shape_wrap_dim(plan, shape.ndim, dim);
    double last = (double)start + ((double)count - 1) * (double)step;
    if (count > 0 && (smaller((double)start, last) < 0 ||
                      larger((double)start, last) >= (double)node_size_along(plan, x, dim))) {
        plan_unsupported_shapes(plan);
    }
    for (int i = 0; i < shape.ndim; i++) {
        axes[i] = (struct view_axis){i, 0, 1};
    }
    axes[sliced] = (struct view_axis){sliced, count > 0 ? start : 0, count > 1 ? step : 1};
    shape.sizes[sliced] = count;
    return view_of(plan, x, shape, axes);
}

struct node *node_chunk(struct plan *plan, struct node *x, int64_t dim, int64_t index,
                        int64_t parts) {
    int64_t size = node_size_along(plan, x, dim) / parts;
    return node_slice(plan, x, dim, index * size, size, 1);
}

struct node *node_lay_along(struct plan *plan, struct node *vector, int ndim, int dim) {
    struct shape shape = {0};
    for (int i = 0; i < ndim; i++) {
        shape_add(plan, &shape, i == dim ? -1 : 1);
    }
    return node_reshape(plan, vector, shape);
}
