/* An op from its beginning to its end, and the table of functions that layers call. */
#include "core/hints.h"
#include "shim/provenance/graph_values.h"
#include "shim/provenance/inputs.h"
#include "shim/provenance/late.h"
#include "shim/provenance/names.h"
#include "shim/provenance/outputs.h"
#include "shim/provenance/regions.h"
#include "shim/provenance/snapshot.h"
#include "shim/provenance/storages.h"
#include "shim/record/capture.h"
#include "shim/record/choice.h"
#include "shim/record/hashing.h"
#include "shim/record/log_writer.h"
#include "shim/record/origin.h"
#include "shim/record/scopes.h"
#include "shim/record/stacks.h"
#include "shim/record/steps.h"
#include "shim/record/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool active(void) {
    const struct thread *thread = thread_peek();
    if (!recording || log_exited() || (thread && thread->busy)) {
        return false;
    }
    return !step_is_past_chosen();
}

static bool captures(void) {
    return recording && (recording->options.capture.text[0] || watch_is_on());
}

static bool only_steps(void) { return recording && recording->options.only_steps; }

static bool steps_at_calls(void) { return recording && recording->options.step_at_forward; }

static bool inside_op(void) {
    const struct thread *thread = thread_peek();
    return thread && thread->op_depth > 0;
}

static void mute_cuda(bool mute) {
    REENTRANCY_GUARD(guard);
    if (guard.thread) {
        guard.thread->cuda_muted = mute;
    }
}

/* A launch in compiled code is listed under its region, as one in an op is under that op. */
static bool is_launch_in_region(const struct shim_op *op, const struct shim_op *parent,
                                const struct thread *thread) {
    return !parent && layer_info(op->layer)->is_device && thread->region_depth > 0;
}

/* A library's primitive is all that can be seen of some kernels, so it stands by itself. */
static bool is_child_of_region(const struct shim_op *op, const struct shim_op *parent,
                               const struct thread *thread) {
    return !parent && !layer_info(op->layer)->is_library && thread->region_depth > 0;
}

static void record_begin(struct shim_op *op, const struct shim_op *parent, struct thread *thread,
                         const struct op_head *head, const struct stack *stack) {
    const struct fusion *fusion = head->fusion;
    const struct open_node *node = scope_node(thread);
    /* Such ops count apart and with the main thread, so that timing changes no uid. */
    bool on_any_thread = op->traits & OP_ANY_THREAD;
    bool has_api = thread->api_depth > 0 && !on_any_thread && !head->position;
    if (!head->position) {
        thread_join_uid_counters(thread, on_any_thread);
    }
    if (has_api && thread->api.number < 0) {
        thread->api = thread_count_name(thread, "api.", thread->api.name);
    }
    const char *prefix = on_any_thread ? "hook." : layer_info(op->layer)->uid_prefix;
    struct counted_name name = head->position ? thread_name_in_graph(op->name, head->position)
                                              : thread_count_name(thread, prefix, op->name);
    if (!parent) {
        scope_keep_place(&op->place);
    }
    struct labels labels = {op->name, name.stem, op->place.module, thread->step, name.number};
    op->id = choice_takes(op, parent, &labels) ? log_new_op() : 0;
    if (!op->id) {
        return;
    }
    struct site_record site = {.thread = head->position ? 0 : thread->uid_counters->ordinal,
                               .layer = op->layer,
                               .phase = op->phase};
    if (fusion) {
        site.fused = log_text(fusion->names);
        site.fusion = log_text(fusion->details);
    }
    struct op_begin_record record = {
        .op = op->id,
        .site = scope_site(site, &name, has_api ? &thread->api : NULL, &op->place),
        .step = thread->step,
        .number = name.number,
        .api_number = has_api ? thread->api.number : 0,
        .parent = parent ? parent->id : 0,
        .node = node ? node->id : 0,
        .stack = stack ? stack_log(stack) : 0,
        .traits = op->traits & ~OP_PUBLIC_TRAITS};
    if (op->traits & OP_CHILD_OF_REGION || is_launch_in_region(op, parent, thread)) {
        record.parent = thread_region(thread)->op;
    }
    log_write(RECORD_OP_BEGIN, &record, sizeof record, NULL, 0);
}

