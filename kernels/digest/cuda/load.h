/* How a team of GPU threads brings a range of a tensor's scalars into row-major order. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_LOAD_H
#define OPSUM_KERNELS_DIGEST_CUDA_LOAD_H

#include "kernels/digest/canonical.h"
#include "kernels/digest/cuda/device.h"
#include "kernels/digest/cuda/job.h"

enum { LOADS_IN_FLIGHT = 8, CHUNK_BYTES = sizeof(struct chunk) };

/* One thread's part in loading `count` scalars, from number `first`. */
struct load {
    const struct gpu_source *source;
    const struct gpu_axis *axes; /* the source's own */
    int64_t first;
    int count;
    int member, team;
    uint8_t *to;
};

/* For an index below 2^31: Granlund and Montgomery's division by multiplication. */
DEVICE uint32_t small_quotient(const struct gpu_axis *axis, uint32_t index) {
    return (multiply_high(index, axis->multiplier) + index) >> axis->shift;
}

DEVICE int64_t axis_quotient(const struct gpu_axis *axis, int64_t index) {
    return (index | axis->size) >> 31 ? index / axis->size : small_quotient(axis, (uint32_t)index);
}

DEVICE const uint8_t *scalar_address(const struct load *load, int index_in_range) {
    int64_t index = load->first + index_in_range;
    const uint8_t *address = load->source->data;
    DEVICE_NOT_UNROLLED for (int axis = load->source->axis_count - 1; axis > 0; axis--) {
        int64_t outer = axis_quotient(&load->axes[axis], index);
        address += (index - outer * load->axes[axis].size) * load->axes[axis].step;
        index = outer;
    }
    return address + index * load->axes[0].step;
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

/* Takes scalar `skipped + member`, and each `team`th after it. */
DEVICE void load_scalars(const struct load *load, int skipped) {
    const struct gpu_source *source = load->source;
    int size = source->scalar_size;
    for (int start = skipped + load->member; start < load->count;
         start += LOADS_IN_FLIGHT * load->team) {
        uint64_t bits[LOADS_IN_FLIGHT] = {0};
        DEVICE_UNROLLED for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int index = start + i * load->team;
            if (index < load->count) {
                bits[i] = load_bits(scalar_address(load, index), size);
            }
        }
        DEVICE_UNROLLED for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int index = start + i * load->team;
            if (index < load->count) {
                bool negates = source->negates[(load->first + index) & 1];
                store_bits(load->to + index * size, size,
                           negates ? negate_bits((enum dtype)source->scalar, bits[i]) : bits[i]);
            }
        }
    }
}

/* Returns how many scalars the whole chunks held. */
DEVICE int load_chunks(const struct load *load) {
    int size = load->source->scalar_size;
    int chunk_scalars = CHUNK_BYTES >> (size == 8 ? 3 : size / 2);
    int chunks = load->count * size / CHUNK_BYTES;
    for (int start = load->member; start < chunks; start += LOADS_IN_FLIGHT * load->team) {
        struct chunk loaded[LOADS_IN_FLIGHT] = {{{0}}};
        DEVICE_UNROLLED for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int index = start + i * load->team;
            if (index < chunks) {
                loaded[i] = *(const struct chunk *)scalar_address(load, index * chunk_scalars);
            }
        }
        DEVICE_UNROLLED for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int index = start + i * load->team;
            if (index < chunks) {
                ((struct chunk *)load->to)[index] = loaded[i];
            }
        }
    }
    return chunks * chunk_scalars;
}

/* A chunk's scalars belong `columns` apart, from `index`. */
DEVICE bool chunk_is_wanted(const struct load *load, int index, int columns, int size) {
    int span = (CHUNK_BYTES / size - 1) * columns;
    return (uint32_t)(index + span) < (uint32_t)(load->count + span);
}

