#include "viewer/diff/shared_reads.h"

#include "viewer/diff/constant_shards.h"
#include "viewer/util/parallel.h"

#include <stdlib.h>

struct step_job {
    struct shared_reads *reads;
    int64_t step;
    _Atomic bool *differs; /* in the first step: for each read of the first rank */
};

/* The first ranks keep their files and their caches from step to step. */
static void park_if_many(struct shared_reads *reads, int64_t index) {
    if (index >= MAX_OPEN_STORES) {
        rank_reads_park(&reads->ranks.items[index]);
    }
}

static void open_rank(void *context, int64_t index) {
    struct shared_reads *reads = context;
    rank_reads_open(&reads->ranks.items[index], reads->ranks.items[index].process);
    park_if_many(reads, index);
}

void shared_reads_open(struct shared_reads *reads, const struct process_list *process_list) {
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        const struct process *process = &process_list->processes.items[i];
        if (process_leads_rank(process)) {
            APPEND(reads->ranks)->process = process;
        }
    }
    parallel_for(reads->ranks.count, open_rank, reads);
}

void shared_reads_close(struct shared_reads *reads) {
    for (int64_t i = 0; i < reads->ranks.count; i++) {
        rank_reads_close(&reads->ranks.items[i]);
    }
    for (int64_t i = 0; i < reads->shared.count; i++) {
        free(reads->shared.items[i].current);
        free(reads->shared.items[i].latest);
    }
    free(reads->ranks.items);
    free(reads->shared.items);
}

static int64_t next_common_step(const struct shared_reads *reads) {
    int64_t step = -1;
    for (int64_t i = 0; i < reads->ranks.count; i++) {
        if (reads->ranks.items[i].next_step > step) {
            step = reads->ranks.items[i].next_step;
        }
    }
    return step;
}

static void follow_rank(void *context, int64_t index) {
    const struct step_job *job = context;
    struct rank_reads *rank = &job->reads->ranks.items[index];
    rank_reads_load_step(rank, job->step);
    for (int64_t i = 0; i < job->reads->shared.count; i++) {
        struct shared_read *shared = &job->reads->shared.items[i];
        const struct rank_read *read = rank_reads_find(rank, shared->first.key);
        shared->current[index] = read ? *read : (struct rank_read){0};
        if (read) {
            shared->latest[index] = *read;
        }
        rank_reads_follow(rank, &shared->latest[index]);
        bool is_open = !job->differs && !shared->is_parameter && !shared->is_optimized;
        if (is_open && read && read->carried_over && rank_reads_is_optimized(rank, read)) {
            shared->is_optimized = true;
        }
    }
    park_if_many(job->reads, index);
}

/* With a reader of its own, as the step is read again once it is known what to keep of it. */
static void mark_differing(void *context, int64_t index) {
    const struct step_job *job = context;
    struct rank_reads rank;
    rank_reads_open(&rank, job->reads->ranks.items[index].process);
    rank_reads_load_step(&rank, job->step);
    for (int64_t i = 0; i < job->reads->shared.count; i++) {
        const struct rank_read *first = &job->reads->shared.items[i].first;
        const struct rank_read *read = rank_reads_find(&rank, first->key);
        if (!read || read->digest != first->digest) {
            job->differs[i] = true;
        }
    }
    rank_reads_close(&rank);
}

static int by_time(const void *left, const void *right) {
    const struct rank_read *a = left;
    const struct rank_read *b = right;
    if (a->op_id != b->op_id) {
        return a->op_id < b->op_id ? -1 : 1;
    }
    return a->position - b->position;
}

static void list_reads_of_first_rank(struct shared_reads *reads, int64_t step) {
    struct rank_reads rank;
    rank_reads_open(&rank, reads->ranks.items[0].process);
    rank_reads_load_step(&rank, step);
    if (rank.reads.count > 0) {
        qsort(rank.reads.items, rank.reads.count, sizeof(struct rank_read), by_time);
    }
    for (int64_t i = 0; i < rank.reads.count; i++) {
        struct rank_read last = rank.reads.items[i];
        rank_reads_follow(&rank, &last);
        struct shared_read *shared = APPEND(reads->shared);
        shared->first = rank.reads.items[i];
        shared->is_trained = last.is_updated;
    }
    rank_reads_close(&rank);
}

int64_t shared_reads_find(struct shared_reads *reads) {
    struct step_job job = {.reads = reads, .step = next_common_step(reads)};
    list_reads_of_first_rank(reads, job.step);
    job.differs = allocate(reads->shared.count, sizeof *job.differs);
    parallel_for(reads->ranks.count, mark_differing, &job);
    constant_shards_mark(reads, job.differs);
    int64_t kept = 0;
    for (int64_t i = 0; i < reads->shared.count; i++) {
        if (!job.differs[i]) {
            struct shared_read *shared = &reads->shared.items[kept++];
            shared->first = reads->shared.items[i].first;
            shared->current = allocate(reads->ranks.count, sizeof *shared->current);
            shared->latest = allocate(reads->ranks.count, sizeof *shared->latest);
        }
    }
    reads->shared.count = kept;
    parallel_for(reads->ranks.count, follow_rank, &job);
    free((void *)job.differs);
    return job.step;
}

int64_t shared_reads_advance(struct shared_reads *reads) {
    struct step_job job = {.reads = reads, .step = next_common_step(reads)};
    if (job.step >= 0) {
        parallel_for(reads->ranks.count, follow_rank, &job);
    }
    return job.step;
}
