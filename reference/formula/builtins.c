/* The functions that formulas may call. */
#include "reference/formula/parser.h"

/* Functions that are written in the language itself. Their arguments are a, b, c and d. */
static const struct definition {
    const char *name;
    int arguments;
    const char *text;
} definitions[] = {
    {"gt", 2, "b < a"},
    {"ge", 2, "b <= a"},
    {"ne", 2, "1 - (a == b)"},
    {"real", 1, "a"},
    {"imag", 1, "0"},
    {"conj", 1, "a"},
    {"angle", 1, "where(isnan(a), a, (a < 0) * 3.141592653589793)"},
    {"sign", 1, "(a > 0) - (a < 0)"},
    {"sgn", 1, "sign(a)"},
    {"square", 1, "a * a"},
    {"rsqrt", 1, "1 / sqrt(a)"},
    {"clamp", 3, "min(max(a, b), c)"},
    {"mean", 1, "sum(a) / count"},
    {"variance", 1, "sum(square(abs(a - mean(a))))"},
    /* What rounds to 1 or to 0 may be approximated by a fixed number of decimal places. */
    {"cdf", 1, "0.5 * within(1 + erf(a * 0.7071067811865476), 8 * (abs(a) < 28))"},
    {"pdf", 1, "0.3989422804014327 * exp(-0.5 * a * a)"},
    {"sigmoid", 1, "where(a < 0, exp(a) / (1 + exp(a)), 1 / (1 + exp(-a)))"},
    {"softplus", 1, "max(a, 0) + log1p(exp(-abs(a)))"},
    {"gelu_tanh", 1, "0.5 * a * (1 + tanh(0.7978845608028654 * (a + 0.044715 * a * a * a)))"},
    {"gelu_tanh_slope", 1,
     "t = tanh(0.7978845608028654 * (a + 0.044715 * a * a * a)); "
     "0.5 * (1 + t) + where(abs(a) > 30, 0, "
     "0.5 * a * (1 - t * t) * 0.7978845608028654 * (1 + 0.134145 * a * a))"},
    {"silu_slope", 1, "s = sigmoid(a); s * (1 + a * (1 - s))"},
    {"mish_slope", 1, "t = tanh(softplus(a)); t + a * sigmoid(a) * (1 - t * t)"},
    /* A condition a on b. Vector and scalar loops send a NaN down different branches. */
    {"unless_nan", 2, "where(isnan(b), within(0.5, 1e17), a)"},
    {"lerp", 3, "within(a + c * (b - a), 2 * abs(b - a) + abs(b))"},
    {"xlogy", 2, "where((a == 0) * (1 - isnan(b)), 0, a * log(b))"},
    {"remainder", 2, "r = fmod(a, b); where((r != 0) * ((r < 0) != (b < 0)), r + b, r)"},
    {"floor_divide", 2,
     "r = fmod(a, b); where(b == 0, a / b, "
     "round((a - r) / b - (r != 0) * ((r < 0) != (b < 0))))"},
    /* Any shift gives the same softmax, so the shift has no error of its own. */
    {"shifted", 1, "a - exact(amax(a))"},
    {"softmax", 1, "e = exp(shifted(a)); narrow(e) / narrow(sum(e))"},
    {"log_softmax", 1,
     "s = shifted(a); within(narrow(s) - narrow(log(narrow(sum(exp(s))))), amax(a))"},
    {"logsumexp", 1,
     "m = exact(amax(a)); m = where(abs(m) == INF, 0, m); m + log(sum(exp(a - m)))"},
    /* Some kernels take the logarithm of a rounded 1 + exp(). */
    {"logaddexp", 2,
     "where((a == b) * (abs(a) == INF), a, max(a, b) + within(log1p(exp(min(a, b) - max(a, b))), "
     "2))"},
    /* Of the factors beside a, from the product b of all that are not zero, and the number c of
       zeros. */
    {"product_of_others", 3, "where(c > (a == 0), 0, where(a == 0, b, b / a))"},
    {"adjoint", 1, "conj(transposed(a))"},
    /* Below zero these come from a reflection, whose terms cancel at the function's zeros and whose
     * angle, pi times the argument, is rounded. */
    {"log_gamma", 1, "within(lgamma(a), exact(where(a < 0, 8 * (abs(lgamma(1 - a)) + 2), 0)))"},
    {"psi", 1,
     "y = digamma(a); within(y, exact(16 + where(a < 0, 16 * log(1 - a) + 4 * y * y * min(-a, 1), "
     "0)))"},
    /* The reference adds the terms below zero one by one, and kernels differ at the poles. */
    {"hurwitz", 2,
     "where((abs(a) < INF) * (abs(b) < INF) * (b > -99999) * ((b >= 0) + (b != floor(b))), zeta(a, "
     "b), NO_ANSWER)"},
    {"polygamma", 2,
     "y = (2 * fmod(b, 2) - 1) * exp(lgamma(b + 1.0)) * hurwitz(exact(b + 1), where(a < 0, "
     "within(a, 4 * a), a)); "
     "where(b == 0, psi(a), y)"},
    {"bessel_i", 2, "h = exp(abs(a) / 2); scaled_bessel_i(a, b) * h * h"},
    /* A Bessel function a of b is an amplitude below 1 / sqrt(b), times the cosine of a rounded
     * phase near b. So it is not exact at its zeros. */
    {"oscillating", 2,
     "where(abs(b) == INF, NO_ANSWER, within(a, exact(min(64 * abs(b), 16 + 4 * sqrt(abs(b))))))"},
    /* Kernels fold the mean into a shift, which rounds as x and the mean do, not as x - mean. */
    {"centred", 2, "within(a - b, 4 * (abs(a) + abs(b)))"},
    {"normalized", 4, "within(centred(a, b) * c + d, 2 * d)"},
};

