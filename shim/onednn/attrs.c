/* Writes a primitive's parameters and post-ops as JSON, in 3.x's terms. */
#include "shim/onednn/primitive.h"

#include "shim/onednn/private.h"

#include <string.h>

enum parameter_type { SPATIAL, REAL, INTEGER, LARGE_INTEGER, ALGORITHM };

static const struct parameter {
    const char *name;
    enum onednn_query query;
    enum parameter_type type;
} parameters[] = {
    {"algorithm", QUERY_ALGORITHM, ALGORITHM},
    {"cell_kind", QUERY_CELL_KIND, ALGORITHM},
    {"activation_kind", QUERY_ACTIVATION_KIND, ALGORITHM},
    {"kernel", QUERY_KERNEL, SPATIAL},
    {"strides", QUERY_STRIDES, SPATIAL},
    {"dilations", QUERY_DILATIONS, SPATIAL},
    {"padding_l", QUERY_PADDING_L, SPATIAL},
    {"padding_r", QUERY_PADDING_R, SPATIAL},
    {"axis", QUERY_AXIS, INTEGER},
    {"local_size", QUERY_LOCAL_SIZE, LARGE_INTEGER},
    {"group_size", QUERY_GROUP_SIZE, LARGE_INTEGER},
    {"alpha", QUERY_ALPHA, REAL},
    {"beta", QUERY_BETA, REAL},
    {"k", QUERY_K, REAL},
    {"p", QUERY_P, REAL},
    {"epsilon", QUERY_EPSILON, REAL},
};

#define NAME_OF(names, value)                                                                      \
    ((size_t)(value) < sizeof(names) / sizeof *(names) ? (names)[value] : "unknown")

static const char *propagation_name(int propagation) {
    switch (propagation) {
    case FORWARD_TRAINING:
        return "forward_training";
    case FORWARD_INFERENCE:
        return "forward_inference";
    case BACKWARD_DATA:
        return "backward_data";
    case BACKWARD_WEIGHTS:
        return "backward_weights";
    case BACKWARD_BIAS:
        return "backward_bias";
    default:
        return "backward";
    }
}

static bool read_argument(const struct primitive *primitive, int number,
                          struct onednn_tensor *tensor) {
    return onednn_read_memory(primitive->library, primitive_memory(primitive, number), tensor);
}

static int spatial_dims(const struct primitive *primitive) {
    struct onednn_tensor data;
    int number = primitive->propagation >= BACKWARD ? ARG_DIFF_DST : ARG_SRC;
    return read_argument(primitive, number, &data) ? data.operand.tensor.ndim - 2 : 0;
}

static void write_parameter(const struct primitive *primitive, const struct parameter *parameter,
                            struct json *json) {
    union {
        const int64_t *dims;
        float real;
        int integer;
        int64_t large_integer;
    } value = {0};
    if (!primitive_query(primitive, parameter->query, &value)) {
        return;
    }
    switch (parameter->type) {
    case SPATIAL:
        json_integers(json, parameter->name, value.dims, spatial_dims(primitive));
        break;
    case REAL:
        json_number(json, parameter->name, value.real);
        break;
    case INTEGER:
        json_integer(json, parameter->name, value.integer);
        break;
    case LARGE_INTEGER:
        json_integer(json, parameter->name, value.large_integer);
        break;
    case ALGORITHM:
        if (value.integer != 0) {
            json_text(json, parameter->name,
                      primitive->library->call.algorithm_name(value.integer));
        }
        break;
    }
}

struct eltwise {
    const char *algorithm;
    float alpha, beta;
};

/* 3.0 folded some algorithms into others, and gave parameters to some that had none. */
static struct eltwise translate_eltwise_2(struct eltwise old) {
    const struct {
        const char *name;
        struct eltwise meaning;
    } changes[] = {
        {"eltwise_bounded_relu", {"eltwise_clip", 0, old.alpha}},
        {"eltwise_soft_relu", {"eltwise_soft_relu", 1, 0}},
        {"eltwise_soft_relu_v2", {"eltwise_soft_relu", old.alpha, 0}},
        {"eltwise_logsigmoid", {"eltwise_soft_relu", -1, 0}},
        {"eltwise_hardswish", {"eltwise_hardswish", 1.0F / 6, 0.5F}},
    };
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        if (strcmp(old.algorithm, changes[i].name) == 0) {
            return changes[i].meaning;
        }
    }
    return old;
}

