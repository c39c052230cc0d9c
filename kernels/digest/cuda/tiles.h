/* The body of the kernel that digests tiles, one to a block, for all the tensors of a job.
 *
 * A block is a pipeline, with a barrier after each step. Some warps load the next piece of the tile
 * into shared memory, in row-major order. Meanwhile one warp hashes the piece before, a lane to a
 * thread, and one sums it, a bucket to a thread. So memory is read once, and neither its latency
 * nor the sums lengthen MD5's serial chain. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_TILES_H
#define OPSUM_KERNELS_DIGEST_CUDA_TILES_H

#include "kernels/digest/cuda/load.h"
#include "kernels/digest/cuda/statistics.h"

enum role { ROLE_HASH, ROLE_SUM, ROLE_LOAD };

/* The steps after the last piece. */
enum { FOLD_STEPS = 5, WRITE_STEP = FOLD_STEPS + 1, FINISH_STEP = WRITE_STEP + 1 };

DEVICE_VARIABLE uint32_t group_arrivals[GROUP_COUNTERS];

/* The padding puts the lanes' buckets in different banks. */
struct bucket {
    struct moments moments;
    double padding;
};

struct tile_shared {
    __attribute__((aligned(16))) struct row_choice rows[SQUARE_ROWS];
    struct bucket buckets[SKETCH_BUCKETS];
    bool ends_group;
};

/* What a block works on. All its threads hold the same. */
struct tile {
    const struct tile_job *job;
    const struct tile_task *task;
    int block;     /* within the task */
    bool is_group; /* the digests of a group's tiles, rather than the tensor's scalars */
    int64_t first;
    int count, hashed_size, piece_bytes, piece_scalars, pieces, steps;
    struct tile_shared *shared;
    /* Two pieces of the bytes that are hashed. Where those are not what is summed, as for rounded
     * scalars and for a group, two pieces of that follow. */
    uint8_t *buffer;
};

struct tile_thread {
    enum role role;
    int lane, loader, loaders;
    uint32_t md5[4];
    double sketch;
};

DEVICE void divide_tile(struct tile *tile, int count, int hashed_size, int piece_bytes) {
    tile->count = count;
    tile->hashed_size = hashed_size;
    tile->piece_bytes = piece_bytes;
    tile->piece_scalars = piece_bytes / hashed_size;
    tile->pieces = (count + tile->piece_scalars - 1) / tile->piece_scalars;
    tile->steps = tile->pieces + FINISH_STEP + 1;
}

DEVICE int task_of_block(const struct tile_job *job, int block) {
    int task = 0;
    for (int end = job->task_count; end - task > 1;) {
        int middle = (task + end) / 2;
        if (job->tasks[middle].first_block <= block) {
            task = middle;
        } else {
            end = middle;
        }
    }
    return task;
}

DEVICE struct tile start_tile(const struct tile_job *job, int task, int block,
                              struct tile_shared *shared, uint8_t *buffer) {
    struct tile tile;
    tile.job = job;
    tile.task = &job->tasks[task];
    tile.block = block - tile.task->first_block;
    tile.is_group = false;
    tile.shared = shared;
    tile.buffer = buffer;
    int hashed_size = tile.task->rounds ? 8 : tile.task->source.scalar_size;
    int tile_scalars = TILE_BYTES / hashed_size;
    tile.first = (tile.task->first_tile + tile.block) * tile_scalars;
    divide_tile(&tile, at_most(tile.task->source.scalar_count - tile.first, tile_scalars),
                hashed_size, tile.task->piece_bytes);
    return tile;
}

DEVICE bool stays_on_device(const struct tile *tile) {
    return !tile->is_group && tile->block < tile->task->groups * GROUP_TILES;
}

DEVICE int group_number(const struct tile *tile) {
    return tile->task->first_group + tile->block / GROUP_TILES;
}

DEVICE struct gpu_result *result_of(const struct tile *tile) {
    int groups = tile->task->groups;
    return tile->task->results +
           (tile->is_group ? tile->block / GROUP_TILES : tile->block - groups * (GROUP_TILES - 1));
}

