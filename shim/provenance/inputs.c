#include "shim/provenance/inputs.h"

#include "core/hints.h"
#include "shim/provenance/addresses.h"
#include "shim/provenance/first_row.h"
#include "shim/provenance/graph_values.h"
#include "shim/provenance/late.h"
#include "shim/provenance/names.h"
#include "shim/provenance/regions.h"
#include "shim/provenance/storages.h"
#include "shim/record/log_writer.h"
#include "shim/record/scopes.h"
#include "shim/record/steps.h"
#include "shim/record/watch.h"

#include <string.h>

enum { MAX_SOURCES = 256 };

enum plan {
    PLAN_DONE,       /* the value is fresh, and has been linked */
    PLAN_BY_ADDRESS, /* there is no storage to follow */
    PLAN_OUTSIDE,    /* no recorded op wrote these bytes */
    PLAN_CONFIRM,    /* hash the value again as it was written, which shows if it has changed */
    PLAN_READING,    /* hash the view, which is not any one value */
    PLAN_COMPLETE,   /* first give a collective's output its digest */
};

/* One input on its way into the log. The lock is let go for hashing, so this holds copies. */
struct read {
    struct shim_op *op;
    const struct shim_operand *operand;
    struct input_record record;
    struct byte_range range;
    struct shim_operand subject; /* what is hashed: the operand, or a value that it is a view of */
    int64_t subject_tensor, subject_serial;
    bool has_old_md5, has_old_memory_md5, has_memory_md5; /* the subject's, earlier and now */
    uint8_t old_md5[MD5_BYTES], old_memory_md5[MD5_BYTES], memory_md5[MD5_BYTES];
    struct outcome outcome;
    struct late_digest *late; /* to be requested once the lock is free */
    int64_t hashed_tensor;    /* an outside value or an output that has got its digest by this */
    int64_t dims[2 * TENSOR_MAX_DIMS];
};

static void note_reader(const struct read *read, struct tensor_value *value) {
    if (read->op->id > value->last_reader) {
        value->last_reader = read->op->id;
    }
    value->step = step_current();
}

static void link_to(struct read *read, struct tensor_value *value) {
    note_reader(read, value);
    bool equal = byte_range_equals(&value->range, &read->range);
    read->record.tensor = value->tensor;
    read->record.offset = read->range.offset - value->tensor_offset;
    read->record.whole = (int16_t)(equal && value->kind != VALUE_READING);
    read->record.read = equal ? value->read : 0;
}

static void take_as_subject(struct read *read, const struct tensor_value *value) {
    read->subject.tensor = tensor_with_own_dims(&value->range.view, read->dims);
    read->subject.tensor.data = (const char *)read->operand->storage.base + value->range.offset;
    read->subject_tensor = value->tensor;
    read->subject_serial = value->serial;
    read->has_old_md5 = value->has_md5;
    read->has_old_memory_md5 = value->has_memory_md5;
    memcpy(read->old_md5, value->md5, MD5_BYTES);
    memcpy(read->old_memory_md5, value->memory_md5, MD5_BYTES);
}

/* Logs the earlier writes that show through where the newest does not reach. */
RARE static void log_sources(const struct read *read, const struct tensor_value *newest) {
    int count = 0;
    bool covered = byte_range_contains(&newest->range, &read->range);
    for (struct tensor_value *value = newest->older; value && !covered && count < MAX_SOURCES;
         value = value->older) {
        if (value->kind == VALUE_READING || !byte_range_overlaps(&value->range, &read->range)) {
            continue;
        }
        if (value->tensor) {
            struct source_record record = {read->op->id, value->tensor, read->record.position};
            log_write(RECORD_SOURCE, &record, sizeof record, NULL, 0);
            note_reader(read, value);
            watch_input(read->op, value->tensor);
            count++;
        }
        covered = byte_range_contains(&value->range, &read->range);
    }
}

/* A sharded job keeps many gradients in one buffer, whose digest equals nothing in another job.
 * They get their names only after the update. */
static bool is_parameter_in_bucket(const struct read *read, const struct history *history,
                                   const struct tensor_value *value) {
    if (read->op->phase != PHASE_OPTIMIZER || byte_range_contains(&read->range, &value->range)) {
        return false;
    }
    int64_t name = names_find(history, &value->range);
    return name == 0 || name != names_find(history, &read->range);
}

