/* Copying an op's data into the log, for --capture and --verify, and for an op that watch.h picks.
 * Without the log's lock. Each function does nothing for an op that is not being captured or
 * watched. */
#ifndef OPSUM_SHIM_RECORD_CAPTURE_H
#define OPSUM_SHIM_RECORD_CAPTURE_H

#include "shim/record/thread.h"

/* An operand that outlasts the call which described it. */
struct kept_operand {
    struct kept_operand *next;
    struct shim_operand operand;
    struct tensor_blocks blocks;
    bool readable;
    bool is_gone;   /* once the op has run */
    int64_t tensor; /* of an output that is readable */
    /* A watched input has one of these: its elements from before the op, or a storage handle. */
    char *copy;
    void *handle;
    int64_t number; /* the value of a part without dims, which its layer does not keep */
    char name[128];
    int64_t dims[];
};

/* Only notes the input: whether its signature is new is not known yet. */
void capture_input(struct shim_op *op, const struct shim_operand *operand, bool readable);
/* Keeps only its form, which may decide that of a result. */
void capture_unread_input(struct shim_op *op, const struct shim_operand *operand);
/* Just before the op runs: copies the inputs, if it is to be captured at all. */
void capture_decide(struct shim_op *op, const char *attrs, const char *impl);
/* Once that is decided. `op` may be NULL. */
bool capture_is_on(const struct shim_op *op);
void capture_attach(struct shim_op *op, const struct shim_operand *operand);
/* Notes a watched op's texts, each of which may be NULL. */
void capture_describe(struct shim_op *op, const char *attrs, const char *impl);
/* `tensor` is 0 unless the values may be read now. */
void capture_output(struct shim_op *op, const struct shim_operand *operand, int64_t tensor);
/* Like an unread input, it gets a name that starts with UNREAD_PREFIX. */
void capture_attached_output(struct shim_op *op, const struct shim_operand *operand);
/* Captures a watched op that has run, and has it checked. */
void capture_afterwards(struct shim_op *op, enum keeping keeping);
void capture_forget(struct shim_op *op);
void capture_forked(void);

#endif
