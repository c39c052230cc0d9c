/* Quantized tensors, and products with packed weights. A tensor's parts are its integers, its scale
 * and its zero point, which are numbers, or else vectors along an axis. */
#include "reference/graph/stage.h"
#include "reference/ops/window.h"

/* A tensor's values are `steps` times `scale`. */
struct quantized {
    struct node *steps, *scale;
};

static struct node *need_part(struct plan *plan, const char *name, const char *part) {
    return formula_need(plan, plan_part_name(plan, name, part));
}

static int64_t integer_part(struct plan *plan, const char *name, const char *part, int64_t index) {
    struct node *list = node_flatten(plan, need_part(plan, name, part));
    double number = node_values(plan, node_slice(plan, list, 0, index, 1, 1))->number;
    if (!(number >= 0 && number <= INT16_MAX)) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    return (int64_t)number;
}

/* Scales are kept in float64, and used in float32. */
static struct node *as_used(struct plan *plan, struct node *scale) {
    return node_convert(plan, FUNCTION_MAY_ROUND, scale, DTYPE_FLOAT32);
}

static struct quantized read_quantized(struct plan *plan, const char *name) {
    plan_need_input(plan, name);
    struct node *integers = need_part(plan, name, "int_repr");
    struct node *scale = NULL;
    struct node *zero = NULL;
    if (plan_find_input(plan, plan_part_name(plan, name, "q_scale"))) {
        scale = need_part(plan, name, "q_scale");
        zero = need_part(plan, name, "q_zero_point");
    } else {
        int ndim = integers->shape.ndim;
        int axis = (int)integer_part(plan, name, "q_per_channel_axis", 0);
        scale = node_lay_along(plan, need_part(plan, name, "q_per_channel_scales"), ndim, axis);
        zero = node_lay_along(plan, need_part(plan, name, "q_per_channel_zero_points"), ndim, axis);
    }
    return (struct quantized){EVALUATE(plan, "a - b", integers, zero), as_used(plan, scale)};
}

static void expect_part(struct plan *plan, const char *part, struct node *right) {
    plan_need_output(plan, "result");
    const struct operand *whole = plan_find_output(plan, "result");
    const char *name = plan_part_name(plan, whole->name, part);
    plan_need_output(plan, name);
    plan->output_known[whole - plan->call->outputs] = true;
    formula_expect(plan, name, right);
}

/* Kernels add the zero point before they round, or after. */
static void expect_integers(struct plan *plan, struct node *x, struct node *scale,
                            struct node *zero) {
    struct node *steps = EVALUATE(plan, "within(a / b + c, c)", x, as_used(plan, scale), zero);
    forms_expect(plan, "result", steps->shape, UNKNOWN_DTYPES);
    expect_part(
        plan, "int_repr",
        ops_saturated(plan, steps, node_integer(plan, 0), plan_need_output(plan, "result")->dtype));
}

static void expect_per_tensor(struct plan *plan, struct node *x, struct node *scale,
                              struct node *zero) {
    scale = node_reshape(plan, scale, (struct shape){0});
    zero = node_reshape(plan, zero, (struct shape){0});
    expect_integers(plan, x, scale, zero);
    expect_part(plan, "q_scale", as_used(plan, scale));
    expect_part(plan, "q_zero_point", zero);
}

static void plan_per_tensor(struct plan *plan) {
    expect_per_tensor(plan, formula_need(plan, "self"), formula_need(plan, "scale"),
                      formula_need(plan, "zero_point"));
}

static void plan_per_channel(struct plan *plan) {
    struct node *x = formula_need(plan, "self");
    int ndim = x->shape.ndim;
    int axis = shape_wrap_dim(plan, ndim, attr_need_integer(plan, "axis"));
    struct node *scales = formula_need(plan, "scales");
    struct node *zeros = formula_need(plan, "zero_points");
    expect_integers(plan, x, node_lay_along(plan, scales, ndim, axis),
                    node_lay_along(plan, zeros, ndim, axis));
    expect_part(plan, "q_per_channel_scales", scales);
    expect_part(plan, "q_per_channel_zero_points", zeros);
    expect_part(plan, "q_per_channel_axis", node_integer(plan, axis));
}

/* An int32 is first rounded to a float. */
static void plan_dequantize(struct plan *plan) {
    struct quantized x = read_quantized(plan, "self");
    formula_expect(plan, "result", EVALUATE(plan, "y = a * b; within(y, y)", x.steps, x.scale));
}

/* Products. */

static bool is_qnnpack(struct plan *plan, const char *packed) {
    return integer_part(plan, packed, "is_qnnpack", 0);
}

static struct quantized read_weights(struct plan *plan, const char *packed) {
    plan_ignore(plan, packed);
    return read_quantized(plan, plan_part_name(plan, packed, "weight"));
}

static struct node *activated(struct plan *plan, struct node *x) {
    return ops_name_has(plan, "relu") ? EVALUATE(plan, "max(a, 0)", x) : x;
}

/* From the sums of products of steps, whose output channels lie along `dim`. */
static struct node *scaled_and_biased(struct plan *plan, const char *packed, struct node *sums,
                                      int dim, struct node *input_scale,
                                      struct node *weight_scale) {
    int ndim = sums->shape.ndim;
    struct node *unit =
        EVALUATE(plan, "a * b", input_scale, node_lay_along(plan, weight_scale, ndim, dim));
    struct node *y = EVALUATE(plan, "within(a, 4 * a) * b", sums, unit);
    struct node *bias = formula_lookup(plan, plan_part_name(plan, packed, "bias"));
    /* QNNPACK rounds the bias to whole units: by half of one, which is 2^23 roundings. */
    struct node *roundings = node_number(plan, is_qnnpack(plan, packed) ? 0x1p23 : 0);
    if (bias) {
        y = EVALUATE(plan, "a + within(b, 4 * abs(b) + c * d)", y,
                     node_lay_along(plan, bias, ndim, dim), unit, roundings);
    }
    return activated(plan, y);
}

