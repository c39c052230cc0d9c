/* The device memory that the job holds, so that a raw pointer can be hashed without a fault.
 * Safe on any thread. */
#ifndef OPSUM_SHIM_CUDA_ALLOCATIONS_H
#define OPSUM_SHIM_CUDA_ALLOCATIONS_H

#include "core/cuda_driver.h"
#include "shim/layer.h"

#include <stdatomic.h>

enum allocation_kind {
    ALLOCATION_PLAIN,   /* freeing it waits for the device */
    ALLOCATION_ORDERED, /* from a pool or a mapping: it may go while other streams still run */
    ALLOCATION_BLOCK,   /* a part of either that PyTorch's allocator has handed out */
};

struct allocation {
    CUdeviceptr base;
    int64_t size, serial;
    enum allocation_kind kind;
    CUcontext context; /* NULL if it belongs to the whole device */
    int device;
    atomic_bool written;
    _Atomic enum dtype dtype; /* as it was last written, or taken by a kernel */
    /* Of a block: the size of the framework's storage there, once an op has written all of it. The
     * rest of a block is padding, which holds what earlier tensors left. */
    _Atomic int64_t defined_size;
};

/* Between these no allocation is freed. Several threads may hold them at once. */
void allocations_hold(void);
void allocations_let_go(void);
/* While they are held. NULL if `address` lies in none that the current context can read. Under
 * PyTorch only blocks count: the rest is the private memory of libraries, full of addresses. */
struct allocation *allocations_find(CUdeviceptr address, CUcontext context);

/* Whether any of it may be a framework's padding or free memory. */
bool allocation_is_padded(const struct allocation *allocation);

/* As device_class.written. Returns the serial of the operand's allocation, or 0. */
int64_t allocations_note_output(const struct shim_operand *operand, bool holds_uninitialized);
void allocations_forget_context(CUcontext context);
void allocations_forked(void);

#endif
