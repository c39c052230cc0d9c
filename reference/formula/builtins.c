/* The functions that formulas may call. */
#include "reference/formula/parser.h"

struct definition {
    const char *name, *text;
};

/* Their arguments are a, b, c and d. */
static const struct definition definitions[] = {
    {"gt", "b < a"},
    {"ge", "b <= a"},
    {"ne", "1 - (a == b)"},
    {"real", "a"},
    {"imag", "0"},
    {"conj", "a"},
    {"angle", "where(isnan(a), a, (a < 0) * 3.141592653589793)"},
    {"sign", "(a > 0) - (a < 0)"},
    {"sgn", "sign(a)"},
    {"square", "a * a"},
    {"rsqrt", "1 / sqrt(a)"},
    {"clamp", "min(max(a, b), c)"},
    {"mean", "sum(a) / count"},
    {"variance", "sum(square(abs(a - mean(a))))"},
    /* What rounds to 1 or to 0 may be approximated by a fixed number of decimal places. */
    {"cdf", "0.5 * within(1 + erf(a * 0.7071067811865476), 8 * (abs(a) < 28))"},
    {"pdf", "0.3989422804014327 * exp(-0.5 * a * a)"},
    {"sigmoid", "where(a < 0, exp(a) / (1 + exp(a)), 1 / (1 + exp(-a)))"},
    {"softplus", "max(a, 0) + log1p(exp(-abs(a)))"},
    {"gelu_tanh", "0.5 * a * (1 + tanh(0.7978845608028654 * (a + 0.044715 * a * a * a)))"},
    {"gelu_tanh_slope", "t = tanh(0.7978845608028654 * (a + 0.044715 * a * a * a)); "
                        "0.5 * (1 + t) + where(abs(a) > 30, 0, "
                        "0.5 * a * (1 - t * t) * 0.7978845608028654 * (1 + 0.134145 * a * a))"},
    {"silu_slope", "s = sigmoid(a); s * (1 + a * (1 - s))"},
    {"mish_slope", "t = tanh(softplus(a)); t + a * sigmoid(a) * (1 - t * t)"},
    /* A condition a on b. Vector and scalar loops send a NaN down different branches. */
    {"unless_nan", "where(isnan(b), within(0.5, 1e17), a)"},
    {"lerp", "within(a + c * (b - a), 2 * abs(b - a) + abs(b))"},
    {"xlogy", "where((a == 0) * (1 - isnan(b)), 0, a * log(b))"},
    {"remainder", "r = fmod(a, b); where((r != 0) * ((r < 0) != (b < 0)), r + b, r)"},
    {"floor_divide", "r = fmod(a, b); where(b == 0, a / b, "
                     "round((a - r) / b - (r != 0) * ((r < 0) != (b < 0))))"},
    /* Any shift gives the same softmax, so the shift has no error of its own. */
    {"shifted", "a - exact(amax(a))"},
    {"softmax", "e = exp(shifted(a)); narrow(e) / narrow(sum(e))"},
    {"log_softmax",
     "s = shifted(a); within(narrow(s) - narrow(log(narrow(sum(exp(s))))), amax(a))"},
    {"logsumexp", "m = exact(amax(a)); m = where(abs(m) == INF, 0, m); m + log(sum(exp(a - m)))"},
    /* Kernels fold the mean into a shift, which rounds as x and the mean do, not as x - mean. */
    {"centred", "within(a - b, 4 * (abs(a) + abs(b)))"},
    {"normalized", "within(centred(a, b) * c + d, 2 * d)"},
};

