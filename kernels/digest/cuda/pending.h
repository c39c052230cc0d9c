/* Digests that a GPU has yet to finish. Kernels write their results, and then a flag, to pinned
 * memory. A thread watches the flags, does the top of each tree and delivers the summary. It never
 * calls the driver, so it cannot disturb a stream or a capture, and outlives any context.
 * Safe on any thread. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_PENDING_H
#define OPSUM_KERNELS_DIGEST_CUDA_PENDING_H

#include "kernels/digest/cuda/gpu_digest.h"
#include "kernels/digest/cuda/station.h"

/* A small tensor is copied whole, behind its flag, and digested on the host. */
enum { COPY_OFFSET = 64 };

struct pending {
    struct pending *next;
    int64_t number; /* in order of pending_add */
    CUcontext context;
    struct gpu_receiver receiver;
    struct digest_options options;
    enum dtype scalar;
    int64_t scalar_count, hashed_size;
    /* `results` holds a struct gpu_result for each, or the copy if there are none. */
    int64_t groups, tiles;
    struct loan results, scratch;
};

/* Waits for earlier digests if there is no room. False if they make no progress. */
bool pending_borrow(struct arena *arena, int64_t size, struct loan *loan);
void pending_return(struct loan *loan);
/* Takes over `pending`, which is from malloc, and its loans. */
void pending_add(struct pending *pending);
/* Delivers the digests added so far: of that context, or of all if it is NULL. Gives up on those
 * that a device makes no progress with. */
void pending_drain(CUcontext context);

#endif
