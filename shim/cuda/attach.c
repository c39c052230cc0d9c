#include "shim/cuda/attach.h"

#include "core/debug.h"
#include "kernels/digest/cuda/driver_task.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "shim/cuda/allocations.h"
#include "shim/cuda/cupti_search.h"
#include "shim/cuda/interpose.h"
#include "shim/cuda/ops.h"
#include "shim/cuda/parameters.h"
#include "shim/cuda/settings.h"
#include "shim/support/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

enum attachment { ATTACHMENT_AWAITED, ATTACHMENT_MADE, ATTACHMENT_GIVEN_UP };

static const struct hook *hooks[CUPTI_DRIVER_TRACE_CBID_SIZE];
static _Atomic enum attachment attachment;
static bool wanted;
static char shim_path[PATH_MAX];

/* Under PyTorch only the launches go unlisted, and its tensors are still hashed. */
static void give_up(const char *reason) {
    char message[512], path[PATH_MAX];
    attachment = ATTACHMENT_GIVEN_UP;
    snprintf(message, sizeof message, "CUDA launches are not traced: %s", reason);
    DEBUG_LOG("attach", "%s", message);
    recorder.notice(find_loaded_library("libc10.so", path) ? NOTICE_INFO : NOTICE_UNATTACHED,
                    message);
}

void attach_prepare(void) {
    Dl_info shim;
    wanted = cuda_settings.launches != LAUNCHES_OFF && dladdr((void *)attach_prepare, &shim) &&
             realpath(shim.dli_fname, shim_path);
    if (wanted && !environment_get(INJECTION_VARIABLE)) {
        environment_set(INJECTION_VARIABLE, shim_path);
    }
    if (cuda_settings.launches == LAUNCHES_HELPER) {
        driver_task_prefer_helper();
    }
}

void attach_driver_loaded(void) {
    const char *injected = environment_get(INJECTION_VARIABLE);
    if (cuda_settings.launches == LAUNCHES_OFF) {
        give_up(LAUNCHES_VARIABLE " is off");
    } else if (!injected || strcmp(injected, shim_path) != 0) {
        give_up("another tool has changed " INJECTION_VARIABLE "; record without it");
    }
}

void attach_check(void) {
    if (attachment == ATTACHMENT_AWAITED) {
        give_up("the driver did not start opsum; does the job change " INJECTION_VARIABLE "?");
    }
}

bool attach_is_listening(void) { return attachment == ATTACHMENT_MADE; }

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource) {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        allocations_forget_context(resource->context);
        gpu_forget_context(resource->context);
        parameters_forget();
    } else if (id == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING) {
        stream_forget(resource->resourceHandle.stream);
    } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
        parameters_forget();
    }
}

static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const struct hook *hook = id < CUPTI_DRIVER_TRACE_CBID_SIZE ? hooks[id] : NULL;
    if (!hook || !cuda_driver_open()) {
        return;
    }
    struct driver_call call = {.parameters = data->functionParams,
                               .context = data->context,
                               .default_stream = id == hook->id ? NULL : CU_STREAM_PER_THREAD};
    if (data->callbackSite == CUPTI_API_ENTER) {
        /* Only for a launch is it valid. */
        call.symbol = strstr(data->functionName, "Kernel") ? data->symbolName : NULL;
        if (hook->enter) {
            hook->enter(&call);
        }
        *data->correlationData = (uintptr_t)call.state;
    } else if (hook->leave) {
        call.succeeded = *(const CUresult *)data->functionReturnValue == CUDA_SUCCESS;
        call.state = (void *)(uintptr_t)*data->correlationData;
        hook->leave(&call);
    }
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)unused;
    if (driver_task_is_running()) {
        return;
    }
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        on_driver_call(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
        give_up("CUPTI met a fatal error, and stopped; use one that matches the driver");
    }
    errno = saved_errno;
}

static CUptiResult subscribe(void *cupti) {
    static const struct hook *const lists[] = {allocation_hooks, graph_hooks, launch_hooks,
                                               transfer_hooks};
    __typeof__(cuptiSubscribe) *start = (__typeof__(start))dlsym(cupti, "cuptiSubscribe");
    __typeof__(cuptiEnableCallback) *enable =
        (__typeof__(enable))dlsym(cupti, "cuptiEnableCallback");
    CUpti_SubscriberHandle subscriber;
    CUptiResult result =
        start && enable ? start(&subscriber, on_callback, NULL) : CUPTI_ERROR_NOT_COMPATIBLE;
    if (result != CUPTI_SUCCESS) {
        return result;
    }
    /* An older CUPTI refuses the newer calls, which a job that uses it does not make. */
    for (size_t list = 0; list < sizeof lists / sizeof(const struct hook *); list++) {
        for (const struct hook *hook = lists[list]; hook->id; hook++) {
            hooks[hook->id] = hook;
            enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, hook->id);
            if (hook->per_thread_id) {
                hooks[hook->per_thread_id] = hook;
                enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, hook->per_thread_id);
            }
        }
    }
    enable(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    /* Every CUPTI has these, and nothing is safe without them. */
    static const struct {
        CUpti_CallbackDomain domain;
        CUpti_CallbackId id;
    } needed[] = {{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel},
                  {CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING},
                  {CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING},
                  {CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}};
    for (size_t i = 0; i < sizeof needed / sizeof *needed && result == CUPTI_SUCCESS; i++) {
        result = enable(1, subscriber, needed[i].domain, needed[i].id);
    }
    return result;
}

static void attach(void) {
    attachment = ATTACHMENT_MADE;
    void *cupti = cupti_open();
    CUptiResult result = cupti ? subscribe(cupti) : CUPTI_SUCCESS;
    char reason[128];
    if (!cupti) {
        give_up("libcupti was not found; install nvidia-cuda-cupti with pip, or add its folder to "
                "LD_LIBRARY_PATH");
    } else if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        give_up("a profiler or debugger holds CUPTI; record without it");
    } else if (result != CUPTI_SUCCESS) {
        snprintf(reason, sizeof reason, "CUPTI gave error %d; use one that matches the driver",
                 result);
        give_up(reason);
    } else if (!cuda_driver_open()) {
        give_up("the driver is older than CUDA 12; update it");
    } else {
        DEBUG_LOG("attach", "CUDA launches are traced, from %s",
                  cuda_settings.launches == LAUNCHES_HELPER ? "a helper thread" : "callbacks");
    }
    dlerror();
}

/* The driver calls this from within cuInit, in the library that the injection variable names. */
EXPORTED int InitializeInjection(void) {
    int saved_errno = errno;
    if (wanted) {
        wanted = false;
        attach();
    }
    errno = saved_errno;
    return 1;
}
