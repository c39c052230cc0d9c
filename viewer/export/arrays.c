/* Captured tensors as a folder of .npy files, named by uid. */
#include "core/error.h"
#include "store/captures.h"
#include "viewer/export/export.h"
#include "viewer/util/files.h"
#include "viewer/util/npy.h"
#include "viewer/util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct array_counts {
    int64_t written, without_data;
};

/* A job names its own ops, so a uid must not be able to leave the folder. */
static char *file_stem(const char *uid) {
    char *stem = copy_text(uid ? uid : "op");
    for (char *letter = stem; *letter; letter++) {
        if (!isalnum((uint8_t)*letter) && !strchr("#.-@", *letter)) {
            *letter = '_';
        }
    }
    return stem;
}

static bool write_operands(const char *prefix, const char *marker, const struct operand *operands,
                           int64_t count, struct array_counts *counts) {
    bool ok = true;
    int64_t position = -1; /* as in the trace, which lists no unread input and no part */
    for (int64_t i = 0; ok && i < count; i++) {
        if (op_input_is_unread(&operands[i]) || op_operand_is_part(&operands[i])) {
            continue;
        }
        position++;
        if (!operands[i].tensor.data) {
            counts->without_data++;
            continue;
        }
        char *path = format_text("%s.%s%" PRId64 ".npy", prefix, marker, position);
        ok = npy_write(path, &operands[i].tensor);
        counts->written++;
        free(path);
    }
    return ok;
}

static bool write_process(const struct exported_process *process, int64_t step, const char *folder,
                          struct array_counts *counts) {
    bool ok = true;
    sqlite3_stmt *row = export_query(process, "captured", step);
    while (ok && store_next(process->store, row)) {
        struct capture *capture = capture_read(process->store, sqlite3_column_int64(row, 0));
        if (!capture) {
            return false;
        }
        const struct call *call = &capture->call;
        char *stem = file_stem(capture->uid);
        char *prefix = format_text("%s/%s", folder, stem);
        ok = files_make_folder(folder) &&
             write_operands(prefix, "in", call->inputs, call->input_count, counts) &&
             write_operands(prefix, "", call->outputs, call->output_count, counts);
        free(prefix);
        free(stem);
        capture_free(capture);
    }
    return ok && store_ok(process->store);
}

/* Uids repeat between processes, and process ids between the files of a run. */
static char *folder_for(const struct export *export, const struct exported_process *process) {
    if (export->processes.count == 1) {
        return copy_text(export->folder);
    }
    return format_text("%s/%s-process%" PRId64, export->folder,
                       basename(store_path(process->store)), process->id);
}

bool export_npy(const struct export *export) {
    struct array_counts counts = {0};
    bool ok = true;
    for (int64_t i = 0; ok && i < export->processes.count; i++) {
        char *folder = folder_for(export, &export->processes.items[i]);
        ok = write_process(&export->processes.items[i], export->step, folder, &counts);
        free(folder);
    }
    if (ok && counts.written == 0) {
        return FAIL("no tensors were captured; record again with --capture GLOB");
    }
    if (ok && counts.without_data > 0) {
        print_error("left out %" PRId64 " tensor%s whose values were not captured",
                    counts.without_data, plural(counts.without_data));
    }
    return ok;
}
