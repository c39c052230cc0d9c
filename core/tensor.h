/* The one description of a tensor. It borrows all that it points to. Pure functions. */
#ifndef OPSUM_CORE_TENSOR_H
#define OPSUM_CORE_TENSOR_H

#include "core/dtype.h"

#include <stddef.h>

enum { TENSOR_MAX_DIMS = 64, TENSOR_MAX_BLOCKS = 12 };

/* The layout of memory that was hashed with whatever a framework's allocator had left around the
 * tensor. Two such digests can differ between good runs. */
#define PADDED_LAYOUT "whole block"

enum device_kind { DEVICE_CPU, DEVICE_CUDA, DEVICE_OTHER };

/* Dense inner blocks, outermost first, as oneDNN lays them out: OIhw4i16o4i has sizes {4, 16, 4}
 * on dims {1, 0, 1}. The tensor's strides then step over whole blocks. */
struct tensor_blocks {
    int count;
    int64_t sizes[TENSOR_MAX_BLOCKS];
    int dims[TENSOR_MAX_BLOCKS];
};

struct tensor {
    const void *data; /* the element whose indices are all 0 */
    enum dtype dtype;
    int ndim;
    const int64_t *shape;
    const int64_t *strides;             /* in elements, of any sign; NULL for row-major */
    const struct tensor_blocks *blocks; /* NULL unless blocked */
    bool conjugated, negated;           /* lazily: memory holds the values before either */
    enum device_kind device;
    int device_index;
};

/* The bytes [begin, end), relative to `data`. */
struct extent {
    int64_t begin, end;
};

int64_t tensor_count(const struct tensor *tensor);
/* The size of the elements alone, without gaps or padding. */
int64_t tensor_bytes(const struct tensor *tensor);
/* In elements, for row-major tensors too. */
int64_t tensor_stride(const struct tensor *tensor, int dim);
/* How many elements `index` along `dim` adds to an address, through any blocks. */
int64_t tensor_offset_along(const struct tensor *tensor, int dim, int64_t index);
/* The smallest range that holds every element. */
struct extent tensor_extent(const struct tensor *tensor);
bool tensor_is_row_major(const struct tensor *tensor);
/* Whether the elements fill their extent, once each, in some order. Never for blocked tensors. */
bool tensor_is_dense(const struct tensor *tensor);
/* Whether it has four times as many elements as fit its extent, as windows that overlap may. */
bool tensor_repeats_memory(const struct tensor *tensor);
/* Its extent as a vector of its dtype, whose length goes to `count`. */
struct tensor tensor_memory(const struct tensor *tensor, int64_t *count);

/* A copy whose shape and strides are in `dims`, which has room for tensor_dims_bytes. */
struct tensor tensor_with_own_dims(const struct tensor *tensor, int64_t *dims);
size_t tensor_dims_bytes(const struct tensor *tensor);

#endif
