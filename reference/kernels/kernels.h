/* All of the reference's arithmetic: one item of a kernel spec, in float64 and with its bound. It
 * compiles as C11 and as CUDA C++. Pure functions. */
#ifndef OPSUM_REFERENCE_KERNELS_KERNELS_H
#define OPSUM_REFERENCE_KERNELS_KERNELS_H

#include "reference/kernels/kernel_spec.h"

PORTABLE struct bounded_value take_value(const struct kernel_spec *spec, int view,
                                         struct bounded_value index) {
    const struct view *from = &spec->views[view];
    if (index.error > 0 || !(index.number >= 0 && index.number < (double)from->take_count)) {
        return undetermined();
    }
    return kernel_spec_load(spec, view, from->offset + (int64_t)index.number * from->take_stride);
}

/* Two arrays, not one of structs: each load then has the size of the store before it, which is
 * faster. */
struct registers {
    double numbers[MAX_STEPS], errors[MAX_STEPS];
};

PORTABLE struct bounded_value argument_of(const struct registers *registers,
                                          const struct step *step, int i) {
    return value_of(registers->numbers[step->arguments[i]], registers->errors[step->arguments[i]]);
}

PORTABLE struct bounded_value run_step(const struct kernel_spec *spec, const struct step *step,
                                       const struct registers *registers, const int64_t *offsets) {
    if (step->function == FUNCTION_LOAD) {
        return kernel_spec_load(spec, step->view, offsets[step->view]);
    }
    if (step->function == FUNCTION_CONSTANT) {
        return step->constant;
    }
    struct bounded_value a = argument_of(registers, step, 0);
    struct bounded_value b = argument_of(registers, step, 1);
    if (is_arithmetic(step)) {
        return arithmetic_value(step, a, b);
    }
    return step->function == FUNCTION_TAKE
               ? take_value(spec, step->view, a)
               : step_value(step, a, b, argument_of(registers, step, 2));
}

PORTABLE struct bounded_value run_steps(const struct kernel_spec *spec, const int64_t *offsets) {
    struct registers registers;
    struct bounded_value last = undetermined();
    for (int i = 0; i < spec->step_count; i++) {
        last = run_step(spec, &spec->steps[i], &registers, offsets);
        registers.numbers[i] = last.number;
        registers.errors[i] = last.error;
    }
    return last;
}

PORTABLE struct bounded_value formula_item(const struct kernel_spec *spec, int64_t item) {
    int64_t start[MAX_VIEWS] = {0};
    kernel_spec_locate(spec, spec->outer, item, start);
    if (spec->reduction.reducer == REDUCE_NONE) {
        return run_steps(spec, start);
    }
    int last = spec->ndim - 1;
    int64_t length = spec->shape[last];
    int64_t rows = kernel_spec_span(spec, spec->outer, last);
    struct accumulator accumulator = accumulator_start(&spec->reduction);
    for (int64_t row = 0; row < rows; row++) {
        int64_t offsets[MAX_VIEWS];
        memcpy(offsets, start, sizeof offsets);
        kernel_spec_advance(spec, spec->outer, last, row, offsets);
        for (int64_t i = 0; i < length; i++) {
            accumulator_add(&accumulator, &spec->reduction, run_steps(spec, offsets),
                            row * length + i);
            for (int view = 0; view < spec->view_count; view++) {
                offsets[view] += spec->views[view].strides[last];
            }
        }
    }
    return accumulator_result(&accumulator, &spec->reduction);
}

enum { DOT_LANES = 4 };

/* Products of float32 numbers are exact in float64, and their sum needs no compensation. */
PORTABLE void accumulator_add_dot(struct accumulator *accumulator, const float *a, int64_t a_step,
                                  const float *b, int64_t b_step, int64_t length) {
    int64_t i = 0;
    if (a_step == 1 && b_step == 1 && length >= DOT_LANES) {
        double totals[DOT_LANES] = {0};
        double magnitudes[DOT_LANES] = {0};
        for (; i + DOT_LANES <= length; i += DOT_LANES) {
            for (int lane = 0; lane < DOT_LANES; lane++) {
                double product = (double)a[i + lane] * b[i + lane];
                totals[lane] += product;
                magnitudes[lane] += fabs(product);
            }
        }
        accumulator->total += (totals[0] + totals[1]) + (totals[2] + totals[3]);
        accumulator->magnitude += (magnitudes[0] + magnitudes[1]) + (magnitudes[2] + magnitudes[3]);
    }
    for (; i < length; i++) {
        double product = (double)a[i * a_step] * b[i * b_step];
        accumulator->total += product;
        accumulator->magnitude += fabs(product);
    }
    accumulator->terms += length;
}

