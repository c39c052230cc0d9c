#include "kernels/digest/cuda/pending.h"

#include "core/thread.h"
#include "kernels/digest/float_state.h"
#include "kernels/digest/scratch.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { NAP_NS = 200000, NAPS_BEFORE_SLEEP = 500 };

const char gpu_launch_failed[] = "the GPU digest could not be launched; has the device failed?";

/* A rank may wait minutes in a collective, while another saves or compiles; NCCL allows it ten. But
 * a job that ends, or drops a context, would not wait at all without opsum. */
static int running_patience_s = 600, ending_patience_s = 5;

/* `delivery` is taken first, and held while summaries are made, which `lock` is not. */
static pthread_mutex_t delivery = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t added = PTHREAD_COND_INITIALIZER;
static struct pending *waiting, **last = &waiting;
static bool watched;
static int64_t newest;
static _Atomic int64_t delivered, stalled_at = -1;

/* The digests of one context, or of all if it is NULL, that were added up to some moment. */
struct claim {
    CUcontext context;
    int64_t newest;
};

static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL); }

void gpu_set_patience(int seconds) { running_patience_s = ending_patience_s = seconds; }

static const struct gpu_result *results_of(const struct pending *pending) {
    return (const struct gpu_result *)loan_on_host(&pending->results);
}

static bool is_done(const struct pending *pending, const struct claim *unused) {
    (void)unused;
    int64_t count = pending_is_copy(pending) ? 1 : pending->groups + pending->tiles;
    for (int64_t index = 0; index < count; index++) {
        if (__atomic_load_n(&results_of(pending)[index].stamp, __ATOMIC_ACQUIRE) !=
            pending->stamp) {
            return false;
        }
    }
    return true;
}

static bool is_claimed(const struct pending *pending, const struct claim *claim) {
    return pending->number <= claim->newest &&
           (!claim->context || pending->context == claim->context);
}

static bool summarise_tiles(const struct pending *pending, struct summary *summary) {
    struct scratch *scratch = scratch_take();
    if (!scratch) {
        return false;
    }
    struct float_state job = float_state_reset();
    const struct gpu_result *results = results_of(pending);
    struct totals totals, group;
    totals_clear(&totals);
    totals_clear(&group);
    tree_start(&scratch->tree, digest_best_kernels());
    for (int64_t index = 0; index < pending->groups; index++, results++) {
        tree_add_group(&scratch->tree, (const uint8_t *)results->digests);
        totals_merge(&totals, &results->totals);
    }
    for (int64_t tile = 1; tile <= pending->tiles; tile++, results++) {
        tree_add(&scratch->tree, (const uint8_t *)results->digests);
        totals_merge(&group, &results->totals);
        if (tile % GROUP_TILES == 0 || tile == pending->tiles) {
            totals_merge(&totals, &group);
            totals_clear(&group);
        }
    }
    tree_finish(&scratch->tree, pending->hashed_size, summary->md5);
    totals_summarise(&totals, pending->scalar_count, summary);
    float_state_restore(job);
    scratch_give_back(scratch);
    return true;
}

static bool summarise(const struct pending *pending, struct summary *summary) {
    if (!pending_is_copy(pending)) {
        return summarise_tiles(pending, summary);
    }
    struct tensor copy = {.data = (const uint8_t *)results_of(pending) + COPY_OFFSET,
                          .dtype = pending->scalar,
                          .ndim = 1,
                          .shape = &pending->scalar_count};
    return digest_tensor(&copy, &pending->options, NULL, summary);
}

/* Unlinks those that `chosen` picks, and returns them in order. */
static struct pending *take(bool (*chosen)(const struct pending *, const struct claim *),
                            const struct claim *claim) {
    struct pending *taken = NULL, **end = &taken;
    pthread_mutex_lock(&lock);
    for (last = &waiting; *last;) {
        if (chosen(*last, claim)) {
            *end = *last;
            *last = (*end)->next;
            end = &(*end)->next;
        } else {
            last = &(*last)->next;
        }
    }
    *end = NULL;
    pthread_mutex_unlock(&lock);
    return taken;
}

