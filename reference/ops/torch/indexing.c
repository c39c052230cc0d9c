#include "reference/graph/stage.h"
#include "reference/ops/common.h"

static struct node *at_least_vector(struct plan *plan, struct node *x) {
    return x->shape.ndim ? x : flatten(plan, x);
}

static struct node *wrapped(struct plan *plan, struct node *index, int64_t size) {
    return EVALUATE(plan, "where(a < 0, a + b, a)", index, integer_node(plan, (double)size));
}

static int read_dim(struct plan *plan, struct shape shape) {
    return wrap_dim(plan, shape.ndim, need_integer(plan, "dim"));
}

/* The positions of the whole slices that the vector `index` picks along `dim`. */
static struct node *slice_places(struct plan *plan, struct shape shape, int dim,
                                 struct node *index) {
    if (shape.ndim == 0) {
        return index;
    }
    struct shape picked = shape;
    picked.sizes[dim] = shape_count(index->shape);
    index = lay_along(plan, wrapped(plan, index, shape.sizes[dim]), shape.ndim, dim);
    return places_along(plan, shape, dim, broadcast(plan, index, picked));
}

static struct node *true_places(struct plan *plan, struct node *mask) {
    const struct value *flags = node_values(plan, mask);
    struct value *places = plan_allocate(plan, shape_count(mask->shape), sizeof *places);
    int64_t count = 0;
    for (int64_t i = 0; i < shape_count(mask->shape); i++) {
        if (flags[i].number != 0) {
            places[count++].number = (double)i;
        }
    }
    struct node *node = values_node(plan, SHAPE(count), places);
    node->integer = true;
    return node;
}

/* The positions that x[indices] picks, by NumPy's rules for advanced indexing. */
static struct node *indexed_places(struct plan *plan, struct shape shape) {
    struct node *rest = positions(plan, shape);
    struct node *picked = integer_node(plan, 0);
    struct shape kept = {0};
    int before = -1;
    for (int dim = 0, item = 0; dim < shape.ndim; item++) {
        const char *name = plan_text(plan, "indices[%d]", item);
        const struct tensor *tensor = find_input(plan, name);
        if (!tensor) {
            shape_add(plan, &kept, shape.sizes[dim++]);
            continue;
        }
        before = before < 0 || before == kept.ndim ? kept.ndim : 0;
        bool is_mask = tensor->dtype == DTYPE_BOOL || tensor->dtype == DTYPE_UINT8;
        struct node *index = tensor_node(plan, name, tensor);
        index = is_mask ? true_places(plan, index) : wrapped(plan, index, shape.sizes[dim]);
        for (int end = dim + (is_mask ? tensor->ndim : 1); dim < end; dim++) {
            rest = slice(plan, rest, dim, 0, 1, 1);
        }
        picked = EVALUATE(plan, "a + b * c", picked, index,
                          integer_node(plan, (double)shape_span(shape, dim, shape.ndim)));
    }
    rest = reshape(plan, rest, kept);
    before = before < 0 ? 0 : before;
    for (int i = picked->shape.ndim; i > 0; i--) {
        rest = unsqueeze(plan, rest, before);
    }
    for (int i = before; i < kept.ndim; i++) {
        picked = unsqueeze(plan, picked, -1);
    }
    return EVALUATE(plan, "a + b", rest, picked);
}

/* Where several values go to one place, any of them may be the last. */
static struct node *any_of(struct plan *plan, struct node *source, struct node *places,
                           struct links links) {
    struct node *got = take(plan, output_node(plan, "result"), places);
    struct node *misses =
        EVALUATE(plan, "(a != b) * (1 - isnan(a) * isnan(b))",
                 apply(plan, FUNCTION_EXACT, EVALUATE(plan, "real(a)", source), NULL, NULL),
                 EVALUATE(plan, "real(a)", got));
    return take(plan, source, collect(plan, misses, links, REDUCE_ARGMIN));
}

/* How a scatter combines what arrives at a place (a), its number (c), and what was there (b). */
static const struct combination {
    const char *name;
    enum reducer reducer;
    const char *with_self, *alone;
} combinations[] = {
    {"add", REDUCE_SUM, "narrow(a) + within(b, abs(b) * c)", "a"},
    {"sum", REDUCE_SUM, "narrow(a) + within(b, abs(b) * c)", "a"},
    {"mean", REDUCE_SUM, "narrow(narrow(a) + within(b, abs(b) * c)) / (c + 1)", "narrow(a) / c"},
    {"multiply", REDUCE_PRODUCT, "narrow(a) * b", "a"},
    {"prod", REDUCE_PRODUCT, "narrow(a) * b", "a"},
    {"amax", REDUCE_MAX, "max(a, b)", "a"},
    {"amin", REDUCE_MIN, "min(a, b)", "a"},
};

static struct node *combine(struct plan *plan, const char *how, struct node *source,
                            struct links links, struct node *old) {
    for (int64_t i = 0; i < COUNT_OF(combinations); i++) {
        const struct combination *way = &combinations[i];
        if (strcmp(way->name, how) == 0 && !(old->integer && strcmp(how, "mean") == 0)) {
            return EVALUATE(
                plan, attr_integer(plan, "include_self", 1) ? way->with_self : way->alone,
                collect(plan, source, links, way->reducer), old, link_counts(plan, links));
        }
    }
    refuse(plan, "the reference lacks this op with reduce=%s", how);
}

