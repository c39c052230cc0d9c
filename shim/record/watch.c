#include "shim/record/watch.h"

#include "core/hints.h"
#include "shim/record/capture.h"
#include "shim/record/log_writer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum finding {
    HAS_NAN = 1 << 0,
    HAS_INFINITY = 1 << 1,
    IS_MASK = 1 << 2,
    IS_NOVEL = 1 << 3, /* the other run has no such digest */
};

/* A harmless NaN, such as a loss scaler's first overflow, must not hide the one that matters. */
enum { MAX_NAN_PLACES = 4 };
enum { MAX_SUSPECTS_A_STEP = 8, GENERATION_TENSORS = 1 << 15, MAX_NOVEL_PLACES = 1 << 18 };

static const uint64_t *known_digests;
static _Atomic int nan_count;
static _Atomic bool has_suspects;

/* The log's lock guards this. */
static struct {
    /* By tensor. The older generation is dropped, but for what has been read since. */
    struct table findings, older_findings;
    uint64_t nan_places[MAX_NAN_PLACES];
    int64_t after_nan_step;
    struct table novel_places; /* the step after the first in which each gave a novel digest */
    int64_t suspect_step, suspect_count, most_novel_tensors;
} seen;

void watch_start(void) {
    seen = (__typeof__(seen)){0};
    nan_count = 0;
    has_suspects = false;
    if (recording->options.against && !known_digests) {
        known_digests =
            log_map_shared(DIGESTS_NAME, recording->digest_count * (int64_t)sizeof *known_digests);
    }
}

static bool seeks_nan(void) { return recording->options.capture_nan && nan_count < MAX_NAN_PLACES; }

static bool seeks_divergence(void) { return known_digests && !recording->has_diverged; }

bool watch_is_on(void) { return seeks_nan() || seeks_divergence(); }

static int compare_digests(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

RARE static bool is_known(const struct summary *summary) {
    uint64_t digest;
    memcpy(&digest, summary->md5, sizeof digest);
    return bsearch(&digest, known_digests, (size_t)recording->digest_count, sizeof digest,
                   compare_digests) != NULL;
}

RARE static void remember(int64_t tensor, uint32_t findings) {
    if (seen.findings.count >= GENERATION_TENSORS) {
        table_clear(&seen.older_findings);
        seen.older_findings = seen.findings;
        seen.findings = (struct table){0};
    }
    struct table_entry *entry = table_get(&seen.findings, (uint64_t)tensor);
    if (entry) {
        entry->number = findings;
    }
}

RARE static uint32_t recall(int64_t tensor) {
    const struct table_entry *entry = table_find(&seen.findings, (uint64_t)tensor);
    if (entry) {
        return (uint32_t)entry->number;
    }
    entry = table_find(&seen.older_findings, (uint64_t)tensor);
    uint32_t findings = entry ? (uint32_t)entry->number : 0;
    if (findings) {
        remember(tensor, findings);
    }
    return findings;
}

void watch_summary(int64_t tensor, enum tensor_kind kind, const struct summary *summary) {
    if (!watch_is_on()) {
        return;
    }
    uint32_t findings = 0;
    /* Bad data is blamed on its first reader, as no op made it. */
    if (kind == TENSOR_OUTPUT || summary_looks_like_mask(summary)) {
        findings |= summary->nan_count > 0 ? HAS_NAN : 0;
        findings |= summary->inf_count > 0 ? HAS_INFINITY : 0;
    }
    if (summary->inf_count > 0 && summary_looks_like_mask(summary)) {
        findings |= IS_MASK;
    }
    if (kind == TENSOR_OUTPUT && seeks_divergence() && !is_known(summary)) {
        findings |= IS_NOVEL;
    }
    if (findings) {
        remember(tensor, findings);
    }
}

void watch_input(struct shim_op *op, int64_t tensor) {
    if (op->is_watched && tensor) {
        op->input_findings |= recall(tensor);
        op->last_inputs[op->input_count % LAST_INPUTS] = tensor;
    }
}

RARE static uint64_t place_key(const struct shim_op *op) {
    const uint64_t facts[] = {op->place.stack, (uintptr_t)op->place.module, op->phase};
    return hash_text(hash_bytes(0, facts, sizeof facts), op->name);
}

/* One from outside may have got its digest only now. */
static bool reads_mask(const struct shim_op *op) {
    for (int i = 0; i < LAST_INPUTS; i++) {
        if (op->last_inputs[i] && recall(op->last_inputs[i]) & IS_MASK) {
            return true;
        }
    }
    return false;
}

RARE static bool makes_nan(const struct shim_op *op, uint32_t findings) {
    if (op->input_findings & HAS_NAN) {
        return false;
    }
    if (findings & HAS_NAN) {
        return true;
    }
    if (!(findings & HAS_INFINITY) || op->input_findings & HAS_INFINITY || reads_mask(op)) {
        return false;
    }
    return !op->attrs || !(strstr(op->attrs, "\"inf\"") || strstr(op->attrs, "\"-inf\""));
}

/* Once for each place, and for each step. */
RARE static bool picks_for_nan(const struct shim_op *op, int64_t step) {
    uint64_t place = place_key(op);
    for (int i = 0; i < nan_count; i++) {
        if (seen.nan_places[i] == place) {
            return false;
        }
    }
    if (step < seen.after_nan_step) {
        return false;
    }
    seen.after_nan_step = step + 1;
    seen.nan_places[nan_count++] = place;
    return true;
}

/* A place that gave novel digests in an earlier step, with no divergence, is an observer's. */
RARE static bool picks_as_suspect(const struct shim_op *op, int64_t step) {
    struct table_entry *first = seen.novel_places.count < MAX_NOVEL_PLACES
                                    ? table_get(&seen.novel_places, place_key(op))
                                    : NULL;
    if (first && !first->number) {
        first->number = step + 1;
    }
    if (seen.suspect_step != step) {
        seen.suspect_step = step;
        seen.suspect_count = 0;
    }
    return first && first->number == step + 1 && seen.suspect_count++ < MAX_SUSPECTS_A_STEP;
}

void watch_end_op(struct shim_op *op, const struct thread *thread) {
    if (!op->is_watched) {
        return;
    }
    log_await_late();
    uint32_t findings = 0;
    int64_t novel_tensors = 0;
    log_lock();
    for (const struct kept_operand *output = op->kept_outputs; output; output = output->next) {
        uint32_t own = output->tensor ? recall(output->tensor) : 0;
        findings |= own;
        novel_tensors += own & IS_NOVEL ? 1 : 0;
    }
    enum keeping keeping = KEEP_IF_FAILED;
    if (op->traits & OP_SNAPSHOT) {
        if (novel_tensors > seen.most_novel_tensors) {
            seen.most_novel_tensors = novel_tensors;
            has_suspects = true;
        }
    } else if (findings & IS_NOVEL && seeks_divergence() && picks_as_suspect(op, thread->step)) {
        keeping = KEEP_IF_DIVERGED;
        has_suspects = true;
    }
    if (seeks_nan() && makes_nan(op, findings) && picks_for_nan(op, thread->step)) {
        keeping = KEEP_ALWAYS;
    }
    log_unlock();
    if (keeping != KEEP_IF_FAILED) {
        capture_afterwards(op, keeping);
    }
}

void watch_end_step(int64_t next_step) {
    if (has_suspects && atomic_exchange(&has_suspects, false)) {
        log_await_comparison(next_step);
    }
}
