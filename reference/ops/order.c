#include "reference/ops/order.h"

#include "reference/graph/stage.h"

#include <stdlib.h>

/* A histogram compares each element with each bin. */
#define MOST_COMPARISONS 1e9

struct rows {
    const struct bounded_value *values;
    struct shape shape; /* with the rows' own dim last */
    int64_t count, length;
};

struct key {
    const struct bounded_value *values;
    int64_t width, index;
    int direction;
};

static struct node *at_least_vector(struct plan *plan, struct node *x) {
    return x->shape.ndim ? x : node_flatten(plan, x);
}

static struct rows rows_along(struct plan *plan, struct node *x, int64_t dim) {
    x = node_transpose(plan, at_least_vector(plan, x), dim, -1);
    int last = x->shape.ndim - 1;
    struct rows rows = {node_values(plan, x), x->shape, shape_span(x->shape, 0, last),
                        x->shape.sizes[last]};
    for (int64_t i = 0; i < shape_count(x->shape); i++) {
        if (rows.values[i].error > 0) {
            plan_unsupported(plan, "its integers are too large for float64");
        }
    }
    return rows;
}

static struct node *indices_node(struct plan *plan, struct shape shape, int64_t dim,
                                 const struct bounded_value *indices) {
    return node_transpose(plan, node_from_integers(plan, shape, indices), dim, -1);
}

static int compare_numbers(double a, double b) {
    if (isnan(a) || isnan(b)) {
        return (isnan(a) != 0) - (isnan(b) != 0);
    }
    return (a > b) - (a < b);
}

static int compare_values(const struct key *a, const struct key *b) {
    int order = 0;
    for (int64_t i = 0; i < a->width && order == 0; i++) {
        order = compare_numbers(a->values[i].number, b->values[i].number);
    }
    return order;
}

static int compare_keys(const void *first, const void *second) {
    const struct key *a = first;
    const struct key *b = second;
    int order = a->direction * compare_values(a, b);
    return order ? order : compare_numbers((double)a->index, (double)b->index);
}

static void sort_row(struct key *keys, const struct rows *rows, int64_t row, bool descending) {
    for (int64_t i = 0; i < rows->length; i++) {
        keys[i] = (struct key){rows->values + row * rows->length + i, 1, i, descending ? -1 : 1};
    }
    qsort(keys, rows->length, sizeof *keys, compare_keys);
}

struct node *order_sort(struct plan *plan, struct node *x, int64_t dim, bool descending) {
    struct rows rows = rows_along(plan, x, dim);
    struct key *keys = plan_allocate(plan, rows.length, sizeof *keys);
    struct bounded_value *indices = plan_allocate(plan, shape_count(rows.shape), sizeof *indices);
    for (int64_t row = 0; row < rows.count; row++) {
        sort_row(keys, &rows, row, descending);
        for (int64_t i = 0; i < rows.length; i++) {
            indices[row * rows.length + i].number = (double)keys[i].index;
        }
    }
    return indices_node(plan, rows.shape, dim, indices);
}

struct node *order_top(struct plan *plan, struct node *x, int64_t dim, int64_t count,
                       bool descending, const char *unsorted_values) {
    struct node *top = node_slice(plan, order_sort(plan, x, dim, descending), dim, 0, count, 1);
    if (!unsorted_values) {
        return top;
    }
    struct node *got = node_reshape(plan, ops_output_node(plan, unsorted_values), top->shape);
    struct node *ranks = order_sort(plan, order_sort(plan, got, dim, descending), dim, false);
    return places_gather(plan, top, dim, ranks);
}

struct node *order_mode(struct plan *plan, struct node *x, int64_t dim, struct node *got) {
    struct rows rows = rows_along(plan, x, dim);
    struct shape shape = rows.shape;
    shape.sizes[shape.ndim - 1] = 1;
    struct node *kept = node_transpose(plan, node_positions(plan, shape), dim, -1);
    struct rows chosen = rows_along(plan, node_reshape(plan, got, kept->shape), dim);
    struct key *keys = plan_allocate(plan, rows.length, sizeof *keys);
    struct bounded_value *indices = plan_allocate(plan, rows.count, sizeof *indices);
    for (int64_t row = 0; row < rows.count; row++) {
        sort_row(keys, &rows, row, false);
        for (int64_t i = 0, run = 0, longest = 0; i < rows.length; i++) {
            double number = keys[i].values->number;
            if (isnan(number)) {
                plan_unsupported(plan, "kernels differ on whether its NaNs are equal");
            }
            run = i > 0 && number == keys[i - 1].values->number ? run + 1 : 1;
            if (run > longest || (run == longest && number == chosen.values[row].number)) {
                longest = run;
                indices[row].number = (double)keys[i].index;
            }
        }
    }
    return indices_node(plan, shape, dim, indices);
}

