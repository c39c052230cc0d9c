#include "viewer/diff/document/explain.h"

#include "kernels/digest/sketch.h"
#include "viewer/diff/document/advice.h"
#include "viewer/diff/document/blame.h"
#include "viewer/diff/document/context.h"
#include "viewer/trace/describe.h"
#include "viewer/trace/gaps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_from_distance(double distance) {
    return isfinite(distance) ? json_real(distance) : json_null();
}

static const char *cause_sentence(const struct difference *difference, const json_t *op) {
    static const char *const sentences[] = {
        [CAUSE_CONTROL_FLOW] = "Only one run has this op, and it changed a value that both use.",
        [CAUSE_OUTSIDE] = "An input differs, and no traced op made it so: look at the data, a "
                          "checkpoint, NumPy code or a stray write.",
        [CAUSE_ARGUMENTS] = "The same op was called with other arguments.",
        [CAUSE_RANDOM] = "The op drew other random numbers: look at the seeds, and at what drew "
                         "from the generator before it.",
        [CAUSE_OP] = "The same inputs and arguments gave another result: the kernel did it."};
    if (difference->opaque) {
        return layer_of(op)->opaque_advice;
    }
    if (difference->collective && difference->cause == CAUSE_OP) {
        return "A collective gave another result, and no recorded rank differs before it: the "
               "cause is the collective itself, or a rank that is not in these traces.";
    }
    if (difference->cause == CAUSE_OP && difference->distance_in != 0) {
        return "The inputs were within the tolerance, and the result is not.";
    }
    if (difference->cause == CAUSE_OP && !difference->inputs_rehashed) {
        return "The same inputs and arguments gave another result: the kernel did it, unless "
               "untraced code changed an input after it was written.";
    }
    return sentences[difference->cause];
}

static json_t *both_ops(const struct difference *difference, const int64_t ids[SIDES],
                        json_t *(*describe)(struct store *store, int64_t id)) {
    return json_pack("{so so}", "a", describe(difference->processes[SIDE_A]->store, ids[SIDE_A]),
                     "b", describe(difference->processes[SIDE_B]->store, ids[SIDE_B]));
}

json_t *explain_briefly(const struct difference *difference) {
    json_t *brief = json_pack("{ss? so sb}", "cause", cause_name(difference->cause), "distance",
                              json_from_distance(difference->distance), "below_sketch",
                              difference->distance <= SKETCH_FLOOR);
    json_object_update_new(brief, both_ops(difference, difference->ops, describe_op));
    return brief;
}

static json_t *describe_with_source(struct store *store, int64_t op_id) {
    json_t *op = describe_op(store, op_id);
    json_t *full = describe_op_fully(store, op_id);
    json_object_set(op, "source", json_object_get(full, "source"));
    json_decref(full);
    return op;
}

/* How far a few roundings in `dtype` can take a result, with room for long float32 sums. */
static double rounding_size(const char *dtype) {
    static const double sizes[DTYPE_UNKNOWN + 1] = {[DTYPE_FLOAT16] = 2e-3,
                                                    [DTYPE_BFLOAT16] = 2e-2,
                                                    [DTYPE_FLOAT32] = 1e-5,
                                                    [DTYPE_FLOAT64] = SKETCH_FLOOR};
    enum dtype known = dtype_from_name(dtype);
    return known == DTYPE_UNKNOWN ? 0 : sizes[dtype_component(known)];
}

static bool is_rounding_sized(const struct difference *difference, const json_t *first) {
    const json_t *outputs = member(first, "outputs");
    bool small = difference->cause == CAUSE_OP;
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        small &= strcmp(member_text(output, "state", ""), "differs") != 0 ||
                 member_number(output, "distance") <=
                     rounding_size(member_text(member(output, "a"), "dtype", NULL));
    }
    return small && difference->distance_out > 0;
}

