/* One matrix product of cuBLAS or cuBLASLt as an op: D = alpha * A * B + beta * C, with A and B as
 * they are after any transposition. It belongs to the calling thread. */
#ifndef OPSUM_SHIM_CUDA_GEMM_H
#define OPSUM_SHIM_CUDA_GEMM_H

#include "shim/cuda/ops.h"

#include <cublasLt.h>

struct matrix {
    const void *data;
    cudaDataType type;
    int64_t rows, columns, leading, batch_stride; /* as it is stored */
    bool row_major, opaque;
    cublasOperation_t operation;
};

struct gemm {
    const char *name;
    struct matrix a, b, c, d;
    int64_t batches;
    const void *alpha, *beta; /* NULL unless they are on the host */
    cudaDataType scale_type;
    cublasComputeType_t compute_type;
    CUstream stream;
    struct shim_op *op;
    const char *outer; /* the name of the product that this one is inside */
};

enum dtype dtype_of_cuda(cudaDataType type);

/* Hashes A, B and C, and opens `attrs`. False if the op is not recorded; otherwise the caller adds
 * what else it knows, and calls cuda_op_run. */
bool gemm_begin(struct gemm *gemm, struct json *attrs);
void gemm_end(const struct gemm *gemm, cublasStatus_t status);

#endif
