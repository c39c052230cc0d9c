#include "shim/support/pool.h"

#include "core/hints.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { GRAIN = 64, CHUNK_BYTES = 1 << 18 };

/* A sanitizer can only check the blocks that it has handed out itself. */
#ifdef __SANITIZE_ADDRESS__
enum { USES_HEAP = 1 };
#else
enum { USES_HEAP = 0 };
#endif

struct free_block {
    struct free_block *next;
};

static struct {
    struct free_block *free_blocks[POOL_LARGEST / GRAIN + 1];
    char *unused;
    size_t unused_bytes;
} pool;

void pool_forked(void) { memset(&pool, 0, sizeof pool); }

static size_t grains_of(size_t size) { return (size + GRAIN - 1) / GRAIN; }

RARE static void *carve(size_t bytes) {
    if (pool.unused_bytes < bytes) {
        void *chunk =
            mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (chunk == MAP_FAILED) {
            return NULL;
        }
        pool.unused = chunk;
        pool.unused_bytes = CHUNK_BYTES;
    }
    pool.unused_bytes -= bytes;
    return pool.unused + pool.unused_bytes;
}

void *pool_take(size_t size) {
    if (USES_HEAP) {
        return malloc(size);
    }
    struct free_block **list = &pool.free_blocks[grains_of(size)];
    struct free_block *block = *list;
    if (!block) {
        return carve(grains_of(size) * GRAIN);
    }
    *list = block->next;
    return block;
}

void pool_give_back(void *block, size_t size) {
    if (USES_HEAP) {
        free(block);
        return;
    }
    struct free_block **list = &pool.free_blocks[grains_of(size)];
    *(struct free_block *)block = (struct free_block){*list};
    *list = block;
}
