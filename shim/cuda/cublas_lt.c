/* Stands between the job and cublasLtMatmul. */
#include "shim/cuda/gemm.h"
#include "shim/cuda/interpose.h"

#include <stdio.h>

struct getters {
    __typeof__(cublasLtMatmulDescGetAttribute) *product;
    __typeof__(cublasLtMatrixLayoutGetAttribute) *layout;
    __typeof__(cublasLtMatmulAlgoConfigGetAttribute) *algorithm;
};

/* An attribute of the type that cublasLt.h gives it, or 0 if this version has none. */
#define ATTRIBUTE(getter, object, name, type)                                                      \
    __extension__({                                                                                \
        __typeof__(type) value = 0;                                                                \
        size_t written;                                                                            \
        (getter)(object, name, &value, sizeof(type), &written);                                    \
        value;                                                                                     \
    })

static void read_layout(const struct getters *get, cublasLtMatrixLayout_t layout,
                        struct matrix *matrix) {
#define LAYOUT(name, type) ATTRIBUTE(get->layout, layout, CUBLASLT_MATRIX_LAYOUT_##name, type)
    /* Newer than the oldest header that opsum builds with. Unless 0, it means pointer arrays. */
    const cublasLtMatrixLayoutAttribute_t batch_mode = (cublasLtMatrixLayoutAttribute_t)8;
    int32_t order = LAYOUT(ORDER, int32_t);
    matrix->type = (cudaDataType)LAYOUT(TYPE, uint32_t);
    matrix->rows = (int64_t)LAYOUT(ROWS, uint64_t);
    matrix->columns = (int64_t)LAYOUT(COLS, uint64_t);
    matrix->leading = LAYOUT(LD, int64_t);
    matrix->batch_stride = LAYOUT(STRIDED_BATCH_OFFSET, int64_t);
    matrix->row_major = order == CUBLASLT_ORDER_ROW;
    matrix->opaque = order > CUBLASLT_ORDER_ROW || LAYOUT(PLANE_OFFSET, int64_t) != 0 ||
                     ATTRIBUTE(get->layout, layout, batch_mode, uint32_t) != 0;
#undef LAYOUT
}

#define PRODUCT(name, type) ATTRIBUTE(get->product, product, CUBLASLT_MATMUL_DESC_##name, type)

static void add_bias(const struct getters *get, cublasLtMatmulDesc_t product,
                     const struct gemm *gemm) {
    int32_t type = PRODUCT(BIAS_DATA_TYPE, int32_t);
    enum dtype dtype = dtype_of_cuda(type < 0 ? gemm->d.type : (cudaDataType)type);
    /* With 8-bit inputs, the default type follows other rules. */
    bool is_known = type >= 0 || dtype_size(dtype_of_cuda(gemm->a.type)) > 1;
    struct typed_operand bias = {.name = "bias",
                                 .index = -1,
                                 .data = PRODUCT(BIAS_POINTER, void *),
                                 .dtype = is_known ? dtype : DTYPE_UNKNOWN,
                                 .ndim = 1,
                                 .shape = {gemm->d.rows},
                                 .strides = {1},
                                 .stream = gemm->stream};
    cuda_op_add(recorder.input, gemm->op, &bias);
}

static void name_algorithm(const struct getters *get, const cublasLtMatmulAlgo_t *algorithm,
                           char *text, size_t size) {
#define CONFIG(name) ATTRIBUTE(get->algorithm, algorithm, CUBLASLT_ALGO_CONFIG_##name, int32_t)
    int32_t id = CONFIG(ID), tile = CONFIG(TILE_ID), stages = CONFIG(STAGES_ID);
    int32_t splits = CONFIG(SPLITK_NUM), reduction = CONFIG(REDUCTION_SCHEME);
    snprintf(text, size, "algorithm %d, tile %d, stages %d, split-k %d, reduction %d", id, tile,
             stages, splits, reduction);
#undef CONFIG
}

static void read_product(const struct getters *get, cublasLtMatmulDesc_t product,
                         struct gemm *gemm) {
    int32_t pointer_mode = PRODUCT(POINTER_MODE, int32_t);
    gemm->a.operation = (cublasOperation_t)PRODUCT(TRANSA, int32_t);
    gemm->b.operation = (cublasOperation_t)PRODUCT(TRANSB, int32_t);
    gemm->scale_type = (cudaDataType)PRODUCT(SCALE_TYPE, int32_t);
    gemm->compute_type = (cublasComputeType_t)PRODUCT(COMPUTE_TYPE, int32_t);
    if (pointer_mode != CUBLASLT_POINTER_MODE_HOST) {
        gemm->alpha = NULL;
        if (pointer_mode != CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST) {
            gemm->beta = NULL;
        }
    }
}

static __attribute__((noinline)) void begin(struct gemm *gemm, const void *real,
                                            cublasLtMatmulDesc_t product,
                                            const cublasLtMatrixLayout_t layouts[4],
                                            const cublasLtMatmulAlgo_t *algorithm) {
    const struct getters *get =
        &(struct getters){REAL_FROM(cublasLtMatmulDescGetAttribute, real),
                          REAL_FROM(cublasLtMatrixLayoutGetAttribute, real),
                          REAL_FROM(cublasLtMatmulAlgoConfigGetAttribute, real)};
    if (!get->product || !get->layout || !get->algorithm) {
        return;
    }
    struct matrix *matrices[] = {&gemm->a, &gemm->b, &gemm->c, &gemm->d};
    for (int i = 0; i < 4; i++) {
        read_layout(get, layouts[i], matrices[i]);
    }
    gemm->batches = ATTRIBUTE(get->layout, layouts[3], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t);
    read_product(get, product, gemm);
    char text[CUDA_ATTRS_BYTES], name[128] = "heuristic";
    struct json attrs = {text, sizeof text, 0};
    if (!gemm_begin(gemm, &attrs)) {
        return;
    }
    uint32_t epilogue = PRODUCT(EPILOGUE, uint32_t);
    json_integer(&attrs, "epilogue", epilogue);
    if (epilogue & CUBLASLT_EPILOGUE_BIAS) {
        add_bias(get, product, gemm);
    }
    if (algorithm) {
        name_algorithm(get, algorithm, name, sizeof name);
    }
    cuda_op_run(gemm->op, &attrs, gemm->stream, name);
}

EXPORTED cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle,
                                       cublasLtMatmulDesc_t computeDesc, const void *alpha,
                                       const void *A, cublasLtMatrixLayout_t Adesc, const void *B,
                                       cublasLtMatrixLayout_t Bdesc, const void *beta,
                                       const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                                       cublasLtMatrixLayout_t Ddesc,
                                       const cublasLtMatmulAlgo_t *algo, void *workspace,
                                       size_t workspaceSizeInBytes, cudaStream_t stream) {
    __typeof__(cublasLtMatmul) *real = REAL(cublasLtMatmul);
    if (!real) {
        return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    struct gemm gemm = {.name = "cublasLtMatmul",
                        .a.data = A,
                        .b.data = B,
                        .c.data = C,
                        .d.data = D,
                        .alpha = alpha,
                        .beta = beta,
                        .stream = stream};
    if (computeDesc && Adesc && Bdesc && Ddesc && recorder.active()) {
        begin(&gemm, (const void *)real, computeDesc,
              (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc ? Cdesc : Ddesc, Ddesc}, algo);
    }
    cublasStatus_t status = real(lightHandle, computeDesc, alpha, A, Adesc, B, Bdesc, beta, C,
                                 Cdesc, D, Ddesc, algo, workspace, workspaceSizeInBytes, stream);
    gemm_end(&gemm, status);
    return status;
}
