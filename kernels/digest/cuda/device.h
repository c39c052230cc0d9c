/* What the kernels' bodies need from a GPU. The bodies compile as CUDA C++, and as C11 so that
 * tests can run them on the host, where one thread plays each thread of a block in turn. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_DEVICE_H
#define OPSUM_KERNELS_DIGEST_CUDA_DEVICE_H

#include "core/element.h"

#ifdef __CUDACC__

#include <cuda_fp16.h>

#define DEVICE static __device__ __forceinline__
#define DEVICE_VARIABLE static __device__
#define DEVICE_UNROLLED _Pragma("unroll")
#define DEVICE_NOT_UNROLLED _Pragma("unroll 1")

/* The lanes of a warp fill a table in shared memory, an entry each. */
#define FILL_BY_LANES(table, lane, entry_of)                                                       \
    __syncwarp();                                                                                  \
    (table)[lane] = entry_of(lane);                                                                \
    __syncwarp()

DEVICE uint32_t multiply_high(uint32_t a, uint32_t b) { return __umulhi(a, b); }

DEVICE bool all_lanes(bool condition) { return __all_sync(~0U, condition); }

DEVICE uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result;
    asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    return result;
}

DEVICE float float_from_half(uint16_t bits) { return __half2float(__ushort_as_half(bits)); }

/* One fence after a barrier orders the writes of the whole block. */
DEVICE void publish(uint64_t *flag, uint64_t value) {
    __threadfence_system();
    *(volatile uint64_t *)flag = value;
}

/* True for the last of `total` blocks, which then sees the others' writes. The counter is 0 before
 * the first and after the last. */
DEVICE bool arrive(uint32_t *counter, uint32_t total) {
    __threadfence();
    bool is_last = atomicInc(counter, total - 1) == total - 1;
    __threadfence();
    return is_last;
}

#else

#define DEVICE PORTABLE
#define DEVICE_VARIABLE static __attribute__((unused))
#define DEVICE_UNROLLED
#define DEVICE_NOT_UNROLLED

#define FILL_BY_LANES(table, lane, entry_of)                                                       \
    for (int other = 0; other < 32; other++) {                                                     \
        (table)[other] = entry_of(other);                                                          \
    }

DEVICE uint32_t multiply_high(uint32_t a, uint32_t b) { return (uint32_t)((uint64_t)a * b >> 32); }

DEVICE bool all_lanes(bool condition) { return condition; }

DEVICE uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) { return a * b + c; }

DEVICE float float_from_half(uint16_t bits) { return (float)float16_from_bits(bits); }

DEVICE void publish(uint64_t *flag, uint64_t value) {
    __atomic_store_n(flag, value, __ATOMIC_RELEASE);
}

DEVICE bool arrive(uint32_t *counter, uint32_t total) {
    *counter = (*counter + 1) % total;
    return *counter == 0;
}

#endif

DEVICE int at_most(int64_t value, int limit) { return value < limit ? (int)value : limit; }

#endif