HOT static struct shim_op *begin(const struct op_head *head) {
    if (!active()) {
        return NULL;
    }
    REENTRANCY_GUARD(guard);
    struct thread *thread = guard.thread;
    if (!thread || thread->op_depth == MAX_OPEN_OPS) {
        recorder.notice(NOTICE_LOST, "ops were nested too deeply, or memory ran out");
        return NULL;
    }
    if (layer_info(head->layer)->is_device && thread->cuda_muted) {
        return NULL;
    }
    struct shim_op *op = &thread->ops[thread->op_depth++];
    const struct shim_op *parent = thread->op_depth > 1 ? op - 1 : NULL;
    *op = (struct shim_op){
        .name = head->name, .layer = head->layer, .phase = head->phase, .traits = head->traits};
    if (head->position) {
        thread->step = head->position->step;
    } else if (!parent && !thread->api_depth) {
        step_enter(thread);
    }
    if (!choice_considers(op, thread)) {
        log_lock();
        thread_join_uid_counters(thread, op->traits & OP_ANY_THREAD);
        log_unlock();
        if (only_steps() && !step_has_optimizer() && !parent) {
            scope_locate(); /* which finds the models */
        }
        return op;
    }
    if (head->position) {
        op->place = *head->place;
    } else if (head->place && !parent) {
        origin_refine(op, head->place, thread);
    } else {
        origin_locate(op, parent, thread);
    }
    /* A digest would spoil the timing, and so could change which kernel the job gets. */
    if (op->is_tuning) {
        recorder.notice(NOTICE_INFO,
                        "ops that a compiler ran to make or time its kernels are not recorded");
        return op;
    }
    if (!parent && !thread->node_depth) {
        origin_follow_module_call(op, thread);
    }
    if (is_launch_in_region(op, parent, thread) && !thread_in_opaque_region(thread)) {
        region_missed();
    }
    if (thread_in_opaque_region(thread)) {
        op->traits |= OP_IN_REGION;
    }
    if (is_child_of_region(op, parent, thread)) {
        op->traits |= OP_CHILD_OF_REGION;
    }
    if (op->place.is_pickling) {
        op->traits |= OP_PICKLED;
    }
    const struct stack *stack = recording->options.stacks ? stack_take() : NULL;
    log_lock();
    record_begin(op, parent, thread, head, stack);
    log_unlock();
    if (stack) {
        stack_free(stack);
    }
    bool is_inner = (parent && parent->id) || is_launch_in_region(op, parent, thread);
    bool wants_inner = recording->options.inner ||
                       (parent && parent->hashes_inner && layer_info(op->layer)->is_library);
    op->hashed = op->id && (!is_inner || wants_inner || op->keep);
    if (op->traits & OP_PICKLED) {
        op->hashed = false;
    }
    /* Naming takes the GIL, which the thread that waits may hold. */
    if (op->id && !parent && !head->position && !thread_is_borrowed() && !only_steps()) {
        names_follow_op(op, thread);
    }
    if (!op->hashed) {
        op->traits |= OP_UNHASHED;
    }
    bool is_verified = recording->options.verify && !(op->traits & OP_GENERATED);
    bool computes =
        op->hashed && !(op->traits & (OP_VIEW | OP_ALLOCATES | OP_UNLISTED | OP_REGION));
    op->capturing = computes && (op->keep || is_verified);
    op->is_watched = computes && !is_inner && watch_is_on();
    return op;
}

static bool recorded(const struct shim_op *op) { return op && op->id; }

static bool hashes(const struct shim_op *op) { return op && op->hashed; }

static void hash_inner(struct shim_op *op) {
    if (op) {
        op->hashes_inner = true;
    }
}

