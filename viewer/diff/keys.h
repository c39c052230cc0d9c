/* A multimap from 64-bit keys to the slots of one side, which keeps their order and forgets those
 * that find a partner. It borrows the side. One thread at a time. */
#ifndef OPSUM_VIEWER_DIFF_KEYS_H
#define OPSUM_VIEWER_DIFF_KEYS_H

#include "viewer/diff/window.h"

struct key_bucket {
    uint64_t key;
    int32_t first, last; /* indices of slots, plus 1 */
    int32_t count;       /* free for the owner to use */
    bool used;
};

struct key_table {
    struct slot *slots;
    struct key_bucket *buckets;
    int32_t *next;
    uint64_t mask;
};

/* It has room for `capacity` different keys. */
void keys_open(struct key_table *table, const struct window_side *side, int64_t capacity);
/* A zeroed table is allowed. */
void keys_close(struct key_table *table);
/* The key's bucket, which is new if need be. */
struct key_bucket *keys_insert(struct key_table *table, uint64_t key);
/* NULL if the key was never inserted. */
struct key_bucket *keys_find(const struct key_table *table, uint64_t key);
/* A slot may be added once to a table. */
void keys_add(struct key_table *table, uint64_t key, const struct slot *slot);
/* The slots that have no partner yet; NULL after the last. */
struct slot *keys_first(struct key_table *table, uint64_t key);
struct slot *keys_next(struct key_table *table, const struct slot *slot);

#endif
