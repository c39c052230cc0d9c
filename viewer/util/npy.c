#include "viewer/util/npy.h"

#include "core/element.h"
#include "core/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { PREAMBLE_BYTES = 10, HEADER_ALIGNMENT = 64 };

static enum dtype stored_dtype(enum dtype dtype) {
    if (dtype == DTYPE_COMPLEX32) {
        return DTYPE_COMPLEX64;
    }
    bool is_native =
        dtype_kind(dtype) != KIND_FLOAT || dtype == DTYPE_FLOAT16 || dtype == DTYPE_FLOAT64;
    return is_native ? dtype : DTYPE_FLOAT32;
}

static void write_header(FILE *file, const struct tensor *tensor, enum dtype dtype) {
    static const char letters[] = {[KIND_BOOL] = 'b',
                                   [KIND_SIGNED] = 'i',
                                   [KIND_UNSIGNED] = 'u',
                                   [KIND_FLOAT] = 'f',
                                   [KIND_COMPLEX] = 'c'};
    char text[128 + 22 * TENSOR_MAX_DIMS];
    int length = sprintf(text, "{'descr': '<%c%" PRId64 "', 'fortran_order': False, 'shape': (",
                         letters[dtype_kind(dtype)], dtype_size(dtype));
    for (int dim = 0; dim < tensor->ndim; dim++) {
        length += sprintf(text + length, "%" PRId64 ",", tensor->shape[dim]);
    }
    length += sprintf(text + length, ")}");
    int padded = length + HEADER_ALIGNMENT - (PREAMBLE_BYTES + length) % HEADER_ALIGNMENT;
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded & 0xFF, padded >> 8, padded - 1, text);
}

static void write_widened(FILE *file, const struct tensor *tensor) {
    int64_t scalars = tensor_bytes(tensor) / dtype_size(dtype_component(tensor->dtype));
    for (int64_t i = 0; i < scalars; i++) {
        float value = (float)element_load(tensor->dtype, tensor->data, i);
        fwrite_unlocked(&value, sizeof value, 1, file);
    }
}

bool npy_write(const char *path, const struct tensor *tensor) {
    FILE *file = fopen(path, "wb");
    if (!file) {
        return FAIL("%s: %s; choose another place with -o", path, strerror(errno));
    }
    enum dtype dtype = stored_dtype(tensor->dtype);
    write_header(file, tensor, dtype);
    if (dtype != tensor->dtype) {
        write_widened(file, tensor);
    } else if (tensor_bytes(tensor) > 0) {
        fwrite(tensor->data, 1, tensor_bytes(tensor), file);
    }
    bool written = !ferror(file);
    return (fclose(file) == 0 && written) ||
           FAIL("%s: %s; check the disk and its free space", path, strerror(errno));
}
