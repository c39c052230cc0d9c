#include "viewer/diff/rank_reads.h"

#include "core/embed.h"

#include <stdlib.h>
#include <string.h>

EMBED(rank_reads_sql, "store/queries/rank_reads.sql");

enum { CACHE_BITS = 10 };

static void advance(struct rank_reads *rank) {
    traced_op_free(rank->next);
    rank->next = trace_reader_next(rank->reader);
    rank->next_id = rank->next ? rank->next->id : rank->process->end_id;
    rank->next_step = rank->next ? rank->next->step : -1;
}

static void resume(struct rank_reads *rank) {
    if (!rank->reader) {
        rank->reader =
            trace_reader_open(rank->store, rank->next_id, rank->process->end_id, CACHE_BITS);
        advance(rank);
    }
}

void rank_reads_open(struct rank_reads *rank, const struct process *process) {
    *rank = (struct rank_reads){
        .process = process, .store = store_open_twin(process->store), .next_id = process->first_id};
    rank->next_step = store_integer(
        rank->store, store_query(rank->store, rank_reads_sql, "step", "i", process->first_id));
}

void rank_reads_park(struct rank_reads *rank) {
    traced_op_free(rank->next);
    trace_reader_close(rank->reader);
    store_park(rank->store);
    free(rank->reads.items);
    free(rank->writes.items);
    rank->next = NULL;
    rank->reader = NULL;
    memset(&rank->reads, 0, sizeof rank->reads);
    memset(&rank->writes, 0, sizeof rank->writes);
}

void rank_reads_close(struct rank_reads *rank) {
    rank_reads_park(rank);
    store_close(rank->store);
}

static int order_of(uint64_t a, uint64_t b) {
    if (a == b) {
        return 0;
    }
    return a < b ? -1 : 1;
}

static int by_key(const void *left, const void *right) {
    const struct rank_read *a = left;
    const struct rank_read *b = right;
    return order_of(a->key, b->key);
}

static int by_key_and_time(const void *left, const void *right) {
    const struct rank_read *a = left;
    const struct rank_read *b = right;
    return a->key != b->key ? by_key(a, b) : order_of((uint64_t)a->op_id, (uint64_t)b->op_id);
}

static void add_reads(struct rank_reads *rank, const struct traced_op *op, int64_t first_id) {
    bool updates = op->site.phase == PHASE_BACKWARD || op->site.phase == PHASE_OPTIMIZER;
    if (op->site.phase == PHASE_OPTIMIZER) {
        rank->trained = true;
    }
    uint64_t site = mix_key(mix_key(op->site.name, op->site.module), (uint64_t)op->site.line);
    for (int64_t i = 0; i < op->input_count; i++) {
        const struct traced_tensor *tensor = op->inputs[i].tensor;
        if (!tensor || !tensor->hashed) {
            continue;
        }
        if (updates) {
            if (tensor->replaces_id != 0 && tensor->op_id == op->id) {
                rank->untraced_write = true;
            }
            continue;
        }
        *APPEND(rank->reads) = (struct rank_read){
            .key = mix_key(mix_key(site, (uint64_t)i), op->inputs[i].form.shape),
            .digest = tensor->key,
            .op_id = op->id,
            .tensor_id = tensor->id,
            .producer_id = tensor->kind == TENSOR_OUTPUT ? tensor->op_id : 0,
            .position = (int)i,
            .is_constant = tensor->summary.min == tensor->summary.max,
            .is_single = tensor->form.count == 1,
            .is_moved = op->site.phase == PHASE_FORWARD && op->traits & (OP_COPIES | OP_COLLECTIVE),
            .carried_over = tensor->kind != TENSOR_OUTPUT || tensor->op_id < first_id,
            .overwritten = tensor->kind == TENSOR_OUTSIDE && tensor->replaces_id != 0};
    }
}

static int by_replaced(const void *left, const void *right) {
    const struct rank_write *a = left;
    const struct rank_write *b = right;
    return order_of((uint64_t)a->replaces_id, (uint64_t)b->replaces_id);
}

