#include "kernels/digest/tile_reader.h"

/* Enough rows of a transposition to use four cache lines of each column, if they fit. */
static int64_t granule_of(const struct gather_plan *plan) {
    if (plan->row_axis < 0) {
        return 1;
    }
    int64_t rows = 256 / plan->element_size;
    while (rows > 1 && (rows * plan->columns * plan->element_size > READER_AHEAD_BYTES ||
                        rows / 2 >= plan->axes[plan->row_axis].run)) {
        rows /= 2;
    }
    return rows > 1 ? rows * plan->columns : 1;
}

void tile_reader_start(struct tile_reader *reader, const struct tensor *tensor,
                       const struct digest_kernels *kernels) {
    uintptr_t alignment = (uintptr_t)dtype_size(dtype_component(tensor->dtype));
    reader->tensor = tensor;
    reader->element_size = dtype_size(tensor->dtype);
    reader->in_place = tensor_is_row_major(tensor) && !tensor->negated && !tensor->conjugated &&
                       ((uintptr_t)tensor->data & (alignment - 1)) == 0;
    reader->begin = reader->end = 0;
    reader->granule = 1;
    if (!reader->in_place) {
        gather_prepare(&reader->plan, tensor, kernels);
        reader->granule = granule_of(&reader->plan);
    }
}

static void slide(struct tile_reader *reader, int64_t first, int64_t end) {
    int64_t size = reader->element_size;
    int64_t kept = first >= reader->begin && first < reader->end ? reader->end - first : 0;
    if (kept > 0) {
        memmove(reader->window, reader->window + (first - reader->begin) * size,
                (size_t)(kept * size));
    }
    gather_elements(&reader->plan, first + kept, end - first - kept, reader->window + kept * size);
    reader->begin = first;
    reader->end = end;
}

const uint8_t *tile_reader_view(struct tile_reader *reader, int64_t first, int64_t count,
                                int64_t limit) {
    if (reader->in_place) {
        return (const uint8_t *)reader->tensor->data + first * reader->element_size;
    }
    if (first < reader->begin || first + count > reader->end) {
        int64_t end = (first + count + reader->granule - 1) / reader->granule * reader->granule;
        slide(reader, first, end < limit ? end : limit);
    }
    return reader->window + (first - reader->begin) * reader->element_size;
}
