/* What oneDNN 3.x has no query for, read from its own objects. Each reader knows the versions whose
 * source it was checked against, tests what it finds, and otherwise gives nothing. Results borrow
 * from oneDNN. Safe on any thread. */
#ifndef OPSUM_SHIM_ONEDNN_PRIVATE_H
#define OPSUM_SHIM_ONEDNN_PRIVATE_H

#include "shim/onednn/copies.h"

enum quantisation_kind { SCALES, ZERO_POINTS };

/* How an argument's scales or zero points lie. */
struct quantisation {
    int mask;
    int group_count;
    const int64_t *groups; /* for the argument's last dims */
};

/* False if the attributes have none for this argument, or cannot be read. */
bool private_quantisation(const struct onednn *library, const void *attributes,
                          enum quantisation_kind kind, int argument, struct quantisation *found);
/* The `count` scales of a sum's descriptor, or NULL. */
const float *private_sum_scales(const struct onednn *library, const void *descriptor, int count);
/* May be NULL. */
const struct onednn_extra *private_extra(const struct onednn *library, const void *layout);

#endif
