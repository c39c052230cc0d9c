/* The table that maps each library's ops onto the reference. Constant data. */
#ifndef OPSUM_REFERENCE_OPS_TABLE_H
#define OPSUM_REFERENCE_OPS_TABLE_H

#include "reference/formula/parser.h"
#include "reference/ops/forms.h"

struct op_row {
    /* Separated by spaces. They are compared with the layer's `base_name` of a call. */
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
    /* The outputs' shapes and dtypes, as forms.h describes. NULL for those of the group. */
    const char *forms;
    /* Where a layer only numbers its operands, names for "input[0]", "input[1]" and so on, and for
     * "output[0]" and so on. Separated by spaces. NULL for those of the group. */
    const char *inputs, *outputs;
    /* May be NULL. A PyTorch op whose formula follows this row's own, which binds its names. */
    const char *like;
};

struct op_group {
    const char *title;
    const struct op_row *rows;
    int64_t count;
    /* May be NULL. Called before each row's `prepare`. */
    void (*start)(struct plan *plan);
    /* Takes a formula's final expression. NULL expects it of the output "result". */
    void (*finish)(struct plan *plan, struct node *value);
    const char *forms;
    const char *inputs, *outputs;
    enum operands_kind operands; /* of the calls that its rows are for */
};

#define ROWS(list) .rows = (list), .count = COUNT_OF(list)

/* All that the reference knows of one layer. Each has a folder, whose layer.c defines this. */
struct op_layer {
    enum layer layer;
    const struct op_group *const *groups; /* ends with NULL */
    /* The call's name as the rows have it. NULL if they have it as it is. */
    const char *(*base_name)(struct plan *plan);
    const struct list_rules *lists; /* NULL if it has no ops on lists */
    const struct form_rules *forms; /* NULL if the caller states the form of each output */
};

/* Ends with NULL. */
extern const struct op_layer *const op_table_layers[];
/* NULL for a layer that has no rows. */
const struct op_layer *op_table_layer(enum layer layer);

/* The formula of the layer's first row for this op that has one, on the names bound so far. */
struct node *op_table_evaluate(struct plan *plan, enum layer layer, const char *name);

/* Plans the call, at the current index if it is an op on lists, or ends it as unsupported. */
void op_table_plan(struct plan *plan);

#endif
