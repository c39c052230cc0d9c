#include "shim/provenance/addresses.h"

#include "core/hints.h"
#include "shim/support/table.h"

enum { GENERATION_SIZE = 1 << 15 };

/* When the newer is full the older is dropped, which bounds memory and keeps what is recent. */
static struct table newer, older;

void addresses_forked(void) { newer = older = (struct table){0}; }

static uint64_t key_of(const struct shim_operand *operand, const struct outcome *outcome) {
    const struct tensor *tensor = &operand->tensor;
    const void *address = operand->part_count ? operand->parts[0].data : tensor->data;
    uint64_t key = hash_bytes(tensor->dtype, &address, sizeof address);
    key = hash_bytes(key, tensor->shape, (size_t)tensor->ndim * sizeof *tensor->shape);
    return outcome->known ? hash_bytes(key, outcome->summary.md5, MD5_BYTES) : key;
}

RARE void addresses_remember(const struct shim_operand *operand, const struct outcome *outcome,
                             int64_t tensor) {
    if (newer.count >= GENERATION_SIZE) {
        table_clear(&older);
        older = newer;
        newer = (struct table){0};
    }
    struct table_entry *entry =
        outcome->unhashed ? NULL : table_get(&newer, key_of(operand, outcome));
    if (entry) {
        entry->number = tensor;
    }
}

int64_t addresses_find(const struct shim_operand *operand, const struct outcome *outcome) {
    if (outcome->unhashed) {
        return 0;
    }
    uint64_t key = key_of(operand, outcome);
    const struct table_entry *entry = table_find(&newer, key);
    if (!entry) {
        entry = table_find(&older, key);
    }
    return entry ? entry->number : 0;
}
