#include "reference/graph/node.h"
#include "reference/graph/stage.h"

/* The shortest inner dim for which it pays to copy an operand so that the dim is contiguous. */
enum { WORTH_PACKING = 8 };

struct links links_start(struct plan *plan, int64_t outputs, int64_t capacity) {
    return (struct links){plan_allocate(plan, capacity, sizeof(struct link)), 0, capacity, outputs};
}

void links_add(struct plan *plan, struct links *links, int64_t to, int64_t from, int64_t via) {
    if (links->count == links->capacity) {
        struct links grown = links_start(plan, links->outputs, 2 * links->capacity + 16);
        memcpy(grown.items, links->items, links->count * sizeof *links->items);
        grown.count = links->count;
        *links = grown;
    }
    links->items[links->count++] = (struct link){to, from, via};
}

struct links links_reversed(struct plan *plan, struct links links, int64_t outputs) {
    struct links reversed = links_start(plan, outputs, links.count);
    for (int64_t i = 0; i < links.count; i++) {
        links_add(plan, &reversed, links.items[i].from, links.items[i].to, links.items[i].via);
    }
    return reversed;
}

/* A counting sort by output, which keeps the order of each output's links. */
static void add_taps(struct plan *plan, struct array *arrays, struct links links, int64_t a_size,
                     int64_t b_size) {
    int64_t *starts = plan_allocate(plan, links.outputs + 2, sizeof *starts);
    struct tap *taps = plan_allocate(plan, links.count, sizeof *taps);
    for (int64_t i = 0; i < links.count; i++) {
        struct link link = links.items[i];
        if (link.to < 0 || link.to >= links.outputs || link.from < 0 || link.from >= a_size ||
            link.via < 0 || link.via >= b_size) {
            refuse(plan, "an index is out of range");
        }
        starts[link.to + 2]++;
    }
    for (int64_t i = 0; i < links.outputs; i++) {
        starts[i + 2] += starts[i + 1];
    }
    for (int64_t i = 0; i < links.count; i++) {
        struct link link = links.items[i];
        taps[starts[link.to + 1]++] = (struct tap){{link.from, link.via}};
    }
    arrays[0] = (struct array){starts, (links.outputs + 1) * (int64_t)sizeof *starts};
    arrays[1] = (struct array){taps, links.count * (int64_t)sizeof *taps};
}

static float *copy_floats(const struct node *x, int dim, int64_t offset, float *to) {
    for (int64_t i = 0; i < x->shape.sizes[dim]; i++, offset += x->view.strides[dim]) {
        if (dim == x->shape.ndim - 1) {
            *to++ = (float)element_load(x->view.dtype, x->array.data, offset);
        } else {
            to = copy_floats(x, dim + 1, offset, to);
        }
    }
    return to;
}

/* Where every element is checked, an operand is read many times, and float32 rows are fastest. */
static struct node *packed(struct plan *plan, struct node *x) {
    int last = x->shape.ndim - 1;
    enum dtype dtype = x->view.dtype;
    bool fits = x->view.source == SOURCE_TENSOR && !x->integer && dtype != DTYPE_FLOAT64;
    bool is_fast = dtype == DTYPE_FLOAT32 &&
                   (x->view.strides[last] == 1 || x->shape.sizes[last] < WORTH_PACKING);
    if (!plan->options->every_element || !fits || is_fast) {
        return x;
    }
    float *data = plan_allocate(plan, shape_count(x->shape), sizeof *data);
    copy_floats(x, 0, x->view.offset, data);
    struct tensor tensor = {
        .data = data, .dtype = DTYPE_FLOAT32, .ndim = x->shape.ndim, .shape = x->shape.sizes};
    return tensor_node(plan, "", &tensor);
}

static struct node *part_stencil(struct plan *plan, struct stencil spec, struct node *a,
                                 struct node *b) {
    spec.a = a;
    spec.b = b;
    return stencil(plan, spec);
}

