/* Where a launch keeps its groups. All launches on one stream share the same, since they run in
 * turn, so a stream that stands still needs no more however much is queued. Safe on any thread. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_GROUP_MEMORY_H
#define OPSUM_KERNELS_DIGEST_CUDA_GROUP_MEMORY_H

#include "kernels/digest/cuda/context_state.h"
#include "kernels/digest/cuda/job.h"

enum {
    FEWEST_GROUPS = 2,      /* from here the tiles' own results would swamp the host */
    GROUPS_PER_LAUNCH = 96, /* an arena then serves three streams */
};

struct group_memory {
    struct group_memory *next;
    unsigned long long context_id, stream_id;
    struct loan loan;
    int first_counter, users;
};

/* NULL when there is no room now. */
struct group_memory *group_memory_take(struct context_state *context_state, CUstream stream);
/* One more user, who must release it too. */
struct group_memory *group_memory_share(struct group_memory *memory);
/* Allows NULL. */
void group_memory_release(struct group_memory *memory);

#endif
