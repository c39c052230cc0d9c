#include "reference/ops/residual.h"

#include "reference/graph/stage.h"
#include "reference/ops/places.h"

/* LAPACK's own tests allow a residual of 30 n roundings. Here n grows as it does for a sum. */
enum { LAPACK_THRESHOLD = 30 };
/* Each reflection or projection keeps a copy of the matrix. */
#define MOST_COPIED_ELEMENTS 5e7

static void require_matrices(struct plan *plan, const struct node *x) {
    if (x->shape.ndim < 2) {
        plan_unsupported_shapes(plan);
    }
}

double residual_roundings(int64_t order) {
    return LAPACK_THRESHOLD * error_growth((double)order + 1);
}

struct node *residual_bounded(struct plan *plan, struct node *x, struct node *sizes,
                              int64_t order) {
    require_matrices(plan, sizes);
    int ndim = sizes->shape.ndim;
    return EVALUATE(
        plan, "within(exact(a), exact(b) * c)", x,
        node_reduce(plan, sizes, sizes->shape, ops_dim_range(ndim - 2, ndim), REDUCE_MAX),
        node_number(plan, residual_roundings(order)));
}

/* The longest side of the call's matrices. */
static int64_t largest_order(const struct plan *plan) {
    int64_t order = 1;
    for (int64_t i = 0; i < plan->call->input_count; i++) {
        const struct tensor *input = &plan->call->inputs[i].tensor;
        for (int dim = input->ndim - 1; dim >= 0 && dim >= input->ndim - 2; dim--) {
            if (input->shape[dim] > order) {
                order = input->shape[dim];
            }
        }
    }
    return order;
}

void residual_expect(struct plan *plan, const char *outputs, const char *product, const char *right,
                     const char *sizes) {
    formula_expect_derived(plan, outputs, product, formula_evaluate(plan, product),
                           residual_bounded(plan, formula_evaluate(plan, right),
                                            formula_evaluate(plan, sizes), largest_order(plan)));
}

void residual_expect_solution(struct plan *plan, const char *output, struct node *a,
                              struct node *sizes, struct node *b, bool is_left) {
    struct node *x = ops_output_node(plan, output);
    if (x->shape.ndim < a->shape.ndim) {
        int vector_dim = is_left ? -1 : -2;
        x = node_unsqueeze(plan, x, vector_dim);
        b = node_unsqueeze(plan, b, vector_dim);
    }
    const struct binding *outside = plan->state.bindings;
    formula_bind(plan, "A", a);
    formula_bind(plan, "sizes", sizes);
    formula_bind(plan, "X", x);
    formula_bind(plan, "B", b);
    residual_expect(plan, output, is_left ? "A @ X" : "X @ A", "B",
                    is_left ? "sizes @ abs(X)" : "abs(X) @ sizes");
    plan->state.bindings = outside;
}

void residual_expect_orthonormal(struct plan *plan, const char *output, bool of_columns) {
    struct node *x = ops_output_node(plan, output);
    int64_t count = node_size_along(plan, x, of_columns ? -1 : -2);
    formula_bind(plan, output, x);
    formula_bind(plan, "I", residual_identity(plan, count, count));
    residual_expect(
        plan, output,
        plan_text(plan, of_columns ? "adjoint(%s) @ %s" : "%s @ adjoint(%s)", output, output), "I",
        "I");
}

/* How far each element lies above the diagonal. */
static struct node *heights(struct plan *plan, int64_t rows, int64_t columns) {
    return EVALUATE(plan, "a - column(b)", node_positions(plan, SHAPE(columns)),
                    node_positions(plan, SHAPE(rows)));
}

struct node *residual_identity(struct plan *plan, int64_t rows, int64_t columns) {
    return EVALUATE(plan, "where(a == 0, 1.0, 0.0)", heights(plan, rows, columns));
}

struct node *residual_triangle(struct plan *plan, struct node *x, bool is_upper,
                               bool has_unit_diagonal) {
    struct node *above = heights(plan, node_size_along(plan, x, -2), node_size_along(plan, x, -1));
    x = EVALUATE(plan, is_upper ? "where(b >= 0, a, 0)" : "where(b <= 0, a, 0)", x, above);
    return has_unit_diagonal ? EVALUATE(plan, "where(b == 0, 1, a)", x, above) : x;
}

struct node *residual_mirrored(struct plan *plan, struct node *x, bool is_upper,
                               bool is_hermitian) {
    int64_t order = node_size_along(plan, x, -1);
    return EVALUATE(plan,
                    is_hermitian ? "where(b, real(a), exact(a + adjoint(a)))"
                                 : "where(b, a, exact(a + transposed(a)))",
                    residual_triangle(plan, x, is_upper, false),
                    residual_identity(plan, order, order));
}

struct node *residual_diagonal(struct plan *plan, struct node *x) {
    return node_take(plan, x, places_on_diagonal(plan, x->shape, 0, -2, -1));
}

