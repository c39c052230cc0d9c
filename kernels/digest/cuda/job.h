/* What the host tells the digest's kernels, and what they write back. Plain values. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_JOB_H
#define OPSUM_KERNELS_DIGEST_CUDA_JOB_H

#include "kernels/digest/md5_steps.h"
#include "kernels/digest/totals.h"

enum {
    GPU_MAX_AXES = 25, /* PyTorch's own kernels take no more */
    /* A launch's parameters hold 4 KB. */
    JOB_MAX_TASKS = 40,
    JOB_MAX_AXES = 60,
    GROUP_COUNTERS = 1 << 14,

    /* A block has a warp that hashes, one that sums, and two or six that load. */
    FEW_THREADS = 4 * TILE_LANES,
    MANY_THREADS = 8 * TILE_LANES,
    SMALLEST_PIECE_BYTES = 4 * TILE_BLOCK_BYTES,

    COPY_THREADS = 256,
    COPY_BLOCK_SCALARS = 16384,
};

/* The widest load. */
struct __attribute__((aligned(16))) chunk {
    uint32_t words[4];
};

struct gpu_axis {
    int64_t size, step;         /* the step is in bytes */
    uint32_t multiplier, shift; /* divide by `size`: see axis_quotient */
};

enum gpu_access {
    ACCESS_SCALARS,
    ACCESS_CHUNKS,     /* each chunk of the row-major order is one in memory too */
    ACCESS_TRANSPOSED, /* of three axes, the middle one runs through memory in whole chunks */
};

/* A tensor as scalars. A complex one has a last axis of two. */
struct gpu_source {
    const uint8_t *data;
    int64_t scalar_count;
    uint8_t scalar, scalar_size; /* enum dtype */
    uint8_t access;              /* enum gpu_access */
    uint8_t first_axis, axis_count;
    bool negates[2]; /* even and odd scalars */
};

/* Of one tile, or of a group of them. In host memory. */
struct gpu_result {
    uint64_t stamp; /* the task's, once the rest is there */
    struct chunk digests[TILE_LANES];
    struct totals totals;
};

/* A copy in host memory follows such a stamp. */
enum { COPY_OFFSET = sizeof(struct chunk) };

/* The results of a group's tiles stay on the device. The block that ends last hashes them as a tile
 * of the next level. */
struct gpu_group {
    struct chunk digests[GROUP_TILES][TILE_LANES];
    struct totals totals[GROUP_TILES];
};

enum task_kind {
    TASK_SUMMARISE,
    TASK_HASH, /* without statistics */
    TASK_COPY, /* a small tensor, for the host to digest */
};

/* One tensor, or a part of a large one: some whole groups, and then any single tiles. */
struct tile_task {
    struct gpu_source source;
    int64_t first_tile;
    struct gpu_result *results;
    uint64_t stamp;
    int32_t first_block, piece_bytes;
    uint16_t first_group, groups;
    uint8_t kind; /* enum task_kind */
    bool rounds;
};

struct tile_job {
    enum rounding rounding;
    int digits;
    double scale;
    struct gpu_group *groups;
    int first_counter, task_count;
    uint32_t one; /* which the compiler cannot know */
    struct tile_task tasks[JOB_MAX_TASKS];
    struct gpu_axis axes[JOB_MAX_AXES];
};

/* Copies `count` scalars, from number `first`, into row-major order. */
struct copy_job {
    struct gpu_source source;
    int64_t first, count;
    uint8_t *to;
    struct gpu_axis axes[GPU_MAX_AXES];
};

#endif
