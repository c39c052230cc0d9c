#include "reference/ops/common.h"

#include "reference/graph/stage.h"

#include <inttypes.h>

void ops_promote_operands(struct plan *plan) {
    const struct call *call = plan->call;
    enum dtype type = plan_promoted_type(plan);
    const struct operand *result = call->output_count ? plan_find_output(plan, "result") : NULL;
    if (type == DTYPE_UNKNOWN && result && plan_dtype_is_inexact(result->tensor.dtype)) {
        type = plan->state.narrowest;
    } else if (type == DTYPE_UNKNOWN) {
        plan->state.narrowest = plan->state.working = plan->state.step_type = DTYPE_FLOAT64;
    }
    plan->state.operand_type = type;
}

void ops_round_each_step(struct plan *plan) { plan->state.step_type = plan->state.narrowest; }

void ops_allow_approximations(struct plan *plan) { plan->state.library_slack = SLACK_APPROXIMATE; }

/* Twice the unit for each factor, since hardware may truncate them. */
void ops_narrow_factors(struct plan *plan, int digits) {
    if (plan->state.narrowest == DTYPE_FLOAT32) {
        plan->state.term_unit = 4 * power_of_two(-digits);
    }
}

void ops_bind_underflow(struct plan *plan) {
    struct precision precision = plan_dtype_precision(plan->state.working);
    formula_bind(plan, "underflow", node_number(plan, precision.floor / precision.unit));
}

struct node *ops_accumulated_onto(struct plan *plan, struct node *addend, int64_t terms) {
    return EVALUATE(plan, "within(a, b * abs(a))", addend,
                    node_number(plan, error_growth((double)terms)));
}

void ops_require_whole_attrs(struct plan *plan, const char *output, const char *const *names) {
    for (; *names && !plan_dtype_is_inexact(plan_need_output(plan, output)->dtype); names++) {
        if (fmod(attr_number(plan, *names, 0), 1) != 0) {
            plan_unsupported_rounding(plan);
        }
    }
}

struct node *ops_saturated(struct plan *plan, struct node *steps, struct node *zero,
                           enum dtype dtype) {
    double span = power_of_two(8 * (int)dtype_size(dtype));
    double lowest = dtype_kind(dtype) == KIND_SIGNED ? -span / 2 : 0;
    steps = EVALUATE(plan, "round(clamp(a, b - d, c - d))", steps, node_integer(plan, lowest),
                     node_integer(plan, lowest + span - 1), zero);
    steps = node_apply(plan, FUNCTION_TRUNCATE, steps, node_integer(plan, -span),
                       node_integer(plan, 2 * span));
    return EVALUATE(plan, "a + b", steps, zero);
}

double ops_largest(struct plan *plan, struct node *x) {
    x = node_flatten(plan, x);
    return node_values(plan, node_reduce(plan, x, x->shape, 1U << 0, REDUCE_MAX))->number;
}

bool ops_is_finite(struct plan *plan, struct node *x) {
    return ops_largest(plan, EVALUATE(plan, "abs(exact(a))", x)) < INFINITY;
}

void ops_require_finite(struct plan *plan, struct node *x) {
    if (!ops_is_finite(plan, x)) {
        plan_unsupported(plan,
                         "an input holds a NaN or an infinity, which leaves no one right answer");
    }
}

struct node *ops_norm(struct plan *plan, struct node *x, double order) {
    const char *text = "pow(narrow(sum(narrow(pow(a, b)))), narrow(1 / b))";
    if (order == 2) {
        text = "sqrt(narrow(sum(narrow(a * a))))";
    } else if (order == 1) {
        text = "sum(a)";
    } else if (order == 0) {
        text = "sum(a != 0)";
    } else if (isinf(order)) {
        text = order > 0 ? "max(amax(a), 0)" : "amin(a)";
    }
    return EVALUATE(plan, text, EVALUATE(plan, "abs(a)", x), node_number(plan, order));
}

struct node *ops_norm_slopes(struct plan *plan, struct node *x, struct node *norm, double order) {
    const char *text = "where((a == 0) + (b == 0), where(isnan(b), NO_ANSWER, 0), sign(a) * "
                       "pow(abs(a), c - 1) / pow(b, c - 1))";
    if (order == 0 || order == 1) {
        text = "c * sign(a)";
    } else if (isinf(order)) {
        x = node_convert(plan, FUNCTION_ROUND_TO, EVALUATE(plan, "exact(a)", x),
                         plan->state.narrowest);
        text = "sign(a) * (abs(a) == b)";
    }
    return EVALUATE(plan, text, x, norm, node_number(plan, order));
}

