/* Compares an op's output with what the reference expects of it. One thread at a time. */
#ifndef OPSUM_REFERENCE_JUDGE_H
#define OPSUM_REFERENCE_JUDGE_H

#include "reference/graph/plan.h"

/* What keeps an op from passing although nothing was outside its bound. */
struct doubts {
    const char *unknown;  /* an output that the reference did not compute, or NULL */
    int64_t undetermined; /* scalars that have no right value */
    const char *too_wide; /* an output whose bounds cannot tell it from zero, or NULL */
};

/* Adds what it finds to `check` and to `doubts`. */
void judge_output(struct plan *plan, struct expectation expectation, struct check *check,
                  struct doubts *doubts);

#endif
