#include "viewer/verify/reference_blame.h"

#include "core/element.h"
#include "store/captures.h"
#include "viewer/util/check_json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *blame_name(enum blame blame) {
    static const char *const names[] = {"neither", "a", "b", "both", "unknown"};
    return names[blame];
}

const char *blame_sentence(enum blame blame) {
    static const char *const sentences[] = {
        "both runs are within rounding of the reference",
        "run A is outside the reference's bound, and run B is within it",
        "run B is outside the reference's bound, and run A is within it",
        "both runs are outside the reference's bound",
        "the reference cannot say which run is right"};
    return sentences[blame];
}

static bool same_shape(const struct tensor *a, const struct tensor *b) {
    return a->data && b->data && a->ndim == b->ndim &&
           (dtype_kind(a->dtype) == KIND_COMPLEX) == (dtype_kind(b->dtype) == KIND_COMPLEX) &&
           memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0;
}

/* The next input whose values the op read, or NULL. Traces of format 1 hold no others. */
static const struct tensor *next_input(const struct call *call, int64_t *position) {
    while (*position < call->input_count) {
        const struct operand *input = &call->inputs[(*position)++];
        if (!op_input_is_unread(input)) {
            return &input->tensor;
        }
    }
    return NULL;
}

static bool same_values(const struct tensor *x, const struct tensor *y) {
    return (!x->data && !y->data) || (x->dtype == y->dtype && same_shape(x, y) &&
                                      memcmp(x->data, y->data, tensor_bytes(x)) == 0);
}

static bool same_inputs(const struct call *a, const struct call *b) {
    int64_t in_a = 0;
    int64_t in_b = 0;
    for (;;) {
        const struct tensor *x = next_input(a, &in_a);
        const struct tensor *y = next_input(b, &in_b);
        if (!x || !y) {
            return !x && !y;
        }
        if (!same_values(x, y)) {
            return false;
        }
    }
}

/* The scalars that lie furthest apart, as probes for each run's check. */
struct largest_differences {
    struct finding probes[2][BLAME_ELEMENTS];
    double distances[BLAME_ELEMENTS];
    int count;
};

static void insert_if_among_largest(struct largest_differences *list,
                                    const struct finding pair[2]) {
    double distance = fabs(pair[0].got - pair[1].got);
    if (isnan(distance)) {
        distance = INFINITY;
    }
    int place = list->count;
    if (list->count < BLAME_ELEMENTS) {
        list->count++;
    }
    for (; place > 0 && list->distances[place - 1] < distance; place--) {
        if (place < BLAME_ELEMENTS) {
            list->distances[place] = list->distances[place - 1];
            list->probes[0][place] = list->probes[0][place - 1];
            list->probes[1][place] = list->probes[1][place - 1];
        }
    }
    if (place < BLAME_ELEMENTS) {
        list->distances[place] = distance;
        list->probes[0][place] = pair[0];
        list->probes[1][place] = pair[1];
    }
}

/* By their bits where the types agree, so that -0 and the largest integers count. */
static bool differs(const struct tensor *a, const struct tensor *b, int64_t scalar) {
    double x = element_load(a->dtype, a->data, scalar);
    double y = element_load(b->dtype, b->data, scalar);
    int64_t size = dtype_size(dtype_component(a->dtype));
    if (isnan(x) && isnan(y)) {
        return false;
    }
    return a->dtype != b->dtype ? x != y
                                : memcmp((const char *)a->data + scalar * size,
                                         (const char *)b->data + scalar * size, size) != 0;
}

