#include "reference/graph/node.h"
#include "reference/graph/stage.h"

/* About the cost of one step, in multiply-adds. */
enum { STEP_WORK = 8 };

static const struct {
    enum slack slack;
    bool integral;
} facts[FUNCTION_TAKE + 1] = {
#define X(id, name, arguments, slack, integral, value) {SLACK_##slack, integral},
    PLAIN_FUNCTIONS(X) SPECIAL_FUNCTIONS(X) RULED_FUNCTIONS(X)
#undef X
};

/* The distinct nodes of an expression, arguments first. */
struct listing {
    const struct node *nodes[MAX_STEPS];
    int count, views;
    bool too_long;
};

static bool reads_memory(const struct node *node) {
    return node->step.function == FUNCTION_LOAD || node->step.function == FUNCTION_TAKE;
}

static int list_node(struct listing *listing, const struct node *node) {
    for (int i = 0; i < listing->count; i++) {
        if (listing->nodes[i] == node) {
            return i;
        }
    }
    for (int i = 0; i < 3 && node->arguments[i] && !listing->too_long; i++) {
        list_node(listing, node->arguments[i]);
    }
    if (reads_memory(node)) {
        listing->views++;
    }
    if (listing->count == MAX_STEPS || listing->views > MAX_VIEWS) {
        listing->too_long = true;
    }
    if (listing->too_long) {
        return 0;
    }
    listing->nodes[listing->count] = node;
    return listing->count++;
}

static void add_view(struct stage *stage, struct step *step, const struct node *node,
                     struct shape shape, const int *order) {
    step->view = (uint8_t)stage_add_view(stage, node);
    int64_t *strides = stage->spec.views[step->view].strides;
    for (int dim = 0; dim < shape.ndim; dim++) {
        int own = order[dim] - (shape.ndim - node->shape.ndim);
        bool moves = step->function == FUNCTION_LOAD && own >= 0 && node->shape.sizes[own] != 1;
        strides[dim] = moves ? node->view.strides[own] : 0;
    }
}

static bool continues(const struct kernel_spec *spec, int outer, int inner) {
    for (int view = 0; view < spec->view_count; view++) {
        const int64_t *strides = spec->views[view].strides;
        if (strides[outer] != strides[inner] * spec->shape[inner]) {
            return false;
        }
    }
    return true;
}

/* Joins neighbouring dims through which every view steps evenly: fewer dims, fewer divisions. */
static void join_dims(struct kernel_spec *spec) {
    int kept = 0;
    int outer = 0;
    for (int dim = 0; dim < spec->ndim; dim++) {
        bool first_of_its_kind = dim == 0 || dim == spec->outer;
        if (!first_of_its_kind && spec->shape[dim] == 1) {
            continue;
        }
        bool joins =
            !first_of_its_kind && (spec->shape[kept - 1] == 1 || continues(spec, kept - 1, dim));
        int64_t size = spec->shape[dim];
        if (joins) {
            kept--;
            size *= spec->shape[kept];
        }
        for (int view = 0; view < spec->view_count; view++) {
            spec->views[view].strides[kept] = spec->views[view].strides[dim];
        }
        spec->shape[kept++] = size;
        if (dim < spec->outer) {
            outer = kept;
        }
    }
    spec->ndim = kept;
    spec->outer = outer;
}

static struct stage compile(struct plan *plan, struct node *x, struct shape shape, unsigned dims) {
    if (x->imaginary) {
        plan_unsupported_complex(plan);
    }
    struct shape both = shape_of_both(plan, shape, x->shape);
    if (both.ndim != shape.ndim ||
        memcmp(both.sizes, shape.sizes, shape.ndim * sizeof(int64_t)) != 0) {
        plan_unsupported_shapes(plan);
    }
    struct stage stage = {.spec.kind = KERNEL_FORMULA};
    struct kernel_spec *spec = &stage.spec;
    /* The dims that stay come first, and then those that are reduced. */
    int order[MAX_DIMS] = {0};
    for (unsigned reduced = 0; reduced <= 1; reduced++) {
        spec->outer = spec->ndim;
        for (int dim = 0; dim < shape.ndim; dim++) {
            if ((dims >> dim & 1) == reduced) {
                order[spec->ndim] = dim;
                spec->shape[spec->ndim++] = shape.sizes[dim];
            }
        }
    }
    struct listing listing = {0};
    list_node(&listing, x);
    for (int i = 0; i < listing.count; i++) {
        const struct node *node = listing.nodes[i];
        struct step *step = &spec->steps[spec->step_count++];
        *step = node->step;
        for (int k = 0; k < 3 && node->arguments[0]; k++) {
            step->arguments[k] =
                (uint8_t)list_node(&listing, node->arguments[node->arguments[k] ? k : 0]);
        }
        if (reads_memory(node)) {
            add_view(&stage, step, node, shape, order);
        }
    }
    join_dims(spec);
    stage.item_work =
        (double)kernel_spec_span(spec, spec->outer, spec->ndim) * listing.count * STEP_WORK;
    return stage;
}

