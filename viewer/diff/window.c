#include "viewer/diff/window.h"

#include <stdlib.h>

enum {
    CACHE_BITS = 14,
    MAX_WEIGHT = 160000, /* some 40,000 ordinary ops, in 30 MB */
    STEPS_AHEAD = 4,
    PATIENCE = 4, /* windows for which a background op accepts only an equal partner */
    MAX_AGE = 64,
    MAX_WAITING = 4096,
    SCALAR_BYTES = 8,
};

/* Slots up to `end`, and what their optimizer wrote: that tells which steps correspond. */
struct stretch {
    int64_t step, end;
    bool cut, optimizes;
    bool in_place;   /* it changed tensors in place, and then only those count */
    uint64_t values; /* the sum of their keys */
    uint64_t shapes; /* a set, with one bit for each */
};

static int64_t weight_of(const struct traced_op *op) {
    int64_t weight = 1 + op->input_count + op->output_count;
    for (int64_t i = 0; i < op->input_count; i++) {
        weight += op->inputs[i].source_count;
    }
    return weight;
}

static uint64_t thread_bit(const struct traced_op *op) {
    return (uint64_t)1 << (op->site.thread & 63);
}

static void count_steps(struct side *side, const struct traced_op *op) {
    if (op->step > side->last_step) {
        side->steps.ended += side->last_ended_step < side->last_step;
        side->last_ended_step = side->last_step;
        side->last_step = op->step;
        side->steps.begun++;
    }
    if (op->site.phase == PHASE_OPTIMIZER && op->step > side->last_ended_step) {
        side->last_ended_step = op->step;
        side->steps.ended++;
    }
    if (op->site.phase == PHASE_OPTIMIZER || op->site.phase == PHASE_BACKWARD) {
        side->training_threads |= thread_bit(op);
    }
}

static bool is_comparable(const struct traced_op *op) {
    bool bare = op->output_count == 0 && (op->traits & (OP_VIEW | OP_ALLOCATES));
    return !bare && !traced_op_is_inner(op);
}

static bool read_op(struct side *side) {
    while (!side->drained && side->weight < MAX_WEIGHT) {
        struct traced_op *op = reader_next(side->reader);
        side->drained = !op;
        if (op && is_comparable(op)) {
            if (op->traits & OP_ANY_THREAD) {
                op->site = (struct site_keys){.name = op->site.name, .phase = PHASE_OTHER};
            }
            count_steps(side, op);
            side->weight += weight_of(op);
            *APPEND(side->slots) = (struct slot){.id = op->id, .op = op};
            return true;
        }
        traced_op_free(op);
    }
    return false;
}

/* What a hook in the optimizer computes for a log must not pass for another update. */
static void note_update(struct stretch *stretch, const struct traced_op *op) {
    bool in_place = op->traits & OP_IN_PLACE;
    stretch->optimizes = true;
    if (in_place && !stretch->in_place) {
        stretch->in_place = true;
        stretch->values = stretch->shapes = 0;
    }
    for (int64_t i = 0; in_place == stretch->in_place && i < op->output_count; i++) {
        stretch->values += op->outputs[i]->key;
        if (op->outputs[i]->form.bytes > SCALAR_BYTES) {
            stretch->shapes |= (uint64_t)1 << (op->outputs[i]->form.shape >> 58);
        }
    }
}

/* The step that begins at slot `from`. Its `step` is -1 if there is none. */
static struct stretch read_step(struct side *side, int64_t from) {
    struct stretch stretch = {.step = -1, .end = from};
    for (; stretch.end < side->slots.count || read_op(side); stretch.end++) {
        const struct slot *slot = &side->slots.items[stretch.end];
        if (slot->age > 0) {
            continue;
        }
        if (stretch.step >= 0 && slot->op->step > stretch.step) {
            return stretch;
        }
        stretch.step = stretch.step < 0 ? slot->op->step : stretch.step;
        if (slot->op->site.phase == PHASE_OPTIMIZER) {
            note_update(&stretch, slot->op);
        }
    }
    stretch.cut = !side->drained;
    return stretch;
}

static bool same_update(const struct stretch *a, const struct stretch *b, bool by_value) {
    return a->optimizes && b->optimizes && !a->cut && !b->cut &&
           (by_value ? a->values == b->values : a->shapes == b->shapes);
}

