/* Holds the GPU's summaries to the host's, bit for bit, on a real driver or the fake one.
 *
 *     digest_check CASES          seeded cases of every dtype, layout and precision, then large
 * ones digest_check --small CASES  without the large ones */
#include "core/memory.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "kernels/digest/cuda/group_memory.h"
#include "tests/cuda/stream.h"

#include <stdatomic.h>
#include <string.h>

enum { MIB = 1 << 20, MAX_DIMS = 4, MEMORY_BYTES = 40 * MIB, LARGE_TRIALS = 5 };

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

/* The layouts of real models, which have their own ways of loading: channels-last or transposed,
 * sometimes sliced, and heads that are taken out of a wider row. */
static void choose_aligned_layout(struct trial *trial) {
    static const int64_t widths[] = {9, 49, 196, 300, 784, 1100, 3136};
    int64_t sector = 32 / dtype_size(trial->tensor.dtype);
    int64_t matrices = 1 + pick(3), rows = sector * (1 + pick(3));
    int64_t width = widths[pick(COUNT_OF(widths))], pitch = rows + pick(2) * sector / 2;
    bool is_transposed = pick(4) > 0;
    trial->tensor.ndim = 3;
    trial->shape[0] = matrices;
    trial->strides[0] = width * pitch;
    trial->shape[is_transposed ? 1 : 2] = rows;
    trial->strides[is_transposed ? 1 : 2] = 1;
    trial->shape[is_transposed ? 2 : 1] = width;
    trial->strides[is_transposed ? 2 : 1] = pitch;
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

/* Runs of trials have the same options, so that they share launches. */
static void choose_trial(struct trial *trial, int64_t number) {
    struct tensor *tensor = &trial->tensor;
    *tensor = (struct tensor){.dtype = (enum dtype)(number % DTYPE_UNKNOWN),
                              .shape = trial->shape,
                              .strides = trial->strides};
    trial->offset = MEMORY_BYTES / 4 * (1 + 2 * pick(2));
    if (pick(3) == 0) {
        choose_aligned_layout(trial);
    } else {
        choose_layout(trial);
        tensor->negated = pick(8) == 0;
        tensor->conjugated = dtype_kind(tensor->dtype) == KIND_COMPLEX && pick(3) == 0;
        trial->offset += pick(2) * pick(64) * dtype_size(tensor->dtype);
    }
    if (number % 105 > 45) {
        return;
    }
    trial->options.hash = pick(10) ? HASH_MD5_TREE : HASH_MD5;
    trial->options.rounding = (enum rounding)pick(3);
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
    trial->shape[0] = GROUPS_PER_LAUNCH + 3;
    trial->shape[1] = MIB - 2;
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

static void start(struct trial *trial) {
    struct gpu_receiver receiver = {.deliver = deliver, .ticket = (uintptr_t)trial};
    trial->tensor.data = (const void *)(device_memory + (CUdeviceptr)trial->offset);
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

static int64_t add_large_trials(struct trial *trials) {
    choose_large_trial(&trials[0], FEWEST_GROUPS * GROUP_TILES, -1, ROUND_EXACT);
    choose_large_trial(&trials[1], FEWEST_GROUPS * GROUP_TILES, 0, ROUND_EXACT);
    choose_large_trial(&trials[2], FEWEST_GROUPS * GROUP_TILES, 7, ROUND_EXACT);
    choose_large_trial(&trials[3], (FEWEST_GROUPS + 1) * GROUP_TILES + 2, 5, ROUND_DECIMALS);
    choose_huge_trial(&trials[4]);
    return LARGE_TRIALS;
}

static int compare(int64_t count, bool with_large) {
    int64_t agreed = 0;
    struct trial *trials = allocate(count + LARGE_TRIALS, sizeof *trials);
    fill_memory();
    for (int64_t number = 0; number < count; number++) {
        choose_trial(&trials[number], number);
    }
    if (with_large) {
        count += add_large_trials(&trials[count]);
    }
    for (int64_t number = 0; number < count; number++) {
        start(&trials[number]);
    }
    gpu_launch();
    CHECK(cuStreamSynchronize(stream));
    gpu_drain();
    for (int64_t number = 0; number < count; number++) {
        agreed += agrees(&trials[number], number);
    }
    printf("%d of %d summaries agree\n", (int)agreed, (int)count);
    free(trials);
    return agreed == count ? 0 : 1;
}

int main(int argc, char **argv) {
    answer_help(argc, argv, "[--small] CASES");
    CHECK(argc < 2);
    stream = open_stream();
    return compare(strtoll(argv[argc - 1], NULL, 10), strcmp(argv[1], "--small") != 0);
}
