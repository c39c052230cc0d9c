/* Takes a record apart. A log may be damaged, so each step checks the bounds; after one has
 * failed, `bad` stays set and all later ones yield nothing. Results point into the record. */
#ifndef OPSUM_CORE_CURSOR_H
#define OPSUM_CORE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    char *at;
    size_t left;
    bool bad;
};

/* NULL if fewer are left. */
void *cursor_take(struct cursor *cursor, size_t size);
/* NULL for an absent text. Mends it in place: each byte that is not UTF-8 becomes '?'. */
const char *cursor_text(struct cursor *cursor);
/* `ndim` sizes, none negative. */
const int64_t *cursor_shape(struct cursor *cursor, int ndim);

/* -1 on overflow, as a sparse or expanded tensor's shape may give. */
int64_t checked_bytes(const int64_t *shape, int ndim, int64_t element_size);

#endif
