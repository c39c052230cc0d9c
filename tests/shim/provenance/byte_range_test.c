/* Regions and garbage against brute force, on seeded random views of one small storage. */
#include "shim/provenance/uninitialized.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { STORAGE_BYTES = 400, ROUNDS = 20000 };

struct view {
    int64_t shape[2], strides[2];
    struct byte_range range;
    bool covers[STORAGE_BYTES];
};

static void choose_view(struct view *view, unsigned *seed) {
    static const char storage[STORAGE_BYTES];
    static const int64_t strides[] = {0, 1, 1, 2, 5, 10, 10};
    memset(view, 0, sizeof *view);
    for (int dim = 0; dim < 2; dim++) {
        view->shape[dim] = 1 + rand_r(seed) % 5;
        view->strides[dim] = strides[rand_r(seed) % 7];
    }
    int64_t first = rand_r(seed) % 20;
    struct tensor tensor = {storage + 4 * first, DTYPE_FLOAT32, 2, view->shape,
                            .strides = view->strides};
    view->range = byte_range_of(&tensor, storage);
    for (int64_t i = 0; i < view->shape[0]; i++) {
        for (int64_t j = 0; j < view->shape[1]; j++) {
            memset(&view->covers[4 * (first + i * view->strides[0] + j * view->strides[1])], 1, 4);
        }
    }
}

static int count_shared(const bool *a, const bool *b) {
    int count = 0;
    for (int i = 0; i < STORAGE_BYTES; i++) {
        count += a[i] && b[i];
    }
    return count;
}

Test(range, never_misses_an_overlap_or_invents_containment) {
    unsigned seed = 1;
    int wrong = 0;
    int interleaved_but_apart = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct view a;
        struct view b;
        choose_view(&a, &seed);
        choose_view(&b, &seed);
        int shared = count_shared(a.covers, b.covers);
        bool overlaps = byte_range_overlaps(&a.range, &b.range);
        wrong += shared > 0 && !overlaps;
        wrong +=
            byte_range_contains(&a.range, &b.range) && shared != count_shared(b.covers, b.covers);
        interleaved_but_apart +=
            !overlaps && a.range.begin < b.range.end && b.range.begin < a.range.end;
    }
    cr_assert_eq(wrong, 0);
    cr_assert_gt(interleaved_but_apart, 0);
}

Test(uninitialized, is_followed_byte_by_byte_through_any_writes) {
    unsigned seed = 2;
    struct uninitialized uninitialized = {0};
    bool truth[STORAGE_BYTES];
    int wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 40 == 0) {
            uninitialized_reset(&uninitialized, STORAGE_BYTES, round % 80 == 0);
            memset(truth, round % 80 == 0, sizeof truth);
        }
        struct view view;
        bool is_uninitialized = rand_r(&seed) % 4 == 0;
        choose_view(&view, &seed);
        uninitialized_mark(&uninitialized, &view.range, is_uninitialized);
        for (int i = 0; i < STORAGE_BYTES; i++) {
            truth[i] = view.covers[i] ? is_uninitialized : truth[i];
        }
        choose_view(&view, &seed);
        wrong += uninitialized_within(&uninitialized, &view.range) !=
                 (count_shared(view.covers, truth) > 0);
    }
    uninitialized_reset(&uninitialized, 0, false);
    cr_assert_eq(wrong, 0);
}
