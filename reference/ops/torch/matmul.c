#include "reference/graph/stage.h"
#include "reference/ops/torch/products.h"

/* PyTorch uses TF32 in matrix products only on request, which the op's `impl` then shows. */
static void allow_tf32(struct plan *plan) {
    if (plan->call->impl && strstr(plan->call->impl, "tf32")) {
        ops_narrow_factors(plan, TF32_DIGITS);
    }
}

/* With beta = 0, `self` is not read: a NaN in it must not come through. */
void torch_bind_addend(struct plan *plan, int64_t terms) {
    bool has_fractions =
        json_is_real(plan_find_attr(plan, "alpha")) || json_is_real(plan_find_attr(plan, "beta"));
    if (has_fractions && !plan_dtype_is_inexact(plan_need_output(plan, "result")->dtype)) {
        plan_unsupported_rounding(plan);
    }
    bool is_unread =
        !json_is_object(plan_find_attr(plan, "beta")) && attr_number(plan, "beta", 1) == 0;
    struct node *addend = formula_evaluate(plan, is_unread ? "0" : "narrow(narrow(beta) * self)");
    formula_bind(plan, "addend", ops_accumulated_onto(plan, addend, terms + 1));
    struct node *alpha = formula_need(plan, "alpha");
    if (plan_dtype_is_inexact(plan_need_output(plan, "result")->dtype)) {
        formula_bind(plan, "alpha",
                     node_convert(plan, FUNCTION_MAY_ROUND, alpha, plan->state.narrowest));
    }
    plan_ignore(plan, "self");
}

static void bind_addend(struct plan *plan) {
    torch_bind_addend(plan,
                      node_size_along(plan, formula_evaluate(plan, "mat1 ? batch1 ? mat ? 0"), -1));
}

/* Kernels add each batch's product into the result, in the result's type. */
static void plan_addbmm(struct plan *plan) {
    bind_addend(plan);
    struct node *products = formula_evaluate(plan, "narrow(alpha * (batch1 @ batch2))");
    ops_round_each_step(plan);
    struct node *total = formula_need(plan, "addend");
    for (int64_t i = 0; i < node_size_along(plan, products, 0); i++) {
        total = EVALUATE(plan, "a + b", total, node_slice(plan, products, 0, i, 1, 1));
    }
    formula_expect(plan, "result", total);
}

/* Links each index of a dim to its group, as `via`. `offs` holds the groups' ends. */
static struct links group_links(struct plan *plan, int64_t size) {
    struct node *offsets = formula_need(plan, "offs");
    const struct bounded_value *ends = node_values(plan, offsets);
    struct links links = links_start(plan, size, size);
    for (int64_t group = 0, i = 0; group < shape_count(offsets->shape); group++) {
        for (; i < size && (double)i < ends[group].number; i++) {
            links_add(plan, &links, i, i, group);
        }
    }
    return links;
}

/* Each group of the matrix's rows meets its own of the `experts`. Rows of no group are not written.
 */
static struct node *grouped_rows(struct plan *plan, struct node *matrix, struct node *experts) {
    struct links links = group_links(plan, node_size_along(plan, matrix, 0));
    struct stencil stencil = {.a = node_unsqueeze(plan, matrix, 0),
                              .b = node_permute(plan, experts, SHAPE(2, 0, 1)),
                              .tap_dims = 1,
                              .links = {links},
                              .reducer = REDUCE_SUM};
    return EVALUATE(plan, "transposed(where(b, a, c))", node_stencil(plan, stencil),
                    ops_link_counts(plan, links), node_undetermined(plan));
}

/* Each group of the inner dim gives a product of its own. */
static struct node *grouped_terms(struct plan *plan, struct node *a, struct node *b) {
    struct links links = group_links(plan, node_size_along(plan, a, 1));
    links.outputs = shape_count(formula_need(plan, "offs")->shape);
    for (struct link *link = links.items; link < links.items + links.count; link++) {
        *link = (struct link){.to = link->via, .from = link->from, .via = link->from};
    }
    struct stencil stencil = {
        .a = node_unsqueeze(plan, node_unsqueeze(plan, a, 1), -1),
        .b = node_unsqueeze(plan, node_unsqueeze(plan, node_transpose(plan, b, 0, 1), 0), -1),
        .tap_dims = 1,
        .links = {links},
        .reducer = REDUCE_SUM};
    return node_permute(plan, node_stencil(plan, stencil), SHAPE(2, 0, 1));
}

