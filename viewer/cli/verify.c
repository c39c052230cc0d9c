/* `opsum verify`: checks what a run captured against the reference, and reports all its checks. */
#include "core/embed.h"
#include "core/error.h"
#include "kernels/reference/backend.h"
#include "reference/backend.h"
#include "viewer/cli/command.h"
#include "viewer/report/text/verify_text.h"
#include "viewer/verify/check_summary.h"

EMBED(verify_help, "viewer/cli/help/verify.txt");

struct verify_request {
    const char *path;
    bool on_cuda, json, strict;
};

static bool parse_option(int option, struct verify_request *request) {
    switch (option) {
    case 'o':
        request->on_cuda = strcmp(optarg, "cuda") == 0;
        return request->on_cuda || strcmp(optarg, "cpu") == 0 ||
               FAIL("--on takes cpu or cuda, not '%s'", optarg);
    case 'j':
        request->json = true;
        return true;
    case 's':
        request->strict = true;
        return true;
    default:
        return false;
    }
}

static bool parse_request(int argc, char **argv, struct verify_request *request) {
    static const struct option options[] = {{"on", required_argument, NULL, 'o'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"strict", no_argument, NULL, 's'},
                                            {0}};
    for (int option = 0; (option = command_next_option(argc, argv, "", options)) != OPTION_END;) {
        if (!parse_option(option, request)) {
            return false;
        }
    }
    request->path = argv[optind];
    return argc - optind == 1 || FAIL("verify takes one run; see `opsum verify --help`");
}

static bool has_unchecked_work(const json_t *document) {
    return member_integer(document, "unsupported") > 0 || member_integer(document, "partial") > 0 ||
           member_integer(document, "compiled") > 0 ||
           json_array_size(member(document, "opaque")) > 0 ||
           json_array_size(member(document, "incomplete")) > 0;
}

static int report(const json_t *document, const struct verify_request *request) {
    int64_t failed = member_integer(document, "failed");
    int64_t unsupported = member_integer(document, "unsupported");
    bool checked = failed > 0 || member_integer(document, "passed") > 0;
    if (request->json) {
        json_print(document);
    } else if (checked || unsupported > 0 || member_integer(document, "compiled") > 0) {
        verify_text_print(document);
    }
    if (!checked && unsupported > 0) {
        print_error(
            "%s: none of the chosen ops could be checked; choose others with --capture, or all "
            "with --verify",
            request->path);
    } else if (!checked) {
        print_error("%s holds nothing to check; record with --verify, or with --capture GLOB",
                    request->path);
    }
    if (failed > 0 || (request->strict && has_unchecked_work(document))) {
        return EXIT_FOUND;
    }
    return checked ? EXIT_GOOD : EXIT_ERROR;
}

static int verify(const struct verify_request *request, const struct backend *backend) {
    struct run *run = run_open(request->path);
    struct process_list process_list = {0};
    json_t *document = run && process_list_read(run, &process_list)
                           ? check_summary_make(&process_list, backend)
                           : NULL;
    int status = document ? report(document, request) : EXIT_ERROR;
    json_decref(document);
    process_list_free(&process_list);
    run_close(run);
    return status;
}

static int run_verify(int argc, char **argv) {
    struct verify_request request = {0};
    if (!parse_request(argc, argv, &request)) {
        return EXIT_ERROR;
    }
    if (!request.on_cuda) {
        return verify(&request, &cpu_backend);
    }
    const struct backend *gpu = cuda_backend_open();
    int status = gpu ? verify(&request, gpu) : EXIT_ERROR;
    cuda_backend_close(gpu);
    return status;
}

const struct command verify_command = {"verify", "check a run's ops against the reference kernels",
                                       verify_help, run_verify};
