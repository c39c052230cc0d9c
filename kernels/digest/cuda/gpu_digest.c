#include "kernels/digest/cuda/gpu_digest.h"

#include "kernels/digest/cuda/batch.h"
#include "kernels/digest/cuda/source.h"
#include "kernels/digest/kernels.h"

#include <stdlib.h>

enum { STREAM_BYTES = 4 << 20 };

static _Thread_local struct gpu_batch *open_batch;

struct host_copy {
    struct context_state *context_state;
    CUstream stream;
    struct copy_job job;
};

static CUresult copy_and_wait(void *argument) {
    struct host_copy *copy = argument;
    int64_t blocks = (copy->job.count + COPY_BLOCK_SCALARS - 1) / COPY_BLOCK_SCALARS;
    CUresult result =
        cuda.cuLaunchKernel(copy->context_state->copy, (unsigned)blocks, 1, 1, COPY_THREADS, 1, 1,
                            0, copy->stream, (void *[]){&copy->job}, NULL);
    return result ? result : cuda.cuStreamSynchronize(copy->stream);
}

const char *gpu_stream(const struct tensor *tensor, void *stream,
                       bool (*sink)(void *context, const void *bytes, int64_t size),
                       void *context) {
    if (tensor_bytes(tensor) == 0) {
        return NULL;
    }
    gpu_launch(); /* or its tensors could hold the room that this waits for */
    struct host_copy copy = {.stream = stream};
    struct copy_job *job = &copy.job;
    const char *refusal = source_describe(tensor, &job->source, job->axes);
    if (!refusal) {
        refusal = context_state_find(stream, tensor->device_index, &copy.context_state);
    }
    struct loan loan = {0};
    struct patience patience = {0};
    int64_t room = smaller(tensor_bytes(tensor), STREAM_BYTES);
    while (!refusal && !arena_lend(&copy.context_state->pinned, room, &loan)) {
        refusal = pending_wait_for_room(&patience, copy.context_state, stream);
    }
    for (; !refusal && job->first < job->source.scalar_count; job->first += job->count) {
        int64_t size = job->source.scalar_size;
        job->count = smaller(room / size, job->source.scalar_count - job->first);
        job->to = loan_on_device(&loan);
        if (driver_task_run(
                &(struct driver_task){copy.context_state->context, stream, copy_and_wait, &copy})) {
            refusal = gpu_launch_failed;
        } else if (!sink(context, loan_on_host(&loan), job->count * size)) {
            refusal = "there was no room for its copy";
        }
    }
    arena_take_back(&loan);
    return refusal;
}

static bool append(void *context, const void *bytes, int64_t size) {
    uint8_t **end = context;
    memcpy(*end, bytes, (size_t)size);
    *end += size;
    return true;
}

/* Plain MD5 is one serial chain, which a CPU follows faster. */
static const char *digest_on_host(const struct tensor *tensor, void *stream,
                                  const struct digest_options *options,
                                  struct gpu_receiver receiver) {
    int64_t count = tensor_count(tensor);
    uint8_t *copy = malloc((size_t)tensor_bytes(tensor) + 1), *end = copy;
    struct tensor flat = {.data = copy, .dtype = tensor->dtype, .ndim = 1, .shape = &count};
    struct summary summary;
    const char *refusal = copy ? gpu_stream(tensor, stream, append, &end) : "memory ran out";
    if (!refusal && !digest_tensor(&flat, options, NULL, &summary)) {
        refusal = "memory ran out";
    }
    free(copy);
    if (!refusal) {
        receiver.deliver(&receiver, &summary, NULL);
    }
    return refusal;
}

static bool belongs_in(const struct gpu_batch *batch, const struct tensor *tensor, void *stream,
                       const struct digest_options *options) {
    return batch->stream == stream && batch->device == tensor->device_index &&
           batch->job.rounding == options->rounding && batch->job.digits == options->digits;
}

const char *gpu_digest(const struct tensor *tensor, void *stream,
                       const struct digest_options *options, struct gpu_receiver receiver) {
    if (options->hash == HASH_MD5 || tensor_bytes(tensor) == 0) {
        return digest_on_host(tensor, stream, options, receiver);
    }
    if (open_batch && !belongs_in(open_batch, tensor, stream, options)) {
        gpu_launch();
    }
    if (!open_batch) {
        struct context_state *context_state;
        const char *refusal = context_state_find(stream, tensor->device_index, &context_state);
        open_batch = refusal ? NULL : malloc(sizeof *open_batch);
        if (!open_batch) {
            return refusal ? refusal : "memory ran out";
        }
        batch_start(open_batch, context_state, stream, tensor->device_index, options);
    }
    return batch_add_tensor(open_batch, tensor, receiver);
}

void gpu_launch(void) {
    struct gpu_batch *batch = open_batch;
    if (batch) {
        open_batch = NULL;
        batch_finish(batch);
        free(batch);
    }
}

void gpu_drain(void) { pending_drain(NULL); }

void gpu_forget_context(void *context) {
    pending_drain(context);
    context_state_close(context);
}
