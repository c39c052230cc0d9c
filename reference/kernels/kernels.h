/* All of the reference's arithmetic: one item of a problem, in float64 and with its bound. It
 * compiles as C11 and as CUDA C++. Pure functions. */
#ifndef OPSUM_REFERENCE_KERNELS_KERNELS_H
#define OPSUM_REFERENCE_KERNELS_KERNELS_H

#include "reference/kernels/kernel_spec.h"

PORTABLE struct value take_value(const struct problem *problem, int view, struct value index) {
    const struct view *from = &problem->views[view];
    if (index.error > 0 || !(index.number >= 0 && index.number < (double)from->take_count)) {
        return undetermined();
    }
    return problem_load(problem, view, from->offset + (int64_t)index.number * from->take_stride);
}

/* Apart, numbers and errors are stored and loaded in pieces of one size, which is faster. */
struct registers {
    double numbers[MAX_STEPS], errors[MAX_STEPS];
};

PORTABLE struct value argument_of(const struct registers *registers, const struct step *step,
                                  int i) {
    return value_of(registers->numbers[step->arguments[i]], registers->errors[step->arguments[i]]);
}

PORTABLE struct value run_step(const struct problem *problem, const struct step *step,
                               const struct registers *registers, const int64_t *offsets) {
    if (step->function == FUNCTION_LOAD) {
        return problem_load(problem, step->view, offsets[step->view]);
    }
    if (step->function == FUNCTION_CONSTANT) {
        return step->constant;
    }
    struct value a = argument_of(registers, step, 0);
    struct value b = argument_of(registers, step, 1);
    if (is_arithmetic(step)) {
        return arithmetic_value(step, a, b);
    }
    return step->function == FUNCTION_TAKE
               ? take_value(problem, step->view, a)
               : step_value(step, a, b, argument_of(registers, step, 2));
}

PORTABLE struct value run_steps(const struct problem *problem, const int64_t *offsets) {
    struct registers registers;
    struct value last = undetermined();
    for (int i = 0; i < problem->step_count; i++) {
        last = run_step(problem, &problem->steps[i], &registers, offsets);
        registers.numbers[i] = last.number;
        registers.errors[i] = last.error;
    }
    return last;
}

PORTABLE struct value formula_item(const struct problem *problem, int64_t item) {
    int64_t start[MAX_VIEWS] = {0};
    problem_locate(problem, problem->outer, item, start);
    if (problem->reduction.reducer == REDUCE_NONE) {
        return run_steps(problem, start);
    }
    int last = problem->ndim - 1;
    int64_t length = problem->shape[last];
    int64_t rows = problem_span(problem, problem->outer, last);
    struct tally tally = tally_start(&problem->reduction);
    for (int64_t row = 0; row < rows; row++) {
        int64_t offsets[MAX_VIEWS];
        memcpy(offsets, start, sizeof offsets);
        problem_advance(problem, problem->outer, last, row, offsets);
        for (int64_t i = 0; i < length; i++) {
            tally_add(&tally, &problem->reduction, run_steps(problem, offsets), row * length + i);
            for (int view = 0; view < problem->view_count; view++) {
                offsets[view] += problem->views[view].strides[last];
            }
        }
    }
    return tally_result(&tally, &problem->reduction);
}

enum { DOT_LANES = 4 };

/* Products of float32 numbers are exact in float64, and their sum needs no compensation. */
PORTABLE void tally_dot(struct tally *tally, const float *a, int64_t a_step, const float *b,
                        int64_t b_step, int64_t length) {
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
        tally->total += (totals[0] + totals[1]) + (totals[2] + totals[3]);
        tally->magnitude += (magnitudes[0] + magnitudes[1]) + (magnitudes[2] + magnitudes[3]);
    }
    for (; i < length; i++) {
        double product = (double)a[i * a_step] * b[i * b_step];
        tally->total += product;
        tally->magnitude += fabs(product);
    }
    tally->terms += length;
}

