#include "kernels/reference/backend.h"

#include "core/cuda_driver.h"
#include "core/embed.h"
#include "core/error.h"
#include "core/memory.h"
#include "kernels/reference/evaluate.h"

#include <stdlib.h>

EMBED(reference_image, "kernels/reference/kernels.fatbin");

enum { ALIGNMENT = 256 };

struct gpu {
    struct backend backend;
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory; /* holds one batch, and only grows */
    size_t capacity;
};

/* Where each part of a batch lies in device memory, from its start. */
struct placement {
    size_t arrays[MAX_VIEWS], items, results, result_bytes, size;
};

static size_t place(struct placement *placement, size_t bytes) {
    size_t offset = placement->size;
    placement->size += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return offset;
}

static size_t bytes_of(const struct array *array) { return array->data ? (size_t)array->bytes : 0; }

static size_t item_bytes(const struct batch *batch) {
    return batch->items ? (size_t)batch->count * sizeof *batch->items : 0;
}

static struct placement place_batch(const struct problem *problem, const struct batch *batch) {
    struct placement placement = {0};
    place(&placement, sizeof *problem);
    for (int i = 0; i < problem->array_count; i++) {
        placement.arrays[i] = place(&placement, bytes_of(&problem->arrays[i]));
    }
    placement.items = place(&placement, item_bytes(batch));
    placement.result_bytes = (size_t)(batch->count * problem_width(problem)) * sizeof(struct value);
    placement.results = place(&placement, placement.result_bytes);
    return placement;
}

static CUresult make_room(struct gpu *gpu, size_t size) {
    if (size <= gpu->capacity) {
        return CUDA_SUCCESS;
    }
    if (gpu->capacity > 0) {
        cuda.cuMemFree(gpu->memory);
    }
    CUresult result = cuda.cuMemAlloc(&gpu->memory, size);
    gpu->capacity = result == CUDA_SUCCESS ? size : 0;
    return result;
}

static CUresult upload(const struct gpu *gpu, size_t offset, const void *data, size_t bytes) {
    return bytes > 0 ? cuda.cuMemcpyHtoD(gpu->memory + offset, data, bytes) : CUDA_SUCCESS;
}

static CUresult upload_batch(const struct gpu *gpu, const struct placement *placement,
                             struct problem problem, const struct batch *batch) {
    CUresult result = upload(gpu, placement->items, batch->items, item_bytes(batch));
    for (int i = 0; result == CUDA_SUCCESS && i < problem.array_count; i++) {
        struct array *array = &problem.arrays[i];
        result = upload(gpu, placement->arrays[i], array->data, bytes_of(array));
        array->data = array->data ? (const void *)(gpu->memory + placement->arrays[i]) : NULL;
    }
    return result ? result : upload(gpu, 0, &problem, sizeof problem);
}

static CUresult launch(const struct gpu *gpu, const struct placement *placement,
                       const struct batch *batch) {
    struct evaluate_job job = {
        .problem = (const struct problem *)gpu->memory,
        .items = batch->items ? (const int64_t *)(gpu->memory + placement->items) : NULL,
        .first = batch->first,
        .count = batch->count,
        .results = (struct value *)(gpu->memory + placement->results)};
    unsigned blocks = (unsigned)((batch->count + EVALUATE_THREADS - 1) / EVALUATE_THREADS);
    return cuda.cuLaunchKernel(gpu->kernel, blocks, 1, 1, EVALUATE_THREADS, 1, 1, 0, NULL,
                               (void *[]){&job}, NULL);
}

static bool evaluate(const struct backend *backend, const struct problem *problem,
                     const struct batch *batch, struct value *results) {
    struct gpu *gpu = backend->context;
    struct placement placement = place_batch(problem, batch);
    if (placement.result_bytes == 0) {
        return true;
    }
    CUresult result = cuda.cuCtxPushCurrent(gpu->context);
    if (result == CUDA_SUCCESS) {
        result = make_room(gpu, placement.size);
        result = result ? result : upload_batch(gpu, &placement, *problem, batch);
        result = result ? result : launch(gpu, &placement, batch);
        result = result ? result
                        : cuda.cuMemcpyDtoH(results, gpu->memory + placement.results,
                                            placement.result_bytes);
        cuda.cuCtxPopCurrent(&(CUcontext){NULL});
    }
    return result == CUDA_SUCCESS ||
           FAIL("the GPU could not run the reference (%s); use --on cpu", cuda_error_name(result));
}

static CUresult start(struct gpu *gpu) {
    CUresult result = cuda.cuInit(0);
    result = result ? result : cuda.cuDeviceGet(&gpu->device, 0);
    result = result ? result : cuda.cuDevicePrimaryCtxRetain(&gpu->context, gpu->device);
    result = result ? result : cuda.cuCtxPushCurrent(gpu->context);
    if (result == CUDA_SUCCESS) {
        result = cuda.cuModuleLoadData(&gpu->module, reference_image);
        result =
            result ? result : cuda.cuModuleGetFunction(&gpu->kernel, gpu->module, "opsum_evaluate");
        cuda.cuCtxPopCurrent(&(CUcontext){NULL});
    }
    return result;
}

const struct backend *cuda_backend_open(void) {
    if (!cuda_driver_open()) {
        print_error(
            "no NVIDIA driver for CUDA 12 or later was found; install one, or use --on cpu");
        return NULL;
    }
    struct gpu *gpu = allocate(1, sizeof *gpu);
    gpu->backend = (struct backend){evaluate, 1e11, gpu};
    CUresult result = start(gpu);
    if (result != CUDA_SUCCESS) {
        print_error("the GPU could not be used (%s); use --on cpu", cuda_error_name(result));
        cuda_backend_close(&gpu->backend);
        return NULL;
    }
    return &gpu->backend;
}

/* The context takes the module and the memory with it. */
void cuda_backend_close(const struct backend *backend) {
    struct gpu *gpu = backend ? backend->context : NULL;
    if (gpu && gpu->context) {
        cuda.cuDevicePrimaryCtxRelease(gpu->device);
    }
    free(gpu);
}
