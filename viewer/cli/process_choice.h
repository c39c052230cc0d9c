/* The options --rank and --process, which narrow a command to some processes of a run.
 * One thread at a time. */
#ifndef OPSUM_VIEWER_CLI_PROCESS_CHOICE_H
#define OPSUM_VIEWER_CLI_PROCESS_CHOICE_H

#include "viewer/trace/process_list.h"

enum { ANY_PROCESS = -1 };

/* Reads getopt's `optarg`. These are false after a report. */
bool process_choice_parse(const char *option, int64_t *number);
/* Drops the other processes from the list. Either number may be ANY_PROCESS. */
bool process_choice_apply(struct process_list *process_list, int64_t rank, int64_t id);

#endif
