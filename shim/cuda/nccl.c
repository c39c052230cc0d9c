/* Stands between the job and NCCL's collectives. Calls in a group start only when the group ends,
 * so they make one op then; a call outside any is a group of one. */
#include "shim/cuda/interpose.h"
#include "shim/cuda/ops.h"

#include <errno.h>
#include <nccl.h>
#include <stdlib.h>
#include <string.h>

/* How much a rank sends or receives. */
enum share { NOTHING, COUNT, COUNT_AT_ROOT, COUNT_FOR_EACH_RANK };

struct collective {
    const char *name;
    enum share sent, received;
    const void *send, *receive;
    size_t count;
    ncclDataType_t type;
    int reduction, peer; /* -1 if it has none; `peer` is also the root */
    ncclComm_t communicator;
    cudaStream_t stream;
    int rank, ranks;
};

static _Thread_local struct {
    int depth;
    bool busy; /* NCCL calls its own functions too */
    struct collective *calls;
    int count;
} group;

static enum dtype dtype_of(ncclDataType_t type) {
    static const enum dtype dtypes[] = {DTYPE_INT8,     DTYPE_UINT8,         DTYPE_INT32,
                                        DTYPE_UINT32,   DTYPE_INT64,         DTYPE_UINT64,
                                        DTYPE_FLOAT16,  DTYPE_FLOAT32,       DTYPE_FLOAT64,
                                        DTYPE_BFLOAT16, DTYPE_FLOAT8_E4M3FN, DTYPE_FLOAT8_E5M2};
    return (size_t)type < sizeof dtypes / sizeof *dtypes ? dtypes[type] : DTYPE_UNKNOWN;
}

static void add_buffers(struct shim_op *op, const struct collective *calls, int count, bool outputs,
                        const char *unhashed) {
    for (int i = 0; i < count; i++) {
        const struct collective *call = &calls[i];
        enum share share = outputs ? call->received : call->sent;
        if (share == NOTHING || (share == COUNT_AT_ROOT && call->rank != call->peer)) {
            continue;
        }
        struct typed_operand operand = {
            .name = outputs ? "receive" : "send",
            .index = count > 1 ? i : -1,
            .data = outputs ? call->receive : call->send,
            .dtype = dtype_of(call->type),
            .ndim = 1,
            .shape = {(int64_t)call->count * (share == COUNT_FOR_EACH_RANK ? call->ranks : 1)},
            .strides = {1},
            .stream = call->stream,
            .unhashed = unhashed};
        cuda_op_add(outputs ? recorder.output : recorder.input, op, &operand);
    }
}

static void write_call(struct json *attrs, const struct collective *call) {
    static const char *const reductions[] = {"sum", "prod", "max", "min", "avg"};
    json_integer(attrs, "count", (int64_t)call->count);
    json_text(attrs, "dtype", dtype_name(dtype_of(call->type)) ?: "other");
    json_integer(attrs, "ranks", call->ranks);
    if (call->reduction >= 0) {
        json_text(attrs, "reduction",
                  call->reduction <= ncclAvg ? reductions[call->reduction] : "custom");
    }
    if (call->peer >= 0) {
        json_integer(attrs, call->sent == NOTHING || call->received == NOTHING ? "peer" : "root",
                     call->peer);
    }
}

static struct shim_op *begin(const struct collective *calls, int count) {
    enum { CALLS_IN_ATTRS = 16 };
    struct shim_op *op =
        cuda_op_begin(count == 1 ? calls->name : "ncclGroup", OP_COLLECTIVE, calls->stream);
    if (!recorder.recorded(op)) {
        return op;
    }
    char text[CUDA_ATTRS_BYTES];
    struct json attrs = {text, sizeof text, 0};
    json_open(&attrs, NULL, '{');
    if (count == 1) {
        write_call(&attrs, calls);
    } else {
        json_integer(&attrs, "call_count", count);
        json_open(&attrs, "calls", '[');
        for (int i = 0; i < count && i < CALLS_IN_ATTRS; i++) {
            json_open(&attrs, NULL, '{');
            json_text(&attrs, "name", calls[i].name);
            write_call(&attrs, &calls[i]);
            json_close(&attrs, '}');
        }
        json_close(&attrs, ']');
    }
    add_buffers(op, calls, count, false, NULL);
    cuda_op_run(op, &attrs, calls->stream, NULL);
    return op;
}

