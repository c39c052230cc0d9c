/* What the formats share: their queries, and the escaping of a job's text. */
#include "viewer/export/export.h"

#include "core/embed.h"
#include "core/utf8.h"

EMBED(export_sql, "store/queries/export.sql");

sqlite3_stmt *export_query(const struct exported_process *process, const char *name, int64_t step) {
    return store_query(process->store, export_sql, name, "iii", process->first_op, process->last_op,
                       step);
}

sqlite3_stmt *export_query_op(struct store *store, const char *name, int64_t op_id) {
    return store_query(store, export_sql, name, "i", op_id);
}

sqlite3_stmt *export_query_processes(struct store *store, int64_t rank, int64_t id, int64_t step) {
    return store_query(store, export_sql, "processes", "iii", rank, id, step);
}

static bool is_control(const uint8_t *text) {
    return text[0] < ' ' || text[0] == 0x7f || (text[0] == 0xc2 && text[1] < 0xa0);
}

void export_write_text(FILE *out, const char *text, void (*put)(FILE *out, char letter)) {
    while (*text) {
        int length = is_control((const uint8_t *)text) ? 0 : utf8_length(text);
        if (length == 0) {
            put(out, '\\');
            fprintf(out, "x%02x", (uint8_t)*text++);
        } else if (length == 1) {
            put(out, *text++);
        } else {
            fwrite(text, 1, (size_t)length, out);
            text += length;
        }
    }
}
