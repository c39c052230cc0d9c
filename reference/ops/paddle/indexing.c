/* Paddle's ops that read or write elements at places. One function serves an op and its gradient.
 */
#include "reference/ops/paddle/paddle.h"
#include "reference/ops/places.h"

/* Of the array that is indexed. The gradient of a write may have it only as `out_grad`. */
static struct shape indexed_shape(struct plan *plan) {
    return forms_input_shape(plan, "weight|arr|x|out_grad");
}

static int read_axis(struct plan *plan, struct shape shape) {
    return shape_wrap_dim(plan, shape.ndim, attr_integer(plan, "axis", 0));
}

void paddle_expect_read(struct plan *plan, struct node *places, struct node *fill) {
    if (paddle_is_gradient(plan)) {
        const char *output = plan->call->outputs[0].name;
        formula_expect(plan, output,
                       places_spread(plan, formula_need(plan, "out_grad"), places,
                                     ops_output_shape(plan, output)));
        return;
    }
    struct node *x = node_take(plan, formula_evaluate(plan, "weight ? arr ? x"), places);
    formula_expect(plan, "out", fill ? EVALUATE(plan, "where(a < 0, b, c)", places, fill, x) : x);
}

/* An index without dims drops the axis. */
static struct node *slice_places(struct plan *plan) {
    struct shape shape = indexed_shape(plan);
    struct node *index = formula_need(plan, "index");
    int axis = read_axis(plan, shape);
    struct node *places = places_of_slices(plan, shape, axis, index);
    return index->shape.ndim > 0
               ? places
               : node_reshape(plan, places, forms_reduce(plan, places->shape, 1U << axis, false));
}

static struct node *places_along_axis(struct plan *plan) {
    struct shape shape = indexed_shape(plan);
    int axis = shape_wrap_dim(plan, shape.ndim, attr_integer(plan, "axis", 1));
    struct node *index =
        places_wrapped(plan, formula_evaluate(plan, "indices ? index"), shape.sizes[axis]);
    return ops_places_along(plan, shape, axis, index);
}

/* The last dim of `index` holds indices of the leading dims. */
static struct node *places_of_tuples(struct plan *plan) {
    struct shape shape = indexed_shape(plan);
    struct node *index = formula_need(plan, "index");
    int64_t depth = node_size_along(plan, index, -1);
    if (depth > shape.ndim || index->shape.ndim == 0) {
        plan_unsupported_shapes(plan);
    }
    struct shape result = index->shape;
    result.sizes[result.ndim - 1] = 1;
    struct node *starts = node_broadcast(plan, node_integer(plan, 0), result);
    for (int dim = 0; dim < depth; dim++) {
        starts = EVALUATE(
            plan, "a * b + c", starts, node_integer(plan, (double)shape.sizes[dim]),
            places_wrapped(plan, node_slice(plan, index, -1, dim, 1, 1), shape.sizes[dim]));
    }
    result.ndim--;
    for (int dim = (int)depth; dim < shape.ndim; dim++) {
        shape_add(plan, &result, shape.sizes[dim]);
    }
    int64_t span = shape_span(shape, (int)depth, shape.ndim);
    return node_reshape(plan,
                        EVALUATE(plan, "a * b + c", starts, node_integer(plan, (double)span),
                                 node_positions(plan, SHAPE(span))),
                        result);
}

/* Reading. */

static void plan_gather(struct plan *plan) { paddle_expect_read(plan, slice_places(plan), NULL); }

static void plan_take_along(struct plan *plan) {
    paddle_expect_read(plan, places_along_axis(plan), NULL);
}

static void plan_read_indexed(struct plan *plan) {
    paddle_expect_read(plan, paddle_indexed_places(plan, indexed_shape(plan)), NULL);
}

static void plan_gather_nd(struct plan *plan) {
    paddle_expect_read(plan, places_of_tuples(plan), NULL);
}

/* Unlike PyTorch's, the padding row reads as zeros. */
static void plan_embedding(struct plan *plan) {
    int64_t width = node_size_along(plan, node_positions(plan, indexed_shape(plan)), 1);
    struct node *places = EVALUATE(plan, "where(column(x) == padding_idx, c, column(x) * a + b)",
                                   node_integer(plan, (double)width),
                                   node_positions(plan, SHAPE(width)), node_integer(plan, SKIPPED));
    paddle_expect_read(plan, places, node_integer(plan, 0));
}

