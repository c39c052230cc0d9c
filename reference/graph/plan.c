#include "reference/graph/plan.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void refuse(struct plan *plan, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plan->reason, plan->reason_size, format, arguments);
    va_end(arguments);
    longjmp(plan->refusal, 1);
}

void refuse_shapes(struct plan *plan) {
    refuse(plan, "its shapes do not fit together as the reference expects");
}

void refuse_complex(struct plan *plan) {
    refuse(plan, "the reference lacks this op for complex numbers");
}

void refuse_integer_rounding(struct plan *plan) {
    refuse(plan, "its rounding to integers has no one right answer");
}

void *plan_allocate(struct plan *plan, int64_t count, size_t size) {
    void *memory = count < 0 ? NULL : calloc(count + 1, size);
    if (!memory) {
        refuse(plan, "the reference has too little memory for it");
    }
    *APPEND(plan->draft.memory) = memory;
    return memory;
}

const char *plan_text(struct plan *plan, const char *format, ...) {
    enum { LONGEST = 128 };
    char *text = plan_allocate(plan, LONGEST, 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, LONGEST, format, arguments);
    va_end(arguments);
    return text;
}

struct precision precision_of(enum dtype dtype) {
    switch (dtype) {
    case DTYPE_FLOAT64: /* twice its unit, since the reference rounds as much as the kernel */
        return (struct precision){0x1p-52, 0x1p-1022};
    case DTYPE_FLOAT32:
        return (struct precision){0x1p-24, 0x1p-126};
    case DTYPE_BFLOAT16:
        return (struct precision){0x1p-8, 0x1p-126};
    case DTYPE_FLOAT16:
        return (struct precision){0x1p-11, 0x1p-25};
    default:
        return (struct precision){0x1p-3, 0x1p-10};
    }
}

bool is_inexact(enum dtype dtype) {
    return dtype_kind(dtype) == KIND_FLOAT || dtype_kind(dtype) == KIND_COMPLEX;
}

/* DTYPE_UNKNOWN unless the operand is floating-point and belongs to the current item. */
static enum dtype float_type(const struct plan *plan, const struct operand *operand) {
    const char *index = plan->lists ? strchr(operand->name, '[') : NULL;
    bool belongs = !index || strtoll(index + 1, NULL, 10) == plan->item;
    enum dtype dtype = operand->tensor.dtype;
    return belongs && is_inexact(dtype) ? dtype_component(dtype) : DTYPE_UNKNOWN;
}

static enum dtype wider(enum dtype a, enum dtype b) {
    if (a == DTYPE_UNKNOWN || b == DTYPE_UNKNOWN || a == b) {
        return a == DTYPE_UNKNOWN ? b : a;
    }
    return dtype_size(a) == dtype_size(b) ? DTYPE_FLOAT32 : dtype_size(a) > dtype_size(b) ? a : b;
}

static enum dtype narrower(enum dtype a, enum dtype b) {
    if (a == DTYPE_UNKNOWN || b == DTYPE_UNKNOWN) {
        return a == DTYPE_UNKNOWN ? b : a;
    }
    return precision_of(a).unit > precision_of(b).unit ? a : b;
}

/* A tensor without dims decides the type only where no other can. */
static enum dtype combine_input_types(const struct plan *plan,
                                      enum dtype (*combine)(enum dtype, enum dtype)) {
    enum dtype types[2] = {DTYPE_UNKNOWN, DTYPE_UNKNOWN};
    for (int64_t i = 0; i < plan->call->input_count; i++) {
        const struct operand *input = &plan->call->inputs[i];
        enum dtype *type = &types[input->tensor.ndim == 0];
        *type = combine(*type, float_type(plan, input));
    }
    return types[types[0] == DTYPE_UNKNOWN];
}

enum dtype promoted_type(const struct plan *plan) { return combine_input_types(plan, wider); }

void draft_start(struct plan *plan) {
    enum dtype narrowest = combine_input_types(plan, narrower);
    for (int64_t i = 0; i < plan->call->output_count; i++) {
        narrowest = narrower(narrowest, float_type(plan, &plan->call->outputs[i]));
    }
    enum dtype working = narrowest == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    plan->draft = (struct draft){.narrowest = narrowest == DTYPE_UNKNOWN ? working : narrowest,
                                 .working = working,
                                 .step_type = working,
                                 .operand_type = DTYPE_UNKNOWN,
                                 .library_slack = SLACK_LIBRARY};
}

void draft_free(struct plan *plan) {
    struct draft *draft = &plan->draft;
    for (int64_t i = 0; i < draft->memory.count; i++) {
        free(draft->memory.items[i]);
    }
    free(draft->memory.items);
    free(draft->stages.items);
    free(draft->expectations.items);
    *draft = (struct draft){0};
}

static int64_t find_exactly(const struct operand *operands, int64_t count, const char *name) {
    for (int64_t i = 0; i < count; i++) {
        if (strcmp(operands[i].name, name) == 0) {
            return i;
        }
    }
    return -1;
}

static int64_t find_operand(struct plan *plan, const struct operand *operands, int64_t count,
                            const char *name) {
    int64_t found = find_exactly(operands, count, name);
    if (found >= 0 || !plan->lists) {
        return found;
    }
    return find_exactly(operands, count, plan_text(plan, "%s[%" PRId64 "]", name, plan->item));
}

