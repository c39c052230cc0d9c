/* The shapes of PyTorch's results, as rules for a row's `forms`. */
#include "reference/ops/common.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t input_size(struct plan *plan, const char *names, int64_t dim) {
    struct shape shape = forms_input_shape(plan, names);
    return *forms_size_along(plan, &shape, dim);
}

static struct shape without_dim(struct plan *plan, struct shape shape, int64_t dim) {
    return forms_reduce(plan, shape, 1U << shape_wrap_dim(plan, shape.ndim, dim), false);
}

/* Creation. */

static struct shape listed(struct plan *plan) {
    for (const char *const *name = NAMES("input_size", "input_sizes", "size", "normalized_shape");
         *name; name++) {
        if (plan_find_attr(plan, *name)) {
            return ops_attr_shape(plan, *name);
        }
    }
    return UNKNOWN_SHAPE;
}

static struct shape range(struct plan *plan) {
    if (plan_find_attr(plan, "steps")) {
        return SHAPE(attr_need_integer(plan, "steps"));
    }
    double start = attr_number(plan, "start", 0);
    double end = attr_number(plan, "end", 0);
    double count = ceil((end - start) / attr_number(plan, "step", 1));
    /* Into integers, kernels differ on whether they truncate the end first. */
    const struct operand *result = plan_find_output(plan, "result");
    bool is_rounded =
        result && !plan_dtype_is_inexact(result->tensor.dtype) &&
        (fmod(start, 1) != 0 || fmod(end, 1) != 0 || fmod(attr_number(plan, "step", 1), 1) != 0);
    bool is_exact = larger(fabs(start), fabs(end)) < EXACT_INTEGERS && fabs(count) < EXACT_INTEGERS;
    return is_exact && !is_rounded ? SHAPE((int64_t)count) : UNKNOWN_SHAPE;
}

static struct shape identity(struct plan *plan) {
    int64_t rows = attr_need_integer(plan, "n");
    return SHAPE(rows, attr_integer(plan, "m", rows));
}

/* Reductions and losses. */

static struct shape reduced(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "self");
    return forms_reduce(plan, shape, ops_attr_dims(plan, "dim", shape.ndim),
                        attr_integer(plan, "keepdim", 0));
}

static struct shape reduced_where_listed(struct plan *plan) {
    bool lists_none = json_is_array(plan_find_attr(plan, "dim")) && attr_length(plan, "dim") == 0;
    return lists_none ? forms_input_shape(plan, "self") : reduced(plan);
}

/* `max` and `min` reduce, unless they have two operands. */
static struct shape extreme(struct plan *plan) {
    return forms_find_input(plan, "other") ? UNKNOWN_SHAPE : reduced(plan);
}

static struct shape pairs(struct plan *plan) {
    return shape_of_both(plan, forms_input_shape(plan, "self"), forms_input_shape(plan, "target"));
}

static struct shape losses(struct plan *plan) {
    return attr_need_integer(plan, "reduction") == 0 ? pairs(plan) : (struct shape){0};
}

static struct shape without_classes(struct plan *plan) {
    struct shape scores = forms_input_shape(plan, "self");
    return without_dim(plan, scores, scores.ndim > 1 ? 1 : 0);
}

static struct shape sample_losses(struct plan *plan) {
    struct shape scores = forms_input_shape(plan, "self");
    bool is_batch = attr_need_integer(plan, "reduction") == 0 && scores.ndim > 1;
    if (is_batch) {
        return SHAPE(scores.sizes[0]);
    }
    /* One sample's loss has the shape of its one label. */
    bool has_one_label =
        attr_need_integer(plan, "reduction") == 0 && ops_name_has(plan, "multi_margin");
    return has_one_label ? forms_input_shape(plan, "target") : (struct shape){0};
}

static struct shape top(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "self");
    if (shape.ndim > 0) {
        *forms_size_along(plan, &shape, attr_need_integer(plan, "dim")) =
            attr_need_integer(plan, "k");
    }
    return shape;
}

/* Distances. */

static struct shape left_rows(struct plan *plan) {
    struct shape right = forms_input_shape(plan, "x2");
    *forms_size_along(plan, &right, -2) = 1;
    return shape_of_both(plan, forms_input_shape(plan, "x1"), right);
}