struct stage node_compile(struct plan *plan, struct node *x, struct shape shape) {
    return compile(plan, x, shape, 0);
}

struct node *node_stored(struct plan *plan, struct node *x) {
    struct stage stage = node_compile(plan, x, x->shape);
    struct node *stored = node_from_stage(plan, x->shape, stage_keep(plan, &stage));
    stored->integer = x->integer;
    return stored;
}

struct node *node_loadable(struct plan *plan, struct node *x) {
    if (x->imaginary) {
        return node_complex(plan, node_loadable(plan, x->real), node_loadable(plan, x->imaginary));
    }
    if (x->step.function != FUNCTION_LOAD && !x->stored) {
        x->stored = node_stored(plan, x);
    }
    return x->stored ? x->stored : x;
}

struct node *node_reduce(struct plan *plan, struct node *x, struct shape shape, unsigned dims,
                         enum reducer reducer) {
    if (x->imaginary && reducer == REDUCE_SUM) {
        return node_complex(plan, node_reduce(plan, x->real, shape, dims, reducer),
                            node_reduce(plan, x->imaginary, shape, dims, reducer));
    }
    if (x->imaginary) {
        plan_unsupported_complex(plan);
    }
    bool finds_place = reducer == REDUCE_ARGMAX || reducer == REDUCE_ARGMIN;
    dims &= (1U << shape.ndim) - 1;
    if (dims == 0) {
        return node_broadcast(plan, finds_place ? node_integer(plan, 0) : x, shape);
    }
    struct stage compiled = compile(plan, x, shape, dims);
    struct stage *stage = stage_keep(plan, &compiled);
    stage->spec.reduction.reducer = reducer;
    if (!x->integer) {
        stage->spec.reduction.precision = plan_dtype_precision(plan->state.working);
        stage->spec.reduction.largest = plan_largest_sum(&plan->state);
    }
    for (int dim = 0; dim < shape.ndim; dim++) {
        if (dims >> dim & 1) {
            shape.sizes[dim] = 1;
        }
    }
    struct node *result = node_from_stage(plan, shape, stage);
    result->integer = x->integer || finds_place;
    return result;
}

struct node *node_spilled(struct plan *plan, struct node *x) {
    if (x->stage && !x->integer && plan->state.narrowest != plan->state.working) {
        x->stage->spec.reduction.spill_unit = plan_dtype_precision(plan->state.narrowest).unit;
    }
    return x;
}

static struct node *constant_node(struct plan *plan, struct bounded_value value) {
    struct node *node = plan_allocate(plan, 1, sizeof *node);
    node->step = (struct step){.function = FUNCTION_CONSTANT, .constant = value};
    return node;
}

struct node *node_integer(struct plan *plan, double number) {
    struct node *node = constant_node(plan, value_of(number, 0));
    node->integer = true;
    return node;
}

struct node *node_number(struct plan *plan, double number) {
    return constant_node(plan, value_may_round(value_of(number, 0), plan->state.working));
}

struct node *node_undetermined(struct plan *plan) {
    return constant_node(plan, undetermined());
}

static bool is_constant(const struct node *node) {
    return !node || node->step.function == FUNCTION_CONSTANT;
}

static void fold_constants(struct node *node) {
    struct node **arguments = node->arguments;
    if (node->step.function == FUNCTION_TAKE || !is_constant(arguments[0]) ||
        !is_constant(arguments[1]) || !is_constant(arguments[2])) {
        return;
    }
    struct bounded_value values[3];
    for (int i = 0; i < 3; i++) {
        values[i] = arguments[arguments[i] ? i : 0]->step.constant;
        node->step.arguments[i] = arguments[i] && arguments[i] != arguments[0] ? i : 0;
    }
    node->step =
        (struct step){.function = FUNCTION_CONSTANT,
                      .constant = step_value(&node->step, values[0], values[1], values[2])};
    memset(node->arguments, 0, sizeof node->arguments);
}

/* An argument gets a stage of its own where broadcasting would repeat it, or the steps would not
 * fit. */
