/* Native call stacks, for --stacks. The writer turns the addresses into names. Any thread. */
#ifndef OPSUM_SHIM_RECORD_STACKS_H
#define OPSUM_SHIM_RECORD_STACKS_H

#include <stdint.h>

struct stack;

/* Without the log's lock. NULL if there is none to be had. */
const struct stack *stack_take(void);
/* With the lock. Returns the id of its text. */
int64_t stack_log(const struct stack *stack);
void stack_free(const struct stack *stack);

#endif
