#include "shim/support/table.h"

#include "core/hints.h"

#include <stdlib.h>
#include <string.h>

static uint64_t mix(uint64_t value) {
    __uint128_t product = (__uint128_t)(value ^ 0x2D358DCCAA6C78A5U) * 0x9E3779B97F4A7C15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t load(const unsigned char *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* The last word may overlap the one before, which does no harm once the size is in the hash. */
HOT uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size) {
    const unsigned char *at = bytes;
    uint64_t hash = mix(seed) + size * 0xD6E8FEB86659FD93U;
    if (size < 4) {
        return mix(hash ^ (size ? at[0] | at[size / 2] << 8 | at[size - 1] << 16 : 0));
    }
    if (size < 8) {
        return mix(hash ^ (load(at, 4) | load(at + size - 4, 4) << 32));
    }
    const unsigned char *last = at + size - 8;
    for (; at < last; at += 8) {
        hash = mix(hash ^ load(at, 8));
    }
    return mix(hash ^ load(last, 8));
}

uint64_t hash_text(uint64_t seed, const char *text) {
    return text ? hash_bytes(seed, text, strlen(text)) : mix(~seed);
}

static uint64_t nonzero(uint64_t key) { return key ? key : UINT64_MAX; }

static struct table_entry *place_of(const struct table *table, uint64_t key) {
    uint64_t mask = (uint64_t)table->capacity - 1;
    uint64_t slot = mix(key) & mask;
    while (table->entries[slot].key && table->entries[slot].key != key) {
        slot = (slot + 1) & mask;
    }
    return &table->entries[slot];
}

struct table_entry *table_find(const struct table *table, uint64_t key) {
    struct table_entry *entry = table->capacity ? place_of(table, nonzero(key)) : NULL;
    return entry && entry->key ? entry : NULL;
}

RARE static void grow(struct table *table) {
    struct table larger = {NULL, table->count, table->capacity ? 2 * table->capacity : 64};
    larger.entries = calloc((size_t)larger.capacity, sizeof *larger.entries);
    if (!larger.entries) {
        return;
    }
    for (int64_t i = 0; i < table->capacity; i++) {
        if (table->entries[i].key) {
            *place_of(&larger, table->entries[i].key) = table->entries[i];
        }
    }
    free(table->entries);
    *table = larger;
}

HOT struct table_entry *table_get(struct table *table, uint64_t key) {
    if (2 * table->count >= table->capacity) {
        grow(table);
    }
    if (2 * table->count >= table->capacity) {
        return table_find(table, key);
    }
    struct table_entry *entry = place_of(table, nonzero(key));
    if (!entry->key) {
        table->count++;
    }
    entry->key = nonzero(key);
    return entry;
}

/* Moves later entries up, so that no search meets a gap before its key. */
void table_remove(struct table *table, uint64_t key) {
    const struct table_entry *entry = table_find(table, key);
    if (!entry) {
        return;
    }
    uint64_t mask = (uint64_t)table->capacity - 1;
    uint64_t gap = (uint64_t)(entry - table->entries);
    for (uint64_t slot = (gap + 1) & mask; table->entries[slot].key; slot = (slot + 1) & mask) {
        if (((slot - mix(table->entries[slot].key)) & mask) >= ((slot - gap) & mask)) {
            table->entries[gap] = table->entries[slot];
            gap = slot;
        }
    }
    table->entries[gap] = (struct table_entry){0};
    table->count--;
}

RARE void table_clear(struct table *table) {
    free(table->entries);
    *table = (struct table){0};
}
