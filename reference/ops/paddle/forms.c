/* The shapes and dtypes of Paddle's results, as rules for a row's `forms`. */
#include "reference/ops/paddle/paddle.h"

#include <inttypes.h>

static enum dtype dtype_of_x(struct plan *plan) {
    const struct tensor *input = plan_find_input(plan, "input");
    return (input ? input : plan_need_input(plan, "x"))->dtype;
}

/* Some ops compute on integers as on floats, and others keep them. */
static dtype_set arithmetic(struct plan *plan) {
    enum dtype dtype = dtype_of_x(plan);
    return plan_dtype_is_inexact(dtype) ? UNKNOWN_DTYPES : DTYPE_BIT(dtype) | DEFAULT_FLOATS;
}

static dtype_set magnitude(struct plan *plan) {
    return forms_components(DTYPE_BIT(dtype_of_x(plan)));
}

static dtype_set summed(struct plan *plan) {
    enum dtype dtype = dtype_of_x(plan);
    return plan_dtype_is_inexact(dtype) ? DTYPE_BIT(dtype)
                                        : DTYPE_BIT(dtype) | DTYPE_BIT(DTYPE_INT64);
}

static dtype_set integer_product(struct plan *plan) {
    enum dtype dtype = dtype_of_x(plan);
    return DTYPE_BIT(dtype == DTYPE_INT8 ? DTYPE_INT32 : dtype);
}

/* Inference folds a `dequantize` into the bfloat16 op before it. */
static dtype_set widened(struct plan *plan) {
    return attr_integer(plan, "force_fp32_output", 0) ? DTYPE_BIT(DTYPE_FLOAT32) : UNKNOWN_DTYPES;
}

static struct shape reduced(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    unsigned dims = ops_attr_dims(plan, "axis", shape.ndim);
    if (attr_integer(plan, "reduce_all", 0) || attr_integer(plan, "flatten", 0) ||
        attr_integer(plan, "asvector", 0)) {
        dims = ops_dim_range(0, shape.ndim);
    }
    bool keeps_dims = attr_integer(plan, "keepdim", 0) || attr_integer(plan, "keepdims", 0) ||
                      attr_integer(plan, "keep_dim", 0);
    return forms_reduce(plan, shape, dims, keeps_dims);
}

static struct shape listed(struct plan *plan) {
    return plan_find_attr(plan, "shape") ? ops_attr_shape(plan, "shape") : UNKNOWN_SHAPE;
}

/* A 0 copies the input's size. */
struct shape paddle_reshaped(struct plan *plan, struct shape own) {
    struct shape shape = ops_attr_shape(plan, "shape");
    for (int dim = 0; dim < shape.ndim && dim < own.ndim; dim++) {
        if (shape.sizes[dim] == 0) {
            shape.sizes[dim] = own.sizes[dim];
        }
    }
    return shape_fill_in(plan, shape, shape_count(own));
}

static struct shape reshaped(struct plan *plan) {
    struct shape own = forms_input_shape(plan, "x");
    return shape_count(own) == 0 ? UNKNOWN_SHAPE : paddle_reshaped(plan, own);
}

static struct shape flattened(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    if (shape.ndim == 0) {
        return SHAPE(1);
    }
    int first = shape_wrap_dim(plan, shape.ndim, attr_need_integer(plan, "start_axis"));
    int last = shape_wrap_dim(plan, shape.ndim, attr_need_integer(plan, "stop_axis"));
    shape.sizes[first] = shape_span(shape, first, last + 1);
    return forms_reduce(plan, shape, ops_dim_range(first + 1, last + 1), false);
}

static struct shape squeezed(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    return forms_squeeze(plan, shape, ops_attr_dims(plan, "axis", shape.ndim));
}

static struct shape unsqueezed(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    for (int64_t i = 0; i < attr_length(plan, "axis"); i++) {
        shape = forms_unsqueeze(plan, shape, attr_item(plan, "axis", i, 0));
    }
    return shape;
}

