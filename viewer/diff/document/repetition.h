/* Compares further runs of one command with the first, and gathers where differences start.
 * One thread at a time. */
#ifndef OPSUM_VIEWER_DIFF_DOCUMENT_REPETITION_H
#define OPSUM_VIEWER_DIFF_DOCUMENT_REPETITION_H

#include "viewer/diff/compare.h"
#include "viewer/util/json.h"

/* A new document, or NULL after a report. `exit_statuses` are those of the runs. */
json_t *repetition_compare(char *const *paths, const int *exit_statuses, int count,
                           enum verdict *verdict);

#endif
