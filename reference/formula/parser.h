/* The language in which the table states ops. docs/supported-ops.md describes it.
 *
 *   mu = mean(input); result0 := (input - mu) * (weight ? 1); result1 := mu
 *
 * A name is a binding, an input or an attr; `x ? y` is x if the call has it. `=` binds a name, and
 * `:=` says what an output must be, if the call has that output. Nodes and bindings belong to the
 * plan, which borrows the names. */
#ifndef OPSUM_REFERENCE_FORMULA_PARSER_H
#define OPSUM_REFERENCE_FORMULA_PARSER_H

#include "reference/graph/attr.h"
#include "reference/graph/node.h"

/* The value of the text's final bare expression, or NULL if it has none. */
struct node *formula_evaluate(struct plan *plan, const char *text);
/* The same, with the nodes that follow bound to a, b, c and d, and no binding left behind. */
#define EVALUATE(plan, text, ...) formula_evaluate_with(plan, text, (struct node *[4]){__VA_ARGS__})
struct node *formula_evaluate_with(struct plan *plan, const char *text,
                                   struct node *const arguments[4]);

/* A NULL node binds nothing. */
void formula_bind(struct plan *plan, const char *name, struct node *node);
/* NULL for a name that the call lacks. */
struct node *formula_lookup(struct plan *plan, const char *name);
struct node *formula_need(struct plan *plan, const char *name);
/* Does nothing if the call lacks the output. */
void formula_expect(struct plan *plan, const char *output, struct node *node);
/* Checks these outputs through a value that was computed from them, which a report calls `name`. */
void formula_expect_derived(struct plan *plan, const char *outputs, const char *name,
                            struct node *derived, struct node *right);

/* Sets what sum(), mean() and the like run over, and binds `count` to the number of terms. */
void formula_set_frame(struct plan *plan, const struct node *frame, unsigned reduced);

/* builtins.c: a function of the language. Arguments beyond `count` are NULL. */
struct node *formula_call(struct plan *plan, const char *name, struct node *const arguments[4],
                          int count);
/* What storing into an output of this type does, apart from rounding. */
struct node *formula_as_stored(struct plan *plan, struct node *x, enum dtype dtype);

#endif
