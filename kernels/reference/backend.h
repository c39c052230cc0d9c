/* Evaluates kernel specs on a GPU, with the same kernels as on the host. One thread at a time. */
#ifndef OPSUM_KERNELS_REFERENCE_BACKEND_H
#define OPSUM_KERNELS_REFERENCE_BACKEND_H

#include "reference/backend.h"

/* On the first visible GPU. NULL after a report, also in a build without CUDA. */
const struct backend *cuda_backend_open(void);
/* Accepts NULL. */
void cuda_backend_close(const struct backend *backend);

#endif