/* What replaces a function for the arguments a + bi and c + di. Any other function acts on each
 * part, or is unsupported. */
static const struct {
    const char *name, *text;
} complex_definitions[] = {
    {"real", "a"},
    {"imag", "b"},
    {"conj", "complex(a, -b)"},
    {"abs", "hypot(a, b)"},
    {"angle", "atan2(b, a)"},
    {"sgn", "h = hypot(a, b); complex(where(h == 0, 0, a / h), where(h == 0, 0, b / h))"},
    {"isnan", "max(isnan(a), isnan(b))"},
    {"eq", "(a == c) * (b == d)"},
    {"mul", "complex(a * c - b * d, a * d + b * c)"},
    /* Kernels treat infinities as C's Annex G says, or as this formula does. */
    {"div", "h = c * c + d * d; h = where(exact(h) == INF, NO_ANSWER, h); complex((a * c + b * d) "
            "/ h, (b * c - a * d) / h)"},
    {"exp", "complex(exp(a) * cos(b), exp(a) * sin(b))"},
    {"log", "complex(log(hypot(a, b)), atan2(b, a))"},
    {"sqrt", "r = sqrt(hypot(a, b)); t = atan2(b, a) / 2; complex(r * cos(t), r * sin(t))"},
    {"pow", "z = complex(a, b); w = complex(c, d); where(exact(abs(z) + abs(w)) < INF, where(z == "
            "0, w == 0, exp(w * log(z))), NO_ANSWER)"},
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
    PLAIN_FUNCTIONS(X) SPECIAL_FUNCTIONS(X) RULED_FUNCTIONS(X)
#undef X
};

/* NULL stays NULL. */
static struct node *part_of(struct plan *plan, struct node *x, bool imaginary) {
    if (!x) {
        return NULL;
    }
    if (x->imaginary) {
        return imaginary ? x->imaginary : x->real;
    }
    return imaginary ? node_integer(plan, 0) : x;
}

static bool is_complex(const struct node *x) { return x && x->imaginary; }

