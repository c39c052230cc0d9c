#include "shim/provenance/graph_values.h"

#include "core/hints.h"
#include "shim/provenance/addresses.h"
#include "shim/provenance/first_row.h"
#include "shim/provenance/late.h"
#include "shim/record/log_writer.h"
#include "shim/record/watch.h"

#include <stdlib.h>
#include <string.h>

struct preserved {
    struct shim_operand operand;
    struct summary summary;
    struct tensor_blocks blocks;
    int64_t dims[]; /* and then the elements, if they are kept */
};

RARE void graph_value_set(const struct shim_operand *operand, int64_t tensor,
                          const struct outcome *outcome) {
    operand->value->tensor = tensor;
    if (outcome->known) {
        memcpy(operand->value->md5, outcome->summary.md5, MD5_BYTES);
    }
}

static bool has_elements(const struct shim_operand *operand) {
    return !operand->unhashed && (operand->tensor.data || tensor_count(&operand->tensor) == 0);
}

static void summarise(const struct shim_operand *operand, struct outcome *outcome) {
    if (operand->summary) {
        *outcome = (struct outcome){.known = true, .summary = *operand->summary};
    } else {
        hashing_now(operand, outcome);
    }
}

/* Returns the tensor that it logs, or 0 if the value is still what it was. */
static int64_t log_hashed(struct input_record *input, const struct shim_operand *operand,
                          const struct outcome *outcome, bool is_host_read) {
    const struct graph_value *value = operand->value;
    struct tensor_record record = {.op = input->op,
                                   .form = log_form(operand),
                                   .kind = is_host_read ? TENSOR_READ : TENSOR_OUTSIDE,
                                   .position = input->position};
    if (is_host_read) {
        input->read = log_tensor(record, outcome);
        return input->read;
    }
    if (value->tensor &&
        (!outcome->known || memcmp(value->md5, outcome->summary.md5, MD5_BYTES) == 0)) {
        return 0;
    }
    record.replaces = value->tensor;
    record.parameter = log_name(value->parameter);
    graph_value_set(operand, log_tensor(record, outcome), outcome);
    addresses_remember(operand, outcome, value->tensor);
    return value->tensor;
}

RARE bool graph_value_link(struct shim_op *op, const struct shim_operand *operand) {
    bool is_host_read = op->traits & OP_HOST_READ;
    log_lock();
    bool hashes = !operand->value->tensor || is_host_read ||
                  (recording->options.all_inputs && has_elements(operand));
    log_unlock();
    struct outcome outcome = {0};
    if (hashes) {
        summarise(operand, &outcome);
    }
    struct input_record input = {.op = op->id,
                                 .position = op->input_count,
                                 .whole = true,
                                 .rehashed = (int16_t)(hashes && !outcome.unhashed)};
    log_lock();
    int64_t logged = hashes ? log_hashed(&input, operand, &outcome, is_host_read) : 0;
    struct late_digest *late =
        logged && outcome_is_late(&outcome) ? late_expect(logged, NULL) : NULL;
    input.tensor = operand->value->tensor;
    input.form = log_form(operand);
    log_write(RECORD_INPUT, &input, sizeof input, NULL, 0);
    watch_input(op, input.tensor);
    log_unlock();
    late_request(late, operand);
    bool is_readable = has_elements(operand) && !outcome.unhashed;
    if (logged && is_readable && !is_host_read && !operand->value->parameter) {
        first_row_take(logged, operand);
    }
    return is_readable && !is_host_read;
}

struct shim_operand *graph_value_preserve(const struct shim_operand *operand) {
    REENTRANCY_GUARD(guard);
    const struct tensor *tensor = &operand->tensor;
    struct outcome outcome;
    hashing_now(operand, &outcome);
    bool is_needed = recording->options.verify || recorder.captures() || !outcome.known;
    bool copies = is_needed && !outcome.unhashed && !operand->part_count;
    struct extent extent = copies ? tensor_extent(tensor) : (struct extent){0};
    size_t dims_bytes = tensor_dims_bytes(tensor);
    size_t bytes = (size_t)(extent.end - extent.begin);
    struct preserved *kept = malloc(sizeof *kept + dims_bytes + bytes);
    if (!kept) {
        return NULL;
    }
    kept->summary = outcome.summary;
    kept->operand = (struct shim_operand){.name = operand->name,
                                          .index = operand->index,
                                          .tensor = tensor_with_own_dims(tensor, kept->dims),
                                          .layout = operand->layout,
                                          .unhashed = outcome.unhashed,
                                          .summary = outcome.known ? &kept->summary : NULL};
    if (tensor->blocks) {
        kept->blocks = *tensor->blocks;
        kept->operand.tensor.blocks = &kept->blocks;
    }
    kept->operand.tensor.data = NULL;
    if (bytes > 0) {
        char *copy = (char *)kept->dims + dims_bytes;
        memcpy(copy, (const char *)tensor->data + extent.begin, bytes);
        kept->operand.tensor.data = copy - extent.begin;
    }
    return &kept->operand;
}
