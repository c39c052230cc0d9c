/* Compares the replicas within one run: the parameters that all ranks shared in the first step, as
 * each later step first reads them. One thread at a time. */
#ifndef OPSUM_VIEWER_DIFF_DOCUMENT_REPLICAS_H
#define OPSUM_VIEWER_DIFF_DOCUMENT_REPLICAS_H

#include "viewer/diff/compare.h"
#include "viewer/util/json.h"

/* A new document, or NULL after a report. */
json_t *replicas_compare(const struct process_list *process_list, enum verdict *verdict);

#endif
