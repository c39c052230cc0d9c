#include "shim/provenance/uninitialized.h"

#include "core/hints.h"

#include <stdlib.h>

void uninitialized_reset(struct uninitialized *uninitialized, int64_t size, bool is_uninitialized) {
    free(uninitialized->bits);
    uninitialized->bits = NULL;
    uninitialized->size = size;
    uninitialized->count = is_uninitialized ? size : 0;
}

/* The bits of `word` that fall in [begin, end). */
static uint64_t mask_of(int64_t word, int64_t begin, int64_t end) {
    uint64_t from_begin = word == begin / 64 ? UINT64_MAX << begin % 64 : UINT64_MAX;
    return word == end / 64 ? from_begin & ~(UINT64_MAX << end % 64) : from_begin;
}

/* Those of the word's bytes in [begin, end) that are uninitialised. */
static uint64_t uninitialized_in(const struct uninitialized *uninitialized, int64_t word,
                                 int64_t begin, int64_t end) {
    uint64_t bits = uninitialized->bits[word];
    return mask_of(word, begin, end) & (uninitialized->were_uninitialized ? ~bits : bits);
}

static bool set_run(void *context, int64_t begin, int64_t end) {
    struct uninitialized *uninitialized = context;
    for (int64_t word = begin / 64; word * 64 < end; word++) {
        uint64_t added =
            mask_of(word, begin, end) & ~uninitialized_in(uninitialized, word, begin, end);
        uninitialized->bits[word] ^= added;
        uninitialized->count += __builtin_popcountll(added);
    }
    return true;
}

static bool clear_run(void *context, int64_t begin, int64_t end) {
    struct uninitialized *uninitialized = context;
    for (int64_t word = begin / 64; word * 64 < end; word++) {
        uint64_t removed = uninitialized_in(uninitialized, word, begin, end);
        uninitialized->bits[word] ^= removed;
        uninitialized->count -= __builtin_popcountll(removed);
    }
    return true;
}

static bool run_is_clear(void *context, int64_t begin, int64_t end) {
    for (int64_t word = begin / 64; word * 64 < end; word++) {
        if (uninitialized_in(context, word, begin, end)) {
            return false;
        }
    }
    return true;
}

/* Without the memory for it, everything counts as uninitialised: unhashed, and never a false alarm.
 */
RARE static bool spell_out(struct uninitialized *uninitialized) {
    uninitialized->were_uninitialized = uninitialized->count > 0;
    uninitialized->bits = calloc((size_t)uninitialized->size / 64 + 1, sizeof *uninitialized->bits);
    if (!uninitialized->bits) {
        uninitialized->count = uninitialized->size;
    }
    return uninitialized->bits != NULL;
}

RARE void uninitialized_resize(struct uninitialized *uninitialized, int64_t size) {
    int64_t old_size = uninitialized->size;
    bool had_uninitialized = uninitialized->count > 0;
    uninitialized_reset(uninitialized, size, had_uninitialized || old_size == 0);
    if (!uninitialized->count && size > old_size && spell_out(uninitialized)) {
        set_run(uninitialized, old_size, size);
    }
}

static bool fits(const struct uninitialized *uninitialized, const struct byte_range *range) {
    return range->begin >= 0 && range->end <= uninitialized->size;
}

void uninitialized_mark(struct uninitialized *uninitialized, const struct byte_range *range,
                        bool is_uninitialized) {
    if (uninitialized->count == (is_uninitialized ? uninitialized->size : 0) ||
        !fits(uninitialized, range)) {
        return;
    }
    if (range->dense && range->end - range->begin == uninitialized->size) {
        uninitialized_reset(uninitialized, uninitialized->size, is_uninitialized);
    } else if (uninitialized->bits || spell_out(uninitialized)) {
        byte_range_each_run(range, is_uninitialized ? set_run : clear_run, uninitialized);
    }
    if (uninitialized->count == 0) {
        uninitialized_reset(uninitialized, uninitialized->size, false);
    }
}

bool uninitialized_within(const struct uninitialized *uninitialized,
                          const struct byte_range *range) {
    if (uninitialized->count == 0 || range->begin == range->end) {
        return false;
    }
    return !uninitialized->bits || !fits(uninitialized, range) ||
           !byte_range_each_run(range, run_is_clear, (void *)uninitialized);
}
