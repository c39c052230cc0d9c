#include "reference/ops/onednn/onednn.h"

#include "reference/ops/places.h"

/* The shape of an operand, or of its gradient, whichever the primitive has. */
static struct shape operand_shape(struct plan *plan, const char *name) {
    for (const char *const *each = NAMES(name, plan_text(plan, "diff_%s", name)); *each; each++) {
        const struct operand *output = plan_find_output(plan, *each);
        const struct tensor *tensor = output ? &output->tensor : plan_find_input(plan, *each);
        if (tensor) {
            return shape_of(plan, tensor);
        }
    }
    plan_unsupported(plan, "the reference needs its operand '%s'", name);
}

/* An RNN's weights have scales that no attr holds, and its data's may be unknown too. */
static struct node *scaled_for_rnn(struct plan *plan, struct node *x) {
    const char *impl = plan->call->impl ? plan->call->impl : "";
    bool is_for_rnn = strncmp(impl, "rnn_", strlen("rnn_")) == 0;
    if (!is_for_rnn || plan_dtype_is_inexact(plan_need_output(plan, "dst")->dtype)) {
        return x;
    }
    if (strcmp(impl, "rnn_data_reorder") != 0 || !plan_find_attr(plan, "rnn_data_scale")) {
        plan_unsupported(plan, "the reference lacks the scales of this RNN's operand");
    }
    return EVALUATE(plan, "a * rnn_data_scale + rnn_data_shift", x);
}

static void plan_reorder(struct plan *plan) {
    struct node *x = scaled_for_rnn(plan, onednn_dequantised(plan, "src"));
    struct node *adjustment = onednn_scale_adjustment(plan);
    onednn_finish(plan, adjustment ? EVALUATE(plan, "a * b", x, adjustment) : x);
    onednn_expect_compensation(plan);
}

static void plan_eltwise(struct plan *plan) {
    if (plan_find_output(plan, "dst")) {
        onednn_finish(plan, onednn_eltwise(plan, plan->attrs, formula_need(plan, "src")));
    } else {
        EVALUATE(plan, "diff_src := diff_dst * a",
                 onednn_eltwise_slope(plan, plan->attrs, formula_evaluate(plan, "src ? dst")));
    }
}

static void plan_binary(struct plan *plan) {
    onednn_finish(plan, onednn_binary(plan, plan->attrs, onednn_dequantised(plan, "src"),
                                      onednn_dequantised(plan, "src_1")));
}

static void plan_sum(struct plan *plan) {
    int64_t count = 0;
    struct node **terms = ops_input_list(plan, "src", &count);
    const json_t *scales = plan_find_attr(plan, "scales");
    if ((int64_t)json_array_size(scales) != count) {
        plan_unsupported(plan, "this version of oneDNN does not tell the scales of a sum");
    }
    struct node *total = node_integer(plan, 0);
    for (int64_t i = 0; i < count; i++) {
        total = EVALUATE(plan, "a + b * c", total, terms[i],
                         node_number(plan, json_number_value(json_array_get(scales, i))));
    }
    onednn_finish(plan, total);
}

static void plan_concat(struct plan *plan) {
    int64_t count = 0;
    struct node **pieces = ops_input_list(plan, "src", &count);
    onednn_finish(plan, node_concatenate(plan, pieces, count, attr_need_integer(plan, "axis")));
}

/* Multiplies the sums of products, whose output channels lie along `dim`, by `scales`, and adds the
 * bias. */
static void finish_product(struct plan *plan, struct node *sums, int dim, struct node *scales) {
    if (dim == 1) {
        ops_bind_along(plan, sums->shape.ndim, 1, NAMES("bias"));
    }
    if (sums->integer) {
        sums = node_convert(plan, FUNCTION_MAY_ROUND, sums, DTYPE_FLOAT32);
    }
    struct node *adjustment = onednn_scale_adjustment(plan);
    if (adjustment) {
        scales = EVALUATE(plan, "a / b", scales, adjustment);
    }
    int64_t channels = node_size_along(plan, sums, dim);
    int64_t terms = channels ? shape_count(formula_need(plan, "weights")->shape) / channels : 0;
    onednn_finish(plan,
                  EVALUATE(plan, "a * b + c", sums, scales,
                           ops_accumulated_onto(plan, formula_evaluate(plan, "bias ? 0"), terms)));
}

