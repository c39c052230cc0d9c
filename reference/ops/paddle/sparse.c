/* Paddle's ops on COO and CSR tensors. An element-wise op has the formula of the dense one. A
 * gradient is that of the dense op, at the places that the input stores. */
#include "reference/ops/paddle/entries.h"
#include "reference/ops/paddle/paddle.h"
#include "reference/ops/places.h"

static dtype_set dtype_of(struct plan *plan, const char *input) {
    return DTYPE_BIT(plan_need_input(plan, input)->dtype);
}

static void require_no_repeats(struct plan *plan, struct place_list places) {
    if (entries_union(plan, places, places).count != places.count) {
        plan_unsupported(plan, "an input stores a place twice, which leaves no one right answer");
    }
}

/* Binds each operand to its values at these places. */
static void bind_operands(struct plan *plan, const struct entries *where) {
    for (const char *const *name = NAMES("x", "y", "out", "out_grad"); *name; name++) {
        if (!plan_find_input(plan, *name)) {
            continue;
        }
        struct entries operand = entries_of_input(plan, *name);
        if (shape_count(operand.shape) != shape_count(where->shape)) {
            plan_unsupported_shapes(plan);
        }
        formula_bind(plan, *name, entries_at(plan, &operand, where->places));
    }
}

static struct node *dense_formula(struct plan *plan) {
    static const char *const synonyms[][2] = {
        {"self", "x"}, {"grad_output", "out_grad"}, {"y", "factor"}, {"negative_slope", "alpha"}};
    for (int64_t i = 0; i < COUNT_OF(synonyms); i++) {
        formula_bind(plan, synonyms[i][0], formula_lookup(plan, synonyms[i][1]));
    }
    const char *name = ops_strip_in_place(plan, plan->call->name + strlen("sparse::"));
    return op_table_evaluate(plan, LAYER_PADDLE, name);
}

/* A gradient has the places of its input, or of the output where it is given only that. */
static struct entries bind_stored(struct plan *plan) {
    struct entries x = entries_of_input(plan, plan_find_input(plan, "x") ? "x" : "out");
    require_no_repeats(plan, x.places);
    bind_operands(plan, &x);
    return x;
}

static void expect_stored(struct plan *plan, struct entries *x, struct node *values,
                          dtype_set dtypes) {
    x->values = values;
    entries_expect(plan, paddle_is_gradient(plan) ? "x_grad" : "out", x, dtypes, SAME_PATTERN);
}

/* Element-wise. */

static void plan_unary(struct plan *plan) {
    struct entries x = bind_stored(plan);
    dtype_set dtypes = dtype_of(plan, plan_find_input(plan, "x") ? "x" : "out");
    if (ops_name_has(plan, "isnan")) {
        dtypes = DTYPE_BIT(DTYPE_BOOL);
    } else if (ops_name_has(plan, "abs") && !paddle_is_gradient(plan)) {
        dtypes = forms_components(dtypes);
    }
    expect_stored(plan, &x, dense_formula(plan), dtypes);
}

static void plan_quotient(struct plan *plan) {
    struct entries x = bind_stored(plan);
    if (x.values->integer) {
        plan_unsupported_rounding(plan);
    }
    expect_stored(plan, &x, formula_evaluate(plan, "x / scalar"), dtype_of(plan, "x"));
}

static void plan_cast(struct plan *plan) {
    struct entries x = bind_stored(plan);
    bool is_gradient = paddle_is_gradient(plan);
    enum dtype to = plan_need_output(plan, is_gradient ? "x_grad" : "out")->dtype;
    if (!plan_dtype_is_inexact(to) && to != plan_need_input(plan, "x")->dtype) {
        plan_unsupported(plan, "the reference lacks this op with a cast to integers");
    }
    dtype_set asked = is_gradient ? UNKNOWN_DTYPES : forms_attr_dtypes(plan, "value_dtype");
    expect_stored(plan, &x, formula_evaluate(plan, "out_grad ? x"),
                  asked ? asked : dtype_of(plan, "x"));
}

