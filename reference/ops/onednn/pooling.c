/* oneDNN's pooling. The workspace of max pooling has the shape of the result, and numbers each
 * window's elements in row-major order. That is not documented, but all CPU kernels of x86-64 share
 * it, since any backward kernel may follow any forward one. */
#include "reference/ops/onednn/onednn.h"

#include "reference/ops/places.h"

#define WORKSPACE UNREAD_PREFIX "workspace"

/* The places in the source that the workspace names: SKIPPED in the padding, and -1 for a number
 * beyond the window. */
static struct node *chosen_places(struct plan *plan, const struct windows *windows,
                                  struct node *workspace) {
    struct shape output = windows->output;
    workspace = node_reshape(plan, workspace, output);
    struct shape kernel = {0};
    for (int i = 0; i < windows->dims; i++) {
        shape_add(plan, &kernel, windows->along[i].kernel);
    }
    struct node *taps = places_coordinates(plan, workspace, kernel);
    struct node *places =
        node_positions(plan, forms_reduce(plan, output, ops_dim_range(2, output.ndim), true));
    for (int i = 0; i < windows->dims; i++) {
        const struct window_axis *window = &windows->along[i];
        struct node *tap = node_reshape(plan, node_slice(plan, taps, -1, i, 1, 1), output);
        struct node *index =
            EVALUATE(plan, "a * b + c * d", node_indices_along(plan, output, 2 + i),
                     node_integer(plan, (double)window->stride), tap,
                     node_integer(plan, (double)window->dilation));
        index = EVALUATE(plan, "exact(a - b)", index, node_integer(plan, (double)window->before));
        places = EVALUATE(plan, "where((a < 0) + (b < 0) + (b >= c), d, exact(a * c + b))", places,
                          index, node_integer(plan, (double)window->inputs),
                          node_integer(plan, SKIPPED));
    }
    return EVALUATE(plan, "where((a < 0) + (a >= b), -1, c)", workspace,
                    node_integer(plan, (double)shape_count(kernel)), places);
}

/* The workspace may name any of equal values. */
void onednn_plan_max_pooling(struct plan *plan) {
    struct windows windows = onednn_windows(plan, false);
    struct node *x = formula_need(plan, "src");
    struct node *largest = window_pool(plan, &windows, x, REDUCE_MAX);
    onednn_finish(plan, largest);
    if (plan_find_output(plan, WORKSPACE)) {
        struct node *places = chosen_places(plan, &windows, ops_output_node(plan, WORKSPACE));
        plan_ignore(plan, WORKSPACE);
        formula_expect_derived(plan, "dst", "src at workspace",
                               EVALUATE(plan, "where(b < 0, -INF, take(a, b))", x, places),
                               largest);
    }
}

void onednn_plan_max_pooling_backward(struct plan *plan) {
    struct windows windows = onednn_windows(plan, false);
    const struct tensor *workspace = plan_find_input(plan, WORKSPACE);
    if (!workspace) {
        plan_unsupported(plan, "its workspace was not copied");
    }
    struct node *places =
        chosen_places(plan, &windows, node_from_tensor(plan, "workspace", workspace));
    formula_expect(plan, "diff_src",
                   places_spread(plan, formula_need(plan, "diff_dst"), places, windows.input));
}

void onednn_plan_average_pooling(struct plan *plan) {
    struct windows windows = onednn_windows(plan, false);
    bool with_padding = strstr(attr_text(plan, "algorithm", ""), "include") != NULL;
    struct node *sizes = window_sizes(plan, &windows, with_padding);
    if (plan_find_output(plan, "dst")) {
        onednn_finish(plan,
                      EVALUATE(plan, "a / b",
                               window_pool(plan, &windows, formula_need(plan, "src"), REDUCE_SUM),
                               sizes));
    } else {
        formula_expect(plan, "diff_src",
                       window_pool_back(plan, &windows, EVALUATE(plan, "diff_dst / a", sizes)));
    }
}
