#include "kernels/digest/cuda/driver_task.h"

#include "core/thread.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

static _Thread_local bool running;
static atomic_bool helper_preferred;

static struct {
    pthread_mutex_t turn;
    bool started;
    sem_t asked, answered;
    const struct errand *errand;
    CUresult result;
} helper = {.turn = PTHREAD_MUTEX_INITIALIZER};

/* Relaxed, or an allocation or a wait of ours would spoil a graph that another stream captures. */
static CUresult run_relaxed(const struct errand *errand) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult result = cuda.cuThreadExchangeStreamCaptureMode(&mode);
    if (result == CUDA_SUCCESS) {
        result = errand->run(errand->argument);
        cuda.cuThreadExchangeStreamCaptureMode(&mode);
    }
    return result;
}

static CUresult run_here(const struct errand *errand) {
    running = true;
    CUcontext current = NULL;
    cuda.cuCtxGetCurrent(&current);
    bool switches = current != errand->context;
    CUresult result = switches ? cuda.cuCtxPushCurrent(errand->context) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS) {
        result = run_relaxed(errand);
        if (switches) {
            cuda.cuCtxPopCurrent(&current);
        }
    }
    running = false;
    return result;
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) {
    }
}

static void *serve(void *unused) {
    for (;;) {
        wait_for(&helper.asked);
        helper.result = run_here(helper.errand);
        sem_post(&helper.answered);
    }
    return unused;
}

static CUresult run_on_helper(const struct errand *errand) {
    CUresult result = CUDA_ERROR_OPERATING_SYSTEM;
    pthread_mutex_lock(&helper.turn);
    if (!helper.started) {
        sem_init(&helper.asked, 0, 0);
        sem_init(&helper.answered, 0, 0);
        helper.started = start_quiet_thread(serve, "opsum-helper");
    }
    if (helper.started) {
        helper.errand = errand;
        sem_post(&helper.asked);
        wait_for(&helper.answered);
        result = helper.result;
    }
    pthread_mutex_unlock(&helper.turn);
    return result;
}

CUresult errand_run(const struct errand *errand) {
    /* No other thread can name this one's default stream. */
    if (errand->stream == CU_STREAM_PER_THREAD) {
        return run_here(errand);
    }
    CUresult result = helper_preferred ? CUDA_ERROR_NOT_PERMITTED : run_here(errand);
    if (result != CUDA_ERROR_NOT_PERMITTED) {
        return result;
    }
    errand_prefer_helper();
    return run_on_helper(errand);
}

void errand_prefer_helper(void) { helper_preferred = true; }

bool errand_is_running(void) { return running; }
