/* Paddle's matrix products and convolutions. */
#include "reference/ops/paddle/paddle.h"

/* Inference's bfloat16 kernels take float32 weights, and round them first. */
static struct node *as_factor(struct plan *plan, const char *name) {
    bool is_rounded = plan->state.narrowest == DTYPE_BFLOAT16 &&
                      plan_need_input(plan, name)->dtype == DTYPE_FLOAT32;
    struct node *x = formula_need(plan, name);
    return is_rounded ? node_narrowed(plan, x) : x;
}

/* A vector is a row on the left and a column on the right, and is never transposed. */
static struct node *as_matrix(struct plan *plan, const char *name, const char *flag, int new_dim) {
    struct node *x = as_factor(plan, name);
    bool transposes = attr_need_integer(plan, flag);
    return x->shape.ndim == 1 ? node_unsqueeze(plan, x, new_dim)
           : transposes       ? node_transpose(plan, x, -1, -2)
                              : x;
}

static void bind_matrices(struct plan *plan) {
    formula_bind(plan, "left", as_matrix(plan, "x", "transpose_x", 0));
    formula_bind(plan, "right", as_matrix(plan, "y", "transpose_y", 1));
}

/* Sums over the batch dims along which `matrix` was broadcast. */
static void expect_matrix_gradient(struct plan *plan, const char *output, const char *matrix,
                                   const char *flag, const char *products) {
    if (!plan_find_output(plan, output)) {
        return;
    }
    struct node *terms = formula_evaluate(plan, products);
    unsigned dims = ops_broadcast_dims(terms->shape, formula_need(plan, matrix)->shape) &
                    ops_dim_range(0, terms->shape.ndim - 2);
    struct node *sums = node_reduce(plan, terms, terms->shape, dims, REDUCE_SUM);
    formula_expect(plan, output,
                   attr_need_integer(plan, flag) ? node_transpose(plan, sums, -1, -2) : sums);
}

static void plan_matmul_gradient(struct plan *plan) {
    bind_matrices(plan);
    struct node *grad = formula_need(plan, "out_grad");
    if (formula_need(plan, "y")->shape.ndim == 1) {
        grad = node_unsqueeze(plan, grad, grad->shape.ndim);
    }
    if (formula_need(plan, "x")->shape.ndim == 1) {
        grad = node_unsqueeze(plan, grad, grad->shape.ndim - 1);
    }
    formula_bind(plan, "grad", grad);
    expect_matrix_gradient(plan, "x_grad", "left", "transpose_x", "grad @ conj(transposed(right))");
    expect_matrix_gradient(plan, "y_grad", "right", "transpose_y", "conj(transposed(left)) @ grad");
}

bool paddle_has_channels_last(struct plan *plan) {
    const char *format = attr_text(plan, "data_format", "NCHW");
    return format[0] && strchr(format, '\0')[-1] == 'C';
}

struct node *paddle_move_channels(struct plan *plan, struct node *x, bool to_front) {
    int ndim = x->shape.ndim;
    struct shape order = {.ndim = ndim};
    for (int dim = 1; dim < ndim; dim++) {
        order.sizes[dim] = 1 + (dim - 1 + (to_front ? ndim - 2 : 1)) % (ndim - 1);
    }
    return paddle_has_channels_last(plan) ? node_permute(plan, x, order) : x;
}

/* `paddings` has one number for each dim, or two. */
void paddle_pad_axis(struct plan *plan, struct window_axis *axis, int i, int dims) {
    bool has_both_ends = attr_length(plan, "paddings") > dims;
    if (paddle_has_text(plan, "padding_algorithm", "SAME")) {
        int64_t outputs = forms_window_count(plan, axis->inputs, 1, axis->stride, false);
        int64_t missing = (outputs - 1) * axis->stride + axis->kernel - axis->inputs;
        axis->before = missing > 0 ? missing / 2 : 0;
        axis->after = missing > 0 ? missing - axis->before : 0;
    } else if (!paddle_has_text(plan, "padding_algorithm", "VALID")) {
        axis->before = forms_attr_size(plan, "paddings", has_both_ends ? 2 * i : i, 0);
        axis->after = forms_attr_size(plan, "paddings", has_both_ends ? 2 * i + 1 : i, 0);
    }
}

struct window_axis paddle_convolution_axis(struct plan *plan, int64_t inputs, int64_t kernel, int i,
                                           int dims) {
    struct window_axis axis = {.inputs = inputs,
                               .kernel = kernel,
                               .stride = forms_attr_size(plan, "strides", i, 1),
                               .dilation = forms_attr_size(plan, "dilations", i, 1)};
    if (paddle_has_text(plan, "padding_algorithm", "SAME")) {
        axis.dilation = 1;
    }
    paddle_pad_axis(plan, &axis, i, dims);
    return axis;
}

static struct windows read_windows(struct plan *plan, struct shape input, struct shape output) {
    struct shape filter = formula_need(plan, "filter")->shape;
    int dims = filter.ndim - 2;
    struct windows windows = window_between(plan, input, output, dims);
    for (int i = 0; i < dims; i++) {
        struct window_axis *axis = &windows.along[i];
        int64_t outputs = axis->outputs;
        *axis = paddle_convolution_axis(plan, axis->inputs, filter.sizes[2 + i], i, dims);
        axis->outputs = outputs;
    }
    return windows;
}

static void plan_convolution(struct plan *plan) {
    struct node *input = paddle_move_channels(plan, formula_need(plan, "input"), true);
    struct windows windows = read_windows(
        plan, input->shape, paddle_move_channels(plan, ops_output_node(plan, "out"), true)->shape);
    struct node *sums = window_convolve(plan, &windows, attr_need_integer(plan, "groups"), input,
                                        as_factor(plan, "filter"));
    formula_expect(plan, "out",
                   paddle_move_channels(plan, node_reshape(plan, sums, windows.output), false));
}

