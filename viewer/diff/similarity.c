#include "viewer/diff/similarity.h"

#include <math.h>

/* Data flow outweighs the place in the source, which outweighs arguments. */
enum {
    SAME_SOURCE = 8,
    SAME_OUTPUT = 8,
    OTHER_SOURCE = -6,
    NEAR_VALUE = 3,
    SAME_LINE = 3,
    SAME_MODULE = 3,
    SAME_SHAPES = 2,
    NEXT_IN_TURN = 2,
    SAME_ARGUMENTS = 1,
    PLAUSIBLE = 100,
    MAX_SCORED_OPERANDS = 8,
};

uint64_t place_key(const struct traced_op *op) {
    return mix_key(mix_key(op->site.name, op->site.module), op->site.phase);
}

static uint64_t shapes_key(const struct traced_op *op) {
    uint64_t key = 0;
    for (int64_t i = 0; i < op->input_count; i++) {
        key = mix_key(key, op->inputs[i].form.shape);
    }
    for (int64_t i = 0; i < op->output_count; i++) {
        key = mix_key(key, op->outputs[i]->form.shape);
    }
    return key;
}

uint64_t signature_key(const struct traced_op *op) {
    return mix_key(mix_key(place_key(op), op->attrs), shapes_key(op));
}

static uint64_t input_key(const struct traced_input *input) {
    uint64_t key = input->tensor ? input->tensor->key : 0;
    for (int64_t i = 0; i < input->source_count; i++) {
        key += input->sources[i]->key;
    }
    if (!input->whole) {
        key = mix_key(mix_key(key, input->form.shape), input->form.strides);
    }
    return input->whole || input->source_count > 0 ? key : mix_key(key, (uint64_t)input->offset);
}

uint64_t call_key(const struct traced_op *op) {
    uint64_t key = mix_key(op->site.name, op->attrs);
    bool determined = op->input_count > 0 && !(op->traits & OP_RANDOM);
    for (int64_t i = 0; i < op->input_count; i++) {
        key = mix_key(key, input_key(&op->inputs[i]));
        determined &= op->inputs[i].tensor && op->inputs[i].tensor->hashed;
    }
    for (int64_t i = 0; i < op->output_count; i++) {
        const struct traced_tensor *output = op->outputs[i];
        key = mix_key(key, mix_key(output->form.shape, output->form.dtype));
        key = determined ? key : mix_key(key, output->key);
    }
    return key;
}

const struct traced_input *counterpart_input(const struct traced_op *op, int64_t index,
                                             const struct traced_op *other) {
    for (int64_t i = 0; i < other->input_count; i++) {
        const struct traced_input *input = &other->inputs[(index + i) % other->input_count];
        if (input->form.name == op->inputs[index].form.name) {
            return input;
        }
    }
    return op->input_count == other->input_count ? &other->inputs[index] : NULL;
}

const struct traced_tensor *counterpart_output(const struct traced_op *op, int64_t index,
                                               const struct traced_op *other) {
    const struct traced_tensor *own = op->outputs[index];
    const struct traced_tensor *by_position = NULL;
    for (int64_t i = 0; i < other->output_count; i++) {
        const struct traced_tensor *output = other->outputs[(index + i) % other->output_count];
        bool same_name = output->form.name == own->form.name;
        if (same_name && (own->form.name != 0 || output->position == own->position)) {
            return output;
        }
        by_position = output->position == own->position ? output : by_position;
    }
    return op->output_count == other->output_count ? by_position : NULL;
}

const struct traced_tensor *partner_value(const struct side *side,
                                          const struct traced_tensor *value) {
    const struct slot *producer = window_producer(side, value);
    if (!producer || !producer->partner) {
        return NULL;
    }
    const struct traced_op *op = producer->op;
    for (int64_t i = 0; i < op->output_count; i++) {
        int64_t index = (int64_t)(((uint64_t)i + (unsigned)value->position) % op->output_count);
        if (op->outputs[index]->id == value->id) {
            return counterpart_output(op, index, producer->partner->op);
        }
    }
    return NULL;
}

static bool same_value(const struct traced_tensor *a, const struct traced_tensor *b) {
    return a->hashed && b->hashed && a->key == b->key;
}

static bool near_value(const struct traced_tensor *a, const struct traced_tensor *b) {
    return a->hashed && b->hashed && a->form.shape == b->form.shape &&
           fabs(a->summary.l2 - b->summary.l2) <= 1e-3 * a->summary.l2;
}

static int score_sources(const struct window *window, const struct traced_tensor *a,
                         const struct traced_tensor *b) {
    a = window_original(&window->sides[SIDE_A], a);
    b = window_original(&window->sides[SIDE_B], b);
    if (!a || !b) {
        return 0;
    }
    const struct traced_tensor *expected = partner_value(&window->sides[SIDE_A], a);
    if (same_value(a, b) || (expected && expected->id == b->id)) {
        return SAME_SOURCE;
    }
    if (expected && partner_value(&window->sides[SIDE_B], b)) {
        return OTHER_SOURCE;
    }
    return near_value(a, b) ? NEAR_VALUE : 0;
}

static bool is_next_in_turn(const struct window *window, const struct slot *a,
                            const struct slot *b) {
    bool a_first = a == window->sides[SIDE_A].slots.items;
    bool b_first = b == window->sides[SIDE_B].slots.items;
    return a_first || b_first ? a_first && b_first : a[-1].partner == b - 1;
}

int likeness(const struct window *window, const struct slot *a, const struct slot *b) {
    const struct traced_op *x = a->op;
    const struct traced_op *y = b->op;
    /* Nothing tells what a reorder of a bare library moves, but the op that reads its result. */
    if ((x->traits & OP_COPIES) && layer_info(x->site.layer)->has_anonymous_copies) {
        return 0;
    }
    bool same_line = x->site.line == y->site.line;
    bool same_module = x->site.module == y->site.module;
    bool same_shapes = shapes_key(x) == shapes_key(y);
    bool in_turn = is_next_in_turn(window, a, b);
    bool plausible = (same_line && (x->site.line != 0 || same_shapes || in_turn)) ||
                     (same_module && x->site.module != 0) ||
                     (in_turn && same_shapes && x->attrs == y->attrs);
    int score = same_line * SAME_LINE + same_module * SAME_MODULE + same_shapes * SAME_SHAPES +
                in_turn * NEXT_IN_TURN + (x->attrs == y->attrs) * SAME_ARGUMENTS;
    for (int64_t i = 0; i < x->input_count && i < MAX_SCORED_OPERANDS; i++) {
        const struct traced_input *other = counterpart_input(x, i, y);
        int sources = other ? score_sources(window, x->inputs[i].tensor, other->tensor) : 0;
        plausible |= sources == SAME_SOURCE;
        score += sources;
    }
    for (int64_t i = 0; i < x->output_count && i < MAX_SCORED_OPERANDS; i++) {
        const struct traced_tensor *other = counterpart_output(x, i, y);
        bool same = other && same_value(x->outputs[i], other);
        score += same ? SAME_OUTPUT : other && near_value(x->outputs[i], other) ? NEAR_VALUE : 0;
    }
    return plausible ? PLAUSIBLE + score : 0;
}
