/* The forms of the results of PyTorch's factorisations and solvers, as rules for a row's `forms`.
 */
#include "reference/ops/common.h"

#define MATRIX_INPUTS "A|LU|LD|LU_data|input2|self"

struct matrices {
    struct shape batch;
    int64_t rows, columns, inner;
};

static struct matrices matrices_of(struct plan *plan, const char *names) {
    struct shape shape = forms_input_shape(plan, names);
    if (shape.ndim < 2) {
        plan_unsupported_shapes(plan);
    }
    int64_t rows = shape.sizes[shape.ndim - 2];
    int64_t columns = shape.sizes[shape.ndim - 1];
    shape.ndim -= 2;
    return (struct matrices){shape, rows, columns, rows < columns ? rows : columns};
}

static struct shape batch_of(struct plan *plan, struct shape batch, int64_t rows, int64_t columns) {
    shape_add(plan, &batch, rows);
    shape_add(plan, &batch, columns);
    return batch;
}

static struct shape matrices(struct plan *plan) { return matrices_of(plan, MATRIX_INPUTS).batch; }

static struct shape diagonals(struct plan *plan) {
    struct matrices a = matrices_of(plan, MATRIX_INPUTS);
    shape_add(plan, &a.batch, a.inner);
    return a.batch;
}

static struct shape transposed(struct plan *plan) {
    struct matrices a = matrices_of(plan, MATRIX_INPUTS);
    return batch_of(plan, a.batch, a.columns, a.rows);
}

/* A factor that was not asked for is an empty vector. */
static struct shape row_square(struct plan *plan) {
    struct matrices a = matrices_of(plan, MATRIX_INPUTS);
    bool is_asked = attr_integer(plan, "pivot", 1) && attr_integer(plan, "unpack_pivots", 1);
    return is_asked ? batch_of(plan, a.batch, a.rows, a.rows) : SHAPE(0);
}

static bool has_factors(struct plan *plan) {
    return attr_integer(plan, "compute_uv", 1) && attr_integer(plan, "compute_v", 1) &&
           attr_integer(plan, "unpack_data", 1);
}

static bool has_mode(struct plan *plan, const char *mode) {
    return strcmp(attr_text(plan, "mode", ""), mode) == 0;
}

static struct shape left_factor(struct plan *plan) {
    struct matrices a = matrices_of(plan, MATRIX_INPUTS);
    if (!has_factors(plan) || has_mode(plan, "r")) {
        return SHAPE(0);
    }
    bool is_full = attr_integer(plan, "full_matrices", 0) || has_mode(plan, "complete");
    return batch_of(plan, a.batch, a.rows, is_full ? a.rows : a.inner);
}

static struct shape right_factor(struct plan *plan) {
    struct matrices a = matrices_of(plan, MATRIX_INPUTS);
    if (!has_factors(plan)) {
        return SHAPE(0);
    }
    if (attr_integer(plan, "full_matrices", 0)) {
        return batch_of(plan, a.batch, a.columns, a.columns);
    }
    return batch_of(plan, a.batch, has_mode(plan, "complete") ? a.rows : a.inner, a.columns);
}

/* Only `linalg.solve` takes vectors: one, or one for each matrix. */
static bool solves_vectors(struct plan *plan) {
    struct shape b = forms_input_shape(plan, "B|self");
    struct shape vectors = diagonals(plan);
    return ops_name_has(plan, "_solve_ex") &&
           (b.ndim == 1 || (b.ndim == vectors.ndim &&
                            memcmp(b.sizes, vectors.sizes, b.ndim * sizeof *b.sizes) == 0));
}

static struct shape solution(struct plan *plan) {
    if (solves_vectors(plan)) {
        return diagonals(plan);
    }
    struct matrices b = matrices_of(plan, "B|self");
    return batch_of(plan, shape_of_both(plan, matrices(plan), b.batch), b.rows, b.columns);
}

static struct shape coefficients(struct plan *plan) {
    struct matrices a = matrices_of(plan, "A");
    return batch_of(plan, shape_of_both(plan, a.batch, matrices_of(plan, "self").batch), a.rows,
                    a.columns);
}

static dtype_set real_parts(struct plan *plan) {
    return forms_components(DTYPE_BIT(plan_need_input(plan, "A")->dtype));
}

const struct form_rule torch_matrix_rules[] = {
    {"matrices", matrices},
    {"diagonals", diagonals},
    {"transposed", transposed},
    {"row_square", row_square},
    {"left_factor", left_factor},
    {"right_factor", right_factor},
    {"solution", solution},
    {"coefficients", coefficients},
    {"real_parts", .dtypes = real_parts},
    {NULL},
};