static void plan_convolution_gradient(struct plan *plan) {
    struct node *input = paddle_move_channels(plan, formula_need(plan, "input"), true);
    struct node *grad = paddle_move_channels(plan, formula_need(plan, "out_grad"), true);
    struct windows windows = read_windows(plan, input->shape, grad->shape);
    int64_t groups = attr_need_integer(plan, "groups");
    if (plan_find_output(plan, "input_grad")) {
        struct node *sums =
            window_convolve_back(plan, &windows, groups, grad, formula_need(plan, "filter"));
        formula_expect(plan, "input_grad",
                       paddle_move_channels(plan, node_reshape(plan, sums, input->shape), false));
    }
    if (plan_find_output(plan, "filter_grad")) {
        formula_expect(plan, "filter_grad",
                       window_convolve_weights(plan, &windows, groups, input, grad));
    }
}

/* It is the gradient of a convolution's input, so the two change places. */
static void plan_transposed_convolution(struct plan *plan) {
    bool is_gradient = paddle_is_gradient(plan);
    struct node *x = paddle_move_channels(plan, formula_need(plan, "x"), true);
    struct node *out = paddle_move_channels(
        plan, is_gradient ? formula_need(plan, "out_grad") : ops_output_node(plan, "out"), true);
    struct node *filter = formula_need(plan, "filter");
    struct windows windows = read_windows(plan, out->shape, x->shape);
    int64_t groups = attr_need_integer(plan, "groups");
    paddle_finish(plan, paddle_move_channels(
                            plan,
                            is_gradient ? window_convolve(plan, &windows, groups, out, filter)
                                        : window_convolve_back(plan, &windows, groups, x, filter),
                            false));
    if (plan_find_output(plan, "filter_grad")) {
        formula_expect(plan, "filter_grad",
                       window_convolve_weights(plan, &windows, groups, out, x));
    }
}

static void frame_last_dim(struct plan *plan) {
    struct node *x = formula_need(plan, "x");
    formula_set_frame(plan, x, 1U << shape_wrap_dim(plan, x->shape.ndim, -1));
}

/* With beta = 0 a NaN in the addend must not come through. A matrix beside a batch of products has
 * one row for each of them. */
static void bind_addend(struct plan *plan) {
    struct node *addend = formula_evaluate(plan, "where(beta == 0, 0, beta * input)");
    if (addend->shape.ndim == 2 && formula_need(plan, "x")->shape.ndim == 3) {
        addend = node_unsqueeze(plan, addend, 1);
    }
    int64_t terms = node_size_along(plan, formula_need(plan, "x"), -1) + 1;
    formula_bind(plan, "addend", ops_accumulated_onto(plan, addend, terms));
}

static void plan_addend_gradient(struct plan *plan) {
    bind_addend(plan);
    struct node *terms = formula_evaluate(plan, "beta * out_grad");
    unsigned dims = ops_broadcast_dims(terms->shape, formula_need(plan, "addend")->shape);
    formula_expect(plan, "input_grad", node_reduce(plan, terms, terms->shape, dims, REDUCE_SUM));
}

#define PRODUCT_GRADIENTS                                                                          \
    "x_grad := (alpha ? 1) * (out_grad @ adjoint(y)); y_grad := (alpha ? 1) * (adjoint(x) @ "      \
    "out_grad)"
#define FACTOR_FORMS "x_grad?: x; y_grad?: y"
#define TRANSPOSED_PADDING "padding_algorithm=EXPLICIT|VALID"

static const struct op_row rows[] = {
    {"matmul", bind_matrices, "out := left @ right", .ignored = "force_fp32_output",
     .forms = "product widened|inputs|integer_product"},
    {"matmul_grad", plan_matmul_gradient, .forms = "x_grad?: x; y_grad?: y"},
    {"conv2d depthwise_conv2d conv3d", plan_convolution, .ignored = "force_fp32_output",
     .forms = "convolved widened|input"},
    {"conv2d_grad depthwise_conv2d_grad conv3d_grad", plan_convolution_gradient,
     .forms = "input_grad?: input; filter_grad?: filter"},
    {"conv2d_transpose", plan_transposed_convolution, NULL, TRANSPOSED_PADDING,
     "output_padding output_size", "deconvolved x"},
    {"conv2d_transpose_grad", plan_transposed_convolution, NULL, TRANSPOSED_PADDING,
     "output_padding output_size", "x_grad?: x; filter_grad?: filter"},
    {"bmm", NULL, "out := x @ y", .forms = "formula x"},
    {"bmm_grad", NULL, PRODUCT_GRADIENTS, .forms = FACTOR_FORMS},
    {"addmm baddbmm", bind_addend, "out := addend + alpha * (x @ y)", .forms = "formula x"},
    {"addmm_grad baddbmm_grad", plan_addend_gradient, PRODUCT_GRADIENTS,
     .forms = "input_grad?: input; " FACTOR_FORMS},
    {"mv", NULL, "out := x @ column(vec)", .forms = "without_last x"},
    {"mv_grad", NULL, "x_grad := column(out_grad) * conj(vec); vec_grad := out_grad @ conj(x)",
     .forms = "x_grad?: x; vec_grad?: vec"},
    {"dot", frame_last_dim, "out := sum(x * y)", .forms = "without_last x"},
    {"dot_grad", NULL, "x_grad := column(out_grad) * conj(y); y_grad := column(out_grad) * conj(x)",
     .forms = FACTOR_FORMS},
};

const struct op_group paddle_nn_ops = {"Products and convolutions", ROWS(rows),
                                       .start = ops_round_each_step};