/* For one scale of the source, and one for each output channel, or for all. */
static void finish_channels(struct plan *plan, struct node *sums, int dim) {
    struct node *common = formula_lookup(plan, "src_scales");
    if (common && shape_count(common->shape) != 1) {
        plan_unsupported(plan, "oneDNN does not say along which dims its src_scales lie");
    }
    plan_ignore(plan, "weights_scales_mask");
    int ndim = sums->shape.ndim;
    ops_bind_reshaped(plan, (struct shape){0}, NAMES("src_scales"));
    ops_bind_along(plan, ndim, shape_wrap_dim(plan, ndim, dim), NAMES("weights_scales"));
    finish_product(plan, sums, dim,
                   formula_evaluate(plan, "(src_scales ? 1) * (weights_scales ? 1)"));
}

/* Scales that change along a sum must go into its factors, which a kernel may store. */
static struct node *scaled_factor(struct plan *plan, const char *name) {
    struct node *x = onednn_dequantised(plan, name);
    return formula_lookup(plan, plan_text(plan, "%s_scales", name)) ? node_narrowed(plan, x) : x;
}

static void plan_matmul(struct plan *plan) {
    int64_t columns = INT64_C(1) << shape_wrap_dim(plan, operand_shape(plan, "weights").ndim, -1);
    bool scales_sums = attr_integer(plan, "weights_scales_mask", columns) == columns &&
                       !plan_find_attr(plan, "weights_scales_groups") &&
                       !plan_find_attr(plan, "src_scales_mask");
    if (scales_sums) {
        finish_channels(
            plan, node_matmul(plan, onednn_centred(plan, "src"), onednn_centred(plan, "weights")),
            -1);
    } else {
        finish_product(
            plan, node_matmul(plan, scaled_factor(plan, "src"), scaled_factor(plan, "weights")), -1,
            node_integer(plan, 1));
    }
}

static struct node *as_matrix(struct plan *plan, struct node *x) {
    return node_reshape(plan, x, SHAPE(node_size_along(plan, x, 0), -1));
}

static void plan_inner_product(struct plan *plan) {
    for (const char *const *name = NAMES("src", "weights"); *name; name++) {
        formula_bind(plan, *name,
                     formula_lookup(plan, *name) ? as_matrix(plan, onednn_centred(plan, *name))
                                                 : NULL);
    }
    if (plan_find_output(plan, "dst")) {
        finish_channels(plan, formula_evaluate(plan, "src @ transposed(weights)"), 1);
    } else {
        formula_evaluate(
            plan, "diff_src := diff_dst @ weights; diff_weights := transposed(diff_dst) @ src");
        formula_expect(plan, "diff_bias",
                       window_channel_sums(plan, formula_need(plan, "diff_dst")));
    }
}

struct windows onednn_windows(struct plan *plan, bool transposed) {
    struct shape src = operand_shape(plan, "src");
    struct shape dst = operand_shape(plan, "dst");
    struct windows windows =
        window_between(plan, transposed ? dst : src, transposed ? src : dst, src.ndim - 2);
    for (int i = 0; i < windows.dims; i++) {
        struct window_axis *window = &windows.along[i];
        window->kernel = attr_item(plan, "kernel", i, 1);
        window->stride = attr_item(plan, "strides", i, 1);
        window->dilation = (int32_t)attr_item(plan, "dilations", i, 0) + INT64_C(1);
        window->before = attr_item(plan, "padding_l", i, 0);
        window->after = attr_item(plan, "padding_r", i, 0);
    }
    return windows;
}

/* A deconvolution's weights have their two channel dims swapped. */
static struct node *swap_channels(struct plan *plan, struct node *weights, int dims, bool swap) {
    return swap ? node_transpose(plan, weights, -dims - 1, -dims - 2) : weights;
}

