/* A plain CUDA program on the driver API, for a real driver or the fake one.
 *
 * It holds its stream shut while it queues most of its work, so a tracer that waits for the stream
 * hangs, and one that hashes on another stream sees stale values. */
#include "core/embed.h"
#include "tests/cuda/check.h"
#include "tests/cuda/job_kernels.h"

#include <cuda.h>
#include <stdbool.h>
#include <string.h>

EMBED(job_image, "tests/cuda/job_kernels.fatbin");

enum { COUNT = 100000, THREADS = 256, ROUNDS = 4, FAULTY_ROUND = 2 };

struct job {
    CUfunction scale, accumulate;
    CUstream stream;
    CUdeviceptr inputs, scaled, totals;
};

static void launch(const struct job *job, CUfunction kernel, void **parameters) {
    CHECK(cuLaunchKernel(kernel, (COUNT + THREADS - 1) / THREADS, 1, 1, THREADS, 1, 1, 0,
                         job->stream, parameters, NULL));
}

static void run_round(struct job *job, int round, bool faulty) {
    float factor = (float)round + 0.5F;
    int count = COUNT;
    struct sums sums = {(float *)job->totals, (const float *)job->scaled, COUNT, faulty ? 777 : -1};
    launch(job, job->scale, (void *[]){&job->scaled, &job->inputs, &factor, &count});
    launch(job, job->accumulate, (void *[]){&sums});
}

static struct job set_up(void) {
    struct job job;
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxPushCurrent(context));
    CHECK(cuModuleLoadData(&module, job_image));
    CHECK(cuModuleGetFunction(&job.scale, module, SCALE_SYMBOL));
    CHECK(cuModuleGetFunction(&job.accumulate, module, ACCUMULATE_SYMBOL));
    CHECK(cuStreamCreate(&job.stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAlloc(&job.inputs, COUNT * sizeof(float)));
    CHECK(cuMemAlloc(&job.scaled, COUNT * sizeof(float)));
    CHECK(cuMemAlloc(&job.totals, COUNT * sizeof(float)));
    return job;
}

int main(int argc, char **argv) {
    static float values[COUNT];
    static _Alignas(4096) volatile unsigned gate[1024];
    answer_help(argc, argv, "[--fault]");
    bool fault = argc > 1 && strcmp(argv[1], "--fault") == 0;
    struct job job = set_up();
    CUdeviceptr gate_on_device;
    CHECK(cuMemHostRegister((void *)gate, sizeof gate, CU_MEMHOSTREGISTER_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&gate_on_device, (void *)gate, 0));
    for (int i = 0; i < COUNT; i++) {
        values[i] = (float)(i % 97);
    }
    CHECK(cuMemcpyHtoDAsync(job.inputs, values, sizeof values, job.stream));
    CHECK(cuMemsetD32Async(job.totals, 0, COUNT, job.stream));
    /* The first round is free, because loading a kernel may wait for the device. */
    run_round(&job, 0, false);
    CHECK(cuStreamWaitValue32(job.stream, gate_on_device, 1, CU_STREAM_WAIT_VALUE_GEQ));
    for (int round = 1; round < ROUNDS; round++) {
        run_round(&job, round, fault && round == FAULTY_ROUND);
    }
    gate[0] = 1;
    CHECK(cuStreamSynchronize(job.stream));
    CHECK(cuMemcpyDtoH(values, job.totals, sizeof values));
    double total = 0;
    for (int i = 0; i < COUNT; i++) {
        total += values[i];
    }
    printf("%.1f\n", total);
    CHECK(cuDevicePrimaryCtxReset(0));
    return 0;
}
