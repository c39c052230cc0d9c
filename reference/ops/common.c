#include "reference/ops/common.h"

#include "reference/graph/stage.h"

#include <inttypes.h>

void promote_operands(struct plan *plan) {
    const struct call *call = plan->call;
    enum dtype type = promoted_type(plan);
    const struct operand *result = call->output_count ? find_output(plan, "result") : NULL;
    if (type == DTYPE_UNKNOWN && result && is_inexact(result->tensor.dtype)) {
        type = plan->draft.narrowest;
    } else if (type == DTYPE_UNKNOWN) {
        plan->draft.narrowest = plan->draft.working = plan->draft.step_type = DTYPE_FLOAT64;
    }
    plan->draft.operand_type = type;
}

void stepwise(struct plan *plan) { plan->draft.step_type = plan->draft.narrowest; }

void approximate(struct plan *plan) { plan->draft.library_slack = SLACK_APPROXIMATE; }

/* Twice the unit for each factor, since hardware may truncate them. */
void narrow_factors(struct plan *plan, int digits) {
    if (plan->draft.narrowest == DTYPE_FLOAT32) {
        plan->draft.term_unit = 4 * power_of_two(-digits);
    }
}

struct node *accumulated_onto(struct plan *plan, struct node *addend, int64_t terms) {
    return EVALUATE(plan, "within(a, b * abs(a))", addend,
                    number_node(plan, error_growth((double)terms)));
}

void require_whole_attrs(struct plan *plan, const char *output, const char *const *names) {
    for (; *names && !is_inexact(need_output(plan, output)->dtype); names++) {
        if (fmod(attr_number(plan, *names, 0), 1) != 0) {
            refuse_integer_rounding(plan);
        }
    }
}

struct shape output_shape(struct plan *plan, const char *name) {
    return shape_of(plan, need_output(plan, name));
}

struct node *output_node(struct plan *plan, const char *name) {
    return tensor_node(plan, name, need_output(plan, name));
}

struct shape attr_shape(struct plan *plan, const char *name) {
    struct shape shape = {0};
    for (int64_t i = 0; i < attr_length(plan, name); i++) {
        shape_add(plan, &shape, attr_item(plan, name, i, 0));
    }
    return shape;
}

unsigned dim_range(int from, int to) {
    return from < 0 || from >= to ? 0 : (1U << to) - (1U << from);
}

unsigned attr_dims(struct plan *plan, const char *name, int ndim) {
    struct shape listed = attr_shape(plan, name);
    unsigned dims = listed.ndim ? 0 : dim_range(0, ndim);
    for (int i = 0; i < listed.ndim; i++) {
        dims |= 1U << wrap_dim(plan, ndim, listed.sizes[i]);
    }
    return dims;
}

unsigned broadcast_dims(struct shape whole, struct shape own) {
    unsigned dims = 0;
    for (int dim = 0; dim < whole.ndim; dim++) {
        int own_dim = dim - (whole.ndim - own.ndim);
        dims |= (unsigned)(own_dim < 0 || own.sizes[own_dim] != whole.sizes[dim]) << dim;
    }
    return dims;
}

int64_t clamped_index(int64_t index, int64_t size) {
    index += index < 0 ? size : 0;
    return index < 0 ? 0 : index > size ? size : index;
}

int dims_in_name(struct plan *plan) {
    for (const char *at = plan->call->name; *at; at++) {
        if (*at >= '1' && *at <= '3' && at[1] == 'd') {
            return *at - '0';
        }
    }
    refuse(plan, "a bug in opsum, which finds no number of dims in its name");
}

const char *ops_strip_in_place(struct plan *plan, const char *name) {
    int length = (int)strlen(name);
    if (length > 0 && name[length - 1] == '_' && (length == 1 || name[length - 2] != '_')) {
        length--;
    }
    return plan_text(plan, "%.*s", length, name);
}

bool name_has(const struct plan *plan, const char *part) {
    return strstr(plan->call->name, part) != NULL;
}

