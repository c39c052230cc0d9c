#include "shim/inputs.h"

#include "shim/addresses.h"
#include "shim/journal.h"
#include "shim/scopes.h"
#include "shim/storages.h"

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
    struct region region;
    struct shim_operand subject; /* what is hashed: the operand, or a value that it is a view of */
    int64_t subject_tensor;
    struct outcome outcome;
    int64_t dims[2 * TENSOR_MAX_DIMS];
};

static void link_to(struct read *read, const struct value *value) {
    bool equal = region_equals(&value->region, &read->region);
    read->record.tensor = value->tensor;
    read->record.offset = read->region.offset - value->tensor_offset;
    read->record.whole = (int16_t)(equal && value->kind != VALUE_READING);
    read->record.read = equal ? value->read : 0;
}

static void take_as_subject(struct read *read, const struct value *value) {
    int ndim = value->region.view.ndim;
    memcpy(read->dims, value->dims, 2 * (size_t)ndim * sizeof *read->dims);
    read->subject.tensor = value->region.view;
    read->subject.tensor.data = (const char *)read->operand->storage.base + value->region.offset;
    read->subject.tensor.shape = read->dims;
    read->subject.tensor.strides = read->dims + ndim;
    read->subject_tensor = value->tensor;
}

/* Logs the earlier writes that show through where the newest does not reach. */
static void log_sources(const struct read *read, const struct value *newest) {
    int count = 0;
    bool covered = region_contains(&newest->region, &read->region);
    for (const struct value *value = newest->older; value && !covered && count < MAX_SOURCES;
         value = value->older) {
        if (value->kind == VALUE_READING || !region_overlaps(&value->region, &read->region)) {
            continue;
        }
        if (value->tensor) {
            struct source_record record = {read->op->id, value->tensor, read->record.position};
            journal_write(RECORD_SOURCE, &record, sizeof record, NULL, 0);
            count++;
        }
        covered = region_contains(&value->region, &read->region);
    }
}

static enum plan choose_plan(struct read *read, struct history *history, bool distrust) {
    struct value *value = history_find(history, &read->region);
    bool readable = !read->subject.unhashed;
    bool contained = value && region_contains(&value->region, &read->region);
    if (!value || value->kind == VALUE_UNSEEN || (value->kind == VALUE_OUTSIDE && !contained)) {
        return PLAN_OUTSIDE;
    }
    if (value->pending && readable) {
        value->pending = false;
        take_as_subject(read, value);
        return PLAN_COMPLETE;
    }
    link_to(read, value);
    bool fresh = !distrust && value->epoch == scope_epoch() && !value->unhashed;
    if (!readable || (contained && fresh)) {
        return PLAN_DONE;
    }
    /* A slice of a large value, such as a batch of a data set, is cheaper to hash alone. */
    int64_t view_bytes = read->region.end - read->region.begin;
    if (contained && value->has_md5 && 2 * view_bytes >= value->region.end - value->region.begin) {
        take_as_subject(read, value);
        return PLAN_CONFIRM;
    }
    log_sources(read, value);
    return PLAN_READING;
}

static int64_t log_subject(const struct read *read, enum tensor_kind kind, int64_t replaces) {
    return log_tensor((struct tensor_record){.op = read->op->id,
                                             .form = log_form(&read->subject),
                                             .region = kind == TENSOR_OUTSIDE ? scope_region() : 0,
                                             .replaces = replaces,
                                             .kind = kind,
                                             .position = read->record.position},
                      &read->outcome);
}

static int64_t add_outside(struct read *read, struct history *history, int64_t replaces) {
    int64_t id = log_subject(read, TENSOR_OUTSIDE, replaces);
    struct region region = region_of(&read->subject.tensor, read->operand->storage.base);
    read->record.tensor = id;
    read->record.read = 0;
    read->record.offset = read->region.offset - region.offset;
    read->record.whole = region_equals(&region, &read->region);
    struct value *value = history && !read->outcome.unhashed
                              ? history_add(history, VALUE_OUTSIDE, &region, &read->outcome)
                              : NULL;
    if (value) {
        value->tensor = id;
    }
    return id;
}