static void plan_embedding_gradient(struct plan *plan) {
    struct shape table = ops_output_shape(plan, "weight_grad");
    struct node *rows =
        EVALUATE(plan, "where(x == padding_idx, a, x)", node_integer(plan, SKIPPED));
    struct links links = ops_links_to(plan, rows, *forms_size_along(plan, &table, 0));
    struct node *grad =
        node_reshape(plan, formula_need(plan, "out_grad"),
                     SHAPE(shape_count(rows->shape), shape_span(table, 1, table.ndim)));
    formula_expect(plan, "weight_grad", node_remap(plan, grad, 0, links, NULL, true));
}

static void plan_masked_select(struct plan *plan) {
    struct node *places = node_positions(plan, indexed_shape(plan));
    struct node *mask = formula_need(plan, "mask");
    struct shape shape = shape_of_both(plan, places->shape, mask->shape);
    paddle_expect_read(plan,
                       node_take(plan, node_broadcast(plan, places, shape),
                                 places_where_true(plan, node_broadcast(plan, mask, shape))),
                       NULL);
}

static struct node *diagonal_places(struct plan *plan) {
    return places_on_diagonal(plan, indexed_shape(plan), attr_need_integer(plan, "offset"),
                              attr_need_integer(plan, "axis1"), attr_need_integer(plan, "axis2"));
}

static void plan_diagonal(struct plan *plan) {
    paddle_expect_read(plan, diagonal_places(plan), NULL);
}

static void plan_trace(struct plan *plan) {
    struct node *places = diagonal_places(plan);
    if (paddle_is_gradient(plan)) {
        formula_evaluate(plan, "out_grad = column(out_grad)");
        paddle_expect_read(plan, places, NULL);
        return;
    }
    unsigned last = 1U << (places->shape.ndim - 1);
    struct node *sums = node_reduce(plan, node_take(plan, formula_need(plan, "x"), places),
                                    places->shape, last, REDUCE_SUM);
    formula_expect(plan, "out",
                   node_reshape(plan, sums, forms_reduce(plan, sums->shape, last, false)));
}

/* Output i reads place i - shift along a dim, or where the border sends that. */
static struct node *shifted(struct plan *plan, struct node *places, int64_t dim, int64_t size,
                            int64_t shift, enum border border) {
    struct links links =
        ops_shifted_links(plan, node_size_along(plan, places, dim), size, shift, border);
    struct node *inside = node_lay_along(plan, ops_link_counts(plan, links), places->shape.ndim,
                                         shape_wrap_dim(plan, places->shape.ndim, dim));
    return EVALUATE(plan, "where(a, b, c)", inside,
                    node_remap(plan, places, dim, links, NULL, false), node_integer(plan, SKIPPED));
}

static void plan_tile(struct plan *plan) {
    struct node *places = node_positions(plan, indexed_shape(plan));
    int64_t count = attr_length(plan, "repeat_times");
    while (places->shape.ndim < count) {
        places = node_unsqueeze(plan, places, 0);
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t size =
            node_size_along(plan, places, i - count) * forms_attr_size(plan, "repeat_times", i, 1);
        places = shifted(plan, places, i - count, size, 0, BORDER_WRAP);
    }
    paddle_expect_read(plan, places, NULL);
}

static void plan_roll(struct plan *plan) {
    struct shape shape = indexed_shape(plan);
    struct node *places =
        node_positions(plan, attr_length(plan, "axis") ? shape : SHAPE(shape_count(shape)));
    for (int64_t i = 0; i < attr_length(plan, "shifts"); i++) {
        int64_t axis = attr_item(plan, "axis", i, 0);
        places = shifted(plan, places, axis, node_size_along(plan, places, axis),
                         attr_item(plan, "shifts", i, 0), BORDER_WRAP);
    }
    paddle_expect_read(plan, node_reshape(plan, places, shape), NULL);
}

