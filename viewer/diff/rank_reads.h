/* What one rank reads outside its backward pass and its optimizer, a step at a time, under keys
 * that are the same in every step and on every rank. One thread at a time for each. */
#ifndef OPSUM_VIEWER_DIFF_RANK_READS_H
#define OPSUM_VIEWER_DIFF_RANK_READS_H

#include "store/reader.h"
#include "viewer/trace/process_list.h"

struct rank_read {
    uint64_t key, digest;
    int64_t op_id, tensor_id;
    int64_t producer_id; /* of the op whose output it is, or 0 */
    int position;
    bool carried_over; /* no op of this step wrote it */
    bool overwritten;  /* by untraced code */
    bool is_constant, is_single;
    bool is_moved; /* an op of the forward pass only copies it, or sends it */
    /* Once rank_reads_follow has moved on to a later value: */
    bool is_written; /* `position` is that of an output */
    bool is_updated; /* an optimizer made this write, or one before it */
    bool is_unhashed, is_collective;
};

struct rank_write {
    int64_t replaces_id;
    struct rank_read value;
};

struct rank_reads {
    const struct process *process;
    struct store *store;         /* its own, so that each rank may have a thread */
    struct trace_reader *reader; /* NULL while it is parked */
    struct traced_op *next;
    int64_t next_id, next_step; /* of the first op of the coming step; the step is -1 at the end */
    ARRAY(struct rank_read) reads;   /* of the last step read, by key */
    ARRAY(struct rank_write) writes; /* of whole tensors in that step, by what they replace */
    bool trained;                    /* that step had an optimizer */
    /* Whether untraced code changed an input of a backward or optimizer op. */
    bool untraced_write, untraced_write_before;
};

void rank_reads_open(struct rank_reads *rank, const struct process *process);
void rank_reads_close(struct rank_reads *rank);
/* Skips any earlier steps. */
void rank_reads_load_step(struct rank_reads *rank, int64_t step);
/* Lets go of the file and of the step's reads and writes, until the next step is loaded. */
void rank_reads_park(struct rank_reads *rank);
/* NULL if the step had no such read. */
const struct rank_read *rank_reads_find(const struct rank_reads *rank, uint64_t key);
/* Moves `value` on to the last one that the step wrote in its place. */
void rank_reads_follow(const struct rank_reads *rank, struct rank_read *value);
/* Whether an optimizer wrote the tensor, or what untraced code turned into it. */
bool rank_reads_is_optimized(const struct rank_reads *rank, const struct rank_read *read);
/* Whether the op that reads it is a plain addition. */
bool rank_reads_is_added(const struct rank_reads *rank, const struct rank_read *read);

#endif
