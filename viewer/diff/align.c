#include "viewer/diff/align.h"

#include "viewer/diff/keys.h"
#include "viewer/diff/similarity.h"

enum { MAX_CANDIDATES = 24, ORPHAN_PENALTY = 4 };

/* The keys under which B's ops are looked for, from the strictest. */
enum criterion { FLOW_IN_PLACE, FLOW, SIGNATURE, PLACE, NAME, CRITERIA };

static const char *const criterion_rules[CRITERIA] = {[FLOW_IN_PLACE] =
                                                          "data flow, same signature and line",
                                                      [FLOW] = "data flow",
                                                      [SIGNATURE] = "similarity, same signature",
                                                      [PLACE] = "similarity, same module",
                                                      [NAME] = "similarity, same name"};

struct match {
    struct slot *slot; /* of B; NULL for none */
    enum criterion criterion;
};

struct aligner {
    struct window *window;
    struct side *a, *b;
    int64_t unpaired[SIDES];
    struct key_table inherited[SIDES]; /* the values from earlier windows that a side reads */
    struct key_table signatures;       /* A's ops; counts how many more A has than B */
    struct key_table candidates[CRITERIA];
};

/* The first slot from `slot` on that has no partner, or NULL. */
static struct slot *unpaired_from(const struct side *side, struct slot *slot) {
    for (; slot && slot < side->slots.items + side->count; slot++) {
        if (!slot->partner) {
            return slot;
        }
    }
    return NULL;
}

#define FOR_UNPAIRED(each, side)                                                                   \
    for (struct slot * (each) = unpaired_from(side, (side)->slots.items); each;                    \
         (each) = unpaired_from(side, (each) + 1))

static bool has_work(const struct aligner *aligner) {
    return aligner->unpaired[SIDE_A] > 0 && aligner->unpaired[SIDE_B] > 0;
}

static void pair(struct aligner *aligner, struct slot *a, struct slot *b, const char *rule) {
    a->rule = rule;
    b->rule = rule;
    a->partner = b;
    b->partner = a;
    aligner->unpaired[SIDE_A]--;
    aligner->unpaired[SIDE_B]--;
}

/* While the runs keep in step, an op's partner is the one beside it, however many equals it has. */
static void pair_in_step(struct aligner *aligner) {
    for (int64_t i = 0; i < aligner->a->count && i < aligner->b->count; i++) {
        struct slot *a = &aligner->a->slots.items[i];
        struct slot *b = &aligner->b->slots.items[i];
        if (place_key(a->op) != place_key(b->op)) {
            return;
        }
        if (call_key(a->op) == call_key(b->op)) {
            pair(aligner, a, b, "equal call, same position");
        }
    }
}

static uint64_t call_on_line_key(const struct traced_op *op) {
    return mix_key(mix_key(call_key(op), place_key(op)), (uint64_t)op->site.line);
}

static uint64_t call_in_phase_key(const struct traced_op *op) {
    return mix_key(call_key(op), op->site.phase);
}

static void pair_by_key(struct aligner *aligner, uint64_t (*key)(const struct traced_op *op),
                        const char *rule) {
    if (!has_work(aligner)) {
        return;
    }
    struct key_table table;
    keys_open(&table, aligner->b, aligner->unpaired[SIDE_B]);
    FOR_UNPAIRED(b, aligner->b) { keys_add(&table, key(b->op), b); }
    FOR_UNPAIRED(a, aligner->a) {
        struct slot *b = keys_first(&table, key(a->op));
        if (b) {
            pair(aligner, a, b, rule);
        }
    }
    keys_close(&table);
}

static bool is_inherited(const struct side *side, const struct traced_tensor *value) {
    return value && value->kind == TENSOR_OUTPUT && !window_producer(side, value);
}

static void list_inherited(struct key_table *table, const struct side *side) {
    int64_t inputs = 0;
    FOR_UNPAIRED(slot, side) { inputs += slot->op->input_count; }
    keys_open(table, side, inputs);
    FOR_UNPAIRED(slot, side) {
        for (int64_t i = 0; i < slot->op->input_count; i++) {
            const struct traced_tensor *value = window_original(side, slot->op->inputs[i].tensor);
            if (is_inherited(side, value)) {
                keys_insert(table, value->key);
            }
        }
    }
}