static void return_memory(struct pending *pending) {
    arena_take_back(&pending->results);
    group_memory_release(pending->group_memory);
}

static void deliver_finished(void) {
    pthread_mutex_lock(&delivery);
    for (struct pending *pending = take(is_done, NULL), *next; pending; pending = next) {
        struct summary summary;
        bool made = summarise(pending, &summary);
        pending->receiver.deliver(&pending->receiver, made ? &summary : NULL,
                                  made ? NULL : "memory ran out");
        return_memory(pending);
        next = pending->next;
        free(pending);
        delivered++;
    }
    pthread_mutex_unlock(&delivery);
}

/* Lingers before it sleeps, so that a busy job does not pay for waking it. */
static void *watch(void *unused) {
    for (int idle = 0;; nap()) {
        pthread_mutex_lock(&lock);
        idle = waiting ? 0 : idle + 1;
        while (!waiting && idle > NAPS_BEFORE_SLEEP) {
            pthread_cond_wait(&added, &lock);
        }
        pthread_mutex_unlock(&lock);
        deliver_finished();
    }
    return unused;
}

void pending_add(struct pending *pending) {
    pthread_mutex_lock(&lock);
    pending->launched = true;
    pending->next = NULL;
    pending->number = ++newest;
    *last = pending;
    last = &pending->next;
    /* Without the thread, digests are delivered when memory runs short, and at the end. */
    watched = watched || start_quiet_thread(watch, "opsum-digests");
    pthread_cond_signal(&added);
    pthread_mutex_unlock(&lock);
}

void pending_abandon(struct pending *pending, const char *reason) {
    pending->receiver.deliver(&pending->receiver, NULL, reason);
    if (!pending->launched) {
        return_memory(pending);
    }
    free(pending);
}

/* Waits a little. False once `progress` has stood still for too long, or if nothing has been
 * delivered since an earlier wait gave up. */
static bool keep_waiting(struct patience *patience, int64_t progress, int seconds) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!patience->since_ms || progress != patience->progress) {
        *patience = (struct patience){progress, now_ms};
        return true;
    }
    if (stalled_at == delivered || now_ms - patience->since_ms > seconds * INT64_C(1000)) {
        stalled_at = delivered;
        return false;
    }
    nap();
    return true;
}

static CUresult query_stream(void *stream) { return cuda.cuStreamQuery(stream); }

const char *pending_wait_for_room(struct patience *patience,
                                  const struct context_state *context_state, CUstream stream) {
    deliver_finished();
    CUresult state = driver_task_run(
        &(struct driver_task){context_state->context, stream, query_stream, stream});
    if (state != CUDA_SUCCESS && state != CUDA_ERROR_NOT_READY) {
        return gpu_launch_failed;
    }
    if (!keep_waiting(patience, delivered, running_patience_s)) {
        return "the GPU stood still while opsum waited for room; raise OPSUM_CUDA_PATIENCE";
    }
    return NULL;
}

static int64_t count_waiting(const struct claim *claim) {
    int64_t count = 0;
    pthread_mutex_lock(&lock);
    for (const struct pending *pending = waiting; pending; pending = pending->next) {
        if (is_claimed(pending, claim)) {
            count++;
        }
    }
    pthread_mutex_unlock(&lock);
    return count;
}

/* Other threads may add digests for ever, even while the process exits. Those are not waited for.
 */
void pending_drain(CUcontext context) {
    pthread_mutex_lock(&lock);
    struct claim claim = {context, newest};
    pthread_mutex_unlock(&lock);
    struct patience patience = {0};
    int64_t left;
    do {
        deliver_finished();
        left = count_waiting(&claim);
    } while (left > 0 && keep_waiting(&patience, left, ending_patience_s));
    pthread_mutex_lock(&delivery);
    for (struct pending *pending = take(is_claimed, &claim), *next; pending; pending = next) {
        next = pending->next;
        pending_abandon(pending,
                        "the GPU never finished it; raise OPSUM_CUDA_PATIENCE to wait longer");
    }
    pthread_mutex_unlock(&delivery);
}
