#include "reference/ops/common.h"

static void plan_cat(struct plan *plan) {
    expect(plan, "result",
           join_inputs(plan, "tensors", need_integer(plan, "dim"), name_has(plan, "stack")));
}

/* Each output shows its own size. */
static void plan_split(struct plan *plan) {
    struct node *x = need(plan, "self");
    int dim = wrap_dim(plan, x->shape.ndim, need_integer(plan, "dim"));
    for (int64_t i = 0, start = 0; i < plan->call->output_count; i++) {
        const struct operand *output = &plan->call->outputs[i];
        bool keeps_dim = output->tensor.ndim == x->shape.ndim && x->shape.ndim > 0;
        int64_t size = keeps_dim ? output->tensor.shape[dim] : 1;
        expect(plan, output->name, slice(plan, x, dim, start, size, 1));
        start += size;
    }
}

/* The links that read a slice, a narrowing or one index out of a dim of this size. */
static struct links slice_links(struct plan *plan, int64_t size) {
    int64_t start =
        clamped_index(attr_integer(plan, "index", attr_integer(plan, "start", 0)), size);
    int64_t end = clamped_index(attr_integer(plan, "end", size), size);
    int64_t step = attr_integer(plan, "step", 1);
    int64_t count = end > start && step > 0 ? (end - start - 1) / step + 1 : 0;
    count = attr_integer(plan, "length", name_has(plan, "select") ? 1 : count);
    struct links links = links_start(plan, count, 0);
    for (int64_t i = 0; i < count && i < size; i++) {
        links_add(plan, &links, i, start + i * step, 0);
    }
    return links;
}

static void plan_slice(struct plan *plan) {
    struct node *x = need(plan, "self");
    int64_t dim = need_integer(plan, "dim");
    expect(plan, "result",
           remap(plan, x, dim, slice_links(plan, size_along(plan, x, dim)), NULL, false));
}

static void plan_unslice(struct plan *plan) {
    struct shape shape = output_shape(plan, "result");
    int dim = wrap_dim(plan, shape.ndim, need_integer(plan, "dim"));
    struct node *part = formula(plan, "grad_output ? src");
    part = name_has(plan, "select") ? unsqueeze(plan, part, dim) : part;
    struct links links =
        links_reversed(plan, slice_links(plan, shape.sizes[dim]), shape.sizes[dim]);
    bind(plan, "spread", remap(plan, part, dim, links, NULL, false));
    bind(plan, "inside", lay_along(plan, link_counts(plan, links), shape.ndim, dim));
}

static void plan_permute(struct plan *plan) {
    struct node *x = need(plan, "self");
    expect(plan, "result",
           name_has(plan, "permute")
               ? permute(plan, x, attr_shape(plan, "dims"))
               : transpose(plan, x, attr_integer(plan, "dim0", 0), attr_integer(plan, "dim1", -1)));
}

static void plan_flip(struct plan *plan) {
    struct node *x = need(plan, "self");
    struct shape dims = attr_shape(plan, "dims");
    for (int i = 0; i < dims.ndim; i++) {
        int64_t size = size_along(plan, x, dims.sizes[i]);
        x = slice(plan, x, dims.sizes[i], size - 1, size, -1);
    }
    expect(plan, "result", x);
}

enum border { BORDER_NONE, BORDER_WRAP, BORDER_REFLECT, BORDER_REPLICATE };

/* Output i reads input i - shift, or where the border sends that. */
static struct links shifted_links(struct plan *plan, int64_t inputs, int64_t outputs, int64_t shift,
                                  enum border border) {
    struct links links = links_start(plan, outputs, outputs);
    shift = border == BORDER_WRAP && inputs > 0 ? shift % inputs : (int32_t)shift;
    for (int64_t i = 0; i < outputs && inputs > 0; i++) {
        int64_t from = i - shift;
        if (border == BORDER_WRAP) {
            from = (from % inputs + inputs) % inputs;
        } else if (border == BORDER_REFLECT) {
            from = from < 0 ? -from : from >= inputs ? 2 * (inputs - 1) - from : from;
        } else if (border == BORDER_REPLICATE) {
            from = from < 0 ? 0 : from >= inputs ? inputs - 1 : from;
        }
        if (from >= 0 && from < inputs) {
            links_add(plan, &links, i, from, 0);
        }
    }
    return links;
}

