/* Turns the records of one process's log into rows. One thread at a time.
 *
 * All that it must remember between transactions is in the trace, so another writer can take over
 * where a dead one last committed. */
#ifndef OPSUM_STORE_INGEST_H
#define OPSUM_STORE_INGEST_H

#include "core/cursor.h"
#include "core/memory.h"
#include "store/batch.h"

struct open_op {
    struct op_begin_record begin;
    struct op_run_record run;
};

/* Starts zeroed, except for the two numbers. Its owner frees `open.items`. */
struct ingest {
    int64_t process_id, id_base;
    ARRAY(struct open_op) open; /* held back, so that most ops are written once */
    struct insert_batch ops, tensors, inputs;
    struct summary summaries[BATCH_ROWS]; /* of the batch of tensors */
    int64_t last_tensor;
};

/* The id in the trace of one of the process's serial numbers; 0 for 0. */
int64_t ingest_id(const struct ingest *ingest, int64_t serial);

/* Sets `body->bad` for a damaged record. Leaves stacks and captured data to the caller. */
void ingest_record(struct store *store, struct ingest *ingest, enum record_type type,
                   struct cursor *body);
/* Writes the rows that wait in batches: before they are read, and before another log's turn. */
void ingest_pause(struct store *store, struct ingest *ingest);
/* Before a commit: also writes the open ops as unfinished. */
void ingest_flush(struct store *store, struct ingest *ingest);

void ingest_text(struct store *store, int64_t id, const char *text);
/* `process_id` is 0 for the recording as a whole. */
void ingest_notice(struct store *store, int64_t process_id, enum notice_kind kind, int64_t count,
                   const char *message);
void ingest_meta(struct store *store, int64_t process_id, const char *key, const char *value);

#endif
