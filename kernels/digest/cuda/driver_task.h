/* Runs opsum's own driver calls in a context of the job's, and leaves the thread as it found it.
 * Safe on any thread.
 *
 * NVIDIA does not promise that a CUPTI callback may launch or allocate. So tasks can go to a
 * helper thread instead, for which the caller waits: the order of work on a stream is the same. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_DRIVER_TASK_H
#define OPSUM_KERNELS_DIGEST_CUDA_DRIVER_TASK_H

#include "core/cuda_driver.h"

struct driver_task {
    CUcontext context;
    CUstream stream;
    CUresult (*run)(void *argument);
    void *argument;
};

/* If the driver forbids the task's first call here, it and all later ones go to the helper. */
CUresult driver_task_run(const struct driver_task *driver_task);
void driver_task_prefer_helper(void);
/* Whether the driver calls that this thread makes now are opsum's own. */
bool driver_task_is_running(void);

#endif
