#include "reference/ops/common.h"

static void bind_parts(struct plan *plan, struct node *x, const char *const *names) {
    int count = 0;
    while (names[count]) {
        count++;
    }
    for (int i = 0; i < count; i++) {
        bind(plan, names[i], chunk(plan, x, -1, i, count));
    }
}

static struct node *join_parts(struct plan *plan, const char *const *formulas) {
    struct node *parts[MAX_DIMS];
    int count = 0;
    for (; formulas[count]; count++) {
        parts[count] = formula(plan, formulas[count]);
    }
    return concatenate(plan, parts, count, -1);
}

static struct node *sum_rows(struct plan *plan, struct node *x) {
    return reduce(plan, x, x->shape, dim_range(0, x->shape.ndim - 1), REDUCE_SUM);
}

static void bind_lstm_gates(struct plan *plan, struct node *sums) {
    bind_parts(plan, sums, NAMES("i", "f", "g", "o"));
    formula(plan, "i = sigmoid(i); f = sigmoid(f); g = tanh(g); o = sigmoid(o)");
}

/* From the gates, the cells `cx` and `cy`, and the gradients `dh` and `dc`; updates `dc`. */
static struct node *lstm_gate_gradients(struct plan *plan) {
    formula(plan, "t = tanh(cy); dc = dc + dh * o * (1 - t * t)");
    return join_parts(plan, NAMES("narrow(dc * g * i * (1 - i))", "narrow(dc * cx * f * (1 - f))",
                                  "narrow(dc * i * (1 - g * g))", "narrow(dh * t * o * (1 - o))"));
}

static void plan_lstm_cell(struct plan *plan) {
    bind_lstm_gates(plan, formula(plan, "input_gates + hidden_gates + (input_bias ? 0) + "
                                        "(hidden_bias ? 0)"));
    formula(plan, "cy = f * cx + i * g; result0 := o * tanh(cy); result1 := cy");
    expect(plan, "result2", join_parts(plan, NAMES("i", "f", "g", "o")));
}

static void plan_lstm_cell_backward(struct plan *plan) {
    bind_parts(plan, need(plan, "workspace"), NAMES("i", "f", "g", "o"));
    formula(plan, "dh = grad_hy ? 0; dc = grad_cy ? 0");
    struct node *gates = lstm_gate_gradients(plan);
    expect(plan, "result0", gates);
    formula(plan, "result1 := dc * f");
    expect(plan, "result2", sum_rows(plan, gates));
}

static void plan_gru_cell(struct plan *plan) {
    bind_parts(plan, formula(plan, "input_gates + (input_bias ? 0)"), NAMES("ir", "iz", "in"));
    bind_parts(plan, formula(plan, "hidden_gates + (hidden_bias ? 0)"), NAMES("hr", "hz", "hn"));
    formula(plan, "r = sigmoid(ir + hr); z = sigmoid(iz + hz); n = tanh(in + r * hn); "
                  "result0 := lerp(n, hx, z)");
    expect(plan, "result1", join_parts(plan, NAMES("r", "z", "n", "hx", "hn")));
}

static void plan_gru_cell_backward(struct plan *plan) {
    bind_parts(plan, need(plan, "workspace"), NAMES("r", "z", "n", "hx", "hn"));
    formula(plan, "dn = grad_hy * (1 - z) * (1 - n * n); dr = narrow(dn * hn * r * (1 - r)); "
                  "dz = narrow(grad_hy * (hx - n) * z * (1 - z)); result2 := grad_hy * z");
    struct node *input = join_parts(plan, NAMES("dr", "dz", "narrow(dn)"));
    struct node *hidden = join_parts(plan, NAMES("dr", "dz", "narrow(dn * r)"));
    expect(plan, "result0", input);
    expect(plan, "result1", hidden);
    expect(plan, "result3", sum_rows(plan, input));
    expect(plan, "result4", sum_rows(plan, hidden));
}

/* One direction of one LSTM layer, with time along dim 0 in the order in which it is computed. */
struct layer_run {
    int64_t steps;
    struct node *input, *earlier; /* each step's input, and the output of the step before it */
    struct node *gates[4];
    struct node **cells; /* the first cell state, and the one after each step */
};

static const char *const gate_names[4] = {"i", "f", "g", "o"};

static struct node *in_time_order(struct plan *plan, struct node *x) {
    int64_t steps = size_along(plan, x, 0);
    return need_integer(plan, "reverse") ? slice(plan, x, 0, steps - 1, steps, -1) : x;
}

static struct node *as_one_step(struct plan *plan, struct node *state) {
    return reshape(plan, state, SHAPE(1, size_along(plan, state, -2), size_along(plan, state, -1)));
}

static void bind_step(struct plan *plan, const struct layer_run *run, int64_t step) {
    for (int i = 0; i < 4; i++) {
        bind(plan, gate_names[i], slice(plan, run->gates[i], 0, step, 1, 1));
    }
    bind(plan, "cx", run->cells[step]);
    bind(plan, "cy", run->cells[step + 1]);
}

