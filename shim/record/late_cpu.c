#include "shim/record/late_cpu.h"

#include "core/thread.h"
#include "shim/layer.h"
#include "shim/record/log_writer.h"
#include "shim/support/environment.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { DELAY_MS = 20 };

struct request {
    struct request *next;
    uint64_t ticket;
    struct tensor tensor;
    bool known;
    struct summary summary;
    int64_t dims[];
};

static _Thread_local struct request *asked;
static struct request *_Atomic finished;
static _Atomic bool has_courier;

static const char *digest(const struct shim_operand *operand, const struct digest_options *options,
                          uint64_t ticket) {
    (void)options;
    struct request *request = malloc(sizeof *request + tensor_dims_bytes(&operand->tensor));
    if (!request) {
        return "memory ran out";
    }
    request->next = asked;
    request->ticket = ticket;
    request->tensor = tensor_with_own_dims(&operand->tensor, request->dims);
    asked = request;
    return NULL;
}

/* The newest first. */
static void deliver_finished(void) {
    struct request *request = atomic_exchange(&finished, NULL);
    for (struct request *next; request; request = next) {
        next = request->next;
        recorder.summarised(request->ticket, request->known ? &request->summary : NULL,
                            "memory ran out");
        free(request);
    }
}

static void *keep_delivering(void *unused) {
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = DELAY_MS * NS_PER_MS}, NULL);
        deliver_finished();
    }
    return unused;
}

static void launch(void) {
    for (struct request *request; (request = asked);) {
        asked = request->next;
        request->known =
            digest_tensor(&request->tensor, &recording->options.digest, NULL, &request->summary);
        request->next = finished;
        while (!atomic_compare_exchange_weak(&finished, &request->next, request)) {
        }
        if (!atomic_exchange(&has_courier, true)) {
            start_quiet_thread(keep_delivering, "opsum-digests");
        }
    }
}

void late_cpu_start(void) {
    static const struct device_class late_cpu = {
        .digest = digest, .launch = launch, .drain = log_await_late};
    if (environment_get("OPSUM_TEST_LATE_DIGESTS")) {
        finished = NULL;
        has_courier = false;
        recorder.set_device(DEVICE_CPU, &late_cpu);
    }
}
