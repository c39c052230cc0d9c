/* Stands in for backend.c in a build without CUDA. */
#include "core/error.h"
#include "kernels/reference/backend.h"

#include <stddef.h>

const struct backend *cuda_backend_open(void) {
    print_error(
        "this opsum was built without CUDA; use --on cpu, or build it with the CUDA toolkit");
    return NULL;
}

void cuda_backend_close(const struct backend *backend) { (void)backend; }
