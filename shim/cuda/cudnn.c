/* Stands between the job and cuDNN's backend API. */
#include "shim/cuda/cudnn_facts.h"
#include "shim/cuda/interpose.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* cuDNN's libraries call each other through these same names. */
static _Thread_local bool busy;

struct execution {
    struct shim_op *op;
    struct facts *plan, *pack;
    cudaStream_t stream;
};

static const void *buffer_of(const struct facts *pack, int64_t uid) {
    for (int i = 0; i < pack->count; i++) {
        if (pack->items[i].kind == FACT_BUFFER && pack->items[i].uid == uid) {
            return pack->items[i].data;
        }
    }
    return NULL;
}

/* A tensor that several operations use is listed once, as an output if any writes it. */
static bool stands_for_its_tensor(const struct facts *plan, const struct fact *tensor) {
    for (const struct fact *other = plan->items; other < plan->items + plan->count; other++) {
        if (other->kind == FACT_TENSOR && other->name && other->uid == tensor->uid &&
            (other->is_output == tensor->is_output ? other < tensor : other->is_output)) {
            return false;
        }
    }
    return true;
}

/* Returns whether it knows the role of every tensor. */
static bool add_tensors(const struct execution *execution, bool outputs) {
    const struct facts *plan = execution->plan;
    bool complete = plan && !plan->truncated && execution->pack;
    for (int i = 0; plan && execution->pack && i < plan->count; i++) {
        const struct fact *tensor = &plan->items[i];
        if (tensor->kind != FACT_TENSOR || tensor->is_absent) {
            continue;
        }
        complete = complete && tensor->name;
        if (!tensor->name || tensor->is_output != outputs || !stands_for_its_tensor(plan, tensor)) {
            continue;
        }
        struct typed_operand operand = {.name = tensor->name,
                                        .index = -1,
                                        .data = buffer_of(execution->pack, tensor->uid),
                                        .dtype = tensor->dtype,
                                        .ndim = tensor->count,
                                        .stream = execution->stream};
        memcpy(operand.shape, tensor->values, sizeof operand.shape);
        memcpy(operand.strides, tensor->strides, sizeof operand.strides);
        if (tensor->is_opaque || execution->pack->overridden) {
            operand.unhashed = "its cuDNN layout is not a plain strided one";
        }
        cuda_op_add(outputs ? recorder.output : recorder.input, execution->op, &operand);
    }
    return complete;
}

/* Of a setting that several operations have, the first. */
static void write_settings(const struct facts *plan, struct json *attrs, char *engine,
                           size_t size) {
    for (int i = 0; plan && i < plan->count; i++) {
        const struct fact *setting = &plan->items[i];
        bool is_first = setting->kind == FACT_SETTING;
        for (int earlier = 0; is_first && earlier < i; earlier++) {
            is_first = plan->items[earlier].kind != FACT_SETTING ||
                       strcmp(plan->items[earlier].name, setting->name) != 0;
        }
        if (is_first && strcmp(setting->name, "engine") == 0) {
            snprintf(engine, size, "engine %d", (int)setting->values[0]);
        } else if (is_first && setting->dtype != DTYPE_UNKNOWN) {
            json_text(attrs, setting->name, dtype_name(setting->dtype));
        } else if (is_first) {
            json_integers(attrs, setting->name, setting->values, setting->count);
        }
    }
}

static __attribute__((noinline)) void
begin(struct execution *execution, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
    bool outermost = !recorder.inside_op();
    execution->op = cuda_op_begin("cudnnBackendExecute", 0, execution->stream);
    if (!recorder.recorded(execution->op)) {
        return;
    }
    execution->plan = facts_copy(plan);
    execution->pack = facts_copy(pack);
    char text[CUDA_ATTRS_BYTES], engine[32] = "";
    struct json attrs = {text, sizeof text, 0};
    json_open(&attrs, NULL, '{');
    write_settings(execution->plan, &attrs, engine, sizeof engine);
    if (!add_tensors(execution, false)) {
        json_true(&attrs, "partial");
        if (outermost) {
            recorder.notice(NOTICE_UNHASHED,
                            "a cuDNN plan has tensors whose roles opsum does not know");
        }
    }
    cuda_op_run(execution->op, &attrs, execution->stream, engine[0] ? engine : NULL);
}

