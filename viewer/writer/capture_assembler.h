/* Puts a captured op's data together from its records, and stores it when the op ends. */
#ifndef OPSUM_VIEWER_WRITER_CAPTURE_ASSEMBLER_H
#define OPSUM_VIEWER_WRITER_CAPTURE_ASSEMBLER_H

#include "store/ingest.h"

struct partial_call;

/* The ops of one process that are being captured. Starts zeroed. */
struct capture_assembler {
    ARRAY(struct partial_call *) calls;
};

/* Takes a record of any type. Sets `body->bad` for a damaged one. `room` is as in struct
 * captured_op. */
void capture_assembler_take(struct capture_assembler *assembler, struct store *store,
                            const struct ingest *ingest, enum record_type type, struct cursor *body,
                            int64_t *room);
void capture_assembler_free(struct capture_assembler *assembler);

#endif
