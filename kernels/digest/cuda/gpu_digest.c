#include "kernels/digest/cuda/gpu_digest.h"

#include "kernels/digest/cuda/pending.h"
#include "kernels/digest/cuda/tiles.h"
#include "kernels/digest/gather.h"

#include <stdlib.h>

enum {
    /* Up to here the host hashes a copy sooner than a GPU's slow lanes would hash the tensor. */
    COPY_LIMIT = COPY_BLOCK_SCALARS,
    /* From here the tiles' digests would swamp the host, and are hashed on the device. */
    FEWEST_GROUPS = 2,
    GROUPS_PER_LAUNCH = 64,
    KEPT_TILE_BYTES = TILE_DIGEST_BYTES + sizeof(struct totals),
    STREAM_BYTES = 4 << 20,
};

static const char launch_failed[] = "the GPU digest could not be launched; has the device failed?";
static const char stalled[] = "the GPU is too far behind to queue another digest";

struct work {
    struct station *station;
    CUstream stream;
    struct gpu_source source;
    struct pending *pending;
    bool launched; /* so the device may write to the loans */
    struct copy_job copy;
};

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static uint8_t *on_device(const struct loan *loan) { return loan->arena->on_device + loan->offset; }

static uint8_t *on_host(const struct loan *loan) { return loan->arena->on_host + loan->offset; }

static const char *describe(const struct tensor *tensor, struct gpu_source *source) {
    struct gather_plan plan;
    gather_prepare(&plan, tensor, NULL);
    *source = (struct gpu_source){.data = tensor->data, .scalar = dtype_component(tensor->dtype)};
    source->scalar_size = (int)dtype_size(source->scalar);
    source->scalar_count = tensor_bytes(tensor) / source->scalar_size;
    if (plan.axis_count >= GPU_MAX_AXES || (tensor->blocks && tensor->blocks->count > 0) ||
        (uintptr_t)tensor->data % (uintptr_t)source->scalar_size != 0) {
        return "it is on a GPU, and misaligned, blocked or of too many strided dimensions";
    }
    for (; source->axis_count < plan.axis_count; source->axis_count++) {
        source->sizes[source->axis_count] = plan.axes[source->axis_count].size;
        source->steps[source->axis_count] = plan.axes[source->axis_count].step;
    }
    source->negates[0] = source->negates[1] = tensor->negated;
    if (source->scalar != tensor->dtype) {
        source->negates[1] = tensor->negated != tensor->conjugated;
        source->sizes[source->axis_count] = 2;
        source->steps[source->axis_count++] = source->scalar_size;
    }
    source->vectors = tensor_is_row_major(tensor) && !source->negates[0] && !source->negates[1] &&
                      (uintptr_t)tensor->data % sizeof(struct chunk) == 0;
    return NULL;
}

static const char *prepare(struct work *work, const struct tensor *tensor, void *stream) {
    *work = (struct work){.stream = stream};
    const char *refusal = describe(tensor, &work->source);
    return refusal ? refusal : station_find(stream, tensor->device_index, &work->station);
}

static CUresult launch(struct work *work, CUfunction kernel, int64_t blocks, int threads,
                       void *job) {
    CUresult result = cuda.cuLaunchKernel(kernel, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1,
                                          0, work->stream, (void *[]){job}, NULL);
    work->launched |= result == CUDA_SUCCESS;
    return result;
}

static bool run(struct work *work, CUresult (*errand)(void *work)) {
    return errand_run(&(struct errand){work->station->context, work->stream, errand, work}) ==
           CUDA_SUCCESS;
}

static CUresult launch_copy(void *argument) {
    struct work *work = argument;
    int64_t blocks = (work->copy.count + COPY_BLOCK_SCALARS - 1) / COPY_BLOCK_SCALARS;
    return launch(work, work->station->copy, blocks, COPY_THREADS, &work->copy);
}

static CUresult copy_and_wait(void *argument) {
    const struct work *work = argument;
    CUresult result = launch_copy(argument);
    return result ? result : cuda.cuStreamSynchronize(work->stream);
}

/* Hashes the digests that `tiles` kept, as tiles of the next level, and merges their totals. */
static CUresult launch_groups(struct work *work, const struct tile_job *tiles) {
    int64_t size = tiles->kept * TILE_DIGEST_BYTES;
    struct tile_job job = {.source = {.data = (const uint8_t *)tiles->digests,
                                      .scalar_count = size,
                                      .scalar = DTYPE_UINT8,
                                      .scalar_size = 1,
                                      .axis_count = 1,
                                      .vectors = true,
                                      .sizes = {size},
                                      .steps = {1}},
                           .hashed_size = 1,
                           .children = tiles->totals,
                           .results = (struct gpu_result *)on_device(&work->pending->results) +
                                      tiles->first_tile / GROUP_TILES};
    return launch(work, work->station->tiles, tiles->kept / GROUP_TILES, TILE_THREADS, &job);
}

