#include "store/batch.h"

#include "core/embed.h"
#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

EMBED(batch_sql, "store/batch.sql");

/* It has room for a full batch. Its last parameter is a LIMIT, which cuts a shorter one. */
static char *sql_for(const struct batch_table *table) {
    char *rows = allocate(BATCH_ROWS, 2 * (size_t)table->columns + 2);
    char *end = rows;
    for (int row = 0; row < BATCH_ROWS; row++) {
        end = stpcpy(end, row ? ",(?" : "(?");
        for (int column = 1; column < table->columns; column++) {
            end = stpcpy(end, ",?");
        }
        end = stpcpy(end, ")");
    }
    char *sql = format_text(batch_sql, table->name, rows);
    free(rows);
    return sql;
}

int batch_add(struct store *store, struct insert_batch *batch, struct batch_table *table) {
    if (batch->count == BATCH_ROWS) {
        batch_flush(store, batch);
    }
    if (batch->count == 0) {
        if (!table->sql) {
            table->sql = sql_for(table);
        }
        batch->statement = store_query(store, table->sql, "rows", "");
    }
    return batch->count++ * table->columns + 1;
}

void batch_flush(struct store *store, struct insert_batch *batch) {
    if (batch->count > 0 && batch->statement) {
        sqlite3_bind_int(batch->statement, sqlite3_bind_parameter_count(batch->statement),
                         batch->count);
        store_run(store, batch->statement);
    }
    *batch = (struct insert_batch){0};
}
