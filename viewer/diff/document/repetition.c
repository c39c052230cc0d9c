#include "viewer/diff/document/repetition.h"

#include "viewer/diff/document/advice.h"
#include "viewer/diff/document/explain.h"
#include "viewer/diff/document/fields.h"
#include "viewer/diff/values.h"
#include "viewer/trace/gaps.h"

#include <stdlib.h>

struct repetition {
    enum verdict verdict;
    int64_t compared, uncompared; /* as in the last comparison */
    json_t *places;               /* origins, one for each cause and place in the code */
    json_t *ops, *gaps, *caveats, *next;
};

static void add_origin(struct repetition *repetition, const struct difference *difference) {
    json_t *origin = explain_briefly(difference);
    const json_t *op = member(origin, "a") ? member(origin, "a") : member(origin, "b");
    json_t *place = json_pack("[O? O? O? O? O? O?]", member(origin, "cause"), member(op, "name"),
                              member(op, "phase"), member(op, "module"), member(op, "file"),
                              member(op, "line"));
    char *key = json_to_text(place);
    json_t *known = json_object_get(repetition->places, key);
    if (!known) {
        json_object_set(repetition->places, key, origin);
        json_array_append(repetition->ops, origin);
        known = origin;
    }
    double distance = values_max_or_nan(member_number(known, "distance"), difference->distance);
    field_set_integer(known, "times", member_integer(known, "times") + 1);
    field_set_distance(known, "distance", distance);

    if (!member_is_true(origin, "below_sketch")) {
        field_set_bool(known, "below_sketch", false);
    }
    free(key);
    json_decref(place);
    json_decref(origin);
}

static void add_comparison(struct repetition *repetition, const struct comparison *comparison,
                           int number) {
    if (comparison->verdict == VERDICT_DIVERGED && repetition->verdict != VERDICT_DIVERGED) {
        json_array_append_new(
            repetition->next,
            advice_for_diff("To see the first difference in full:", comparison, ""));
    }
    if (comparison->verdict > repetition->verdict) {
        repetition->verdict = comparison->verdict;
    }
    repetition->compared = comparison->compared;
    repetition->uncompared = comparison->uncompared;
    for (int64_t i = 0; i < comparison->origins.count; i++) {
        add_origin(repetition, &comparison->origins.items[i]);
    }
    FOR_ITEMS(gap, comparison->gaps) {
        add_sentence(repetition->gaps, "with run 1 as A and run %d as B: %s", number,
                     json_string_value(gap));
    }
    gaps_add_caveats(repetition->caveats, comparison->process_lists[SIDE_A]);
    gaps_add_caveats(repetition->caveats, comparison->process_lists[SIDE_B]);
}

static bool add_run(struct repetition *repetition, const struct process_list *first,
                    const char *path, int number) {
    struct run *run = run_open(path);
    struct process_list process_list = {0};
    struct comparison comparison = {0};
    struct compare_options options = {.tolerance = -1, .all = true};
    bool ok = run && process_list_read(run, &process_list) &&
              compare_runs(first, &process_list, &options, &comparison);
    if (ok) {
        add_comparison(repetition, &comparison, number);
    }
    ok = ok && run_ok(run) && run_ok(first->run);
    comparison_free(&comparison);
    process_list_free(&process_list);
    run_close(run);
    return ok;
}

json_t *repetition_compare(char *const *paths, const int *exit_statuses, int count,
                           enum verdict *verdict) {
    struct repetition repetition = {.places = json_object(),
                                    .ops = json_array(),
                                    .gaps = json_array(),
                                    .caveats = json_array(),
                                    .next = json_array()};
    struct run *first = run_open(paths[0]);
    struct process_list process_list = {0};
    bool ok = first && process_list_read(first, &process_list);
    for (int i = 0; ok && i < count; i++) {
        if (exit_statuses[i] != 0) {
            add_sentence(repetition.gaps, "run %d exited with status %d", i + 1, exit_statuses[i]);
        }
        ok = i == 0 || add_run(&repetition, &process_list, paths[i], i + 1);
    }
    process_list_free(&process_list);
    run_close(first);
    json_decref(repetition.places);
    bool failed = json_array_size(repetition.gaps) > 0 && repetition.verdict < VERDICT_INCOMPLETE;
    *verdict = failed ? VERDICT_INCOMPLETE : repetition.verdict;
    json_t *document = json_object();
    field_set_text(document, "verdict", compare_verdict_name(*verdict));
    field_set_integer(document, "runs", count);
    field_set_integer(document, "compared", repetition.compared);
    field_set_integer(document, "uncompared_tensors", repetition.uncompared);
    field_set(document, "ops", repetition.ops);
    field_set(document, "incomplete", repetition.gaps);
    field_set(document, "caveats", repetition.caveats);
    field_set(document, "next", repetition.next);
    if (!ok) {
        json_decref(document);
        return NULL;
    }
    return document;
}
