/* Where a kernel's parameters lie. The driver is asked once for each kernel. Safe on any thread. */
#ifndef OPSUM_SHIM_CUDA_PARAMETERS_H
#define OPSUM_SHIM_CUDA_PARAMETERS_H

#include "core/cuda_driver.h"

#include <stdint.h>

/* A kernel's parameters fill 32 KB at most. */
enum { MAX_PARAMETERS = 1024 };

struct parameter_layout {
    int count;
    struct {
        uint16_t offset, size;
    } places[MAX_PARAMETERS];
};

/* `kernel` may be a CUkernel too. It has no parameters where the driver cannot tell. */
void parameters_find(CUfunction kernel, struct parameter_layout *layout);
/* Whenever code is unloaded, since its handles may be used again. */
void parameters_forget(void);

#endif
