/* Factorisations and solvers. */
#include "reference/ops/order.h"
#include "reference/ops/residual.h"

/* LAPACK promises nothing for a matrix with a NaN or an infinity. */
static struct node *need_finite(struct plan *plan, const char *text) {
    struct node *x = formula_evaluate(plan, text);
    ops_require_finite(plan, x);
    return x;
}

static void bind_output(struct plan *plan, const char *name, const char *output) {
    formula_bind(plan, name, ops_output_node(plan, output));
}

static bool has_values(struct plan *plan, const char *output) {
    const struct operand *found = plan_find_output(plan, output);
    return found && tensor_count(&found->tensor) > 0;
}

static void expect_solution(struct plan *plan, const char *output, const char *a, const char *sizes,
                            const char *b, bool is_left) {
    residual_expect_solution(plan, output, need_finite(plan, a), formula_evaluate(plan, sizes),
                             need_finite(plan, b), is_left);
}

/* Cholesky. */

/* Binds L, the lower factor. */
static void bind_cholesky(struct plan *plan, struct node *factor) {
    bool is_upper = attr_need_integer(plan, "upper");
    factor = residual_triangle(plan, factor, is_upper, false);
    formula_bind(plan, "L", is_upper ? EVALUATE(plan, "adjoint(a)", factor) : factor);
}

/* From one triangle. */
static struct node *hermitian(struct plan *plan, struct node *x, bool is_upper) {
    x = residual_mirrored(plan, x, is_upper, true);
    ops_require_finite(plan, x);
    return x;
}

static void plan_cholesky(struct plan *plan) {
    struct node *got = ops_output_node(plan, "result0");
    bool is_upper = attr_need_integer(plan, "upper");
    formula_bind(plan, "A", hermitian(plan, formula_need(plan, "self"), is_upper));
    bind_cholesky(plan, got);
    /* A kernel that stops leaves the pivot at which it did, and says so in `info`. */
    if (has_values(plan, "info") && ops_largest(plan, ops_output_node(plan, "info")) > 0 &&
        ops_largest(plan, EVALUATE(plan, "1 - (real(a) > 0)", residual_diagonal(plan, got))) > 0) {
        plan_unsupported(plan, "its matrix is not positive definite, which leaves no right answer");
    }
    int64_t order = node_size_along(plan, got, -1);
    formula_expect(plan, "result0",
                   EVALUATE(plan, "where(b, abs(real(a)), a)",
                            residual_triangle(plan, got, is_upper, false),
                            residual_identity(plan, order, order)));
    formula_expect(plan, "info", node_integer(plan, 0));
    residual_expect(plan, "result0", "L @ adjoint(L)", "A", "abs(L) @ abs(adjoint(L))");
}

static void plan_cholesky_solve(struct plan *plan) {
    bool inverts = ops_name_has(plan, "inverse");
    struct node *factor = formula_need(plan, inverts ? "self" : "input2");
    int64_t order = node_size_along(plan, factor, -1);
    bind_cholesky(plan, factor);
    residual_require_regular(plan, factor);
    formula_bind(plan, "B",
                 inverts ? residual_identity(plan, order, order) : formula_need(plan, "self"));
    expect_solution(plan, "result", "L @ adjoint(L)", "abs(L) @ abs(adjoint(L))", "B", true);
}

/* LU. */

static void expect_lu(struct plan *plan, const char *outputs) {
    residual_expect(plan, outputs, "P @ L @ U", "A", "abs(L) @ abs(U)");
}

/* Binds P, L and U from the outputs LU and `pivots`, and the `parity` of the swaps. */
static void bind_packed_lu(struct plan *plan) {
    need_finite(plan, "A");
    struct node *packed = ops_output_node(plan, "LU");
    struct node *got = ops_output_node(plan, "pivots");
    struct node *own = EVALUATE(plan, "a + 1", node_indices_along(plan, got->shape, -1));
    struct node *pivots =
        attr_integer(plan, "pivot", 1)
            ? EVALUATE(plan, "clamp(a, b, c)", got, own,
                       node_integer(plan, (double)node_size_along(plan, packed, -2)))
            : node_broadcast(plan, own, got->shape);
    formula_expect(plan, "pivots", pivots);
    residual_bind_lu(plan, packed, pivots);
    formula_bind(plan, "diagonal", residual_diagonal(plan, packed));
    formula_expect(plan, "info",
                   residual_first_flag(plan, formula_evaluate(plan, "diagonal == 0")));
    formula_bind(plan, "parity", EVALUATE(plan, "prod(where(a == b, 1, -1))", pivots, own));
}

