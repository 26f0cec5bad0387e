#include "ir/build.h"

typedef struct {
    Unit *unit;
    bool *live;
    VECTOR(Instr *) pending;
} Marking;

static void mark(Marking *marking, Instr *instr) {
    if (ir_is_constant(instr) || marking->live[instr->id])
        return;
    marking->live[instr->id] = true;
    PUSH(marking->unit, marking->pending, instr);
}

void ir_drop_dead_code(Unit *unit, IrFunction *function) {
    Marking marking = {unit, NEW_ARRAY(unit, bool, function->id_count), {0}};
    /* A SET lives only if its variable does: each variable heads a chain of them. */
    Instr **next_set = NEW_ARRAY(unit, Instr *, function->id_count);
    FOR_EACH_INSTR(instr, function) {
        if (instr->op == IR_SET) {
            next_set[instr->id] = next_set[instr->operands[0]->id];
            next_set[instr->operands[0]->id] = instr;
        } else if (ir_effects(instr) >= FX_WRITES) {
            mark(&marking, instr);
        }
    }
    while (marking.pending.count) {
        Instr *instr = marking.pending.items[--marking.pending.count];
        for (uint32_t i = 0; i < instr->count; i++)
            mark(&marking, instr->operands[i]);
        if (next_set[instr->id])
            mark(&marking, next_set[instr->id]);
    }
    FOR_EACH_INSTR(instr, function) {
        if (!marking.live[instr->id])
            ir_remove(instr);
    }
    if (!function->host)
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (marking.live[function->parameters.items[i]->id])
            function->parameters.items[kept++] = function->parameters.items[i];
    function->parameters.count = kept;
}
