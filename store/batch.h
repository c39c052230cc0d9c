/* Adds rows to a table many at a time, which takes SQLite about half as long as one by one.
 *
 * The rows wait in a statement of the store's. So flush a batch before another uses the same table,
 * and before anything reads or changes those rows. One thread at a time. */
#ifndef OPSUM_STORE_BATCH_H
#define OPSUM_STORE_BATCH_H

#include "store/store.h"

enum { BATCH_ROWS = 32 };

/* Lasts as long as the process. */
struct batch_table {
    const char *name;
    int columns;
    char *sql; /* starts NULL */
};

/* Starts zeroed. */
struct insert_batch {
    sqlite3_stmt *statement; /* NULL after an error, which SQLite's bind functions accept */
    int count;
};

/* Starts a row, and returns the statement's parameter for its first column. The caller binds all of
 * its columns. A row whose key is taken is dropped. */
int batch_add(struct store *store, struct insert_batch *batch, struct batch_table *table);
void batch_flush(struct store *store, struct insert_batch *batch);

#endif