static void plan_lu_factor(struct plan *plan) {
    bind_packed_lu(plan);
    expect_lu(plan, "LU");
}

/* To save a copy, these may factor the transpose of a row-major matrix. */
static void plan_lu_of_either(struct plan *plan) {
    bind_packed_lu(plan);
    struct node *a = formula_need(plan, "A");
    struct node *product = node_loadable(plan, formula_evaluate(plan, "P @ L @ U"));
    if (ops_largest(plan, EVALUATE(plan, "abs(a - transposed(b))", product, a)) <
        ops_largest(plan, EVALUATE(plan, "abs(a - b)", product, a))) {
        formula_evaluate(plan, "A = transposed(A); sizes = transposed(P @ abs(L) @ abs(U))");
    } else {
        formula_evaluate(plan, "sizes = P @ abs(L) @ abs(U)");
    }
    expect_lu(plan, "LU");
    formula_bind(plan, "A", a);
}

static void plan_solve(struct plan *plan) {
    plan_lu_of_either(plan);
    residual_require_regular(plan, formula_need(plan, "U"));
    expect_solution(plan, "result", "A", "sizes", "B", attr_need_integer(plan, "left"));
}

static void plan_lu(struct plan *plan) {
    need_finite(plan, "A");
    formula_bind(plan, "L", residual_triangle(plan, ops_output_node(plan, "L"), false, true));
    formula_bind(plan, "U", residual_triangle(plan, ops_output_node(plan, "U"), true, false));
    formula_evaluate(plan, "L := L; U := U");
    if (attr_need_integer(plan, "pivot")) {
        residual_expect_orthonormal(plan, "P", true);
        formula_evaluate(plan, "P := P != 0");
    } else {
        int64_t order = node_size_along(plan, formula_need(plan, "A"), -2);
        formula_bind(plan, "P", residual_identity(plan, order, order));
    }
    expect_lu(plan, "L U");
}

static void plan_lu_unpack(struct plan *plan) {
    residual_bind_lu(plan, formula_need(plan, "LU_data"),
                     attr_need_integer(plan, "unpack_pivots") ? formula_need(plan, "LU_pivots")
                                                              : NULL);
    formula_expect(plan, "P", formula_lookup(plan, "P"));
}

static void plan_lu_solve(struct plan *plan) {
    residual_bind_lu(plan, formula_need(plan, "LU"), formula_need(plan, "pivots"));
    residual_require_regular(plan, formula_need(plan, "U"));
    formula_evaluate(plan, "A = P @ L @ U; sizes = P @ abs(L) @ abs(U)");
    if (attr_need_integer(plan, "adjoint")) {
        formula_evaluate(plan, "A = adjoint(A); sizes = transposed(sizes)");
    }
    expect_solution(plan, "result", "A", "sizes", "B", attr_need_integer(plan, "left"));
}

static void plan_inverse(struct plan *plan) {
    int64_t order = node_size_along(plan, formula_need(plan, "A"), -1);
    if (ops_largest(plan, ops_output_node(plan, "info")) > 0 &&
        !ops_is_finite(plan, ops_output_node(plan, "inverse"))) {
        residual_unsupported_singular(plan);
    }
    formula_bind(plan, "I", residual_identity(plan, order, order));
    formula_expect(plan, "info", node_integer(plan, 0));
    expect_solution(plan, "inverse", "A", "abs(A)", "I", true);
}

static void plan_triangular_solve(struct plan *plan) {
    bool is_old = !ops_name_has(plan, "linalg");
    struct node *a = formula_need(plan, is_old ? "A" : "self");
    if (is_old) {
        formula_expect(plan, "result1", a);
    }
    a = residual_triangle(plan, a, attr_need_integer(plan, "upper"),
                          attr_need_integer(plan, "unitriangular"));
    residual_require_regular(plan, a);
    formula_bind(plan, "A",
                 attr_integer(plan, "transpose", 0) ? node_transpose(plan, a, -1, -2) : a);
    expect_solution(plan, "result0", "A", "abs(A)", is_old ? "self" : "B",
                    attr_integer(plan, "left", 1));
}

