#include "kernels/digest/gather.h"

#include "kernels/digest/canonical.h"

enum { COLUMNS_AT_ONCE = 512, WIDEST_STRIP = 64 };

/* A place among the axes [first_axis, end_axis), which it steps through in row-major order. */
struct walker {
    const struct gather_plan *plan;
    int first_axis, end_axis;
    int64_t offset;
    int64_t indices[TENSOR_MAX_DIMS], offsets[TENSOR_MAX_DIMS];
};

static struct axis axis_of(const struct tensor *tensor, int dim) {
    int64_t size = tensor->shape[dim];
    struct axis axis = {size, tensor_offset_along(tensor, dim, 1) * dtype_size(tensor->dtype), size,
                        -1};
    for (int block = tensor->blocks ? tensor->blocks->count - 1 : -1; block >= 0; block--) {
        int64_t block_size = tensor->blocks->sizes[block];
        if (tensor->blocks->dims[block] == dim && block_size > 1) {
            axis.run = smaller(block_size, size);
            axis.blocked_dim = block_size < size ? dim : -1;
            break;
        }
    }
    return axis;
}

static void add_axis(struct gather_plan *plan, struct axis axis) {
    struct axis *outer = plan->axis_count > 0 ? &plan->axes[plan->axis_count - 1] : NULL;
    if (outer && outer->blocked_dim < 0 && axis.blocked_dim < 0 &&
        outer->step == axis.step * axis.size) {
        outer->size *= axis.size;
        outer->run = outer->size;
        outer->step = axis.step;
    } else {
        plan->axes[plan->axis_count++] = axis;
    }
}

static void choose_row_axis(struct gather_plan *plan) {
    plan->row_axis = -1;
    plan->columns = 1;
    int64_t last_step = plan->axes[plan->axis_count - 1].step;
    if (last_step == plan->element_size || last_step == 0) {
        return;
    }
    for (int axis = plan->axis_count - 2; axis >= 0 && plan->row_axis < 0; axis--) {
        plan->columns *= plan->axes[axis + 1].size;
        if (plan->axes[axis].step == plan->element_size) {
            plan->row_axis = axis;
        }
    }
}

void gather_prepare(struct gather_plan *plan, const struct tensor *tensor,
                    const struct digest_kernels *kernels) {
    plan->tensor = tensor;
    plan->kernels = kernels;
    plan->element_size = dtype_size(tensor->dtype);
    plan->axis_count = 0;
    for (int dim = 0; dim < tensor->ndim; dim++) {
        if (tensor->shape[dim] > 1) {
            add_axis(plan, axis_of(tensor, dim));
        }
    }
    if (plan->axis_count == 0) {
        add_axis(plan, (struct axis){1, plan->element_size, 1, -1});
    }
    choose_row_axis(plan);
}

static inline void move_along(struct walker *walker, int axis, int64_t index) {
    const struct gather_plan *plan = walker->plan;
    int dim = plan->axes[axis].blocked_dim;
    int64_t offset = dim < 0 ? index * plan->axes[axis].step
                             : tensor_offset_along(plan->tensor, dim, index) * plan->element_size;
    walker->offset += offset - walker->offsets[axis];
    walker->offsets[axis] = offset;
    walker->indices[axis] = index;
}

static void walker_start(struct walker *walker, const struct gather_plan *plan, int first_axis,
                         int end_axis, int64_t position) {
    walker->plan = plan;
    walker->first_axis = first_axis;
    walker->end_axis = end_axis;
    walker->offset = 0;
    for (int axis = end_axis - 1; axis >= first_axis; axis--) {
        walker->offsets[axis] = 0;
        move_along(walker, axis, position % plan->axes[axis].size);
        position /= plan->axes[axis].size;
    }
}

/* How many evenly spaced places, `limit` at most, start at the walker. */
static inline int64_t walker_run(const struct walker *walker, int64_t limit) {
    const struct axis *axis = &walker->plan->axes[walker->end_axis - 1];
    int64_t index = walker->indices[walker->end_axis - 1];
    limit = smaller(limit, axis->size - index);
    return axis->blocked_dim < 0 ? limit : smaller(limit, axis->run - index % axis->run);
}

/* By at most one run. */
static inline void walker_advance(struct walker *walker, int64_t count) {
    for (int axis = walker->end_axis - 1; axis >= walker->first_axis; axis--, count = 1) {
        int64_t index = walker->indices[axis] + count;
        bool wraps = index == walker->plan->axes[axis].size;
        move_along(walker, axis, wraps ? 0 : index);
        if (!wraps) {
            return;
        }
    }
}

