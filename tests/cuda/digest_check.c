/* Holds the GPU's summaries to the host's, bit for bit, on a real driver or the fake one.
 *
 *     digest_check CASES        seeded cases of every dtype, layout and precision, then large ones
 *     digest_check --bench MIB  the digest's rate beside that of a copy on the device */
#include "core/memory.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "kernels/digest/md5_steps.h"
#include "tests/cuda/check.h"

#include <cuda.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum { MIB = 1 << 20, MAX_DIMS = 4, MEMORY_BYTES = 40 * MIB };

struct trial {
    struct tensor tensor;
    int64_t shape[MAX_DIMS], strides[MAX_DIMS], offset;
    struct digest_options options;
    struct summary found;
    atomic_bool delivered;
};

static uint8_t *host_memory;
static CUdeviceptr device_memory;
static CUstream stream;

static int64_t pick(int64_t limit) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)(state >> 33) % limit;
}

/* Any bits in the first half. In the second, ordinary numbers in every floating-point dtype. */
static void fill_memory(void) {
    host_memory = allocate(MEMORY_BYTES, 1);
    for (int64_t i = 0; i < MEMORY_BYTES; i++) {
        host_memory[i] =
            (uint8_t)(i < MEMORY_BYTES / 2 || i % 2 == 0 ? pick(256)
                                                         : 0x3E + pick(2) + 0x80 * pick(2));
    }
    CHECK(cuMemAlloc(&device_memory, MEMORY_BYTES));
    CHECK(cuMemcpyHtoDAsync(device_memory, host_memory, MEMORY_BYTES, stream));
}

static void choose_layout(struct trial *trial) {
    static const int64_t edges[] = {1024,  16384, 18048,      18176,
                                    18304, 20480, TILE_BYTES, 3 * TILE_BYTES};
    static const int64_t sizes[] = {0, 1, 2, 3, 7, 16, 33, 33, 100, 257};
    struct tensor *tensor = &trial->tensor;
    if (pick(3) == 0) {
        tensor->ndim = 1;
        trial->shape[0] =
            edges[pick(COUNT_OF(edges))] / (pick(2) ? 8 : dtype_size(tensor->dtype)) + pick(3) - 1;
        trial->strides[0] = 1;
        return;
    }
    do {
        tensor->ndim = (int)pick(MAX_DIMS + 1);
        int64_t stride = 1, rotation = pick(2) * pick(MAX_DIMS);
        for (int i = tensor->ndim - 1; i >= 0; i--) {
            int dim = (int)((i + rotation) % tensor->ndim);
            int64_t step = pick(4) ? 1 : pick(4) - 1;
            trial->shape[dim] = sizes[pick(COUNT_OF(sizes))];
            trial->strides[dim] = stride * step;
            stride *= trial->shape[dim] * (step == 2 ? 2 : 1);
        }
    } while (tensor_count(tensor) > 40000);
}

static void choose_trial(struct trial *trial, int64_t number) {
    struct tensor *tensor = &trial->tensor;
    *tensor = (struct tensor){.dtype = (enum dtype)(number % DTYPE_UNKNOWN),
                              .shape = trial->shape,
                              .strides = trial->strides};
    choose_layout(trial);
    tensor->negated = pick(8) == 0;
    tensor->conjugated = dtype_kind(tensor->dtype) == KIND_COMPLEX && pick(3) == 0;
    trial->offset =
        MEMORY_BYTES / 4 * (1 + 2 * pick(2)) + pick(2) * pick(64) * dtype_size(tensor->dtype);
    trial->options.hash = pick(10) ? HASH_MD5_TREE : HASH_MD5;
    trial->options.rounding = (enum rounding)(pick(2) * (1 + pick(2)));
    trial->options.digits = (int)(trial->options.rounding == ROUND_BITS ? 1 + pick(51) : pick(16));
}

/* Round the edges of the groups that are hashed on the device. */
static void choose_large_trial(struct trial *trial, int64_t tiles, int64_t extra,
                               enum rounding rounding) {
    trial->tensor = (struct tensor){.dtype = DTYPE_FLOAT32, .ndim = 1, .shape = trial->shape};
    trial->shape[0] = tiles * TILE_BYTES / (rounding ? 8 : 4) + extra;
    trial->offset = MEMORY_BYTES / 2;
    trial->options = (struct digest_options){HASH_MD5_TREE, rounding, 3};
}

/* More than one launch takes: rows that all lie on the same memory. */
static void choose_huge_trial(struct trial *trial) {
    trial->tensor = (struct tensor){
        .dtype = DTYPE_FLOAT64, .ndim = 2, .shape = trial->shape, .strides = trial->strides};
    trial->shape[0] = 67;
    trial->shape[1] = MIB - 1;
    trial->strides[1] = 1;
    trial->offset = MEMORY_BYTES / 2;
}

