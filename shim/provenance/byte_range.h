/* The bytes of a storage that a view covers, and how two such regions relate. Pure functions. */
#ifndef OPSUM_SHIM_PROVENANCE_BYTE_RANGE_H
#define OPSUM_SHIM_PROVENANCE_BYTE_RANGE_H

#include "core/tensor.h"

/* Borrows its shape and strides. */
struct region {
    struct tensor view; /* without its data pointer, which moves with the storage */
    int64_t offset;     /* of the first element, in bytes from the storage's start */
    int64_t begin, end; /* likewise */
    bool dense;
};

struct region region_of(const struct tensor *tensor, const void *base);

/* The same elements in the same order. */
bool region_equals(const struct region *a, const struct region *b);
/* The same bytes in any order, as a transpose or a reshape has. */
bool region_has_same_bytes(const struct region *a, const struct region *b);
/* May answer false although it does. */
bool region_contains(const struct region *outer, const struct region *inner);
/* May answer true although they do not. */
bool region_overlaps(const struct region *a, const struct region *b);

/* Calls `visit` for each run of adjacent bytes, until it returns false. Returns whether it never
 * did. */
bool region_each_run(const struct region *region,
                     bool (*visit)(void *context, int64_t begin, int64_t end), void *context);

#endif
