/* The shape and the dtype that each output must have, from the inputs and arguments alone.
 *
 * A row's `forms` is a list of statements, separated by semicolons:
 *
 *     result1: channels weight|statistic
 *
 * That is an output, its shape and its dtype. Without "NAME:" it is the layer's main output, and
 * "NAME?:" may be absent. One word stands for both the shape and the dtype. A word names an input,
 * a dtype or a rule, and of "a|b" the first that is known counts. */
#ifndef OPSUM_REFERENCE_OPS_FORMS_H
#define OPSUM_REFERENCE_OPS_FORMS_H

#include "reference/graph/node.h"

/* A bit for each dtype that is right. */
typedef uint32_t dtype_set;

#define DTYPE_BIT(dtype) ((dtype_set)1 << (dtype))
#define UNKNOWN_DTYPES ((dtype_set)0)
#define UNKNOWN_SHAPE ((struct shape){.ndim = -1})
/* A trace does not say which of these the job has made its default. */
#define DEFAULT_FLOATS                                                                             \
    (DTYPE_BIT(DTYPE_FLOAT16) | DTYPE_BIT(DTYPE_BFLOAT16) | DTYPE_BIT(DTYPE_FLOAT32) |             \
     DTYPE_BIT(DTYPE_FLOAT64))

/* Each has one of the three functions. */
struct form_rule {
    const char *name;
    struct shape (*shape)(struct plan *plan);
    dtype_set (*dtypes)(struct plan *plan);
    void (*expect)(struct plan *plan); /* is a whole statement, and calls forms_expect itself */
};

struct form_rules {
    const char *main_output;
    const struct form_rule *const *tables; /* ends with NULL, and each table with a NULL name */
    /* May be NULL. Whether the caller gave this output, and so chose its dtype. */
    bool (*is_given)(const char *output);
};

/* Notes the first output that is missing or has another form in the plan's `mismatch`. Returns
 * whether a shape is "formula": that of the value stated for the output, which a second call checks
 * once the formula is planned. */
bool forms_check(struct plan *plan, const struct form_rules *rules, const char *forms);

/* For the rules. */

void forms_expect(struct plan *plan, const char *output, struct shape shape, dtype_set dtypes);
/* Makes the op fail. `problem` continues a sentence about the output: "is missing". */
void forms_note_mismatch(struct plan *plan, const char *output, const char *problem);
/* Also finds an input whose values the op does not read. NULL if there is none. */
const struct tensor *forms_find_input(struct plan *plan, const char *name);
/* Of the first of the inputs "a|b" that the call has. It is unsupported without one. */
struct shape forms_input_shape(struct plan *plan, const char *names);
int64_t *forms_size_along(struct plan *plan, struct shape *shape, int64_t dim);
/* Whether the input's dtype and shape bear on those of the result. */
bool forms_is_operand(const struct plan *plan, const struct operand *input);
/* The dtype that this attr names, or UNKNOWN_DTYPES. */
dtype_set forms_attr_dtypes(struct plan *plan, const char *name);
/* Each complex dtype becomes that of its parts. */
dtype_set forms_components(dtype_set dtypes);
/* `dims` has a bit for each dim that is reduced. */
struct shape forms_reduce(struct plan *plan, struct shape shape, unsigned dims, bool keeps_dims);
/* Drops those of `dims` that have size 1. */
struct shape forms_squeeze(struct plan *plan, struct shape shape, unsigned dims);
struct shape forms_unsqueeze(struct plan *plan, struct shape shape, int64_t dim);
/* A wanted size of -1 keeps the own one. */
struct shape forms_expand(struct plan *plan, struct shape own, struct shape wanted);
/* How many windows that span `span` fit into `size`, of which the last may overhang if `ceils`. */
int64_t forms_window_count(struct plan *plan, int64_t size, int64_t span, int64_t stride,
                           bool ceils);
/* An item of a list of sizes, small enough that arithmetic on it cannot overflow. */
int64_t forms_attr_size(struct plan *plan, const char *name, int64_t index, int64_t absent);

#endif
