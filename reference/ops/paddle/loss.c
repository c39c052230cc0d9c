/* Paddle's losses. */
#include "reference/ops/paddle/paddle.h"
#include "reference/ops/places.h"

static void frame_classes(struct plan *plan) {
    struct node *scores = formula_evaluate(plan, "input ? softmax");
    int axis = shape_wrap_dim(plan, scores->shape.ndim, attr_need_integer(plan, "axis"));
    formula_set_frame(plan, scores, 1U << axis);
    formula_bind(plan, "class", node_indices_along(plan, scores->shape, axis));
    ops_bind_reshaped(plan, forms_reduce(plan, scores->shape, 1U << axis, true),
                      attr_need_integer(plan, "soft_label") ? NAMES("loss_grad")
                                                            : NAMES("loss_grad", "label"));
    paddle_bind_unit(plan);
}

static void frame_losses(struct plan *plan, struct node *losses) {
    formula_set_frame(
        plan, losses,
        paddle_has_text(plan, "reduction", "none") ? 0 : ops_dim_range(0, losses->shape.ndim));
    formula_bind(plan, "is_mean", node_integer(plan, paddle_has_text(plan, "reduction", "mean")));
}

static void frame_divergences(struct plan *plan) {
    frame_losses(plan, formula_need(plan, "label"));
}

static void frame_labels(struct plan *plan) {
    struct node *scores = formula_need(plan, "input");
    formula_bind(plan, "label", node_unsqueeze(plan, formula_need(plan, "label"), 1));
    formula_evaluate(plan, "counted = label != ignore_index; label = where(counted, label, 0)");
    formula_evaluate(plan, formula_lookup(plan, "weight") ? "share = counted * take(weight, label)"
                                                          : "share = counted");
    formula_bind(plan, "score", places_gather(plan, scores, 1, formula_need(plan, "label")));
    formula_bind(plan, "class", node_indices_along(plan, scores->shape, 1));
    frame_losses(plan, formula_need(plan, "label"));
    if (paddle_has_text(plan, "reduction", "none")) {
        ops_bind_reshaped(plan, formula_need(plan, "label")->shape, NAMES("out_grad"));
    }
}

/* PyTorch's names, for losses that are not reduced. */
static void frame_pairs(struct plan *plan) {
    formula_evaluate(plan, "self = input; target = label; gap = self - target; divisor = 1; "
                           "grad_output = out_grad ? 1");
    formula_set_frame(plan, formula_need(plan, "gap"), 0);
}

static void bind_uniform(struct plan *plan) {
    int64_t classes = node_size_along(plan, formula_need(plan, "label"), -1);
    formula_bind(plan, "uniform", EVALUATE(plan, "1 / a", node_integer(plan, (double)classes)));
}

static void finish_loss(struct plan *plan, struct node *value) {
    formula_expect(plan, paddle_is_gradient(plan) ? plan->call->outputs[0].name : "out", value);
}

/* The kernel takes the logarithm of a softmax, whose relative error so becomes an absolute one. */
#define LOG_SOFTMAX                                                                                \
    "softmax := " PADDLE_SOFTMAX("input") "; logs = within(log_softmax(input), 72); "
#define SOFTMAX_IGNORED "numeric_stable_mode ignore_index"

static const struct op_row rows[] = {
    {"cross_entropy_with_softmax", frame_classes,
     LOG_SOFTMAX "loss := -sum(where((class == label) * (label != ignore_index), logs, 0))",
     "use_softmax=true soft_label=false", SOFTMAX_IGNORED, "softmax: input; loss: one_class input"},
    {"cross_entropy_with_softmax", frame_classes,
     LOG_SOFTMAX "loss := -sum(where(label == 0, 0, label * logs))",
     "use_softmax=true soft_label=true", SOFTMAX_IGNORED, "softmax: input; loss: one_class input"},
    {"cross_entropy_with_softmax_grad", frame_classes,
     "where(label == ignore_index, 0, softmax * loss_grad - (class == label) * loss_grad)",
     "use_softmax=true soft_label=false", SOFTMAX_IGNORED, "input_grad: softmax"},
    /* Paddle requires that soft labels add up to 1. */
    {"cross_entropy_with_softmax_grad", frame_classes,
     "where(exact(abs(sum(label) - 1) < 0.0625), (softmax - label) * loss_grad, NO_ANSWER)",
     "use_softmax=true soft_label=true", SOFTMAX_IGNORED, "input_grad: softmax"},
    {"nll_loss", frame_labels, "where(counted, -score * share, 0)", "reduction=none",
     "total_weight", "label input"},
    {"nll_loss", frame_labels,
     "shares = sum(share); total_weight := shares; loss = sum(where(counted, -score * share, 0)); "
     "where(is_mean * (shares != 0), loss / shares, loss)",
     .forms = "out: scalar input; total_weight: scalar input"},
    {"nll_loss_grad", frame_labels,
     "where(counted * (class == label), -share * out_grad / where(is_mean, total_weight, 1), 0)",
     .forms = "input_grad: input"},
    {"kldiv_loss", frame_divergences,
     "sum(where(label > 0, label * (log(label) - x), 0)) / where(is_mean, count, 1)",
     "log_target=false reduction=none|sum|mean", .forms = "losses x"},
    {"kldiv_loss_grad", frame_divergences,
     "where(label > 0, -label * out_grad, 0) / where(is_mean, count, 1)",
     "log_target=false reduction=none|sum|mean", .forms = "x_grad: x label"},
    {"bce_loss", frame_pairs, .forms = "input", .like = "binary_cross_entropy"},
    {"bce_loss_grad", frame_pairs, .forms = "input_grad: input",
     .like = "binary_cross_entropy_backward"},
    {"sigmoid_cross_entropy_with_logits", NULL,
     "where(label == ignore_index, 0, max(x, 0) - x * label + within(log1p(exp(-abs(x))), 2))",
     "normalize=false", .forms = "x"},
    {"sigmoid_cross_entropy_with_logits_grad", NULL,
     "where(label == ignore_index, 0, (sigmoid(x) - label) * out_grad)", "normalize=false",
     .forms = "x_grad: x"},
    {"huber_loss", frame_pairs, "residual := -gap", .forms = "out: input; residual: input",
     .like = "huber_loss"},
    {"huber_loss_grad", NULL,
     "slope = clamp(residual, -delta, delta) * out_grad; input_grad := -slope; label_grad := slope",
     .forms = "input_grad?: residual; label_grad?: residual"},
    {"label_smooth", bind_uniform, "(1 - epsilon) * label + epsilon * (prior_dist ? uniform)",
     .forms = "label"},
    {"label_smooth_grad", NULL, "(1 - epsilon) * out_grad", .forms = "label_grad: out_grad"},
};

const struct op_group paddle_loss_ops = {"Losses", ROWS(rows), paddle_start_elements, finish_loss};