static void plan_roll(struct plan *plan) {
    struct shape dims = attr_shape(plan, "dims");
    struct shape shifts = attr_shape(plan, "shifts");
    struct node *x = dims.ndim ? need(plan, "self") : flatten(plan, need(plan, "self"));
    for (int i = 0; i < shifts.ndim && x->shape.ndim > 0; i++) {
        int64_t size = size_along(plan, x, dims.sizes[i]);
        x = remap(plan, x, dims.sizes[i],
                  shifted_links(plan, size, size, shifts.sizes[i], BORDER_WRAP), NULL, false);
    }
    expect(plan, "result", x);
}

static void plan_repeat(struct plan *plan) {
    struct shape shape = output_shape(plan, "result");
    struct node *x = need(plan, "self");
    while (x->shape.ndim < shape.ndim) {
        x = unsqueeze(plan, x, 0);
    }
    for (int dim = 0; dim < shape.ndim; dim++) {
        int64_t size = x->shape.sizes[dim];
        int64_t repeated = size * (int32_t)attr_item(plan, "repeats", dim, 1);
        if (repeated != size) {
            x = remap(plan, x, dim, shifted_links(plan, size, repeated, 0, BORDER_WRAP), NULL,
                      false);
        }
    }
    ignore(plan, "repeats");
    expect(plan, "result", x);
}

static void plan_pad(struct plan *plan) {
    enum border border = name_has(plan, "reflection")    ? BORDER_REFLECT
                         : name_has(plan, "replication") ? BORDER_REPLICATE
                                                         : BORDER_NONE;
    const char *amounts = border == BORDER_NONE ? "pad" : "padding";
    bool backward = name_has(plan, "backward");
    struct shape shape = output_shape(plan, "result");
    struct node *x = need(plan, backward ? "grad_output" : "self");
    struct node *inside = integer_node(plan, 1);
    for (int64_t i = 0; i < attr_length(plan, amounts) / 2; i++) {
        int dim = wrap_dim(plan, shape.ndim, -1 - i);
        int64_t given = size_along(plan, x, dim);
        int64_t wanted = shape.sizes[dim];
        struct links links =
            shifted_links(plan, backward ? wanted : given, backward ? given : wanted,
                          attr_item(plan, amounts, 2 * i, 0), border);
        links = backward ? links_reversed(plan, links, wanted) : links;
        x = remap(plan, x, dim, links, NULL, backward);
        inside = EVALUATE(plan, "a * b", inside,
                          lay_along(plan, link_counts(plan, links), shape.ndim, dim));
    }
    bind(plan, "padded", x);
    bind(plan, "inside", inside);
}

static const struct op_row rows[] = {
    {"cat stack", plan_cat},
    {"split_copy split_with_sizes_copy unbind_copy", plan_split,
     .ignored = "split_size split_sizes"},
    {"slice_copy select_copy narrow_copy", plan_slice},
    {"slice_backward select_backward", plan_unslice, "spread", .ignored = "input_sizes"},
    {"slice_scatter select_scatter", plan_unslice, "where(inside, spread, self)"},
    {"view_copy _reshape_copy squeeze_copy unsqueeze_copy expand_copy", NULL, "self", "dtype=null",
     "size dim implicit"},
    {"permute_copy transpose_copy t_copy", plan_permute},
    {"flip", plan_flip},
    {"roll", plan_roll},
    {"repeat", plan_repeat},
    {"constant_pad_nd", plan_pad, "where(inside, padded, value)"},
    {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
     "replication_pad3d",
     plan_pad, "padded"},
    {"reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward "
     "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
     plan_pad, "padded", .ignored = "self"},
};

const struct op_group torch_movement_ops = {"Joining, slicing and padding", ROWS(rows)};
