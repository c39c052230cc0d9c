/* Copies a range of a tensor's elements into row-major order, whatever its strides and blocks.
 * A plan borrows its tensor, and is only read once it is made, so threads may share it. */
#ifndef OPSUM_KERNELS_DIGEST_GATHER_H
#define OPSUM_KERNELS_DIGEST_GATHER_H

#include "kernels/digest/kernels.h"

/* A dimension, or several that merge into one. */
struct axis {
    int64_t size;
    int64_t step;    /* in bytes, between neighbours in a run */
    int64_t run;     /* indices are evenly spaced between multiples of this */
    int blocked_dim; /* the tensor's dimension if it has several runs, or -1 */
};

struct gather_plan {
    const struct tensor *tensor;
    const struct digest_kernels *kernels;
    int64_t element_size;
    /* An axis before the last whose elements are adjacent in memory, or -1. Taking several of its
     * indices at once, each with the `columns` elements of the later axes, uses whole cache lines.
     */
    int row_axis;
    int64_t columns;
    int axis_count;
    struct axis axes[TENSOR_MAX_DIMS];
};

/* For a tensor that has elements. */
void gather_prepare(struct gather_plan *plan, const struct tensor *tensor,
                    const struct digest_kernels *kernels);
/* Applies lazy negation and conjugation too. */
void gather_elements(const struct gather_plan *plan, int64_t first, int64_t count, uint8_t *to);

#endif
