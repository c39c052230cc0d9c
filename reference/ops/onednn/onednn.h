/* What surrounds every oneDNN primitive: quantisation, post-ops and the allowed precision. */
#ifndef OPSUM_REFERENCE_OPS_ONEDNN_ONEDNN_H
#define OPSUM_REFERENCE_OPS_ONEDNN_ONEDNN_H

#include "reference/ops/common.h"

void onednn_start(struct plan *plan);
/* Applies the post-ops and the destination's quantisation, and expects that of `dst`. */
void onednn_finish(struct plan *plan, struct node *value);

enum { ANY_DIM = MAX_DIMS };

/* The scales or zero points of this name, shaped to broadcast with x, or NULL. Several values lie
 * along `dim`; for ANY_DIM, along the one dim of their length. */
struct node *onednn_quantisation(struct plan *plan, const char *name, const struct node *x,
                                 int dim);
/* An input, less its zero points. */
struct node *onednn_centred(struct plan *plan, const char *name);
/* The same, times its scales. */
struct node *onednn_dequantised(struct plan *plan, const char *name);

/* `settings` is a JSON object with the algorithm, and its alpha and beta. */
struct node *onednn_eltwise(struct plan *plan, const json_t *settings, struct node *x);
/* The derivative at x, or at the point that gave the result x. */
struct node *onednn_eltwise_slope(struct plan *plan, const json_t *settings, struct node *x);
struct node *onednn_binary(struct plan *plan, const json_t *settings, struct node *a,
                           struct node *b);

void onednn_plan_rnn(struct plan *plan);

#endif