static json_t *explain_first(const struct difference *difference) {
    json_t *first = explain_briefly(difference);
    bool elsewhere = difference->ops[SIDE_A] != difference->readers[SIDE_A];
    json_object_update_new(first, both_ops(difference, difference->ops, describe_with_source));
    const json_t *op = member(first, difference->ops[SIDE_A] ? "a" : "b");
    json_object_update_new(
        first,
        json_pack("{ss sb sb so so so}", "explanation", cause_sentence(difference, op),
                  "inputs_rehashed", difference->inputs_rehashed, "opaque", difference->opaque,
                  "distance_in", json_from_distance(difference->distance_in), "reader",
                  elsewhere ? both_ops(difference, difference->readers, describe_op) : json_null(),
                  "tensor",
                  difference->tensors[SIDE_A]
                      ? both_ops(difference, difference->tensors, describe_tensor)
                      : json_null()));
    add_context(first, difference);
    json_object_set_new(first, "reference", explain_ruling(difference));
    json_object_set_new(first, "rounding_sized",
                        json_boolean(is_rounding_sized(difference, first)));
    return first;
}

static json_t *explain_amplifiers(const struct comparison *comparison) {
    json_t *amplifiers = json_array();
    for (int64_t i = 0; i < comparison->amplifiers.count; i++) {
        const struct difference *difference = &comparison->amplifiers.items[i];
        json_t *amplifier = both_ops(difference, difference->readers, describe_op);
        json_object_set_new(amplifier, "distance_in", json_from_distance(difference->distance_in));
        json_object_set_new(amplifier, "distance_out",
                            json_from_distance(difference->distance_out));
        json_array_append_new(amplifiers, amplifier);
    }
    return amplifiers;
}

static json_t *explain_environments(const struct comparison *comparison) {
    /* These change what is recorded, and not what the job computes. */
    static const char *const options[] = {"inputs",  "inner",         "stacks",   "verify",
                                          "capture", "capture_limit", "max_size", "format"};
    json_t *environments[SIDES];
    for (int s = 0; s < SIDES; s++) {
        const struct process *process = comparison->first.processes[s];
        environments[s] =
            describe_environment(process ? process : comparison->process_lists[s]->processes.items);
        for (int64_t i = 0; i < COUNT_OF(options); i++) {
            json_object_del(environments[s], options[i]);
        }
    }
    json_t *differences = differing_members(environments[SIDE_A], environments[SIDE_B]);
    json_decref(environments[SIDE_A]);
    json_decref(environments[SIDE_B]);
    return differences;
}

json_t *explain_comparison(const struct comparison *comparison) {
    json_t *caveats = json_array();
    add_caveats(caveats, comparison->process_lists[SIDE_A]);
    add_caveats(caveats, comparison->process_lists[SIDE_B]);
    double tolerance = comparison->options.tolerance;
    bool passed_over =
        comparison->earliest.readers[SIDE_A] && comparison->earliest.cause == CAUSE_NONE;
    json_t *document = json_pack(
        "{ss so so sI sI sI sI sI sI so so so so so so so so}", "verdict",
        verdict_word(comparison->verdict), "run_a",
        json_from_text(comparison->process_lists[SIDE_A]->run->path), "run_b",
        json_from_text(comparison->process_lists[SIDE_B]->run->path), "compared",
        (json_int_t)comparison->compared, "only_in_a", (json_int_t)comparison->only_in[SIDE_A],
        "only_in_b", (json_int_t)comparison->only_in[SIDE_B], "differing",
        (json_int_t)comparison->differing, "born", (json_int_t)comparison->born,
        "uncompared_tensors", (json_int_t)comparison->uncompared, "tolerance",
        tolerance < 0 ? json_null() : json_real(tolerance), "largest_distance",
        json_from_distance(comparison->largest_distance), "first",
        comparison->verdict == VERDICT_DIVERGED ? explain_first(&comparison->first) : json_null(),
        "first_within_tolerance",
        passed_over ? explain_briefly(&comparison->earliest) : json_null(), "amplifiers",
        explain_amplifiers(comparison), "environment", explain_environments(comparison),
        "incomplete", json_incref(comparison->gaps), "caveats", caveats);
    if (comparison->options.all) {
        json_t *all = json_array();
        for (int64_t i = 0; i < comparison->births.count; i++) {
            json_array_append_new(all, explain_briefly(&comparison->births.items[i]));
        }
        json_object_set_new(document, "all", all);
    }
    json_object_set_new(document, "next", advise(comparison, document));
    return document;
}
