#include "shim/cuda/cudnn_facts.h"

#include "shim/support/table.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FACTS = 512 };

struct meaning {
    const char *name;
    cudnnBackendAttributeName_t attribute;
    bool is_output;
};

#define IN(attribute, name)                                                                        \
    { name, CUDNN_ATTR_OPERATION_##attribute, false }
#define OUT(attribute, name)                                                                       \
    { name, CUDNN_ATTR_OPERATION_##attribute, true }
#define SETTING(attribute, name)                                                                   \
    { name, CUDNN_ATTR_##attribute, false }

static const struct meaning meanings[] = {
    IN(CONVOLUTION_FORWARD_X, "x"),
    IN(CONVOLUTION_FORWARD_W, "w"),
    OUT(CONVOLUTION_FORWARD_Y, "y"),
    IN(CONVOLUTION_BWD_DATA_DY, "dy"),
    IN(CONVOLUTION_BWD_DATA_W, "w"),
    OUT(CONVOLUTION_BWD_DATA_DX, "dx"),
    IN(CONVOLUTION_BWD_FILTER_X, "x"),
    IN(CONVOLUTION_BWD_FILTER_DY, "dy"),
    OUT(CONVOLUTION_BWD_FILTER_DW, "dw"),
    IN(MATMUL_ADESC, "a"),
    IN(MATMUL_BDESC, "b"),
    OUT(MATMUL_CDESC, "c"),
    IN(POINTWISE_XDESC, "x"),
    IN(POINTWISE_BDESC, "b"),
    IN(POINTWISE_TDESC, "t"),
    OUT(POINTWISE_YDESC, "y"),
    IN(POINTWISE_DYDESC, "dy"),
    OUT(POINTWISE_DXDESC, "dx"),
    IN(REDUCTION_XDESC, "x"),
    OUT(REDUCTION_YDESC, "y"),
    IN(RESHAPE_XDESC, "x"),
    OUT(RESHAPE_YDESC, "y"),
    IN(RESAMPLE_FWD_XDESC, "x"),
    OUT(RESAMPLE_FWD_YDESC, "y"),
    IN(RESAMPLE_BWD_DYDESC, "dy"),
    OUT(RESAMPLE_BWD_DXDESC, "dx"),
    IN(NORM_FWD_XDESC, "x"),
    IN(NORM_FWD_SCALE_DESC, "scale"),
    IN(NORM_FWD_BIAS_DESC, "bias"),
    OUT(NORM_FWD_YDESC, "y"),
    IN(NORM_BWD_XDESC, "x"),
    IN(NORM_BWD_DYDESC, "dy"),
    IN(NORM_BWD_SCALE_DESC, "scale"),
    OUT(NORM_BWD_DXDESC, "dx"),
    OUT(NORM_BWD_DSCALE_DESC, "dscale"),
    OUT(NORM_BWD_DBIAS_DESC, "dbias"),
    SETTING(CONVOLUTION_COMP_TYPE, "compute_type"),
    SETTING(MATMUL_COMP_TYPE, "compute_type"),
    SETTING(CONVOLUTION_FILTER_STRIDES, "strides"),
    SETTING(CONVOLUTION_DILATIONS, "dilations"),
    SETTING(CONVOLUTION_PRE_PADDINGS, "pre_paddings"),
    SETTING(CONVOLUTION_POST_PADDINGS, "post_paddings"),
    SETTING(POINTWISE_MODE, "pointwise_mode"),
    SETTING(ENGINE_GLOBAL_INDEX, "engine"),
    {0},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table known;

static const struct meaning *meaning_of(cudnnBackendAttributeName_t attribute) {
    const struct meaning *meaning = meanings;
    while (meaning->name && meaning->attribute != attribute) {
        meaning++;
    }
    return meaning;
}

static enum dtype dtype_of(cudnnDataType_t type) {
    static const struct {
        cudnnDataType_t type;
        enum dtype dtype;
    } types[] = {
        {CUDNN_DATA_FLOAT, DTYPE_FLOAT32},
        {CUDNN_DATA_DOUBLE, DTYPE_FLOAT64},
        {CUDNN_DATA_HALF, DTYPE_FLOAT16},
        {CUDNN_DATA_BFLOAT16, DTYPE_BFLOAT16},
        {CUDNN_DATA_INT8, DTYPE_INT8},
        {CUDNN_DATA_UINT8, DTYPE_UINT8},
        {CUDNN_DATA_INT32, DTYPE_INT32},
        {CUDNN_DATA_INT64, DTYPE_INT64},
        {CUDNN_DATA_FP8_E4M3, DTYPE_FLOAT8_E4M3FN},
        {CUDNN_DATA_FP8_E5M2, DTYPE_FLOAT8_E5M2},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (types[i].type == type) {
            return types[i].dtype;
        }
    }
    return DTYPE_UNKNOWN;
}

static uint64_t key_of(cudnnBackendDescriptor_t descriptor) {
    return hash_bytes(0, &descriptor, sizeof descriptor);
}

static size_t size_of(int count) {
    return sizeof(struct facts) + (size_t)count * sizeof(struct fact);
}

static struct facts *facts_of(cudnnBackendDescriptor_t descriptor) {
    const struct table_entry *entry = table_find(&known, key_of(descriptor));
    return entry ? entry->pointer : NULL;
}

/* Fact number `index`, with zeroed ones added up to it. NULL when there is no room. */
static struct fact *fact_at(cudnnBackendDescriptor_t descriptor, int64_t index) {
    struct table_entry *entry = index < MAX_FACTS ? table_get(&known, key_of(descriptor)) : NULL;
    if (!entry) {
        return NULL;
    }
    struct facts *facts = entry->pointer;
    size_t old_size = facts ? size_of(facts->count) : 0, size = size_of((int)index + 1);
    if (!facts || size > old_size) {
        facts = realloc(facts, size);
        if (!facts) {
            return NULL;
        }
        memset((char *)facts + old_size, 0, size - old_size);
        facts->count = (int)index + 1;
        entry->pointer = facts;
    }
    return &facts->items[index];
}

static struct fact *add_fact(cudnnBackendDescriptor_t descriptor) {
    struct facts *facts = facts_of(descriptor);
    struct fact *fact = fact_at(descriptor, facts ? facts->count : 0);
    if (!fact && facts) {
        facts->truncated = true;
    }
    return fact;
}

static void inherit(cudnnBackendDescriptor_t parent, cudnnBackendDescriptor_t child,
                    const struct meaning *role) {
    const struct facts *facts = parent != child ? facts_of(child) : NULL;
    for (int i = 0; facts && i < facts->count; i++) {
        struct fact *fact = add_fact(parent);
        if (fact) {
            *fact = facts->items[i];
            if (role->name) {
                fact->name = role->name;
            }
            if (role->is_output) {
                fact->is_output = true;
            }
            if (facts->truncated) {
                facts_of(parent)->truncated = true;
            }
        }
    }
}

static void copy_values(struct fact *fact, int64_t *to, int64_t count, const void *values) {
    if (count > TYPED_MAX_DIMS) {
        fact->is_opaque = true;
    }
    fact->count = count > TYPED_MAX_DIMS ? 0 : (int)count;
    memcpy(to, values, (size_t)fact->count * sizeof *to);
}

static void note_tensor(struct fact *tensor, cudnnBackendAttributeName_t attribute, int64_t count,
                        const void *values) {
    switch (attribute) {
    case CUDNN_ATTR_TENSOR_DATA_TYPE:
        tensor->dtype = dtype_of(*(const cudnnDataType_t *)values);
        break;
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
        copy_values(tensor, tensor->values, count, values);
        break;
    case CUDNN_ATTR_TENSOR_STRIDES:
        copy_values(tensor, tensor->strides, count, values);
        break;
    case CUDNN_ATTR_TENSOR_UNIQUE_ID:
        tensor->uid = *(const int64_t *)values;
        break;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL:
    case CUDNN_ATTR_TENSOR_IS_BY_VALUE:
        if (*(const uint8_t *)values != 0) {
            tensor->is_absent = true;
        }
        break;
    case CUDNN_ATTR_TENSOR_VECTOR_COUNT:
        if (*(const int64_t *)values > 1) {
            tensor->is_opaque = true;
        }
        break;
    case CUDNN_ATTR_TENSOR_REORDERING_MODE:
        if (*(const cudnnBackendTensorReordering_t *)values != CUDNN_TENSOR_REORDERING_NONE) {
            tensor->is_opaque = true;
        }
        break;
    case CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC:
        tensor->is_opaque = true;
        break;
    default:
        break;
    }
}

static void note_buffers(cudnnBackendDescriptor_t pack, cudnnBackendAttributeName_t attribute,
                         int64_t count, const void *values) {
    for (int64_t i = 0; i < count; i++) {
        struct fact *buffer = fact_at(pack, i);
        if (buffer && attribute == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) {
            buffer->kind = FACT_BUFFER;
            buffer->uid = ((const int64_t *)values)[i];
        } else if (buffer) {
            buffer->data = ((const void *const *)values)[i];
        }
    }
}

static void note_setting(struct fact *setting, const char *name, cudnnBackendAttributeType_t type,
                         int64_t count, const void *values) {
    *setting =
        (struct fact){.kind = FACT_SETTING, .name = name, .dtype = DTYPE_UNKNOWN, .count = 1};
    if (type == CUDNN_TYPE_INT64) {
        copy_values(setting, setting->values, count, values);
    } else if (type == CUDNN_TYPE_DATA_TYPE) {
        setting->dtype = dtype_of(*(const cudnnDataType_t *)values);
    } else {
        setting->values[0] = *(const int *)values;
    }
}

/* Attributes are numbered by hundreds, for each kind of descriptor. */
static bool is_of_kind(cudnnBackendAttributeName_t attribute, cudnnBackendAttributeName_t sibling) {
    return attribute / 100 == sibling / 100;
}

void facts_note(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute,
                cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    const struct meaning *meaning = meaning_of(attribute);
    struct fact *fact;
    pthread_mutex_lock(&lock);
    if (is_of_kind(attribute, CUDNN_ATTR_TENSOR_DATA_TYPE)) {
        fact = fact_at(descriptor, 0);
        if (fact) {
            note_tensor(fact, attribute, count, values);
        }
    } else if (attribute == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS ||
               attribute == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) {
        note_buffers(descriptor, attribute, count, values);
    } else if (is_of_kind(attribute, CUDNN_ATTR_VARIANT_PACK_WORKSPACE)) {
        if (attribute > CUDNN_ATTR_VARIANT_PACK_WORKSPACE && fact_at(descriptor, 0)) {
            facts_of(descriptor)->overridden = true;
        }
    } else if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        for (int64_t i = 0; i < count; i++) {
            inherit(descriptor, ((const cudnnBackendDescriptor_t *)values)[i], meaning);
        }
    } else if (meaning->name) {
        fact = add_fact(descriptor);
        if (fact) {
            note_setting(fact, meaning->name, type, count, values);
        }
    }
    pthread_mutex_unlock(&lock);
}

void facts_forget(cudnnBackendDescriptor_t descriptor) {
    pthread_mutex_lock(&lock);
    struct table_entry *entry = table_find(&known, key_of(descriptor));
    if (entry) {
        free(entry->pointer);
        entry->pointer = NULL;
    }
    pthread_mutex_unlock(&lock);
}

void facts_pass(cudnnBackendDescriptor_t from, cudnnBackendDescriptor_t to) {
    facts_forget(to);
    pthread_mutex_lock(&lock);
    inherit(to, from, &(struct meaning){0});
    pthread_mutex_unlock(&lock);
}

struct facts *facts_copy(cudnnBackendDescriptor_t descriptor) {
    pthread_mutex_lock(&lock);
    const struct facts *facts = facts_of(descriptor);
    struct facts *copy = facts ? malloc(size_of(facts->count)) : NULL;
    if (copy) {
        memcpy(copy, facts, size_of(facts->count));
    }
    pthread_mutex_unlock(&lock);
    return copy;
}
