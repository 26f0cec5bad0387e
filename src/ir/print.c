#include "base/source.h"
#include "ir/ir.h"
#include "ir/services.h"
#include <string.h>

static void print_value(Text *out, const Instr *value) {
    if (!ir_is_constant(value))
        text_format(out, "%%%u", value->id);
    else if (type_is_float(value->type))
        text_format(out, "%.17g", bits_to_real(value->type, value->bits));
    else
        text_add_integer(out, value->type == T_VOID ? (int64_t)value->bits : ir_integer_of(value));
}

static void print_escaped(Text *out, const char *text) {
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            text_format(out, "\\x%02x", *text);
        else
            text_append(out, text, 1);
}

static void print_quoted(Text *out, const char *text) {
    text_add(out, " \"");
    print_escaped(out, text);
    text_add(out, "\"");
}

static void print_details(Text *out, const Instr *instr) {
#define AS_SERVICE_NAME(name) #name,
    static const char *const services[] = {SERVICES(AS_SERVICE_NAME)};
    switch (instr->op) {
    case IR_CALL:
        if (instr->call->is_routine)
            text_format(out, " routine #%u", instr->call->callee);
        else
            text_format(out, " %s", services[instr->call->callee]);
        break;
    case IR_LABEL:
    case IR_GOTO:
    case IR_RESULT: text_format(out, " #%u", instr->index); break;
    case IR_EXIT: text_format(out, " %%%u", instr->construct->id); break;
    case IR_ASM: print_quoted(out, instr->code->text); break;
    case IR_FAIL: print_quoted(out, instr->message); break;
    case IR_LAUNCH: text_format(out, " @%s", instr->kernel->name); break;
    case IR_ARRAY: text_format(out, " [%u bytes]", instr->storage.bytes); break;
    case IR_SHARED:
        print_quoted(out, instr->storage.name);
        text_format(out, " [%u bytes at %u]", instr->storage.bytes, instr->storage.offset);
        break;
    case IR_LOAD:
    case IR_STORE:
        text_format(out, ".%s.%ux%s", space_names[instr->access.space], instr->access.count,
                    type_info[instr->access.element].spelling);
        break;
    case IR_PRINT:
        text_add(out, " \"");
        for (uint32_t i = 0; i <= instr->count; i++) {
            print_escaped(out, instr->pieces[i].text);
            text_add(out, i < instr->count ? instr->pieces[i].format : "\"");
        }
        break;
    case IR_TENSOR_MAP:
        for (uint32_t i = 0; i < (instr->map->is_im2col ? 2 : instr->map->rank); i++)
            text_format(out, "%s%u", i ? "x" : " [box ", instr->map->box[i]);
        text_format(out, ", swizzle %u]", instr->map->swizzle_bytes);
        break;
    default: break;
    }
}

static void print_instr(Text *out, const Instr *instr, int depth) {
    text_format(out, "%*s", 2 * MIN(depth, 40), "");
    if (instr->type != T_VOID)
        text_format(out, "%%%u: %s = ", instr->id, type_info[instr->type].spelling);
    else if (instr->op == IR_LOAD || instr->op == IR_BLOCK || instr->op == IR_LOOP ||
             (instr->op == IR_ASM && instr->code->result_count) || (instr->op == IR_CALL && instr->call->result_count))
        text_format(out, "%%%u = ", instr->id);
    text_add(out, ir_op_info[instr->op].spelling);
    print_details(out, instr);
    for (uint32_t i = 0; i < instr->count; i++) {
        text_add(out, i ? ", " : " ");
        print_value(out, instr->operands[i]);
    }
    Position position = source_position(out->unit, instr->site.loc);
    if (position.source) {
        text_add(out, "  # ");
        print_escaped(out, position.source->path);
        text_format(out, ":%u:%u", position.line, position.column);
    }
    text_add(out, "\n");
}

static void print_function(Text *out, const IrFunction *function) {
    text_format(out, "%s @%s(", function->host ? "kernel" : "host", function->name);
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const Instr *parameter = function->parameters.items[i];
        text_format(out, "%s%%%u: %s", i ? ", " : "", parameter->id, type_info[parameter->type].spelling);
    }
    text_add(out, ")\n");
    bool *declared = NEW_ARRAY(out->unit, bool, function->id_count);
    int depth = 1;
    FOR_EACH_INSTR(instr, function) {
        for (uint32_t i = 0; i < instr->count; i++) {
            const Instr *operand = instr->operands[i];
            if ((operand->op == IR_VARIABLE || operand->op == IR_ARRAY) && !declared[operand->id]) {
                declared[operand->id] = true;
                print_instr(out, operand, depth);
            }
        }
        depth -= instr->op == IR_END || instr->op == IR_ELSE;
        print_instr(out, instr, depth);
        depth += instr->op >= IR_BLOCK && instr->op <= IR_ELSE;
    }
    text_add(out, "end\n");
}

void ir_print(Text *out, const IrModule *module) {
    print_function(out, module->host);
    for (uint32_t i = 0; i < module->routines.count; i++) {
        text_format(out, "\nroutine #%u: ", i);
        print_function(out, module->routines.items[i]);
    }
    for (uint32_t i = 0; i < module->kernels.count; i++) {
        text_add(out, "\n");
        print_function(out, module->kernels.items[i]);
    }
}

const char *ir_printf_format(Unit *unit, const Instr *print) {
    Text format = {.unit = unit};
    for (uint32_t i = 0;; i++) {
        for (const char *at = print->pieces[i].text; *at; at++)
            text_append(&format, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
        if (i == print->count)
            return text_string(&format);
        const char *field = print->pieces[i].format;
        int last = (int)strlen(field) - 1;
        Type type = print->operands[i]->type;
        text_format(&format, "%.*s%s%c", last, field, type == T_S64 || type == T_U64 ? "ll" : "", field[last]);
    }
}
