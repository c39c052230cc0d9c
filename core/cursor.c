#include "core/cursor.h"

#include "core/record.h"
#include "core/tensor.h"
#include "core/utf8.h"

#include <string.h>

void *cursor_take(struct cursor *cursor, size_t size) {
    if (size > cursor->left) {
        cursor->bad = true;
    }
    if (cursor->bad) {
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

const char *cursor_text(struct cursor *cursor) {
    const char *mark = cursor_take(cursor, 1);
    if (!mark || *mark == TEXT_ABSENT) {
        return NULL;
    }
    char *text = cursor_take(cursor, strnlen(cursor->at, cursor->left) + 1);
    if (text) {
        mend_utf8(text);
    }
    return text;
}

const int64_t *cursor_shape(struct cursor *cursor, int ndim) {
    if (ndim < 0 || ndim > TENSOR_MAX_DIMS) {
        cursor->bad = true;
    }
    const int64_t *shape = cursor_take(cursor, (size_t)ndim * sizeof *shape);
    for (int dim = 0; shape && dim < ndim; dim++) {
        if (shape[dim] < 0) {
            cursor->bad = true;
        }
    }
    return cursor->bad ? NULL : shape;
}

int64_t checked_bytes(const int64_t *shape, int ndim, int64_t element_size) {
    int64_t bytes = element_size;
    bool overflows = false;
    for (int dim = 0; dim < ndim; dim++) {
        if (__builtin_mul_overflow(bytes, shape[dim], &bytes)) {
            overflows = true;
        }
    }
    return overflows ? -1 : bytes;
}
