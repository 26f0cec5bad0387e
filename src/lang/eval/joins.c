/* Run-time branches and exits. Each path runs on the evaluator's own state, and is then undone. */
#include "lang/eval/control.h"

enum { LONGEST_SPECULATION = 24 };

Checkpoint checkpoint_take(const Evaluator *ev, const Activation *act) {
    return (Checkpoint){*act, ev->unit->site, ev->ir, ev->loops, ev->open_regions, ev->open_tries, ev->watch};
}

void checkpoint_restore(Evaluator *ev, Activation *act, const Checkpoint *checkpoint) {
    *act = checkpoint->act;
    ev->unit->site = checkpoint->site;
    ev->ir = checkpoint->ir;
    ev->loops = checkpoint->loops;
    ev->open_regions = checkpoint->open_regions;
    ev->open_tries = checkpoint->open_tries;
    ev->watch = checkpoint->watch;
    ev->narrow_offsets = false;
}

void join_open(Evaluator *ev, Activation *act, Join *join) {
    *join = (Join){
        .outer = act->innermost, .trail_length = ev->trail.count, .start = ir_mark(&ev->ir), .cleanups = act->cleanups};
    act->innermost = join;
}

static void open_block(Evaluator *ev, const Activation *act, Join *join) {
    Builder builder = {ev->unit, ev->ir.function, join->start.last->next};
    join->construct = ir_control(&builder, IR_BLOCK, NULL);
    for (Join *inner = act->innermost; inner != join; inner = inner->outer)
        if (inner->start.last == join->start.last)
            inner->start.last = join->construct;
}

static void add_edge(Evaluator *ev, Join *join, Instr *position, Value result) {
    if (!join->edges.count)
        join->last_common_epoch = ev->epoch;
    result.written = ev->unit->site.loc;
    PUSH(ev->unit, join->edges, take_edge(ev, join->trail_length, position, result));
}

void join_exit(Evaluator *ev, Activation *act, Join *join, Value result) {
    Cleanup *open = act->cleanups;
    while (act->cleanups != join->cleanups) {
        const Cleanup *cleanup = act->cleanups;
        act->cleanups = cleanup->outer;
        run_cleanup(ev, act, cleanup);
    }
    act->cleanups = open;
    if (!join->construct)
        open_block(ev, act, join);
    add_edge(ev, join, ir_control(&ev->ir, IR_EXIT, join->construct), result);
}

Flow leave(Evaluator *ev, Activation *act, Flow flow) {
    if (flow == FLOW_NORMAL || flow == FLOW_GONE)
        return flow;
    Join *join = flow == FLOW_RETURN ? act->on_return : flow == FLOW_BREAK ? act->on_break : act->on_continue;
    if (!join || (flow == FLOW_RETURN && act->in_finally))
        unit_fail(ev->unit, "unsupported", "a `finally` cannot break, continue or return");
    join_exit(ev, act, join, flow == FLOW_RETURN ? act->result : NONE);
    return FLOW_GONE;
}

Flow join_close(Evaluator *ev, Activation *act, Join *join, Flow flow, Value *result) {
    if (join->construct) {
        flow = leave(ev, act, flow);
        Instr *end = ir_control(&ev->ir, IR_END, join->construct);
        if (flow == FLOW_NORMAL)
            add_edge(ev, join, end, *result);
        ir_forget(&ev->ir, join->start);
        if (join->edges.count) {
            *result = merge_edges(ev, join, NULL);
            flow = FLOW_NORMAL;
        }
    }
    act->innermost = join->outer;
    return flow;
}

static bool reads_registers(const Instr *instr) {
    Wide offset;
    const Instr *array = instr->op == IR_LOAD ? ir_array_at(instr->operands[0], &offset) : NULL;
    return array && !ir_overruns(instr, array, offset);
}

/* Short arms that only compute need no branch. That matters for a mask such as `-inf if outside else scores[i]`:
 * given a branch, ptxas sets a new register to the constant long before, for every element at once. */
static bool flatten(Instr *start, Instr *middle, Instr *end) {
    int length = 0;
    for (const Instr *instr = start->next; instr != end; instr = instr->next) {
        bool may_fault = (instr->op == IR_DIV || instr->op == IR_REM) && !ir_is_constant(instr->operands[1]);
        bool computes = ir_effects(instr) == FX_PURE || reads_registers(instr);
        if (instr != middle && (!computes || may_fault || ++length > LONGEST_SPECULATION))
            return false;
    }
    ir_remove(start);
    ir_remove(middle);
    ir_remove(end);
    return true;
}

Flow branch(Evaluator *ev, Activation *act, Instr *condition, Arm *arm, const void *context, Value *result) {
    Instr *start = ir_if(&ev->ir, condition), *ends[2];
    Join join = {.trail_length = ev->trail.count, .last_common_epoch = ev->epoch++, .start = ir_mark(&ev->ir)};
    Loc loc = ev->unit->site.loc;
    IrFunction *function = ev->ir.function;
    uint32_t shared_before = function->shared_bytes, shared_after = 0;
    ev->open_regions++;
    for (int i = 0; i < 2; i++) {
        Value value = NONE;
        if (function->overlaps_branches)
            function->shared_bytes = shared_before;
        bool forgives = ev->loops && !ev->loops->is_strict;
        Flow flow = leave(ev, act,
                          forgives ? run_forgiving(ev, act, arm, context, i == 0, &value)
                                   : arm(ev, act, context, i == 0, &value));
        value.written = ev->unit->site.loc = loc;
        ends[i] = ir_control(&ev->ir, i == 0 ? IR_ELSE : IR_END, start);
        if (flow == FLOW_NORMAL)
            PUSH(ev->unit, join.edges, take_edge(ev, join.trail_length, ends[i], value));
        undo_changes(ev, join.trail_length);
        ir_forget(&ev->ir, join.start);
        shared_after = MAX(shared_after, function->shared_bytes);
    }
    function->shared_bytes = shared_after;
    ev->open_regions--;
    if (!join.edges.count)
        return FLOW_GONE;
    *result = merge_edges(ev, &join, join.edges.count == 2 && flatten(start, ends[0], ends[1]) ? condition : NULL);
    return FLOW_NORMAL;
}