static void plan_flip(struct plan *plan) {
    struct node *places = node_positions(plan, indexed_shape(plan));
    for (int64_t i = 0; i < attr_length(plan, "axis"); i++) {
        int64_t axis = attr_item(plan, "axis", i, 0);
        int64_t size = node_size_along(plan, places, axis);
        places = node_slice(plan, places, axis, size - 1, size, -1);
    }
    paddle_expect_read(plan, places, NULL);
}

static void plan_repeat_interleave(struct plan *plan) {
    struct shape shape = indexed_shape(plan);
    int axis = read_axis(plan, shape);
    struct node *repeats =
        node_broadcast(plan, formula_need(plan, "repeats"), SHAPE(shape.sizes[axis]));
    paddle_expect_read(plan, places_of_slices(plan, shape, axis, places_repeated(plan, repeats)),
                       NULL);
}

static enum border read_border(struct plan *plan) {
    const char *mode = attr_text(plan, "mode", "constant");
    if (strcmp(mode, "reflect") == 0) {
        return BORDER_REFLECT;
    }
    if (strcmp(mode, "replicate") == 0) {
        return BORDER_REPLICATE;
    }
    return strcmp(mode, "circular") == 0 ? BORDER_WRAP : BORDER_NONE;
}

/* `pad` lists its dims from the first, and `pad3d` its spatial dims from the last. */
static void plan_pad(struct plan *plan) {
    struct node *places = node_positions(plan, indexed_shape(plan));
    enum border border = read_border(plan);
    int last = paddle_has_channels_last(plan) ? -2 : -1;
    for (int64_t i = 0; i < attr_length(plan, "paddings") / 2; i++) {
        int64_t dim = ops_name_has(plan, "3d") ? last - i : i;
        int64_t before = forms_attr_size(plan, "paddings", 2 * i, 0);
        int64_t size = node_size_along(plan, places, dim) + before +
                       forms_attr_size(plan, "paddings", 2 * i + 1, 0);
        places = shifted(plan, places, dim, size, before, border);
    }
    paddle_expect_read(plan, places, formula_need(plan, "pad_value"));
}

/* A gradient is the opposite shuffle. */
static void plan_shuffle(struct plan *plan) {
    struct node *x = paddle_move_channels(plan, formula_evaluate(plan, "out_grad ? x"), true);
    bool is_gradient = paddle_is_gradient(plan);
    struct node *places = NULL;
    if (ops_name_has(plan, "channel")) {
        int64_t groups = attr_need_integer(plan, "groups");
        places = places_shuffled(plan, x->shape, SHUFFLE_CHANNELS,
                                 is_gradient && groups > 0 ? node_size_along(plan, x, 1) / groups
                                                           : groups);
    } else {
        bool shrinks = ops_name_has(plan, "unshuffle");
        places = places_shuffled(
            plan, x->shape, shrinks != is_gradient ? SHUFFLE_FROM_PIXELS : SHUFFLE_TO_PIXELS,
            attr_need_integer(plan, shrinks ? "downscale_factor" : "upscale_factor"));
    }
    paddle_finish(plan, paddle_move_channels(plan, node_take(plan, x, places), false));
}

/* Writing. */

static bool multiplies(const struct scatter *scatter) {
    return scatter->how && strcmp(scatter->how, "prod") == 0;
}

/* The gradient at a place goes to each value that was sent there, and to the old one if it counted.
 */
