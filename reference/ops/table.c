#include "reference/ops/table.h"

/* Each is defined in reference/ops/NAME/layer.c. */
#define OP_LAYERS(X) X(torch) X(onednn) X(paddle) X(onnxruntime) X(tensorflow)

#define X(name) extern const struct op_layer name##_op_layer;
OP_LAYERS(X)
#undef X

const struct op_layer *const op_table_layers[] = {
#define X(name) &name##_op_layer,
    OP_LAYERS(X)
#undef X
        NULL};

/* They say where a result goes or how it is stored, which the output itself shows. */
static const char *const storage_attrs = "dtype layout device pin_memory memory_format "
                                         "non_blocking keepdim output_mask out_dtype";

const struct op_layer *op_table_layer(enum layer layer) {
    for (const struct op_layer *const *each = op_table_layers; *each; each++) {
        if ((*each)->layer == layer) {
            return *each;
        }
    }
    return NULL;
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

/* The attr of the first condition that does not hold, or NULL. */
static const char *unmet_condition(struct plan *plan, const char *conditions) {
    for (const char *values; (values = plan_next_word(plan, &conditions, " "));) {
        const char *name = plan_next_word(plan, &values, "=");
        if (!has_word(values, spell_attr(plan, name), '|')) {
            return name;
        }
    }
    return NULL;
}

static void mark_conditions_read(struct plan *plan, const char *conditions) {
    for (const char *condition; (condition = plan_next_word(plan, &conditions, " "));) {
        plan_find_attr(plan, plan_next_word(plan, &condition, "="));
    }
}

static void ignore_all(struct plan *plan, const char *names) {
    for (const char *name; (name = plan_next_word(plan, &names, " "));) {
        plan_ignore(plan, name);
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

static bool has_empty_input(const struct call *call) {
    for (int64_t i = 0; i < call->input_count; i++) {
        if (tensor_count(&call->inputs[i].tensor) == 0) {
            return true;
        }
    }
    return false;
}

static struct node *evaluate_row(struct plan *plan, const struct op_row *row) {
    struct node *value = row->formula ? formula_evaluate(plan, row->formula) : NULL;
    return row->like ? op_table_evaluate(plan, LAYER_TORCH, row->like) : value;
}

struct node *op_table_evaluate(struct plan *plan, enum layer layer, const char *name) {
    for (const struct op_group *const *group = op_table_layer(layer)->groups; *group; group++) {
        for (const struct op_row *row = (*group)->rows; row < (*group)->rows + (*group)->count;
             row++) {
            if ((row->formula || row->like) && has_word(row->names, name, ' ')) {
                return evaluate_row(plan, row);
            }
        }
    }
    plan_unsupported(plan, "a bug in opsum, which has no formula for '%s'", name);
}

static void plan_values(struct plan *plan, const struct op_group *group, const struct op_row *row) {
    if (group->start) {
        group->start(plan);
    }
    if (row->prepare) {
        row->prepare(plan);
    }
    struct node *value = evaluate_row(plan, row);
    if (value && group->finish) {
        group->finish(plan, value);
    } else if (value) {
        formula_expect(plan, "result", value);
    }
}

static void plan_row(struct plan *plan, const struct op_group *group, const struct op_row *row) {
    const struct form_rules *rules = op_table_layer(plan->call->layer)->forms;
    plan->state.input_names = row->inputs ? row->inputs : group->inputs;
    plan->state.output_names = row->outputs ? row->outputs : group->outputs;
    ignore_all(plan, row->ignored);
    ignore_all(plan, storage_attrs);
    const char *forms = row->forms ? row->forms : group->forms;
    bool left_to_formula = rules && forms_check(plan, rules, forms);
    if (has_values(plan->call) || (left_to_formula && !has_empty_input(plan->call))) {
        plan_values(plan, group, row);
    } else {
        /* No argument can change the values of a result that has none. */
        json_object_clear(plan->unread_attrs);
        memset(plan->input_read, true, plan->call->input_count);
    }
    if (left_to_formula) {
        forms_check(plan, rules, forms);
    }
}

void op_table_plan(struct plan *plan) {
    const struct op_layer *layer = op_table_layer(plan->call->layer);
    if (!layer) {
        plan_unsupported(plan, "the reference lacks this op");
    }
    const char *name = layer->base_name ? layer->base_name(plan) : plan->call->name;
    const char *unmet = NULL;
    for (const struct op_group *const *group = layer->groups; *group; group++) {
        if ((*group)->operands != plan->state.operands) {
            continue;
        }
        for (int64_t i = 0; i < (*group)->count; i++) {
            const struct op_row *row = &(*group)->rows[i];
            if (!has_word(row->names, name, ' ')) {
                continue;
            }
            unmet = unmet_condition(plan, row->when);
            if (!unmet) {
                mark_conditions_read(plan, row->when);
                plan_row(plan, *group, row);
                return;
            }
        }
    }
    if (unmet) {
        plan_unsupported(plan, "the reference lacks this op with %s=%s", unmet,
                         spell_attr(plan, unmet));
    }
    static const char *const kinds[] = {"", " for sparse tensors", " for quantized tensors"};
    plan_unsupported(plan, "the reference lacks this op%s", kinds[plan->state.operands]);
}
