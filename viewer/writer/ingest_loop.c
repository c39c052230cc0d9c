#include "viewer/writer/ingest_loop.h"

#include "core/error.h"
#include "viewer/writer/processes.h"

#include <stdlib.h>
#include <unistd.h>

#define POLL_NS (100 * NS_PER_MS)
#define COMMIT_NS (250 * NS_PER_MS)
/* A process takes its number first, and might die before it has made its log. */
#define CREATION_NS (3 * NS_PER_SECOND)

static struct feed *before_exec(const struct pump *pump, int64_t index) {
    const struct process_id *process = &pump->feeds.items[index]->log.header->process;
    while (--index >= 0) {
        const struct log_header *earlier = pump->feeds.items[index]->log.header;
        if (earlier && earlier->process.pid == process->pid &&
            earlier->process.started == process->started) {
            return pump->feeds.items[index];
        }
    }
    return NULL;
}

static void discover(struct pump *pump) {
    enum { MOST_LOGS = 1 << 24 };
    while (pump->logs_seen < pump->spool->control->log_count && pump->logs_seen < MOST_LOGS) {
        struct feed *feed = feed_new(pump->logs_seen++);
        if (pump->adopts && !feed_map(feed, pump->spool)) {
            feed_free(feed);
        } else {
            *APPEND(pump->feeds) = feed;
        }
    }
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        struct feed *feed = pump->feeds.items[i];
        struct feed *earlier =
            feed_map(feed, pump->spool) && !feed->registered ? before_exec(pump, i) : NULL;
        if (earlier) {
            earlier->ended = earlier->replaced = true;
        }
    }
}

void pump_watch(struct pump *pump, bool now) {
    int64_t time = monotonic_ns();
    bool polls = now || time - pump->polled_ns > POLL_NS;
    pump->polled_ns = polls ? time : pump->polled_ns;
    discover(pump);
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        struct feed *feed = pump->feeds.items[i];
        const struct log_header *header = feed->log.header;
        if (!header) {
            feed->ended = time - feed->first_sought_ns > CREATION_NS;
        } else if (!feed->ended) {
            feed->ended = header->exit_status >= 0 ||
                          (polls && !spool_process_runs(pump->spool, header->process));
        }
    }
    /* Again, for what a process did between the first look and its end. */
    discover(pump);
}

bool pump_has_news(const struct pump *pump) {
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        if (feed_has_news(pump->feeds.items[i])) {
            return true;
        }
    }
    return false;
}

bool pump_is_behind(const struct pump *pump) {
    for (int64_t i = 0; i < pump->feeds.count && !pump->failed; i++) {
        const struct feed *feed = pump->feeds.items[i];
        if (feed_has_news(feed) && feed->log.header->head - feed->position > LOG_RING_BYTES / 8) {
            return true;
        }
    }
    return false;
}

bool pump_has_living(const struct pump *pump) {
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        if (!pump->feeds.items[i]->ended) {
            return true;
        }
    }
    return false;
}

static bool check_trace_is_there(struct pump *pump) {
    if (!pump->trace_is_gone && spool_trace_is_gone(pump->spool)) {
        spool_report_trace_gone(pump->spool);
        pump->trace_is_gone = true;
    }
    return !pump->trace_is_gone;
}

static bool open_store(struct pump *pump) {
    pump->store = store_open(pump->spool->trace, STORE_WRITE);
    if (!pump->store) {
        return false;
    }
    /* A crash of the machine may cost the trace; waiting for the disk would cost the job. */
    return store_execute(pump->store, "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; "
                                      "PRAGMA cache_size = -8192");
}

static bool begin_transaction(struct pump *pump) {
    if (pump->in_transaction) {
        return true;
    }
    /* SQLite would go on writing to a deleted file, without an error. */
    if (!check_trace_is_there(pump) || (!pump->store && !open_store(pump))) {
        return false;
    }
    pump->in_transaction = store_execute(pump->store, "BEGIN IMMEDIATE");
    return pump->in_transaction;
}

static bool is_spent(const struct feed *feed) { return feed->ended && !feed_has_news(feed); }