static void plan_convolution(struct plan *plan) {
    bool transposed = ops_name_has(plan, "deconvolution");
    struct windows windows = onednn_windows(plan, transposed);
    struct shape kernel = operand_shape(plan, "weights");
    int dims = windows.dims;
    int64_t groups = kernel.ndim == dims + 3 ? kernel.sizes[0] : 1;
    for (int i = 0; i < dims; i++) {
        windows.along[i].kernel = kernel.sizes[shape_wrap_dim(plan, kernel.ndim, i - dims)];
    }
    if (plan_find_output(plan, "diff_weights")) {
        struct node *x = formula_need(plan, "src");
        struct node *grad = formula_need(plan, "diff_dst");
        struct node *sums = window_convolve_weights(plan, &windows, groups, transposed ? grad : x,
                                                    transposed ? x : grad);
        formula_expect(plan, "diff_weights", swap_channels(plan, sums, dims, transposed));
        formula_expect(plan, "diff_bias", window_channel_sums(plan, grad));
        return;
    }
    bool forward = plan_find_output(plan, "dst") != NULL;
    struct node *sums = (forward != transposed ? window_convolve : window_convolve_back)(
        plan, &windows, groups, onednn_centred(plan, forward ? "src" : "diff_dst"),
        swap_channels(plan, onednn_centred(plan, "weights"), dims, transposed));
    if (forward) {
        finish_channels(plan, sums, 1);
    } else {
        formula_expect(plan, "diff_src", sums);
    }
}

static void plan_resampling(struct plan *plan) {
    struct windows windows = onednn_windows(plan, false);
    bool backward = !plan_find_output(plan, "dst");
    bool is_linear = strstr(attr_text(plan, "algorithm", ""), "linear") != NULL;
    struct node *x = formula_need(plan, backward ? "diff_dst" : "src");
    for (int i = 0; i < windows.dims; i++) {
        x = window_resize(plan, x, 2 + i,
                          (struct resizing){is_linear ? LINEAR : NEAREST, windows.along[i].inputs,
                                            windows.along[i].outputs, .backward = backward});
    }
    formula_bind(plan, "resized", x);
}

static void frame_axis(struct plan *plan) {
    struct node *x = formula_evaluate(plan, "src ? diff_dst");
    formula_set_frame(plan, x,
                      1U << shape_wrap_dim(plan, x->shape.ndim, attr_need_integer(plan, "axis")));
}

static void frame_shrunk_dims(struct plan *plan) {
    struct node *x = formula_need(plan, "src");
    formula_set_frame(plan, x, ops_broadcast_dims(x->shape, ops_output_shape(plan, "dst")));
}

/* Binds `given`, for statistics that are inputs, and the `least` that a fused ReLU lets through. */
static void read_flags(struct plan *plan) {
    bool given = false;
    bool relu = false;
    const json_t *flags = plan_find_attr(plan, "flags");
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const char *flag = json_string_value(json_array_get(flags, i));
        if (!flag) {
            flag = "?";
        }
        if (strcmp(flag, "use_global_stats") == 0) {
            given = true;
        } else if (strcmp(flag, "fuse_norm_relu") == 0 && plan_find_output(plan, "dst")) {
            relu = true;
        } else if (strcmp(flag, "use_scale") != 0 && strcmp(flag, "use_shift") != 0) {
            plan_unsupported(plan, "the reference lacks this op with the flag %s", flag);
        }
    }
    formula_bind(plan, "given", node_integer(plan, given));
    formula_bind(plan, "least", node_number(plan, relu ? 0 : -INFINITY));
}

static void frame_channels(struct plan *plan) {
    struct node *x = formula_need(plan, "src");
    formula_set_frame(plan, x, ALL_BUT_CHANNELS);
    plan->state.shared = ALL_BUT_CHANNELS;
    ops_bind_along(plan, x->shape.ndim, 1, NAMES("mean", "variance", "scale", "shift"));
    read_flags(plan);
}

