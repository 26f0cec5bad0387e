/* Scalar instructions. Where the target has none for a 16-bit float, it computes in f32. */
#include "base/diagnostic.h"
#include "ptx/emitter.h"

static const char *spelling(Type type) { return type_info[type].spelling; }
static bool is_fp8(Type type) { return element_is_fp8(type_element(type)); }
static bool is_half(Type type) { return type == T_F16 || type == T_BF16; }

/* The type that PTX computes an integer in. */
static Type held_as(Type type) {
    return type_is_integer(type) ? type_integer(register_bits(type), type_is_signed(type)) : type;
}

static void extend_byte(Emitter *emitter, Type type, const char *to, const char *from) {
    type = is_fp8(type) ? T_U8 : type;
    if (type_bits(type) == 8)
        emit(emitter, "cvt.@.@ @, @;", spelling(held_as(type)), spelling(type), to, from);
}

static const char *widen_half(Emitter *emitter, Type type, const char *half) {
    const char *wide = new_register(emitter, T_F32);
    if (type == T_F16) {
        emit(emitter, "cvt.f32.f16 @, @;", wide, half);
    } else {
        const char *zero = new_register(emitter, T_U16);
        emit(emitter, "mov.b16 @, 0;", zero);
        emit(emitter, "mov.b32 @, {@, @};", wide, zero, half);
    }
    return wide;
}

static void narrow_to_half(Emitter *emitter, Type type, const char *to, Type from, const char *value) {
    if (type == T_BF16 && !arch_has(emitter->arch, HAS_BF16))
        unit_fail(emitter->unit, "unsupported", "rounding to BFloat16 needs %s", targets_with(HAS_BF16).text);
    if (type == T_BF16 && from != T_F32 && !arch_has(emitter->arch, HAS_BF16_ARITHMETIC)) {
        const char *single = new_register(emitter, T_F32);
        emit(emitter, "cvt.rn.f32.@ @, @;", spelling(from), single, value);
        narrow_to_half(emitter, type, to, T_F32, single);
    } else {
        emit(emitter, "cvt.rn.@.@ @, @;", spelling(type), spelling(from), to, value);
    }
}

static void require_conversion(Emitter *emitter, Type type) {
    Feature needed = is_fp8(type) ? HAS_FP8 : HAS_TF32;
    if (!arch_has(emitter->arch, needed))
        unit_fail(emitter->unit, "unsupported", "converting %s needs %s", spelling(type), targets_with(needed).text);
    if (is_fp8(type) && target_of(emitter->arch) == first_target_with(HAS_FP8))
        emitter->version = MAX(emitter->version, 81); /* PTX gave Ada these conversions after it gave them to Hopper */
}

/* One of the two types is f32, and the other is for storage only. FP8 converts in pairs. */
static void emit_storage_convert(Emitter *emitter, Type to, const char *result, Type from, const char *value) {
    require_conversion(emitter, to == T_F32 ? from : to);
    if (to == T_TF32) {
        emit(emitter, "cvt.rna.tf32.f32 @, @;", result, value);
    } else if (from == T_F32) {
        emit(emitter, "cvt.rn.satfinite.@x2.f32 @, 0f00000000, @;", spelling(to), result, value);
    } else {
        const char *pair = new_register(emitter, T_U32), *half = new_register(emitter, T_F16);
        emit(emitter, "cvt.rn.f16x2.@x2 @, @;", spelling(from), pair, value);
        emit(emitter, "cvt.u16.u32 @, @;\n\tcvt.f32.f16 @, @;", half, pair, result, half);
    }
}

static void emit_convert(Emitter *emitter, const Instr *instr) {
    Type to = instr->type, from = held_as(instr->operands[0]->type);
    const char *value = register_of(emitter, instr->operands[0]), *result = register_of(emitter, instr);
    if (type_is_storage_only(to) || type_is_storage_only(from)) {
        emit_storage_convert(emitter, to, result, from, value);
        return;
    }
    if (is_half(from)) {
        value = widen_half(emitter, from, value);
        from = T_F32;
    }
    if (is_half(to)) {
        narrow_to_half(emitter, to, result, from, value);
    } else if (to == from) {
        emit(emitter, "mov.@ @, @;", bits_suffix(to), result, value);
    } else {
        bool is_exact = type_is_integer(to) ? type_is_integer(from) : from == T_F32;
        const char *rounding = is_exact ? "" : type_is_float(to) ? ".rn" : ".rzi";
        emit(emitter, "cvt@.@.@ @, @;", rounding, spelling(to), spelling(from), result, value);
    }
}

