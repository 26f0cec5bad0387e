/* numbers.c: bool, int and float. */
#include "lang/python/python.h"
#include <math.h>

/* Beyond any int, so that wide_value refuses it. */
static const Wide TOO_LARGE = (Wide)1 << 100;

static Wide magnitude_of(Wide number) { return number < 0 ? -number : number; }
static bool fits_64_bits(Wide number) { return number == (int64_t)number; }

static double as_real(Value number) {
    if (number.kind == V_FLOAT)
        return number.real;
    Wide whole = wide_of(number);
    return fits_64_bits(whole) ? (double)(int64_t)whole : (double)whole;
}

Value number_of(Evaluator *ev, Value value, const char *what) {
    Value number = value;
    if (value.kind == V_OBJECT) {
        number = call_special(ev, value, ev->names.index_, NULL, 0);
        if (number.kind == V_UNBOUND)
            number = call_special(ev, value, ev->names.float_, NULL, 0);
    }
    if (number.kind == V_SCALAR)
        number = expect_constant(ev, number, what);
    if (!is_python_number(number))
        raise_error(ev, "TypeError", "%s must be a number, not '%s'", what, type_name(ev, value));
    return number;
}

Wide integer_of(Evaluator *ev, Value value, const char *what) {
    Value number = value.kind == V_SCALAR || value.kind == V_OBJECT ? number_of(ev, value, what) : value;
    if (!is_python_integer(number))
        raise_error(ev, "TypeError", "%s must be an integer, not '%s'", what, type_name(ev, value));
    return wide_of(number);
}

double real_of(Evaluator *ev, Value value, const char *what) { return as_real(number_of(ev, value, what)); }

Value whole_value(Evaluator *ev, double whole) {
    if (isnan(whole))
        raise_error(ev, "ValueError", "cannot convert float NaN to integer");
    if (isinf(whole))
        raise_error(ev, "OverflowError", "cannot convert float infinity to integer");
    return wide_value(ev, fabs(whole) < 0x1p100 ? (Wide)whole : TOO_LARGE);
}

Value multiply_integers(Evaluator *ev, Wide a, Wide b) {
    bool is_safe = (fits_64_bits(a) && fits_64_bits(b)) || fabs((double)a * (double)b) < 0x1p100;
    return wide_value(ev, is_safe ? a * b : TOO_LARGE);
}

static Wide floor_divide(Evaluator *ev, Wide a, Wide b) {
    if (!b)
        raise_error(ev, "ZeroDivisionError", "integer division or modulo by zero");
    if (a >= 0 && b > 0 && fits_64_bits(a | b))
        return (uint64_t)a / (uint64_t)b;
    return a / b - (a % b && (a < 0) != (b < 0));
}

static Wide floor_modulo(Evaluator *ev, Wide a, Wide b) { return a - b * floor_divide(ev, a, b); }

static Value integer_power(Evaluator *ev, Wide base, Wide exponent) {
    Wide result = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1)
            result = wide_of(multiply_integers(ev, result, base));
        if (exponent > 1)
            base = wide_of(multiply_integers(ev, base, base));
    }
    return wide_value(ev, result);
}

static Value shift(Evaluator *ev, Operator op, Wide a, Wide count) {
    if (count < 0)
        raise_error(ev, "ValueError", "negative shift count");
    int bits = (int)MIN(count, 100);
    return op == OP_LSHIFT ? multiply_integers(ev, a, (Wide)1 << bits) : wide_value(ev, a >> bits);
}

static Value real_power(Evaluator *ev, double a, double b) {
    double result = pow(a, b);
    if (isfinite(result) || !isfinite(a) || !isfinite(b))
        return float_value(result);
    if (a == 0)
        raise_error(ev, "ZeroDivisionError", "0.0 cannot be raised to a negative power");
    if (isnan(result))
        raise_error(ev, "ValueError", "a negative number to a fractional power is complex, which is not supported");
    raise_error(ev, "OverflowError", "the power is too large for a float");
}

static Value real_divide(Evaluator *ev, Operator op, double a, double b) {
    if (b == 0)
        raise_error(ev, "ZeroDivisionError", "division by zero");
    if (op == OP_DIV)
        return float_value(a / b);
    double rest = fmod(a, b);
    bool is_below = rest != 0 && (rest < 0) != (b < 0);
    if (op == OP_MOD)
        return float_value(is_below ? rest + b : copysign(rest, b));
    double quotient = (a - rest) / b - is_below;
    return float_value(quotient == 0 ? copysign(0, a / b) : floor(quotient) + (quotient - floor(quotient) > 0.5));
}