static struct shape expanded(struct plan *plan) {
    const char *name = plan_find_attr(plan, "shape") ? "shape" : "target_shape";
    return forms_expand(plan, forms_input_shape(plan, "x"), ops_attr_shape(plan, name));
}

static struct shape sliced(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "input|x");
    for (int64_t i = 0; i < attr_length(plan, "axes"); i++) {
        int64_t *size = forms_size_along(plan, &shape, attr_item(plan, "axes", i, 0));
        *size = paddle_slice(plan, i, *size).count;
    }
    bool drops_dims = attr_length(plan, "decrease_axis") > 0;
    unsigned dropped = drops_dims ? ops_attr_dims(plan, "decrease_axis", shape.ndim) : 0;
    return forms_reduce(plan, shape, dropped, false);
}

static void expect_parts(struct plan *plan) {
    struct shape whole = forms_input_shape(plan, "x");
    int64_t axis = attr_need_integer(plan, "axis");
    int64_t size = *forms_size_along(plan, &whole, axis);
    int64_t count = attr_integer(plan, "num", attr_length(plan, "sections"));
    /* A section of -1 takes what the others leave. */
    int64_t rest = size;
    for (int64_t i = 0; i < attr_length(plan, "sections"); i++) {
        int64_t section = forms_attr_size(plan, "sections", i, 0);
        rest -= section > 0 ? section : 0;
    }
    for (int64_t i = 0; i < count && i <= plan->call->output_count; i++) {
        struct shape part = whole;
        int64_t section = attr_item(plan, "sections", i, size / count);
        *forms_size_along(plan, &part, axis) = section < 0 ? rest : section;
        /* An empty part may have no memory, and then is not listed. */
        if (shape_count(part) > 0 && shape_count(whole) > 0) {
            forms_expect(plan, plan_text(plan, "out[%" PRId64 "]", i), part,
                         DTYPE_BIT(dtype_of_x(plan)));
        }
    }
}

static void expect_part_gradients(struct plan *plan) {
    for (int64_t i = 0; i < plan->call->output_count; i++) {
        const char *output = plan->call->outputs[i].name;
        const char *index = strchr(output, '[');
        const struct tensor *part =
            forms_find_input(plan, plan_text(plan, "x%s", index ? index : ""));
        if (part) {
            forms_expect(plan, output, shape_of(plan, part), DTYPE_BIT(part->dtype));
        }
    }
}

/* Takes the two matrix dims off `shape`, and adds to `kept` the one that is not summed over. */
static void split_matrix(struct plan *plan, struct shape *shape, bool keeps_last,
                         struct shape *kept) {
    if (shape->ndim < 2) {
        shape->ndim = 0;
        return;
    }
    shape_add(plan, kept, shape->sizes[shape->ndim - (keeps_last ? 1 : 2)]);
    shape->ndim -= 2;
}

static struct shape product(struct plan *plan) {
    struct shape x = forms_input_shape(plan, "x");
    struct shape y = forms_input_shape(plan, "y");
    struct shape kept = {0};
    split_matrix(plan, &x, attr_need_integer(plan, "transpose_x"), &kept);
    split_matrix(plan, &y, !attr_need_integer(plan, "transpose_y"), &kept);
    struct shape shape = shape_of_both(plan, x, y);
    for (int dim = 0; dim < kept.ndim; dim++) {
        shape_add(plan, &shape, kept.sizes[dim]);
    }
    return shape;
}

/* How many inputs a window covers, less the padding at both ends. */
static int64_t unpadded_span(struct window_axis axis) {
    return axis.dilation * (axis.kernel - 1) + 1 - axis.before - axis.after;
}

static struct shape convolved(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "input");
    struct shape filter = forms_input_shape(plan, "filter");
    if (shape.ndim != filter.ndim || shape.ndim < 3) {
        plan_unsupported_shapes(plan);
    }
    if (shape_count(shape) == 0) {
        return UNKNOWN_SHAPE;
    }
    bool has_channels_last = paddle_has_channels_last(plan);
    int dims = shape.ndim - 2;
    for (int i = 0; i < dims; i++) {
        int64_t *size = &shape.sizes[(has_channels_last ? 1 : 2) + i];
        struct window_axis axis =
            paddle_convolution_axis(plan, *size, filter.sizes[2 + i], i, dims);
        *size = forms_window_count(plan, *size, unpadded_span(axis), axis.stride, false);
    }
    *forms_size_along(plan, &shape, has_channels_last ? -1 : 1) = filter.sizes[0];
    return shape;
}