/* Names a value as B knows it. Of one from an earlier window that differs, only the shape is
 * known: `firm` is set for any other. */
static uint64_t label(const struct aligner *aligner, int s, const struct traced_tensor *value,
                      bool *firm) {
    const struct side *side = &aligner->window->sides[s];
    value = window_original(side, value);
    if (!value || (is_inherited(side, value) && !keys_find(&aligner->inherited[!s], value->key))) {
        return value ? value->form.shape : 0;
    }
    const struct traced_tensor *partner = s == SIDE_A ? partner_value(side, value) : NULL;
    value = partner ? partner : value;
    *firm |= value->hashed || partner || s == SIDE_B;
    return value->hashed ? value->key : value->form.shape;
}

/* 0 where the criterion does not apply. */
static uint64_t key_for(const struct aligner *aligner, enum criterion criterion, int s,
                        const struct traced_op *op) {
    if (criterion >= SIGNATURE) {
        return criterion == SIGNATURE ? signature_key(op)
               : criterion == PLACE   ? place_key(op)
                                      : mix_key(op->site.name, 0);
    }
    bool firm = false;
    uint64_t key = op->site.name;
    for (int64_t i = 0; i < op->input_count; i++) {
        const struct traced_input *input = &op->inputs[i];
        key = mix_key(key, label(aligner, s, input->tensor, &firm));
        key = criterion == FLOW_IN_PLACE ? mix_key(key, (uint64_t)input->offset) : key;
    }
    if (criterion == FLOW_IN_PLACE) {
        return mix_key(mix_key(key, signature_key(op)), (uint64_t)op->site.line);
    }
    return firm ? mix_key(key, op->site.phase) : 0;
}

static int32_t *surplus(struct aligner *aligner, const struct slot *slot) {
    return &keys_insert(&aligner->signatures, signature_key(slot->op))->count;
}

/* An op whose very signature awaits it in the other run is no variant of another op. */
static bool may_pair(struct aligner *aligner, const struct slot *a, const struct slot *b) {
    const int32_t *of_a = surplus(aligner, a);
    const int32_t *of_b = surplus(aligner, b);
    return a->op->site.name == b->op->site.name &&
           (of_a == of_b || (*of_a > 0 && *of_b < 0) ||
            (aligner->window->rigour == PAIR_BY_LIKENESS && a->op->site.line == b->op->site.line &&
             place_key(a->op) == place_key(b->op) && *of_b < 0));
}

/* Whether the op reads a result of one that the walk has left without a partner. */
static bool is_orphan(const struct side *side, const struct slot *slot, const struct slot *walked) {
    for (int64_t i = 0; i < slot->op->input_count; i++) {
        const struct slot *producer = window_producer(side, slot->op->inputs[i].tensor);
        if (producer && !producer->partner && producer <= walked) {
            return true;
        }
    }
    return false;
}

/* Whether a later op of A, which has more such ops than B, suits `b` better. */
static bool has_rival(struct aligner *aligner, const struct slot *a, const struct slot *b,
                      int score) {
    score -= ORPHAN_PENALTY * is_orphan(aligner->a, a, a);
    const struct slot *rival = *surplus(aligner, a) > 0 ? keys_next(&aligner->signatures, a) : NULL;
    for (int i = 0; rival && i < MAX_CANDIDATES; i++) {
        int penalty = ORPHAN_PENALTY * is_orphan(aligner->a, rival, a);
        if (likeness(aligner->window, rival, b) - penalty > score) {
            return true;
        }
        rival = keys_next(&aligner->signatures, rival);
    }
    return false;
}

static struct match find_partner(struct aligner *aligner, const struct slot *a,
                                 enum criterion last) {
    struct match best = {0};
    int best_score = 0;
    for (enum criterion criterion = FLOW_IN_PLACE; criterion <= last; criterion++) {
        struct key_table *table = &aligner->candidates[criterion];
        uint64_t key = key_for(aligner, criterion, SIDE_A, a->op);
        struct slot *b = key ? keys_first(table, key) : NULL;
        for (int i = 0; b && i < MAX_CANDIDATES; i++, b = keys_next(table, b)) {
            if (!may_pair(aligner, a, b)) {
                continue;
            }
            if (criterion <= FLOW) {
                return (struct match){b, criterion};
            }
            int score = likeness(aligner->window, a, b);
            if (score > best_score) {
                best = (struct match){b, criterion};
                best_score = score;
            }
        }
    }
    if (best.slot && has_rival(aligner, a, best.slot, best_score)) {
        best.slot = NULL;
    }
    return best;
}

