/* A hash table from 64-bit keys to 64-bit values, and the hash that makes keys of text.
 * A table starts zeroed. The caller keeps other threads away. */
#ifndef OPSUM_SHIM_SUPPORT_TABLE_H
#define OPSUM_SHIM_SUPPORT_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table_entry {
    uint64_t key; /* 0 in an empty entry */
    union {
        int64_t number;
        void *pointer;
    };
};

struct table {
    struct table_entry *entries;
    int64_t count, capacity;
};

/* The entry for `key`, added with a zero value if it is new. NULL when memory is short. It stays
 * in place until another is added or removed. */
struct table_entry *table_get(struct table *table, uint64_t key);
/* NULL if there is none. */
struct table_entry *table_find(const struct table *table, uint64_t key);
void table_remove(struct table *table, uint64_t key);
/* Frees the entries, but not what they point to. */
void table_clear(struct table *table);

/* Good enough that a hash may stand for its bytes. Chain calls through `seed`. */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
/* Tells NULL from "". */
uint64_t hash_text(uint64_t seed, const char *text);

#endif
