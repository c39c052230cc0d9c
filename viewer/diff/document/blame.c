#include "viewer/diff/document/blame.h"

#include "viewer/diff/document/fields.h"
#include "viewer/util/text.h"
#include "viewer/verify/reference_blame.h"

static json_t *explain_side(const struct reference_blame *outcome,
                            const struct differing_element *element, int s) {
    bool known = outcome->blame != BLAME_UNKNOWN;
    return json_pack("{so so so sb}", "got", json_from_double(element->values[s]), "right",
                     known ? json_from_double(element->right[s]) : json_null(), "bound",
                     known ? json_from_double(element->bound[s]) : json_null(), "outside",
                     element->outside[s]);
}

static struct phrase explanation(const struct reference_blame *outcome) {
    if (outcome->blame == BLAME_UNKNOWN) {
        int s = outcome->checks[SIDE_A].reason[0] ? SIDE_A : SIDE_B;
        return phrase("%s (%s)", blame_sentence(outcome->blame), outcome->checks[s].reason);
    }
    return phrase("%s%s", blame_sentence(outcome->blame),
                  outcome->same_inputs ? "" : ", each on its own inputs");
}

json_t *blame_explain(const struct difference *difference) {
    struct reference_blame outcome;
    if (!reference_blame_find(difference->processes[SIDE_A]->store, difference->ops[SIDE_A],
                              difference->processes[SIDE_B]->store, difference->ops[SIDE_B],
                              &outcome)) {
        return json_null();
    }
    json_t *elements = json_array();
    for (const struct differing_element *element = outcome.elements;
         element < outcome.elements + outcome.count; element++) {
        json_array_append_new(elements,
                              json_pack("{so so so}", "element", json_from_text(element->element),
                                        "a", explain_side(&outcome, element, SIDE_A), "b",
                                        explain_side(&outcome, element, SIDE_B)));
    }
    json_t *reference = json_object();
    field_set_text(reference, "blame", blame_name(outcome.blame));
    field_set_text(reference, "explanation", explanation(&outcome).text);
    field_set_bool(reference, "same_inputs", outcome.same_inputs);
    field_set_integer(reference, "differing", outcome.differing);
    field_set_integer(reference, "total", outcome.total);
    field_set(reference, "elements", elements);
    return reference;
}
