/* Paddle's pooling, resizing, sampling and patches. */
#include "reference/ops/paddle/paddle.h"
#include "reference/ops/places.h"
#include "reference/ops/sampling.h"

/* Pooling. */

static struct window_axis pooling_axis(struct plan *plan, int64_t inputs, int i, int dims) {
    struct window_axis axis = {.inputs = inputs,
                               .kernel = forms_attr_size(plan, "kernel_size", i, 1),
                               .stride = forms_attr_size(plan, "strides", i, 1),
                               .dilation = 1};
    bool ceils = attr_integer(plan, "ceil_mode", 0);
    plan_ignore(plan, "paddings");
    plan_ignore(plan, "padding_algorithm");
    axis.adaptive = attr_need_integer(plan, "adaptive");
    if (attr_need_integer(plan, "global_pooling")) {
        return (struct window_axis){
            .inputs = inputs, .outputs = 1, .dilation = 1, .adaptive = true};
    }
    if (axis.adaptive) {
        axis.outputs = axis.kernel;
        return axis;
    }
    paddle_pad_axis(plan, &axis, i, dims);
    axis.outputs = forms_window_count(plan, inputs + axis.before + axis.after, axis.kernel,
                                      axis.stride, ceils);
    if ((axis.outputs - 1) * axis.stride >= inputs + axis.before) {
        plan_unsupported(plan,
                         "one of its windows holds only padding, which leaves no right answer");
    }
    return axis;
}

static struct windows pooling_windows(struct plan *plan, struct shape input) {
    struct windows windows = window_between(plan, input, input, ops_dims_in_name(plan));
    for (int i = 0; i < windows.dims; i++) {
        windows.along[i] = pooling_axis(plan, windows.along[i].inputs, i, windows.dims);
        windows.output.sizes[input.ndim - windows.dims + i] = windows.along[i].outputs;
    }
    return windows;
}

/* With the channels first, and in row-major order, so that positions mean the same. */
static struct node *images_in(struct plan *plan, const char *name) {
    struct node *x = paddle_move_channels(plan, formula_need(plan, name), true);
    return node_reshape(plan, x, x->shape);
}

static void finish_images(struct plan *plan, struct node *x) {
    paddle_finish(plan, paddle_move_channels(plan, x, false));
}

static void plan_average(struct plan *plan) {
    struct node *x = images_in(plan, "x");
    struct windows windows = pooling_windows(plan, x->shape);
    struct node *sizes = window_sizes(plan, &windows, !attr_need_integer(plan, "exclusive"));
    if (paddle_is_gradient(plan)) {
        finish_images(plan, window_pool_back(plan, &windows,
                                             EVALUATE(plan, "narrow(narrow(a / b))",
                                                      images_in(plan, "out_grad"), sizes)));
    } else {
        finish_images(plan, EVALUATE(plan, "narrow(a) / b",
                                     window_pool(plan, &windows, x, REDUCE_SUM), sizes));
    }
}

static void plan_max(struct plan *plan) {
    struct node *x = images_in(plan, "x");
    struct windows windows = pooling_windows(plan, x->shape);
    struct node *firsts = window_pool(plan, &windows, x, REDUCE_ARGMAX);
    struct node *plane = node_integer(plan, (double)shape_span(x->shape, 2, x->shape.ndim));
    if (!paddle_is_gradient(plan)) {
        finish_images(plan, window_pool(plan, &windows, x, REDUCE_MAX));
        formula_expect(plan, "mask", EVALUATE(plan, "fmod(a, b)", firsts, plane));
        return;
    }
    if (formula_lookup(plan, "mask")) {
        firsts = EVALUATE(plan, "a - fmod(a, b) + mask", firsts, plane);
    } else {
        ops_require_finite(plan, x);
    }
    finish_images(plan, places_spread(plan, images_in(plan, "out_grad"), firsts, x->shape));
}

/* Resizing. */

static void plan_resize(struct plan *plan) {
    static const char *const size_names[] = {"out_d", "out_h", "out_w"};
    bool backward = paddle_is_gradient(plan);
    struct node *x = images_in(plan, backward ? "output_grad" : "x");
    struct shape input =
        paddle_move_channels(plan, node_positions(plan, forms_input_shape(plan, "x")), true)->shape;
    int dims = window_between(plan, input, x->shape, input.ndim - 2).dims;
    struct resizing resizing = {.kind = ops_name_has(plan, "cubic") ? CUBIC : LINEAR,
                                .align_corners = attr_need_integer(plan, "align_corners"),
                                .backward = backward};
    if (ops_name_has(plan, "nearest")) {
        resizing.kind = NEAREST_BELOW;
    }
    for (int i = 0; i < dims; i++) {
        resizing.inputs = input.sizes[2 + i];
        resizing.scale = json_number_value(json_array_get(plan_find_attr(plan, "scale"), i));
        resizing.outputs = forms_attr_size(plan, size_names[3 - dims + i], 0, 0);
        if (resizing.scale > 0) {
            resizing.outputs =
                (int64_t)smaller((double)resizing.inputs * resizing.scale, INT32_MAX);
        }
        if (resizing.outputs < 1 || x->integer ||
            (resizing.outputs == resizing.inputs && resizing.scale > 1)) {
            plan_unsupported(plan, "the reference lacks this op with these sizes or integers");
        }
        x = window_resize(plan, x, 2 + i, resizing);
    }
    formula_expect(plan, backward ? "x_grad" : "output", paddle_move_channels(plan, x, false));
}

