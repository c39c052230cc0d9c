#include "shim/record/log_writer.h"

#include "core/error.h"
#include "shim/support/environment.h"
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
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool exited;
static bool forked;
static int64_t forked_ns;

static struct journal {
    struct log log;
    char name[16];
    bool unlogged;
    int64_t op_count, last_ids[RECORD_TYPES];
    uint64_t rung_at;
    struct table interned;
    struct table_entry recent[RECENT_COUNT]; /* of those, and few enough to stay in the cache */
} journal;

/* Kept so that a forked child can state them again. */
static struct meta_row { char key[64], value[META_BYTES]; } meta_rows[META_ROWS];

static char tail[RECORD_MAX_BYTES - 256];
static size_t tail_size;

void journal_lock(void) { pthread_mutex_lock(&lock); }

void journal_unlock(void) { pthread_mutex_unlock(&lock); }

static int32_t read_command(char *command) {
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, command, LOG_COMMAND_BYTES);
    if (file >= 0) {
        close(file);
    }
    return size > 0 ? (int32_t)size : 0;
}

static void create_log(void) {
    snprintf(journal.name, sizeof journal.name, "%u", recording->log_count++);
    struct log_header *header = spool_map(spool_path, journal.name, 0, sizeof *header, true);
    if (!header) {
        recording->unlogged++;
        journal.unlogged = true;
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
    journal.log.header = header;
}

bool journal_open(const char *spool) {
    struct control *control = spool_map(spool, CONTROL_NAME, 0, sizeof *control, false);
    if (!control || control->magic != LOG_MAGIC) {
        return false;
    }
    snprintf(spool_path, sizeof spool_path, "%s", spool);
    recording = control;
    create_log();
    return true;
}

void journal_forked(void) {
    if (journal.log.header) {
        munmap(journal.log.header, sizeof *journal.log.header);
    }
    if (journal.log.ring) {
        munmap(journal.log.ring, LOG_RING_BYTES);
    }
    /* Another thread may have been changing any of this, so it is left behind rather than freed. */
    journal = (struct journal){0};
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tail_size = 0;
    forked = true;
    forked_ns = monotonic_ns();
}

void journal_exit(int status) {
    struct log_header *header = journal.log.header;
    /* The child of a vfork shares this memory, but is another process. */
    if (header && header->process.pid == getpid()) {
        exited = true;
        header->exit_status = status & 0xFF;
    }
    if (recording && recording->owner.pid == getpid() && !control_finish(recording)) {
        print_error("the writer has stopped; any opsum command on the trace stores what it left");
    }
}

void journal_note_escape(const char *program) {
    char path[PATH_MAX + 128];
    char *name = stpcpy(stpcpy(path, spool_path), "/" ESCAPE_PREFIX);
    *(char *)mempcpy(name, program, strnlen(program, 100)) = '\0';
    mknod(path, S_IFREG | 0666, 0); /* needs no descriptor, and is no cancellation point */
}

bool journal_exited(void) { return exited; }

void journal_lose(enum log_loss loss) {
    if (journal.log.header && !journal.log.header->loss) {
        journal.log.header->loss = loss;
    }
}

static void write_meta(const char *key, const char *value) {
    tail_text(key, NAME_MAX_BYTES);
    tail_text(value, NAME_MAX_BYTES);
    struct notice_record record = {0};
    log_append(&journal.log, RECORD_META, &record, sizeof record, tail, tail_size);
    tail_size = 0;
}

static void write_first_meta(const char *key, const char *value) {
    if (journal.log.header->head < LOG_RING_BYTES / 2) {
        write_meta(key, value);
    }
}

/* A process that meets no framework pays for no ring. */
static void create_ring(void) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (!journal.log.header) {
        create_log();
    }
    struct log_header *header = journal.log.header;
    if (header) {
        header->rank = environment_rank();
        journal.log.ring =
            spool_map(spool_path, journal.name, LOG_RING_OFFSET, LOG_RING_BYTES, true);
    }
    if (header && journal.log.ring) {
        header->id_range = ++recording->ring_count;
        environment_numerics(write_first_meta);
        for (int i = 0; i < META_ROWS && meta_rows[i].key[0]; i++) {
            write_first_meta(meta_rows[i].key, meta_rows[i].value);
        }
    } else if (recording->stopped != STOP_ENDED) {
        journal_lose(LOSS_NO_SPACE);
        print_error(
            "cannot make a log in %s (%m), so this process is not recorded; free some space, or "
            "choose another folder",
            spool_path);
    }
    journal.unlogged = !journal.log.ring;
    pthread_setcancelstate(cancellation, NULL);
}

bool journal_writable(void) {
    if (!journal.log.ring && !journal.unlogged) {
        create_ring();
    }
    if (recording->stopped) {
        journal_lose(LOSS_STOPPED);
    }
    return journal.log.ring && !journal.log.header->loss;
}

