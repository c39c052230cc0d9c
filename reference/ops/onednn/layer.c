/* oneDNN has one group of rows, under the names of its primitives. */
#include "reference/ops/table.h"

extern const struct op_group onednn_ops;

static const struct op_group *const groups[] = {&onednn_ops, NULL};

const struct op_layer onednn_op_layer = {.layer = LAYER_ONEDNN, .groups = groups};
