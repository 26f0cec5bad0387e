/* Integer arithmetic, logic, comparison and moves. */
#include "sim/instructions/numbers.h"
#include "sim/machine/machine.h"
#include "sim/machine/wide.h"

__extension__ typedef unsigned __int128 Product;

static inline uint64_t high_product(uint64_t a, uint64_t b, unsigned bits, bool is_signed) {
    a = extend(a, bits, is_signed);
    b = extend(b, bits, is_signed);
    return (uint64_t)((is_signed ? (Product)((Wide)(int64_t)a * (int64_t)b) : (Product)a * b) >> bits);
}

static inline bool less(uint64_t a, uint64_t b, unsigned bits, bool is_signed) {
    return is_signed ? sign_extend(a, bits) < sign_extend(b, bits) : low_bits(a, bits) < low_bits(b, bits);
}

/* Division by zero gives all ones, as on hardware. */
static uint64_t divide(uint64_t a, uint64_t b, unsigned bits, bool is_signed, bool remainder) {
    a = extend(a, bits, is_signed);
    b = extend(b, bits, is_signed);
    if (!b)
        return UINT64_MAX;
    if (is_signed && b == UINT64_MAX)
        return remainder ? 0 : -a;
    if (is_signed)
        return (uint64_t)(remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
    return remainder ? a % b : a / b;
}

static int64_t saturate32(int64_t value) { return MAX(MIN(value, INT32_MAX), INT32_MIN); }

static uint64_t extreme(const Instruction *in, uint64_t a, uint64_t b, unsigned bits) {
    uint64_t chosen = less(a, b, bits, in->is_signed) == in->opcode->variant ? b : a;
    return has(in, MOD_RELU) && sign_extend(chosen, bits) < 0 ? 0 : low_bits(chosen, bits);
}

static uint64_t reverse(uint64_t value, unsigned bits) {
    uint64_t reversed = 0;
    for (unsigned i = 0; i < bits; i++)
        reversed = reversed << 1 | (value >> i & 1);
    return reversed;
}

static unsigned bit_length(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }
static uint64_t ones(uint64_t count) { return count >= 64 ? UINT64_MAX : (1ull << count) - 1; }

static uint64_t find_top_bit(const Instruction *in, uint64_t value) {
    value = extend(value, in->bits, in->is_signed);
    unsigned length = bit_length(in->is_signed && (int64_t)value < 0 ? ~value : value);
    return length && has(in, MOD_SHIFTAMT) ? in->bits - length : length - 1;
}

static uint64_t extract(uint64_t value, unsigned start, unsigned length, unsigned bits, bool is_signed) {
    value = extend(value, bits, is_signed);
    value = is_signed ? (uint64_t)((int64_t)value >> MIN(start, 63)) : start < 64 ? value >> start : 0;
    return length ? extend(value, MIN(length, 64), is_signed) : 0;
}

/* These two have no branch, so that they become vectors. */
static inline uint64_t unless_past_64(uint64_t count) { return (count & (UINT32_MAX - 63)) ? 0 : UINT64_MAX; }

static inline uint64_t shifted_right(uint64_t value, uint64_t count, bool is_signed) {
    uint64_t fill = -(value >> 63 & is_signed);
    return ((value ^ fill) >> (count & 63) & unless_past_64(count)) ^ fill;
}

static uint64_t insert(uint64_t field, uint64_t into, unsigned start, unsigned length) {
    return start >= 64 ? into : (into & ~(ones(length) << start)) | (field & ones(length)) << start;
}

static uint32_t amount(const Instruction *in, uint64_t count) {
    return has(in, MOD_CLAMP) ? MIN((uint32_t)count, 32) : count % 32;
}

static uint64_t pair(uint64_t low, uint64_t high) { return high << 32 | (uint32_t)low; }

static uint64_t permute(uint64_t bytes, uint64_t selectors) {
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint8_t byte = (uint8_t)(bytes >> 8 * (selectors & 7));
        result |= (uint64_t)(selectors & 8 ? (byte & 0x80 ? 0xFF : 0) : byte) << 8 * i;
    }
    return result;
}

