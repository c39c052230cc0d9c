#include "shim/provenance/uninitialized.h"

#include <stdlib.h>

void garbage_reset(struct garbage *garbage, int64_t size, bool is_garbage) {
    free(garbage->bits);
    garbage->bits = NULL;
    garbage->size = size;
    garbage->count = is_garbage ? size : 0;
}

/* The bits of `word` that fall in [begin, end). */
static uint64_t mask_of(int64_t word, int64_t begin, int64_t end) {
    uint64_t from_begin = word == begin / 64 ? UINT64_MAX << begin % 64 : UINT64_MAX;
    return word == end / 64 ? from_begin & ~(UINT64_MAX << end % 64) : from_begin;
}

static bool set_run(void *context, int64_t begin, int64_t end) {
    struct garbage *garbage = context;
    for (int64_t word = begin / 64; word * 64 < end; word++) {
        uint64_t added = mask_of(word, begin, end) & ~garbage->bits[word];
        garbage->bits[word] |= added;
        garbage->count += __builtin_popcountll(added);
    }
    return true;
}

static bool clear_run(void *context, int64_t begin, int64_t end) {
    struct garbage *garbage = context;
    for (int64_t word = begin / 64; word * 64 < end; word++) {
        uint64_t removed = mask_of(word, begin, end) & garbage->bits[word];
        garbage->bits[word] &= ~removed;
        garbage->count -= __builtin_popcountll(removed);
    }
    return true;
}

static bool run_is_clear(void *context, int64_t begin, int64_t end) {
    const struct garbage *garbage = context;
    for (int64_t word = begin / 64; word * 64 < end; word++) {
        if (garbage->bits[word] & mask_of(word, begin, end)) {
            return false;
        }
    }
    return true;
}

/* Without the memory for it, everything counts as garbage: unhashed, and never a false alarm. */
static bool spell_out(struct garbage *garbage) {
    bool all = garbage->count > 0;
    garbage->bits = calloc((size_t)garbage->size / 64 + 1, sizeof *garbage->bits);
    garbage->count = garbage->bits ? 0 : garbage->size;
    return garbage->bits && (!all || set_run(garbage, 0, garbage->size));
}

void garbage_resize(struct garbage *garbage, int64_t size) {
    int64_t old_size = garbage->size;
    bool had_garbage = garbage->count > 0;
    garbage_reset(garbage, size, had_garbage || old_size == 0);
    if (!garbage->count && size > old_size && spell_out(garbage)) {
        set_run(garbage, old_size, size);
    }
}

static bool fits(const struct garbage *garbage, const struct region *region) {
    return region->begin >= 0 && region->end <= garbage->size;
}

void garbage_mark(struct garbage *garbage, const struct region *region, bool is_garbage) {
    if (garbage->count == (is_garbage ? garbage->size : 0) || !fits(garbage, region)) {
        return;
    }
    if (region->dense && region->end - region->begin == garbage->size) {
        garbage_reset(garbage, garbage->size, is_garbage);
    } else if (garbage->bits || spell_out(garbage)) {
        region_each_run(region, is_garbage ? set_run : clear_run, garbage);
    }
    if (garbage->count == 0) {
        garbage_reset(garbage, garbage->size, false);
    }
}

bool garbage_within(const struct garbage *garbage, const struct region *region) {
    if (garbage->count == 0 || region->begin == region->end) {
        return false;
    }
    return !garbage->bits || !fits(garbage, region) ||
           !region_each_run(region, run_is_clear, (void *)garbage);
}
