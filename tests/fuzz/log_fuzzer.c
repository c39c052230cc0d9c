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

    struct log_reader *reader = log_reader_new(0);
    reader->log = (struct log){&header, ring};
    reader->ended = true;
    store_execute(store, "BEGIN");
    log_reader_drain(reader, store, &control);
    ingest_flush(store, &reader->ingest);
    store_execute(store, "ROLLBACK");
    reader->log = (struct log){0};
    log_reader_free(reader);
    return 0;
}
