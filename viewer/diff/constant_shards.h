/* The shards of a parameter that starts as a constant are equal on all ranks, and yet no replicas.
 * Only the ops that read them tell. */
#ifndef OPSUM_VIEWER_DIFF_CONSTANT_SHARDS_H
#define OPSUM_VIEWER_DIFF_CONSTANT_SHARDS_H

#include "viewer/diff/shared_reads.h"

/* `reads` lists all of the first rank's reads in the first step, and `differs` has a flag for each.
 * It sets the flags of such shards too. */
void constant_shards_mark(const struct shared_reads *reads, _Atomic bool *differs);

#endif
