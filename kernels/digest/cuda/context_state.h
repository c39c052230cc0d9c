/* What the digest keeps in each of the job's CUDA contexts: its kernels and its memory. A state
 * is set up on first use. Safe on any thread. A state lasts until context_state_close. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_CONTEXT_STATE_H
#define OPSUM_KERNELS_DIGEST_CUDA_CONTEXT_STATE_H

#include "kernels/digest/cuda/arena.h"
#include "kernels/digest/cuda/driver_task.h"

struct context_state {
    struct context_state *next;
    CUcontext context;
    unsigned long long context_id; /* a handle may be used again for a new context */
    CUfunction tiles, copy;
    int buffer_limit; /* of a block's shared memory */
    /* The pinned memory is opsum's own mapping, so it stays readable if the context goes away. */
    struct arena pinned, device;
    char failure[192]; /* empty if it can work */
};

/* Finds the state that serves `stream` on device number `device`. Returns NULL, or why no work
 * may go to that stream now. */
const char *context_state_find(CUstream stream, int device, struct context_state **context_state);
/* Frees the host memory of a context that is about to be destroyed, and has no digest pending. */
void context_state_close(CUcontext context);

#endif
