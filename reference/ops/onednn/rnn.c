/* One layer of oneDNN's LSTM or GRU, forward. As for PyTorch's, every step starts from the kernel's
 * own output of the step before. */
#include "reference/ops/onednn/onednn.h"

struct pass {
    int64_t direction, steps;
    bool reversed;
};

static struct node *in_time_order(struct plan *plan, const struct pass *pass, struct node *x) {
    return pass->reversed ? node_slice(plan, x, 0, pass->steps - 1, pass->steps, -1) : x;
}

/* From [layer, direction, ...], as [1, ...]; NULL if the primitive lacks it. */
static struct node *of_direction(struct plan *plan, const struct pass *pass, const char *name) {
    struct node *x = formula_lookup(plan, name);
    if (!x) {
        return NULL;
    }
    if (node_size_along(plan, x, 0) != 1 || x->integer) {
        plan_unsupported(plan, "the reference takes one layer, without quantisation");
    }
    return node_reshape(plan, node_slice(plan, x, 1, pass->direction, 1, 1),
                        SHAPE(1, node_size_along(plan, x, 2), -1));
}

static struct node *first_state(struct plan *plan, const struct pass *pass, const char *name,
                                struct node *output) {
    struct node *given = of_direction(plan, pass, name);
    return given ? given
                 : node_broadcast(plan, node_number(plan, 0),
                                  node_slice(plan, output, 0, 0, 1, 1)->shape);
}

/* Binds gate N's weights of the state as uN, its bias as bN, and the input's share of it as xN. */
static void bind_gates(struct plan *plan, const struct pass *pass, int gates) {
    formula_need(plan, "weights_layer");
    formula_need(plan, "weights_iter");
    struct node *input = in_time_order(plan, pass, formula_need(plan, "src_layer"));
    struct node *bias = of_direction(plan, pass, "bias");
    for (int i = 0; i < 4; i++) {
        bool has_bias = bias && i < node_size_along(plan, bias, 1);
        formula_bind(plan, plan_text(plan, "b%d", i),
                     has_bias ? node_slice(plan, bias, 1, i, 1, 1) : node_integer(plan, 0));
    }
    for (int i = 0; i < gates; i++) {
        struct node *weights =
            node_chunk(plan, of_direction(plan, pass, "weights_layer"), 2, i, gates);
        formula_bind(plan, plan_text(plan, "x%d", i),
                     EVALUATE(plan, "narrow(a @ b)", input, weights));
        formula_bind(plan, plan_text(plan, "u%d", i),
                     node_chunk(plan, of_direction(plan, pass, "weights_iter"), 2, i, gates));
    }
}

/* Its gates are approximated to a fixed number of places, and may be stored in the narrow type. */
static struct node *gate(struct plan *plan, const char *text) {
    return EVALUATE(plan, "narrow(within(a, 16))", formula_evaluate(plan, text));
}

static struct node *lstm_outputs(struct plan *plan, const struct pass *pass, struct node **cell) {
    bind_gates(plan, pass, 4);
    struct node *kept = gate(plan, "sigmoid(x1 + h @ u1 + b1)");
    struct node *added = EVALUATE(plan, "a * b", gate(plan, "sigmoid(x0 + h @ u0 + b0)"),
                                  gate(plan, "tanh(x2 + h @ u2 + b2)"));
    struct node **cells = plan_allocate(plan, pass->steps, sizeof(struct node *));
    *cell = first_state(plan, pass, "src_iter_c", kept);
    for (int64_t step = 0; step < pass->steps; step++) {
        *cell = cells[step] = node_loadable(
            plan, EVALUATE(plan, "narrow(a * b + c)", node_slice(plan, kept, 0, step, 1, 1), *cell,
                           node_slice(plan, added, 0, step, 1, 1)));
    }
    return EVALUATE(plan, "a * within(tanh(b), 16)", gate(plan, "sigmoid(x3 + h @ u3 + b3)"),
                    node_concatenate(plan, cells, pass->steps, 0));
}

static struct node *gru_outputs(struct plan *plan, const struct pass *pass, bool resets_last) {
    bind_gates(plan, pass, 3);
    formula_bind(plan, "r", gate(plan, "sigmoid(x1 + h @ u1 + b1)"));
    return EVALUATE(plan, "lerp(a, h, b)",
                    gate(plan, resets_last ? "tanh(x2 + r * (h @ u2 + b3) + b2)"
                                           : "tanh(x2 + narrow(r * h) @ u2 + b2)"),
                    gate(plan, "sigmoid(x0 + h @ u0 + b0)"));
}

void onednn_plan_rnn(struct plan *plan) {
    const char *direction = attr_text(plan, "direction", "");
    const char *kind = attr_text(plan, "cell_kind", "");
    bool is_lstm = strcmp(kind, "vanilla_lstm") == 0;
    int64_t directions = strcmp(direction, "bidirectional_concat") == 0 ? 2 : 1;
    struct node *got = ops_output_node(plan, "dst_layer");
    struct node *outputs[2];
    struct node *last[2];
    struct node *cells[2];
    for (int64_t i = 0; i < directions; i++) {
        struct pass pass = {i, node_size_along(plan, got, 0),
                            i == 1 || strcmp(direction, "right2left") == 0};
        struct node *own = in_time_order(plan, &pass, node_chunk(plan, got, 2, i, directions));
        struct node *history[2] = {first_state(plan, &pass, "src_iter", own),
                                   node_slice(plan, own, 0, 0, pass.steps - 1, 1)};
        formula_bind(plan, "h", node_concatenate(plan, history, 2, 0));
        struct node *right = is_lstm ? lstm_outputs(plan, &pass, &cells[i])
                                     : gru_outputs(plan, &pass, strcmp(kind, "lbr_gru") == 0);
        outputs[i] = in_time_order(plan, &pass, right);
        last[i] = node_slice(plan, right, 0, pass.steps - 1, 1, 1);
    }
    formula_expect(plan, "dst_layer", node_concatenate(plan, outputs, directions, 2));
    formula_expect(plan, "dst_iter", node_concatenate(plan, last, directions, 0));
    if (is_lstm) {
        formula_expect(plan, "dst_iter_c", node_concatenate(plan, cells, directions, 0));
    }
}
