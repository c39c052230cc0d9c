/* Reductions over consecutive segments of one dim. */
#include "reference/graph/stage.h"
#include "reference/ops/common.h"

/* Each line of `size` elements has `count` segments of its own. */
static struct links segment_links(struct plan *plan, struct node *ends, int64_t size,
                                  int64_t count) {
    int64_t lines = shape_span(ends->shape, 0, ends->shape.ndim - 1);
    const struct bounded_value *bounds = node_values(plan, ends);
    struct links links = links_start(plan, lines * count, lines * size);
    for (int64_t line = 0; line < lines; line++, bounds += count + 1) {
        for (int64_t segment = 0; segment < count; segment++) {
            double begin = bounds[segment].number;
            double end = bounds[segment + 1].number;
            if (!(begin >= 0 && begin <= end && end <= (double)size)) {
                plan_unsupported(plan, "an index is out of range");
            }
            for (int64_t i = (int64_t)begin; i < (int64_t)end; i++) {
                links_add(plan, &links, line * count + segment, line * size + i, 0);
            }
        }
    }
    return links;
}

static struct node *offsets_of(struct plan *plan) {
    struct node *offsets = formula_lookup(plan, "offsets");
    if (offsets) {
        return offsets;
    }
    struct node *ends = node_scan(plan, formula_need(plan, "lengths"), -1, REDUCE_SUM);
    int64_t count = node_size_along(plan, ends, -1);
    return node_remap(plan, ends, -1, ops_shifted_links(plan, count, count + 1, 1, BORDER_NONE),
                      NULL, false);
}

/* Binds each segment's `reduced` value and its `length`. */
static void bind_segments(struct plan *plan, enum reducer reducer) {
    struct node *x = formula_need(plan, "data");
    struct node *offsets = offsets_of(plan);
    struct shape shape = x->shape;
    int axis = shape_wrap_dim(plan, shape.ndim, attr_need_integer(plan, "axis"));
    int64_t count = node_size_along(plan, offsets, -1) - 1;
    if (count < 0 || offsets->shape.ndim != axis + 1) {
        plan_unsupported_shapes(plan);
    }
    struct links links = segment_links(plan, offsets, node_size_along(plan, x, axis), count);
    struct shape rows =
        SHAPE(shape_span(shape, 0, axis + 1), shape_span(shape, axis + 1, shape.ndim), 1);
    struct stencil stencil = {.a = node_transpose(plan, node_reshape(plan, x, rows), 0, 1),
                              .tap_dims = 1,
                              .links = {links},
                              .reducer = reducer,
                              .spills = true};
    shape.sizes[axis] = count;
    formula_bind(
        plan, "reduced",
        node_reshape(plan, node_transpose(plan, node_stencil(plan, stencil), 0, 1), shape));
    for (int dim = axis + 1; dim < shape.ndim; dim++) {
        shape.sizes[dim] = 1;
    }
    formula_bind(plan, "length", node_reshape(plan, ops_link_counts(plan, links), shape));
    ops_round_each_step(plan);
}

static void bind_sums(struct plan *plan) {
    bind_segments(plan, REDUCE_SUM);
    int64_t terms =
        node_size_along(plan, formula_need(plan, "data"), attr_need_integer(plan, "axis"));
    formula_bind(plan, "start",
                 ops_accumulated_onto(plan, formula_evaluate(plan, "narrow(initial ? 0)"), terms));
}

static void bind_products(struct plan *plan) { bind_segments(plan, REDUCE_PRODUCT); }

static void bind_maxima(struct plan *plan) { bind_segments(plan, REDUCE_MAX); }

static void bind_minima(struct plan *plan) { bind_segments(plan, REDUCE_MIN); }

static const struct op_row rows[] = {
    {"segment_reduce", bind_sums, "start + reduced", "reduce=sum", "unsafe"},
    {"segment_reduce", bind_sums, "where(length, (start + reduced) / length, initial ? NAN)",
     "reduce=mean", "unsafe"},
    {"segment_reduce", bind_products, "narrow(initial ? 1) * reduced", "reduce=prod", "unsafe"},
    {"segment_reduce", bind_maxima, "max(reduced, initial ? -INF)", "reduce=max|amax", "unsafe"},
    {"segment_reduce", bind_minima, "min(reduced, initial ? INF)", "reduce=min|amin", "unsafe"},
};

const struct op_group torch_segment_ops = {"Segments", ROWS(rows), .forms = "formula data"};
