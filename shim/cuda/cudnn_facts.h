/* What the job has told cuDNN about each backend descriptor. A plan cannot be asked for its
 * tensors, so they are noted as they are set, and passed up: from a tensor to its operation, its
 * graph, an engine, a configuration and the plan. Safe on any thread. */
#ifndef OPSUM_SHIM_CUDA_CUDNN_FACTS_H
#define OPSUM_SHIM_CUDA_CUDNN_FACTS_H

#include "shim/cuda/ops.h"

#include <cudnn_graph.h>

enum fact_kind { FACT_TENSOR, FACT_SETTING, FACT_BUFFER };

struct fact {
    enum fact_kind kind;
    const char *name; /* a setting's; a tensor's role, or NULL if it is unknown */
    int64_t uid;      /* of a tensor, or of the tensor that a buffer is for */
    const void *data; /* a buffer's */
    bool is_output;
    bool is_absent; /* virtual, or passed by value */
    bool is_opaque; /* vectorised, reordered, ragged or of too many dimensions */
    enum dtype dtype;
    int count; /* of `values`, which are a tensor's shape */
    int64_t values[TYPED_MAX_DIMS], strides[TYPED_MAX_DIMS];
};

struct facts {
    int count;
    bool overridden; /* a variant pack brings shapes of its own */
    bool truncated;  /* some, here or further down, did not fit */
    struct fact items[];
};

void facts_note(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute,
                cudnnBackendAttributeType_t type, int64_t count, const void *values);
/* Replaces the facts of `to` with those of `from`. */
void facts_pass(cudnnBackendDescriptor_t from, cudnnBackendDescriptor_t to);
void facts_forget(cudnnBackendDescriptor_t descriptor);
/* The caller frees the copy. NULL if there are none. */
struct facts *facts_copy(cudnnBackendDescriptor_t descriptor);

#endif