HOT static void input(struct shim_op *op, const struct shim_operand *operand) {
    if (op && operand->flags & (OPERAND_UNREAD | OPERAND_ATTACHED)) {
        REENTRANCY_GUARD(guard);
        capture_unread_input(op, operand);
    } else if (op) {
        REENTRANCY_GUARD(guard);
        bool readable = input_link(op, operand, thread_in_opaque_region(guard.thread));
        capture_input(op, operand, readable);
        op->input_count++;
        storages_release();
    }
}

/* Cutting JSON short would leave it broken. */
static const char *within_limit(const char *attrs, char *spare, size_t size) {
    if (!attrs || strnlen(attrs, TEXT_MAX_BYTES) < TEXT_MAX_BYTES) {
        return attrs;
    }
    snprintf(spare, size, "{\"too_long\":\"%016" PRIx64 "\"}", hash_text(0, attrs));
    return spare;
}

HOT static void run(struct shim_op *op, const char *attrs, const char *impl) {
    if (!recorded(op)) {
        return;
    }
    REENTRANCY_GUARD(guard);
    hashing_launch(guard.thread);
    char spare[48];
    attrs = within_limit(attrs, spare, sizeof spare);
    capture_describe(op, attrs, impl);
    bool is_first_call = !op->start_ns;
    if (is_first_call) {
        capture_decide(op, attrs, impl);
        op->start_ns = monotonic_ns();
    }
    log_lock();
    struct op_run_record record = {op->id, log_text(attrs), log_text(impl),
                                   op->start_ns - recording->started_ns};
    log_write(RECORD_OP_RUN, &record, sizeof record, NULL, 0);
    log_unlock();
}

/* An op's duration leaves out the hashing of its outputs. */
static void stop_clock(struct shim_op *op) {
    if (op->id && !op->end_ns) {
        op->end_ns = monotonic_ns();
    }
}

HOT static void output(struct shim_op *op, const struct shim_operand *operand) {
    if (op && operand->flags & OPERAND_ATTACHED) {
        REENTRANCY_GUARD(guard);
        capture_attached_output(op, operand);
    } else if (op) {
        REENTRANCY_GUARD(guard);
        stop_clock(op);
        if (operand->flags & OPERAND_PARTIAL) {
            op->traits |= OP_SCATTERS;
        }
        if (operand->flags & (OPERAND_FRESH | OPERAND_ADOPTED)) {
            output_reset(op, operand);
        } else {
            capture_output(op, operand, output_write(op, operand));
            op->output_count++;
        }
        storages_release();
    }
}

HOT static void end(struct shim_op *op, uint32_t traits) {
    if (!op) {
        return;
    }
    REENTRANCY_GUARD(guard);
    struct thread *thread = guard.thread;
    stop_clock(op);
    hashing_launch(thread);
    if (!(traits & OP_FAILED)) {
        watch_end_op(op, thread);
    }
    capture_forget(op);
    if (op->id) {
        struct op_end_record record = {op->id, op->start_ns ? op->end_ns - op->start_ns : 0,
                                       op->traits | traits};
        log_lock();
        log_write(RECORD_OP_END, &record, sizeof record, NULL, 0);
        log_unlock();
    }
    thread->op_depth = (int)(op - thread->ops);
    if (!(op->traits & OP_UNLISTED)) {
        thread->last_op = op->id;
        thread->last_place = op->place;
    }
}

static void host_read(enum layer layer, const struct shim_operand *operand) {
    if (!active()) {
        return;
    }
    struct thread *thread = NULL;
    {
        REENTRANCY_GUARD(guard);
        thread = guard.thread;
        if (!thread || thread->op_depth || thread->api_depth || input_is_uninitialized(operand)) {
            return;
        }
    }
    /* Threads are numbered by their first op, and this is none. */
    struct uid_counters *uid_counters = thread->uid_counters;
    struct op_head head = {.layer = layer,
                           .name = "host_read",
                           .traits = OP_HOST_READ | OP_UNLISTED,
                           .phase = PHASE_OTHER};
    if (!uid_counters && !thread_is_main()) {
        head.traits |= OP_ANY_THREAD;
    }
    struct shim_op *op = begin(&head);
    input(op, operand);
    run(op, "{}", NULL);
    end(op, 0);
    thread->uid_counters = uid_counters;
}