PORTABLE void accumulator_add_inner(const struct kernel_spec *spec, struct accumulator *accumulator,
                                    int64_t a, int64_t b) {
    const struct view *views = spec->views;
    int64_t length = spec->shape[spec->outer];
    int64_t a_step = views[0].strides[spec->outer];
    int64_t b_step = views[1].strides[spec->outer];
    if (spec->view_count == 2 && views[0].dtype == DTYPE_FLOAT32 &&
        views[1].dtype == DTYPE_FLOAT32) {
        accumulator_add_dot(accumulator, (const float *)spec->arrays[0].data + a, a_step,
                            (const float *)spec->arrays[1].data + b, b_step, length);
        return;
    }
    for (int64_t i = 0; i < length; i++, a += a_step, b += b_step) {
        struct bounded_value term = kernel_spec_load(spec, 0, a);
        if (spec->view_count == 2) {
            term = value_product(term, kernel_spec_load(spec, 1, b));
        }
        accumulator_add(accumulator, &spec->reduction, term, a - views[0].offset);
    }
}

/* The taps of one index of a tap dim, and the views' strides along it. */
struct tap_run {
    const struct tap *taps;
    int64_t count, strides[2];
};

PORTABLE int64_t tap_offset(const struct tap_run *run, int64_t tap, int view) {
    return run->taps ? run->taps[tap].index[view] * run->strides[view] : 0;
}

/* Fills the last of `runs`, and returns the item's place among the dims before the tap dims. */
PORTABLE int64_t find_taps(const struct kernel_spec *spec, int64_t item, struct tap_run *runs) {
    for (int i = spec->tap_dims - 1; i >= 0; i--) {
        int dim = spec->outer - spec->tap_dims + i;
        const struct array *arrays = &spec->arrays[tap_starts_array(i)];
        const int64_t *start = (const int64_t *)arrays[0].data + item % spec->shape[dim];
        struct tap_run *run = &runs[MAX_TAP_DIMS - spec->tap_dims + i];
        run->taps = (const struct tap *)arrays[1].data + start[0];
        run->count = start[1] - start[0];
        run->strides[0] = spec->views[0].strides[dim];
        run->strides[1] = spec->views[1].strides[dim];
        item /= spec->shape[dim];
    }
    return item;
}

PORTABLE struct bounded_value stencil_item(const struct kernel_spec *spec, int64_t item) {
    struct tap_run runs[MAX_TAP_DIMS] = {{0, 1, {0, 0}}, {0, 1, {0, 0}}, {0, 1, {0, 0}}};
    int64_t start[MAX_VIEWS] = {0};
    int64_t place = find_taps(spec, item, runs);
    kernel_spec_locate(spec, spec->outer - spec->tap_dims, place, start);
    struct accumulator accumulator = accumulator_start(&spec->reduction);
    for (int64_t i = 0; i < runs[0].count; i++) {
        for (int64_t j = 0; j < runs[1].count; j++) {
            int64_t a = start[0] + tap_offset(&runs[0], i, 0) + tap_offset(&runs[1], j, 0);
            int64_t b = start[1] + tap_offset(&runs[0], i, 1) + tap_offset(&runs[1], j, 1);
            for (int64_t k = 0; k < runs[2].count; k++) {
                accumulator_add_inner(spec, &accumulator, a + tap_offset(&runs[2], k, 0),
                                      b + tap_offset(&runs[2], k, 1));
            }
        }
    }
    return accumulator_result(&accumulator, &spec->reduction);
}

PORTABLE void scan_item(const struct kernel_spec *spec, int64_t item, struct bounded_value *row) {
    int64_t start[MAX_VIEWS] = {0};
    kernel_spec_locate(spec, spec->outer, item, start);
    int64_t stride = spec->views[0].strides[spec->outer];
    struct accumulator accumulator = accumulator_start(&spec->reduction);
    for (int64_t i = 0; i < spec->shape[spec->outer]; i++) {
        accumulator_add(&accumulator, &spec->reduction,
                        kernel_spec_load(spec, 0, start[0] + i * stride), i);
        row[i] = accumulator_result(&accumulator, &spec->reduction);
    }
}

/* Writes kernel_spec_width values. */
PORTABLE void kernel_spec_evaluate(const struct kernel_spec *spec, int64_t item,
                                   struct bounded_value *results) {
    if (spec->kind == KERNEL_FORMULA) {
        *results = formula_item(spec, item);
    } else if (spec->kind == KERNEL_STENCIL) {
        *results = stencil_item(spec, item);
    } else {
        scan_item(spec, item, results);
    }
}

#endif