/* A quotient is not zero where both operands are. */
static void plan_binary(struct plan *plan) {
    struct entries out = entries_of_input(plan, "x");
    if (ops_name_has(plan, "divide") && out.values->integer) {
        plan_unsupported_rounding(plan);
    }
    out.places = ops_name_has(plan, "divide")
                     ? entries_everywhere(plan, out.shape)
                     : entries_union(plan, out.places, entries_of_input(plan, "y").places);
    bind_operands(plan, &out);
    out.values = dense_formula(plan);
    entries_expect(plan, "out", &out, dtype_of(plan, "x"), ANY_PATTERN);
}

/* Kernels differ on whether they also give the gradient at places that the input does not store. */
static void plan_binary_gradient(struct plan *plan) {
    for (const char *const *name = NAMES("x", "y"); *name; name++) {
        const char *output = plan_text(plan, "%s_grad", *name);
        struct entries grad = entries_of_input(plan, *name);
        if (!plan_find_output(plan, output)) {
            continue;
        }
        grad.places = entries_union(plan, grad.places, entries_output_places(plan, output));
        bind_operands(plan, &grad);
        struct node *of_x = dense_formula(plan);
        grad.values = strcmp(*name, "x") == 0 ? of_x : formula_need(plan, "dy");
        entries_expect(plan, output, &grad, dtype_of(plan, *name), ANY_PATTERN);
    }
}

/* Conversions. */

static void plan_conversion(struct plan *plan) {
    const char *input = paddle_is_gradient(plan) ? "out_grad" : "x";
    struct entries x = entries_of_input(plan, input);
    entries_expect(plan, paddle_is_gradient(plan) ? "x_grad" : "out", &x, dtype_of(plan, input),
                   ops_name_has(plan, "coalesce") ? SORTED_PATTERN : ANY_PATTERN);
}

static void plan_to_dense_gradient(struct plan *plan) {
    struct entries x = bind_stored(plan);
    expect_stored(plan, &x, formula_need(plan, "out_grad"), dtype_of(plan, "out_grad"));
}

static void plan_values(struct plan *plan) {
    struct entries x = entries_of_input(plan, "x");
    if (paddle_is_gradient(plan)) {
        expect_stored(plan, &x, node_flatten(plan, formula_need(plan, "out_grad")),
                      dtype_of(plan, "out_grad"));
        return;
    }
    const struct tensor *values = plan_need_input(plan, plan_part_name(plan, "x", "values"));
    forms_expect(plan, "out", shape_of(plan, values), dtype_of(plan, "x"));
    formula_expect(plan, "out", x.values);
}

static void plan_creation(struct plan *plan) {
    struct entries x =
        entries_of_parts(plan, ops_attr_shape(plan, "shape"), plan_need_input(plan, "indices"),
                         plan_need_input(plan, "values"));
    expect_stored(plan, &x, x.values, dtype_of(plan, "values"));
}

static void plan_creation_gradient(struct plan *plan) {
    struct entries grad = entries_of_input(plan, "out_grad");
    struct entries stored = entries_of_parts(plan, grad.shape, plan_need_input(plan, "indices"),
                                             plan_need_output(plan, "values_grad"));
    forms_expect(plan, "values_grad", UNKNOWN_SHAPE, dtype_of(plan, "out_grad"));
    formula_expect(plan, "values_grad", entries_at(plan, &grad, stored.places));
}

static void plan_mask(struct plan *plan) {
    struct entries mask = entries_of_input(plan, "mask");
    require_no_repeats(plan, mask.places);
    bind_operands(plan, &mask);
    expect_stored(plan, &mask, formula_evaluate(plan, "out_grad ? x"), dtype_of(plan, "x"));
}

/* Moving and adding up. */

static int64_t index_along(struct shape shape, int dim, int64_t place) {
    return place / shape_span(shape, dim + 1, shape.ndim) % shape.sizes[dim];
}

/* The same values, with the dims in this order. Those that it leaves out are summed over. */
static struct entries with_dims(struct plan *plan, struct entries x, struct shape order) {
    struct entries moved = {.places = entries_allocate(plan, x.places.count), .values = x.values};
    for (int i = 0; i < order.ndim; i++) {
        int dim = shape_wrap_dim(plan, x.shape.ndim, order.sizes[i]);
        int64_t size = *forms_size_along(plan, &x.shape, dim);
        shape_add(plan, &moved.shape, size);
        entries_require_countable(plan, moved.shape);
        for (int64_t k = 0; k < x.places.count; k++) {
            moved.places.items[k] =
                moved.places.items[k] * size + index_along(x.shape, dim, x.places.items[k]);
        }
    }
    return moved;
}

