#include "viewer/diff/judge.h"

#include "viewer/diff/similarity.h"
#include "viewer/diff/values.h"

#include <stdlib.h>

enum { MEMORY_SIZE = 1 << 16, MAX_SEARCH = 64 };

/* What outlives a window, in a table of fixed size: later ids push out earlier ones. */
struct recollection {
    int64_t lone_op;      /* it had no partner */
    int64_t blamed_op;    /* a difference names it already */
    int64_t blamed_value; /* likewise, for a value from outside */
};

const char *cause_name(enum cause cause) {
    static const char *const names[] = {"control-flow", "outside", "arguments",
                                        "random",       "op",      NULL};
    return names[cause];
}

void judge_open(struct judge *judge, struct window *window, double tolerance) {
    *judge = (struct judge){.window = window, .tolerance = tolerance};
    for (int s = 0; s < SIDES; s++) {
        judge->memory[s] = allocate(MEMORY_SIZE, sizeof(struct recollection));
    }
}

void judge_close(struct judge *judge) {
    free(judge->memory[SIDE_A]);
    free(judge->memory[SIDE_B]);
}

static struct recollection *recall(const struct judge *judge, int side, int64_t id) {
    return &judge->memory[side][id & (MEMORY_SIZE - 1)];
}

static bool is_beyond(const struct judge *judge, double distance) {
    return distance != 0 && !(distance <= judge->tolerance);
}

/* Whether `value` may carry a difference that was born earlier. */
static bool is_tainted(const struct judge *judge, int side, const struct traced_tensor *value) {
    const struct side *own = &judge->window->sides[side];
    const struct slot *producer = window_producer(own, value);
    if (producer || !value) {
        return producer && producer->tainted;
    }
    return judge->diverged &&
           (value->kind == TENSOR_OUTPUT || value->region_id != 0 || own->process->filtered);
}

void judge_lone(struct judge *judge, int side, struct slot *slot) {
    recall(judge, side, slot->id)->lone_op = slot->id;
    for (int64_t i = 0; i < slot->op->input_count; i++) {
        slot->tainted |= is_tainted(judge, side, slot->op->inputs[i].tensor);
    }
}

/* Among `start` and the ops without a partner that fed it, the last that read what the other run
 * has in its place. */
static const struct slot *find_changer(const struct side *side, const struct slot *start,
                                       const struct traced_tensor *unchanged) {
    const struct slot *queue[MAX_SEARCH] = {start};
    for (int next = 0, count = 1; unchanged && next < count; next++) {
        const struct traced_op *op = queue[next]->op;
        for (int64_t i = 0; i < op->input_count; i++) {
            const struct traced_tensor *value = op->inputs[i].tensor;
            const struct traced_tensor *twin = partner_value(side, value);
            if ((twin && twin->id == unchanged->id) ||
                (value && value->hashed && value->key == unchanged->key)) {
                return queue[next];
            }
            const struct slot *producer = window_producer(side, value);
            if (producer && !producer->partner && count < MAX_SEARCH) {
                queue[count++] = producer;
            }
        }
    }
    return NULL;
}

/* The op that only side `s` has and that made `values[s]` differ, or 0. */
static int64_t lone_culprit(const struct judge *judge, int s,
                            const struct traced_tensor *values[SIDES]) {
    const struct side *side = &judge->window->sides[s];
    const struct traced_tensor *own = values[s];
    const struct traced_tensor *other = values[!s];
    const struct slot *producer = window_producer(side, own);
    bool lone = producer ? !producer->partner
                         : own->kind == TENSOR_OUTPUT &&
                               recall(judge, s, own->op_id)->lone_op == own->op_id;
    if (!lone || (producer && producer->tainted && (producer->op->traits & OP_COPIES))) {
        return 0;
    }
    const struct slot *changer = producer ? find_changer(side, producer, other) : NULL;
    if (changer) {
        return changer->id;
    }
    /* The other run may have the op too, unrecorded. */
    const struct process *process = judge->window->sides[!s].process;
    bool unseen =
        other->kind == TENSOR_OUTSIDE && (process->filtered || process->steps_chosen ||
                                          other->replaces_id != 0 || other->region_id != 0);
    return unseen ? 0 : own->op_id;
}

struct origin {
    enum cause cause; /* CAUSE_NONE for a difference that is inherited */
    int64_t ops[SIDES];
    const struct traced_tensor *values[SIDES];
    bool opaque, collective;
};

