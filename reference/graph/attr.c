#include "reference/graph/attr.h"

#include <stdlib.h>

bool attr_parse_number(const json_t *json, double *number) {
    const char *text = json_string_value(json);
    if (text) {
        bool is_named =
            strcmp(text, "nan") == 0 || strcmp(text, "inf") == 0 || strcmp(text, "-inf") == 0;
        *number = is_named ? strtod(text, NULL) : 0;
        return is_named;
    }
    *number = json_is_boolean(json) ? json_is_true(json) : json_number_value(json);
    return json_is_boolean(json) || json_is_number(json);
}

static int64_t integer_from_json(struct plan *plan, const char *name, const json_t *json) {
    if (!json_is_integer(json) && !json_is_boolean(json)) {
        plan_unsupported(plan, "the reference needs an integer for its argument '%s'", name);
    }
    return json_is_boolean(json) ? json_is_true(json) : json_integer_value(json);
}

int64_t attr_need_integer(struct plan *plan, const char *name) {
    return integer_from_json(plan, name, plan_find_attr(plan, name));
}

int64_t attr_integer(struct plan *plan, const char *name, int64_t absent) {
    return plan_find_attr(plan, name) ? attr_need_integer(plan, name) : absent;
}

double attr_number(struct plan *plan, const char *name, double absent) {
    const json_t *attr = plan_find_attr(plan, name);
    if (attr && !attr_parse_number(attr, &absent)) {
        plan_unsupported(plan, "the reference needs a real number for its argument '%s'", name);
    }
    return absent;
}

const char *attr_text(struct plan *plan, const char *name, const char *absent) {
    const json_t *attr = plan_find_attr(plan, name);
    if (attr && !json_is_string(attr)) {
        plan_unsupported(plan, "the reference needs a name for its argument '%s'", name);
    }
    return attr ? json_string_value(attr) : absent;
}

int64_t attr_length(struct plan *plan, const char *name) {
    const json_t *attr = plan_find_attr(plan, name);
    if (json_is_array(attr)) {
        return (int64_t)json_array_size(attr);
    }
    return attr ? 1 : 0;
}

int64_t attr_item(struct plan *plan, const char *name, int64_t index, int64_t absent) {
    const json_t *attr = plan_find_attr(plan, name);
    int64_t length = attr_length(plan, name);
    if (length == 0) {
        return absent;
    }
    if (json_is_array(attr)) {
        attr = json_array_get(attr, length == 1 ? 0 : index);
    }
    return integer_from_json(plan, name, attr);
}
