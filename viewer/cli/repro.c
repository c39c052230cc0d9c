/* `opsum repro`: writes one captured op into a folder, for a bug report. */
#include "core/embed.h"
#include "core/error.h"
#include "viewer/cli/command.h"
#include "viewer/cli/process_choice.h"
#include "viewer/report/text/terminal.h"
#include "viewer/verify/bundle.h"

#include <stdlib.h>

EMBED(repro_help, "viewer/cli/help/repro.txt");
EMBED(repro_sql, "viewer/verify/repro.sql");

struct repro_request {
    const char *path, *uid, *folder;
    int64_t rank, process;
};

struct match {
    const struct process *process;
    int64_t op_id;
    char *missing;
};

static bool parse_option(int option, struct repro_request *request) {
    switch (option) {
    case 'o':
        request->folder = optarg;
        return true;
    case 'r':
        return process_choice_parse("--rank", &request->rank);
    case 'p':
        return process_choice_parse("--process", &request->process);
    default:
        return false;
    }
}

static bool parse_request(int argc, char **argv, struct repro_request *request) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"rank", required_argument, NULL, 'r'},
                                            {"process", required_argument, NULL, 'p'},
                                            {0}};
    for (int option = 0; (option = command_next_option(argc, argv, "o:", options)) != OPTION_END;) {
        if (!parse_option(option, request)) {
            return false;
        }
    }
    if (argc - optind != 2 || !request->folder || !*request->folder) {
        return FAIL("repro takes a run, an op's uid and -o FOLDER; see `opsum repro --help`");
    }
    request->path = argv[optind];
    request->uid = argv[optind + 1];
    return true;
}

/* Workers are searched only if no other process has the uid. */
static bool find_op(const struct process_list *process_list, const struct repro_request *request,
                    struct match *match) {
    for (int workers = 0; workers <= 1 && !match->process; workers++) {
        for (int64_t i = 0; i < process_list->processes.count; i++) {
            const struct process *process = &process_list->processes.items[i];
            sqlite3_stmt *row = store_query(process->store, repro_sql, "find", "iit",
                                            process->first_id, process->end_id, request->uid);
            if (process->is_worker != workers || !store_next(process->store, row)) {
                continue;
            }
            if (match->process) {
                return FAIL("several processes have the op %s; choose one with --rank or --process",
                            request->uid);
            }
            *match = (struct match){process, sqlite3_column_int64(row, 0),
                                    copy_text(store_column_text(row, 1))};
        }
    }
    return run_ok(process_list->run) &&
           (match->process ||
            FAIL("%s has no op %s; `opsum verify` and `opsum diff` name ops by uid", request->path,
                 request->uid));
}

static void report_no_data(const struct repro_request *request, const struct match *match) {
    char *word = shell_word(request->uid);
    if (match->missing) {
        print_error("the data of %s was not kept: %s", request->uid, match->missing);
    } else if (store_ok(match->process->store)) {
        print_error("%s holds no data for %s; record again with --capture %s", request->path,
                    request->uid, word);
    }
    free(word);
}

static void report_written(const struct repro_request *request, const struct call *call) {
    char *uid = terminal_unbroken(request->uid);
    char *folder = terminal_unbroken(request->folder);
    print_line(STYLE_PLAIN, "Wrote the inputs, outputs and description of %s into %s.", uid,
               folder);
    free(folder);
    free(uid);
    if (layer_info(call->layer)->has_repro_script) {
        char *script =
            format_text("%s%s/repro.py", request->folder[0] == '-' ? "./" : "", request->folder);
        char *word = shell_word(script);
        print_line(STYLE_PLAIN, "To rerun it, without opsum:");
        print_command("python %s", word);
        free(word);
        free(script);
    }
}

static bool write_op(const struct repro_request *request, const struct match *match) {
    struct capture *capture = capture_read(match->process->store, match->op_id);
    if (!capture) {
        report_no_data(request, match);
        return false;
    }
    bool ok = bundle_write(request->folder, match->process, match->op_id, capture);
    if (ok) {
        report_written(request, &capture->call);
    }
    capture_free(capture);
    return ok;
}

static int run_repro(int argc, char **argv) {
    struct repro_request request = {.rank = ANY_PROCESS, .process = ANY_PROCESS};
    struct run *run = parse_request(argc, argv, &request) ? run_open(request.path) : NULL;
    struct process_list process_list = {0};
    struct match match = {0};
    bool ok = run && process_list_read(run, &process_list) &&
              process_choice_apply(&process_list, request.rank, request.process) &&
              find_op(&process_list, &request, &match) && write_op(&request, &match);
    free(match.missing);
    process_list_free(&process_list);
    run_close(run);
    return ok ? EXIT_GOOD : EXIT_ERROR;
}

const struct command repro_command = {
    "repro", "write one op's inputs and a script, for a bug report", repro_help, run_repro};