static void frame_last_dim(struct plan *plan) {
    struct node *x = formula_need(plan, "src");
    formula_set_frame(plan, x, ops_dim_range(x->shape.ndim - 1, x->shape.ndim));
    plan->state.shared = ~plan->state.reduced;
    if (formula_lookup(plan, "mean")) {
        formula_evaluate(plan, "mean = column(mean); variance = column(variance)");
    }
    read_flags(plan);
}

/* [batch, group, channel, place]. Its `group_size` is the number of groups. */
static void frame_groups(struct plan *plan) {
    struct node *x = formula_need(plan, "src");
    int64_t batch = node_size_along(plan, x, 0);
    int64_t groups = forms_attr_size(plan, "group_size", 0, 0);
    if (groups < 1 || plan_find_attr(plan, "post_ops")) {
        plan_unsupported(plan, "the reference needs its number of groups, and takes no post-ops");
    }
    ops_bind_reshaped(plan, SHAPE(batch, groups, node_size_along(plan, x, 1) / groups, -1),
                      NAMES("src", "diff_dst"));
    ops_bind_reshaped(plan, SHAPE(groups, -1, 1), NAMES("scale", "shift"));
    ops_bind_reshaped(plan, SHAPE(batch, groups, 1, 1), NAMES("mean", "variance"));
    formula_set_frame(plan, formula_need(plan, "src"), ops_dim_range(2, 4));
    plan->state.shared = 1U << 0 | 1U << 3;
    read_flags(plan);
}

/* Over each element's window, whose part outside the array counts as zeros. */
static struct node *local_means(struct plan *plan, const char *text) {
    struct node *x = formula_evaluate(plan, text);
    int64_t size = forms_attr_size(plan, "local_size", 0, 0);
    bool is_across = strstr(attr_text(plan, "algorithm", ""), "across") != NULL;
    if (size % 2 != 1) {
        plan_unsupported(plan, "kernels differ on where a window of even size lies");
    }
    x = is_across ? node_transpose(plan, x, 1, -1) : x;
    struct windows windows =
        window_between(plan, x->shape, x->shape, is_across ? 1 : x->shape.ndim - 2);
    for (int i = 0; i < windows.dims; i++) {
        windows.along[i].kernel = size;
        windows.along[i].before = windows.along[i].after = size / 2;
    }
    x = EVALUATE(plan, "a / b", window_pool(plan, &windows, x, REDUCE_SUM),
                 window_sizes(plan, &windows, true));
    return is_across ? node_transpose(plan, x, 1, -1) : x;
}

static void plan_lrn(struct plan *plan) {
    formula_bind(plan, "base",
                 EVALUATE(plan, "narrow(k + alpha * a)", local_means(plan, "src * src")));
    formula_evaluate(plan, "factor = narrow(pow(base, -beta))");
    if (plan_find_output(plan, "dst")) {
        onednn_finish(plan, formula_evaluate(plan, "src * factor"));
    } else {
        EVALUATE(plan, "diff_src := diff_dst * factor - 2 * alpha * beta * src * a",
                 local_means(plan, "narrow(diff_dst * src * factor / base)"));
    }
}

/* The axis is a matrix with rows of `group_size`, and is transposed. */
static void plan_shuffle(struct plan *plan) {
    bool is_forward = plan_find_output(plan, "dst") != NULL;
    struct node *x = formula_need(plan, is_forward ? "src" : "diff_dst");
    int axis = shape_wrap_dim(plan, x->shape.ndim, attr_need_integer(plan, "axis"));
    int64_t size = node_size_along(plan, x, axis);
    int64_t group = attr_need_integer(plan, "group_size");
    struct node *order = places_shuffled(plan, SHAPE(1, size), SHUFFLE_CHANNELS,
                                         is_forward && group > 0 ? size / group : group);
    formula_expect(plan, is_forward ? "dst" : "diff_src",
                   node_take(plan, x, places_of_slices(plan, x->shape, axis, order)));
}

#define FORWARD "prop_kind=forward_training|forward_inference"
#define BACKWARD "prop_kind=backward|backward_data"
#define NORMALIZED                                                                                 \
    "mu = mean(src); v = mean(square(src - mu)); mean := mu; variance := v; "                      \
    "r = rsqrt((variance ? v) + epsilon); "                                                        \
    "max(normalized(src, mean ? mu, r * (scale ? 1), shift ? 0), least) * (src_scales ? 1)"