PORTABLE void tally_inner(const struct problem *problem, struct tally *tally, int64_t a,
                          int64_t b) {
    const struct view *views = problem->views;
    int64_t length = problem->shape[problem->outer];
    int64_t a_step = views[0].strides[problem->outer];
    int64_t b_step = views[1].strides[problem->outer];
    if (problem->view_count == 2 && views[0].dtype == DTYPE_FLOAT32 &&
        views[1].dtype == DTYPE_FLOAT32) {
        tally_dot(tally, (const float *)problem->arrays[0].data + a, a_step,
                  (const float *)problem->arrays[1].data + b, b_step, length);
        return;
    }
    for (int64_t i = 0; i < length; i++, a += a_step, b += b_step) {
        struct value term = problem_load(problem, 0, a);
        if (problem->view_count == 2) {
            term = value_product(term, problem_load(problem, 1, b));
        }
        tally_add(tally, &problem->reduction, term, a - views[0].offset);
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
PORTABLE int64_t find_taps(const struct problem *problem, int64_t item, struct tap_run *runs) {
    for (int i = problem->tap_dims - 1; i >= 0; i--) {
        int dim = problem->outer - problem->tap_dims + i;
        const struct array *arrays = &problem->arrays[tap_starts_array(i)];
        const int64_t *start = (const int64_t *)arrays[0].data + item % problem->shape[dim];
        struct tap_run *run = &runs[MAX_TAP_DIMS - problem->tap_dims + i];
        run->taps = (const struct tap *)arrays[1].data + start[0];
        run->count = start[1] - start[0];
        run->strides[0] = problem->views[0].strides[dim];
        run->strides[1] = problem->views[1].strides[dim];
        item /= problem->shape[dim];
    }
    return item;
}

PORTABLE struct value stencil_item(const struct problem *problem, int64_t item) {
    struct tap_run runs[MAX_TAP_DIMS] = {{0, 1, {0, 0}}, {0, 1, {0, 0}}, {0, 1, {0, 0}}};
    int64_t start[MAX_VIEWS] = {0};
    int64_t place = find_taps(problem, item, runs);
    problem_locate(problem, problem->outer - problem->tap_dims, place, start);
    struct tally tally = tally_start(&problem->reduction);
    for (int64_t i = 0; i < runs[0].count; i++) {
        for (int64_t j = 0; j < runs[1].count; j++) {
            int64_t a = start[0] + tap_offset(&runs[0], i, 0) + tap_offset(&runs[1], j, 0);
            int64_t b = start[1] + tap_offset(&runs[0], i, 1) + tap_offset(&runs[1], j, 1);
            for (int64_t k = 0; k < runs[2].count; k++) {
                tally_inner(problem, &tally, a + tap_offset(&runs[2], k, 0),
                            b + tap_offset(&runs[2], k, 1));
            }
        }
    }
    return tally_result(&tally, &problem->reduction);
}

PORTABLE void scan_item(const struct problem *problem, int64_t item, struct value *row) {
    int64_t start[MAX_VIEWS] = {0};
    problem_locate(problem, problem->outer, item, start);
    int64_t stride = problem->views[0].strides[problem->outer];
    struct tally tally = tally_start(&problem->reduction);
    for (int64_t i = 0; i < problem->shape[problem->outer]; i++) {
        tally_add(&tally, &problem->reduction, problem_load(problem, 0, start[0] + i * stride), i);
        row[i] = tally_result(&tally, &problem->reduction);
    }
}

/* Writes problem_width values. */
PORTABLE void problem_evaluate(const struct problem *problem, int64_t item, struct value *results) {
    if (problem->body == BODY_FORMULA) {
        *results = formula_item(problem, item);
    } else if (problem->body == BODY_STENCIL) {
        *results = stencil_item(problem, item);
    } else {
        scan_item(problem, item, results);
    }
}

#endif
