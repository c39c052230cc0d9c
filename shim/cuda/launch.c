/* Launches of kernels. A kernel's operands are the allocations that it is pointed at. */
#include "core/element.h"
#include "shim/cuda/parameters.h"
#include "shim/cuda/raw.h"
#include "shim/cuda/signature.h"

#include <stdio.h>

struct launch {
    CUfunction kernel;
    int64_t grid[3], block[3], shared_bytes;
    CUstream stream;
    void **parameters, **extra;
};

struct argument {
    int position;
    const uint8_t *bytes;
    size_t size;
    struct parameter type;
};

static struct raw_operand *operand_for(struct raw_op *raw, const struct allocation *allocation) {
    for (int i = 0; i < raw->count; i++) {
        if (raw->operands[i].serial == allocation->serial) {
            return &raw->operands[i];
        }
    }
    if (raw->count == RAW_MAX_OPERANDS) {
        if (raw->outermost) {
            recorder.notice(NOTICE_UNHASHED,
                            "a launch names over 64 allocations; the rest have no digest");
        }
        return NULL;
    }
    raw->operands[raw->count] = (struct raw_operand){
        .address = allocation->base, .serial = allocation->serial, .ndim = 1, .strides = {1}};
    return &raw->operands[raw->count++];
}

/* Where an op has written a whole storage, its size and type are known better than the kernel's
 * signature tells them. */
static void cover(struct raw_operand *operand, struct allocation *allocation,
                  const struct argument *argument) {
    int64_t defined_size = allocation->kind == ALLOCATION_BLOCK ? allocation->defined_size : 0;
    operand->is_padded = allocation_is_padded(allocation);
    operand->is_frameworks = operand->is_padded || defined_size > 0;
    if (defined_size > 0) {
        operand->coverage = "whole storage";
        operand->dtype = allocation->dtype;
        operand->shape[0] = defined_size / dtype_size(operand->dtype);
        return;
    }
    int64_t size = argument->type.is_pointer ? dtype_size(argument->type.dtype) : 0;
    bool fits = size > 0 && allocation->size % size == 0;
    operand->coverage = operand->is_padded ? PADDED_LAYOUT : "whole allocation";
    operand->dtype = fits ? argument->type.dtype : DTYPE_UINT8;
    operand->shape[0] = allocation->size / (fits ? size : 1);
    allocation->dtype = operand->dtype;
}

static void add_operand(struct raw_op *raw, struct allocation *allocation,
                        const struct argument *argument, size_t offset) {
    struct raw_operand *operand = operand_for(raw, allocation);
    if (!operand) {
        return;
    }
    if (!operand->name[0]) {
        cover(operand, allocation, argument);
        snprintf(operand->name, sizeof operand->name,
                 argument->size > sizeof(CUdeviceptr) ? "arg%d+%d" : "arg%d", argument->position,
                 (int)offset);
    }
    /* What nothing has written yet is uninitialised, and no input. */
    if (argument->type.is_const || allocation->written) {
        operand->reads = true;
    }
    if (!argument->type.is_const) {
        operand->writes = true;
    }
}

static void follow_pointers(const struct driver_call *call, const struct argument *argument) {
    CUdeviceptr address;
    for (size_t offset = 0; offset + sizeof address <= argument->size; offset += sizeof address) {
        memcpy(&address, argument->bytes + offset, sizeof address);
        struct allocation *allocation = allocations_find(address, call->context);
        if (!allocation) {
            continue;
        }
        /* A struct may hold a stale pointer, to memory that another stream is about to give up. */
        if (argument->size == sizeof address || allocation->kind == ALLOCATION_PLAIN) {
            add_operand(call->state, allocation, argument, offset);
        } else {
            raw_note_write(call->state, allocation);
        }
    }
}

/* Leaves out whatever may be, or hold, an address. */
static void write_argument(struct json *attrs, const struct argument *argument) {
    enum dtype dtype = argument->type.dtype == DTYPE_UNKNOWN ? DTYPE_INT32 : argument->type.dtype;
    if (argument->type.is_pointer || (int64_t)argument->size != dtype_size(dtype)) {
        return;
    }
    char key[16];
    snprintf(key, sizeof key, "arg%d", argument->position);
    double number = element_load(dtype, argument->bytes, 0);
    if (dtype_kind(dtype) == KIND_FLOAT) {
        json_number(attrs, key, number);
    } else if (number > -0x1p32 && number < 0x1p32) {
        json_integer(attrs, key, (int64_t)number);
    }
}

