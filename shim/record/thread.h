/* What the recorder knows of one thread: its open ops, and the scopes around them.
 * Only that thread touches it, or one that it waits for. The log's lock guards its uid counters. */
#ifndef OPSUM_SHIM_RECORD_THREAD_H
#define OPSUM_SHIM_RECORD_THREAD_H

#include "shim/layer.h"
#include "shim/record/numbers.h"
#include "shim/support/table.h"

#include <errno.h>

enum { MAX_OPEN_OPS = 16, MAX_OPEN_NODES = 16, MAX_OPEN_REGIONS = 64 };
enum { MAX_FREED_STORAGES = 256, STEM_BYTES = 128, LAST_INPUTS = 4 };

struct kept_operand;
struct region_write;
struct snapshot;

struct shim_op {
    int64_t id; /* 0 if it is not recorded */
    const char *name;
    enum layer layer;
    enum phase phase;
    uint32_t traits;
    struct source_location place;
    bool skipped, hashed, hashes_inner, reads_uninitialized, is_tuning;
    int input_count, output_count;
    int64_t start_ns, end_ns;
    int64_t literal; /* the tensor with the numbers that it adopts, or 0 */

    bool keep, capturing;
    uint64_t signature;
    struct kept_operand *kept; /* inputs that wait for the decision to capture, newest first */

    /* See watch.h. */
    bool is_watched;
    uint32_t input_findings;
    int64_t last_inputs[LAST_INPUTS];
    struct kept_operand *kept_outputs; /* newest first */
    char *attrs, *impl;
};

/* Where uids are counted. Each thread has its own, but for a framework's backward workers, which
 * count with the main thread so that a CPU run and a GPU run have the same uids. */
struct uid_counters {
    int ordinal;
    struct table by_name, by_stem; /* of struct counter; names may share a stem */
};

/* Lasts as long as its uid counters. */
struct counter {
    int64_t step, count;
    char stem[]; /* the part of a uid between the step and '#' */
};

/* A name, and the number that it got in this step. */
struct counted_name {
    const char *name, *stem;
    uint64_t hash; /* of the name and its prefix */
    int64_t number;
};

struct open_node {
    int64_t id;
    struct source_location place;
};

/* See shim/provenance/regions.h. */
struct open_region {
    int64_t op, start_ns;
    uint32_t traits;
    struct source_location place;
    bool is_seen;        /* each of its kernels is an op */
    int64_t first_write; /* among the thread's */
    struct table inputs; /* by tensor */
};

struct held_storage {
    const struct storage_class *type;
    void *handle;
};

struct thread {
    bool busy;
    struct thread **owner; /* the this_thread of the thread that made it */
    struct uid_counters *uid_counters;
    struct uid_counters own_uid_counters;
    int64_t step; /* held still from the start of an API call to its end */

    struct shim_op ops[MAX_OPEN_OPS];
    int op_depth;
    int64_t last_op;
    struct source_location last_place;
    char module_path[1024]; /* not thread-local: a loader has little room for that */
    uint64_t module_call;   /* the source_location.call that has had its first op, or 0 */

    int api_depth;
    struct counted_name api; /* its number is -1 until its first op */

    struct open_node nodes[MAX_OPEN_NODES];
    int node_depth, optimizer_depth;
    struct snapshot *snapshot; /* while one is being taken */
    bool cuda_muted, has_digests_to_launch;
    struct recent_numbers numbers;

    struct open_region regions[MAX_OPEN_REGIONS];
    int region_depth;
    struct region_write *writes; /* of the ops in these regions */
    int64_t write_count;

    int freed_count;
    struct held_storage freed[MAX_FREED_STORAGES]; /* until storages_release */
};

extern _Thread_local struct thread *this_thread __attribute__((tls_model("initial-exec")));

/* NULL if memory is short. */
struct thread *thread_create(void);
/* NULL before the thread's first call into the recorder. */
static inline struct thread *thread_peek(void) { return this_thread; }
/* The innermost, or NULL. `thread` may be NULL. */
struct open_region *thread_region(struct thread *thread);
/* Whether kernels that are no ops may be running on it. */
bool thread_in_opaque_region(struct thread *thread);
/* As recorder.lend_scopes and recorder.use_scopes. */
struct thread *thread_lend(void);
struct thread *thread_use(struct thread *thread);
/* Whether the calling thread is using another's. */
bool thread_is_borrowed(void);
/* In the child of a fork: what was open belongs to the parent's log. */
void thread_forked(void);

/* Holds errno, and marks the thread busy, until the end of the enclosing block. */
struct guard {
    struct thread *thread;
    int saved_errno;
    bool was_busy;
};

static inline struct guard guard_begin(void) {
    struct guard guard = {.saved_errno = errno};
    guard.thread = this_thread ? this_thread : thread_create();
    if (guard.thread) {
        guard.was_busy = guard.thread->busy;
        guard.thread->busy = true;
    }
    return guard;
}

static inline void guard_end(const struct guard *guard) {
    if (guard->thread) {
        guard->thread->busy = guard->was_busy;
    }
    errno = guard->saved_errno;
}

#define REENTRANCY_GUARD(name) struct guard name __attribute__((cleanup(guard_end))) = guard_begin()

bool thread_is_main(void);

/* These three need the log's lock. */
void thread_join_uid_counters(struct thread *thread, bool works_for_main);
/* `prefix` sets the uid apart from those of others of the same name. */
struct counted_name thread_count_name(struct thread *thread, const char *prefix, const char *name);
/* The same for a node of a graph, which has its number already. Its uid is as on the main thread.
 */
struct counted_name thread_name_in_graph(const char *name, const struct graph_position *position);

#endif
