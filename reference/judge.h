/* Compares an op's output with what the reference expects of it. One thread at a time. */
#ifndef OPSUM_REFERENCE_JUDGE_H
#define OPSUM_REFERENCE_JUDGE_H

#include "reference/graph/plan.h"

/* Adds to the check's counts and may replace its worst finding. Returns the number of scalars
 * that have no right value to compare with. */
int64_t judge_output(struct plan *plan, struct expectation expectation, struct check *check);

#endif
