/* The body of the kernel that hashes and surveys tiles, one to a block. Compiles as CUDA C++, and
 * as C11 so that tests can run it on the host.
 *
 * A block is a pipeline of four warps, with a barrier after each step. Two warps load the next
 * piece of the tile into shared memory, in row-major order and rounded. Meanwhile one hashes the
 * piece before, a lane to a thread, and one surveys it, a bucket to a thread. So memory is read
 * once, and neither its latency nor the survey lengthens MD5's serial chain. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_TILES_H
#define OPSUM_KERNELS_DIGEST_CUDA_TILES_H

#include "kernels/digest/cuda/copy.h"
#include "kernels/digest/md5_steps.h"
#include "kernels/digest/totals.h"

#include <float.h>

enum {
    TILE_THREADS = 4 * TILE_LANES,
    LOADER_THREADS = 2 * TILE_LANES,
    PIECE_BLOCKS = 2,
    PIECE_BYTES = PIECE_BLOCKS * TILE_BLOCK_BYTES,
};

/* In host memory. */
struct gpu_result {
    uint32_t digests[TILE_DIGEST_BYTES / 4];
    struct totals totals;
    uint32_t done; /* set last */
};

struct tile_job {
    struct gpu_source source;
    enum rounding rounding; /* ROUND_EXACT unless the scalars are floats */
    int digits, hashed_size;
    double scale;
    int64_t first_tile;
    /* Blocks before `kept` leave their results in `digests` and `totals` for a second launch, in
     * which these are the source and `children`. The rest go to `results`. */
    int64_t kept;
    uint32_t *digests;
    struct totals *totals;
    const struct totals *children;
    struct gpu_result *results;
};

struct __attribute__((aligned(16))) chunk {
    uint32_t words[4];
};

struct piece {
    struct chunk scalars[PIECE_BYTES / sizeof(struct chunk)];
    uint64_t rounded[PIECE_BYTES / sizeof(uint64_t)];
};

struct tile_shared {
    struct piece pieces[2];
    struct moments buckets[SKETCH_BUCKETS];
};

struct tile_thread {
    int64_t block, first; /* the tile's first scalar */
    int role, lane;
    int count, piece_scalars, rows, blocks, pieces, steps;
    uint32_t md5[4];
    struct moments moments;
    double sketch;
};

enum { ROLE_HASH = 2, ROLE_SURVEY = 3 };

#ifdef __CUDACC__
__device__
#endif
    static const double tile_signs[SKETCH_SIGN_COUNT] = SKETCH_SIGNS;

DEVICE void tile_start(const struct tile_job *job, int64_t block, int thread,
                       struct tile_thread *self) {
    const uint32_t initial[4] = MD5_INITIAL_STATE;
    int tile_scalars = TILE_BYTES / job->hashed_size;
    self->block = block;
    self->first = (job->first_tile + block) * tile_scalars;
    /* Roles rotate, or the hashing warps of all blocks could land on one scheduler. */
    self->role = (thread / TILE_LANES + (int)(sketch_row(block).shuffle / 4)) % 4;
    self->lane = thread % TILE_LANES;
    int64_t left = job->source.scalar_count - self->first;
    self->count = left < tile_scalars ? (int)left : tile_scalars;
    self->piece_scalars = PIECE_BYTES / job->hashed_size;
    self->rows = (self->count * job->hashed_size + TILE_ROW_BYTES - 1) / TILE_ROW_BYTES;
    /* MD5 ends a message with at least three words. */
    self->blocks = (self->rows + 3 + 15) / 16;
    self->pieces = (self->blocks + PIECE_BLOCKS - 1) / PIECE_BLOCKS;
    self->steps = self->pieces + 3;
    DEVICE_UNROLLED for (int word = 0; word < 4; word++) { self->md5[word] = initial[word]; }
    self->moments = moments_empty();
    self->sketch = 0;
}

DEVICE int scalars_in_piece(const struct tile_thread *self, int piece) {
    int left = self->count - piece * self->piece_scalars;
    return left < 0 ? 0 : left < self->piece_scalars ? left : self->piece_scalars;
}

