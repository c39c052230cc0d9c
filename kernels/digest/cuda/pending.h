/* Digests that a GPU has yet to finish. Kernels write their results,
 * and then a stamp, to pinned memory. A thread watches the stamps, does the top of each tree and
 * delivers the summary. It never calls the driver, so it cannot disturb a stream or a capture, and
 * outlives any context. Safe on any thread. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_PENDING_H
#define OPSUM_KERNELS_DIGEST_CUDA_PENDING_H

#include "kernels/digest/cuda/gpu_digest.h"
#include "kernels/digest/cuda/group_memory.h"

struct pending {
    struct pending *next;
    int64_t number; /* in order of pending_add */
    CUcontext context;
    struct gpu_receiver receiver;
    struct digest_options options;
    enum dtype scalar;
    int64_t scalar_count, hashed_size;
    uint64_t stamp;
    /* `results` holds a struct gpu_result for each, or a copy of the tensor if there are none. */
    int64_t groups, tiles;
    struct loan results;
    struct group_memory *group_memory;
    bool launched; /* so the device may write to both */
};

static inline bool pending_is_copy(const struct pending *pending) {
    return pending->groups + pending->tiles == 0;
}

/* Starts zeroed. */
struct patience {
    int64_t progress, since_ms;
};

extern const char gpu_launch_failed[];

/* Waits a little for earlier digests. Returns NULL, or why it is of no use to go on. */
const char *pending_wait_for_room(struct patience *patience,
                                  const struct context_state *context_state, CUstream stream);

/* Both take over `pending`, which is from malloc, and its memory. */
void pending_add(struct pending *pending);
void pending_abandon(struct pending *pending, const char *reason);
/* Delivers the digests added so far: of that context, or of all if it is NULL. Gives up on those
 * that a device makes no progress with. */
void pending_drain(CUcontext context);

#endif
