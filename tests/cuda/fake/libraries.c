/* Fakes of the calls of cuBLAS, cuDNN and NCCL that need a GPU. Each sets its whole output to 1.0F
 * on its stream, through the driver, as the real one would launch a kernel. A handle is a stream.
 * cuBLASLt's descriptors need no GPU, and come from the real library. */
#include <cublasLt.h>
#include <cuda.h>
#include <cudnn_graph.h>
#include <nccl.h>
#include <stdbool.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

enum { RANKS = 2, RANK = 1, CHOSEN_ENGINE = 42, ONE = 0x3F800000 };

static int set_ones(void *output, long long count, void *stream) {
    return count > 0 ? (int)cuMemsetD32Async((CUdeviceptr)output, ONE, (size_t)count, stream)
                     : CUBLAS_STATUS_INVALID_VALUE;
}

/* So that a test can tell which copy of this library was called. */
static int products, stream_queries;

int fake_products(void) { return products; }

int fake_stream_queries(void) { return stream_queries; }

cublasStatus_t cublasGetStream_v2(cublasHandle_t handle, cudaStream_t *streamId) {
    stream_queries++;
    *streamId = (cudaStream_t)handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode) {
    *mode = CUBLAS_TF32_TENSOR_OP_MATH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t *mode) {
    *mode = CUBLAS_POINTER_MODE_HOST;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transa,
                              cublasOperation_t transb, int m, int n, int k, const float *alpha,
                              const float *A, int lda, const float *B, int ldb, const float *beta,
                              float *C, int ldc) {
    products++;
    return set_ones(C, A && B ? ldc * n : 0, handle);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B,
                                          cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
    return set_ones(C, strideC * batchCount, handle);
}

/* The size of the output is given as that of the workspace. */
cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    return set_ones(D, (long long)workspaceSizeInBytes / 4, stream);
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *streamId) {
    *streamId = (cudaStream_t)handle;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor) {
    *descriptor = calloc(1, sizeof(void *));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

/* The last buffer is the output. */
cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements) {
    if (attributeName == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) {
        *(void **)descriptor = ((void *const *)arrayOfElements)[elementCount - 1];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements) {
    if (attributeName == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) {
        *(int64_t *)arrayOfElements = CHOSEN_ENGINE;
    }
    *elementCount = 1;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
    CUdeviceptr output = *(CUdeviceptr *)variantPack;
    size_t size = 0;
    while (cuPointerGetAttribute(&(int){0}, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, output + size) ==
           CUDA_SUCCESS) {
        size += 4;
    }
    return set_ones((void *)output, (long long)size / 4, handle);
}

static struct {
    void *output, *stream;
    long long count;
} deferred[8];
static int deferred_count, depth;

ncclResult_t ncclGroupStart(void) {
    depth++;
    return ncclSuccess;
}

static ncclResult_t end_group(void) {
    for (depth--; depth == 0 && deferred_count > 0;) {
        deferred_count--;
        set_ones(deferred[deferred_count].output, deferred[deferred_count].count,
                 deferred[deferred_count].stream);
    }
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) { return end_group(); }

/* Like the real one, it runs the group without `simInfo`, or on a non-blocking communicator. */
ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t *simInfo) {
    if (getenv("FAKE_NCCL_NONBLOCKING")) {
        end_group();
        return ncclInProgress;
    }
    if (simInfo && depth == 1) {
        simInfo->estimatedTime = (float)deferred_count;
        deferred_count = 0;
    }
    return end_group();
}

/* Like the real one, it opens a group of its own. */
static ncclResult_t collect(void *output, size_t count, cudaStream_t stream) {
    ncclGroupStart();
    deferred[deferred_count].output = output;
    deferred[deferred_count].stream = stream;
    deferred[deferred_count++].count = (long long)count;
    return ncclGroupEnd();
}

ncclResult_t ncclCommCount(const ncclComm_t comm, int *count) {
    *count = RANKS;
    return ncclSuccess;
}

ncclResult_t ncclCommUserRank(const ncclComm_t comm, int *rank) {
    *rank = RANK;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
    return collect(recvbuff, count, stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
    return collect(recvbuff, sendcount * RANKS, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
    return collect(recvbuff, count, stream);
}

/* NOLINTEND(misc-unused-parameters) */
