#include "reference/list_items.h"

#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

enum { END_OF_CHAIN = -1 };

/* The inputs or the outputs, chained by list index. The last chain has those of no item. */
struct chains {
    const struct operand *operands;
    int64_t *first, *next;
    struct operand *chosen;
    int64_t *positions;
};

struct list_items {
    int64_t length;
    struct chains inputs, outputs;
    struct list_item item;
};

static int64_t chain_of(const struct operand *operand, int64_t length) {
    const char *bracket = strchr(operand->name, '[');
    int64_t index = bracket ? strtoll(bracket + 1, NULL, 10) : length;
    return index >= 0 && index < length ? index : length;
}

static struct chains chains_make(const struct operand *operands, int64_t count, int64_t length) {
    struct chains chains = {.operands = operands,
                            .first = allocate(length + 1, sizeof *chains.first),
                            .next = allocate(count + 1, sizeof *chains.next),
                            .chosen = allocate(count + 1, sizeof *chains.chosen),
                            .positions = allocate(count + 1, sizeof *chains.positions)};
    for (int64_t chain = 0; chain <= length; chain++) {
        chains.first[chain] = END_OF_CHAIN;
    }
    for (int64_t i = count - 1; i >= 0; i--) {
        int64_t chain = chain_of(&operands[i], length);
        chains.next[i] = chains.first[chain];
        chains.first[chain] = i;
    }
    return chains;
}

/* Adds a chain to the `count` that are chosen already, and returns their new number. */
static int64_t chains_choose(struct chains *chains, int64_t chain, int64_t count) {
    for (int64_t i = chains->first[chain]; i != END_OF_CHAIN; i = chains->next[i]) {
        chains->chosen[count] = chains->operands[i];
        chains->positions[count++] = i;
    }
    return count;
}

static void chains_free(struct chains *chains) {
    free(chains->first);
    free(chains->next);
    free(chains->chosen);
    free(chains->positions);
}

struct list_items *list_items_make(const struct call *call, int64_t length) {
    struct list_items *items = allocate(1, sizeof *items);
    items->length = length;
    items->inputs = chains_make(call->inputs, call->input_count, length);
    items->outputs = chains_make(call->outputs, call->output_count, length);
    items->item = (struct list_item){*call, items->outputs.positions};
    items->item.call.inputs = items->inputs.chosen;
    items->item.call.outputs = items->outputs.chosen;
    return items;
}

const struct list_item *list_items_get(struct list_items *items, int64_t index) {
    if (index >= items->length) {
        return NULL;
    }
    struct call *call = &items->item.call;
    call->input_count = chains_choose(&items->inputs, index, 0);
    call->input_count = chains_choose(&items->inputs, items->length, call->input_count);
    call->output_count = chains_choose(&items->outputs, index, 0);
    call->output_count = chains_choose(&items->outputs, items->length, call->output_count);
    return &items->item;
}

void list_items_free(struct list_items *items) {
    if (items) {
        chains_free(&items->inputs);
        chains_free(&items->outputs);
        free(items);
    }
}