static void write_eltwise(const struct onednn *library, int algorithm, struct eltwise eltwise,
                          struct json *json) {
    eltwise.algorithm = library->call.algorithm_name(algorithm);
    if (library->version.major == 2) {
        eltwise = translate_eltwise_2(eltwise);
    }
    json_text(json, "algorithm", eltwise.algorithm);
    json_number(json, "alpha", eltwise.alpha);
    json_number(json, "beta", eltwise.beta);
}

static void write_flags(unsigned flags, struct json *json) {
    static const char *const names[] = {"use_global_stats", "use_scale",          "use_shift",
                                        "fuse_norm_relu",   "fuse_norm_add_relu", "rms_norm"};
    json_open(json, "flags", '[');
    for (unsigned bit = 0; flags; bit++, flags >>= 1) {
        if (flags & 1) {
            json_text(json, NULL, NAME_OF(names, bit));
        }
    }
    json_close(json, ']');
}

/* There is no query for it, but only that dimension grows. */
static void write_concat_axis(const struct primitive *primitive, struct json *json) {
    struct onednn_tensor part;
    struct onednn_tensor whole;
    int axis = 0;
    for (int i = 0; read_argument(primitive, ARG_MULTIPLE_SRC + i, &part) &&
                    read_argument(primitive, ARG_DST, &whole);
         i++) {
        for (int dim = 0; dim < part.operand.tensor.ndim && dim < whole.operand.tensor.ndim;
             dim++) {
            if (part.operand.tensor.shape[dim] != whole.operand.tensor.shape[dim]) {
                axis = dim;
            }
        }
    }
    json_integer(json, "axis", axis);
}

/* NULL if they cannot be found: 2.x before 2.3 has them in a C++ container. */
static const float *find_sum_scales(const struct primitive *primitive, int64_t *count) {
    const struct onednn *library = primitive->library;
    const struct onednn_sum_2 *sum;
    if (library->version.major == 3) {
        int inputs = 0;
        primitive_query(primitive, QUERY_INPUT_COUNT, &inputs);
        *count = inputs;
        return private_sum_scales(library, primitive->descriptor, inputs);
    }
    if (library->version.minor < 3 ||
        library->call.query(primitive->descriptor, QUERY_DESCRIPTOR_2, 0, &sum) != ONEDNN_SUCCESS) {
        return NULL;
    }
    *count = sum->count;
    return sum->scales;
}

static void write_sum_scales(const struct primitive *primitive, struct json *json) {
    int64_t count = 0;
    const float *scales = find_sum_scales(primitive, &count);
    if (!scales) {
        return;
    }
    json_open(json, "scales", '[');
    for (int64_t i = 0; i < count; i++) {
        json_number(json, NULL, scales[i]);
    }
    json_close(json, ']');
}

static void write_parameters(const struct primitive *primitive, struct json *json) {
    static const char *const directions[] = {"undefined", "left2right", "right2left",
                                             "bidirectional_concat", "bidirectional_sum"};
    int value = 0;
    if (primitive_is(primitive, "eltwise")) {
        struct eltwise eltwise = {0};
        primitive_query(primitive, QUERY_ALGORITHM, &value);
        primitive_query(primitive, QUERY_ALPHA, &eltwise.alpha);
        primitive_query(primitive, QUERY_BETA, &eltwise.beta);
        write_eltwise(primitive->library, value, eltwise, json);
        return;
    }
    if (primitive_is(primitive, "softmax") &&
        !primitive_query(primitive, QUERY_ALGORITHM, &value)) {
        bool logarithm = strcmp(primitive->kind_2, "logsoftmax") == 0;
        json_text(json, "algorithm", logarithm ? "softmax_log" : "softmax_accurate");
    }
    for (size_t i = 0; i < sizeof parameters / sizeof *parameters; i++) {
        write_parameter(primitive, &parameters[i], json);
    }
    if (primitive_query(primitive, QUERY_DIRECTION, &value)) {
        json_text(json, "direction", NAME_OF(directions, value));
    } else if (strstr(primitive->kind, "_normalization")) {
        write_flags(primitive->flags, json);
    } else if (primitive_is(primitive, "concat")) {
        write_concat_axis(primitive, json);
    } else if (primitive_is(primitive, "sum")) {
        write_sum_scales(primitive, json);
    }
}

