/* A sparse tensor as its stored elements, so that no work follows the size of its shape. Places are
 * as in places.h. Unlike those that sparse.h reads, the matrices of a CSR batch may differ in
 * their numbers of entries. All results belong to the plan. */
#ifndef OPSUM_REFERENCE_OPS_PADDLE_ENTRIES_H
#define OPSUM_REFERENCE_OPS_PADDLE_ENTRIES_H

#include "reference/ops/common.h"

struct place_list {
    int64_t *items;
    int64_t count;
};

/* Values at the same place add up, and one at SKIPPED does not count. */
struct entries {
    struct shape shape;
    struct place_list places;
    struct node *values; /* a vector */
};

/* Unsupported unless float64 holds each of its places. */
void entries_require_countable(struct plan *plan, struct shape shape);
struct place_list entries_allocate(struct plan *plan, int64_t count);
struct place_list entries_everywhere(struct plan *plan, struct shape shape);
/* Each place of either list once, in ascending order, and without SKIPPED. */
struct place_list entries_union(struct plan *plan, struct place_list a, struct place_list b);
/* Where each of `places` stands in a result of entries_union, or SKIPPED. */
struct node *entries_ranks(struct plan *plan, struct place_list sorted, struct place_list places);

/* Of an input in COO or CSR format. A dense one has an entry at each place. */
struct entries entries_of_input(struct plan *plan, const char *name);
/* Of `indices`, which has a row for each sparse dim, and a column for each block of `values`. */
struct entries entries_of_parts(struct plan *plan, struct shape shape, const struct tensor *indices,
                                const struct tensor *values);
/* Those that an output stores. None if it is dense, or its parts do not fit together. */
struct place_list entries_output_places(struct plan *plan, const char *output);
/* A vector, with zeros where nothing is stored. */
struct node *entries_at(struct plan *plan, const struct entries *x, struct place_list places);

enum pattern {
    ANY_PATTERN,    /* zeros may be stored or left out */
    SAME_PATTERN,   /* just the right entries' places are stored */
    SORTED_PATTERN, /* and each once, in ascending order */
};

/* Expects an output, dense or sparse, to have the shape and the values of `right`. */
void entries_expect(struct plan *plan, const char *output, const struct entries *right,
                    dtype_set dtypes, enum pattern pattern);

#endif
