/* Sorting, selection and searching. */
#include "reference/graph/stage.h"
#include "reference/ops/order.h"

static void plan_sort(struct plan *plan) {
    struct node *x = formula_need(plan, "self");
    int64_t dim = attr_need_integer(plan, "dim");
    order_expect(plan, x, dim, order_sort(plan, x, dim, attr_need_integer(plan, "descending")),
                 attr_integer(plan, "stable", 0), "values", "indices");
}

static void plan_topk(struct plan *plan) {
    struct node *x = formula_need(plan, "self");
    int64_t dim = attr_need_integer(plan, "dim");
    struct node *top =
        order_top(plan, x, dim, attr_need_integer(plan, "k"), attr_need_integer(plan, "largest"),
                  attr_need_integer(plan, "sorted") ? NULL : "values");
    order_expect(plan, x, dim, top, false, "values", "indices");
}

/* Expects the element whose rank is this formula, in which `numbers` counts those that are not NaN.
 */
static void expect_rank(struct plan *plan, const char *rank) {
    struct node *x = formula_need(plan, "self");
    if (!plan_find_attr(plan, "dim") || x->shape.ndim == 0) {
        x = node_flatten(plan, x);
    }
    int dim = shape_wrap_dim(plan, x->shape.ndim, attr_integer(plan, "dim", 0));
    formula_set_frame(plan, x, 1U << dim);
    formula_bind(plan, "numbers", EVALUATE(plan, "sum(1 - isnan(a))", x));
    struct node *ranks =
        node_broadcast(plan, formula_evaluate(plan, rank), formula_need(plan, "numbers")->shape);
    order_expect(plan, x, dim, places_gather(plan, order_sort(plan, x, dim, false), dim, ranks),
                 false, "result0", "result1");
}

static void plan_kthvalue(struct plan *plan) { expect_rank(plan, "k - 1"); }

static void plan_median(struct plan *plan) {
    expect_rank(plan, ops_name_has(plan, "nan")
                          ? "shift_right(max(numbers - 1, 0), 1)"
                          : "where(numbers < count, count - 1, shift_right(count - 1, 1))");
}

static void plan_mode(struct plan *plan) {
    struct node *x = formula_need(plan, "self");
    int64_t dim = attr_need_integer(plan, "dim");
    order_expect(plan, x, dim, order_mode(plan, x, dim, ops_output_node(plan, "values")), false,
                 "values", "indices");
}

static void plan_running_extreme(struct plan *plan) {
    order_expect_running(plan, formula_need(plan, "self"), attr_need_integer(plan, "dim"),
                         ops_name_has(plan, "max") ? REDUCE_MAX : REDUCE_MIN, "values", "indices");
}

/* An operand in the type in which it is compared. */
static struct node *compared(struct plan *plan, const char *text) {
    enum dtype type = plan_promoted_type(plan);
    struct node *x = formula_evaluate(plan, text);
    if (type == DTYPE_UNKNOWN && x->integer) {
        return x;
    }
    x = EVALUATE(plan, "exact(a)", x);
    return type == DTYPE_UNKNOWN ? x : node_convert(plan, FUNCTION_ROUND_TO, x, type);
}

static void plan_search(struct plan *plan) {
    struct node *sorted = compared(plan, "sorted_sequence ? boundaries");
    struct node *sorter = formula_lookup(plan, "sorter");
    if (sorter) {
        sorted = places_gather(plan, sorted, -1, sorter);
    }
    bool is_right = strcmp(attr_text(plan, "side", ""), "right") == 0;
    if (attr_need_integer(plan, "right")) {
        is_right = true;
    }
    formula_expect(plan, "result", order_search(plan, sorted, compared(plan, "self"), is_right));
}

static void plan_isin(struct plan *plan) {
    struct node *x = compared(plan, "elements ? element");
    struct node *tests = node_flatten(plan, compared(plan, "test_elements ? test_element"));
    tests = node_take(plan, tests, places_where_true(plan, EVALUATE(plan, "1 - isnan(a)", tests)));
    tests = node_take(plan, tests, order_sort(plan, tests, 0, false));
    formula_bind(plan, "found",
                 EVALUATE(plan, "a > b", order_search(plan, tests, x, true),
                          order_search(plan, tests, x, false)));
}