const struct tensor *find_input(struct plan *plan, const char *name) {
    int64_t found = find_operand(plan, plan->call->inputs, plan->call->input_count, name);
    if (found < 0) {
        return NULL;
    }
    plan->input_read[found] = true;
    return &plan->call->inputs[found].tensor;
}

static int64_t find_list_result(struct plan *plan) {
    const struct call *call = plan->call;
    for (const char *const *name = plan->lists->result_names; *name; name++) {
        int64_t found = find_operand(plan, call->outputs, call->output_count, *name);
        if (found >= 0) {
            return found;
        }
    }
    return -1;
}

static int64_t find_result(struct plan *plan, int64_t position) {
    const struct call *call = plan->call;
    if (plan->lists) {
        return find_list_result(plan);
    }
    if (position >= call->output_count) {
        return -1;
    }
    /* Results that are numbered may have gaps, so that their positions mean nothing. */
    const char *name = call->outputs[0].name;
    bool numbered = strncmp(name, "result", strlen("result")) == 0 && strcmp(name, "result") != 0;
    return numbered ? -1 : position;
}

const struct operand *find_output(struct plan *plan, const char *name) {
    const struct call *call = plan->call;
    int64_t found = find_operand(plan, call->outputs, call->output_count, name);
    if (found < 0 && strcmp(name, "result") == 0) {
        found = find_exactly(call->outputs, call->output_count, "result0");
    }
    if (found < 0 && strncmp(name, "result", strlen("result")) == 0) {
        found = find_result(plan, strtoll(name + strlen("result"), NULL, 10));
    }
    return found < 0 ? NULL : &call->outputs[found];
}

const struct tensor *need_input(struct plan *plan, const char *name) {
    const struct tensor *tensor = find_input(plan, name);
    if (!tensor) {
        refuse(plan, "the reference needs its input '%s'", name);
    }
    return tensor;
}

const struct tensor *need_output(struct plan *plan, const char *name) {
    const struct operand *output = find_output(plan, name);
    if (!output) {
        refuse(plan, "the reference needs its output '%s'", name);
    }
    return &output->tensor;
}

json_t *find_attr(struct plan *plan, const char *name) {
    json_t *attr = json_object_get(plan->attrs, name);
    json_object_del(plan->unread_attrs, name);
    return json_is_null(attr) ? NULL : attr;
}

bool number_from_json(const json_t *json, double *number) {
    const char *text = json_string_value(json);
    if (text) {
        *number = strcmp(text, "nan") == 0 ? NAN : text[0] == '-' ? -INFINITY : INFINITY;
        return isnan(*number) || strcmp(text + (text[0] == '-'), "inf") == 0;
    }
    *number = json_is_boolean(json) ? json_is_true(json) : json_number_value(json);
    return json_is_boolean(json) || json_is_number(json);
}

static int64_t integer_from_json(struct plan *plan, const char *name, const json_t *json) {
    if (!json_is_integer(json) && !json_is_boolean(json)) {
        refuse(plan, "the reference needs an integer for its argument '%s'", name);
    }
    return json_is_boolean(json) ? json_is_true(json) : json_integer_value(json);
}

int64_t need_integer(struct plan *plan, const char *name) {
    return integer_from_json(plan, name, find_attr(plan, name));
}

int64_t attr_integer(struct plan *plan, const char *name, int64_t absent) {
    return find_attr(plan, name) ? need_integer(plan, name) : absent;
}

double attr_number(struct plan *plan, const char *name, double absent) {
    const json_t *attr = find_attr(plan, name);
    if (attr && !number_from_json(attr, &absent)) {
        refuse(plan, "the reference needs a real number for its argument '%s'", name);
    }
    return absent;
}

const char *attr_text(struct plan *plan, const char *name, const char *absent) {
    const json_t *attr = find_attr(plan, name);
    if (attr && !json_is_string(attr)) {
        refuse(plan, "the reference needs a name for its argument '%s'", name);
    }
    return attr ? json_string_value(attr) : absent;
}

int64_t attr_length(struct plan *plan, const char *name) {
    const json_t *attr = find_attr(plan, name);
    return json_is_array(attr) ? (int64_t)json_array_size(attr) : attr != NULL;
}

int64_t attr_item(struct plan *plan, const char *name, int64_t index, int64_t absent) {
    const json_t *attr = find_attr(plan, name);
    int64_t length = attr_length(plan, name);
    if (length == 0) {
        return absent;
    }
    return integer_from_json(
        plan, name, json_is_array(attr) ? json_array_get(attr, length == 1 ? 0 : index) : attr);
}

static void mark_named(const struct operand *operands, int64_t count, const char *name,
                       bool *marks) {
    size_t length = strlen(name);
    for (int64_t i = 0; i < count; i++) {
        const char *own = operands[i].name;
        marks[i] |= strncmp(own, name, length) == 0 && (own[length] == '\0' || own[length] == '[');
    }
}

void ignore(struct plan *plan, const char *name) {
    const struct call *call = plan->call;
    find_attr(plan, name);
    mark_named(call->inputs, call->input_count, name, plan->input_read);
    mark_named(call->outputs, call->output_count, name, plan->output_known);
}
