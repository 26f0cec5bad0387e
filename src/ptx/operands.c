/* Registers, immediates, and lines made of them. Registers are untyped, so a bitcast costs nothing. */
#include "ptx/emitter.h"
#include <inttypes.h>
#include <string.h>

void emit(Emitter *emitter, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_add(&emitter->body, "\t");
    for (const char *hole; (hole = strchr(format, '@')); format = hole + 1) {
        text_append(&emitter->body, format, (size_t)(hole - format));
        text_add(&emitter->body, va_arg(args, const char *));
    }
    text_add(&emitter->body, format);
    text_add(&emitter->body, "\n");
    va_end(args);
}

static RegisterClass class_of(Type type) {
    int bits = type_bits(type);
    return bits == 1 ? REG_PREDICATE : bits <= 16 ? REG_16 : bits == 32 ? REG_32 : REG_64;
}

int register_bits(Type type) { return MAX(type_bits(type), 16); }

const char *bits_suffix(Type type) {
    static const char *const suffixes[] = {"pred", "b16", "b32", "b64"};
    return suffixes[class_of(type)];
}

const char *memory_suffix(Type type) { return type_bits(type) != 8 ? bits_suffix(type) : type == T_S8 ? "s8" : "u8"; }

static const char *numbered(Emitter *emitter, const char *prefix, Wide number) {
    char space[64];
    Text text = {emitter->unit, space, 0, sizeof space};
    text_add(&text, prefix);
    text_add_integer(&text, number);
    return unit_copy(emitter->unit, text.bytes, text.length);
}

const char *new_register(Emitter *emitter, Type type) {
    static const char *const prefixes[] = {"%p", "%h", "%r", "%rd"};
    return numbered(emitter, prefixes[class_of(type)], emitter->register_counts[class_of(type)]++);
}

static const char *immediate(Emitter *emitter, const Instr *constant) {
    if (constant->type == T_F32)
        return unit_format(emitter->unit, "0f%08" PRIX64, constant->bits);
    if (constant->type == T_F64)
        return unit_format(emitter->unit, "0d%016" PRIX64, constant->bits);
    return numbered(emitter, "", (int64_t)constant->bits);
}

const char *register_of(Emitter *emitter, const Instr *value) {
    if (!ir_is_constant(value)) {
        const char **name = &emitter->registers[value->id];
        return *name ? *name : (*name = new_register(emitter, value->type));
    }
    if (value->type == T_VOID)
        return immediate(emitter, value);
    const char *name = new_register(emitter, value->type);
    emit(emitter, "mov.@ @, @;", bits_suffix(value->type), name, immediate(emitter, value));
    return name;
}

const char *operand_of(Emitter *emitter, const Instr *value) {
    bool has_immediates = type_is_integer(value->type) || value->type == T_F32 || value->type == T_F64;
    return ir_is_constant(value) && has_immediates ? immediate(emitter, value) : register_of(emitter, value);
}
