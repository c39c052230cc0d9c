/* Paddle's copies, casts and views. */
#include "reference/ops/paddle/paddle.h"

#include <inttypes.h>

static void plan_concat(struct plan *plan) {
    formula_expect(plan, "out", ops_join_inputs(plan, "x", attr_need_integer(plan, "axis"), false));
}

/* Each output shows its own size, so all of them must be there. */
static void plan_split(struct plan *plan) {
    struct node *whole = formula_evaluate(plan, "out_grad ? x");
    int dim = shape_wrap_dim(plan, whole->shape.ndim, attr_need_integer(plan, "axis"));
    int64_t total = 0;
    for (int64_t i = 0; i < plan->call->output_count; i++) {
        total += node_size_along(plan, ops_output_node(plan, plan->call->outputs[i].name), dim);
    }
    if (total != whole->shape.sizes[dim]) {
        plan_unsupported(plan,
                         "some of its parts were not computed, so the others have no known place");
    }
    for (int64_t i = 0, start = 0; i < plan->call->output_count; i++) {
        const struct operand *output = &plan->call->outputs[i];
        formula_expect(plan, output->name,
                       node_slice(plan, whole, dim, start, output->tensor.shape[dim], 1));
        start += output->tensor.shape[dim];
    }
}

static void plan_slice(struct plan *plan) {
    struct node *x = formula_evaluate(plan, "input ? x");
    for (int64_t i = 0; i < attr_length(plan, "axes"); i++) {
        int64_t axis = attr_item(plan, "axes", i, 0);
        x = node_remap(plan, x, axis, paddle_slice_links(plan, i, node_size_along(plan, x, axis)),
                       NULL, false);
    }
    formula_expect(plan, "out", x);
}

static void plan_slice_gradient(struct plan *plan) {
    const char *output = plan_find_output(plan, "x_grad") ? "x_grad" : "input_grad";
    struct shape whole = ops_output_shape(plan, output);
    struct shape part = whole;
    struct shape axes = ops_attr_shape(plan, "axes");
    struct links links[MAX_DIMS];
    for (int i = 0; i < axes.ndim; i++) {
        int dim = shape_wrap_dim(plan, whole.ndim, axes.sizes[i]);
        links[i] = paddle_slice_links(plan, i, whole.sizes[dim]);
        part.sizes[dim] = links[i].outputs;
    }
    struct node *x = node_reshape(plan, formula_need(plan, "out_grad"), part);
    for (int i = 0; i < axes.ndim; i++) {
        int dim = shape_wrap_dim(plan, whole.ndim, axes.sizes[i]);
        x = node_remap(plan, x, dim, links_reversed(plan, links[i], whole.sizes[dim]), NULL, false);
    }
    formula_expect(plan, output, x);
}

static void plan_transpose(struct plan *plan) {
    formula_expect(plan, "out",
                   node_permute(plan, formula_need(plan, "x"), ops_attr_shape(plan, "perm")));
}

static void plan_transpose_gradient(struct plan *plan) {
    struct shape order = ops_attr_shape(plan, "perm");
    struct shape inverse = order;
    for (int i = 0; i < order.ndim; i++) {
        inverse.sizes[shape_wrap_dim(plan, order.ndim, order.sizes[i])] = i;
    }
    formula_expect(plan, "x_grad", node_permute(plan, formula_need(plan, "out_grad"), inverse));
}

static void plan_expand(struct plan *plan) {
    formula_expect(plan, "out",
                   node_broadcast(plan, formula_need(plan, "x"), ops_output_shape(plan, "out")));
}

static void plan_cast(struct plan *plan) {
    enum dtype to = plan_need_output(plan, "out")->dtype;
    bool truncates =
        !plan_dtype_is_inexact(to) && plan_dtype_is_inexact(plan_need_input(plan, "x")->dtype);
    formula_expect(plan, "out",
                   formula_evaluate(plan, to == DTYPE_BOOL                 ? "x != 0"
                                          : truncates                      ? "trunc(real(x))"
                                          : dtype_kind(to) == KIND_COMPLEX ? "x"
                                                                           : "real(x)"));
}

