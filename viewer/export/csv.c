/* RFC 4180, with a header. Text is always quoted; numbers and NULLs never are. */
#include "viewer/export/export.h"

#include <string.h>

static void put(FILE *out, char letter) {
    if (letter == '"') {
        putc('"', out);
    }
    putc(letter, out);
}

static void write_cell(FILE *out, sqlite3_stmt *row, int column) {
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_FLOAT) {
        fprintf(out, "%.17g", sqlite3_column_double(row, column));
    } else if (type == SQLITE_INTEGER) {
        fprintf(out, "%lld", sqlite3_column_int64(row, column));
    } else if (type != SQLITE_NULL) {
        const char *text = store_column_text(row, column);
        char first = text[strspn(text, " ")];
        /* Quotes alone do not stop a spreadsheet from running a cell as a formula. */
        fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
        export_write_text(out, text, put);
        putc('"', out);
    }
}

bool export_csv(const struct export *export) {
    for (int64_t i = 0; i < export->processes.count; i++) {
        const struct exported_process *process = &export->processes.items[i];
        sqlite3_stmt *row = export_query(process, "rows", export->step);
        int columns = sqlite3_column_count(row);
        for (int column = 0; i == 0 && column < columns; column++) {
            fputs(sqlite3_column_name(row, column), export->out);
            fputs(column + 1 < columns ? "," : "\r\n", export->out);
        }
        while (!ferror(export->out) && store_next(process->store, row)) {
            for (int column = 0; column < columns; column++) {
                write_cell(export->out, row, column);
                fputs(column + 1 < columns ? "," : "\r\n", export->out);
            }
        }
    }
    return true;
}
