#include "viewer/util/check_json.h"

#include "core/memory.h"
#include "viewer/util/json.h"
#include "viewer/util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

char *check_json_element_name(const struct operand *output, int64_t scalar) {
    const struct tensor *tensor = &output->tensor;
    bool is_complex = dtype_kind(tensor->dtype) == KIND_COMPLEX;
    int64_t element = is_complex ? scalar / 2 : scalar;
    char indices[21 * TENSOR_MAX_DIMS + 2] = "";
    char *end = indices;
    for (int dim = 0; dim < tensor->ndim; dim++) {
        end += sprintf(end, "%c%" PRId64 "%s", dim ? ',' : '[',
                       element / tensor_stride(tensor, dim) % tensor->shape[dim],
                       dim + 1 == tensor->ndim ? "]" : "");
    }
    const char *part = "";
    if (is_complex) {
        part = scalar % 2 ? ".imag" : ".real";
    }
    return format_text("%s%s%s", output->name, indices, part);
}

static json_t *map_json(const struct error_map *map) {
    json_t *compared = json_array();
    json_t *outside = json_array();
    for (int cell = 0; cell < map->rows * map->columns; cell++) {
        json_array_append_new(compared, json_integer(map->compared[cell]));
        json_array_append_new(outside, json_integer(map->outside[cell]));
    }
    return json_pack("{si si so so}", "rows", map->rows, "columns", map->columns, "compared",
                     compared, "outside", outside);
}

static void add_worst(json_t *outcome, const struct call *call, const struct check *check) {
    const struct finding *worst = &check->worst;
    char *element = check->derived[0]
                        ? format_text("%s", check->derived)
                        : check_json_element_name(&call->outputs[worst->output], worst->scalar);
    json_object_set_new(outcome, "element", json_from_text(element));
    json_object_set_new(outcome, "got", json_from_double(worst->got));
    json_object_set_new(outcome, "expected", json_from_double(worst->right));
    json_object_set_new(outcome, "error", json_from_double(worst->error));
    json_object_set_new(outcome, "bound", json_from_double(worst->bound));
    if (check->verdict == CHECK_FAIL) {
        char *detail =
            format_text("%s is %.9g, but should be %.9g; %s of %s compared values are "
                        "outside their bounds",
                        element, worst->got, worst->right, count_text(check->outside).text,
                        count_text(check->compared).text);
        json_object_set_new(outcome, "detail", json_from_text(detail));
        json_object_set_new(outcome, "map", map_json(&check->map));
        free(detail);
    }
    free(element);
}

/* No element has a value to compare, so the fields about one say what a NaN would. */
static void add_mismatch(json_t *outcome, const struct mismatch *mismatch) {
    char *detail = format_text("%s %s", mismatch->output, mismatch->problem);
    json_object_set_new(outcome, "element", json_from_text(mismatch->output));
    json_object_set_new(outcome, "got", json_from_double(NAN));
    json_object_set_new(outcome, "expected", json_from_double(NAN));
    json_object_set_new(outcome, "error", json_from_double(INFINITY));
    json_object_set_new(outcome, "bound", json_from_double(0));
    json_object_set_new(outcome, "detail", json_from_text(detail));
    json_object_set_new(outcome, "map", map_json(&(struct error_map){0}));
    free(detail);
}

json_t *check_json_outcome(const struct call *call, const struct check *check) {
    json_t *outcome = json_pack("{ss}", "verdict", check_verdict_name(check->verdict));
    if (check->verdict == CHECK_UNSUPPORTED) {
        json_object_set_new(outcome, "detail", json_from_text(check->reason));
        return outcome;
    }
    if (check->mismatch.output[0]) {
        add_mismatch(outcome, &check->mismatch);
    } else if (check->compared > 0) {
        add_worst(outcome, call, check);
    }
    if (check->verdict == CHECK_PASS && check->left_out > 0) {
        json_object_set_new(outcome, "detail", json_from_text(check->reason));
    }
    json_object_set_new(outcome, "compared", json_integer(check->compared));
    json_object_set_new(outcome, "outside", json_integer(check->outside));
    json_object_set_new(outcome, "total", json_integer(check->total));
    return outcome;
}