static bool mostly_same_shapes(const struct stretch *a, const struct stretch *b) {
    return 2 * __builtin_popcountll(a->shapes & b->shapes) >=
           __builtin_popcountll(a->shapes | b->shapes);
}

/* Where one run has steps of its own, joins them to the next step that both have. */
static void join_extra_steps(struct window *window, struct stretch steps[SIDES]) {
    for (int by_value = 1; by_value >= 0; by_value--) {
        if (same_update(&steps[SIDE_A], &steps[SIDE_B], by_value) ||
            (!by_value && mostly_same_shapes(&steps[SIDE_A], &steps[SIDE_B]))) {
            return;
        }
        struct stretch ahead[SIDES] = {steps[SIDE_A], steps[SIDE_B]};
        for (int i = 0; i < STEPS_AHEAD * SIDES; i++) {
            int s = i % SIDES;
            ahead[s] = read_step(&window->sides[s], ahead[s].end);
            if (same_update(&ahead[s], &steps[!s], by_value)) {
                steps[s] = ahead[s];
                window->shift = steps[SIDE_B].step - steps[SIDE_A].step;
                return;
            }
        }
    }
}

static void drop_due(struct side *side) {
    int64_t kept = 0;
    for (int64_t i = 0; i < side->slots.count; i++) {
        struct slot *slot = &side->slots.items[i];
        if (slot->due) {
            side->weight -= weight_of(slot->op);
            traced_op_free(slot->op);
        } else {
            side->slots.items[kept++] =
                (struct slot){.id = slot->id, .op = slot->op, .age = slot->age};
        }
    }
    side->slots.count = kept;
}

static bool is_last(const struct side *side) {
    return side->drained && side->count == side->slots.count;
}

/* Its step is only the one in which its parent forked it. */
static bool is_stepless_worker(const struct side *side) {
    return side->process->is_worker && side->steps.ended == 0;
}

static bool in_background(const struct side *side, const struct traced_op *op) {
    return op->site.thread != 0 && !(side->training_threads & thread_bit(op));
}

static bool background_may_wait(const struct window *window) {
    const struct side *a = &window->sides[SIDE_A];
    const struct side *b = &window->sides[SIDE_B];
    return !a->cut && !b->cut && !(is_last(a) && is_last(b));
}

static enum rigour choose_rigour(const struct window *window) {
    for (int s = 0; s < SIDES; s++) {
        const struct side *side = &window->sides[s];
        const struct side *other = &window->sides[!s];
        /* A long pass of the other run's own comes before the step that this one waits with. */
        if (other->cut && !side->cut && side->optimizes && side->count < other->count / 2) {
            return PAIR_EQUAL_CALLS;
        }
        /* What a shorter run does after its training is not the other's next step. */
        if (side->process && side->process->exit_status == 0 && !side->process->filtered &&
            is_last(side) && side->steps.ended > 0 && !side->optimizes && other->optimizes) {
            return PAIR_BY_FLOW;
        }
    }
    return PAIR_BY_LIKENESS;
}

bool window_advance(struct window *window) {
    struct stretch steps[SIDES];
    for (int s = 0; s < SIDES; s++) {
        drop_due(&window->sides[s]);
        steps[s] = read_step(&window->sides[s], 0);
    }
    bool both = steps[SIDE_A].step >= 0 && steps[SIDE_B].step >= 0;
    int64_t lead = steps[SIDE_B].step - steps[SIDE_A].step - window->shift;
    if (both && lead != 0 && is_stepless_worker(&window->sides[SIDE_A])) {
        window->shift += lead;
    } else if (both && lead != 0) {
        int later = lead > 0 ? SIDE_B : SIDE_A;
        window->missed_a_step |= steps[!later].optimizes;
        steps[later] = (struct stretch){0};
    } else if (both && steps[SIDE_A].optimizes && steps[SIDE_B].optimizes) {
        join_extra_steps(window, steps);
    }
    for (int s = 0; s < SIDES; s++) {
        window->sides[s].count = steps[s].end;
        window->sides[s].cut = steps[s].cut;
        window->sides[s].optimizes = steps[s].optimizes;
    }
    bool may_wait = background_may_wait(window);
    for (int s = 0; may_wait && s < SIDES; s++) {
        struct side *side = &window->sides[s];
        for (struct slot *slot = side->slots.items; slot < side->slots.items + side->count;
             slot++) {
            slot->waits = slot->age < PATIENCE && in_background(side, slot->op);
        }
    }
    window->rigour = choose_rigour(window);
    return window->sides[SIDE_A].count + window->sides[SIDE_B].count > 0;
}

