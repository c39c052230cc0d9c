#include "viewer/verify/check_summary.h"

#include "core/embed.h"
#include "store/captures.h"
#include "viewer/trace/advice.h"
#include "viewer/trace/describe.h"
#include "viewer/trace/gaps.h"
#include "viewer/util/check_json.h"
#include "viewer/util/progress.h"
#include "viewer/verify/known_faults.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

EMBED(check_summary_sql, "store/queries/check_summary.sql");

enum candidate_column { OP_ID, HAS_DATA, MISSING, STORED_VERDICT, STORED_DETAIL, OP_NAME };

/* Ops with these traits compute nothing that could be checked. */
enum {
    UNCOUNTED_TRAITS =
        OP_GENERATED | OP_FAILED | OP_VIEW | OP_ALLOCATES | OP_UNLISTED | OP_HOST_READ
};

struct check_summary {
    const struct process_list *process_list;
    const struct backend *backend;
    int64_t passed, partial, unsupported, random, ran, compiled;
    bool filtered;
    json_t *failures, *next, *gaps, *known_faults;
    json_t *partial_by_cause, *unsupported_by_cause, *compiled_by_name, *opaque;
    /* Progress is counted in captured bytes. */
    int64_t all_bytes, done_bytes, op_bytes;
    double op_share;
};

static void show_share(void *context, double share) {
    struct check_summary *summary = context;
    summary->op_share = fmax(summary->op_share, share < 1 ? share : 0);
    progress_show("verifying",
                  summary->done_bytes + (int64_t)(summary->op_share * (double)summary->op_bytes),
                  summary->all_bytes);
}

/* NULL after a report. */
static json_t *check_capture(struct check_summary *summary, struct store *store, int64_t op_id) {
    struct capture *capture = capture_read(store, op_id);
    if (!capture) {
        store_damaged(store, "captured data belongs to no op");
        return NULL;
    }
    summary->op_bytes = capture_bytes(&capture->call);
    summary->op_share = 0;
    struct check check;
    struct check_options options = {.every_element = true,
                                    .ran_on_gpu = capture->ran_on_gpu,
                                    .backend = summary->backend,
                                    .progress = show_share,
                                    .context = summary};
    json_t *outcome = check_call(&capture->call, &options, &check)
                          ? check_json_outcome(&capture->call, &check)
                          : NULL;
    summary->done_bytes += summary->op_bytes;
    capture_free(capture);
    return outcome;
}

static void count_by_cause(json_t *groups, struct store *store, sqlite3_stmt *row,
                           const char *reason) {
    const char *name = store_column_text(row, OP_NAME);
    char *cause = format_text("%s\n%s", name ? name : "", reason ? reason : "");
    json_t *group = json_object_get(groups, cause);
    if (!group) {
        group = json_pack("{so so si so}", "name", json_from_text(name), "reason",
                          json_from_text(reason), "count", 0, "first",
                          describe_op(store, sqlite3_column_int64(row, OP_ID)));
        json_object_set_new_nocheck(groups, cause, group);
    }
    json_integer_set(json_object_get(group, "count"), member_integer(group, "count") + 1);
    free(cause);
}

/* A pass has a detail only if it left values out. */
static void add_pass(struct check_summary *summary, struct store *store, sqlite3_stmt *row,
                     const char *detail) {
    summary->passed++;
    if (detail) {
        summary->partial++;
        count_by_cause(summary->partial_by_cause, store, row, detail);
    }
}

