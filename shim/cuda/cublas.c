/* Stands between the job and cuBLAS's matrix products. */
#include "shim/cuda/gemm.h"
#include "shim/cuda/interpose.h"

#include <stdio.h>

struct arguments {
    cublasHandle_t handle;
    cublasOperation_t transa, transb;
    int m, n, k;
    const void *alpha, *beta;
    struct matrix a, b, c;
    int batches;
    cublasComputeType_t compute_type;
    cublasGemmAlgo_t algorithm;
};

static cudaDataType scale_type_of(cublasComputeType_t compute_type, cudaDataType result_type) {
    bool is_complex = dtype_kind(dtype_of_cuda(result_type)) == KIND_COMPLEX;
    if (compute_type == CUBLAS_COMPUTE_16F || compute_type == CUBLAS_COMPUTE_16F_PEDANTIC) {
        return CUDA_R_16F;
    }
    if (result_type == CUDA_R_32I || result_type == CUDA_R_64F || result_type == CUDA_C_64F) {
        return result_type;
    }
    return is_complex ? CUDA_C_32F : CUDA_R_32F;
}

static struct matrix shaped(struct matrix matrix, cublasOperation_t operation, int rows,
                            int columns) {
    matrix.operation = operation;
    matrix.rows = operation == CUBLAS_OP_N ? rows : columns;
    matrix.columns = operation == CUBLAS_OP_N ? columns : rows;
    return matrix;
}

static void write_math_mode(struct json *attrs, unsigned mode) {
    static const char *const names[] = {"DEFAULT", "TENSOR_OP", "PEDANTIC", "TF32_TENSOR_OP"};
    unsigned kind = mode & ~(unsigned)CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    json_text(attrs, "math_mode", kind < sizeof names / sizeof *names ? names[kind] : "other");
    if (kind != mode) {
        json_true(attrs, "full_precision_reduction");
    }
}

/* Apart, so that its buffer is not on the stack while cuBLAS runs. */
static __attribute__((noinline)) void begin(struct gemm *gemm, const void *real,
                                            const struct arguments *call) {
    __typeof__(cublasGetStream_v2) *get_stream = REAL_FROM(cublasGetStream_v2, real);
    __typeof__(cublasGetMathMode) *get_math_mode = REAL_FROM(cublasGetMathMode, real);
    __typeof__(cublasGetPointerMode_v2) *get_pointer_mode =
        REAL_FROM(cublasGetPointerMode_v2, real);
    cublasMath_t math_mode;
    cublasPointerMode_t pointer_mode;
    if (!get_stream || !get_math_mode || !get_pointer_mode ||
        get_stream(call->handle, &gemm->stream) || get_math_mode(call->handle, &math_mode) ||
        get_pointer_mode(call->handle, &pointer_mode)) {
        return;
    }
    gemm->a = shaped(call->a, call->transa, call->m, call->k);
    gemm->b = shaped(call->b, call->transb, call->k, call->n);
    gemm->c = gemm->d = shaped(call->c, CUBLAS_OP_N, call->m, call->n);
    gemm->batches = call->batches;
    gemm->alpha = pointer_mode == CUBLAS_POINTER_MODE_HOST ? call->alpha : NULL;
    gemm->beta = pointer_mode == CUBLAS_POINTER_MODE_HOST ? call->beta : NULL;
    gemm->compute_type = call->compute_type;
    gemm->scale_type = scale_type_of(call->compute_type, call->c.type);
    char text[CUDA_ATTRS_BYTES], algorithm[32];
    struct json attrs = {text, sizeof text, 0};
    if (gemm_begin(gemm, &attrs)) {
        write_math_mode(&attrs, math_mode);
        snprintf(algorithm, sizeof algorithm, "algorithm %d", call->algorithm);
        cuda_op_run(gemm->op, &attrs, gemm->stream, algorithm);
    }
}

#define MATRIX(pointer, element_type, ld, stride)                                                  \
    { .data = (pointer), .type = (element_type), .leading = (ld), .batch_stride = (stride) }

/* The body of a wrapper. `passed` is its arguments; the rest ends a struct arguments. */
#define TRACE(function, label, passed, ...)                                                        \
    __typeof__(function) *real = REAL(function);                                                   \
    if (!real) {                                                                                   \
        return CUBLAS_STATUS_NOT_INITIALIZED;                                                      \
    }                                                                                              \
    struct gemm gemm = {.name = (label)};                                                          \
    if (handle && recorder.active()) {                                                             \
        begin(&gemm, (const void *)real,                                                           \
              &(struct arguments){handle, transa, transb, m, n, k, alpha, beta, __VA_ARGS__});     \
    }                                                                                              \
    cublasStatus_t status = real passed;                                                           \
    gemm_end(&gemm, status);                                                                       \
    return status

