/* The path of a new trace. */
#ifndef OPSUM_VIEWER_WRITER_OUTPUT_PATH_H
#define OPSUM_VIEWER_WRITER_OUTPUT_PATH_H

#include <sys/types.h>

/* Expands %h, %p, %q{NAME} and %%, creates missing folders, and makes the path absolute. NULL after
 * a report. The caller frees it. */
char *output_path(const char *pattern, pid_t pid);

/* "run.db" and 2 give "run.2.db". The caller frees it. */
char *output_path_numbered(const char *path, int number);

#endif
