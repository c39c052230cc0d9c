/* Writes NumPy's .npy files. Safe on any thread. */
#ifndef OPSUM_VIEWER_UTIL_NPY_H
#define OPSUM_VIEWER_UTIL_NPY_H

#include "core/tensor.h"

/* `tensor` is row-major. Types that NumPy lacks are widened without loss: bfloat16 and float8 to
 * float32, and complex32 to complex64. False after a report. */
bool npy_write(const char *path, const struct tensor *tensor);

#endif
