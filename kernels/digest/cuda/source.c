#include "kernels/digest/cuda/source.h"

#include "kernels/digest/gather.h"

#include <stdlib.h>

enum { CHUNK = sizeof(struct chunk), SECTOR = 2 * CHUNK };

/* A piece of a transposed tensor should hold this much of each column, or most of each sector that
 * is loaded goes to waste. */
enum { COLUMN_BYTES = SECTOR };

static struct gpu_axis make_axis(int64_t size, int64_t step) {
    struct gpu_axis axis = {.size = size, .step = step};
    if (size <= INT32_MAX) {
        while (INT64_C(1) << axis.shift < size) {
            axis.shift++;
        }
        axis.multiplier = (uint32_t)((((INT64_C(1) << axis.shift) - size) << 32) / size + 1);
    }
    return axis;
}

const char *source_describe(const struct tensor *tensor, struct gpu_source *source,
                            struct gpu_axis axes[GPU_MAX_AXES]) {
    struct gather_plan plan;
    gather_prepare(&plan, tensor, NULL);
    enum dtype scalar = dtype_component(tensor->dtype);
    int64_t size = dtype_size(scalar);
    if (plan.axis_count >= GPU_MAX_AXES || (tensor->blocks && tensor->blocks->count > 0) ||
        (uintptr_t)tensor->data % (uintptr_t)size != 0) {
        return "it is on a GPU, and misaligned, blocked or of too many strided dimensions";
    }
    *source = (struct gpu_source){.data = tensor->data,
                                  .scalar_count = tensor_bytes(tensor) / size,
                                  .scalar = (uint8_t)scalar,
                                  .scalar_size = (uint8_t)size,
                                  .axis_count = (uint8_t)plan.axis_count,
                                  .negates = {tensor->negated, tensor->negated}};
    for (int axis = 0; axis < plan.axis_count; axis++) {
        axes[axis] = make_axis(plan.axes[axis].size, plan.axes[axis].step);
    }
    if (scalar != tensor->dtype) {
        struct gpu_axis *last = &axes[plan.axis_count - 1];
        source->negates[1] = tensor->negated != tensor->conjugated;
        if (last->step == 2 * size) {
            *last = make_axis(2 * last->size, size);
        } else {
            axes[source->axis_count++] = make_axis(2, size);
        }
    }
    return NULL;
}

/* Whether axis `run` goes through memory, and each of its runs starts with a chunk. */
static bool runs_in_chunks(const struct gpu_source *source, const struct gpu_axis *axes, int run) {
    for (int axis = 0; axis < source->axis_count; axis++) {
        if (axis == run ? axes[axis].step != source->scalar_size : axes[axis].step % CHUNK != 0) {
            return false;
        }
    }
    return (uintptr_t)source->data % CHUNK == 0 && !source->negates[0] && !source->negates[1];
}

/* load_transposed counts in 32 bits. */
static bool is_transposed(const struct gpu_source *source, const struct gpu_axis *axes) {
    int count = source->axis_count;
    if (count < 2 || count > 3 || !runs_in_chunks(source, axes, count - 2)) {
        return false;
    }
    const struct gpu_axis *rows = &axes[count - 2], *columns = &axes[count - 1];
    int64_t column_bytes = rows->size * source->scalar_size;
    int64_t matrix_skip = count == 3 ? axes[0].step - column_bytes : 0;
    return column_bytes % SECTOR == 0 && columns->size * source->scalar_size <= TILE_BYTES / 2 &&
           source->scalar_count / columns->size <= INT32_MAX / 2 &&
           llabs(columns->step) <= INT32_MAX && llabs(matrix_skip) <= INT32_MAX;
}

int source_choose_access(struct gpu_source *source, struct gpu_axis axes[GPU_MAX_AXES],
                         int buffer_limit) {
    int last = source->axis_count - 1;
    int piece_bytes = SMALLEST_PIECE_BYTES;
    if (runs_in_chunks(source, axes, last) &&
        (last == 0 || axes[last].size * source->scalar_size % CHUNK == 0)) {
        source->access = ACCESS_CHUNKS;
    } else if (is_transposed(source, axes)) {
        source->access = ACCESS_TRANSPOSED;
        if (source->axis_count == 2) {
            axes[2] = axes[1];
            axes[1] = axes[0];
            axes[0] = make_axis(1, axes[1].size * source->scalar_size);
            source->axis_count = 3;
        }
        int largest = buffer_limit >= TILE_BYTES ? TILE_BYTES : buffer_limit / 2;
        while (piece_bytes < largest && piece_bytes < axes[2].size * COLUMN_BYTES) {
            piece_bytes *= 2;
        }
    }
    return piece_bytes;
}
