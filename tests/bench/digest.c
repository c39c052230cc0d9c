/* The digest's rate on one core, beside OpenSSL's MD5. The cases take turns, and each keeps its
 * best time, so that a noisy machine hits them alike. */
#include "core/memory.h"
#include "kernels/digest/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MIB = 1 << 20, LARGEST = 256 * MIB };

enum method { OPENSSL, HASH_ALONE, WHOLE, SLOWER_WHOLE, PORTABLE_WHOLE };
enum layout { ROW_MAJOR, TRANSPOSED, CHANNELS_LAST, BLOCKED, EXPANDED };

struct trial {
    const char *name;
    enum method method;
    enum dtype dtype;
    enum layout layout;
    struct digest_options options;
};

enum { BASELINE = 0, BEST = 2 };

static const struct trial trials[] = {
    [BASELINE] = {"OpenSSL MD5", OPENSSL, DTYPE_FLOAT32, ROW_MAJOR, {0}},
    {"md5-tree alone", HASH_ALONE, DTYPE_FLOAT32, ROW_MAJOR, {0}},
    [BEST] = {"with statistics and sketch", WHOLE, DTYPE_FLOAT32, ROW_MAJOR, {0}},
    {"  decimals=3", WHOLE, DTYPE_FLOAT32, ROW_MAJOR, {HASH_MD5_TREE, ROUND_DECIMALS, 3}},
    {"  bits=10", WHOLE, DTYPE_FLOAT32, ROW_MAJOR, {HASH_MD5_TREE, ROUND_BITS, 10}},
    {"  transposed", WHOLE, DTYPE_FLOAT32, TRANSPOSED, {0}},
    {"  channels-last", WHOLE, DTYPE_FLOAT32, CHANNELS_LAST, {0}},
    {"  nChw8c", WHOLE, DTYPE_FLOAT32, BLOCKED, {0}},
    {"  expanded", WHOLE, DTYPE_FLOAT32, EXPANDED, {0}},
    {"  bfloat16", WHOLE, DTYPE_BFLOAT16, ROW_MAJOR, {0}},
    {"  bfloat16 channels-last", WHOLE, DTYPE_BFLOAT16, CHANNELS_LAST, {0}},
    {"  bool", WHOLE, DTYPE_BOOL, ROW_MAJOR, {0}},
    {"  int64", WHOLE, DTYPE_INT64, ROW_MAJOR, {0}},
    {"  next slower path", SLOWER_WHOLE, DTYPE_FLOAT32, ROW_MAJOR, {0}},
    {"  portable path", PORTABLE_WHOLE, DTYPE_FLOAT32, ROW_MAJOR, {0}},
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static const struct digest_kernels *kernels_for(enum method method) {
    const struct digest_kernels *best = digest_best_kernels();
    if (method == SLOWER_WHOLE && best->slower) {
        return best->slower;
    }
    return method == PORTABLE_WHOLE ? &digest_portable_kernels : best;
}

/* A square matrix, or images of 64 channels of 64 x 64. */
static void lay_out(enum layout layout, int64_t count, int64_t shape[3], int64_t strides[3]) {
    enum { CHANNELS = 64, PIXELS = 64 * 64, IMAGE = CHANNELS * PIXELS };
    int64_t side = INT64_C(1) << __builtin_ctzll((uint64_t)count) / 2;
    const int64_t layouts[][2][3] = {
        [ROW_MAJOR] = {{1, 1, count}, {0, 0, 1}},
        [TRANSPOSED] = {{1, count / side, side}, {0, 1, count / side}},
        [CHANNELS_LAST] = {{count / IMAGE, CHANNELS, PIXELS}, {IMAGE, 1, CHANNELS}},
        [BLOCKED] = {{count / IMAGE, CHANNELS, PIXELS}, {IMAGE, 8 * PIXELS, 8}},
        [EXPANDED] = {{1, count / side, side}, {0, 1, 0}},
    };
    memcpy(shape, layouts[layout][0], sizeof layouts[layout][0]);
    memcpy(strides, layouts[layout][1], sizeof layouts[layout][1]);
}

static double seconds_for(const struct trial *trial, const void *data, int64_t size, int calls) {
    static const struct tensor_blocks eight_channels = {1, {8}, {1}};
    int64_t shape[3], strides[3];
    lay_out(trial->layout, size / dtype_size(trial->dtype), shape, strides);
    struct tensor tensor = {.data = data, .dtype = trial->dtype, .ndim = 3, .shape = shape};
    tensor.strides = strides;
    tensor.blocks = trial->layout == BLOCKED ? &eight_channels : NULL;
    const struct digest_kernels *kernels = kernels_for(trial->method);
    struct summary summary;
    struct summary *statistics = trial->method == HASH_ALONE ? NULL : &summary;
    double start = now();
    for (int call = 0; call < calls; call++) {
        if (trial->method == OPENSSL) {
            digest_md5(data, (size_t)size, summary.md5);
        } else if (!digest_tensor_with(kernels, &tensor, &trial->options, NULL, summary.md5,
                                       statistics)) {
            abort();
        }
    }
    return (now() - start) / calls;
}

static void measure(const void *data, int64_t size, int rounds, int calls, int64_t trial_count,
                    double *best) {
    for (int round = 0; round < rounds; round++) {
        for (int64_t trial = 0; trial < trial_count; trial++) {
            double seconds = seconds_for(&trials[trial], data, size, calls);
            best[trial] = round == 0 || seconds < best[trial] ? seconds : best[trial];
        }
    }
}

static void report_rates(const void *data, int64_t size, int rounds) {
    double best[COUNT_OF(trials)];
    measure(data, size, rounds, 1, COUNT_OF(trials), best);
    printf("\n%3d MiB %21s %7s %10s %8s\n", (int)(size / MIB), "", "GB/s", "x OpenSSL", "of best");
    for (int64_t trial = 0; trial < COUNT_OF(trials); trial++) {
        printf("%-29s %7.2f %10.1f %7.0f%%\n", trials[trial].name, (double)size / best[trial] / 1e9,
               best[BASELINE] / best[trial], 100 * best[BEST] / best[trial]);
    }
}

static void report_small_tensors(const void *data) {
    printf("%-20s %12s %12s\n", "float32, us a call", "OpenSSL MD5", "digest");
    for (int64_t size = 4; size <= 16384; size *= size < 256 ? 8 : 2) {
        double best[BEST + 1];
        measure(data, size, 20, 200, BEST + 1, best);
        printf("%8d bytes %18.2f %12.2f\n", (int)size, best[BASELINE] * 1e6, best[BEST] * 1e6);
    }
}

int main(void) {
    uint32_t *data = aligned_alloc(64, LARGEST);
    if (!data) {
        return 1;
    }
    /* Ordinary numbers, whether they are read as float32 or as bfloat16. */
    for (int64_t index = 0; index < LARGEST / 4; index++) {
        data[index] = ((uint32_t)index * 2654435761U & 0x81FF81FF) | 0x3E003E00;
    }
    printf("the fastest path here is %s\n", digest_best_kernels()->name);
    report_small_tensors(data);
    report_rates(data, MIB, 60);
    report_rates(data, LARGEST, 4);
    free(data);
    return 0;
}
