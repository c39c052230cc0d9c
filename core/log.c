#include "core/log.h"

#include "core/hints.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t log_record_bytes(size_t size) { return sizeof(struct record_header) + (size + 7) / 8 * 8; }

static size_t before_the_wrap(uint64_t position, size_t size) {
    size_t room = LOG_RING_BYTES - position % LOG_RING_BYTES;
    return size < room ? size : room;
}

static void copy_in(char *ring, uint64_t position, const void *bytes, size_t size) {
    size_t first = before_the_wrap(position, size);
    if (size > 0) {
        memcpy(ring + position % LOG_RING_BYTES, bytes, first);
    }
    if (first < size) {
        memcpy(ring, (const char *)bytes + first, size - first);
    }
}

static void copy_out(const char *ring, uint64_t position, void *bytes, size_t size) {
    size_t first = before_the_wrap(position, size);
    memcpy(bytes, ring + position % LOG_RING_BYTES, first);
    memcpy((char *)bytes + first, ring, size - first);
}

RARE static void copy_wrapping(char *ring, uint64_t position, const void *fixed, size_t fixed_size,
                               const void *tail, size_t tail_size) {
    copy_in(ring, position, fixed, fixed_size);
    copy_in(ring, position + fixed_size, tail, tail_size);
}

void log_append(const struct log *log, enum record_type type, const void *fixed, size_t fixed_size,
                const void *tail, size_t tail_size) {
    enum { AHEAD = 1024 };
    struct record_header header = {(uint32_t)(fixed_size + tail_size), type};
    uint64_t head = atomic_load_explicit(&log->header->head, memory_order_relaxed);
    __builtin_prefetch(log->ring + (head + AHEAD) % LOG_RING_BYTES, 1);
    /* Records are aligned to their header, so it never wraps. */
    char *start = memcpy(log->ring + head % LOG_RING_BYTES, &header, sizeof header);
    char *body = start + sizeof header;
    if (head % LOG_RING_BYTES + sizeof header + header.size > LOG_RING_BYTES) {
        copy_wrapping(log->ring, head + sizeof header, fixed, fixed_size, tail, tail_size);
    } else {
        memcpy(body, fixed, fixed_size);
        if (tail_size > 0) {
            memcpy(body + fixed_size, tail, tail_size);
        }
    }
    atomic_store_explicit(&log->header->head, head + log_record_bytes(header.size),
                          memory_order_release);
}

bool log_read(const struct log *log, uint64_t *position, uint64_t head,
              struct record_header *header, void *body) {
    copy_out(log->ring, *position, header, sizeof *header);
    uint64_t available = head - *position;
    if (available > LOG_RING_BYTES || header->size > RECORD_MAX_BYTES ||
        header->type >= RECORD_TYPES || log_record_bytes(header->size) > available) {
        return false;
    }
    copy_out(log->ring, *position + sizeof *header, body, header->size);
    *position += log_record_bytes(header->size);
    return true;
}

static bool reserve_blocks(int file, int64_t offset, int64_t size) {
    /* Going past this limit raises SIGXFSZ, which would kill the job. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)(offset + size)) {
        errno = EFBIG;
        return false;
    }
    do {
        errno = posix_fallocate(file, offset, size);
    } while (errno == EINTR);
    return errno == 0;
}

void *spool_map(const char *spool, const char *name, int64_t offset, int64_t size, bool extend) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", spool, name) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    int file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | (extend ? O_CREAT : 0), 0666);
    if (file < 0) {
        return NULL;
    }
    struct stat status;
    bool present = extend ? reserve_blocks(file, offset, size)
                          : fstat(file, &status) == 0 && status.st_size >= offset + size;
    void *memory = present
                       ? mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset)
                       : MAP_FAILED;
    int cause = errno;
    close(file);
    errno = cause;
    return memory == MAP_FAILED ? NULL : memory;
}

bool writer_responds(const struct control *control, int64_t waited_ns) {
    /* Checking one large op against the reference can take minutes. */
    const struct record_options *options = &control->options;
    bool checks = options->verify || options->capture_nan || options->against;
    int64_t patience_seconds = checks ? 3600 : 300;
    enum process_state state = process_state(control->writer);
    return state != PROCESS_GONE &&
           waited_ns < (state == PROCESS_STOPPED ? 20 : patience_seconds) * NS_PER_SECOND;
}

bool control_finish(struct control *control) {
    control->finishing = 1;
    announce_change(&control->doorbell);
    int64_t began = monotonic_ns();
    while (!control->settled) {
        await_change(&control->settled, 0, 50 * NS_PER_MS);
        if (!writer_responds(control, monotonic_ns() - began)) {
            break;
        }
    }
    return control->settled;
}
