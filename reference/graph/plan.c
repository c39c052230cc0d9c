#include "reference/graph/plan.h"

#include <float.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEW_OPERANDS = 16 };

void plan_unsupported(struct plan *plan, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plan->reason, plan->reason_size, format, arguments);
    va_end(arguments);
    longjmp(plan->on_unsupported, 1);
}

void plan_unsupported_shapes(struct plan *plan) {
    plan_unsupported(plan, "its shapes do not fit together as the reference expects");
}

void plan_unsupported_complex(struct plan *plan) {
    plan_unsupported(plan, "the reference lacks this op for complex numbers");
}

void plan_unsupported_rounding(struct plan *plan) {
    plan_unsupported(plan, "its rounding to integers has no one right answer");
}

void *plan_allocate(struct plan *plan, int64_t count, size_t size) {
    void *memory = count < 0 ? NULL : calloc(count + 1, size);
    if (!memory) {
        plan_unsupported(plan, "the reference has too little memory for it");
    }
    *APPEND(plan->state.memory) = memory;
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

const char *plan_part_name(struct plan *plan, const char *whole, const char *part) {
    return plan_text(plan, "%s.%s()", whole, part);
}

const char *plan_next_word(struct plan *plan, const char **list, const char *separator) {
    if (!*list || !**list) {
        return NULL;
    }
    int length = (int)strcspn(*list, separator);
    const char *word = plan_text(plan, "%.*s", length, *list);
    *list += length;
    if (**list) {
        (*list)++;
    }
    return word;
}

/* The unit is 2^-digits. The floor is the smallest normal number for the types that kernels flush
 * to zero, and half the smallest subnormal for the others. */
struct precision plan_dtype_precision(enum dtype dtype) {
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

double plan_largest_sum(const struct plan_state *state) {
    return state->working == DTYPE_FLOAT64 ? DBL_MAX : FLT_MAX;
}

bool plan_dtype_is_inexact(enum dtype dtype) {
    return dtype_kind(dtype) == KIND_FLOAT || dtype_kind(dtype) == KIND_COMPLEX;
}

/* DTYPE_UNKNOWN unless the operand is floating-point, and its values count. */
static enum dtype float_type(const struct operand *operand) {
    enum dtype dtype = operand->tensor.dtype;
    bool counts = !op_input_is_unread(operand) && !op_operand_is_part(operand) &&
                  plan_dtype_is_inexact(dtype);
    return counts ? dtype_component(dtype) : DTYPE_UNKNOWN;
}

static enum dtype wider(enum dtype a, enum dtype b) {
    if (a == DTYPE_UNKNOWN || b == DTYPE_UNKNOWN || a == b) {
        return a == DTYPE_UNKNOWN ? b : a;
    }
    if (dtype_size(a) == dtype_size(b)) {
        return DTYPE_FLOAT32;
    }
    return dtype_size(a) > dtype_size(b) ? a : b;
}

static enum dtype narrower(enum dtype a, enum dtype b) {
    if (a == DTYPE_UNKNOWN || b == DTYPE_UNKNOWN) {
        return a == DTYPE_UNKNOWN ? b : a;
    }
    return plan_dtype_precision(a).unit > plan_dtype_precision(b).unit ? a : b;
}

/* A tensor without dims decides the type only where no other can. */
static enum dtype combine_input_types(const struct plan *plan,
                                      enum dtype (*combine)(enum dtype, enum dtype)) {
    enum dtype with_dims = DTYPE_UNKNOWN;
    enum dtype without_dims = DTYPE_UNKNOWN;
    for (int64_t i = 0; i < plan->call->input_count; i++) {
        const struct operand *input = &plan->call->inputs[i];
        if (input->tensor.ndim > 0) {
            with_dims = combine(with_dims, float_type(input));
        } else {
            without_dims = combine(without_dims, float_type(input));
        }
    }
    return with_dims == DTYPE_UNKNOWN ? without_dims : with_dims;
}

enum dtype plan_promoted_type(const struct plan *plan) { return combine_input_types(plan, wider); }

/* By the names of their parts. Packed weights may be all that is quantized. */
static enum operands_kind kind_of(const struct operand *operands, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const char *name = operands[i].name;
        if (strstr(name, ".values()")) {
            return OPERANDS_SPARSE;
        }
        if (strstr(name, ".int_repr()") || strstr(name, ".weight()")) {
            return OPERANDS_QUANTIZED;
        }
    }
    return OPERANDS_DENSE;
}

void plan_state_start(struct plan *plan) {
    enum dtype narrowest = combine_input_types(plan, narrower);
    for (int64_t i = 0; i < plan->call->output_count; i++) {
        narrowest = narrower(narrowest, float_type(&plan->call->outputs[i]));
    }
    enum dtype working = narrowest == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    plan->state = (struct plan_state){.narrowest = narrowest == DTYPE_UNKNOWN ? working : narrowest,
                                      .working = working,
                                      .step_type = working,
                                      .operand_type = DTYPE_UNKNOWN,
                                      .library_slack = SLACK_LIBRARY};
    plan->state.operands = kind_of(plan->call->inputs, plan->call->input_count);
    if (plan->state.operands == OPERANDS_DENSE) {
        plan->state.operands = kind_of(plan->call->outputs, plan->call->output_count);
    }
    plan->state.stated = plan_allocate(plan, plan->call->output_count, sizeof(struct node *));
}

void plan_state_free(struct plan *plan) {
    struct plan_state *state = &plan->state;
    for (int64_t i = 0; i < state->memory.count; i++) {
        free(state->memory.items[i]);
    }
    free(state->memory.items);
    free(state->stages.items);
    free(state->expectations.items);
    *state = (struct plan_state){0};
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const struct operand *const *)a)->name,
                  (*(const struct operand *const *)b)->name);
}