static bool narrows_single(const Instr *value) {
    return value->op == IR_CONVERT && (is_half(value->type) || is_fp8(value->type)) &&
           value->operands[0]->type == T_F32;
}

static void emit_pack(Emitter *emitter, const Instr *instr) {
    const Instr *low = instr->operands[0], *high = instr->operands[1];
    const char *result = register_of(emitter, instr);
    if (narrows_single(low) && narrows_single(high) && low->type == high->type &&
        arch_has(emitter->arch, HAS_PAIR_CONVERSIONS)) {
        emit(emitter, "cvt.rn@.@x2.f32 @, @, @;", is_fp8(low->type) ? ".satfinite" : "", spelling(low->type), result,
             register_of(emitter, high->operands[0]), register_of(emitter, low->operands[0]));
    } else if (type_bits(low->type) == 8) {
        const char *byte = new_register(emitter, T_U16);
        emit(emitter, "and.b16 @, @, 255;", byte, register_of(emitter, low));
        emit(emitter, "mad.lo.u16 @, @, 256, @;", result, register_of(emitter, high), byte);
    } else {
        emit(emitter, "mov.@ @, {@, @};", bits_suffix(instr->type), result, register_of(emitter, low),
             register_of(emitter, high));
    }
}

static void emit_half_of(Emitter *emitter, const Instr *instr) {
    const char *whole = register_of(emitter, instr->operands[0]), *result = register_of(emitter, instr);
    if (type_bits(instr->type) > 8) {
        const char *halves[2] = {new_register(emitter, instr->type), result};
        emit(emitter, "mov.@ {@, @}, @;", bits_suffix(instr->operands[0]->type), halves[instr->op == IR_LOW],
             halves[instr->op == IR_HIGH], whole);
    } else if (instr->op == IR_HIGH) {
        emit(emitter, "shr.@ @, @, 8;", type_is_signed(instr->type) ? "s16" : "u16", result, whole);
    } else {
        extend_byte(emitter, instr->type, result, whole);
    }
}

static void emit_shift(Emitter *emitter, const Instr *instr) {
    const Instr *amount = instr->operands[1];
    const char *count = ir_is_constant(amount) ? unit_format(emitter->unit, "%u", (uint32_t)amount->bits)
                                               : register_of(emitter, amount);
    if (!ir_is_constant(amount) && type_bits(amount->type) != 32) {
        const char *word = new_register(emitter, T_U32);
        emit(emitter, "cvt.u32.@ @, @;", spelling(held_as(amount->type)), word, count);
        count = word;
    }
    emit(emitter, "@.@ @, @, @;", ir_op_info[instr->op].spelling,
         instr->op == IR_SHL ? bits_suffix(instr->type) : spelling(held_as(instr->type)), register_of(emitter, instr),
         operand_of(emitter, instr->operands[0]), count);
}

static const char *opcode(const Instr *instr, Type type) {
    bool is_float = type_is_float(type);
    switch (instr->op) {
    case IR_MUL: return is_float ? "mul" : "mul.lo";
    case IR_DIV: return is_float ? "div.rn" : "div";
    case IR_FLOOR: return type == T_F64 ? "cvt.rmi.f64" : "cvt.rmi.f32";
    case IR_SQRT: return "sqrt.rn";
    case IR_EQ: return "setp.eq";
    case IR_NE: return is_float ? "setp.neu" : "setp.ne";
    case IR_LT: return "setp.lt";
    case IR_LE: return "setp.le";
    default: return ir_op_info[instr->op].spelling;
    }
}

