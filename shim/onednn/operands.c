/* Names a primitive's arguments, and tells which it reads and which it writes. */
#include "shim/onednn/primitive.h"

#include <stdio.h>
#include <string.h>

struct known_argument {
    int number;
    bool written;
    const char *name, *rnn_name;
};

static const struct known_argument known_arguments[] = {
    {1, false, "src", "src_layer"},
    {2, false, "src_1", "src_iter"},
    {3, false, "src_2", "src_iter_c"},
    {4, false, "src_3", "attention"},
    {17, true, "dst", "dst_layer"},
    {18, true, "dst_1", "dst_iter"},
    {19, true, "dst_2", "dst_iter_c"},
    {33, false, "weights", "weights_layer"},
    {34, false, "weights_1", "weights_iter"},
    {35, false, "weights_2", "weights_peephole"},
    {36, false, "weights_3", "weights_projection"},
    {41, false, "bias", NULL},
    {42, true, "reduce", NULL},
    {49, true, "mean", NULL},
    {50, true, "variance", NULL},
    {51, false, "scale", NULL},
    {52, false, "shift", NULL},
    {129, true, "diff_src", "diff_src_layer"},
    {130, true, "diff_src_1", "diff_src_iter"},
    {131, true, "diff_src_2", "diff_src_iter_c"},
    {132, true, "diff_src_3", "diff_attention"},
    {145, false, "diff_dst", "diff_dst_layer"},
    {146, false, "diff_dst_1", "diff_dst_iter"},
    {147, false, "diff_dst_2", "diff_dst_iter_c"},
    {161, true, "diff_weights", "diff_weights_layer"},
    {162, true, "diff_weights_1", "diff_weights_iter"},
    {163, true, "diff_weights_2", "diff_weights_peephole"},
    {164, true, "diff_weights_3", "diff_weights_projection"},
    {169, true, "diff_bias", NULL},
    {255, true, "diff_scale", NULL},
    {256, true, "diff_shift", NULL},
    {507, false, "dropout_offset", NULL},
    {508, false, "rounding_seed", NULL},
    {509, true, "dropout_mask", NULL},
    {510, false, "dropout_probability", NULL},
    {511, false, "dropout_seed", NULL},
    {513, false, "output_scales", NULL},
};

/* The bits that turn an argument's number into that of one of its attributes. */
struct numbering {
    int scales, zero_points, depthwise, post_op;
};

static const struct numbering numbering_2 = {1 << 20, 1 << 12, 1 << 13, 1 << 14};
static const struct numbering numbering_3 = {1 << 12, 1 << 13, 1 << 14, 1 << 15};

struct listing {
    const struct primitive *primitive;
    enum direction direction;
    struct shim_op *op;
    int count, scalar_count;
};

static const struct known_argument *find_known(int number) {
    for (size_t i = 0; i < sizeof known_arguments / sizeof *known_arguments; i++) {
        if (known_arguments[i].number == number) {
            return &known_arguments[i];
        }
    }
    return NULL;
}

/* Returns the operand's index in a list, or -1. */
static int name_argument(const struct primitive *primitive, int number, char *name, size_t size) {
    const struct numbering *bits =
        primitive->library->version.major == 2 ? &numbering_2 : &numbering_3;
    const char *suffix = number & bits->scales        ? "_scales"
                         : number & bits->zero_points ? "_zero_points"
                                                      : "";
    const char *prefix = number & bits->depthwise ? "post_op_depthwise_" : "";
    int rest = number & ~(bits->scales | bits->zero_points | bits->depthwise);
    int index = rest / bits->post_op - 1;
    rest %= bits->post_op;
    if (index >= 0) {
        prefix = "post_op_";
        if (rest == ARG_SRC_1) {
            rest = ARG_SRC;
        }
    } else if (rest >= ARG_MULTIPLE_SRC) {
        index = rest - ARG_MULTIPLE_SRC;
        rest = ARG_SRC;
    }
    const struct known_argument *known = find_known(rest);
    if (known) {
        bool rnn = known->rnn_name && primitive_is(primitive, "rnn");
        snprintf(name, size, "%s%s%s", prefix, rnn ? known->rnn_name : known->name, suffix);
    } else {
        snprintf(name, size, "argument_%d", number);
    }
    return index;
}

