#include "reference/ops/forms.h"

#include "reference/ops/common.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(DTYPE_UNKNOWN < 32, "a dtype_set has a bit for each dtype");

enum { LARGEST_ATTR_SIZE = 1 << 30 };

const struct tensor *forms_find_input(struct plan *plan, const char *name) {
    const struct tensor *input = plan_find_input(plan, name);
    return input ? input : plan_find_input(plan, plan_text(plan, UNREAD_PREFIX "%s", name));
}

struct shape forms_input_shape(struct plan *plan, const char *names) {
    const char *rest = names;
    for (const char *name; (name = plan_next_word(plan, &rest, "|"));) {
        const struct tensor *input = forms_find_input(plan, name);
        if (input) {
            return shape_of(plan, input);
        }
    }
    plan_unsupported(plan, "the reference needs its argument '%.*s'", (int)strcspn(names, "|"),
                     names);
}

int64_t *forms_size_along(struct plan *plan, struct shape *shape, int64_t dim) {
    if (shape->ndim == 0) {
        plan_unsupported_shapes(plan);
    }
    return &shape->sizes[shape_wrap_dim(plan, shape->ndim, dim)];
}

bool forms_is_operand(const struct plan *plan, const struct operand *input) {
    if (op_input_is_unread(input) || op_operand_is_part(input)) {
        return false;
    }
    return !plan->lists || strcmp(input->name, plan->lists->scalars_input) != 0;
}

dtype_set forms_attr_dtypes(struct plan *plan, const char *name) {
    enum dtype dtype = dtype_from_name(json_string_value(json_object_get(plan->attrs, name)));
    return dtype == DTYPE_UNKNOWN ? UNKNOWN_DTYPES : DTYPE_BIT(dtype);
}

dtype_set forms_components(dtype_set dtypes) {
    dtype_set components = 0;
    for (enum dtype dtype = 0; dtype < DTYPE_UNKNOWN; dtype++) {
        if (dtypes & DTYPE_BIT(dtype)) {
            components |= DTYPE_BIT(dtype_component(dtype));
        }
    }
    return components;
}

struct shape forms_reduce(struct plan *plan, struct shape shape, unsigned dims, bool keeps_dims) {
    struct shape reduced = {0};
    for (int dim = 0; dim < shape.ndim; dim++) {
        bool is_reduced = dims >> dim & 1;
        if (!is_reduced) {
            shape_add(plan, &reduced, shape.sizes[dim]);
        } else if (keeps_dims) {
            shape_add(plan, &reduced, 1);
        }
    }
    return reduced;
}

struct shape forms_squeeze(struct plan *plan, struct shape shape, unsigned dims) {
    for (int dim = 0; dim < shape.ndim; dim++) {
        if (shape.sizes[dim] != 1) {
            dims &= ~(1U << dim);
        }
    }
    return forms_reduce(plan, shape, dims, false);
}

struct shape forms_unsqueeze(struct plan *plan, struct shape shape, int64_t dim) {
    int added = shape_wrap_dim(plan, shape.ndim + 1, dim);
    shape_add(plan, &shape, 1);
    for (int i = shape.ndim - 1; i > added; i--) {
        shape.sizes[i] = shape.sizes[i - 1];
    }
    shape.sizes[added] = 1;
    return shape;
}

struct shape forms_expand(struct plan *plan, struct shape own, struct shape wanted) {
    for (int dim = 1; dim <= own.ndim; dim++) {
        int64_t *size = forms_size_along(plan, &wanted, -dim);
        if (*size == -1) {
            *size = own.sizes[own.ndim - dim];
        }
    }
    return wanted;
}

int64_t forms_window_count(struct plan *plan, int64_t size, int64_t span, int64_t stride,
                           bool ceils) {
    if (stride < 1) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    double steps = (double)(size - span) / (double)stride;
    return (int64_t)(ceils ? ceil(steps) : floor(steps)) + 1;
}

int64_t forms_attr_size(struct plan *plan, const char *name, int64_t index, int64_t absent) {
    int64_t size = attr_item(plan, name, index, absent);
    if (size > LARGEST_ATTR_SIZE || size < -LARGEST_ATTR_SIZE) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    return size;
}

static const char *spell_sizes(struct plan *plan, const int64_t *sizes, int ndim) {
    const char *text = "";
    for (int dim = 0; dim < ndim; dim++) {
        text = plan_text(plan, "%s%s%" PRId64, text, dim ? ", " : "", sizes[dim]);
    }
    return text;
}

