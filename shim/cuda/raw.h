/* An op that the driver itself runs, a launch, a copy or a set, whose operands are bare ranges of
 * the job's allocations. It belongs to the calling thread, from entering to leaving the driver. */
#ifndef OPSUM_SHIM_CUDA_RAW_H
#define OPSUM_SHIM_CUDA_RAW_H

#include "shim/cuda/allocations.h"
#include "shim/cuda/attach.h"
#include "shim/cuda/ops.h"

enum { RAW_MAX_OPERANDS = 64 };

struct raw_operand {
    char name[24];
    const char *coverage; /* becomes its layout */
    CUdeviceptr address;
    int64_t serial; /* of its allocation, or 0 in host memory */
    enum dtype dtype;
    int ndim;
    int64_t shape[3], strides[3];
    bool reads, writes;
    bool is_exact;      /* the op touches all of it, and nothing else there */
    bool is_frameworks; /* so a traced op will hash what it reads there */
    bool is_padded;     /* see allocation_is_padded */
};

struct raw_op {
    struct shim_op *op; /* NULL for work that is being captured into a graph */
    CUstream stream;
    bool outermost;
    bool needs_operands; /* not if it is only listed under an op, which tells what was written */
    bool blocks;         /* the job takes the call to be over when it returns */
    int count;
    struct raw_operand operands[RAW_MAX_OPERANDS];
};

/* NULL if the call is no op. Otherwise the allocations are held until raw_run. */
struct raw_op *raw_begin(struct driver_call *call, const char *name, uint32_t traits,
                         CUstream stream);
/* While they are held: the op may write there. */
void raw_note_write(const struct raw_op *raw, struct allocation *allocation);
/* Hashes the inputs. `attrs` is an open object. */
void raw_run(struct driver_call *call, struct json *attrs, const char *impl);
/* A hook's `leave`: hashes the outputs, and frees the op. */
void raw_end(struct driver_call *call);

#endif
