#include "kernels/digest/cuda/context_state.h"

#include "core/embed.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "kernels/digest/md5_steps.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

EMBED(digest_image, "kernels/digest/cuda/kernels.fatbin");

const char gpu_capturing[] = "its stream was being captured into a CUDA graph";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context_state *context_states;

static CUresult load_kernels(struct context_state *context_state) {
    CUmodule module;
    CUresult result = cuda.cuModuleLoadData(&module, digest_image);
    if (!result) {
        result = cuda.cuModuleGetFunction(&context_state->tiles, module, "opsum_tiles");
    }
    return result ? result : cuda.cuModuleGetFunction(&context_state->copy, module, "opsum_copy");
}

static CUresult pin_memory(struct arena *arena) {
    void *memory =
        mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* After a fork, copy-on-write could part the host's pages from the device's. */
    madvise(memory, ARENA_BYTES, MADV_DONTFORK);
    CUresult result = cuda.cuMemHostRegister(memory, ARENA_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result != CUDA_SUCCESS) {
        munmap(memory, ARENA_BYTES);
        return result;
    }
    CUdeviceptr address = 0;
    result = cuda.cuMemHostGetDevicePointer(&address, memory, 0);
    arena->on_host = memory;
    arena->on_device = (uint8_t *)address;
    return result;
}

static CUresult fail(struct context_state *context_state, CUresult result, const char *remedy) {
    snprintf(context_state->failure, sizeof context_state->failure,
             "the GPU digest could not start (%s); %s", cuda_error_name(result), remedy);
    return result;
}

static CUresult equip(void *argument) {
    struct context_state *context_state = argument;
    context_state->failure[0] = '\0';
    CUresult result = load_kernels(context_state);
    if (result != CUDA_SUCCESS) {
        return fail(context_state, result,
                    result == CUDA_ERROR_OUT_OF_MEMORY
                        ? "leave some device memory free"
                        : "build opsum for this GPU, with a toolkit no newer than the driver");
    }
    result = pin_memory(&context_state->pinned);
    if (result != CUDA_SUCCESS) {
        return fail(context_state, result, "it must pin 32 MiB of host memory: raise `ulimit -l`");
    }
    /* Turing has no room for a whole tile. */
    bool fits = cuda.cuFuncSetAttribute(context_state->tiles,
                                        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        TILE_BYTES) == CUDA_SUCCESS;
    context_state->buffer_limit = fits ? TILE_BYTES : TILE_BYTES / 2;
    /* Without device memory, pinned memory stands in for it. */
    CUdeviceptr address = 0;
    if (cuda.cuMemAlloc(&address, ARENA_BYTES) == CUDA_SUCCESS) {
        context_state->device.on_device = (uint8_t *)address;
    }
    return result;
}

static struct context_state *open_context_state(CUcontext context, unsigned long long id) {
    struct context_state *context_state = calloc(1, sizeof *context_state);
    if (!context_state) {
        return NULL;
    }
    context_state->context = context;
    context_state->context_id = id;
    CUresult result = driver_task_run(&(struct driver_task){context, NULL, equip, context_state});
    if (result != CUDA_SUCCESS && !context_state->failure[0]) {
        fail(context_state, result, "has the device failed?");
    }
    context_state->next = context_states;
    context_states = context_state;
    return context_state;
}

static CUresult context_of(CUstream stream, int ordinal, CUcontext *context) {
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
        return cuda.cuStreamGetCtx(stream, context);
    }
    CUdevice device, current;
    CUresult result = cuda.cuDeviceGet(&device, ordinal);
    if (result == CUDA_SUCCESS && cuda.cuCtxGetDevice(&current) == CUDA_SUCCESS &&
        current == device) {
        return cuda.cuCtxGetCurrent(context);
    }
    /* The job holds the primary context for as long as its tensor lives there. */
    if (!result) {
        result = cuda.cuDevicePrimaryCtxRetain(context, device);
    }
    return result ? result : cuda.cuDevicePrimaryCtxRelease(device);
}

/* Asked first: while a stream captures, most other questions about it are errors that end the
 * capture. */
static CUresult check_not_capturing(void *stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = cuda.cuStreamIsCapturing(stream, &status);
    return status == CU_STREAM_CAPTURE_STATUS_NONE ? result : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

const char *context_state_find(CUstream stream, int device, struct context_state **context_state) {
    if (!cuda_driver_open()) {
        return "no driver for CUDA 12 or later was found";
    }
    CUcontext context = NULL, current = NULL;
    unsigned long long id = 0;
    CUresult result = check_not_capturing(stream);
    if (result != CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        result = context_of(stream, device, &context);
    }
    /* A default stream means another one in each context. */
    if (result == CUDA_SUCCESS && (cuda.cuCtxGetCurrent(&current) || current != context)) {
        result =
            driver_task_run(&(struct driver_task){context, stream, check_not_capturing, stream});
    }
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        return gpu_capturing;
    }
    if (result != CUDA_SUCCESS || cuda.cuCtxGetId(context, &id) != CUDA_SUCCESS) {
        return "its CUDA context or stream is not usable";
    }
    pthread_mutex_lock(&lock);
    for (*context_state = context_states; *context_state && (*context_state)->context_id != id;) {
        *context_state = (*context_state)->next;
    }
    if (!*context_state) {
        *context_state = open_context_state(context, id);
    }
    pthread_mutex_unlock(&lock);
    return !*context_state                ? "memory ran out"
           : (*context_state)->failure[0] ? (*context_state)->failure
                                          : NULL;
}

void context_state_close(CUcontext context) {
    pthread_mutex_lock(&lock);
    for (struct context_state **link = &context_states; *link; link = &(*link)->next) {
        struct context_state *context_state = *link;
        if (context_state->context == context) {
            /* The addresses stay reserved: the driver has not let go of them yet. */
            if (context_state->pinned.on_host) {
                madvise(context_state->pinned.on_host, ARENA_BYTES, MADV_DONTNEED);
            }
            *link = context_state->next;
            free(context_state);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}
