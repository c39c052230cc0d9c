#include "reference/ops/onednn/onednn.h"

#include "reference/ops/window.h"

/* The shape of an operand, or of its gradient, whichever the primitive has. */
static struct shape operand_shape(struct plan *plan, const char *name) {
    for (const char *const *each = NAMES(name, plan_text(plan, "diff_%s", name)); *each; each++) {
        const struct operand *output = find_output(plan, *each);
        const struct tensor *tensor = output ? &output->tensor : find_input(plan, *each);
        if (tensor) {
            return shape_of(plan, tensor);
        }
    }
    refuse(plan, "the reference needs its operand '%s'", name);
}

static void bind_source(struct plan *plan) { bind(plan, "x", onednn_dequantised(plan, "src")); }

static void plan_eltwise(struct plan *plan) {
    if (find_output(plan, "dst")) {
        onednn_finish(plan, onednn_eltwise(plan, plan->attrs, need(plan, "src")));
    } else {
        EVALUATE(plan, "diff_src := diff_dst * a",
                 onednn_eltwise_slope(plan, plan->attrs, formula(plan, "src ? dst")));
    }
}

static void plan_binary(struct plan *plan) {
    onednn_finish(plan, onednn_binary(plan, plan->attrs, onednn_dequantised(plan, "src"),
                                      onednn_dequantised(plan, "src_1")));
}

static void plan_sum(struct plan *plan) {
    int64_t count = 0;
    struct node **terms = input_list(plan, "src", &count);
    const json_t *scales = find_attr(plan, "scales");
    if ((int64_t)json_array_size(scales) != count) {
        refuse(plan, "only oneDNN 2.3 to 2.7 tell the scales of a sum");
    }
    struct node *total = integer_node(plan, 0);
    for (int64_t i = 0; i < count; i++) {
        total = EVALUATE(plan, "a + b * c", total, terms[i],
                         number_node(plan, json_number_value(json_array_get(scales, i))));
    }
    onednn_finish(plan, total);
}

static void plan_concat(struct plan *plan) {
    int64_t count = 0;
    struct node **pieces = input_list(plan, "src", &count);
    onednn_finish(plan, concatenate(plan, pieces, count, need_integer(plan, "axis")));
}

/* Scales the sums of products, whose output channels lie along `dim`, and adds the bias. */
static void finish_product(struct plan *plan, struct node *sums, int dim) {
    bind(plan, "weights_scales", onednn_quantisation(plan, "weights_scales", sums, dim));
    struct node *common = lookup(plan, "src_scales");
    if (common && shape_count(common->shape) != 1) {
        refuse(plan, "the reference takes one scale for all of its source");
    }
    if (dim == 1) {
        bind_along(plan, sums->shape.ndim, 1, NAMES("bias"));
    }
    sums = sums->integer ? convert(plan, FUNCTION_MAY_ROUND, sums, DTYPE_FLOAT32) : sums;
    int64_t channels = size_along(plan, sums, dim);
    int64_t terms = channels ? shape_count(need(plan, "weights")->shape) / channels : 0;
    onednn_finish(plan, EVALUATE(plan, "a * ((src_scales ? 1) * (weights_scales ? 1)) + b", sums,
                                 accumulated_onto(plan, formula(plan, "bias ? 0"), terms)));
}

static void plan_matmul(struct plan *plan) {
    finish_product(plan, matmul(plan, onednn_centred(plan, "src"), onednn_centred(plan, "weights")),
                   -1);
}

static struct node *as_matrix(struct plan *plan, struct node *x) {
    return reshape(plan, x, SHAPE(size_along(plan, x, 0), -1));
}

static void plan_inner_product(struct plan *plan) {
    for (const char *const *name = NAMES("src", "weights"); *name; name++) {
        bind(plan, *name,
             lookup(plan, *name) ? as_matrix(plan, onednn_centred(plan, *name)) : NULL);
    }
    if (find_output(plan, "dst")) {
        finish_product(plan, formula(plan, "src @ transposed(weights)"), 1);
    } else {
        formula(plan, "diff_src := diff_dst @ weights; diff_weights := transposed(diff_dst) @ src");
        expect(plan, "diff_bias", channel_sums(plan, need(plan, "diff_dst")));
    }
}

static struct windows read_windows(struct plan *plan, bool transposed) {
    struct shape src = operand_shape(plan, "src");
    struct shape dst = operand_shape(plan, "dst");
    struct windows windows =
        windows_between(plan, transposed ? dst : src, transposed ? src : dst, src.ndim - 2);
    for (int i = 0; i < windows.dims; i++) {
        struct window *window = &windows.along[i];
        window->kernel = attr_item(plan, "kernel", i, 1);
        window->stride = attr_item(plan, "strides", i, 1);
        window->dilation = (int32_t)attr_item(plan, "dilations", i, 0) + INT64_C(1);
        window->before = attr_item(plan, "padding_l", i, 0);
        window->after = attr_item(plan, "padding_r", i, 0);
    }
    return windows;
}

/* A deconvolution's weights have their two channel dims the other way round. */
static struct node *swap_channels(struct plan *plan, struct node *weights, int dims, bool swap) {
    return swap ? transpose(plan, weights, -dims - 1, -dims - 2) : weights;
}