struct node *residual_first_flag(struct plan *plan, struct node *flags) {
    formula_set_frame(plan, flags, 1U << shape_wrap_dim(plan, flags->shape.ndim, -1));
    return EVALUATE(plan, "where(sum(a), argmax(a) + 1, 0)", flags);
}

void residual_unsupported_singular(struct plan *plan) {
    plan_unsupported(plan, "its matrix is singular, which leaves no right answer");
}

void residual_require_regular(struct plan *plan, struct node *triangle) {
    if (ops_largest(plan, EVALUATE(plan, "a == 0", residual_diagonal(plan, triangle))) > 0) {
        residual_unsupported_singular(plan);
    }
}

static struct node *permutation_matrices(struct plan *plan, struct node *pivots, int64_t order) {
    struct shape shape = pivots->shape;
    int64_t swaps = node_size_along(plan, pivots, -1);
    *forms_size_along(plan, &shape, -1) = order;
    const struct bounded_value *rows = node_values(plan, pivots);
    struct bounded_value *sources = plan_allocate(plan, shape_count(shape), sizeof *sources);
    for (int64_t matrix = 0; matrix < shape_span(shape, 0, shape.ndim - 1); matrix++) {
        struct bounded_value *own = sources + matrix * order;
        for (int64_t i = 0; i < order; i++) {
            own[i].number = (double)i;
        }
        for (int64_t i = 0; i < swaps; i++) {
            double other = rows[matrix * swaps + i].number - 1;
            if (i >= order || !(other >= 0 && other < (double)order)) {
                plan_unsupported(plan, "an index is out of range");
            }
            struct bounded_value kept = own[i];
            own[i] = own[(int64_t)other];
            own[(int64_t)other] = kept;
        }
    }
    return EVALUATE(plan, "where(column(a) == b, 1.0, 0.0)", node_positions(plan, SHAPE(order)),
                    node_unsqueeze(plan, node_from_integers(plan, shape, sources), -2));
}

void residual_bind_lu(struct plan *plan, struct node *packed, struct node *pivots) {
    int64_t rows = node_size_along(plan, packed, -2);
    int64_t columns = node_size_along(plan, packed, -1);
    int64_t inner = rows < columns ? rows : columns;
    formula_bind(plan, "P", pivots ? permutation_matrices(plan, pivots, rows) : NULL);
    formula_bind(plan, "L",
                 residual_triangle(plan, node_slice(plan, packed, -1, 0, inner, 1), false, true));
    formula_bind(plan, "U",
                 residual_triangle(plan, node_slice(plan, packed, -2, 0, inner, 1), true, false));
}

static void require_room_for_copies(struct plan *plan, const struct node *x, int64_t count) {
    if ((double)count * (double)shape_count(x->shape) > MOST_COPIED_ELEMENTS) {
        plan_unsupported(plan, "its matrices are too large for the reference");
    }
}

/* `gain` bounds the norm of the product so far. It stays 1 where the factors come from a QR. */
struct node *residual_reflect(struct plan *plan, struct node *vectors, struct node *factors,
                              struct node *x, bool is_adjoint) {
    int64_t count = node_size_along(plan, factors, -1);
    require_room_for_copies(plan, x, count);
    vectors = residual_triangle(plan, vectors, false, true);
    struct node *sizes = EVALUATE(plan, "abs(a)", x);
    struct node *gain = node_integer(plan, 1);
    for (int64_t done = 0; done < count; done++) {
        int64_t i = is_adjoint ? done : count - 1 - done;
        struct node *vector = node_slice(plan, vectors, -1, i, 1, 1);
        struct node *factor = EVALUATE(plan, is_adjoint ? "conj(column(a))" : "column(a)",
                                       node_slice(plan, factors, -1, i, 1, 1));
        x = node_loadable(
            plan, EVALUATE(plan, "exact(a - b * (c * (adjoint(b) @ a)))", x, vector, factor));
        gain = EVALUATE(plan, "a * max(abs(1 - c * (adjoint(b) @ b)), 1)", gain, vector, factor);
    }
    return residual_bounded(plan, x, EVALUATE(plan, "a * b", sizes, gain), largest_order(plan));
}

/* By modified Gram-Schmidt. */
struct node *residual_null_part(struct plan *plan, struct node *a, struct node *x) {
    int64_t rows = node_size_along(plan, a, -2);
    require_room_for_copies(plan, a, rows);
    require_room_for_copies(plan, x, rows);
    for (int64_t i = 0; i < rows; i++) {
        struct node *unit =
            node_loadable(plan, EVALUATE(plan, "exact(a / exact(sqrt(abs(a @ adjoint(a)))))",
                                         node_slice(plan, a, -2, i, 1, 1)));
        a = node_loadable(plan, EVALUATE(plan, "exact(a - (a @ adjoint(b)) * b)", a, unit));
        x = node_loadable(plan, EVALUATE(plan, "exact(a - adjoint(b) * (b @ a))", x, unit));
    }
    return x;
}
