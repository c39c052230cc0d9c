/* What all ops of the CUDA layer share. Safe on any thread. */
#ifndef OPSUM_SHIM_CUDA_OPS_H
#define OPSUM_SHIM_CUDA_OPS_H

#include "core/cuda_driver.h"
#include "shim/layer.h"
#include "shim/support/json.h"

enum { CUDA_ATTRS_BYTES = 2048, TYPED_MAX_DIMS = 8 };

/* A tensor as a library's call describes it. */
struct typed_operand {
    const char *name;
    int index; /* in a list, or -1 */
    const void *data;
    enum dtype dtype;
    int ndim;
    int64_t shape[TYPED_MAX_DIMS], strides[TYPED_MAX_DIMS];
    CUstream stream;
    const char *unhashed;
};

/* Leaves a NOTICE_LOST, and prints the first. */
void cuda_note_loss(const char *message);

bool stream_is_capturing(CUstream stream);
void stream_forget(CUstream stream);

/* As recorder.begin. Work that is captured into a graph does not run now, and is no op. */
struct shim_op *cuda_op_begin(const char *name, uint32_t traits, CUstream stream);
/* As recorder.run. Adds the stream's number to `attrs`, which is an open object, and closes it. */
void cuda_op_run(struct shim_op *op, struct json *attrs, CUstream stream, const char *impl);
/* `add` is recorder.input or recorder.output. What is not device memory is not read: the library
 * may refuse it with a mere error, where a kernel of ours would ruin the context. Keeps errno. */
void cuda_op_add(void (*add)(struct shim_op *, const struct shim_operand *), struct shim_op *op,
                 const struct typed_operand *operand);

#endif
