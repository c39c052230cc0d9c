#include "viewer/show/show.h"

#include "core/embed.h"
#include "viewer/trace/describe.h"

EMBED(failures_sql, "viewer/show/failures.sql");

enum { MAX_FAILURES = 20 };

void show_add_failed_checks(json_t *checks, const struct process_list *process_list,
                            const char *run) {
    int64_t room = MAX_FAILURES;
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        const struct process *process = &process_list->processes.items[i];
        struct store *store = process->store;
        sqlite3_stmt *row = store_query(store, failures_sql, "failed", "iii", process->first_id,
                                        process->end_id, room);
        for (; store_next(store, row); room--) {
            json_t *check = json_from_row(row);
            json_object_del(check, "op_id");
            json_object_set_new(check, "run", json_from_text(run));
            json_object_set_new(check, "op", describe_op(store, sqlite3_column_int64(row, 0)));
            json_array_append_new(checks, check);
        }
    }
}
