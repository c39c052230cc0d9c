#include "shim/provenance/outputs.h"

#include "core/hints.h"
#include "shim/provenance/addresses.h"
#include "shim/provenance/first_row.h"
#include "shim/provenance/graph_values.h"
#include "shim/provenance/late.h"
#include "shim/provenance/names.h"
#include "shim/provenance/regions.h"
#include "shim/provenance/slices.h"
#include "shim/provenance/storages.h"
#include "shim/record/log_writer.h"

static struct own_layout layout_of(const struct byte_range *range) {
    const struct tensor *view = &range->view;
    struct own_layout layout = {true, range->dense, range->begin, range->end, 0};
    if (tensor_is_row_major(view)) {
        return layout;
    }
    for (int dim = 0; dim < view->ndim; dim++) {
        const int64_t axis[] = {view->shape[dim], view->strides[dim]};
        if (view->shape[dim] > 1) {
            layout.order = hash_bytes(layout.order, axis, sizeof axis);
        }
    }
    return layout;
}

/* `replaced` may be NULL. */
static enum write_kind classify_write(const struct history *history, const struct byte_range *range,
                                      const struct tensor_value *replaced) {
    struct own_layout written = layout_of(range);
    struct own_layout own = history->own;
    if (!own.is_known) {
        own = (struct own_layout){.is_dense = true, .end = history->uninitialized.size};
        if (replaced && byte_range_equals(&replaced->range, range)) {
            own.order = written.order;
        }
    }
    bool has_own_extent = written.begin == own.begin && written.end == own.end;
    if (has_own_extent && written.is_dense == own.is_dense && written.order == own.order) {
        return WRITE_WHOLE;
    }
    bool covers = written.is_dense && written.begin <= own.begin && written.end >= own.end;
    return covers ? WRITE_VIEW : WRITE_PARTIAL;
}

/* What was hashed of a literal since is only the part, or the view, that some op happened to read.
 */
static bool replaces_literal(const struct tensor_record *record,
                             const struct tensor_value *replaced, const struct byte_range *range) {
    if (!replaced || replaced->kind != VALUE_OUTSIDE) {
        return !replaced;
    }
    return record->write_kind != WRITE_WHOLE || !byte_range_equals(&replaced->range, range);
}

/* Says what the output replaces, and where in that it lies. */
static void place_write(struct tensor_record *record, struct history *history,
                        const struct byte_range *range) {
    struct tensor_value *replaced = history_find_write(history, range);
    record->write_kind = (int16_t)classify_write(history, range, replaced);
    if (record->write_kind != WRITE_WHOLE) {
        record->write_offset = range->offset;
    }
    if (history->literal && replaces_literal(record, replaced, range)) {
        record->replaces = history->literal;
        return;
    }
    if (!replaced || !replaced->tensor) {
        return;
    }
    record->replaces = replaced->tensor;
    if (record->write_kind != WRITE_WHOLE) {
        record->write_offset -= replaced->tensor_offset;
    }
    /* A late digest may yet show that untraced code had changed that tensor. */
    if (record->op > replaced->last_reader) {
        replaced->last_reader = record->op;
    }
}

RARE void output_reset(const struct shim_op *op, const struct shim_operand *operand) {
    struct byte_range range;
    log_lock();
    struct history *history = history_of_values(operand, &range);
    if (history) {
        history_restart(history, operand, operand->flags & OPERAND_FRESH);
        history->own = layout_of(&range);
        history->literal = range.offset == 0 ? op->literal : 0;
    }
    log_unlock();
    hashing_written(operand, operand->flags & OPERAND_FRESH);
}

void output_adopt(const struct shim_operand *operand) {
    struct byte_range range;
    log_lock();
    struct history *history = history_of(operand, &range);
    if (history && !history->newest) {
        history_adopt(history, operand);
    }
    log_unlock();
}