static struct shape row_pairs(struct plan *plan) {
    struct shape shape = left_rows(plan);
    *forms_size_along(plan, &shape, -1) = input_size(plan, "x2", -2);
    return shape;
}

/* Products. */

static struct shape product(struct plan *plan) {
    struct shape shape = without_dim(plan, forms_input_shape(plan, "mat1|batch1|mat|self"), -1);
    struct shape right = forms_input_shape(plan, "mat2|batch2|vec|other");
    if (right.ndim > 1) {
        shape_add(plan, &shape, right.sizes[right.ndim - 1]);
    }
    return shape;
}

static struct shape summed_products(struct plan *plan) {
    return without_dim(plan, product(plan), 0);
}

static struct shape outer_product(struct plan *plan) {
    return SHAPE(input_size(plan, "vec1", 0), input_size(plan, "vec2", 0));
}

static struct shape queries(struct plan *plan) {
    return without_dim(plan, forms_input_shape(plan, "query"), -1);
}

static struct shape attended(struct plan *plan) {
    struct shape shape = queries(plan);
    shape_add(plan, &shape, input_size(plan, "value", -1));
    return shape;
}

static void expect_attention_weights(struct plan *plan) {
    int64_t batch = input_size(plan, "query", 0);
    int64_t rows = input_size(plan, "query", 1);
    int64_t columns = input_size(plan, "key", 1);
    if (!attr_integer(plan, "need_weights", 0) || batch * rows == 0) {
        return;
    }
    struct shape shape = SHAPE(batch, attr_need_integer(plan, "num_head"), rows, columns);
    if (attr_need_integer(plan, "average_attn_weights")) {
        shape = without_dim(plan, shape, 1);
    }
    forms_expect(plan, "result1", shape, DTYPE_BIT(plan_need_input(plan, "query")->dtype));
}

/* Windows. */

static struct shape convolved(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "input");
    struct shape weight = forms_input_shape(plan, "weight");
    if (shape.ndim != weight.ndim || shape.ndim < 3) {
        plan_unsupported_shapes(plan);
    }
    /* Backends differ on the channels of a result that has no input channels. */
    if (shape.sizes[1] == 0) {
        return UNKNOWN_SHAPE;
    }
    bool transposed = attr_need_integer(plan, "transposed");
    int64_t groups = forms_attr_size(plan, "groups", 0, 1);
    shape.sizes[1] = transposed ? weight.sizes[1] * groups : weight.sizes[0];
    for (int i = 0; i < shape.ndim - 2; i++) {
        int64_t *size = &shape.sizes[2 + i];
        int64_t stride = forms_attr_size(plan, "stride", i, 1);
        int64_t padding = 2 * forms_attr_size(plan, "padding", i, 0);
        int64_t span = forms_attr_size(plan, "dilation", i, 1) * (weight.sizes[2 + i] - 1) + 1;
        if (transposed) {
            int64_t extra = forms_attr_size(plan, "output_padding", i, 0);
            *size = (*size - 1) * stride - padding + span + extra;
        } else {
            *size = forms_window_count(plan, *size + padding, span, stride, false);
        }
    }
    return shape;
}

static int64_t pooled_size(struct plan *plan, int64_t size, int i) {
    int64_t kernel = forms_attr_size(plan, "kernel_size", i, 1);
    int64_t stride = forms_attr_size(plan, "stride", i, kernel);
    int64_t padding = forms_attr_size(plan, "padding", i, 0);
    int64_t span = forms_attr_size(plan, "dilation", i, 1) * (kernel - 1) + 1;
    bool ceils = attr_integer(plan, "ceil_mode", 0);
    int64_t count = forms_window_count(plan, size + 2 * padding, span, stride, ceils);
    /* No window starts in the padding at the end. */
    if (ceils && (count - 1) * stride >= size + padding) {
        count--;
    }
    return count;
}

static int64_t scaled_size(struct plan *plan, int64_t size, int i) {
    double factor = json_number_value(json_array_get(plan_find_attr(plan, "scale_factors"), i));
    return (int64_t)larger(smaller((double)size * factor, EXACT_INTEGERS), 0);
}