static void compare_output(const struct call *const calls[2], int64_t in_a, int64_t in_b,
                           struct largest_differences *list, struct reference_blame *outcome) {
    const struct tensor *a = &calls[0]->outputs[in_a].tensor;
    const struct tensor *b = &calls[1]->outputs[in_b].tensor;
    int64_t scalars = tensor_count(a) * (dtype_kind(a->dtype) == KIND_COMPLEX ? 2 : 1);
    outcome->total += scalars;
    for (int64_t i = 0; i < scalars; i++) {
        if (differs(a, b, i)) {
            outcome->differing++;
            insert_if_among_largest(
                list, (struct finding[2]){
                          {in_a, i, element_load(a->dtype, a->data, i), NAN, NAN, NAN, false},
                          {in_b, i, element_load(b->dtype, b->data, i), NAN, NAN, NAN, false}});
        }
    }
}

/* The search starts where the output most likely is, which keeps long lists cheap. */
static int64_t find_output(const struct call *call, const char *name, int64_t likely) {
    for (int64_t i = 0; i < call->output_count; i++) {
        int64_t position = (likely + i) % call->output_count;
        if (strcmp(call->outputs[position].name, name) == 0) {
            return position;
        }
    }
    return -1;
}

static void compare_outputs(const struct call *const calls[2], struct largest_differences *list,
                            struct reference_blame *outcome) {
    for (int64_t i = 0; i < calls[0]->output_count; i++) {
        const struct operand *a = &calls[0]->outputs[i];
        int64_t k = find_output(calls[1], a->name, i);
        if (k >= 0 && same_shape(&a->tensor, &calls[1]->outputs[k].tensor)) {
            compare_output(calls, i, k, list, outcome);
        }
    }
}

/* The values that a pass left out may be those that differ. */
static bool is_decisive(const struct check *check) {
    return check->verdict == CHECK_FAIL || (check->verdict == CHECK_PASS && check->left_out == 0);
}

static enum blame blame_of(const struct check checks[2]) {
    if (!is_decisive(&checks[0]) || !is_decisive(&checks[1])) {
        return BLAME_UNKNOWN;
    }
    if (checks[0].verdict == CHECK_FAIL) {
        return checks[1].verdict == CHECK_FAIL ? BLAME_BOTH : BLAME_A;
    }
    return checks[1].verdict == CHECK_FAIL ? BLAME_B : BLAME_NEITHER;
}

static void assign_blame(struct capture *const captures[2], struct reference_blame *outcome) {
    const struct call *const calls[2] = {&captures[0]->call, &captures[1]->call};
    struct largest_differences list = {0};
    *outcome = (struct reference_blame){.same_inputs = same_inputs(calls[0], calls[1])};
    compare_outputs(calls, &list, outcome);
    for (int run = 0; run < 2; run++) {
        struct check_options options = {.every_element = true,
                                        .ran_on_gpu = captures[run]->ran_on_gpu,
                                        .probes = list.probes[run],
                                        .probe_count = list.count};
        check_call(calls[run], &options, &outcome->checks[run]);
    }
    outcome->blame = blame_of(outcome->checks);
    outcome->count = list.count;
    for (int i = 0; i < list.count; i++) {
        struct differing_element *element = &outcome->elements[i];
        char *name = check_json_element_name(&calls[0]->outputs[list.probes[0][i].output],
                                             list.probes[0][i].scalar);
        snprintf(element->element, sizeof element->element, "%s", name);
        free(name);
        for (int run = 0; run < 2; run++) {
            const struct finding *probe = &list.probes[run][i];
            bool known = outcome->blame != BLAME_UNKNOWN;
            element->values[run] = probe->got;
            element->right[run] = known ? probe->right : NAN;
            element->bound[run] = known ? probe->bound : NAN;
            element->outside[run] = known && probe->outside;
        }
    }
}

bool reference_blame_find(struct store *a, int64_t a_op_id, struct store *b, int64_t b_op_id,
                          struct reference_blame *outcome) {
    struct capture *captures[2] = {capture_read(a, a_op_id), NULL};
    captures[1] = captures[0] ? capture_read(b, b_op_id) : NULL;
    bool both_kept = captures[1] != NULL;
    if (both_kept) {
        assign_blame(captures, outcome);
    }
    capture_free(captures[0]);
    capture_free(captures[1]);
    return both_kept;
}