static const char *type_suffix(const Instr *instr, Type type) {
    if (instr->op == IR_AND || instr->op == IR_OR || instr->op == IR_XOR)
        return bits_suffix(type);
    if (instr->op == IR_NEG && !type_is_float(type))
        return spelling(type_integer(register_bits(type), true));
    bool divides = instr->op == IR_DIV || instr->op == IR_REM;
    if (divides && !type_is_float(type) && instr->operands[0]->facts.low >= 0 && instr->operands[1]->facts.low >= 0)
        return spelling(type_integer(register_bits(type), false)); /* the cheaper of the two */
    return spelling(held_as(type));
}

static void emit_plain(Emitter *emitter, const Instr *instr) {
    Type type = instr->operands[0]->type;
    bool is_native =
        instr->op <= IR_MUL && arch_has(emitter->arch, type == T_F16 ? HAS_F16_ARITHMETIC : HAS_BF16_ARITHMETIC);
    bool widens = is_half(type) && !is_native, narrows = widens && instr->type == type;
    const char *values[2] = {"", ""};
    for (uint32_t i = 0; i < instr->count; i++) {
        values[i] = operand_of(emitter, instr->operands[i]);
        if (widens)
            values[i] = widen_half(emitter, type, values[i]);
    }
    Type computed = widens ? T_F32 : type;
    const char *result = narrows ? new_register(emitter, T_F32) : register_of(emitter, instr);
    emit(emitter, "@.@ @, @@@;", opcode(instr, computed), type_suffix(instr, computed), result, values[0],
         instr->count > 1 ? ", " : "", values[1]);
    if (narrows)
        narrow_to_half(emitter, type, register_of(emitter, instr), T_F32, result);
}

/* ptxas takes abs.s16, neg.s16 and sub.s16 from 0 never to overflow, so if it then widens the result, -32768 has become
 * 32768. These forms wrap. */
static bool emit_wrapping_short(Emitter *emitter, const Instr *instr) {
    if (!type_is_integer(instr->type) || type_bits(instr->type) != 16)
        return false;
    const char *result = register_of(emitter, instr);
    if (instr->op == IR_ABS) {
        const char *wide = new_register(emitter, T_S32);
        emit(emitter, "cvt.s32.s16 @, @;", wide, register_of(emitter, instr->operands[0]));
        emit(emitter, "abs.s32 @, @;", wide, wide);
        emit(emitter, "cvt.u16.u32 @, @;", result, wide);
    } else {
        const char *minuend = instr->op == IR_SUB ? operand_of(emitter, instr->operands[0]) : "0";
        emit(emitter, "sub.u16 @, @, @;", result, minuend, operand_of(emitter, instr->operands[instr->count - 1]));
    }
    return true;
}

/* ptxas divides 64-bit integers in a subroutine of a hundred instructions, and most such integers are small. */
static bool emit_long_division(Emitter *emitter, const Instr *instr) {
    if (!type_is_integer(instr->type) || type_bits(instr->type) != 64 || ir_is_constant(instr->operands[1]))
        return false;
    const char *a = register_of(emitter, instr->operands[0]), *b = register_of(emitter, instr->operands[1]);
    const char *both = new_register(emitter, T_U64), *are_short = new_register(emitter, T_BOOL);
    const char *short_a = new_register(emitter, T_U32), *short_b = new_register(emitter, T_U32);
    const char *name = opcode(instr, instr->type), *result = register_of(emitter, instr);
    const char *label = unit_format(emitter->unit, "$L%u_division%u", emitter->kernel_number, instr->id);
    emit(emitter, "or.b64 @, @, @;", both, a, b);
    emit(emitter, "setp.le.u64 @, @, 0xFFFFFFFF;", are_short, both);
    emit(emitter, "// dirk.assume.either.pred @;", are_short);
    emit(emitter, "@@ bra @_short;", "@", are_short, label);
    emit(emitter, "@.@ @, @, @;", name, type_suffix(instr, instr->type), result, a, b);
    emit(emitter, "bra @_end;", label);

    text_format(&emitter->body, "%s_short:\n", label);
    emit(emitter, "cvt.u32.u64 @, @;", short_a, a);
    emit(emitter, "cvt.u32.u64 @, @;", short_b, b);
    emit(emitter, "@.u32 @, @, @;", name, short_a, short_a, short_b);
    emit(emitter, "cvt.u64.u32 @, @;", result, short_a);
    text_format(&emitter->body, "%s_end:\n", label);
    return true;
}

