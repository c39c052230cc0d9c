/* Divides an op on lists of tensors into one small call for each list index, so that checking an
 * item costs the same however long the lists are. One thread at a time. */
#ifndef OPSUM_REFERENCE_LIST_ITEMS_H
#define OPSUM_REFERENCE_LIST_ITEMS_H

#include "core/op.h"

struct list_items;

struct list_item {
    /* The operands "x[index]", and then those that belong to no item. */
    struct call call;
    /* For each of its outputs, the position in the whole call. */
    const int64_t *output_positions;
};

/* Borrows the call. The caller frees the result with list_items_free, which accepts NULL. */
struct list_items *list_items_make(const struct call *call, int64_t length);
/* Valid until the next call. NULL after the last. */
const struct list_item *list_items_get(struct list_items *items, int64_t index);
void list_items_free(struct list_items *items);

#endif
