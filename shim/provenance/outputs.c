#include "shim/provenance/outputs.h"

#include "shim/provenance/addresses.h"
#include "shim/provenance/late.h"
#include "shim/provenance/storages.h"
#include "shim/record/log_writer.h"

void output_reset(const struct shim_operand *operand) {
    struct byte_range range;
    log_lock();
    struct history *history = history_of(operand, &range);
    if (history) {
        history_restart(history, operand, operand->flags & OPERAND_FRESH);
    }
    log_unlock();
    hashing_written(operand, operand->flags & OPERAND_FRESH);
}

static bool holds_uninitialized(const struct shim_op *op, const struct shim_operand *operand) {
    if (operand->flags & OPERAND_UNINITIALIZED ||
        (op->traits & OP_COPIES && op->reads_uninitialized)) {
        return true;
    }
    if (!(operand->flags & OPERAND_PARTIAL)) {
        return false;
    }
    struct byte_range range;
    log_lock();
    struct history *history = history_of(operand, &range);
    bool remains = history && uninitialized_within(&history->uninitialized, &range);
    log_unlock();
    return remains;
}

/* Returns the value that it added, if any. */
static struct tensor_value *remember(const struct shim_operand *operand,
                                     const struct outcome *outcome, int64_t id,
                                     bool is_uninitialized) {
    struct byte_range range;
    struct history *history = history_of(operand, &range);
    if (!history) {
        if (id) {
            addresses_remember(operand, outcome, id);
        }
        return NULL;
    }
    /* A partial write adds no uninitialised bytes, and the bytes that it did initialise are not
     * known. */
    if (!is_uninitialized || !(operand->flags & OPERAND_PARTIAL)) {
        uninitialized_mark(&history->uninitialized, &range, is_uninitialized);
    }
    struct tensor_value *value =
        history_add(history, id ? VALUE_WRITTEN : VALUE_UNSEEN, &range, outcome);
    if (value) {
        value->tensor = id;
        value->pending = id && operand->flags & OPERAND_PENDING;
    }
    return value;
}

bool output_write(const struct shim_op *op, const struct shim_operand *operand) {
    if (!op->hashed && !operand->storage.key) {
        hashing_written(operand, false);
        return false;
    }
    bool is_uninitialized = holds_uninitialized(op, operand);
    bool is_pending = operand->flags & OPERAND_PENDING;
    struct outcome outcome;
    outcome.known = false;
    outcome.unhashed = is_uninitialized ? UNINITIALIZED_REASON : NULL;
    if (op->hashed && !is_uninitialized && !is_pending) {
        hashing_now(operand, &outcome);
    }
    int64_t id = 0;
    log_lock();
    if (op->hashed) {
        id = log_tensor((struct tensor_record){.op = op->id,
                                               .form = log_form(operand),
                                               .kind = TENSOR_OUTPUT,
                                               .position = op->output_count},
                        &outcome);
    }
    struct tensor_value *value = remember(operand, &outcome, id, is_uninitialized);
    bool is_late = id && !is_pending && outcome_is_late(&outcome);
    struct late_digest *late = is_late ? late_expect(id, value) : NULL;
    log_unlock();
    late_request(late, operand);
    hashing_written(operand, is_uninitialized);
    return id && !is_pending && !outcome.unhashed;
}
