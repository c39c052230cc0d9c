/* Describes a tensor to the kernels, and chooses how they load it. Pure functions. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_SOURCE_H
#define OPSUM_KERNELS_DIGEST_CUDA_SOURCE_H

#include "core/tensor.h"
#include "kernels/digest/cuda/job.h"

/* For a tensor that has elements. Its access is ACCESS_SCALARS. Returns NULL, or why it cannot. */
const char *source_describe(const struct tensor *tensor, struct gpu_source *source,
                            struct gpu_axis axes[GPU_MAX_AXES]);

/* Changes to a faster access where the layout has one. Returns the size of the pieces in which a
 * tile is best loaded, given that a block's buffer has `buffer_limit` bytes at most. */
int source_choose_access(struct gpu_source *source, struct gpu_axis axes[GPU_MAX_AXES],
                         int buffer_limit);

#endif
