/* The factors of a symmetric or Hermitian matrix, from the lower triangle that LAPACK packs. */
#include "reference/graph/stage.h"
#include "reference/ops/residual.h"

/* In place of a position in the packed matrices. */
enum { ZERO = -1, ONE = -2 };

/* For one matrix. The elements of L, and of D's lower triangle, are positions in `packed`. */
struct unpacking {
    int64_t order, origin;
    const struct bounded_value *pivots;
    struct bounded_value *lower, *blocks, *is_single;
    int64_t *rows; /* the swaps so far */
};

static void unpack_column(const struct unpacking *matrix, int64_t column, int64_t block_end) {
    int64_t order = matrix->order;
    matrix->lower[matrix->rows[column] * order + column].number = ONE;
    for (int64_t row = column; row < order; row++) {
        double position = (double)(matrix->origin + row * order + column);
        if (row < block_end) {
            matrix->blocks[row * order + column].number = position;
        } else {
            matrix->lower[matrix->rows[row] * order + column].number = position;
        }
    }
}

/* A pivot counts from 1, and names the row that is swapped with its block's last. A block of two
 * rows has it twice, negated. False if the pivots are not so. */
static bool unpack(const struct unpacking *matrix) {
    int64_t order = matrix->order;
    for (int64_t i = 0; i < order; i++) {
        matrix->rows[i] = i;
    }
    for (int64_t i = 0; i < order * order; i++) {
        matrix->lower[i].number = matrix->blocks[i].number = ZERO;
    }
    for (int64_t first = 0; first < order;) {
        double pivot = matrix->pivots[first].number;
        int64_t last = pivot < 0 ? first + 1 : first;
        if (!(fabs(pivot) > (double)last && fabs(pivot) <= (double)order) ||
            matrix->pivots[last].number != pivot) {
            return false;
        }
        int64_t other = (int64_t)fabs(pivot) - 1;
        int64_t kept = matrix->rows[last];
        matrix->rows[last] = matrix->rows[other];
        matrix->rows[other] = kept;
        matrix->is_single[first].number = first == last;
        for (; first <= last; first++) {
            unpack_column(matrix, first, last + 1);
        }
    }
    return true;
}

static struct node *taken(struct plan *plan, struct node *packed,
                          const struct bounded_value *positions) {
    return EVALUATE(plan, "where(b < 0, b == c, take(a, b))", packed,
                    node_from_integers(plan, packed->shape, positions), node_integer(plan, ONE));
}

bool residual_bind_ldl(struct plan *plan, struct node *packed, struct node *pivots,
                       bool is_hermitian) {
    int64_t order = node_size_along(plan, packed, -1);
    int64_t count = shape_count(packed->shape);
    if (order != node_size_along(plan, packed, -2) || order != node_size_along(plan, pivots, -1) ||
        order * shape_count(pivots->shape) != count) {
        plan_unsupported_shapes(plan);
    }
    const struct bounded_value *all_pivots = node_values(plan, pivots);
    struct bounded_value *lower = plan_allocate(plan, count, sizeof *lower);
    struct bounded_value *blocks = plan_allocate(plan, count, sizeof *blocks);
    struct bounded_value *is_single =
        plan_allocate(plan, shape_count(pivots->shape), sizeof *is_single);
    int64_t *rows = plan_allocate(plan, order, sizeof *rows);
    for (int64_t origin = 0; origin < count; origin += order * order) {
        int64_t first = origin / order;
        if (!unpack(&(struct unpacking){order, origin, all_pivots + first, lower + origin,
                                        blocks + origin, is_single + first, rows})) {
            return false;
        }
    }
    formula_bind(plan, "L", taken(plan, packed, lower));
    formula_bind(plan, "D",
                 residual_mirrored(plan, taken(plan, packed, blocks), false, is_hermitian));
    formula_bind(plan, "is_zero_pivot",
                 EVALUATE(plan, "(a == 0) * b", residual_diagonal(plan, packed),
                          node_from_integers(plan, pivots->shape, is_single)));
    return true;
}