/* The spans double, so that no exponential underflows. A kernel may instead take one element at a
 * time, which rounds the result once and costs an exp and a log for each. */
struct node *ops_running_logsumexp(struct plan *plan, struct node *x, int64_t dim) {
    int64_t length = node_size_along(plan, x, dim);
    struct node *index = node_indices_along(plan, x->shape, dim);
    for (int64_t span = 1; span < length; span *= 2) {
        struct node *back = node_integer(plan, (double)span);
        struct node *places = ops_places_along(
            plan, x->shape, shape_wrap_dim(plan, x->shape.ndim, dim),
            node_broadcast(plan, EVALUATE(plan, "max(a - b, 0)", index, back), x->shape));
        x = EVALUATE(plan, "where(c < d, a, exact(logaddexp(a, take(a, b))))", x, places, index,
                     back);
    }
    return EVALUATE(plan, "within(a, exact(min(b, 16 + 3 * sqrt(b)) * (abs(a) + 16)))", x, index);
}

struct shape ops_output_shape(struct plan *plan, const char *name) {
    return shape_of(plan, plan_need_output(plan, name));
}

struct node *ops_output_node(struct plan *plan, const char *name) {
    plan->state.follows_outputs = true;
    return node_from_tensor(plan, name, plan_need_output(plan, name));
}

struct shape ops_attr_shape(struct plan *plan, const char *name) {
    struct shape shape = {0};
    for (int64_t i = 0; i < attr_length(plan, name); i++) {
        shape_add(plan, &shape, attr_item(plan, name, i, 0));
    }
    return shape;
}

struct node *ops_integer_list(struct plan *plan, const char *name) {
    if (plan_find_input(plan, name)) {
        return node_flatten(plan, formula_need(plan, name));
    }
    int64_t count = attr_length(plan, name);
    struct bounded_value *items = plan_allocate(plan, count, sizeof *items);
    for (int64_t i = 0; i < count; i++) {
        items[i].number = (double)attr_item(plan, name, i, 0);
    }
    return node_from_integers(plan, SHAPE(count), items);
}

unsigned ops_dim_range(int from, int to) {
    return from < 0 || from >= to ? 0 : (1U << to) - (1U << from);
}

unsigned ops_attr_dims(struct plan *plan, const char *name, int ndim) {
    struct shape listed = ops_attr_shape(plan, name);
    unsigned dims = listed.ndim ? 0 : ops_dim_range(0, ndim);
    for (int i = 0; i < listed.ndim; i++) {
        dims |= 1U << shape_wrap_dim(plan, ndim, listed.sizes[i]);
    }
    return dims;
}

unsigned ops_broadcast_dims(struct shape whole, struct shape own) {
    unsigned dims = 0;
    for (int dim = 0; dim < whole.ndim; dim++) {
        int own_dim = dim - (whole.ndim - own.ndim);
        if (own_dim < 0 || own.sizes[own_dim] != whole.sizes[dim]) {
            dims |= 1U << dim;
        }
    }
    return dims;
}

int64_t ops_clamped_index(int64_t index, int64_t size) {
    if (index < 0) {
        index += size;
    }
    if (index < 0) {
        return 0;
    }
    return index > size ? size : index;
}

int ops_dims_in_name(struct plan *plan) {
    for (const char *at = plan->call->name; *at; at++) {
        if (*at >= '1' && *at <= '3' && at[1] == 'd') {
            return *at - '0';
        }
    }
    plan_unsupported(plan, "a bug in opsum, which finds no number of dims in its name");
}

const char *ops_strip_in_place(struct plan *plan, const char *name) {
    int length = (int)strlen(name);
    if (length > 0 && name[length - 1] == '_' && (length == 1 || name[length - 2] != '_')) {
        length--;
    }
    return plan_text(plan, "%.*s", length, name);
}

bool ops_name_has(const struct plan *plan, const char *part) {
    return strstr(plan->call->name, part) != NULL;
}

void ops_bind_converted(struct plan *plan, const char *input, const char *output) {
    enum dtype from = plan_need_input(plan, input)->dtype;
    enum dtype to = plan_need_output(plan, output)->dtype;
    struct node *x = formula_need(plan, input);
    if (to == DTYPE_BOOL) {
        x = EVALUATE(plan, "a != 0", x);
    } else if (plan_dtype_is_inexact(to)) {
        x = node_convert(plan, FUNCTION_MAY_ROUND, x, dtype_component(to));
    } else if (plan_dtype_is_inexact(from)) {
        x = EVALUATE(plan, "trunc(real(a))", x);
    }
    formula_bind(plan, input, x);
}

