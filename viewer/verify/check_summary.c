#include "viewer/verify/check_summary.h"

#include "core/embed.h"
#include "store/captures.h"
#include "viewer/trace/advice.h"
#include "viewer/trace/describe.h"
#include "viewer/trace/gaps.h"
#include "viewer/util/check_json.h"
#include "viewer/util/progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

EMBED(survey_sql, "store/queries/check_summary.sql");

enum candidate_column { OP_ID, HAS_DATA, MISSING, STORED_VERDICT, STORED_DETAIL, OP_NAME };

struct survey {
    const struct process_list *process_list;
    const struct backend *backend;
    int64_t passed, unsupported, random;
    json_t *failures, *next, *gaps;
    json_t *unsupported_by_cause;
    /* Progress is counted in captured bytes. */
    int64_t all_bytes, done_bytes, op_bytes;
    double op_share;
};

static void show_share(void *context, double share) {
    struct survey *survey = context;
    survey->op_share = fmax(survey->op_share, share < 1 ? share : 0);
    progress_show("verifying",
                  survey->done_bytes + (int64_t)(survey->op_share * (double)survey->op_bytes),
                  survey->all_bytes);
}

/* NULL after a report. */
static json_t *check_capture(struct survey *survey, struct store *store, int64_t op_id) {
    struct capture *capture = capture_read(store, op_id);
    if (!capture) {
        store_damaged(store, "captured data belongs to no op");
        return NULL;
    }
    survey->op_bytes = capture_bytes(&capture->call);
    survey->op_share = 0;
    struct check check;
    struct check_options options = {.every_element = true,
                                    .ran_on_gpu = capture->ran_on_gpu,
                                    .backend = survey->backend,
                                    .progress = show_share,
                                    .context = survey};
    json_t *outcome =
        check_call(&capture->call, &options, &check) ? outcome_of(&capture->call, &check) : NULL;
    survey->done_bytes += survey->op_bytes;
    capture_free(capture);
    return outcome;
}

static void add_unsupported(struct survey *survey, struct store *store, sqlite3_stmt *row,
                            const char *reason) {
    const char *name = column_text(row, OP_NAME);
    char *cause = format_text("%s\n%s", name ? name : "", reason ? reason : "");
    json_t *group = json_object_get(survey->unsupported_by_cause, cause);
    if (!group) {
        group = json_pack("{so so si so}", "name", json_from_text(name), "reason",
                          json_from_text(reason), "count", 0, "first",
                          describe_op(store, sqlite3_column_int64(row, OP_ID)));
        json_object_set_new_nocheck(survey->unsupported_by_cause, cause, group);
    }
    json_integer_set(json_object_get(group, "count"), member_integer(group, "count") + 1);
    survey->unsupported++;
    free(cause);
}

/* Takes `outcome`. */
static void add_failure(struct survey *survey, const struct process *process, sqlite3_stmt *row,
                        json_t *outcome) {
    json_t *op = describe_op_fully(process->store, sqlite3_column_int64(row, OP_ID));
    bool has_data = sqlite3_column_int(row, HAS_DATA);
    if (has_data && json_array_size(survey->next) == 0) {
        json_array_append_new(
            survey->next, advise_on_op("To write out the op's inputs for a bug report:", "repro",
                                       survey->process_list, process, op));
    }
    json_object_del(op, "check");
    json_object_set_new(outcome, "captured", json_boolean(has_data));
    json_object_set_new(outcome, "op", op);
    json_array_append_new(survey->failures, outcome);
}

static bool is_verdict(const char *verdict, enum check_verdict wanted) {
    return verdict && strcmp(verdict, check_verdict_name(wanted)) == 0;
}