static inline __attribute__((always_inline)) void
copy_sized(uint8_t *to, const uint8_t *from, int64_t step, int64_t count, int64_t size) {
    enum { PATTERN_BYTES = 16 };
    int64_t index = 0;
    if (step == 0) {
        uint8_t pattern[PATTERN_BYTES];
        for (int64_t start = 0; start < PATTERN_BYTES; start += size) {
            memcpy(pattern + start, from, (size_t)size);
        }
        for (; index + PATTERN_BYTES / size <= count; index += PATTERN_BYTES / size) {
            memcpy(to + index * size, pattern, PATTERN_BYTES);
        }
    }
    for (; index < count; index++) {
        memcpy(to + index * size, from + index * step, (size_t)size);
    }
}

static void copy_run(uint8_t *to, const uint8_t *from, int64_t step, int64_t count, int64_t size) {
    switch (step == size ? 0 : size) {
    case 0:
        memcpy(to, from, (size_t)(count * size));
        break;
    case 1:
        copy_sized(to, from, step, count, 1);
        break;
    case 2:
        copy_sized(to, from, step, count, 2);
        break;
    case 4:
        copy_sized(to, from, step, count, 4);
        break;
    case 8:
        copy_sized(to, from, step, count, 8);
        break;
    default:
        copy_sized(to, from, step, count, 16);
    }
}

static void gather_runs(const struct gather_plan *plan, int64_t first, int64_t count, uint8_t *to) {
    struct walker walker;
    walker_start(&walker, plan, 0, plan->axis_count, first);
    while (count > 0) {
        int64_t run = walker_run(&walker, count);
        copy_run(to, (const uint8_t *)plan->tensor->data + walker.offset,
                 plan->axes[plan->axis_count - 1].step, run, plan->element_size);
        walker_advance(&walker, run);
        to += run * plan->element_size;
        count -= run;
    }
}

static void list_offsets(struct walker *columns, int64_t count, int64_t *offsets) {
    int64_t step = columns->plan->axes[columns->end_axis - 1].step;
    for (int64_t listed = 0; listed < count;) {
        int64_t run = walker_run(columns, count - listed);
        for (int64_t index = 0, offset = columns->offset; index < run; index++, offset += step) {
            offsets[listed++] = offset;
        }
        walker_advance(columns, run);
    }
}

static void gather_rows(const struct gather_plan *plan, int64_t first, int64_t count, uint8_t *to) {
    int64_t offsets[COLUMNS_AT_ONCE];
    struct transposition job = {.offsets = offsets,
                                .row_bytes = plan->columns * plan->element_size,
                                .element_size = plan->element_size};
    struct walker rows, columns;
    walker_start(&rows, plan, 0, plan->row_axis + 1, first);
    walker_start(&columns, plan, plan->row_axis + 1, plan->axis_count, 0);
    for (int64_t row = 0; row < count; row += job.rows) {
        job.rows = walker_run(&rows, count - row);
        job.from = (const uint8_t *)plan->tensor->data + rows.offset;
        for (int64_t column = 0; column < plan->columns; column += job.columns) {
            /* Leaves no remainder that is too narrow for a vector. */
            int64_t left = plan->columns - column;
            job.columns = left <= COLUMNS_AT_ONCE ? left : COLUMNS_AT_ONCE - WIDEST_STRIP;
            job.to = to + row * job.row_bytes + column * plan->element_size;
            if (row == 0 || job.columns < plan->columns) {
                list_offsets(&columns, job.columns, offsets);
            }
            plan->kernels->transpose(&job);
        }
        walker_advance(&rows, job.rows);
    }
}

static void apply_signs(const struct tensor *tensor, uint8_t *elements, int64_t count) {
    enum dtype scalar = dtype_component(tensor->dtype);
    int64_t size = dtype_size(scalar);
    int64_t parts = scalar == tensor->dtype ? 1 : 2;
    bool negates[2] = {tensor->negated, tensor->negated != tensor->conjugated};
    for (int64_t part = 0; part < parts; part++) {
        for (int64_t index = part; negates[part] && index < count * parts; index += parts) {
            uint64_t bits = 0;
            memcpy(&bits, elements + index * size, (size_t)size);
            bits = negate_bits(scalar, bits);
            memcpy(elements + index * size, &bits, (size_t)size);
        }
    }
}

void gather_elements(const struct gather_plan *plan, int64_t first, int64_t count, uint8_t *to) {
    int64_t columns = plan->columns;
    int64_t head = (columns - first % columns) % columns;
    int64_t rows = plan->row_axis < 0 ? 0 : (count - head) / columns;
    if (rows > 1) {
        int64_t done = head + rows * columns;
        gather_runs(plan, first, head, to);
        gather_rows(plan, (first + head) / columns, rows, to + head * plan->element_size);
        gather_runs(plan, first + done, count - done, to + done * plan->element_size);
    } else {
        gather_runs(plan, first, count, to);
    }
    apply_signs(plan->tensor, to, count);
}
