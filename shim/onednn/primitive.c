#include "shim/onednn/primitive.h"

#include <stdio.h>
#include <string.h>

/* Where 2.x keeps each parameter: its descriptors are a few enumerations, some layouts, and then
 * the parameters. `layouts` counts those before the parameter, and `offset` all other bytes. */
struct field {
    const char *kind; /* the start of the library's name for it */
    enum onednn_query query;
    int layouts, offset;
};

enum { DIMS = sizeof(onednn_dims) };

static const struct field fields[] = {
    {"convolution", QUERY_ALGORITHM, 0, 8},
    {"convolution", QUERY_STRIDES, 8, 16},
    {"convolution", QUERY_DILATIONS, 8, 16 + DIMS},
    {"convolution", QUERY_PADDING_L, 8, 16 + 2 * DIMS},
    {"convolution", QUERY_PADDING_R, 8, 16 + 3 * DIMS},
    {"shuffle", QUERY_AXIS, 1, 8},
    {"shuffle", QUERY_GROUP_SIZE, 1, 16},
    {"eltwise", QUERY_ALGORITHM, 0, 8},
    {"eltwise", QUERY_ALPHA, 2, 16},
    {"eltwise", QUERY_BETA, 2, 20},
    {"softmax", QUERY_AXIS, 2, 8},
    {"logsoftmax", QUERY_AXIS, 2, 8},
    {"softmax_v2", QUERY_ALGORITHM, 2, 12},
    {"pooling", QUERY_ALGORITHM, 0, 8},
    {"pooling", QUERY_STRIDES, 4, 16},
    {"pooling", QUERY_KERNEL, 4, 16 + DIMS},
    {"pooling", QUERY_PADDING_L, 4, 16 + 2 * DIMS},
    {"pooling", QUERY_PADDING_R, 4, 16 + 3 * DIMS},
    {"pooling_v2", QUERY_DILATIONS, 4, 24 + 4 * DIMS},
    {"lrn", QUERY_ALGORITHM, 0, 8},
    {"lrn", QUERY_LOCAL_SIZE, 2, 16},
    {"lrn", QUERY_ALPHA, 2, 24},
    {"lrn", QUERY_BETA, 2, 28},
    {"lrn", QUERY_K, 2, 32},
    {"batch_normalization", QUERY_EPSILON, 5, 8},
    {"batch_normalization", QUERY_FLAGS, 5, 12},
    {"layer_normalization", QUERY_EPSILON, 5, 8},
    {"layer_normalization", QUERY_FLAGS, 5, 12},
    {"rnn", QUERY_CELL_KIND, 0, 8},
    {"rnn", QUERY_DIRECTION, 0, 12},
    {"rnn", QUERY_ACTIVATION_KIND, 22, 20},
    {"rnn", QUERY_ALPHA, 22, 24},
    {"rnn", QUERY_BETA, 22, 28},
    {"binary", QUERY_ALGORITHM, 0, 4},
    {"resampling", QUERY_ALGORITHM, 0, 8},
    {"reduction", QUERY_ALGORITHM, 0, 4},
    {"reduction", QUERY_P, 2, 8},
    {"reduction", QUERY_EPSILON, 2, 12},
};

static const char *find_field(const struct primitive *primitive, enum onednn_query query) {
    const char *kind = primitive_is(primitive, "deconvolution") ? "convolution" : primitive->kind_2;
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const struct field *field = &fields[i];
        const char *descriptor;
        if (field->query == query && strncmp(kind, field->kind, strlen(field->kind)) == 0 &&
            primitive->library->call.query(primitive->descriptor, QUERY_DESCRIPTOR_2, 0,
                                           &descriptor) == ONEDNN_SUCCESS) {
            return descriptor + field->layouts * sizeof(struct onednn_layout_2) + field->offset;
        }
    }
    return NULL;
}

static bool query_2(const struct primitive *primitive, enum onednn_query query, void *result) {
    static const onednn_dims undilated;
    const char *field = find_field(primitive, query);
    if (!field && query == QUERY_DILATIONS && primitive_is(primitive, "pooling")) {
        field = (const char *)undilated;
    }
    if (!field) {
        return false;
    }
    if (query <= QUERY_PADDING_R || query == QUERY_KERNEL) {
        memcpy(result, &field, sizeof field);
    } else {
        memcpy(result, field, query == QUERY_LOCAL_SIZE || query == QUERY_GROUP_SIZE ? 8 : 4);
    }
    if (query == QUERY_DIRECTION) {
        ++*(int *)result; /* 3.0 put "undefined" first */
    }
    return true;
}