static struct node *connect(struct plan *plan, struct node *node) {
    struct node **arguments = node->arguments;
    for (int i = 0; i < 3 && arguments[i]; i++) {
        if (arguments[i]->imaginary) {
            plan_unsupported_complex(plan);
        }
        node->shape = shape_of_both(plan, node->shape, arguments[i]->shape);
    }
    fold_constants(node);
    struct listing listing = {0};
    list_node(&listing, node);
    for (int i = 0; i < 3 && arguments[i]; i++) {
        bool repeats = shape_count(arguments[i]->shape) < shape_count(node->shape);
        if (!is_constant(arguments[i]) && (repeats || listing.too_long || arguments[i]->stored)) {
            arguments[i] = node_loadable(plan, arguments[i]);
        }
    }
    return node;
}

static bool gives_integers(enum function function, struct node *a, struct node *b, struct node *c) {
    switch (function) {
    case FUNCTION_ISNAN:
    case FUNCTION_SIGNBIT:
    case FUNCTION_LT:
    case FUNCTION_LE:
    case FUNCTION_EQ:
    case FUNCTION_WRAP:
    case FUNCTION_TRUNCATE:
        return true;
    case FUNCTION_WHERE:
        return b && c && b->integer && c->integer;
    default:
        return facts[function].integral && a->integer && (!b || b->integer);
    }
}

/* In a narrow type, a function is computed in float32 and then rounded once more. */
static struct precision step_precision(const struct plan_state *state, enum slack slack) {
    struct precision precision = plan_dtype_precision(state->working);
    precision.unit *= slack == SLACK_LIBRARY ? state->library_slack : slack;
    if (state->step_type != state->working) {
        struct precision narrow = plan_dtype_precision(state->step_type);
        precision = (struct precision){precision.unit + narrow.unit, narrow.floor};
    }
    return precision;
}

static bool is_exactly(const struct node *node, double number) {
    return node && node->step.function == FUNCTION_CONSTANT && node->shape.ndim == 0 &&
           node->step.constant.number == number && node->step.constant.error == 0;
}

struct node *node_narrowed(struct plan *plan, struct node *x) {
    if (x->imaginary) {
        return node_complex(plan, node_narrowed(plan, x->real), node_narrowed(plan, x->imaginary));
    }
    if (x->integer || plan->state.narrowest == plan->state.working) {
        return x;
    }
    struct node *node = plan_allocate(plan, 1, sizeof *node);
    *node = (struct node){.step = {.function = FUNCTION_WITHIN,
                                   .precision = plan_dtype_precision(plan->state.narrowest)},
                          .arguments = {x, x}};
    return connect(plan, node);
}

struct node *node_apply(struct plan *plan, enum function function, struct node *a, struct node *b,
                        struct node *c) {
    /* An absent bias or scale must not widen the bound. */
    double neutral = function == FUNCTION_MUL || function == FUNCTION_DIV ? 1 : 0;
    bool commutes = function == FUNCTION_MUL || function == FUNCTION_ADD;
    if ((commutes || function == FUNCTION_DIV || function == FUNCTION_SUB) &&
        is_exactly(b, neutral)) {
        return a;
    }
    if (commutes && b && is_exactly(a, neutral)) {
        return b;
    }
    struct node *node = plan_allocate(plan, 1, sizeof *node);
    *node = (struct node){.step.function = (uint8_t)function,
                          .arguments = {a, b, c},
                          .integer = gives_integers(function, a, b, c)};
    if (!node->integer && facts[function].slack != SLACK_NONE) {
        node->step.precision = step_precision(&plan->state, facts[function].slack);
    }
    return connect(plan, node);
}

struct node *node_convert(struct plan *plan, enum function function, struct node *x,
                          enum dtype dtype) {
    if (x->imaginary) {
        return node_complex(plan, node_convert(plan, function, x->real, dtype),
                            node_convert(plan, function, x->imaginary, dtype));
    }
    if (x->step.function == FUNCTION_LOAD && x->view.dtype == dtype) {
        return x;
    }
    struct node *node = plan_allocate(plan, 1, sizeof *node);
    *node = (struct node){.step = {.function = (uint8_t)function, .dtype = (uint8_t)dtype},
                          .arguments = {x}};
    return connect(plan, node);
}

struct node *node_take(struct plan *plan, struct node *x, struct node *places) {
    if (x->imaginary) {
        return node_complex(plan, node_take(plan, x->real, places),
                            node_take(plan, x->imaginary, places));
    }
    struct node *node = node_flatten(plan, x);
    node->view.take_count = node->shape.sizes[0];
    node->view.take_stride = node->view.strides[0];
    node->shape = places->shape;
    node->step.function = FUNCTION_TAKE;
    node->arguments[0] = places;
    return connect(plan, node);
}