static bool is_normalization(const struct primitive *primitive) {
    return strstr(primitive->kind, "_normalization") != NULL;
}

/* Callers pass more than a primitive uses, and what it ignores may be uninitialised. */
static bool is_used(const struct primitive *primitive, int number) {
    if (number == ARG_WORKSPACE || number == ARG_SCRATCHPAD) {
        return false;
    }
    if (number >= ARG_FIRST_ATTRIBUTE) {
        return true;
    }
    if (is_normalization(primitive)) {
        bool trains = primitive->propagation == BACKWARD;
        switch (number) {
        case ARG_SCALE:
        case ARG_WEIGHTS:
            return primitive->flags & USE_SCALE;
        case ARG_SHIFT:
            return primitive->flags & USE_SHIFT && primitive->propagation < BACKWARD;
        case ARG_DIFF_SCALE:
        case ARG_DIFF_WEIGHTS:
            return primitive->flags & USE_SCALE && trains;
        case ARG_DIFF_SHIFT:
            return primitive->flags & USE_SHIFT && trains;
        default:
            break;
        }
    }
    const void *layout = NULL;
    primitive->library->call.query(primitive->descriptor, QUERY_ARGUMENT_LAYOUT, number, &layout);
    return layout && onednn_layout_ndims(primitive->library, layout) > 0;
}

static bool is_written(const struct primitive *primitive, int number) {
    const struct known_argument *known = find_known(number);
    if (!known || !known->written) {
        return false;
    }
    if (primitive->propagation >= BACKWARD) {
        return number > ARG_SCRATCHPAD;
    }
    return !((number == ARG_MEAN || number == ARG_VARIANCE) && primitive->flags & USE_GLOBAL_STATS);
}

/* Whether the primitive adds to what an output held before. */
static bool accumulates(const struct primitive *primitive, int number) {
    if (primitive_is(primitive, "rnn")) {
        return number >= ARG_DIFF_WEIGHTS && number <= ARG_DIFF_BIAS &&
               !(primitive->flags & RNN_OVERWRITES_GRADIENTS);
    }
    for (int i = 0; number == ARG_DST && i < primitive->post_op_count; i++) {
        if (strcmp(primitive_post_op_kind(primitive, i), "sum") == 0) {
            return true;
        }
    }
    return false;
}

static void list(struct listing *listing, const struct shim_operand *operand) {
    (listing->direction == READS ? recorder.input : recorder.output)(listing->op, operand);
    listing->count++;
}

/* 2.x may hold a normalization's scale and shift as the two rows of one tensor. */
static void list_rows(struct listing *listing, int number, struct shim_operand operand) {
    struct tensor *tensor = &operand.tensor;
    int64_t row_bytes = tensor_stride(tensor, 0) * dtype_size(tensor->dtype);
    tensor->ndim = 1;
    tensor->shape++;
    tensor->strides = tensor->strides ? tensor->strides + 1 : NULL;
    operand.name = number == ARG_WEIGHTS ? "scale" : "diff_scale";
    list(listing, &operand);
    if (number == ARG_DIFF_WEIGHTS || listing->primitive->propagation < BACKWARD) {
        operand.name = number == ARG_WEIGHTS ? "shift" : "diff_shift";
        tensor->data = tensor->data ? (const char *)tensor->data + row_bytes : NULL;
        list(listing, &operand);
    }
}

/* A capture reads it only once all inputs are listed. */
static void keep_scalar(struct listing *listing, struct onednn_tensor *tensor) {
    if (listing->scalar_count == ONEDNN_MAX_HOST_SCALARS) {
        tensor->operand.unhashed = "one of too many host scalars of a oneDNN primitive";
        return;
    }
    int64_t *kept = &listing->primitive->scalars[listing->scalar_count++];
    *kept = tensor->scalar;
    tensor->operand.tensor.data = kept;
}