static struct node *call_primitive(struct plan *plan, enum function function,
                                   struct node *const x[4]) {
    bool by_parts = function == FUNCTION_ADD || function == FUNCTION_SUB ||
                    function == FUNCTION_NEG || function == FUNCTION_EXACT ||
                    function == FUNCTION_WHERE || function == FUNCTION_WITHIN;
    if (!by_parts || !(is_complex(x[0]) || is_complex(x[1]) || is_complex(x[2]))) {
        return node_apply(plan, function, x[0], x[1], x[2]);
    }
    struct node *parts[2];
    for (int i = 0; i < 2; i++) {
        /* The condition of where() and the size in within() hold for both parts. */
        struct node *a = function == FUNCTION_WHERE ? x[0] : part_of(plan, x[0], i);
        struct node *b = function == FUNCTION_WITHIN ? x[1] : part_of(plan, x[1], i);
        parts[i] = node_apply(plan, function, a, b, part_of(plan, x[2], i));
    }
    return node_complex(plan, parts[0], parts[1]);
}

static struct shape frame_shape(struct plan *plan) {
    if (!plan->state.frame) {
        plan_unsupported(plan, "a bug in opsum, whose formula reduces over nothing");
    }
    return plan->state.frame->shape;
}

static struct node *reduce_frame(struct plan *plan, struct node *x, enum reducer reducer) {
    return node_reduce(plan, x, frame_shape(plan), plan->state.reduced, reducer);
}

static struct node *sum_shared_dims(struct plan *plan, struct node *x) {
    return node_spilled(plan,
                        node_reduce(plan, x, frame_shape(plan), plan->state.shared, REDUCE_SUM));
}

static int reduced_dim(const struct plan *plan) {
    return plan->state.reduced ? __builtin_ctz(plan->state.reduced) : 0;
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
    enum dtype type = plan->state.operand_type;
    if (type == DTYPE_UNKNOWN && is_beyond_input_type(plan, x)) {
        plan_unsupported(
            plan, "its scalar does not fit its tensor's type, which leaves no one right answer");
    }
    if (type == DTYPE_UNKNOWN || is_complex(x)) {
        return x;
    }
    enum dtype wide = type == DTYPE_FLOAT64 ? type : DTYPE_FLOAT32;
    x = node_convert(plan, FUNCTION_ROUND_TO, node_apply(plan, FUNCTION_EXACT, x, NULL, NULL),
                     wide);
    return node_convert(plan, FUNCTION_MAY_ROUND, x, type);
}

/* The functions that are about shapes, types or the frame. X(name, arguments, node for a and b) */
#define STRUCTURAL_FUNCTIONS(X)                                                                    \
    X(sum, 1, reduce_frame(plan, a, REDUCE_SUM))                                                   \
    X(prod, 1, reduce_frame(plan, a, REDUCE_PRODUCT))                                              \
    X(amax, 1, reduce_frame(plan, a, REDUCE_MAX))                                                  \
    X(amin, 1, reduce_frame(plan, a, REDUCE_MIN))                                                  \
    X(argmax, 1, reduce_frame(plan, a, REDUCE_ARGMAX))                                             \
    X(argmin, 1, reduce_frame(plan, a, REDUCE_ARGMIN))                                             \
    X(total, 1, sum_shared_dims(plan, a))                                                          \
    X(cumsum, 1, node_scan(plan, a, reduced_dim(plan), REDUCE_SUM))                                \
    X(cumprod, 1, node_scan(plan, a, reduced_dim(plan), REDUCE_PRODUCT))                           \
    X(take, 2, node_take(plan, a, b))                                                              \
    X(matmul, 2, node_matmul(plan, a, b))                                                          \
    X(complex, 2, node_complex(plan, a, b))                                                        \
    X(transposed, 1, node_transpose(plan, a, -1, -2))                                              \
    X(column, 1, node_unsqueeze(plan, a, -1))                                                      \
    X(spilled, 1, node_spilled(plan, a))                                                           \
    X(narrow, 1, node_narrowed(plan, a))                                                           \
    X(typed, 1, typed(plan, a))

