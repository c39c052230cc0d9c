/* Links for tensors that have no storage to follow, such as a oneDNN memory or a sparse tensor.
 * Addresses are reused, so a link also needs the same dtype and shape and, on the host, the same
 * digest. Hold the log's lock. */
#ifndef OPSUM_SHIM_PROVENANCE_ADDRESSES_H
#define OPSUM_SHIM_PROVENANCE_ADDRESSES_H

#include "shim/record/hashing.h"

void addresses_remember(const struct shim_operand *operand, const struct outcome *outcome,
                        int64_t tensor);
/* 0 if there is none. */
int64_t addresses_find(const struct shim_operand *operand, const struct outcome *outcome);
void addresses_forked(void);

#endif