/* For arguments a + bi and c + di. What is not here acts on each part, or is refused. */
static const struct definition complex_definitions[] = {
    {"real", "a"},
    {"imag", "b"},
    {"conj", "complex(a, -b)"},
    {"abs", "hypot(a, b)"},
    {"angle", "atan2(b, a)"},
    {"sgn", "h = hypot(a, b); complex(where(h == 0, 0, a / h), where(h == 0, 0, b / h))"},
    {"isnan", "max(isnan(a), isnan(b))"},
    {"eq", "(a == c) * (b == d)"},
    {"mul", "complex(a * c - b * d, a * d + b * c)"},
    {"div", "h = c * c + d * d; complex((a * c + b * d) / h, (b * c - a * d) / h)"},
    {"exp", "complex(exp(a) * cos(b), exp(a) * sin(b))"},
    {"log", "complex(log(hypot(a, b)), atan2(b, a))"},
    {"sqrt", "r = sqrt(hypot(a, b)); t = atan2(b, a) / 2; complex(r * cos(t), r * sin(t))"},
    {"pow", "z = complex(a, b); w = complex(c, d); where(z == 0, w == 0, exp(w * log(z)))"},
    {"sin", "complex(sin(a) * cosh(b), cos(a) * sinh(b))"},
    {"cos", "complex(cos(a) * cosh(b), -sin(a) * sinh(b))"},
    {"sinh", "complex(sinh(a) * cos(b), cosh(a) * sin(b))"},
    {"cosh", "complex(cosh(a) * cos(b), sinh(a) * sin(b))"},
    {"tan", "z = complex(a, b); sin(z) / cos(z)"},
    {"tanh", "z = complex(a, b); sinh(z) / cosh(z)"},
    {"sigmoid", "1 / (1 + exp(-complex(a, b)))"},
};

static const struct primitive {
    const char *name;
    enum function function;
    int arguments;
} primitives[] = {
#define X(id, name, arguments, slack, integral, value) {name, FUNCTION_##id, arguments},
    PLAIN_FUNCTIONS(X) RULED_FUNCTIONS(X)
#undef X
};

static const struct {
    const char *name;
    enum reducer reducer;
} reducers[] = {{"sum", REDUCE_SUM},  {"prod", REDUCE_PRODUCT},  {"amax", REDUCE_MAX},
                {"amin", REDUCE_MIN}, {"argmax", REDUCE_ARGMAX}, {"argmin", REDUCE_ARGMIN}};

static const char *find_text(const struct definition *list, int64_t count, const char *name) {
    for (int64_t i = 0; i < count; i++) {
        if (strcmp(list[i].name, name) == 0) {
            return list[i].text;
        }
    }
    return NULL;
}

static struct node *part_of(struct plan *plan, struct node *x, bool imaginary) {
    if (!x || !x->imaginary) {
        return x && imaginary ? integer_node(plan, 0) : x;
    }
    return imaginary ? x->imaginary : x->real;
}

static bool is_complex(const struct node *x) { return x && x->imaginary; }

static struct node *call_primitive(struct plan *plan, enum function function,
                                   struct node *const x[4]) {
    bool by_parts = function == FUNCTION_ADD || function == FUNCTION_SUB ||
                    function == FUNCTION_NEG || function == FUNCTION_EXACT ||
                    function == FUNCTION_WHERE || function == FUNCTION_WITHIN;
    if (!by_parts || !(is_complex(x[0]) || is_complex(x[1]) || is_complex(x[2]))) {
        return apply(plan, function, x[0], x[1], x[2]);
    }
    struct node *parts[2];
    for (int i = 0; i < 2; i++) {
        parts[i] = apply(plan, function, function == FUNCTION_WHERE ? x[0] : part_of(plan, x[0], i),
                         function == FUNCTION_WITHIN ? x[1] : part_of(plan, x[1], i),
                         part_of(plan, x[2], i));
    }
    return complex_node(plan, parts[0], parts[1]);
}

static struct shape frame_shape(struct plan *plan) {
    if (!plan->draft.frame) {
        refuse(plan, "a bug in opsum, whose formula reduces over nothing");
    }
    return plan->draft.frame->shape;
}

static int reduced_dim(const struct plan *plan) {
    return plan->draft.reduced ? __builtin_ctz(plan->draft.reduced) : 0;
}

