/* What each CUDA graph writes, as learnt while it was captured, so that a replay has outputs. Safe
 * on any thread. */
#ifndef OPSUM_SHIM_CUDA_GRAPHS_H
#define OPSUM_SHIM_CUDA_GRAPHS_H

#include "shim/layer.h"

/* Remembers the operand, if its stream is being captured. `serial` is that of its allocation. */
void graphs_note_output(const struct shim_operand *operand, int64_t serial);

#endif
