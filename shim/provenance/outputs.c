#include "shim/provenance/outputs.h"

#include "shim/provenance/addresses.h"
#include "shim/provenance/late.h"
#include "shim/provenance/storages.h"
#include "shim/record/log_writer.h"

void output_reset(const struct shim_operand *operand) {
    struct region region;
    journal_lock();
    struct history *history = history_of(operand, &region);
    if (history) {
        history_restart(history, operand, operand->flags & OPERAND_FRESH);
    }
    journal_unlock();
    hashing_written(operand, operand->flags & OPERAND_FRESH);
}

static bool holds_garbage(const struct shim_op *op, const struct shim_operand *operand) {
    if (operand->flags & OPERAND_GARBAGE || (op->traits & OP_COPIES && op->reads_garbage)) {
        return true;
    }
    if (!(operand->flags & OPERAND_PARTIAL)) {
        return false;
    }
    struct region region;
    journal_lock();
    struct history *history = history_of(operand, &region);
    bool remains = history && garbage_within(&history->garbage, &region);
    journal_unlock();
    return remains;
}

/* Returns the value that it added, if any. */
static struct value *remember(const struct shim_operand *operand, const struct outcome *outcome,
                              int64_t id, bool is_garbage) {
    struct region region;
    struct history *history = history_of(operand, &region);
    if (!history) {
        if (id) {
            addresses_remember(operand, outcome, id);
        }
        return NULL;
    }
    /* A partial write adds no garbage, and the bytes that it did initialise are not known. */
    if (!is_garbage || !(operand->flags & OPERAND_PARTIAL)) {
        garbage_mark(&history->garbage, &region, is_garbage);
    }
    struct value *value = history_add(history, id ? VALUE_WRITTEN : VALUE_UNSEEN, &region, outcome);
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
    bool is_garbage = holds_garbage(op, operand);
    bool is_pending = operand->flags & OPERAND_PENDING;
    struct outcome outcome;
    outcome.known = false;
    outcome.unhashed = is_garbage ? GARBAGE_REASON : NULL;
    if (op->hashed && !is_garbage && !is_pending) {
        hash_now(operand, &outcome);
    }
    int64_t id = 0;
    journal_lock();
    if (op->hashed) {
        id = log_tensor((struct tensor_record){.op = op->id,
                                               .form = log_form(operand),
                                               .kind = TENSOR_OUTPUT,
                                               .position = op->output_count},
                        &outcome);
    }
    struct value *value = remember(operand, &outcome, id, is_garbage);
    bool is_late = id && !is_pending && outcome_is_late(&outcome);
    struct late_digest *late = is_late ? late_expect(id, value) : NULL;
    journal_unlock();
    late_request(late, operand);
    hashing_written(operand, is_garbage);
    return id && !is_pending && !outcome.unhashed;
}
