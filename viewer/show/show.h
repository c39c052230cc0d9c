/* The documents that `show` prints, each with a `kind`. Every result is a new reference, or NULL
 * after a report. One thread at a time. */
#ifndef OPSUM_VIEWER_SHOW_SHOW_H
#define OPSUM_VIEWER_SHOW_SHOW_H

#include "viewer/trace/process_list.h"
#include "viewer/util/json.h"

/* Each looks only at the processes of `process_list`, which may be a part of its run's. */
json_t *show_summary(const struct process_list *process_list);
/* An op, a tensor, an API call or a grad node. */
json_t *show_look_up_uid(const struct process_list *process_list, const char *text);
/* Where the NaN or infinity that harmed the run was made, and its way to the loss. */
json_t *show_nan(const struct process_list *process_list);

/* Appends the first few failed checks to `checks`, with maps of the wrong elements. `run` names
 * the run in them, and may be NULL. */
void show_add_failed_checks(json_t *checks, const struct process_list *process_list,
                            const char *run);

#endif