/* LDL. */

#define LDL_SIZES "abs(L) @ abs(D) @ abs(transposed(L))"

static const char *ldl_product(bool is_hermitian) {
    return is_hermitian ? "L @ D @ adjoint(L)" : "L @ D @ transposed(L)";
}

static void plan_ldl_factor(struct plan *plan) {
    bool is_hermitian = attr_need_integer(plan, "hermitian");
    struct node *packed = ops_output_node(plan, "LD");
    formula_bind(plan, "A",
                 residual_mirrored(plan, formula_need(plan, "self"), false, is_hermitian));
    need_finite(plan, "A");
    if (!residual_bind_ldl(plan, packed, ops_output_node(plan, "pivots"), is_hermitian)) {
        forms_note_mismatch(plan, "pivots", "are not valid");
        return;
    }
    formula_expect(plan, "LD", residual_triangle(plan, packed, false, false));
    formula_expect(plan, "info", residual_first_flag(plan, formula_need(plan, "is_zero_pivot")));
    residual_expect(plan, "pivots LD", ldl_product(is_hermitian), "A", LDL_SIZES);
}

static void plan_ldl_solve(struct plan *plan) {
    bool is_hermitian = attr_need_integer(plan, "hermitian");
    if (!residual_bind_ldl(plan, formula_need(plan, "LD"), formula_need(plan, "pivots"),
                           is_hermitian)) {
        plan_unsupported(plan, "an index is out of range");
    }
    if (ops_largest(plan, formula_need(plan, "is_zero_pivot")) > 0) {
        residual_unsupported_singular(plan);
    }
    expect_solution(plan, "result", ldl_product(is_hermitian), LDL_SIZES, "B", true);
}

/* QR. */

static void plan_qr(struct plan *plan) {
    need_finite(plan, "A");
    formula_bind(plan, "R", residual_triangle(plan, ops_output_node(plan, "R"), true, false));
    formula_evaluate(plan, "R := R");
    if (strcmp(attr_text(plan, "mode", ""), "r") == 0) {
        residual_expect(plan, "R", "adjoint(R) @ R", "adjoint(A) @ A", "abs(adjoint(A)) @ abs(A)");
        return;
    }
    residual_expect_orthonormal(plan, "Q", true);
    residual_expect(plan, "Q R", "Q @ R", "A", "abs(Q) @ abs(R)");
}

static void plan_geqrf(struct plan *plan) {
    struct node *packed = ops_output_node(plan, "result0");
    struct node *factors = ops_output_node(plan, "result1");
    formula_bind(plan, "R", residual_triangle(plan, packed, true, false));
    formula_bind(plan, "QR",
                 residual_reflect(plan, packed, factors, formula_need(plan, "R"), false));
    need_finite(plan, "self");
    residual_expect(plan, "result0 result1", "QR", "self", "abs(R)");
    /* A reflection keeps lengths only if its factor fits its vector. */
    struct node *vectors = node_slice(plan, residual_triangle(plan, packed, false, true), -1, 0,
                                      node_size_along(plan, factors, -1), 1);
    formula_set_frame(plan, vectors, 1U << (vectors->shape.ndim - 2));
    formula_bind(plan, "gain",
                 EVALUATE(plan, "abs(1 - a * sum(square(abs(b))))",
                          node_unsqueeze(plan, factors, -2), vectors));
    residual_expect(plan, "result1", "gain", "1.0", "gain");
}

static void plan_householder_product(struct plan *plan) {
    struct node *vectors = need_finite(plan, "input");
    struct node *identity = residual_identity(plan, node_size_along(plan, vectors, -2),
                                              node_size_along(plan, vectors, -1));
    formula_expect(plan, "result",
                   residual_reflect(plan, vectors, need_finite(plan, "tau"), identity, false));
}