/* PyTorch wraps such a scalar into the tensor's type, so that 255 == -1 for uint8. */
static bool is_beyond_input_type(const struct plan *plan, const struct node *x) {
    enum dtype dtype = plan->call->input_count ? plan->call->inputs[0].tensor.dtype : DTYPE_BOOL;
    if (!x->integer || x->step.function != FUNCTION_CONSTANT || dtype == DTYPE_BOOL) {
        return false;
    }
    double span = power_of_two(8 * (int)dtype_size(dtype));
    double number = x->step.constant.number + (dtype_kind(dtype) == KIND_SIGNED ? span / 2 : 0);
    return number < 0 || number >= span;
}

/* The operand as a kernel compares it. In a narrow type, kernels differ in whether they narrow. */
static struct node *typed(struct plan *plan, struct node *x) {
    enum dtype type = plan->draft.operand_type;
    if (type == DTYPE_UNKNOWN && is_beyond_input_type(plan, x)) {
        refuse(plan, "its scalar does not fit its tensor's type, which leaves no one right answer");
    }
    if (type == DTYPE_UNKNOWN || is_complex(x)) {
        return x;
    }
    enum dtype wide = type == DTYPE_FLOAT64 ? type : DTYPE_FLOAT32;
    x = convert(plan, FUNCTION_ROUND_TO, apply(plan, FUNCTION_EXACT, x, NULL, NULL), wide);
    return convert(plan, FUNCTION_MAY_ROUND, x, type);
}

/* The functions that are about shapes, types or the frame. NULL for any other name. */
static struct node *call_structural(struct plan *plan, const char *name, struct node *const x[4]) {
    const struct draft *draft = &plan->draft;
    for (int64_t i = 0; i < COUNT_OF(reducers); i++) {
        if (strcmp(reducers[i].name, name) == 0) {
            return reduce(plan, x[0], frame_shape(plan), draft->reduced, reducers[i].reducer);
        }
    }
    if (strcmp(name, "total") == 0) {
        return spilled(plan, reduce(plan, x[0], frame_shape(plan), draft->shared, REDUCE_SUM));
    }
    if (strcmp(name, "cumsum") == 0 || strcmp(name, "cumprod") == 0) {
        return scan(plan, x[0], reduced_dim(plan), name[3] == 's' ? REDUCE_SUM : REDUCE_PRODUCT);
    }
    if (strcmp(name, "take") == 0 && x[1]) {
        return take(plan, x[0], x[1]);
    }
    if (strcmp(name, "matmul") == 0 && x[1]) {
        return matmul(plan, x[0], x[1]);
    }
    if (strcmp(name, "complex") == 0 && x[1]) {
        return complex_node(plan, x[0], x[1]);
    }
    if (strcmp(name, "transposed") == 0) {
        return transpose(plan, x[0], -1, -2);
    }
    if (strcmp(name, "column") == 0) {
        return unsqueeze(plan, x[0], -1);
    }
    if (strcmp(name, "spilled") == 0) {
        return spilled(plan, x[0]);
    }
    if (strcmp(name, "narrow") == 0) {
        return narrowed(plan, x[0]);
    }
    return strcmp(name, "typed") == 0 ? typed(plan, x[0]) : NULL;
}

struct node *call_function(struct plan *plan, const char *name, struct node *const arguments[4],
                           int count) {
    struct node *a = arguments[0];
    struct node *b = arguments[1];
    const char *text = is_complex(a) || is_complex(b)
                           ? find_text(complex_definitions, COUNT_OF(complex_definitions), name)
                           : NULL;
    if (text) {
        return EVALUATE(plan, text, part_of(plan, a, false), part_of(plan, a, true),
                        part_of(plan, b, false), part_of(plan, b, true));
    }
    for (int64_t i = 0; i < COUNT_OF(primitives); i++) {
        if (primitives[i].arguments == count && strcmp(primitives[i].name, name) == 0) {
            return call_primitive(plan, primitives[i].function, arguments);
        }
    }
    text = find_text(definitions, COUNT_OF(definitions), name);
    struct node *result =
        text ? formula_with(plan, text, arguments) : call_structural(plan, name, arguments);
    if (!result) {
        refuse(plan, "a bug in opsum, whose formula calls the unknown function '%s'", name);
    }
    return result;
}
