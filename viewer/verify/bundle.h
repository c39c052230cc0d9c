/* The folder that `opsum repro` writes. One thread at a time. */
#ifndef OPSUM_VIEWER_VERIFY_BUNDLE_H
#define OPSUM_VIEWER_VERIFY_BUNDLE_H

#include "store/captures.h"
#include "viewer/trace/process_list.h"

/* Creates the folder, which must be new or empty. False after a report. */
bool bundle_write(const char *folder, const struct process *process, int64_t op_id,
                  const struct capture *capture);

#endif
