/* What a trace cannot show, and so what no command may call the same, or a pass.
 * One thread at a time. */
#ifndef OPSUM_VIEWER_TRACE_GAPS_H
#define OPSUM_VIEWER_TRACE_GAPS_H

#include "viewer/trace/process_list.h"
#include "viewer/util/json.h"

/* Each of these is false after a report. */
bool gaps_check_digests(const struct run *a, const struct run *b);
bool has_ops(const struct process_list *process_list);

/* These add sentences to a JSON array, unless it has them already. */

void add_sentence(json_t *sentences, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Each reason why the run, called `name`, is not all there. */
void gaps_add(json_t *gaps, const struct process_list *process_list, const char *name);
/* What agreement with this run does not prove, although the run is all there. */
void gaps_add_caveats(json_t *caveats, const struct process_list *process_list);

#endif
