/* The Trace Event format, written an event at a time so that memory stays small. */
#include "viewer/export/export.h"
#include "viewer/util/json.h"

#include <inttypes.h>
#include <stdlib.h>

struct timeline {
    FILE *out;
    int64_t pid, event_count;
};

/* Takes the event. Viewers treat thread 0 as the kernel's idle thread, and thread ids as unique
 * across processes. */
static void write_event(struct timeline *timeline, int64_t thread, json_t *event) {
    enum { THREADS_PER_PROCESS = 10000 };
    json_int_t pid = timeline->pid * THREADS_PER_PROCESS;
    json_object_set_new(event, "pid", json_integer(pid));
    json_object_set_new(event, "tid", json_integer(pid + thread));
    char *text = json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fprintf(timeline->out, "%s\n%s", timeline->event_count++ ? "," : "", text ? text : "{}");
    free(text);
    json_decref(event);
}

/* Takes the name. */
static void name_track(struct timeline *timeline, const char *kind, int64_t thread, char *name) {
    write_event(timeline, thread,
                json_pack("{s:s, s:s, s:{s:o}}", "ph", "M", "name", kind, "args", "name",
                          json_from_text(name)));
    free(name);
}

static void name_tracks(struct timeline *timeline, const struct exported_process *process,
                        int64_t step) {
    name_track(timeline, "process_name", 0,
               process->rank == ANY
                   ? format_text("process %" PRId64 ": %s", process->id, process->command)
                   : format_text("rank %" PRId64 ": %s", process->rank, process->command));
    sqlite3_stmt *row = export_query(process, "threads", step);
    while (store_next(process->store, row)) {
        int64_t thread = sqlite3_column_int64(row, 0);
        name_track(timeline, "thread_name", thread,
                   thread ? format_text("thread %" PRId64, thread) : copy_text("main thread"));
    }
}

/* An op that never finished is a "B" with no "E", which viewers draw to the end of the trace. */
static void write_op(struct timeline *timeline, json_t *op) {
    static const char *const moved[] = {"name", "layer", "thread", "start_ns", "duration_ns"};
    bool finished = member(op, "duration_ns") != NULL;
    int64_t thread = member_integer(op, "thread");
    json_t *event = json_pack("{s:s, s:s, s:s, s:f}", "ph", finished ? "X" : "B", "name",
                              member_text(op, "name", "?"), "cat", member_text(op, "layer", "?"),
                              "ts", (double)member_integer(op, "start_ns") / 1e3);
    if (finished) {
        json_object_set_new(event, "dur",
                            json_real((double)member_integer(op, "duration_ns") / 1e3));
    }
    for (int64_t i = 0; i < COUNT_OF(moved); i++) {
        json_object_del(op, moved[i]);
    }
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(op, next, key, value) {
        if (json_is_null(value)) {
            json_object_del(op, key);
        }
    }
    json_object_set_new(event, "args", op);
    write_event(timeline, thread, event);
}

bool export_perfetto(const struct export *export) {
    struct timeline timeline = {.out = export->out};
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", export->out);
    for (int64_t i = 0; i < export->processes.count; i++) {
        const struct exported_process *process = &export->processes.items[i];
        timeline.pid = i + 1;
        name_tracks(&timeline, process, export->step);
        sqlite3_stmt *row = export_query(process, "events", export->step);
        while (!ferror(export->out) && store_next(process->store, row)) {
            write_op(&timeline, json_from_row(row));
        }
    }
    fputs("\n]}\n", export->out);
    return true;
}