bool primitive_query(const struct primitive *primitive, enum onednn_query query, void *result) {
    if (primitive->library->version.major == 2 && query >= QUERY_STRIDES) {
        return query_2(primitive, query, result);
    }
    return primitive->library->call.query(primitive->descriptor, query, 0, result) ==
           ONEDNN_SUCCESS;
}

bool primitive_is(const struct primitive *primitive, const char *kind) {
    return strcmp(primitive->kind, kind) == 0;
}

const void *primitive_memory(const struct primitive *primitive, int number) {
    for (int i = 0; i < primitive->argument_count; i++) {
        if (primitive->arguments[i].number == number && primitive->arguments[i].memory) {
            return primitive->arguments[i].memory;
        }
    }
    return NULL;
}

const char *primitive_post_op_kind(const struct primitive *primitive, int index) {
    const struct onednn_functions *call = &primitive->library->call;
    return call->kind_name(call->post_op_kind(primitive->post_ops, index));
}

static unsigned translate_flags_2(unsigned flags) {
    static const unsigned meanings[] = {USE_GLOBAL_STATS, USE_SCALE | USE_SHIFT,
                                        FUSE_NORM_RELU,   USE_SCALE,
                                        USE_SHIFT,        FUSE_NORM_ADD_RELU};
    unsigned translated = 0;
    for (size_t bit = 0; bit < sizeof meanings / sizeof *meanings; bit++) {
        if (flags >> bit & 1) {
            translated |= meanings[bit];
        }
    }
    return translated;
}

/* PyTorch's link drops the getter. From 2.0 to 3.13 it returns the member that follows the
 * implementation's table of methods and one flag. */
static const void *find_attributes(const struct primitive *primitive) {
    enum { MEMBER_OFFSET = 16 };
    const struct onednn *library = primitive->library;
    const void *attributes = NULL;
    if (library->call.attributes) {
        library->call.attributes(primitive->descriptor, &attributes);
    } else if (library->call.implementation_method && library->version.minor <= LAST_KNOWN_MINOR) {
        attributes = *library->call.implementation_method(primitive->descriptor) + MEMBER_OFFSET;
    }
    return attributes;
}

static void find_post_ops(struct primitive *primitive) {
    const struct onednn_functions *call = &primitive->library->call;
    const void *post_ops;
    if (!primitive->attributes || !call->post_ops || !call->post_op_count || !call->post_op_kind ||
        call->post_ops(primitive->attributes, &post_ops) != ONEDNN_SUCCESS) {
        return;
    }
    int count = call->post_op_count(post_ops);
    if (count >= 0 && count <= ONEDNN_MAX_POST_OPS) {
        primitive->post_ops = post_ops;
        primitive->post_op_count = count;
    }
}

static void name_kind(struct primitive *primitive, const char *name) {
    snprintf(primitive->kind_2, sizeof primitive->kind_2, "%s", name);
    snprintf(primitive->kind, sizeof primitive->kind, "%s",
             strcmp(name, "logsoftmax") == 0 ? "softmax" : name);
    char *suffix = strstr(primitive->kind, "_v2");
    if (suffix) {
        *suffix = '\0';
    }
}

bool primitive_describe(struct primitive *primitive) {
    int kind;
    if (!primitive->descriptor || !primitive_query(primitive, QUERY_KIND, &kind)) {
        return false;
    }
    const struct onednn *library = primitive->library;
    const int *descriptor_2;
    name_kind(primitive, library->call.kind_name(kind));
    /* 2.x reports a logsoftmax as a softmax. Its descriptor starts with the true kind. */
    if (library->version.major == 2 && primitive_is(primitive, "softmax") &&
        library->call.query(primitive->descriptor, QUERY_DESCRIPTOR_2, 0, &descriptor_2) ==
            ONEDNN_SUCCESS) {
        name_kind(primitive, library->call.kind_name(*descriptor_2));
    }
    primitive_query(primitive, QUERY_PROPAGATION, &primitive->propagation);
    if (primitive_query(primitive, QUERY_FLAGS, &primitive->flags) && library->version.major == 2) {
        primitive->flags = translate_flags_2(primitive->flags);
    }
    primitive->attributes = find_attributes(primitive);
    find_post_ops(primitive);
    return true;
}
