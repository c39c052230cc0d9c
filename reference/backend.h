/* Where problems are evaluated: on the host's cores, or on a device. One thread at a time. */
#ifndef OPSUM_REFERENCE_BACKEND_H
#define OPSUM_REFERENCE_BACKEND_H

#include "reference/kernels/kernel_spec.h"

/* Items items[0..count), or first..first+count where `items` is NULL. */
struct batch {
    const int64_t *items;
    int64_t first, count;
    double work; /* roughly, the arithmetic operations in all */
};

struct backend {
    /* Writes problem_width values for each item, in the batch's order. The problem's arrays, the
     * items and the results are all in host memory. False after a report. */
    bool (*evaluate)(const struct backend *backend, const struct problem *problem,
                     const struct batch *batch, struct value *results);
    double batch_work; /* larger problems are split, and progress is shown between the parts */
    void *context;
};

/* Uses every core that the process may run on. */
extern const struct backend cpu_backend;

#endif