EXPORTED cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle,
                                           cudnnBackendDescriptor_t executionPlan,
                                           cudnnBackendDescriptor_t variantPack) {
    __typeof__(cudnnBackendExecute) *real = REAL(cudnnBackendExecute);
    if (!real || busy) {
        return real ? real(handle, executionPlan, variantPack) : CUDNN_STATUS_NOT_INITIALIZED;
    }
    busy = true;
    struct execution execution = {0};
    __typeof__(cudnnGetStream) *get_stream = REAL_FROM(cudnnGetStream, real);
    if (handle && recorder.active() && get_stream &&
        get_stream(handle, &execution.stream) == CUDNN_STATUS_SUCCESS) {
        begin(&execution, executionPlan, variantPack);
    }
    cudnnStatus_t status = real(handle, executionPlan, variantPack);
    if (status == CUDNN_STATUS_SUCCESS) {
        add_tensors(&execution, true);
    }
    recorder.end(execution.op, status == CUDNN_STATUS_SUCCESS ? 0 : OP_FAILED);
    free(execution.plan);
    free(execution.pack);
    busy = false;
    return status;
}

/* A configuration that a heuristic chose has to be asked for its engine. */
static void note_engine(const void *library, cudnnBackendDescriptor_t plan,
                        cudnnBackendDescriptor_t configuration) {
    __typeof__(cudnnBackendCreateDescriptor) *create =
        REAL_FROM(cudnnBackendCreateDescriptor, library);
    __typeof__(cudnnBackendGetAttribute) *get = REAL_FROM(cudnnBackendGetAttribute, library);
    __typeof__(cudnnBackendDestroyDescriptor) *destroy =
        REAL_FROM(cudnnBackendDestroyDescriptor, library);
    cudnnBackendDescriptor_t engine;
    int64_t count, index;
    if (!create || !get || !destroy || create(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine)) {
        return;
    }
    if (!get(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
             &engine) &&
        !get(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &count, &index)) {
        facts_note(plan, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index);
    }
    destroy(engine);
}

EXPORTED cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                                cudnnBackendAttributeName_t attributeName,
                                                cudnnBackendAttributeType_t attributeType,
                                                int64_t elementCount, const void *arrayOfElements) {
    __typeof__(cudnnBackendSetAttribute) *real = REAL(cudnnBackendSetAttribute);
    bool was_busy = busy;
    busy = true;
    cudnnStatus_t status =
        real ? real(descriptor, attributeName, attributeType, elementCount, arrayOfElements)
             : CUDNN_STATUS_NOT_INITIALIZED;
    if (!was_busy && status == CUDNN_STATUS_SUCCESS && elementCount > 0 && arrayOfElements) {
        int saved_errno = errno;
        facts_note(descriptor, attributeName, attributeType, elementCount, arrayOfElements);
        if (attributeName == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
            note_engine((const void *)real, descriptor,
                        *(const cudnnBackendDescriptor_t *)arrayOfElements);
        }
        errno = saved_errno;
    }
    busy = was_busy;
    return status;
}

EXPORTED cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const descriptor,
                                                cudnnBackendAttributeName_t attributeName,
                                                cudnnBackendAttributeType_t attributeType,
                                                int64_t requestedElementCount,
                                                int64_t *elementCount, void *arrayOfElements) {
    __typeof__(cudnnBackendGetAttribute) *real = REAL(cudnnBackendGetAttribute);
    cudnnStatus_t status = real ? real(descriptor, attributeName, attributeType,
                                       requestedElementCount, elementCount, arrayOfElements)
                                : CUDNN_STATUS_NOT_INITIALIZED;
    if (!busy && status == CUDNN_STATUS_SUCCESS && attributeName == CUDNN_ATTR_ENGINEHEUR_RESULTS &&
        arrayOfElements) {
        for (int64_t i = 0; i < requestedElementCount && (!elementCount || i < *elementCount);
             i++) {
            facts_pass(descriptor, ((cudnnBackendDescriptor_t *)arrayOfElements)[i]);
        }
    }
    return status;
}

EXPORTED cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    __typeof__(cudnnBackendDestroyDescriptor) *real = REAL(cudnnBackendDestroyDescriptor);
    facts_forget(descriptor);
    return real ? real(descriptor) : CUDNN_STATUS_NOT_INITIALIZED;
}