static bool is_spared(const struct read *read) {
    return read->operand->flags & OPERAND_INDEXED && hashing_spares(read->operand);
}

static bool is_trusted(const struct read *read, const struct history *history,
                       const struct tensor_value *value) {
    if (value->unhashed || value->is_exported) {
        return false;
    }
    return value->epoch == scope_epoch() || (is_spared(read) && value->epoch != EPOCH_DISTRUSTED &&
                                             !history_suspect(history, read->operand));
}

/* The cheapest way to get a digest that can be trusted for what the op reads. */
static enum plan choose_plan(struct read *read, struct history *history, bool distrust) {
    struct tensor_value *value = history_find(history, &read->range);
    bool readable = !read->subject.unhashed;
    bool contained = value && byte_range_contains(&value->range, &read->range);
    if (!value || value->kind == VALUE_UNSEEN || (value->kind == VALUE_OUTSIDE && !contained)) {
        if (readable && is_spared(read) && tensor_repeats_memory(&read->subject.tensor)) {
            read->subject.tensor = tensor_memory(&read->operand->tensor, read->dims);
        }
        return PLAN_OUTSIDE;
    }
    if (value->pending && readable) {
        value->pending = false;
        take_as_subject(read, value);
        return PLAN_COMPLETE;
    }
    link_to(read, value);
    bool fresh = !distrust && is_trusted(read, history, value);
    value->is_exported = false;
    if (!readable || (contained && fresh && !is_parameter_in_bucket(read, history, value))) {
        return PLAN_DONE;
    }
    /* A slice of a large value, such as a batch of a data set, is cheaper to hash alone. */
    int64_t view_bytes = read->range.end - read->range.begin;
    if (contained && !fresh && value->is_intact &&
        2 * view_bytes >= value->range.end - value->range.begin) {
        take_as_subject(read, value);
        return PLAN_CONFIRM;
    }
    log_sources(read, value);
    return PLAN_READING;
}

static struct tensor_record describe_subject(const struct read *read, enum tensor_kind kind,
                                             const struct history *history) {
    struct tensor_record record = {.op = read->op->id,
                                   .form = log_form(&read->subject),
                                   .kind = (int16_t)kind,
                                   .position = read->record.position};
    if (kind == TENSOR_OUTSIDE) {
        record.region = history_suspect(history, read->operand);
    }
    if (history) {
        struct byte_range range = byte_range_of(&read->subject.tensor, read->operand->storage.base);
        record.parameter = names_find(history, &range);
    }
    return record;
}

/* `value` stands for the new tensor in its history, and may be NULL. */
static int64_t log_subject(struct read *read, struct tensor_record record,
                           struct tensor_value *value) {
    int64_t id = log_tensor(record, &read->outcome);
    if (record.kind == TENSOR_OUTSIDE) {
        read->hashed_tensor = id;
    }
    if (outcome_is_late(&read->outcome)) {
        read->late = late_expect(id, value);
    }
    return id;
}

static void keep_memory_md5(const struct read *read, struct tensor_value *value) {
    value->has_memory_md5 = read->has_memory_md5;
    memcpy(value->memory_md5, read->memory_md5, MD5_BYTES);
}

RARE static void add_outside(struct read *read, struct history *history, int64_t replaces) {
    struct tensor_record record = describe_subject(read, TENSOR_OUTSIDE, history);
    record.replaces = replaces;
    struct byte_range range = byte_range_of(&read->subject.tensor, read->operand->storage.base);
    struct tensor_value *value = history && !read->outcome.unhashed
                                     ? history_add(history, VALUE_OUTSIDE, &range, &read->outcome)
                                     : NULL;
    read->record.tensor = log_subject(read, record, value);
    read->record.read = 0;
    read->record.offset = read->range.offset - range.offset;
    read->record.whole = byte_range_equals(&range, &read->range);
    if (value) {
        value->tensor = read->record.tensor;
        keep_memory_md5(read, value);
    }
}

RARE static void add_reading(struct read *read, struct history *history) {
    struct tensor_value *value =
        history ? history_add(history, VALUE_READING, &read->range, &read->outcome) : NULL;
    read->record.read = log_subject(read, describe_subject(read, TENSOR_READ, history), value);
    if (value) {
        value->tensor = read->record.tensor;
        value->tensor_offset = read->range.offset - read->record.offset;
        value->read = read->record.read;
    }
}

