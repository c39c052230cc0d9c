#include "shim/provenance/late.h"

#include "core/hints.h"
#include "shim/record/log_writer.h"
#include "shim/support/pool.h"

#include <string.h>

struct late_digest {
    struct late_digest *next; /* of the same value, which takes them in the order of asking */
    struct tensor_value *value;
    struct tensor_record record; /* a check's has no id */
    bool is_first_row, has_arrived;
    struct outcome outcome;
};

RARE static struct late_digest *expect(struct tensor_value *value, struct tensor_record record) {
    struct late_digest *late = pool_take(sizeof *late);
    if (!late) {
        log_notice(NOTICE_LOST, "memory ran out, so a tensor has no digest");
        return NULL;
    }
    late->next = NULL;
    late->value = value;
    late->record = record;
    late->is_first_row = false;
    late->has_arrived = false;
    if (value) {
        if (value->first_late) {
            value->last_late->next = late;
        } else {
            value->first_late = late;
        }
        value->last_late = late;
        value->is_intact = true;
    }
    log_count_late(false);
    return late;
}

struct late_digest *late_expect(int64_t tensor, struct tensor_value *value) {
    return expect(value, (struct tensor_record){.id = tensor});
}

struct late_digest *late_expect_first_row(int64_t tensor) {
    struct late_digest *late = late_expect(tensor, NULL);
    if (late) {
        late->is_first_row = true;
    }
    return late;
}

struct late_digest *late_expect_check(struct tensor_value *value,
                                      struct tensor_record replacement) {
    return expect(value, replacement);
}

void late_request(struct late_digest *late, const struct shim_operand *operand) {
    const char *refusal = late ? hashing_later(operand, (uintptr_t)late) : NULL;
    if (refusal) {
        late_deliver((uintptr_t)late, NULL, refusal);
    }
}

static void replace(struct tensor_value *value, struct late_digest *check) {
    check->record.replaces = value->tensor;
    struct relink_record relink = {check->record.op, value->last_reader, value->tensor,
                                   log_tensor(check->record, &check->outcome)};
    log_write(RECORD_RELINK, &relink, sizeof relink, NULL, 0);
    value->tensor = relink.replacement;
    value->kind = VALUE_OUTSIDE;
}

static void apply(struct tensor_value *value, struct late_digest *late) {
    if (!late->outcome.known) {
        return;
    }
    const uint8_t *md5 = late->outcome.summary.md5;
    if (!late->record.id && !(value->has_md5 && memcmp(value->md5, md5, MD5_BYTES) == 0)) {
        replace(value, late);
    }
    value->has_md5 = true;
    memcpy(value->md5, md5, MD5_BYTES);
}

static void finish(struct late_digest *late) {
    pool_give_back(late, sizeof *late);
    log_count_late(true);
}

RARE void late_deliver(uint64_t ticket, const struct summary *summary, const char *unhashed) {
    REENTRANCY_GUARD(guard);
    struct late_digest *late = (struct late_digest *)ticket;
    struct tensor_value *value = late->value;
    log_lock();
    late->has_arrived = true;
    late->outcome.known = summary != NULL;
    late->outcome.unhashed = summary ? NULL : unhashed;
    if (summary) {
        late->outcome.summary = *summary;
    }
    if (late->is_first_row) {
        log_first_row(late->record.id, &late->outcome);
    } else if (late->record.id) {
        log_summary(late->record.id, &late->outcome);
    }
    if (!value) {
        finish(late);
    }
    while (value && value->first_late && value->first_late->has_arrived) {
        late = value->first_late;
        value->first_late = late->next;
        apply(value, late);
        finish(late);
    }
    if (value) {
        value_free_if_unused(value);
    }
    log_unlock();
}
