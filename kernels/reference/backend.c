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

static size_t item_bytes(const struct item_batch *batch) {
    return batch->items ? (size_t)batch->count * sizeof *batch->items : 0;
}

static struct placement place_batch(const struct kernel_spec *spec,
                                    const struct item_batch *batch) {
    struct placement placement = {0};
    place(&placement, sizeof *spec);
    for (int i = 0; i < spec->array_count; i++) {
        placement.arrays[i] = place(&placement, bytes_of(&spec->arrays[i]));
    }
    placement.items = place(&placement, item_bytes(batch));
    placement.result_bytes =
        (size_t)(batch->count * kernel_spec_width(spec)) * sizeof(struct bounded_value);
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
                             struct kernel_spec spec, const struct item_batch *batch) {
    CUresult result = upload(gpu, placement->items, batch->items, item_bytes(batch));
    for (int i = 0; result == CUDA_SUCCESS && i < spec.array_count; i++) {
        struct array *array = &spec.arrays[i];
        result = upload(gpu, placement->arrays[i], array->data, bytes_of(array));
        if (array->data) {
            array->data = (const void *)(gpu->memory + placement->arrays[i]);
        }
    }
    if (result != CUDA_SUCCESS) {
        return result;
    }
    return upload(gpu, 0, &spec, sizeof spec);
}

static CUresult launch(const struct gpu *gpu, const struct placement *placement,
                       const struct item_batch *batch) {
    struct evaluate_job job = {
        .spec = (const struct kernel_spec *)gpu->memory,
        .items = batch->items ? (const int64_t *)(gpu->memory + placement->items) : NULL,
        .first = batch->first,
        .count = batch->count,
        .results = (struct bounded_value *)(gpu->memory + placement->results)};
    unsigned blocks = (unsigned)((batch->count + EVALUATE_THREADS - 1) / EVALUATE_THREADS);
    return cuda.cuLaunchKernel(gpu->kernel, blocks, 1, 1, EVALUATE_THREADS, 1, 1, 0, NULL,
                               (void *[]){&job}, NULL);
}

static CUresult run_batch(struct gpu *gpu, const struct placement *placement,
                          const struct kernel_spec *spec, const struct item_batch *batch,
                          struct bounded_value *results) {
    CUresult result = make_room(gpu, placement->size);
    if (result == CUDA_SUCCESS) {
        result = upload_batch(gpu, placement, *spec, batch);
    }
    if (result == CUDA_SUCCESS) {
        result = launch(gpu, placement, batch);
    }
    if (result == CUDA_SUCCESS) {
        result =
            cuda.cuMemcpyDtoH(results, gpu->memory + placement->results, placement->result_bytes);
    }
    return result;
}

static bool evaluate(const struct backend *backend, const struct kernel_spec *spec,
                     const struct item_batch *batch, struct bounded_value *results) {
    struct gpu *gpu = backend->context;
    struct placement placement = place_batch(spec, batch);
    if (placement.result_bytes == 0) {
        return true;
    }
    CUresult result = cuda.cuCtxPushCurrent(gpu->context);
    if (result == CUDA_SUCCESS) {
        result = run_batch(gpu, &placement, spec, batch, results);
        cuda.cuCtxPopCurrent(&(CUcontext){NULL});
    }
    return result == CUDA_SUCCESS ||
           FAIL("the GPU could not run the reference (%s); use --on cpu", cuda_error_name(result));
}

static CUresult start(struct gpu *gpu) {
    CUresult result = cuda.cuInit(0);
    if (result == CUDA_SUCCESS) {
        result = cuda.cuDeviceGet(&gpu->device, 0);
    }
    if (result == CUDA_SUCCESS) {
        result = cuda.cuDevicePrimaryCtxRetain(&gpu->context, gpu->device);
    }
    if (result == CUDA_SUCCESS) {
        result = cuda.cuCtxPushCurrent(gpu->context);
    }
    if (result == CUDA_SUCCESS) {
        result = cuda.cuModuleLoadData(&gpu->module, reference_image);
        if (result == CUDA_SUCCESS) {
            result = cuda.cuModuleGetFunction(&gpu->kernel, gpu->module, "opsum_evaluate");
        }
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