static void plan_sample(struct plan *plan) {
    struct sampling sampling = {formula_need(plan, "x"), formula_need(plan, "grid"),
                                paddle_has_text(plan, "mode", "nearest") ? NEAREST : LINEAR,
                                BORDER_NONE, attr_need_integer(plan, "align_corners")};
    if (!paddle_has_text(plan, "padding_mode", "zeros")) {
        sampling.border =
            paddle_has_text(plan, "padding_mode", "border") ? BORDER_REPLICATE : BORDER_REFLECT;
    }
    if (paddle_is_gradient(plan)) {
        sampling_expect_gradients(plan, &sampling, formula_need(plan, "out_grad"), "x_grad",
                                  "grid_grad");
    } else {
        formula_expect(plan, "out", sampling_values(plan, &sampling));
    }
}

/* Patches. */

static struct node *patches_of(struct plan *plan, struct shape images) {
    struct window_axis along[2];
    for (int i = 0; i < 2; i++) {
        along[i] = (struct window_axis){.kernel = forms_attr_size(plan, "kernel_sizes", i, 1),
                                        .stride = forms_attr_size(plan, "strides", i, 1),
                                        .dilation = forms_attr_size(plan, "dilations", i, 1),
                                        .before = forms_attr_size(plan, "paddings", i, 0),
                                        .after = forms_attr_size(plan, "paddings", 2 + i, 0)};
    }
    return window_patches(plan, images, along);
}

static void plan_unfold(struct plan *plan) {
    paddle_expect_read(plan, patches_of(plan, forms_input_shape(plan, "x")), node_integer(plan, 0));
}

static void plan_fold(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    int64_t patch =
        forms_attr_size(plan, "kernel_sizes", 0, 1) * forms_attr_size(plan, "kernel_sizes", 1, 1);
    *forms_size_along(plan, &shape, -2) /= patch > 0 ? patch : 1;
    *forms_size_along(plan, &shape, -1) = forms_attr_size(plan, "output_sizes", 0, 0);
    shape_add(plan, &shape, forms_attr_size(plan, "output_sizes", 1, 0));
    struct node *places = patches_of(plan, shape);
    paddle_finish(plan, paddle_is_gradient(plan)
                            ? EVALUATE(plan, "where(a < 0, 0, take(out_grad, a))", places)
                            : places_spread(plan, formula_need(plan, "x"), places, shape));
}

#define GRADIENT "x_grad: x"
#define RESIZING_IGNORED "interp_method align_mode out_d out_h"
#define SAMPLING_MODES "mode=bilinear|nearest padding_mode=zeros|border|reflection"

static const struct op_row rows[] = {
    {"pool2d pool3d", plan_average, NULL, "pooling_type=avg"},
    {"pool2d pool3d", plan_max, NULL, "pooling_type=max", "exclusive"},
    {"pool2d_grad pool3d_grad", plan_average, NULL, "pooling_type=avg", "out", GRADIENT},
    {"pool2d_grad pool3d_grad", plan_max, NULL, "pooling_type=max", "out exclusive", GRADIENT},
    {"max_pool2d_with_index", plan_max, .forms = "out: formula x; mask: formula int32"},
    {"max_pool2d_with_index_grad", plan_max, .forms = GRADIENT},
    {"nearest_interp", plan_resize, NULL, "align_corners=false", RESIZING_IGNORED,
     "output: formula x"},
    {"nearest_interp_grad", plan_resize, NULL, "align_corners=false", RESIZING_IGNORED, GRADIENT},
    {"bilinear_interp bicubic_interp", plan_resize, NULL, "align_mode=0", RESIZING_IGNORED,
     "output: formula x"},
    {"bilinear_interp_grad bicubic_interp_grad", plan_resize, NULL, "align_mode=0",
     RESIZING_IGNORED, GRADIENT},
    {"grid_sample", plan_sample, NULL, SAMPLING_MODES},
    {"grid_sample_grad", plan_sample, NULL, SAMPLING_MODES,
     .forms = "x_grad?: x; grid_grad?: grid"},
    {"unfold", plan_unfold},
    {"unfold_grad", plan_unfold, .forms = GRADIENT},
    {"fold", plan_fold},
    {"fold_grad", plan_fold, .forms = GRADIENT},
};

const struct op_group paddle_image_ops = {"Pooling, resizing and sampling", ROWS(rows),
                                          .forms = "formula x"};