/* Of pooling and interpolation. */
static struct shape windowed(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "self|input");
    int dims = ops_dims_in_name(plan);
    for (int i = 0; i < dims; i++) {
        int64_t *size = forms_size_along(plan, &shape, i - dims);
        if (plan_find_attr(plan, "output_size")) {
            *size = attr_item(plan, "output_size", i, 0);
        } else if (plan_find_attr(plan, "scale_factors")) {
            *size = scaled_size(plan, *size, i);
        } else {
            *size = pooled_size(plan, *size, i);
        }
    }
    return shape;
}

static struct shape padded(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "self");
    const char *amounts = plan_find_attr(plan, "pad") ? "pad" : "padding";
    for (int64_t i = 0; i < attr_length(plan, amounts); i++) {
        *forms_size_along(plan, &shape, -1 - i / 2) += forms_attr_size(plan, amounts, i, 0);
    }
    return shape;
}

/* Normalization. */

static struct shape channels(struct plan *plan) {
    return SHAPE(input_size(plan, "grad_output|grad_out|input", 1));
}

static struct shape rows(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "input");
    int first = shape.ndim - (int)attr_length(plan, "normalized_shape");
    return forms_reduce(plan, shape, ops_dim_range(first, shape.ndim), true);
}

static struct shape groups(struct plan *plan) {
    return SHAPE(attr_need_integer(plan, "N"), attr_need_integer(plan, "group"));
}

/* Indexing and movement. */

static struct shape embedding_table(struct plan *plan) {
    return SHAPE(attr_need_integer(plan, "num_weights"), input_size(plan, "grad_output", -1));
}

static struct shape embedded(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "indices");
    struct shape table = forms_input_shape(plan, "weight");
    for (int dim = 1; dim < table.ndim; dim++) {
        shape_add(plan, &shape, table.sizes[dim]);
    }
    return shape;
}

static struct shape embedded_diagonal(struct plan *plan) {
    struct shape own = forms_input_shape(plan, "self");
    int64_t side = input_size(plan, "self", -1) + llabs(forms_attr_size(plan, "offset", 0, 0));
    int first = shape_wrap_dim(plan, own.ndim + 1, attr_need_integer(plan, "dim1"));
    int second = shape_wrap_dim(plan, own.ndim + 1, attr_need_integer(plan, "dim2"));
    struct shape shape = {0};
    for (int dim = 0, kept = 0; dim <= own.ndim; dim++) {
        shape_add(plan, &shape, dim == first || dim == second ? side : own.sizes[kept++]);
    }
    return shape;
}

static struct shape picked(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "self");
    if (shape.ndim > 0) {
        int64_t count = shape_count(forms_input_shape(plan, "index"));
        *forms_size_along(plan, &shape, attr_need_integer(plan, "dim")) = count;
    }
    return shape;
}

static struct shape masked(struct plan *plan) {
    return shape_of_both(plan, forms_input_shape(plan, "self"), forms_input_shape(plan, "mask"));
}

static struct shape selected(struct plan *plan) {
    return without_dim(plan, forms_input_shape(plan, "self"), attr_need_integer(plan, "dim"));
}

static struct shape repeated(struct plan *plan) {
    struct shape own = forms_input_shape(plan, "self");
    struct shape shape = ops_attr_shape(plan, "repeats");
    for (int dim = 1; dim <= own.ndim; dim++) {
        int64_t *size = forms_size_along(plan, &shape, -dim);
        *size = forms_attr_size(plan, "repeats", shape.ndim - dim, 1) * own.sizes[own.ndim - dim];
    }
    return shape;
}

static struct shape reshaped(struct plan *plan) {
    int64_t count = shape_count(forms_input_shape(plan, "self"));
    return shape_fill_in(plan, ops_attr_shape(plan, "size"), count);
}

static struct shape expanded(struct plan *plan) {
    return forms_expand(plan, forms_input_shape(plan, "self"), ops_attr_shape(plan, "size"));
}

