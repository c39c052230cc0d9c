/* What opsum needs of oneDNN's C interface, 2.x and 3.x, so that it builds without either's
 * headers. Handles are `const void *`, and enumerations are `int`. Kinds and algorithms were
 * renumbered in 3.0, so the library itself is asked for their names. */
#ifndef OPSUM_SHIM_ONEDNN_ABI_H
#define OPSUM_SHIM_ONEDNN_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { ONEDNN_SUCCESS = 0, ONEDNN_INVALID_ARGUMENTS = 2, ONEDNN_RUNTIME_ERROR = 5 };
enum { ONEDNN_MAX_DIMS = 12, ONEDNN_MAX_POST_OPS = 32, ONEDNN_BLOCKED = 2, ONEDNN_CPU = 1 };
/* Private layouts have been checked against oneDNN's source up to this 3.x. */
enum { LAST_KNOWN_MINOR = 13 };
enum { RUNTIME_THREADPOOL = 8, RUNTIME_SYCL = 512 };

enum onednn_propagation {
    FORWARD_TRAINING = 64,
    FORWARD_INFERENCE = 96,
    BACKWARD = 128,
    BACKWARD_DATA = 160,
    BACKWARD_WEIGHTS = 192,
    BACKWARD_BIAS = 193,
};

/* 3.x's values; 2.x's are translated to them. */
enum onednn_normalization_flag {
    USE_GLOBAL_STATS = 1 << 0,
    USE_SCALE = 1 << 1,
    USE_SHIFT = 1 << 2,
    FUSE_NORM_RELU = 1 << 3,
    FUSE_NORM_ADD_RELU = 1 << 4,
};

enum { RNN_OVERWRITES_GRADIENTS = 1 };

enum onednn_query {
    QUERY_KIND = 2,
    QUERY_INPUT_COUNT = 3,
    QUERY_IMPLEMENTATION = 8,
    QUERY_PROPAGATION = 11,
    QUERY_DESCRIPTOR_2 = 65,
    QUERY_WORKSPACE_LAYOUT = 135,
    QUERY_ARGUMENT_LAYOUT = 255,
    /* The rest came with 3.0. */
    QUERY_STRIDES = 14,
    QUERY_DILATIONS,
    QUERY_PADDING_L,
    QUERY_PADDING_R,
    QUERY_EPSILON,
    QUERY_FLAGS,
    QUERY_ALGORITHM,
    QUERY_ALPHA,
    QUERY_BETA,
    QUERY_AXIS,
    QUERY_LOCAL_SIZE,
    QUERY_K,
    QUERY_P,
    QUERY_FACTORS,
    QUERY_CELL_KIND,
    QUERY_DIRECTION,
    QUERY_ACTIVATION_KIND,
    QUERY_KERNEL,
    QUERY_GROUP_SIZE,
    QUERY_NDIMS = 256,
    QUERY_DIMS,
    QUERY_DATA_TYPE,
    QUERY_OFFSET,
    QUERY_PADDED_DIMS,
    QUERY_FORMAT_KIND = 262,
    QUERY_BLOCK_COUNT,
    QUERY_BLOCK_SIZES,
    QUERY_BLOCK_DIMS,
};

enum onednn_argument_number {
    ARG_SRC = 1,
    ARG_SRC_1 = 2,
    ARG_DST = 17,
    ARG_WEIGHTS = 33,
    ARG_MEAN = 49,
    ARG_VARIANCE = 50,
    ARG_SCALE = 51,
    ARG_SHIFT = 52,
    ARG_WORKSPACE = 64,
    ARG_SCRATCHPAD = 80,
    ARG_DIFF_DST = 145,
    ARG_DIFF_WEIGHTS = 161,
    ARG_DIFF_BIAS = 169,
    ARG_DIFF_SCALE = 255,
    ARG_DIFF_SHIFT = 256,
    ARG_FIRST_ATTRIBUTE = 384,
    ARG_ROUNDING_SEED = 508,
    ARG_DROPOUT_SEED = 511,
    ARG_MULTIPLE_SRC = 1024,
};

struct onednn_argument {
    int number;
    const void *memory;
};

struct onednn_version {
    int major, minor, patch;
    const char *hash;
    unsigned cpu_runtime, gpu_runtime;
};

typedef int64_t onednn_dims[ONEDNN_MAX_DIMS];

enum { EXTRA_COMPENSATION = 1, EXTRA_SCALE_ADJUST = 2, EXTRA_ZERO_POINT_COMPENSATION = 8 };

/* The start of memory_extra_desc_t, which describes the sums that follow int8 weights. */
struct onednn_extra {
    uint64_t flags;
    int compensation_mask;
    float scale_adjust;
    int zero_point_compensation_mask;
};

/* dnnl_memory_desc_t of 2.x, where it was public. */
struct onednn_layout_2 {
    int ndims;
    onednn_dims dims;
    int data_type;
    onednn_dims padded_dims, padded_offsets;
    int64_t offset;
    int format_kind;
    onednn_dims strides;
    int block_count;
    onednn_dims block_sizes, block_dims;
    struct onednn_extra extra;
    char reserved[56];
};
_Static_assert(sizeof(struct onednn_layout_2) == 696, "the size in oneDNN 2.x");

