/* Running one of opsum's own programs from inside the job, and finding its files. Any thread. */
#ifndef OPSUM_SHIM_SUPPORT_SPAWN_H
#define OPSUM_SHIM_SUPPORT_SPAWN_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* The path of `relative`, seen from the folder that holds libopsum.so. False if it is missing. */
bool installed_path(const char *relative, char path[PATH_MAX]);

/* Runs the program, without the preload and unnoticed by the job's SIGCHLD handler and wait calls.
 * Puts the one line that it prints into `answer`. Returns whether it exited with 0. */
bool spawn_and_ask(const char *const *arguments, char *answer, size_t size);

#endif
