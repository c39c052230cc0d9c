/* The bytes of a storage that a view covers, and how two such ranges relate. Pure functions. */
#ifndef OPSUM_SHIM_PROVENANCE_BYTE_RANGE_H
#define OPSUM_SHIM_PROVENANCE_BYTE_RANGE_H

#include "core/tensor.h"

/* Borrows its shape and strides. */
struct byte_range {
    struct tensor view; /* without its data pointer, which moves with the storage */
    int64_t offset;     /* of the first element, in bytes from the storage's start */
    int64_t begin, end; /* likewise */
    bool dense;
};

struct byte_range byte_range_of(const struct tensor *tensor, const void *base);

/* The same elements in the same order. */
bool byte_range_equals(const struct byte_range *a, const struct byte_range *b);
/* May answer false although it does. */
bool byte_range_contains(const struct byte_range *outer, const struct byte_range *inner);
/* May answer true although they do not. */
bool byte_range_overlaps(const struct byte_range *a, const struct byte_range *b);

/* Calls `visit` for each run of adjacent bytes, until it returns false. Returns whether it never
 * did. */
bool byte_range_each_run(const struct byte_range *range,
                         bool (*visit)(void *context, int64_t begin, int64_t end), void *context);

#endif
