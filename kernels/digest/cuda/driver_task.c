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
    const struct driver_task *driver_task;
    CUresult result;
} helper = {.turn = PTHREAD_MUTEX_INITIALIZER};

/* Relaxed, or an allocation or a wait of ours would spoil a graph that another stream captures. */
static CUresult run_relaxed(const struct driver_task *driver_task) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult result = cuda.cuThreadExchangeStreamCaptureMode(&mode);
    if (result == CUDA_SUCCESS) {
        result = driver_task->run(driver_task->argument);
        cuda.cuThreadExchangeStreamCaptureMode(&mode);
    }
    return result;
}

static CUresult run_here(const struct driver_task *driver_task) {
    running = true;
    CUcontext current = NULL;
    cuda.cuCtxGetCurrent(&current);
    bool switches = current != driver_task->context;
    CUresult result = switches ? cuda.cuCtxPushCurrent(driver_task->context) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS) {
        result = run_relaxed(driver_task);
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
        helper.result = run_here(helper.driver_task);
        sem_post(&helper.answered);
    }
    return unused;
}

static CUresult run_on_helper(const struct driver_task *driver_task) {
    CUresult result = CUDA_ERROR_OPERATING_SYSTEM;
    pthread_mutex_lock(&helper.turn);
    if (!helper.started) {
        sem_init(&helper.asked, 0, 0);
        sem_init(&helper.answered, 0, 0);
        helper.started = start_quiet_thread(serve, "opsum-helper");
    }
    if (helper.started) {
        helper.driver_task = driver_task;
        sem_post(&helper.asked);
        wait_for(&helper.answered);
        result = helper.result;
    }
    pthread_mutex_unlock(&helper.turn);
    return result;
}

CUresult driver_task_run(const struct driver_task *driver_task) {
    /* No other thread can name this one's default stream. */
    if (driver_task->stream == CU_STREAM_PER_THREAD) {
        return run_here(driver_task);
    }
    CUresult result = helper_preferred ? CUDA_ERROR_NOT_PERMITTED : run_here(driver_task);
    if (result != CUDA_ERROR_NOT_PERMITTED) {
        return result;
    }
    driver_task_prefer_helper();
    return run_on_helper(driver_task);
}

void driver_task_prefer_helper(void) { helper_preferred = true; }

bool driver_task_is_running(void) { return running; }