static void list_argument(struct listing *listing, const struct onednn_argument *argument) {
    const struct primitive *primitive = listing->primitive;
    int number = argument->number;
    bool written = is_written(primitive, number);
    bool wanted =
        listing->direction == WRITES ? written : !written || accumulates(primitive, number);
    struct onednn_tensor tensor;
    if (!wanted || !is_used(primitive, number) ||
        !onednn_read_memory(primitive->library, argument->memory, &tensor)) {
        return;
    }
    if (is_normalization(primitive) && (number == ARG_WEIGHTS || number == ARG_DIFF_WEIGHTS)) {
        if (tensor.operand.tensor.ndim == 2 && tensor.operand.tensor.shape[0] == 2) {
            list_rows(listing, number, tensor.operand);
        }
        return;
    }
    if (tensor.operand.tensor.data == &tensor.scalar) {
        keep_scalar(listing, &tensor);
    }
    char name[64];
    tensor.operand.index = name_argument(primitive, number, name, sizeof name);
    tensor.operand.name = name;
    list(listing, &tensor.operand);
    if (strstr(name, "_scales") || strstr(name, "_zero_points")) {
        onednn_attach_in_memory_order(listing->op, &tensor.operand);
    }
}

/* 2.x may fix scales and zero points when a primitive is created, where 3.x takes tensors. */
static void list_constant(struct listing *listing, const char *name, enum dtype dtype,
                          int64_t count, const void *values) {
    const uint32_t neutral = dtype == DTYPE_FLOAT32 ? 0x3f800000 : 0;
    const uint32_t given_later = dtype == DTYPE_FLOAT32 ? 0x7fc000d0 : 0x80000000;
    uint32_t first;
    memcpy(&first, values, sizeof first);
    if (first != given_later && (count > 1 || first != neutral)) {
        struct tensor tensor = {.data = values, .dtype = dtype, .ndim = 1, .shape = &count};
        list(listing, &(struct shim_operand){.name = name, .index = -1, .tensor = tensor});
    }
}

static void list_constants_2(struct listing *listing) {
    static const int owners[] = {ARG_SRC, ARG_SRC_1, ARG_WEIGHTS, ARG_DST};
    const struct onednn_functions *call = &listing->primitive->library->call;
    const void *attributes = listing->primitive->attributes;
    int64_t count;
    int mask;
    const void *values;
    char name[64];
    if (call->output_scales_2 &&
        call->output_scales_2(attributes, &count, &mask, &values) == ONEDNN_SUCCESS) {
        list_constant(listing, "output_scales", DTYPE_FLOAT32, count, values);
    }
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        if (call->scales_2 &&
            call->scales_2(attributes, owners[i], &count, &mask, &values) == ONEDNN_SUCCESS) {
            name_argument(listing->primitive, owners[i] | numbering_2.scales, name, sizeof name);
            list_constant(listing, name, DTYPE_FLOAT32, count, values);
        }
        if (call->zero_points_2 &&
            call->zero_points_2(attributes, owners[i], &count, &mask, &values) == ONEDNN_SUCCESS) {
            name_argument(listing->primitive, owners[i] | numbering_2.zero_points, name,
                          sizeof name);
            list_constant(listing, name, DTYPE_INT32, count, values);
        }
    }
}

/* The C++ interface passes arguments in a hash table's order, so they are taken by number. */
static const struct onednn_argument *argument_after(const struct primitive *primitive, int number) {
    const struct onednn_argument *next = NULL;
    for (int i = 0; i < primitive->argument_count; i++) {
        const struct onednn_argument *argument = &primitive->arguments[i];
        if (argument->memory && argument->number > number &&
            (!next || argument->number < next->number)) {
            next = argument;
        }
    }
    return next;
}

int primitive_list_operands(const struct primitive *primitive, enum direction direction,
                            struct shim_op *op) {
    struct listing listing = {.primitive = primitive, .direction = direction, .op = op};
    for (const struct onednn_argument *argument = argument_after(primitive, 0); argument;
         argument = argument_after(primitive, argument->number)) {
        list_argument(&listing, argument);
    }
    if (direction == READS && primitive->library->version.major == 2 && primitive->attributes) {
        list_constants_2(&listing);
    }
    return listing.count;
}
