#include "reference/ops/table.h"

#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define GROUPS(X) \
    X(arithmetic) \
    X(activation) \
    X(creation) \
    X(reduction) \
    X(loss) \
    X(matmul) \
    X(attention) \
    X(convolution) \
    X(pooling) \
    X(interpolation) \
    X(normalization) \
    X(indexing) \
    X(movement) \
    X(recurrent) \
    X(optimizer) \
    X(onednn) \
    X(paddle_element) \
    X(paddle_broadcast) \
    X(paddle_reduction) \
    X(paddle_movement) \
    X(paddle_layer)
// clang-format on

#define X(name) extern const struct op_group name##_ops;
GROUPS(X)
#undef X

const struct op_group *const op_groups[] = {
#define X(name) &name##_ops,
    GROUPS(X)
#undef X
        NULL};

/* They say where a result goes or how it is stored, which the output itself shows. */
static const char *const storage_attrs = "dtype layout device pin_memory memory_format "
                                         "non_blocking keepdim output_mask out_dtype";

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool ends_with(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) &&
           strcmp(strchr(text, '\0') - strlen(suffix), suffix) == 0;
}

/* The next of the words that `separator` divides, or NULL after the last. */
static const char *next_word(struct plan *plan, const char **list, const char *separator) {
    if (!*list || !**list) {
        return NULL;
    }
    int length = (int)strcspn(*list, separator);
    const char *word = plan_text(plan, "%.*s", length, *list);
    *list += length + ((*list)[length] != '\0');
    return word;
}

static bool has_word(const char *list, const char *word, char separator) {
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++) {
        if ((at == list || at[-1] == separator) && (!at[length] || at[length] == separator)) {
            return true;
        }
    }
    return false;
}

/* "aten::_foreach_add_" is "add". */
static const char *base_name(struct plan *plan) {
    const char *name = plan->call->name;
    if (plan->call->layer == LAYER_ONEDNN) {
        return name;
    }
    name += starts_with(name, "aten::") ? strlen("aten::") : 0;
    name += starts_with(name, "_foreach_") ? strlen("_foreach_") : 0;
    bool in_place = ends_with(name, "_") && !ends_with(name, "__");
    return plan_text(plan, "%.*s", (int)strlen(name) - in_place, name);
}

int64_t list_length(const struct call *call) {
    bool repeats = starts_with(call->name, "aten::_foreach_") ||
                   starts_with(call->name, "aten::_fused_adam") ||
                   starts_with(call->name, "aten::_fused_sgd");
    int64_t length = 0;
    for (int64_t i = 0; repeats && i < call->output_count; i++) {
        const char *index = strchr(call->outputs[i].name, '[');
        int64_t item = index ? strtoll(index + 1, NULL, 10) : 0;
        length = item >= length && item < call->output_count ? item + 1 : length;
    }
    return repeats ? length : -1;
}

static const char *spell_attr(struct plan *plan, const char *name) {
    const json_t *attr = json_object_get(plan->attrs, name);
    if (json_is_string(attr)) {
        return json_string_value(attr);
    }
    if (json_is_number(attr)) {
        return plan_text(plan, "%.17g", json_number_value(attr));
    }
    if (json_is_boolean(attr)) {
        return json_is_true(attr) ? "true" : "false";
    }
    return !attr || json_is_null(attr) ? "null" : "?";
}

/* NULL if all hold, and they then count as read; otherwise the attr of the first that does not. */
static const char *unmet_condition(struct plan *plan, const char *conditions) {
    for (int pass = 0; pass < 2; pass++) {
        const char *rest = conditions;
        for (const char *values; (values = next_word(plan, &rest, " "));) {
            const char *name = next_word(plan, &values, "=");
            if (pass == 1) {
                find_attr(plan, name);
            } else if (!has_word(values, spell_attr(plan, name), '|')) {
                return name;
            }
        }
    }
    return NULL;
}

static void ignore_all(struct plan *plan, const char *names) {
    for (const char *name; (name = next_word(plan, &names, " "));) {
        ignore(plan, name);
    }
}

static bool has_values(const struct call *call) {
    for (int64_t i = 0; i < call->output_count; i++) {
        if (tensor_count(&call->outputs[i].tensor) > 0) {
            return true;
        }
    }
    return false;
}

static void plan_row(struct plan *plan, const struct op_group *group, const struct op_row *row) {
    /* No argument can change a result that has no elements. */
    if (!has_values(plan->call)) {
        json_object_clear(plan->unread_attrs);
        memset(plan->input_read, true, plan->call->input_count);
        return;
    }
    if (group->start) {
        group->start(plan);
    }
    if (row->prepare) {
        row->prepare(plan);
    }
    struct node *value = row->formula ? formula(plan, row->formula) : NULL;
    if (value && group->finish) {
        group->finish(plan, value);
    } else if (value) {
        expect(plan, "result", value);
    }
    ignore_all(plan, row->ignored);
    ignore_all(plan, storage_attrs);
}

void plan_call(struct plan *plan) {
    const char *name = base_name(plan);
    const char *unmet = NULL;
    for (const struct op_group *const *group = op_groups; *group; group++) {
        for (int64_t i = 0; (*group)->layer == plan->call->layer && i < (*group)->count; i++) {
            const struct op_row *row = &(*group)->rows[i];
            if (has_word(row->names, name, ' ') && !(unmet = unmet_condition(plan, row->when))) {
                plan_row(plan, *group, row);
                return;
            }
        }
    }
    if (unmet) {
        refuse(plan, "the reference lacks this op with %s=%s", unmet, spell_attr(plan, unmet));
    }
    refuse(plan, "the reference lacks this op");
}
