#include "kernels/digest/canonical.h"
#include "kernels/digest/kernels.h"

const _Alignas(64) double sketch_signs[SKETCH_SIGN_COUNT] = SKETCH_SIGNS;

/* The compiler maps this on whatever vectors the baseline instruction set has. */
typedef uint32_t words __attribute__((vector_size(32), aligned(1), may_alias));
enum { VECTORS_PER_ROW = TILE_ROW_BYTES / sizeof(words) };

static void compress_vector(words *state, const words *block) {
    words a = state[0], b = state[VECTORS_PER_ROW];
    words c = state[2 * VECTORS_PER_ROW], d = state[3 * VECTORS_PER_ROW];
#define X(round, a, b, c, d, word, constant, shift)                                                \
    (a) = round((a) + block[(word)*VECTORS_PER_ROW] + (constant), b, c, d);                        \
    (a) = (b) + MD5_ROTATE(a, shift);
    MD5_STEPS(X)
#undef X
    state[0] += a;
    state[VECTORS_PER_ROW] += b;
    state[2 * VECTORS_PER_ROW] += c;
    state[3 * VECTORS_PER_ROW] += d;
}

static void compress(struct md5_lanes *lanes, const uint8_t *blocks, int64_t count) {
    for (int64_t block = 0; block < count; block++) {
        for (int vector = 0; vector < VECTORS_PER_ROW; vector++) {
            compress_vector((words *)lanes->words + vector,
                            (const words *)(blocks + block * TILE_BLOCK_BYTES) + vector);
        }
    }
}

static void statistics(enum dtype dtype, const void *scalars, int64_t count, int64_t first_row,
                       struct totals *totals) {
    struct moments buckets[SKETCH_BUCKETS];
    for (int bucket = 0; bucket < SKETCH_BUCKETS; bucket++) {
        buckets[bucket] = moments_empty();
        totals->sketch[bucket] = 0;
    }
    for (int64_t start = 0; start < count; start += SKETCH_BUCKETS) {
        struct sketch_row row = sketch_row(first_row + start / SKETCH_BUCKETS);
        for (uint32_t column = 0; column < SKETCH_BUCKETS && start + column < count; column++) {
            uint32_t bucket = column ^ row.shuffle;
            double value = element_load(dtype, scalars, start + column);
            totals->sketch[bucket] +=
                sketch_signs[row.window + bucket] * moments_add(&buckets[bucket], value);
        }
    }
    totals->moments = moments_fold(buckets);
}

static void round_scalars(enum dtype dtype, const void *scalars, int64_t count,
                          const struct digest_options *options, uint64_t *rounded) {
    double scale = power_of_ten(options->digits);
    for (int64_t index = 0; index < count; index++) {
        double value = element_load(dtype, scalars, index);
        rounded[index] = options->rounding == ROUND_DECIMALS ? round_decimals(value, scale)
                                                             : round_bits(value, options->digits);
    }
}

static inline __attribute__((always_inline)) void transpose_sized(struct transposition job,
                                                                  int64_t size) {
    enum { STRIP = 8 };
    for (int64_t first = 0; first < job.columns; first += STRIP) {
        int64_t end = first + STRIP < job.columns ? first + STRIP : job.columns;
        for (int64_t row = 0; row < job.rows; row++) {
            for (int64_t column = first; column < end; column++) {
                memcpy(job.to + row * job.row_bytes + column * size,
                       job.from + job.offsets[column] + row * size, (size_t)size);
            }
        }
    }
}

static void transpose(const struct transposition *job) {
    switch (job->element_size) {
    case 1:
        transpose_sized(*job, 1);
        break;
    case 2:
        transpose_sized(*job, 2);
        break;
    case 4:
        transpose_sized(*job, 4);
        break;
    case 8:
        transpose_sized(*job, 8);
        break;
    default:
        transpose_sized(*job, 16);
    }
}

const struct digest_kernels digest_portable_kernels = {.name = "portable",
                                                       .compress = compress,
                                                       .statistics = statistics,
                                                       .round = round_scalars,
                                                       .transpose = transpose};