bool order_satisfies(Operator op, int order) {
    switch (op) {
    case OP_EQ: return order == 0;
    case OP_NE: return order != 0;
    case OP_LT: return order < 0;
    case OP_LE: return order <= 0;
    case OP_GT: return order > 0;
    default: return order >= 0;
    }
}

static Value real_binary(Evaluator *ev, Operator op, Value left, Value right) {
    double a = as_real(left), b = as_real(right);
    switch (op) {
    case OP_ADD: return float_value(a + b);
    case OP_SUB: return float_value(a - b);
    case OP_MUL: return float_value(a * b);
    case OP_DIV:
    case OP_FLOORDIV:
    case OP_MOD: return real_divide(ev, op, a, b);
    case OP_POW: return real_power(ev, a, b);
    default: break;
    }
    if (op < OP_EQ || op > OP_GE)
        return NOT_HANDLED;
    if (isnan(a) || isnan(b))
        return bool_value(op == OP_NE);
    if (a == b && left.kind != right.kind) { /* the int may have been rounded */
        Wide x = left.kind == V_FLOAT ? (Wide)a : wide_of(left), y = right.kind == V_FLOAT ? (Wide)b : wide_of(right);
        return bool_value(order_satisfies(op, (x > y) - (x < y)));
    }
    return bool_value(order_satisfies(op, (a > b) - (a < b)));
}

Value number_binary(Evaluator *ev, Operator op, Value a, Value b) {
    if (a.kind == V_FLOAT || b.kind == V_FLOAT)
        return real_binary(ev, op, a, b);
    Wide x = wide_of(a), y = wide_of(b);
    switch (op) {
    case OP_ADD: return wide_value(ev, x + y);
    case OP_SUB: return wide_value(ev, x - y);
    case OP_MUL: return multiply_integers(ev, x, y);
    case OP_FLOORDIV: return wide_value(ev, floor_divide(ev, x, y));
    case OP_MOD: return wide_value(ev, floor_modulo(ev, x, y));
    case OP_DIV: return real_binary(ev, op, a, b);
    case OP_POW: return y < 0 ? real_binary(ev, op, a, b) : integer_power(ev, x, y);
    case OP_LSHIFT:
    case OP_RSHIFT: return shift(ev, op, x, y);
    case OP_AND:
    case OP_OR:
    case OP_XOR: {
        Wide bits = op == OP_AND ? x & y : op == OP_OR ? x | y : x ^ y;
        return a.kind == V_BOOL && b.kind == V_BOOL ? bool_value(bits != 0) : wide_value(ev, bits);
    }
    default: return op >= OP_EQ && op <= OP_GE ? bool_value(order_satisfies(op, (x > y) - (x < y))) : NOT_HANDLED;
    }
}

Value python_unary(Evaluator *ev, Operator op, Value a) {
    if (is_python_integer(a) && op >= OP_NEG && op <= OP_INVERT)
        return wide_value(ev, op == OP_NEG ? -wide_of(a) : op == OP_POS ? wide_of(a) : ~wide_of(a));
    if (a.kind == V_FLOAT && (op == OP_NEG || op == OP_POS))
        return float_value(op == OP_NEG ? -a.real : a.real);
    return NOT_HANDLED;
}

static Value call_named_special(Evaluator *ev, const Args *args, const char *name) {
    if (args->items[0].kind != V_OBJECT)
        return UNBOUND;
    return call_special(ev, args->items[0], name_of(ev->unit, name), args->items + 1, args->count - 1);
}

static Value builtin_abs(Evaluator *ev, const Args *args) {
    if (args->items[0].kind == V_SCALAR)
        return scalar_abs(ev, args->items[0]);
    Value own = call_named_special(ev, args, "__abs__");
    if (own.kind != V_UNBOUND)
        return own;
    Value number = number_of(ev, args->items[0], "the argument of abs()");
    return number.kind == V_FLOAT ? float_value(fabs(number.real)) : wide_value(ev, magnitude_of(wide_of(number)));
}

