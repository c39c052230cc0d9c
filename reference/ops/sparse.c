#include "reference/ops/sparse.h"

#include "reference/graph/stage.h"

enum { MOST_DENSE_ELEMENTS = 1 << 24 };

struct reader {
    struct plan *plan;
    const struct operand *output; /* NULL for an input */
    const char *name;
    struct shape shape;
};

/* NULL if the operand lacks it. */
static struct node *find_part(const struct reader *reader, const char *part) {
    struct plan *plan = reader->plan;
    const char *name = plan_part_name(plan, reader->name, part);
    if (!reader->output) {
        const struct tensor *input = plan_find_input(plan, name);
        return input ? node_from_tensor(plan, name, input) : NULL;
    }
    const struct operand *output = plan_find_output(plan, name);
    if (!output) {
        return NULL;
    }
    plan->output_known[output - plan->call->outputs] = true;
    return node_from_tensor(plan, name, &output->tensor);
}

static struct node *need_part(const struct reader *reader, const char *part) {
    struct node *found = find_part(reader, part);
    if (!found) {
        plan_unsupported(reader->plan, "the reference needs the %s of '%s'", part, reader->name);
    }
    return found;
}

static _Noreturn void reject_indices(const struct reader *reader) {
    if (reader->output) {
        forms_note_mismatch(reader->plan, reader->name, "has indices that are not valid");
    }
    plan_unsupported(reader->plan, "'%s' has indices that are not valid", reader->name);
}

static int64_t checked_index(const struct reader *reader, struct bounded_value index, int64_t end) {
    if (index.error > 0 || !(index.number >= 0 && index.number < (double)end)) {
        reject_indices(reader);
    }
    return (int64_t)index.number;
}

static struct sparse entries_at(const struct reader *reader, struct node *places, int sparse_dims) {
    struct shape shape = reader->shape;
    struct shape rows =
        SHAPE(shape_count(places->shape), shape_span(shape, sparse_dims, shape.ndim));
    return (struct sparse){shape, shape.ndim - sparse_dims, node_flatten(reader->plan, places),
                           node_reshape(reader->plan, need_part(reader, "values"), rows)};
}

static struct sparse read_coordinates(const struct reader *reader, struct node *coordinates) {
    struct plan *plan = reader->plan;
    int64_t dims = node_size_along(plan, coordinates, 0);
    if (coordinates->shape.ndim != 2 || dims > reader->shape.ndim) {
        plan_unsupported_shapes(plan);
    }
    int64_t count = coordinates->shape.sizes[1];
    const struct bounded_value *indices = node_values(plan, coordinates);
    struct bounded_value *places = plan_allocate(plan, count, sizeof *places);
    for (int dim = 0; dim < dims; dim++) {
        int64_t size = reader->shape.sizes[dim];
        for (int64_t i = 0; i < count; i++) {
            int64_t index = checked_index(reader, indices[dim * count + i], size);
            places[i].number = places[i].number * (double)size + (double)index;
        }
    }
    return entries_at(reader, node_from_integers(plan, SHAPE(count), places), (int)dims);
}

/* A compressed matrix is a list of lines, which are its rows or its columns of blocks. */
struct compression {
    int64_t lines, line_length; /* in blocks */
    int64_t line_step, step;    /* from one line to the next and along a line, in places */
    int64_t blocks;             /* that each matrix stores */
};

/* Fills in the first place of each block of the matrix that starts at the place `origin`. */
static void find_corners(const struct reader *reader, struct compression layout,
                         const struct bounded_value *starts, const struct bounded_value *indices,
                         int64_t origin, struct bounded_value *corners) {
    if (starts[0].number != 0 || starts[layout.lines].number != (double)layout.blocks) {
        reject_indices(reader);
    }
    for (int64_t line = 0, block = 0; line < layout.lines; line++) {
        int64_t end = checked_index(reader, starts[line + 1], layout.blocks + 1);
        if (end < block) {
            reject_indices(reader);
        }
        for (; block < end; block++) {
            int64_t index = checked_index(reader, indices[block], layout.line_length);
            corners[block].number =
                (double)(origin + line * layout.line_step + index * layout.step);
        }
    }
}