static int64_t add_reading(struct read *read, struct history *history) {
    read->record.read = log_subject(read, TENSOR_READ, 0);
    struct value *value =
        history ? history_add(history, VALUE_READING, &read->region, &read->outcome) : NULL;
    if (value) {
        value->tensor = read->record.tensor;
        value->tensor_offset = read->region.offset - read->record.offset;
        value->read = read->record.read;
    }
    return read->record.read;
}

static int64_t confirm(struct read *read, struct history *history) {
    struct value *value = history ? history_find(history, &read->region) : NULL;
    if (!value || value->tensor != read->subject_tensor || !read->outcome.known) {
        return 0;
    }
    if (memcmp(value->md5, read->outcome.summary.md5, MD5_BYTES) == 0) {
        value->epoch = scope_epoch();
        return 0;
    }
    return add_outside(read, history, value->tensor);
}

static int64_t link_by_address(struct read *read) {
    int64_t added = 0;
    read->record.whole = true;
    read->record.tensor = addresses_find(&read->subject, &read->outcome);
    if (!read->record.tensor) {
        added = read->record.tensor = log_subject(read, TENSOR_OUTSIDE, 0);
    } else if (!read->outcome.known) {
        added = read->record.read = log_subject(read, TENSOR_READ, 0);
    }
    addresses_remember(&read->subject, &read->outcome, read->record.tensor);
    return added;
}

/* Returns the tensor that it added, if any. */
static int64_t carry_out(struct read *read, enum plan plan) {
    struct history *history = history_of(read->operand, &read->region);
    read->record.rehashed = (int16_t)!read->outcome.unhashed;
    switch (plan) {
    case PLAN_BY_ADDRESS:
        return link_by_address(read);
    case PLAN_CONFIRM:
        return confirm(read, history);
    case PLAN_READING:
        return add_reading(read, history);
    default:
        return add_outside(read, history, 0);
    }
}

static void complete(struct read *read) {
    const struct outcome *outcome = &read->outcome;
    hash_later(&read->subject, outcome, read->subject_tensor);
    if (outcome->known || outcome->unhashed) {
        hashing_summarised((uint64_t)read->subject_tensor,
                           outcome->known ? &outcome->summary : NULL, outcome->unhashed);
    }
    journal_lock();
    struct history *history = history_of(read->operand, &read->region);
    struct value *value = history ? history_find(history, &read->region) : NULL;
    if (value && value->tensor == read->subject_tensor && outcome->known) {
        value->has_md5 = true;
        value->epoch = scope_epoch();
        memcpy(value->md5, outcome->summary.md5, MD5_BYTES);
    }
    journal_unlock();
}

static void log_input(struct read *read) {
    read->record.form = log_form(read->operand);
    journal_write(RECORD_INPUT, &read->record, sizeof read->record, NULL, 0);
}

static enum plan plan_read(struct read *read, bool distrust) {
    read->subject = *read->operand;
    journal_lock();
    struct history *history = history_of(read->operand, &read->region);
    if (read->operand->flags & OPERAND_GARBAGE ||
        (history && history_has_garbage(history, &read->region))) {
        read->op->reads_garbage = true;
        read->subject.unhashed = GARBAGE_REASON;
    }
    enum plan plan = PLAN_DONE;
    if (read->op->hashed) {
        plan = history ? choose_plan(read, history, distrust) : PLAN_BY_ADDRESS;
        if (plan == PLAN_DONE) {
            log_input(read);
        }
    }
    journal_unlock();
    return plan;
}

bool input_link(struct shim_op *op, const struct shim_operand *operand, bool distrust) {
    /* An op that is left out matters only if it copies garbage somewhere else. */
    if (!op->hashed && !(op->traits & OP_COPIES && operand->storage.key)) {
        return false;
    }
    struct read read;
    read.op = op;
    read.operand = operand;
    read.record = (struct input_record){.op = op->id, .position = op->input_count};
    distrust = distrust || recording->options.all_inputs;
    enum plan plan;
    while ((plan = plan_read(&read, distrust)) == PLAN_COMPLETE) {
        hash_now(&read.subject, &read.outcome);
        complete(&read);
    }
    if (plan != PLAN_DONE) {
        hash_now(&read.subject, &read.outcome);
        journal_lock();
        int64_t added = carry_out(&read, plan);
        log_input(&read);
        journal_unlock();
        if (added) {
            hash_later(&read.subject, &read.outcome, added);
        }
    }
    return op->hashed && !read.subject.unhashed;
}
