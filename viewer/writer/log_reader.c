#include "viewer/writer/log_reader.h"

#include "core/embed.h"
#include "core/error.h"
#include "viewer/writer/scheduling.h"
#include "viewer/writer/symbols.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

EMBED(feed_sql, "viewer/writer/log_reader.sql");

/* Left below --max-size for the ops under way, the rows in batches and the closing rows. */
enum { SIZE_MARGIN = 48 << 10 };

struct feed *feed_new(uint32_t number) {
    struct feed *feed = allocate(1, sizeof *feed);
    snprintf(feed->name, sizeof feed->name, "%u", number);
    feed->ingest.process_id = (int64_t)number + 1;
    feed->first_sought_ns = monotonic_ns();
    return feed;
}

void feed_free(struct feed *feed) {
    if (feed->log.header) {
        munmap(feed->log.header, sizeof *feed->log.header);
    }
    if (feed->log.ring) {
        munmap(feed->log.ring, LOG_RING_BYTES);
    }
    assembly_free(&feed->assembly);
    free(feed->ingest.open.items);
    free(feed);
}

bool feed_map(struct feed *feed, const struct spool *spool) {
    struct log_header *header = feed->log.header;
    if (!header) {
        header = spool_map(spool->folder, feed->name, 0, sizeof *header, false);
    }
    if (header && !feed->log.header && header->magic != LOG_MAGIC) {
        munmap(header, sizeof *header);
        header = NULL;
    }
    feed->log.header = header;
    if (header && header->id_range && !feed->log.ring) {
        feed->log.ring =
            spool_map(spool->folder, feed->name, LOG_RING_OFFSET, LOG_RING_BYTES, false);
        feed->damaged |= !feed->log.ring;
        feed->ingest.id_base = (int64_t)((header->id_range - 1) % (1 << 26)) << STORE_SERIAL_BITS;
    }
    return header != NULL;
}

bool feed_has_news(const struct feed *feed) {
    return feed->log.ring && !feed->damaged && feed->log.header->head != feed->position;
}

static void take_stack(const struct feed *feed, struct store *store, struct cursor *body) {
    const struct text_record *record = cursor_take(body, sizeof *record);
    const char *frames = cursor_text(body);
    if (frames) {
        char *stack = symbolise_stack(frames);
        ingest_text(store, ingest_id(&feed->ingest, record->id), stack);
        free(stack);
    }
}

static int64_t room_in_trace(struct store *store, const struct control *control) {
    if (!control->options.max_size) {
        return INT64_MAX;
    }
    sqlite3_stmt *row = store_query(store, feed_sql, "size", "");
    int64_t size = store_next(store, row) ? sqlite3_column_int64(row, 0) : 0;
    sqlite3_reset(row);
    return control->options.max_size - SIZE_MARGIN - size;
}

static void take_captured(struct feed *feed, struct store *store, struct control *control,
                          enum record_type type, struct cursor *body) {
    if (type == RECORD_OP_END) {
        ingest_pause(store, &feed->ingest); /* the check that follows reads its op's rows */
    }
    int64_t room = control->capture_room;
    int64_t in_trace = type == RECORD_OP_END ? room_in_trace(store, control) : INT64_MAX;
    int64_t offered = in_trace < room ? in_trace : room;
    int64_t left = offered;
    assembly_take(&feed->assembly, store, &feed->ingest, type, body, &left);
    control->capture_room = room - (offered - left);
}

static bool take_record(struct feed *feed, struct store *store, struct control *control,
                        enum record_type type, struct cursor body) {
    struct cursor again = body;
    ingest_record(store, &feed->ingest, type, &body);
    if (type == RECORD_STACK) {
        take_stack(feed, store, &again);
    } else if (type == RECORD_CAPTURE || feed->assembly.calls.count) {
        take_captured(feed, store, control, type, &again);
    }
    return !body.bad && !again.bad;
}

void feed_drain(struct feed *feed, struct store *store, struct control *control) {
    static int64_t body[RECORD_MAX_BYTES / sizeof(int64_t)];
    uint64_t head = feed_has_news(feed) ? feed->log.header->head : feed->position;
    bool job_runs = !feed->ended && !control->finishing;
    if (job_runs && head != feed->position) {
        step_aside(feed->log.header);
    }
    /* A part at a time, so that the job can fill what is freed while the rest is stored. */
    for (uint64_t start = feed->position;
         feed->position != head && !feed->damaged && feed->position - start < LOG_RING_BYTES / 4;) {
        struct record_header header;
        if (job_runs) {
            give_way(feed->log.header, feed->position);
        }
        if (control->stopped || !store_ok(store)) {
            feed->position = head;
        } else if (!log_read(&feed->log, &feed->position, head, &header, body)) {
            feed->damaged = true;
        } else if (header.type == RECORD_OP_BEGIN && room_in_trace(store, control) <= 0) {
            control->stopped = STOP_SIZE_LIMIT;
            print_error("%s has reached --max-size; the job goes on unrecorded", store_path(store));
        } else {
            feed->damaged = !take_record(feed, store, control, header.type,
                                         (struct cursor){(char *)body, header.size, false});
        }
    }
    ingest_pause(store, &feed->ingest);
}

void feed_release(const struct feed *feed) {
    struct log_header *header = feed->log.header;
    if (header && feed->damaged) {
        header->loss = LOSS_STOPPED;
    }
    uint64_t tail = header && feed->damaged ? header->head : feed->position;
    if (header && header->tail != tail) {
        header->tail = tail;
        announce_change(&header->freed);
    }
}

void feed_remove_file(const struct feed *feed, const struct spool *spool) {
    char *path = format_text("%s/%s", spool->folder, feed->name);
    unlink(path);
    free(path);
}

void feed_discard_ring(struct feed *feed, const struct spool *spool) {
    char *path = format_text("%s/%s", spool->folder, feed->name);
    /* Only an exit that is under way could still append, and it sees that recording has stopped. */
    if (feed->log.ring && truncate(path, LOG_RING_OFFSET) == 0) {
        feed->log.header->tail = feed->position = feed->log.header->head;
    }
    free(path);
}
