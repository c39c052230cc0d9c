/* Keeps the writer from slowing a job that has a thread on every core. One thread at a time. */
#ifndef OPSUM_VIEWER_WRITER_SCHEDULING_H
#define OPSUM_VIEWER_WRITER_SCHEDULING_H

#include "core/log.h"

/* Before a log is read: leaves the core of its process's main thread, if there is another. That
 * thread does the work between parallel ops, while the others only wait for it. */
void scheduling_leave_job_core(const struct log_header *log);

/* At each record: lets the job's threads run, unless the writer is falling behind. One that is
 * kept waiting holds up all the others at their next barrier. */
void scheduling_yield_to_job(const struct log_header *log, uint64_t position);

#endif