/* Takes `outcome`. */
static void add_failure(struct check_summary *summary, const struct process *process,
                        sqlite3_stmt *row, json_t *outcome) {
    json_t *op = describe_op_fully(process->store, sqlite3_column_int64(row, OP_ID));
    bool has_data = sqlite3_column_int(row, HAS_DATA);
    if (has_data && json_array_size(summary->next) == 0) {
        json_array_append_new(
            summary->next, advice_for_op("To write out the op's inputs for a bug report:", "repro",
                                         summary->process_list, process, op));
    }
    json_object_del(op, "check");
    json_object_set_new(outcome, "captured", json_boolean(has_data));
    json_object_set_new(outcome, "op", op);
    json_t *environment = describe_environment(process);
    json_object_set_new(outcome, "known",
                        known_faults_match(summary->known_faults, outcome, environment));
    json_decref(environment);
    json_array_append_new(summary->failures, outcome);
}

static bool is_verdict(const char *verdict, enum check_verdict wanted) {
    return verdict && strcmp(verdict, check_verdict_name(wanted)) == 0;
}

/* A new check of every element replaces a stored one, unless it can say nothing. */
static bool add_op(struct check_summary *summary, const struct process *process,
                   sqlite3_stmt *row) {
    struct store *store = process->store;
    int64_t op_id = sqlite3_column_int64(row, OP_ID);
    const char *verdict = store_column_text(row, STORED_VERDICT);
    const char *reason = store_column_text(row, verdict ? STORED_DETAIL : MISSING);
    json_t *outcome = NULL;
    if (sqlite3_column_int(row, HAS_DATA) && !(outcome = check_capture(summary, store, op_id))) {
        return false;
    }
    const char *fresh = member_text(outcome, "verdict", NULL);
    if (is_verdict(fresh, CHECK_FAIL)) {
        add_failure(summary, process, row, json_incref(outcome));
    } else if (!is_verdict(fresh, CHECK_PASS) && is_verdict(verdict, CHECK_FAIL)) {
        add_failure(summary, process, row,
                    json_first_row(store, store_query(store, check_summary_sql, "stored failure",
                                                      "i", op_id)));
    } else if (is_verdict(fresh ? fresh : verdict, CHECK_PASS)) {
        add_pass(summary, store, row, fresh ? member_text(outcome, "detail", NULL) : reason);
    } else {
        summary->unsupported++;
        count_by_cause(summary->unsupported_by_cause, store, row,
                       member_text(outcome, "detail", reason));
    }
    json_decref(outcome);
    return true;
}

static void add_compiled(struct check_summary *summary, const struct process *process) {
    struct store *store = process->store;
    sqlite3_stmt *row = store_query(store, check_summary_sql, "compiled", "iii", process->first_id,
                                    process->end_id, (int64_t)(OP_OPAQUE | OP_GENERATED));
    while (store_next(store, row)) {
        const char *name = store_column_text(row, 0);
        int64_t count = sqlite3_column_int64(row, 1);
        json_t *group = json_object_get(summary->compiled_by_name, name ? name : "");
        if (!group) {
            group = json_pack("{so si so}", "name", json_from_text(name), "count", 0, "first",
                              describe_op(store, sqlite3_column_int64(row, 2)));
            json_object_set_new_nocheck(summary->compiled_by_name, name ? name : "", group);
        }
        json_integer_set(json_object_get(group, "count"), member_integer(group, "count") + count);
        summary->compiled += count;
    }
}

static void add_opaque_notices(struct check_summary *summary, struct store *store) {
    sqlite3_stmt *row = store_query(store, check_summary_sql, "opaque notices", "");
    while (store_next(store, row)) {
        const char *message = store_column_text(row, 0);
        add_sentence(summary->opaque, "%s", message ? message : "");
    }
}

static bool add_process(struct check_summary *summary, const struct process *process) {
    struct store *store = process->store;
    if (process->filtered || process->steps_chosen || process_is_abridged(process)) {
        summary->filtered = true;
    }
    add_compiled(summary, process);
    summary->ran +=
        store_integer(store, store_query(store, check_summary_sql, "ran", "iii", process->first_id,
                                         process->end_id, (int64_t)UNCOUNTED_TRAITS));
    summary->random +=
        store_integer(store, store_query(store, check_summary_sql, "random", "iii",
                                         process->first_id, process->end_id, (int64_t)OP_RANDOM));
    sqlite3_stmt *row =
        store_query(store, check_summary_sql, "candidates", "iii", process->first_id,
                    process->end_id, (int64_t)(OP_RANDOM | UNCOUNTED_TRAITS));
    while (store_next(store, row)) {
        if (!add_op(summary, process, row)) {
            return false;
        }
    }
    return store_ok(store);
}

