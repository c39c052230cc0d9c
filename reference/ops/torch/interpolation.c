#include "reference/ops/sampling.h"

static double read_scale(struct plan *plan, int dims, int dim) {
    static const char *const names[] = {"scales_d", "scales_h", "scales_w"};
    const json_t *factors = plan_find_attr(plan, "scale_factors");
    return factors ? json_number_value(json_array_get(factors, dim))
                   : attr_number(plan, dims == 1 ? "scales" : names[3 - dims + dim], 0);
}

static enum interpolation read_kind(const struct plan *plan) {
    if (ops_name_has(plan, "nearest")) {
        return ops_name_has(plan, "exact") ? NEAREST : NEAREST_BELOW;
    }
    return ops_name_has(plan, "cubic") ? CUBIC : LINEAR;
}

static void plan_resize(struct plan *plan) {
    bool backward = ops_name_has(plan, "backward");
    struct node *x = formula_evaluate(plan, backward ? "grad_output" : "self ? input");
    struct shape result = ops_output_shape(plan, "result");
    struct windows sizes = window_between(plan, backward ? result : x->shape,
                                          backward ? x->shape : result, ops_dims_in_name(plan));
    enum interpolation kind = read_kind(plan);
    if (x->integer && (kind == LINEAR || kind == CUBIC)) {
        plan_unsupported_rounding(plan);
    }
    for (int i = 0; i < sizes.dims; i++) {
        struct resizing resizing = {kind,
                                    sizes.along[i].inputs,
                                    sizes.along[i].outputs,
                                    read_scale(plan, sizes.dims, i),
                                    attr_integer(plan, "align_corners", 0),
                                    backward,
                                    ops_name_has(plan, "_aa")};
        bool is_shortcut = resizing.outputs == resizing.inputs ||
                           (kind == NEAREST_BELOW && resizing.outputs == 2 * resizing.inputs);
        if (is_shortcut && resizing.scale > 0 && !resizing.align_corners &&
            resizing.scale * (double)resizing.inputs != (double)resizing.outputs) {
            plan_unsupported(plan, "kernels differ on whether its scale or its sizes count");
        }
        x = window_resize(plan, x, i - sizes.dims, resizing);
    }
    formula_expect(plan, "result", x);
}

static struct sampling read_sampling(struct plan *plan) {
    static const enum interpolation kinds[] = {LINEAR, NEAREST, CUBIC};
    static const enum border borders[] = {BORDER_NONE, BORDER_REPLICATE, BORDER_REFLECT};
    return (struct sampling){formula_need(plan, "input"), formula_need(plan, "grid"),
                             kinds[attr_need_integer(plan, "interpolation_mode")],
                             borders[attr_need_integer(plan, "padding_mode")],
                             attr_need_integer(plan, "align_corners")};
}

static void plan_sample(struct plan *plan) {
    struct sampling sampling = read_sampling(plan);
    formula_expect(plan, "result", sampling_values(plan, &sampling));
}

static void plan_sample_backward(struct plan *plan) {
    struct sampling sampling = read_sampling(plan);
    sampling_expect_gradients(plan, &sampling, formula_need(plan, "grad_output"), "result0",
                              "result1");
}

static void plan_affine_grid(struct plan *plan) {
    struct shape sizes = ops_attr_shape(plan, "size");
    struct node *base = sampling_base_grid(plan, sizes, attr_need_integer(plan, "align_corners"));
    struct shape shape = forms_reduce(plan, sizes, 1U << 1, false);
    shape_add(plan, &shape, sizes.ndim - 2);
    formula_expect(plan, "result",
                   node_reshape(plan, EVALUATE(plan, "a @ transposed(theta)", base), shape));
}

#define SAMPLING_MODES "interpolation_mode=0|1|2 padding_mode=0|1|2"

static const struct op_row rows[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
     "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
     "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
     plan_resize, .ignored = "output_size", .forms = "windowed self|input"},
    {"upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
     "_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward "
     "_upsample_nearest_exact3d_backward upsample_linear1d_backward upsample_bilinear2d_backward "
     "upsample_trilinear3d_backward upsample_bicubic2d_backward _upsample_bilinear2d_aa_backward "
     "_upsample_bicubic2d_aa_backward",
     plan_resize, .ignored = "output_size input_size", .forms = "listed grad_output"},
    {"grid_sampler_2d grid_sampler_3d", plan_sample, NULL, SAMPLING_MODES,
     .forms = "formula input"},
    {"grid_sampler_2d_backward grid_sampler_3d_backward", plan_sample_backward, NULL,
     SAMPLING_MODES, .forms = "result0: input; result1: grid"},
    {"affine_grid_generator", plan_affine_grid, .forms = "formula theta"},
};

const struct op_group torch_interpolation_ops = {"Interpolation", ROWS(rows)};
