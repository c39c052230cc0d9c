/* `opsum doctor`: runs the checks for a command, and prints what they found. */
#include "viewer/doctor/doctor.h"

#include "core/embed.h"
#include "core/error.h"
#include "viewer/cli/command.h"
#include "viewer/report/text/terminal.h"
#include "viewer/util/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EMBED(doctor_help, "viewer/cli/help/doctor.txt");

static void print_title(const char *program) {
    char *place = terminal_unbroken(program ? program : "here");
    print_line(STYLE_BOLD, "What opsum " PACKAGE_VERSION " will trace %s%s:", program ? "in " : "",
               place);
    free(place);
}

static int print_findings(const struct findings *findings) {
    static const char *const verdicts[] = {[HEALTH_ABSENT] = "no",
                                           [HEALTH_WORKS] = "yes",
                                           [HEALTH_UNPROVEN] = "perhaps",
                                           [HEALTH_BROKEN] = "NO"};
    int status = EXIT_GOOD;
    for (int64_t i = 0; i < findings->subjects.count; i++) {
        const struct subject *subject = &findings->subjects.items[i];
        if (subject->text) {
            print_field(subject->title, "%s: %s", verdicts[subject->health], subject->text);
        }
        if (subject->health == HEALTH_BROKEN) {
            status = EXIT_FOUND;
        }
    }
    print_line(STYLE_FAINT, "opsum's CUDA path has not yet run on a GPU: it is tested against a "
                            "simulated driver only.");
    return status;
}

static int examine(const char *program) {
    const char *temporary = files_temporary_folder();
    char *folder = format_text("%s/opsum-doctor-XXXXXX", temporary);
    if (!mkdtemp(folder)) {
        print_error("cannot create a folder in %s: %s; set TMPDIR to another", temporary,
                    strerror(errno));
        free(folder);
        return EXIT_ERROR;
    }
    struct findings findings = findings_new();
    doctor_check_all(&findings, folder, program);
    rmdir(folder);
    free(folder);
    print_title(program);
    int status = print_findings(&findings);
    findings_free(&findings);
    return status;
}

static int run_doctor(int argc, char **argv) {
    if (command_next_option(argc, argv, "+", (const struct option[]){{0}}) != OPTION_END) {
        return EXIT_ERROR;
    }
    char *program = optind < argc ? doctor_find_program(argv + optind) : NULL;
    int status = program || optind == argc ? examine(program) : EXIT_ERROR;
    free(program);
    return status;
}

const struct command doctor_command = {
    "doctor", "tell which layers will be traced here, and how to fix the rest", doctor_help,
    run_doctor};
