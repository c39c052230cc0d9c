/* The CUDA driver's functions, found at run time so that no CUDA library is linked.
 * Safe on any thread. Only in a build with CUDA. */
#ifndef OPSUM_CORE_CUDA_DRIVER_H
#define OPSUM_CORE_CUDA_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

/* cuda.h turns some of these names into versioned ones, as members and as symbols alike. */
#define CUDA_DRIVER_FUNCTIONS(X)                                                                   \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDriverGetVersion)                                                                          \
    X(cuFuncSetAttribute)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuInit)                                                                                      \
    X(cuLaunchKernel)                                                                              \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemHostGetDevicePointer)                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemcpyDtoH)                                                                                \
    X(cuMemcpyHtoD)                                                                                \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuPointerGetAttribute)                                                                       \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamGetId)                                                                               \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuThreadExchangeStreamCaptureMode)

/* NULL in a driver older than 12.4. */
#define CUDA_DRIVER_OPTIONS(X)                                                                     \
    X(cuFuncGetParamInfo) X(cuKernelGetParamInfo) X(cuStreamGetCaptureInfo)

struct cuda_driver {
#define X(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    CUDA_DRIVER_FUNCTIONS(X)
    CUDA_DRIVER_OPTIONS(X)
#undef X
};

/* Usable once cuda_driver_open has returned true. */
extern struct cuda_driver cuda;

/* False without a driver of CUDA 12 or later. Tries only once, and does not initialise it. */
bool cuda_driver_open(void);
/* Such as "CUDA_ERROR_OUT_OF_MEMORY". Never NULL. */
const char *cuda_error_name(CUresult result);

#endif