static void plan_grouped(struct plan *plan) {
    struct node *a = formula_need(plan, "self");
    struct node *b = formula_need(plan, "mat2");
    struct node *product = NULL;
    if (a->shape.ndim == 2) {
        product = b->shape.ndim == 2 ? grouped_terms(plan, a, b) : grouped_rows(plan, a, b);
    } else if (b->shape.ndim == 2) {
        product = node_transpose(
            plan,
            grouped_rows(plan, node_transpose(plan, b, 0, 1), node_transpose(plan, a, -1, -2)), 0,
            1);
    } else {
        product = node_matmul(plan, a, b);
    }
    formula_expect(plan, "result", product);
}

/* A scale is one number, or one for each row of `self` and each column of `mat2`. */
static void require_plain_scales(struct plan *plan) {
    if (plan->options->ran_on_gpu) {
        plan_unsupported(plan, "a GPU adds float8 products in a precision that it does not state");
    }
    if (node_size_along(plan, formula_need(plan, "scale_a"), -1) != 1 ||
        plan_need_input(plan, "scale_a")->dtype != DTYPE_FLOAT32) {
        plan_unsupported(plan, "the reference lacks this op with a scale for each block");
    }
}

static void plan_trilinear(struct plan *plan) {
    struct node *terms = node_integer(plan, 1);
    for (int i = 1; i <= 3; i++) {
        struct node *x = formula_need(plan, plan_text(plan, "i%d", i));
        const char *added = plan_text(plan, "expand%d", i);
        int ndim = x->shape.ndim + (int)attr_length(plan, added);
        unsigned dims = attr_length(plan, added) ? ops_attr_dims(plan, added, ndim) : 0;
        for (int dim = 0; dim < ndim; dim++) {
            if (dims >> dim & 1) {
                x = node_unsqueeze(plan, x, dim);
            }
        }
        terms = EVALUATE(plan, "narrow(a * b)", terms, x);
    }
    unsigned summed =
        attr_length(plan, "sumdim") ? ops_attr_dims(plan, "sumdim", terms->shape.ndim) : 0;
    struct node *sums =
        node_spilled(plan, node_reduce(plan, terms, terms->shape, summed, REDUCE_SUM));
    formula_expect(plan, "result",
                   node_reshape(plan, sums, forms_reduce(plan, terms->shape, summed, false)));
}

static const struct op_row rows[] = {
    {"mm bmm", NULL, "self @ mat2"},
    {"_int_mm", NULL, "self @ mat2", .forms = "product int32"},
    {"mv", NULL, "self @ column(vec)"},
    {"dot", NULL, "self @ column(tensor)", .forms = "scalar self"},
    {"vdot", NULL, "conj(self) @ column(other)", .forms = "scalar self"},
    {"addmm", bind_addend, "addend + narrow(alpha * (mat1 @ mat2))"},
    {"baddbmm", bind_addend, "addend + narrow(alpha * (batch1 @ batch2))"},
    {"addbmm", plan_addbmm, .forms = "summed_products batch1"},
    {"addmv", bind_addend, "addend + narrow(alpha * (vec @ transposed(mat)))"},
    {"addr", bind_addend, "addend + narrow(narrow(alpha * column(vec1)) * vec2)",
     .forms = "outer_product outer_dtypes"},
    {"_addmm_activation", bind_addend,
     "y = narrow(addend + narrow(alpha * (mat1 @ mat2))); max(y, 0)", "use_gelu=false"},
    {"_grouped_mm", plan_grouped, .forms = "formula asked|self"},
    {"_scaled_mm", require_plain_scales,
     "within(self @ mat2, 2 * (abs(self) @ abs(mat2))) * scale_a * scale_b + (bias ? 0)",
     .ignored = "use_fast_accum", .forms = "product asked|self"},
    {"_weight_int8pack_mm", NULL, "self @ transposed(narrow(mat2 * column(scales)))",
     .forms = "formula self"},
    {"_trilinear", plan_trilinear, .ignored = "unroll_dim", .forms = "formula i1"},
};

const struct op_group torch_matmul_ops = {"Matrix products", ROWS(rows), .start = allow_tf32,
                                          .forms = "product asked|mat2|batch2|vec"};