static void plan_integer_list(struct plan *plan) {
    formula_expect(plan, "out", ops_integer_list(plan, "value"));
}

static void plan_stack(struct plan *plan) {
    paddle_finish(plan, ops_join_inputs(plan, paddle_is_gradient(plan) ? "out_grad" : "x",
                                        attr_need_integer(plan, "axis"), true));
}

/* Each output's number is its index. */
static void plan_unstack(struct plan *plan) {
    struct node *whole = formula_evaluate(plan, "out_grad ? input ? x");
    int axis = shape_wrap_dim(plan, whole->shape.ndim, attr_need_integer(plan, "axis"));
    struct shape part = forms_reduce(plan, whole->shape, 1U << axis, false);
    dtype_set dtypes = DTYPE_BIT(plan->call->inputs[plan->call->input_count - 1].tensor.dtype);
    for (int64_t i = 0; i < node_size_along(plan, whole, axis); i++) {
        const char *output =
            plan_text(plan, "%s[%" PRId64 "]", paddle_is_gradient(plan) ? "x_grad" : "out", i);
        if (!paddle_is_gradient(plan) || plan_find_output(plan, output)) {
            forms_expect(plan, output, part, dtypes);
            formula_expect(plan, output, node_slice(plan, whole, axis, i, 1, 1));
        }
    }
}

#define SLICE_HINTS "infer_flags decrease_axis"

static const struct op_row rows[] = {
    {"cast", plan_cast, .forms = "x asked"},
    {"assign assign_out contiguous copy", NULL, "x"},
    {"onednn_to_paddle_layout", NULL, "x", .ignored = "dst_layout", .forms = "out?: x"},
    {"quantize", NULL, "output := input", "bfloat16=true scale=1 shift=0",
     "is_negative_input output_format", "output: input bfloat16"},
    {"dequantize", NULL, "output := input", "scale=1 shift=0", .forms = "output: input float32"},
    {"reshape", NULL, "x", .ignored = "shape", .forms = "reshaped x"},
    {"flatten", NULL, "x", .ignored = "start_axis stop_axis", .forms = "flattened x"},
    {"squeeze", NULL, "x", .ignored = "axis", .forms = "squeezed x"},
    {"unsqueeze", NULL, "x", .ignored = "axis", .forms = "unsqueezed x"},
    {"reshape_grad flatten_grad squeeze_grad unsqueeze_grad", NULL, "out_grad", .ignored = "axis",
     .forms = "x_grad: x out_grad"},
    {"full full_like", NULL, "value", .ignored = "shape", .forms = "listed|x asked|x"},
    {"full_int_array", plan_integer_list, .forms = "formula asked"},
    {"expand expand_as", plan_expand, .ignored = "shape target_shape", .forms = "expanded x"},
    {"transpose", plan_transpose, .forms = "formula x"},
    {"transpose_grad", plan_transpose_gradient, .forms = "x_grad: formula out_grad"},
    {"concat", plan_concat, .forms = "formula x[0]"},
    {"split split_with_num", plan_split, .ignored = "sections num", .forms = "parts"},
    {"concat_grad", plan_split, .forms = "part_gradients"},
    {"slice strided_slice", plan_slice, .ignored = SLICE_HINTS, .forms = "sliced input|x"},
    {"slice_grad strided_slice_grad", plan_slice_gradient, .ignored = SLICE_HINTS,
     .forms = "x_grad?: x out_grad; input_grad?: input out_grad"},
    {"stack", plan_stack, .forms = "formula x[0]"},
    {"unstack_grad", plan_stack, .forms = "x_grad: formula out_grad[0]"},
    {"unstack unbind stack_grad", plan_unstack, .ignored = "num", .forms = ""},
};

const struct op_group paddle_movement_ops = {"Copies, casts and views", ROWS(rows),
                                             .finish = paddle_finish, .forms = "x"};
