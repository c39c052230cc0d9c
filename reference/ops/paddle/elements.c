/* Paddle's element-wise ops, and the gradients of those that broadcast. */
#include "reference/ops/paddle/paddle.h"

static void require_whole_scalars(struct plan *plan) {
    ops_require_whole_attrs(plan, "out", NAMES("scale", "bias", "y"));
}

/* A kernel for integers converts the scalars, and then computes exactly. */
static void bind_scale(struct plan *plan) {
    require_whole_scalars(plan);
    if (!plan_dtype_is_inexact(plan_need_output(plan, "out")->dtype)) {
        formula_bind(plan, "scale", node_integer(plan, attr_number(plan, "scale", 1)));
        formula_bind(plan, "bias", node_integer(plan, attr_number(plan, "bias", 0)));
    }
}

static void plan_add_n(struct plan *plan) {
    struct node *terms = ops_join_inputs(plan, "inputs", 0, true);
    struct node *sums = node_reduce(plan, terms, terms->shape, 1U << 0, REDUCE_SUM);
    formula_expect(plan, "out", sums);
}

#define GRADIENT_FORM "x_grad: out_grad x|out_grad"

static const struct op_row element_rows[] = {
    {"add accumulate", NULL, "x + y"},
    {"add_n", plan_add_n, .forms = "inputs[0]"},
    {"subtract", NULL, "x - y"},
    {"multiply", NULL, "x * y"},
    {"divide", NULL, "x / y"},
    {"maximum", NULL, "max(x, y)"},
    {"minimum", NULL, "min(x, y)"},
    {"elementwise_pow", NULL, "pow(x, y)"},
    {"scale", bind_scale, "narrow(scale) * x + narrow(bias)", "bias_after_scale=true"},
    {"scale", bind_scale, "narrow(scale) * (x + narrow(bias))", "bias_after_scale=false"},
    {"pow", require_whole_scalars, "pow(x, exact(y))"},
    {"pow_grad", NULL, "out_grad * y * pow(x, exact(y - 1))", .forms = GRADIENT_FORM},
    {"square", NULL, "x * x"},
    {"square_grad", NULL, "2 * out_grad * conj(x)", .forms = GRADIENT_FORM},
    {"sqrt", NULL, "sqrt(x)"},
    {"sqrt_grad", NULL, "0.5 * out_grad / conj(out)", .forms = GRADIENT_FORM},
    {"rsqrt", NULL, "rsqrt(x)"},
    {"rsqrt_grad", NULL, "-0.5 * out_grad * out * out * out", .forms = GRADIENT_FORM},
    {"reciprocal", NULL, "1 / x"},
    {"reciprocal_grad", NULL, "-out_grad * conj(out * out)", .forms = GRADIENT_FORM},
    {"abs", NULL, "abs(x)", .forms = "x magnitude"},
    {"abs_grad", NULL, "where(isnan(x), x, out_grad * sgn(x))", .forms = GRADIENT_FORM},
    {"exp", NULL, "within(exp(x), underflow)"},
    {"exp_grad", NULL, "out_grad * conj(out)", .forms = GRADIENT_FORM},
    {"log", NULL, "log(x)"},
    {"log_grad", NULL, "out_grad / conj(x)", .forms = GRADIENT_FORM},
    {"sin", NULL, "sin(x)"},
    {"sin_grad", NULL, "out_grad * conj(cos(x))", .forms = GRADIENT_FORM},
    {"cos", NULL, "cos(x)"},
    {"cos_grad", NULL, "-out_grad * conj(sin(x))", .forms = GRADIENT_FORM},
    {"erf", NULL, "within(erf(x), 8)"},
    {"erf_grad", NULL, "out_grad * 1.1283791670955126 * within(exp(-x * x), underflow)",
     .forms = GRADIENT_FORM},
    {"tanh", NULL, "tanh(x)"},
    {"tanh_grad", NULL, "out_grad * conj(1 - out * out)", .forms = GRADIENT_FORM},
    {"sigmoid", NULL, "sigmoid(x)"},
    {"sigmoid_grad", NULL, "out_grad * conj(out * (1 - out))", .forms = GRADIENT_FORM},
    {"relu", NULL, "max(x, 0)"},
    {"relu_grad", NULL, "out_grad * (out > 0)", .forms = GRADIENT_FORM},
    {"silu", NULL, "x * sigmoid(x)"},
    {"silu_grad", NULL, "out_grad * conj(silu_slope(x))", .ignored = "out", .forms = GRADIENT_FORM},
    {"gelu", NULL, "x * cdf(x)", "approximate=false"},
    {"gelu", NULL, "gelu_tanh(x)", "approximate=true"},
    {"gelu_grad", NULL, "out_grad * (cdf(x) + x * pdf(x))", "approximate=false",
     .forms = GRADIENT_FORM},
    {"gelu_grad", NULL, "out_grad * gelu_tanh_slope(x)", "approximate=true",
     .forms = GRADIENT_FORM},
};