void ops_bind_along(struct plan *plan, int ndim, int dim, const char *const *names) {
    for (; *names; names++) {
        struct node *vector = formula_lookup(plan, *names);
        formula_bind(plan, *names, vector ? node_lay_along(plan, vector, ndim, dim) : NULL);
    }
}

void ops_bind_reshaped(struct plan *plan, struct shape shape, const char *const *names) {
    for (; *names; names++) {
        struct node *x = formula_lookup(plan, *names);
        formula_bind(plan, *names, x ? node_reshape(plan, x, shape) : NULL);
    }
}

struct node **ops_input_list(struct plan *plan, const char *name, int64_t *count) {
    struct node **nodes = plan_allocate(plan, plan->call->input_count + 1, sizeof(struct node *));
    for (*count = 0;; ++*count) {
        const char *item = plan_text(plan, "%s[%" PRId64 "]", name, *count);
        const struct tensor *tensor = plan_find_input(plan, item);
        if (!tensor) {
            return nodes;
        }
        nodes[*count] = node_from_tensor(plan, item, tensor);
    }
}

struct node *ops_join_inputs(struct plan *plan, const char *name, int64_t dim, bool stacks) {
    int64_t count = 0;
    int64_t kept = 0;
    struct node **pieces = ops_input_list(plan, name, &count);
    for (int64_t i = 0; i < count; i++) {
        if (shape_count(pieces[i]->shape) > 0) {
            pieces[kept++] = stacks ? node_unsqueeze(plan, pieces[i], dim) : pieces[i];
        }
    }
    return node_concatenate(plan, pieces, kept, dim);
}

struct node *ops_places_along(struct plan *plan, struct shape shape, int dim, struct node *index) {
    if (shape.ndim == 0) {
        return index;
    }
    struct shape others = index->shape;
    if (others.ndim != shape.ndim) {
        plan_unsupported_shapes(plan);
    }
    struct node *starts = node_positions(plan, shape);
    for (int i = 0; i < shape.ndim; i++) {
        int64_t count = others.sizes[i];
        if (i == dim) {
            count = shape.sizes[i] > 0 ? 1 : 0;
        }
        starts = node_slice(plan, starts, i, 0, count, 1);
    }
    return EVALUATE(plan, "where((b >= 0) * (b < d), a + b * c, -1)", starts, index,
                    node_integer(plan, (double)shape_span(shape, dim + 1, shape.ndim)),
                    node_integer(plan, (double)shape.sizes[dim]));
}

struct links ops_links_to(struct plan *plan, struct node *places, int64_t outputs) {
    int64_t count = shape_count(places->shape);
    const struct bounded_value *values = node_values(plan, places);
    struct links links = links_start(plan, outputs, count);
    for (int64_t i = 0; i < count; i++) {
        double place = values[i].number;
        if (values[i].error > 0 || !(place == SKIPPED || (place >= 0 && place < (double)outputs))) {
            plan_unsupported(plan, "an index is out of range");
        }
        if (place != SKIPPED) {
            links_add(plan, &links, (int64_t)place, i, 0);
        }
    }
    return links;
}

struct links ops_shifted_links(struct plan *plan, int64_t inputs, int64_t outputs, int64_t shift,
                               enum border border) {
    struct links links = links_start(plan, outputs, outputs);
    shift = border == BORDER_WRAP && inputs > 0 ? shift % inputs : (int32_t)shift;
    for (int64_t i = 0; i < outputs && inputs > 0; i++) {
        int64_t from = i - shift;
        if (border == BORDER_WRAP) {
            from = (from % inputs + inputs) % inputs;
        } else if (border == BORDER_REFLECT && from < 0) {
            from = -from;
        } else if (border == BORDER_REFLECT && from >= inputs) {
            from = 2 * (inputs - 1) - from;
        } else if (border == BORDER_REPLICATE && from < 0) {
            from = 0;
        } else if (border == BORDER_REPLICATE && from >= inputs) {
            from = inputs - 1;
        }
        if (from >= 0 && from < inputs) {
            links_add(plan, &links, i, from, 0);
        }
    }
    return links;
}

struct node *ops_collect(struct plan *plan, struct node *source, struct links links,
                         enum reducer reducer) {
    return node_stencil(plan, (struct stencil){.a = node_reshape(plan, source, SHAPE(-1, 1)),
                                               .tap_dims = 1,
                                               .links = {links},
                                               .reducer = reducer,
                                               .spills = true});
}

struct node *ops_link_counts(struct plan *plan, struct links links) {
    struct bounded_value *counts = plan_allocate(plan, links.outputs, sizeof *counts);
    for (int64_t i = 0; i < links.count; i++) {
        counts[links.items[i].to].number++;
    }
    return node_from_integers(plan, SHAPE(links.outputs), counts);
}