/* The value that was taken as the subject, unless another thread has written there since. */
static struct tensor_value *find_subject(const struct read *read, const struct history *history) {
    struct tensor_value *value = history ? history_find(history, &read->range) : NULL;
    return value && value->serial == read->subject_serial ? value : NULL;
}

static void confirm(struct read *read, struct history *history) {
    struct tensor_value *value = find_subject(read, history);
    if (!value || read->outcome.unhashed) {
        return;
    }
    link_to(read, value); /* a late digest may have replaced its tensor meanwhile */
    if (outcome_is_late(&read->outcome)) {
        read->late = late_expect_check(value, describe_subject(read, TENSOR_OUTSIDE, history));
    } else if (memcmp(value->md5, read->outcome.summary.md5, MD5_BYTES) != 0) {
        add_outside(read, history, value->tensor);
        return;
    }
    value->epoch = scope_epoch();
    keep_memory_md5(read, value);
}

RARE static void link_by_address(struct read *read) {
    read->record.whole = true;
    read->record.tensor = addresses_find(&read->subject, &read->outcome);
    if (!read->record.tensor) {
        read->record.tensor = log_subject(read, describe_subject(read, TENSOR_OUTSIDE, NULL), NULL);
    } else if (!read->outcome.known) {
        read->record.read = log_subject(read, describe_subject(read, TENSOR_READ, NULL), NULL);
    }
    addresses_remember(&read->subject, &read->outcome, read->record.tensor);
}

RARE static void complete(struct read *read, struct history *history) {
    struct tensor_value *value = find_subject(read, history);
    read->hashed_tensor = read->subject_tensor;
    if (outcome_is_late(&read->outcome)) {
        read->late = late_expect(read->subject_tensor, value);
    } else {
        log_summary(read->subject_tensor, &read->outcome);
    }
    if (value && read->outcome.known) {
        value->is_intact = value->has_md5 = true;
        memcpy(value->md5, read->outcome.summary.md5, MD5_BYTES);
    }
    if (value && !read->outcome.unhashed) {
        value->epoch = scope_epoch();
    }
}

static void log_input(struct read *read) {
    read->record.form = log_form(read->operand);
    log_write(RECORD_INPUT, &read->record, sizeof read->record, NULL, 0);
    region_note_input(&read->record);
    watch_input(read->op, read->record.tensor);
}

/* What the host reads is logged once it has its own digest. */
static void log_linked_input(struct read *read) {
    if (!(read->op->traits & OP_HOST_READ)) {
        log_input(read);
    }
}

static bool is_unchanged(const struct read *read) {
    if (read->has_memory_md5 && read->has_old_memory_md5) {
        return memcmp(read->memory_md5, read->old_memory_md5, MD5_BYTES) == 0;
    }
    uint8_t md5[MD5_BYTES];
    return hashing_md5_alone(&read->subject, md5) && memcmp(md5, read->old_md5, MD5_BYTES) == 0;
}

/* Most values prove unchanged, and then the outcome needs only its md5. */
static void hash_subject(struct read *read, enum plan plan) {
    read->has_memory_md5 = (plan == PLAN_OUTSIDE || plan == PLAN_CONFIRM) &&
                           hashing_md5_of_memory(&read->subject, read->memory_md5);
    if (plan == PLAN_CONFIRM && read->has_old_md5 && is_unchanged(read)) {
        read->outcome.known = true;
        read->outcome.unhashed = NULL;
        memcpy(read->outcome.summary.md5, read->old_md5, MD5_BYTES);
    } else {
        hashing_now(&read->subject, &read->outcome);
    }
}

HOT static void hash_and_log(struct read *read, enum plan plan) {
    hash_subject(read, plan);
    read->late = NULL;
    read->hashed_tensor = 0;
    log_lock();
    struct history *history = history_of(read->operand, &read->range);
    if (plan == PLAN_COMPLETE) {
        complete(read, history);
    } else if (plan == PLAN_BY_ADDRESS) {
        link_by_address(read);
    } else if (plan == PLAN_CONFIRM) {
        confirm(read, history);
    } else if (plan == PLAN_READING) {
        add_reading(read, history);
    } else {
        add_outside(read, history, 0);
    }
    if (plan != PLAN_COMPLETE) {
        read->record.rehashed = (int16_t)!read->outcome.unhashed;
        log_linked_input(read);
    }
    log_unlock();
    late_request(read->late, &read->subject);
    if (read->hashed_tensor && !read->outcome.unhashed) {
        first_row_take(read->hashed_tensor, &read->subject);
    }
}