void bind_converted(struct plan *plan, const char *input, const char *output) {
    enum dtype from = need_input(plan, input)->dtype;
    enum dtype to = need_output(plan, output)->dtype;
    struct node *x = need(plan, input);
    if (to == DTYPE_BOOL) {
        x = EVALUATE(plan, "a != 0", x);
    } else if (is_inexact(to)) {
        x = convert(plan, FUNCTION_MAY_ROUND, x, dtype_component(to));
    } else if (is_inexact(from)) {
        x = EVALUATE(plan, "trunc(real(a))", x);
    }
    bind(plan, input, x);
}

void bind_along(struct plan *plan, int ndim, int dim, const char *const *names) {
    for (; *names; names++) {
        struct node *vector = lookup(plan, *names);
        bind(plan, *names, vector ? lay_along(plan, vector, ndim, dim) : NULL);
    }
}

void bind_reshaped(struct plan *plan, struct shape shape, const char *const *names) {
    for (; *names; names++) {
        struct node *x = lookup(plan, *names);
        bind(plan, *names, x ? reshape(plan, x, shape) : NULL);
    }
}

struct node **input_list(struct plan *plan, const char *name, int64_t *count) {
    struct node **nodes = plan_allocate(plan, plan->call->input_count + 1, sizeof(struct node *));
    for (*count = 0;; ++*count) {
        const char *item = plan_text(plan, "%s[%" PRId64 "]", name, *count);
        const struct tensor *tensor = find_input(plan, item);
        if (!tensor) {
            return nodes;
        }
        nodes[*count] = tensor_node(plan, item, tensor);
    }
}

struct node *join_inputs(struct plan *plan, const char *name, int64_t dim, bool stacks) {
    int64_t count = 0;
    int64_t kept = 0;
    struct node **pieces = input_list(plan, name, &count);
    for (int64_t i = 0; i < count; i++) {
        if (shape_count(pieces[i]->shape) > 0) {
            pieces[kept++] = stacks ? unsqueeze(plan, pieces[i], dim) : pieces[i];
        }
    }
    return concatenate(plan, pieces, kept, dim);
}

struct node *places_along(struct plan *plan, struct shape shape, int dim, struct node *index) {
    if (shape.ndim == 0) {
        return index;
    }
    struct shape others = index->shape;
    if (others.ndim != shape.ndim) {
        refuse_shapes(plan);
    }
    struct node *starts = positions(plan, shape);
    for (int i = 0; i < shape.ndim; i++) {
        starts = slice(plan, starts, i, 0, i == dim ? shape.sizes[i] > 0 : others.sizes[i], 1);
    }
    return EVALUATE(plan, "where((b >= 0) * (b < d), a + b * c, -1)", starts, index,
                    integer_node(plan, (double)shape_span(shape, dim + 1, shape.ndim)),
                    integer_node(plan, (double)shape.sizes[dim]));
}

struct links links_to(struct plan *plan, struct node *places, int64_t outputs) {
    int64_t count = shape_count(places->shape);
    const struct value *values = node_values(plan, places);
    struct links links = links_start(plan, outputs, count);
    for (int64_t i = 0; i < count; i++) {
        double place = values[i].number;
        if (values[i].error > 0 || !(place == SKIPPED || (place >= 0 && place < (double)outputs))) {
            refuse(plan, "an index is out of range");
        }
        if (place != SKIPPED) {
            links_add(plan, &links, (int64_t)place, i, 0);
        }
    }
    return links;
}

struct node *collect(struct plan *plan, struct node *source, struct links links,
                     enum reducer reducer) {
    return stencil(plan, (struct stencil){.a = reshape(plan, source, SHAPE(-1, 1)),
                                          .tap_dims = 1,
                                          .links = {links},
                                          .reducer = reducer,
                                          .spills = true});
}

struct node *link_counts(struct plan *plan, struct links links) {
    struct value *counts = plan_allocate(plan, links.outputs, sizeof *counts);
    for (int64_t i = 0; i < links.count; i++) {
        counts[links.items[i].to].number++;
    }
    struct node *node = values_node(plan, SHAPE(links.outputs), counts);
    node->integer = true;
    return node;
}
