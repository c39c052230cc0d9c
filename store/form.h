/* A form is a tensor's descriptor: its name, dtype, shape and layout, without its values. This
 * turns a form record into the texts of the `forms` table. Pure functions. */
#ifndef OPSUM_STORE_FORM_H
#define OPSUM_STORE_FORM_H

#include "core/cursor.h"
#include "core/op.h"

enum { FORM_NAME_BYTES = 256, FORM_DIMS_BYTES = 22 * TENSOR_MAX_DIMS + 4 };

/* An empty text stands for what is unknown. `layout` may point into the record. */
struct form {
    int64_t id, bytes;
    const char *dtype, *layout;
    char name[FORM_NAME_BYTES], device[24], shape[FORM_DIMS_BYTES], strides[FORM_DIMS_BYTES];
};

/* False, with `body->bad` set, for a damaged record. */
bool form_read(struct cursor *body, struct form *form);

/* "tensors[3]", or just the name for an index of -1. */
void form_name(const char *name, int index, char text[FORM_NAME_BYTES]);

#endif
