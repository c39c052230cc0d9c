/* Paddle's normalizations. */
#include "reference/ops/formulas.h"
#include "reference/ops/paddle/paddle.h"

static void frame_rows(struct plan *plan) {
    struct shape shape = formula_need(plan, "x")->shape;
    int first = shape_wrap_dim(plan, shape.ndim, attr_need_integer(plan, "begin_norm_axis"));
    int64_t rows = shape_span(shape, 0, first);
    int64_t columns = shape_span(shape, first, shape.ndim);
    ops_bind_reshaped(plan, SHAPE(rows, columns), NAMES("x", "out_grad"));
    ops_bind_reshaped(plan, SHAPE(columns), NAMES("scale", "bias"));
    ops_bind_reshaped(plan, SHAPE(rows, 1), NAMES("mean", "variance"));
    formula_set_frame(plan, formula_need(plan, "x"), 1U << 1);
    plan->state.shared = 1U << 0;
}

/* [batch, group, channel, place], or with the places second. */
static void frame_groups(struct plan *plan) {
    struct node *x = formula_need(plan, "x");
    bool last = paddle_has_channels_last(plan);
    int64_t batch = node_size_along(plan, x, 0);
    int64_t groups = attr_need_integer(plan, "groups");
    int64_t channels = groups > 0 ? node_size_along(plan, x, last ? -1 : 1) / groups : 0;
    ops_bind_reshaped(
        plan, last ? SHAPE(batch, -1, groups, channels) : SHAPE(batch, groups, channels, -1),
        NAMES("x", "y", "y_grad"));
    ops_bind_reshaped(plan, last ? SHAPE(groups, channels) : SHAPE(groups, channels, 1),
                      NAMES("scale", "bias"));
    ops_bind_reshaped(plan, last ? SHAPE(batch, 1, groups, 1) : SHAPE(batch, groups, 1, 1),
                      NAMES("mean", "variance"));
    formula_set_frame(plan, formula_need(plan, "x"), 1U << 3 | 1U << (last ? 1 : 2));
    plan->state.shared = 1U << 0 | 1U << (last ? 1 : 3);
}

static void frame_instances(struct plan *plan) {
    struct node *x = formula_need(plan, "x");
    int64_t batch = node_size_along(plan, x, 0);
    int64_t channels = node_size_along(plan, x, 1);
    ops_bind_reshaped(plan, SHAPE(batch, channels, -1), NAMES("x", "y_grad"));
    ops_bind_reshaped(plan, SHAPE(channels, 1), NAMES("scale", "bias"));
    ops_bind_reshaped(plan, SHAPE(batch, channels, 1), NAMES("saved_mean", "saved_variance"));
    formula_set_frame(plan, formula_need(plan, "x"), 1U << 2);
    plan->state.shared = 1U << 0 | 1U << 2;
}

/* Returns whether the running statistics are used, and not the batch's. */
static bool frame_channels(struct plan *plan) {
    struct node *x = formula_need(plan, "x");
    int ndim = x->shape.ndim;
    int channel = shape_wrap_dim(plan, ndim, paddle_has_channels_last(plan) ? -1 : 1);
    formula_set_frame(plan, x, ~(1U << channel));
    plan->state.shared = ~(1U << channel);
    bool is_test =
        attr_need_integer(plan, "is_test") > attr_need_integer(plan, "trainable_statistics");
    bool is_global = attr_need_integer(plan, "use_global_stats") || is_test;
    ops_bind_along(plan, ndim, channel,
                   NAMES("scale", "bias", "mean", "variance", "mean_out", "variance_out"));
    if (is_global) {
        for (const char *const *name = NAMES("saved_mean", "saved_variance", "momentum"); *name;
             name++) {
            plan_ignore(plan, *name);
        }
    } else {
        ops_bind_along(plan, ndim, channel, NAMES("saved_mean", "saved_variance"));
    }
    return is_global;
}

/* oneDNN's kernels keep the variance in `saved_variance`, and all others its inverse root. */
static bool saves_variance(struct plan *plan) {
    const char *name = UNREAD_PREFIX "ran_on_onednn";
    if (plan->options->ran_on_gpu) {
        plan_ignore(plan, name);
        return false;
    }
    if (!plan_find_output(plan, name)) {
        plan_unsupported(plan, "its capture does not say which kernel ran");
    }
    plan_ignore(plan, name);
    return ops_largest(plan, ops_output_node(plan, name)) > 0;
}

