#include "shim/cuda/layer.h"

#include "core/cuda_driver.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "shim/cuda/attach.h"
#include "shim/cuda/redirect.h"
#include "shim/layer.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool used, inherited;

static void deliver(const struct gpu_receiver *receiver, const struct summary *summary,
                    const char *reason) {
    centre.summarised(receiver->ticket, summary, reason);
}

/* Bytes that are close may be floats that are far apart, so their distance is left unknown. */
static void deliver_untyped(const struct gpu_receiver *receiver, const struct summary *summary,
                            const char *reason) {
    struct summary blind;
    if (summary) {
        blind = *summary;
        for (int bucket = 0; bucket < SKETCH_BUCKETS; bucket++) {
            blind.sketch[bucket] = NAN;
        }
    }
    centre.summarised(receiver->ticket, summary ? &blind : NULL, reason);
}

static void drain(void) {
    if (used && !inherited) {
        gpu_drain();
    }
}

static void note_first_use(int ordinal) {
    CUdevice device;
    char text[128];
    int version;
    /* Later than the runtime's own handler, so it runs before the contexts are torn down. */
    atexit(drain);
    if (cuda.cuDriverGetVersion(&version) == CUDA_SUCCESS) {
        snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
        centre.meta("cuda.driver", text);
    }
    if (cuda.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS &&
        cuda.cuDeviceGetName(text, sizeof text, device) == CUDA_SUCCESS) {
        centre.meta("cuda.device", text);
    }
}

static const char *admit(const struct shim_operand *operand) {
    if (inherited) {
        return "CUDA does not work after a fork";
    }
    if (!used && cuda_driver_open() && !atomic_exchange(&used, true)) {
        note_first_use(operand->tensor.device_index);
    }
    return NULL;
}

static const char *digest(const struct shim_operand *operand, const struct digest_options *options,
                          uint64_t ticket) {
    bool untyped = operand->tensor.dtype == DTYPE_UINT8 && operand->layout;
    struct gpu_receiver receiver = {untyped ? deliver_untyped : deliver, ticket};
    const char *refusal = admit(operand);
    return refusal ? refusal : gpu_digest(&operand->tensor, operand->stream, options, receiver);
}

static const char *stream(const struct shim_operand *operand,
                          bool (*sink)(void *context, const void *bytes, int64_t size),
                          void *context) {
    const char *refusal = admit(operand);
    return refusal ? refusal : gpu_stream(&operand->tensor, operand->stream, sink, context);
}

static const struct device_class gpu = {digest, stream, drain};

static void after_fork(void) {
    inherited = used;
    centre.set_device(DEVICE_CUDA, &gpu);
}

void cuda_layer_start(void) {
    centre.set_device(DEVICE_CUDA, &gpu);
    pthread_atfork(NULL, NULL, after_fork);
    attach_prepare();
}

void cuda_library_loaded(const struct library *library) {
    if (strncmp(library->name, "libcuda.so", strlen("libcuda.so")) == 0) {
        attach_driver_loaded();
    }
    redirect_library(library);
}
