#include "core/tensor.h"

int64_t tensor_count(const struct tensor *tensor) {
    int64_t count = 1;
    for (int dim = 0; dim < tensor->ndim; dim++) {
        count *= tensor->shape[dim];
    }
    return count;
}

int64_t tensor_bytes(const struct tensor *tensor) {
    return tensor_count(tensor) * dtype_size(tensor->dtype);
}

int64_t tensor_stride(const struct tensor *tensor, int dim) {
    if (tensor->strides) {
        return tensor->strides[dim];
    }
    int64_t stride = 1;
    for (int inner = dim + 1; inner < tensor->ndim; inner++) {
        stride *= tensor->shape[inner];
    }
    return stride;
}

int64_t tensor_offset_along(const struct tensor *tensor, int dim, int64_t index) {
    const struct tensor_blocks *blocks = tensor->blocks;
    int64_t offset = 0;
    int64_t step = 1;
    for (int block = blocks ? blocks->count - 1 : -1; block >= 0; block--) {
        if (blocks->dims[block] == dim) {
            offset += index % blocks->sizes[block] * step;
            index /= blocks->sizes[block];
        }
        step *= blocks->sizes[block];
    }
    return offset + index * tensor_stride(tensor, dim);
}

struct extent tensor_extent(const struct tensor *tensor) {
    struct extent elements = {0, 1};
    for (int dim = 0; dim < tensor->ndim; dim++) {
        if (tensor->shape[dim] == 0) {
            return (struct extent){0, 0};
        }
        int64_t last = tensor_offset_along(tensor, dim, tensor->shape[dim] - 1);
        if (last < 0) {
            elements.begin += last;
        } else {
            elements.end += last;
        }
    }
    int64_t size = dtype_size(tensor->dtype);
    return (struct extent){elements.begin * size, elements.end * size};
}

static bool is_blocked(const struct tensor *tensor) {
    return tensor->blocks && tensor->blocks->count > 0;
}

bool tensor_is_row_major(const struct tensor *tensor) {
    if (is_blocked(tensor)) {
        return false;
    }
    int64_t expected = 1;
    for (int dim = tensor->ndim - 1; tensor->strides && dim >= 0; dim--) {
        if (tensor->shape[dim] != 1 && tensor->strides[dim] != expected) {
            return tensor_count(tensor) == 0;
        }
        expected *= tensor->shape[dim];
    }
    return true;
}

bool tensor_is_dense(const struct tensor *tensor) {
    if (is_blocked(tensor)) {
        return false;
    }
    int64_t count = tensor_count(tensor);
    for (int64_t filled = 1; tensor->strides && filled < count;) {
        int dim = 0;
        while (dim < tensor->ndim && (tensor->shape[dim] == 1 || tensor->strides[dim] != filled)) {
            dim++;
        }
        if (dim == tensor->ndim) {
            return false;
        }
        filled *= tensor->shape[dim];
    }
    return true;
}

bool tensor_repeats_memory(const struct tensor *tensor) {
    struct extent extent = tensor_extent(tensor);
    return extent.end > extent.begin && tensor_bytes(tensor) / 4 >= extent.end - extent.begin;
}

struct tensor tensor_memory(const struct tensor *tensor, int64_t *count) {
    struct extent extent = tensor_extent(tensor);
    *count = (extent.end - extent.begin) / dtype_size(tensor->dtype);
    return (struct tensor){.data = (const char *)tensor->data + extent.begin,
                           .dtype = tensor->dtype,
                           .ndim = 1,
                           .shape = count,
                           .device = tensor->device,
                           .device_index = tensor->device_index};
}

struct tensor tensor_with_own_dims(const struct tensor *tensor, int64_t *dims) {
    struct tensor copy = *tensor;
    for (int dim = 0; dim < tensor->ndim; dim++) {
        dims[dim] = tensor->shape[dim];
        dims[tensor->ndim + dim] = tensor_stride(tensor, dim);
    }
    copy.shape = dims;
    copy.strides = dims + tensor->ndim;
    return copy;
}

size_t tensor_dims_bytes(const struct tensor *tensor) {
    return 2 * (size_t)tensor->ndim * sizeof(int64_t);
}
