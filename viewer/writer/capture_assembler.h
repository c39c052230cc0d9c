/* Puts a captured op's data together from its records, and hands it on when the op ends. */
#ifndef OPSUM_VIEWER_WRITER_CAPTURE_ASSEMBLER_H
#define OPSUM_VIEWER_WRITER_CAPTURE_ASSEMBLER_H

#include "store/ingest.h"

struct partial_call;

/* The ops of one process that are being captured. Starts zeroed. */
struct assembly {
    ARRAY(struct partial_call *) calls;
};

/* Takes a record of any type. Sets `body->bad` for a damaged one. `room` is as in struct intake. */
void assembly_take(struct assembly *assembly, struct store *store, const struct ingest *ingest,
                   enum record_type type, struct cursor *body, int64_t *room);
void assembly_free(struct assembly *assembly);

#endif
