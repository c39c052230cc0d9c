#include "tests/cuda/fake/fake.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_QUEUED = 4096, DELAY_MICROSECONDS = 20000 };

struct work {
    CUstream stream;
    void (*run)(const void *payload);
    void *payload;
    size_t size;
};

struct CUgraph_st {
    int count;
    struct work nodes[64];
};

struct CUstream_st {
    CUcontext context;
    bool is_legacy, is_blocking, is_spoilt;
    CUgraph capture;
    unsigned long long id;
};

struct gate {
    const _Atomic cuuint32_t *word;
    cuuint32_t value;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct work queue[MAX_QUEUED];
static int queued;
static _Atomic int waiters;
static _Atomic unsigned long long stream_count;
static CUstream capturing;
static _Thread_local CUstreamCaptureMode capture_mode;

static CUstream resolve(CUstream stream) {
    static struct CUstream_st legacy[2], per_thread[2];
    if ((uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD) {
        return stream;
    }
    if (!fake_context()) {
        return NULL;
    }
    bool is_legacy = stream != CU_STREAM_PER_THREAD;
    stream = &(is_legacy ? legacy : per_thread)[fake_context()->device];
    pthread_mutex_lock(&lock);
    if (!stream->context) {
        *stream =
            (struct CUstream_st){fake_context(), is_legacy, true, false, NULL, ++stream_count};
    }
    pthread_mutex_unlock(&lock);
    return stream;
}

static bool must_follow(CUstream later, CUstream earlier) {
    return later == earlier || (later->context == earlier->context && later->is_blocking &&
                                earlier->is_blocking && (later->is_legacy || earlier->is_legacy));
}

static void pass_gate(const void *gate) { (void)gate; }

/* The newest work, or the first of what it has to wait for. All else is put off. */
static int next_to_run(void) {
    for (int goal = queued - 1; goal >= 0; goal--) {
        int first = goal;
        for (int earlier = goal - 1; earlier >= 0; earlier--) {
            first = must_follow(queue[first].stream, queue[earlier].stream) ? earlier : first;
        }
        const struct gate *gate = queue[first].payload;
        if (queue[first].run != pass_gate || *gate->word >= gate->value) {
            return first;
        }
    }
    return -1;
}

static void run_ready_work(void) {
    pthread_mutex_lock(&lock);
    for (int i; (i = next_to_run()) >= 0;) {
        struct work work = queue[i];
        pthread_mutex_unlock(&lock);
        fake_open_memory(true);
        work.run(work.payload);
        fake_open_memory(false);
        free(work.payload);
        pthread_mutex_lock(&lock);
        memmove(&queue[i], &queue[i + 1], (size_t)(--queued - i) * sizeof *queue);
        pthread_cond_broadcast(&progress);
    }
    pthread_mutex_unlock(&lock);
}

static void *play_device(void *unused) {
    enum { SLICE_MICROSECONDS = 200 };
    for (;;) {
        for (int slept = 0; slept == 0 || (!waiters && slept < DELAY_MICROSECONDS);
             slept += SLICE_MICROSECONDS) {
            usleep(SLICE_MICROSECONDS);
        }
        run_ready_work();
    }
    return unused;
}

static void start_device(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, play_device, NULL) != 0) {
        abort();
    }
}