#define GRADIENTS                                                                                  \
    "r = rsqrt(variance + epsilon); xhat = centred(src, mean) * r; g = diff_dst * (scale ? 1); "   \
    "diff_scale := total(diff_dst * xhat); diff_shift := total(diff_dst); "                        \
    "diff_src := r * where(given, g, g - mean(g) - xhat * mean(g * xhat))"

static const struct op_row rows[] = {
    {"reorder", plan_reorder},
    {"sum", plan_sum},
    {"concat", plan_concat},
    {"binary", plan_binary, .ignored = "algorithm"},
    {"eltwise", plan_eltwise, .ignored = "prop_kind algorithm alpha beta"},
    {"prelu", NULL, "where(src > 0, src, src * weights)", FORWARD},
    {"matmul", plan_matmul},
    {"inner_product", plan_inner_product, .ignored = "prop_kind"},
    {"convolution deconvolution", plan_convolution, NULL,
     "algorithm=convolution_direct|convolution_auto|deconvolution_direct", "prop_kind"},
    {"pooling", onednn_plan_average_pooling, NULL,
     "algorithm=pooling_avg_include_padding|pooling_avg_exclude_padding", "prop_kind"},
    {"pooling", onednn_plan_max_pooling, NULL, "algorithm=pooling_max " FORWARD},
    {"pooling", onednn_plan_max_pooling_backward, NULL, "algorithm=pooling_max " BACKWARD},
    {"resampling", plan_resampling, "resized", FORWARD},
    {"resampling", plan_resampling, "diff_src := resized", BACKWARD},
    {"softmax", frame_axis, "softmax(src) * (src_scales ? 1)",
     "algorithm=softmax_accurate " FORWARD},
    {"softmax", frame_axis, "log_softmax(src) * (src_scales ? 1)",
     "algorithm=softmax_log " FORWARD},
    {"softmax", frame_axis, "diff_src := dst * (diff_dst - sum(diff_dst * dst))",
     "algorithm=softmax_accurate " BACKWARD},
    {"softmax", frame_axis, "diff_src := diff_dst - exp(dst) * sum(diff_dst)",
     "algorithm=softmax_log " BACKWARD},
    {"reduction", frame_shrunk_dims, "sum(src)", "algorithm=reduction_sum", "p epsilon"},
    {"reduction", frame_shrunk_dims, "mean(src)", "algorithm=reduction_mean", "p epsilon"},
    {"reduction", frame_shrunk_dims, "prod(src)", "algorithm=reduction_mul", "p epsilon"},
    {"reduction", frame_shrunk_dims, "amax(src)", "algorithm=reduction_max", "p epsilon"},
    {"reduction", frame_shrunk_dims, "amin(src)", "algorithm=reduction_min", "p epsilon"},
    {"reduction", frame_shrunk_dims, "pow(sum(pow(abs(src), p)) + epsilon, 1 / p)",
     "algorithm=reduction_norm_lp_sum"},
    {"batch_normalization", frame_channels, NORMALIZED, FORWARD},
    {"batch_normalization", frame_channels, GRADIENTS, BACKWARD, "shift"},
    {"layer_normalization", frame_last_dim, NORMALIZED, FORWARD},
    {"layer_normalization", frame_last_dim, GRADIENTS, BACKWARD, "shift"},
    {"group_normalization", frame_groups, NORMALIZED, FORWARD},
    {"group_normalization", frame_groups, GRADIENTS, BACKWARD, "shift"},
    {"lrn", plan_lrn, NULL, "algorithm=lrn_across_channels|lrn_within_channel", "prop_kind"},
    {"shuffle", plan_shuffle, .ignored = "prop_kind"},
    {"rnn", onednn_plan_rnn, NULL,
     "direction=left2right|right2left|bidirectional_concat|bidirectional_sum",
     "prop_kind activation_kind alpha beta"},
};

const struct op_group onednn_ops = {"oneDNN", ROWS(rows), onednn_start, onednn_finish};
