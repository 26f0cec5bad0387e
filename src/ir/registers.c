/* setmaxnreg draws on the block's pool, and one that asks for too much waits for ever. This follows each warpgroup
 * through the branches that its thread index decides, to see what they all end up holding. */
#include "base/diagnostic.h"
#include "ir/ir.h"

enum { WARPGROUP = 128, REGISTER_FILE = 65536, FEWEST = 24, MOST = 256 };

typedef struct {
    Bits bits;
    bool is_known;
} Known;

static Known known_of(const Known *values, const Instr *value) {
    return ir_is_constant(value) ? (Known){value->bits, true} : values[value->id];
}

static Known compute(const Known *values, const Instr *instr, uint32_t thread) {
    Known in[3] = {{0, true}, {0, true}, {0, true}};
    for (uint32_t i = 0; i < MIN(instr->count, 3); i++)
        in[i] = known_of(values, instr->operands[i]);
    if (instr->op == IR_ASM)
        return instr->code->role == ROLE_THREAD_X     ? (Known){thread, true}
               : instr->code->role == ROLE_FIRST_LANE ? in[0]
                                                      : (Known){0};
    if (instr->op == IR_RESULT)
        return in[0];
    if (instr->op == IR_SELECT)
        return in[0].is_known ? in[in[0].bits ? 1 : 2] : in[0];
    bool divides_by_zero = (instr->op == IR_DIV || instr->op == IR_REM) && !in[1].bits;
    if (instr->op < IR_ADD || instr->op > IR_BITCAST || !in[0].is_known || !in[1].is_known || divides_by_zero)
        return (Known){0};
    return (Known){scalar_compute(instr->op, instr->type, instr->operands[0]->type, in[0].bits, in[1].bits), true};
}

/* The setmaxnreg that holds in the end, or NULL for none. False if that depends on more than the thread's index. */
static bool follow(Unit *unit, const IrFunction *kernel, uint32_t thread, const Instr **last) {
    Known *values = NEW_ARRAY(unit, Known, kernel->id_count);
    const Instr *skipping = NULL, *unsure = NULL; /* until this construct's end */
    *last = NULL;
    FOR_EACH_INSTR(instr, kernel) {
        if (instr->op == IR_END || instr->op == IR_ELSE) {
            bool was_taken =
                !skipping && instr->op == IR_ELSE && known_of(values, instr->construct->operands[0]).is_known;
            bool resumes =
                skipping == instr->construct && (instr->op == IR_END || !known_of(values, skipping->operands[0]).bits);
            skipping = was_taken ? instr->construct : resumes ? NULL : skipping;
            unsure = instr->op == IR_END && unsure == instr->construct ? NULL : unsure;
        } else if (skipping) {
            continue;
        } else if (instr->op == IR_IF) {
            Known condition = known_of(values, instr->operands[0]);
            skipping = condition.is_known && !condition.bits ? instr : NULL;
            unsure = unsure || condition.is_known ? unsure : instr;
        } else if (instr->op == IR_EXIT) {
            skipping = unsure ? NULL : instr->construct;
        } else if (instr->op == IR_ASM && instr->code->role == ROLE_SET_REGISTERS) {
            if (unsure || !ir_is_constant(instr->operands[0]))
                return false;
            *last = instr;
        } else {
            values[instr->id] = compute(values, instr, thread);
        }
    }
    return true;
}

void ir_check_register_budget(Unit *unit, const IrFunction *kernel) {
    const Instr *greediest = NULL;
    FOR_EACH_INSTR(instr, kernel) {
        if (instr->op == IR_ASM && instr->code->role == ROLE_SET_REGISTERS)
            greediest = instr;
    }
    uint32_t threads = kernel->block[0], total = 0, largest = 0;
    if (!greediest || !threads || kernel->block[1] * kernel->block[2] != 1)
        return;
    uint32_t at_start = MIN(REGISTER_FILE / (threads * MAX(kernel->min_blocks_per_sm, 1)) / 8 * 8, MOST);
    Text counts = {.unit = unit};
    for (uint32_t first = 0; first < threads; first += WARPGROUP) {
        const Instr *last;
        bool is_sure = follow(unit, kernel, first, &last);
        uint32_t count = !is_sure ? FEWEST : last ? (uint32_t)last->operands[0]->bits : at_start;
        total += count * MIN(threads - first, WARPGROUP);
        text_format(&counts, "%s%s%u", first ? " + " : "", is_sure ? "" : "at least ", count);
        if (is_sure && last && count > largest) {
            largest = count;
            greediest = last;
        }
    }
    if (total <= at_start * threads)
        return;
    unit->site = greediest->site;
    unit_fail(unit, "limit",
              "the warpgroups ask for %s registers a thread, %u in all, but %u threads start with %u each, %u in all; "
              "this would wait for ever",
              text_string(&counts), total, threads, at_start, at_start * threads);
}
