/* Sparse arrays, in no library's terms. They are read from an operand's captured parts: values(),
 * and indices(), or crow_indices() and col_indices(), or ccol_indices() and row_indices(). */
#ifndef OPSUM_REFERENCE_OPS_SPARSE_H
#define OPSUM_REFERENCE_OPS_SPARSE_H

#include "reference/ops/common.h"

/* A list of entries, each of which is a number, or a slice of the last `dense_dims` dims. Entries
 * at one place add up. */
struct sparse {
    struct shape shape;
    int dense_dims;
    struct node *places; /* a vector of row-major positions in the other dims */
    struct node *values; /* a row for each entry */
};

bool sparse_is_input(struct plan *plan, const char *name);
struct sparse sparse_input(struct plan *plan, const char *name);
/* Indices that break the rules of their layout make the op fail. */
struct sparse sparse_output(struct plan *plan, const char *name);

/* These two take memory for every element. */
struct node *sparse_to_dense(struct plan *plan, struct sparse x);
/* For each element, the number of entries that hold it. */
struct node *sparse_entry_counts(struct plan *plan, struct sparse x);

/* The rest take matrices or batches of them, and their cost follows the number of entries. */
struct sparse sparse_transposed(struct plan *plan, struct sparse x);
struct node *sparse_matmul(struct plan *plan, struct sparse a, struct node *b);
/* A vector of those elements of a @ b at which `pattern` has its entries. */
struct node *sparse_sampled_matmul(struct plan *plan, struct sparse pattern, struct node *a,
                                   struct node *b);

/* As formula_expect, for an output that is dense or sparse. Which zeros a sparse one stores, and in
 * what order its entries come, is the kernel's choice. */
void sparse_expect(struct plan *plan, const char *output, struct node *right);

#endif
