/* Writing the files that the user names. One thread at a time. */
#ifndef OPSUM_VIEWER_UTIL_FILES_H
#define OPSUM_VIEWER_UTIL_FILES_H

#include <stdbool.h>
#include <stdio.h>

/* Whether `path` is a SQLite file: perhaps a trace, which no output may replace. */
bool is_database(const char *path);

/* These are false after a report, which `write` makes for itself. */

/* Creates the folder, and any above it that are missing. */
bool make_folder(const char *folder);
/* An ordinary file is written beside its place and moved there, so a failure spoils nothing. */
bool write_whole_file(const char *path, bool (*write)(FILE *out, void *context), void *context);

#endif
