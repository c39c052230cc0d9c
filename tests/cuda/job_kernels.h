/* The kernels of the test jobs: their names in job_kernels.cu, and one thread's work. */
#ifndef OPSUM_TESTS_CUDA_JOB_KERNELS_H
#define OPSUM_TESTS_CUDA_JOB_KERNELS_H

#include "core/portable.h"

#define SCALE_SYMBOL "_ZN4demo5scaleIfEEvPT_PKS1_S1_i"
#define ACCUMULATE_SYMBOL "_Z10accumulate4sums"
#define UNTYPED_SYMBOL "untyped_add"

/* `faulty` is the element that goes wrong, if any. In a struct, no attribute gives it away. */
struct sums {
    float *totals;
    const float *terms;
    int count, faulty;
};

PORTABLE void scale_thread(float *to, const float *from, float factor, int count, int thread) {
    if (thread < count) {
        to[thread] = from[thread] * factor;
    }
}

PORTABLE void accumulate_thread(struct sums sums, int thread) {
    if (thread < sums.count) {
        sums.totals[thread] += sums.terms[thread] + (thread == sums.faulty ? 1.0F : 0.0F);
    }
}

#endif