/* `how` is NULL for overwriting. */
static void expect_scattered(struct plan *plan, struct node *source, struct node *places,
                             const char *how) {
    struct node *old = flatten(plan, need(plan, "self"));
    while (source->shape.ndim > places->shape.ndim) {
        places = unsqueeze(plan, places, 0);
    }
    if (old->integer) {
        source = EVALUATE(plan, "trunc(real(a))", source);
    } else {
        enum dtype dtype = dtype_component(need_output(plan, "result")->dtype);
        source = convert(plan, how ? FUNCTION_MAY_ROUND : FUNCTION_ROUND_TO, source, dtype);
    }
    source = broadcast(plan, source, places->shape);
    struct links links = links_to(plan, places, shape_count(old->shape));
    struct node *new =
        how ? combine(plan, how, source, links, old) : any_of(plan, source, places, links);
    expect(plan, "result", EVALUATE(plan, "where(a, b, c)", link_counts(plan, links), new, old));
}

static void plan_index(struct plan *plan) {
    struct node *x = need(plan, "self");
    expect(plan, "result", take(plan, x, indexed_places(plan, x->shape)));
}

static void plan_index_put(struct plan *plan) {
    expect_scattered(plan, need(plan, "values"), indexed_places(plan, need(plan, "self")->shape),
                     need_integer(plan, "accumulate") ? "add" : NULL);
}

static struct node *indexed_slices(struct plan *plan) {
    struct shape shape = need(plan, "self")->shape;
    return slice_places(plan, shape, read_dim(plan, shape), need(plan, "index"));
}

static void plan_index_select(struct plan *plan) {
    expect(plan, "result", take(plan, need(plan, "self"), indexed_slices(plan)));
}

static void plan_index_write(struct plan *plan) {
    bool adds = name_has(plan, "index_add");
    expect_scattered(plan,
                     formula(plan, adds ? "narrow(narrow(alpha) * source)" : "source ? value"),
                     indexed_slices(plan), adds ? "add" : attr_text(plan, "reduce", NULL));
}

static struct node *gathered_places(struct plan *plan) {
    struct shape shape = at_least_vector(plan, need(plan, "self"))->shape;
    return places_along(plan, shape, read_dim(plan, shape),
                        at_least_vector(plan, need(plan, "index")));
}

static void plan_gather(struct plan *plan) {
    expect(plan, "result", take(plan, need(plan, "self"), gathered_places(plan)));
}

static void plan_scatter(struct plan *plan) {
    struct node *places = gathered_places(plan);
    struct node *source = formula(plan, "src ? value");
    for (int dim = 0; dim < source->shape.ndim; dim++) {
        source = slice(plan, source, dim, 0, size_along(plan, places, dim), 1);
    }
    expect_scattered(plan, source, places,
                     name_has(plan, "scatter_add") ? "add" : attr_text(plan, "reduce", NULL));
}

static void bind_flat_index(struct plan *plan) {
    bind(plan, "index", wrapped(plan, need(plan, "index"), shape_count(need(plan, "self")->shape)));
}

static void plan_put(struct plan *plan) {
    bind_flat_index(plan);
    expect_scattered(plan, flatten(plan, need(plan, "source")), flatten(plan, need(plan, "index")),
                     need_integer(plan, "accumulate") ? "add" : NULL);
}

static struct node *masked_places(struct plan *plan) {
    struct node *mask = need(plan, "mask");
    struct shape shape = shape_of_both(plan, need(plan, "self")->shape, mask->shape);
    bind(plan, "self", broadcast(plan, need(plan, "self"), shape));
    return true_places(plan, broadcast(plan, mask, shape));
}

static void plan_masked_select(struct plan *plan) {
    struct node *places = masked_places(plan);
    expect(plan, "result", take(plan, need(plan, "self"), places));
}

static void plan_masked_scatter(struct plan *plan) {
    struct node *places = masked_places(plan);
    struct node *source = flatten(plan, need(plan, "source"));
    expect_scattered(plan, slice(plan, source, 0, 0, shape_count(places->shape), 1), places, NULL);
}

static void plan_embedding(struct plan *plan) {
    struct node *table = need(plan, "weight");
    expect(plan, "result",
           take(plan, table, slice_places(plan, table->shape, 0, need(plan, "indices"))));
}

static void plan_embedding_backward(struct plan *plan) {
    struct shape shape = output_shape(plan, "result");
    struct node *rows =
        EVALUATE(plan, "where(indices == padding_idx, a, indices)", integer_node(plan, SKIPPED));
    struct links links = links_to(plan, rows, need_integer(plan, "num_weights"));
    struct node *grad = reshape(plan, need(plan, "grad_output"),
                                SHAPE(shape_count(rows->shape), shape_span(shape, 1, shape.ndim)));
    bind(plan, "sums", remap(plan, grad, 0, links, NULL, true));
    bind(plan, "uses", unsqueeze(plan, link_counts(plan, links), 1));
}

static const struct op_row rows[] = {
    {"embedding", plan_embedding, .ignored = "padding_idx scale_grad_by_freq sparse"},
    {"embedding_dense_backward", plan_embedding_backward, "sums", "scale_grad_by_freq=false"},
    {"embedding_dense_backward", plan_embedding_backward, "narrow(narrow(sums)) / max(uses, 1)",
     "scale_grad_by_freq=true"},
    {"index _unsafe_index", plan_index},
    {"index_put _index_put_impl _unsafe_index_put", plan_index_put, .ignored = "unsafe"},
    {"index_select", plan_index_select},
    {"index_add index_copy index_fill index_reduce", plan_index_write},
    {"gather", plan_gather, .ignored = "sparse_grad"},
    {"scatter scatter_add scatter_reduce", plan_scatter},
    {"take", bind_flat_index, "take(self, index)"},
    {"put", plan_put},
    {"masked_select", plan_masked_select},
    {"masked_scatter", plan_masked_scatter},
};

const struct op_group torch_indexing_ops = {"Embedding, gather and scatter", ROWS(rows)};
