/* Sums up the ops of one step. One thread at a time. */
#ifndef OPSUM_VIEWER_STEPS_FINGERPRINT_H
#define OPSUM_VIEWER_STEPS_FINGERPRINT_H

#include "store/reader.h"
#include "store/steps.h"
#include "viewer/util/tables.h"

enum { THREAD_SLOTS = 64 };

struct thread_sums {
    struct step_keys all;
    uint64_t numbers;
    int64_t op_count;
    bool trains;
};

/* Starts zeroed. */
struct step_sums {
    struct thread_sums threads[THREAD_SLOTS];
    ARRAY(struct traced_tensor *) named; /* the value that counts, for each name */
    struct key_map places;               /* in `named`, from 1, by name */
    struct step_fingerprint fingerprint;
    uint32_t traits;
    double last_scalar, loss_sum, first_read;
    bool has_scalar;
    int64_t loss_count;
    uint64_t first_read_site; /* 0 before it */
};

void step_sums_add(struct step_sums *sums, const struct traced_op *op);
/* Fills in all of the summary that its ops tell, and zeroes `sums`. Returns a key of what the loss
 * is, which differs between losses that have nothing to do with each other. */
uint64_t step_sums_finish(struct step_sums *sums, struct step_summary *summary);

#endif
