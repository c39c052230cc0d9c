/* What keeps runs from being compared, wholly or in part. One thread at a time. */
#ifndef OPSUM_VIEWER_LIMITS_H
#define OPSUM_VIEWER_LIMITS_H

#include "viewer/roster.h"

/* Each of these is false after a report. */
bool digests_are_comparable(const struct run *a, const struct run *b);
bool has_ops(const struct roster *roster);

bool has_opaque_code(const struct roster *roster);

/* Hands `note` each reason why the run, called `name`, is not all there. `note` frees the text. */
void list_gaps(const struct roster *roster, const char *name,
               void (*note)(void *context, char *gap), void *context);

#endif