static void plan_unique(struct plan *plan) {
    struct node *x = formula_need(plan, "self");
    struct shape whole = x->shape;
    bool is_flat = !plan_find_attr(plan, "dim");
    if (is_flat) {
        x = node_flatten(plan, x);
    }
    int dim = shape_wrap_dim(plan, x->shape.ndim, attr_integer(plan, "dim", 0));
    struct unique sets = order_unique(plan, x, dim, !ops_name_has(plan, "consecutive"));
    struct node *values = node_take(plan, x, places_of_slices(plan, x->shape, dim, sets.firsts));
    /* Unsorted values may come in any order, which the other outputs then follow. */
    struct node *got = ops_output_node(plan, "result0");
    if (is_flat && !attr_integer(plan, "sorted", 1) && got->shape.ndim == 1 &&
        got->shape.sizes[0] == values->shape.sizes[0]) {
        struct node *positions = order_sort(plan, got, 0, false);
        struct node *ranks = order_sort(plan, positions, 0, false);
        values = node_take(plan, values, ranks);
        sets.counts = node_take(plan, sets.counts, ranks);
        sets.inverse = node_take(plan, positions, sets.inverse);
    }
    formula_expect(plan, "result0", values);
    /* Kernels may also fill the outputs that were not asked for. */
    bool has_inverse = attr_integer(plan, "return_inverse", 0) ||
                       tensor_count(plan_need_output(plan, "result1")) > 0;
    if (has_inverse) {
        formula_expect(plan, "result1",
                       is_flat ? node_reshape(plan, sets.inverse, whole) : sets.inverse);
    }
    const struct operand *counts = plan_find_output(plan, "result2");
    if (attr_integer(plan, "return_counts", 0) || (counts && tensor_count(&counts->tensor) > 0)) {
        formula_expect(plan, "result2", sets.counts);
    }
}

static void plan_nonzero(struct plan *plan) {
    struct node *flags = formula_evaluate(plan, "self != 0");
    struct node *places = places_where_true(plan, flags);
    struct node *found = places_coordinates(plan, places, flags->shape);
    if (plan_find_attr(plan, "size")) {
        struct links links = ops_shifted_links(plan, shape_count(places->shape),
                                               forms_attr_size(plan, "size", 0, 0), 0, BORDER_NONE);
        found =
            EVALUATE(plan, "where(column(b), a, fill_value)",
                     node_remap(plan, found, 0, links, NULL, false), ops_link_counts(plan, links));
    }
    formula_expect(plan, "result", found);
}

#define SELECTED "result0: reduced self; result1: reduced int64"
#define UNIQUE "result0: formula self; result1: formula int64"

static const struct op_row rows[] = {
    {"sort", plan_sort},
    {"topk", plan_topk, .forms = "values: top self; indices: top int64"},
    {"kthvalue", plan_kthvalue, .forms = SELECTED},
    {"median nanmedian", plan_median, NULL, "dim=null", .forms = "scalar self"},
    {"median nanmedian", plan_median, .forms = SELECTED},
    {"mode", plan_mode, .forms = SELECTED},
    {"cummax cummin", plan_running_extreme},
    {"searchsorted bucketize", plan_search, NULL, "out_int32=false", .forms = "self|scalar int64"},
    {"searchsorted bucketize", plan_search, NULL, "out_int32=true", .forms = "self|scalar int32"},
    {"isin", plan_isin, "found != invert", .ignored = "assume_unique",
     .forms = "elements|scalar bool"},
    {"_unique", plan_unique, .forms = UNIQUE},
    {"_unique2 unique_consecutive unique_dim unique_dim_consecutive", plan_unique,
     .ignored = "sorted", .forms = UNIQUE "; result2: formula int64"},
    {"nonzero nonzero_static", plan_nonzero, .forms = "formula int64"},
};

const struct op_group torch_sorting_ops = {"Sorting and searching", ROWS(rows),
                                           .forms = "values: self; indices: self int64"};