/* The parameters may come packed in one buffer instead. */
static const uint8_t *find_buffer(void *const *extra, size_t *size) {
    const uint8_t *buffer = NULL;
    for (*size = 0; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1]) {
            *size = *(const size_t *)extra[1];
        }
    }
    return buffer;
}

static void read_arguments(const struct driver_call *call, const struct launch *launch,
                           const struct signature *signature, struct json *attrs) {
    const struct raw_op *raw = call->state;
    size_t buffer_size;
    const uint8_t *buffer = find_buffer(launch->extra, &buffer_size);
    struct parameter_layout layout;
    parameters_find(launch->kernel, &layout);
    for (struct argument argument = {0}; argument.position < layout.count; argument.position++) {
        size_t offset = layout.places[argument.position].offset;
        argument.size = layout.places[argument.position].size;
        bool is_packed = buffer && offset + argument.size <= buffer_size;
        argument.bytes = launch->parameters ? launch->parameters[argument.position]
                         : is_packed        ? buffer + offset
                                            : NULL;
        bool is_listed = argument.position < SIGNATURE_MAX_PARAMETERS;
        argument.type = is_listed && argument.position < signature->parameter_count
                            ? signature->parameters[argument.position]
                            : (struct parameter){.dtype = DTYPE_UNKNOWN};
        if (argument.bytes && raw->needs_operands) {
            follow_pointers(call, &argument);
        }
        if (argument.bytes && is_listed) {
            write_argument(attrs, &argument);
        }
    }
}

static void enter_launch(struct driver_call *call, const struct launch *launch) {
    const struct signature *signature = signature_of(call->symbol);
    if (!raw_begin(call, signature->name, 0, launch->stream)) {
        return;
    }
    char text[CUDA_ATTRS_BYTES];
    struct json attrs = {text, sizeof text, 0};
    json_open(&attrs, NULL, '{');
    json_integers(&attrs, "grid", launch->grid, 3);
    json_integers(&attrs, "block", launch->block, 3);
    json_integer(&attrs, "shared_bytes", launch->shared_bytes);
    if (!cuda.cuFuncGetParamInfo) {
        recorder.notice(NOTICE_INFO,
                        "a kernel's parameters cannot be read; update the driver to CUDA 12.4");
    } else if (launch->kernel) {
        read_arguments(call, launch, signature, &attrs);
    }
    raw_run(call, &attrs, signature->full);
}

#define GEOMETRY(p)                                                                                \
    {(p)->gridDimX, (p)->gridDimY, (p)->gridDimZ},                                                 \
        {(p)->blockDimX, (p)->blockDimY, (p)->blockDimZ}, (p)->sharedMemBytes, (p)->hStream

static void enter_kernel(struct driver_call *call) {
    const cuLaunchKernel_params *p = call->parameters;
    enter_launch(call, &(struct launch){p->f, GEOMETRY(p), p->kernelParams, p->extra});
}

static void enter_configured(struct driver_call *call) {
    const cuLaunchKernelEx_params *p = call->parameters;
    if (p->config) {
        enter_launch(call, &(struct launch){p->f, GEOMETRY(p->config), p->kernelParams, p->extra});
    }
}

static void enter_cooperative(struct driver_call *call) {
    const cuLaunchCooperativeKernel_params *p = call->parameters;
    enter_launch(call, &(struct launch){p->f, GEOMETRY(p), p->kernelParams, NULL});
}

static void enter_unload(struct driver_call *call) {
    (void)call;
    parameters_forget();
}

static void enter_obsolete(struct driver_call *call) {
    (void)call;
    recorder.notice(NOTICE_LOST,
                    "a kernel was launched through an obsolete call; use cuLaunchKernel");
}

const struct hook launch_hooks[] = {
    {WITH_PTSZ(cuLaunchKernel), enter_kernel, raw_end},
    {WITH_PTSZ(cuLaunchKernelEx), enter_configured, raw_end},
    {WITH_PTSZ(cuLaunchCooperativeKernel), enter_cooperative, raw_end},
    {ONLY(cuModuleUnload), enter_unload, NULL},
    {ONLY(cuLibraryUnload), enter_unload, NULL},
    {ONLY(cuLaunch), enter_obsolete, NULL},
    {ONLY(cuLaunchGrid), enter_obsolete, NULL},
    {ONLY(cuLaunchGridAsync), enter_obsolete, NULL},
    {ONLY(cuLaunchCooperativeKernelMultiDevice), enter_obsolete, NULL},
    {0},
};
