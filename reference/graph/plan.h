/* The state in which one call is turned into kernel specs: its arguments, which of them have been
 * read, and the memory that lasts until its outputs are judged. One thread at a time.
 *
 * Whatever cannot be planned ends in `plan_unsupported`, which does not return. So nothing here
 * yields an error, and whoever plans takes memory only from plan_allocate. */
#ifndef OPSUM_REFERENCE_GRAPH_PLAN_H
#define OPSUM_REFERENCE_GRAPH_PLAN_H

#include "core/memory.h"
#include "reference/backend.h"
#include "reference/check.h"

#include <jansson.h>
#include <setjmp.h>

struct node;
struct stage;

struct binding {
    const char *name;
    struct node *node;
    const struct binding *earlier;
};

struct expectation {
    int64_t output;
    struct node *node;
    /* Where several answers are right, `node` is instead what this function of the outputs must
     * be, such as the product of a factorisation. Both may be NULL. */
    struct node *derived;
    const char *derived_name;
};

/* How a layer's ops on lists of tensors name their arguments. Such an op repeats one formula for
 * each list index i, at which the name "x" stands for the operand "x[i]". */
struct list_rules {
    /* The length of the call's lists, or -1 if it is not an op on lists. */
    int64_t (*length)(const struct call *call);
    /* Pairs of a formula's name and another name to try for it. Ends with NULLs. */
    const char *const (*synonyms)[2];
    /* An input that holds one scalar for each list index. */
    const char *scalars_input;
    /* The outputs that "result" may stand for, in the order tried. Ends with NULL. */
    const char *const *result_names;
};

/* Operands in the order of their names. It is made only where there are many. */
struct name_index {
    const struct operand **sorted;
};

/* A call with one sparse or quantized operand is of that kind, and has rows of its own. */
enum operands_kind { OPERANDS_DENSE, OPERANDS_SPARSE, OPERANDS_QUANTIZED };

/* What is forgotten between the list indices of an op on lists. */
struct plan_state {
    enum operands_kind operands;
    enum dtype narrowest;    /* of the call's floating-point types */
    enum dtype working;      /* in which a kernel computes and accumulates: float32 or float64 */
    enum dtype step_type;    /* to which each basic operation may round */
    enum dtype operand_type; /* to which operands are first converted, or DTYPE_UNKNOWN */
    double library_slack;    /* roundings that a call of exp, tanh and the like may cost */
    double term_unit;        /* as in struct reduction */
    bool independent;        /* likewise */
    const char *input_names, *output_names; /* as in struct op_row */
    const struct binding *bindings;
    const struct node *frame; /* the shape that a formula's reductions run over */
    unsigned reduced, shared; /* bits of the frame's dims: for sum() and the like; for total() */
    ARRAY(struct stage *) stages;
    ARRAY(struct expectation) expectations;
    ARRAY(void *) memory;
    struct name_index input_index, output_index;
    const struct node **stated; /* for each output, the value that was stated for it, or NULL */
    bool follows_outputs;       /* what is expected depends on the kernel's own results */
    bool is_peeking;            /* what is found does not count as read */
    double bytes_filled;        /* by stages that were computed whole */
};

struct plan {
    const struct call *call;
    const struct check_options *options;
    json_t *attrs, *unread_attrs;
    bool *input_read, *output_known;
    const struct list_rules *lists;  /* NULL unless it is an op on lists */
    int64_t list_index;              /* -1 unless it is; `call` is then only that item */
    const int64_t *output_positions; /* of that item's outputs, in the whole call */
    struct plan_state state;
    jmp_buf on_unsupported;
    char *reason;
    size_t reason_size;
    struct mismatch *mismatch;
    bool backend_failed;
};

_Noreturn void plan_unsupported(struct plan *plan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The reasons that many places give. */
_Noreturn void plan_unsupported_shapes(struct plan *plan);
_Noreturn void plan_unsupported_complex(struct plan *plan);
_Noreturn void plan_unsupported_rounding(struct plan *plan);

/* Zeroed; freed by plan_state_free. */
void *plan_allocate(struct plan *plan, int64_t count, size_t size) __attribute__((returns_nonnull));
const char *plan_text(struct plan *plan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* "self.values()" */
const char *plan_part_name(struct plan *plan, const char *whole, const char *part);
/* The next of the words that `separator` divides, or NULL after the last. */
const char *plan_next_word(struct plan *plan, const char **list, const char *separator);
void plan_state_start(struct plan *plan);
void plan_state_free(struct plan *plan);
struct precision plan_dtype_precision(enum dtype dtype);
/* Beyond this, a kernel's accumulator overflows. */
double plan_largest_sum(const struct plan_state *state);
bool plan_dtype_is_inexact(enum dtype dtype);
/* The floating-point type to which PyTorch's rules promote the inputs, or DTYPE_UNKNOWN. */
enum dtype plan_promoted_type(const struct plan *plan);

/* In an op on lists, a name stands for the current item of that list. Each of these counts what it
 * finds as read. They give NULL for what is absent or null. */
const struct tensor *plan_find_input(struct plan *plan, const char *name);
json_t *plan_find_attr(struct plan *plan, const char *name);
/* "result" and "resultN" also find outputs by position, for the forms that name them otherwise. */
const struct operand *plan_find_output(struct plan *plan, const char *name);
/* For these, what is absent makes the op unsupported. */
const struct tensor *plan_need_input(struct plan *plan, const char *name);
const struct tensor *plan_need_output(struct plan *plan, const char *name);

/* Counts the inputs, attrs and outputs of this name, and list items of it, as dealt with. */
void plan_ignore(struct plan *plan, const char *name);

#endif