static void expect_write_gradients(struct plan *plan, const struct scatter *scatter,
                                   const char *source) {
    struct node *grad = formula_need(plan, "out_grad");
    struct node *places = scatter->places;
    struct node *hits = places_spread(plan, node_integer(plan, 1), places, grad->shape);
    const char *source_grad = plan_text(plan, "%s_grad", source);
    if (!scatter->how && plan_find_output(plan, source_grad) && ops_largest(plan, hits) > 1) {
        plan_unsupported(plan, "it overwrote a place twice, which leaves no one right answer");
    }
    struct node *old_slopes = scatter->how && !scatter->excludes_old
                                  ? node_integer(plan, 1)
                                  : EVALUATE(plan, "a == 0", hits);
    struct node *sent = node_take(plan, grad, places);
    if (multiplies(scatter)) {
        struct node *factors = node_broadcast(plan, formula_need(plan, source), places->shape);
        struct node *zeros =
            places_spread(plan, EVALUATE(plan, "a == 0", factors), places, grad->shape);
        struct node *product = places_reduce(plan, EVALUATE(plan, "where(a == 0, 1, a)", factors),
                                             places, grad->shape, REDUCE_PRODUCT);
        /* Kernels divide the result by the factor, which costs a product and a quotient. */
        product = EVALUATE(plan, "within(a, 5 * abs(a))", product);
        old_slopes = EVALUATE(plan, "where(a * (b == 0), c, 0)", old_slopes, zeros, product);
        struct node *others = EVALUATE(plan, "product_of_others(a, take(b, d), take(c, d))",
                                       factors, product, zeros, places);
        sent = EVALUATE(plan, scatter->excludes_old ? "a * b" : "a * b * take(arr, c)", sent,
                        others, places);
    }
    const char *old_grad = plan_find_output(plan, "arr_grad") ? "arr_grad" : "x_grad";
    formula_expect(plan, old_grad, EVALUATE(plan, "where(b == 0, 0, a * b)", grad, old_slopes));
    if (plan_find_output(plan, source_grad)) {
        struct shape shape = ops_output_shape(plan, source_grad);
        struct node *own = node_positions(
            plan, shape_count(shape) == shape_count(places->shape) ? places->shape : shape);
        formula_expect(plan, source_grad,
                       places_spread(plan, sent, node_broadcast(plan, own, places->shape), shape));
    }
}

static void expect_written(struct plan *plan, struct scatter scatter, const char *source) {
    if (paddle_is_gradient(plan)) {
        expect_write_gradients(plan, &scatter, source);
        return;
    }
    scatter.output = "out";
    scatter.old = formula_evaluate(plan, "arr ? x");
    scatter.source = formula_need(plan, source);
    if (shape_count(scatter.source->shape) == shape_count(scatter.places->shape)) {
        scatter.source = node_reshape(plan, scatter.source, scatter.places->shape);
    }
    formula_expect(plan, "out", places_scatter(plan, scatter));
}

static void plan_put_along(struct plan *plan) {
    const char *how = attr_text(plan, "reduce", "assign");
    if (strncmp(how, "mul", strlen("mul")) == 0) {
        how = "prod";
    }
    struct scatter scatter = {.places = places_along_axis(plan),
                              .how = strcmp(how, "assign") == 0 ? NULL : how,
                              .excludes_old = !attr_integer(plan, "include_self", 1)};
    expect_written(plan, scatter, "values");
}

static void plan_scatter(struct plan *plan) {
    struct scatter scatter = {.places = slice_places(plan),
                              .how = attr_need_integer(plan, "overwrite") ? NULL : "add",
                              .excludes_old = true};
    expect_written(plan, scatter, "updates");
}

static void plan_scatter_nd(struct plan *plan) {
    expect_written(plan, (struct scatter){.places = places_of_tuples(plan), .how = "add"},
                   "updates");
}

static void plan_index_add(struct plan *plan) {
    expect_written(plan, (struct scatter){.places = slice_places(plan), .how = "add"}, "add_value");
}

static void plan_index_put(struct plan *plan) {
    struct scatter scatter = {.places = places_indexed(plan, indexed_shape(plan)),
                              .how = attr_need_integer(plan, "accumulate") ? "add" : NULL};
    expect_written(plan, scatter, "value");
}

static void plan_write_indexed(struct plan *plan) {
    struct node *places = paddle_indexed_places(plan, indexed_shape(plan));
    expect_written(plan, (struct scatter){.places = places}, "value");
}

static void plan_set_slice(struct plan *plan) {
    struct node *places = paddle_sliced_places(plan, indexed_shape(plan));
    expect_written(plan, (struct scatter){.places = places}, "values");
}

static void plan_set_numbers(struct plan *plan) {
    formula_bind(plan, "values", paddle_listed_numbers(plan));
    plan_set_slice(plan);
}

#define READ_GRADIENT "x_grad: x out_grad"
#define WRITE_GRADIENTS(source) "x_grad?: out_grad; " source "_grad?: " source " out_grad"
/* They are left unread where `axes` is empty. */
#define SLICES "starts ends steps"
#define PAD_MODES "mode=null|constant|reflect|replicate|circular"

