/* The table that maps each library's ops onto the reference. Constant data. */
#ifndef OPSUM_REFERENCE_OPS_TABLE_H
#define OPSUM_REFERENCE_OPS_TABLE_H

#include "reference/formula/parser.h"

struct op_row {
    /* Separated by spaces. A name also covers the in-place, out= and _foreach_ forms. */
    const char *names;
    /* May be NULL. Binds names, sets the frame and the precision, or expects outputs itself. */
    void (*prepare)(struct plan *plan);
    /* May be NULL. A final bare expression is the group's main output. */
    const char *formula;
    /* May be NULL. Conditions such as "approximate=tanh dim=null", all of which must hold; "a|b"
     * allows either. The first row that fits is used. */
    const char *when;
    /* May be NULL. Inputs and attrs that cannot change the result, and outputs that are only
     * workspace. Any other that is left unread makes the op unsupported. */
    const char *ignored;
};

struct op_group {
    enum layer layer;
    const char *title;
    const struct op_row *rows;
    int64_t count;
    /* May be NULL. Called before each row's `prepare`. */
    void (*start)(struct plan *plan);
    /* Takes a formula's final expression. NULL expects it of the output "result". */
    void (*finish)(struct plan *plan, struct node *value);
};

#define ROWS(list) .rows = (list), .count = COUNT_OF(list)

/* Ends with NULL. */
extern const struct op_group *const op_groups[];

/* Plans the call's current item, or refuses. */
void plan_call(struct plan *plan);
/* The number of items, for an op that repeats itself over lists of tensors; otherwise -1. */
int64_t list_length(const struct call *call);

#endif