static void end(struct shim_op *op, const struct collective *calls, int count,
                ncclResult_t result) {
    bool accepted = result == ncclSuccess || result == ncclInProgress;
    if (accepted && recorder.recorded(op)) {
        add_buffers(op, calls, count, true,
                    result == ncclInProgress ? "its non-blocking communicator had yet to launch"
                                             : NULL);
    }
    recorder.end(op, accepted ? 0 : OP_FAILED);
}

static bool place_in_communicator(struct collective *call, const void *real) {
    __typeof__(ncclCommCount) *get_count = REAL_FROM(ncclCommCount, real);
    __typeof__(ncclCommUserRank) *get_rank = REAL_FROM(ncclCommUserRank, real);
    return call->communicator && get_count && get_rank &&
           get_count(call->communicator, &call->ranks) == ncclSuccess &&
           get_rank(call->communicator, &call->rank) == ncclSuccess;
}

static void defer(const struct collective *call) {
    int saved_errno = errno;
    struct collective *calls = realloc(group.calls, (size_t)(group.count + 1) * sizeof *calls);
    if (calls) {
        group.calls = calls;
        calls[group.count++] = *call;
    } else {
        recorder.notice(NOTICE_LOST, "memory ran out, so an NCCL call was not recorded");
    }
    errno = saved_errno;
}

/* The body of a wrapper. `passed` is its arguments; the rest is members of its collective. */
#define TRACE(function, passed, ...)                                                               \
    __typeof__(function) *real = REAL(function);                                                   \
    if (!real || group.busy) {                                                                     \
        return real ? real passed : ncclSystemError;                                               \
    }                                                                                              \
    struct collective call = {#function, __VA_ARGS__, comm, stream, 0, 0};                         \
    bool traced = recorder.active() && place_in_communicator(&call, (const void *)real);           \
    struct shim_op *open = traced && group.depth == 0 ? begin(&call, 1) : NULL;                    \
    group.busy = true;                                                                             \
    ncclResult_t result = real passed;                                                             \
    group.busy = false;                                                                            \
    if (traced && group.depth > 0 && (result == ncclSuccess || result == ncclInProgress)) {        \
        defer(&call);                                                                              \
    }                                                                                              \
    end(open, &call, 1, result);                                                                   \
    return result

EXPORTED ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                                    ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                                    cudaStream_t stream) {
    TRACE(ncclAllReduce, (sendbuff, recvbuff, count, datatype, op, comm, stream), COUNT, COUNT,
          sendbuff, recvbuff, count, datatype, op, -1);
}

EXPORTED ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count,
                                 ncclDataType_t datatype, ncclRedOp_t op, int root, ncclComm_t comm,
                                 cudaStream_t stream) {
    TRACE(ncclReduce, (sendbuff, recvbuff, count, datatype, op, root, comm, stream), COUNT,
          COUNT_AT_ROOT, sendbuff, recvbuff, count, datatype, op, root);
}

EXPORTED ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                                        ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                                        cudaStream_t stream) {
    TRACE(ncclReduceScatter, (sendbuff, recvbuff, recvcount, datatype, op, comm, stream),
          COUNT_FOR_EACH_RANK, COUNT, sendbuff, recvbuff, recvcount, datatype, op, -1);
}

EXPORTED ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                                    ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
    TRACE(ncclAllGather, (sendbuff, recvbuff, sendcount, datatype, comm, stream), COUNT,
          COUNT_FOR_EACH_RANK, sendbuff, recvbuff, sendcount, datatype, -1, -1);
}