static bool holds_uninitialized(const struct shim_operand *operand, struct history *history,
                                const struct byte_range *range) {
    struct byte_range of_values;
    if (operand->part_count) {
        history = history_of_values(operand, &of_values);
        range = &of_values;
    }
    return operand->flags & OPERAND_UNINITIALIZED ||
           (history && history_has_uninitialized(history, range));
}

bool input_is_uninitialized(const struct shim_operand *operand) {
    struct byte_range range;
    log_lock();
    struct history *history = history_of(operand, &range);
    bool is_uninitialized = holds_uninitialized(operand, history, &range);
    log_unlock();
    storages_release();
    return is_uninitialized;
}

static enum plan plan_read(struct read *read, bool distrust) {
    read->subject = *read->operand;
    log_lock();
    struct history *history = history_of(read->operand, &read->range);
    if (holds_uninitialized(read->operand, history, &read->range)) {
        if (!(read->operand->flags & OPERAND_INDEXED)) {
            read->op->reads_uninitialized = true;
        }
        read->subject.unhashed = UNINITIALIZED_REASON;
    }
    enum plan plan = PLAN_DONE;
    if (read->op->hashed) {
        plan = history ? choose_plan(read, history, distrust) : PLAN_BY_ADDRESS;
        if (plan == PLAN_DONE) {
            log_linked_input(read);
        }
    }
    log_unlock();
    return plan;
}

/* Links to the last writer, and adds nothing to the history. Returns the region that may have
 * written there since. */
RARE static int64_t link_without_hashing(struct read *read) {
    struct history *history = history_of(read->operand, &read->range);
    struct tensor_value *value = history ? history_find(history, &read->range) : NULL;
    if (!value || !value->tensor) {
        return history_suspect(history, read->operand);
    }
    link_to(read, value);
    log_sources(read, value);
    bool is_fresh =
        value->epoch == scope_epoch() && byte_range_contains(&value->range, &read->range);
    value->is_exported = true;
    return is_fresh ? 0 : history_suspect(history, read->operand);
}

/* Hashes exactly the operand, as it is now. No later op learns of that digest. */
HOT static void log_with_own_digest(struct read *read, const char *unhashed) {
    struct shim_operand subject = *read->operand;
    subject.unhashed = unhashed;
    hashing_now(&subject, &read->outcome);
    read->subject = subject;
    read->late = NULL;
    log_lock();
    struct tensor_record record = describe_subject(read, TENSOR_READ, NULL);
    if (read->op->traits & OP_UNLISTED) {
        record.region = link_without_hashing(read);
    }
    read->record.read = log_subject(read, record, NULL);
    read->record.rehashed = (int16_t)!read->outcome.unhashed;
    log_input(read);
    log_unlock();
    late_request(read->late, &read->subject);
}

bool input_link(struct shim_op *op, const struct shim_operand *operand, bool distrust) {
    /* An op that is left out matters only if it copies uninitialised bytes somewhere else. */
    if (!op->hashed && !(op->traits & OP_COPIES && operand->storage.key)) {
        return false;
    }
    if (operand->value) {
        return graph_value_link(op, operand);
    }
    struct read read;
    read.op = op;
    read.operand = operand;
    read.record = (struct input_record){.op = op->id, .position = op->input_count};
    if (op->traits & (OP_UNLISTED | OP_LITERAL)) {
        log_with_own_digest(&read, operand->unhashed);
        op->literal = op->traits & OP_LITERAL ? read.record.read : 0;
        return false;
    }
    distrust = distrust || recording->options.all_inputs;
    enum plan plan;
    do {
        plan = plan_read(&read, distrust);
        if (plan != PLAN_DONE) {
            hash_and_log(&read, plan);
        }
    } while (plan == PLAN_COMPLETE);
    if (op->hashed && op->traits & OP_HOST_READ) {
        log_with_own_digest(&read, read.subject.unhashed);
    }
    return op->hashed && !read.subject.unhashed;
}