void paddle_start_elements(struct plan *plan) {
    ops_allow_approximations(plan);
    ops_round_each_step(plan);
    ops_bind_underflow(plan);
}

const struct op_group paddle_element_ops = {"Element-wise ops", ROWS(element_rows),
                                            paddle_start_elements, paddle_finish,
                                            .forms = "broadcast arithmetic|inputs"};

void paddle_expect_unbroadcast(struct plan *plan, const char *output, struct node *terms) {
    if (!plan_find_output(plan, output)) {
        return;
    }
    struct shape whole = shape_of_both(plan, formula_need(plan, "out_grad")->shape, terms->shape);
    unsigned dims = ops_broadcast_dims(whole, ops_output_shape(plan, output));
    formula_expect(plan, output, node_reduce(plan, terms, whole, dims, REDUCE_SUM));
}

/* A row's final expression is the terms of x's gradient, and it may bind `dy` to those of y's. */
static void expect_gradients(struct plan *plan, struct node *x_terms) {
    paddle_expect_unbroadcast(plan, "x_grad", x_terms);
    if (formula_lookup(plan, "dy")) {
        paddle_expect_unbroadcast(plan, "y_grad", formula_need(plan, "dy"));
    }
}

static void plan_complex_gradient(struct plan *plan) {
    paddle_expect_unbroadcast(plan, "real_grad", formula_evaluate(plan, "real(out_grad)"));
    paddle_expect_unbroadcast(plan, "imag_grad", formula_evaluate(plan, "imag(out_grad)"));
}

/* Equal operands share the gradient. */
#define WINNER_GRADIENTS                                                                           \
    "tie = 0.5 * (x == y) * out_grad; "                                                            \
    "dy = where(unless_nan(y_wins, max(x, y)), out_grad, tie); "                                   \
    "where(unless_nan(x_wins, max(x, y)), out_grad, tie)"

static const struct op_row broadcast_rows[] = {
    {"add_grad", NULL, "dy = out_grad; out_grad", "axis=-1"},
    {"subtract_grad", NULL, "dy = -out_grad; out_grad", "axis=-1"},
    {"multiply_grad", NULL, "dy = out_grad * conj(x); out_grad * conj(y)", "axis=-1"},
    {"divide_grad", NULL, "dy = -out_grad * conj(out / y); out_grad / conj(y)", "axis=-1", "x"},
    {"maximum_grad", NULL, "x_wins = x > y; y_wins = x < y; " WINNER_GRADIENTS},
    {"minimum_grad", NULL, "x_wins = x < y; y_wins = x > y; " WINNER_GRADIENTS},
    {"elementwise_pow_grad", NULL,
     "dy = where(x == 0, where(y < 0, NO_ANSWER, 0), out_grad * log(x) * pow(x, y)); "
     "where(y == 0, 0, out_grad * y * pow(x, where(x < 0, exact(y - 1), y - 1)))"},
    {"atan2_grad", NULL, "h = x * x + y * y; dy = -out_grad * x / h; out_grad * y / h"},
    {"lerp_grad", NULL, "dy = out_grad * weight; out_grad * (1 - weight)", .ignored = "x y out"},
    {"where_grad", NULL, "dy = where(condition, 0, out_grad); where(condition, out_grad, 0)"},
    {"masked_fill_grad", NULL, "where(mask, 0, out_grad)"},
    {"complex_grad", plan_complex_gradient, .ignored = "real imag",
     .forms = "real_grad?: real; imag_grad?: imag"},
    {"expand_grad expand_as_grad", NULL, "out_grad", .ignored = "shape target_shape"},
};

const struct op_group paddle_broadcast_ops = {"Gradients of broadcasting ops", ROWS(broadcast_rows),
                                              paddle_start_elements, expect_gradients,
                                              .forms = "x_grad?: x x|inputs; y_grad?: y y|inputs"};
