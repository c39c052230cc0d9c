#include "store/captures.h"

#include "core/embed.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

EMBED(captures_sql, "store/captures.sql");

enum { PIECE_BYTES = 8 << 20 };

static int64_t operand_bytes(const struct operand *operands, int64_t count) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        if (operands[i].tensor.data) {
            bytes += tensor_bytes(&operands[i].tensor);
        }
    }
    return bytes;
}

int64_t capture_bytes(const struct call *call) {
    return operand_bytes(call->inputs, call->input_count) +
           operand_bytes(call->outputs, call->output_count);
}

static char *shape_text(const struct tensor *tensor) {
    json_t *shape = json_array();
    for (int dim = 0; dim < tensor->ndim; dim++) {
        json_array_append_new(shape, json_integer(tensor->shape[dim]));
    }
    char *text = json_dumps(shape, JSON_COMPACT);
    json_decref(shape);
    return text;
}

static void write_operand(struct store *store, int64_t op_id, int64_t is_output, int64_t position,
                          const struct operand *operand) {
    const struct tensor *tensor = &operand->tensor;
    int64_t bytes = tensor->data ? tensor_bytes(tensor) : -1;
    char *shape = shape_text(tensor);
    store_run(store, store_query(store, captures_sql, "add operand", "iiittti", op_id, is_output,
                                 position, operand->name, dtype_name(tensor->dtype), shape, bytes));
    free(shape);
    int64_t id = sqlite3_last_insert_rowid(store_database(store));
    for (int64_t start = 0; start < bytes; start += PIECE_BYTES) {
        int64_t size = bytes - start < PIECE_BYTES ? bytes - start : PIECE_BYTES;
        store_run(store, store_query(store, captures_sql, "add piece", "iib", id, start,
                                     (const char *)tensor->data + start, size));
    }
}

bool capture_write_missing(struct store *store, int64_t op_id, const char *why) {
    return store_run(store, store_query(store, captures_sql, "add capture", "it", op_id, why));
}

bool capture_write(struct store *store, int64_t op_id, const struct call *call) {
    for (int64_t i = 0; i < call->input_count; i++) {
        write_operand(store, op_id, false, i, &call->inputs[i]);
    }
    for (int64_t i = 0; i < call->output_count; i++) {
        write_operand(store, op_id, true, i, &call->outputs[i]);
    }
    return capture_write_missing(store, op_id, NULL);
}

static void *own(struct capture *capture, void *memory) {
    *APPEND(capture->owned) = memory;
    return memory;
}

static char *own_text(struct capture *capture, sqlite3_stmt *row, int column, const char *absent) {
    const char *text = store_column_text(row, column);
    return own(capture, copy_text(text ? text : absent));
}

/* False unless `text` lists sizes whose product, in bytes, is far from overflowing. */
static bool read_shape(struct capture *capture, const char *text, struct tensor *tensor) {
    json_t *sizes = json_loads(text ? text : "", 0, NULL);
    bool ok = json_is_array(sizes) && json_array_size(sizes) <= TENSOR_MAX_DIMS;
    tensor->ndim = ok ? (int)json_array_size(sizes) : 0;
    int64_t *shape = own(capture, allocate(tensor->ndim + 1, sizeof *shape));
    double count = 1;
    for (int dim = 0; dim < tensor->ndim; dim++) {
        shape[dim] = json_integer_value(json_array_get(sizes, dim));
        if (shape[dim] > 0) {
            count *= (double)shape[dim];
        } else if (shape[dim] < 0) {
            ok = false;
        }
    }
    tensor->shape = shape;
    json_decref(sizes);
    return ok && count < 0x1p58;
}

static void *read_data(struct store *store, int64_t operand_id, int64_t bytes) {
    char *data = allocate(bytes + 1, 1);
    int64_t filled = 0;
    sqlite3_stmt *row = store_query(store, captures_sql, "pieces", "i", operand_id);
    while (store_next(store, row)) {
        const void *piece = sqlite3_column_blob(row, 1);
        int64_t size = sqlite3_column_bytes(row, 1);
        if (!piece || sqlite3_column_int64(row, 0) != filled || size > bytes - filled) {
            store_damaged(store, "the pieces of a captured tensor do not fit together");
        } else {
            memcpy(data + filled, piece, size);
            filled += size;
        }
    }
    return data;
}

static const struct operand *read_operands(struct store *store, struct capture *capture,
                                           int64_t op_id, int64_t is_output, int64_t *count) {
    ARRAY(struct operand) operands = {0};
    sqlite3_stmt *row = store_query(store, captures_sql, "operands", "ii", op_id, is_output);
    while (store_next(store, row)) {
        struct operand *operand = APPEND(operands);
        struct tensor *tensor = &operand->tensor;
        operand->name = own_text(capture, row, 1, "");
        tensor->dtype = dtype_from_name(store_column_text(row, 2));
        bool copied = sqlite3_column_type(row, 4) != SQLITE_NULL;
        if (!read_shape(capture, store_column_text(row, 3), tensor) ||
            (copied && sqlite3_column_int64(row, 5) != tensor_bytes(tensor))) {
            store_damaged(store, "a captured tensor does not match its shape");
        } else if (copied) {
            tensor->data =
                own(capture, read_data(store, sqlite3_column_int64(row, 0), tensor_bytes(tensor)));
        }
    }
    *count = operands.count;
    return own(capture, operands.items);
}

struct capture *capture_read(struct store *store, int64_t op_id) {
    sqlite3_stmt *row = store_query(store, captures_sql, "op", "i", op_id);
    if (!store_next(store, row)) {
        return NULL;
    }
    struct capture *capture = allocate(1, sizeof *capture);
    struct call *call = &capture->call;
    call->layer = layer_from_name(store_column_text(row, 0));
    call->name = own_text(capture, row, 1, "");
    call->attrs = own_text(capture, row, 2, "{}");
    call->impl = own_text(capture, row, 3, NULL);
    capture->uid = own_text(capture, row, 4, "");
    capture->ran_on_gpu = sqlite3_column_int(row, 5);
    sqlite3_reset(row);
    if (call->layer == LAYER_COUNT) {
        store_damaged(store, "a captured op has no known layer");
    }
    call->inputs = read_operands(store, capture, op_id, false, &call->input_count);
    call->outputs = read_operands(store, capture, op_id, true, &call->output_count);
    if (store_ok(store)) {
        return capture;
    }
    capture_free(capture);
    return NULL;
}

void capture_free(struct capture *capture) {
    if (!capture) {
        return;
    }
    for (int64_t i = 0; i < capture->owned.count; i++) {
        free(capture->owned.items[i]);
    }
    free(capture->owned.items);
    free(capture);
}
