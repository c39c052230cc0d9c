#include "reference/ops/paddle/entries.h"

#include "reference/graph/stage.h"
#include "reference/ops/places.h"

#include <stdlib.h>

void entries_require_countable(struct plan *plan, struct shape shape) {
    node_positions(plan, shape);
}

struct place_list entries_allocate(struct plan *plan, int64_t count) {
    return (struct place_list){plan_allocate(plan, count, sizeof(int64_t)), count};
}

struct place_list entries_everywhere(struct plan *plan, struct shape shape) {
    if (shape_count(shape) > INT32_MAX) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    struct place_list places = entries_allocate(plan, shape_count(shape));
    for (int64_t i = 0; i < places.count; i++) {
        places.items[i] = i;
    }
    return places;
}

static int compare_places(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    if (a == b) {
        return 0;
    }
    return a < b ? -1 : 1;
}

struct place_list entries_union(struct plan *plan, struct place_list a, struct place_list b) {
    struct place_list all = entries_allocate(plan, a.count + b.count);
    memcpy(all.items, a.items, a.count * sizeof *a.items);
    memcpy(all.items + a.count, b.items, b.count * sizeof *b.items);
    qsort(all.items, all.count, sizeof *all.items, compare_places);
    int64_t kept = 0;
    for (int64_t i = 0; i < all.count; i++) {
        if (all.items[i] != SKIPPED && (kept == 0 || all.items[i] != all.items[kept - 1])) {
            all.items[kept++] = all.items[i];
        }
    }
    all.count = kept;
    return all;
}

struct node *entries_ranks(struct plan *plan, struct place_list sorted, struct place_list places) {
    struct bounded_value *ranks = plan_allocate(plan, places.count, sizeof *ranks);
    for (int64_t i = 0; i < places.count; i++) {
        const int64_t *found = bsearch(&places.items[i], sorted.items, sorted.count,
                                       sizeof *sorted.items, compare_places);
        ranks[i].number = found ? (double)(found - sorted.items) : SKIPPED;
    }
    return node_from_integers(plan, SHAPE(places.count), ranks);
}

static struct node *sums_at(struct plan *plan, const struct entries *x, struct place_list sorted) {
    return places_spread(plan, x->values, entries_ranks(plan, sorted, x->places),
                         SHAPE(sorted.count));
}

struct node *entries_at(struct plan *plan, const struct entries *x, struct place_list places) {
    struct place_list sorted = entries_union(plan, places, places);
    return EVALUATE(plan, "where(b < 0, 0, take(a, b))", sums_at(plan, x, sorted),
                    entries_ranks(plan, sorted, places));
}

/* Reading. Each function says whether the parts fit together. */

struct parts {
    const struct tensor *values, *indices, *crows, *cols;
};

static const struct tensor *find_part(struct plan *plan, const char *name, const char *part,
                                      bool is_output) {
    name = plan_part_name(plan, name, part);
    if (!is_output) {
        return plan_find_input(plan, name);
    }
    const struct operand *output = plan_find_output(plan, name);
    plan_ignore(plan, name);
    return output ? &output->tensor : NULL;
}

static struct parts find_parts(struct plan *plan, const char *name, bool is_output) {
    return (struct parts){find_part(plan, name, "values", is_output),
                          find_part(plan, name, "indices", is_output),
                          find_part(plan, name, "crow_indices", is_output),
                          find_part(plan, name, "col_indices", is_output)};
}

static struct node *as_vector(struct plan *plan, const struct tensor *tensor) {
    struct node *x = node_from_tensor(plan, "a part of a sparse tensor", tensor);
    return node_reshape(plan, x, SHAPE(tensor_count(tensor)));
}

static const struct bounded_value *read_indices(struct plan *plan, const struct tensor *tensor) {
    struct node *indices = as_vector(plan, tensor);
    if (!indices->integer) {
        plan_unsupported_shapes(plan);
    }
    return node_values(plan, indices);
}

static bool is_index(double index, int64_t size) { return index >= 0 && index < (double)size; }

static bool read_coo(struct plan *plan, const struct tensor *tensor, struct entries *x) {
    /* The sum of all elements has a vector of indices. */
    int64_t dims = tensor->ndim == 2 ? tensor->shape[0] : 1;
    if (tensor->ndim < 1 || tensor->ndim > 2 || dims > x->shape.ndim) {
        return false;
    }
    int64_t blocks = tensor->shape[tensor->ndim - 1];
    int64_t span = shape_span(x->shape, (int)dims, x->shape.ndim);
    if ((double)blocks * (double)span != (double)x->places.count) {
        return false;
    }
    const struct bounded_value *indices = read_indices(plan, tensor);
    for (int64_t block = 0; block < blocks && span > 0; block++) {
        int64_t start = 0;
        for (int dim = 0; dim < dims; dim++) {
            double index = indices[dim * blocks + block].number;
            if (!is_index(index, x->shape.sizes[dim])) {
                return false;
            }
            start = start * x->shape.sizes[dim] + (int64_t)index;
        }
        for (int64_t i = 0; i < span; i++) {
            x->places.items[block * span + i] = start * span + i;
        }
    }
    return true;
}

