#include "shim/record/log_writer.h"

#include "core/error.h"
#include "core/hints.h"
#include "shim/support/environment.h"
#include "shim/support/lock.h"
#include "shim/support/table.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Forgetting only costs a repeated row, and keeps memory flat. */
enum { INTERNED_LIMIT = 1 << 15, RECENT_COUNT = 1 << 10, META_ROWS = 64, META_BYTES = 256 };

struct control *recording;

static char spool_path[PATH_MAX];
static struct lock lock;
static _Atomic bool exited;
static bool forked;
static int64_t forked_ns;

static struct writer {
    struct log log;
    char name[16];
    bool unlogged;
    int64_t op_count, last_ids[RECORD_TYPES];
    uint64_t rung_at;
    uint64_t clear_until; /* up to here there is room, and no need to ring */
    struct table interned;
    struct table_entry recent[RECENT_COUNT]; /* of those, and few enough to stay in the cache */
    struct table lasting;                    /* names and notices, which are never forgotten */
    int64_t lasting_count;
} writer;

/* Kept so that a forked child can state them again. */
static struct meta_row { char key[64], value[META_BYTES]; } meta_rows[META_ROWS];

static char tail[RECORD_MAX_BYTES - 256];
static size_t tail_size;

void log_lock(void) { lock_take(&lock); }

void log_unlock(void) { lock_release(&lock); }

static int32_t read_command(char *command) {
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, command, LOG_COMMAND_BYTES);
    if (file >= 0) {
        close(file);
    }
    return size > 0 ? (int32_t)size : 0;
}

static void create_log(void) {
    snprintf(writer.name, sizeof writer.name, "%u", recording->log_count++);
    struct log_header *header = spool_map(spool_path, writer.name, 0, sizeof *header, true);
    if (!header) {
        recording->unlogged++;
        writer.unlogged = true;
        return;
    }
    header->process = process_identify(getpid());
    header->parent_pid = getppid();
    header->started_ns = (forked ? forked_ns : monotonic_ns()) - recording->started_ns;
    header->rank = environment_rank();
    header->forked = forked;
    header->exit_status = -1;
    header->command_size = read_command(header->command);
    header->magic = LOG_MAGIC;
    writer.log.header = header;
}

bool log_open(const char *spool) {
    struct control *control = spool_map(spool, CONTROL_NAME, 0, sizeof *control, false);
    if (!control || control->magic != LOG_MAGIC) {
        return false;
    }
    snprintf(spool_path, sizeof spool_path, "%s", spool);
    recording = control;
    create_log();
    return true;
}

const void *log_map_shared(const char *name, int64_t size) {
    return spool_map(spool_path, name, 0, size, false);
}

void log_forked(void) {
    if (writer.log.header) {
        munmap(writer.log.header, sizeof *writer.log.header);
    }
    if (writer.log.ring) {
        munmap(writer.log.ring, LOG_RING_BYTES);
    }
    /* Another thread may have been changing any of this, so it is left behind rather than freed. */
    writer = (struct writer){0};
    lock = (struct lock){0};
    tail_size = 0;
    forked = true;
    forked_ns = monotonic_ns();
}

void log_exit(int status) {
    struct log_header *header = writer.log.header;
    /* The child of a vfork shares this memory, but is another process. */
    if (header && header->process.pid == getpid()) {
        exited = true;
        header->exit_status = status & 0xFF;
    }
    if (recording && recording->owner.pid == getpid() && !control_finish(recording)) {
        print_error("the writer has stopped; any opsum command on the trace stores what it left");
    }
}

void log_note_escape(enum escape_mark mark, const char *program) {
    char path[PATH_MAX + 128];
    char *name = stpcpy(stpcpy(path, spool_path), "/" ESCAPE_PREFIX);
    *name++ = (char)mark;
    *(char *)mempcpy(name, program, strnlen(program, 100)) = '\0';
    mknod(path, S_IFREG | 0666, 0); /* needs no descriptor, and is no cancellation point */
}

bool log_exited(void) { return exited; }

bool log_lacks_rank(void) { return writer.log.ring && writer.log.header->rank < 0; }

void log_set_rank(int rank) {
    if (log_lacks_rank()) {
        writer.log.header->rank = rank;
    }
}

RARE void log_lose(enum log_loss loss) {
    if (writer.log.header && !writer.log.header->loss) {
        writer.log.header->loss = loss;
    }
}

