/* Starts the driver for a program that needs one stream. */
#ifndef OPSUM_TESTS_CUDA_STREAM_H
#define OPSUM_TESTS_CUDA_STREAM_H

#include "tests/cuda/check.h"

#include <cuda.h>

static inline __attribute__((unused)) CUstream open_stream(void) {
    CUcontext context;
    CUstream stream;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxPushCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

#endif
