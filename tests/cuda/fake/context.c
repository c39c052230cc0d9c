#include "tests/cuda/fake/fake.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICES = 2 };

CUpti_CallbackFunc fake_subscriber;
bool fake_enabled[CUPTI_CB_DOMAIN_SIZE][CUPTI_DRIVER_TRACE_CBID_SIZE];

static struct CUctx_st primaries[DEVICES] = {{0, 1, 0}, {1, 2, 0}};
static _Thread_local CUcontext stack[8];
static _Thread_local int depth, callback_depth;

bool fake_has_fault(const char *fault) {
    const char *faults = getenv("FAKE_CUDA_FAULTS");
    return faults && strstr(faults, fault);
}

CUcontext fake_context(void) { return stack[depth]; }

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (fake_enabled[domain][id]) {
        callback_depth++;
        fake_subscriber(NULL, domain, id, data);
        callback_depth--;
    }
}

void fake_enter(struct report *report) {
    report->data.context = fake_context();
    report->data.correlationData = &report->correlation;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, report->id, &report->data);
}

CUresult fake_leave(struct report *report, CUresult result) {
    CUpti_CallbackData data = report->data;
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &result;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, report->id, &data);
    return result;
}

void fake_report_resource(CUpti_CallbackId id, CUcontext context, CUstream stream) {
    call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){context, {stream}, NULL});
}

CUresult fake_permission(void) {
    if (callback_depth > 0 && fake_has_fault("strict-callbacks")) {
        return CUDA_ERROR_NOT_PERMITTED;
    }
    return fake_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuInit(unsigned Flags) {
    static bool injected;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library =
        path && !injected && !fake_has_fault("no-injection") ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialise)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    injected = true;
    if (initialise) {
        initialise();
    }
    if (fake_has_fault("cupti-dies")) {
        call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &(CUpti_StateData){0});
        memset(fake_enabled, 0, sizeof fake_enabled);
    }
    return Flags                         ? CUDA_ERROR_INVALID_VALUE
           : fake_has_fault("no-device") ? CUDA_ERROR_NO_DEVICE
                                         : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, (size_t)len, "Fake GPU %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    *pctx = &primaries[dev];
    primaries[dev].holders++;
    return CUDA_SUCCESS;
}

/* The handle stays, and stands for a new context, as with a real driver. */
CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    fake_report_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &primaries[dev], NULL);
    fake_settle();
    primaries[dev].id += DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    return --primaries[dev].holders == 0 ? cuDevicePrimaryCtxReset(dev) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    stack[++depth] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    *pctx = stack[depth--];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = fake_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = fake_context() ? fake_context()->device : -1;
    return fake_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    *ctxId = ctx ? ctx->id : 0;
    return ctx ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
