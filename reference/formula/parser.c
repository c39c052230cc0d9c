#include "reference/formula/parser.h"

#include <ctype.h>
#include <stdlib.h>

struct parser {
    struct plan *plan;
    const char *at;
};

void bind(struct plan *plan, const char *name, struct node *node) {
    if (node) {
        struct binding *binding = plan_allocate(plan, 1, sizeof *binding);
        *binding = (struct binding){name, node, plan->draft.bindings};
        plan->draft.bindings = binding;
    }
}

static struct node *scalar_node(struct plan *plan, const char *name, const json_t *json) {
    if (json_is_object(json)) {
        return complex_node(plan, scalar_node(plan, name, json_object_get(json, "re")),
                            scalar_node(plan, name, json_object_get(json, "im")));
    }
    double number = 0;
    if (!number_from_json(json, &number)) {
        refuse(plan, "the reference needs a number for its argument '%s'", name);
    }
    if (!json_is_integer(json) && !json_is_boolean(json)) {
        return number_node(plan, number);
    }
    struct node *node = integer_node(plan, number);
    if (fabs(number) >= EXACT_INTEGERS && plan->draft.operand_type == DTYPE_UNKNOWN) {
        node->step.constant = undetermined();
    }
    return node;
}

static struct node *argument_node(struct plan *plan, const char *name) {
    const struct tensor *tensor = find_input(plan, name);
    if (tensor) {
        struct node *node = tensor_node(plan, name, tensor);
        if (plan->lists && strcmp(name, plan->lists->scalars_input) == 0) {
            return slice(plan, node, 0, plan->item, 1, 1);
        }
        return node;
    }
    const json_t *attr = find_attr(plan, name);
    if (json_is_array(attr) && plan->lists) {
        attr = json_array_get(attr, plan->item);
    }
    return attr ? scalar_node(plan, name, attr) : NULL;
}

static struct node *synonym_node(struct plan *plan, const char *name) {
    for (const char *const(*pair)[2] = plan->lists->synonyms; (*pair)[0]; pair++) {
        if (strcmp((*pair)[0], name) == 0) {
            struct node *node = argument_node(plan, (*pair)[1]);
            if (node) {
                return node;
            }
        }
    }
    return NULL;
}

struct node *lookup(struct plan *plan, const char *name) {
    for (const struct binding *known = plan->draft.bindings; known; known = known->earlier) {
        if (strcmp(known->name, name) == 0) {
            return known->node;
        }
    }
    struct node *node = argument_node(plan, name);
    if (!node && plan->lists) {
        node = synonym_node(plan, name);
    }
    if (node && plan->draft.operand_type != DTYPE_UNKNOWN) {
        node = convert(plan, FUNCTION_MAY_ROUND, node, plan->draft.operand_type);
    }
    bind(plan, name, node);
    return node;
}

struct node *need(struct plan *plan, const char *name) {
    struct node *node = lookup(plan, name);
    if (!node) {
        refuse(plan, "the reference needs its argument '%s'", name);
    }
    return node;
}

void expect(struct plan *plan, const char *output, struct node *node) {
    const struct operand *found = find_output(plan, output);
    if (found && tensor_count(&found->tensor) > 0) {
        int64_t position = found - plan->call->outputs;
        plan->output_known[position] = true;
        *APPEND(plan->draft.expectations) = (struct expectation){position, node};
    }
}

static bool accept(struct parser *parser, const char *token) {
    parser->at += strspn(parser->at, " ");
    bool found = strncmp(parser->at, token, strlen(token)) == 0;
    parser->at += found ? strlen(token) : 0;
    return found;
}

static _Noreturn void refuse_syntax(struct parser *parser) {
    refuse(parser->plan, "a bug in opsum, which cannot read its own formula at '%.20s'",
           parser->at);
}

/* NULL unless a name comes next. INF is a number. */
static const char *parse_name(struct parser *parser) {
    accept(parser, "");
    if (strncmp(parser->at, "INF", strlen("INF")) == 0) {
        return NULL;
    }
    int length = 0;
    while (isalpha(parser->at[length]) || parser->at[length] == '_' ||
           (length > 0 && isdigit(parser->at[length]))) {
        length++;
    }
    parser->at += length;
    return length ? plan_text(parser->plan, "%.*s", length, parser->at - length) : NULL;
}

