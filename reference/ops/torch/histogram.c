/* Histograms and counts. */
#include "reference/ops/order.h"

static void plan_histc(struct plan *plan) {
    struct node *x = formula_need(plan, "self");
    struct node *edges =
        order_bin_edges(plan, x, attr_need_integer(plan, "bins"), attr_number(plan, "min", 0),
                        attr_number(plan, "max", 0), 1);
    formula_expect(plan, "result", order_histogram(plan, x, NULL, &edges, 1));
}

/* Of the equal bins of one dim, along which the points have these coordinates. */
static struct node *equal_edges(struct plan *plan, struct node *coordinates, int dim) {
    const json_t *range = plan_find_attr(plan, "range");
    size_t first = 2 * (size_t)dim;
    double low = json_number_value(json_array_get(range, first));
    double high = json_number_value(json_array_get(range, first + 1));
    if (!range && shape_count(coordinates->shape) == 0) {
        high = 1;
    } else if (range && low == high) {
        coordinates = node_number(plan, low);
    }
    return order_bin_edges(plan, coordinates, attr_item(plan, "bins", dim, 0), low, high, 0.5);
}

static struct node *counts_or_densities(struct plan *plan, struct node *const *edges, int dims) {
    struct node *sums = order_histogram(plan, formula_need(plan, "self"),
                                        formula_lookup(plan, "weight"), edges, dims);
    if (!attr_need_integer(plan, "density")) {
        return sums;
    }
    formula_set_frame(plan, sums, ops_dim_range(0, dims));
    sums = EVALUATE(plan, "a / sum(a)", sums);
    for (int dim = 0; dim < dims; dim++) {
        int64_t bins = sums->shape.sizes[dim];
        struct node *widths = EVALUATE(plan, "b - a", node_slice(plan, edges[dim], 0, 0, bins, 1),
                                       node_slice(plan, edges[dim], 0, 1, bins, 1));
        sums = EVALUATE(plan, "a / b", sums, node_lay_along(plan, widths, dims, dim));
    }
    return sums;
}

/* The counts follow the kernel's own edges, which are checked too. */
static void plan_histogram(struct plan *plan) {
    struct node *got = ops_output_node(plan, "bin_edges");
    formula_expect(plan, "bin_edges",
                   plan_find_input(plan, "bins")
                       ? formula_need(plan, "bins")
                       : equal_edges(plan, formula_need(plan, "self"), 0));
    formula_expect(plan, "hist", counts_or_densities(plan, &got, 1));
}

/* A vector of edges for each dim of the points, whose number it returns. */
static int read_edges(struct plan *plan, struct node *edges[MAX_DIMS]) {
    struct node *x = formula_need(plan, "self");
    int64_t dims = node_size_along(plan, x, -1);
    if (dims < 1 || dims >= MAX_DIMS) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    for (int dim = 0; dim < dims; dim++) {
        edges[dim] = formula_lookup(plan, plan_text(plan, "bins[%d]", dim));
        if (!edges[dim]) {
            edges[dim] = equal_edges(plan, node_slice(plan, x, -1, dim, 1, 1), dim);
        }
    }
    return (int)dims;
}

static void plan_edges(struct plan *plan) {
    struct node *edges[MAX_DIMS];
    int dims = read_edges(plan, edges);
    const char *list = plan_find_output(plan, "out[0]") ? "out" : "result";
    for (int dim = 0; dim < dims; dim++) {
        const char *output = plan_text(plan, "%s[%d]", list, dim);
        forms_expect(plan, output, edges[dim]->shape,
                     DTYPE_BIT(plan_need_input(plan, "self")->dtype));
        formula_expect(plan, output, edges[dim]);
    }
}

static void plan_histogram_of_points(struct plan *plan) {
    struct node *edges[MAX_DIMS];
    int dims = read_edges(plan, edges);
    formula_expect(plan, "result", counts_or_densities(plan, edges, dims));
}

static void plan_bincount(struct plan *plan) {
    struct node *x = formula_need(plan, "self");
    double bins = larger(ops_largest(plan, x) + 1, (double)attr_need_integer(plan, "minlength"));
    if (!(bins <= INT32_MAX)) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    formula_expect(
        plan, "result",
        places_spread(plan, formula_evaluate(plan, "weights ? 1"), x, SHAPE((int64_t)bins)));
}

static const struct op_row rows[] = {
    {"histc", plan_histc},
    {"histogram", plan_histogram, .forms = "hist: formula self; bin_edges: formula self"},
    {"_histogramdd_bin_edges", plan_edges, .ignored = "weight density", .forms = ""},
    {"_histogramdd_from_bin_cts _histogramdd_from_bin_tensors", plan_histogram_of_points},
    {"bincount", plan_bincount, .forms = "formula counted"},
};

const struct op_group torch_histogram_ops = {"Histograms", ROWS(rows), .forms = "formula self"};
