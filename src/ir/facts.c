/* The range and divisibility of each integer. They hold even where arithmetic wraps. */
#include "ir/build.h"

enum { ARRAY_ALIGNMENT = 16, HIGHEST_SHARED_ADDRESS = 1 << 30 };

static uint64_t power_of_two_in(uint64_t multiple) { return multiple & -multiple; }
static Wide magnitude(Facts facts) { return MAX(-facts.low, facts.high); }

static Wide fill_low_bits(Wide value) { return value ? (Wide)(UINT64_MAX >> __builtin_clzll((uint64_t)value)) : 0; }

static uint64_t multiple_of_product(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? MAX(a, b) : product;
}

Facts facts_of_type(Type type) { return (Facts){type_lowest(type), type_highest(type), 1, NULL}; }

Facts facts_union(Facts a, Facts b) {
    return (Facts){MIN(a.low, b.low), MAX(a.high, b.high), gcd(a.multiple, b.multiple),
                   a.origin == b.origin ? a.origin : NULL};
}

static Facts of_product(Type type, Facts a, Facts b) {
    uint64_t multiple = multiple_of_product(a.multiple, b.multiple);
    if (magnitude(a) > (Wide)1 << 63 || magnitude(b) > (Wide)1 << 63)
        return (Facts){type_lowest(type), type_highest(type) + 1, multiple, NULL};
    Wide p = a.low * b.low, q = a.low * b.high, r = a.high * b.low, s = a.high * b.high;
    return (Facts){MIN(MIN(p, q), MIN(r, s)), MAX(MAX(p, q), MAX(r, s)), multiple, NULL};
}

static uint64_t multiple_of_quotient(Facts a, Wide divisor) { return a.multiple % divisor ? 1 : a.multiple / divisor; }

static Facts of_bitwise(IrOp op, Facts facts, Facts a, Facts b) {
    uint64_t zeros_a = power_of_two_in(a.multiple), zeros_b = power_of_two_in(b.multiple);
    if (op == IR_AND) {
        facts.multiple = MAX(zeros_a, zeros_b);
        if (a.low >= 0 || b.low >= 0) {
            facts.low = 0;
            facts.high = MIN(a.low >= 0 ? a.high : facts.high, b.low >= 0 ? b.high : facts.high);
        }
        return facts;
    }
    facts.multiple = gcd(zeros_a, zeros_b);
    facts.origin = a.origin ? a.origin : b.origin;
    if (a.low >= 0 && b.low >= 0) {
        facts.low = 0;
        facts.high = fill_low_bits(MAX(a.high, b.high));
    }
    return facts;
}

/* As if the type had no limits. */
static Facts of_binary(IrOp op, Type type, Facts a, Facts b) {
    Facts unknown = facts_of_type(type);
    uint64_t common = gcd(a.multiple, b.multiple);
    bool by_constant = b.low == b.high, shift_fits = by_constant && b.low >= 0 && b.low < 63;
    Wide power = shift_fits ? (Wide)1 << b.low : 0;
    switch (op) {
    case IR_ADD: return (Facts){a.low + b.low, a.high + b.high, common, a.origin ? a.origin : b.origin};
    case IR_SUB: return (Facts){a.low - b.high, a.high - b.low, common, b.origin ? NULL : a.origin};
    case IR_MUL: return of_product(type, a, b);
    case IR_MIN: return (Facts){MIN(a.low, b.low), MIN(a.high, b.high), common, NULL};
    case IR_MAX: return (Facts){MAX(a.low, b.low), MAX(a.high, b.high), common, NULL};
    case IR_SHL: return shift_fits ? of_product(type, a, (Facts){power, power, (uint64_t)power, NULL}) : unknown;
    case IR_SHR:
        if (shift_fits)
            return (Facts){a.low >> b.low, a.high >> b.low, multiple_of_quotient(a, power), NULL};
        return (Facts){MIN(a.low, 0), MAX(a.high, 0), 1, NULL};
    case IR_DIV:
        if (by_constant && b.low > 0)
            return (Facts){a.low / b.low, a.high / b.low, multiple_of_quotient(a, b.low), NULL};
        return b.low >= 0 ? (Facts){MIN(a.low, 0), MAX(a.high, 0), 1, NULL} : unknown;
    case IR_REM:
        return (Facts){MIN(MAX(a.low, 1 - magnitude(b)), 0), MAX(MIN(a.high, magnitude(b) - 1), 0), common, NULL};
    case IR_AND:
    case IR_OR:
    case IR_XOR: return of_bitwise(op, unknown, a, b);
    default: return unknown;
    }
}

static Facts unlimited(const Instr *instr) {
    Instr *const *operands = instr->operands;
    switch (instr->op) {
    case IR_CONSTANT: {
        Wide value = ir_integer_of(instr);
        return (Facts){value, value, (uint64_t)(value < 0 ? -value : value), NULL};
    }
    case IR_SHARED: return (Facts){0, HIGHEST_SHARED_ADDRESS, gcd(SHARED_ALIGNMENT, instr->storage.offset), instr};
    case IR_ARRAY: return (Facts){0, HIGHEST_SHARED_ADDRESS, ARRAY_ALIGNMENT, NULL};
    case IR_GET: return operands[0]->facts;
    case IR_CONVERT: return type_is_float(operands[0]->type) ? facts_of_type(instr->type) : operands[0]->facts;
    case IR_SELECT: return facts_union(operands[1]->facts, operands[2]->facts);
    case IR_NEG: return (Facts){-operands[0]->facts.high, -operands[0]->facts.low, operands[0]->facts.multiple, NULL};
    case IR_ABS: return (Facts){0, magnitude(operands[0]->facts), operands[0]->facts.multiple, NULL};
    default:
        if (instr->op >= IR_ADD && instr->op <= IR_SHR)
            return of_binary(instr->op, instr->type, operands[0]->facts, operands[1]->facts);
        return facts_of_type(instr->type);
    }
}

Facts facts_derive(const Instr *instr) {
    Facts whole = facts_of_type(instr->type);
    if (!type_is_integer(instr->type))
        return whole;
    Facts facts = unlimited(instr);
    if (facts.low >= whole.low && facts.high <= whole.high)
        return facts;
    /* Wrapping keeps only the low zero bits. */
    whole.multiple = MIN(power_of_two_in(facts.multiple), 1ull << (type_bits(instr->type) - 1));
    whole.origin = facts.origin;
    return whole;
}
