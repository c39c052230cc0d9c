#include "shim/cuda/graphs.h"

#include "shim/cuda/allocations.h"
#include "shim/cuda/attach.h"
#include "shim/cuda/ops.h"
#include "shim/support/table.h"

#include <pthread.h>
#include <stdlib.h>

struct graph_output {
    struct graph_output *next;
    struct shim_operand operand;
    int64_t serial;
    void *handle; /* on its storage, if it has one */
    int64_t dims[];
};

/* A graph shares it with its executable forms. Nothing is added once the capture has ended. */
struct capture {
    cuuint64_t id;
    _Atomic int users;
    struct graph_output *first, **end;
    struct table listed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table captures; /* by CUgraph and by CUgraphExec */
static atomic_bool job_captures;

/* Without the lock: letting go of a storage may need the GIL. */
static void release(struct capture *capture) {
    if (!capture || --capture->users > 0) {
        return;
    }
    for (struct graph_output *output = capture->first, *next; output; output = next) {
        next = output->next;
        if (output->handle) {
            output->operand.storage.type->release(output->handle);
        }
        free(output);
    }
    table_clear(&capture->listed);
    free(capture);
}

/* The caller releases the result, which may be NULL. */
static struct capture *share(const void *graph) {
    pthread_mutex_lock(&lock);
    const struct table_entry *entry = table_find(&captures, (uintptr_t)graph);
    struct capture *capture = entry ? entry->pointer : NULL;
    if (capture) {
        capture->users++;
    }
    pthread_mutex_unlock(&lock);
    return capture;
}

/* Takes over the caller's share of `capture`. NULL forgets the graph. */
static void assign(const void *graph, struct capture *capture) {
    pthread_mutex_lock(&lock);
    struct table_entry *entry = table_get(&captures, (uintptr_t)graph);
    struct capture *unused = entry ? entry->pointer : capture;
    if (entry && capture) {
        entry->pointer = capture;
    } else if (entry) {
        table_remove(&captures, (uintptr_t)graph);
    }
    pthread_mutex_unlock(&lock);
    release(unused);
}

static CUgraph graph_being_captured(CUstream stream, cuuint64_t *id) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;
    if (job_captures && cuda.cuStreamGetCaptureInfo) {
#if CUDA_VERSION >= 13000
        cuda.cuStreamGetCaptureInfo(stream, &status, id, &graph, NULL, NULL, NULL);
#else
        cuda.cuStreamGetCaptureInfo(stream, &status, id, &graph, NULL, NULL);
#endif
    }
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : NULL;
}

static uint64_t key_of(const struct shim_operand *operand, int64_t serial) {
    const struct tensor *tensor = &operand->tensor;
    const int64_t facts[] = {serial, (intptr_t)operand->storage.key, (intptr_t)tensor->data,
                             tensor->dtype, tensor_extent(tensor).end};
    return hash_bytes(hash_bytes(0, facts, sizeof facts), tensor->shape,
                      (size_t)tensor->ndim * sizeof *tensor->shape);
}

static void add_output(struct capture *capture, const struct shim_operand *operand,
                       int64_t serial) {
    struct table_entry *entry = table_get(&capture->listed, key_of(operand, serial));
    if (!entry || entry->pointer) {
        return;
    }
    struct graph_output *output = malloc(sizeof *output + tensor_dims_bytes(&operand->tensor));
    if (!output) {
        return;
    }
    const struct storage *storage = &operand->storage;
    *output = (struct graph_output){
        .operand = {.name = "output", .storage = *storage, .layout = operand->layout},
        .serial = serial,
        .handle = storage->key ? storage->type->retain_weakly(storage->key) : NULL};
    output->operand.tensor = tensor_with_own_dims(&operand->tensor, output->dims);
    entry->pointer = *capture->end = output;
    capture->end = &output->next;
}

void graphs_note_output(const struct shim_operand *operand, int64_t serial) {
    cuuint64_t id = 0;
    CUgraph graph = serial ? graph_being_captured(operand->stream, &id) : NULL;
    struct capture *capture = graph ? share(graph) : NULL;
    if (capture && capture->id == id) {
        pthread_mutex_lock(&lock);
        add_output(capture, operand, serial);
        pthread_mutex_unlock(&lock);
    }
    release(capture);
}

