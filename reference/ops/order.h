/* Sorting, selection and searching, in no library's terms. NaN is above every number. These compute
 * at once, and take exact real values. */
#ifndef OPSUM_REFERENCE_OPS_ORDER_H
#define OPSUM_REFERENCE_OPS_ORDER_H

#include "reference/ops/places.h"

/* The indices that sort x along `dim`. Equal values keep their order. */
struct node *order_sort(struct plan *plan, struct node *x, int64_t dim, bool descending);
/* The indices of the `count` first values. Unless they must be sorted, they take the order of the
 * kernel's own output `values`. */
struct node *order_top(struct plan *plan, struct node *x, int64_t dim, int64_t count,
                       bool descending, const char *unsorted_values);
/* An index of the most frequent value. Of several such values, `got` is right if it is one. */
struct node *order_mode(struct plan *plan, struct node *x, int64_t dim, struct node *got);
/* Expects two outputs: the values of x at the indices `right`, and those indices. Unless the order
 * `is_stable`, an index of any equal value passes, once. */
void order_expect(struct plan *plan, struct node *x, int64_t dim, struct node *right,
                  bool is_stable, const char *values, const char *indices);
/* Likewise for a running REDUCE_MAX or REDUCE_MIN. */
void order_expect_running(struct plan *plan, struct node *x, int64_t dim, enum reducer reducer,
                          const char *values, const char *indices);

/* How many of the last dim of `sorted` are below each value, or also equal to it. `sorted` is one
 * row, or has one for each row of `values`. */
struct node *order_search(struct plan *plan, struct node *sorted, struct node *values,
                          bool counts_equal);

/* Vectors: the first slice of each set of equal ones, each slice's set, and each set's size. */
struct unique {
    struct node *firsts, *inverse, *counts;
};

/* Of the slices of x along `dim`. The sets are sorted, or else are runs of neighbours. */
struct unique order_unique(struct plan *plan, struct node *x, int64_t dim, bool sorts);

/* Sums `weights` over the points in each bin. A point is `dims` consecutive elements of x, and each
 * dim has a vector of `edges`. The last bin of a dim has both its ends. */
struct node *order_histogram(struct plan *plan, struct node *x, struct node *weights,
                             struct node *const *edges, int dims);
/* Of equal bins. Equal ends stand for the range of x, which if it is empty grows by `margin`. */
struct node *order_bin_edges(struct plan *plan, struct node *x, int64_t bins, double low,
                             double high, double margin);

#endif
