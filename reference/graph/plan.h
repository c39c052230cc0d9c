/* The state in which one call is turned into problems: its arguments, which of them have been
 * read, and the memory that lasts until its outputs are judged. One thread at a time.
 *
 * Whatever cannot be planned ends in `refuse`, which does not return. So nothing here yields an
 * error, and whoever plans takes memory only from plan_allocate. */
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

/* What is forgotten between the items of an op on lists. */
struct draft {
    enum dtype narrowest;    /* of the call's floating-point types */
    enum dtype working;      /* in which a kernel computes and accumulates: float32 or float64 */
    enum dtype step_type;    /* to which each basic operation may round */
    enum dtype operand_type; /* to which operands are first converted, or DTYPE_UNKNOWN */
    double library_slack;    /* roundings that a call of exp, tanh and the like may cost */
    double term_unit;        /* as in struct reduction */
    bool independent;        /* likewise */
    const struct binding *bindings;
    const struct node *frame; /* the shape that a formula's reductions run over */
    unsigned reduced, shared; /* bits of the frame's dims: for sum() and the like; for total() */
    ARRAY(struct stage *) stages;
    ARRAY(struct expectation) expectations;
    ARRAY(void *) memory;
    double bytes_filled; /* by stages that were computed whole */
};

struct plan {
    const struct call *call;
    const struct check_options *options;
    json_t *attrs, *unread_attrs;
    bool *input_read, *output_known;
    const struct list_rules *lists; /* NULL unless it is an op on lists */
    int64_t item;                   /* -1 unless it is */
    struct draft draft;
    jmp_buf refusal;
    char *reason;
    size_t reason_size;
    bool backend_failed;
};

_Noreturn void refuse(struct plan *plan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The reasons that many places give. */
_Noreturn void refuse_shapes(struct plan *plan);
_Noreturn void refuse_complex(struct plan *plan);
_Noreturn void refuse_integer_rounding(struct plan *plan);

/* Zeroed; freed with the draft. */
void *plan_allocate(struct plan *plan, int64_t count, size_t size) __attribute__((returns_nonnull));
const char *plan_text(struct plan *plan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void draft_start(struct plan *plan);
void draft_free(struct plan *plan);
struct precision precision_of(enum dtype dtype);
bool is_inexact(enum dtype dtype);
/* The floating-point type to which PyTorch's rules promote the inputs, or DTYPE_UNKNOWN. */
enum dtype promoted_type(const struct plan *plan);

/* In an op on lists, a name stands for the current item of that list. Each of these counts what it
 * finds as read. They give NULL for what is absent or null. */
const struct tensor *find_input(struct plan *plan, const char *name);
json_t *find_attr(struct plan *plan, const char *name);
/* "result" and "resultN" also find outputs by position, for the forms that name them otherwise. */
const struct operand *find_output(struct plan *plan, const char *name);
/* These refuse what is absent. */
const struct tensor *need_input(struct plan *plan, const char *name);
const struct tensor *need_output(struct plan *plan, const char *name);
int64_t need_integer(struct plan *plan, const char *name);

/* Booleans count as 0 and 1. */
int64_t attr_integer(struct plan *plan, const char *name, int64_t absent);
double attr_number(struct plan *plan, const char *name, double absent);
const char *attr_text(struct plan *plan, const char *name, const char *absent);
/* A list's item; a single integer, or a list of one, stands for all. */
int64_t attr_item(struct plan *plan, const char *name, int64_t index, int64_t absent);
int64_t attr_length(struct plan *plan, const char *name);
/* False for anything but a boolean, a number, "nan", "inf" and "-inf". */
bool number_from_json(const json_t *json, double *number);

/* Counts the inputs, attrs and outputs of this name, and list items of it, as dealt with. */
void ignore(struct plan *plan, const char *name);

#endif