static void blame_untraced(const struct judge *judge, struct origin *origin) {
    const struct traced_tensor *a = origin->values[SIDE_A];
    const struct traced_tensor *b = origin->values[SIDE_B];
    bool inherited = (a->kind == TENSOR_OUTSIDE && is_tainted(judge, SIDE_A, a)) ||
                     (b->kind == TENSOR_OUTSIDE && is_tainted(judge, SIDE_B, b));
    origin->opaque = a->region_id != 0 || b->region_id != 0;
    origin->cause = inherited                      ? CAUSE_NONE
                    : a->region_id && b->region_id ? CAUSE_OP
                    : origin->opaque               ? CAUSE_CONTROL_FLOW
                                                   : CAUSE_OUTSIDE;
    origin->ops[SIDE_A] = a->region_id;
    origin->ops[SIDE_B] = b->region_id;
}

/* Traced ops wrote both values, and were not seen to differ. */
static void blame_between(const struct judge *judge, struct origin *origin) {
    const struct traced_tensor *a = origin->values[SIDE_A];
    const struct traced_tensor *b = origin->values[SIDE_B];
    const struct slot *producer = window_producer(&judge->window->sides[SIDE_A], a);
    const struct traced_tensor *expected = partner_value(&judge->window->sides[SIDE_A], a);
    bool partners = expected && expected->id == b->id;
    if (partners && (producer->op->traits & OP_COLLECTIVE)) {
        *origin = (struct origin){CAUSE_OP, {a->op_id, b->op_id}, {a, b}, .collective = true};
    } else if (partners || (a->hashed && a->key == b->key)) {
        origin->cause = CAUSE_OUTSIDE;
    } else {
        origin->cause = CAUSE_ARGUMENTS;
    }
}

static struct origin trace_input(const struct judge *judge, const struct contrast *contrast) {
    const struct side *sides = judge->window->sides;
    struct origin origin = {.cause = contrast->by_view ? CAUSE_ARGUMENTS : CAUSE_OUTSIDE,
                            .values = {window_original(&sides[SIDE_A], contrast->a),
                                       window_original(&sides[SIDE_B], contrast->b)}};
    const struct traced_tensor *a = origin.values[SIDE_A];
    const struct traced_tensor *b = origin.values[SIDE_B];
    if (contrast->by_view || !a || !b) {
        return origin;
    }
    for (int s = SIDE_B; s >= SIDE_A; s--) {
        origin.ops[s] = lone_culprit(judge, s, origin.values);
        if (origin.ops[s]) {
            origin.cause = CAUSE_CONTROL_FLOW;
            return origin;
        }
    }
    if (a->kind != TENSOR_OUTPUT || b->kind != TENSOR_OUTPUT) {
        blame_untraced(judge, &origin);
    } else if (is_tainted(judge, SIDE_A, a) || is_tainted(judge, SIDE_B, b)) {
        origin.cause = CAUSE_NONE;
    } else {
        blame_between(judge, &origin);
    }
    return origin;
}

/* Whether no earlier difference names this origin. */
static bool blame_once(const struct judge *judge, const struct origin *origin) {
    bool fresh = false;
    bool named = false;
    for (int s = 0; s < SIDES; s++) {
        const struct traced_tensor *value = origin->values[s];
        bool untraced = origin->cause == CAUSE_OUTSIDE && value && value->kind == TENSOR_OUTSIDE;
        int64_t id = untraced ? value->id : origin->ops[s];
        struct recollection *memory = recall(judge, s, id);
        int64_t *blamed = untraced ? &memory->blamed_value : &memory->blamed_op;
        if (id != 0) {
            named = true;
            fresh |= *blamed != id;
            *blamed = id;
        }
    }
    return fresh || !named;
}

struct inquiry {
    struct judgement judgement;
    bool inherits;        /* an input explains a difference in the outputs */
    bool other_arguments; /* those that are not tensors, or the choice of tensors */
};

static void judge_outputs(const struct traced_op *a, const struct traced_op *b,
                          struct judgement *judgement) {
    for (int64_t i = 0; i < a->output_count; i++) {
        struct contrast contrast = contrast_values(a->outputs[i], counterpart_output(a, i, b));
        judgement->compared |= contrast.agreement != VALUES_UNKNOWN;
        judgement->uncompared += contrast.agreement == VALUES_UNKNOWN;
        judgement->difference.distance_out =
            further(judgement->difference.distance_out, contrast.distance);
    }
    for (int64_t i = 0; i < b->output_count; i++) {
        judgement->uncompared += !counterpart_output(b, i, a);
    }
}

static void adopt(struct difference *difference, const struct origin *origin, double distance) {
    difference->cause = origin->cause;
    difference->opaque = origin->opaque;
    difference->collective = origin->collective;
    difference->distance = distance;
    for (int s = 0; s < SIDES; s++) {
        bool elsewhere = origin->ops[SIDE_A] || origin->ops[SIDE_B];
        difference->ops[s] = elsewhere ? origin->ops[s] : difference->readers[s];
        difference->tensors[s] = origin->values[s] ? origin->values[s]->id : 0;
    }
}

