/* Runs one of opsum's own helpers to its end, even if opsum was started with SIGCHLD ignored.
 * One thread at a time. */
#ifndef OPSUM_VIEWER_UTIL_SUBPROCESS_H
#define OPSUM_VIEWER_UTIL_SUBPROCESS_H

#include <signal.h>

enum { SUBPROCESS_NOT_STARTED = 127 };

struct subprocess {
    const char *program;      /* a path, or a name on PATH */
    const char *const *words; /* its argv, which ends with NULL */
    /* The descriptors that become its standard input, output and error. 0 keeps opsum's own. */
    int input, output, errors;
    volatile sig_atomic_t *pid; /* if not NULL, holds its pid while it runs, for a signal handler */
};

/* Returns its status as a shell gives it, or SUBPROCESS_NOT_STARTED after a report. */
int subprocess_run(const struct subprocess *subprocess);

struct subprocess_result {
    int status;
    char *output, *errors; /* without their last newlines */
};

/* Runs `words` with no input, and keeps what it writes. */
struct subprocess_result subprocess_capture(const char *const *words);
void subprocess_result_free(struct subprocess_result *result);

#endif
