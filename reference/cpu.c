#include "core/memory.h"
#include "reference/backend.h"
#include "reference/kernels/kernels.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* Less work than this is done sooner than a thread starts. */
enum { WORK_PER_SHARE = 100000 };

struct shared_batch {
    const struct kernel_spec *spec;
    const struct item_batch *batch;
    struct bounded_value *results;
    int64_t share;
    _Atomic int64_t next;
};

static void *evaluate_shares(void *argument) {
    struct shared_batch *shared = argument;
    const struct item_batch *batch = shared->batch;
    int64_t width = kernel_spec_width(shared->spec);
    for (int64_t from; (from = atomic_fetch_add(&shared->next, shared->share)) < batch->count;) {
        for (int64_t i = from; i < from + shared->share && i < batch->count; i++) {
            kernel_spec_evaluate(shared->spec, batch->items ? batch->items[i] : batch->first + i,
                                 shared->results + i * width);
        }
    }
    return NULL;
}

static int64_t core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                           : sysconf(_SC_NPROCESSORS_ONLN);
}

static bool evaluate(const struct backend *backend, const struct kernel_spec *spec,
                     const struct item_batch *batch, struct bounded_value *results) {
    (void)backend;
    if (batch->count == 0) {
        return true;
    }
    double shares = larger(1, smaller(batch->work / WORK_PER_SHARE, (double)batch->count));
    struct shared_batch shared = {spec, batch, results,
                                  (int64_t)ceil((double)batch->count / shares), 0};
    int64_t wanted = shares < 2 ? 0 : (int64_t)smaller(shares, (double)core_count()) - 1;
    pthread_t *threads = allocate(wanted > 0 ? wanted : 1, sizeof *threads);
    int64_t started = 0;
    while (started < wanted &&
           pthread_create(&threads[started], NULL, evaluate_shares, &shared) == 0) {
        started++;
    }
    evaluate_shares(&shared);
    while (started > 0) {
        pthread_join(threads[--started], NULL);
    }
    free(threads);
    return true;
}

const struct backend cpu_backend = {evaluate, 1e9, NULL};