static const uint16_t permute_modes[][4] = {{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
                                            {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
                                            {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};

static uint64_t look_up(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (int i = 0; i < 8; i++)
        result |= table >> i & 1 ? (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c) : 0;
    return result;
}

/* Counts set bits from base, upwards or downwards by the sign of offset. */
static uint32_t find_nth_bit(uint32_t mask, uint32_t base, int32_t offset) {
    int64_t left = offset < 0 ? -(int64_t)offset : offset;
    if (!offset)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    for (; base < 32; base += offset < 0 ? UINT32_MAX : 1)
        if (mask >> base & 1 && !--left)
            return base;
    return UINT32_MAX;
}

static uint64_t dot(const Instruction *in, uint64_t a, uint64_t b, unsigned count) {
    uint64_t total = 0;
    for (unsigned i = 0; i < count; i++)
        total +=
            extend(a >> 32 / count * i, 32 / count, in->is_signed) * extend(b >> 8 * i, 8, in->types[1] == TYPE_S32);
    return total;
}

static bool is_not_negative(const Instruction *in, uint32_t bits) {
    if (in->types[1] != TYPE_F32)
        return (int32_t)bits >= 0;
    return (has(in, MOD_FTZ) ? flush_subnormal(TYPE_F32, f32_from_bits(bits)) : f32_from_bits(bits)) >= 0;
}

#define X(value) extend(value, bits, is_signed)
WIDE_LANEWISE(add, a + b)
WIDE_LANEWISE(subtract, a - b)
LANEWISE(add_saturating, saturate32((int64_t)X(a) + (int64_t)X(b) * (in->opcode->variant ? -1 : 1)))
LANEWISE(add_halves, (uint16_t)(a + b) | ((a >> 16) + (b >> 16)) << 16)
WIDE_LANEWISE(multiply, (a * b))
LANEWISE(multiply_high, high_product(a, b, bits, is_signed))
WIDE_LANEWISE(multiply_wide, X(a) * X(b))
WIDE_LANEWISE(multiply_add, (a * b) + c)
LANEWISE(multiply_add_high, high_product(a, b, bits, is_signed) + c)
WIDE_LANEWISE(multiply_add_wide, X(a) * X(b) + c)
LANEWISE(multiply24, (extend(a, 24, is_signed) * extend(b, 24, is_signed) >> (has(in, MOD_HI) ? 16 : 0)) +
                         (in->opcode->variant ? c : 0))
LANEWISE(multiply_add_saturating, saturate32((in->opcode->variant ? sign_extend(a, 24) * sign_extend(b, 24) >> 16
                                                                  : (int64_t)X(a) * (int64_t)X(b) >> 32) +
                                             (int64_t)X(c)))
LANEWISE(quotient, divide(a, b, bits, is_signed, false))
LANEWISE(remainder_of, divide(a, b, bits, is_signed, true))
LANEWISE(absolute, sign_extend(a, bits) < 0 ? -a : a)
WIDE_LANEWISE(negate, -a)
LANEWISE(min_or_max, extreme(in, a, b, bits))
LANEWISE(min_or_max_halves, extreme(in, a, b, 16) | extreme(in, a >> 16, b >> 16, 16) << 16)
LANEWISE(absolute_difference, c + (less(a, b, bits, is_signed) ? b - a : a - b))
LANEWISE(dot4, dot(in, a, b, 4) + c)
LANEWISE(dot2, dot(in, a, b >> (has(in, MOD_HI) ? 16 : 0), 2) + c)
WIDE_LANEWISE(bit_and, (a & b))
WIDE_LANEWISE(bit_or, a | b)
WIDE_LANEWISE(bit_xor, a ^ b)
WIDE_LANEWISE(bit_not, ~a)
LANEWISE(logical_not, !X(a))
LANEWISE(logic3, look_up(a, b, c, e))
WIDE_LANEWISE(shift_left, a << (b & 63) & unless_past_64(b))
WIDE_LANEWISE(shift_right, shifted_right(X(a), b, is_signed))
LANEWISE(funnel_left, pair(a, b) << amount(in, c) >> 32)
LANEWISE(funnel_right, pair(a, b) >> amount(in, c))
LANEWISE(count_ones, __builtin_popcountll(X(a)))
LANEWISE(leading_zeros, bits - bit_length(X(a)))
LANEWISE(top_bit, find_top_bit(in, a))
LANEWISE(nth_bit, find_nth_bit((uint32_t)a, (uint32_t)b, (int32_t)c))
LANEWISE(reverse_bits, reverse(a, bits))
LANEWISE(field_extract, extract(a, b & 0xFF, c & 0xFF, bits, is_signed))
LANEWISE(field_insert, insert(a, b, c & 0xFF, e & 0xFF))
LANEWISE(field_extend, extract(a, 0, amount(in, b), bits, is_signed))
LANEWISE(field_mask, ones(amount(in, b)) << amount(in, a))
LANEWISE(permute_bytes, permute(pair(a, b), in->opcode->variant ? permute_modes[in->opcode->variant - 1][c & 3] : c))
WIDE_LANEWISE(select_value, b ^ ((a ^ b) & -(c & 1)))
LANEWISE(select_by_sign, is_not_negative(in, (uint32_t)c) ? a : b)
#undef X

enum { CARRY_IN = 1, SUBTRACTS = 2, MULTIPLIES = 4 };

/* A subtraction adds the complement, so it sets the flag when it does not borrow. The PTX ISA says otherwise, but
 * nvcc's division of 128-bit integers reads a subtraction's flag with addc, and counts on this. */
static void with_carry(Warp *warp, const Instruction *in, Lanes lanes) {
    unsigned variant = in->opcode->variant, bits = in->bits;
    FOR_LANES (lane, lanes) {
        uint64_t a = value_of(warp, &in->operands[1], lane), b = value_of(warp, &in->operands[2], lane);
        if (variant & MULTIPLIES) {
            a = has(in, MOD_HI) ? high_product(a, b, bits, in->is_signed) : a * b;
            b = value_of(warp, &in->operands[3], lane);
        }
        bool subtracts = variant & SUBTRACTS, carry = variant & CARRY_IN ? warp->carry >> lane & 1 : subtracts;
        Product result = (Product)low_bits(a, bits) + low_bits(subtracts ? ~b : b, bits) + carry;
        put_derived(warp, in, in->operands, lane, (uint64_t)result);
        if (has(in, MOD_CC))
            warp->carry = (warp->carry & ~(1u << lane)) | (Lanes)(result >> bits & 1) << lane;
    }
}

static inline unsigned outcome(double x, double y) {
    return (x < y) * COMPARE_LESS | (x == y) * COMPARE_EQUAL | (x > y) * COMPARE_GREATER |
           isunordered(x, y) * COMPARE_UNORDERED;
}

static bool compare_reals(const Instruction *in, Type type, uint64_t a, uint64_t b) {
    double x = real_from_bits(type, a), y = real_from_bits(type, b);
    if (has(in, MOD_FTZ)) {
        x = flush_subnormal(type, x);
        y = flush_subnormal(type, y);
    }
    return in->compare & outcome(x, y);
}

static bool compare(const Instruction *in, Type type, uint64_t a, uint64_t b) {
    if (sim_types[type].class == CLASS_FLOAT)
        return compare_reals(in, type, a, b);
    unsigned shift = 64u - sim_types[type].bits;
    uint64_t flip = (uint64_t)(sim_types[type].class == CLASS_SIGNED && !(in->compare & COMPARE_UNSIGNED)) << 63;
    a = a << shift ^ flip;
    b = b << shift ^ flip;
    return in->compare >> ((a >= b) + (a > b)) & 1;
}

static bool combine(Warp *warp, const Instruction *in, const Operand *with, unsigned lane, bool holds) {
    bool other = value_of(warp, with, lane) & 1;
    return !with->kind ? holds : has(in, MOD_AND) ? holds && other : has(in, MOD_OR) ? holds || other : holds != other;
}

/* As compare, for every lane. */
WIDE_FUNCTION(compare_lanes, (const Instruction *in, Lanes lanes, const Values *values), (in, lanes, values)) {
    const uint64_t *a = values->sources[0], *b = values->sources[1];
    uint64_t *d = values->d, wanted = in->compare;
    Type type = element_type(in->types[0]);
    if (sim_types[type].class != CLASS_FLOAT) {
        unsigned shift = 64u - in->bits;
        uint64_t flip = (uint64_t)(!in->is_signed || wanted & COMPARE_UNSIGNED) << 63;
        FOR_LANES_WIDE(i, lanes, {
            int64_t x = (int64_t)(a[i] << shift ^ flip), y = (int64_t)(b[i] << shift ^ flip);
            d[i] = (x < y ? wanted : x == y ? wanted / COMPARE_EQUAL : wanted / COMPARE_GREATER) & 1;
        });
    } else if (type == TYPE_F32 && !has(in, MOD_FTZ)) {
        FOR_LANES (i, lanes)
            d[i] = !!(wanted & outcome(f32_from_bits((uint32_t)a[i]), f32_from_bits((uint32_t)b[i])));
    } else {
        FOR_LANES (i, lanes)
            d[i] = compare_reals(in, type, a[i], b[i]);
    }
}

static void set_predicate(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *operands = in->operands;
    const Register *a = source(warp, &operands[2]), *b = source(warp, &operands[3]);
    Type type = element_type(in->types[0]);
    if (operands[0].kind && !operands[1].kind && !operands[4].kind && !((a->undefined | b->undefined) & lanes)) {
        Register *result = &warp->registers[operands[0].index];
        compare_lanes(in, lanes, &(Values){result->lane, {a->lane, b->lane}});
        result->undefined &= ~lanes;
        return;
    }
    FOR_LANES (lane, lanes) {
        uint64_t x = value_of(warp, &operands[2], lane), y = value_of(warp, &operands[3], lane);
        bool first = compare(in, type, x, y),
             second = type == in->types[0] ? !first : compare(in, type, x >> 16, y >> 16);
        second = combine(warp, in, &operands[4], lane, second);
        put_derived(warp, in, &operands[0], lane, combine(warp, in, &operands[4], lane, first));
        put_derived(warp, in, &operands[1], lane, second);
    }
}

static void set_value(Warp *warp, const Instruction *in, Lanes lanes) {
    Type from = element_type(in->types[1]), to = element_type(in->types[0]);
    unsigned halves = from == in->types[1] ? 1 : 2;
    uint64_t truth = sim_types[to].class == CLASS_FLOAT ? real_to_bits(to, 1, ROUND_EVEN, false) : ones(32 / halves);
    FOR_LANES (lane, lanes) {
        uint64_t a = value_of(warp, &in->operands[1], lane), b = value_of(warp, &in->operands[2], lane), result = 0;
        for (unsigned shift = 0; shift < 16 * halves; shift += 16)
            if (combine(warp, in, &in->operands[3], lane, compare(in, from, a >> shift, b >> shift)))
                result |= truth << shift;
        put_derived(warp, in, in->operands, lane, result);
    }
}

/* Packs a list into one register, or the other way. */
static void move_parts(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *to = &in->operands[0], *from = &in->operands[1];
    unsigned from_bits = in->bits / operand_count(from), to_bits = in->bits / operand_count(to);
    FOR_LANES (lane, lanes) {
        uint64_t value = 0, unknown = 0;
        const Instruction *origin = NULL;
        for (uint32_t i = 0; i < operand_count(from); i++) {
            const Operand *part = operand_item(from, i);
            uint64_t garbage = low_bits(unknown_bits(warp, part, lane), from_bits);
            value |= low_bits(source(warp, part)->lane[lane], from_bits) << i * from_bits;
            unknown |= garbage << i * from_bits;
            origin = garbage ? origin_of(warp, part) : origin;
        }
        for (uint32_t i = 0; i < operand_count(to); i++) {
            put(warp, operand_item(to, i), lane, value >> i * to_bits);
            if (unknown)
                set_unknown(warp, operand_item(to, i), lane, unknown >> i * to_bits, origin);
        }
    }
}

WIDE_FUNCTION(move, (Warp * warp, const Instruction *in, Lanes lanes), (warp, in, lanes)) {
    const Operand *to = &in->operands[0], *from = &in->operands[1];
    if (reads_garbage(warp, in, lanes)) {
        move_parts(warp, in, lanes);
        return;
    }
    const uint64_t *whole = source(warp, operand_item(from, 0))->lane;
    for (uint32_t i = 1; i < operand_count(from); i++) {
        const uint64_t *part = source(warp, &from->items[i])->lane;
        uint64_t *joined = scratch_register(warp)->lane;
        unsigned shift = i * in->bits / from->count;
        FOR_WHOLE_WARP (lane)
            joined[lane] = low_bits(whole[lane], shift) | part[lane] << shift;
        whole = joined;
    }
    /* Any part may share its slot with the whole. */
    if (operand_count(to) > 1)
        whole = memcpy(scratch_register(warp)->lane, whole, sizeof warp->registers->lane);
    for (uint32_t i = 0; i < operand_count(to); i++) {
        uint64_t *part = overwrite(warp, operand_item(to, i), lanes)->lane;
        unsigned shift = i ? i * in->bits / to->count : 0;
        FOR_LANES_WIDE(lane, lanes, part[lane] = whole[lane] >> shift);
    }
}

/* Moves a vector or a .b128, whose parts may be of different sizes on the two sides. */
static void move_vector(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *to = &in->operands[0], *from = &in->operands[1];
    size_t bytes = in->bits / 8u * in->vector, from_bytes = bytes / from->count, to_bytes = bytes / to->count;
    FOR_LANES (lane, lanes) {
        uint8_t value[32] = {0}, unknown[32] = {0};
        const Instruction *origin = NULL;
        for (uint32_t i = 0; i < from->count; i++) {
            uint64_t garbage = unknown_bits(warp, &from->items[i], lane);
            memcpy(value + i * from_bytes, &source(warp, &from->items[i])->lane[lane], from_bytes);
            memcpy(unknown + i * from_bytes, &garbage, from_bytes);
            origin = garbage ? origin_of(warp, &from->items[i]) : origin;
        }
        for (uint32_t i = 0; i < to->count; i++) {
            uint64_t part = 0, garbage = 0;
            memcpy(&part, value + i * to_bytes, to_bytes);
            memcpy(&garbage, unknown + i * to_bytes, to_bytes);
            put(warp, &to->items[i], lane, part);
            set_unknown(warp, &to->items[i], lane, garbage, origin);
        }
    }
}

static const char *validate_vector_move(const Instruction *in) {
    for (int side = 0; side < 2; side++) {
        uint32_t count = operand_count(&in->operands[side]);
        if (in->vector == 1 || (count != in->vector && (count != 4 || in->bits != 64)))
            return "has a list whose length is not its vector's";
    }
    return NULL;
}

static void logic3_and_predicate(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes) {
        uint64_t sources[4];
        for (int i = 0; i < 4; i++)
            sources[i] = value_of(warp, &in->operands[2 + i], lane);
        uint32_t result = (uint32_t)look_up(sources[0], sources[1], sources[2], sources[3]);
        put_derived(warp, in, &in->operands[1], lane, combine(warp, in, &in->operands[6], lane, result));
        put_derived(warp, in, &in->operands[0], lane, result);
    }
}

static const char *validate_move(const Instruction *in) {
    uint32_t parts = operand_count(&in->operands[0]) * operand_count(&in->operands[1]);
    return parts == 1 || ((parts == 2 || parts == 4) && in->bits >= 8 * parts) ? NULL : "packs two or four parts";
}

static const char *validate_comparison(const Instruction *in) { return in->compare ? NULL : "names no comparison"; }

#define ALL_TYPES INTEGER_TYPES BIT_TYPES " f32 f64 "
#define COMPARISONS " eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz "
#define CARRY_TYPES " u32 s32 u64 s64 cc "

const Opcode integer_opcodes[] = {
    {"add", "dvv", INTEGER_TYPES, .compute = add},
    {"add", "dvv", "u16x2 s16x2", .compute = add_halves},
    {"sub", "dvv", INTEGER_TYPES, .compute = subtract},
    {"add", "dvv", "sat s32", .compute = add_saturating},
    {"sub", "dvv", "sat s32", .compute = add_saturating, .variant = 1},
    {"add", "dvv", CARRY_TYPES, .run = with_carry},
    {"addc", "dvv", CARRY_TYPES, .run = with_carry, .variant = CARRY_IN},
    {"sub", "dvv", CARRY_TYPES, .run = with_carry, .variant = SUBTRACTS},
    {"subc", "dvv", CARRY_TYPES, .run = with_carry, .variant = SUBTRACTS | CARRY_IN},
    {"mad.lo.cc", "dvvv", CARRY_TYPES, .run = with_carry, .variant = MULTIPLIES},
    {"mad.hi.cc", "dvvv", CARRY_TYPES, .run = with_carry, .variant = MULTIPLIES},
    {"madc", "dvvv", CARRY_TYPES "lo hi", .run = with_carry, .variant = MULTIPLIES | CARRY_IN},
    {"mul.lo", "dvv", INTEGER_TYPES, .compute = multiply},
    {"mul.hi", "dvv", INTEGER_TYPES, .compute = multiply_high},
    {"mul.wide", "dvv", "u16 s16 u32 s32", .compute = multiply_wide},
    {"mad.lo", "dvvv", INTEGER_TYPES, .compute = multiply_add, .spread = SPREAD_MULTIPLY_ADD},
    {"mad.hi", "dvvv", INTEGER_TYPES, .compute = multiply_add_high},
    {"mad.wide", "dvvv", "u16 s16 u32 s32", .compute = multiply_add_wide},
    {"mad.hi.sat", "dvvv", "s32", .compute = multiply_add_saturating},
    {"mad24.hi.sat", "dvvv", "s32", .compute = multiply_add_saturating, .variant = 1},
    {"mul24", "dvv", "lo hi u32 s32", .compute = multiply24},
    {"mad24", "dvvv", "lo hi u32 s32", .compute = multiply24, .variant = 1},
    {"div", "dvv", INTEGER_TYPES, .compute = quotient},
    {"rem", "dvv", INTEGER_TYPES, .compute = remainder_of},
    {"abs", "dv", SIGNED_TYPES, .compute = absolute},
    {"neg", "dv", SIGNED_TYPES, .compute = negate},
    {"min", "dvv", INTEGER_TYPES "relu", .compute = min_or_max},
    {"max", "dvv", INTEGER_TYPES "relu", .compute = min_or_max, .variant = 1},
    {"min", "dvv", "u16x2 s16x2 relu", .compute = min_or_max_halves},
    {"max", "dvv", "u16x2 s16x2 relu", .compute = min_or_max_halves, .variant = 1},
    {"sad", "dvvv", INTEGER_TYPES, .compute = absolute_difference},
    {"dp4a", "dvvv", "u32 s32", .compute = dot4, .sm = 61},
    {"dp2a", "dvvv", "lo hi u32 s32", .compute = dot2},
    {"and", "dvv", BIT_TYPES "pred", .compute = bit_and, .spread = SPREAD_AND},
    {"or", "dvv", BIT_TYPES "pred", .compute = bit_or, .spread = SPREAD_OR},
    {"xor", "dvv", BIT_TYPES "pred", .compute = bit_xor, .spread = SPREAD_XOR},
    {"not", "dv", BIT_TYPES "pred", .compute = bit_not, .spread = SPREAD_XOR},
    {"cnot", "dv", BIT_TYPES, .compute = logical_not},
    {"lop3", "dvvvv", "b32", .compute = logic3, .spread = SPREAD_XOR},
    {"lop3", "d|vvvvv", "and or b32", logic3_and_predicate, .sm = 70},
    {"shl", "dvv", BIT_TYPES, .compute = shift_left, .spread = SPREAD_MOVE_ONE},
    {"shr", "dvv", BIT_TYPES INTEGER_TYPES, .compute = shift_right, .spread = SPREAD_MOVE_ONE},
    {"shf.l", "dvvv", "clamp wrap b32", .compute = funnel_left, .spread = SPREAD_MOVE_TWO},
    {"shf.r", "dvvv", "clamp wrap b32", .compute = funnel_right, .spread = SPREAD_MOVE_TWO},
    {"popc", "dv", "b32 b64", .compute = count_ones},
    {"clz", "dv", "b32 b64", .compute = leading_zeros},
    {"bfind", "dv", "shiftamt u32 s32 u64 s64", .compute = top_bit},
    {"fns", "dvvv", "b32", .compute = nth_bit},
    {"brev", "dv", "b32 b64", .compute = reverse_bits, .spread = SPREAD_MOVE_ONE},
    {"bfe", "dvvv", "u32 s32 u64 s64", .compute = field_extract, .spread = SPREAD_MOVE_ONE},
    {"bfi", "dvvvv", "b32 b64", .compute = field_insert, .spread = SPREAD_MOVE_TWO},
    {"szext", "dvv", "clamp wrap u32 s32", .compute = field_extend, .spread = SPREAD_MOVE_ONE},
    {"bmsk", "dvv", "clamp wrap b32", .compute = field_mask},
    {"prmt", "dvvv", "b32", .compute = permute_bytes, .spread = SPREAD_MOVE_TWO},
    {"prmt", "dvvv", "b32 f4e", .compute = permute_bytes, .spread = SPREAD_MOVE_TWO, .variant = 1},
    {"prmt", "dvvv", "b32 b4e", .compute = permute_bytes, .spread = SPREAD_MOVE_TWO, .variant = 2},
    {"prmt", "dvvv", "b32 rc8", .compute = permute_bytes, .spread = SPREAD_MOVE_TWO, .variant = 3},
    {"prmt", "dvvv", "b32 ecl", .compute = permute_bytes, .spread = SPREAD_MOVE_TWO, .variant = 4},
    {"prmt", "dvvv", "b32 ecr", .compute = permute_bytes, .spread = SPREAD_MOVE_TWO, .variant = 5},
    {"prmt", "dvvv", "b32 rc16", .compute = permute_bytes, .spread = SPREAD_MOVE_TWO, .variant = 6},
    {"selp", "dvvv", ALL_TYPES, .compute = select_value, .spread = SPREAD_MOVE_TWO},
    {"slct", "dvvv", ALL_TYPES "ftz", .compute = select_by_sign, .spread = SPREAD_MOVE_TWO},
    {"setp", "d|vv?v", ALL_TYPES HALF_TYPES COMPARISONS, set_predicate, .validate = validate_comparison,
     .flags = OP_COMPARES},
    {"set", "dvv?v", ALL_TYPES HALF_TYPES COMPARISONS, set_value, .validate = validate_comparison,
     .flags = OP_TWO_TYPES},
    {"mov", "DV", ALL_TYPES "pred f16 f16x2", move, .validate = validate_move, .flags = OP_MOVES},
    {"mov", "DV", ALL_TYPES "b128 f16 f16x2 v2 v4", move_vector, .validate = validate_vector_move},
    {0},
};
