/* Checks one op's outputs against the reference. Safe on any thread, if the backend is. */
#ifndef OPSUM_REFERENCE_CHECK_H
#define OPSUM_REFERENCE_CHECK_H

#include "core/op.h"

struct backend;

enum check_verdict { CHECK_PASS, CHECK_FAIL, CHECK_UNSUPPORTED };

/* One scalar of an output. A complex element is two scalars, the real one first. */
struct finding {
    int64_t output, scalar;
    double got, right;
    double error, bound; /* the error is infinite where only one side is NaN or infinite */
    bool outside;
};

struct check_options {
    bool every_element;
    bool ran_on_gpu;               /* where float32 products may have been made in TF32 */
    const struct backend *backend; /* NULL for the CPU */
    /* May be NULL. Called now and then, with the share of the current stage that is done. */
    void (*progress)(void *context, double share);
    void *context;
    /* Scalars of interest: the caller sets `output` and `scalar`, and the check all else. They are
     * filled only under `every_element`, and only if the op is supported. */
    struct finding *probes;
    int64_t probe_count;
};

enum { MAP_SIDE = 32 };

/* Where in an output the compared scalars lie. The last dim runs across, and all others down. */
struct error_map {
    int rows, columns;
    int64_t compared[MAP_SIDE * MAP_SIDE], outside[MAP_SIDE * MAP_SIDE]; /* row-major */
};

/* An output that is missing, or has the wrong shape or dtype. */
struct mismatch {
    char output[64];   /* its name; empty if there is none */
    char problem[128]; /* "is int64, but should be float32" */
};

struct check {
    enum check_verdict verdict;
    int64_t compared, outside, total; /* scalars */
    int64_t left_out;     /* integers that have no right value, beside others that were compared */
    struct finding worst; /* for its bound; only where compared > 0 */
    char derived[96]; /* "(Q @ R)[2,3]" if `worst` is no scalar of an output, but made from them */
    struct error_map map;     /* of the output that holds `worst` */
    struct mismatch mismatch; /* a failure that has one compared no scalars */
    char reason[200];         /* why it is unsupported, or what a pass left out */
};

/* `call` has row-major tensors in host memory. False, after a report, only if the backend fails. */
bool check_call(const struct call *call, const struct check_options *options, struct check *check);

/* "pass", "fail" or "unsupported". */
const char *check_verdict_name(enum check_verdict verdict);

#endif
