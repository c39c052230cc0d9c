#include "shim/provenance/regions.h"

#include "core/hints.h"
#include "shim/provenance/storages.h"
#include "shim/record/hashing.h"
#include "shim/record/log_writer.h"
#include "shim/record/scopes.h"

#include <stdlib.h>

/* A region may hold a whole training loop, after a graph break. It then lists only so many. */
enum { MAX_LISTED = 1 << 16 };

struct region_write {
    const void *storage;
    int64_t tensor, form;
};

bool region_open(struct thread *thread, const struct shim_op *op, bool is_seen) {
    bool fits = thread->region_depth++ < MAX_OPEN_REGIONS;
    if (fits) {
        struct open_region *region = thread_region(thread);
        *region = (struct open_region){.is_seen = is_seen, .first_write = thread->write_count};
        if (op) {
            region->op = op->id;
            region->traits = op->traits;
            region->start_ns = op->start_ns;
            region->place = op->place;
        }
    }
    if (!is_seen) {
        region_missed();
    }
    return fits;
}

RARE void region_missed(void) {
    struct open_region *region = thread_region(thread_peek());
    if (region) {
        region->is_seen = false;
        scope_cross_region(region->op);
    }
}

static int compare_tensors(const void *tensor, const void *write) {
    int64_t one = *(const int64_t *)tensor;
    int64_t other = ((const struct region_write *)write)->tensor;
    return one < other ? -1 : one > other;
}

/* Where the tensor stands among the thread's writes, or -1. */
RARE static int64_t find_write(const struct thread *thread, int64_t tensor) {
    const struct region_write *found =
        thread->write_count == 0 ? NULL
                                 : bsearch(&tensor, thread->writes, (size_t)thread->write_count,
                                           sizeof *thread->writes, compare_tensors);
    return found ? found - thread->writes : -1;
}

void region_note_input(const struct input_record *input) {
    struct thread *thread = thread_peek();
    const struct open_region *innermost = thread_region(thread);
    if (!innermost || !input->tensor) {
        return;
    }
    int64_t write = find_write(thread, input->tensor);
    for (int64_t i = innermost - thread->regions; i >= 0 && write < thread->regions[i].first_write;
         i--) {
        struct open_region *region = &thread->regions[i];
        struct table_entry *listed = region->op && region->inputs.count < MAX_LISTED
                                         ? table_get(&region->inputs, (uint64_t)input->tensor)
                                         : NULL;
        if (listed && !listed->number++) {
            struct input_record record = *input;
            record.op = region->op;
            record.position = (int32_t)region->inputs.count - 1;
            log_write(RECORD_INPUT, &record, sizeof record, NULL, 0);
        }
    }
}

void region_note_output(const struct shim_operand *operand, int64_t tensor, int64_t form) {
    struct thread *thread = thread_peek();
    if (!thread_region(thread) || thread->write_count == MAX_LISTED) {
        return;
    }
    if (!thread->writes) {
        thread->writes = malloc(MAX_LISTED * sizeof *thread->writes);
    }
    if (thread->writes) {
        thread->writes[thread->write_count++] =
            (struct region_write){operand->storage.key, tensor, form};
    }
}

static void log_outputs(const struct thread *thread, const struct open_region *region) {
    struct tensor_record record = {.op = region->op, .kind = TENSOR_OF_REGION};
    for (int64_t i = region->first_write; i < thread->write_count; i++) {
        const struct region_write *write = &thread->writes[i];
        if (storages_hold(write->storage, write->tensor)) {
            record.form = write->form;
            record.replaces = write->tensor;
            log_tensor(record, &(struct outcome){0});
            record.position++;
        }
    }
}

static void log_end(const struct thread *thread, const struct open_region *region) {
    struct op_end_record record = {region->op, monotonic_ns() - region->start_ns, region->traits};
    if (!region->is_seen) {
        record.traits |= OP_OPAQUE;
    }
    log_lock();
    log_outputs(thread, region);
    log_write(RECORD_OP_END, &record, sizeof record, NULL, 0);
    log_unlock();
}

void region_end(void) {
    REENTRANCY_GUARD(guard);
    struct thread *thread = guard.thread;
    struct open_region *region = thread_region(thread);
    if (!region) {
        return;
    }
    if (!region->is_seen) {
        scope_cross_region(scope_region());
    }
    if (thread->region_depth-- > MAX_OPEN_REGIONS) {
        return;
    }
    if (region->op) {
        log_end(thread, region);
    }
    table_clear(&region->inputs);
    thread->last_op = region->op;
    thread->last_place = region->place;
    if (thread->region_depth == 0) {
        thread->write_count = 0;
    }
}
