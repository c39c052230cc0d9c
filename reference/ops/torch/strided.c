/* Ops that address a tensor's storage. A capture says where in it the tensor's own elements lie,
 * and holds no others. */
#include "reference/graph/stage.h"
#include "reference/ops/places.h"

/* Of a storage in which a tensor takes one element in this many, or fewer. */
enum { MOST_SPREAD = 64, SMALL_STORAGE = 1 << 20 };

static struct node *addresses(struct plan *plan, struct shape shape, struct node *strides,
                              struct node *offset) {
    if (shape_count(strides->shape) != shape.ndim) {
        plan_unsupported_shapes(plan);
    }
    struct node *sum = node_reshape(plan, offset, (struct shape){0});
    for (int dim = 0; dim < shape.ndim; dim++) {
        sum = EVALUATE(plan, "a + b * c", sum, node_indices_along(plan, shape, dim),
                       node_slice(plan, strides, 0, dim, 1, 1));
    }
    return sum;
}

/* For each element of the view, its place in `self`, or SKIPPED if `self` does not hold it. */
static struct node *places_viewed(struct plan *plan, bool is_written) {
    struct shape shape = formula_need(plan, "self")->shape;
    struct node *own_offset = formula_need(plan, "self.storage_offset()");
    struct node *offset = formula_evaluate(plan, "storage_offset ? 0");
    struct node *own =
        addresses(plan, shape, formula_need(plan, "self.stride()"), node_integer(plan, 0));
    double span = larger(ops_largest(plan, own) + 1, 0);
    if (!(span <= SMALL_STORAGE + MOST_SPREAD * (double)shape_count(shape)) ||
        ops_largest(plan, EVALUATE(plan, "-a", own)) > 0) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    struct bounded_value *owners = plan_allocate(plan, (int64_t)span, sizeof *owners);
    for (int64_t i = 0; i < (int64_t)span; i++) {
        owners[i].number = SKIPPED;
    }
    const struct bounded_value *taken = node_values(plan, own);
    for (int64_t i = 0; i < shape_count(shape); i++) {
        struct bounded_value *owner = &owners[(int64_t)taken[i].number];
        if (is_written && owner->number != SKIPPED) {
            plan_unsupported(plan, "its input overlaps itself, which leaves no one right answer");
        }
        owner->number = (double)i;
    }
    if (plan_find_attr(plan, "storage_offset")) {
        offset = EVALUATE(plan, "a - b", offset, own_offset);
    }
    struct node *wanted =
        addresses(plan, ops_attr_shape(plan, "size"), ops_integer_list(plan, "stride"), offset);
    return EVALUATE(plan, "where((b >= 0) * (b < c), take(a, b), d)",
                    node_from_integers(plan, SHAPE((int64_t)span), owners), wanted,
                    node_integer(plan, span), node_integer(plan, SKIPPED));
}

static void bind_places(struct plan *plan) {
    formula_bind(plan, "places", places_viewed(plan, false));
}

static void plan_scatter(struct plan *plan) {
    struct scatter scatter = {"result", formula_need(plan, "self"), formula_need(plan, "src"),
                              places_viewed(plan, true)};
    formula_expect(plan, "result", places_scatter(plan, scatter));
}

static const struct op_row rows[] = {
    {"as_strided_copy", bind_places, "take(self, places)", .forms = "listed self"},
    {"as_strided_scatter", plan_scatter, .forms = "self"},
};

const struct op_group torch_strided_ops = {"Views of a storage", ROWS(rows)};
