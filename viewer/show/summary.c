#include "viewer/show/show.h"

#include "core/embed.h"
#include "core/indexing_ops.h"
#include "viewer/show/history.h"
#include "viewer/trace/advice.h"
#include "viewer/trace/describe.h"
#include "viewer/util/progress.h"
#include "viewer/util/text.h"

#include <stdlib.h>
#include <string.h>

EMBED(summary_sql, "store/queries/summary.sql");

enum { COSTLIEST_KEPT = 10, WASTEFUL_FACTOR = 16, WASTEFUL_BYTES = 64 << 20 };

static sqlite3_stmt *query_process(const struct process *process, const char *name) {
    return store_query(process->store, summary_sql, name, "ii", process->first_id, process->end_id);
}

static void add_integer(json_t *object, const char *key, int64_t more) {
    int64_t sum = 0;
    bool overflows = __builtin_add_overflow(member_integer(object, key), more, &sum);
    json_object_set_new(object, key, json_integer(overflows ? INT64_MAX : sum));
}

static void add_counts(json_t *totals, const struct process *process, const char *query) {
    json_t *row = json_first_row(process->store, query_process(process, query));
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at)) {
        add_integer(totals, json_object_iter_key(at),
                    json_integer_value(json_object_iter_value(at)));
    }
    json_decref(row);
}

/* Merges rows into `groups`: those that differ only in `count` and `bytes` are added up. */
static void add_groups(json_t *groups, const struct process *process, const char *query) {
    sqlite3_stmt *rows = query_process(process, query);
    while (store_next(process->store, rows)) {
        json_t *row = json_from_row(rows);
        int64_t count = member_integer(row, "count");
        int64_t bytes = member_integer(row, "bytes");
        bool has_bytes = json_object_del(row, "bytes") == 0;
        json_object_del(row, "count");
        char *key = json_to_text(row);
        if (!json_object_get(groups, key)) {
            json_object_set(groups, key, row);
        }
        add_integer(json_object_get(groups, key), "count", count);
        if (has_bytes) {
            add_integer(json_object_get(groups, key), "bytes", bytes);
        }
        free(key);
        json_decref(row);
    }
}

static int greatest_first(const void *left, const void *right, void *key) {
    int64_t a = member_integer(*(json_t *const *)left, key);
    int64_t b = member_integer(*(json_t *const *)right, key);
    return (a < b) - (a > b);
}

/* Takes `groups`. */
static json_t *ranked(json_t *groups, const char *key, int64_t limit) {
    json_t **rows = allocate((int64_t)json_object_size(groups), sizeof(json_t *));
    int64_t count = 0;
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at)) {
        rows[count++] = json_object_iter_value(at);
    }
    qsort_r(rows, count, sizeof(json_t *), greatest_first, (void *)key);
    json_t *ranking = json_array();
    for (int64_t i = 0; i < count && i < limit; i++) {
        json_array_append(ranking, rows[i]);
    }
    free(rows);
    json_decref(groups);
    return ranking;
}

static json_t *summarise_process(const struct process *process) {
    struct store *store = process->store;
    json_t *summary =
        json_first_row(store, store_query(store, summary_sql, "process", "i", process->id));
    json_t *unfinished = json_array();
    sqlite3_stmt *row = query_process(process, "unfinished");
    while (store_next(store, row)) {
        json_array_append_new(unfinished, describe_op(store, sqlite3_column_int64(row, 0)));
    }
    json_object_set_new(summary, "role", json_from_text(process->role));
    json_object_update_new(summary, json_first_row(store, query_process(process, "steps")));
    json_object_set_new(summary, "unfinished", unfinished);
    json_object_set_new(summary, "environment", describe_environment(process));
    return summary;
}

static void add_files(json_t *document, const struct run *run) {
    for (int64_t i = 0; i < run->stores.count; i++) {
        struct store *store = run->stores.items[i];
        json_t *notices = json_all_rows(store, store_query(store, summary_sql, "notices", ""));
        json_t *roots = json_all_rows(store, store_query(store, summary_sql, "roots", ""));
        json_array_extend(member(document, "notices"), notices);
        json_array_extend(member(document, "commands"), roots);
        json_decref(notices);
        json_decref(roots);
        sqlite3_stmt *row = store_query(store, summary_sql, "meta", "");
        while (store_next(store, row)) {
            json_object_set_new(member(document, "meta"), store_column_text(row, 0),
                                json_from_text(store_column_text(row, 1)));
        }
    }
}

