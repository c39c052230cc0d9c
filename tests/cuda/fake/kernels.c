#include "kernels/digest/cuda/tiles.h"
#include "kernels/reference/evaluate.h"
#include "tests/cuda/fake/fake.h"
#include "tests/cuda/job_kernels.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_PARAMETERS = 8, FATBIN_MAGIC = -0x45AA12B0, USUAL_SHARED_LIMIT = 48 << 10 };

/* Tests read these. */
_Atomic int fake_digest_launches, fake_parameter_queries;

static _Thread_local CUfunction last_kernel, unloaded_kernel;

struct launch {
    unsigned blocks, threads, shared_bytes;
    void (*body)(const struct launch *launch);
    union {
        uint8_t bytes[4096];
        struct tile_job tiles;
        struct copy_job copy;
        struct evaluate_job evaluate;
        struct sums sums;
        struct {
            float *to;
            const float *from;
            union {
                float factor;
                int untyped_count;
            };
            int count;
        } scale;
    };
};

struct CUfunc_st {
    const char *name;
    void (*body)(const struct launch *launch);
    unsigned threads; /* that it needs in a block, or 0 */
    unsigned shared_limit;
    size_t size; /* of its parameters on the host */
    size_t count, offsets[MAX_PARAMETERS], sizes[MAX_PARAMETERS];
    unsigned long long context_id;
};

/* Between barriers threads run in any order: here, in one that changes with each step. */
static int thread_in_turn(int turn, int step, int threads) {
    return (turn * 37 + step * 53) % threads;
}

static void run_tile(const struct launch *launch, int block, uint8_t *buffer) {
    static struct tile_shared shared;
    static struct tile_thread threads[MANY_THREADS];
    const struct tile_job *job = &launch->tiles;
    int count = (int)launch->threads;
    memset(&shared, 0xA5, sizeof shared);
    memset(buffer, 0xA5, launch->shared_bytes);
    for (int thread = 0; thread < count; thread++) {
        assign_role(&threads[thread], thread, count, block % 11);
    }
    struct tile tile = start_tile(job, task_of_block(job, block), block, &shared, buffer);
    do {
        for (int step = 0; step < tile.steps; step++) {
            for (int turn = 0; turn < count; turn++) {
                struct tile_thread *thread = &threads[thread_in_turn(turn, step, count)];
                tile_step(&tile, thread, thread->role, step);
            }
        }
    } while (turn_to_group(&tile));
}

/* The buffer has just the size that was asked for, so that a sanitizer sees past its end. */
static void run_tiles(const struct launch *launch) {
    uint8_t *buffer = aligned_alloc(sizeof(struct chunk), launch->shared_bytes);
    for (int block = (int)launch->blocks - 1; block >= 0; block--) {
        run_tile(launch, block, buffer);
    }
    free(buffer);
}

static void run_copy(const struct launch *launch) {
    for (int64_t block = launch->blocks - 1L; block >= 0; block--) {
        for (int thread = 0; thread < COPY_THREADS; thread++) {
            copy_thread(&launch->copy, block, thread);
        }
    }
}

#define FOR_EACH_THREAD                                                                            \
    for (int thread = (int)(launch->blocks * launch->threads) - 1; thread >= 0; thread--)

static void run_evaluate(const struct launch *launch) {
    FOR_EACH_THREAD { evaluate_thread(&launch->evaluate, thread); }
}

static void run_scale(const struct launch *launch) {
    FOR_EACH_THREAD {
        scale_thread(launch->scale.to, launch->scale.from, launch->scale.factor,
                     launch->scale.count, thread);
    }
}

static void run_accumulate(const struct launch *launch) {
    FOR_EACH_THREAD { accumulate_thread(launch->sums, thread); }
}

static void run_untyped(const struct launch *launch) {
    struct sums sums = {launch->scale.to, launch->scale.from, launch->scale.untyped_count, -1};
    FOR_EACH_THREAD { accumulate_thread(sums, thread); }
}

static const struct CUfunc_st kernels[] = {
    {"opsum_tiles", run_tiles, .size = sizeof(struct tile_job)},
    {"opsum_copy", run_copy, COPY_THREADS, .size = sizeof(struct copy_job)},
    {"opsum_evaluate", run_evaluate, EVALUATE_THREADS, .size = sizeof(struct evaluate_job)},
    {SCALE_SYMBOL, run_scale, .size = 24},
    {ACCUMULATE_SYMBOL, run_accumulate, .size = sizeof(struct sums)},
    {UNTYPED_SYMBOL, run_untyped, .size = 20},
};

struct fatbin_header {
    int32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    const struct fatbin_header *header = image;
    *module = (CUmodule)image;
    if (header->magic != FATBIN_MAGIC || (uintptr_t)image % 8 != 0) {
        return CUDA_ERROR_INVALID_IMAGE;
    }
    bool is_opsums = memmem(image, header->size, "opsum_tiles", strlen("opsum_tiles"));
    return is_opsums && fake_has_fault("no-room-for-kernels") ? CUDA_ERROR_OUT_OF_MEMORY
                                                              : fake_unsafe_call();
}

/* From the PTX, whose lines are ".param .u64 NAME" or ".param .align 8 .b8 NAME[SIZE]". Returns
 * where the parameters end. */