/* After a tile's last step: whether the block goes on to its group. */
DEVICE bool turn_to_group(struct tile *tile) {
    if (!stays_on_device(tile) || !tile->shared->ends_group) {
        return false;
    }
    tile->is_group = true;
    divide_tile(tile, GROUP_TILES, TILE_DIGEST_BYTES, SMALLEST_PIECE_BYTES / 2);
    return true;
}

/* `rotation` moves the roles among a block's warps, and so among the warp schedulers. */
DEVICE void assign_role(struct tile_thread *self, int thread, int threads, int rotation) {
    int place = (thread + rotation * TILE_LANES) & (threads - 1);
    int warp = place / TILE_LANES;
    self->role = warp < ROLE_LOAD ? (enum role)warp : ROLE_LOAD;
    self->lane = thread % TILE_LANES;
    self->loader = place - ROLE_LOAD * TILE_LANES;
    self->loaders = threads - ROLE_LOAD * TILE_LANES;
}

DEVICE int scalars_in_piece(const struct tile *tile, int piece) {
    return at_most(tile->count - piece * tile->piece_scalars, tile->piece_scalars);
}

DEVICE int hashed_offset(const struct tile *tile, int piece) {
    return (piece & 1) * tile->piece_bytes;
}

DEVICE int summed_offset(const struct tile *tile, int piece) {
    bool is_apart = tile->is_group || tile->task->rounds;
    return hashed_offset(tile, piece) + (is_apart ? 2 * tile->piece_bytes : 0);
}

DEVICE void load_group_piece(const struct tile *tile, const struct tile_thread *self, int piece) {
    enum {
        TILES = SMALLEST_PIECE_BYTES / 2 / TILE_DIGEST_BYTES,
        DIGEST_CHUNKS = TILES * TILE_LANES,
        CHUNKS = DIGEST_CHUNKS + TILES * sizeof(struct totals) / CHUNK_BYTES,
    };
    const struct gpu_group *group = &tile->job->groups[group_number(tile)];
    const struct chunk *digests = (const struct chunk *)group->digests + piece * DIGEST_CHUNKS;
    const struct chunk *totals = (const struct chunk *)&group->totals[piece * TILES];
    struct chunk loaded[LOADS_IN_FLIGHT] = {{{0}}};
    DEVICE_UNROLLED for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
        int index = self->loader + i * self->loaders;
        if (index < CHUNKS) {
            loaded[i] = index < DIGEST_CHUNKS ? digests[index] : totals[index - DIGEST_CHUNKS];
        }
    }
    DEVICE_UNROLLED for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
        int index = self->loader + i * self->loaders;
        int start = index < DIGEST_CHUNKS
                        ? hashed_offset(tile, piece)
                        : summed_offset(tile, piece) - DIGEST_CHUNKS * CHUNK_BYTES;
        if (index < CHUNKS) {
            *(struct chunk *)(tile->buffer + start + index * CHUNK_BYTES) = loaded[i];
        }
    }
}

/* Such a task loads scalar by scalar, so each thread rounds those that it loaded itself. */
DEVICE void round_piece(const struct tile_job *job, const struct load *load, uint64_t *rounded) {
    for (int index = load->member; index < load->count; index += load->team) {
        double value = element_load((enum dtype)load->source->scalar, load->to, index);
        rounded[index] = job->rounding == ROUND_DECIMALS ? round_decimals(value, job->scale)
                                                         : round_bits(value, job->digits);
    }
}

DEVICE void load_piece(const struct tile *tile, const struct tile_thread *self, int piece) {
    const struct gpu_source *source = &tile->task->source;
    struct load load = {source,
                        &tile->job->axes[source->first_axis],
                        tile->first + piece * tile->piece_scalars,
                        scalars_in_piece(tile, piece),
                        self->loader,
                        self->loaders,
                        tile->buffer + summed_offset(tile, piece)};
    uint8_t *hashed = tile->buffer + hashed_offset(tile, piece);
    load_range(&load);
    if (tile->task->rounds) {
        round_piece(tile->job, &load, (uint64_t *)hashed);
    }
    int end = load.count * tile->hashed_size;
    int padded = (end + TILE_ROW_BYTES - 1) / TILE_ROW_BYTES * TILE_ROW_BYTES;
    for (int byte = end + self->loader; byte < padded; byte += self->loaders) {
        hashed[byte] = 0;
    }
}

