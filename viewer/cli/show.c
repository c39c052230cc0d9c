/* `opsum show`: a run's summary, one thing in it, or the source of its NaNs. */
#include "viewer/show/show.h"
#include "core/embed.h"
#include "core/error.h"
#include "viewer/cli/command.h"
#include "viewer/cli/process_choice.h"
#include "viewer/report/html/html.h"
#include "viewer/report/text/show_text.h"

EMBED(show_help, "viewer/cli/help/show.txt");

struct show_request {
    const char *path, *uid, *html;
    int64_t rank, process; /* or ANY_PROCESS */
    bool nan, json;
};

static bool parse_option(int option, struct show_request *request) {
    switch (option) {
    case 'n':
        request->nan = true;
        return true;
    case 'j':
        request->json = true;
        return true;
    case 'w':
        request->html = optarg;
        return true;
    case 'r':
        return process_choice_parse("--rank", &request->rank);
    case 'p':
        return process_choice_parse("--process", &request->process);
    default:
        return false;
    }
}

static bool parse_request(int argc, char **argv, struct show_request *request) {
    static const struct option options[] = {
        {"nan", no_argument, NULL, 'n'},           {"rank", required_argument, NULL, 'r'},
        {"process", required_argument, NULL, 'p'}, {"json", no_argument, NULL, 'j'},
        {"html", required_argument, NULL, 'w'},    {0}};
    for (int option = 0; (option = command_next_option(argc, argv, "", options)) != OPTION_END;) {
        if (!parse_option(option, request)) {
            return false;
        }
    }
    if (argc - optind < 1 || argc - optind > 2) {
        return FAIL("show takes a run, and at most one uid; see `opsum show --help`");
    }
    if (request->html && !html_path_is_usable(request->html)) {
        return false;
    }
    request->path = argv[optind];
    request->uid = argv[optind + 1];
    return !(request->uid && request->nan) ||
           FAIL("--nan searches the whole run; leave out the uid");
}

static bool choose_processes(struct process_list *process_list,
                             const struct show_request *request) {
    return process_choice_apply(process_list, request->rank, request->process) &&
           (process_list->processes.count > 0 || !request->nan ||
            FAIL("%s holds no ops to search; `opsum show` lists its notices", request->path));
}

static json_t *make_document(const struct process_list *process_list,
                             const struct show_request *request) {
    if (request->uid) {
        return show_look_up_uid(process_list, request->uid);
    }
    return request->nan ? show_nan(process_list) : show_summary(process_list);
}

static bool show(const struct process_list *process_list, const struct show_request *request) {
    json_t *document = make_document(process_list, request);
    bool ok = document && run_ok(process_list->run);
    if (ok) {
        command_print(document, request->json, show_text_print);
        ok = !request->html || html_write_run(request->html, process_list, document);
    }
    json_decref(document);
    return ok;
}

static int run_show(int argc, char **argv) {
    struct show_request request = {.rank = ANY_PROCESS, .process = ANY_PROCESS};
    struct run *run = parse_request(argc, argv, &request) ? run_open(request.path) : NULL;
    struct process_list process_list = {0};
    bool ok = run && process_list_read(run, &process_list) &&
              choose_processes(&process_list, &request) && show(&process_list, &request);
    process_list_free(&process_list);
    run_close(run);
    return ok ? EXIT_GOOD : EXIT_ERROR;
}

const struct command show_command = {
    "show", "summarise a run, show one op, or find where a NaN began", show_help, run_show};
