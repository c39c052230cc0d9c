#include "shim/provenance/slices.h"

#include "core/element.h"
#include "core/hints.h"
#include "shim/provenance/storages.h"
#include "shim/record/log_writer.h"
#include "shim/record/scopes.h"

/* With fewer elements than this for each run that is written, hashing all is no slower. */
enum { ELEMENTS_PER_RUN = 64 };

struct slice_walk {
    const struct shim_operand *operand;
    void (*visit)(const struct slice_walk *walk, int64_t position);
    void *context;
};

static bool visit_positions(void *context, const void *bytes, int64_t size) {
    const struct slice_walk *walk = context;
    const struct slices *slices = walk->operand->slices;
    int64_t length = walk->operand->tensor.shape[slices->dim];
    for (int64_t i = 0; i < size / dtype_size(slices->index.dtype); i++) {
        double position = element_load(slices->index.dtype, bytes, i);
        if (position < (double)-length || position >= (double)length) {
            return false;
        }
        walk->visit(walk, position < 0 ? (int64_t)position + length : (int64_t)position);
    }
    return true;
}

/* False if some could not be visited. */
static bool each_slice(struct slice_walk walk) {
    return digest_stream(&walk.operand->slices->index, visit_positions, &walk);
}

static void initialize_slice(const struct slice_walk *walk, int64_t position) {
    const struct tensor *whole = &walk->operand->tensor;
    int dim = walk->operand->slices->dim;
    int64_t shape[TENSOR_MAX_DIMS], strides[TENSOR_MAX_DIMS];
    for (int axis = 0; axis < whole->ndim; axis++) {
        shape[axis] = axis == dim ? 1 : whole->shape[axis];
        strides[axis] = tensor_stride(whole, axis);
    }
    struct tensor slice = *whole;
    slice.data = (const char *)whole->data + position * strides[dim] * dtype_size(whole->dtype);
    slice.shape = shape;
    slice.strides = strides;
    struct byte_range range = byte_range_of(&slice, walk->operand->storage.base);
    uninitialized_mark(walk->context, &range, false);
}

RARE void slices_initialize(const struct shim_operand *operand) {
    struct byte_range range;
    log_lock();
    struct history *history = history_of(operand, &range);
    if (history && history->uninitialized.count > 0 && operand->slices->are_overwritten) {
        each_slice((struct slice_walk){operand, initialize_slice, &history->uninitialized});
    }
    log_unlock();
}

/* In row-major order, a slice is one run of elements for each index of the earlier dimensions. */
static int64_t runs_in_slice(const struct shim_operand *operand) {
    int64_t runs = 1;
    for (int axis = 0; axis < operand->slices->dim; axis++) {
        runs *= operand->tensor.shape[axis];
    }
    return runs;
}

static void touch_slice(const struct slice_walk *walk, int64_t position) {
    const struct tensor *whole = &walk->operand->tensor;
    int64_t count = tensor_count(whole);
    int64_t period = count / runs_in_slice(walk->operand);
    int64_t run = period / whole->shape[walk->operand->slices->dim];
    for (int64_t first = position * run; first < count; first += period) {
        kept_tiles_touch(walk->context, first, first + run);
    }
}

/* Takes the tiles of the value that the op has changed, if nothing else is known to have. */
static struct inheritance inherit(const struct shim_operand *operand) {
    struct inheritance taken = {NULL, scope_epoch()};
    struct byte_range range;
    log_lock();
    struct history *history = history_of(operand, &range);
    struct tensor_value *value = history ? history_find_write(history, &range) : NULL;
    if (value && value->tiles && value->is_intact && value->epoch != EPOCH_DISTRUSTED &&
        byte_range_equals(&value->range, &range)) {
        taken = (struct inheritance){value->tiles, value->epoch};
        value->tiles = NULL;
    }
    log_unlock();
    return taken;
}

RARE struct inheritance slices_hash(struct shim_op *op, const struct shim_operand *operand,
                                    struct outcome *outcome) {
    int64_t count = tensor_count(&operand->tensor);
    struct inheritance taken = {0};
    if (hashing_spares(operand) && tensor_count(&operand->slices->index) <=
                                       count / runs_in_slice(operand) / ELEMENTS_PER_RUN) {
        taken = inherit(operand);
        if (!taken.tiles) {
            taken.tiles = hashing_new_tiles(operand);
        } else if (each_slice((struct slice_walk){operand, touch_slice, taken.tiles})) {
            op->traits |= OP_HASHED_BY_TILE;
        } else {
            kept_tiles_touch(taken.tiles, 0, count);
        }
    }
    if (taken.tiles) {
        hashing_touched(operand, taken.tiles, outcome);
    } else {
        hashing_now(operand, outcome);
    }
    return taken;
}
