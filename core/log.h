/* The files that a job and its writer share while a trace is being recorded.
 *
 * Beside run.db stands the spool, run.db-log/. It holds `control`, which every process maps, and a
 * numbered log for each process. A log is a header and, once the process has met a framework, a
 * ring of records. All of it is mapped, so what was appended outlives any death of the job, and the
 * job holds no descriptor. The writer frees a part of the ring only after SQLite has committed it.
 *
 * One thread at a time appends to a log, and one reads it. */
#ifndef OPSUM_CORE_LOG_H
#define OPSUM_CORE_LOG_H

#include "core/options.h"
#include "core/process.h"
#include "core/record.h"

#include <limits.h>
#include <stddef.h>

#define SPOOL_VARIABLE "OPSUM_SPOOL"
#define SPOOL_SUFFIX "-log"
#define CONTROL_NAME "control"
/* Under --against: the first 8 bytes of each digest of the other run, as rising numbers. */
#define DIGESTS_NAME "digests"
/* Followed by a mark and a program's name: an empty file that says that it was started unrecorded.
 */
#define ESCAPE_PREFIX "escaped-"
enum escape_mark { ESCAPED_JOB = 'j', ESCAPED_TOOL = 't' };
/* "opsumlg" and the version of these layouts. */
#define LOG_MAGIC UINT64_C(0x36676C6D7573706F)

/* A ring starts at a multiple of every page size. The gap before it is a hole in the file. */
enum { LOG_RING_OFFSET = 1 << 16, LOG_RING_BYTES = 1 << 23, LOG_COMMAND_BYTES = 1 << 13 };

enum stop_reason { STOP_NONE, STOP_SIZE_LIMIT, STOP_WRITE_FAILED, STOP_ENDED };

struct control {
    uint64_t magic;
    struct record_options options;
    char boot_id[40];
    char home[PATH_MAX]; /* where the trace belongs, if it is written elsewhere meanwhile */
    int64_t started_ns;
    int64_t digest_count; /* in DIGESTS_NAME */
    struct process_id writer;
    struct process_id owner; /* `opsum record`, or under a bare preload the outermost process */
    _Atomic int64_t root_pid;
    _Atomic int64_t capture_room;
    _Atomic int32_t root_status;   /* as waitpid gives it; -1 while unknown */
    _Atomic uint32_t log_count;    /* logs are named 0, 1, ... */
    _Atomic uint32_t ring_count;   /* hands out ranges of ids */
    _Atomic uint32_t unlogged;     /* processes that could not make their log */
    _Atomic uint32_t stopped;      /* enum stop_reason */
    _Atomic uint32_t doorbell;     /* changes when the writer is wanted */
    _Atomic uint32_t finishing;    /* the owner waits for `settled` */
    _Atomic uint32_t has_diverged; /* from the run that --against names */
    _Atomic uint32_t settled;      /* all that the owner's command did is in the file */
};

enum log_loss { LOSS_NONE, LOSS_NO_SPACE, LOSS_NO_WRITER, LOSS_STOPPED, LOSS_NO_MEMORY };

struct log_header {
    _Atomic uint64_t magic; /* set last */
    struct process_id process;
    int64_t parent_pid, started_ns;
    _Atomic int32_t rank; /* -1 for none */
    int32_t forked;
    _Atomic int32_t exit_status;                 /* -1 until it exits */
    _Atomic uint32_t id_range;                   /* from 1, once the ring is there */
    _Atomic uint32_t loss;                       /* enum log_loss: why nothing more is appended */
    _Atomic uint32_t freed;                      /* changes with `tail` */
    _Atomic int64_t op_count;                    /* logged or lost */
    _Atomic uint64_t head;                       /* bytes ever appended */
    _Atomic uint64_t tail;                       /* bytes ever stored */
    _Atomic int64_t late_started, late_finished; /* digests that come after their op */
    /* Under --against: the process waits until all its steps before this one have been compared. */
    _Atomic int64_t waits_at_step;
    _Atomic uint64_t waits_at_head;
    _Atomic uint32_t released; /* changes when the writer sets that step back to 0 */
    int64_t command_size;
    char command[LOG_COMMAND_BYTES]; /* as /proc/PID/cmdline */
};

struct log {
    struct log_header *header;
    char *ring;
};

/* The room that a record with `size` bytes after its header takes. */
uint64_t log_record_bytes(size_t size);

/* The caller has made sure that there is room. */
void log_append(const struct log *log, enum record_type type, const void *fixed, size_t fixed_size,
                const void *tail, size_t tail_size);

/* Copies the record at `*position`, which is below `head`, into `body` (RECORD_MAX_BYTES long) and
 * moves on. False if the log is damaged. */
bool log_read(const struct log *log, uint64_t *position, uint64_t head,
              struct record_header *header, void *body);

/* Maps `size` bytes at `offset` of a file in the spool; NULL on failure. With `extend`, the file
 * is created as needed, and its blocks are reserved: a full disk would otherwise be a SIGBUS. */
void *spool_map(const char *spool, const char *name, int64_t offset, int64_t size, bool extend);

/* As the owner: asks the writer to finish, and waits for it. False if it is dead or stuck. */
bool control_finish(struct control *control);

/* Whether the writer is still worth waiting for, after `waited_ns` without progress. */
bool writer_responds(const struct control *control, int64_t waited_ns);

#endif