static struct node *any_equal(struct plan *plan, struct node *x, int64_t dim, struct node *right,
                              struct node *got) {
    if (shape_count(got->shape) != shape_count(right->shape) || !got->integer) {
        return right;
    }
    struct rows rows = rows_along(plan, x, dim);
    struct rows wanted = rows_along(plan, right, dim);
    const struct bounded_value *given =
        node_values(plan, node_transpose(plan, node_reshape(plan, got, right->shape), dim, -1));
    int64_t *taken_in_row = plan_allocate(plan, rows.length, sizeof *taken_in_row);
    struct bounded_value *indices = plan_allocate(plan, shape_count(wanted.shape), sizeof *indices);
    for (int64_t i = 0; i < shape_count(wanted.shape) && rows.length > 0; i++) {
        int64_t row = i / wanted.length;
        const struct bounded_value *values = rows.values + row * rows.length;
        double index = given[i].number;
        int64_t own = (int64_t)wanted.values[i].number;
        bool is_free = given[i].error == 0 && index >= 0 && index < (double)rows.length &&
                       taken_in_row[(int64_t)index] != row + 1;
        if (is_free && compare_numbers(values[(int64_t)index].number, values[own].number) == 0) {
            own = (int64_t)index;
        } else if (index == (double)own) {
            /* It repeats an earlier one, and must not pass for being the stable order's. */
            indices[i].number = -1;
            continue;
        }
        taken_in_row[own] = row + 1;
        indices[i].number = (double)own;
    }
    return indices_node(plan, wanted.shape, dim, indices);
}

void order_expect(struct plan *plan, struct node *x, int64_t dim, struct node *right,
                  bool is_stable, const char *values, const char *indices) {
    formula_expect(plan, values, places_gather(plan, at_least_vector(plan, x), dim, right));
    if (plan_find_output(plan, indices)) {
        formula_expect(plan, indices,
                       is_stable ? right
                                 : any_equal(plan, x, dim, right, ops_output_node(plan, indices)));
    }
}

void order_expect_running(struct plan *plan, struct node *x, int64_t dim, enum reducer reducer,
                          const char *values, const char *indices) {
    x = at_least_vector(plan, x);
    struct node *best = node_scan(plan, x, dim, reducer);
    struct node *first =
        node_scan(plan, x, dim, reducer == REDUCE_MAX ? REDUCE_ARGMAX : REDUCE_ARGMIN);
    struct node *got = node_reshape(plan, ops_output_node(plan, indices), x->shape);
    got = EVALUATE(plan, "clamp(a, 0, b)", got, node_indices_along(plan, x->shape, dim));
    formula_expect(plan, values, best);
    formula_expect(plan, indices,
                   EVALUATE(plan, "where((a == b) + isnan(a), c, d)",
                            places_gather(plan, x, dim, got), best, got, first));
}

static int64_t count_below(const struct bounded_value *sorted, int64_t length, double number,
                           bool counts_equal) {
    int64_t low = 0;
    while (low < length) {
        int64_t middle = low + (length - low) / 2;
        int order = compare_numbers(sorted[middle].number, number);
        if (order < 0 || (order == 0 && counts_equal)) {
            low = middle + 1;
        } else {
            length = middle;
        }
    }
    return low;
}

struct node *order_search(struct plan *plan, struct node *sorted, struct node *values,
                          bool counts_equal) {
    struct rows table = rows_along(plan, sorted, -1);
    struct rows sought = rows_along(plan, values, -1);
    if (table.count != 1 && table.count != sought.count) {
        plan_unsupported_shapes(plan);
    }
    for (int64_t i = 0; i < shape_count(table.shape); i++) {
        double number = table.values[i].number;
        if (isnan(number) || (i % table.length > 0 && table.values[i - 1].number > number)) {
            plan_unsupported(plan, "what it searches is not sorted, or holds a NaN");
        }
    }
    struct bounded_value *counts = plan_allocate(plan, shape_count(sought.shape), sizeof *counts);
    for (int64_t i = 0; i < shape_count(sought.shape); i++) {
        int64_t row = table.count == 1 ? 0 : i / sought.length;
        counts[i].number = (double)count_below(table.values + row * table.length, table.length,
                                               sought.values[i].number, counts_equal);
    }
    return node_from_integers(plan, values->shape, counts);
}