/* What QUERY_DESCRIPTOR_2 gives for a sum, from 2.3 to 2.7: sum_desc_t in oneDNN's source. */
struct onednn_sum_2 {
    int kind;
    const struct onednn_layout_2 *destination;
    int64_t count;
    const float *scales;
};

typedef int onednn_execute(const void *primitive, const void *stream, int count,
                           const struct onednn_argument *arguments);

/* X(member, symbol, result, parameters). Any may be missing: it belongs to the other major version,
 * or a static link dropped it. The C++ methods stand in for the getters that PyTorch drops. */
#define ONEDNN_FUNCTIONS(X)                                                                        \
    X(version, "dnnl_version", const struct onednn_version *, (void))                              \
    X(kind_name, "dnnl_prim_kind2str", const char *, (int))                                        \
    X(algorithm_name, "dnnl_alg_kind2str", const char *, (int))                                    \
    X(isa, "dnnl_get_effective_cpu_isa", int, (void))                                              \
    X(isa_name, "dnnl_cpu_isa2str", const char *, (int))                                           \
    X(descriptor, "dnnl_primitive_get_primitive_desc", int, (const void *, const void **))         \
    X(descriptor_method, "_ZNK14dnnl_primitive2pdEv", const void *, (const void *))                \
    X(query, "dnnl_primitive_desc_query", int, (const void *, int, int, void *))                   \
    X(query_method, "_ZNK19dnnl_primitive_desc5queryE12dnnl_query_tiPv", int,                      \
      (const void *, int, int, void *))                                                            \
    X(attributes, "dnnl_primitive_desc_get_attr", int, (const void *, const void **))              \
    X(implementation_method, "_ZNK19dnnl_primitive_desc4implEv", const char *const *,              \
      (const void *))                                                                              \
    X(engine_kind, "dnnl_engine_get_kind", int, (const void *, int *))                             \
    X(memory_engine, "dnnl_memory_get_engine", int, (const void *, const void **))                 \
    X(memory_layout, "dnnl_memory_get_memory_desc", int, (const void *, const void **))            \
    X(memory_data, "dnnl_memory_get_data_handle", int, (const void *, void **))                    \
    X(memory_data_v2, "dnnl_memory_get_data_handle_v2", int, (const void *, void **, int))         \
    X(memory_scalar, "dnnl_memory_get_host_scalar_value", int, (const void *, void *))             \
    X(layout_query, "dnnl_memory_desc_query", int, (const void *, int, void *))                    \
    X(layout_size, "dnnl_memory_desc_get_size", size_t, (const void *))                            \
    X(layout_blob, "dnnl_memory_desc_get_blob", int, (uint8_t *, size_t *, const void *))          \
    X(fpmath_mode, "dnnl_primitive_attr_get_fpmath_mode", int, (const void *, int *))              \
    X(accumulation_mode, "dnnl_primitive_attr_get_accumulation_mode", int, (const void *, int *))  \
    X(output_scales_2, "dnnl_primitive_attr_get_output_scales", int,                               \
      (const void *, int64_t *, int *, const void **))                                             \
    X(scales_2, "dnnl_primitive_attr_get_scales", int,                                             \
      (const void *, int, int64_t *, int *, const void **))                                        \
    X(zero_points_2, "dnnl_primitive_attr_get_zero_points", int,                                   \
      (const void *, int, int64_t *, int *, const void **))                                        \
    X(rnn_data_quantisation, "dnnl_primitive_attr_get_rnn_data_qparams", int,                      \
      (const void *, float *, float *))                                                            \
    X(post_ops, "dnnl_primitive_attr_get_post_ops", int, (const void *, const void **))            \
    X(post_op_count, "dnnl_post_ops_len", int, (const void *))                                     \
    X(post_op_kind, "dnnl_post_ops_get_kind", int, (const void *, int))                            \
    /* 2.x reads only as far as the scale. */                                                      \
    X(post_op_sum, "dnnl_post_ops_get_params_sum", int,                                            \
      (const void *, int, float *, int32_t *, int *))                                              \
    X(post_op_sum_v3, "dnnl_post_ops_get_params_sum_v3", int,                                      \
      (const void *, int, float *, int32_t *, int *))                                              \
    X(post_op_eltwise, "dnnl_post_ops_get_params_eltwise", int,                                    \
      (const void *, int, int *, float *, float *))                                                \
    X(post_op_eltwise_2, "dnnl_post_ops_get_params_eltwise", int,                                  \
      (const void *, int, float *, int *, float *, float *))                                       \
    X(post_op_binary, "dnnl_post_ops_get_params_binary", int,                                      \
      (const void *, int, int *, const void **))                                                   \
    X(execute, "dnnl_primitive_execute", int,                                                      \
      (const void *, const void *, int, const struct onednn_argument *))

struct onednn_functions {
#define X(member, symbol, result, parameters)                                                      \
    result(*member) parameters; /* NOLINT(bugprone-macro-parentheses) */
    ONEDNN_FUNCTIONS(X)
#undef X
};

#endif
