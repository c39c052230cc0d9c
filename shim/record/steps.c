#include "shim/record/steps.h"

#include "core/hints.h"
#include "shim/record/log_writer.h"
#include "shim/record/scopes.h"
#include "shim/record/watch.h"

static _Atomic int64_t step;
static _Atomic bool has_optimizer;

/* The calls of outermost modules, under --step-at forward, and the runs of graphs. The log's lock
 * guards this. */
static struct {
    const void *first_callee; /* of this step */
    bool has_model;           /* likewise */
    bool only_functions;      /* ever */
} calls = {.only_functions = true};

int64_t step_current(void) { return step; }

bool step_is_chosen(int64_t number) {
    const struct step_ranges *ranges = &recording->options.steps;
    int64_t i = 0;
    while (i < ranges->count && ranges->items[i].last < number) {
        i++;
    }
    return i < ranges->count && ranges->items[i].first <= number;
}

bool step_is_past_chosen(void) {
    const struct step_ranges *ranges = &recording->options.steps;
    return step > ranges->items[ranges->count - 1].last;
}

/* A loss, a transform or an encoder is called beside the model, and belongs to the model's step.
 * Where the job calls only parts of a model, a step is one round of them. */
static bool begins_step(struct callee callee) {
    if (callee.kind == CALLEE_MODEL) {
        return calls.has_model;
    }
    bool is_next_round = callee.module == calls.first_callee;
    return is_next_round && (callee.kind == CALLEE_PART || calls.only_functions);
}

static void begin_next_step(void) {
    step++;
    calls.first_callee = NULL;
    calls.has_model = false;
    if (recording && recording->options.keep_steps && step % STEPS_PER_DEFINITION == 0) {
        log_forget_interned();
    }
}

/* Returns whether it began a step. */
static bool count_call(struct callee callee) {
    log_lock();
    bool is_next = begins_step(callee);
    if (is_next) {
        begin_next_step();
    }
    if (callee.kind != CALLEE_FUNCTION && calls.only_functions) {
        calls.only_functions = false;
        calls.first_callee = NULL;
    }
    if (!calls.first_callee && (callee.kind != CALLEE_FUNCTION || calls.only_functions)) {
        calls.first_callee = callee.module;
    }
    if (callee.kind == CALLEE_MODEL) {
        calls.has_model = true;
    }
    log_unlock();
    return is_next;
}

/* The step rises only as the next call begins, so what follows a call stays in its step. */
RARE static void follow_calls(struct thread *thread) {
    struct callee callee = scope_new_call();
    if (callee.kind == CALLEE_NONE) {
        return;
    }
    thread->module_call = 0;
    if (count_call(callee)) {
        watch_end_step(step);
        scope_name_tensors();
        scope_cross_region(thread_in_opaque_region(thread) ? scope_region() : 0);
    }
}

void step_enter(struct thread *thread) {
    if (recording && recording->options.step_at_forward && !thread->node_depth) {
        follow_calls(thread);
    }
    thread->step = step;
}

int64_t step_begin_graph_run(void) {
    REENTRANCY_GUARD(guard);
    log_lock();
    if (calls.has_model) {
        begin_next_step();
    }
    calls.has_model = true;
    int64_t own = step;
    log_unlock();
    watch_end_step(own);
    scope_cross_region(0);
    return own;
}

void step_end_at_optimizer(void) {
    has_optimizer = true;
    log_lock();
    begin_next_step();
    log_unlock();
    watch_end_step(step);
    scope_cross_region(0);
}

bool step_has_optimizer(void) { return has_optimizer; }
