/* What PyTorch's dense and sparse matrix products share. */
#ifndef OPSUM_REFERENCE_OPS_TORCH_PRODUCTS_H
#define OPSUM_REFERENCE_OPS_TORCH_PRODUCTS_H

#include "reference/ops/common.h"

/* Binds `alpha`, and the `addend` beta * self from which a sum of `terms` products may start. */
void torch_bind_addend(struct plan *plan, int64_t terms);

#endif
