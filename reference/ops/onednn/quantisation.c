/* oneDNN's scales and zero points, and the compensation of int8 weights. */
#include "reference/ops/onednn/onednn.h"

static int64_t read_mask(struct plan *plan, const char *name) {
    return attr_integer(plan, plan_text(plan, "%s_mask", name), 0);
}

/* For a library that does not tell the mask. */
static int64_t guess_mask(struct plan *plan, const char *name, struct shape shape, int64_t count) {
    int64_t mask = 0;
    for (int dim = 0; dim < shape.ndim; dim++) {
        if (shape.sizes[dim] == count) {
            mask |= 1 << dim;
        }
    }
    if (__builtin_popcountll(mask) != 1) {
        plan_unsupported(plan, "oneDNN does not say along which dims its %s lie", name);
    }
    return mask;
}

static struct shape masked(struct shape shape, int64_t mask) {
    for (int dim = 0; dim < shape.ndim; dim++) {
        if (!(mask >> dim & 1)) {
            shape.sizes[dim] = 1;
        }
    }
    return shape;
}

/* Repeats each value along `dim`, for each element of its group. */
static struct node *ungrouped(struct plan *plan, struct node *values, int dim, int64_t size) {
    int64_t group = size / values->shape.sizes[dim];
    struct links links = links_start(plan, size, size);
    for (int64_t i = 0; i < size; i++) {
        links_add(plan, &links, i, i / group, 0);
    }
    return node_remap(plan, values, dim, links, NULL, false);
}

/* Kernels ignore the strides of scales. Where that matters, the capture also has their memory. */
static struct node *in_memory_order(struct plan *plan, const char *name) {
    struct node *values = formula_lookup(plan, name);
    const struct tensor *memory = plan_find_input(plan, plan_text(plan, UNREAD_PREFIX "%s", name));
    return memory ? node_from_tensor(plan, name, memory) : values;
}

struct node *onednn_quantisation(struct plan *plan, const char *name, const struct node *x) {
    struct node *values = in_memory_order(plan, name);
    int64_t mask = read_mask(plan, name);
    struct shape groups = ops_attr_shape(plan, plan_text(plan, "%s_groups", name));
    if (!values || shape_count(values->shape) == 1) {
        return values ? node_reshape(plan, values, (struct shape){0}) : NULL;
    }
    int64_t count = shape_count(values->shape);
    struct shape whole = masked(x->shape, mask ? mask : guess_mask(plan, name, x->shape, count));
    struct shape own = whole;
    for (int i = 0; i < groups.ndim; i++) {
        int64_t *size = forms_size_along(plan, &own, i - groups.ndim);
        if (*size > 1 && groups.sizes[i] > 0 && *size % groups.sizes[i] == 0) {
            *size /= groups.sizes[i];
        }
    }
    if (shape_count(own) != count) {
        plan_unsupported(plan, "its %s are not as many as their mask says", name);
    }
    values = node_reshape(plan, values, own);
    for (int dim = 0; dim < own.ndim; dim++) {
        if (own.sizes[dim] != whole.sizes[dim]) {
            values = ungrouped(plan, values, dim, whole.sizes[dim]);
        }
    }
    return values;
}

struct node *onednn_centred(struct plan *plan, const char *name) {
    struct node *x = formula_need(plan, name);
    struct node *zero = onednn_quantisation(plan, plan_text(plan, "%s_zero_points", name), x);
    return zero ? EVALUATE(plan, "a - b", x, zero) : x;
}

struct node *onednn_dequantised(struct plan *plan, const char *name) {
    struct node *x = onednn_centred(plan, name);
    struct node *scales = onednn_quantisation(plan, plan_text(plan, "%s_scales", name), x);
    return scales ? EVALUATE(plan, "a * b", x, scales) : x;
}

struct node *onednn_scale_adjustment(struct plan *plan) {
    if (!attr_integer(plan, "compensation", 0)) {
        return NULL;
    }
    if (!plan_find_attr(plan, "scale_adjust")) {
        plan_unsupported(plan, "oneDNN does not say whether it halved the compensated weights");
    }
    return formula_need(plan, "scale_adjust");
}

/* A kernel that adds 128 to a signed source, or ignores its zero point, corrects its sums by these.
 */
void onednn_expect_compensation(struct plan *plan) {
    static const struct {
        const char *name;
        int factor;
    } kinds[] = {{"compensation", -128}, {"zero_point_compensation", -1}};
    for (int64_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *output = plan_text(plan, UNREAD_PREFIX "%s", kinds[i].name);
        if (!plan_find_output(plan, output)) {
            continue;
        }
        struct node *weights = ops_output_node(plan, "dst");
        struct node *got = ops_output_node(plan, output);
        struct node *sums = node_reduce(plan, weights, weights->shape,
                                        ops_broadcast_dims(weights->shape, got->shape), REDUCE_SUM);
        plan_ignore(plan, output);
        formula_expect_derived(plan, "dst", kinds[i].name, got,
                               EVALUATE(plan, "a * b", sums, node_integer(plan, kinds[i].factor)));
    }
}
