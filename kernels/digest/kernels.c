#include "kernels/digest/kernels.h"

#ifdef __x86_64__

#include "kernels/digest/avx2/avx2.h"

#include <cpuid.h>
#include <stdatomic.h>

static const struct digest_kernels avx2_kernels = {avx2_compress, avx2_statistics, avx2_round,
                                                   avx2_transpose};

static bool runs_avx2(void) {
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

const struct digest_kernels *digest_best_kernels(void) {
    static const struct digest_kernels *_Atomic best;
    if (!best) {
        best = runs_avx2() ? &avx2_kernels : &digest_portable_kernels;
    }
    return best;
}

#else

const struct digest_kernels *digest_best_kernels(void) { return &digest_portable_kernels; }

#endif
