/* MD5 over 32 lanes, alone or with statistics between its steps. Each step waits for the one
 * before, so the statistics use pipes that would idle, and memory is read at an even rate. */
#include "kernels/digest/avx512/buckets.h"

enum { ROW = TILE_ROW_BYTES / sizeof(__m512i), PREFETCH_AHEAD = 4096 };

/* Statistics come after this many steps. A finer mix would outgrow the cache of decoded
 * instructions, which holds 1,500 on the first CPUs with AVX-512. */
enum { STEPS_A_TURN = 8, STEP_BYTES = TILE_BLOCK_BYTES / 64 };

/* The truth tables of the rounds' functions of d, b and c. */
enum { TABLE_MD5_F = 0xB8, TABLE_MD5_G = 0xCA, TABLE_MD5_H = 0x96, TABLE_MD5_I = 0x65 };

static const uint32_t constants[64] = {
#define X(round, a, b, c, d, word, k, shift) k,
    MD5_STEPS(X)
#undef X
};

static const uint8_t words[64] = {
#define X(round, a, b, c, d, word, k, shift) word,
    MD5_STEPS(X)
#undef X
};

/* Adds a step's word and constant to `a`. */
AVX512_INLINE __m512i begin_step(__m512i a, const uint8_t *block, const uint32_t *table, int step,
                                 int vector) {
    if (step < 64) {
        __m512i word = _mm512_loadu_si512(block + (words[step] * ROW + vector) * sizeof(__m512i));
        a = _mm512_add_epi32(_mm512_add_epi32(a, _mm512_set1_epi32((int)table[step])), word);
    }
    PIN_ZMM(a);
    return a;
}

AVX512_INLINE void add_turn(struct buckets *buckets, enum dtype dtype, const uint8_t *block,
                            int first_step, int64_t first_row) {
    int64_t row_bytes = buckets_row_bytes(dtype);
    int64_t first = first_step * STEP_BYTES / row_bytes;
    int64_t end = (first_step + STEPS_A_TURN) * STEP_BYTES / row_bytes;
    _Pragma("GCC unroll 1") for (int64_t row = first; row < end; row++) {
        buckets_add_row(buckets, dtype, block + row * row_bytes, first_row + row, false);
    }
}

/* With `buckets`, it adds the block's rows to them, the first as row `first_row`. A step's `d` is
 * the next one's `a`: beginning that step early lets the round's function overwrite `d`. */
AVX512_INLINE void compress_block(struct md5_lanes *lanes, const uint8_t *block,
                                  struct buckets *buckets, enum dtype dtype, int64_t first_row) {
    /* Hidden, or each constant would be rebuilt from an immediate on the busy vector pipes. */
    const uint32_t *table = constants;
    __asm__ volatile("" : "+r"(table));
    __m512i *state = (__m512i *)lanes->words;
    __m512i a[ROW], b[ROW], c[ROW], d[ROW];
    UNROLLED for (int v = 0; v < ROW; v++) {
        a[v] = begin_step(state[v], block, table, 0, v);
        b[v] = state[ROW + v];
        c[v] = state[2 * ROW + v];
        d[v] = state[3 * ROW + v];
    }
    int step = 0;
#define X(round, a, b, c, d, word, k, shift)                                                       \
    if (step * STEP_BYTES % 64 == 0) {                                                             \
        __builtin_prefetch(block + PREFETCH_AHEAD + step * STEP_BYTES);                            \
    }                                                                                              \
    UNROLLED for (int v = 0; v < ROW; v++) {                                                       \
        __m512i next = begin_step((d)[v], block, table, step + 1, v);                              \
        __m512i mixed = _mm512_ternarylogic_epi32((d)[v], (b)[v], (c)[v], TABLE_##round);          \
        mixed = _mm512_rol_epi32(_mm512_add_epi32((a)[v], mixed), shift);                          \
        (a)[v] = _mm512_add_epi32((b)[v], mixed);                                                  \
        (d)[v] = next;                                                                             \
        PIN_ZMM((a)[v]);                                                                           \
    }                                                                                              \
    if (buckets && step % STEPS_A_TURN == 0) {                                                     \
        add_turn(buckets, dtype, block, step, first_row);                                          \
    }                                                                                              \
    __asm__ volatile("" : : : "memory"); /* keeps the block's words out of the registers */        \
    step++;
    MD5_STEPS(X)
#undef X
    UNROLLED for (int v = 0; v < ROW; v++) {
        state[v] = _mm512_add_epi32(state[v], a[v]);
        state[ROW + v] = _mm512_add_epi32(state[ROW + v], b[v]);
        state[2 * ROW + v] = _mm512_add_epi32(state[2 * ROW + v], c[v]);
        state[3 * ROW + v] = _mm512_add_epi32(state[3 * ROW + v], d[v]);
    }
}

AVX512 void avx512_compress(struct md5_lanes *lanes, const uint8_t *blocks, int64_t count) {
    for (int64_t block = 0; block < count; block++) {
        compress_block(lanes, blocks + block * TILE_BLOCK_BYTES, NULL, DTYPE_FLOAT32, 0);
    }
}

AVX512_INLINE void compress_measuring(struct md5_lanes *lanes, enum dtype dtype,
                                      const uint8_t *scalars, int64_t count, int64_t first_row,
                                      struct totals *totals) {
    int64_t block_rows = TILE_BLOCK_BYTES / buckets_row_bytes(dtype);
    int64_t blocks = count / SKETCH_BUCKETS / block_rows;
    struct buckets buckets;
    buckets_clear(&buckets);
    for (int64_t block = 0; block < blocks; block++) {
        compress_block(lanes, scalars + block * TILE_BLOCK_BYTES, &buckets, dtype,
                       first_row + block * block_rows);
    }
    if (buckets_sum(buckets.squares) < INFINITY) {
        struct buckets started = buckets; /* a copy, so that the first stays in registers */
        avx512_finish_buckets(&started, dtype, scalars, blocks * block_rows, count, first_row,
                              totals);
    } else {
        avx512_statistics(dtype, scalars, count, first_row, totals);
    }
}

AVX512 void avx512_compress_with_statistics(struct md5_lanes *lanes, enum dtype dtype,
                                            const void *scalars, int64_t count, int64_t first_row,
                                            struct totals *totals) {
    if (dtype == DTYPE_FLOAT32) {
        compress_measuring(lanes, DTYPE_FLOAT32, scalars, count, first_row, totals);
    } else if (dtype == DTYPE_BFLOAT16) {
        compress_measuring(lanes, DTYPE_BFLOAT16, scalars, count, first_row, totals);
    } else {
        avx512_compress(lanes, scalars, count * dtype_size(dtype) / TILE_BLOCK_BYTES);
        avx512_statistics(dtype, scalars, count, first_row, totals);
    }
}
