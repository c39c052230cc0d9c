#include "kernels/digest/kept_tiles.h"

#include "kernels/digest/pass.h"

#include <errno.h>
#include <sys/mman.h>

/* Zeroed, nothing in it is current. */
struct kept_group {
    bool is_current;
    bool tile_is_current[GROUP_TILES];
    struct tile_result whole; /* its digests are set only if it has GROUP_TILES tiles */
    struct tile_result tiles[GROUP_TILES];
};

struct kept_tiles {
    size_t size;
    int64_t tile_elements;
    struct kept_group groups[];
};

struct kept_tiles *kept_tiles_new(const struct tensor *tensor,
                                  const struct digest_options *options) {
    struct pass pass = pass_plan(NULL, tensor, options);
    if (pass.is_flat) {
        return NULL;
    }
    size_t size = sizeof(struct kept_tiles) +
                  (size_t)divide_up(pass.tile_count, GROUP_TILES) * sizeof(struct kept_group);
    int saved_errno = errno;
    struct kept_tiles *tiles =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
    if (tiles == MAP_FAILED) {
        return NULL;
    }
    tiles->size = size;
    tiles->tile_elements = pass.tile_elements;
    return tiles;
}

void kept_tiles_free(struct kept_tiles *tiles) {
    if (tiles) {
        munmap(tiles, tiles->size);
    }
}

void kept_tiles_touch(struct kept_tiles *tiles, int64_t first, int64_t end) {
    for (int64_t tile = first / tiles->tile_elements; tile * tiles->tile_elements < end; tile++) {
        struct kept_group *group = &tiles->groups[tile / GROUP_TILES];
        group->is_current = group->tile_is_current[tile % GROUP_TILES] = false;
    }
}

/* The group has `count` tiles, from number `first`. */
static void update_group(struct kept_group *group, int64_t first, int64_t count,
                         const struct pass *pass, struct scratch *scratch,
                         const struct digest_workers *workers) {
    for (int64_t begin = 0; begin < count; begin++) {
        int64_t end = begin;
        while (end < count && !group->tile_is_current[end]) {
            group->tile_is_current[end++] = true;
        }
        pass_run(pass, scratch, workers, first + begin, first + end, first + end,
                 &group->tiles[begin]);
        begin = end;
    }
    pass_add_up(group->tiles, count, &group->whole.totals);
    if (count == GROUP_TILES) {
        uint8_t *joined = (uint8_t *)scratch->rounded;
        for (int64_t tile = 0; tile < count; tile++) {
            memcpy(joined + tile * TILE_DIGEST_BYTES, group->tiles[tile].digests,
                   TILE_DIGEST_BYTES);
        }
        tree_hash_tile(pass->kernels, joined, TILE_BYTES, group->whole.digests);
    }
    group->is_current = true;
}

static void add_groups(void *context, const struct pass *pass, struct scratch *scratch,
                       const struct digest_workers *workers, struct totals *totals) {
    struct kept_tiles *tiles = context;
    for (int64_t first = 0; first < pass->tile_count; first += GROUP_TILES) {
        struct kept_group *group = &tiles->groups[first / GROUP_TILES];
        int64_t count = smaller(GROUP_TILES, pass->tile_count - first);
        if (!group->is_current) {
            update_group(group, first, count, pass, scratch, workers);
        }
        totals_merge(totals, &group->whole.totals);
        if (count == GROUP_TILES) {
            tree_add_group(&scratch->tree, group->whole.digests);
            continue;
        }
        for (int64_t tile = 0; tile < count; tile++) {
            tree_add(&scratch->tree, group->tiles[tile].digests);
        }
    }
}

bool kept_tiles_digest(struct kept_tiles *tiles, const struct tensor *tensor,
                       const struct digest_options *options, const struct digest_workers *workers,
                       struct summary *summary) {
    struct pass pass = pass_plan(digest_best_kernels(), tensor, options);
    return pass_digest(&pass, add_groups, tiles, workers, summary->md5, summary);
}