static CUresult spoil_capture(void) {
    capturing->is_spoilt = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult fake_unsafe_call(void) {
    return capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED ? spoil_capture()
                                                                       : fake_permission();
}

CUresult fake_enqueue(CUstream stream, void (*run)(const void *payload), const void *payload,
                      size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_device);
    stream = resolve(stream);
    CUresult result = fake_permission();
    if (result != CUDA_SUCCESS || stream->context != fake_context()) {
        return result ? result : CUDA_ERROR_INVALID_HANDLE;
    }
    if (capturing && capturing != stream && must_follow(stream, capturing)) {
        return spoil_capture();
    }
    struct work work = {stream, run, memcpy(malloc(size), payload, size), size};
    pthread_mutex_lock(&lock);
    while (queued == MAX_QUEUED) {
        pthread_cond_wait(&progress, &lock);
    }
    *(stream->capture ? &stream->capture->nodes[stream->capture->count++] : &queue[queued++]) =
        work;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static void wait_for(CUstream stream) {
    pthread_mutex_lock(&lock);
    waiters++;
    for (int i = 0; i < queued; i++) {
        if (!stream || must_follow(stream, queue[i].stream)) {
            pthread_cond_wait(&progress, &lock);
            i = -1;
        }
    }
    waiters--;
    pthread_mutex_unlock(&lock);
}

void fake_settle(void) { wait_for(NULL); }

CUresult cuStreamSynchronize(CUstream hStream) {
    CUstream stream = resolve(hStream);
    CUresult result = stream && stream->capture ? spoil_capture() : fake_unsafe_call();
    if (result == CUDA_SUCCESS) {
        wait_for(stream);
    }
    return result;
}

CUresult cuStreamQuery(CUstream hStream) {
    CUstream stream = resolve(hStream);
    CUresult result = stream->capture ? spoil_capture() : fake_unsafe_call();
    pthread_mutex_lock(&lock);
    for (int i = 0; result == CUDA_SUCCESS && i < queued; i++) {
        if (must_follow(stream, queue[i].stream)) {
            result = fake_has_fault("dead-device") ? CUDA_ERROR_ASSERT : CUDA_ERROR_NOT_READY;
        }
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId) {
    *streamId = resolve(hStream)->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) {
    struct gate gate = {(const _Atomic cuuint32_t *)addr, value};
    return flags == CU_STREAM_WAIT_VALUE_GEQ ? fake_enqueue(stream, pass_gate, &gate, sizeof gate)
                                             : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    *phStream = malloc(sizeof **phStream);
    **phStream = (struct CUstream_st){.context = fake_context(),
                                      .is_blocking = Flags != CU_STREAM_NON_BLOCKING,
                                      .id = ++stream_count};
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    fake_report_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, hStream->context, hStream);
    wait_for(hStream);
    free(hStream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    *pctx = resolve(hStream)->context;
    return hStream == capturing ? spoil_capture() : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    CUstream stream = resolve(hStream);
    if (!stream) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    *captureStatus =
        stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return capturing && capturing != stream && must_follow(stream, capturing)
               ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
               : CUDA_SUCCESS;
}

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode) {
    capturing = stream;
    stream->capture = calloc(1, sizeof *stream->capture);
    return mode == CU_STREAM_CAPTURE_MODE_GLOBAL ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    REPORTED(cuStreamBeginCapture_v2, NULL, begin_capture(hStream, mode), hStream, mode);
}

CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                cuuint64_t *id_out, CUgraph *graph_out,
                                const CUgraphNode **dependencies_out,
#if CUDA_VERSION >= 13000
                                const CUgraphEdgeData **edgeData_out __attribute__((unused)),
#endif
                                size_t *numDependencies_out) {
    CUresult result = cuStreamIsCapturing(hStream, captureStatus_out);
    if (result == CUDA_SUCCESS) {
        *graph_out = resolve(hStream)->capture;
        *id_out = (uintptr_t)*graph_out;
    }
    return dependencies_out || numDependencies_out ? CUDA_ERROR_NOT_SUPPORTED : result;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    *phGraph = hStream->capture;
    hStream->capture = NULL;
    capturing = NULL;
    return hStream->is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    *numNodes = (size_t)hGraph->count;
    return nodes ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

/* The two are destroyed apart, so each has its own handle. */
static CUresult instantiate(CUgraphExec *executable, CUgraph graph) {
    *executable = memcpy(malloc(sizeof *graph), graph, sizeof *graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
    REPORTED(cuGraphInstantiateWithFlags, NULL, instantiate(phGraphExec, hGraph), phGraphExec,
             hGraph, flags);
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    REPORTED(cuGraphDestroy, NULL, (free(hGraph), CUDA_SUCCESS), hGraph);
}

static CUresult replay(CUgraph graph, CUstream stream) {
    CUresult result = CUDA_SUCCESS;
    for (const struct work *node = graph->nodes; !result && node < graph->nodes + graph->count;
         node++) {
        result = fake_enqueue(stream, node->run, node->payload, node->size);
    }
    return result;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    REPORTED(cuGraphLaunch, NULL, replay((CUgraph)hGraphExec, hStream), hGraphExec, hStream);
}