static bool holds_uninitialized(const struct shim_op *op, const struct shim_operand *operand) {
    if (operand->flags & OPERAND_UNINITIALIZED ||
        (op->traits & OP_COPIES && op->reads_uninitialized)) {
        return true;
    }
    if (!(operand->flags & OPERAND_PARTIAL)) {
        return false;
    }
    if (operand->slices && !op->reads_uninitialized) {
        slices_initialize(operand);
    }
    struct byte_range range;
    log_lock();
    struct history *history = history_of_values(operand, &range);
    bool remains = history && uninitialized_within(&history->uninitialized, &range);
    log_unlock();
    return remains;
}

/* Returns the value that it added, if any. `history` may be NULL. */
static struct tensor_value *remember(const struct shim_operand *operand, struct history *history,
                                     const struct byte_range *range, const struct outcome *outcome,
                                     int64_t id, bool is_uninitialized) {
    if (!history) {
        if (id) {
            addresses_remember(operand, outcome, id);
        }
        return NULL;
    }
    /* A partial write adds no uninitialised bytes, and those that it did initialise are
     * marked already, or not known. */
    if (!is_uninitialized || !(operand->flags & OPERAND_PARTIAL)) {
        uninitialized_mark(&history->uninitialized, range, is_uninitialized);
    }
    struct tensor_value *value =
        history_add(history, id ? VALUE_WRITTEN : VALUE_UNSEEN, range, outcome);
    if (value) {
        value->tensor = id;
        value->pending = id && operand->flags & OPERAND_PENDING;
    }
    return value;
}

/* A dense view of these bytes must be hashed again. */
RARE static void remember_parts(const struct shim_operand *operand, bool is_uninitialized) {
    struct byte_range range;
    struct history *history = history_of_values(operand, &range);
    if (history) {
        remember(operand, history, &range, &(struct outcome){0}, 0, is_uninitialized);
    }
}

int64_t output_write(struct shim_op *op, const struct shim_operand *operand) {
    if (!op->hashed && !operand->storage.key) {
        hashing_written(operand, false);
        return 0;
    }
    bool is_uninitialized = holds_uninitialized(op, operand);
    bool is_pending = operand->flags & OPERAND_PENDING;
    struct outcome outcome;
    outcome.known = false;
    outcome.unhashed = is_uninitialized ? UNINITIALIZED_REASON : NULL;
    struct inheritance inherited = {0};
    if (op->hashed && !is_uninitialized && !is_pending) {
        if (operand->slices) {
            inherited = slices_hash(op, operand, &outcome);
        } else {
            hashing_now(operand, &outcome);
        }
    }
    int64_t id = 0;
    log_lock();
    struct byte_range range;
    struct history *history = history_of(operand, &range);
    if (history && !history->newest && !(operand->flags & OPERAND_ARGUMENT)) {
        history->own = layout_of(&range);
    }
    if (op->hashed) {
        struct tensor_record record = {.op = op->id,
                                       .form = log_form(operand),
                                       .kind = TENSOR_OUTPUT,
                                       .position = op->output_count};
        if (history) {
            place_write(&record, history, &range);
            record.parameter = names_find(history, &range);
        }
        id = log_tensor(record, &outcome);
        region_note_output(operand, id, record.form);
    }
    if (operand->value) {
        graph_value_set(operand, id, &outcome);
    }
    struct tensor_value *value = remember(operand, history, &range, &outcome, id, is_uninitialized);
    if (value && inherited.tiles) {
        value->tiles = inherited.tiles;
        value->epoch = inherited.epoch;
    } else {
        kept_tiles_free(inherited.tiles);
    }
    if (operand->part_count) {
        remember_parts(operand, is_uninitialized);
    }
    bool is_late = id && !is_pending && outcome_is_late(&outcome);
    struct late_digest *late = is_late ? late_expect(id, value) : NULL;
    log_unlock();
    late_request(late, operand);
    bool is_readable = id && !is_pending && !outcome.unhashed;
    if (is_readable) {
        first_row_take(id, operand);
    }
    hashing_written(operand, is_uninitialized);
    return is_readable ? id : 0;
}
