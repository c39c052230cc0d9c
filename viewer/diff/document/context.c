#include "viewer/diff/document/context.h"

#include "viewer/diff/document/explain.h"
#include "viewer/diff/similarity.h"
#include "viewer/diff/values.h"
#include "viewer/trace/describe.h"

#include <stdlib.h>

enum { SMALL_CACHE_BITS = 6, MAX_INNER_OPS = 4096 };

/* One run's part in a difference. */
struct witness {
    struct store *store;
    struct reader *reader;
    struct traced_op *op;
    json_t *description;
    ARRAY(struct traced_op *) inner; /* those that compute */
};

json_t *differing_members(const json_t *a, const json_t *b) {
    json_t *names = json_object();
    json_object_update(names, (json_t *)a);
    json_object_update(names, (json_t *)b);
    json_t *differences = json_array();
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at)) {
        const char *name = json_object_iter_key(at);
        json_t *of_a = member(a, name);
        json_t *of_b = member(b, name);
        if (of_a != of_b && !json_equal(of_a, of_b)) {
            json_array_append_new(differences,
                                  json_pack("{ss sO? sO?}", "name", name, "a", of_a, "b", of_b));
        }
    }
    json_decref(names);
    return differences;
}

static json_t *operand_pair(struct contrast contrast, json_t *a, json_t *b) {
    static const char *const states[] = {"equal", "unknown", "other-view", "may-differ", "differs"};
    return json_pack("{sO? ss so sO? sO?}", "name", member(a ? a : b, "name"), "state",
                     states[contrast.agreement], "distance",
                     contrast.agreement == VALUES_UNKNOWN || contrast.agreement == VALUES_OTHER_VIEW
                         ? json_null()
                         : json_from_distance(contrast.distance),
                     "a", a, "b", b);
}

static json_t *pair_inputs(const struct witness *a, const struct witness *b) {
    json_t *pairs = json_array();
    for (int64_t i = 0; i < a->op->input_count; i++) {
        const struct traced_input *other = counterpart_input(a->op, i, b->op);
        json_t *of_a = json_array_get(member(a->description, "inputs"), i);
        json_t *of_b =
            other ? json_array_get(member(b->description, "inputs"), other - b->op->inputs) : NULL;
        json_array_append_new(pairs,
                              operand_pair(contrast_inputs(&a->op->inputs[i], other), of_a, of_b));
    }
    for (int64_t i = 0; i < b->op->input_count; i++) {
        if (!counterpart_input(b->op, i, a->op)) {
            json_t *of_b = json_array_get(member(b->description, "inputs"), i);
            json_array_append_new(pairs, operand_pair(contrast_inputs(NULL, NULL), NULL, of_b));
        }
    }
    return pairs;
}

static json_t *pair_outputs(const struct witness *a, const struct witness *b) {
    json_t *pairs = json_array();
    for (int64_t i = 0; i < a->op->output_count; i++) {
        const struct traced_tensor *other = counterpart_output(a->op, i, b->op);
        json_t *of_a = describe_tensor(a->store, a->op->outputs[i]->id);
        json_t *of_b = describe_tensor(b->store, other ? other->id : 0);
        json_array_append_new(pairs,
                              operand_pair(contrast_values(a->op->outputs[i], other), of_a, of_b));
        json_decref(of_a);
        json_decref(of_b);
    }
    return pairs;
}

static void read_inner(struct witness *witness) {
    json_t *ids = inner_op_ids(witness->store, witness->op->id);
    for (int copies = 0; copies <= 1 && witness->inner.count == 0; copies++) {
        for (size_t i = 0; i < json_array_size(ids) && i < MAX_INNER_OPS; i++) {
            struct traced_op *op =
                reader_fetch(witness->reader, json_integer_value(json_array_get(ids, i)));
            if (op && traced_op_is_inner(op) && (copies || !(op->traits & OP_COPIES))) {
                *APPEND(witness->inner) = op;
            } else {
                traced_op_free(op);
            }
        }
    }
    json_decref(ids);
}

/* 2 where the digests differ, 1 where there are none and the calls differ, and otherwise 0. */
static int suspicion(const struct traced_op *a, const struct traced_op *b) {
    bool hashed = false;
    for (int64_t i = 0; i < a->output_count; i++) {
        enum agreement agreement =
            contrast_values(a->outputs[i], counterpart_output(a, i, b)).agreement;
        if (agreement == VALUES_DIFFER) {
            return 2;
        }
        hashed |= agreement == VALUES_EQUAL;
    }
    return !hashed && (a->site.name != b->site.name || a->impl != b->impl || a->attrs != b->attrs);
}

static json_t *blame_inner(struct witness witnesses[SIDES]) {
    struct witness *a = &witnesses[SIDE_A];
    struct witness *b = &witnesses[SIDE_B];
    read_inner(a);
    read_inner(b);
    int64_t chosen = 0;
    int strongest = 0;
    for (int64_t i = 0; i < a->inner.count && i < b->inner.count; i++) {
        int strength = suspicion(a->inner.items[i], b->inner.items[i]);
        chosen = strength > strongest ? i : chosen;
        strongest = strength > strongest ? strength : strongest;
    }
    if (a->inner.count == 0 && b->inner.count == 0) {
        return json_null();
    }
    return json_pack("{so so}", "a",
                     describe_op(a->store, a->inner.count ? a->inner.items[chosen]->id : 0), "b",
                     describe_op(b->store, b->inner.count ? b->inner.items[chosen]->id : 0));
}

static void dismiss(struct witness *witness) {
    for (int64_t i = 0; i < witness->inner.count; i++) {
        traced_op_free(witness->inner.items[i]);
    }
    free(witness->inner.items);
    traced_op_free(witness->op);
    json_decref(witness->description);
    reader_close(witness->reader);
}

void add_context(json_t *first, const struct difference *difference) {
    struct witness witnesses[SIDES] = {{0}};
    for (int s = 0; s < SIDES; s++) {
        struct witness *witness = &witnesses[s];
        witness->store = difference->processes[s]->store;
        witness->reader = reader_open(witness->store, 0, 0, SMALL_CACHE_BITS);
        witness->op = reader_fetch(witness->reader, difference->readers[s]);
        witness->description = describe_op_fully(witness->store, difference->readers[s]);
    }
    struct witness *a = &witnesses[SIDE_A];
    struct witness *b = &witnesses[SIDE_B];
    if (a->op && b->op) {
        bool own = difference->ops[SIDE_A] == difference->readers[SIDE_A];
        json_object_set_new(first, "inner",
                            own && !difference->tensors[SIDE_A] ? blame_inner(witnesses)
                                                                : json_null());
        json_object_set_new(
            first, "arguments",
            differing_members(member(a->description, "attrs"), member(b->description, "attrs")));
        json_object_set_new(first, "inputs", pair_inputs(a, b));
        json_object_set_new(first, "outputs", pair_outputs(a, b));
    }
    dismiss(a);
    dismiss(b);
}
