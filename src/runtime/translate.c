#include "base/diagnostic.h"
#include "runtime/bytecode.h"
#include <string.h>

typedef struct {
    Unit *scratch, *keeper;
    const IrModule *module;
    Bytecode code;
    uint32_t *slots;   /* by id; 0 for none yet, else the slot + 1 */
    uint32_t *starts;  /* by id of a construct: its first step, which for an IF is the jump to patch */
    uint32_t *pending; /* by id of a construct: 1 + the latest jump to its end, each of which names the one before */
} Translation;

static uint32_t add_slots(Translation *t, uint32_t count, uint32_t alignment) {
    uint32_t first = (uint32_t)round_up(t->code.slots.count, alignment / sizeof(Bits));
    while (t->code.slots.count < first + count)
        PUSH(t->keeper, t->code.slots, 0);
    return first;
}

static uint32_t slot_of(Translation *t, const Instr *value) {
    if (!ir_is_constant(value) && t->slots[value->id])
        return t->slots[value->id] - 1;
    uint32_t slot = value->op == IR_TENSOR_MAP
                        ? add_slots(t, TENSOR_MAP_BYTES / sizeof(Bits), TENSOR_MAP_ALIGNMENT)
                        : add_slots(t, value->op == IR_LOAD ? value->access.count : 1, sizeof(Bits));
    if (ir_is_constant(value))
        t->code.slots.items[slot] = value->bits;
    else
        t->slots[value->id] = slot + 1;
    if (value->op == IR_ARRAY) { /* it lies among the slots, and its address counts from the first */
        uint32_t first = add_slots(t, (value->storage.bytes + 7) / 8, 16);
        t->code.slots.items[slot] = first * sizeof(Bits);
    }
    return slot;
}

static const char *keep(Translation *t, const char *text) {
    return text ? unit_copy(t->keeper, text, strlen(text)) : NULL;
}

static void describe_print(Translation *t, const Instr *instr, Step *step) {
    PrintPiece *pieces = NEW_ARRAY(t->keeper, PrintPiece, instr->count + 1);
    Type *types = NEW_ARRAY(t->keeper, Type, instr->count);
    for (uint32_t i = 0; i <= instr->count; i++)
        pieces[i] = (PrintPiece){keep(t, instr->pieces[i].text), keep(t, instr->pieces[i].format)};
    for (uint32_t i = 0; i < instr->count; i++)
        types[i] = instr->operands[i]->type;
    step->print.pieces = pieces;
    step->print.types = types;
}

static void add_step(Translation *t, const Instr *instr) {
    uint32_t *operands = NEW_ARRAY(t->keeper, uint32_t, instr->count + 1);
    for (uint32_t i = 0; i < instr->count; i++)
        operands[i] = slot_of(t, instr->operands[i]);
    Step step = {instr->op,
                 instr->type,
                 instr->count ? instr->operands[0]->type : T_VOID,
                 instr->type != T_VOID || instr->op == IR_LOAD ? slot_of(t, instr) : 0,
                 instr->count,
                 operands,
                 user_loc(t->scratch, &instr->site),
                 {0}};
    switch (instr->op) {
    case IR_SET:
        step.op = IR_GET;
        step.result = *step.operands++;
        break;
    case IR_LOAD:
    case IR_STORE:
        step.type = instr->access.element;
        step.access.space = instr->access.space;
        step.access.count = instr->access.count;
        break;
    case IR_TENSOR_MAP: step.map = unit_copy(t->keeper, instr->map, sizeof *instr->map); break;
    case IR_FAIL: step.message = keep(t, instr->message); break;
    case IR_PRINT: describe_print(t, instr, &step); break;
    case IR_LAUNCH:
        while (t->module->kernels.items[step.launch.kernel] != instr->kernel)
            step.launch.kernel++;
        step.launch.dependent = instr->kernel->dependent;
        break;
    default: break;
    }
    PUSH(t->keeper, t->code.steps, step);
}

static void jump(Translation *t, const Instr *instr, uint32_t target) {
    PUSH(t->keeper, t->code.steps, (Step){.op = IR_EXIT, .result = target, .loc = user_loc(t->scratch, &instr->site)});
}

static void translate_control(Translation *t, const Instr *instr) {
    if (instr->op == IR_BLOCK || instr->op == IR_LOOP || instr->op == IR_IF) {
        t->starts[instr->id] = t->code.steps.count;
        if (instr->op == IR_IF)
            add_step(t, instr);
        return;
    }
    uint32_t id = instr->construct->id;
    if (instr->op != IR_END) {
        jump(t, instr, t->pending[id]);
        t->pending[id] = t->code.steps.count;
        if (instr->op == IR_ELSE)
            t->code.steps.items[t->starts[id]].result = t->code.steps.count;
        return;
    }
    if (instr->construct->op == IR_LOOP)
        jump(t, instr, t->starts[id]);
    while (t->pending[id]) {
        Step *step = &t->code.steps.items[t->pending[id] - 1];
        t->pending[id] = step->result;
        step->result = t->code.steps.count;
    }
}

Bytecode bytecode_translate(Unit *scratch, Unit *keeper, const IrModule *module) {
    const IrFunction *host = module->host;
    Translation t = {.scratch = scratch,
                     .keeper = keeper,
                     .module = module,
                     .slots = NEW_ARRAY(scratch, uint32_t, host->id_count),
                     .starts = NEW_ARRAY(scratch, uint32_t, host->id_count),
                     .pending = NEW_ARRAY(scratch, uint32_t, host->id_count)};
    for (uint32_t i = 0; i < host->parameters.count; i++) {
        slot_of(&t, host->parameters.items[i]);
        PUSH(keeper, t.code.parameters, host->parameters.items[i]->type);
    }
    FOR_EACH_INSTR(instr, host) {
        if (ir_effects(instr) == FX_CONTROL)
            translate_control(&t, instr);
        else if (instr->op == IR_RESULT)
            t.slots[instr->id] = t.slots[instr->operands[0]->id] + instr->index;
        else
            add_step(&t, instr);
    }
    return t.code;
}