static const char *spell_dtypes(struct plan *plan, dtype_set dtypes) {
    const char *text = "";
    for (enum dtype dtype = 0; dtype < DTYPE_UNKNOWN; dtype++) {
        if (dtypes & DTYPE_BIT(dtype)) {
            text = plan_text(plan, "%s%s%s", text, *text ? " or " : "", dtype_name(dtype));
        }
    }
    return text;
}

void forms_note_mismatch(struct plan *plan, const char *output, const char *problem) {
    struct mismatch *mismatch = plan->mismatch;
    if (!mismatch->output[0]) {
        snprintf(mismatch->output, sizeof mismatch->output, "%s", output);
        snprintf(mismatch->problem, sizeof mismatch->problem, "%s", problem);
    }
}

static bool has_shape(const struct tensor *tensor, struct shape shape) {
    bool same = tensor->ndim == shape.ndim;
    for (int dim = 0; same && dim < shape.ndim; dim++) {
        same = tensor->shape[dim] == shape.sizes[dim];
    }
    return same;
}

/* The form of a tensor that was not copied, whole or in parts, may be that of a wrapper. */
static bool is_plain(const struct plan *plan, const struct tensor *tensor) {
    bool is_copied =
        tensor->data || tensor_count(tensor) == 0 || plan->state.operands != OPERANDS_DENSE;
    return tensor->dtype != DTYPE_UNKNOWN && is_copied;
}

void forms_expect(struct plan *plan, const char *output, struct shape shape, dtype_set dtypes) {
    const struct operand *found = plan_find_output(plan, output);
    if (!found) {
        if (plan->lists) {
            output = plan_text(plan, "%s[%" PRId64 "]", output, plan->list_index);
        }
        forms_note_mismatch(plan, output, "is missing");
        return;
    }
    const struct tensor *tensor = &found->tensor;
    if (!is_plain(plan, tensor)) {
        return;
    }
    const struct form_rules *rules = op_table_layer(plan->call->layer)->forms;
    bool is_given = rules->is_given && rules->is_given(found->name);
    if (shape.ndim >= 0 && !has_shape(tensor, shape)) {
        forms_note_mismatch(plan, found->name,
                            plan_text(plan, "has the shape [%s], but should have [%s]",
                                      spell_sizes(plan, tensor->shape, tensor->ndim),
                                      spell_sizes(plan, shape.sizes, shape.ndim)));
    } else if (!is_given && dtypes != UNKNOWN_DTYPES && !(dtypes & DTYPE_BIT(tensor->dtype))) {
        forms_note_mismatch(plan, found->name,
                            plan_text(plan, "is %s, but should be %s", dtype_name(tensor->dtype),
                                      spell_dtypes(plan, dtypes)));
    }
}

static struct shape scalar_shape(struct plan *plan) {
    (void)plan;
    return (struct shape){0};
}

static struct shape broadcast_shape(struct plan *plan) {
    struct shape shape = {0};
    for (int64_t i = 0; i < plan->call->input_count; i++) {
        const struct operand *input = &plan->call->inputs[i];
        if (forms_is_operand(plan, input)) {
            shape = shape_of_both(plan, shape, shape_of(plan, &input->tensor));
        }
    }
    return shape;
}

static dtype_set asked_dtypes(struct plan *plan) {
    return forms_attr_dtypes(plan, "dtype") | forms_attr_dtypes(plan, "out_dtype");
}

/* Where the inputs' types differ, kernels differ on which of them they return. */
static dtype_set inexact_input_dtypes(struct plan *plan) {
    dtype_set dtypes = UNKNOWN_DTYPES;
    for (int64_t i = 0; i < plan->call->input_count; i++) {
        const struct operand *input = &plan->call->inputs[i];
        if (plan_dtype_is_inexact(input->tensor.dtype)) {
            dtypes |= DTYPE_BIT(input->tensor.dtype);
        }
    }
    if (dtypes & DTYPE_BIT(DTYPE_FLOAT16) && dtypes & DTYPE_BIT(DTYPE_BFLOAT16)) {
        dtypes |= DTYPE_BIT(DTYPE_FLOAT32);
    }
    return dtypes;
}

/* What a narrow kernel keeps for its backward pass, it may keep in float32. */
static dtype_set statistic_dtypes(struct plan *plan) {
    dtype_set dtypes = inexact_input_dtypes(plan);
    if (dtypes & (DTYPE_BIT(DTYPE_FLOAT16) | DTYPE_BIT(DTYPE_BFLOAT16))) {
        dtypes |= DTYPE_BIT(DTYPE_FLOAT32);
    }
    return dtypes;
}

static const struct form_rule common_rules[] = {
    {"scalar", .shape = scalar_shape},         {"broadcast", .shape = broadcast_shape},
    {"asked", .dtypes = asked_dtypes},         {"inputs", .dtypes = inexact_input_dtypes},
    {"statistic", .dtypes = statistic_dtypes}, {NULL},
};

