/* Least squares, for matrices of full rank. Below that, drivers differ on the rank itself. */
#include "reference/ops/residual.h"

static bool has_driver(struct plan *plan, const char *driver) {
    const char *usual = plan->options->ran_on_gpu ? "gels" : "gelsy";
    return strcasecmp(attr_text(plan, "driver", usual), driver) == 0;
}

/* From the eigenvalues of the smaller Gram matrix, which in float64 tell it up to about 1e6. */
static struct node *condition_of(struct plan *plan, struct node *a, bool is_wide) {
    double side =
        larger((double)node_size_along(plan, a, -1), (double)node_size_along(plan, a, -2));
    double cutoff = larger(attr_number(plan, "rcond", 0),
                           2 * plan_dtype_precision(plan->state.working).unit * side);
    struct node *squares = spectrum_eigenvalues(
        plan, EVALUATE(plan, is_wide ? "exact(a @ adjoint(a))" : "exact(adjoint(a) @ a)", a));
    formula_set_frame(plan, squares, 1U << (squares->shape.ndim - 1));
    struct node *condition =
        EVALUATE(plan, "column(sqrt(amax(exact(a)) / amin(exact(a))))", squares);
    if (!(ops_largest(plan, condition) < smaller(0.5 / cutoff, 1e6))) {
        plan_unsupported(plan, "its matrix may lack full rank, which leaves no one right answer");
    }
    return condition;
}

/* One vector for each matrix stands for a column. */
static bool takes_vectors(struct shape a, struct shape b) {
    return b.ndim == 1 ||
           (b.ndim == a.ndim - 1 && memcmp(a.sizes, b.sizes, b.ndim * sizeof *b.sizes) == 0);
}

static void bind_system(struct plan *plan) {
    struct node *a = formula_need(plan, "self");
    struct node *b = formula_need(plan, "b");
    struct node *x = ops_output_node(plan, "solution");
    ops_require_finite(plan, a);
    ops_require_finite(plan, b);
    bool has_vectors = takes_vectors(a->shape, b->shape);
    if (has_vectors) {
        b = node_unsqueeze(plan, b, -1);
        x = node_unsqueeze(plan, x, -1);
    }
    struct shape shape = EVALUATE(plan, "adjoint(a) @ b", a, b)->shape;
    if (has_vectors) {
        shape.ndim--;
    }
    forms_expect(plan, "solution", shape, UNKNOWN_DTYPES);
    formula_bind(plan, "A", a);
    formula_bind(plan, "B", b);
    formula_bind(plan, "X", x);
    formula_evaluate(plan, "sizes = abs(A) @ abs(X) + abs(B)");
}

static void expect_residuals(struct plan *plan, int64_t rows) {
    struct node *misses = residual_bounded(plan, formula_evaluate(plan, "A @ X - B"),
                                           formula_need(plan, "sizes"), rows);
    unsigned down = 1U << (misses->shape.ndim - 2);
    formula_set_frame(plan, misses, down);
    formula_expect(plan, "residuals",
                   node_reshape(plan, EVALUATE(plan, "sum(square(abs(a)))", misses),
                                forms_reduce(plan, misses->shape, down, false)));
}

static void plan_least_squares(struct plan *plan) {
    bind_system(plan);
    struct node *a = formula_need(plan, "A");
    struct node *x = formula_need(plan, "X");
    int64_t rows = node_size_along(plan, a, -2);
    int64_t columns = node_size_along(plan, a, -1);
    formula_bind(plan, "condition", condition_of(plan, a, rows < columns));
    if (rows > columns) {
        residual_expect(plan, "solution", "adjoint(A) @ (A @ X)", "adjoint(A) @ B",
                        "abs(adjoint(A)) @ sizes");
    } else {
        residual_expect(plan, "solution", "A @ X", "B", "sizes");
    }
    /* Of many solutions, the shortest has no part in the null space. */
    if (rows < columns) {
        formula_bind(plan, "null_part", residual_null_part(plan, a, x));
        residual_expect(plan, "solution", "X - null_part", "X", "abs(X) * condition");
    }
    if (rows > columns && !has_driver(plan, "gelsy")) {
        expect_residuals(plan, rows);
    }
    struct shape batch = a->shape;
    batch.ndim -= 2;
    if (!has_driver(plan, "gels")) {
        struct node *rank = node_integer(plan, smaller((double)rows, (double)columns));
        formula_expect(plan, "rank", node_broadcast(plan, rank, batch));
    }
    if (has_driver(plan, "gelsd") || has_driver(plan, "gelss")) {
        formula_expect(plan, "singular_values", spectrum_singular_values(plan, a));
    }
}

static const struct op_row rows[] = {
    {"linalg_lstsq", plan_least_squares,
     .forms = "solution: formula self; residuals: formula magnitude; rank: formula int64; "
              "singular_values: formula magnitude"},
};

const struct op_group torch_least_squares_ops = {"Least squares", ROWS(rows)};
