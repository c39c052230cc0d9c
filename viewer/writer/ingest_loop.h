/* Moves records from a spool's logs into its trace, a round at a time. The caller holds the spool's
 * lock. One thread at a time. */
#ifndef OPSUM_VIEWER_WRITER_INGEST_LOOP_H
#define OPSUM_VIEWER_WRITER_INGEST_LOOP_H

#include "viewer/writer/log_reader.h"

/* Starts zeroed, but for `spool`. */
struct pump {
    struct spool *spool;
    struct store *store; /* NULL between pump_close and the next round */
    ARRAY(struct feed *) feeds;
    uint32_t logs_seen;
    int64_t polled_ns, committed_ns;
    bool in_transaction, failed, sealed;
    bool trace_is_gone; /* and that has been reported */
    bool adopts;        /* it takes over from a dead writer, so a missing log will not appear */
};

/* Looks for new logs, and for processes that have ended. `now` skips the usual pause. */
void pump_watch(struct pump *pump, bool now);
/* Whether any process has records that are not stored. */
bool pump_has_news(const struct pump *pump);
/* Whether there are so many that the writer should not sleep. */
bool pump_is_behind(const struct pump *pump);
/* Whether a process of the job still runs. */
bool pump_has_living(const struct pump *pump);
/* Stores a part of each log, and commits if that is due. */
void pump_round(struct pump *pump);
/* Stores all that is there, and leaves the trace as one file if no reader has it open. */
void pump_close(struct pump *pump);
void pump_free(struct pump *pump);

/* Takes a closed trace out of WAL mode, which a read-only folder could not serve. False while a
 * reader has it open. */
bool trace_seal(const char *path);

#endif
