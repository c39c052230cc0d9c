/* A run as the user names it: one trace file, or a folder of them. One thread at a time. */
#ifndef OPSUM_VIEWER_TRACE_RUN_H
#define OPSUM_VIEWER_TRACE_RUN_H

#include "core/memory.h"
#include "store/store.h"

struct run {
    char *path;
    ARRAY(struct store *) stores; /* at least one, sorted by file name */
};

/* Opens every file for reading. First waits for the writer of a job that has ended, and stores
 * what a dead writer left behind. NULL after a report. */
struct run *run_open(const char *path);
/* Whether every store is still free of errors. */
bool run_ok(const struct run *run);
/* NULL is allowed. */
void run_close(struct run *run);

#endif
