/* A program on the static CUDA runtime and cuBLAS. It needs a real GPU. */
#include "tests/cuda/check.h"
#include "tests/cuda/job_kernels.cu"

#include <cstring>
#include <cublas_v2.h>
#include <vector>

enum { SIDE = 256, COUNT = SIDE * SIDE, THREADS = 256, ROUNDS = 4, FAULTY_ROUND = 2 };

int main(int argc, char **argv) {
    answer_help(argc, argv, "[--fault]");
    bool fault = argc > 1 && std::strcmp(argv[1], "--fault") == 0;
    std::vector<float> values(COUNT);
    for (int i = 0; i < COUNT; i++) {
        values[i] = (float)(i % 97) / 97;
    }
    const size_t size = COUNT * sizeof(float);
    float *inputs, *scaled, *product, *totals;
    for (float **buffer : {&inputs, &scaled, &product, &totals}) {
        CHECK(cudaMalloc(buffer, size));
    }
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    CHECK(cudaMemcpy(inputs, values.data(), size, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(totals, 0, size));
    for (int round = 0; round < ROUNDS; round++) {
        const float one = 1, zero = 0;
        demo::scale<<<COUNT / THREADS, THREADS>>>(scaled, inputs, (float)round + 0.5F, COUNT);
        CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, SIDE, SIDE, SIDE, &one, inputs, SIDE,
                          scaled, SIDE, &zero, product, SIDE));
        accumulate<<<COUNT / THREADS, THREADS>>>(
            {totals, product, COUNT, fault && round == FAULTY_ROUND ? 777 : -1});
        CHECK(cudaGetLastError());
    }
    CHECK(cudaMemcpy(values.data(), totals, size, cudaMemcpyDeviceToHost));
    double total = 0;
    for (float value : values) {
        total += value;
    }
    printf("%a\n", total);
    CHECK(cublasDestroy(blas));
    CHECK(cudaDeviceReset());
    return 0;
}
