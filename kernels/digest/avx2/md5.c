#include "kernels/digest/avx2/avx2.h"

typedef uint32_t words __attribute__((vector_size(32), aligned(1), may_alias));

/* Two vectors in flight fill the pipes and just fit the registers; four are slower. */
enum { ROW = TILE_ROW_BYTES / sizeof(words), IN_FLIGHT = 2, PREFETCH_AHEAD = 4096 };

/* Stops the compiler from reordering sums in a way that lengthens the chain between steps. */
#define PIN(value) __asm__ volatile("" : "+x"(value))

/* The last round's function is the complement of c ^ (~b & d), which takes an instruction less.
 * Subtracting that adds one too many, and the constant makes up for it. */
#undef MD5_I
#define MD5_I(sum, b, c, d) ((sum) - ((c) ^ (words)_mm256_andnot_si256((__m256i)(b), (__m256i)(d))))
enum { EXCESS_MD5_F = 0, EXCESS_MD5_G = 0, EXCESS_MD5_H = 0, EXCESS_MD5_I = 1 };

#define EIGHT(k) {k, k, k, k, k, k, k, k},
static const _Alignas(32) words constants[64] = {
#define X(round, a, b, c, d, word, k, shift) EIGHT((k)-EXCESS_##round)
    MD5_STEPS(X)
#undef X
};

/* Each shift is added as it is ready, since a CPU may run only one at a time. */
AVX2_INLINE words add_rotated(words sum, words value, int shift) {
    if (shift != 16) {
        sum += value << shift;
        PIN(sum);
        return sum + (value >> (32 - shift));
    }
    __m128i swap_halves = _mm_setr_epi8(2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13);
    return sum +
           (words)_mm256_shuffle_epi8((__m256i)value, _mm256_broadcastsi128_si256(swap_halves));
}

/* Half of the lanes of one block. Prefetches half a block at `upcoming`. */
AVX2_INLINE void compress_half(words *state, const words *block, const uint8_t *upcoming) {
    words a[IN_FLIGHT], b[IN_FLIGHT], c[IN_FLIGHT], d[IN_FLIGHT];
    UNROLLED for (int v = 0; v < IN_FLIGHT; v++) {
        a[v] = state[v];
        b[v] = state[ROW + v];
        c[v] = state[2 * ROW + v];
        d[v] = state[3 * ROW + v];
    }
    /* Hidden, or each constant would be rebuilt from an immediate on the busy vector pipes. */
    const words *table = constants;
    __asm__ volatile("" : "+r"(table));
    int step = 0;
#define X(round, a, b, c, d, word, k, shift)                                                       \
    if (step % 4 == 0) {                                                                           \
        __builtin_prefetch(upcoming + step * 16);                                                  \
    }                                                                                              \
    UNROLLED for (int v = 0; v < IN_FLIGHT; v++) {                                                 \
        words sum = (a)[v] + block[(word)*ROW + v] + table[step];                                  \
        PIN(sum);                                                                                  \
        (a)[v] = add_rotated((b)[v], round(sum, (b)[v], (c)[v], (d)[v]), shift);                   \
        PIN((a)[v]);                                                                               \
    }                                                                                              \
    step++;
    MD5_STEPS(X)
#undef X
    __asm__ volatile("" : : : "memory");
    UNROLLED for (int v = 0; v < IN_FLIGHT; v++) {
        state[v] += a[v];
        state[ROW + v] += b[v];
        state[2 * ROW + v] += c[v];
        state[3 * ROW + v] += d[v];
    }
}

AVX2 void avx2_compress(struct md5_lanes *lanes, const uint8_t *blocks, int64_t count) {
    for (int64_t half = 0; half < 2 * count; half++) {
        int64_t vector = half % 2 * IN_FLIGHT;
        compress_half((words *)lanes->words + vector,
                      (const words *)(blocks + half / 2 * TILE_BLOCK_BYTES) + vector,
                      blocks + half * (TILE_BLOCK_BYTES / 2) + PREFETCH_AHEAD);
    }
}