/* Each of these calls has the stream as its first parameter. */
static void leave_begin_capture(struct driver_call *call) {
    CUstream stream = ((const cuStreamBeginCapture_v2_params *)call->parameters)->hStream;
    job_captures = true;
    cuuint64_t id = 0;
    CUgraph graph =
        call->succeeded ? graph_being_captured(stream ? stream : call->default_stream, &id) : NULL;
    struct capture *capture = graph ? malloc(sizeof *capture) : NULL;
    if (capture) {
        *capture = (struct capture){.id = id, .users = 1, .end = &capture->first};
        assign(graph, capture);
    }
}

/* Each of these calls starts with the same two parameters. */
static void leave_instantiate(struct driver_call *call) {
    const cuGraphInstantiateWithFlags_params *p = call->parameters;
    if (call->succeeded) {
        assign(*p->phGraphExec, share(p->hGraph));
    }
}

static void leave_update(struct driver_call *call) {
    const cuGraphExecUpdate_v2_params *p = call->parameters;
    if (call->succeeded) {
        assign(p->hGraphExec, share(p->hGraph));
    }
}

static void enter_destroy(struct driver_call *call) {
    assign(((const cuGraphDestroy_params *)call->parameters)->hGraph, NULL);
}

static void enter_destroy_executable(struct driver_call *call) {
    assign(((const cuGraphExecDestroy_params *)call->parameters)->hGraphExec, NULL);
}

/* What the job has let go of since the capture was only the graph's own workspace. */
static bool is_still_held(const struct graph_output *output, CUcontext context) {
    if (output->handle && output->operand.storage.type->expired(output->handle)) {
        return false;
    }
    allocations_hold();
    const struct allocation *allocation =
        allocations_find((CUdeviceptr)output->operand.tensor.data, context);
    bool is_held = allocation && allocation->serial == output->serial;
    allocations_let_go();
    return is_held;
}

static void add_outputs(const struct driver_call *call, CUgraphExec graph, CUstream stream) {
    struct capture *capture = share(graph);
    int count = 0;
    for (const struct graph_output *output = capture ? capture->first : NULL; output;
         output = output->next) {
        if (is_still_held(output, call->context)) {
            struct shim_operand operand = output->operand;
            operand.index = count++;
            operand.stream = stream;
            recorder.output(call->state, &operand);
        }
    }
    release(capture);
}

static CUstream stream_of_launch(const struct driver_call *call) {
    const cuGraphLaunch_params *p = call->parameters;
    return p->hStream ? p->hStream : call->default_stream;
}

static void enter_launch(struct driver_call *call) {
    call->state = cuda_op_begin("graph", OP_OPAQUE, stream_of_launch(call));
    if (call->state) {
        recorder.notice(NOTICE_OPAQUE,
                        "a CUDA graph ran; its kernels are neither listed nor hashed");
        recorder.run(call->state, "{}", NULL);
    }
}

static void leave_launch(struct driver_call *call) {
    const cuGraphLaunch_params *p = call->parameters;
    if (call->state && call->succeeded) {
        recorder.wrote_anywhere(call->state);
        if (recorder.hashes(call->state)) {
            add_outputs(call, p->hGraph, stream_of_launch(call));
        }
    }
    recorder.end(call->state, call->succeeded ? 0 : OP_FAILED);
}

const struct hook graph_hooks[] = {
    {WITH_PTSZ(cuStreamBeginCapture), NULL, leave_begin_capture},
    {WITH_PTSZ(cuStreamBeginCapture_v2), NULL, leave_begin_capture},
    {WITH_PTSZ(cuStreamBeginCaptureToGraph), NULL, leave_begin_capture},
    {ONLY(cuGraphInstantiate), NULL, leave_instantiate},
    {ONLY(cuGraphInstantiate_v2), NULL, leave_instantiate},
    {ONLY(cuGraphInstantiateWithFlags), NULL, leave_instantiate},
    {WITH_PTSZ(cuGraphInstantiateWithParams), NULL, leave_instantiate},
    {ONLY(cuGraphExecUpdate_v2), NULL, leave_update},
    {ONLY(cuGraphDestroy), enter_destroy, NULL},
    {ONLY(cuGraphExecDestroy), enter_destroy_executable, NULL},
    {WITH_PTSZ(cuGraphLaunch), enter_launch, leave_launch},
    {0},
};