static const struct form_rule *find_in_table(const struct form_rule *table, const char *name) {
    for (const struct form_rule *rule = table; rule->name; rule++) {
        if (strcmp(rule->name, name) == 0) {
            return rule;
        }
    }
    return NULL;
}

static const struct form_rule *find_rule(const struct form_rules *rules, const char *name) {
    const struct form_rule *rule = find_in_table(common_rules, name);
    for (const struct form_rule *const *table = rules->tables; !rule && *table; table++) {
        rule = find_in_table(*table, name);
    }
    return rule;
}

static struct shape read_shape(struct plan *plan, const struct form_rules *rules,
                               const char *words) {
    struct shape shape = UNKNOWN_SHAPE;
    for (const char *word; shape.ndim < 0 && (word = plan_next_word(plan, &words, "|"));) {
        const struct form_rule *rule = find_rule(rules, word);
        const struct tensor *input = forms_find_input(plan, word);
        if (rule && rule->shape) {
            shape = rule->shape(plan);
        } else if (input) {
            shape = shape_of(plan, input);
        }
    }
    return shape;
}

static dtype_set read_dtypes(struct plan *plan, const struct form_rules *rules, const char *words) {
    dtype_set dtypes = UNKNOWN_DTYPES;
    for (const char *word; !dtypes && (word = plan_next_word(plan, &words, "|"));) {
        const struct form_rule *rule = find_rule(rules, word);
        const struct tensor *input = forms_find_input(plan, word);
        enum dtype dtype = input ? input->dtype : dtype_from_name(word);
        if (rule && rule->dtypes) {
            dtypes = rule->dtypes(plan);
        } else if (dtype != DTYPE_UNKNOWN) {
            dtypes = DTYPE_BIT(dtype);
        }
    }
    return dtypes;
}

/* An `output_mask` says which of the numbered results were asked for. */
static bool is_masked_out(const struct plan *plan, const char *output) {
    if (strncmp(output, "result", strlen("result")) != 0) {
        return false;
    }
    size_t number = strtoul(output + strlen("result"), NULL, 10);
    return json_is_false(json_array_get(json_object_get(plan->attrs, "output_mask"), number));
}

static struct shape stated_shape(struct plan *plan, const char *output) {
    const struct operand *found = plan_find_output(plan, output);
    const struct node *stated = found ? plan->state.stated[found - plan->call->outputs] : NULL;
    return stated ? stated->shape : UNKNOWN_SHAPE;
}

/* Returns whether the output's shape is left to the formula. */
static bool check_statement(struct plan *plan, const struct form_rules *rules, const char *text) {
    const char *output = rules->main_output;
    bool is_optional = false;
    text += strspn(text, " ");
    if (strchr(text, ':')) {
        const char *label = plan_next_word(plan, &text, ":");
        is_optional = strchr(label, '?') != NULL;
        output = plan_next_word(plan, &label, "?");
        text += strspn(text, " ");
    }
    if (is_masked_out(plan, output) || (is_optional && !plan_find_output(plan, output))) {
        return false;
    }
    const char *shape_words = plan_next_word(plan, &text, " ");
    const char *dtype_words = *text ? text : shape_words;
    const struct form_rule *rule = find_rule(rules, shape_words);
    if (rule && rule->expect) {
        rule->expect(plan);
        return false;
    }
    bool is_left = strcmp(shape_words, "formula") == 0;
    struct shape shape =
        is_left ? stated_shape(plan, output) : read_shape(plan, rules, shape_words);
    forms_expect(plan, output, shape, read_dtypes(plan, rules, dtype_words));
    return is_left;
}

/* The inputs that the row ignores are marked as read by now. */
static bool has_plain_inputs(const struct plan *plan) {
    for (int64_t i = 0; i < plan->call->input_count; i++) {
        const struct operand *input = &plan->call->inputs[i];
        if (!plan->input_read[i] && !op_input_is_unread(input) && !is_plain(plan, &input->tensor)) {
            return false;
        }
    }
    return true;
}

bool forms_check(struct plan *plan, const struct form_rules *rules, const char *forms) {
    if (!has_plain_inputs(plan)) {
        return false;
    }
    /* What only the forms have read, the formula may still not know. */
    plan->state.is_peeking = true;
    bool is_left_to_formula = false;
    while (*forms) {
        if (check_statement(plan, rules, plan_next_word(plan, &forms, ";"))) {
            is_left_to_formula = true;
        }
    }
    plan->state.is_peeking = false;
    return is_left_to_formula;
}