DEVICE void load_step(const struct tile *tile, const struct tile_thread *self, int step) {
    if (step < tile->pieces && tile->is_group) {
        load_group_piece(tile, self, step);
    } else if (step < tile->pieces) {
        load_piece(tile, self, step);
    }
}

/* The product with `one` keeps the constant's addition off the chain, which then has three
 * instructions a step and not four. */
DEVICE void compress(uint32_t md5[4], const uint32_t words[16], uint32_t one) {
    uint32_t a = md5[0], b = md5[1], c = md5[2], d = md5[3];
#define X(round, a, b, c, d, word, constant, shift)                                                \
    (a) = round((a) + multiply_add(words[word], one, constant), b, c, d);                          \
    (a) = (b) + MD5_ROTATE(a, shift);
    MD5_STEPS(X)
#undef X
    md5[0] += a;
    md5[1] += b;
    md5[2] += c;
    md5[3] += d;
}

DEVICE void hash_piece(const struct tile *tile, struct tile_thread *self, int piece) {
    const uint32_t *column =
        (const uint32_t *)(tile->buffer + hashed_offset(tile, piece)) + self->lane;
    int rows =
        (scalars_in_piece(tile, piece) * tile->hashed_size + TILE_ROW_BYTES - 1) / TILE_ROW_BYTES;
    int rows_before = piece * (tile->piece_bytes / TILE_ROW_BYTES);
    /* MD5 ends a message with at least three words. */
    int blocks = piece == tile->pieces - 1 ? (rows + 3 + 15) / 16 : rows / 16;
    DEVICE_NOT_UNROLLED for (int block = 0; block < blocks; block++) {
        uint32_t words[16];
        int filled = rows - block * 16;
        if (filled >= 16) {
            DEVICE_UNROLLED for (int word = 0; word < 16; word++) {
                words[word] = column[(block * 16 + word) * TILE_LANES];
            }
        } else {
            DEVICE_UNROLLED for (int word = 0; word < 16; word++) {
                uint32_t padding = word == filled ? 0x80 : 0;
                words[word] = word < filled ? column[(block * 16 + word) * TILE_LANES] : padding;
            }
            if (block == blocks - 1) {
                words[14] = (uint32_t)(rows_before + rows) * 32;
            }
        }
        compress(self->md5, words, tile->job->one);
    }
}

DEVICE void send_piece(const struct tile *tile, const struct tile_thread *self, int piece) {
    const struct chunk *from = (const struct chunk *)(tile->buffer + hashed_offset(tile, piece));
    struct chunk *to =
        (struct chunk *)((uint8_t *)tile->task->results + COPY_OFFSET + piece * tile->piece_bytes);
    int bytes = scalars_in_piece(tile, piece) * tile->hashed_size;
    for (int index = self->lane; index * CHUNK_BYTES < bytes; index += TILE_LANES) {
        to[index] = from[index];
    }
}

DEVICE void hash_step(const struct tile *tile, struct tile_thread *self, int step) {
    const uint32_t initial[4] = MD5_INITIAL_STATE;
    bool copies = tile->task->kind == TASK_COPY;
    if (step == 0) {
        DEVICE_UNROLLED for (int word = 0; word < 4; word++) { self->md5[word] = initial[word]; }
    } else if (step <= tile->pieces && copies) {
        send_piece(tile, self, step - 1);
    } else if (step <= tile->pieces) {
        hash_piece(tile, self, step - 1);
    } else if (step == tile->pieces + 1 && !copies) {
        struct chunk digest = {{self->md5[0], self->md5[1], self->md5[2], self->md5[3]}};
        struct chunk *digests =
            stays_on_device(tile)
                ? tile->job->groups[group_number(tile)].digests[tile->block % GROUP_TILES]
                : result_of(tile)->digests;
        digests[self->lane] = digest;
    } else if (step == tile->pieces + FINISH_STEP && self->lane == 0) {
        if (stays_on_device(tile)) {
            uint32_t *counter = &group_arrivals[tile->job->first_counter + group_number(tile)];
            tile->shared->ends_group = arrive(counter, GROUP_TILES);
        } else {
            publish(&result_of(tile)->stamp, tile->task->stamp);
        }
    }
}

