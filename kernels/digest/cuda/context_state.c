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
static struct station *stations;

static CUresult load_kernels(struct station *station) {
    CUmodule module;
    CUresult result = cuda.cuModuleLoadData(&module, digest_image);
    result = result ? result : cuda.cuModuleGetFunction(&station->tiles, module, "opsum_tiles");
    return result ? result : cuda.cuModuleGetFunction(&station->copy, module, "opsum_copy");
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

static CUresult fail(struct station *station, CUresult result, const char *remedy) {
    snprintf(station->failure, sizeof station->failure, "the GPU digest could not start (%s); %s",
             cuda_error_name(result), remedy);
    return result;
}

static CUresult equip(void *argument) {
    struct station *station = argument;
    station->failure[0] = '\0';
    CUresult result = load_kernels(station);
    if (result != CUDA_SUCCESS) {
        return fail(station, result,
                    result == CUDA_ERROR_OUT_OF_MEMORY
                        ? "leave some device memory free"
                        : "build opsum for this GPU, with a toolkit no newer than the driver");
    }
    result = pin_memory(&station->pinned);
    if (result != CUDA_SUCCESS) {
        return fail(station, result, "it must pin 32 MiB of host memory: raise `ulimit -l`");
    }
    /* Turing has no room for a whole tile. */
    bool fits =
        cuda.cuFuncSetAttribute(station->tiles, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                TILE_BYTES) == CUDA_SUCCESS;
    station->buffer_limit = fits ? TILE_BYTES : TILE_BYTES / 2;
    /* Without device memory, pinned memory stands in for it. */
    CUdeviceptr address = 0;
    if (cuda.cuMemAlloc(&address, ARENA_BYTES) == CUDA_SUCCESS) {
        station->device.on_device = (uint8_t *)address;
    }
    return result;
}

static struct station *open_station(CUcontext context, unsigned long long id) {
    struct station *station = calloc(1, sizeof *station);
    if (!station) {
        return NULL;
    }
    station->context = context;
    station->context_id = id;
    CUresult result = errand_run(&(struct errand){context, NULL, equip, station});
    if (result != CUDA_SUCCESS && !station->failure[0]) {
        fail(station, result, "has the device failed?");
    }
    station->next = stations;
    stations = station;
    return station;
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
    result = result ? result : cuda.cuDevicePrimaryCtxRetain(context, device);
    return result ? result : cuda.cuDevicePrimaryCtxRelease(device);
}

/* Asked first: while a stream captures, most other questions about it are errors that end the
 * capture. */
static CUresult check_not_capturing(void *stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = cuda.cuStreamIsCapturing(stream, &status);
    return status == CU_STREAM_CAPTURE_STATUS_NONE ? result : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

const char *station_find(CUstream stream, int device, struct station **station) {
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
        result = errand_run(&(struct errand){context, stream, check_not_capturing, stream});
    }
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        return gpu_capturing;
    }
    if (result != CUDA_SUCCESS || cuda.cuCtxGetId(context, &id) != CUDA_SUCCESS) {
        return "its CUDA context or stream is not usable";
    }
    pthread_mutex_lock(&lock);
    for (*station = stations; *station && (*station)->context_id != id;) {
        *station = (*station)->next;
    }
    *station = *station ? *station : open_station(context, id);
    pthread_mutex_unlock(&lock);
    return !*station ? "memory ran out" : (*station)->failure[0] ? (*station)->failure : NULL;
}

void station_close(CUcontext context) {
    pthread_mutex_lock(&lock);
    for (struct station **link = &stations; *link; link = &(*link)->next) {
        struct station *station = *link;
        if (station->context == context) {
            /* The addresses stay reserved: the driver has not let go of them yet. */
            if (station->pinned.on_host) {
                madvise(station->pinned.on_host, ARENA_BYTES, MADV_DONTNEED);
            }
            *link = station->next;
            free(station);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}
