/* What a primitive reads or writes beside its tensors. A capture has it, for the reference, but it
 * gets no digest: kernels that agree on every result may differ in it. */
#include "shim/onednn/primitive.h"

static void attach(struct shim_op *op, enum direction direction, const char *name,
                   const struct tensor *tensor) {
    struct shim_operand operand = {
        .name = name, .index = -1, .tensor = *tensor, .flags = OPERAND_ATTACHED};
    (direction == READS ? recorder.input : recorder.output)(op, &operand);
}

void onednn_attach_in_memory_order(struct shim_op *op, const struct shim_operand *input) {
    const struct tensor *given = &input->tensor;
    if (!input->unhashed && !tensor_is_row_major(given) && tensor_is_dense(given)) {
        int64_t count = tensor_count(given);
        struct tensor flat = {
            .data = given->data, .dtype = given->dtype, .ndim = 1, .shape = &count};
        attach(op, READS, input->name, &flat);
    }
}

/* A caller may describe its workspace as mere bytes. */
static void attach_workspace(const struct primitive *primitive, enum direction direction,
                             struct shim_op *op) {
    const void *memory = primitive_memory(primitive, ARG_WORKSPACE);
    const void *layout = NULL;
    struct onednn_tensor workspace;
    primitive->library->call.query(primitive->descriptor, QUERY_WORKSPACE_LAYOUT, 0, &layout);
    if (memory && layout && onednn_read_memory_as(primitive->library, memory, layout, &workspace) &&
        !workspace.operand.unhashed) {
        attach(op, direction, "workspace", &workspace.operand.tensor);
    }
}

/* Attaches the sums that lie `start` bytes into the weights, and returns where they end. They have
 * the weights' dims, with size 1 outside the mask. */
static int64_t attach_sums(const struct onednn_tensor *weights, const char *name, int mask,
                           int64_t start, struct shim_op *op) {
    const struct tensor *whole = &weights->operand.tensor;
    onednn_dims shape;
    onednn_dims strides;
    int64_t count = 1;
    for (int dim = whole->ndim - 1; dim >= 0; dim--) {
        bool varies = mask >> dim & 1;
        shape[dim] = varies ? whole->shape[dim] : 1;
        strides[dim] = count;
        count *= varies ? weights->padded_dims[dim] : 1;
    }
    int64_t end = start + count * dtype_size(DTYPE_INT32);
    struct tensor sums = {
        .dtype = DTYPE_INT32, .ndim = whole->ndim, .shape = shape, .strides = strides};
    if (end <= weights->bytes) {
        sums.data = (const char *)whole->data + start;
        attach(op, WRITES, name, &sums);
    }
    return end;
}

static void attach_compensation(const struct primitive *primitive, struct shim_op *op) {
    struct onednn_tensor weights;
    if (!onednn_read_memory(primitive->library, primitive_memory(primitive, ARG_DST), &weights) ||
        !weights.extra || !weights.operand.tensor.data) {
        return;
    }
    const struct onednn_extra *extra = weights.extra;
    int64_t start = weights.sums_start;
    if (extra->flags & EXTRA_COMPENSATION) {
        start = attach_sums(&weights, "compensation", extra->compensation_mask, start, op);
    }
    if (extra->flags & EXTRA_ZERO_POINT_COMPENSATION) {
        attach_sums(&weights, "zero_point_compensation", extra->zero_point_compensation_mask, start,
                    op);
    }
}

void primitive_attach(const struct primitive *primitive, enum direction direction,
                      struct shim_op *op) {
    if (!recorder.hashes(op)) {
        return;
    }
    enum direction of_workspace = primitive->propagation >= BACKWARD ? READS : WRITES;
    if (primitive_is(primitive, "pooling") && direction == of_workspace) {
        attach_workspace(primitive, direction, op);
    } else if (primitive_is(primitive, "reorder") && direction == WRITES) {
        attach_compensation(primitive, op);
    }
}
