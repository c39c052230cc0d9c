#include "reference/ops/common.h"

/* The number that stands for infinity by default. */
static void bind_largest(struct plan *plan) {
    static const double largest[DTYPE_UNKNOWN + 1] = {[DTYPE_FLOAT16] = 65504,
                                                      [DTYPE_BFLOAT16] = 0x1.FEp127,
                                                      [DTYPE_FLOAT32] = 0x1.FFFFFEp127,
                                                      [DTYPE_FLOAT64] = 0x1.FFFFFFFFFFFFFp1023};
    if (dtype_kind(plan_need_output(plan, "result")->dtype) == KIND_COMPLEX) {
        plan_unsupported_complex(plan);
    }
    formula_bind(plan, "largest", node_number(plan, largest[plan->state.narrowest]));
}

static void bind_all_bits(struct plan *plan) {
    bool is_bool = plan_need_input(plan, "self")->dtype == DTYPE_BOOL;
    formula_bind(plan, "all_bits", node_integer(plan, is_bool ? 1 : -1));
}

/* Kernels multiply for small powers, and take roots for halves, which differs at -0 and -inf. */
static void bind_power(struct plan *plan) {
    static const struct {
        double exponent;
        const char *formula;
    } shortcuts[] = {{0.5, "sqrt(self)"},
                     {-0.5, "rsqrt(self)"},
                     {2, "self * self"},
                     {3, "self * self * self"},
                     {-2, "1 / (self * self)"}};
    ops_round_each_step(plan);
    const json_t *exponent = plan_find_attr(plan, "exponent");
    for (int64_t i = 0; json_is_number(exponent) && i < COUNT_OF(shortcuts); i++) {
        if (json_number_value(exponent) == shortcuts[i].exponent) {
            formula_bind(plan, "power", formula_evaluate(plan, shortcuts[i].formula));
            return;
        }
    }
    formula_bind(plan, "power", formula_evaluate(plan, "pow(self, exponent)"));
}

