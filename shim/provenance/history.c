#include "shim/provenance/history.h"

#include "core/hints.h"
#include "shim/record/scopes.h"
#include "shim/record/steps.h"
#include "shim/support/pool.h"

#include <string.h>

/* Bytes whose value is forgotten are hashed again when they are next read. */
enum { VALUES_PER_STORAGE = 1024 };

_Static_assert(sizeof(struct tensor_value) + sizeof(int64_t[2 * TENSOR_MAX_DIMS]) <= POOL_LARGEST,
               "fits");

static size_t value_bytes(const struct byte_range *range) {
    return sizeof(struct tensor_value) + tensor_dims_bytes(&range->view);
}

void value_free_if_unused(struct tensor_value *value) {
    if (value->is_forgotten && !value->first_late) {
        pool_give_back(value, value_bytes(&value->range));
    }
}

static void free_first(struct tensor_value **list) {
    struct tensor_value *value = *list;
    *list = value->older;
    value->is_forgotten = true;
    kept_tiles_free(value->tiles);
    value_free_if_unused(value);
}

static void free_values(struct tensor_value **list) {
    while (*list) {
        free_first(list);
    }
}

void history_clear(struct history *history) {
    while (history->names) {
        struct named_range *named = history->names;
        history->names = named->next;
        pool_give_back(named, sizeof *named);
    }
    free_values(&history->newest);
    uninitialized_reset(&history->uninitialized, 0, false);
}

RARE static void distrust_values(struct history *history) {
    for (struct tensor_value *value = history->newest; value; value = value->older) {
        value->epoch = EPOCH_DISTRUSTED;
    }
    history->has_ends = false;
}

RARE void history_note_write(struct history *history, int64_t writer) {
    distrust_values(history);
    uninitialized_reset(&history->uninitialized, history->uninitialized.size, false);
    history->writer = writer;
    history->writer_epoch = scope_epoch();
}

void history_follow(struct history *history, const struct storage *storage) {
    if (history->base == storage->base && history->uninitialized.size == storage->size) {
        return;
    }
    if (storage->size < history->uninitialized.size) {
        free_values(&history->newest);
    }
    if (storage->size != history->uninitialized.size) {
        uninitialized_resize(&history->uninitialized, storage->size);
        history->own.is_known = false;
    }
    distrust_values(history);
    history->base = storage->base;
}

RARE void history_forget_dropped(struct history *history) {
    int64_t step = step_current();
    if (history->step == step) {
        return;
    }
    history->step = step;
    for (struct tensor_value *value = history->newest; value; value = value->older) {
        if (value->step < step - 1 && !value->first_late) {
            value->kind = VALUE_UNSEEN;
            value->tensor = value->read = 0;
            value->pending = false;
        }
    }
}

static void read_ends(const struct history *history, uint64_t ends[2]) {
    int64_t size = history->uninitialized.size;
    size_t width = size < 8 ? (size_t)size : 8;
    ends[0] = ends[1] = 0;
    memcpy(&ends[0], history->base, width);
    memcpy(&ends[1], (const char *)history->base + size - width, width);
}

static bool has_readable_ends(const struct history *history, const struct shim_operand *operand) {
    return operand->tensor.device == DEVICE_CPU && !operand->unhashed && history->base &&
           operand->storage.size > 0;
}

static void note_origin(struct history *history, const struct shim_operand *operand,
                        enum origin origin) {
    history->origin = thread_in_opaque_region(thread_peek()) ? ORIGIN_REGION : origin;
    history->origin_epoch = scope_epoch();
    if (has_readable_ends(history, operand)) {
        read_ends(history, history->ends);
    }
}

void history_adopt(struct history *history, const struct shim_operand *operand) {
    note_origin(history, operand, ORIGIN_ADOPTED);
}

void history_restart(struct history *history, const struct shim_operand *operand,
                     bool is_uninitialized) {
    free_values(&history->newest);
    uninitialized_reset(&history->uninitialized, operand->storage.size, is_uninitialized);
    history->writer = 0;
    history->literal = 0;
    history->has_ends = is_uninitialized && has_readable_ends(history, operand);
    note_origin(history, operand, is_uninitialized ? ORIGIN_ALLOCATED : ORIGIN_ADOPTED);
}