static void list_candidates(struct aligner *aligner, enum criterion criterion) {
    struct key_table *table = &aligner->candidates[criterion];
    keys_open(table, aligner->b, aligner->unpaired[SIDE_B]);
    FOR_UNPAIRED(b, aligner->b) {
        uint64_t key = b->waits ? 0 : key_for(aligner, criterion, SIDE_B, b->op);
        if (key) {
            keys_add(table, key, b);
        }
    }
}

/* In A's order, so that each new pair vouches for the ops that read its results. */
static void walk(struct aligner *aligner, enum criterion last) {
    if (!has_work(aligner)) {
        return;
    }
    for (enum criterion criterion = FLOW_IN_PLACE; criterion <= last; criterion++) {
        if (!aligner->candidates[criterion].buckets) {
            list_candidates(aligner, criterion);
        }
    }
    FOR_UNPAIRED(a, aligner->a) {
        if (a->waits) {
            continue;
        }
        struct match match = find_partner(aligner, a, last);
        if (match.slot) {
            --*surplus(aligner, a);
            ++*surplus(aligner, match.slot);
            pair(aligner, a, match.slot, criterion_rules[match.criterion]);
        }
    }
}

static bool same_result_shapes(const struct traced_op *a, const struct traced_op *b) {
    return a->output_count > 0 && b->output_count > 0 &&
           a->outputs[0]->form.shape == b->outputs[0]->form.shape;
}

static void pair_producers_of(struct aligner *aligner, const struct slot *reader) {
    for (int64_t i = 0; i < reader->op->input_count; i++) {
        const struct traced_input *other = counterpart_input(reader->op, i, reader->partner->op);
        struct slot *a = window_producer(aligner->a, reader->op->inputs[i].tensor);
        struct slot *b = other ? window_producer(aligner->b, other->tensor) : NULL;
        if (a && b && !a->partner && !b->partner && a->op->site.name == b->op->site.name &&
            (!(a->op->traits & OP_COPIES) || same_result_shapes(a->op, b->op))) {
            pair(aligner, a, b, "producers of paired inputs");
        }
    }
}

static void pair_unequal_calls(struct aligner *aligner) {
    keys_open(&aligner->signatures, aligner->a,
              aligner->unpaired[SIDE_A] + aligner->unpaired[SIDE_B]);
    FOR_UNPAIRED(a, aligner->a) {
        keys_add(&aligner->signatures, signature_key(a->op), a);
        ++*surplus(aligner, a);
    }
    FOR_UNPAIRED(b, aligner->b) { --*surplus(aligner, b); }
    for (int s = 0; s < SIDES; s++) {
        list_inherited(&aligner->inherited[s], &aligner->window->sides[s]);
    }
    walk(aligner, FLOW_IN_PLACE);
    walk(aligner, FLOW);
    if (aligner->window->rigour == PAIR_BY_LIKENESS) {
        walk(aligner, NAME);
    }
    for (int64_t i = aligner->a->count - 1; i >= 0 && has_work(aligner); i--) {
        if (aligner->a->slots.items[i].partner) {
            pair_producers_of(aligner, &aligner->a->slots.items[i]);
        }
    }
    for (int i = 0; i < CRITERIA; i++) {
        keys_close(&aligner->candidates[i]);
    }
    keys_close(&aligner->inherited[SIDE_A]);
    keys_close(&aligner->inherited[SIDE_B]);
    keys_close(&aligner->signatures);
}

void align_window(struct window *window) {
    struct side *a = &window->sides[SIDE_A];
    struct side *b = &window->sides[SIDE_B];
    struct aligner aligner = {.window = window, .a = a, .b = b, .unpaired = {a->count, b->count}};
    pair_in_step(&aligner);
    pair_by_key(&aligner, call_on_line_key, "equal call, same line");
    pair_by_key(&aligner, call_in_phase_key, "equal call");
    if (has_work(&aligner) && window->rigour != PAIR_EQUAL_CALLS) {
        pair_unequal_calls(&aligner);
    }
}