#define LEADING_PARAMETERS                                                                         \
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k
#define LEADING_ARGUMENTS handle, transa, transb, m, n, k

EXPORTED cublasStatus_t cublasGemmEx(LEADING_PARAMETERS, const void *alpha, const void *A,
                                     cudaDataType Atype, int lda, const void *B, cudaDataType Btype,
                                     int ldb, const void *beta, void *C, cudaDataType Ctype,
                                     int ldc, cublasComputeType_t computeType,
                                     cublasGemmAlgo_t algo) {
    TRACE(cublasGemmEx, "cublasGemmEx",
          (LEADING_ARGUMENTS, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc, computeType,
           algo),
          MATRIX(A, Atype, lda, 0), MATRIX(B, Btype, ldb, 0), MATRIX(C, Ctype, ldc, 0), 1,
          computeType, algo);
}

EXPORTED cublasStatus_t cublasGemmStridedBatchedEx(
    LEADING_PARAMETERS, const void *alpha, const void *A, cudaDataType Atype, int lda,
    long long strideA, const void *B, cudaDataType Btype, int ldb, long long strideB,
    const void *beta, void *C, cudaDataType Ctype, int ldc, long long strideC, int batchCount,
    cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
    TRACE(cublasGemmStridedBatchedEx, "cublasGemmStridedBatchedEx",
          (LEADING_ARGUMENTS, alpha, A, Atype, lda, strideA, B, Btype, ldb, strideB, beta, C, Ctype,
           ldc, strideC, batchCount, computeType, algo),
          MATRIX(A, Atype, lda, strideA), MATRIX(B, Btype, ldb, strideB),
          MATRIX(C, Ctype, ldc, strideC), batchCount, computeType, algo);
}

EXPORTED cublasStatus_t cublasSgemmEx(LEADING_PARAMETERS, const float *alpha, const void *A,
                                      cudaDataType Atype, int lda, const void *B,
                                      cudaDataType Btype, int ldb, const float *beta, void *C,
                                      cudaDataType Ctype, int ldc) {
    TRACE(cublasSgemmEx, "cublasSgemmEx",
          (LEADING_ARGUMENTS, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc),
          MATRIX(A, Atype, lda, 0), MATRIX(B, Btype, ldb, 0), MATRIX(C, Ctype, ldc, 0), 1,
          CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `element` is a type */
#define TYPED_GEMMS(single, batched, element, type, compute_type)                                  \
    EXPORTED cublasStatus_t single(LEADING_PARAMETERS, const element *alpha, const element *A,     \
                                   int lda, const element *B, int ldb, const element *beta,        \
                                   element *C, int ldc) {                                          \
        TRACE(single, #single, (LEADING_ARGUMENTS, alpha, A, lda, B, ldb, beta, C, ldc),           \
              MATRIX(A, type, lda, 0), MATRIX(B, type, ldb, 0), MATRIX(C, type, ldc, 0), 1,        \
              compute_type, CUBLAS_GEMM_DEFAULT);                                                  \
    }                                                                                              \
    EXPORTED cublasStatus_t batched(LEADING_PARAMETERS, const element *alpha, const element *A,    \
                                    int lda, long long strideA, const element *B, int ldb,         \
                                    long long strideB, const element *beta, element *C, int ldc,   \
                                    long long strideC, int batchCount) {                           \
        TRACE(batched, #batched,                                                                   \
              (LEADING_ARGUMENTS, alpha, A, lda, strideA, B, ldb, strideB, beta, C, ldc, strideC,  \
               batchCount),                                                                        \
              MATRIX(A, type, lda, strideA), MATRIX(B, type, ldb, strideB),                        \
              MATRIX(C, type, ldc, strideC), batchCount, compute_type, CUBLAS_GEMM_DEFAULT);       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

TYPED_GEMMS(cublasHgemm, cublasHgemmStridedBatched, uint16_t, CUDA_R_16F, CUBLAS_COMPUTE_16F)
TYPED_GEMMS(cublasSgemm_v2, cublasSgemmStridedBatched, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
TYPED_GEMMS(cublasDgemm_v2, cublasDgemmStridedBatched, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
TYPED_GEMMS(cublasCgemm_v2, cublasCgemmStridedBatched, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
TYPED_GEMMS(cublasZgemm_v2, cublasZgemmStridedBatched, cuDoubleComplex, CUDA_C_64F,
            CUBLAS_COMPUTE_64F)
