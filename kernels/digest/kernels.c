#include "kernels/digest/kernels.h"

#include <stdatomic.h>

#ifdef __x86_64__

#include "kernels/digest/avx512/avx512.h"

#include <cpuid.h>

static const struct digest_kernels avx2_kernels = {.name = "AVX2",
                                                   .compress = avx2_compress,
                                                   .statistics = avx2_statistics,
                                                   .round = avx2_round,
                                                   .transpose = avx2_transpose,
                                                   .slower = &digest_portable_kernels};

/* A transposition waits for memory, so wider vectors would gain it little. */
static const struct digest_kernels avx512_kernels = {.name = "AVX-512",
                                                     .compress = avx512_compress,
                                                     .statistics = avx512_statistics,
                                                     .compress_with_statistics =
                                                         avx512_compress_with_statistics,
                                                     .round = avx512_round,
                                                     .transpose = avx2_transpose,
                                                     .slower = &avx2_kernels};

static bool runs_avx2(void) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool runs_avx512(void) {
#ifndef __OPTIMIZE__
    return false; /* its unrolled loops would take 600 KB of the job's stack */
#endif
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

static const struct digest_kernels *choose_kernels(void) {
    __builtin_cpu_init();
    if (!runs_avx2()) {
        return &digest_portable_kernels;
    }
    return runs_avx512() ? &avx512_kernels : &avx2_kernels;
}

#else

static const struct digest_kernels *choose_kernels(void) { return &digest_portable_kernels; }

#endif

const struct digest_kernels *digest_best_kernels(void) {
    static const struct digest_kernels *_Atomic best;
    if (!best) {
        best = choose_kernels();
    }
    return best;
}