static void add_write(struct rank_reads *rank, const struct traced_op *op,
                      const struct traced_tensor *tensor) {
    if (!tensor || tensor->op_id != op->id || tensor->replaces_id == 0 ||
        tensor->is_partial_write) {
        return;
    }
    bool is_output = tensor->kind == TENSOR_OUTPUT;
    struct rank_read value = {.digest = tensor->key,
                              .op_id = op->id,
                              .tensor_id = tensor->id,
                              .position = tensor->position,
                              .overwritten = !is_output,
                              .is_written = is_output,
                              .is_updated = is_output && op->site.phase == PHASE_OPTIMIZER,
                              .is_unhashed = !tensor->hashed,
                              .is_collective = (op->traits & OP_COLLECTIVE) != 0};
    *APPEND(rank->writes) = (struct rank_write){tensor->replaces_id, value};
}

/* An input may be the first to show what untraced code wrote. */
static void add_writes(struct rank_reads *rank, const struct traced_op *op) {
    for (int64_t i = 0; i < op->input_count; i++) {
        add_write(rank, op, op->inputs[i].tensor);
    }
    for (int64_t i = 0; i < op->output_count; i++) {
        add_write(rank, op, op->outputs[i]);
    }
}

/* Reads at one place in the code are told apart by their turn. */
static void number_reads(struct rank_reads *rank) {
    struct rank_read *reads = rank->reads.items;
    qsort(reads, rank->reads.count, sizeof *reads, by_key_and_time);
    uint64_t previous = 0;
    uint64_t turn = 0;
    for (int64_t i = 0; i < rank->reads.count; i++) {
        turn = reads[i].key == previous ? turn + 1 : 0;
        previous = reads[i].key;
        reads[i].key = mix_key(previous, turn);
    }
    qsort(reads, rank->reads.count, sizeof *reads, by_key);
}

void rank_reads_load_step(struct rank_reads *rank, int64_t step) {
    resume(rank);
    rank->reads.count = 0;
    rank->writes.count = 0;
    rank->untraced_write_before = rank->untraced_write;
    rank->untraced_write = false;
    rank->trained = false;
    for (int64_t first_id = 0; rank->next && rank->next->step <= step;) {
        if (rank->next->step == step && !traced_op_is_inner(rank->next)) {
            if (first_id == 0) {
                first_id = rank->next->id;
            }
            add_reads(rank, rank->next, first_id);
            add_writes(rank, rank->next);
        }
        advance(rank);
    }
    if (rank->reads.count > 0) {
        number_reads(rank);
    }
    if (rank->writes.count > 0) {
        qsort(rank->writes.items, rank->writes.count, sizeof(struct rank_write), by_replaced);
    }
}

const struct rank_read *rank_reads_find(const struct rank_reads *rank, uint64_t key) {
    struct rank_read wanted = {.key = key};
    if (rank->reads.count == 0) {
        return NULL;
    }
    return bsearch(&wanted, rank->reads.items, rank->reads.count, sizeof wanted, by_key);
}

void rank_reads_follow(const struct rank_reads *rank, struct rank_read *value) {
    /* The count bounds a cycle, which only a damaged trace has. */
    for (int64_t i = 0; i < rank->writes.count; i++) {
        struct rank_write wanted = {.replaces_id = value->tensor_id};
        const struct rank_write *write =
            bsearch(&wanted, rank->writes.items, rank->writes.count, sizeof wanted, by_replaced);
        if (!write) {
            return;
        }
        struct rank_read earlier = *value;
        *value = write->value;
        value->is_updated = value->is_updated || earlier.is_updated;
        value->overwritten = value->overwritten || earlier.overwritten;
    }
}

bool rank_reads_is_optimized(const struct rank_reads *rank, const struct rank_read *read) {
    struct store *store = rank->store;
    return store_has_row(store,
                         store_query(store, rank_reads_sql, "optimized", "i", read->tensor_id));
}

bool rank_reads_is_added(const struct rank_reads *rank, const struct rank_read *read) {
    struct store *store = rank->store;
    return store_has_row(store, store_query(store, rank_reads_sql, "adds", "i", read->op_id));
}