static void plan_convolution(struct plan *plan) {
    bool transposed = name_has(plan, "deconvolution");
    struct windows windows = read_windows(plan, transposed);
    struct shape kernel = operand_shape(plan, "weights");
    int dims = windows.dims;
    int64_t groups = kernel.ndim == dims + 3 ? kernel.sizes[0] : 1;
    for (int i = 0; i < dims; i++) {
        windows.along[i].kernel = kernel.sizes[wrap_dim(plan, kernel.ndim, i - dims)];
    }
    if (find_output(plan, "diff_weights")) {
        struct node *x = need(plan, "src");
        struct node *grad = need(plan, "diff_dst");
        struct node *sums =
            convolve_weights(plan, &windows, groups, transposed ? grad : x, transposed ? x : grad);
        expect(plan, "diff_weights", swap_channels(plan, sums, dims, transposed));
        expect(plan, "diff_bias", channel_sums(plan, grad));
        return;
    }
    bool forward = find_output(plan, "dst") != NULL;
    struct node *sums = (forward != transposed ? convolve : convolve_back)(
        plan, &windows, groups, onednn_centred(plan, forward ? "src" : "diff_dst"),
        swap_channels(plan, onednn_centred(plan, "weights"), dims, transposed));
    if (forward) {
        finish_product(plan, sums, 1);
    } else {
        expect(plan, "diff_src", sums);
    }
}

static void plan_max_pooling(struct plan *plan) {
    struct windows windows = read_windows(plan, false);
    onednn_finish(plan, pool(plan, &windows, need(plan, "src"), REDUCE_MAX));
}

static void plan_average_pooling(struct plan *plan) {
    struct windows windows = read_windows(plan, false);
    bool with_padding = strstr(attr_text(plan, "algorithm", ""), "include") != NULL;
    struct node *sizes = window_sizes(plan, &windows, with_padding);
    if (find_output(plan, "dst")) {
        onednn_finish(plan, EVALUATE(plan, "a / b",
                                     pool(plan, &windows, need(plan, "src"), REDUCE_SUM), sizes));
    } else {
        expect(plan, "diff_src", pool_back(plan, &windows, EVALUATE(plan, "diff_dst / a", sizes)));
    }
}

static void plan_resampling(struct plan *plan) {
    struct windows windows = read_windows(plan, false);
    bool backward = !find_output(plan, "dst");
    bool is_linear = strstr(attr_text(plan, "algorithm", ""), "linear") != NULL;
    struct node *x = need(plan, backward ? "diff_dst" : "src");
    for (int i = 0; i < windows.dims; i++) {
        x = resize(plan, x, 2 + i,
                   (struct resizing){is_linear ? LINEAR : NEAREST, windows.along[i].inputs,
                                     windows.along[i].outputs, .backward = backward});
    }
    bind(plan, "resized", x);
}

static void frame_axis(struct plan *plan) {
    struct node *x = formula(plan, "src ? diff_dst");
    set_frame(plan, x, 1U << wrap_dim(plan, x->shape.ndim, need_integer(plan, "axis")));
}

static void frame_shrunk_dims(struct plan *plan) {
    struct node *x = need(plan, "src");
    set_frame(plan, x, broadcast_dims(x->shape, output_shape(plan, "dst")));
}

/* Binds `given`, for statistics that are inputs, and the `least` that a fused ReLU lets through. */
static void read_flags(struct plan *plan) {
    bool given = false;
    bool relu = false;
    const json_t *flags = find_attr(plan, "flags");
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const char *flag = json_string_value(json_array_get(flags, i));
        flag = flag ? flag : "?";
        if (strcmp(flag, "use_global_stats") == 0) {
            given = true;
        } else if (strcmp(flag, "fuse_norm_relu") == 0 && find_output(plan, "dst")) {
            relu = true;
        } else if (strcmp(flag, "use_scale") != 0 && strcmp(flag, "use_shift") != 0) {
            refuse(plan, "the reference lacks this op with the flag %s", flag);
        }
    }
    bind(plan, "given", integer_node(plan, given));
    bind(plan, "least", number_node(plan, relu ? 0 : -INFINITY));
}

static void frame_channels(struct plan *plan) {
    struct node *x = need(plan, "src");
    set_frame(plan, x, ALL_BUT_CHANNELS);
    plan->draft.shared = ALL_BUT_CHANNELS;
    bind_along(plan, x->shape.ndim, 1, NAMES("mean", "variance", "scale", "shift"));
    read_flags(plan);
}

static void frame_last_dim(struct plan *plan) {
    struct node *x = need(plan, "src");
    set_frame(plan, x, dim_range(x->shape.ndim - 1, x->shape.ndim));
    plan->draft.shared = ~plan->draft.reduced;
    if (lookup(plan, "mean")) {
        formula(plan, "mean = column(mean); variance = column(variance)");
    }
    read_flags(plan);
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
    {"reorder", bind_source, "x"},
    {"sum", plan_sum},
    {"concat", plan_concat},
    {"binary", plan_binary, .ignored = "algorithm"},
    {"eltwise", plan_eltwise, .ignored = "prop_kind algorithm alpha beta"},
    {"prelu", NULL, "where(src > 0, src, src * weights)", FORWARD},
    {"matmul", plan_matmul},
    {"inner_product", plan_inner_product, .ignored = "prop_kind"},
    {"convolution deconvolution", plan_convolution, NULL,
     "algorithm=convolution_direct|convolution_auto|deconvolution_direct", "prop_kind"},
    {"pooling", plan_average_pooling, NULL,
     "algorithm=pooling_avg_include_padding|pooling_avg_exclude_padding", "prop_kind"},
    {"pooling", plan_max_pooling, NULL, "algorithm=pooling_max " FORWARD},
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
    {"rnn", onednn_plan_rnn, NULL,
     "cell_kind=vanilla_lstm|vanilla_gru|lbr_gru " FORWARD
     " direction=left2right|right2left|bidirectional_concat",
     "activation_kind alpha beta"},
};

const struct op_group onednn_ops = {"oneDNN", ROWS(rows), onednn_start, onednn_finish};