DEVICE double float_from_bits(enum dtype dtype, uint64_t bits) {
    return dtype == DTYPE_FLOAT32    ? float32_from_bits((uint32_t)bits)
           : dtype == DTYPE_BFLOAT16 ? float32_from_bits((uint32_t)bits << 16)
           : dtype == DTYPE_FLOAT16  ? float16_from_bits((uint32_t)bits)
           : dtype == DTYPE_FLOAT64  ? float64_from_bits(bits)
                                     : float8_from_bits(dtype, (uint32_t)bits);
}

DEVICE void load_piece(const struct tile_job *job, const struct tile_thread *self, int piece,
                       struct piece *to) {
    const struct gpu_source *source = &job->source;
    int loader = self->role * TILE_LANES + self->lane;
    int count = scalars_in_piece(self, piece), size = source->scalar_size;
    int64_t first = self->first + piece * self->piece_scalars;
    uint8_t *scalars = (uint8_t *)to->scalars;
    bool rounds = job->rounding != ROUND_EXACT;
    if (source->vectors && count * size == PIECE_BYTES && !rounds) {
        enum { CHUNKS = PIECE_BYTES / sizeof(struct chunk) / LOADER_THREADS };
        const struct chunk *from = (const struct chunk *)(source->data + first * size);
        struct chunk chunks[CHUNKS];
        DEVICE_UNROLLED for (int i = 0; i < CHUNKS; i++) {
            chunks[i] = from[i * LOADER_THREADS + loader];
        }
        DEVICE_UNROLLED for (int i = 0; i < CHUNKS; i++) {
            to->scalars[i * LOADER_THREADS + loader] = chunks[i];
        }
        return;
    }
    copy_scalars(source, first, count, loader, LOADER_THREADS, scalars);
    /* Each thread rounds the scalars that it copied itself. */
    for (int index = loader; rounds && index < count; index += LOADER_THREADS) {
        double value = float_from_bits(source->scalar, load_bits(scalars + index * size, size));
        to->rounded[index] = job->rounding == ROUND_DECIMALS ? round_decimals(value, job->scale)
                                                             : round_bits(value, job->digits);
    }
    int end = count * job->hashed_size;
    int padded = (end + TILE_ROW_BYTES - 1) / TILE_ROW_BYTES * TILE_ROW_BYTES;
    for (int byte = end + loader; byte < padded; byte += LOADER_THREADS) {
        (rounds ? (uint8_t *)to->rounded : scalars)[byte] = 0;
    }
}

DEVICE void hash_block(struct tile_thread *self, int block, const uint32_t *rows) {
    uint32_t words[16];
    DEVICE_UNROLLED for (int word = 0; word < 16; word++) {
        words[word] = rows[word * TILE_LANES + self->lane];
    }
    int filled = self->rows - block * 16;
    if (filled < 16) {
        DEVICE_UNROLLED for (int word = 0; word < 16; word++) {
            words[word] = word < filled ? words[word] : word == filled ? 0x80 : 0;
        }
        words[14] = block == self->blocks - 1 ? (uint32_t)self->rows * 32 : words[14];
    }
    uint32_t a = self->md5[0], b = self->md5[1], c = self->md5[2], d = self->md5[3];
#define X(round, a, b, c, d, word, constant, shift)                                                \
    (a) = round((a) + words[word] + (constant), b, c, d);                                          \
    (a) = (b) + MD5_ROTATE(a, shift);
    MD5_STEPS(X)
#undef X
    self->md5[0] += a;
    self->md5[1] += b;
    self->md5[2] += c;
    self->md5[3] += d;
}

DEVICE void hash_piece(const struct tile_job *job, struct tile_thread *self, int piece,
                       const struct piece *from) {
    const uint32_t *rows = job->rounding == ROUND_EXACT ? (const uint32_t *)from->scalars
                                                        : (const uint32_t *)from->rounded;
    int first = piece * PIECE_BLOCKS;
    DEVICE_NOT_UNROLLED for (int block = first;
                             block < first + PIECE_BLOCKS && block < self->blocks; block++) {
        hash_block(self, block, rows + (block - first) * (TILE_BLOCK_BYTES / 4));
    }
}

