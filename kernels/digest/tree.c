#include "kernels/digest/tree.h"

#include "core/hints.h"

void tree_start_lanes(struct md5_lanes *lanes) {
    static const uint32_t initial[4] = MD5_INITIAL_STATE;
    for (int word = 0; word < 4; word++) {
        for (int lane = 0; lane < TILE_LANES; lane++) {
            lanes->words[word][lane] = initial[word];
        }
    }
}

static void fill_row(uint32_t row[TILE_LANES], uint32_t word) {
    for (int lane = 0; lane < TILE_LANES; lane++) {
        row[lane] = word;
    }
}

/* A loop that compilers turn into shuffles. */
static void list_by_lane(const struct md5_lanes *restrict lanes, uint8_t *restrict digests) {
    typedef uint32_t word __attribute__((aligned(1), may_alias));
    word *words = (word *)digests;
    for (int lane = 0; lane < TILE_LANES; lane++) {
        words[4 * lane] = lanes->words[0][lane];
        words[4 * lane + 1] = lanes->words[1][lane];
        words[4 * lane + 2] = lanes->words[2][lane];
        words[4 * lane + 3] = lanes->words[3][lane];
    }
}

void tree_finish_lanes(const struct digest_kernels *kernels, struct md5_lanes *lanes,
                       const uint8_t *rest, int64_t size, uint8_t digests[TILE_DIGEST_BYTES]) {
    _Alignas(64) uint32_t rows[32][TILE_LANES];
    int64_t rest_size = size % TILE_BLOCK_BYTES;
    int64_t rest_rows = (rest_size + TILE_ROW_BYTES - 1) / TILE_ROW_BYTES;
    int64_t blocks = rest_rows < 14 ? 1 : 2;
    memcpy(rows, rest, (size_t)rest_size);
    memset((uint8_t *)rows + rest_size, 0, (size_t)(blocks * TILE_BLOCK_BYTES - rest_size));
    fill_row(rows[rest_rows], 0x80);
    fill_row(rows[blocks * 16 - 2], (uint32_t)((size + TILE_ROW_BYTES - 1) / TILE_ROW_BYTES * 32));
    kernels->compress(lanes, (const uint8_t *)rows, blocks);
    list_by_lane(lanes, digests);
}

void tree_hash_tile(const struct digest_kernels *kernels, const uint8_t *bytes, int64_t size,
                    uint8_t digests[TILE_DIGEST_BYTES]) {
    struct md5_lanes lanes;
    tree_start_lanes(&lanes);
    kernels->compress(&lanes, bytes, size / TILE_BLOCK_BYTES);
    tree_finish_lanes(kernels, &lanes, bytes + size - size % TILE_BLOCK_BYTES, size, digests);
}

void tree_start(struct tree *tree, const struct digest_kernels *kernels) {
    tree->kernels = kernels;
    tree->height = 0;
}

/* `bytes` never straddle a block: they are a tile's digests, or the size that ends a level. */
HOT static struct tree_level *append(struct tree *tree, int height, const void *bytes,
                                     int64_t size) {
    struct tree_level *level = &tree->levels[height];
    if (height == tree->height) {
        tree->height++;
        level->size = 0;
    }
    if (level->size % TILE_BYTES == 0) {
        tree_start_lanes(&level->lanes);
    }
    memcpy(level->pending + level->size % TILE_BLOCK_BYTES, bytes, (size_t)size);
    level->size += size;
    if (size > 0 && level->size % TILE_BLOCK_BYTES == 0) {
        tree->kernels->compress(&level->lanes, level->pending, 1);
    }
    return level;
}

static void add_at(struct tree *tree, int height, const uint8_t digests[TILE_DIGEST_BYTES]) {
    uint8_t carried[TILE_DIGEST_BYTES];
    struct tree_level *level = append(tree, height, digests, TILE_DIGEST_BYTES);
    while (level->size % TILE_BYTES == 0) {
        tree_finish_lanes(tree->kernels, &level->lanes, level->pending, TILE_BYTES, carried);
        level = append(tree, ++height, carried, TILE_DIGEST_BYTES);
    }
}

void tree_add(struct tree *tree, const uint8_t digests[TILE_DIGEST_BYTES]) {
    add_at(tree, 0, digests);
}

void tree_add_group(struct tree *tree, const uint8_t digests[TILE_DIGEST_BYTES]) {
    append(tree, 0, digests, 0)->size += TILE_BYTES;
    add_at(tree, 1, digests);
}

void tree_finish(struct tree *tree, int64_t data_size, uint8_t md5[MD5_BYTES]) {
    struct tree_level *level = append(tree, 0, &data_size, sizeof data_size);
    for (int height = 1; level->size > TREE_FLAT_LIMIT; height++) {
        uint8_t digests[TILE_DIGEST_BYTES];
        tree_finish_lanes(tree->kernels, &level->lanes, level->pending, level->size % TILE_BYTES,
                          digests);
        add_at(tree, height, digests);
        level = append(tree, height, &level->size, sizeof level->size);
    }
    digest_md5(level->pending, (size_t)level->size, md5);
}