static struct shape squeezed(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "self");
    bool lists_none = json_is_array(plan_find_attr(plan, "dim")) && attr_length(plan, "dim") == 0;
    return forms_squeeze(plan, shape, lists_none ? 0 : ops_attr_dims(plan, "dim", shape.ndim));
}

static struct shape unsqueezed(struct plan *plan) {
    return forms_unsqueeze(plan, forms_input_shape(plan, "self"), attr_need_integer(plan, "dim"));
}

static void expect_parts(struct plan *plan) {
    struct shape whole = forms_input_shape(plan, "self");
    int64_t dim = attr_need_integer(plan, "dim");
    int64_t size = *forms_size_along(plan, &whole, dim);
    int64_t each = forms_attr_size(plan, "split_size", 0, 1);
    bool is_listed = plan_find_attr(plan, "split_sizes") != NULL;
    bool unbinds = ops_name_has(plan, "unbind");
    int64_t count = attr_length(plan, "split_sizes");
    if (!is_listed && each > 0) {
        count = (size + each - 1) / each;
    }
    const char *list = plan_find_output(plan, "out[0]") ? "out" : "result";
    dtype_set dtypes = DTYPE_BIT(plan_need_input(plan, "self")->dtype);
    for (int64_t i = 0; i < count && i <= plan->call->output_count; i++) {
        struct shape part = whole;
        int64_t left = size - i * each;
        *forms_size_along(plan, &part, dim) =
            attr_item(plan, "split_sizes", i, left < each ? left : each);
        forms_expect(plan, plan_text(plan, "%s[%" PRId64 "]", list, i),
                     unbinds ? without_dim(plan, whole, dim) : part, dtypes);
    }
}

/* Recurrent cells. */

static struct shape states_times(struct plan *plan, int64_t count) {
    struct shape shape = forms_input_shape(plan, "cx|hx|grad_hy");
    *forms_size_along(plan, &shape, -1) *= count;
    return shape;
}

static struct shape gru_gates(struct plan *plan) { return states_times(plan, 3); }

static struct shape gru_workspace(struct plan *plan) { return states_times(plan, 5); }

static struct shape gru_bias(struct plan *plan) { return without_dim(plan, gru_gates(plan), 0); }

static struct shape lstm_bias(struct plan *plan) {
    return SHAPE(input_size(plan, "workspace", -1));
}

static struct shape layer_bias(struct plan *plan) { return SHAPE(input_size(plan, "weight1", 0)); }

static struct shape states_in_time(struct plan *plan) {
    struct shape shape = forms_input_shape(plan, "input");
    *forms_size_along(plan, &shape, -1) = input_size(plan, "hx_", -1);
    return shape;
}

const struct form_rule torch_shape_rules[] = {
    {"listed", listed},
    {"range", range},
    {"identity", identity},
    {"reduced", reduced},
    {"reduced_where_listed", reduced_where_listed},
    {"extreme", extreme},
    {"pairs", pairs},
    {"losses", losses},
    {"without_classes", without_classes},
    {"sample_losses", sample_losses},
    {"top", top},
    {"left_rows", left_rows},
    {"row_pairs", row_pairs},
    {"embedded_diagonal", embedded_diagonal},
    {"product", product},
    {"summed_products", summed_products},
    {"outer_product", outer_product},
    {"queries", queries},
    {"attended", attended},
    {"attention_weights", .expect = expect_attention_weights},
    {"convolved", convolved},
    {"windowed", windowed},
    {"padded", padded},
    {"channels", channels},
    {"rows", rows},
    {"groups", groups},
    {"embedding_table", embedding_table},
    {"embedded", embedded},
    {"picked", picked},
    {"masked", masked},
    {"selected", selected},
    {"repeated", repeated},
    {"reshaped", reshaped},
    {"expanded", expanded},
    {"squeezed", squeezed},
    {"unsqueezed", unsqueezed},
    {"parts", .expect = expect_parts},
    {"gru_gates", gru_gates},
    {"gru_workspace", gru_workspace},
    {"gru_bias", gru_bias},
    {"lstm_bias", lstm_bias},
    {"layer_bias", layer_bias},
    {"states_in_time", states_in_time},
    {NULL},
};
