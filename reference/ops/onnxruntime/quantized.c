/* ONNX's linear quantization, and its products of integers. */
#include "reference/ops/onnxruntime/onnx.h"

static dtype_set chosen_dtypes(struct plan *plan) { return onnx_attr_dtypes(plan, "output_dtype"); }

/* A scale or a zero point is for the whole tensor, for each index of an axis, or for each block. */
static void bind_spread(struct plan *plan, const char *name) {
    struct shape shape = formula_need(plan, "X")->shape;
    struct node *x = formula_lookup(plan, name);
    int64_t block = attr_integer(plan, "block_size", 0);
    if (!x) {
        return;
    }
    if (shape_count(x->shape) == 1) {
        formula_bind(plan, name, node_reshape(plan, x, (struct shape){0}));
        return;
    }
    int axis = onnx_axis(plan, shape.ndim, 1);
    if (block <= 0) {
        formula_bind(plan, name, node_lay_along(plan, x, shape.ndim, axis));
        return;
    }
    struct links links = links_start(plan, shape.sizes[axis], shape.sizes[axis]);
    for (int64_t i = 0; i < links.outputs; i++) {
        links_add(plan, &links, i, i / block, 0);
    }
    formula_bind(plan, name, node_remap(plan, x, axis, links, NULL, false));
}

static void bind_parameters(struct plan *plan) {
    bind_spread(plan, "scale");
    bind_spread(plan, "zero");
}

/* Rounds to the nearest integer, and saturates. Storing into a float8 is its own rounding. */
static void expect_quantized(struct plan *plan, struct node *steps) {
    enum dtype dtype = plan_need_output(plan, "result")->dtype;
    if (plan_dtype_is_inexact(dtype)) {
        formula_expect(plan, "result", EVALUATE(plan, "a + (zero ? 0)", steps));
        return;
    }
    formula_expect(plan, "result",
                   ops_saturated(plan, steps, formula_evaluate(plan, "zero ? 0"), dtype));
}

/* The quotient may be of the scale's type. */
static void plan_quantize(struct plan *plan) {
    bind_parameters(plan);
    enum dtype dtype = plan_need_input(plan, "scale")->dtype;
    if (!plan_dtype_is_inexact(dtype) || dtype_size(dtype) == 1) {
        plan_unsupported(plan, "the reference lacks this op with a scale of %s", dtype_name(dtype));
    }
    struct node *x = node_convert(plan, FUNCTION_MAY_ROUND, formula_need(plan, "X"), dtype);
    expect_quantized(plan,
                     node_convert(plan, FUNCTION_MAY_ROUND, EVALUATE(plan, "a / scale", x), dtype));
}

/* A vector of the left factor's parameters has one for each row. */
static void bind_by_row(struct plan *plan, const char *name) {
    struct node *x = formula_lookup(plan, name);
    if (x && x->shape.ndim == 1 && shape_count(x->shape) > 1) {
        formula_bind(plan, name, node_unsqueeze(plan, x, 1));
    }
}

static void bind_product(struct plan *plan) {
    bind_by_row(plan, "a_zero");
    formula_bind(plan, "product",
                 onnx_matmul(plan, formula_evaluate(plan, "A - (a_zero ? 0)"),
                             formula_evaluate(plan, "B - (b_zero ? 0)")));
}

static void plan_quantized_product(struct plan *plan) {
    bind_product(plan);
    bind_by_row(plan, "a_scale");
    struct node *steps = formula_evaluate(
        plan, "within(product, product) * narrow(narrow(a_scale * b_scale) / scale)");
    struct shape shape = formula_need(plan, "product")->shape;
    expect_quantized(plan, node_reshape(plan, steps, shape));
}

static const struct op_row rows[] = {
    {"QuantizeLinear " CONTRIB "QuantizeLinear", plan_quantize, NULL, "precision=0|null",
     "axis output_dtype saturate", "X chosen|zero|uint8"},
    /* An int32 is first rounded to a float. */
    {"DequantizeLinear " CONTRIB "DequantizeLinear", bind_parameters,
     "y = (X - (zero ? 0)) * scale; within(y, y)", .ignored = "axis output_dtype",
     .forms = "X chosen|scale"},
    {"MatMulInteger", bind_product, "product", .forms = "formula int32",
     .inputs = "A B a_zero b_zero"},
    {"QLinearMatMul", plan_quantized_product, .forms = "formula zero",
     .inputs = "A a_scale a_zero B b_scale b_zero scale zero"},
};

const struct op_group onnx_quantized_ops = {"Quantization", ROWS(rows), .inputs = "X scale zero"};
const struct form_rule onnx_quantized_forms[] = {{"chosen", .dtypes = chosen_dtypes}, {NULL}};
