/* Where kernel specs are evaluated: on the host's cores, or on a device. One thread at a time. */
#ifndef OPSUM_REFERENCE_BACKEND_H
#define OPSUM_REFERENCE_BACKEND_H

#include "reference/kernels/kernel_spec.h"

/* Items items[0..count), or first..first+count where `items` is NULL. */
struct item_batch {
    const int64_t *items;
    int64_t first, count;
    double work; /* roughly, the arithmetic operations in all */
};

struct backend {
    /* Writes kernel_spec_width values for each item, in the batch's order. The spec's arrays, the
     * items and the results are all in host memory. False after a report. */
    bool (*evaluate)(const struct backend *backend, const struct kernel_spec *spec,
                     const struct item_batch *batch, struct bounded_value *results);
    double batch_work; /* more work is split, and progress is shown between the parts */
    void *context;
};

/* Uses every core that the process may run on. */
extern const struct backend cpu_backend;

#endif
