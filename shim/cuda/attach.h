/* Subscribes to CUPTI's callbacks when the driver starts, and hands each call to its hook. A static
 * runtime and cuGetProcAddress both bypass a preload, but not these. Hooks run on any thread. */
#ifndef OPSUM_SHIM_CUDA_ATTACH_H
#define OPSUM_SHIM_CUDA_ATTACH_H

#include <cupti.h>
#include <stdbool.h>

/* One call of the driver, on the thread that makes it. */
struct driver_call {
    const void *parameters; /* CUPTI's NAME_params */
    const char *symbol;     /* a launch's mangled name */
    CUcontext context;
    CUstream default_stream; /* what a null stream stands for in this variant of the call */
    bool succeeded;          /* on leaving */
    void *state;             /* kept from entering to leaving */
};

struct hook {
    CUpti_CallbackId id, per_thread_id; /* a list ends with an `id` of 0 */
    void (*enter)(struct driver_call *call);
    void (*leave)(struct driver_call *call);
};

/* A per-thread variant has the same parameters. */
#define ONLY(name) CUPTI_DRIVER_TRACE_CBID_##name, 0
#define WITH_PTSZ(name) CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_DRIVER_TRACE_CBID_##name##_ptsz
#define WITH_PTDS(name) CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_DRIVER_TRACE_CBID_##name##_ptds

extern const struct hook allocation_hooks[], graph_hooks[], launch_hooks[], transfer_hooks[];

/* Asks the driver, through the environment, to call the shim when it starts. */
void attach_prepare(void);
/* Leaves a notice if it will not. */
void attach_driver_loaded(void);
/* Once the driver has surely started: leaves a notice if it did not call after all. */
void attach_check(void);
/* Whether the hooks are being called. */
bool attach_is_listening(void);

#endif