static CUresult launch_tiles(void *argument) {
    struct work *work = argument;
    const struct pending *pending = work->pending;
    struct tile_job job = {
        .source = work->source,
        .rounding = pending->options.rounding,
        .digits = pending->options.digits,
        .hashed_size = (int)(pending->hashed_size / pending->scalar_count),
        .scale =
            pending->options.rounding == ROUND_DECIMALS ? power_of_ten(pending->options.digits) : 1,
        .results = (struct gpu_result *)on_device(&pending->results) + pending->groups};
    int64_t grouped = pending->groups * GROUP_TILES;
    CUresult result;
    do {
        job.kept = smaller(grouped - job.first_tile, GROUPS_PER_LAUNCH * GROUP_TILES);
        if (job.kept > 0) {
            job.digests = (uint32_t *)on_device(&pending->scratch);
            job.totals =
                (struct totals *)(on_device(&pending->scratch) + job.kept * TILE_DIGEST_BYTES);
        }
        int64_t blocks = job.kept + (job.first_tile + job.kept == grouped ? pending->tiles : 0);
        result = launch(work, work->station->tiles, blocks, TILE_THREADS, &job);
        result = result || job.kept == 0 ? result : launch_groups(work, &job);
        job.first_tile += job.kept;
    } while (result == CUDA_SUCCESS && job.first_tile < grouped);
    return result;
}

static const char *queue_copy(struct work *work) {
    struct loan *loan = &work->pending->results;
    int64_t count = work->source.scalar_count;
    if (!pending_borrow(&work->station->pinned, COPY_OFFSET + count * work->source.scalar_size,
                        loan)) {
        return stalled;
    }
    memset(on_host(loan), 0, COPY_OFFSET);
    work->copy = (struct copy_job){work->source, 0, count, on_device(loan) + COPY_OFFSET,
                                   (uint32_t *)on_device(loan)};
    return run(work, launch_copy) ? NULL : launch_failed;
}

static const char *queue_tiles(struct work *work) {
    struct pending *pending = work->pending;
    struct station *station = work->station;
    int64_t whole_groups = pending->hashed_size / TILE_BYTES / GROUP_TILES;
    pending->groups = whole_groups < FEWEST_GROUPS ? 0 : whole_groups;
    pending->tiles =
        (pending->hashed_size + TILE_BYTES - 1) / TILE_BYTES - pending->groups * GROUP_TILES;
    int64_t count = pending->groups + pending->tiles;
    int64_t result_bytes = count * (int64_t)sizeof(struct gpu_result);
    int64_t scratch_bytes =
        smaller(pending->groups, GROUPS_PER_LAUNCH) * GROUP_TILES * KEPT_TILE_BYTES;
    struct arena *scratch = station->device.on_device ? &station->device : &station->pinned;
    if (result_bytes > ARENA_BYTES / 2) {
        return "it is on a GPU, and has more than 150 GiB to hash";
    }
    if (!pending_borrow(&station->pinned, result_bytes, &pending->results) ||
        (scratch_bytes > 0 && !pending_borrow(scratch, scratch_bytes, &pending->scratch))) {
        return stalled;
    }
    for (int64_t index = 0; index < count; index++) {
        ((struct gpu_result *)on_host(&pending->results))[index].done = 0;
    }
    return run(work, launch_tiles) ? NULL : launch_failed;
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

const char *gpu_digest(const struct tensor *tensor, void *stream,
                       const struct digest_options *options, struct gpu_receiver receiver) {
    if (options->hash == HASH_MD5 || tensor_bytes(tensor) == 0) {
        return digest_on_host(tensor, stream, options, receiver);
    }
    struct work work;
    const char *refusal = prepare(&work, tensor, stream);
    struct pending *pending = work.pending = refusal ? NULL : malloc(sizeof *pending);
    if (!pending) {
        return refusal ? refusal : "memory ran out";
    }
    bool rounds = options->rounding != ROUND_EXACT && dtype_kind(work.source.scalar) == KIND_FLOAT;
    *pending = (struct pending){.context = work.station->context,
                                .receiver = receiver,
                                .options = rounds ? *options : (struct digest_options){0},
                                .scalar = work.source.scalar,
                                .scalar_count = work.source.scalar_count,
                                .hashed_size = work.source.scalar_count *
                                               (rounds ? 8 : work.source.scalar_size)};
    refusal = pending->hashed_size <= COPY_LIMIT ? queue_copy(&work) : queue_tiles(&work);
    if (!refusal) {
        pending_add(pending);
        return NULL;
    }
    if (!work.launched) {
        pending_return(&pending->results);
        pending_return(&pending->scratch);
    }
    free(pending);
    return refusal;
}

const char *gpu_stream(const struct tensor *tensor, void *stream,
                       bool (*sink)(void *context, const void *bytes, int64_t size),
                       void *context) {
    if (tensor_bytes(tensor) == 0) {
        return NULL;
    }
    struct work work;
    struct loan loan;
    const char *refusal = prepare(&work, tensor, stream);
    if (refusal || !pending_borrow(&work.station->pinned,
                                   smaller(tensor_bytes(tensor), STREAM_BYTES), &loan)) {
        return refusal ? refusal : stalled;
    }
    int64_t size = work.source.scalar_size;
    for (int64_t first = 0; !refusal && first < work.source.scalar_count;
         first += work.copy.count) {
        int64_t count = smaller(STREAM_BYTES / size, work.source.scalar_count - first);
        work.copy = (struct copy_job){work.source, first, count, on_device(&loan), NULL};
        refusal = !run(&work, copy_and_wait)                     ? launch_failed
                  : !sink(context, on_host(&loan), count * size) ? "there was no room for its copy"
                                                                 : NULL;
    }
    pending_return(&loan);
    return refusal;
}

void gpu_drain(void) { pending_drain(NULL); }

void gpu_forget_context(void *context) {
    pending_drain(context);
    station_close(context);
}
