#include "shim/provenance/storages.h"

#include "core/hints.h"
#include "shim/record/log_writer.h"
#include "shim/record/thread.h"
#include "shim/support/pool.h"

/* A freed storage leaves a small block in the job's heap for as long as it is held here, so each
 * new storage pays for a look at the youngest, and at some of the old in turn. */
enum { YOUNG_COUNT = 8, FEWEST_LOOKS = 2, BYTES_PER_LOOK = 1 << 14 };

/* Handles that one operand may need to put aside, after a search has found all that it may. */
enum { RESERVED_HANDLES = 4 };

struct known_storage {
    struct history history;
    const void *key;
    struct held_storage held;
    struct known_storage *next_old;
};

static struct {
    struct table by_key;
    struct table writers; /* by the storage's base, until its history is next asked for */
    struct known_storage *young[YOUNG_COUNT], *first_old, *last_old;
    int64_t added_count;
} known;

void storages_forked(void) { known = (__typeof__(known)){0}; }

void storages_release(void) {
    struct thread *thread = thread_peek();
    while (thread && thread->freed_count > 0) {
        struct held_storage held = thread->freed[--thread->freed_count];
        held.type->release(held.handle);
    }
}

/* Releasing may run a destructor that takes the GIL, so it waits until the lock is free. */
static void put_aside(struct known_storage *storage, struct thread *thread) {
    thread->freed[thread->freed_count++] = storage->held;
    history_clear(&storage->history);
}

static bool is_freed(const struct known_storage *storage) {
    return storage->held.type->expired(storage->held.handle);
}

static bool forget_if_freed(struct known_storage *storage, struct thread *thread) {
    if (thread->freed_count >= MAX_FREED_STORAGES - RESERVED_HANDLES || !is_freed(storage)) {
        return false;
    }
    put_aside(storage, thread);
    table_remove(&known.by_key, (uintptr_t)storage->key);
    pool_give_back(storage, sizeof *storage);
    return true;
}

static void queue_as_old(struct known_storage *storage) {
    storage->next_old = NULL;
    if (known.first_old) {
        known.last_old->next_old = storage;
    } else {
        known.first_old = storage;
    }
    known.last_old = storage;
}

static void look_for_freed(int64_t old_looks, struct thread *thread) {
    for (int i = 0; i < YOUNG_COUNT; i++) {
        if (known.young[i] && forget_if_freed(known.young[i], thread)) {
            known.young[i] = NULL;
        }
    }
    if (old_looks >= known.by_key.count) {
        old_looks = known.by_key.count;
    }
    for (; old_looks > 0 && known.first_old; old_looks--) {
        struct known_storage *oldest = known.first_old;
        known.first_old = oldest->next_old;
        if (!forget_if_freed(oldest, thread)) {
            queue_as_old(oldest);
        }
    }
}

static void hold(struct known_storage *slot, const struct storage *storage) {
    slot->key = storage->key;
    slot->held = (struct held_storage){storage->type, storage->type->retain_weakly(storage->key)};
    slot->history = (struct history){.base = storage->base, .uninitialized.size = storage->size};
}

static struct known_storage *add(const struct storage *storage, struct thread *thread) {
    look_for_freed(FEWEST_LOOKS + storage->size / BYTES_PER_LOOK, thread);
    struct known_storage *added = pool_take(sizeof *added);
    struct table_entry *entry = added ? table_get(&known.by_key, (uintptr_t)storage->key) : NULL;
    if (!entry) {
        if (added) {
            pool_give_back(added, sizeof *added);
        }
        return NULL;
    }
    hold(added, storage);
    struct known_storage **young = &known.young[known.added_count++ % YOUNG_COUNT];
    if (*young) {
        queue_as_old(*young);
    }
    return entry->pointer = *young = added;
}

bool storages_hold(const void *key, int64_t tensor) {
    const struct table_entry *entry = key ? table_find(&known.by_key, (uintptr_t)key) : NULL;
    const struct known_storage *storage = entry ? entry->pointer : NULL;
    const struct tensor_value *value =
        storage && !is_freed(storage) ? storage->history.newest : NULL;
    while (value && (value->kind != VALUE_WRITTEN || value->tensor != tensor)) {
        value = value->older;
    }
    return value != NULL;
}

void storages_note_write(const void *base, int64_t writer) {
    struct table_entry *entry = table_get(&known.writers, (uintptr_t)base);
    if (entry) {
        entry->number = writer;
    }
}

static void apply_noted_write(struct history *history) {
    const struct table_entry *entry =
        known.writers.count > 0 ? table_find(&known.writers, (uintptr_t)history->base) : NULL;
    if (entry) {
        history_note_write(history, entry->number);
        table_remove(&known.writers, (uintptr_t)history->base);
    }
}

HOT static struct history *follow(const struct storage *storage, const struct tensor *tensor,
                                  struct byte_range *range) {
    struct thread *thread = thread_peek();
    if (!storage->key || tensor->blocks || tensor->ndim > TENSOR_MAX_DIMS || !thread ||
        thread->freed_count == MAX_FREED_STORAGES) {
        return NULL;
    }
    const struct table_entry *entry = table_find(&known.by_key, (uintptr_t)storage->key);
    struct known_storage *found = entry ? entry->pointer : add(storage, thread);
    if (!found) {
        return NULL;
    }
    if (entry && is_freed(found)) { /* another storage has taken its key */
        put_aside(found, thread);
        hold(found, storage);
    }
    history_follow(&found->history, storage);
    apply_noted_write(&found->history);
    if (recording->options.keep_steps) {
        history_forget_dropped(&found->history);
    }
    *range = byte_range_of(tensor, storage->base);
    return &found->history;
}

struct history *history_of(const struct shim_operand *operand, struct byte_range *range) {
    return operand->part_count ? NULL : follow(&operand->storage, &operand->tensor, range);
}

struct history *history_of_values(const struct shim_operand *operand, struct byte_range *range) {
    return follow(&operand->storage, operand->part_count ? operand->parts : &operand->tensor,
                  range);
}