/* `narrow` promises that float32 holds every value of `dtype`. */
DEVICE void survey_rows(struct tile_thread *self, int piece, const void *scalars, enum dtype dtype,
                        bool narrow) {
    int count = scalars_in_piece(self, piece);
    int64_t row = (self->first + piece * self->piece_scalars) / SKETCH_BUCKETS;
    float min = INFINITY, max = -INFINITY;
    for (int start = 0; start < count; start += SKETCH_BUCKETS, row++) {
        struct sketch_row choice = sketch_row(row);
        int index = start + (self->lane ^ (int)choice.shuffle);
        if (index >= count) {
            continue;
        }
        double value = element_load(dtype, scalars, index);
        if (narrow && fabsf((float)value) <= FLT_MAX) {
            self->moments.sum += value;
            self->moments.squares = fma(value, value, self->moments.squares);
            min = fminf(min, (float)value);
            max = fmaxf(max, (float)value);
        } else {
            value = moments_add(&self->moments, value);
        }
        self->sketch = fma(tile_signs[choice.window + self->lane], value, self->sketch);
    }
    self->moments.min = fmin(self->moments.min, (double)min);
    self->moments.max = fmax(self->moments.max, (double)max);
}

DEVICE void survey_piece(const struct tile_job *job, struct tile_thread *self, int piece,
                         const struct piece *from) {
    if (job->children) {
        int64_t first = (self->first + piece * PIECE_BYTES) / TILE_DIGEST_BYTES;
        for (int child = 0; child < scalars_in_piece(self, piece) / TILE_DIGEST_BYTES; child++) {
            moments_merge(&self->moments, &job->children[first + child].moments);
            self->sketch += job->children[first + child].sketch[self->lane];
        }
    } else if (job->source.scalar == DTYPE_FLOAT32) {
        survey_rows(self, piece, from->scalars, DTYPE_FLOAT32, true);
    } else if (job->source.scalar == DTYPE_BFLOAT16) {
        survey_rows(self, piece, from->scalars, DTYPE_BFLOAT16, true);
    } else if (job->source.scalar == DTYPE_FLOAT16) {
        survey_rows(self, piece, from->scalars, DTYPE_FLOAT16, true);
    } else {
        survey_rows(self, piece, from->scalars, job->source.scalar, false);
    }
}

DEVICE void write_results(const struct tile_job *job, const struct tile_thread *self,
                          struct tile_shared *shared) {
    bool kept = self->block < job->kept;
    struct gpu_result *result = kept ? NULL : &job->results[self->block - job->kept];
    uint32_t *digests =
        kept ? job->digests + self->block * (TILE_DIGEST_BYTES / 4) : result->digests;
    struct totals *totals = kept ? &job->totals[self->block] : &result->totals;
    if (self->role == ROLE_HASH) {
        DEVICE_UNROLLED for (int word = 0; word < 4; word++) {
            digests[4 * self->lane + word] = self->md5[word];
        }
    } else {
        totals->sketch[self->lane] = self->sketch;
        if (self->lane == 0) {
            totals->moments = job->children ? self->moments : moments_fold(shared->buckets);
        }
    }
    if (!kept) {
        DEVICE_FENCE();
    }
}

/* Steps run from 0 to `self->steps`, which is the same for all threads of a block. */
DEVICE void tile_step(const struct tile_job *job, struct tile_thread *self,
                      struct tile_shared *shared, int step) {
    if (self->role < ROLE_HASH) {
        if (step < self->pieces) {
            load_piece(job, self, step, &shared->pieces[step % 2]);
        }
    } else if (step >= 1 && step <= self->pieces) {
        const struct piece *piece = &shared->pieces[(step - 1) % 2];
        if (self->role == ROLE_HASH) {
            hash_piece(job, self, step - 1, piece);
        } else {
            survey_piece(job, self, step - 1, piece);
        }
        if (self->role == ROLE_SURVEY && step == self->pieces) {
            shared->buckets[self->lane] = self->moments;
        }
    } else if (step == self->pieces + 1) {
        write_results(job, self, shared);
    } else if (step > 0 && self->role == ROLE_HASH && self->lane == 0 && self->block >= job->kept) {
        DEVICE_FENCE();
        DEVICE_SET_FLAG(&job->results[self->block - job->kept].done);
    }
}

#endif