static struct node *complex_stencil(struct plan *plan, struct stencil spec) {
    struct node *a = spec.a;
    struct node *b = spec.b;
    if (spec.reducer != REDUCE_SUM) {
        refuse_complex(plan);
    }
    if (!a->imaginary) {
        return complex_node(plan, part_stencil(plan, spec, a, b->real),
                            part_stencil(plan, spec, a, b->imaginary));
    }
    struct node *first = part_stencil(plan, spec, a->real, b);
    struct node *second = part_stencil(plan, spec, a->imaginary, b);
    if (!first->imaginary) {
        return complex_node(plan, first, second);
    }
    return complex_node(plan, apply(plan, FUNCTION_SUB, first->real, second->imaginary, NULL),
                        apply(plan, FUNCTION_ADD, first->imaginary, second->real, NULL));
}

static struct reduction stencil_reduction(const struct draft *draft, const struct stencil *spec,
                                          bool integer) {
    struct reduction reduction = {.reducer = spec->reducer, .independent = draft->independent};
    if (!integer) {
        reduction.precision = precision_of(draft->working);
        reduction.term_unit = spec->b ? reduction.precision.unit + draft->term_unit : 0;
    }
    return reduction;
}

static struct shape leading_dims(struct plan *plan, const struct stencil *spec) {
    struct shape a = spec->a->shape;
    struct shape b = spec->b ? spec->b->shape : a;
    if (a.ndim != b.ndim || a.ndim <= spec->tap_dims || spec->tap_dims > MAX_TAP_DIMS ||
        a.sizes[a.ndim - 1] != b.sizes[b.ndim - 1]) {
        refuse_shapes(plan);
    }
    a.ndim = b.ndim = a.ndim - spec->tap_dims - 1;
    return shape_of_both(plan, a, b);
}

struct node *stencil(struct plan *plan, struct stencil spec) {
    if (spec.a->imaginary || (spec.b && spec.b->imaginary)) {
        return complex_stencil(plan, spec);
    }
    struct shape shape = leading_dims(plan, &spec);
    int leading = shape.ndim;
    struct node *operands[2] = {loadable(plan, spec.a), spec.b ? loadable(plan, spec.b) : NULL};
    struct stage *stage = stage_start(plan, BODY_STENCIL);
    struct problem *problem = &stage->problem;
    for (int i = 0; i < 2 && operands[i]; i++) {
        stage_add_view(stage, spec.b ? packed(plan, operands[i]) : operands[i]);
        for (int dim = 0; dim < leading; dim++) {
            problem->views[i].strides[dim] *= operands[i]->shape.sizes[dim] != 1;
        }
    }
    int64_t inner = size_along(plan, spec.a, -1);
    stage->item_work = (double)inner + 16;
    for (int i = 0; i < spec.tap_dims; i++) {
        struct links links = spec.links[i];
        add_taps(plan, &problem->arrays[tap_starts_array(i)], links,
                 spec.a->shape.sizes[leading + i],
                 spec.b ? spec.b->shape.sizes[leading + i] : INT64_MAX);
        problem->array_count = tap_starts_array(i + 1);
        shape_add(plan, &shape, links.outputs);
        stage->item_work *= larger((double)links.count / larger((double)links.outputs, 1), 1);
    }
    memcpy(problem->shape, shape.sizes, sizeof shape.sizes);
    problem->shape[shape.ndim] = inner;
    problem->outer = shape.ndim;
    problem->ndim = shape.ndim + 1;
    problem->tap_dims = spec.tap_dims;
    struct node *result = stage_node(plan, shape, stage);
    result->integer = (spec.a->integer && (!spec.b || spec.b->integer)) ||
                      spec.reducer == REDUCE_ARGMAX || spec.reducer == REDUCE_ARGMIN;
    problem->reduction = stencil_reduction(&plan->draft, &spec, result->integer);
    return spec.spills ? spilled(plan, result) : result;
}

struct node *remap(struct plan *plan, struct node *x, int64_t dim, struct links links,
                   struct node *weights, bool spills) {
    int ndim = x->shape.ndim;
    struct stencil spec = {.a = unsqueeze(plan, transpose(plan, x, dim, -1), -1),
                           .b = weights ? lay_along(plan, weights, ndim + 1, ndim - 1) : NULL,
                           .tap_dims = 1,
                           .links = {links},
                           .reducer = REDUCE_SUM,
                           .spills = spills};
    return transpose(plan, stencil(plan, spec), dim, -1);
}

