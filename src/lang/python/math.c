/* math.c: the module _math, which works on values known at compile time. */
#include "lang/python/python.h"
#include <math.h>

static const char ARGUMENT[] = "an argument of a function of `math`";

static double real_argument(Evaluator *ev, const Args *args, uint32_t index) {
    refuse_run_time(ev, args->items[index], ARGUMENT, "cute.math has the functions for those");
    return real_of(ev, args->items[index], ARGUMENT);
}

/* An infinite result of finite arguments is an overflow if the function grows, and otherwise a pole. */
static Value checked(Evaluator *ev, double result, double x, double y, bool grows) {
    bool is_unbounded = isinf(result) && isfinite(x) && isfinite(y);
    if (is_unbounded && grows && x != 0)
        raise_error(ev, "OverflowError", "math range error");
    if (is_unbounded || (isnan(result) && !isnan(x) && !isnan(y)))
        raise_error(ev, "ValueError", "math domain error");
    return float_value(result);
}

static NOINLINE Value apply_unary(Evaluator *ev, const Args *args, double (*function)(double), bool grows) {
    double x = real_argument(ev, args, 0);
    return checked(ev, function(x), x, 0, grows);
}

static NOINLINE Value apply_binary(Evaluator *ev, const Args *args, double (*function)(double, double), bool grows) {
    double x = real_argument(ev, args, 0), y = real_argument(ev, args, 1);
    return checked(ev, function(x, y), x, y, grows);
}

static NOINLINE Value apply_rounding(Evaluator *ev, const Args *args, double (*function)(double)) {
    Value value = args->items[0];
    if (is_run_time(value) && type_is_integer(value.scalar->type))
        return value;
    refuse_run_time(ev, value, ARGUMENT, "use cute.math, or cute.ceil_div(a, b) for a quotient of integers");
    value = number_of(ev, value, ARGUMENT);
    return value.kind == V_FLOAT ? whole_value(ev, function(value.real)) : wide_value(ev, wide_of(value));
}

/* clang-format off */
/* Each with whether it can overflow. */
#define LIBM_FUNCTIONS(UNARY, BINARY, ROUNDING) \
    UNARY(sqrt, false) UNARY(cbrt, false) UNARY(fabs, false) UNARY(erf, false) UNARY(erfc, false) \
    UNARY(exp, true) UNARY(exp2, true) UNARY(expm1, true) UNARY(log2, false) UNARY(log10, false) UNARY(log1p, false) \
    UNARY(sin, false) UNARY(cos, false) UNARY(tan, false) UNARY(asin, false) UNARY(acos, false) UNARY(atan, false) \
    UNARY(sinh, true) UNARY(cosh, true) UNARY(tanh, false) UNARY(asinh, false) UNARY(acosh, false) UNARY(atanh, false) \
    BINARY(pow, true) BINARY(atan2, false) BINARY(fmod, false) BINARY(remainder, false) BINARY(copysign, false) \
    BINARY(nextafter, true) ROUNDING(floor) ROUNDING(ceil) ROUNDING(trunc)

#define DEFINE_UNARY(name, grows) \
    static Value math_##name(Evaluator *ev, const Args *args) { return apply_unary(ev, args, name, grows); }
#define DEFINE_BINARY(name, grows) \
    static Value math_##name(Evaluator *ev, const Args *args) { return apply_binary(ev, args, name, grows); }
#define DEFINE_ROUNDING(name) \
    static Value math_##name(Evaluator *ev, const Args *args) { return apply_rounding(ev, args, name); }
LIBM_FUNCTIONS(DEFINE_UNARY, DEFINE_BINARY, DEFINE_ROUNDING)
/* clang-format on */

static Value math_log(Evaluator *ev, const Args *args) {
    Value natural = apply_unary(ev, args, log, false);
    if (args->count == 1)
        return natural;
    return number_binary(ev, OP_DIV, natural,
                         apply_unary(ev, &(Args){.items = args->items + 1, .count = 1}, log, false));
}

static Value math_hypot(Evaluator *ev, const Args *args) {
    long double length = 0;
    for (uint32_t i = 0; i < args->count; i++)
        length = hypotl(length, real_argument(ev, args, i));
    return float_value((double)length);
}

static Value math_ldexp(Evaluator *ev, const Args *args) {
    double x = real_argument(ev, args, 0);
    Wide exponent = integer_of(ev, args->items[1], "the exponent");
    return checked(ev, ldexp(x, (int)MAX(-9999, MIN(exponent, 9999))), x, 0, true);
}

static Value math_frexp(Evaluator *ev, const Args *args) {
    int exponent = 0;
    double fraction = frexp(real_argument(ev, args, 0), &exponent);
    return pair_value(ev, float_value(fraction), int_value(isfinite(fraction) ? exponent : 0));
}

static Value math_modf(Evaluator *ev, const Args *args) {
    double whole = 0, fraction = modf(real_argument(ev, args, 0), &whole);
    return pair_value(ev, float_value(fraction), float_value(whole));
}

static Wide natural_argument(Evaluator *ev, const Args *args, uint32_t index) {
    Wide number = integer_of(ev, args->items[index], ARGUMENT);
    return number < 0 ? -number : number;
}

static Wide wide_gcd(Wide a, Wide b) {
    while ((a | b) > UINT64_MAX && b) {
        Wide rest = a % b;
        a = b;
        b = rest;
    }
    return b ? gcd((uint64_t)a, (uint64_t)b) : a;
}

static Value math_gcd(Evaluator *ev, const Args *args) {
    Wide divisor = 0;
    for (uint32_t i = 0; i < args->count; i++)
        divisor = wide_gcd(divisor, natural_argument(ev, args, i));
    return wide_value(ev, divisor);
}

static Value math_lcm(Evaluator *ev, const Args *args) {
    Wide multiple = 1;
    for (uint32_t i = 0; i < args->count; i++) {
        Wide number = natural_argument(ev, args, i);
        multiple = number ? wide_of(multiply_integers(ev, multiple / wide_gcd(multiple, number), number)) : 0;
    }
    return wide_value(ev, multiple);
}

static Value math_isqrt(Evaluator *ev, const Args *args) {
    Wide number = integer_of(ev, args->items[0], ARGUMENT);
    if (number < 0)
        raise_error(ev, "ValueError", "isqrt() argument must be nonnegative");
    Wide root = (Wide)sqrt((double)number) + 1;
    while (root * root > number)
        root--;
    return wide_value(ev, root);
}

#define LIST_UNARY(name, ...) {#name, math_##name, 1, 1, NULL},
#define LIST_BINARY(name, ...) {#name, math_##name, 2, 2, NULL},
#define LIST_ROUNDING(name) LIST_UNARY(name, false)
const Builtin math_builtins[] = {
    {"log", math_log, 1, 2, NULL},
    {"hypot", math_hypot, 0, ANY_NUMBER, NULL},
    {"ldexp", math_ldexp, 2, 2, NULL},
    {"frexp", math_frexp, 1, 1, NULL},
    {"modf", math_modf, 1, 1, NULL},
    {"gcd", math_gcd, 0, ANY_NUMBER, NULL},
    {"lcm", math_lcm, 0, ANY_NUMBER, NULL},
    {"isqrt", math_isqrt, 1, 1, NULL},
    LIBM_FUNCTIONS(LIST_UNARY, LIST_BINARY, LIST_ROUNDING){0},
};
