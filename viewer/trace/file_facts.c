#include "viewer/trace/file_facts.h"

#include "core/embed.h"
#include "viewer/trace/process_list.h"

#include <stdlib.h>
#include <string.h>

EMBED(gaps_sql, "store/queries/gaps.sql");

static void read_bad_roots(struct file_facts *facts, struct store *store) {
    sqlite3_stmt *row = store_query(store, gaps_sql, "unfinished_roots", "");
    while (store_next(store, row)) {
        *APPEND(facts->bad_roots) =
            store_column_text(row, 0)
                ? format_text("'s command died of signal %d", sqlite3_column_int(row, 1))
                : copy_text("'s command is still running");
    }
}

static void read_losses(struct file_facts *facts, struct store *store) {
    sqlite3_stmt *row = store_query(store, gaps_sql, "losses", "");
    while (store_next(store, row)) {
        const char *message = store_column_text(row, 2);
        *APPEND(facts->losses) =
            format_text(" has a notice (%s, count %lld): %s", store_column_text(row, 0),
                        sqlite3_column_int64(row, 1), message ? message : "");
    }
}

struct file_facts file_facts_read(struct store *store) {
    struct file_facts facts = {0};
    facts.hash = recording_option(store, "hash");
    facts.precision = recording_option(store, "precision");
    facts.sketch_version = recording_option(store, "sketch_version");
    char *inputs = recording_option(store, "inputs");
    facts.spares_indexed = inputs && strcmp(inputs, "touched") == 0;
    free(inputs);
    facts.failure_status = store_integer(store, store_query(store, gaps_sql, "failed_roots", ""));
    facts.has_opaque_code = store_has_row(store, store_query(store, gaps_sql, "opaque", ""));
    facts.has_unlisted_launches =
        store_has_row(store, store_query(store, gaps_sql, "unlisted_launches", ""));
    read_bad_roots(&facts, store);
    read_losses(&facts, store);
    return facts;
}

void file_facts_free(struct file_facts *facts) {
    for (int64_t i = 0; i < facts->bad_roots.count; i++) {
        free(facts->bad_roots.items[i]);
    }
    for (int64_t i = 0; i < facts->losses.count; i++) {
        free(facts->losses.items[i]);
    }
    free(facts->bad_roots.items);
    free(facts->losses.items);
    free(facts->hash);
    free(facts->precision);
    free(facts->sketch_version);
}
