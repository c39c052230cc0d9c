#include "kernels/digest/cuda/batch.h"

#include "kernels/digest/canonical.h"
#include "kernels/digest/cuda/source.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Up to here the host hashes a copy sooner than a GPU's slow lanes would hash the tensor. */
enum { COPY_LIMIT = 16384 };

void batch_start(struct gpu_batch *batch, struct context_state *context_state, CUstream stream,
                 int device, const struct digest_options *options) {
    memset(batch, 0, offsetof(struct gpu_batch, job.tasks));
    batch->context_state = context_state;
    batch->stream = stream;
    batch->device = device;
    batch->job.rounding = options->rounding;
    batch->job.digits = options->digits;
    batch->job.scale = options->rounding == ROUND_DECIMALS ? power_of_ten(options->digits) : 1;
    batch->job.one = 1;
}

static CUresult launch_kernel(void *argument) {
    struct gpu_batch *batch = argument;
    return cuda.cuLaunchKernel(batch->context_state->tiles, (unsigned)batch->blocks, 1, 1,
                               (unsigned)batch->threads, 1, 1, (unsigned)batch->buffer_bytes,
                               batch->stream, (void *[]){&batch->job}, NULL);
}

/* Leaves the batch empty. */
static bool launch(struct gpu_batch *batch) {
    struct driver_task driver_task = {batch->context_state->context, batch->stream, launch_kernel,
                                      batch};
    bool launched = batch->job.task_count == 0 || driver_task_run(&driver_task) == CUDA_SUCCESS;
    for (int task = 0; task < batch->job.task_count; task++) {
        if (batch->ending[task] && launched) {
            pending_add(batch->ending[task]);
        } else if (batch->ending[task]) {
            pending_abandon(batch->ending[task], gpu_launch_failed);
        }
    }
    batch->job.task_count = batch->blocks = batch->groups = batch->axis_count = 0;
    batch->threads = batch->buffer_bytes = 0;
    return launched;
}

void batch_finish(struct gpu_batch *batch) {
    launch(batch);
    group_memory_release(batch->group_memory);
}

static bool borrow(struct gpu_batch *batch, struct pending *pending, int64_t size) {
    if (pending->groups > 0 && !batch->group_memory) {
        batch->group_memory = group_memory_take(batch->context_state, batch->stream);
    }
    return (pending->groups == 0 || batch->group_memory) &&
           arena_lend(&batch->context_state->pinned, size, &pending->results);
}

static const char *find_room(struct gpu_batch *batch, struct pending *pending) {
    int64_t size = COPY_OFFSET + pending->scalar_count * dtype_size(pending->scalar);
    if (!pending_is_copy(pending)) {
        size = (pending->groups + pending->tiles) * (int64_t)sizeof(struct gpu_result);
    }
    if (size > ARENA_BYTES / 2) {
        return "it is on a GPU, and has more than 150 GiB to hash";
    }
    for (struct patience patience = {0}; !borrow(batch, pending, size);) {
        launch(batch); /* its own tensors may be what holds the room */
        const char *reason = pending_wait_for_room(&patience, batch->context_state, batch->stream);
        if (reason) {
            return reason;
        }
    }
    if (pending->groups > 0) {
        pending->group_memory = group_memory_share(batch->group_memory);
    }
    return NULL;
}

static int buffer_bytes_of(const struct tile_task *task) {
    if (task->rounds) {
        return 4 * task->piece_bytes;
    }
    return task->piece_bytes < TILE_BYTES ? 2 * task->piece_bytes : TILE_BYTES;
}

/* More loaders pay where few blocks fit on a multiprocessor, and where each load is small. */
static int threads_of(const struct tile_task *task) {
    bool is_slow = task->source.access == ACCESS_SCALARS && task->kind != TASK_COPY;
    return is_slow || buffer_bytes_of(task) == TILE_BYTES ? MANY_THREADS : FEW_THREADS;
}

