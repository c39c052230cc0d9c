/* Lets the tests call each path of the digest through ctypes. */
#include "kernels/digest/kernels.h"

#include <pthread.h>

#define EXPORT __attribute__((visibility("default")))

enum { MAX_THREADS = 8 };

struct errand {
    void (*task)(void *);
    void *argument;
};

static void *run_errand(void *argument) {
    struct errand *errand = argument;
    errand->task(errand->argument);
    return NULL;
}

static void run_on_threads(void (*task)(void *), void *argument, int count) {
    struct errand errand = {task, argument};
    pthread_t threads[MAX_THREADS];
    int started = 0;
    while (started < count - 1 && started < MAX_THREADS &&
           pthread_create(&threads[started], NULL, run_errand, &errand) == 0) {
        started++;
    }
    task(argument);
    while (started > 0) {
        pthread_join(threads[--started], NULL);
    }
}

static bool append(void *context, const void *bytes, int64_t size) {
    uint8_t **end = context;
    memcpy(*end, bytes, (size_t)size);
    *end += size;
    return true;
}

EXPORT int probe_dtype(const char *name) { return dtype_from_name(name); }

EXPORT bool probe_digest(const struct tensor *tensor, const struct digest_options *options,
                         bool portable, int threads, struct summary *summary) {
    struct digest_workers workers = {threads, run_on_threads};
    return digest_tensor_with(portable ? &digest_portable_kernels : digest_best_kernels(), tensor,
                              options, &workers, summary);
}

EXPORT bool probe_stream(const struct tensor *tensor, uint8_t *to) {
    return digest_stream(tensor, append, &to);
}

EXPORT double probe_distance(const struct summary *a, const struct summary *b) {
    return sketch_distance(a, b);
}
