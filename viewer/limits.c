#include "viewer/limits.h"

#include "core/embed.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

EMBED(limits_sql, "viewer/limits.sql");

static bool same_option(struct store *a, struct store *b, const char *key, const char *remedy) {
    char *of_a = recording_option(a, key);
    char *of_b = recording_option(b, key);
    bool ok = store_ok(a) && store_ok(b) &&
              (strcmp(of_a ? of_a : "", of_b ? of_b : "") == 0 ||
               FAIL("%s has %s %s but %s has %s, so they cannot be compared; record both with %s",
                    store_path(a), key, of_a ? of_a : "none", store_path(b), of_b ? of_b : "none",
                    remedy));
    free(of_a);
    free(of_b);
    return ok;
}

static bool all_digest_like(const struct run *run, struct store *model) {
    for (int64_t i = 0; i < run->stores.count; i++) {
        struct store *store = run->stores.items[i];
        if (!same_option(model, store, "hash", "the same --hash") ||
            !same_option(model, store, "precision", "the same --precision") ||
            !same_option(model, store, "sketch_version", "the same version of opsum")) {
            return false;
        }
    }
    return true;
}

bool digests_are_comparable(const struct run *a, const struct run *b) {
    return all_digest_like(a, a->stores.items[0]) && all_digest_like(b, a->stores.items[0]);
}

bool has_ops(const struct roster *roster) {
    return roster->processes.count > 0 ||
           FAIL("nothing to compare: %s holds no ops; `opsum show` lists its notices, and `opsum "
                "doctor` says what can be traced",
                roster->run->path);
}

bool has_opaque_code(const struct roster *roster) {
    bool found = false;
    for (int64_t i = 0; i < roster->run->stores.count; i++) {
        struct store *store = roster->run->stores.items[i];
        found |= store_has_row(store, store_query(store, limits_sql, "opaque", ""));
    }
    return found;
}

/* A parent may stop its workers in any way, once it has what it needs. */
static char *bad_ending(const struct process *process, const char *name) {
    if (process->is_worker) {
        return NULL;
    }
    if (strcmp(process->ending, "signal") == 0) {
        return format_text("%s (%s) died of signal %" PRId64, name, process->role,
                           process->exit_status - 128);
    }
    if (strcmp(process->ending, "vanished") == 0) {
        return format_text("%s (%s) ended without an exit: it was killed, or it crashed", name,
                           process->role);
    }
    return *process->ending ? NULL : format_text("%s (%s) is still running", name, process->role);
}

void list_gaps(const struct roster *roster, const char *name,
               void (*note)(void *context, char *gap), void *context) {
    bool ended_well = true;
    for (int64_t i = 0; i < roster->processes.count; i++) {
        char *gap = bad_ending(&roster->processes.items[i], name);
        if (gap) {
            ended_well = false;
            note(context, gap);
        }
    }
    for (int64_t i = 0; i < roster->run->stores.count; i++) {
        struct store *store = roster->run->stores.items[i];
        sqlite3_stmt *row = store_query(store, limits_sql, "killed_roots", "");
        while (ended_well && store_next(store, row)) {
            note(context,
                 format_text("%s's command died of signal %d", name, sqlite3_column_int(row, 0)));
        }
        row = store_query(store, limits_sql, "losses", "");
        while (store_next(store, row)) {
            const char *message = column_text(row, 2);
            note(context,
                 format_text("%s has a notice (%s, count %lld): %s", name, column_text(row, 0),
                             sqlite3_column_int64(row, 1), message ? message : ""));
        }
    }
}
