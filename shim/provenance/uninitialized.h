/* Which bytes of a storage nothing has initialised. They differ from run to run, so hashing them
 * would raise false alarms. A zeroed struct says that all are initialised. One thread at a time. */
#ifndef OPSUM_SHIM_PROVENANCE_UNINITIALIZED_H
#define OPSUM_SHIM_PROVENANCE_UNINITIALIZED_H

#include "shim/provenance/byte_range.h"

struct garbage {
    int64_t size, count; /* bytes in the storage, and how many of them are garbage */
    uint64_t *bits;      /* one for each byte, only while some are garbage and some are not */
};

void garbage_reset(struct garbage *garbage, int64_t size, bool is_garbage);
/* Bytes that are added are garbage. */
void garbage_resize(struct garbage *garbage, int64_t size);
void garbage_mark(struct garbage *garbage, const struct region *region, bool is_garbage);
bool garbage_within(const struct garbage *garbage, const struct region *region);

#endif