#define BATCH_STATISTICS                                                                           \
    "mu = mean(x); v = mean(square(x - mu)); r = rsqrt(v + epsilon); saved_mean := mu; "
#define SCALED "normalized(x, mu, r * (scale ? 1), bias ? 0)"

static void plan_batch_norm(struct plan *plan) {
    if (frame_channels(plan)) {
        formula_evaluate(plan, "mu = mean; r = rsqrt(variance + epsilon); mean_out := mean; "
                               "variance_out := variance; out := " SCALED);
        return;
    }
    formula_evaluate(plan, BATCH_STATISTICS "out := " SCALED);
    formula_expect(plan, "saved_variance", formula_need(plan, saves_variance(plan) ? "v" : "r"));
    /* cuDNN keeps the unbiased variance, and Paddle's own kernels the biased one. */
    if (plan->options->ran_on_gpu) {
        formula_evaluate(plan, "v = where(unless_nan(1, NAN), v, v * count / (count - 1))");
    }
    formula_evaluate(plan, "mean_out := momentum * mean + (1 - momentum) * mu; variance_out := "
                           "momentum * variance + (1 - momentum) * v");
}

#define NORMALIZED                                                                                 \
    "mu = mean(x); v = mean(square(x - mu)); mean := mu; variance := v; "                          \
    "n = normalized(x, mu, rsqrt(v + epsilon) * (scale ? 1), bias ? 0); "
#define GRADIENTS                                                                                  \
    "scale_grad := total(dy * xhat); bias_grad := total(dy); g = dy * (scale ? 1); "               \
    "x_grad := " NORMALIZATION_GRADIENT

static void plan_batch_norm_gradient(struct plan *plan) {
    if (frame_channels(plan)) {
        formula_evaluate(plan,
                         "r = rsqrt(variance_out + epsilon); x_grad := r * out_grad * (scale ? 1); "
                         "scale_grad := total(out_grad * centred(x, mean_out) * r); bias_grad := "
                         "total(out_grad)");
        return;
    }
    formula_evaluate(plan, saves_variance(plan) ? "r = rsqrt(saved_variance + epsilon)"
                                                : "r = saved_variance");
    formula_evaluate(plan, "dy = out_grad; xhat = centred(x, saved_mean) * r; " GRADIENTS);
}

#define GRADIENT_FORMS "x_grad?: x; scale_grad?: scale statistic; bias_grad?: bias statistic"

static const struct op_row rows[] = {
    {"layer_norm", frame_rows, NORMALIZED "out := n",
     .forms = "out: x; mean?: rows statistic; variance?: rows statistic"},
    {"layer_norm_grad", frame_rows,
     "dy = out_grad; r = rsqrt(variance + epsilon); xhat = centred(x, mean) * r; " GRADIENTS,
     .forms = GRADIENT_FORMS},
    {"group_norm", frame_groups, NORMALIZED "y := n",
     .forms = "y: x; mean?: groups statistic; variance?: groups statistic"},
    /* The kernel recovers the normalized input from the output, and rounds as that does. */
    {"group_norm_grad", frame_groups,
     "dy = y_grad; r = rsqrt(variance + epsilon); "
     "size = (abs(y) + abs(bias ? 0)) / abs(scale ? 1); "
     "xhat = within(centred(x, mean) * r, 4 * size); " GRADIENTS,
     .forms = GRADIENT_FORMS},
    {"instance_norm", frame_instances, BATCH_STATISTICS "saved_variance := r; y := " SCALED,
     .forms = "y: x; saved_mean?: instances statistic; saved_variance?: instances statistic"},
    {"instance_norm_grad", frame_instances,
     "dy = y_grad; r = saved_variance; xhat = centred(x, saved_mean) * r; " GRADIENTS,
     .ignored = "epsilon", .forms = GRADIENT_FORMS},
    {"batch_norm", plan_batch_norm, .ignored = "reserve_space",
     .forms = "out: x; mean_out?: mean; variance_out?: variance; saved_mean?: mean statistic; "
              "saved_variance?: mean statistic"},
    {"batch_norm_grad", plan_batch_norm_gradient, .ignored = "momentum epsilon",
     .forms = GRADIENT_FORMS},
};

const struct op_group paddle_normalization_ops = {"Normalization", ROWS(rows),
                                                  .start = ops_round_each_step};