/* C's fmod, which is exact. A quotient that is rounded towards zero leaves a remainder that an fma computes exactly, so
 * each turn takes 52 bits off. Where the quotient would overflow, a turn divides by a power of two times the divisor.
 */
static void emit_real_remainder(Emitter *emitter, const Instr *instr) {
    static const char infinity[] = "0d7FF0000000000000", nan[] = "0d7FF8000000000000";
    static const char two_to_1000[] = "0d7E70000000000000", two_to_1001[] = "0d7E80000000000000";
    const char *dividend = register_of(emitter, instr->operands[0]), *rest = register_of(emitter, instr);
    const char *divisor = new_register(emitter, T_F64), *scaled = new_register(emitter, T_F64);
    const char *quotient = new_register(emitter, T_F64), *test = new_register(emitter, T_BOOL);
    const char *label = unit_format(emitter->unit, "$L%u_remainder%u", emitter->kernel_number, instr->id);
    emit(emitter, "abs.f64 @, @;", rest, dividend);
    emit(emitter, "abs.f64 @, @;", divisor, register_of(emitter, instr->operands[1]));
    emit(emitter, "setp.lt.f64 @, @, @;", test, rest, infinity);
    emit(emitter, "setp.gt.and.f64 @, @, 0d0000000000000000, @;", test, divisor, test);
    emit(emitter, "selp.b64 @, @, @, @;", rest, rest, nan, test);

    text_format(&emitter->body, "%s_turn:\n", label);
    emit(emitter, "setp.ge.f64 @, @, @;", test, rest, divisor);
    emit(emitter, "@@ bra @_end;", "@!", test, label);
    emit(emitter, "mov.b64 @, @;", scaled, divisor);
    text_format(&emitter->body, "%s_divide:\n", label);
    emit(emitter, "div.rz.f64 @, @, @;", quotient, rest, scaled);
    emit(emitter, "setp.ge.f64 @, @, @;", test, quotient, two_to_1001);
    emit(emitter, "@@ mul.f64 @, @, @;", "@", test, scaled, scaled, two_to_1000);
    emit(emitter, "@@ bra @_divide;", "@", test, label);
    emit(emitter, "cvt.rzi.f64.f64 @, @;", quotient, quotient);
    emit(emitter, "neg.f64 @, @;", quotient, quotient);
    emit(emitter, "fma.rn.f64 @, @, @, @;", rest, quotient, scaled, rest);
    emit(emitter, "bra @_turn;", label);

    text_format(&emitter->body, "%s_end:\n", label);
    emit(emitter, "copysign.f64 @, @, @;", rest, dividend, rest);
}

void emit_arithmetic(Emitter *emitter, const Instr *instr) {
    Instr *const *operands = instr->operands;
    switch (instr->op) {
    case IR_CONVERT: emit_convert(emitter, instr); return;
    case IR_PACK: emit_pack(emitter, instr); return;
    case IR_LOW:
    case IR_HIGH: emit_half_of(emitter, instr); return;
    case IR_SELECT:
        emit(emitter, "selp.@ @, @, @, @;", bits_suffix(instr->type), register_of(emitter, instr),
             operand_of(emitter, operands[1]), operand_of(emitter, operands[2]), register_of(emitter, operands[0]));
        return;
    case IR_BITCAST:
        if (type_bits(instr->type) == 8)
            extend_byte(emitter, instr->type, register_of(emitter, instr), register_of(emitter, operands[0]));
        else
            emitter->registers[instr->id] = register_of(emitter, operands[0]);
        return;
    case IR_DIV:
    case IR_REM:
        if (instr->op == IR_REM && instr->type == T_F64)
            emit_real_remainder(emitter, instr);
        else if (!emit_long_division(emitter, instr))
            emit_plain(emitter, instr);
        break;
    case IR_ABS:
    case IR_NEG:
    case IR_SUB:
        if (!emit_wrapping_short(emitter, instr))
            emit_plain(emitter, instr);
        break;
    case IR_SHL:
    case IR_SHR: emit_shift(emitter, instr); break;
    default: emit_plain(emitter, instr); break;
    }
    extend_byte(emitter, instr->type, register_of(emitter, instr), register_of(emitter, instr));
}
