/* Hashing what an op wrote, and remembering it for its readers. Without the log's lock. */
#ifndef OPSUM_SHIM_PROVENANCE_OUTPUTS_H
#define OPSUM_SHIM_PROVENANCE_OUTPUTS_H

#include "shim/record/thread.h"

/* Returns its tensor if its values may be read now, and else 0. */
int64_t output_write(struct shim_op *op, const struct shim_operand *operand);
/* For OPERAND_FRESH and OPERAND_ADOPTED. */
void output_reset(const struct shim_op *op, const struct shim_operand *operand);
/* As recorder.adopted. */
void output_adopt(const struct shim_operand *operand);

#endif