static struct node *linear_of(struct plan *plan, struct quantized x) {
    struct quantized w = read_weights(plan, "W_prepack");
    struct node *sums = EVALUATE(plan, "a @ transposed(b)", x.steps, w.steps);
    return scaled_and_biased(plan, "W_prepack", sums, sums->shape.ndim - 1, x.scale, w.scale);
}

static void plan_linear(struct plan *plan) {
    expect_per_tensor(plan, linear_of(plan, read_quantized(plan, "X")),
                      formula_need(plan, "Y_scale_i"), formula_need(plan, "Y_zero_point_i"));
}

/* The input's range, with 0 in it, is spread over 8 bits or 7. So nothing saturates, and the zero
 * point cancels. */
static void plan_dynamic_linear(struct plan *plan) {
    static const double smallest_scale = 6.1e-5;
    struct node *x = formula_need(plan, "X");
    ops_require_finite(plan, x);
    bool is_reduced = attr_need_integer(plan, "reduce_range") && !is_qnnpack(plan, "W_prepack");
    double levels = is_reduced ? 127 : 255;
    double range =
        larger(ops_largest(plan, x), 0) + larger(ops_largest(plan, EVALUATE(plan, "-a", x)), 0);
    struct node *scale = node_number(plan, larger(range / levels, smallest_scale));
    struct node *steps =
        EVALUATE(plan, "round(within(a / b, 2 * c))", x, scale, node_number(plan, levels));
    steps = node_apply(plan, FUNCTION_TRUNCATE, steps, node_integer(plan, -2 * levels),
                       node_integer(plan, 4 * levels));
    formula_expect(plan, "result", linear_of(plan, (struct quantized){steps, scale}));
}

/* The weights come unpacked as float32. */
static void plan_half_linear(struct plan *plan) {
    struct node *weights = need_part(plan, "W_prepack", "weight");
    struct node *y = EVALUATE(plan, "X @ transposed(a)", weights);
    struct node *bias = formula_lookup(plan, plan_part_name(plan, "W_prepack", "bias"));
    if (bias) {
        y = EVALUATE(plan, "a + b", y, bias);
    }
    formula_expect(plan, "result", activated(plan, y));
}

static void plan_convolution(struct plan *plan) {
    const char *packed = "packed_weight";
    struct quantized x = read_quantized(plan, "qx");
    struct quantized w = read_weights(plan, packed);
    int dims = ops_dims_in_name(plan);
    struct windows windows = window_between(plan, x.steps->shape, x.steps->shape, dims);
    *forms_size_along(plan, &windows.output, 1) = node_size_along(plan, w.steps, 0);
    for (int i = 0; i < dims; i++) {
        struct window_axis *axis = &windows.along[i];
        axis->kernel = node_size_along(plan, w.steps, 2 + i);
        axis->stride = integer_part(plan, packed, "stride", i);
        axis->before = integer_part(plan, packed, "padding", i);
        axis->dilation = integer_part(plan, packed, "dilation", i);
        axis->outputs =
            forms_window_count(plan, axis->inputs + 2 * axis->before,
                               axis->dilation * (axis->kernel - 1) + 1, axis->stride, false);
        *forms_size_along(plan, &windows.output, 2 + i) = axis->outputs;
    }
    struct node *sums =
        window_convolve(plan, &windows, integer_part(plan, packed, "groups", 0), x.steps, w.steps);
    expect_per_tensor(plan, scaled_and_biased(plan, packed, sums, 1, x.scale, w.scale),
                      formula_need(plan, "output_scale"), formula_need(plan, "output_zero_point"));
}

static dtype_set asked_integers(struct plan *plan) {
    static const struct {
        const char *name;
        enum dtype dtype;
    } types[] = {{"QUInt8", DTYPE_UINT8}, {"QInt8", DTYPE_INT8}, {"QInt32", DTYPE_INT32}};
    for (int64_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(attr_text(plan, "dtype", ""), types[i].name) == 0) {
            return DTYPE_BIT(types[i].dtype);
        }
    }
    return UNKNOWN_DTYPES;
}

/* The overloads for lists, which these rows lack, have no output `result`. */
static const struct op_row rows[] = {
    {"quantize_per_tensor", plan_per_tensor, .forms = "result?: self asked_integers"},
    {"quantize_per_channel", plan_per_channel, .forms = "self asked_integers"},
    {"dequantize", plan_dequantize, .forms = "result?: self float32"},
    {"quantized::linear quantized::linear_relu", plan_linear, .forms = "formula X"},
    {"quantized::linear_dynamic quantized::linear_relu_dynamic", plan_dynamic_linear},
    {"quantized::linear_dynamic_fp16 quantized::linear_relu_dynamic_fp16", plan_half_linear,
     .ignored = "W_prepack W_prepack.is_qnnpack()"},
    {"quantized::conv2d quantized::conv2d_relu quantized::conv3d quantized::conv3d_relu",
     plan_convolution, .forms = "formula qx"},
};

const struct op_group torch_quantized_ops = {
    "Quantized tensors", ROWS(rows), .forms = "formula float32", .operands = OPERANDS_QUANTIZED};
const struct form_rule torch_quantized_rules[] = {{"asked_integers", .dtypes = asked_integers},
                                                  {NULL}};
