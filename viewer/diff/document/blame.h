/* Which run the reference blames, for an op that both runs captured. One thread at a time. */
#ifndef OPSUM_VIEWER_DIFF_DOCUMENT_BLAME_H
#define OPSUM_VIEWER_DIFF_DOCUMENT_BLAME_H

#include "viewer/diff/judge.h"
#include "viewer/util/json.h"

/* A new reference; null unless both runs kept the op's data. */
json_t *blame_explain(const struct difference *difference);

#endif