int64_t journal_new_op(void) {
    bool kept = journal_writable();
    if (journal.log.header) {
        __atomic_store_n((int64_t *)&journal.log.header->op_count, ++journal.op_count,
                         __ATOMIC_RELAXED);
    }
    return kept ? journal.op_count : 0;
}

void journal_count_late(bool finished) {
    struct log_header *header = journal.log.header;
    if (header && finished) {
        header->late_finished++;
    } else if (header) {
        header->late_started++;
    }
}

void journal_await_late(void) {
    enum { PATIENCE_MS = 2000 };
    const struct log_header *header = journal.log.header;
    if (!header || header->process.pid != getpid()) {
        return;
    }
    int64_t started = header->late_started;
    for (int idle_ms = 0; header->late_finished < started && idle_ms < PATIENCE_MS;) {
        int64_t finished = header->late_finished;
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
        idle_ms = header->late_finished == finished ? idle_ms + 1 : 0;
    }
}

static bool make_room(uint64_t bytes) {
    struct log_header *header = journal.log.header;
    if (header->head - journal.rung_at > LOG_RING_BYTES / 4) {
        journal.rung_at = header->head;
        announce_change(&recording->doorbell);
    }
    int64_t waiting_since = 0;
    for (uint32_t freed = header->freed; header->head + bytes - header->tail > LOG_RING_BYTES;
         freed = header->freed) {
        waiting_since = waiting_since ? waiting_since : monotonic_ns();
        if (!writer_responds(recording, monotonic_ns() - waiting_since)) {
            journal_lose(LOSS_NO_WRITER);
            return false;
        }
        announce_change(&recording->doorbell);
        await_change(&header->freed, freed, 50 * NS_PER_MS);
    }
    return true;
}

void journal_write(enum record_type type, const void *fixed, size_t fixed_size, const void *bytes,
                   size_t size) {
    if (journal.log.ring && journal_writable() && make_room(log_record_bytes(fixed_size + size))) {
        log_append(&journal.log, type, fixed, fixed_size, bytes, size);
    }
}

void tail_bytes(const void *bytes, size_t size) {
    if (size > 0 && size <= sizeof tail - tail_size) {
        memcpy(tail + tail_size, bytes, size);
        tail_size += size;
    }
}

void tail_text(const char *text, size_t limit) {
    tail_bytes(&(char){text ? TEXT_PRESENT : TEXT_ABSENT}, 1);
    if (text) {
        tail_bytes(text, strnlen(text, limit));
        tail_bytes("", 1);
    }
}

void journal_write_with_tail(enum record_type type, const void *fixed, size_t fixed_size) {
    journal_write(type, fixed, fixed_size, tail, tail_size);
    tail_size = 0;
}

int64_t journal_intern(enum record_type type, uint64_t hash, bool *is_new) {
    uint64_t key = hash + type;
    struct table_entry *recent = &journal.recent[key % RECENT_COUNT];
    *is_new = false;
    if (recent->key == key && recent->number) {
        return recent->number;
    }
    if (journal.interned.count >= INTERNED_LIMIT) {
        table_clear(&journal.interned);
    }
    struct table_entry spare = {0};
    struct table_entry *entry = table_get(&journal.interned, key);
    entry = entry ? entry : &spare;
    *is_new = entry->number == 0;
    if (*is_new) {
        entry->number = ++journal.last_ids[type == RECORD_STACK ? RECORD_TEXT : type];
    }
    *recent = (struct table_entry){key, {entry->number}};
    return entry->number;
}

int64_t journal_text(const char *text) {
    if (!text) {
        return 0;
    }
    bool is_new;
    struct text_record record = {journal_intern(RECORD_TEXT, hash_text(0, text), &is_new)};
    if (is_new) {
        tail_text(text, TEXT_MAX_BYTES);
        journal_write_with_tail(RECORD_TEXT, &record, sizeof record);
    }
    return record.id;
}

void journal_notice(enum notice_kind kind, const char *message) {
    bool is_new = false;
    if (kind == NOTICE_UNATTACHED) {
        journal_intern(RECORD_NOTICE, hash_text(0, message), &is_new);
    }
    if (is_new) {
        print_error("%s", message);
    }
    if (journal_writable()) {
        tail_text(message, NAME_MAX_BYTES);
        journal_write_with_tail(RECORD_NOTICE, &(struct notice_record){kind},
                                sizeof(struct notice_record));
    }
}

void journal_meta(const char *key, const char *value) {
    struct meta_row *row = meta_rows;
    while (row < meta_rows + META_ROWS - 1 && row->key[0] && strcmp(row->key, key) != 0) {
        row++;
    }
    if (!value || (strcmp(row->key, key) == 0 && strcmp(row->value, value) == 0)) {
        return;
    }
    snprintf(row->key, sizeof row->key, "%s", key);
    snprintf(row->value, sizeof row->value, "%s", value);
    if (journal.log.ring && journal_writable() && make_room(log_record_bytes(3 * NAME_MAX_BYTES))) {
        write_meta(key, value);
    }
}
