/* The results of a tensor's tiles, kept so that after a partial write only the tiles that it
 * touched are hashed again. They take 1.3% of the tensor's size, outside the job's heap. For one
 * thread at a time, and otherwise as safe as digest.h. */
#ifndef OPSUM_KERNELS_DIGEST_KEPT_TILES_H
#define OPSUM_KERNELS_DIGEST_KEPT_TILES_H

#include "kernels/digest/digest.h"

struct kept_tiles;

/* All count as touched. NULL if memory is short, or if the digest is no tree. */
struct kept_tiles *kept_tiles_new(const struct tensor *tensor,
                                  const struct digest_options *options);
/* Takes NULL too. */
void kept_tiles_free(struct kept_tiles *tiles);
/* The elements [first, end), in row-major order, may have changed. */
void kept_tiles_touch(struct kept_tiles *tiles, int64_t first, int64_t end);
/* As digest_tensor, for the tensor and the options that the tiles were made for. */
bool kept_tiles_digest(struct kept_tiles *tiles, const struct tensor *tensor,
                       const struct digest_options *options, const struct digest_workers *workers,
                       struct summary *summary);

#endif
