/* Turns oneDNN's memory objects into tensors. */
#include "shim/onednn/primitive.h"

#include "shim/onednn/private.h"

enum { HOST_SCALAR_3 = 5, FIRST_ASYNCHRONOUS_MINOR = 11 };

struct layout {
    int ndims, data_type, format_kind, block_count;
    const int64_t *dims, *padded_dims, *strides, *block_sizes, *block_dims;
    int64_t offset;
    bool compensated;
};

enum dtype onednn_dtype(int data_type) {
    static const enum dtype dtypes[] = {
        DTYPE_UNKNOWN,       DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_FLOAT32,        DTYPE_INT32,
        DTYPE_INT8,          DTYPE_UINT8,   DTYPE_FLOAT64,  DTYPE_BOOL,           DTYPE_FLOAT8_E5M2,
        DTYPE_FLOAT8_E4M3FN, DTYPE_UNKNOWN, DTYPE_UNKNOWN,  DTYPE_FLOAT8_E8M0FNU, DTYPE_UNKNOWN,
        DTYPE_UNKNOWN,       DTYPE_INT64};
    return (size_t)data_type < sizeof dtypes / sizeof *dtypes ? dtypes[data_type] : DTYPE_UNKNOWN;
}

int onednn_layout_ndims(const struct onednn *library, const void *layout) {
    int ndims = 0;
    if (library->version.major == 2) {
        ndims = ((const struct onednn_layout_2 *)layout)->ndims;
    } else {
        library->call.layout_query(layout, QUERY_NDIMS, &ndims);
    }
    return ndims;
}

static struct layout read_layout_2(const struct onednn_layout_2 *layout) {
    return (struct layout){.ndims = layout->ndims,
                           .data_type = layout->data_type,
                           .format_kind = layout->format_kind,
                           .block_count = layout->block_count,
                           .dims = layout->dims,
                           .padded_dims = layout->padded_dims,
                           .strides = layout->strides,
                           .block_sizes = layout->block_sizes,
                           .block_dims = layout->block_dims,
                           .offset = layout->offset,
                           .compensated = layout->extra.flags != 0};
}

/* In elements, to the end of the last block. */
static int64_t span_of(const struct layout *layout) {
    int64_t blocks[ONEDNN_MAX_DIMS] = {0};
    for (int dim = 0; dim < layout->ndims; dim++) {
        blocks[dim] = layout->padded_dims[dim];
    }
    int64_t largest = 1;
    for (int block = 0; block < layout->block_count; block++) {
        blocks[layout->block_dims[block]] /= layout->block_sizes[block];
        largest *= layout->block_sizes[block];
    }
    for (int dim = 0; dim < layout->ndims; dim++) {
        int64_t span = blocks[dim] * layout->strides[dim];
        if (span > largest) {
            largest = span;
        }
    }
    return largest;
}

static struct layout read_layout_3(const struct onednn_functions *call, const void *handle) {
    struct layout layout = {0};
    call->layout_query(handle, QUERY_NDIMS, &layout.ndims);
    call->layout_query(handle, QUERY_DIMS, &layout.dims);
    call->layout_query(handle, QUERY_DATA_TYPE, &layout.data_type);
    call->layout_query(handle, QUERY_FORMAT_KIND, &layout.format_kind);
    if (layout.format_kind == ONEDNN_BLOCKED) {
        call->layout_query(handle, QUERY_OFFSET, &layout.offset);
        call->layout_query(handle, QUERY_PADDED_DIMS, &layout.padded_dims);
        call->layout_query(handle, QUERY_STRIDES, &layout.strides);
        call->layout_query(handle, QUERY_BLOCK_COUNT, &layout.block_count);
        call->layout_query(handle, QUERY_BLOCK_SIZES, &layout.block_sizes);
        call->layout_query(handle, QUERY_BLOCK_DIMS, &layout.block_dims);
        /* 3.x shows compensation only as room beyond the last block. */
        layout.compensated = onednn_dtype(layout.data_type) == DTYPE_INT8 && call->layout_size &&
                             (int64_t)call->layout_size(handle) > span_of(&layout);
    }
    return layout;
}

static bool is_on_cpu(const struct onednn_functions *call, const void *memory) {
    const void *engine;
    int kind = ONEDNN_CPU;
    if (call->memory_engine && call->engine_kind &&
        call->memory_engine(memory, &engine) == ONEDNN_SUCCESS) {
        call->engine_kind(engine, &kind);
    }
    return kind == ONEDNN_CPU;
}

