#include "store/form.h"

#include "core/record.h"
#include "core/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void form_name(const char *name, int index, char text[FORM_NAME_BYTES]) {
    snprintf(text, FORM_NAME_BYTES, index < 0 ? "%.200s" : "%.200s[%d]", name ? name : "", index);
    mend_utf8(text);
}

static void spell_dims(const int64_t *dims, int ndim, char *text) {
    text = stpcpy(text, "[");
    for (int dim = 0; dim < ndim; dim++) {
        text += sprintf(text, "%s%" PRId64, dim ? "," : "", dims[dim]);
    }
    stpcpy(text, "]");
}

static const char *layout_from_strides(const struct tensor *tensor) {
    if (tensor_is_row_major(tensor)) {
        return "contiguous";
    }
    if (tensor->ndim != 4 && tensor->ndim != 5) {
        return "strided";
    }
    /* It is channels_last if it is row-major with dimension 1 moved to the end. */
    static const int orders[2][5] = {{0, 2, 3, 1}, {0, 2, 3, 4, 1}};
    int64_t shape[5];
    int64_t strides[5];
    for (int dim = 0; dim < tensor->ndim; dim++) {
        int from = orders[tensor->ndim - 4][dim];
        shape[dim] = tensor->shape[from];
        strides[dim] = tensor->strides[from];
    }
    struct tensor moved = {.ndim = tensor->ndim, .shape = shape, .strides = strides};
    return tensor_is_row_major(&moved) ? "channels_last" : "strided";
}

static void spell_geometry(struct tensor tensor, struct form *form) {
    spell_dims(tensor.shape, tensor.ndim, form->shape);
    int64_t filled[TENSOR_MAX_DIMS];
    for (int dim = 0; dim < tensor.ndim; dim++) {
        filled[dim] = tensor.shape[dim] ? tensor.shape[dim] : 1;
    }
    /* The size or the strides of a sparse or expanded tensor may overflow. */
    if (checked_bytes(filled, tensor.ndim, dtype_size(DTYPE_COMPLEX128)) < 0) {
        return;
    }
    form->bytes = tensor_bytes(&tensor);
    if (tensor.strides || !form->layout) {
        for (int dim = 0; dim < tensor.ndim; dim++) {
            filled[dim] = tensor_stride(&tensor, dim);
        }
        spell_dims(filled, tensor.ndim, form->strides);
    }
    if (!form->layout) {
        form->layout = layout_from_strides(&tensor);
    }
}

bool form_read(struct cursor *body, struct form *form) {
    const struct form_record *record = cursor_take(body, sizeof *record);
    if (!record) {
        return false;
    }
    struct tensor tensor = {.dtype = record->dtype, .ndim = record->ndim < 0 ? 0 : record->ndim};
    tensor.shape = cursor_shape(body, tensor.ndim);
    if (record->strided) {
        tensor.strides = cursor_take(body, (size_t)tensor.ndim * sizeof *tensor.strides);
    }
    form_name(cursor_text(body), record->index, form->name);
    form->layout = cursor_text(body);
    if ((unsigned)record->dtype > DTYPE_UNKNOWN) {
        body->bad = true;
    }
    if (body->bad) {
        return false;
    }
    form->id = record->id;
    form->bytes = -1;
    form->dtype = dtype_name(tensor.dtype);
    form->shape[0] = form->strides[0] = '\0';
    if (record->ndim >= 0) {
        spell_geometry(tensor, form);
    }
    if (record->device == DEVICE_CUDA) {
        snprintf(form->device, sizeof form->device, "cuda:%d", record->device_index);
    } else {
        stpcpy(form->device, record->device == DEVICE_CPU ? "cpu" : "other");
    }
    return true;
}
