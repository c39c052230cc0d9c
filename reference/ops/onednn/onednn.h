/* What surrounds every oneDNN primitive: quantisation, post-ops and the allowed precision. */
#ifndef OPSUM_REFERENCE_OPS_ONEDNN_ONEDNN_H
#define OPSUM_REFERENCE_OPS_ONEDNN_ONEDNN_H

#include "reference/ops/window.h"

void onednn_start(struct plan *plan);
/* Applies the post-ops and the destination's quantisation, and expects that of `dst`. */
void onednn_finish(struct plan *plan, struct node *value);

/* The scales or zero points of this name, shaped to broadcast with x, or NULL. Without a mask,
 * several values lie along the one dim of their length. */
struct node *onednn_quantisation(struct plan *plan, const char *name, const struct node *x);
/* An input, less its zero points. */
struct node *onednn_centred(struct plan *plan, const char *name);
/* The same, times its scales. */
struct node *onednn_dequantised(struct plan *plan, const char *name);
/* What weights with compensation were multiplied by, so that no pair of products overflows an
 * int16. NULL for other weights. */
struct node *onednn_scale_adjustment(struct plan *plan);
/* Of a reorder: the sums that follow such weights. */
void onednn_expect_compensation(struct plan *plan);

/* `settings` is a JSON object with the algorithm, and its alpha and beta. */
struct node *onednn_eltwise(struct plan *plan, const json_t *settings, struct node *x);
/* The derivative at x, or at the point that gave the result x. */
struct node *onednn_eltwise_slope(struct plan *plan, const json_t *settings, struct node *x);
struct node *onednn_binary(struct plan *plan, const json_t *settings, struct node *a,
                           struct node *b);

/* Those of a deconvolution are `transposed`: they run over its result. */
struct windows onednn_windows(struct plan *plan, bool transposed);

void onednn_plan_max_pooling(struct plan *plan);
void onednn_plan_max_pooling_backward(struct plan *plan);
void onednn_plan_average_pooling(struct plan *plan);
void onednn_plan_rnn(struct plan *plan);

#endif
