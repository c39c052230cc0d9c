/* Writing the files that the user names. One thread at a time. */
#ifndef OPSUM_VIEWER_UTIL_FILES_H
#define OPSUM_VIEWER_UTIL_FILES_H

#include <stdbool.h>
#include <stdio.h>

/* Whether `path` is a SQLite file: perhaps a trace, which no output may replace. */
bool files_is_database(const char *path);

/* TMPDIR, or the system's own. */
const char *files_temporary_folder(void);

/* These are false after a report, which `write` makes for itself. */

/* Creates the folder, and any above it that are missing. */
bool files_make_folder(const char *folder);
/* An ordinary file is written under another name and then renamed, so a failure damages nothing. */
bool files_write_whole(const char *path, bool (*write)(FILE *out, void *context), void *context);

#endif
