/* How a GPU thread reads a tensor of any strides, and the body of the kernel that copies one into
 * row-major order. Compiles as CUDA C++, and as C11 so that tests can run it on the host. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_COPY_H
#define OPSUM_KERNELS_DIGEST_CUDA_COPY_H

#include "kernels/digest/canonical.h"

#ifdef __CUDACC__
#define DEVICE static __device__ __forceinline__
#define DEVICE_UNROLLED _Pragma("unroll")
#define DEVICE_NOT_UNROLLED _Pragma("unroll 1")
#define DEVICE_FENCE() __threadfence_system()
#define DEVICE_SET_FLAG(flag) (*(volatile uint32_t *)(flag) = 1)
#else
#define DEVICE PORTABLE
#define DEVICE_UNROLLED
#define DEVICE_NOT_UNROLLED
/* On the host one thread plays a whole block, so a release orders all its writes. */
#define DEVICE_FENCE() ((void)0)
#define DEVICE_SET_FLAG(flag) __atomic_store_n(flag, 1, __ATOMIC_RELEASE)
#endif

/* PyTorch's own kernels take no more axes. */
enum { GPU_MAX_AXES = 25, COPY_THREADS = 256, COPY_BLOCK_SCALARS = 16384, LOADS_IN_FLIGHT = 4 };

/* A tensor as scalars. A complex one has a last axis of two. */
struct gpu_source {
    const uint8_t *data;
    int64_t scalar_count;
    enum dtype scalar;
    int scalar_size, axis_count;
    bool negates[2]; /* even and odd scalars */
    bool vectors;    /* it is row-major as it stands, and aligned to 16 bytes */
    int64_t sizes[GPU_MAX_AXES], steps[GPU_MAX_AXES]; /* steps are in bytes */
};

struct copy_job {
    struct gpu_source source;
    int64_t first, count; /* scalars */
    uint8_t *to;
    uint32_t *done; /* unless NULL, set once the host can see the copy, which is a single block */
};

DEVICE int64_t source_offset(const struct gpu_source *source, int64_t index) {
    int64_t offset = 0;
    DEVICE_NOT_UNROLLED for (int axis = source->axis_count - 1; axis > 0; axis--) {
        int64_t size = source->sizes[axis];
        /* A 64-bit division costs several times as much. */
        int64_t outer = (index | size) >> 32 ? index / size : (uint32_t)index / (uint32_t)size;
        offset += (index - outer * size) * source->steps[axis];
        index = outer;
    }
    return offset + index * source->steps[0];
}

DEVICE uint64_t load_bits(const uint8_t *from, int size) {
    return size == 4   ? *(const uint32_t *)from
           : size == 2 ? *(const uint16_t *)from
           : size == 8 ? *(const uint64_t *)from
                       : *from;
}

DEVICE void store_bits(uint8_t *to, int size, uint64_t bits) {
    if (size == 4) {
        *(uint32_t *)to = (uint32_t)bits;
    } else if (size == 2) {
        *(uint16_t *)to = (uint16_t)bits;
    } else if (size == 8) {
        *(uint64_t *)to = bits;
    } else {
        *to = (uint8_t)bits;
    }
}

/* Of the `count` scalars from number `first`, copies `start` and every `stride`th after it. */
DEVICE void copy_scalars(const struct gpu_source *source, int64_t first, int count, int start,
                         int stride, uint8_t *to) {
    int size = source->scalar_size;
    for (; start < count; start += LOADS_IN_FLIGHT * stride) {
        uint64_t bits[LOADS_IN_FLIGHT] = {0};
        DEVICE_UNROLLED for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            int index = start + load * stride;
            if (index < count) {
                bits[load] = load_bits(source->data + source_offset(source, first + index), size);
            }
        }
        DEVICE_UNROLLED for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            int index = start + load * stride;
            if (index < count) {
                bool negates = source->negates[(first + index) & 1];
                store_bits(to + index * size, size,
                           negates ? negate_bits(source->scalar, bits[load]) : bits[load]);
            }
        }
    }
}

/* A block's threads run each step together, with a barrier after it. */
enum { COPY_STEPS = 2 };

DEVICE void copy_step(const struct copy_job *job, int64_t block, int thread, int step) {
    if (step == 0) {
        int64_t start = block * COPY_BLOCK_SCALARS;
        int64_t left = job->count - start;
        copy_scalars(&job->source, job->first + start,
                     left < COPY_BLOCK_SCALARS ? (int)left : (int)COPY_BLOCK_SCALARS, thread,
                     COPY_THREADS, job->to + start * job->source.scalar_size);
    }
    if (job->done) {
        DEVICE_FENCE();
        if (step == 1 && thread == 0) {
            DEVICE_SET_FLAG(job->done);
        }
    }
}

#endif
