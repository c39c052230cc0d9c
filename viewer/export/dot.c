/* One step of one process as a Graphviz graph: ops are boxes, and values from outside the step are
 * ellipses. A dashed edge joins a forward op to the ops that compute its gradient. */
#include "viewer/export/export.h"

#include <inttypes.h>
#include <string.h>

/* Graphviz reads both backslash escapes and HTML entities in a label. */
static void put(FILE *out, char letter) {
    if (letter == '&') {
        fputs("&amp;", out);
        return;
    }
    if (letter == '"' || letter == '\\') {
        putc('\\', out);
    }
    putc(letter, out);
}

/* Either line may be NULL. */
static void write_label(FILE *out, const char *first, const char *second) {
    fputs("label=\"", out);
    export_write_text(out, first ? first : "", put);
    if (second && *second) {
        fputs("\\n", out);
        export_write_text(out, second, put);
    }
    fputs("\"];\n", out);
}

static const char *colour_of(const char *phase) {
    if (strcmp(phase, "forward") == 0) {
        return "#dbeafe";
    }
    if (strcmp(phase, "backward") == 0) {
        return "#fee2e2";
    }
    return strcmp(phase, "optimizer") == 0 ? "#dcfce7" : "#f3f4f6";
}

static void write_edges(FILE *out, struct store *store, int64_t op) {
    sqlite3_stmt *edge = export_query_op(store, "edges", op);
    while (store_next(store, edge)) {
        int64_t tensor = sqlite3_column_int64(edge, 0);
        int64_t producer = sqlite3_column_int64(edge, 3);
        if (producer) {
            fprintf(out, "  op%" PRId64 " -> op%" PRId64 " [", producer, op);
            write_label(out, store_column_text(edge, 2), NULL);
        } else {
            fprintf(out, "  value%" PRId64 " [shape=ellipse, fillcolor=white, ", tensor);
            write_label(out, store_column_text(edge, 1), store_column_text(edge, 2));
            fprintf(out, "  value%" PRId64 " -> op%" PRId64 ";\n", tensor, op);
        }
    }
    sqlite3_stmt *forward = export_query_op(store, "forward op", op);
    while (store_next(store, forward)) {
        fprintf(out, "  op%lld -> op%" PRId64 " [style=dashed, color=gray, constraint=false, ",
                sqlite3_column_int64(forward, 0), op);
        write_label(out, store_column_text(forward, 1), NULL);
    }
}

bool export_dot(const struct export *export) {
    const struct exported_process *process = &export->processes.items[0];
    FILE *out = export->out;
    int64_t step = store_integer(process->store, export_query(process, "first step", export->step));
    fprintf(out, "digraph \"step %" PRId64 "\" {\n", step);
    fputs("  node [shape=box, style=filled, fontname=Helvetica, fontsize=10];\n"
          "  edge [fontname=Helvetica, fontsize=8];\n",
          out);
    sqlite3_stmt *node = export_query(process, "nodes", step);
    while (!ferror(out) && store_next(process->store, node)) {
        int64_t op = sqlite3_column_int64(node, 0);
        fprintf(out, "  op%" PRId64 " [fillcolor=\"%s\", ", op,
                colour_of(store_column_text(node, 2)));
        write_label(out, store_column_text(node, 1), store_column_text(node, 3));
        write_edges(out, process->store, op);
    }
    fputs("}\n", out);
    return true;
}