/* An array of the object's groups, the largest first. */
static json_t *by_count(json_t *groups) {
    json_t *sorted = json_array();
    const char *key = NULL;
    json_t *group = NULL;
    json_object_foreach(groups, key, group) {
        size_t place = 0;
        while (member_integer(json_array_get(sorted, place), "count") >=
               member_integer(group, "count")) {
            place++;
        }
        json_array_insert(sorted, place, group);
    }
    return sorted;
}

static json_t *document_of(const struct check_summary *summary) {
    json_int_t failed = (json_int_t)json_array_size(summary->failures);
    enum check_verdict verdict = CHECK_UNSUPPORTED;
    if (failed > 0) {
        verdict = CHECK_FAIL;
    } else if (summary->passed > 0) {
        verdict = CHECK_PASS;
    }
    json_t *document = json_pack("{ss}", "verdict", check_verdict_name(verdict));
    json_object_set_new(document, "checked", json_integer(summary->passed + failed));
    json_object_set_new(document, "ran", json_integer(summary->ran));
    json_object_set_new(document, "passed", json_integer(summary->passed));
    json_object_set_new(document, "partial", json_integer(summary->partial));
    json_object_set_new(document, "failed", json_integer(failed));
    json_object_set_new(document, "unsupported", json_integer(summary->unsupported));
    json_object_set_new(document, "random", json_integer(summary->random));
    json_object_set_new(document, "compiled", json_integer(summary->compiled));
    json_object_set_new(document, "filtered", json_boolean(summary->filtered));
    json_object_set(document, "failures", summary->failures);
    json_object_set_new(document, "unsupported_ops", by_count(summary->unsupported_by_cause));
    json_object_set_new(document, "partial_ops", by_count(summary->partial_by_cause));
    json_object_set_new(document, "compiled_ops", by_count(summary->compiled_by_name));
    json_object_set(document, "opaque", summary->opaque);
    json_object_set(document, "incomplete", summary->gaps);
    json_object_set(document, "next", summary->next);
    return document;
}

json_t *check_summary_make(const struct process_list *process_list, const struct backend *backend) {
    struct check_summary summary = {.process_list = process_list,
                                    .backend = backend,
                                    .failures = json_array(),
                                    .next = json_array(),
                                    .gaps = json_array(),
                                    .known_faults = known_faults_read(),
                                    .opaque = json_array(),
                                    .compiled_by_name = json_object(),
                                    .partial_by_cause = json_object(),
                                    .unsupported_by_cause = json_object()};
    for (int64_t i = 0; i < process_list->run->stores.count; i++) {
        struct store *store = process_list->run->stores.items[i];
        add_opaque_notices(&summary, store);
        summary.all_bytes +=
            store_integer(store, store_query(store, check_summary_sql, "captured bytes", "ii",
                                             (int64_t)0, INT64_MAX));
    }
    gaps_add(summary.gaps, process_list, "the run");
    bool ok = run_ok(process_list->run);
    for (int64_t i = 0; ok && i < process_list->processes.count; i++) {
        ok = add_process(&summary, &process_list->processes.items[i]);
    }
    progress_end();
    json_t *document = ok ? document_of(&summary) : NULL;
    json_decref(summary.failures);
    json_decref(summary.next);
    json_decref(summary.gaps);
    json_decref(summary.known_faults);
    json_decref(summary.opaque);
    json_decref(summary.compiled_by_name);
    json_decref(summary.partial_by_cause);
    json_decref(summary.unsupported_by_cause);
    return document;
}
