#include "shim/cuda/layer.h"

#include "core/cuda_driver.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "shim/cuda/allocations.h"
#include "shim/cuda/attach.h"
#include "shim/cuda/graphs.h"
#include "shim/cuda/ops.h"
#include "shim/cuda/redirect.h"
#include "shim/cuda/settings.h"
#include "shim/layer.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool used, inherited;

/* A job on a GPU has ops on the CPU too, so a diff would have enough to call two runs the same. */
static const char *note_refusal(const char *reason) {
    if (reason && reason != gpu_capturing) {
        char message[512];
        snprintf(message, sizeof message, "a GPU tensor has no digest: %s", reason);
        cuda_note_loss(message);
    }
    return reason;
}

/* Untyped bytes that are close may be floats that are far apart, so only their MD5 is kept. */
static void deliver(const struct gpu_receiver *receiver, const struct summary *summary,
                    const char *reason) {
    struct summary untyped = {.min = NAN, .max = NAN, .mean = NAN, .l2 = NAN};
    if (summary && receiver->md5_only) {
        memcpy(untyped.md5, summary->md5, MD5_BYTES);
        for (int bucket = 0; bucket < SKETCH_BUCKETS; bucket++) {
            untyped.sketch[bucket] = NAN;
        }
        summary = &untyped;
    }
    recorder.summarised(receiver->ticket, summary, note_refusal(reason));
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
    attach_check();
    if (cuda.cuDriverGetVersion(&version) == CUDA_SUCCESS) {
        snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
        recorder.meta("cuda.driver", text);
    }
    if (cuda.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS &&
        cuda.cuDeviceGetName(text, sizeof text, device) == CUDA_SUCCESS) {
        recorder.meta("cuda.device", text);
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
    struct gpu_receiver receiver = {deliver, ticket, untyped};
    const char *refusal = admit(operand);
    if (!refusal) {
        refusal = gpu_digest(&operand->tensor, operand->stream, options, receiver);
    }
    return note_refusal(refusal);
}

static const char *stream(const struct shim_operand *operand,
                          bool (*sink)(void *context, const void *bytes, int64_t size),
                          void *context) {
    const char *refusal = admit(operand);
    return refusal ? refusal : gpu_stream(&operand->tensor, operand->stream, sink, context);
}

static void written(const struct shim_operand *operand, bool holds_uninitialized) {
    if (inherited || !cuda_driver_open()) {
        return;
    }
    if (attach_is_listening()) {
        /* The driver's own ops have a layout, and look after their allocations themselves. */
        int64_t serial =
            operand->layout ? 0 : allocations_note_output(operand, holds_uninitialized);
        if (!holds_uninitialized) {
            graphs_note_output(operand, serial);
        }
    } else if (stream_is_capturing(operand->stream)) {
        recorder.notice(NOTICE_UNATTACHED, "the job captures CUDA graphs, whose replays cannot be "
                                           "seen while launches are not traced");
    }
}

static const struct device_class gpu = {
    .digest = digest, .launch = gpu_launch, .written = written, .stream = stream, .drain = drain};

static void after_fork(void) {
    inherited = used;
    allocations_forked();
    recorder.set_device(DEVICE_CUDA, &gpu);
}

void cuda_layer_start(void) {
    cuda_settings_read();
    if (cuda_settings.patience_s) {
        gpu_set_patience(cuda_settings.patience_s);
    }
    recorder.set_device(DEVICE_CUDA, &gpu);
    pthread_atfork(NULL, NULL, after_fork);
    attach_prepare();
}

void cuda_library_loaded(const struct library *library) {
    if (strncmp(library->name, "libcuda.so", strlen("libcuda.so")) == 0) {
        cuda_settings_report();
        attach_driver_loaded();
    }
    redirect_library(library);
}
