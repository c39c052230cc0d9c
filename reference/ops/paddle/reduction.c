/* Paddle's reductions and softmaxes. */
#include "reference/ops/paddle/paddle.h"

/* A gradient has its input only as the shape of its own output. */
static void frame_axes(struct plan *plan) {
    struct node *frame = plan_find_output(plan, "x_grad") ? ops_output_node(plan, "x_grad")
                                                          : formula_need(plan, "x");
    int ndim = frame->shape.ndim;
    unsigned dims = ops_attr_dims(plan, plan_find_attr(plan, "dim") ? "dim" : "axis", ndim);
    bool all = attr_integer(plan, "reduce_all", 0) | attr_integer(plan, "flatten", 0) |
               attr_integer(plan, "asvector", 0);
    formula_set_frame(plan, frame, all ? ops_dim_range(0, ndim) : dims);
    ops_round_each_step(plan);
}

static void convert_first(struct plan *plan) { ops_bind_converted(plan, "x", "out"); }

static void restore_axes(struct plan *plan) {
    struct shape shape = plan->state.frame->shape;
    for (int dim = 0; dim < shape.ndim; dim++) {
        if (plan->state.reduced >> dim & 1) {
            shape.sizes[dim] = 1;
        }
    }
    for (const char *const *name = NAMES("out", "out_grad"); *name; name++) {
        struct node *reduced = formula_lookup(plan, *name);
        formula_bind(plan, *name, reduced ? node_reshape(plan, reduced, shape) : NULL);
    }
    formula_bind(plan, "out_grad",
                 node_broadcast(plan, formula_need(plan, "out_grad"), plan->state.frame->shape));
}

static double read_order(struct plan *plan) {
    return attr_number(plan, "porder", attr_number(plan, "p", 2));
}

static void plan_norm(struct plan *plan) {
    struct node *x = formula_evaluate(plan, "x - (y ? 0)");
    if (formula_lookup(plan, "y")) {
        formula_set_frame(plan, x, ops_dim_range(0, x->shape.ndim));
    }
    formula_expect(plan, "out", ops_norm(plan, x, read_order(plan)));
}

/* The CPU kernels add an epsilon to the power of the norm by which they divide. */
static struct node *norm_gradient(struct plan *plan, const char *x) {
    double order = read_order(plan);
    struct node *slopes =
        ops_norm_slopes(plan, formula_evaluate(plan, x), formula_need(plan, "out"), order);
    return EVALUATE(
        plan,
        isinf(order) ? "out_grad * a"
                     : "out_grad * within(a, exact(abs(a) * c / (pow(out, b - 1) + c) / unit))",
        slopes, node_number(plan, order), node_number(plan, attr_number(plan, "epsilon", 1e-12)));
}

static void plan_norm_gradient(struct plan *plan) {
    restore_axes(plan);
    formula_expect(plan, "x_grad", norm_gradient(plan, "x"));
}

static void plan_distance_gradient(struct plan *plan) {
    formula_bind(plan, "out_grad", norm_gradient(plan, "x - y"));
    paddle_expect_unbroadcast(plan, "x_grad", formula_evaluate(plan, "out_grad"));
    paddle_expect_unbroadcast(plan, "y_grad", formula_evaluate(plan, "-out_grad"));
}

static struct node *reversed(struct plan *plan, struct node *x, int dim) {
    int64_t size = node_size_along(plan, x, dim);
    return node_slice(plan, x, dim, size - 1, size, -1);
}

/* Binds x and `out_grad` as the scan sees them, and returns its dim. A gradient runs backwards. */
static int frame_scan(struct plan *plan, bool runs_backwards) {
    struct shape shape = plan->state.frame->shape;
    if (attr_integer(plan, "flatten", 0) || shape.ndim == 0) {
        shape = SHAPE(shape_count(shape));
        formula_set_frame(plan, node_positions(plan, shape), 1U << 0);
    }
    int dim = __builtin_ctz(plan->state.reduced | 1U << (shape.ndim - 1));
    ops_bind_reshaped(plan, shape, NAMES("x", "out", "out_grad"));
    struct node *places = node_positions(plan, shape);
    formula_bind(plan, "order", runs_backwards ? reversed(plan, places, dim) : places);
    return dim;
}

static void frame_forward_scan(struct plan *plan) {
    convert_first(plan);
    frame_scan(plan, attr_need_integer(plan, "reverse"));
}

static void frame_backward_scan(struct plan *plan) {
    frame_scan(plan, !attr_need_integer(plan, "reverse"));
}

static void plan_logcumsumexp(struct plan *plan) {
    ops_allow_approximations(plan);
    int dim = frame_scan(plan, false);
    formula_expect(plan, "out", ops_running_logsumexp(plan, formula_need(plan, "x"), dim));
}

/* A factor counts in each product from its own on. With zeros taken as 1, that is in the products
 * that have no zero; and for the first zero, in those that have no other. */
static void plan_cumprod_gradient(struct plan *plan) {
    int dim = frame_scan(plan, attr_need_integer(plan, "reverse"));
    struct shape shape = formula_need(plan, "x")->shape;
    ops_require_finite(plan, formula_evaluate(plan, "abs(x) + abs(out) + abs(out_grad)"));
    formula_bind(plan, "back", reversed(plan, node_positions(plan, shape), dim));
    formula_evaluate(plan, "x = take(x, order); zeros = cumsum(x == 0); "
                           "terms = take(out_grad, order) * narrow(cumprod(where(x == 0, 1, x))); "
                           "others = take(cumsum(take(where(zeros == 0, terms, 0), back)), back); "
                           "first = take(cumsum(take(where(zeros == 1, terms, 0), back)), back); "
                           "x_grad := take(where(x == 0, first, others / x), order)");
}

