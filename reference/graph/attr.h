/* Reads a call's attrs as C values, and counts them as read. One of the wrong type makes the op
 * unsupported. One thread at a time. */
#ifndef OPSUM_REFERENCE_GRAPH_ATTR_H
#define OPSUM_REFERENCE_GRAPH_ATTR_H

#include "reference/graph/plan.h"

/* An absent one makes the op unsupported too. */
int64_t attr_need_integer(struct plan *plan, const char *name);

/* Booleans count as 0 and 1. */
int64_t attr_integer(struct plan *plan, const char *name, int64_t absent);
double attr_number(struct plan *plan, const char *name, double absent);
const char *attr_text(struct plan *plan, const char *name, const char *absent);
/* A list's item; a single integer, or a list of one, stands for all. */
int64_t attr_item(struct plan *plan, const char *name, int64_t index, int64_t absent);
int64_t attr_length(struct plan *plan, const char *name);
/* False for anything but a boolean, a number, "nan", "inf" and "-inf". */
bool attr_parse_number(const json_t *json, double *number);

#endif
