/* The CUDA layer: it hashes tensors on the GPU for every other layer, lists launches, copies and
 * sets through CUPTI, and types the calls of cuBLAS, cuDNN and NCCL. Only with HAVE_CUDA. */
#ifndef OPSUM_SHIM_CUDA_LAYER_H
#define OPSUM_SHIM_CUDA_LAYER_H

#include "shim/support/library.h"

/* Once, while a recorded process starts. Loads nothing. */
void cuda_layer_start(void);
void cuda_library_loaded(const struct library *library);

#endif