static bool has_changed_ends(const struct history *history, const struct shim_operand *operand) {
    if (!has_readable_ends(history, operand)) {
        return false;
    }
    uint64_t ends[2];
    read_ends(history, ends);
    return ends[0] != history->ends[0] || ends[1] != history->ends[1];
}

/* Compiled code may change in place what it did not make, but that takes evidence. */
static bool is_apart_from_regions(const struct history *history,
                                  const struct shim_operand *operand) {
    if (history->origin == ORIGIN_REGION) {
        return false;
    }
    if (history->origin != ORIGIN_UNKNOWN && history->origin_epoch == scope_epoch()) {
        return true;
    }
    struct byte_range range = byte_range_of(&operand->tensor, operand->storage.base);
    if (history_find_write(history, &range)) {
        return false;
    }
    if (history->origin == ORIGIN_ADOPTED) {
        return !has_changed_ends(history, operand);
    }
    return operand->flags & OPERAND_BORROWED;
}

RARE int64_t history_suspect(const struct history *history, const struct shim_operand *operand) {
    if (history && history->writer && history->writer_epoch == scope_epoch()) {
        return history->writer;
    }
    int64_t region = scope_region();
    return region && history && is_apart_from_regions(history, operand) ? 0 : region;
}

bool history_has_uninitialized(struct history *history, const struct byte_range *range) {
    /* NumPy, a file read or an extension may have filled an `empty` tensor. If both of its ends
     * have changed with no op in between, take it that one did. */
    if (history->has_ends && history->uninitialized.count) {
        uint64_t ends[2];
        read_ends(history, ends);
        if (ends[0] != history->ends[0] && ends[1] != history->ends[1]) {
            uninitialized_reset(&history->uninitialized, history->uninitialized.size, false);
        }
    }
    return uninitialized_within(&history->uninitialized, range);
}

struct tensor_value *history_find(const struct history *history, const struct byte_range *range) {
    struct tensor_value *value = history->newest;
    while (value && !(value->kind == VALUE_READING ? byte_range_contains(&value->range, range)
                                                   : byte_range_overlaps(&value->range, range))) {
        value = value->older;
    }
    return value;
}

struct tensor_value *history_find_write(const struct history *history,
                                        const struct byte_range *range) {
    struct tensor_value *value = history->newest;
    while (value && (value->kind == VALUE_READING || !byte_range_overlaps(&value->range, range))) {
        value = value->older;
    }
    return value;
}

/* Drops what a new value on `range` makes obsolete. A write ends the writes that it covers, and the
 * readings that it touches. A reading ends only an equal reading. */
static void supersede(struct history *history, enum value_kind kind,
                      const struct byte_range *range) {
    struct tensor_value **link = &history->newest;
    for (int count = 1; *link && count < VALUES_PER_STORAGE;) {
        struct tensor_value *value = *link;
        bool touched = byte_range_overlaps(&value->range, range);
        bool gone;
        if (kind == VALUE_READING) {
            gone =
                touched && value->kind == VALUE_READING && byte_range_equals(&value->range, range);
        } else {
            gone = touched &&
                   (value->kind == VALUE_READING || byte_range_contains(range, &value->range));
        }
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

struct tensor_value *history_add(struct history *history, enum value_kind kind,
                                 const struct byte_range *range, const struct outcome *outcome) {
    static int64_t serial;
    struct tensor_value *value = pool_take(value_bytes(range));
    if (!value) {
        free_values(&history->newest);
        return NULL;
    }
    *value = (struct tensor_value){.kind = kind,
                                   .range = *range,
                                   .serial = ++serial,
                                   .tensor_offset = range->offset,
                                   .epoch = scope_epoch(),
                                   .step = step_current(),
                                   .is_intact = outcome->known,
                                   .has_md5 = outcome->known,
                                   .unhashed = outcome->unhashed != NULL};
    value->range.view = tensor_with_own_dims(&range->view, value->dims);
    if (outcome->known) {
        memcpy(value->md5, outcome->summary.md5, MD5_BYTES);
    }
    supersede(history, kind, &value->range);
    value->older = history->newest;
    history->newest = value;
    history->has_ends = false;
    return value;
}
