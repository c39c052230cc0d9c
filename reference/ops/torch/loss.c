#include "reference/ops/common.h"

enum { REDUCTION_NONE, REDUCTION_MEAN, REDUCTION_SUM };

static void frame_losses(struct plan *plan, struct node *losses) {
    int64_t reduction = need_integer(plan, "reduction");
    if (reduction < REDUCTION_NONE || reduction > REDUCTION_SUM) {
        refuse(plan, "the reference does not know its reduction");
    }
    set_frame(plan, losses, reduction == REDUCTION_NONE ? 0 : dim_range(0, losses->shape.ndim));
    bind(plan, "divisor", formula(plan, reduction == REDUCTION_MEAN ? "count" : "1"));
}

/* Binds the difference, `gap`, and the `divisor` of the sum. */
static void frame_pairs(struct plan *plan) {
    stepwise(plan);
    bind(plan, "gap", formula(plan, "self - target"));
    frame_losses(plan, need(plan, "gap"));
}

/* Binds each target's `label` and the weight of its class, which is 0 where it is ignored. */
static void frame_labels(struct plan *plan, struct shape scores) {
    struct node *target = need(plan, "target");
    target = scores.ndim > 1 ? unsqueeze(plan, target, 1) : flatten(plan, target);
    bind(plan, "target", target);
    formula(plan, "counted = target != ignore_index; label = where(counted, target, 0)");
    bind(plan, "share",
         formula(plan,
                 lookup(plan, "weight") ? "where(counted, take(weight, label), 0)" : "counted"));
    frame_losses(plan, target);
}

static void plan_nll(struct plan *plan) {
    struct node *scores = need(plan, "self");
    frame_labels(plan, scores->shape);
    bind(plan, "score",
         take(plan, scores,
              places_along(plan, scores->shape, scores->shape.ndim > 1, need(plan, "label"))));
    stepwise(plan);
    formula(plan, "loss = spilled(sum(where(counted, -score * share, 0)))");
}

static void plan_nll_backward(struct plan *plan) {
    struct shape shape = output_shape(plan, "result");
    frame_labels(plan, shape);
    struct node *grad = need(plan, "grad_output");
    if (shape_count(grad->shape) > 1) {
        bind(plan, "grad_output", unsqueeze(plan, grad, 1));
    }
    bind(plan, "class", indices_along(plan, shape, shape.ndim > 1));
    stepwise(plan);
}

static const struct op_row rows[] = {
    {"nll_loss_forward nll_loss2d_forward", plan_nll, "loss", "reduction=0", "total_weight"},
    {"nll_loss_forward nll_loss2d_forward", plan_nll,
     "shares = spilled(sum(share)); result1 := shares; where(reduction == 1, narrow(loss) / "
     "narrow(shares), loss)"},
    {"nll_loss_backward nll_loss2d_backward", plan_nll_backward,
     "where(counted * (class == label), "
     "-share * grad_output / where(reduction == 1, total_weight, 1), 0)",
     .ignored = "self"},
    {"mse_loss", frame_pairs, "narrow(sum(gap * gap)) / divisor"},
    {"mse_loss_backward", frame_pairs, "2 / divisor * gap * grad_output"},
    {"smooth_l1_loss", frame_pairs,
     "g = abs(gap); narrow(sum(where(g < beta, 0.5 * g * g / beta, g - 0.5 * beta))) / divisor"},
    {"smooth_l1_loss_backward", frame_pairs,
     "where(beta == 0, sign(gap), clamp(gap / beta, -1, 1)) / divisor * grad_output"},
    {"huber_loss", frame_pairs,
     "g = abs(gap); m = min(g, delta); narrow(sum(m * (g - 0.5 * m))) / divisor"},
    {"huber_loss_backward", frame_pairs, "clamp(gap, -delta, delta) / divisor * grad_output"},
    {"soft_margin_loss", frame_pairs, "narrow(sum(within(softplus(-self * target), 2))) / divisor"},
    {"soft_margin_loss_backward", frame_pairs,
     "-target * sigmoid(-self * target) / divisor * grad_output"},
    {"binary_cross_entropy", frame_pairs,
     "loss = (target - 1) * max(log(1 - self), -100) - target * max(log(self), -100); "
     "narrow(sum(loss * (weight ? 1))) / divisor"},
    {"binary_cross_entropy_backward", frame_pairs,
     "grad_output * gap / max((1 - self) * self, 1e-12) * (weight ? 1) / divisor"},
    {"binary_cross_entropy_with_logits", frame_pairs,
     "loss = (1 - target) * self + (1 + ((pos_weight ? 1) - 1) * target) * "
     "within(softplus(-self), 4); narrow(sum(loss * (weight ? 1))) / divisor"},
};

const struct op_group torch_loss_ops = {"Losses", ROWS(rows)};