static const struct {
    const char *name;
    int arguments;
} structurals[] = {
#define X(name, arguments, node) {#name, arguments},
    STRUCTURAL_FUNCTIONS(X)
#undef X
};

static struct node *call_structural(struct plan *plan, const char *name, struct node *a,
                                    struct node *b) {
#define X(function, arguments, node)                                                               \
    if (strcmp(name, #function) == 0) {                                                            \
        return node;                                                                               \
    }
    STRUCTURAL_FUNCTIONS(X)
#undef X
    return NULL;
}

static const struct primitive *find_primitive(const char *name) {
    for (int64_t i = 0; i < COUNT_OF(primitives); i++) {
        if (strcmp(primitives[i].name, name) == 0) {
            return &primitives[i];
        }
    }
    return NULL;
}

static const struct definition *find_definition(const char *name) {
    for (int64_t i = 0; i < COUNT_OF(definitions); i++) {
        if (strcmp(definitions[i].name, name) == 0) {
            return &definitions[i];
        }
    }
    return NULL;
}

static const char *find_complex_definition(const char *name) {
    for (int64_t i = 0; i < COUNT_OF(complex_definitions); i++) {
        if (strcmp(complex_definitions[i].name, name) == 0) {
            return complex_definitions[i].text;
        }
    }
    return NULL;
}

static int count_parameters(struct plan *plan, const char *name) {
    const struct primitive *primitive = find_primitive(name);
    if (primitive) {
        return primitive->arguments;
    }
    const struct definition *definition = find_definition(name);
    if (definition) {
        return definition->arguments;
    }
    for (int64_t i = 0; i < COUNT_OF(structurals); i++) {
        if (strcmp(structurals[i].name, name) == 0) {
            return structurals[i].arguments;
        }
    }
    plan_unsupported(plan, "a bug in opsum, whose formula calls the unknown function '%s'", name);
}

struct node *formula_call(struct plan *plan, const char *name, struct node *const arguments[4],
                          int count) {
    /* A definition would otherwise take a missing `b` from the formula that calls it. */
    int expected = count_parameters(plan, name);
    if (count != expected) {
        plan_unsupported(plan,
                         "a bug in opsum, whose formula gives '%s' %d arguments instead of %d",
                         name, count, expected);
    }
    struct node *a = arguments[0];
    struct node *b = arguments[1];
    const char *complex_text = find_complex_definition(name);
    if (complex_text && (is_complex(a) || is_complex(b))) {
        return EVALUATE(plan, complex_text, part_of(plan, a, false), part_of(plan, a, true),
                        part_of(plan, b, false), part_of(plan, b, true));
    }
    const struct primitive *primitive = find_primitive(name);
    if (primitive) {
        return call_primitive(plan, primitive->function, arguments);
    }
    const struct definition *definition = find_definition(name);
    if (definition) {
        return formula_evaluate_with(plan, definition->text, arguments);
    }
    return call_structural(plan, name, a, b);
}

struct node *formula_as_stored(struct plan *plan, struct node *x, enum dtype dtype) {
    enum dtype_kind kind = dtype_kind(dtype);
    if (kind == KIND_COMPLEX) {
        return EVALUATE(plan, "complex(real(a), imag(a))", x);
    }
    if (kind == KIND_BOOL) {
        return EVALUATE(plan, "a != 0", x);
    }
    if (x->imaginary) {
        x = x->real;
    }
    if (kind == KIND_FLOAT) {
        return x;
    }
    double span = power_of_two(8 * (int)dtype_size(dtype));
    return node_apply(plan, x->integer ? FUNCTION_WRAP : FUNCTION_TRUNCATE, x,
                      node_integer(plan, kind == KIND_SIGNED ? -span / 2 : 0),
                      node_integer(plan, span));
}
