/* One launch of the digest's kernel, for several tensors that are ready on one stream. A batch
 * belongs to one thread. A function that returns text returns NULL, or why it failed. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_BATCH_H
#define OPSUM_KERNELS_DIGEST_CUDA_BATCH_H

#include "kernels/digest/cuda/pending.h"

struct gpu_batch {
    struct context_state *context_state;
    CUstream stream;
    int device;
    struct group_memory *group_memory; /* NULL until a task has groups */
    int blocks, groups, axis_count, threads, buffer_bytes;
    struct pending *ending[JOB_MAX_TASKS]; /* for a task that is the last of its tensor */
    struct tile_job job;
};

void batch_start(struct gpu_batch *batch, struct context_state *context_state, CUstream stream,
                 int device, const struct digest_options *options);
/* May launch what came before, to make room. */
const char *batch_add_tensor(struct gpu_batch *batch, const struct tensor *tensor,
                             struct gpu_receiver receiver);
/* Launches what is left. If that fails, the receivers are told. */
void batch_finish(struct gpu_batch *batch);

#endif