/* The outputs differ, and an input cannot be compared. An op that computed it in one run alone is
 * likelier to be the cause than the kernel is. */
static void suspect_lone_ops(const struct judge *judge, const struct contrast *contrast,
                             struct inquiry *inquiry) {
    struct difference *difference = &inquiry->judgement.difference;
    if (!is_beyond(judge, difference->distance_out)) {
        return;
    }
    struct origin origin = trace_input(judge, contrast);
    int s = origin.ops[SIDE_A] ? SIDE_A : SIDE_B;
    const struct slot *producer = window_producer(&judge->window->sides[s], origin.values[s]);
    if (origin.cause == CAUSE_CONTROL_FLOW && producer && !(producer->op->traits & OP_COPIES)) {
        inquiry->inherits = true;
        if (origin.cause < difference->cause && blame_once(judge, &origin)) {
            adopt(difference, &origin, difference->distance_out);
        }
    }
}

static void judge_input(const struct judge *judge, const struct traced_input *a,
                        const struct traced_input *b, struct inquiry *inquiry) {
    struct difference *difference = &inquiry->judgement.difference;
    struct contrast contrast = contrast_inputs(a, b);
    difference->inputs_rehashed &= b && a->rehashed && b->rehashed;
    inquiry->judgement.compared |=
        contrast.agreement == VALUES_EQUAL || contrast.agreement == VALUES_DIFFER;
    inquiry->other_arguments |= !b || contrast.agreement == VALUES_OTHER_VIEW;
    if (contrast.agreement == VALUES_UNKNOWN) {
        inquiry->inherits |=
            is_tainted(judge, SIDE_A, contrast.a) || is_tainted(judge, SIDE_B, contrast.b);
        suspect_lone_ops(judge, &contrast, inquiry);
    }
    /* Equal outputs say that the view avoids the part that differs. */
    if (contrast.agreement < VALUES_MAY_DIFFER ||
        (contrast.agreement == VALUES_MAY_DIFFER && difference->distance_out == 0)) {
        return;
    }
    difference->distance_in = further(difference->distance_in, contrast.distance);
    if (is_beyond(judge, contrast.distance)) {
        struct origin origin = trace_input(judge, &contrast);
        inquiry->inherits = true;
        if (origin.cause < difference->cause && blame_once(judge, &origin)) {
            adopt(difference, &origin, contrast.distance);
        }
    }
}

/* Of an op whose inputs brought nothing new. */
static enum cause own_cause(const struct judge *judge, const struct traced_op *op,
                            const struct inquiry *inquiry) {
    bool shows = is_beyond(judge, inquiry->judgement.difference.distance_out);
    if (shows && inquiry->other_arguments) {
        return CAUSE_ARGUMENTS;
    }
    /* The first op beyond the tolerance has a cause, whatever led up to it. */
    if (judge->diverged && (!shows || inquiry->inherits)) {
        return CAUSE_NONE;
    }
    return op->traits & OP_RANDOM ? CAUSE_RANDOM : CAUSE_OP;
}

struct judgement judge_pair(struct judge *judge, struct slot *slot) {
    const struct traced_op *a = slot->op;
    const struct traced_op *b = slot->partner->op;
    const struct side *sides = judge->window->sides;
    struct inquiry inquiry = {
        .judgement.difference = {.cause = CAUSE_NONE,
                                 .processes = {sides[SIDE_A].process, sides[SIDE_B].process},
                                 .ops = {a->id, b->id},
                                 .readers = {a->id, b->id},
                                 .step = a->step,
                                 .start_ns = a->start_ns,
                                 .inputs_rehashed = true},
        .other_arguments = a->attrs != b->attrs || a->input_count != b->input_count};
    struct judgement *judgement = &inquiry.judgement;
    struct difference *difference = &judgement->difference;
    judge_outputs(a, b, judgement);
    for (int64_t i = 0; i < a->input_count; i++) {
        judge_input(judge, &a->inputs[i], counterpart_input(a, i, b), &inquiry);
    }
    double distance = further(difference->distance_in, difference->distance_out);
    judgement->differs = distance != 0;
    judgement->beyond_tolerance = is_beyond(judge, distance);
    if (difference->cause == CAUSE_NONE && judgement->differs) {
        difference->cause =
            judgement->beyond_tolerance ? own_cause(judge, a, &inquiry) : CAUSE_NONE;
        difference->distance = difference->distance_out != 0 ? difference->distance_out : distance;
        difference->collective = a->traits & OP_COLLECTIVE;
        difference->opaque = a->traits & OP_OPAQUE;
    }
    judgement->born = difference->cause != CAUSE_NONE;
    judge->diverged |= judgement->beyond_tolerance;
    slot->tainted = slot->partner->tainted =
        judgement->differs || (inquiry.inherits && judgement->uncompared > 0);
    return *judgement;
}