/* In a window that cuts a step, the last ops may have their partners beyond it: they stay. */
static void find_cuts(const struct window *window, int64_t cuts[SIDES]) {
    const struct side *sides = window->sides;
    int64_t limits[SIDES];
    for (int s = 0; s < SIDES; s++) {
        limits[s] = sides[s].cut ? sides[s].count - sides[s].count / 4 : sides[s].count;
        cuts[s] = sides[s].cut ? limits[s] : 0;
    }
    for (int64_t i = limits[SIDE_A] - 1; window->rigour != PAIR_EQUAL_CALLS && i >= 0; i--) {
        const struct slot *partner = sides[SIDE_A].slots.items[i].partner;
        int64_t j = partner ? partner - sides[SIDE_B].slots.items : INT64_MAX;
        if (j < limits[SIDE_B]) {
            if (i >= limits[SIDE_A] / 4 || j >= limits[SIDE_B] / 4) {
                cuts[SIDE_A] = i + 1;
                cuts[SIDE_B] = j + 1;
            }
            return;
        }
    }
}

void window_settle(struct window *window) {
    struct side *sides = window->sides;
    int64_t cuts[SIDES] = {sides[SIDE_A].count, sides[SIDE_B].count};
    if (sides[SIDE_A].cut || sides[SIDE_B].cut) {
        find_cuts(window, cuts);
    }
    bool may_wait = background_may_wait(window);
    for (int s = 0; s < SIDES; s++) {
        int64_t waiting = 0;
        for (int64_t i = cuts[s] - 1; i >= 0; i--) {
            struct slot *slot = &sides[s].slots.items[i];
            if (slot->partner) {
                slot->due = slot->partner->due = true;
            } else if (may_wait && slot->age < MAX_AGE && in_background(&sides[s], slot->op) &&
                       waiting++ < MAX_WAITING) {
                slot->age++;
            } else {
                slot->due = true;
            }
        }
    }
}

void window_open(struct window *window, const struct process *a, const struct process *b) {
    *window = (struct window){.sides = {{.process = a}, {.process = b}}};
    for (struct side *side = window->sides; side < window->sides + SIDES; side++) {
        const struct process *process = side->process;
        side->last_step = side->last_ended_step = -1;
        side->drained = !process;
        if (process) {
            side->reader =
                reader_open(process->store, process->first_id, process->end_id, CACHE_BITS);
        }
    }
}

void window_close(struct window *window) {
    for (struct side *side = window->sides; side < window->sides + SIDES; side++) {
        for (int64_t i = 0; i < side->slots.count; i++) {
            traced_op_free(side->slots.items[i].op);
        }
        free(side->slots.items);
        reader_close(side->reader);
    }
}

struct slot *window_producer(const struct side *side, const struct traced_tensor *value) {
    if (!value || value->kind != TENSOR_OUTPUT) {
        return NULL;
    }
    int64_t low = 0;
    for (int64_t high = side->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (side->slots.items[middle].id < value->op_id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < side->count && side->slots.items[low].id == value->op_id ? &side->slots.items[low]
                                                                          : NULL;
}

static const struct traced_tensor *moved_from(const struct traced_op *op,
                                              const struct traced_tensor *value) {
    for (int64_t i = 0; i < op->input_count; i++) {
        const struct traced_tensor *source = op->inputs[i].tensor;
        if (source && source->hashed && source->key == value->key &&
            (source->kind != TENSOR_OUTPUT || source->op_id < op->id)) {
            return source;
        }
    }
    return NULL;
}

const struct traced_tensor *window_original(const struct side *side,
                                            const struct traced_tensor *value) {
    for (;;) {
        const struct slot *producer = window_producer(side, value);
        const struct traced_tensor *source =
            producer && !producer->partner ? moved_from(producer->op, value) : NULL;
        if (!source) {
            return value;
        }
        value = source;
    }
}