struct unique order_unique(struct plan *plan, struct node *x, int64_t dim, bool sorts) {
    int64_t count = node_size_along(plan, x, dim);
    struct shape order = SHAPE(shape_wrap_dim(plan, x->shape.ndim, dim));
    for (int other = 0; other < x->shape.ndim; other++) {
        if (other != order.sizes[0]) {
            shape_add(plan, &order, other);
        }
    }
    struct rows rows =
        rows_along(plan, node_reshape(plan, node_permute(plan, x, order), SHAPE(count, -1)), -1);
    for (int64_t i = 0; i < shape_count(rows.shape); i++) {
        if (isnan(rows.values[i].number)) {
            plan_unsupported(plan, "kernels differ on whether its NaNs are equal");
        }
    }
    struct key *keys = plan_allocate(plan, count, sizeof *keys);
    for (int64_t i = 0; i < count; i++) {
        keys[i] = (struct key){rows.values + i * rows.length, rows.length, i, 1};
    }
    if (sorts) {
        qsort(keys, count, sizeof *keys, compare_keys);
    }
    struct bounded_value *firsts = plan_allocate(plan, count, sizeof *firsts);
    struct bounded_value *inverse = plan_allocate(plan, count, sizeof *inverse);
    struct bounded_value *counts = plan_allocate(plan, count, sizeof *counts);
    int64_t sets = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || compare_values(&keys[i - 1], &keys[i]) != 0) {
            firsts[sets++].number = (double)keys[i].index;
        }
        inverse[keys[i].index].number = (double)sets - 1;
        counts[sets - 1].number++;
    }
    return (struct unique){node_from_integers(plan, SHAPE(sets), firsts),
                           node_from_integers(plan, SHAPE(count), inverse),
                           node_from_integers(plan, SHAPE(sets), counts)};
}

struct node *order_histogram(struct plan *plan, struct node *x, struct node *weights,
                             struct node *const *edges, int dims) {
    x = node_reshape(plan, x, SHAPE(-1, dims));
    struct node *terms =
        weights ? node_lay_along(plan, weights, dims + 1, 0) : node_integer(plan, 1);
    for (int dim = 0; dim < dims; dim++) {
        int64_t bins = shape_count(edges[dim]->shape) - 1;
        struct node *is_last = EVALUATE(plan, "a == b - 1", node_positions(plan, SHAPE(bins)),
                                        node_integer(plan, (double)bins));
        struct node *along[3] = {node_slice(plan, edges[dim], 0, 0, bins, 1),
                                 node_slice(plan, edges[dim], 0, 1, bins, 1), is_last};
        for (int i = 0; i < 3; i++) {
            along[i] = node_lay_along(plan, along[i], dims + 1, dim + 1);
        }
        struct node *coordinates =
            node_lay_along(plan, node_slice(plan, x, 1, dim, 1, 1), dims + 1, 0);
        terms = EVALUATE(plan, "a * b", terms,
                         EVALUATE(plan, "(a >= b) * where(d, a <= c, a < c)", coordinates, along[0],
                                  along[1], along[2]));
    }
    if ((double)shape_count(terms->shape) > MOST_COMPARISONS) {
        plan_unsupported(plan, "it has too many bins for the reference");
    }
    return node_reshape(plan, node_reduce(plan, terms, terms->shape, 1U << 0, REDUCE_SUM),
                        forms_reduce(plan, terms->shape, 1U << 0, false));
}

struct node *order_bin_edges(struct plan *plan, struct node *x, int64_t bins, double low,
                             double high, double margin) {
    if (low == high && shape_count(x->shape) > 0) {
        x = node_flatten(plan, x);
        low = node_values(plan, node_reduce(plan, x, x->shape, 1U << 0, REDUCE_MIN))->number;
        high = node_values(plan, node_reduce(plan, x, x->shape, 1U << 0, REDUCE_MAX))->number;
    }
    if (low == high) {
        low -= margin;
        high += margin;
    }
    if (bins < 1 || bins > INT32_MAX || !isfinite(high - low)) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    /* A kernel's place among the bins takes a difference, a product and a quotient. With whole
     * numbers those are exact. */
    double width = (high - low) / (double)bins;
    enum dtype type = plan->state.narrowest;
    double size = fabs(low) + fabs(high);
    double error = 4 * plan_dtype_precision(type).unit * size;
    if (low == floor(low) && width == floor(width) && error * (double)bins < 1) {
        error = 0;
    }
    struct bounded_value *edges = plan_allocate(plan, bins + 1, sizeof *edges);
    for (int64_t i = 1; i < bins; i++) {
        edges[i] = value_of(low + (double)i * width, error);
    }
    edges[0] = value_may_round(value_of(low, 0), type);
    edges[bins] = value_may_round(value_of(high, 0), type);
    return node_from_values(plan, SHAPE(bins + 1), edges);
}
