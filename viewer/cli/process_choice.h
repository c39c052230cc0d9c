/* The options --rank and --process, which narrow a command to some processes of a run.
 * One thread at a time. */
#ifndef OPSUM_VIEWER_CLI_PROCESS_CHOICE_H
#define OPSUM_VIEWER_CLI_PROCESS_CHOICE_H

#include "viewer/trace/process_list.h"

enum { ANY_PROCESS = -1 };

/* Reads getopt's `optarg`. These are false after a report. */
bool parse_process_option(const char *option, int64_t *number);
/* Drops the other processes from the roster. Either number may be ANY_PROCESS. */
bool keep_chosen_processes(struct process_list *process_list, int64_t rank, int64_t id);

#endif
