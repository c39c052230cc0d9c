#include "shim/record/origin.h"

#include "core/hints.h"
#include "shim/record/scopes.h"

static void phase_op(struct shim_op *op, const struct thread *thread) {
    const struct open_node *node = scope_node(thread);
    if (node) {
        op->phase = PHASE_BACKWARD;
    } else if (op->phase == PHASE_OTHER && op->place.module) {
        op->phase = PHASE_FORWARD;
    }
    /* A closure, as LBFGS takes, runs the model inside the optimizer's step. */
    if (!node && thread->optimizer_depth && op->phase != PHASE_FORWARD) {
        op->phase = PHASE_OPTIMIZER;
    }
}

void origin_locate(struct shim_op *op, const struct shim_op *parent, const struct thread *thread) {
    const struct open_node *node = scope_node(thread);
    if (parent) {
        op->phase = parent->phase;
        op->place = parent->place;
        op->is_tuning =
            parent->is_tuning || (parent->traits & OP_GENERATED && scope_locate().is_tuning);
        return;
    }
    /* Checkpointing runs modules again inside a grad node; those ops have a place of their own. */
    bool has_forward_op = node && node->place.file;
    bool has_own_place = !has_forward_op || op->phase == PHASE_FORWARD;
    if (has_own_place || thread->region_depth > 0) {
        op->place = scope_locate();
    }
    op->is_tuning = op->place.is_tuning;
    if (op->is_tuning) {
        op->place.is_tuning = false; /* a grad node may take this place over */
    } else if (has_forward_op && !(has_own_place && op->place.module)) {
        op->place = node->place;
    }
    phase_op(op, thread);
}

RARE void origin_refine(struct shim_op *op, const struct source_location *given,
                        struct thread *thread) {
    const struct open_region *region = thread_region(thread);
    if (region) {
        op->place = region->place;
        phase_op(op, thread);
    } else {
        origin_locate(op, NULL, thread);
    }
    scope_refine_place(&op->place, given);
}

void origin_follow_module_call(struct shim_op *op, struct thread *thread) {
    bool is_seen_region = op->traits & OP_REGION && !(op->traits & OP_OPAQUE);
    if (op->place.call == thread->module_call || is_seen_region) {
        return;
    }
    if (!op->place.call) {
        thread->module_call = 0;
    } else if (!(op->traits & (OP_VIEW | OP_ALLOCATES | OP_HOST_READ))) {
        thread->module_call = op->place.call;
        op->traits |= OP_BEGINS_CALL;
    }
}
