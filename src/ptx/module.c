/* Modules, kernels and control flow. */
#include "ptx/emitter.h"
#include <string.h>

static const char *label(Emitter *emitter, const char *kind, const Instr *construct) {
    return unit_format(emitter->unit, "$L%u_%s%u", emitter->kernel_number, kind, construct->id);
}

static void place_label(Emitter *emitter, const char *kind, const Instr *construct) {
    text_format(&emitter->body, "%s:\n", label(emitter, kind, construct));
}

static void branch(Emitter *emitter, const char *guard, const Instr *condition, const char *target) {
    emit(emitter, "@@ bra @;", guard, register_of(emitter, condition), target);
}

/* `if empty: accumulators.fill(0)` before a product makes ptxas serialise every wgmma, unless it has no branch. So a
 * branch that only gives several variables their first values becomes predicated moves. Returns its end, or NULL for
 * any other. */
static const Instr *try_first_fill(Emitter *emitter, const Instr *test) {
    enum { FEWEST_ACCUMULATORS = 4 };
    const Instr *end = test->next;
    int count = 0;
    for (; end->op == IR_SET && ir_is_constant(end->operands[1]) && !emitter->registers[end->operands[0]->id];
         end = end->next)
        count++;
    if (count < FEWEST_ACCUMULATORS || end->op != IR_ELSE || end->next->op != IR_END)
        return NULL;
    for (const Instr *set = test->next; set != end; set = set->next)
        emit(emitter, "@@ mov.@ @, @;", "@", register_of(emitter, test->operands[0]),
             bits_suffix(set->operands[0]->type), register_of(emitter, set->operands[0]),
             operand_of(emitter, set->operands[1]));
    return end->next;
}

/* Returns the last instruction that it covered. */
static const Instr *emit_control(Emitter *emitter, const Instr *instr) {
    const Instr *next = instr->next;
    switch (instr->op) {
    case IR_IF:
        if (next->op == IR_EXIT && next->next->op == IR_ELSE) {
            branch(emitter, "@", instr->operands[0], label(emitter, "end", next->construct));
            return next->next;
        }
        if ((next = try_first_fill(emitter, instr)))
            return next;
        branch(emitter, "@!", instr->operands[0], label(emitter, "else", instr));
        break;
    case IR_ELSE:
        if (next->op != IR_END && instr->previous->op != IR_EXIT)
            emit(emitter, "bra @;", label(emitter, "end", instr->construct));
        place_label(emitter, "else", instr->construct);
        break;
    case IR_LOOP:
        place_label(emitter, "loop", instr);
        if (instr->rolled)
            emit(emitter, ".pragma \"nounroll\";");
        break;
    case IR_END:
        if (instr->construct->op == IR_LOOP)
            emit(emitter, "bra @;", label(emitter, "loop", instr->construct));
        place_label(emitter, "end", instr->construct);
        break;
    case IR_LABEL: text_format(&emitter->body, "$L%u_block%u:\n", emitter->kernel_number, instr->index); break;
    case IR_GOTO: text_format(&emitter->body, "\tbra $L%u_block%u;\n", emitter->kernel_number, instr->index); break;
    case IR_EXIT: emit(emitter, "bra @;", label(emitter, "end", instr->construct)); break;
    default: break;
    }
    return instr;
}

static void declare_arrays(Emitter *emitter, const Instr *instr) {
    for (uint32_t i = 0; i < instr->count; i++) {
        const Instr *array = instr->operands[i];
        if (array->op != IR_ARRAY || emitter->registers[array->id])
            continue;
        text_format(&emitter->declarations, "\t.local .align 16 .b8 $array%u[%u];\n\tmov.u32 %s, $array%u;\n",
                    array->id, MAX(array->storage.bytes, 1), register_of(emitter, array), array->id);
    }
}

/* The simulator reports the reason. It is percent-encoded, because a comment must be one line of ASCII. */
static void emit_failure(Emitter *emitter, const char *reason) {
    Text encoded = {.unit = emitter->unit};
    for (const unsigned char *c = (const unsigned char *)reason; *c; c++)
        text_format(&encoded, *c < ' ' || *c > '~' || *c == '%' || *c == '\\' ? "%%%02X" : "%c", *c);
    emit(emitter, "trap; // dirk.reason @", text_string(&encoded));
}

/* Kernels for tcgen05 leave some warps only 32 registers, and ptxas spills an allocation's address that lives across
 * those. So a run-time index is added to an address that is made on the spot. */
static bool try_indexed_address(Emitter *emitter, const Instr *instr) {
    Instr *const *operands = instr->operands;
    if (!emitter->shared_start || instr->op != IR_ADD || operands[0]->op != IR_SHARED || ir_is_constant(operands[1]))
        return false;
    const char *sum = register_of(emitter, instr);
    emit(emitter, "add.s32 @, @, @;", sum, emitter->shared_start,
         unit_format(emitter->unit, "%u", operands[0]->storage.offset));
    emit(emitter, "add.s32 @, @, @;", sum, sum, register_of(emitter, operands[1]));
    return true;
}

static void emit_instr(Emitter *emitter, const Instr *instr) {
    Instr *const *operands = instr->operands;
    switch (instr->op) {
    case IR_RESULT: emitter->registers[instr->id] = emitter->results[operands[0]->id][instr->index]; break;
    case IR_GET:
        emit(emitter, "mov.@ @, @;", bits_suffix(instr->type), register_of(emitter, instr),
             register_of(emitter, operands[0]));
        break;
    case IR_SET:
        emit(emitter, "mov.@ @, @;", bits_suffix(operands[0]->type), register_of(emitter, operands[0]),
             operand_of(emitter, operands[1]));
        break;
    case IR_SHARED:
        emit(emitter, "mov.u32 @, $shared;", register_of(emitter, instr));
        emit(emitter, "add.s32 @, @, @;", register_of(emitter, instr), register_of(emitter, instr),
             unit_format(emitter->unit, "%u", instr->storage.offset));
        break;
    case IR_LOAD:
    case IR_STORE: emit_access(emitter, instr); break;
    case IR_ASM: emit_asm(emitter, instr); break;
    case IR_PRINT: emit_print(emitter, instr); break;
    case IR_FAIL: emit_failure(emitter, instr->message); break;
    default:
        if (!try_indexed_address(emitter, instr))
            emit_arithmetic(emitter, instr);
        break;
    }
}

