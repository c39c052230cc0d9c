"""Multiplies two matrices of ones, through a cuBLAS function that is found with dlsym."""

import ctypes as c

driver = c.CDLL("libcuda.so.1")
try:
    blas = c.CDLL("libcublas.so.13")
except OSError:
    blas = c.CDLL("libcublas.so.12")
context, handle, ones, product = (c.c_void_p() for _ in range(4))
one, zero = c.byref(c.c_float(1)), c.byref(c.c_float(0))

assert not driver.cuInit(0)
assert not driver.cuDevicePrimaryCtxRetain(c.byref(context), 0)
assert not driver.cuCtxSetCurrent(context)
for matrix in ones, product:
    assert not driver.cuMemAlloc_v2(c.byref(matrix), c.c_size_t(4 * 64 * 64))
assert not driver.cuMemsetD32_v2(ones, 0x3F800000, c.c_size_t(64 * 64))
assert not blas.cublasCreate_v2(c.byref(handle))
assert not blas.cublasSgemm_v2(handle, 0, 0, 64, 64, 64, one, ones, 64, ones, 64, zero, product, 64)
assert not driver.cuCtxSynchronize()
