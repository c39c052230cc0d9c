/* One execution of a primitive, described in the same way for 2.x and 3.x. It borrows from oneDNN,
 * and lives on the executing thread's stack. */
#ifndef OPSUM_SHIM_ONEDNN_PRIMITIVE_H
#define OPSUM_SHIM_ONEDNN_PRIMITIVE_H

#include "shim/layer.h"
#include "shim/onednn/copies.h"
#include "shim/support/json.h"

enum { ONEDNN_MAX_HOST_SCALARS = 16 };

struct primitive {
    const struct onednn *library;
    const void *descriptor;
    const void *attributes; /* NULL if they cannot be reached */
    const void *post_ops;   /* likewise */
    int post_op_count;
    char kind[32];   /* 3.x's name */
    char kind_2[32]; /* the library's own, which tells 2.x's descriptors apart */
    int propagation; /* 0 for kinds that have no direction */
    unsigned flags;
    const struct onednn_argument *arguments;
    int argument_count;
    int64_t *scalars; /* room for the values of its host scalars */
};

/* A memory object as a tensor, with what the tensor points to. */
struct onednn_tensor {
    struct shim_operand operand;
    struct tensor_blocks blocks;
    int64_t scalar;
    bool compensated; /* int8 weights with sums after them, and perhaps halved */
    /* Of such weights, unless the sums are of an unknown kind, or cannot be found. */
    const struct onednn_extra *extra;
    const int64_t *padded_dims;
    int64_t sums_start, bytes; /* 2.x may have spare bytes after the sums */
};

enum direction { READS, WRITES };

/* primitive.c */
/* Fills in all else from the library and the descriptor. False if it has no kind. */
bool primitive_describe(struct primitive *primitive);
/* 3.x's dnnl_primitive_desc_query, on either version. */
bool primitive_query(const struct primitive *primitive, enum onednn_query query, void *result);
bool primitive_is(const struct primitive *primitive, const char *kind);
/* The memory passed as argument `number`, or NULL. */
const void *primitive_memory(const struct primitive *primitive, int number);
const char *primitive_post_op_kind(const struct primitive *primitive, int index);

/* memory.c */
enum dtype onednn_dtype(int data_type);
/* 0 for the layout of an argument that a primitive does not use. */
int onednn_layout_ndims(const struct onednn *library, const void *layout);
/* False for an empty memory object. */
bool onednn_read_memory(const struct onednn *library, const void *memory,
                        struct onednn_tensor *tensor);
/* The same, for memory that a primitive reads in this layout, whatever its own. */
bool onednn_read_memory_as(const struct onednn *library, const void *memory, const void *handle,
                           struct onednn_tensor *tensor);

/* attached.c: gives the recorder what a check needs beside the inputs, or the outputs. */
void primitive_attach(const struct primitive *primitive, enum direction direction,
                      struct shim_op *op);
/* For an input whose strides kernels ignore, as those of scales. */
void onednn_attach_in_memory_order(struct shim_op *op, const struct shim_operand *input);

/* operands.c: gives the recorder every input or every output. Returns how many. */
int primitive_list_operands(const struct primitive *primitive, enum direction direction,
                            struct shim_op *op);

/* attrs.c */
void primitive_write_attrs(const struct primitive *primitive, struct json *json);

/* quantisation.c: adds members to the open object. */
void primitive_write_quantisation(const struct primitive *primitive, struct json *json);

#endif
