/* The lines that Paddle 3.3 writes to FLAGS_tensor_md5_checksum_output_path.
 *
 * Paddle hashes text: every element in memory order, as "%.3f", with nothing between them. A
 * captured op's `impl` holds Paddle's names: "matmul3" for a forward call, and
 * "x_grad=NAME; y_grad=NAME" for the outputs of a gradient. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "core/element.h"
#include "core/error.h"
#include "store/captures.h"
#include "viewer/export/export.h"
#include "viewer/util/json.h"
#include "viewer/util/text.h"

#include <inttypes.h>
#include <openssl/md5.h>
#include <stdlib.h>

struct line_counts {
    int64_t written, gapped;
};

/* Paddle hashes no text at all for the others. */
static bool is_printed(enum dtype dtype) {
    return dtype == DTYPE_INT32 || dtype == DTYPE_INT64 ||
           (dtype_kind(dtype) != KIND_SIGNED && dtype_kind(dtype) != KIND_UNSIGNED);
}

static void hash_element(MD5_CTX *md5, const struct tensor *tensor, int64_t index, int decimals) {
    char text[768];
    int length = dtype_kind(tensor->dtype) == KIND_COMPLEX
                     ? snprintf(text, sizeof text, "%.*f+%.*fj", decimals,
                                element_load(tensor->dtype, tensor->data, 2 * index), decimals,
                                element_load(tensor->dtype, tensor->data, 2 * index + 1))
                     : snprintf(text, sizeof text, "%.*f", decimals,
                                element_load(tensor->dtype, tensor->data, index));
    MD5_Update(md5, text, (size_t)length);
}

/* Where the element at `offset` of a dense, permuted tensor lies in its row-major copy. */
static int64_t row_major_index(const struct tensor *original, int64_t offset) {
    int64_t index = 0;
    for (int dim = 0; original->strides && dim < original->ndim; dim++) {
        int64_t size = original->shape[dim];
        index = index * size + (size > 1 ? offset / original->strides[dim] % size : 0);
    }
    return original->strides ? index : offset;
}

static void write_digest(const struct export *export, const struct tensor *tensor) {
    MD5_CTX md5;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5_Init(&md5);
    int64_t count = is_printed(tensor->dtype) ? tensor_count(tensor) : 0;
    for (int64_t offset = 0; offset < count; offset++) {
        hash_element(&md5, tensor, row_major_index(tensor, offset), export->decimals);
    }
    MD5_Final(digest, &md5);
    putc(':', export->out);
    for (int i = 0; i < MD5_DIGEST_LENGTH; i++) {
        fprintf(export->out, "%02x", digest[i]);
    }
    putc('\n', export->out);
}

static void put(FILE *out, char letter) { putc(letter, out); }

/* "out[1]" becomes "out_1". */
static void put_without_brackets(FILE *out, char letter) {
    if (letter != ']') {
        putc(letter == '[' ? '_' : letter, out);
    }
}

static void write_forward_name(FILE *out, const char *call, const struct operand *output) {
    export_write_text(out, call, put);
    putc('_', out);
    export_write_text(out, output->name, put_without_brackets);
    fprintf(out, "_%s_", dtype_name(output->tensor.dtype));
    for (int dim = 0; dim < output->tensor.ndim; dim++) {
        fprintf(out, "%s%" PRId64, dim ? "x" : "", output->tensor.shape[dim]);
    }
}

/* NULL if `names` has none for this output. The caller frees it. */
static char *gradient_name(const char *names, const char *output) {
    size_t length = strlen(output);
    while (names) {
        const char *end = strstr(names, "; ");
        if (strncmp(names, output, length) == 0 && names[length] == '=') {
            const char *name = names + length + 1;
            return format_text("%.*s", (int)(end ? end - name : (long)strlen(name)), name);
        }
        names = end ? end + 2 : NULL;
    }
    return NULL;
}

static void write_line(const struct export *export, const char *names, const struct operand *output,
                       const json_t *strides, struct line_counts *counts) {
    int64_t original_strides[TENSOR_MAX_DIMS];
    struct tensor tensor = output->tensor;
    if (tensor.ndim > 0 && (int)json_array_size(strides) == tensor.ndim) {
        for (int dim = 0; dim < tensor.ndim; dim++) {
            original_strides[dim] = json_integer_value(json_array_get(strides, (size_t)dim));
        }
        tensor.strides = original_strides;
    }
    if (!tensor_is_dense(&tensor)) {
        counts->gapped++;
        return;
    }
    if (strchr(names, '=')) {
        char *name = gradient_name(names, output->name);
        if (!name) {
            return;
        }
        export_write_text(export->out, name, put);
        free(name);
    } else {
        write_forward_name(export->out, names, output);
    }
    write_digest(export, &tensor);
    counts->written++;
}

static void write_op(const struct export *export, struct store *store, int64_t op,
                     struct line_counts *counts) {
    struct capture *capture = capture_read(store, op);
    if (capture && capture->call.layer == LAYER_PADDLE && capture->call.impl) {
        json_t *forms = json_all_rows(store, export_query_op(store, "output strides", op));
        size_t position = 0; /* as in the trace */
        for (int64_t i = 0; i < capture->call.output_count; i++) {
            const struct operand *output = &capture->call.outputs[i];
            if (op_input_is_unread(output) || op_operand_is_part(output)) {
                continue;
            }
            json_t *form = json_array_get(forms, position++);
            if (output->tensor.data && output->name) {
                write_line(export, capture->call.impl, output, member(form, "strides"), counts);
            }
        }
        json_decref(forms);
    }
    capture_free(capture);
}

bool export_paddle_md5(const struct export *export) {
    const struct exported_process *process = &export->processes.items[0];
    struct line_counts counts = {0};
    sqlite3_stmt *row = export_query(process, "captured", export->step);
    while (!ferror(export->out) && store_next(process->store, row)) {
        write_op(export, process->store, sqlite3_column_int64(row, 0), &counts);
    }
    if (counts.gapped > 0) {
        print_error("left out %" PRId64
                    " sliced or expanded view%s, for which Paddle hashes memory that "
                    "is not the view's",
                    counts.gapped, plural(counts.gapped));
    }
    return counts.written > 0 || !store_ok(process->store) ||
           FAIL("no outputs of Paddle ops were captured; record again with --capture '*'");
}