struct node *matmul(struct plan *plan, struct node *a, struct node *b) {
    while (a->shape.ndim < b->shape.ndim || a->shape.ndim < 2) {
        a = unsqueeze(plan, a, 0);
    }
    while (b->shape.ndim < a->shape.ndim) {
        b = unsqueeze(plan, b, 0);
    }
    return stencil(plan, (struct stencil){.a = unsqueeze(plan, a, -2),
                                          .b = unsqueeze(plan, transpose(plan, b, -1, -2), -3),
                                          .reducer = REDUCE_SUM});
}

struct node *scan(struct plan *plan, struct node *x, int64_t dim, enum reducer reducer) {
    if (x->imaginary && reducer != REDUCE_SUM) {
        refuse_complex(plan);
    }
    if (x->imaginary) {
        return complex_node(plan, scan(plan, x->real, dim, reducer),
                            scan(plan, x->imaginary, dim, reducer));
    }
    if (x->shape.ndim == 0 || shape_count(x->shape) == 0) {
        return x;
    }
    struct node *rows = loadable(plan, transpose(plan, x, dim, -1));
    struct stage *stage = stage_start(plan, BODY_SCAN);
    struct problem *problem = &stage->problem;
    stage_add_view(stage, rows);
    memcpy(problem->shape, rows->shape.sizes, sizeof problem->shape);
    problem->ndim = rows->shape.ndim;
    problem->outer = problem->ndim - 1;
    problem->reduction =
        stencil_reduction(&plan->draft, &(struct stencil){.reducer = reducer}, x->integer);
    stage->item_work = 32 * (double)problem_width(problem);
    struct node *result = stage_node(plan, rows->shape, stage);
    result->integer = x->integer;
    return transpose(plan, result, dim, -1);
}

static struct node *concatenate_complex(struct plan *plan, struct node **pieces, int64_t count,
                                        int64_t dim) {
    struct node **parts = plan_allocate(plan, 2 * count, sizeof(struct node *));
    for (int64_t i = 0; i < count; i++) {
        struct node *piece = pieces[i];
        parts[i] = piece->imaginary ? piece->real : piece;
        parts[count + i] = piece->imaginary ? piece->imaginary
                                            : broadcast(plan, integer_node(plan, 0), piece->shape);
    }
    return complex_node(plan, concatenate(plan, parts, count, dim),
                        concatenate(plan, parts + count, count, dim));
}

struct node *concatenate(struct plan *plan, struct node **pieces, int64_t count, int64_t dim) {
    if (count == 0 || pieces[0]->shape.ndim == 0) {
        refuse(plan, "it joins nothing");
    }
    struct shape shape = pieces[0]->shape;
    int joined = wrap_dim(plan, shape.ndim, dim);
    bool integer = true;
    shape.sizes[joined] = 0;
    for (int64_t i = 0; i < count; i++) {
        if (pieces[i]->imaginary) {
            return concatenate_complex(plan, pieces, count, dim);
        }
        shape.sizes[joined] += size_along(plan, pieces[i], joined);
        integer = integer && pieces[i]->integer;
    }
    struct value *values = plan_allocate(plan, shape_count(shape), sizeof *values);
    int64_t row = shape_span(shape, joined, shape.ndim);
    for (int64_t i = 0, start = 0; i < count; i++) {
        struct shape own = shape;
        own.sizes[joined] = size_along(plan, pieces[i], joined);
        int64_t length = shape_span(own, joined, own.ndim);
        const struct value *piece = node_values(plan, broadcast(plan, pieces[i], own));
        for (int64_t outer = 0; outer < shape_span(own, 0, joined); outer++) {
            memcpy(values + outer * row + start, piece + outer * length, length * sizeof *piece);
        }
        start += length;
    }
    struct node *result = values_node(plan, shape, values);
    result->integer = integer;
    return result;
}
