/* The digest's kernels. All but their barriers is in the bodies, which tests run on the host. */
#include "kernels/digest/cuda/tiles.h"

static_assert(sizeof(struct tile_job) <= 4096, "a launch's parameters must hold it");

struct assignment {
    int task, rotation;
};

/* Each role has its own copy of the loop, so that it needs no registers for the others' state. The
 * assignment is read at each step, or the compiler would hoist the set-up of every way to load. */
template <enum role role> DEVICE void play(struct tile tile, const struct assignment *assignment) {
    struct tile_thread self = {};
    do {
        for (int step = 0; step < tile.steps; step++) {
            tile.task = &tile.job->tasks[assignment->task];
            assign_role(&self, (int)threadIdx.x, (int)blockDim.x, assignment->rotation);
            tile_step(&tile, &self, role, step);
            __barrier_sync(0);
        }
    } while (turn_to_group(&tile));
}

extern "C" __global__ void __launch_bounds__(MANY_THREADS, 3)
    opsum_tiles(const __grid_constant__ struct tile_job job) {
    extern __shared__ __align__(16) uint8_t buffer[];
    __shared__ struct tile_shared shared;
    __shared__ struct assignment assignment;
    int task = task_of_block(&job, (int)blockIdx.x);
    if (threadIdx.x == 0) {
        /* The blocks on one multiprocessor then hash on different schedulers. */
        unsigned slot;
        asm volatile("mov.u32 %0, %%warpid;" : "=r"(slot));
        assignment = {task, (int)(slot / (blockDim.x / TILE_LANES))};
    }
    struct tile tile = start_tile(&job, task, (int)blockIdx.x, &shared, buffer);
    __syncthreads();
    struct tile_thread self;
    assign_role(&self, (int)threadIdx.x, (int)blockDim.x, assignment.rotation);
    if (self.role == ROLE_HASH) {
        play<ROLE_HASH>(tile, &assignment);
    } else if (self.role == ROLE_SUM) {
        play<ROLE_SUM>(tile, &assignment);
    } else {
        play<ROLE_LOAD>(tile, &assignment);
    }
}

extern "C" __global__ void __launch_bounds__(COPY_THREADS)
    opsum_copy(const __grid_constant__ struct copy_job job) {
    copy_thread(&job, blockIdx.x, (int)threadIdx.x);
}