static void add_task(struct gpu_batch *batch, struct tile_task task, const struct gpu_axis *axes,
                     int blocks, struct pending *ending) {
    struct tile_job *job = &batch->job;
    if (job->task_count == JOB_MAX_TASKS || batch->groups + task.groups > GROUPS_PER_LAUNCH ||
        batch->axis_count + task.source.axis_count > JOB_MAX_AXES) {
        launch(batch);
    }
    if (task.groups > 0) {
        job->groups = (struct gpu_group *)loan_on_device(&batch->group_memory->loan);
        job->first_counter = batch->group_memory->first_counter;
    }
    task.first_block = batch->blocks;
    task.first_group = (uint16_t)batch->groups;
    task.source.first_axis = (uint8_t)batch->axis_count;
    memcpy(&job->axes[batch->axis_count], axes, task.source.axis_count * sizeof *axes);
    batch->ending[job->task_count] = ending;
    job->tasks[job->task_count++] = task;
    batch->blocks += blocks;
    batch->groups += task.groups;
    batch->axis_count += task.source.axis_count;
    if (threads_of(&task) > batch->threads) {
        batch->threads = threads_of(&task);
    }
    if (buffer_bytes_of(&task) > batch->buffer_bytes) {
        batch->buffer_bytes = buffer_bytes_of(&task);
    }
}

/* A tensor with more groups than one launch has memory for takes several. */
static void add_tasks(struct gpu_batch *batch, struct tile_task task, const struct gpu_axis *axes,
                      struct pending *pending) {
    int64_t groups = pending->groups;
    for (; groups > GROUPS_PER_LAUNCH; groups -= GROUPS_PER_LAUNCH) {
        task.groups = GROUPS_PER_LAUNCH;
        add_task(batch, task, axes, GROUPS_PER_LAUNCH * GROUP_TILES, NULL);
        if (!launch(batch)) {
            pending_abandon(pending, gpu_launch_failed);
            return;
        }
        pending->launched = true;
        task.first_tile += GROUPS_PER_LAUNCH * GROUP_TILES;
        task.results += GROUPS_PER_LAUNCH;
    }
    task.groups = (uint16_t)groups;
    int64_t blocks = pending_is_copy(pending) ? 1 : groups * GROUP_TILES + pending->tiles;
    add_task(batch, task, axes, (int)blocks, pending);
}

static struct pending plan(const struct gpu_batch *batch, const struct gpu_source *source,
                           struct gpu_receiver receiver) {
    static _Atomic uint64_t serial;
    struct pending pending = {
        .context = batch->context_state->context,
        .receiver = receiver,
        .scalar = (enum dtype)source->scalar,
        .scalar_count = source->scalar_count,
        .hashed_size = source->scalar_count * source->scalar_size,
        /* Scattered, since the ring also holds copies of the job's numbers. */
        .stamp = ++serial * UINT64_C(0x9E3779B97F4A7C15)};
    if (batch->job.rounding != ROUND_EXACT && dtype_kind(pending.scalar) == KIND_FLOAT) {
        pending.options.rounding = batch->job.rounding;
        pending.options.digits = batch->job.digits;
        pending.hashed_size = source->scalar_count * 8;
    }
    if (pending.hashed_size > COPY_LIMIT) {
        int64_t whole_groups = pending.hashed_size / TILE_BYTES / GROUP_TILES;
        pending.groups = whole_groups < FEWEST_GROUPS ? 0 : whole_groups;
        pending.tiles =
            (pending.hashed_size + TILE_BYTES - 1) / TILE_BYTES - pending.groups * GROUP_TILES;
    }
    return pending;
}

const char *batch_add_tensor(struct gpu_batch *batch, const struct tensor *tensor,
                             struct gpu_receiver receiver) {
    struct tile_task task = {.kind = TASK_COPY, .piece_bytes = SMALLEST_PIECE_BYTES};
    struct gpu_axis axes[GPU_MAX_AXES];
    const char *refusal = source_describe(tensor, &task.source, axes);
    struct pending *pending = refusal ? NULL : malloc(sizeof *pending);
    if (!pending) {
        return refusal ? refusal : "memory ran out";
    }
    *pending = plan(batch, &task.source, receiver);
    refusal = find_room(batch, pending);
    if (refusal) {
        free(pending);
        return refusal;
    }
    task.results = (struct gpu_result *)loan_on_device(&pending->results);
    task.stamp = pending->stamp;
    if (!pending_is_copy(pending)) {
        task.kind = receiver.md5_only ? TASK_HASH : TASK_SUMMARISE;
        task.rounds = pending->options.rounding != ROUND_EXACT;
    }
    if (!task.rounds) {
        task.piece_bytes =
            source_choose_access(&task.source, axes, batch->context_state->buffer_limit);
    }
    add_tasks(batch, task, axes, pending);
    return NULL;
}