static struct sparse read_compressed(const struct reader *reader, struct node *starts,
                                     struct node *indices, bool by_columns) {
    struct plan *plan = reader->plan;
    struct shape shape = reader->shape;
    int batch_dims = starts->shape.ndim - 1;
    if (batch_dims < 0 || batch_dims + 2 > shape.ndim) {
        plan_unsupported_shapes(plan);
    }
    struct shape stored = need_part(reader, "values")->shape;
    struct shape block = SHAPE(1, 1);
    if (stored.ndim > shape.ndim) {
        block = SHAPE(stored.sizes[batch_dims + 1], stored.sizes[batch_dims + 2]);
    }
    if (shape_count(block) == 0) {
        plan_unsupported_shapes(plan);
    }
    const int64_t *sides = shape.sizes + batch_dims;
    int64_t counts[2] = {sides[0] / block.sizes[0], sides[1] / block.sizes[1]};
    int64_t steps[2] = {block.sizes[0] * sides[1], block.sizes[1]};
    struct compression layout = {counts[by_columns], counts[!by_columns], steps[by_columns],
                                 steps[!by_columns], node_size_along(plan, indices, -1)};
    int64_t matrices = shape_span(shape, 0, batch_dims);
    const struct bounded_value *all_starts =
        node_values(plan, node_reshape(plan, starts, SHAPE(matrices, layout.lines + 1)));
    const struct bounded_value *all_indices =
        node_values(plan, node_reshape(plan, indices, SHAPE(matrices, layout.blocks)));
    struct bounded_value *corners = plan_allocate(plan, matrices * layout.blocks, sizeof *corners);
    for (int64_t i = 0; i < matrices; i++) {
        find_corners(reader, layout, all_starts + i * (layout.lines + 1),
                     all_indices + i * layout.blocks, i * sides[0] * sides[1],
                     corners + i * layout.blocks);
    }
    struct node *places =
        EVALUATE(plan, "a + b * d + c",
                 node_from_integers(plan, SHAPE(matrices * layout.blocks, 1, 1), corners),
                 node_indices_along(plan, block, 0), node_indices_along(plan, block, 1),
                 node_integer(plan, (double)sides[1]));
    return entries_at(reader, places, batch_dims + 2);
}

static struct sparse read_entries(struct plan *plan, const struct operand *output, const char *name,
                                  const struct tensor *whole) {
    /* Its positions must be exact. */
    struct shape shape = node_positions(plan, shape_of(plan, whole))->shape;
    struct reader reader = {plan, output, name, shape};
    struct node *indices = find_part(&reader, "indices");
    if (indices) {
        return read_coordinates(&reader, indices);
    }
    indices = find_part(&reader, "col_indices");
    if (indices) {
        return read_compressed(&reader, need_part(&reader, "crow_indices"), indices, false);
    }
    return read_compressed(&reader, need_part(&reader, "ccol_indices"),
                           need_part(&reader, "row_indices"), true);
}

bool sparse_is_input(struct plan *plan, const char *name) {
    return plan_find_input(plan, plan_part_name(plan, name, "values")) != NULL;
}

struct sparse sparse_input(struct plan *plan, const char *name) {
    return read_entries(plan, NULL, name, plan_need_input(plan, name));
}

struct sparse sparse_output(struct plan *plan, const char *name) {
    const struct tensor *whole = plan_need_output(plan, name);
    const struct operand *output = plan_find_output(plan, name);
    plan->output_known[output - plan->call->outputs] = true;
    return read_entries(plan, output, output->name, whole);
}

struct node *sparse_to_dense(struct plan *plan, struct sparse x) {
    if (shape_count(x.shape) > MOST_DENSE_ELEMENTS) {
        plan_unsupported(plan, "its sparse tensors are too large for the reference to make dense");
    }
    int64_t places = shape_span(x.shape, 0, x.shape.ndim - x.dense_dims);
    struct links links = ops_links_to(plan, x.places, places);
    return node_reshape(plan, node_remap(plan, x.values, 0, links, NULL, true), x.shape);
}

struct node *sparse_entry_counts(struct plan *plan, struct sparse x) {
    x.values = node_broadcast(plan, node_integer(plan, 1), x.values->shape);
    return sparse_to_dense(plan, x);
}

/* For each entry, the number of its matrix, its row and its column. */
struct cell {
    int64_t matrix, row, column;
};

static const struct cell *cells_of(struct plan *plan, struct sparse x) {
    if (x.dense_dims > 0 || x.shape.ndim < 2) {
        plan_unsupported(plan, "the reference lacks this op for sparse tensors with dense dims");
    }
    int64_t rows = x.shape.sizes[x.shape.ndim - 2];
    int64_t columns = x.shape.sizes[x.shape.ndim - 1];
    int64_t count = shape_count(x.places->shape);
    const struct bounded_value *places = node_values(plan, x.places);
    struct cell *cells = plan_allocate(plan, count, sizeof *cells);
    for (int64_t i = 0; i < count; i++) {
        int64_t place = (int64_t)places[i].number;
        cells[i] = (struct cell){place / columns / rows, place / columns % rows, place % columns};
    }
    return cells;
}

