/* `opsum export`: chooses the processes and the destination, and runs one format. */
#include "viewer/export/export.h"

#include "core/embed.h"
#include "core/error.h"
#include "viewer/cli/command.h"
#include "viewer/trace/run.h"
#include "viewer/util/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

EMBED(export_help, "viewer/cli/help/export.txt");

enum { DEFAULT_DECIMALS = 3, MAX_DECIMALS = 30 };

static const struct format {
    const char *name;
    bool (*write)(const struct export *export);
    bool one_process, makes_folder;
} formats[] = {
    {"perfetto", export_perfetto, false, false},
    {"dot", export_dot, true, false},
    {"csv", export_csv, false, false},
    {"npy", export_npy, false, true},
    {"paddle-md5", export_paddle_md5, true, false},
};

struct export_request {
    const struct format *format;
    const char *run, *output;
    int64_t step, rank, process, decimals;
};

static bool choose_format(const char *name, const struct format **format) {
    for (int64_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            *format = &formats[i];
            return true;
        }
    }
    return FAIL("there is no format '%s'; use perfetto, dot, csv, npy or paddle-md5", name);
}

static bool parse_count(const char *option, const char *text, int64_t limit, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return (end != text && !*end && !errno && *value >= 0 && *value <= limit) ||
           FAIL("%s takes a whole number from 0 to %" PRId64 ", not '%s'", option, limit, text);
}

static bool parse_option(int letter, struct export_request *request) {
    switch (letter) {
    case 't':
        return choose_format(optarg, &request->format);
    case 'o':
        request->output = optarg;
        return *optarg || FAIL("-o is empty; give a path");
    case 's':
        return parse_count("--step", optarg, INT32_MAX, &request->step);
    case 'r':
        return parse_count("--rank", optarg, INT32_MAX, &request->rank);
    case 'p':
        return parse_count("--process", optarg, INT32_MAX, &request->process);
    case 'd':
        return parse_count("--decimals", optarg, MAX_DECIMALS, &request->decimals);
    default:
        return false;
    }
}

static bool parse(int argc, char **argv, struct export_request *request) {
    static const struct option options[] = {{"to", required_argument, NULL, 't'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"step", required_argument, NULL, 's'},
                                            {"rank", required_argument, NULL, 'r'},
                                            {"process", required_argument, NULL, 'p'},
                                            {"decimals", required_argument, NULL, 'd'},
                                            {0}};
    for (int letter; (letter = command_next_option(argc, argv, "o:", options)) != OPTION_END;) {
        if (!parse_option(letter, request)) {
            return false;
        }
    }
    if (argc - optind != 1 || !request->format) {
        return FAIL("export takes one run and a format, as in `opsum export run.db --to csv`");
    }
    request->run = argv[optind];
    return !request->format->makes_folder || request->output ||
           FAIL("%s writes many files; name a folder for them with -o", request->format->name);
}

static bool choose_processes(const struct export_request *request, const struct run *run,
                             struct export *export) {
    for (int64_t i = 0; i < run->stores.count; i++) {
        struct store *store = run->stores.items[i];
        sqlite3_stmt *row =
            export_query_processes(store, request->rank, request->process, request->step);
        while (store_next(store, row)) {
            int64_t base = sqlite3_column_int64(row, 1);
            const char *command = store_column_text(row, 3);
            *APPEND(export->processes) = (struct exported_process){
                .store = store,
                .id = sqlite3_column_int64(row, 0),
                .first_op = base,
                .last_op = base + (INT64_C(1) << STORE_SERIAL_BITS) - 1,
                .rank = store_column_text(row, 2) ? sqlite3_column_int64(row, 2) : ANY,
                .command = copy_text(command ? command : "")};
        }
    }
    if (!run_ok(run)) {
        return false;
    }
    if (export->processes.count == 0) {
        bool narrowed = request->step != ANY || request->rank != ANY || request->process != ANY;
        return FAIL("%s has no ops%s; `opsum show` tells what it holds", request->run,
                    narrowed ? " of that step, rank and process" : "");
    }
    return export->processes.count == 1 || !request->format->one_process ||
           FAIL("%s holds %" PRId64 " processes with ops, and %s shows one; choose with --rank or "
                "--process",
                request->run, export->processes.count, request->format->name);
}

struct task {
    const struct format *format;
    const struct run *run;
    struct export *export;
};

static bool write_to(FILE *out, void *context) {
    const struct task *task = context;
    task->export->out = out;
    return task->format->write(task->export) && run_ok(task->run);
}

static bool write_export(const struct export_request *request, const struct run *run,
                         struct export *export) {
    struct task task = {request->format, run, export};
    const char *path = request->output;
    if (!path || strcmp(path, "-") == 0 || request->format->makes_folder) {
        return write_to(stdout, &task);
    }
    return files_is_database(path)
               ? FAIL("%s is a database, perhaps a trace; choose another path with -o", path)
               : files_write_whole(path, write_to, &task);
}

static int run_export(int argc, char **argv) {
    struct export_request request = {
        .step = ANY, .rank = ANY, .process = ANY, .decimals = DEFAULT_DECIMALS};
    struct run *run = parse(argc, argv, &request) ? run_open(request.run) : NULL;
    struct export export = {
        .step = request.step, .decimals = (int)request.decimals, .folder = request.output};
    bool ok =
        run && choose_processes(&request, run, &export) && write_export(&request, run, &export);
    for (int64_t i = 0; i < export.processes.count; i++) {
        free(export.processes.items[i].command);
    }
    free(export.processes.items);
    run_close(run);
    return ok ? EXIT_GOOD : EXIT_ERROR;
}

const struct command export_command = {"export",
                                       "write a run for Perfetto, Graphviz, a spreadsheet or NumPy",
                                       export_help, run_export};
