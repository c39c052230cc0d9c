#include "reference/ops/onednn/onednn.h"

#include <inttypes.h>

struct algorithm {
    const char *name;
    const char *value, *slope; /* of a, with alpha as b and beta as c; or of a and b */
};

/* oneDNN approximates some of these to a number of decimal places, which `within` allows. */
static const struct algorithm eltwise_algorithms[] = {
    {"eltwise_relu", "where(a > 0, a, a * b)", "where(a > 0, 1, b)"},
    {"eltwise_tanh", "within(tanh(a), 4)", "1 - square(within(tanh(a), 4))"},
    {"eltwise_elu", "where(a > 0, a, b * (exp(a) - 1))", "where(a > 0, 1, b * exp(a))"},
    {"eltwise_square", "a * a", "2 * a"},
    {"eltwise_abs", "abs(a)", "sign(a)"},
    {"eltwise_sqrt", "sqrt(a)", "0.5 / sqrt(a)"},
    {"eltwise_linear", "b * a + c", "b"},
    {"eltwise_soft_relu", "within(softplus(a * b), 128) / b", "sigmoid(a * b)"},
    {"eltwise_logistic", "sigmoid(a)", "s = sigmoid(a); s * (1 - s)"},
    {"eltwise_exp", "exp(a)", "exp(a)"},
    {"eltwise_gelu_tanh", "gelu_tanh(a)", "gelu_tanh_slope(a)"},
    {"eltwise_gelu_erf", "a * cdf(a)", "cdf(a) + a * pdf(a)"},
    {"eltwise_swish", "a * sigmoid(a * b)", "silu_slope(a * b)"},
    {"eltwise_log", "within(log(a), 128)", "1 / a"},
    {"eltwise_clip", "clamp(a, b, c)", "(a > b) * (a <= c)"},
    {"eltwise_clip_v2", "clamp(a, b, c)", "(a > b) * (a < c)"},
    {"eltwise_pow", "b * pow(a, c)", "where(c == 0, 0, b * c * pow(a, c - 1))"},
    {"eltwise_round", "round(a)", NULL},
    {"eltwise_mish", "a * within(tanh(softplus(a)), 8)", "within(mish_slope(a), 16)"},
    {"eltwise_hardsigmoid", "clamp(b * a + c, 0, 1)", "v = b * a + c; (v > 0) * (v < 1) * b"},
    {"eltwise_hardswish", "a * clamp(b * a + c, 0, 1)",
     "v = b * a + c; where(v <= 0, 0, where(v >= 1, 1, 2 * b * a + c))"},
    {"eltwise_relu_use_dst_for_bwd", "where(a > 0, a, a * b)", "where(a > 0, 1, b)"},
    {"eltwise_tanh_use_dst_for_bwd", "within(tanh(a), 4)", "1 - a * a"},
    {"eltwise_elu_use_dst_for_bwd", "where(a > 0, a, b * (exp(a) - 1))", "where(a > 0, 1, a + b)"},
    {"eltwise_sqrt_use_dst_for_bwd", "sqrt(a)", "0.5 / a"},
    {"eltwise_logistic_use_dst_for_bwd", "sigmoid(a)", "a * (1 - a)"},
    {"eltwise_exp_use_dst_for_bwd", "exp(a)", "a"},
    {"eltwise_clip_v2_use_dst_for_bwd", "clamp(a, b, c)", "(a > b) * (a < c)"},
};

static const struct algorithm binary_algorithms[] = {
    {"binary_add", "a + b"}, {"binary_sub", "a - b"},     {"binary_mul", "a * b"},
    {"binary_div", "a / b"}, {"binary_max", "max(a, b)"}, {"binary_min", "min(a, b)"},
    {"binary_ge", "a >= b"}, {"binary_gt", "a > b"},      {"binary_le", "a <= b"},
    {"binary_lt", "a < b"},  {"binary_eq", "a == b"},     {"binary_ne", "a != b"},
};

static const char *setting_text(const json_t *settings, const char *key) {
    const char *text = json_string_value(json_object_get(settings, key));
    return text ? text : "none";
}

/* The library holds these as float32, whatever digits were printed. */
static struct node *setting(struct plan *plan, const json_t *settings, const char *key,
                            double absent) {
    const json_t *json = json_object_get(settings, key);
    if (json && !attr_parse_number(json, &absent)) {
        plan_unsupported(plan, "the reference needs a number for its setting '%s'", key);
    }
    return node_number(plan, (float)absent);
}

static const char *find_formula(struct plan *plan, const struct algorithm *algorithms,
                                int64_t count, const json_t *settings, bool slope) {
    const char *name = setting_text(settings, "algorithm");
    for (int64_t i = 0; i < count; i++) {
        if (strcmp(algorithms[i].name, name) == 0 && (!slope || algorithms[i].slope)) {
            return slope ? algorithms[i].slope : algorithms[i].value;
        }
    }
    plan_unsupported(plan, "the reference lacks the algorithm %s", name);
}