static struct node *parse_number(struct parser *parser) {
    char *end = NULL;
    double number = strtod(parser->at, &end);
    if (end == parser->at) {
        refuse_syntax(parser);
    }
    bool is_integer = strspn(parser->at, "-0123456789") >= (size_t)(end - parser->at);
    parser->at = end;
    return is_integer ? integer_node(parser->plan, number) : number_node(parser->plan, number);
}

static struct node *parse_expression(struct parser *parser, int level);

static struct node *parse_call(struct parser *parser, const char *name) {
    struct node *arguments[4] = {NULL};
    int count = 0;
    do {
        arguments[count++] = parse_expression(parser, 0);
    } while (count < 4 && accept(parser, ","));
    if (!accept(parser, ")")) {
        refuse_syntax(parser);
    }
    return call_function(parser->plan, name, arguments, count);
}

/* x ? y ? 0. Names after the first that is present stay unread. */
static struct node *parse_alternatives(struct parser *parser, const char *name) {
    struct node *node = NULL;
    while (accept(parser, "?")) {
        node = node ? node : lookup(parser->plan, name);
        name = parse_name(parser);
        if (!name) {
            struct node *number = parse_number(parser);
            return node ? node : number;
        }
    }
    return node ? node : need(parser->plan, name);
}

static struct node *parse_operand(struct parser *parser) {
    if (accept(parser, "-")) {
        return call_function(parser->plan, "neg", (struct node *[4]){parse_operand(parser)}, 1);
    }
    if (accept(parser, "(")) {
        struct node *inner = parse_expression(parser, 0);
        if (!accept(parser, ")")) {
            refuse_syntax(parser);
        }
        return inner;
    }
    const char *name = parse_name(parser);
    if (!name) {
        return parse_number(parser);
    }
    return accept(parser, "(") ? parse_call(parser, name) : parse_alternatives(parser, name);
}

static const struct infix {
    const char *token, *function;
    int level;
} infixes[] = {{"<=", "le", 0}, {">=", "ge", 0}, {"==", "eq", 0},   {"!=", "ne", 0},
               {"<", "lt", 0},  {">", "gt", 0},  {"+", "add", 1},   {"-", "sub", 1},
               {"*", "mul", 2}, {"/", "div", 2}, {"@", "matmul", 2}};

static const struct infix *accept_infix(struct parser *parser, int level) {
    for (int64_t i = 0; i < COUNT_OF(infixes); i++) {
        if (infixes[i].level >= level && accept(parser, infixes[i].token)) {
            return &infixes[i];
        }
    }
    return NULL;
}

static struct node *parse_expression(struct parser *parser, int level) {
    struct node *left = parse_operand(parser);
    for (const struct infix *infix; (infix = accept_infix(parser, level));) {
        struct node *right = parse_expression(parser, infix->level + 1);
        left = call_function(parser->plan, infix->function, (struct node *[4]){left, right}, 2);
    }
    return left;
}

static struct node *parse_statement(struct parser *parser) {
    const char *start = parser->at;
    const char *name = parse_name(parser);
    if (name && accept(parser, ":=")) {
        if (find_output(parser->plan, name)) {
            expect(parser->plan, name, parse_expression(parser, 0));
        } else {
            parser->at += strcspn(parser->at, ";");
        }
        return NULL;
    }
    if (name && accept(parser, "= ")) {
        bind(parser->plan, name, parse_expression(parser, 0));
        return NULL;
    }
    parser->at = start;
    return parse_expression(parser, 0);
}

struct node *formula(struct plan *plan, const char *text) {
    struct parser parser = {plan, text};
    struct node *value = NULL;
    do {
        value = parse_statement(&parser);
    } while (accept(&parser, ";"));
    if (*parser.at) {
        refuse_syntax(&parser);
    }
    return value;
}

struct node *formula_with(struct plan *plan, const char *text, struct node *const arguments[4]) {
    static const char *const names[4] = {"a", "b", "c", "d"};
    const struct binding *outside = plan->draft.bindings;
    for (int i = 0; i < 4; i++) {
        bind(plan, names[i], arguments[i]);
    }
    struct node *value = formula(plan, text);
    plan->draft.bindings = outside;
    return value;
}

void set_frame(struct plan *plan, const struct node *frame, unsigned reduced) {
    plan->draft.frame = frame;
    plan->draft.reduced = reduced;
    double count = 1;
    for (int dim = 0; dim < frame->shape.ndim; dim++) {
        count *= reduced >> dim & 1 ? (double)frame->shape.sizes[dim] : 1;
    }
    bind(plan, "count", integer_node(plan, count));
}
