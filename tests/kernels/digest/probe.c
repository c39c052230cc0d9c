/* Lets the tests call each path of the digest through ctypes. */
#include "kernels/digest/kept_tiles.h"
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

/* The paths that this CPU can run, the fastest first, and then NULL. */
EXPORT const struct digest_kernels *probe_path(int number) {
    const struct digest_kernels *kernels = digest_best_kernels();
    for (; kernels && number > 0; number--) {
        kernels = kernels->slower;
    }
    return kernels;
}

EXPORT bool probe_digest(const struct tensor *tensor, const struct digest_options *options,
                         int path, int threads, struct summary *summary) {
    struct digest_workers workers = {threads, run_on_threads};
    return digest_tensor_with(probe_path(path), tensor, options, &workers, summary->md5, summary);
}

EXPORT bool probe_alone(const struct tensor *tensor, const struct digest_options *options,
                        uint8_t md5[MD5_BYTES]) {
    return digest_alone(tensor, options, NULL, md5);
}

/* Hashes `before`, and then of `after` only the elements [first, end). */
EXPORT bool probe_kept_tiles(const struct tensor *before, const struct tensor *after,
                             const struct digest_options *options, int64_t first, int64_t end,
                             struct summary *summary) {
    struct digest_workers workers = {2, run_on_threads};
    struct kept_tiles *tiles = kept_tiles_new(before, options);
    bool done = tiles && kept_tiles_digest(tiles, before, options, &workers, summary);
    if (done) {
        kept_tiles_touch(tiles, first, end);
        done = kept_tiles_digest(tiles, after, options, &workers, summary);
    }
    kept_tiles_free(tiles);
    return done;
}

EXPORT bool probe_stream(const struct tensor *tensor, uint8_t *to) {
    return digest_stream(tensor, append, &to);
}

EXPORT double probe_distance(const struct summary *a, const struct summary *b) {
    return sketch_distance(a, b);
}