/* A new check of every element replaces a stored one, unless it can say nothing. */
static bool survey_op(struct survey *survey, const struct process *process, sqlite3_stmt *row) {
    struct store *store = process->store;
    int64_t op_id = sqlite3_column_int64(row, OP_ID);
    const char *verdict = column_text(row, STORED_VERDICT);
    const char *reason = column_text(row, verdict ? STORED_DETAIL : MISSING);
    json_t *outcome = NULL;
    if (sqlite3_column_int(row, HAS_DATA) && !(outcome = check_capture(survey, store, op_id))) {
        return false;
    }
    const char *fresh = member_text(outcome, "verdict", NULL);
    if (is_verdict(fresh, CHECK_FAIL)) {
        add_failure(survey, process, row, json_incref(outcome));
    } else if (!is_verdict(fresh, CHECK_PASS) && is_verdict(verdict, CHECK_FAIL)) {
        add_failure(
            survey, process, row,
            json_first_row(store, store_query(store, survey_sql, "stored failure", "i", op_id)));
    } else if (is_verdict(fresh ? fresh : verdict, CHECK_PASS)) {
        survey->passed++;
    } else {
        add_unsupported(survey, store, row, member_text(outcome, "detail", reason));
    }
    json_decref(outcome);
    return true;
}

static bool survey_process(struct survey *survey, const struct process *process) {
    struct store *store = process->store;
    survey->random +=
        store_integer(store, store_query(store, survey_sql, "random", "iii", process->first_id,
                                         process->end_id, (int64_t)OP_RANDOM));
    sqlite3_stmt *row =
        store_query(store, survey_sql, "candidates", "iii", process->first_id, process->end_id,
                    (int64_t)(OP_RANDOM | OP_FAILED | OP_VIEW | OP_ALLOCATES));
    while (store_next(store, row)) {
        if (!survey_op(survey, process, row)) {
            return false;
        }
    }
    return store_ok(store);
}

static json_t *document_of(const struct survey *survey) {
    json_t *unsupported = json_array();
    const char *cause = NULL;
    json_t *group = NULL;
    json_object_foreach(survey->unsupported_by_cause, cause, group) {
        size_t place = 0;
        while (member_integer(json_array_get(unsupported, place), "count") >=
               member_integer(group, "count")) {
            place++;
        }
        json_array_insert(unsupported, place, group);
    }
    json_int_t failed = (json_int_t)json_array_size(survey->failures);
    enum check_verdict verdict = failed           ? CHECK_FAIL
                                 : survey->passed ? CHECK_PASS
                                                  : CHECK_UNSUPPORTED;
    return json_pack("{ss sI sI sI sI sO so sO sO}", "verdict", check_verdict_name(verdict),
                     "passed", (json_int_t)survey->passed, "failed", failed, "unsupported",
                     (json_int_t)survey->unsupported, "random", (json_int_t)survey->random,
                     "failures", survey->failures, "unsupported_ops", unsupported, "incomplete",
                     survey->gaps, "next", survey->next);
}

json_t *survey_checks(const struct process_list *process_list, const struct backend *backend) {
    struct survey survey = {.process_list = process_list,
                            .backend = backend,
                            .failures = json_array(),
                            .next = json_array(),
                            .gaps = json_array(),
                            .unsupported_by_cause = json_object()};
    for (int64_t i = 0; i < process_list->run->stores.count; i++) {
        struct store *store = process_list->run->stores.items[i];
        survey.all_bytes += store_integer(
            store, store_query(store, survey_sql, "captured bytes", "ii", (int64_t)0, INT64_MAX));
    }
    add_gaps(survey.gaps, process_list, "the run");
    bool ok = run_ok(process_list->run);
    for (int64_t i = 0; ok && i < process_list->processes.count; i++) {
        ok = survey_process(&survey, &process_list->processes.items[i]);
    }
    progress_end();
    json_t *document = ok ? document_of(&survey) : NULL;
    json_decref(survey.failures);
    json_decref(survey.next);
    json_decref(survey.gaps);
    json_decref(survey.unsupported_by_cause);
    return document;
}