DEVICE struct moments *bucket_of(const struct tile *tile, int lane) {
    return &tile->shared->buckets[lane].moments;
}

DEVICE void sum_group_piece(const struct tile *tile, struct tile_thread *self, int piece) {
    const struct totals *tiles = (const struct totals *)(tile->buffer + summed_offset(tile, piece));
    struct moments moments = *bucket_of(tile, self->lane);
    DEVICE_NOT_UNROLLED for (int index = 0; index < tile->piece_scalars; index++) {
        moments_merge(&moments, &tiles[index].moments);
        self->sketch += tiles[index].sketch[self->lane];
    }
    *bucket_of(tile, self->lane) = moments;
}

DEVICE void sum_piece(const struct tile *tile, struct tile_thread *self, int piece) {
    int count = scalars_in_piece(tile, piece), size = tile->task->source.scalar_size;
    int offset = summed_offset(tile, piece);
    enum dtype dtype = (enum dtype)tile->task->source.scalar;
    int64_t row = (tile->first + piece * tile->piece_scalars) / SKETCH_BUCKETS;
    DEVICE_NOT_UNROLLED for (int start = 0; start < count; start += SQUARE_SCALARS) {
#define CHOICE_OF(lane) choose_row(row + (lane), size)
        FILL_BY_LANES(tile->shared->rows, self->lane, CHOICE_OF);
#undef CHOICE_OF
        struct square square = {tile->buffer, offset + start * size,
                                at_most(count - start, SQUARE_SCALARS), tile->shared->rows};
        add_square(bucket_of(tile, self->lane), &self->sketch, self->lane, &square, dtype, size);
        row += SQUARE_ROWS;
    }
}

/* Fold `level`, from 1, as moments_fold does it. */
DEVICE void fold_buckets(const struct tile *tile, struct tile_thread *self, int level) {
    int half = SKETCH_BUCKETS >> level;
    if (self->lane < half && !tile->is_group) {
        struct moments moments = *bucket_of(tile, self->lane);
        moments_merge(&moments, bucket_of(tile, self->lane + half));
        *bucket_of(tile, self->lane) = moments;
    }
}

DEVICE void sum_step(const struct tile *tile, struct tile_thread *self, int step) {
    if (tile->task->kind != TASK_SUMMARISE) {
        return;
    }
    if (step == 0) {
        *bucket_of(tile, self->lane) = moments_empty();
        self->sketch = 0;
    } else if (step <= tile->pieces && tile->is_group) {
        sum_group_piece(tile, self, step - 1);
    } else if (step <= tile->pieces) {
        sum_piece(tile, self, step - 1);
    } else if (step <= tile->pieces + FOLD_STEPS) {
        fold_buckets(tile, self, step - tile->pieces);
    } else if (step == tile->pieces + WRITE_STEP) {
        struct totals *totals =
            stays_on_device(tile)
                ? &tile->job->groups[group_number(tile)].totals[tile->block % GROUP_TILES]
                : &result_of(tile)->totals;
        totals->sketch[self->lane] = self->sketch;
        if (self->lane == 0) {
            totals->moments = *bucket_of(tile, 0);
        }
    }
}

DEVICE void tile_step(const struct tile *tile, struct tile_thread *self, enum role role, int step) {
    if (role == ROLE_HASH) {
        hash_step(tile, self, step);
    } else if (role == ROLE_SUM) {
        sum_step(tile, self, step);
    } else {
        load_step(tile, self, step);
    }
}

#endif