static struct entries without_dims(struct plan *plan, struct entries x, unsigned dims) {
    struct shape kept = {0};
    for (int dim = 0; dim < x.shape.ndim; dim++) {
        if (!(dims >> dim & 1)) {
            shape_add(plan, &kept, dim);
        }
    }
    return with_dims(plan, x, kept);
}

/* Expects `moved`, or takes each entry's gradient from where it went. */
static void expect_moved(struct plan *plan, struct entries *x, const struct entries *moved,
                         dtype_set dtypes) {
    if (!paddle_is_gradient(plan)) {
        entries_expect(plan, "out", moved, dtypes, SAME_PATTERN);
        return;
    }
    struct entries grad = entries_of_input(plan, "out_grad");
    require_no_repeats(plan, x->places);
    x->values = entries_at(plan, &grad, moved->places);
    entries_expect(plan, "x_grad", x, dtypes, ANY_PATTERN);
}

static void plan_transpose(struct plan *plan) {
    bool is_gradient = paddle_is_gradient(plan);
    const char *input = is_gradient ? "out_grad" : "x";
    struct shape perm = ops_attr_shape(plan, "perm");
    struct shape order = perm;
    for (int i = 0; is_gradient && i < perm.ndim; i++) {
        order.sizes[shape_wrap_dim(plan, perm.ndim, perm.sizes[i])] = i;
    }
    struct entries moved = with_dims(plan, entries_of_input(plan, input), order);
    expect_stored(plan, &moved, moved.values, dtype_of(plan, input));
}

static void plan_reshape(struct plan *plan) {
    struct entries x = entries_of_input(plan, "x");
    struct entries moved = x;
    if (!paddle_is_gradient(plan)) {
        moved.shape = paddle_reshaped(plan, x.shape);
    }
    expect_moved(plan, &x, &moved, dtype_of(plan, "x"));
}

static void plan_slice(struct plan *plan) {
    struct entries x = entries_of_input(plan, "x");
    struct entries moved = {x.shape, entries_allocate(plan, x.places.count), x.values};
    int64_t starts[MAX_DIMS] = {0};
    for (int64_t i = 0; i < attr_length(plan, "axes"); i++) {
        int dim = shape_wrap_dim(plan, x.shape.ndim, attr_item(plan, "axes", i, 0));
        struct slice slice = paddle_slice(plan, i, x.shape.sizes[dim]);
        starts[dim] = slice.start;
        moved.shape.sizes[dim] = slice.count;
    }
    for (int64_t k = 0; k < x.places.count; k++) {
        int64_t place = 0;
        for (int dim = 0; dim < x.shape.ndim && place != SKIPPED; dim++) {
            int64_t size = moved.shape.sizes[dim];
            int64_t index = index_along(x.shape, dim, x.places.items[k]) - starts[dim];
            place = index >= 0 && index < size ? place * size + index : SKIPPED;
        }
        moved.places.items[k] = place;
    }
    expect_moved(plan, &x, &moved, dtype_of(plan, "x"));
}

static bool differ_only_in_ones(struct plan *plan, struct shape a, struct shape b) {
    a = forms_squeeze(plan, a, ops_dim_range(0, a.ndim));
    b = forms_squeeze(plan, b, ops_dim_range(0, b.ndim));
    return a.ndim == b.ndim && memcmp(a.sizes, b.sizes, a.ndim * sizeof *a.sizes) == 0;
}

/* A format's least number of dims decides which of size 1 remain, and its rows which are stored. */
static void plan_sum(struct plan *plan) {
    struct entries x = entries_of_input(plan, "x");
    struct entries sums = without_dims(plan, x, ops_attr_dims(plan, "axis", x.shape.ndim));
    if (paddle_is_gradient(plan)) {
        expect_moved(plan, &x, &sums, dtype_of(plan, "x"));
        return;
    }
    struct shape got = ops_output_shape(plan, "out");
    if (differ_only_in_ones(plan, got, sums.shape)) {
        sums.shape = got;
    }
    dtype_set asked = forms_attr_dtypes(plan, "dtype");
    dtype_set own = dtype_of(plan, "x") | (x.values->integer ? DTYPE_BIT(DTYPE_INT64) : 0);
    if (asked && !plan_dtype_is_inexact(plan_need_output(plan, "out")->dtype) &&
        !x.values->integer) {
        plan_unsupported_rounding(plan);
    }
    entries_expect(plan, "out", &sums, asked ? asked : own, ANY_PATTERN);
}