static size_t read_parameters(CUfunction kernel, const char *entry) {
    size_t end = 0;
    for (const char *line = strchr(entry, '\n') + 1; line[0] != ')';
         line = strchr(line, '\n') + 1) {
        const char *number = line + strcspn(line, "0123456789");
        bool is_struct =
            strncmp(line + strspn(line, "\t "), ".param .align", strlen(".param .align")) == 0;
        size_t alignment = strtoul(number, NULL, 10) / (is_struct ? 1 : 8);
        size_t size = is_struct ? strtoul(strchr(line, '[') + 1, NULL, 10) : alignment;
        kernel->offsets[kernel->count] = (end + alignment - 1) / alignment * alignment;
        kernel->sizes[kernel->count] = size;
        end = kernel->offsets[kernel->count++] + size;
    }
    return end;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    const struct fatbin_header *header = (const void *)hmod;
    char wanted[256];
    int length = snprintf(wanted, sizeof wanted, ".entry %s(", name);
    const char *entry = memmem(header + 1, header->size, wanted, (size_t)length);
    for (size_t i = 0; entry && i < sizeof kernels / sizeof *kernels; i++) {
        if (strcmp(kernels[i].name, name) == 0) {
            *hfunc = unloaded_kernel ? unloaded_kernel : malloc(sizeof **hfunc);
            last_kernel = *hfunc;
            unloaded_kernel = NULL;
            **hfunc = kernels[i];
            (*hfunc)->context_id = fake_context()->id;
            (*hfunc)->shared_limit = USUAL_SHARED_LIMIT;
            return read_parameters(*hfunc, entry) == kernels[i].size ? CUDA_SUCCESS
                                                                     : CUDA_ERROR_INVALID_IMAGE;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

/* A handle that was unloaded is the next one to be given out. */
CUresult cuModuleUnload(CUmodule hmod) {
    unloaded_kernel = last_kernel;
    REPORTED(cuModuleUnload, NULL, CUDA_SUCCESS, hmod);
}

static CUresult describe_parameter(CUfunction kernel, size_t index, size_t *offset, size_t *size) {
    fake_parameter_queries++;
    if (index >= kernel->count) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *offset = kernel->offsets[index];
    *size = kernel->sizes[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize) {
    return fake_has_fault("library-kernels")
               ? CUDA_ERROR_INVALID_VALUE
               : describe_parameter(func, paramIndex, paramOffset, paramSize);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t paramIndex, size_t *paramOffset,
                              size_t *paramSize) {
    return describe_parameter((CUfunction)kernel, paramIndex, paramOffset, paramSize);
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || fake_has_fault("turing")) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    hfunc->shared_limit = (unsigned)value;
    return CUDA_SUCCESS;
}

static void run_launch(const void *payload) {
    const struct launch *launch = payload;
    launch->body(launch);
}

static CUresult queue_launch(CUfunction kernel, unsigned blocks, unsigned threads,
                             unsigned shared_bytes, CUstream stream, void **parameters,
                             void **extra) {
    struct launch launch = {blocks, threads, shared_bytes, kernel->body, {{0}}};
    if (blocks == 0 || (kernel->threads && threads != kernel->threads) ||
        shared_bytes > kernel->shared_limit) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (kernel->body == run_tiles) {
        fake_digest_launches++;
        if (fake_has_fault("digest-launch")) {
            return CUDA_ERROR_LAUNCH_FAILED;
        }
    }
    if (!fake_context() || kernel->context_id != fake_context()->id) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    for (size_t i = 0; i < kernel->count; i++) {
        memcpy(launch.bytes + kernel->offsets[i],
               parameters ? parameters[i] : (uint8_t *)extra[1] + kernel->offsets[i],
               kernel->sizes[i]);
    }
    return fake_enqueue(stream, run_launch, &launch, sizeof launch);
}

#define LAUNCH_PARAMETERS                                                                          \
    CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,     \
        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,         \
        void **kernelParams
#define LAUNCH_ARGUMENTS                                                                           \
    f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream,     \
        kernelParams

CUresult cuLaunchKernel(LAUNCH_PARAMETERS, void **extra) {
    REPORTED(cuLaunchKernel, f->name,
             queue_launch(f, gridDimX, blockDimX, sharedMemBytes, hStream, kernelParams, extra),
             LAUNCH_ARGUMENTS, extra);
}

CUresult cuLaunchKernel_ptsz(LAUNCH_PARAMETERS, void **extra) {
    REPORTED(cuLaunchKernel_ptsz, f->name,
             queue_launch(f, gridDimX, blockDimX, sharedMemBytes,
                          hStream ? hStream : CU_STREAM_PER_THREAD, kernelParams, extra),
             LAUNCH_ARGUMENTS, extra);
}

CUresult cuLaunchCooperativeKernel(LAUNCH_PARAMETERS) {
    REPORTED(cuLaunchCooperativeKernel, f->name,
             queue_launch(f, gridDimX, blockDimX, sharedMemBytes, hStream, kernelParams, NULL),
             LAUNCH_ARGUMENTS);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
    REPORTED(cuLaunchKernelEx, f->name,
             queue_launch(f, config->gridDimX, config->blockDimX, config->sharedMemBytes,
                          config->hStream, kernelParams, extra),
             config, f, kernelParams, extra);
}
