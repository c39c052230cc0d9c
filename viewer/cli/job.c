#include "viewer/cli/job.h"

#include "core/error.h"
#include "core/memory.h"
#include "viewer/cli/command.h"
#include "viewer/writer/record_options.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGTERM, SIGXCPU};

static int report_cannot_run(const char *program, int cause) {
    if (cause == ENOENT) {
        print_error("%s: command not found; check its name and PATH", program);
        return EXIT_NOT_FOUND;
    }
    print_error("cannot run %s: %s; check that it is an executable file", program, strerror(cause));
    return EXIT_CANNOT_RUN;
}

static int why_not_runnable(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0) {
        return errno == EACCES ? EACCES : ENOENT;
    }
    return S_ISREG(file.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Searches as execvp does: a file that cannot be run counts only if no later one can. */
static int why_not_on_path(const char *program) {
    const char *search = getenv("PATH");
    char *folders = copy_text(search ? search : "/bin:/usr/bin");
    int cause = ENOENT;
    for (char *rest = folders, *folder; cause && (folder = strsep(&rest, ":"));) {
        char *path = format_text("%s/%s", *folder ? folder : ".", program);
        int found = why_not_runnable(path);
        if (found != ENOENT) {
            cause = found;
        }
        free(path);
    }
    free(folders);
    return cause;
}

/* In `--verify all`, getopt takes "all" for the command. Returns whether it reported such a case.
 */
static bool report_stray_value(char **argv, int first) {
    const char *word = argv[first];
    const struct option *option = command_find_option(argv[first - 1], record_flags);
    if (!option || strchr(argv[first - 1], '=') || !record_option_accepts(option, word)) {
        return false;
    }
    if (option->has_arg == optional_argument) {
        print_error("%s: command not found; did you mean --%s=%s?", word, option->name, word);
    } else {
        print_error("%s: command not found; --%s takes no value", word, option->name);
    }
    return true;
}

int job_check(char **argv, int first) {
    const char *program = argv[first];
    int cause = ENOENT;
    if (strchr(program, '/')) {
        cause = why_not_runnable(program);
    } else if (*program) {
        cause = why_not_on_path(program);
    }
    if (cause == ENOENT && report_stray_value(argv, first)) {
        return EXIT_NOT_FOUND;
    }
    return cause ? report_cannot_run(program, cause) : 0;
}

static bool take_signal(int number, long wait_ms) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0, wait_ms * 1000000}) == number;
}

/* A signal does not say whether it was sent to this process alone, which must pass it on, or to the
 * whole group or batch job, in which case the job has it already. A second process in the group
 * can tell: it is asked whether it got the same one. */
static pid_t start_witness(int *line) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return -1;
    }
    pid_t witness = fork();
    if (witness == 0) {
        prctl(PR_SET_NAME, "signal-witness");
        close(ends[0]);
        for (int standard = 0; standard < 3; standard++) {
            if (standard != ends[1]) {
                close(standard);
            }
        }
        for (char number; read(ends[1], &number, 1) == 1;) {
            send(ends[1], &(char){(char)take_signal(number, 100)}, 1, MSG_NOSIGNAL);
        }
        _exit(0);
    }
    close(ends[1]);
    *line = ends[0];
    return witness;
}

static void pass_on(int number, pid_t job, int witness_line) {
    char witnessed = false;
    if (send(witness_line, &(char){(char)number}, 1, MSG_NOSIGNAL) == 1) {
        recv(witness_line, &witnessed, 1, 0);
    }
    if (witnessed) {
        take_signal(number, 0); /* `timeout` signals its child, and then the group */
    }
    if (!witnessed || getpgid(job) != getpgrp()) {
        kill(job, number);
    }
}

static int supervise(pid_t job, const sigset_t *watched, int witness_line) {
    int status = 0;
    while (waitpid(job, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(watched, NULL);
        if (number > 0 && number != SIGCHLD) {
            pass_on(number, job, witness_line);
        }
    }
    return status;
}

/* Returns the job's pid, and in `*cause` why it did not start. */
static pid_t launch(char **command, _Atomic int64_t *pid, const sigset_t *mask,
                    void (*child_action)(int), int *cause) {
    int ends[2];
    pid_t job = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (job == 0) {
        *pid = getpid();
        signal(SIGCHLD, child_action);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(command[0], command);
        int failure = errno;
        _exit(write(ends[1], &failure, sizeof failure) < 0 ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND);
    }
    if (job < 0) {
        *cause = errno;
        return job;
    }
    close(ends[1]);
    /* A successful exec closes the pipe with nothing in it. */
    if (read(ends[0], cause, sizeof *cause) <= 0) {
        *cause = 0;
    }
    close(ends[0]);
    return job;
}

static void unblock_stop_signals(const sigset_t *original_mask) {
    static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t unblocked;
    sigemptyset(&unblocked);
    for (int i = 0; i < COUNT_OF(stop_signals); i++) {
        if (!sigismember(original_mask, stop_signals[i])) {
            take_signal(stop_signals[i], 0); /* one that is pending was for the job */
            sigaddset(&unblocked, stop_signals[i]);
        }
    }
    sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
}

int job_run(char **command, _Atomic int64_t *pid, _Atomic int32_t *status) {
    sigset_t watched;
    sigset_t original;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    for (int i = 0; i < COUNT_OF(passed_on); i++) {
        sigaddset(&watched, passed_on[i]);
    }
    sigprocmask(SIG_BLOCK, &watched, &original);
    void (*child_action)(int) = signal(SIGCHLD, SIG_DFL);
    int witness_line = -1;
    pid_t witness = start_witness(&witness_line);
    int cause = 0;
    pid_t job = launch(command, pid, &original, child_action, &cause);
    if (job > 0) {
        *status = supervise(job, &watched, witness_line);
    }
    if (witness > 0) {
        kill(witness, SIGKILL);
        waitpid(witness, NULL, 0);
        close(witness_line);
    }
    if (cause) {
        return report_cannot_run(command[0], cause);
    }
    unblock_stop_signals(&original);
    return 0;
}
