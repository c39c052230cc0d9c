#include "kernels/digest/cuda/arena.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void mark(const struct loan *loan, bool taken) {
    memset(loan->arena->taken + loan->offset / ARENA_PAGE_BYTES, taken,
           (size_t)(loan->size / ARENA_PAGE_BYTES));
}

/* Goes round like a ring, but steps over what a slower stream still holds. -1 if there is none. */
static int64_t find_free_pages(const struct arena *arena, int64_t pages) {
    int64_t free_pages = 0;
    for (int64_t looked = 0; looked < ARENA_PAGES + pages; looked++) {
        int64_t page = (arena->next + looked) % ARENA_PAGES;
        free_pages = arena->taken[page] ? 0 : page == 0 ? 1 : free_pages + 1;
        if (free_pages == pages) {
            return page + 1 - pages;
        }
    }
    return -1;
}

bool arena_lend(struct arena *arena, int64_t size, struct loan *loan) {
    int64_t pages = (size + ARENA_PAGE_BYTES - 1) / ARENA_PAGE_BYTES;
    pthread_mutex_lock(&lock);
    int64_t first = arena->on_device ? find_free_pages(arena, pages) : -1;
    if (first >= 0) {
        arena->next = first + pages;
        *loan = (struct loan){arena, first * ARENA_PAGE_BYTES, pages * ARENA_PAGE_BYTES};
        mark(loan, true);
    }
    pthread_mutex_unlock(&lock);
    return first >= 0;
}

void arena_take_back(struct loan *loan) {
    if (loan->arena) {
        pthread_mutex_lock(&lock);
        mark(loan, false);
        pthread_mutex_unlock(&lock);
        loan->arena = NULL;
    }
}