static void plan_ormqr(struct plan *plan) {
    bool is_left = attr_need_integer(plan, "left");
    bool is_adjoint = attr_need_integer(plan, "transpose");
    struct node *x = need_finite(plan, is_left ? "input3" : "adjoint(input3)");
    x = residual_reflect(plan, need_finite(plan, "self"), need_finite(plan, "input2"), x,
                         is_left ? is_adjoint : !is_adjoint);
    formula_expect(plan, "result", is_left ? x : EVALUATE(plan, "adjoint(a)", x));
}

/* Spectra. */

/* Binds an output of real values as a row, and expects it to be sorted. */
static void bind_sorted(struct plan *plan, const char *name, const char *output, bool descending) {
    struct node *got = ops_output_node(plan, output);
    formula_expect(plan, output,
                   places_gather(plan, got, -1, order_sort(plan, got, -1, descending)));
    formula_bind(plan, name, node_unsqueeze(plan, got, -2));
}

static void plan_eigh(struct plan *plan) {
    const char *triangle = attr_text(plan, "UPLO", "L");
    formula_bind(
        plan, "A",
        hermitian(plan, formula_need(plan, "A"), triangle[0] == 'U' || triangle[0] == 'u'));
    if (!attr_need_integer(plan, "compute_v")) {
        formula_expect(plan, "eigenvalues", spectrum_eigenvalues(plan, formula_need(plan, "A")));
        return;
    }
    bind_sorted(plan, "w", "eigenvalues", false);
    bind_output(plan, "V", "eigenvectors");
    residual_expect_orthonormal(plan, "eigenvectors", true);
    residual_expect(plan, "eigenvectors", "V * w @ adjoint(V)", "A", "abs(w)");
}

static void plan_eig(struct plan *plan) {
    struct node *a = need_finite(plan, "self");
    formula_bind(plan, "A", a);
    formula_bind(plan, "w", node_unsqueeze(plan, ops_output_node(plan, "eigenvalues"), -2));
    bind_output(plan, "V", "eigenvectors");
    formula_set_frame(plan, a, 1U << (a->shape.ndim - 2));
    residual_expect(plan, "eigenvectors", "sum(square(abs(V)))", "1.0", "abs(V)");
    residual_expect(plan, "eigenvalues eigenvectors", "A @ V", "V * w", "sum(abs(A))");
    /* Each pair may be right, and yet one may stand in for another. */
    formula_bind(plan, "diagonal", node_unsqueeze(plan, residual_diagonal(plan, a), -2));
    formula_set_frame(plan, formula_need(plan, "w"), 1U << (a->shape.ndim - 1));
    formula_evaluate(plan, "size = sum(abs(w) + abs(diagonal)) + abs(A)");
    residual_expect(plan, "eigenvalues", "sum(w - diagonal)", "0.0", "size");
}

static void plan_svd(struct plan *plan) {
    struct node *a = need_finite(plan, "A");
    if (!attr_need_integer(plan, "compute_uv")) {
        formula_expect(plan, "S", spectrum_singular_values(plan, a));
        return;
    }
    bind_sorted(plan, "S", "S", true);
    residual_expect_orthonormal(plan, "U", true);
    residual_expect_orthonormal(plan, "Vh", false);
    int64_t count = node_size_along(plan, formula_need(plan, "S"), -1);
    formula_bind(plan, "U", node_slice(plan, formula_need(plan, "U"), -1, 0, count, 1));
    formula_bind(plan, "Vh", node_slice(plan, formula_need(plan, "Vh"), -2, 0, count, 1));
    residual_expect(plan, "U S Vh", "U * abs(S) @ Vh", "A", "abs(S)");
    formula_evaluate(plan, "S := abs(S)");
}