static struct node *eltwise(struct plan *plan, const json_t *settings, struct node *x, bool slope) {
    return EVALUATE(
        plan, find_formula(plan, eltwise_algorithms, COUNT_OF(eltwise_algorithms), settings, slope),
        x, setting(plan, settings, "alpha", 0), setting(plan, settings, "beta", 0));
}

struct node *onednn_eltwise(struct plan *plan, const json_t *settings, struct node *x) {
    return eltwise(plan, settings, x, false);
}

struct node *onednn_eltwise_slope(struct plan *plan, const json_t *settings, struct node *x) {
    return eltwise(plan, settings, x, true);
}

struct node *onednn_binary(struct plan *plan, const json_t *settings, struct node *a,
                           struct node *b) {
    return EVALUATE(
        plan, find_formula(plan, binary_algorithms, COUNT_OF(binary_algorithms), settings, false),
        a, b);
}

void onednn_start(struct plan *plan) {
    static const struct {
        const char *mode;
        int digits;
    } modes[] = {{"tf32", 11}, {"f16", 11}, {"bf16", 8}, {"any", 8}};
    const char *mode = attr_text(plan, "fpmath_mode", "strict");
    for (int64_t i = 0; i < COUNT_OF(modes); i++) {
        if (strcmp(modes[i].mode, mode) == 0) {
            ops_narrow_factors(plan, modes[i].digits);
        }
    }
    ops_allow_approximations(plan);
}

static struct node *post_op(struct plan *plan, const json_t *settings, int64_t index,
                            struct node *x) {
    const char *kind = setting_text(settings, "kind");
    struct node *scale = setting(plan, settings, "scale", 1);
    const char *summed_as = json_string_value(json_object_get(settings, "dtype"));
    if (strcmp(kind, "sum") == 0 &&
        (!summed_as || dtype_from_name(summed_as) == plan_need_input(plan, "dst")->dtype)) {
        return EVALUATE(plan, "a + b * (dst - c)", x, scale,
                        setting(plan, settings, "zero_point", 0));
    }
    if (strcmp(kind, "eltwise") == 0) {
        return EVALUATE(plan, "a * b", onednn_eltwise(plan, settings, x), scale);
    }
    if (strcmp(kind, "binary") == 0) {
        return onednn_binary(
            plan, settings, x,
            formula_need(plan, plan_text(plan, "post_op_src[%" PRId64 "]", index)));
    }
    if (strcmp(kind, "prelu") == 0) {
        const char *name = plan_text(plan, "post_op_weights[%" PRId64 "]", index);
        struct node *weights = formula_need(plan, name);
        return EVALUATE(plan, "where(a > 0, a, a * b)", x,
                        weights->shape.ndim > 1 ? weights : onednn_quantisation(plan, name, x));
    }
    plan_unsupported(plan, "the reference lacks its %s post-op", kind);
}

static struct node *saturated(struct plan *plan, struct node *x, enum dtype dtype) {
    double span = power_of_two(8 * (int)dtype_size(dtype));
    double lowest = dtype_kind(dtype) == KIND_SIGNED ? -span / 2 : 0;
    /* The largest int32 is no float32, so kernels stop at the one below it. */
    const char *text = dtype == DTYPE_INT32
                           ? "where(a > 2147483520, within(c - 64, 1073741824), max(round(a), b))"
                           : "clamp(round(a), b, c)";
    return EVALUATE(plan, text, x, node_integer(plan, lowest),
                    node_number(plan, lowest + span - 1));
}

void onednn_finish(struct plan *plan, struct node *value) {
    const struct tensor *dst = plan_need_output(plan, "dst");
    struct shape shape = shape_of(plan, dst);
    if (value->shape.ndim != shape.ndim) {
        value = node_reshape(plan, value, shape);
    }
    /* Integers pass through float32. */
    if (value->integer) {
        value = node_convert(plan, FUNCTION_MAY_ROUND, value, DTYPE_FLOAT32);
    }
    struct node *scales = onednn_quantisation(plan, "output_scales", value);
    if (scales) {
        value = EVALUATE(plan, "a * b", value, scales);
    }
    const json_t *post_ops = plan_find_attr(plan, "post_ops");
    for (size_t i = 0; i < json_array_size(post_ops); i++) {
        value = post_op(plan, json_array_get(post_ops, i), (int64_t)i, node_narrowed(plan, value));
    }
    formula_bind(plan, "dst_scales", onednn_quantisation(plan, "dst_scales", value));
    formula_bind(plan, "dst_zero_points", onednn_quantisation(plan, "dst_zero_points", value));
    value = EVALUATE(plan, "a / (dst_scales ? 1) + (dst_zero_points ? 0)", value);
    formula_expect(plan, "dst",
                   plan_dtype_is_inexact(dst->dtype) ? value : saturated(plan, value, dst->dtype));
}
