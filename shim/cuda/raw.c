#include "shim/cuda/raw.h"

#include "kernels/digest/cuda/driver_task.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "shim/cuda/graphs.h"
#include "shim/cuda/settings.h"

#include <stdlib.h>

struct raw_op *raw_begin(struct driver_call *call, const char *name, uint32_t traits,
                         CUstream stream) {
    if (!stream) {
        stream = call->default_stream;
    }
    bool outermost = !recorder.inside_op();
    struct shim_op *op = cuda_op_begin(name, traits, stream);
    bool is_captured = !op && outermost && recorder.active() && stream_is_capturing(stream);
    struct raw_op *raw = op || is_captured ? malloc(sizeof *raw) : NULL;
    if (!raw) {
        if (op) {
            recorder.notice(NOTICE_LOST, "memory ran out, so a CUDA op has no digests");
            recorder.end(op, 0);
        }
        return NULL;
    }
    raw->op = op;
    raw->stream = stream;
    raw->outermost = outermost;
    raw->needs_operands = outermost || recorder.hashes(op);
    raw->blocks = false;
    raw->count = 0;
    allocations_hold();
    return call->state = raw;
}

void raw_note_write(const struct raw_op *raw, struct allocation *allocation) {
    allocation->written = true;
    if (raw->outermost && allocation->kind == ALLOCATION_BLOCK) {
        recorder.wrote_storage(raw->op, (const void *)allocation->base);
    }
}

/* NULL if it is on the host, or has gone. */
static struct allocation *allocation_of(const struct driver_call *call,
                                        const struct raw_operand *operand) {
    struct allocation *allocation =
        operand->serial ? allocations_find(operand->address, call->context) : NULL;
    return allocation && allocation->serial == operand->serial ? allocation : NULL;
}

/* Some frameworks take most of the device in one allocation, and point each kernel into it. */
static const char *check_size(const struct raw_op *raw, const struct raw_operand *operand,
                              const struct tensor *tensor) {
    if (tensor_bytes(tensor) <= cuda_settings.hash_limit) {
        return NULL;
    }
    if (raw->outermost && !operand->is_frameworks && recorder.hashes(raw->op)) {
        cuda_note_loss("a CUDA op's memory was too large to hash; raise " HASH_LIMIT_VARIABLE
                       ", or give each array an allocation of its own");
    }
    return "it is larger than " HASH_LIMIT_VARIABLE;
}

static struct shim_operand describe(const struct raw_op *raw, const struct raw_operand *operand,
                                    const struct allocation *allocation) {
    struct shim_operand described = {
        .name = operand->name,
        .index = -1,
        .tensor = {.data = (const void *)operand->address,
                   .dtype = operand->dtype,
                   .ndim = operand->ndim,
                   .shape = operand->shape,
                   .strides = operand->strides,
                   .device = operand->serial ? DEVICE_CUDA : DEVICE_CPU,
                   .device_index = allocation ? allocation->device : 0},
        .layout = operand->coverage,
        .stream = raw->stream};
    if (operand->serial && !allocation) {
        described.unhashed = "another thread freed it";
    } else if (!operand->is_exact) {
        described.unhashed = check_size(raw, operand, &described.tensor);
    }
    return described;
}

void raw_run(struct driver_call *call, struct json *attrs, const char *impl) {
    struct raw_op *raw = call->state;
    for (int i = 0; i < raw->count; i++) {
        const struct raw_operand *operand = &raw->operands[i];
        if (operand->reads) {
            struct shim_operand described = describe(raw, operand, allocation_of(call, operand));
            recorder.input(raw->op, &described);
        }
    }
    cuda_op_run(raw->op, attrs, raw->stream, impl);
    allocations_let_go();
}

static CUresult wait_for(void *stream) { return cuda.cuStreamSynchronize(stream); }

static void add_output(const struct driver_call *call, const struct raw_op *raw,
                       const struct raw_operand *operand) {
    struct allocation *allocation = allocation_of(call, operand);
    struct shim_operand described = describe(raw, operand, allocation);
    recorder.output(raw->op, &described);
    if (allocation) {
        raw_note_write(raw, allocation);
    }
    if (!raw->op && !described.unhashed && !operand->is_padded) {
        graphs_note_output(&described, operand->serial);
    }
}

static void add_outputs(const struct driver_call *call, const struct raw_op *raw) {
    allocations_hold();
    for (int i = 0; i < raw->count; i++) {
        if (raw->operands[i].writes) {
            add_output(call, raw, &raw->operands[i]);
        }
    }
    gpu_launch(); /* while no other thread can free them */
    allocations_let_go();
    if (!raw->outermost || !recorder.hashes(raw->op)) {
        return;
    }
    if (raw->count == 0) {
        recorder.notice(NOTICE_UNHASHED,
                        "a CUDA op has no digest: it names no allocation that opsum can read");
    } else if (raw->blocks) {
        /* The job may now write there from another stream, which our digest must not overlap. */
        driver_task_run(&(struct driver_task){call->context, raw->stream, wait_for, raw->stream});
    }
}

void raw_end(struct driver_call *call) {
    struct raw_op *raw = call->state;
    if (raw) {
        if (call->succeeded) {
            add_outputs(call, raw);
        }
        recorder.end(raw->op, call->succeeded ? 0 : OP_FAILED);
        free(raw);
    }
}