static const struct op_row rows[] = {
    {"add", ops_round_each_step, "self + (alpha ? 1) * other"},
    {"sub", ops_round_each_step, "self - (alpha ? 1) * other"},
    {"rsub", ops_round_each_step, "other - (alpha ? 1) * self"},
    {"mul", NULL, "self * other"},
    {"div", NULL, "self / other", "rounding_mode=null"},
    {"div", ops_round_each_step,
     "x = typed(self); y = typed(other); q = x / y; "
     "where(fmod(x, y) == 0, round(q), trunc(q))",
     "rounding_mode=trunc"},
    {"div floor_divide", ops_round_each_step, "floor_divide(typed(self), typed(other))",
     "rounding_mode=floor|null"},
    {"fmod", NULL, "fmod(typed(self), typed(other))"},
    {"remainder", ops_round_each_step, "remainder(typed(self), typed(other))"},
    {"addcmul", ops_round_each_step, "self + value * tensor1 * tensor2"},
    {"addcdiv", ops_round_each_step, "self + value * tensor1 / tensor2"},
    {"lerp", ops_round_each_step, "lerp(self, end, weight)"},
    {"pow", bind_power, "power"},
    {"neg", NULL, "-self"},
    {"abs", NULL, "abs(self)"},
    {"sign", NULL, "sign(self)"},
    {"sgn", NULL, "sgn(self)"},
    {"signbit", NULL, "signbit(self)"},
    {"copysign", NULL, "copysign(self, other)"},
    {"reciprocal", NULL, "1 / self"},
    {"floor", NULL, "floor(self)"},
    {"ceil", NULL, "ceil(self)"},
    {"trunc", NULL, "trunc(self)"},
    {"round", NULL, "round(self)", "decimals=null|0"},
    {"round", ops_round_each_step, "p = pow(10.0, decimals); round(self * p) / p"},
    {"frac", NULL, "self - trunc(self)"},
    {"sqrt", NULL, "sqrt(self)"},
    {"rsqrt", ops_round_each_step, "rsqrt(self)"},
    {"exp", NULL, "exp(self)"},
    {"exp2", NULL, "exp2(self)"},
    {"expm1", NULL, "expm1(self)"},
    {"log", NULL, "log(self)"},
    {"log2", NULL, "log2(self)"},
    {"log10", NULL, "log10(self)"},
    {"log1p", NULL, "log1p(self)"},
    {"xlogy", ops_round_each_step, "xlogy(self, other)"},
    /* Some kernels take the logarithm of a rounded 1 + exp(). */
    {"logaddexp", ops_round_each_step,
     "where((self == other) * (abs(self) == INF), self, "
     "max(self, other) + within(log1p(exp(-abs(self - other))), 2))"},
    {"logit", ops_round_each_step, "log(self / (1 - self))", "eps=null"},
    {"logit", ops_round_each_step,
     "x = where(self < eps, eps, min(self, 1 - eps)); log(x / (1 - x))"},
    {"sin", NULL, "sin(self)"},
    {"cos", NULL, "cos(self)"},
    {"tan", NULL, "tan(self)"},
    {"asin", NULL, "asin(self)"},
    {"acos", NULL, "acos(self)"},
    {"atan", NULL, "atan(self)"},
    {"atan2", NULL, "atan2(self, other)"},
    {"sinh", NULL, "sinh(self)"},
    {"cosh", NULL, "cosh(self)"},
    {"asinh", NULL, "asinh(self)"},
    {"acosh", NULL, "acosh(self)"},
    {"atanh", NULL, "atanh(self)"},
    {"erf", NULL, "within(erf(self), 8)"},
    {"erfc", NULL, "erfc(self)"},
    {"hypot", NULL, "hypot(self, other)"},
    {"maximum", NULL, "max(self, other)"},
    {"minimum", NULL, "min(self, other)"},
    {"fmax", NULL, "where(isnan(self), other, where(isnan(other), self, max(self, other)))"},
    {"fmin", NULL, "where(isnan(self), other, where(isnan(other), self, min(self, other)))"},
    {"clamp", NULL, "clamp(self, min ? self, max ? INF)"},
    {"clamp_min", NULL, "max(self, min)"},
    {"clamp_max", NULL, "min(self, max)"},
    {"nan_to_num", bind_largest,
     "lowest = -largest; where(isnan(self), nan ? 0, where(self == INF, posinf ? largest, "
     "where(self == -INF, neginf ? lowest, self)))"},
    {"eq", NULL, "typed(self) == typed(other)"},
    {"ne", NULL, "typed(self) != typed(other)"},
    {"lt", NULL, "typed(self) < typed(other)"},
    {"le", NULL, "typed(self) <= typed(other)"},
    {"gt", NULL, "typed(self) > typed(other)"},
    {"ge", NULL, "typed(self) >= typed(other)"},
    {"isnan", NULL, "isnan(self)"},
    {"isinf", NULL, "max(abs(real(self)) == INF, abs(imag(self)) == INF)"},
    {"isposinf", NULL, "self == INF"},
    {"isneginf", NULL, "self == -INF"},
    {"logical_not", NULL, "self == 0"},
    {"logical_and", NULL, "(self != 0) * (other != 0)"},
    {"logical_or", NULL, "max(self != 0, other != 0)"},
    {"logical_xor", NULL, "(self != 0) != (other != 0)"},
    {"bitwise_not", bind_all_bits, "bit_xor(self, all_bits)"},
    {"bitwise_and", NULL, "bit_and(self, other)"},
    {"bitwise_or", NULL, "bit_or(self, other)"},
    {"bitwise_xor", NULL, "bit_xor(self, other)"},
    {"where", NULL, "where(condition, self, other)"},
    {"masked_fill", NULL, "where(mask, value, self)"},
    {"complex", NULL, "complex(real, imag)"},
    {"polar", NULL, "complex(abs * cos(angle), abs * sin(angle))"},
    {"angle", NULL, "angle(self)"},
    {"conj_physical _conj_physical", NULL, "conj(self)"},
};

const struct op_group torch_arithmetic_ops = {"Element-wise arithmetic", ROWS(rows),
                                              .start = ops_promote_operands};
