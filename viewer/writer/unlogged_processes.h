/* Finds a process of the job that has no log: a fork that has run no op, or a program that is still
 * loading. `sh -c 'python train.py &'` ends with only such a one left. One thread at a time. */
#ifndef OPSUM_VIEWER_WRITER_UNLOGGED_PROCESSES_H
#define OPSUM_VIEWER_WRITER_UNLOGGED_PROCESSES_H

#include "viewer/writer/spool.h"

bool unlogged_process_exists(const struct spool *spool);

#endif
