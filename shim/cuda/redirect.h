/* dlsym on a library's own handle does not see a preload. So the symbols of cuBLAS, cuDNN and NCCL
 * that the shim wraps are changed, in memory, to lead to the wrappers. Their code is untouched. */
#ifndef OPSUM_SHIM_CUDA_REDIRECT_H
#define OPSUM_SHIM_CUDA_REDIRECT_H

#include "shim/support/library.h"

/* Ignores any other library. Changes all of its wrapped symbols, or none and leaves a notice. */
void redirect_library(const struct library *library);

#endif