static void emit_parameter(Emitter *emitter, Text *out, uint32_t index) {
    const Instr *parameter = emitter->kernel->parameters.items[index];
    const char *name = unit_format(emitter->unit, "$parameter%u", index), *value = register_of(emitter, parameter);
    Type type = parameter->type == T_BOOL ? T_U8 : parameter->type;
    const char *suffix = memory_suffix(type);
    text_add(out, index ? ",\n" : "\n");
    if (type == T_MAP) {
        text_format(out, "\t.param .align %d .b8 %s[%d]", TENSOR_MAP_ALIGNMENT, name, TENSOR_MAP_BYTES);
        emit(emitter, "mov.b64 @, @;\n\tcvta.param.u64 @, @;", value, name, value, value);
        return;
    }
    text_format(out, "\t.param .%s %s", suffix, name);
    const char *loaded = type == parameter->type ? value : new_register(emitter, type);
    emit(emitter, "ld.param.@ @, [@];", suffix, loaded, name);
    if (loaded != value)
        emit(emitter, "setp.ne.u16 @, @, 0;", value, loaded);
}

static void emit_kernel(Emitter *emitter, Text *out) {
    const IrFunction *kernel = emitter->kernel;
    emitter->declarations.length = emitter->body.length = 0;
    emitter->registers = NEW_ARRAY(emitter->unit, const char *, kernel->id_count);
    emitter->results = NEW_ARRAY(emitter->unit, const char **, kernel->id_count);
    emitter->site = (Site){0};
    memset(emitter->latest, 0, sizeof emitter->latest);
    for (int i = 0; i < REG_CLASS_COUNT; i++)
        emitter->register_counts[i] = 0;

    text_format(out, "\n.visible .entry %s(", kernel->name);
    for (uint32_t i = 0; i < kernel->parameters.count; i++)
        emit_parameter(emitter, out, i);
    text_add(out, ")\n");
    if (kernel->block[0])
        text_format(out, ".reqntid %u, %u, %u\n", kernel->block[0], kernel->block[1], kernel->block[2]);
    else if (kernel->most_threads)
        text_format(out, ".maxntid %u\n", kernel->most_threads);
    if (ir_cluster_blocks(kernel) > 1) /* for a reader: the launch sets it */
        text_format(out, "// cluster %u, %u, %u\n", kernel->cluster[0], kernel->cluster[1], kernel->cluster[2]);
    if ((kernel->block[0] || kernel->most_threads) && kernel->min_blocks_per_sm)
        text_format(out, ".minnctapersm %u\n", kernel->min_blocks_per_sm);

    emitter->shared_start =
        kernel->shared_bytes && arch_has(emitter->arch, HAS_TCGEN05) ? new_register(emitter, T_U32) : NULL;
    if (emitter->shared_start)
        emit(emitter, "mov.u32 @, $shared;", emitter->shared_start);
    for (const Instr *instr = kernel->head.next; instr != &kernel->head; instr = instr->next) {
        declare_arrays(emitter, instr);
        if (instr->op != IR_RESULT && instr->op != IR_BITCAST && instr->op != IR_BLOCK)
            emit_location(emitter, &instr->site);
        if (ir_effects(instr) == FX_CONTROL)
            instr = emit_control(emitter, instr);
        else
            emit_instr(emitter, instr);
    }
    const uint32_t *counts = emitter->register_counts;
    text_format(out, "{\n\t.reg .pred %%p<%u>;\n\t.reg .b16 %%h<%u>;\n\t.reg .b32 %%r<%u>;\n\t.reg .b64 %%rd<%u>;\n",
                counts[REG_PREDICATE] + 1, counts[REG_16] + 1, counts[REG_32] + 1, counts[REG_64] + 1);
    text_append(out, emitter->declarations.bytes, emitter->declarations.length);
    text_append(out, emitter->body.bytes, emitter->body.length);
    text_add(out, "\tret;\n}\n");
}

void ptx_emit(Text *out, const IrModule *module) {
    Unit *unit = out->unit;
    Site site = unit->site;
    Text kernels = {.unit = unit};
    Emitter emitter = {.unit = unit,
                       .arch = module->arch,
                       .version = target_of(module->arch)->ptx_version,
                       .globals = {.unit = unit},
                       .declarations = {.unit = unit},
                       .body = {.unit = unit}};
    for (; emitter.kernel_number < module->kernels.count; emitter.kernel_number++) {
        emitter.kernel = module->kernels.items[emitter.kernel_number];
        emit_kernel(&emitter, &kernels);
    }
    unit->site = site;

    char target[ARCH_NAME_BYTES];
    text_format(out, "// Made by Dirk " DIRK_VERSION "\n.version %d.%d\n.target %s\n.address_size 64\n\n",
                emitter.version / 10, emitter.version % 10, arch_name(module->arch, target));
    text_add(out, ".extern .shared .align 1024 .b8 $shared[];\n");
    if (emitter.prints)
        text_add(out, ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);\n");
    text_append(out, emitter.globals.bytes, emitter.globals.length);
    text_append(out, kernels.bytes, kernels.length);
    emit_debug_sections(&emitter, out);
}
