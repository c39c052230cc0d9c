#include "shim/cuda/gemm.h"

#include "core/element.h"

enum dtype dtype_of_cuda(cudaDataType type) {
    static const struct {
        cudaDataType type;
        enum dtype dtype;
    } types[] = {
        {CUDA_R_16F, DTYPE_FLOAT16},
        {CUDA_R_16BF, DTYPE_BFLOAT16},
        {CUDA_R_32F, DTYPE_FLOAT32},
        {CUDA_R_64F, DTYPE_FLOAT64},
        {CUDA_C_16F, DTYPE_COMPLEX32},
        {CUDA_C_32F, DTYPE_COMPLEX64},
        {CUDA_C_64F, DTYPE_COMPLEX128},
        {CUDA_R_8I, DTYPE_INT8},
        {CUDA_R_8U, DTYPE_UINT8},
        {CUDA_R_32I, DTYPE_INT32},
        {CUDA_R_8F_E4M3, DTYPE_FLOAT8_E4M3FN},
        {CUDA_R_8F_E5M2, DTYPE_FLOAT8_E5M2},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (types[i].type == type) {
            return types[i].dtype;
        }
    }
    return DTYPE_UNKNOWN;
}

static const char *compute_name(cublasComputeType_t type) {
    static const char *const names[] = {
        [CUBLAS_COMPUTE_16F] = "16F",
        [CUBLAS_COMPUTE_16F_PEDANTIC] = "16F_PEDANTIC",
        [CUBLAS_COMPUTE_32F] = "32F",
        [CUBLAS_COMPUTE_32F_PEDANTIC] = "32F_PEDANTIC",
        [CUBLAS_COMPUTE_32F_FAST_16F] = "32F_FAST_16F",
        [CUBLAS_COMPUTE_32F_FAST_16BF] = "32F_FAST_16BF",
        [CUBLAS_COMPUTE_32F_FAST_TF32] = "32F_FAST_TF32",
        [CUBLAS_COMPUTE_64F] = "64F",
        [CUBLAS_COMPUTE_64F_PEDANTIC] = "64F_PEDANTIC",
        [CUBLAS_COMPUTE_32I] = "32I",
        [CUBLAS_COMPUTE_32I_PEDANTIC] = "32I_PEDANTIC",
    };
    return (size_t)type < sizeof names / sizeof *names && names[type] ? names[type] : "other";
}

static struct typed_operand operand_of(const struct gemm *gemm, const char *name,
                                       const struct matrix *matrix) {
    struct typed_operand operand = {.name = name,
                                    .index = -1,
                                    .data = matrix->data,
                                    .dtype = dtype_of_cuda(matrix->type),
                                    .stream = gemm->stream};
    if (gemm->batches != 1) {
        operand.shape[0] = gemm->batches;
        operand.strides[operand.ndim++] = matrix->batch_stride;
    }
    bool is_transposed = matrix->operation != CUBLAS_OP_N;
    int rows = is_transposed ? operand.ndim + 1 : operand.ndim;
    int columns = is_transposed ? operand.ndim : operand.ndim + 1;
    operand.ndim += 2;
    operand.shape[rows] = matrix->rows;
    operand.shape[columns] = matrix->columns;
    operand.strides[rows] = matrix->row_major ? matrix->leading : 1;
    operand.strides[columns] = matrix->row_major ? 1 : matrix->leading;
    operand.unhashed = matrix->opaque ? "its cuBLASLt layout is not a plain strided one" : NULL;
    return operand;
}

static void add_input(const struct gemm *gemm, const char *name, const struct matrix *matrix) {
    struct typed_operand operand = operand_of(gemm, name, matrix);
    cuda_op_add(recorder.input, gemm->op, &operand);
}

/* Returns whether it is known not to be zero. */
static bool write_scale(const struct gemm *gemm, struct json *attrs, const char *key,
                        const void *scale) {
    enum dtype dtype = dtype_of_cuda(gemm->scale_type);
    if (!scale || dtype == DTYPE_UNKNOWN) {
        return false;
    }
    double real = element_load(dtype, scale, 0);
    if (dtype_kind(dtype) != KIND_COMPLEX) {
        json_number(attrs, key, real);
        return real != 0;
    }
    double imaginary = element_load(dtype, scale, 1);
    json_open(attrs, key, '[');
    json_number(attrs, NULL, real);
    json_number(attrs, NULL, imaginary);
    json_close(attrs, ']');
    return real != 0 || imaginary != 0;
}

static const char *operation_name(cublasOperation_t operation) {
    return operation == CUBLAS_OP_N ? "N" : operation == CUBLAS_OP_T ? "T" : "C";
}

/* The name of the innermost product that is open. */
static _Thread_local const char *running;

bool gemm_begin(struct gemm *gemm, struct json *attrs) {
    /* Another preload's wrapper finds the real function with dlsym, and so comes back to ours. */
    if (running == gemm->name) {
        return false;
    }
    gemm->op = cuda_op_begin(gemm->name, 0, gemm->stream);
    if (gemm->op) {
        gemm->outer = running;
        running = gemm->name;
    }
    if (!recorder.recorded(gemm->op)) {
        return false;
    }
    json_open(attrs, NULL, '{');
    json_integer(attrs, "m", gemm->d.rows);
    json_integer(attrs, "n", gemm->d.columns);
    json_integer(attrs, "k", gemm->a.operation == CUBLAS_OP_N ? gemm->a.columns : gemm->a.rows);
    json_integer(attrs, "batches", gemm->batches);
    json_text(attrs, "transa", operation_name(gemm->a.operation));
    json_text(attrs, "transb", operation_name(gemm->b.operation));
    json_text(attrs, "dtype", dtype_name(dtype_of_cuda(gemm->a.type)) ?: "other");
    json_text(attrs, "compute_type", compute_name(gemm->compute_type));
    /* What is multiplied by zero need not be initialised. */
    if (write_scale(gemm, attrs, "alpha", gemm->alpha) || !gemm->alpha) {
        add_input(gemm, "A", &gemm->a);
        add_input(gemm, "B", &gemm->b);
    }
    if (write_scale(gemm, attrs, "beta", gemm->beta)) {
        add_input(gemm, "C", &gemm->c);
    }
    return true;
}

void gemm_end(const struct gemm *gemm, cublasStatus_t status) {
    if (gemm->op) {
        running = gemm->outer;
    }
    if (recorder.recorded(gemm->op) && status == CUBLAS_STATUS_SUCCESS) {
        struct typed_operand operand = operand_of(gemm, "D", &gemm->d);
        cuda_op_add(recorder.output, gemm->op, &operand);
    }
    recorder.end(gemm->op, status == CUBLAS_STATUS_SUCCESS ? 0 : OP_FAILED);
}
