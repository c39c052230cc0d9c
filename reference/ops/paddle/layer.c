/* Paddle's groups of rows. A row covers an op's in-place form too. */
#include "reference/ops/paddle/paddle.h"

extern const struct op_group paddle_element_ops;
extern const struct op_group paddle_broadcast_ops;
extern const struct op_group paddle_reduction_ops;
extern const struct op_group paddle_movement_ops;
extern const struct op_group paddle_nn_ops;
extern const struct op_group paddle_function_ops;
extern const struct op_group paddle_function_gradient_ops;
extern const struct op_group paddle_activation_ops;
extern const struct op_group paddle_normalization_ops;
extern const struct op_group paddle_image_ops;
extern const struct op_group paddle_indexing_ops;
extern const struct op_group paddle_sorting_ops;
extern const struct op_group paddle_creation_ops;
extern const struct op_group paddle_loss_ops;
extern const struct op_group paddle_optimizer_ops;
extern const struct op_group paddle_sparse_ops;

static const struct op_group *const groups[] = {
    &paddle_element_ops,
    &paddle_broadcast_ops,
    &paddle_reduction_ops,
    &paddle_movement_ops,
    &paddle_nn_ops,
    &paddle_function_ops,
    &paddle_function_gradient_ops,
    &paddle_activation_ops,
    &paddle_normalization_ops,
    &paddle_image_ops,
    &paddle_indexing_ops,
    &paddle_sorting_ops,
    &paddle_creation_ops,
    &paddle_loss_ops,
    &paddle_optimizer_ops,
    &paddle_sparse_ops,
    NULL,
};

static const char *base_name(struct plan *plan) {
    return ops_strip_in_place(plan, plan->call->name);
}

const struct op_layer paddle_op_layer = {
    .layer = LAYER_PADDLE, .groups = groups, .base_name = base_name, .forms = &paddle_form_rules};