static const struct op_row rows[] = {
    {"gather index_select", plan_gather},
    {"gather_grad index_select_grad", plan_gather, .forms = READ_GRADIENT},
    {"take_along_axis index_sample", plan_take_along, .forms = "formula arr|x"},
    {"take_along_axis_grad", plan_take_along, .forms = "arr_grad: arr"},
    {"index_sample_grad", plan_take_along, .forms = READ_GRADIENT},
    {"gather_nd", plan_gather_nd},
    {"gather_nd_grad", plan_gather_nd, .forms = READ_GRADIENT},
    {"index_elementwise_get", plan_read_indexed, .ignored = "accumulate is_combined"},
    {"index_elementwise_get_grad", plan_read_indexed, .ignored = "accumulate is_combined",
     .forms = READ_GRADIENT},
    {"embedding", plan_embedding, .ignored = "sparse", .forms = "formula weight"},
    {"embedding_grad", plan_embedding_gradient, NULL, "arg4=false|null sparse=false|null",
     .forms = "weight_grad: weight"},
    {"masked_select", plan_masked_select},
    {"masked_select_grad", plan_masked_select, .forms = READ_GRADIENT},
    {"diagonal", plan_diagonal},
    {"diagonal_grad", plan_diagonal, .forms = READ_GRADIENT},
    {"trace", plan_trace},
    {"trace_grad", plan_trace, .forms = READ_GRADIENT},
    {"tile", plan_tile},
    {"tile_grad", plan_tile, .forms = READ_GRADIENT},
    {"roll", plan_roll},
    {"roll_grad", plan_roll, .forms = READ_GRADIENT},
    {"flip", plan_flip},
    {"repeat_interleave", plan_repeat_interleave, .ignored = "output_size"},
    {"repeat_interleave_grad", plan_repeat_interleave, .ignored = "output_size",
     .forms = READ_GRADIENT},
    {"pad pad3d", plan_pad, NULL, PAD_MODES},
    {"pad_grad pad3d_grad", plan_pad, NULL, PAD_MODES, .forms = READ_GRADIENT},
    {"pixel_shuffle pixel_unshuffle channel_shuffle", plan_shuffle},
    {"pixel_shuffle_grad pixel_unshuffle_grad channel_shuffle_grad", plan_shuffle,
     .forms = "x_grad: formula out_grad"},
    {"put_along_axis", plan_put_along, .forms = "arr"},
    {"put_along_axis_grad", plan_put_along, NULL, "reduce=assign|add|mul|multiply", "out values",
     "arr_grad?: arr; values_grad?: values"},
    {"scatter", plan_scatter, .forms = "x"},
    {"scatter_grad", plan_scatter, .forms = WRITE_GRADIENTS("updates")},
    {"scatter_nd_add", plan_scatter_nd, .forms = "x"},
    {"scatter_nd_add_grad", plan_scatter_nd, .forms = WRITE_GRADIENTS("updates")},
    {"index_add", plan_index_add, .forms = "x"},
    {"index_add_grad", plan_index_add, .forms = WRITE_GRADIENTS("add_value")},
    {"index_put", plan_index_put, .forms = "x"},
    {"index_put_grad", plan_index_put, .forms = WRITE_GRADIENTS("value")},
    {"index_elementwise_put index_elementwise_put_with_tensor", plan_write_indexed, .forms = "x"},
    {"index_elementwise_put_grad index_elementwise_put_with_tensor_grad", plan_write_indexed,
     .forms = WRITE_GRADIENTS("value")},
    {"set_value", plan_set_numbers, .ignored = SLICES, .forms = "x"},
    {"set_value_grad", plan_set_slice, .ignored = "arg1 arg2 arg3", .forms = "x_grad: out_grad"},
    {"set_value_with_tensor", plan_set_slice, .ignored = SLICES, .forms = "x"},
    {"set_value_with_tensor_grad", plan_set_slice, .ignored = SLICES " values",
     .forms = WRITE_GRADIENTS("values")},
};

const struct op_group paddle_indexing_ops = {"Indexing", ROWS(rows), .forms = "formula x"};
