/* One process's log, as the writer reads it into the trace. One thread at a time. */
#ifndef OPSUM_VIEWER_WRITER_LOG_READER_H
#define OPSUM_VIEWER_WRITER_LOG_READER_H

#include "viewer/writer/capture_assembler.h"
#include "viewer/writer/spool.h"

struct feed {
    char name[16];
    struct log log; /* without a header until the process has filled it in */
    int64_t first_sought_ns;
    bool registered, damaged;
    bool ended, replaced; /* the latter by an exec */
    uint64_t position;
    struct ingest ingest;
    struct assembly assembly;
};

struct feed *feed_new(uint32_t number);
void feed_free(struct feed *feed);

/* Maps what the process has made so far. Returns whether the header is there. */
bool feed_map(struct feed *feed, const struct spool *spool);
bool feed_has_news(const struct feed *feed);
/* Stores what has been appended, unless the trace reaches its size limit. */
void feed_drain(struct feed *feed, struct store *store, struct control *control);
/* After a commit: lets the process write over what has been stored. */
void feed_release(const struct feed *feed);
/* Frees the blocks of a ring that will not be read. */
void feed_discard_ring(struct feed *feed, const struct spool *spool);
void feed_remove_file(const struct feed *feed, const struct spool *spool);

#endif