static struct shape rows(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    shape.ndim = shape_wrap_dim(plan, shape.ndim, attr_need_integer(plan, "begin_norm_axis"));
    return shape;
}

static struct shape groups(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    return SHAPE(*forms_size_along(plan, &shape, 0), attr_need_integer(plan, "groups"));
}

static struct shape instances(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    return SHAPE(shape_span(shape, 0, shape.ndim < 2 ? shape.ndim : 2));
}

static struct shape deconvolved(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    struct shape filter = forms_input_shape(plan, "filter");
    if (shape.ndim != filter.ndim || shape.ndim < 3) {
        plan_unsupported_shapes(plan);
    }
    bool has_channels_last = paddle_has_channels_last(plan);
    int dims = shape.ndim - 2;
    for (int i = 0; i < dims; i++) {
        int64_t *size = &shape.sizes[(has_channels_last ? 1 : 2) + i];
        struct window_axis axis =
            paddle_convolution_axis(plan, *size, filter.sizes[2 + i], i, dims);
        *size = (*size - 1) * axis.stride + unpadded_span(axis) +
                forms_attr_size(plan, "output_padding", i, 0);
        *size = attr_item(plan, "output_size", i, *size);
    }
    *forms_size_along(plan, &shape, has_channels_last ? -1 : 1) =
        filter.sizes[1] * forms_attr_size(plan, "groups", 0, 1);
    return shape;
}

static struct shape without_last(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    return forms_reduce(plan, shape, 1U << shape_wrap_dim(plan, shape.ndim, -1), false);
}

static struct shape top(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "x");
    if (shape.ndim > 0) {
        *forms_size_along(plan, &shape, attr_need_integer(plan, "axis")) =
            attr_need_integer(plan, "k");
    }
    return shape;
}

static struct shape one(struct plan *plan) {
    (void)plan;
    return SHAPE(1);
}

static struct shape one_class(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "input");
    *forms_size_along(plan, &shape, attr_need_integer(plan, "axis")) = 1;
    return shape;
}

static struct shape losses(struct plan *plan) {
    bool is_reduced = !paddle_has_text(plan, "reduction", "none");
    return is_reduced ? (struct shape){0} : forms_input_shape(plan, "x");
}

static dtype_set complex_of_parts(struct plan *plan) {
    bool is_double =
        plan->call->input_count > 0 && plan->call->inputs[0].tensor.dtype == DTYPE_FLOAT64;
    return DTYPE_BIT(is_double ? DTYPE_COMPLEX128 : DTYPE_COMPLEX64);
}

static const struct form_rule rules[] = {
    {"arithmetic", .dtypes = arithmetic},
    {"magnitude", .dtypes = magnitude},
    {"summed", .dtypes = summed},
    {"integer_product", .dtypes = integer_product},
    {"widened", .dtypes = widened},
    {"reduced", reduced},
    {"listed", listed},
    {"reshaped", reshaped},
    {"flattened", flattened},
    {"squeezed", squeezed},
    {"unsqueezed", unsqueezed},
    {"expanded", expanded},
    {"sliced", sliced},
    {"parts", .expect = expect_parts},
    {"part_gradients", .expect = expect_part_gradients},
    {"product", product},
    {"convolved", convolved},
    {"rows", rows},
    {"groups", groups},
    {"complex", .dtypes = complex_of_parts},
    {"instances", instances},
    {"deconvolved", deconvolved},
    {"without_last", without_last},
    {"top", top},
    {"one", one},
    {"one_class", one_class},
    {"losses", losses},
    {NULL},
};

static const struct form_rule *const tables[] = {rules, NULL};

const struct form_rules paddle_form_rules = {.main_output = "out", .tables = tables};