static bool may_return_early(const struct onednn_version *version) {
    return version->cpu_runtime == RUNTIME_SYCL ||
           (version->cpu_runtime == RUNTIME_THREADPOOL && version->major == 3 &&
            version->minor >= FIRST_ASYNCHRONOUS_MINOR);
}

/* Returns why the values cannot be read, or NULL. */
static const char *find_data(const struct onednn *library, const void *memory,
                             const struct layout *layout, struct onednn_tensor *out) {
    const struct onednn_functions *call = &library->call;
    struct tensor *tensor = &out->operand.tensor;
    if (tensor->dtype == DTYPE_UNKNOWN) {
        return "a oneDNN element type that is smaller than a byte, or unknown";
    }
    if (layout->format_kind == HOST_SCALAR_3 && call->memory_scalar &&
        call->memory_scalar(memory, &out->scalar) == ONEDNN_SUCCESS) {
        tensor->data = &out->scalar;
        return NULL;
    }
    if (layout->format_kind != ONEDNN_BLOCKED) {
        out->operand.layout = "opaque";
        return "a packed, sparse or Winograd oneDNN layout";
    }
    if (!is_on_cpu(call, memory)) {
        tensor->device = DEVICE_OTHER;
        return "oneDNN memory on a GPU";
    }
    if (may_return_early(&library->version)) {
        return "a oneDNN runtime that may return before a primitive has run";
    }
    void *data = NULL;
    if (call->memory_data) {
        call->memory_data(memory, &data);
    } else {
        call->memory_data_v2(memory, &data, 0);
    }
    if (!data) {
        return tensor_count(tensor) == 0 ? NULL : "oneDNN memory without a buffer";
    }
    tensor->data = (const char *)data + layout->offset * dtype_size(tensor->dtype);
    return NULL;
}

/* Other flags are for RNNs and GPUs. */
static void find_compensation(const struct onednn *library, const void *handle,
                              const struct layout *layout, struct onednn_tensor *out) {
    const uint64_t sums = EXTRA_COMPENSATION | EXTRA_ZERO_POINT_COMPENSATION;
    const struct onednn_extra *extra = library->version.major == 2
                                           ? &((const struct onednn_layout_2 *)handle)->extra
                                           : private_extra(library, handle);
    struct tensor padded = {.ndim = layout->ndims, .shape = layout->padded_dims};
    bool is_dense = layout->offset == 0 && span_of(layout) == tensor_count(&padded);
    if (extra && extra->flags & sums && !(extra->flags & ~(sums | EXTRA_SCALE_ADJUST)) &&
        is_dense && library->call.layout_size) {
        out->extra = extra;
        out->padded_dims = layout->padded_dims;
        out->sums_start = (span_of(layout) + 3) / 4 * 4;
        out->bytes = (int64_t)library->call.layout_size(handle);
    }
}

bool onednn_read_memory(const struct onednn *library, const void *memory,
                        struct onednn_tensor *out) {
    const void *handle;
    return memory && library->call.memory_layout(memory, &handle) == ONEDNN_SUCCESS &&
           onednn_read_memory_as(library, memory, handle, out);
}

bool onednn_read_memory_as(const struct onednn *library, const void *memory, const void *handle,
                           struct onednn_tensor *out) {
    struct layout layout =
        library->version.major == 2 ? read_layout_2(handle) : read_layout_3(&library->call, handle);
    if (layout.ndims == 0) {
        return false;
    }
    *out = (struct onednn_tensor){.operand.index = -1};
    struct tensor *tensor = &out->operand.tensor;
    *tensor = (struct tensor){
        .dtype = onednn_dtype(layout.data_type), .ndim = layout.ndims, .shape = layout.dims};
    if (layout.format_kind == ONEDNN_BLOCKED) {
        tensor->strides = layout.strides;
        tensor->blocks = layout.block_count > 0 ? &out->blocks : NULL;
        out->compensated = layout.compensated;
        out->blocks.count = layout.block_count;
        for (int block = 0; block < layout.block_count; block++) {
            out->blocks.sizes[block] = layout.block_sizes[block];
            out->blocks.dims[block] = (int)layout.block_dims[block];
        }
    }
    if (out->compensated) {
        find_compensation(library, handle, &layout, out);
    }
    out->operand.unhashed = find_data(library, memory, &layout, out);
    return true;
}
