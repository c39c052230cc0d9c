/* The GPU digest's rate, beside that of a copy on the device. Each takes its turn on the same
 * memory, a launch to a tensor, and moves on through it so that the cache holds nothing. */
#include "core/memory.h"
#include "kernels/digest/cuda/gpu_digest.h"
#include "tests/cuda/stream.h"

#include <time.h>

enum { MIB = 1 << 20, ROUNDS = 3, CALLS = 8 };

/* Images of `channels` and `pixels`, channels-last; or flat, where those are 0. */
static const struct layout {
    const char *name;
    enum dtype dtype;
    int64_t channels, pixels;
} layouts[] = {
    {"float32", DTYPE_FLOAT32, 0, 0},
    {"bfloat16", DTYPE_BFLOAT16, 0, 0},
    {"uint8", DTYPE_UINT8, 0, 0},
    {"int64", DTYPE_INT64, 0, 0},
    {"float32, transposed", DTYPE_FLOAT32, 256, 1024},
    {"bfloat16, NHWC 112x112x64", DTYPE_BFLOAT16, 64, 112 * 112},
    {"bfloat16, NHWC 56x56x256", DTYPE_BFLOAT16, 256, 56 * 56},
    {"bfloat16, NHWC 28x28x512", DTYPE_BFLOAT16, 512, 28 * 28},
    {"bfloat16, NHWC 14x14x1024", DTYPE_BFLOAT16, 1024, 14 * 14},
    {"bfloat16, NHWC 7x7x2048", DTYPE_BFLOAT16, 2048, 7 * 7},
};

static CUstream stream;
static CUdeviceptr memory;
static int64_t memory_bytes;

static void check_delivery(const struct gpu_receiver *receiver, const struct summary *summary,
                           const char *reason) {
    (void)receiver;
    if (!summary) {
        fprintf(stderr, "no digest: %s\n", reason);
        _Exit(1);
    }
}

static double settled_time(void) {
    struct timespec time;
    CHECK(cuStreamSynchronize(stream));
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Returns how many bytes it reads, which is `size` or a little less. */
static int64_t queue_digest(const struct layout *layout, CUdeviceptr from, int64_t size) {
    int64_t count = size / dtype_size(layout->dtype), image = layout->channels * layout->pixels;
    const int64_t shape[] = {image ? count / image : count, layout->channels, layout->pixels};
    const int64_t strides[] = {image ? image : 1, 1, layout->channels};
    struct tensor tensor = {
        (const void *)from,   layout->dtype, image ? 3 : 1, shape, strides, NULL,
        .device = DEVICE_CUDA};
    const char *refusal = gpu_digest(&tensor, stream, &(struct digest_options){0},
                                     (struct gpu_receiver){.deliver = check_delivery});
    if (refusal) {
        check_delivery(NULL, NULL, refusal);
    }
    gpu_launch();
    return tensor_bytes(&tensor);
}

/* In GB/s read. Without a layout, of the copy. */
static double best_rate(const struct layout *layout, int64_t size) {
    static int64_t turn;
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double started = settled_time(), bytes = 0;
        for (int call = 0; call < CALLS; call++) {
            CUdeviceptr from = memory + (CUdeviceptr)(turn++ % (memory_bytes / size) * size);
            if (layout) {
                bytes += (double)queue_digest(layout, from, size);
            } else {
                CHECK(cuMemcpyDtoDAsync(from + memory_bytes, from, (size_t)size, stream));
                bytes += (double)size;
            }
        }
        double rate = bytes / (settled_time() - started) / 1e9;
        if (rate > best) {
            best = rate;
        }
        gpu_drain();
    }
    return best;
}

static void print_row(const struct layout *layout, double copy_rate) {
    double rate = 0;
    printf("%-26s", layout ? layout->name : "device copy");
    for (int64_t size = 4 * MIB; size <= memory_bytes; size *= 4) {
        rate = best_rate(layout, size);
        printf("%9.0f", rate);
    }
    printf("%11.2f\n", layout ? rate / copy_rate : 1);
}

/* Ordinary numbers in each floating-point dtype. */
static void fill_memory(void) {
    uint16_t *values = allocate(MIB, 1);
    for (uint32_t i = 0; i < MIB / sizeof *values; i++) {
        values[i] = (uint16_t)(0x3E00 | (i * 2654435761U >> 16 & 0x81FF));
    }
    CHECK(cuMemAlloc(&memory, (size_t)(2 * memory_bytes)));
    for (int64_t start = 0; start < memory_bytes; start += MIB) {
        CHECK(cuMemcpyHtoDAsync(memory + (CUdeviceptr)start, values, MIB, stream));
    }
    CHECK(cuStreamSynchronize(stream));
    free(values);
}

int main(int argc, char **argv) {
    answer_help(argc, argv, "MIB  (the largest tensor: 4, 16, 64, ...)");
    CHECK(argc < 2);
    memory_bytes = strtoll(argv[1], NULL, 10) * MIB;
    stream = open_stream();
    fill_memory();
    printf("%-26s", "GB/s read");
    for (int64_t size = 4; size * MIB <= memory_bytes; size *= 4) {
        printf("%5d MiB", (int)size);
    }
    printf("%11s\n", "over copy");
    double copy_rate = best_rate(NULL, memory_bytes);
    print_row(NULL, copy_rate);
    for (int64_t i = 0; i < COUNT_OF(layouts); i++) {
        print_row(&layouts[i], copy_rate);
    }
    return 0;
}