static bool write_sum_post_op(const struct primitive *primitive, int index, struct json *json) {
    const struct onednn_functions *call = &primitive->library->call;
    __typeof__(call->post_op_sum) get =
        call->post_op_sum_v3 ? call->post_op_sum_v3 : call->post_op_sum;
    float scale;
    int32_t zero_point = 0;
    int data_type = 0;
    if (!get ||
        get(primitive->post_ops, index, &scale, &zero_point, &data_type) != ONEDNN_SUCCESS) {
        return false;
    }
    json_number(json, "scale", scale);
    json_integer(json, "zero_point", zero_point);
    if (onednn_dtype(data_type) != DTYPE_UNKNOWN) {
        json_text(json, "dtype", dtype_name(onednn_dtype(data_type)));
    }
    return true;
}

static bool write_eltwise_post_op(const struct primitive *primitive, int index, struct json *json) {
    const struct onednn_functions *call = &primitive->library->call;
    struct eltwise eltwise = {0};
    float scale = 1;
    int algorithm;
    if (!call->post_op_eltwise) {
        return false;
    }
    int status = primitive->library->version.major == 2
                     ? call->post_op_eltwise_2(primitive->post_ops, index, &scale, &algorithm,
                                               &eltwise.alpha, &eltwise.beta)
                     : call->post_op_eltwise(primitive->post_ops, index, &algorithm, &eltwise.alpha,
                                             &eltwise.beta);
    if (status != ONEDNN_SUCCESS) {
        return false;
    }
    write_eltwise(primitive->library, algorithm, eltwise, json);
    if (scale != 1) {
        json_number(json, "scale", scale);
    }
    return true;
}

static bool write_binary_post_op(const struct primitive *primitive, int index, struct json *json) {
    const struct onednn_functions *call = &primitive->library->call;
    const void *layout;
    int algorithm;
    if (!call->post_op_binary ||
        call->post_op_binary(primitive->post_ops, index, &algorithm, &layout) != ONEDNN_SUCCESS) {
        return false;
    }
    json_text(json, "algorithm", call->algorithm_name(algorithm));
    return true;
}

/* Returns whether all of them could be read. */
static bool write_post_ops(const struct primitive *primitive, struct json *json) {
    bool whole = primitive->post_ops != NULL;
    if (primitive->post_op_count == 0) {
        return whole;
    }
    json_open(json, "post_ops", '[');
    for (int index = 0; index < primitive->post_op_count; index++) {
        const char *kind = primitive_post_op_kind(primitive, index);
        json_open(json, NULL, '{');
        json_text(json, "kind", kind);
        if (strcmp(kind, "sum") == 0) {
            if (!write_sum_post_op(primitive, index, json)) {
                whole = false;
            }
        } else if (strcmp(kind, "eltwise") == 0) {
            if (!write_eltwise_post_op(primitive, index, json)) {
                whole = false;
            }
        } else if (strcmp(kind, "binary") == 0) {
            if (!write_binary_post_op(primitive, index, json)) {
                whole = false;
            }
        }
        json_close(json, '}');
    }
    json_close(json, ']');
    return whole;
}

static void write_attributes(const struct primitive *primitive, struct json *json) {
    static const char *const fpmath_modes[] = {"strict", "bf16", "f16", "any", "tf32"};
    static const char *const accumulations[] = {"strict", "relaxed", "any", "s32", "f32", "f16"};
    const struct onednn_functions *call = &primitive->library->call;
    int fpmath = 0;
    int accumulation = 0;
    int mask = 0;
    int64_t count;
    const void *scales;
    if (call->fpmath_mode) {
        call->fpmath_mode(primitive->attributes, &fpmath);
    }
    json_text(json, "fpmath_mode", NAME_OF(fpmath_modes, fpmath));
    if (call->accumulation_mode) {
        call->accumulation_mode(primitive->attributes, &accumulation);
    }
    if (accumulation != 0) {
        json_text(json, "accumulation_mode", NAME_OF(accumulations, accumulation));
    }
    if (call->output_scales_2) {
        call->output_scales_2(primitive->attributes, &count, &mask, &scales);
    }
    if (mask != 0) {
        json_integer(json, "output_scales_mask", mask);
    }
}

void primitive_write_attrs(const struct primitive *primitive, struct json *json) {
    json_open(json, NULL, '{');
    if (primitive->propagation != 0) {
        json_text(json, "prop_kind", propagation_name(primitive->propagation));
    }
    write_parameters(primitive, json);
    if (primitive->attributes) {
        write_attributes(primitive, json);
    }
    if (!write_post_ops(primitive, json)) {
        json_true(json, "partial");
    }
    primitive_write_quantisation(primitive, json);
    json_close(json, '}');
}