struct sparse sparse_transposed(struct plan *plan, struct sparse x) {
    const struct cell *cells = cells_of(plan, x);
    int64_t *sides = x.shape.sizes + x.shape.ndim - 2;
    int64_t rows = sides[0];
    int64_t columns = sides[1];
    int64_t count = shape_count(x.places->shape);
    struct bounded_value *places = plan_allocate(plan, count, sizeof *places);
    for (int64_t i = 0; i < count; i++) {
        struct cell cell = cells[i];
        places[i].number = (double)((cell.matrix * columns + cell.column) * rows + cell.row);
    }
    sides[0] = columns;
    sides[1] = rows;
    x.places = node_from_integers(plan, SHAPE(count), places);
    return x;
}

/* The rows of all matrices of x, of which there is one for each matrix of `batch`. */
static struct node *all_rows(struct plan *plan, struct node *x, struct shape batch, int64_t rows) {
    int64_t columns = node_size_along(plan, x, -1);
    if (node_size_along(plan, x, -2) != rows) {
        plan_unsupported_shapes(plan);
    }
    batch.sizes[batch.ndim - 2] = rows;
    batch.sizes[batch.ndim - 1] = columns;
    return node_reshape(plan, node_broadcast(plan, x, batch),
                        SHAPE(shape_span(batch, 0, batch.ndim - 1), columns));
}

struct node *sparse_matmul(struct plan *plan, struct sparse a, struct node *b) {
    const struct cell *cells = cells_of(plan, a);
    struct shape shape = a.shape;
    int64_t rows = shape.sizes[shape.ndim - 2];
    int64_t inner = shape.sizes[shape.ndim - 1];
    int64_t count = shape_count(a.places->shape);
    struct links links = links_start(plan, shape_span(shape, 0, shape.ndim - 1), count);
    for (int64_t i = 0; i < count; i++) {
        struct cell cell = cells[i];
        links_add(plan, &links, cell.matrix * rows + cell.row, cell.matrix * inner + cell.column,
                  i);
    }
    shape.sizes[shape.ndim - 1] = node_size_along(plan, b, -1);
    return node_reshape(
        plan, node_remap(plan, all_rows(plan, b, a.shape, inner), 0, links, a.values, true), shape);
}

struct node *sparse_sampled_matmul(struct plan *plan, struct sparse pattern, struct node *a,
                                   struct node *b) {
    const struct cell *cells = cells_of(plan, pattern);
    struct shape shape = pattern.shape;
    int64_t rows = shape.sizes[shape.ndim - 2];
    int64_t columns = shape.sizes[shape.ndim - 1];
    int64_t count = shape_count(pattern.places->shape);
    struct links links = links_start(plan, count, count);
    for (int64_t i = 0; i < count; i++) {
        struct cell cell = cells[i];
        links_add(plan, &links, i, cell.matrix * rows + cell.row,
                  cell.matrix * columns + cell.column);
    }
    struct stencil stencil = {.a = all_rows(plan, a, shape, rows),
                              .b = all_rows(plan, node_transpose(plan, b, -1, -2), shape, columns),
                              .tap_dims = 1,
                              .links = {links},
                              .reducer = REDUCE_SUM};
    return node_stencil(plan, stencil);
}

/* Storing rounds each entry, which counts for more where entries at one place cancel. */
static struct node *as_entries(struct plan *plan, struct node *right, struct sparse got,
                               struct node *sums, enum dtype dtype) {
    got.values = EVALUATE(plan, "abs(a)", got.values);
    ops_round_each_step(plan);
    return EVALUATE(plan, "within(a, 2 * exact(b - abs(c)))",
                    node_convert(plan, FUNCTION_MAY_ROUND, right, dtype_component(dtype)),
                    sparse_to_dense(plan, got), sums);
}

void sparse_expect(struct plan *plan, const char *output, struct node *right) {
    enum dtype dtype = plan_need_output(plan, output)->dtype;
    const char *name = plan_find_output(plan, output)->name;
    if (!plan_find_output(plan, plan_part_name(plan, name, "values"))) {
        formula_expect(plan, output, right);
        return;
    }
    struct sparse got = sparse_output(plan, output);
    struct node *sums = formula_as_stored(plan, sparse_to_dense(plan, got), dtype);
    right = formula_as_stored(plan, right, dtype);
    if (plan_dtype_is_inexact(dtype)) {
        right = as_entries(plan, right, got, sums, dtype);
    }
    formula_expect_derived(plan, name, plan_part_name(plan, name, "to_dense"), sums, right);
    /* A sample of all elements would hold hardly any of the entries. */
    if (!plan->options->every_element) {
        int64_t width = got.values->shape.sizes[1];
        struct node *places =
            EVALUATE(plan, "column(a) * b + c", got.places, node_integer(plan, (double)width),
                     node_positions(plan, SHAPE(width)));
        formula_expect_derived(plan, name, plan_text(plan, "the entries of %s", name),
                               node_take(plan, sums, places),
                               node_take(plan, node_broadcast(plan, right, got.shape), places));
    }
}