/* Penrose's four conditions. The first holds but for the singular values that count as zero. */
static void plan_pseudoinverse(struct plan *plan) {
    struct node *a = formula_need(plan, "self");
    a = attr_integer(plan, "hermitian", 0) ? hermitian(plan, a, false) : need_finite(plan, "self");
    int ndim = a->shape.ndim;
    double order =
        larger((double)node_size_along(plan, a, -1), (double)node_size_along(plan, a, -2));
    double unit = plan_dtype_precision(plan->state.working).unit;
    formula_bind(plan, "A", a);
    formula_bind(plan, "default_rtol", node_number(plan, 2 * unit * order));
    formula_set_frame(plan, a, ops_dim_range(ndim - 2, ndim));
    bind_output(plan, "X", "result");
    formula_bind(plan, "cut",
                 EVALUATE(plan,
                          "max(column(column(atol ? 0)), column(column(rtol ? default_rtol)) * "
                          "sqrt(sum(square(abs(A))))) / a",
                          node_number(plan, unit)));
    formula_bind(plan, "roundings", node_number(plan, residual_roundings((int64_t)order)));
    residual_expect(plan, "result", "A @ X @ A", "A", "abs(A) @ abs(X) @ abs(A) + cut / roundings");
    residual_expect(plan, "result", "X @ A @ X", "X", "abs(X) @ abs(A) @ abs(X)");
    residual_expect(plan, "result", "A @ X", "adjoint(A @ X)", "abs(A) @ abs(X)");
    residual_expect(plan, "result", "X @ A", "adjoint(X @ A)", "abs(X) @ abs(A)");
}

static void plan_exponential(struct plan *plan) {
    formula_expect(plan, "result", spectrum_exponential(plan, need_finite(plan, "self")));
}

#define PACKED_LU "LU: A; pivots: diagonals int32"
#define INFO "info: matrices int32"

static const struct op_row rows[] = {
    {"cholesky", plan_cholesky, .forms = "self"},
    {"linalg_cholesky_ex", plan_cholesky, .ignored = "check_errors", .forms = "L: self; " INFO},
    {"cholesky_inverse", plan_cholesky_solve, .forms = "self"},
    {"cholesky_solve", plan_cholesky_solve, .forms = "solution self"},
    {"linalg_lu_factor_ex", plan_lu_factor, .ignored = "check_errors",
     .forms = PACKED_LU "; " INFO},
    {"linalg_lu", plan_lu, .forms = "P: row_square A; L: left_factor A; U: right_factor A"},
    {"lu_unpack", plan_lu_unpack, "L := L; U := U", .ignored = "unpack_data LU_pivots",
     .forms = "P: row_square LU_data; L: left_factor LU_data; U: right_factor LU_data"},
    {"linalg_lu_solve", plan_lu_solve, .forms = "solution B"},
    {"_linalg_solve_ex", plan_solve, .ignored = "check_errors",
     .forms = "result: solution B; " PACKED_LU "; " INFO},
    {"_linalg_det", plan_lu_of_either, "result := parity * prod(diagonal)",
     .forms = "result: matrices A; " PACKED_LU},
    {"_linalg_slogdet", plan_lu_of_either,
     "sign := parity * prod(sgn(diagonal)); logabsdet := sum(log(abs(diagonal)))",
     .forms = "sign: matrices A; logabsdet: matrices real_parts; " PACKED_LU},
    {"linalg_inv_ex", plan_inverse, .ignored = "check_errors", .forms = "inverse: A; " INFO},
    {"linalg_solve_triangular", plan_triangular_solve, .forms = "solution B"},
    {"triangular_solve", plan_triangular_solve,
     .forms = "result0: solution self; result1: coefficients A"},
    {"linalg_ldl_factor_ex", plan_ldl_factor, .ignored = "check_errors",
     .forms = "LD: self; pivots: diagonals int32; " INFO},
    {"linalg_ldl_solve", plan_ldl_solve, .forms = "solution B"},
    {"linalg_qr", plan_qr, .forms = "Q: left_factor A; R: right_factor A"},
    {"geqrf", plan_geqrf, .forms = "result0: self; result1: diagonals self"},
    {"linalg_householder_product", plan_householder_product, .forms = "input"},
    {"ormqr", plan_ormqr, .forms = "input3"},
    {"_linalg_eigh", plan_eigh,
     .forms = "eigenvalues: diagonals real_parts; eigenvectors: left_factor A"},
    {"linalg_eig", plan_eig, .forms = "eigenvalues: diagonals complex; eigenvectors: self complex"},
    {"_linalg_svd", plan_svd, .ignored = "full_matrices driver",
     .forms = "U: left_factor A; S: diagonals real_parts; Vh: right_factor A"},
    {"linalg_pinv", plan_pseudoinverse, .forms = "transposed self"},
    {"linalg_matrix_exp", plan_exponential, .forms = "self"},
};

const struct op_group torch_linalg_ops = {"Factorisations and solvers", ROWS(rows)};