static Value builtin_divmod(Evaluator *ev, const Args *args) {
    Value own = call_named_special(ev, args, "__divmod__"), a = args->items[0], b = args->items[1];
    if (own.kind == V_UNBOUND && b.kind == V_OBJECT)
        own = call_special(ev, b, name_of(ev->unit, "__rdivmod__"), &a, 1);
    if (own.kind != V_UNBOUND && own.kind != V_NOT_HANDLED)
        return own;
    Value quotient = binary_op(ev, OP_FLOORDIV, a, b);
    return pair_value(ev, quotient, binary_op(ev, OP_MOD, a, b));
}

/* By doubling, since the product of two ints does not fit in 128 bits. */
static Wide multiply_modulo(Wide a, Wide b, Wide modulus) {
    Wide product = 0;
    for (; b; b >>= 1, a = a * 2 % modulus)
        product = (product + (b & 1) * a) % modulus;
    return product;
}

static Wide inverse_modulo(Evaluator *ev, Wide number, Wide modulus) {
    Wide factor = 1, next_factor = 0;
    for (Wide rest = modulus; rest;) {
        Wide quotient = number / rest, next_rest = number % rest, following = factor - quotient * next_factor;
        number = rest;
        rest = next_rest;
        factor = next_factor;
        next_factor = following;
    }
    if (number != 1)
        raise_error(ev, "ValueError", "base is not invertible for the given modulus");
    return floor_modulo(ev, factor, modulus);
}

static Value builtin_pow(Evaluator *ev, const Args *args) {
    if (!is_given(option(args, 2, "mod")))
        return binary_op(ev, OP_POW, args->items[0], args->items[1]);
    Wide modulus = integer_of(ev, option(args, 2, "mod"), "the modulus"), size = magnitude_of(modulus), result = 1;
    if (!modulus)
        raise_error(ev, "ValueError", "pow() 3rd argument cannot be 0");
    Wide base = floor_modulo(ev, integer_of(ev, args->items[0], "the base"), size);
    Wide exponent = integer_of(ev, args->items[1], "the exponent");
    if (exponent < 0)
        base = inverse_modulo(ev, base, size);
    for (exponent = magnitude_of(exponent); exponent; exponent >>= 1) {
        count_steps(ev, 32);
        if (exponent & 1)
            result = multiply_modulo(result, base, size);
        base = multiply_modulo(base, base, size);
    }
    return wide_value(ev, floor_modulo(ev, result, modulus));
}

static Value round_integer(Evaluator *ev, Wide number, int64_t places) {
    Wide unit = 1;
    for (; places < 0 && unit < TOO_LARGE; places++)
        unit *= 10;
    Wide quotient = floor_divide(ev, number, unit), twice_rest = 2 * (number - quotient * unit);
    return wide_value(ev, (quotient + (twice_rest > unit || (twice_rest == unit && (quotient & 1)))) * unit);
}

static double round_real(Evaluator *ev, double number, int64_t places) {
    if (!isfinite(number) || places > 330)
        return number;
    if (places < 0) {
        double unit = pow(10, (double)-MAX(places, -400));
        return isinf(unit) ? 0 * number : copysign(number - remainder(number, unit), number);
    }
    Text text = {.unit = ev->unit};
    add_real(&text, number, 'f', (int)places, false);
    count_steps(ev, text.length);
    parse_real(ev->unit, text.bytes, text.length, &number);
    return number;
}

static Value builtin_round(Evaluator *ev, const Args *args) {
    Value own = call_named_special(ev, args, "__round__"), digits = option(args, 1, "ndigits");
    if (own.kind != V_UNBOUND)
        return own;
    Value number = number_of(ev, args->items[0], "the argument of round()");
    int64_t places = is_given(digits) ? expect_int(ev, digits, "the number of digits") : 0;
    if (number.kind != V_FLOAT)
        return round_integer(ev, wide_of(number), places);
    return is_given(digits) ? float_value(round_real(ev, number.real, places)) : whole_value(ev, rint(number.real));
}

static Value spell_in_base(Evaluator *ev, Value value, const char *prefix, int base) {
    Wide number = integer_of(ev, value, "the argument");
    Text text = {.unit = ev->unit};
    text_format(&text, "%s%s", number < 0 ? "-" : "", prefix);
    add_digits(&text, magnitude_of(number), base);
    return finish_text(ev, &text);
}

static Value builtin_bin(Evaluator *ev, const Args *args) { return spell_in_base(ev, args->items[0], "0b", 2); }
static Value builtin_oct(Evaluator *ev, const Args *args) { return spell_in_base(ev, args->items[0], "0o", 8); }
static Value builtin_hex(Evaluator *ev, const Args *args) { return spell_in_base(ev, args->items[0], "0x", 16); }

