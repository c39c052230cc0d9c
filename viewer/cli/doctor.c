/* `opsum doctor`: chooses the checks for a command, and prints what they found. */
#include "viewer/doctor/doctor.h"

#include "core/embed.h"
#include "core/error.h"
#include "viewer/cli/command.h"
#include "viewer/report/text/terminal.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EMBED(doctor_help, "viewer/cli/help/doctor.txt");

void note_finding(struct findings *findings, enum subject subject, enum health health, char *text) {
    if (findings->text[subject] && findings->health[subject] >= health) {
        free(text);
        return;
    }
    free(findings->text[subject]);
    findings->text[subject] = text;
    findings->health[subject] = health;
}

static bool loads(const char *library) {
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    return handle && dlclose(handle) == 0;
}

#ifdef HAVE_CUDA
static void check_launches(struct findings *findings) {
    const char *tool = getenv("CUDA_INJECTION64_PATH");
    if (tool && *tool && !strstr(tool, "libopsum")) {
        note_finding(findings, SUBJECT_CUDA, HEALTH_BROKEN,
                     format_text("%s takes the launches; unset CUDA_INJECTION64_PATH", tool));
    } else if (loads("libcupti.so.13") || loads("libcupti.so.12") ||
               loads(CUDA_ROOT "/lib64/libcupti.so") ||
               loads(CUDA_ROOT "/extras/CUPTI/lib64/libcupti.so")) {
        note_finding(findings, SUBJECT_CUDA, HEALTH_UNPROVEN,
                     copy_text("a driver and CUPTI are installed; the GPU kit tries them"));
    } else {
        note_finding(
            findings, SUBJECT_CUDA, HEALTH_UNPROVEN,
            copy_text("launches are listed only if the job has a libcupti, as from pip; else add "
                      "its folder to LD_LIBRARY_PATH"));
    }
}
#else
static void check_launches(struct findings *findings) {
    note_finding(
        findings, SUBJECT_CUDA, HEALTH_BROKEN,
        copy_text("this opsum was built without CUDA; install the CUDA toolkit, and build again"));
}
#endif

static void check_cuda(struct findings *findings) {
    if (loads("libcuda.so.1")) {
        check_launches(findings);
    } else {
        note_finding(findings, SUBJECT_CUDA, HEALTH_ABSENT,
                     copy_text("no NVIDIA driver is installed"));
    }
}

static bool is_shell(const char *program) {
    const char *name = basename(program);
    return strlen(name) <= 4 && strstr(name, "sh");
}

/* A shell may run anything, and most likely the Python on its PATH. */
static void check_layers(struct findings *findings, const char *folder, const char *program) {
    if (program && !is_python(program)) {
        check_program(findings, program);
    }
    if (findings->health[SUBJECT_RECORDING] != HEALTH_WORKS) {
        return;
    }
    if (program && is_python(program)) {
        check_python(findings, folder, program);
    } else if (!program || is_shell(program)) {
        check_python(findings, folder, "python3");
    }
    note_finding(findings, SUBJECT_ONEDNN, HEALTH_ABSENT,
                 copy_text("none was seen; versions 2 and 3 are traced wherever a job loads them"));
}

static int print_findings(const struct findings *findings) {
    static const char *const subjects[SUBJECT_COUNT] = {
        "recording", "PyTorch", "Paddle", "oneDNN", "CUDA", "TensorFlow", "ONNX Runtime"};
    static const char *const verdicts[] = {"no", "yes", "perhaps", "NO"};
    int status = EXIT_GOOD;
    for (int subject = 0; subject < SUBJECT_COUNT; subject++) {
        if (findings->text[subject]) {
            print_field(subjects[subject], "%s: %s", verdicts[findings->health[subject]],
                        findings->text[subject]);
        }
        status = findings->health[subject] == HEALTH_BROKEN ? EXIT_FOUND : status;
    }
    print_line(STYLE_FAINT, "opsum's CUDA path has not yet run on a GPU: it is tested against a "
                            "simulated driver only.");
    return status;
}

static int examine(const char *program) {
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    char *folder = format_text("%s/opsum-doctor-XXXXXX", temporary);
    if (!mkdtemp(folder)) {
        print_error("cannot create a folder in %s: %s; set TMPDIR to another", temporary,
                    strerror(errno));
        free(folder);
        return EXIT_ERROR;
    }
    struct findings findings = {0};
    check_recording(&findings, folder);
    check_layers(&findings, folder, program);
    check_cuda(&findings);
    rmdir(folder);
    free(folder);
    print_line(STYLE_BOLD,
               "What opsum " PACKAGE_VERSION " will trace %s%s:", program ? "in " : "here",
               program ? program : "");
    int status = print_findings(&findings);
    for (int subject = 0; subject < SUBJECT_COUNT; subject++) {
        free(findings.text[subject]);
    }
    return status;
}

static int run_doctor(int argc, char **argv) {
    if (next_option(argc, argv, "+", (const struct option[]){{0}}) != OPTION_END) {
        return EXIT_ERROR;
    }
    char *program = optind < argc ? find_program(argv + optind) : NULL;
    int status = program || optind == argc ? examine(program) : EXIT_ERROR;
    free(program);
    return status;
}

const struct command doctor_command = {
    "doctor", "tell which layers will be traced here, and how to mend the rest", doctor_help,
    run_doctor};