/* Each matrix of a batch counts its rows' starts from 0. */
static bool read_csr(struct plan *plan, const struct parts *parts, struct entries *x) {
    int64_t rows = *forms_size_along(plan, &x->shape, -2);
    int64_t columns = *forms_size_along(plan, &x->shape, -1);
    int64_t matrices = shape_span(x->shape, 0, x->shape.ndim - 2);
    if (tensor_count(parts->crows) != matrices * (rows + 1) ||
        tensor_count(parts->cols) != x->places.count) {
        return false;
    }
    const struct bounded_value *starts = read_indices(plan, parts->crows);
    const struct bounded_value *cols = read_indices(plan, parts->cols);
    int64_t filled = 0;
    for (int64_t row = 0; row < matrices * rows; row++) {
        const struct bounded_value *start = &starts[row + row / rows];
        double length = start[1].number - start[0].number;
        if (!is_index(length, x->places.count - filled + 1) ||
            (row % rows == 0 && start->number != 0)) {
            return false;
        }
        for (int64_t end = filled + (int64_t)length; filled < end; filled++) {
            if (!is_index(cols[filled].number, columns)) {
                return false;
            }
            x->places.items[filled] = row * columns + (int64_t)cols[filled].number;
        }
    }
    return filled == x->places.count;
}

static bool read_parts(struct plan *plan, const struct parts *parts, struct entries *x) {
    entries_require_countable(plan, x->shape);
    x->values = as_vector(plan, parts->values);
    x->places = entries_allocate(plan, tensor_count(parts->values));
    if (parts->indices && tensor_count(parts->indices) == 0 && x->places.count == 0) {
        return true;
    }
    if (parts->indices) {
        return read_coo(plan, parts->indices, x);
    }
    return parts->crows && parts->cols && read_csr(plan, parts, x);
}

static struct entries need_entries(struct plan *plan, const struct parts *parts,
                                   struct shape shape) {
    struct entries x = {.shape = shape};
    if (!read_parts(plan, parts, &x)) {
        plan_unsupported(plan, "the indices of an input do not fit its shape or its values");
    }
    return x;
}

struct entries entries_of_input(struct plan *plan, const char *name) {
    const struct tensor *tensor = plan_need_input(plan, name);
    struct shape shape = shape_of(plan, tensor);
    struct parts parts = find_parts(plan, name, false);
    if (parts.values) {
        return need_entries(plan, &parts, shape);
    }
    struct node *values = node_flatten(plan, node_from_tensor(plan, name, tensor));
    return (struct entries){shape, entries_everywhere(plan, shape), values};
}

struct entries entries_of_parts(struct plan *plan, struct shape shape, const struct tensor *indices,
                                const struct tensor *values) {
    struct parts parts = {.values = values, .indices = indices};
    return need_entries(plan, &parts, shape);
}

struct place_list entries_output_places(struct plan *plan, const char *output) {
    struct parts parts = find_parts(plan, output, true);
    struct entries got = {.shape = ops_output_shape(plan, output)};
    return parts.values && read_parts(plan, &parts, &got) ? got.places : entries_allocate(plan, 0);
}

/* Expecting. */

static bool is_ascending(struct place_list places) {
    for (int64_t i = 1; i < places.count; i++) {
        if (places.items[i] <= places.items[i - 1]) {
            return false;
        }
    }
    return true;
}

/* What is wrong with the places that an output stores, or NULL. `all` has those of both. */
static const char *pattern_problem(struct plan *plan, struct place_list got,
                                   struct place_list right, struct place_list all,
                                   enum pattern pattern) {
    if (pattern != ANY_PATTERN && (entries_union(plan, got, got).count != all.count ||
                                   entries_union(plan, right, right).count != all.count)) {
        return "stores other elements than it should";
    }
    if (pattern == SORTED_PATTERN && !is_ascending(got)) {
        return "has indices that are repeated or out of order";
    }
    return NULL;
}

/* A derived value is compared in float64, so the output's own rounding is added here. */
static struct node *as_stored(struct plan *plan, struct node *x, enum dtype dtype) {
    x = formula_as_stored(plan, x, dtype);
    if (!plan_dtype_is_inexact(dtype)) {
        return x;
    }
    return EVALUATE(plan, "where(abs(exact(a)) == INF, a, b)",
                    node_convert(plan, FUNCTION_ROUND_TO, x, dtype_component(dtype)),
                    node_convert(plan, FUNCTION_MAY_ROUND, x, dtype_component(dtype)));
}

static void expect_stored(struct plan *plan, const char *output, const struct entries *got,
                          const struct entries *right, enum pattern pattern) {
    struct place_list all = entries_union(plan, got->places, right->places);
    const char *problem = pattern_problem(plan, got->places, right->places, all, pattern);
    if (problem) {
        forms_note_mismatch(plan, output, problem);
        return;
    }
    formula_expect_derived(
        plan, output, plan_text(plan, "entries of %s", output), sums_at(plan, got, all),
        as_stored(plan, sums_at(plan, right, all), plan_need_output(plan, output)->dtype));
}

void entries_expect(struct plan *plan, const char *output, const struct entries *right,
                    dtype_set dtypes, enum pattern pattern) {
    forms_expect(plan, output, right->shape, dtypes);
    if (plan->mismatch->output[0]) {
        return;
    }
    struct parts parts = find_parts(plan, output, true);
    struct entries got = {.shape = right->shape};
    if (!parts.values) {
        formula_expect(plan, output, sums_at(plan, right, entries_everywhere(plan, right->shape)));
    } else if (read_parts(plan, &parts, &got)) {
        expect_stored(plan, output, &got, right, pattern);
    } else {
        forms_note_mismatch(plan, output, "has indices that are not valid");
    }
}