EXPORTED ncclResult_t ncclAlltoAll(const void *sendbuff, void *recvbuff, size_t count,
                                   ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
    TRACE(ncclAlltoAll, (sendbuff, recvbuff, count, datatype, comm, stream), COUNT_FOR_EACH_RANK,
          COUNT_FOR_EACH_RANK, sendbuff, recvbuff, count, datatype, -1, -1);
}

EXPORTED ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                                    ncclDataType_t datatype, int root, ncclComm_t comm,
                                    cudaStream_t stream) {
    TRACE(ncclBroadcast, (sendbuff, recvbuff, count, datatype, root, comm, stream), COUNT_AT_ROOT,
          COUNT, sendbuff, recvbuff, count, datatype, -1, root);
}

EXPORTED ncclResult_t ncclBcast(void *buff, size_t count, ncclDataType_t datatype, int root,
                                ncclComm_t comm, cudaStream_t stream) {
    TRACE(ncclBcast, (buff, count, datatype, root, comm, stream), COUNT_AT_ROOT, COUNT, buff, buff,
          count, datatype, -1, root);
}

EXPORTED ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype,
                               int peer, ncclComm_t comm, cudaStream_t stream) {
    TRACE(ncclSend, (sendbuff, count, datatype, peer, comm, stream), COUNT, NOTHING, sendbuff, NULL,
          count, datatype, -1, peer);
}

EXPORTED ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                               ncclComm_t comm, cudaStream_t stream) {
    TRACE(ncclRecv, (recvbuff, count, datatype, peer, comm, stream), NOTHING, COUNT, NULL, recvbuff,
          count, datatype, -1, peer);
}

EXPORTED ncclResult_t ncclGroupStart(void) {
    __typeof__(ncclGroupStart) *real = REAL(ncclGroupStart);
    if (!group.busy) {
        group.depth++;
    }
    return real ? real() : ncclSystemError;
}

/* Returns whether it was the outermost group, and calls of the job's wait in it. */
static bool leave_group(void) {
    if (group.busy) {
        return false;
    }
    if (group.depth > 0) {
        group.depth--;
    }
    return group.depth == 0 && group.count > 0;
}

static void forget_calls(void) {
    free(group.calls);
    group.calls = NULL;
    group.count = 0;
}

EXPORTED ncclResult_t ncclGroupEnd(void) {
    __typeof__(ncclGroupEnd) *real = REAL(ncclGroupEnd);
    if (!leave_group() || !real) {
        return real ? real() : ncclSystemError;
    }
    struct shim_op *op = begin(group.calls, group.count);
    group.busy = true;
    ncclResult_t result = real();
    group.busy = false;
    end(op, group.calls, group.count, result);
    forget_calls();
    return result;
}

#if NCCL_VERSION_CODE < NCCL_VERSION(2, 22, 0)
typedef struct ncclSimInfo ncclSimInfo_t;
#endif

/* Closes a group as ncclGroupEnd does, but NCCL only estimates its time, and drops its calls. It
 * runs them after all if `simInfo` is NULL, or if their communicator does not block. */
EXPORTED ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t *simInfo) {
    __typeof__(ncclGroupSimulateEnd) *real = REAL(ncclGroupSimulateEnd);
    if (!leave_group() || !real) {
        return real ? real(simInfo) : ncclSystemError;
    }
    struct shim_op *op = simInfo ? NULL : begin(group.calls, group.count);
    group.busy = true;
    ncclResult_t result = real(simInfo);
    group.busy = false;
    end(op, group.calls, group.count, result);
    if (simInfo && result == ncclInProgress) {
        recorder.notice(NOTICE_LOST, "NCCL ran a group that was to be simulated, so its calls were "
                                     "not recorded; simulate on a blocking communicator");
    }
    forget_calls();
    return result;
}