static json_t *advise_on_run(const json_t *document, const struct run *run) {
    json_t *next = json_array();
    if (member_integer(document, "with_nan") > 0) {
        json_array_append_new(next, advice_for_path("To find where the NaNs come from:", "show",
                                                    run->path, " --nan"));
    }
    if (member_integer(member(document, "checks"), "fail") > 0) {
        json_array_append_new(
            next, advice_for_path("To see the failed checks:", "verify", run->path, ""));
    }
    return next;
}

static bool is_known_to_index(const char *op) {
    return text_starts_with(op, "aten::") && strstr(" " INDEXING_WRITES " " INDEXING_READS " ",
                                                    phrase(" %s ", op + strlen("aten::")).text);
}

/* A digest is of a whole tensor, also where an op reads or writes a few of its rows. */
static void advise_on_cost(json_t *document, const struct process_list *process_list) {
    const struct process *process = process_list->processes.items;
    double share = (double)member_integer(document, "hashed_bytes") / 4 /
                   (double)process_list->processes.count;
    bool is_spared = process_list->run->facts[0].spares_indexed;
    bool can_be_spared = false;
    char *skips = copy_text("");
    sqlite3_stmt *row = query_process(process, "indexing");
    while (store_next(process->store, row)) {
        const char *op = store_column_text(row, 0);
        double hashed = sqlite3_column_double(row, 1);
        if (!op || hashed <= WASTEFUL_BYTES || hashed <= share ||
            hashed <= WASTEFUL_FACTOR * sqlite3_column_double(row, 2)) {
            continue;
        }
        if (is_known_to_index(op)) {
            can_be_spared = !is_spared;
            continue;
        }
        char *name = shell_word(op);
        char *longer = format_text("%s --skip %s", skips, name);
        free(name);
        free(skips);
        skips = longer;
    }
    if (can_be_spared || *skips) {
        char *job = advice_job_command(process);
        json_t *advice =
            advice_new("Ops that touch a few rows had whole tensors hashed. To hash less:");
        advice_add_command(
            advice, format_text("opsum record%s%s -- %s",
                                can_be_spared || is_spared ? " --inputs touched" : "", skips, job));
        json_array_append_new(member(document, "next"), advice);
        free(job);
    }
    free(skips);
}

json_t *show_summary(const struct process_list *process_list) {
    json_t *document = json_pack("{ss so s{} s[] s[] s[] si si s{}}", "kind", "run", "run",
                                 json_from_text(process_list->run->path), "meta", "commands",
                                 "processes", "notices", "ops", 0, "tensors", 0, "checks");
    json_t *names = json_object();
    json_t *costs = json_object();
    add_files(document, process_list->run);
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        const struct process *process = &process_list->processes.items[i];
        json_t *summary = summarise_process(process);
        add_integer(document, "ops", member_integer(summary, "ops"));
        json_array_append_new(member(document, "processes"), summary);
        progress_show("reading", 3 * i + 1, 3 * process_list->processes.count);
        add_counts(document, process, "tensors");
        add_counts(member(document, "checks"), process, "checks");
        add_groups(names, process, "names");
        progress_show("reading", 3 * i + 2, 3 * process_list->processes.count);
        add_groups(costs, process, "costliest");
    }
    progress_end();
    add_integer(document, "hashed_bytes", 0);
    for (void *at = json_object_iter(costs); at; at = json_object_iter_next(costs, at)) {
        add_integer(document, "hashed_bytes", member_integer(json_object_iter_value(at), "bytes"));
    }
    json_object_set_new(document, "names", ranked(names, "count", INT64_MAX));
    json_object_set_new(document, "costliest", ranked(costs, "bytes", COSTLIEST_KEPT));
    json_object_set_new(document, "next", advise_on_run(document, process_list->run));
    history_explain(document, process_list);
    if (process_list->processes.count > 0) {
        advise_on_cost(document, process_list);
    }
    return document;
}