static void deliver(const struct gpu_receiver *receiver, const struct summary *summary,
                    const char *reason) {
    struct trial *trial = (struct trial *)receiver->ticket;
    if (!summary) {
        fprintf(stderr, "no digest: %s\n", reason);
        _Exit(1);
    }
    trial->found = *summary;
    trial->delivered = true;
}

static void start(struct trial *trial, CUdeviceptr memory) {
    struct gpu_receiver receiver = {deliver, (uintptr_t)trial};
    trial->tensor.data = (const void *)(memory + (CUdeviceptr)trial->offset);
    const char *refusal = gpu_digest(&trial->tensor, stream, &trial->options, receiver);
    if (refusal) {
        deliver(&receiver, NULL, refusal);
    }
}

static bool agrees(struct trial *trial, int64_t number) {
    struct summary expected;
    trial->tensor.data = host_memory + trial->offset;
    CHECK(!digest_tensor(&trial->tensor, &trial->options, NULL, &expected));
    bool same = trial->delivered && memcmp((const uint8_t *)&expected,
                                           (const uint8_t *)&trial->found, sizeof expected) == 0;
    if (!same) {
        printf("case %d differs: %d elements of %s; md5 %s; l2 %a, not %a\n", (int)number,
               (int)tensor_count(&trial->tensor), dtype_name(trial->tensor.dtype),
               memcmp(expected.md5, trial->found.md5, MD5_BYTES) ? "differs" : "agrees",
               trial->found.l2, expected.l2);
    }
    return same;
}

static int compare(int64_t small_count) {
    int64_t count = small_count + 4, agreed = 0;
    struct trial *trials = allocate(count, sizeof *trials);
    fill_memory();
    for (int64_t number = 0; number < small_count; number++) {
        choose_trial(&trials[number], number);
    }
    choose_large_trial(&trials[small_count], 2 * GROUP_TILES, -1, ROUND_EXACT);
    choose_large_trial(&trials[small_count + 1], 2 * GROUP_TILES, 0, ROUND_EXACT);
    choose_large_trial(&trials[small_count + 2], 3 * GROUP_TILES + 2, 5, ROUND_DECIMALS);
    choose_huge_trial(&trials[small_count + 3]);
    for (int64_t number = 0; number < count; number++) {
        start(&trials[number], device_memory);
    }
    CHECK(cuStreamSynchronize(stream));
    gpu_drain();
    for (int64_t number = 0; number < count; number++) {
        agreed += agrees(&trials[number], number);
    }
    printf("%d of %d summaries agree\n", (int)agreed, (int)count);
    free(trials);
    return agreed == count ? 0 : 1;
}

static double settled_time(void) {
    struct timespec time;
    CHECK(cuStreamSynchronize(stream));
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double best_rate(struct trial *trial, CUdeviceptr memory, int64_t size) {
    enum { ROUNDS = 5, CALLS = 8 };
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double started = settled_time();
        for (int call = 0; call < CALLS; call++) {
            if (trial) {
                start(trial, memory);
            } else {
                CHECK(cuMemcpyDtoDAsync(memory + (CUdeviceptr)size, memory, (size_t)size, stream));
            }
        }
        double rate = (double)size * CALLS / (settled_time() - started) / 1e9;
        best = rate > best ? rate : best;
        gpu_drain();
    }
    return best;
}

static int bench(int64_t largest) {
    CUdeviceptr memory;
    CHECK(cuMemAlloc(&memory, (size_t)(2 * largest)));
    CHECK(cuMemsetD32Async(memory, 0x3E803E80, (size_t)largest / 4, stream));
    printf("GB/s read %12s %12s %12s %12s %14s\n", "device copy", "float32", "bfloat16",
           "transposed", "float32 / copy");
    for (int64_t size = MIB; size <= largest; size *= 4) {
        struct trial trial = {.shape = {size / 4096, 1024}, .strides = {1, size / 4096}};
        trial.tensor = (struct tensor){.dtype = DTYPE_FLOAT32, .ndim = 2, .shape = trial.shape};
        double copy = best_rate(NULL, memory, size), plain = best_rate(&trial, memory, size);
        trial.tensor.strides = trial.strides;
        double transposed = best_rate(&trial, memory, size);
        trial.tensor = (struct tensor){.dtype = DTYPE_BFLOAT16, .ndim = 2, .shape = trial.shape};
        trial.shape[1] *= 2;
        printf("%5d MiB %12.1f %12.1f %12.1f %12.1f %14.2f\n", (int)(size / MIB), copy, plain,
               best_rate(&trial, memory, size), transposed, plain / copy);
    }
    return 0;
}

int main(int argc, char **argv) {
    CUcontext context;
    answer_help(argc, argv, "CASES | --small CASES | --bench MIB");
    CHECK(argc < 2);
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxPushCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    int64_t number = strtoll(argv[argc - 1], NULL, 10);
    return strcmp(argv[1], "--bench") == 0 ? bench(number * MIB) : compare(number);
}