static void write_meta(const char *key, const char *value) {
    log_tail_text(key, NAME_MAX_BYTES);
    log_tail_text(value, NAME_MAX_BYTES);
    struct notice_record record = {0};
    log_append(&writer.log, RECORD_META, &record, sizeof record, tail, tail_size);
    tail_size = 0;
}

static void write_first_meta(const char *key, const char *value) {
    if (writer.log.header->head < LOG_RING_BYTES / 2) {
        write_meta(key, value);
    }
}

/* A process that meets no framework pays for no ring. */
RARE static void create_ring(void) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (!writer.log.header) {
        create_log();
    }
    struct log_header *header = writer.log.header;
    if (header) {
        header->rank = environment_rank();
        writer.log.ring = spool_map(spool_path, writer.name, LOG_RING_OFFSET, LOG_RING_BYTES, true);
    }
    if (header && writer.log.ring) {
        header->id_range = ++recording->ring_count;
        environment_numerics(write_first_meta);
        for (int i = 0; i < META_ROWS && meta_rows[i].key[0]; i++) {
            write_first_meta(meta_rows[i].key, meta_rows[i].value);
        }
    } else if (recording->stopped != STOP_ENDED) {
        log_lose(LOSS_NO_SPACE);
        print_error(
            "cannot make a log in %s (%m), so this process is not recorded; free some space, or "
            "choose another folder",
            spool_path);
    }
    writer.unlogged = !writer.log.ring;
    pthread_setcancelstate(cancellation, NULL);
}

bool log_writable(void) {
    if (!writer.log.ring && !writer.unlogged) {
        create_ring();
    }
    if (recording->stopped) {
        log_lose(LOSS_STOPPED);
    }
    return writer.log.ring && !writer.log.header->loss;
}

int64_t log_new_op(void) {
    bool kept = log_writable();
    if (writer.log.header) {
        __atomic_store_n((int64_t *)&writer.log.header->op_count, ++writer.op_count,
                         __ATOMIC_RELAXED);
    }
    return kept ? writer.op_count : 0;
}

void log_count_late(bool finished) {
    struct log_header *header = writer.log.header;
    if (header && finished) {
        header->late_finished++;
    } else if (header) {
        header->late_started++;
    }
}

