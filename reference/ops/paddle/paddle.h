/* What Paddle's groups of ops share. */
#ifndef OPSUM_REFERENCE_OPS_PADDLE_PADDLE_H
#define OPSUM_REFERENCE_OPS_PADDLE_PADDLE_H

#include "reference/ops/window.h"

/* Expects the value of an op's `out`, or of a gradient's `x_grad`. */
static inline void paddle_finish(struct plan *plan, struct node *value) {
    formula_expect(plan, plan_find_output(plan, "out") ? "out" : "x_grad", value);
}

static inline bool paddle_is_gradient(const struct plan *plan) {
    return ops_name_has(plan, "_grad");
}

static inline bool paddle_has_text(struct plan *plan, const char *attr, const char *text) {
    return strcmp(attr_text(plan, attr, ""), text) == 0;
}

/* The CPU kernels clip the exponent at -64, which adds up to exp(-64) to each element. It needs
 * `paddle_bind_unit`. */
#define PADDLE_SOFTMAX(x) "within(exp(shifted(" x ")), 1.7e-28 / unit) / sum(exp(shifted(" x ")))"

extern const struct form_rules paddle_form_rules;

struct slice {
    int64_t start, step, count;
};

/* Slice number `i` of the call, out of a dim of this size, as Python takes it. */
struct slice paddle_slice(struct plan *plan, int64_t i, int64_t size);
/* The links that read it. */
struct links paddle_slice_links(struct plan *plan, int64_t i, int64_t size);
/* The places of `x[...]` in an array of this shape: with slices alone, and with tensors too. */
struct node *paddle_sliced_places(struct plan *plan, struct shape shape);
struct node *paddle_indexed_places(struct plan *plan, struct shape shape);
/* The argument `values`, in the shape that the attr `shape` gives. */
struct node *paddle_listed_numbers(struct plan *plan);
/* What the attr `shape` asks of an array that has elements. */
struct shape paddle_reshaped(struct plan *plan, struct shape own);
/* Sets the padding of spatial dim `i` of `dims`. For SAME, it needs the axis's inputs, kernel and
 * stride. */
void paddle_pad_axis(struct plan *plan, struct window_axis *axis, int i, int dims);
/* All but its `outputs`. */
struct window_axis paddle_convolution_axis(struct plan *plan, int64_t inputs, int64_t kernel, int i,
                                           int dims);
bool paddle_has_channels_last(struct plan *plan);
/* From the call's layout to [batch, channel, spatial dims...], or back. */
struct node *paddle_move_channels(struct plan *plan, struct node *x, bool to_front);
/* Eigen's polynomials, and arithmetic in the tensors' own type. */
void paddle_start_elements(struct plan *plan);
void paddle_bind_unit(struct plan *plan);
/* Expects a gradient, which sums its terms over the dims along which its input was broadcast. */
void paddle_expect_unbroadcast(struct plan *plan, const char *output, struct node *terms);
/* Expects the elements at these places, or the gradient of reading them. `fill` stands for a place
 * that is SKIPPED, and may be NULL. */
void paddle_expect_read(struct plan *plan, struct node *places, struct node *fill);

#endif