DEVICE void scatter_chunk(const struct load *load, struct chunk chunk, int index, int columns,
                          int size) {
    uint8_t *to = load->to + index * size;
    DEVICE_UNROLLED for (int row = 0; row < CHUNK_BYTES / size; row++) {
        int byte = row * size;
        uint64_t bits = chunk.words[byte / 4] >> byte % 4 * 8;
        if (size == 8) {
            bits |= (uint64_t)chunk.words[byte / 4 | 1] << 32;
        }
        if ((uint32_t)(index + row * columns) < (uint32_t)load->count) {
            store_bits(to + byte * columns, size, bits);
        }
    }
}

/* The tensor is a stack of matrices whose columns run through memory, as the channels of a pixel do
 * in a channels-last image. A chunk is then a few rows of one column. A thread takes two at a time,
 * which are one sector of the cache, and neighbouring threads take neighbouring columns. */
DEVICE void load_transposed(const struct load *load, int size) {
    enum { SECTORS_IN_FLIGHT = LOADS_IN_FLIGHT / 2 };
    const struct gpu_axis rows = load->axes[1], columns = load->axes[2];
    const int chunk_rows = CHUNK_BYTES / size, sector_rows = 2 * chunk_rows;
    int width = (int)columns.size, column_step = (int)columns.step;
    int matrix_skip = (int)(load->axes[0].step - rows.size * size);
    /* Rows are counted through all matrices. Indices are relative to `load->first`. */
    int first_row = (int)axis_quotient(&columns, load->first) & -sector_rows;
    int first_index = (int)((int64_t)first_row * width - load->first);
    uint32_t last_row = small_quotient(&columns, (uint32_t)(load->count - first_index - 1));
    int sectors = (int)(last_row / sector_rows + 1) * width;
    for (int start = load->member; start < sectors; start += SECTORS_IN_FLIGHT * load->team) {
        struct chunk loaded[SECTORS_IN_FLIGHT][2] = {{{{0}}}};
        int indices[SECTORS_IN_FLIGHT];
        DEVICE_UNROLLED for (int i = 0; i < SECTORS_IN_FLIGHT; i++) {
            int sector = start + i * load->team;
            int band = (int)small_quotient(&columns, (uint32_t)sector);
            int column = sector - band * width;
            int row = first_row + band * sector_rows;
            int matrix = (int)small_quotient(&rows, (uint32_t)row);
            int64_t offset =
                (int64_t)matrix * matrix_skip + (int64_t)column * column_step + (int64_t)row * size;
            indices[i] = first_index + band * sector_rows * width + column;
            DEVICE_UNROLLED for (int half = 0; half < 2; half++) {
                if (chunk_is_wanted(load, indices[i] + half * chunk_rows * width, width, size)) {
                    loaded[i][half] = ((const struct chunk *)(load->source->data + offset))[half];
                }
            }
        }
        DEVICE_UNROLLED for (int i = 0; i < SECTORS_IN_FLIGHT; i++) {
            DEVICE_UNROLLED for (int half = 0; half < 2; half++) {
                int index = indices[i] + half * chunk_rows * width;
                if (chunk_is_wanted(load, index, width, size)) {
                    scatter_chunk(load, loaded[i][half], index, width, size);
                }
            }
        }
    }
}

DEVICE void load_range(const struct load *load) {
    int size = load->source->scalar_size;
    if (load->source->access != ACCESS_TRANSPOSED) {
        load_scalars(load, load->source->access == ACCESS_CHUNKS ? load_chunks(load) : 0);
    } else if (size == 2) {
        load_transposed(load, 2);
    } else if (size == 4) {
        load_transposed(load, 4);
    } else if (size == 8) {
        load_transposed(load, 8);
    } else {
        load_transposed(load, 1);
    }
}

/* The body of the kernel that only copies. */
DEVICE void copy_thread(const struct copy_job *job, int64_t block, int thread) {
    int64_t start = block * COPY_BLOCK_SCALARS;
    struct load load = {&job->source,
                        job->axes,
                        job->first + start,
                        at_most(job->count - start, COPY_BLOCK_SCALARS),
                        thread,
                        COPY_THREADS,
                        job->to + start * job->source.scalar_size};
    load_scalars(&load, 0);
}

#endif