RARE void log_await_late(void) {
    enum { PAUSE_NS = 20000 };
    const int64_t patience_ns = 2 * NS_PER_SECOND;
    const struct log_header *header = writer.log.header;
    if (!header || header->process.pid != getpid()) {
        return;
    }
    int64_t started = header->late_started;
    int64_t finished = -1;
    for (int64_t progress_ns = 0; header->late_finished < started;) {
        if (header->late_finished != finished) {
            finished = header->late_finished;
            progress_ns = monotonic_ns();
        } else if (monotonic_ns() - progress_ns > patience_ns) {
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

void log_await_comparison(int64_t step) {
    struct log_header *header = writer.log.header;
    if (!writer.log.ring || header->loss) {
        return;
    }
    uint32_t released = header->released;
    int64_t began = monotonic_ns();
    header->waits_at_head = header->head;
    header->waits_at_step = step;
    while (header->released == released && !recording->stopped && !recording->has_diverged &&
           writer_responds(recording, monotonic_ns() - began)) {
        announce_change(&recording->doorbell);
        await_change(&header->released, released, 50 * NS_PER_MS);
    }
}

RARE static bool make_room(uint64_t bytes) {
    struct log_header *header = writer.log.header;
    if (!writer.log.ring || !log_writable()) {
        return false;
    }
    if (header->head - writer.rung_at > LOG_RING_BYTES / 4) {
        writer.rung_at = header->head;
        announce_change(&recording->doorbell);
    }
    int64_t waiting_since = 0;
    for (uint32_t freed = header->freed; header->head + bytes - header->tail > LOG_RING_BYTES;
         freed = header->freed) {
        if (!waiting_since) {
            waiting_since = monotonic_ns();
        }
        if (!writer_responds(recording, monotonic_ns() - waiting_since)) {
            log_lose(LOSS_NO_WRITER);
            return false;
        }
        announce_change(&recording->doorbell);
        await_change(&header->freed, freed, 50 * NS_PER_MS);
    }
    uint64_t full_at = header->tail + LOG_RING_BYTES;
    uint64_t rings_at = writer.rung_at + LOG_RING_BYTES / 4;
    writer.clear_until = full_at < rings_at ? full_at : rings_at;
    return true;
}

static bool has_room(uint64_t bytes) {
    const struct log_header *header = writer.log.header;
    bool is_clear = writer.clear_until && header->head + bytes <= writer.clear_until &&
                    !header->loss && !recording->stopped;
    return is_clear || make_room(bytes);
}

void log_write(enum record_type type, const void *fixed, size_t fixed_size, const void *bytes,
               size_t size) {
    if (has_room(log_record_bytes(fixed_size + size))) {
        log_append(&writer.log, type, fixed, fixed_size, bytes, size);
    }
}

RARE void log_tail_bytes(const void *bytes, size_t size) {
    if (size > 0 && size <= sizeof tail - tail_size) {
        memcpy(tail + tail_size, bytes, size);
        tail_size += size;
    }
}

RARE void log_tail_text(const char *text, size_t limit) {
    log_tail_bytes(&(char){text ? TEXT_PRESENT : TEXT_ABSENT}, 1);
    if (text) {
        log_tail_bytes(text, strnlen(text, limit));
        log_tail_bytes("", 1);
    }
}

RARE void log_write_with_tail(enum record_type type, const void *fixed, size_t fixed_size) {
    log_write(type, fixed, fixed_size, tail, tail_size);
    tail_size = 0;
}

void log_forget_interned(void) {
    table_clear(&writer.interned);
    memset(writer.recent, 0, sizeof writer.recent);
}

RARE static int64_t intern_in_table(enum record_type type, uint64_t key, bool *is_new) {
    if (writer.interned.count >= INTERNED_LIMIT) {
        table_clear(&writer.interned);
    }
    struct table_entry spare = {0};
    struct table_entry *entry = table_get(&writer.interned, key);
    if (!entry) {
        entry = &spare;
    }
    *is_new = entry->number == 0;
    if (*is_new) {
        entry->number = ++writer.last_ids[type == RECORD_STACK ? RECORD_TEXT : type];
    }
    return entry->number;
}

int64_t log_intern(enum record_type type, uint64_t hash, bool *is_new) {
    uint64_t key = hash + type;
    struct table_entry *recent = &writer.recent[key % RECENT_COUNT];
    *is_new = false;
    if (recent->key != key || !recent->number) {
        *recent = (struct table_entry){key, {intern_in_table(type, key, is_new)}};
    }
    return recent->number;
}

RARE static void define_text(int64_t id, const char *text) {
    struct text_record record = {id};
    log_tail_text(text, TEXT_MAX_BYTES);
    log_write_with_tail(RECORD_TEXT, &record, sizeof record);
}

HOT int64_t log_text(const char *text) {
    if (!text) {
        return 0;
    }
    bool is_new;
    int64_t id = log_intern(RECORD_TEXT, hash_text(0, text), &is_new);
    if (is_new) {
        define_text(id, text);
    }
    return id;
}

int64_t log_name(const char *name) {
    struct table_entry *entry = name && recording->options.keep_steps
                                    ? table_get(&writer.lasting, hash_text(RECORD_TEXT, name))
                                    : NULL;
    if (!entry) {
        return log_text(name);
    }
    if (!entry->number) {
        entry->number = LASTING_TEXTS + writer.lasting_count++;
        define_text(entry->number, name);
    }
    return entry->number;
}

RARE void log_notice(enum notice_kind kind, const char *message) {
    struct table_entry *printed =
        kind == NOTICE_UNATTACHED ? table_get(&writer.lasting, hash_text(RECORD_NOTICE, message))
                                  : NULL;
    if (printed && !printed->number++) {
        print_error("%s", message);
    }
    if (log_writable()) {
        log_tail_text(message, NAME_MAX_BYTES);
        log_write_with_tail(RECORD_NOTICE, &(struct notice_record){kind},
                            sizeof(struct notice_record));
    }
}

void log_meta(const char *key, const char *value) {
    struct meta_row *row = meta_rows;
    while (row < meta_rows + META_ROWS - 1 && row->key[0] && strcmp(row->key, key) != 0) {
        row++;
    }
    if (!value || (strcmp(row->key, key) == 0 && strcmp(row->value, value) == 0)) {
        return;
    }
    snprintf(row->key, sizeof row->key, "%s", key);
    snprintf(row->value, sizeof row->value, "%s", value);
    if (has_room(log_record_bytes(3 * NAME_MAX_BYTES))) {
        write_meta(key, value);
    }
}
