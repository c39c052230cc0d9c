/* Running the user's command so that it cannot tell that `opsum record` stands in between: it gets
 * the same descriptors, signal mask and ignored signals, and each signal once. */
#ifndef OPSUM_VIEWER_CLI_JOB_H
#define OPSUM_VIEWER_CLI_JOB_H

#include <stdint.h>

enum { EXIT_CANNOT_RECORD = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* Each returns 0, or one of the above after a report. */

/* Looks for the program `argv[first]`, which follows record's options, so that a typing error costs
 * no earlier trace. */
int job_check(char **argv, int first);
/* Sets `*pid` before the command starts, and `*status` as waitpid does. From then on, a signal to
 * stop ends this process again; the other signals that were meant for the job stay blocked. */
int job_run(char **command, _Atomic int64_t *pid, _Atomic int32_t *status);

#endif
