/* libFuzzer harness: the input is the ring of a log, which the writer stores in a trace. */
#include "viewer/writer/log_reader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct store *scratch_store(void) {
    char path[] = "/tmp/opsum-log-fuzzer-XXXXXX";
    close(mkstemp(path));
    struct store *store = store_open(path, STORE_CREATE);
    store_execute(store, "PRAGMA journal_mode = MEMORY; PRAGMA locking_mode = EXCLUSIVE");
    unlink(path);
    return store;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct store *store;
    static struct log_header header;
    static struct control control;
    static char ring[LOG_RING_BYTES];
    if (!store || !store_ok(store)) {
        store_close(store);
        store = scratch_store();
    }
    size = size < LOG_RING_BYTES ? size : LOG_RING_BYTES;
    memcpy(ring, data, size);
    header.head = size;
    control.capture_room = 1 << 20;

    struct feed *feed = feed_new(0);
    feed->log = (struct log){&header, ring};
    feed->ended = true;
    store_execute(store, "BEGIN");
    feed_drain(feed, store, &control);
    ingest_flush(store, &feed->ingest);
    store_execute(store, "ROLLBACK");
    feed->log = (struct log){0};
    feed_free(feed);
    return 0;
}
