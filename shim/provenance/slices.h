/* Writes to some slices of a tensor, as `index_copy_` makes them. Without the log's lock.
 *
 * They initialise those slices. Under --inputs touched, the tensor's value also keeps its tiles,
 * and hands them on to the next such write, which hashes only those that it touched. */
#ifndef OPSUM_SHIM_PROVENANCE_SLICES_H
#define OPSUM_SHIM_PROVENANCE_SLICES_H

#include "shim/record/hashing.h"

/* What the output's value takes over. */
struct inheritance {
    struct kept_tiles *tiles; /* the caller's to keep or free; may be NULL */
    int64_t epoch;            /* in which the oldest of them was hashed */
};

/* Both are for an output with `slices`. */
void slices_initialize(const struct shim_operand *operand);
/* As hashing_now. */
struct inheritance slices_hash(struct shim_op *op, const struct shim_operand *operand,
                               struct outcome *outcome);

#endif