const Builtin number_builtins[] = {
    {"abs", builtin_abs, 1, 1, NULL},  {"divmod", builtin_divmod, 2, 2, NULL},
    {"pow", builtin_pow, 2, 3, "mod"}, {"round", builtin_round, 1, 2, "ndigits"},
    {"bin", builtin_bin, 1, 1, NULL},  {"oct", builtin_oct, 1, 1, NULL},
    {"hex", builtin_hex, 1, 1, NULL},  {0},
};

static Value int_of_string(Evaluator *ev, Value string, int64_t base) {
    const Name *text = expect_string(ev, string, "what int() reads in a given base");
    if (base < 0 || base == 1 || base > 36)
        raise_error(ev, "ValueError", "int() base must be >= 2 and <= 36, or 0");
    Wide number = 0;
    count_steps(ev, text->length);
    if (!parse_integer(text->text, text->length, (int)base, &number))
        raise_error(ev, "ValueError", "invalid literal for int() with base %d: %s", (int)base, repr_text(ev, string));
    return wide_value(ev, number);
}

/* What an object's __int__ or __float__ makes of it, if it has that. */
static Value converted(Evaluator *ev, Value value, const Name *method) {
    Value own = value.kind == V_OBJECT ? call_special(ev, value, method, NULL, 0) : UNBOUND;
    return own.kind == V_UNBOUND ? value : own;
}

static Value construct_int(Evaluator *ev, const Args *args) {
    if (!args->count)
        return int_value(0);
    Value value = args->items[0], base = option(args, 1, "base");
    value = underlying(ev, value).kind == V_STRING ? underlying(ev, value) : value;
    if (value.kind == V_STRING || base.kind != V_UNBOUND)
        return int_of_string(ev, value, base.kind == V_UNBOUND ? 10 : expect_int(ev, base, "the base"));
    refuse_run_time(ev, value, "the argument of int()", "convert it with Int32(...)");
    value = number_of(ev, converted(ev, value, ev->names.int_), "the argument of int()");
    return value.kind == V_FLOAT ? whole_value(ev, trunc(value.real)) : wide_value(ev, wide_of(value));
}

static Value construct_float(Evaluator *ev, const Args *args) {
    Value value = args->count ? args->items[0] : float_value(0);
    value = underlying(ev, value).kind == V_STRING ? underlying(ev, value) : value;
    refuse_run_time(ev, value, "the argument of float()", "convert it with Float32(...)");
    if (value.kind != V_STRING)
        return float_value(real_of(ev, converted(ev, value, ev->names.float_), "the argument of float()"));
    double number = 0;
    count_steps(ev, value.string->length);
    if (!parse_real(ev->unit, value.string->text, value.string->length, &number))
        raise_error(ev, "ValueError", "could not convert string to float: %s", repr_text(ev, value));
    return float_value(number);
}

static Value construct_bool(Evaluator *ev, const Args *args) {
    return bool_value(args->count && expect_truth(ev, args->items[0]));
}

const Builtin number_constructors[] = {
    {"int", construct_int, 0, 2, "base"},
    {"float", construct_float, 0, 1, NULL},
    {"bool", construct_bool, 0, 1, NULL},
    {0},
};

static Value int_bit_length(Evaluator *ev, const Args *args) {
    int length = 0;
    for (Wide rest = magnitude_of(integer_of(ev, args->items[0], "self")); rest; rest >>= 1)
        length++;
    return int_value(length);
}

static Value int_bit_count(Evaluator *ev, const Args *args) {
    Wide bits = magnitude_of(integer_of(ev, args->items[0], "self"));
    return int_value(__builtin_popcountll((uint64_t)bits) + __builtin_popcountll((uint64_t)(bits >> 64)));
}

const Builtin int_methods[] = {
    {"bit_length", int_bit_length, 1, 1, NULL},
    {"bit_count", int_bit_count, 1, 1, NULL},
    {0},
};

static Value float_is_integer(Evaluator *ev, const Args *args) {
    double number = self_of(ev, args, V_FLOAT).real;
    return bool_value(isfinite(number) && number == floor(number));
}

const Builtin float_methods[] = {{"is_integer", float_is_integer, 1, 1, NULL}, {0}};