/* For each i, the sum over j >= i of slopes[j] * exp(x[i] - out[j]), where a slope is positive.
 * Kernels add the terms' logarithms, each of which is rounded. */
static struct node *positive_share(struct plan *plan, const char *slopes, int dim) {
    struct node *logs =
        EVALUATE(plan, "where(a > 0, log(a), -2000) - out", formula_evaluate(plan, slopes));
    struct node *sums = ops_running_logsumexp(plan, reversed(plan, logs, dim), dim);
    struct node *size = EVALUATE(plan, "amax(where(a > 0, 8 * abs(log(a)) + 2 * abs(out), 0))",
                                 formula_evaluate(plan, slopes));
    return EVALUATE(plan, "within(exp(x + within(a, exact(b))), underflow)",
                    reversed(plan, sums, dim), size);
}

static void plan_logcumsumexp_gradient(struct plan *plan) {
    ops_allow_approximations(plan);
    int dim = frame_scan(plan, false);
    ops_require_finite(plan, formula_evaluate(plan, "abs(out) + abs(out_grad)"));
    EVALUATE(plan, "x_grad := a - b", positive_share(plan, "out_grad", dim),
             positive_share(plan, "-out_grad", dim));
}

/* Reversing twice restores the order. */
#define IN_ORDER(scan, x) "take(" scan "(take(" x ", order)), order)"

static const struct op_row rows[] = {
    {"sum", convert_first, "sum(x)", .forms = "reduced asked|summed"},
    {"sum_grad", restore_axes, "out_grad"},
    {"mean mean_all", NULL, "mean(x)", .forms = "reduced arithmetic|x"},
    {"mean_grad mean_all_grad", restore_axes, "out_grad / count", .ignored = "x"},
    {"argmax", NULL, "argmax(x)", .ignored = "keepdims", .forms = "reduced asked|int64"},
    {"argmin", NULL, "argmin(x)", .ignored = "keepdims", .forms = "reduced asked|int64"},
    {"logsumexp", ops_allow_approximations, "logsumexp(x)", .forms = "reduced arithmetic|x"},
    {"logsumexp_grad", restore_axes, "out_grad * within(exp(x - out), underflow)"},
    {"softmax", ops_allow_approximations, PADDLE_SOFTMAX("x"), .forms = "x"},
    {"softmax_grad", NULL, "out * (out_grad - sum(out_grad * out))", .forms = "x_grad: out"},
    {"log_softmax", ops_allow_approximations, "log_softmax(x)", .forms = "x"},
    {"log_softmax_grad", ops_allow_approximations,
     "out_grad - within(exp(out), underflow) * sum(out_grad)", .forms = "x_grad: out"},
    {"max amax", NULL, "amax(x)", .forms = "reduced x"},
    {"min amin", NULL, "amin(x)", .forms = "reduced x"},
    {"max_grad amax_grad min_grad amin_grad", restore_axes,
     "where(x == out, out_grad / sum(x == out), where(isnan(out), NO_ANSWER, 0))"},
    {"prod", NULL, "prod(x)", .forms = "reduced x"},
    {"prod_grad", restore_axes,
     "out_grad * conj(product_of_others(x, prod(where(x == 0, 1, x)), sum(x == 0)))"},
    {"all", NULL, "sum(x == 0) == 0", .forms = "reduced bool"},
    {"any", NULL, "sum(x != 0) != 0", .forms = "reduced bool"},
    {"p_norm frobenius_norm", plan_norm, .ignored = "epsilon keep_dim",
     .forms = "reduced magnitude"},
    {"p_norm_grad frobenius_norm_grad", plan_norm_gradient, .ignored = "epsilon keep_dim"},
    {"dist", plan_norm, .forms = "scalar magnitude"},
    {"dist_grad", plan_distance_gradient, .forms = "x_grad?: x; y_grad?: y"},
    {"squared_l2_norm", NULL, "sum(x * x)", .forms = "one x"},
    {"squared_l2_norm_grad", NULL, "2 * x * out_grad"},
    {"cumsum", frame_forward_scan, IN_ORDER("cumsum", "x"), "exclusive=false",
     .forms = "formula x"},
    {"cumsum_grad", frame_backward_scan, IN_ORDER("cumsum", "out_grad"), "exclusive=false"},
    {"cumprod", frame_forward_scan, IN_ORDER("cumprod", "x"), "exclusive=false", .forms = "x"},
    {"cumprod_grad", plan_cumprod_gradient, NULL, "exclusive=false"},
    {"logcumsumexp_grad", plan_logcumsumexp_gradient, NULL, "exclusive=false reverse=false"},
    {"logcumsumexp", plan_logcumsumexp, NULL, "exclusive=false reverse=false",
     .forms = "formula x"},
};

static void start_reduction(struct plan *plan) {
    frame_axes(plan);
    ops_bind_underflow(plan);
    paddle_bind_unit(plan);
}

void paddle_bind_unit(struct plan *plan) {
    formula_bind(plan, "unit",
                 node_number(plan, plan->state.working == DTYPE_FLOAT64 ? 0x1p-53 : 0x1p-24));
}

const struct op_group paddle_reduction_ops = {"Reductions and softmaxes", ROWS(rows),
                                              start_reduction, paddle_finish, .forms = "x_grad: x"};
