#include "viewer/diff/keys.h"

#include <stdlib.h>

void keys_open(struct key_table *table, const struct window_side *side, int64_t capacity) {
    int64_t size = 4;
    while (size < 2 * capacity) {
        size *= 2;
    }
    *table = (struct key_table){.slots = side->slots.items,
                                .buckets = allocate(size, sizeof *table->buckets),
                                .next = allocate(side->count, sizeof *table->next),
                                .mask = (uint64_t)size - 1};
}

void keys_close(struct key_table *table) {
    free(table->buckets);
    free(table->next);
}

static struct key_bucket *probe(const struct key_table *table, uint64_t key) {
    uint64_t place = (key >> 32) & table->mask;
    while (table->buckets[place].used && table->buckets[place].key != key) {
        place = (place + 1) & table->mask;
    }
    return &table->buckets[place];
}

struct key_bucket *keys_insert(struct key_table *table, uint64_t key) {
    struct key_bucket *bucket = probe(table, key);
    bucket->key = key;
    bucket->used = true;
    return bucket;
}

struct key_bucket *keys_find(const struct key_table *table, uint64_t key) {
    struct key_bucket *bucket = probe(table, key);
    return bucket->used ? bucket : NULL;
}

void keys_add(struct key_table *table, uint64_t key, const struct slot *slot) {
    struct key_bucket *bucket = keys_insert(table, key);
    int32_t number = (int32_t)(slot - table->slots) + 1;
    if (bucket->last) {
        table->next[bucket->last - 1] = number;
    } else {
        bucket->first = number;
    }
    bucket->last = number;
}

/* Unlinks the slots that have found a partner, so that no later search visits them. */
static struct slot *follow(struct key_table *table, int32_t *link) {
    while (*link && table->slots[*link - 1].partner) {
        *link = table->next[*link - 1];
    }
    return *link ? &table->slots[*link - 1] : NULL;
}

struct slot *keys_first(struct key_table *table, uint64_t key) {
    return follow(table, &probe(table, key)->first);
}

struct slot *keys_next(struct key_table *table, const struct slot *slot) {
    return follow(table, &table->next[slot - table->slots]);
}