static int64_t find_in_index(struct plan *plan, struct name_index *index,
                             const struct operand *operands, int64_t count, const char *name) {
    size_t size = sizeof(const struct operand *);
    if (!index->sorted) {
        index->sorted = plan_allocate(plan, count, size);
        for (int64_t i = 0; i < count; i++) {
            index->sorted[i] = &operands[i];
        }
        qsort(index->sorted, count, size, compare_names);
    }
    const struct operand *wanted = &(struct operand){.name = name};
    const struct operand **found = bsearch(&wanted, index->sorted, count, size, compare_names);
    return found ? *found - operands : -1;
}

/* Whether `own` is this name, or an item of the list of this name. */
static bool is_named(const char *own, const char *name) {
    size_t length = strlen(name);
    return strncmp(own, name, length) == 0 && (own[length] == '\0' || own[length] == '[');
}

static int64_t find_operand(struct plan *plan, struct name_index *index,
                            const struct operand *operands, int64_t count, const char *name) {
    if (count > FEW_OPERANDS && !plan->lists) {
        return find_in_index(plan, index, operands, count, name);
    }
    for (int64_t i = 0; i < count; i++) {
        const char *own = operands[i].name;
        if (plan->lists ? is_named(own, name) : strcmp(own, name) == 0) {
            return i;
        }
    }
    return -1;
}

static int64_t find_output(struct plan *plan, const char *name) {
    const struct call *call = plan->call;
    return find_operand(plan, &plan->state.output_index, call->outputs, call->output_count, name);
}

/* "input[1]" for the second of `names`. Any other name stays. */
static const char *numbered_name(struct plan *plan, const char *names, const char *list,
                                 const char *name) {
    for (int number = 0; names && *names; number++) {
        size_t length = strcspn(names, " ");
        if (strncmp(names, name, length) == 0 && !name[length]) {
            return plan_text(plan, "%s[%d]", list, number);
        }
        names += length + strspn(names + length, " ");
    }
    return name;
}

const struct tensor *plan_find_input(struct plan *plan, const char *name) {
    name = numbered_name(plan, plan->state.input_names, "input", name);
    int64_t found = find_operand(plan, &plan->state.input_index, plan->call->inputs,
                                 plan->call->input_count, name);
    if (found < 0) {
        return NULL;
    }
    if (!plan->state.is_peeking) {
        plan->input_read[found] = true;
    }
    return &plan->call->inputs[found].tensor;
}

static int64_t find_list_result(struct plan *plan) {
    for (const char *const *name = plan->lists->result_names; *name; name++) {
        int64_t found = find_output(plan, *name);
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

const struct operand *plan_find_output(struct plan *plan, const char *name) {
    const struct call *call = plan->call;
    name = numbered_name(plan, plan->state.output_names, "output", name);
    int64_t found = find_output(plan, name);
    if (found < 0 && strcmp(name, "result") == 0) {
        found = find_output(plan, "result0");
    }
    if (found < 0 && strncmp(name, "result", strlen("result")) == 0 && !strchr(name, '.')) {
        found = find_result(plan, strtoll(name + strlen("result"), NULL, 10));
    }
    return found < 0 ? NULL : &call->outputs[found];
}

const struct tensor *plan_need_input(struct plan *plan, const char *name) {
    const struct tensor *tensor = plan_find_input(plan, name);
    if (!tensor) {
        plan_unsupported(plan, "the reference needs its input '%s'", name);
    }
    return tensor;
}

const struct tensor *plan_need_output(struct plan *plan, const char *name) {
    const struct operand *output = plan_find_output(plan, name);
    if (!output) {
        plan_unsupported(plan, "the reference needs its output '%s'", name);
    }
    return &output->tensor;
}

json_t *plan_find_attr(struct plan *plan, const char *name) {
    json_t *attr = json_object_get(plan->attrs, name);
    if (!plan->state.is_peeking) {
        json_object_del(plan->unread_attrs, name);
    }
    return json_is_null(attr) ? NULL : attr;
}

static void mark_named(const struct operand *operands, int64_t count, const char *name,
                       bool *marks) {
    for (int64_t i = 0; i < count; i++) {
        if (is_named(operands[i].name, name)) {
            marks[i] = true;
        }
    }
}

void plan_ignore(struct plan *plan, const char *name) {
    const struct call *call = plan->call;
    plan_find_attr(plan, name);
    mark_named(call->inputs, call->input_count,
               numbered_name(plan, plan->state.input_names, "input", name), plan->input_read);
    mark_named(call->outputs, call->output_count,
               numbered_name(plan, plan->state.output_names, "output", name), plan->output_known);
}