/* For each entry, the reduction of those in its row. */
static struct node *over_row(struct plan *plan, struct place_list rows, const char *terms,
                             enum reducer reducer) {
    struct place_list sorted = entries_union(plan, rows, rows);
    struct node *ranks = entries_ranks(plan, sorted, rows);
    struct node *values = formula_evaluate(plan, terms);
    return node_take(plan, places_reduce(plan, values, ranks, SHAPE(sorted.count), reducer), ranks);
}

/* What is not stored counts as minus infinity. */
static void plan_softmax(struct plan *plan) {
    struct entries x = bind_stored(plan);
    int axis = shape_wrap_dim(plan, x.shape.ndim, attr_need_integer(plan, "axis"));
    struct place_list rows = without_dims(plan, x, 1U << axis).places;
    if (paddle_is_gradient(plan)) {
        struct node *sums = over_row(plan, rows, "out_grad * out", REDUCE_SUM);
        expect_stored(plan, &x, EVALUATE(plan, "out * (out_grad - a)", sums),
                      dtype_of(plan, "out"));
        return;
    }
    formula_bind(
        plan, "e",
        EVALUATE(plan, "within(exp(x - a), underflow)", over_row(plan, rows, "x", REDUCE_MAX)));
    expect_stored(plan, &x, EVALUATE(plan, "e / a", over_row(plan, rows, "e", REDUCE_SUM)),
                  dtype_of(plan, "x"));
}

#define WITH_GRADIENT(name) "sparse::" #name " sparse::" #name "_grad"

static const struct op_row rows[] = {
    {"sparse::abs sparse::asin sparse::asinh sparse::atan "
     "sparse::atanh sparse::expm1 sparse::isnan sparse::leaky_relu sparse::log1p sparse::pow "
     "sparse::relu sparse::relu6 sparse::sin sparse::sinh sparse::sqrt sparse::square sparse::tan "
     "sparse::tanh",
     plan_unary},
    {"sparse::abs_grad sparse::asin_grad sparse::asinh_grad "
     "sparse::atan_grad sparse::atanh_grad sparse::expm1_grad sparse::leaky_relu_grad "
     "sparse::log1p_grad sparse::pow_grad sparse::relu_grad sparse::relu6_grad sparse::sin_grad "
     "sparse::sinh_grad sparse::sqrt_grad sparse::square_grad sparse::tan_grad sparse::tanh_grad",
     plan_unary},
    {"sparse::scale", plan_unary, NULL, "bias_after_scale=true"},
    {"sparse::divide_scalar", plan_quotient},
    {WITH_GRADIENT(cast), plan_cast, .ignored = "index_dtype value_dtype"},
    {"sparse::add sparse::subtract sparse::multiply sparse::divide", plan_binary},
    {"sparse::add_grad sparse::subtract_grad sparse::multiply_grad sparse::divide_grad",
     plan_binary_gradient},
    {"sparse::to_dense sparse::to_sparse_csr sparse::coalesce", plan_conversion},
    {WITH_GRADIENT(to_sparse_coo), plan_conversion, .ignored = "sparse_dim"},
    {"sparse::to_dense_grad", plan_to_dense_gradient},
    {WITH_GRADIENT(values), plan_values},
    {"sparse::sparse_coo_tensor", plan_creation},
    {"sparse::sparse_coo_tensor_grad", plan_creation_gradient},
    {WITH_GRADIENT(mask_as), plan_mask},
    {WITH_GRADIENT(transpose), plan_transpose},
    {WITH_GRADIENT(reshape), plan_reshape},
    {WITH_GRADIENT(slice), plan_slice},
    {WITH_GRADIENT(sum), plan_sum},
    {WITH_GRADIENT(softmax), plan_softmax},
};

const struct op_group paddle_sparse_ops = {"Sparse tensors", ROWS(rows), paddle_start_elements,
                                           .forms = "", .operands = OPERANDS_SPARSE};
