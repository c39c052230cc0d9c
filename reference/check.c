#include "reference/check.h"

#include "reference/judge.h"
#include "reference/list_items.h"
#include "reference/ops/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const char *check_verdict_name(enum check_verdict verdict) {
    static const char *const names[] = {"pass", "fail", "unsupported"};
    return names[verdict];
}

/* An argument that the reference never looked at might have changed the result, and even its form.
 */
static void require_all_read(struct plan *plan) {
    const char *name = NULL;
    json_t *attr = NULL;
    json_object_foreach(plan->unread_attrs, name, attr) {
        if (!json_is_null(attr)) {
            *plan->mismatch = (struct mismatch){0};
            plan_unsupported(plan, "the reference does not know its argument '%s'", name);
        }
    }
    const struct call *call = plan->call;
    for (int64_t i = 0; i < call->input_count; i++) {
        if (!plan->input_read[i] && !op_input_is_unread(&call->inputs[i])) {
            plan_unsupported(plan, "the reference does not know its input '%s'",
                             call->inputs[i].name);
        }
    }
}

static void note_unknown_output(const struct plan *plan, struct doubts *doubts) {
    const struct call *call = plan->call;
    for (int64_t i = 0; i < call->output_count && !doubts->unknown; i++) {
        if (!plan->output_known[i] && tensor_count(&call->outputs[i].tensor) > 0) {
            doubts->unknown = call->outputs[i].name;
        }
    }
}

static void require_all_judged(struct plan *plan, const struct check *check,
                               const struct doubts *doubts) {
    if (doubts->unknown) {
        plan_unsupported(plan, "the reference does not compute its output '%s'", doubts->unknown);
    }
    if (plan->call->output_count == 0) {
        plan_unsupported(plan, "it has no output to check");
    }
    if (doubts->undetermined > 0) {
        plan_unsupported(
            plan,
            "%" PRId64 " of %" PRId64 " values have no one right answer, may overflow the "
            "accumulator of a sum, or are integers too large for float64",
            doubts->undetermined, doubts->undetermined + check->left_out + check->compared);
    }
    if (doubts->too_wide) {
        plan_unsupported(plan,
                         "the bound on rounding is too wide to tell its output '%s' from zero",
                         doubts->too_wide);
    }
}

/* Of the whole call, or of one item of its lists. */
static void check_once(struct plan *plan, struct check *check, struct doubts *doubts) {
    json_object_update(plan->unread_attrs, plan->attrs);
    memset(plan->input_read, false, plan->call->input_count);
    memset(plan->output_known, false, plan->call->output_count);
    plan_state_start(plan);
    op_table_plan(plan);
    require_all_read(plan);
    note_unknown_output(plan, doubts);
    for (int64_t i = 0; i < plan->state.expectations.count && !check->mismatch.output[0]; i++) {
        judge_output(plan, plan->state.expectations.items[i], check, doubts);
    }
    plan_state_free(plan);
}

static void check_each_item(struct plan *plan, struct list_items *items, struct check *check,
                            struct doubts *doubts) {
    const struct call *whole = plan->call;
    plan->lists = op_table_layer(whole->layer)->lists;
    for (const struct list_item *item; (item = list_items_get(items, ++plan->list_index));) {
        plan->call = &item->call;
        plan->output_positions = item->output_positions;
        check_once(plan, check, doubts);
    }
    plan->call = whole;
}

static void run_check(struct plan *plan, struct list_items *items, struct check *check) {
    if (!json_is_object(plan->attrs)) {
        plan_unsupported(plan, "its arguments were not recorded in full");
    }
    struct doubts doubts = {0};
    if (items) {
        check_each_item(plan, items, check, &doubts);
    } else {
        check_once(plan, check, &doubts);
    }
    if (check->outside == 0) {
        require_all_judged(plan, check, &doubts);
    }
    if (check->outside == 0 && check->left_out > 0) {
        snprintf(check->reason, sizeof check->reason,
                 "%" PRId64 " of %" PRId64 " values were not checked, as they have no one right "
                 "answer or are integers too large for float64",
                 check->left_out, check->left_out + check->compared);
    }
    check->verdict = check->outside > 0 ? CHECK_FAIL : CHECK_PASS;
}

static void try_check(struct plan *plan, struct list_items *items, struct check *check) {
    if (setjmp(plan->on_unsupported) == 0) {
        run_check(plan, items, check);
    }
}

/* NULL unless it is an op on lists. */
static struct list_items *items_of(const struct call *call) {
    const struct op_layer *layer = op_table_layer(call->layer);
    int64_t length = layer && layer->lists ? layer->lists->length(call) : -1;
    return length >= 0 ? list_items_make(call, length) : NULL;
}

bool check_call(const struct call *call, const struct check_options *options, struct check *check) {
    *check = (struct check){.verdict = CHECK_UNSUPPORTED};
    json_t *attrs = json_loads(call->attrs ? call->attrs : "{}", 0, NULL);
    struct plan plan = {.call = call,
                        .options = options,
                        .attrs = attrs,
                        .unread_attrs = json_object(),
                        .input_read = allocate(call->input_count + 1, sizeof(bool)),
                        .output_known = allocate(call->output_count + 1, sizeof(bool)),
                        .list_index = -1,
                        .mismatch = &check->mismatch,
                        .reason = check->reason,
                        .reason_size = sizeof check->reason};
    struct list_items *items = items_of(call);
    try_check(&plan, items, check);
    list_items_free(items);
    /* A wrong form is a failure even where it kept the formula from being planned. */
    if (check->mismatch.output[0]) {
        check->verdict = CHECK_FAIL;
        check->compared = check->outside = 0;
        check->worst = (struct finding){.error = INFINITY};
    }
    plan_state_free(&plan);
    json_decref(plan.unread_attrs);
    json_decref(attrs);
    free(plan.input_read);
    free(plan.output_known);
    return !plan.backend_failed;
}