/* Every step starts from the kernel's own output of the step before, which is checked too. Errors
 * that went round the recurrence would make the bound useless within a few steps. */
static struct layer_run run_layer(struct plan *plan, struct node *output, struct node *cell,
                                  const char *const *weights) {
    approximate(plan);
    struct layer_run run = {.steps = size_along(plan, output, 0),
                            .input = in_time_order(plan, need(plan, "input"))};
    struct node *history[2] = {as_one_step(plan, need(plan, "hx_")),
                               slice(plan, in_time_order(plan, output), 0, 0, run.steps - 1, 1)};
    run.earlier = concatenate(plan, history, 2, 0);
    bind(plan, "input_weight", need(plan, weights[0]));
    bind(plan, "hidden_weight", need(plan, weights[1]));
    struct node *sums =
        EVALUATE(plan, "narrow(a @ transposed(input_weight)) + b @ transposed(hidden_weight)",
                 run.input, run.earlier);
    if (need_integer(plan, "has_biases")) {
        sums = EVALUATE(plan, "a + narrow(b + c)", sums, need(plan, weights[2]),
                        need(plan, weights[3]));
    }
    bind_lstm_gates(plan, sums);
    for (int i = 0; i < 4; i++) {
        run.gates[i] = EVALUATE(plan, "narrow(within(a, 16))", need(plan, gate_names[i]));
    }
    run.cells = plan_allocate(plan, run.steps + 1, sizeof(struct node *));
    run.cells[0] = as_one_step(plan, cell);
    for (int64_t step = 0; step < run.steps; step++) {
        bind_step(plan, &run, step);
        run.cells[step + 1] = loadable(plan, formula(plan, "narrow(f * cx + i * g)"));
    }
    return run;
}

static void plan_layer(struct plan *plan) {
    struct layer_run run = run_layer(plan, output_node(plan, "result0"), need(plan, "cx_"),
                                     NAMES("weight0", "weight1", "weight2", "weight3"));
    struct node *hidden = EVALUATE(plan, "a * within(tanh(b), 16)", run.gates[3],
                                   concatenate(plan, run.cells + 1, run.steps, 0));
    expect(plan, "result0", in_time_order(plan, hidden));
    expect(plan, "result1", slice(plan, hidden, 0, run.steps - 1, 1, 1));
    expect(plan, "result2", run.cells[run.steps]);
}

static struct node *as_rows(struct plan *plan, struct node *x) {
    return reshape(plan, x, SHAPE(-1, size_along(plan, x, -1)));
}

static void plan_layer_backward(struct plan *plan) {
    struct layer_run run = run_layer(plan, need(plan, "output"), need(plan, "cx_tmp"),
                                     NAMES("weight1", "weight2", "weight3", "weight4"));
    struct node *grad = lookup(plan, "grad_output");
    struct node **steps = plan_allocate(plan, run.steps, sizeof(struct node *));
    formula(plan, "dh = grad_hy ? 0; dc = grad_cy ? 0");
    plan->draft.independent = true;
    for (int64_t step = run.steps - 1; step >= 0; step--) {
        bind_step(plan, &run, step);
        if (grad) {
            bind(plan, "dh",
                 EVALUATE(plan, "dh + a", slice(plan, in_time_order(plan, grad), 0, step, 1, 1)));
        }
        steps[step] = lstm_gate_gradients(plan);
        bind(plan, "dh", EVALUATE(plan, "a @ hidden_weight", steps[step]));
        bind(plan, "dc", loadable(plan, formula(plan, "dc * f")));
    }
    plan->draft.independent = false;
    struct node *gates = concatenate(plan, steps, run.steps, 0);
    expect(plan, "result0", in_time_order(plan, EVALUATE(plan, "a @ input_weight", gates)));
    EVALUATE(plan,
             "result1 := transposed(a) @ b; result2 := transposed(a) @ c; result3 := d; "
             "result4 := d; result5 := dh; result6 := dc",
             as_rows(plan, gates), as_rows(plan, run.input), as_rows(plan, run.earlier),
             sum_rows(plan, gates));
}

#define LAYER_SETTINGS "batch_sizes hidden_size num_layers bidirectional batch_first train "

static const struct op_row rows[] = {
    {"mkldnn_rnn_layer", plan_layer, NULL, "mode=2", LAYER_SETTINGS "weight2 weight3 result3"},
    {"mkldnn_rnn_layer_backward", plan_layer_backward, NULL, "mode=2",
     LAYER_SETTINGS "weight3 weight4 hy_ cy_ workspace"},
    {"_thnn_fused_lstm_cell", plan_lstm_cell},
    {"_thnn_fused_lstm_cell_backward_impl", plan_lstm_cell_backward, .ignored = "has_bias"},
    {"_thnn_fused_gru_cell", plan_gru_cell},
    {"_thnn_fused_gru_cell_backward", plan_gru_cell_backward, .ignored = "has_bias"},
};

const struct op_group torch_recurrent_ops = {"LSTM and GRU", ROWS(rows)};
