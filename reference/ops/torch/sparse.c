/* Ops with a sparse input or output, in any of PyTorch's five layouts. */
#include "reference/ops/sparse.h"

#include "reference/graph/stage.h"
#include "reference/ops/torch/products.h"

/* Kernels may convert entries one by one, and not their sum. Between floats that only rounds. */
static bool conversion_matters(enum dtype from, enum dtype to) {
    return from != to && !(plan_dtype_is_inexact(from) && plan_dtype_is_inexact(to));
}

static void bind_if_sparse(struct plan *plan, const char *name) {
    if (!sparse_is_input(plan, name)) {
        return;
    }
    struct sparse entries = sparse_input(plan, name);
    enum dtype dtype = plan_need_input(plan, name)->dtype;
    struct node *x = formula_as_stored(plan, sparse_to_dense(plan, entries), dtype);
    if (conversion_matters(dtype, plan_need_output(plan, "result")->dtype)) {
        x = EVALUATE(plan, "where(b > 1, NO_ANSWER, a)", x, sparse_entry_counts(plan, entries));
    }
    enum dtype type = plan->state.operand_type;
    formula_bind(plan, name,
                 type == DTYPE_UNKNOWN ? x : node_convert(plan, FUNCTION_MAY_ROUND, x, type));
}

static void bind_source(struct plan *plan) { bind_if_sparse(plan, "self"); }

/* Zero times infinity is NaN, but not where that zero is not stored. */
static void bind_operands(struct plan *plan) {
    ops_promote_operands(plan);
    ops_round_each_step(plan);
    bind_if_sparse(plan, "self");
    bind_if_sparse(plan, "other");
    if (ops_name_has(plan, "mul")) {
        ops_require_finite(plan, formula_evaluate(plan, "abs(self) + abs(other)"));
    }
    ops_require_finite(plan, formula_evaluate(plan, "alpha ? 1"));
}

/* Its entries must also be sorted, and each at a place of its own. */
static void plan_coalesce(struct plan *plan) {
    bind_source(plan);
    struct node *places = sparse_output(plan, "result").places;
    const struct bounded_value *got = node_values(plan, places);
    for (int64_t i = 1; i < shape_count(places->shape); i++) {
        if (got[i].number <= got[i - 1].number) {
            forms_note_mismatch(plan, "result", "has indices that are not in order, or repeat");
        }
    }
}

static void plan_assembly(struct plan *plan) {
    plan_need_output(plan, "result.indices()");
    plan_ignore(plan, "result");
    formula_expect(plan, "result.indices()", formula_need(plan, "indices"));
    formula_expect(plan, "result.values()", formula_need(plan, "values"));
}

static void bind_mask(struct plan *plan) {
    bind_source(plan);
    formula_bind(plan, "entries", sparse_entry_counts(plan, sparse_input(plan, "mask")));
}

static struct node *dense_factor(struct plan *plan, const char *name) {
    bind_if_sparse(plan, name);
    struct node *x = formula_need(plan, name);
    ops_require_finite(plan, x);
    return x;
}

static struct sparse sparse_factor(struct plan *plan, const char *name) {
    struct sparse x = sparse_input(plan, name);
    ops_require_finite(plan, x.values);
    return x;
}

static struct node *product_of(struct plan *plan, const char *left, const char *right) {
    if (sparse_is_input(plan, left)) {
        struct sparse a = sparse_factor(plan, left);
        struct node *b = dense_factor(plan, right);
        if (b->shape.ndim == 1) {
            return node_flatten(plan, sparse_matmul(plan, a, node_unsqueeze(plan, b, -1)));
        }
        return sparse_matmul(plan, a, b);
    }
    struct node *a = dense_factor(plan, left);
    if (!sparse_is_input(plan, right)) {
        return node_matmul(plan, a, dense_factor(plan, right));
    }
    struct sparse b = sparse_transposed(plan, sparse_factor(plan, right));
    return node_transpose(plan, sparse_matmul(plan, b, node_transpose(plan, a, -1, -2)), -1, -2);
}

static const char *first_input(struct plan *plan, const char *const *names) {
    while (names[1] && !plan_find_input(plan, *names)) {
        names++;
    }
    return *names;
}

static void bind_product(struct plan *plan) {
    const char *left = first_input(plan, NAMES("mat1", "mat", "self"));
    const char *right = first_input(plan, NAMES("mat2", "vec", "other"));
    enum dtype dtype = plan_need_input(plan, left)->dtype;
    if (dtype != plan_need_input(plan, right)->dtype) {
        plan_unsupported(plan, "its factors differ in type, which leaves no one right answer");
    }
    forms_expect(plan, "result", UNKNOWN_SHAPE, DTYPE_BIT(dtype));
    formula_bind(plan, "product", product_of(plan, left, right));
}

static int64_t inner_size(struct plan *plan) {
    struct shape left = forms_input_shape(plan, "mat1|mat");
    return *forms_size_along(plan, &left, -1);
}

static void bind_product_and_addend(struct plan *plan) {
    bind_product(plan);
    bind_if_sparse(plan, "self");
    torch_bind_addend(plan, inner_size(plan));
}

/* The result keeps the indices of `self`, so nothing here is as large as the whole product. */
static void plan_sampled(struct plan *plan) {
    struct sparse pattern = sparse_input(plan, "self");
    struct sparse got = sparse_output(plan, "result");
    const char *name = plan_find_output(plan, "result")->name;
    formula_bind(plan, "self", node_flatten(plan, pattern.values));
    torch_bind_addend(plan, inner_size(plan));
    struct node *products = sparse_sampled_matmul(plan, pattern, formula_need(plan, "mat1"),
                                                  formula_need(plan, "mat2"));
    formula_expect(plan, plan_part_name(plan, name, "values"),
                   EVALUATE(plan, "addend + narrow(alpha * a)", products));
    formula_expect_derived(plan, name, "the places of its entries", got.places, pattern.places);
}

static void expect_result(struct plan *plan, struct node *value) {
    sparse_expect(plan, "result", value);
}

static const struct op_row rows[] = {
    {"_to_dense _to_copy clone _to_sparse _to_sparse_csr _to_sparse_csc _to_sparse_bsr "
     "_to_sparse_bsc",
     bind_source, "self", .ignored = "masked_grad sparse_dim dense_dim blocksize",
     .forms = "self asked|self"},
    {"_sparse_coo_tensor_with_dims_and_tensors", plan_assembly,
     .ignored = "sparse_dim dense_dim size is_coalesced",
     .forms = "listed values; result.indices()?: indices; result.values()?: values"},
    {"_coalesce", plan_coalesce, "self", .forms = "self"},
    /* Versions differ on a mask that names a place twice. */
    {"sparse_mask", bind_mask, "where(entries > 1, NO_ANSWER, where(entries, self, 0))",
     .forms = "self"},
    {"add", bind_operands, .like = "add"},
    {"sub", bind_operands, .like = "sub"},
    {"mul", bind_operands, .like = "mul"},
    {"neg", bind_operands, .like = "neg"},
    {"mm bmm mv hspmm _sparse_sparse_matmul", bind_product, "product", .forms = "product"},
    {"addmm _sparse_addmm sspaddmm addmv", bind_product_and_addend,
     "addend + narrow(alpha * product)", .forms = "product"},
    {"sparse_sampled_addmm", plan_sampled, .forms = "product self"},
};

const struct op_group torch_sparse_ops = {"Sparse tensors", ROWS(rows), .finish = expect_result,
                                          .forms = "broadcast promoted",
                                          .operands = OPERANDS_SPARSE};
