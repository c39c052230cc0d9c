/* md5-tree over a stream of bytes, in fixed memory. A tree belongs to one thread at a time. */
#ifndef OPSUM_KERNELS_DIGEST_TREE_H
#define OPSUM_KERNELS_DIGEST_TREE_H

#include "kernels/digest/kernels.h"

/* Each level is 128 times smaller than the one below: enough for any 64-bit size. */
enum { TREE_LEVELS = 9 };

struct tree_level {
    struct md5_lanes lanes;
    uint8_t pending[TILE_BLOCK_BYTES];
    int64_t size;
};

struct tree {
    const struct digest_kernels *kernels;
    int height;
    struct tree_level levels[TREE_LEVELS];
};

/* The digests of the lanes of one tile of 1 to TILE_BYTES bytes. */
void tree_hash_tile(const struct digest_kernels *kernels, const uint8_t *bytes, int64_t size,
                    uint8_t digests[TILE_DIGEST_BYTES]);
/* Its first and last parts, for a caller that compresses the whole blocks. `rest` follows those. */
void tree_start_lanes(struct md5_lanes *lanes);
void tree_finish_lanes(const struct digest_kernels *kernels, struct md5_lanes *lanes,
                       const uint8_t *rest, int64_t size, uint8_t digests[TILE_DIGEST_BYTES]);

/* A tree takes the digests of the data's tiles in order, and then the data's size. */
void tree_start(struct tree *tree, const struct digest_kernels *kernels);
void tree_add(struct tree *tree, const uint8_t digests[TILE_DIGEST_BYTES]);
/* Stands for GROUP_TILES calls of tree_add: the digests of the tile that theirs fill. Groups come
 * before all single tiles. */
void tree_add_group(struct tree *tree, const uint8_t digests[TILE_DIGEST_BYTES]);
void tree_finish(struct tree *tree, int64_t data_size, uint8_t md5[MD5_BYTES]);

#endif