static void adopted(const struct shim_operand *operand) {
    if (active()) {
        REENTRANCY_GUARD(guard);
        output_adopt(operand);
        storages_release();
    }
}

static void note_gradients(enum layer layer) {
    if (only_steps()) {
        snapshot_take_gradients(layer);
    } else {
        scope_name_tensors();
    }
}

static void optimizer_end(enum layer layer) {
    struct thread *thread = thread_peek();
    if (!thread || thread->optimizer_depth == 0 || --thread->optimizer_depth > 0) {
        return;
    }
    thread->module_call = 0;
    if (only_steps()) {
        snapshot_take(layer);
    }
    REENTRANCY_GUARD(guard);
    if (!only_steps()) {
        scope_name_tensors();
    }
    step_end_at_optimizer();
}

static void meet_modules(void) {
    REENTRANCY_GUARD(guard);
    if (guard.thread) {
        step_enter(guard.thread);
        scope_locate();
    }
}

static void region_begin(enum layer layer, const char *name, bool is_seen) {
    struct op_head head = {.layer = layer, .name = name, .traits = OP_REGION, .phase = PHASE_OTHER};
    if (!is_seen) {
        head.traits |= OP_OPAQUE;
    }
    struct shim_op *op = begin(&head);
    run(op, "{}", NULL);
    REENTRANCY_GUARD(guard);
    if (guard.thread && region_open(guard.thread, op, is_seen) && op) {
        guard.thread->op_depth--;
    } else {
        end(op, 0);
    }
}

/* Inside an opaque region, the region takes the blame. */
static int64_t writer_of(const struct shim_op *op) {
    return op && !thread_in_opaque_region(thread_peek()) ? op->id : scope_region();
}

static void wrote_anywhere(const struct shim_op *op) { scope_cross_region(writer_of(op)); }

static void wrote_storage(const struct shim_op *op, const void *base) {
    REENTRANCY_GUARD(guard);
    log_lock();
    storages_note_write(base, writer_of(op));
    log_unlock();
}

RARE static void notice(enum notice_kind kind, const char *message) {
    if (recording) {
        REENTRANCY_GUARD(guard);
        log_lock();
        log_notice(kind, message);
        log_unlock();
    }
}

static void meta(const char *key, const char *value) {
    if (recording) {
        REENTRANCY_GUARD(guard);
        log_lock();
        log_meta(key, value);
        log_unlock();
    }
}

const struct recorder recorder = {
    .active = active,
    .captures = captures,
    .only_steps = only_steps,
    .meet_modules = meet_modules,
    .inside_op = inside_op,
    .mute_cuda = mute_cuda,
    .begin = begin,
    .recorded = recorded,
    .hashes = hashes,
    .hash_inner = hash_inner,
    .input = input,
    .run = run,
    .is_captured = capture_is_on,
    .attach = capture_attach,
    .output = output,
    .end = end,
    .steps_at_calls = steps_at_calls,
    .graph_run_begin = step_begin_graph_run,
    .preserve = graph_value_preserve,
    .host_read = host_read,
    .adopted = adopted,
    .name_tensor = names_give,
    .wants_names = names_wanted,
    .api_begin = scope_api_begin,
    .api_end = scope_api_end,
    .node_created = scope_node_created,
    .node_begin = scope_node_begin,
    .node_end = scope_node_end,
    .optimizer_begin = scope_optimizer_begin,
    .optimizer_end = optimizer_end,
    .note_gradients = note_gradients,
    .region_begin = region_begin,
    .region_missed = region_missed,
    .region_end = region_end,
    .wrote_anywhere = wrote_anywhere,
    .wrote_storage = wrote_storage,
    .lend_scopes = thread_lend,
    .use_scopes = thread_use,
    .notice = notice,
    .meta = meta,
    .lacks_rank = log_lacks_rank,
    .set_rank = log_set_rank,
    .set_interpreter = scope_set_interpreter,
    .set_workers = hashing_set_workers,
    .set_device = hashing_set_device,
    .summarised = late_deliver,
    .json = &json_functions,
};