/* From here on the job only counts what it loses, and pump_close tries to say so in the trace. */
static void give_up(struct pump *pump) {
    if (!pump->failed && !pump->trace_is_gone) {
        print_error("recording has stopped, and the job goes on");
    }
    pump->spool->control->stopped = STOP_WRITE_FAILED;
    pump->failed = true;
    pump->in_transaction = false;
    store_close(pump->store);
    pump->store = NULL;
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        struct feed *feed = pump->feeds.items[i];
        feed->registered = false;
        feed->ingest.open.count = 0;
        feed->position = feed->log.header ? feed->log.header->head : 0;
        feed_release(feed);
    }
}

static void commit(struct pump *pump) {
    int64_t kept = 0;
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        struct feed *feed = pump->feeds.items[i];
        if (feed->registered) {
            process_save_progress(pump->store, feed);
        }
        if (feed->registered && is_spent(feed)) {
            process_end(pump->store, feed, pump->spool->control);
        }
    }
    pump->in_transaction = false;
    pump->committed_ns = monotonic_ns();
    if (!store_execute(pump->store, "COMMIT")) {
        give_up(pump);
        return;
    }
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        struct feed *feed = pump->feeds.items[i];
        feed_release(feed);
        if (is_spent(feed)) {
            feed_remove_file(feed, pump->spool);
            feed_free(feed);
        } else {
            pump->feeds.items[kept++] = feed;
        }
    }
    pump->feeds.count = kept;
}

static bool has_work(const struct pump *pump) {
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        const struct feed *feed = pump->feeds.items[i];
        if (feed->ended || feed_has_news(feed) || (feed->log.header && !feed->registered)) {
            return true;
        }
    }
    return pump->in_transaction;
}

/* Returns whether a process may soon be waiting for room. */
static bool store_news(struct pump *pump) {
    bool pressed = false;
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        struct feed *feed = pump->feeds.items[i];
        if (feed->log.header && !feed->registered) {
            process_register(pump->store, feed, before_exec(pump, i), pump->spool->control);
        }
        if (feed->log.header) {
            feed_drain(feed, pump->store, pump->spool->control);
            pressed |= feed->position - feed->log.header->tail >= LOG_RING_BYTES / 4;
        }
    }
    return pressed;
}

void pump_round(struct pump *pump) {
    if (pump->failed || (has_work(pump) && !begin_transaction(pump))) {
        give_up(pump);
    } else if (pump->in_transaction &&
               (store_news(pump) || monotonic_ns() - pump->committed_ns > COMMIT_NS)) {
        commit(pump);
    }
}

static void make_room_to_conclude(struct pump *pump) {
    spool_drop_ballast(pump->spool);
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        /* A living process must keep its ring: a write to a hole in a full disk is a SIGBUS. */
        if (pump->feeds.items[i]->ended) {
            feed_discard_ring(pump->feeds.items[i], pump->spool);
        }
    }
}

void pump_close(struct pump *pump) {
    /* A process that outlives the command may never let the news run out. */
    for (int round = 0; round < 8 && (round == 0 || pump_has_news(pump)); round++) {
        pump_round(pump);
    }
    if (pump->in_transaction) {
        commit(pump);
    }
    if (pump->failed) {
        make_room_to_conclude(pump);
    }
    if (begin_transaction(pump)) {
        store_news(pump);
        commit(pump);
    }
    if (pump->store && access(pump->spool->folder, F_OK) != 0) {
        ingest_notice(pump->store, 0, NOTICE_LOST, 1, "the logs were deleted while the job ran");
    }
    if (pump->store) {
        processes_conclude(pump->store, pump->spool);
        sqlite3_busy_timeout(store_database(pump->store), 200);
        sqlite3_wal_checkpoint_v2(store_database(pump->store), NULL, SQLITE_CHECKPOINT_TRUNCATE,
                                  NULL, NULL);
    }
    store_close(pump->store);
    pump->store = NULL;
    pump->sealed = trace_seal(pump->spool->trace);
}

bool trace_seal(const char *path) {
    sqlite3 *database = NULL;
    int result = sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE, NULL);
    if (result == SQLITE_OK) {
        result = sqlite3_exec(database, "PRAGMA synchronous = OFF; PRAGMA journal_mode = DELETE",
                              NULL, NULL, NULL);
    }
    sqlite3_close(database);
    return result != SQLITE_BUSY;
}

void pump_free(struct pump *pump) {
    for (int64_t i = 0; i < pump->feeds.count; i++) {
        feed_free(pump->feeds.items[i]);
    }
    free(pump->feeds.items);
    store_close(pump->store);
}
