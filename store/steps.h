/* The summary of one step of a process, which under --keep-steps outlasts its ops. One thread at a
 * time. */
#ifndef OPSUM_STORE_STEPS_H
#define OPSUM_STORE_STEPS_H

#include "store/store.h"

enum { STEP_BUCKETS = SKETCH_BUCKETS / 2, MAX_STEP_READS = 16 };

/* Traces store these bits, and the structs below: only ever add to their ends. */
enum step_trait {
    STEP_HAS_NAN = 1 << 0,
    STEP_HAS_BAD_GRADIENT = 1 << 1, /* a NaN or an infinity, there or in the loss */
    STEP_HAS_BAD_WEIGHT = 1 << 2,
    STEP_HAS_SNAPSHOT = 1 << 3,
    STEP_HAS_OTHER_THREADS = 1 << 4, /* whose ops it leaves out, as timing decides their step */
    STEP_HAS_UNHASHED = 1 << 5,
    STEP_OPTIMIZES = 1 << 6,
};

/* Of a set of tensors: the sum of the keys of what they are, and of their digests. 0 for none. */
struct step_keys {
    uint64_t names, values;
};

/* A set of tensors as one vector. */
struct step_sketch {
    float l2;
    float buckets[STEP_BUCKETS];
};

struct step_fingerprint {
    struct step_keys all;     /* outputs, literals and host reads */
    struct step_keys state;   /* the last value of each named tensor but the gradients */
    struct step_keys weights; /* those of them that have a gradient */
    struct step_keys reads;   /* what the host reads outside the optimizer */
    struct step_sketch gradient_sketch, weight_sketch, read_sketch;
    uint32_t read_count; /* of distinct values; above MAX_STEP_READS if the keys are not all here */
    uint32_t read_keys[MAX_STEP_READS];
    uint64_t numbers; /* the digests of single numbers outside the model, which `all` leaves out */
};

struct step_summary {
    int64_t step;
    int64_t first_id, end_id; /* of its ops */
    int64_t op_count;         /* without views, allocations and inner ops */
    bool has_ops;
    bool may_be_cut; /* no op follows, and the process is not known to have come to its end */
    uint32_t traits;
    double loss, gradient_norm, weight_norm; /* NaN for none */
    struct step_fingerprint fingerprint;
    char *spike; /* a JSON object, or NULL. Whoever gets the summary frees it. */
};

bool steps_write(struct store *store, int64_t process_id, const struct step_summary *summary);
/* The first stored one after that step. False if there is none. */
bool steps_read_next(struct store *store, int64_t process_id, int64_t step,
                     struct step_summary *summary);
/* The id after the ops of the last stored one, or 0. */
int64_t steps_end_id(struct store *store, int64_t process_id);

#endif
