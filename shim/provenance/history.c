#include "shim/provenance/history.h"

#include "shim/record/scopes.h"
#include "shim/support/pool.h"

#include <string.h>

/* Bytes whose value is forgotten are hashed again when they are next read. */
enum { VALUES_PER_STORAGE = 1024 };

_Static_assert(sizeof(struct value) + sizeof(int64_t[2 * TENSOR_MAX_DIMS]) <= POOL_LARGEST, "fits");

static size_t value_bytes(const struct region *region) {
    return sizeof(struct value) + tensor_dims_bytes(&region->view);
}

void value_free_if_unused(struct value *value) {
    if (value->is_forgotten && !value->first_late) {
        pool_give_back(value, value_bytes(&value->region));
    }
}

static void free_first(struct value **list) {
    struct value *value = *list;
    *list = value->older;
    value->is_forgotten = true;
    value_free_if_unused(value);
}

static void free_values(struct value **list) {
    while (*list) {
        free_first(list);
    }
}

void history_clear(struct history *history) {
    free_values(&history->newest);
    garbage_reset(&history->garbage, 0, false);
}

static void distrust_values(struct history *history) {
    for (struct value *value = history->newest; value; value = value->older) {
        value->epoch = -1;
    }
    history->has_ends = false;
}

void history_note_write(struct history *history, int64_t writer) {
    distrust_values(history);
    garbage_reset(&history->garbage, history->garbage.size, false);
    history->writer = writer;
    history->writer_epoch = scope_epoch();
}

int64_t history_suspect(const struct history *history) {
    if (history && history->writer && history->writer_epoch == scope_epoch()) {
        return history->writer;
    }
    return scope_region();
}

void history_follow(struct history *history, const struct storage *storage) {
    if (history->base == storage->base && history->garbage.size == storage->size) {
        return;
    }
    if (storage->size < history->garbage.size) {
        free_values(&history->newest);
    }
    if (storage->size != history->garbage.size) {
        garbage_resize(&history->garbage, storage->size);
    }
    distrust_values(history);
    history->base = storage->base;
}

static void read_ends(const struct history *history, uint64_t ends[2]) {
    int64_t size = history->garbage.size;
    size_t width = size < 8 ? (size_t)size : 8;
    ends[0] = ends[1] = 0;
    memcpy(&ends[0], history->base, width);
    memcpy(&ends[1], (const char *)history->base + size - width, width);
}

void history_restart(struct history *history, const struct shim_operand *operand, bool is_garbage) {
    free_values(&history->newest);
    garbage_reset(&history->garbage, operand->storage.size, is_garbage);
    history->writer = 0;
    history->has_ends = is_garbage && operand->tensor.device == DEVICE_CPU && !operand->unhashed &&
                        history->base && operand->storage.size > 0;
    if (history->has_ends) {
        read_ends(history, history->ends);
    }
}

bool history_has_garbage(struct history *history, const struct region *region) {
    /* NumPy, a file read or an extension may have filled an `empty` tensor. If both of its ends
     * have changed with no op in between, take it that one did. */
    if (history->has_ends && history->garbage.count) {
        uint64_t ends[2];
        read_ends(history, ends);
        if (ends[0] != history->ends[0] && ends[1] != history->ends[1]) {
            garbage_reset(&history->garbage, history->garbage.size, false);
        }
    }
    return garbage_within(&history->garbage, region);
}

struct value *history_find(const struct history *history, const struct region *region) {
    struct value *value = history->newest;
    while (value && !(value->kind == VALUE_READING ? region_contains(&value->region, region)
                                                   : region_overlaps(&value->region, region))) {
        value = value->older;
    }
    return value;
}

static void supersede(struct history *history, enum value_kind kind, const struct region *region) {
    struct value **link = &history->newest;
    for (int count = 1; *link && count < VALUES_PER_STORAGE;) {
        struct value *value = *link;
        bool touched = region_overlaps(&value->region, region);
        bool gone =
            value->kind == VALUE_READING
                ? touched && (kind != VALUE_READING || region_equals(&value->region, region))
                : touched && kind != VALUE_READING && region_contains(region, &value->region);
        if (gone) {
            free_first(link);
            continue;
        }
        if (touched && kind != VALUE_READING) {
            value->is_intact = value->pending = false;
        }
        link = &value->older;
        count++;
    }
    free_values(link);
}

struct value *history_add(struct history *history, enum value_kind kind,
                          const struct region *region, const struct outcome *outcome) {
    static int64_t serial;
    struct value *value = pool_take(value_bytes(region));
    if (!value) {
        free_values(&history->newest);
        return NULL;
    }
    *value = (struct value){.kind = kind,
                            .region = *region,
                            .serial = ++serial,
                            .tensor_offset = region->offset,
                            .epoch = scope_epoch(),
                            .is_intact = outcome->known,
                            .has_md5 = outcome->known,
                            .unhashed = outcome->unhashed != NULL};
    value->region.view = tensor_with_own_dims(&region->view, value->dims);
    if (outcome->known) {
        memcpy(value->md5, outcome->summary.md5, MD5_BYTES);
    }
    supersede(history, kind, &value->region);
    value->older = history->newest;
    history->newest = value;
    history->has_ends = false;
    return value;
}
