/* Lends out parts of one fixed allocation, so that a digest never calls the driver's allocator,
 * which may wait for the device. Safe on any thread. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_ARENA_H
#define OPSUM_KERNELS_DIGEST_CUDA_ARENA_H

#include <stdbool.h>
#include <stdint.h>

enum {
    ARENA_BYTES = 32 << 20,
    ARENA_PAGE_BYTES = 4096,
    ARENA_PAGES = ARENA_BYTES / ARENA_PAGE_BYTES
};

struct arena {
    uint8_t *on_host;   /* NULL for device memory */
    uint8_t *on_device; /* NULL if there is no such arena */
    int64_t next;
    bool taken[ARENA_PAGES];
};

/* A zeroed one holds nothing. */
struct loan {
    struct arena *arena;
    int64_t offset, size;
};

/* False when there is no room now. */
bool arena_lend(struct arena *arena, int64_t size, struct loan *loan);
void arena_take_back(struct loan *loan);

static inline uint8_t *loan_on_device(const struct loan *loan) {
    return loan->arena->on_device + loan->offset;
}

static inline uint8_t *loan_on_host(const struct loan *loan) {
    return loan->arena->on_host + loan->offset;
}

#endif
