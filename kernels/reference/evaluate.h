/* The body of the one kernel that runs every reference op, an item to a thread. Compiles as CUDA
 * C++, and as C11 so that tests can run it on the host. */
#ifndef OPSUM_KERNELS_REFERENCE_EVALUATE_H
#define OPSUM_KERNELS_REFERENCE_EVALUATE_H

#include "reference/kernels/kernels.h"

enum { EVALUATE_THREADS = 128 };

/* All of it points to device memory. */
struct evaluate_job {
    const struct kernel_spec *spec;
    const int64_t *items; /* NULL for those from `first` */
    int64_t first, count;
    struct bounded_value *results;
};

PORTABLE void evaluate_thread(const struct evaluate_job *job, int64_t thread) {
    if (thread < job->count) {
        kernel_spec_evaluate(job->spec, job->items ? job->items[thread] : job->first + thread,
                             job->results + thread * kernel_spec_width(job->spec));
    }
}

#endif
