/* Threads that call the driver at the same time, each on streams of its own.
 *
 *     threads_job launch   four threads each double a ramp 50 times
 *     threads_job exit     the process exits while a thread keeps the GPU busy */
#include "core/embed.h"
#include "tests/cuda/check.h"
#include "tests/cuda/job_kernels.h"

#include <cuda.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

EMBED(job_image, "tests/cuda/job_kernels.fatbin");

enum { WORKERS = 4, ROUNDS = 50, COUNT = 6000, THREADS = 250, ONE = 0x3F800000 };

static CUcontext context;
static _Atomic cuuint32_t gate;

static CUstream new_stream(void) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void *double_ramps(void *unused) {
    CUmodule module;
    CUfunction scale;
    CUdeviceptr from, to;
    float ramp[COUNT], factor = 2;
    int count = COUNT;
    for (int i = 0; i < COUNT; i++) {
        ramp[i] = (float)i;
    }
    CHECK(cuCtxPushCurrent(context));
    CUstream stream = new_stream();
    CHECK(cuModuleLoadData(&module, job_image));
    CHECK(cuModuleGetFunction(&scale, module, SCALE_SYMBOL));
    CHECK(cuMemAlloc(&from, sizeof ramp));
    CHECK(cuMemcpyHtoD(from, ramp, sizeof ramp));
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(cuMemAllocAsync(&to, sizeof ramp, stream));
        CHECK(cuLaunchKernel(scale, COUNT / THREADS, 1, 1, THREADS, 1, 1, 0, stream,
                             (void *[]){&to, &from, &factor, &count}, NULL));
        CHECK(cuMemFreeAsync(to, stream));
    }
    return unused;
}

/* Each set is held back until the next one is queued, so some digest is always on its way. */
static void *keep_busy(void *unused) {
    CUdeviceptr memory;
    CHECK(cuCtxPushCurrent(context));
    CUstream streams[2] = {new_stream(), new_stream()};
    CHECK(cuMemAlloc(&memory, sizeof(float)));
    for (cuuint32_t turn = 0;; turn++) {
        CHECK(cuStreamWaitValue32(streams[turn % 2], (CUdeviceptr)&gate, turn + 1,
                                  CU_STREAM_WAIT_VALUE_GEQ));
        CHECK(cuMemsetD32Async(memory, ONE, 1, streams[turn % 2]));
        gate = turn;
        CHECK(cuStreamSynchronize(streams[1 - turn % 2]));
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t workers[WORKERS];
    CHECK(argc != 2);
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    if (strcmp(argv[1], "exit") == 0) {
        CHECK(pthread_create(workers, NULL, keep_busy, NULL));
        while (gate == 0) {
            sched_yield();
        }
        return 0;
    }
    for (int i = 0; i < WORKERS; i++) {
        CHECK(pthread_create(&workers[i], NULL, double_ramps, NULL));
    }
    for (int i = 0; i < WORKERS; i++) {
        CHECK(pthread_join(workers[i], NULL));
    }
    return 0;
}
