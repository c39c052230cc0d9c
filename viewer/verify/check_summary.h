/* What `opsum verify` finds in a run: the checks that it holds, and new ones of all that it
 * captured. One thread at a time. */
#ifndef OPSUM_VIEWER_VERIFY_CHECK_SUMMARY_H
#define OPSUM_VIEWER_VERIFY_CHECK_SUMMARY_H

#include "viewer/trace/process_list.h"
#include "viewer/util/json.h"

struct backend;

/* The document of `verify --json`, as a new reference, or NULL after a report. */
json_t *check_summary_make(const struct process_list *process_list, const struct backend *backend);

#endif
