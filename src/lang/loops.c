/* `for` and `while`: unrolled while everything is known, and otherwise emitted. An emitted loop's body is evaluated
 * until it changes nothing that the loop does not already carry. */
#include "lang/control.h"

enum { MOST_TURNS_UNROLLED_ON_DEMAND = 4096, DEEPEST_SEARCH = 32, LONG_LOOP = 256 };

typedef struct {
    Instr *start, *stop, *step;
} Counter;

typedef struct RunTimeLoop {
    struct RunTimeLoop *outer;
    Instr *instr;
    bool can_unroll;
    jmp_buf unroll;
} RunTimeLoop;

static bool depends_on(const Instr *value, const Instr *loop, int depth, int *budget) {
    if (value->op == IR_VARIABLE)
        return value->construct == loop;
    for (uint32_t i = 0; i < value->count && depth < DEEPEST_SEARCH && --*budget > 0; i++)
        if (depends_on(value->operands[i], loop, depth + 1, budget))
            return true;
    return false;
}

void demand_constant(Evaluator *ev, const Instr *value) {
    RunTimeLoop *outermost = NULL;
    for (RunTimeLoop *loop = ev->loops; loop; loop = loop->outer)
        if (loop->can_unroll && depends_on(value, loop->instr, 0, &(int){1000}))
            outermost = loop;
    if (outermost)
        longjmp(outermost->unroll, 1);
}

static Flow execute_turn(Evaluator *ev, Activation *act, const Node *node, Join *breaks) {
    Join continues, *outer_break = act->on_break, *outer_continue = act->on_continue;
    ev->unit->site.loc = node->loc;
    count_steps(ev, 1);

    join_open(ev, act, &continues);
    act->on_break = breaks;
    act->on_continue = &continues;
    Flow flow = execute_block(ev, act, node->items);
    ev->unit->site.loc = node->loc;
    flow = join_close(ev, act, &continues, flow == FLOW_CONTINUE ? FLOW_NORMAL : flow, &(Value){.kind = V_BOOL});
    act->on_break = outer_break;
    act->on_continue = outer_continue;
    return flow;
}

/* A loop's exits carry whether it ran to its end, which is when its `else` runs. */
static Flow stop_if(Evaluator *ev, Activation *act, const void *breaks, bool stops, Value *result) {
    (void)result;
    if (stops)
        join_exit(ev, act, (Join *)breaks, bool_value(true));
    return stops ? FLOW_GONE : FLOW_NORMAL;
}

static Flow continue_if(Evaluator *ev, Activation *act, Value condition, Join *breaks) {
    if (!is_run_time(condition))
        return stop_if(ev, act, breaks, !expect_truth(ev, condition), NULL);
    return branch(ev, act, ir_not(&ev->ir, condition.scalar), stop_if, breaks, &(Value){0});
}

static Instr *is_within(Builder *ir, const Counter *counter, Instr *index) {
    Instr *below = ir_binary(ir, IR_LT, index, counter->stop), *above = ir_binary(ir, IR_LT, counter->stop, index);
    Instr *rises = ir_binary(ir, IR_LT, ir_integer(ir, index->type, 0), counter->step);
    return ir_select(ir, rises, below, ir_binary(ir, IR_AND, ir_binary_with(ir, IR_LT, counter->step, 0), above));
}

/* A step that would wrap round lands on the stop instead. */
static Instr *next_index(Builder *ir, const Counter *counter, Instr *index) {
    Instr *next = ir_binary(ir, IR_ADD, index, counter->step);
    Facts step = counter->step->facts;
    if (index->facts.high + MAX(step.high, 0) <= type_highest(index->type) &&
        index->facts.low + MIN(step.low, 0) >= type_lowest(index->type))
        return next;
    Instr *wrapped =
        ir_binary(ir, IR_XOR, ir_binary(ir, IR_LT, next, index), ir_binary_with(ir, IR_LT, counter->step, 0));
    return ir_select(ir, wrapped, counter->stop, next);
}

static Instr *index_in_body(Builder *ir, const Counter *counter, Instr *index) {
    Facts start = counter->start->facts, stop = counter->stop->facts, step = counter->step->facts;
    Wide low = step.low >= 0 ? start.low : MIN(start.low, stop.low + 1),
         high = step.high <= 0 ? start.high : stop.high - 1;
    return ir_assume(ir, index, low, step.low < 0 ? MAX(high, start.high) : high,
                     MAX(gcd(start.multiple, step.multiple), 1));
}

static Flow execute_run_time_turn(Evaluator *ev, Activation *act, const Node *node, const Counter *counter,
                                  Instr *variable, Join *breaks) {
    Builder *ir = &ev->ir;
    Instr *index = counter ? ir_get(ir, variable) : NULL;
    Value condition =
        counter ? scalar_value(is_within(ir, counter, index)) : condition_of(ev, evaluate(ev, act, node->a));
    if (continue_if(ev, act, condition, breaks) == FLOW_GONE)
        return FLOW_GONE;
    if (counter) {
        index = index_in_body(ir, counter, index);
        assign(ev, act, node->a, scalar_value(index));
    }
    Flow flow = execute_turn(ev, act, node, breaks);
    if (flow == FLOW_BREAK)
        join_exit(ev, act, breaks, bool_value(false));
    else if (leave(ev, act, flow) == FLOW_NORMAL && counter)
        ir_set(ir, variable, next_index(ir, counter, index));
    return flow;
}

/* What evaluating a body changes, beside containers and instructions. */
typedef struct {
    size_t printed;
    uint32_t return_count, shared_bytes;
} Progress;

static Progress progress_of(const Evaluator *ev, const Activation *act) {
    return (Progress){ev->output.length, act->on_return->edges.count, ev->ir.function->shared_bytes};
}

static void go_back(Evaluator *ev, Activation *act, Progress progress, IrMark mark) {
    ev->output.length = progress.printed;
    act->on_return->edges.count = progress.return_count;
    ev->ir.function->shared_bytes = progress.shared_bytes;
    ir_truncate(&ev->ir, mark);
}

static Flow emit_turns(Evaluator *ev, Activation *act, const Node *node, const Counter *counter, Instr *loop,
                       Value *ended) {
    Instr *variable = NULL;
    if (counter) {
        variable = ir_variable(&ev->ir, counter->start->type, facts_of_type(counter->start->type));
        variable->construct = loop;
        ir_set(&(Builder){ev->unit, ev->ir.function, loop}, variable, counter->start);
    }
    Progress progress = progress_of(ev, act);
    IrMark head = ir_mark(&ev->ir);
    for (Join breaks;; go_back(ev, act, progress, head)) {
        join_open(ev, act, &breaks);
        breaks.construct = loop;
        Join body = {.trail_length = ev->trail.count, .last_common_epoch = ev->epoch++};
        Flow flow = execute_run_time_turn(ev, act, node, counter, variable, &breaks);
        ev->unit->site.loc = node->loc;
        if (flow != FLOW_NORMAL || carry_round(ev, &body, loop, &head.last))
            return join_close(ev, act, &breaks, FLOW_GONE, ended);
        act->innermost = breaks.outer;
    }
}

static void close_run_time_loop(Evaluator *ev, const RunTimeLoop *loop) {
    ev->loops = loop->outer;
    ev->open_regions--;
    if (ev->loops || !ev->output.length)
        return;
    size_t length = ev->output.length;
    ev->output.length = 0;
    print_text(ev, ev->output.bytes, length);
}

/* False, with nothing done, if the loop turns out to need unrolling. */
static NOINLINE bool emit_loop(Evaluator *ev, Activation *act, const Node *node, const Counter *counter,
                               bool can_unroll, bool rolled, Flow *flow, Value *ended) {
    ev->unit->site.loc = node->loc;
    RunTimeLoop loop = {.outer = ev->loops,
                        .instr = ir_add(&ev->ir, &(Instr){.op = IR_LOOP, .rolled = rolled}),
                        .can_unroll = can_unroll};
    ev->loops = &loop;
    ev->open_regions++;

    const Activation act_before = *act;
    const Site site = ev->unit->site;
    jmp_buf *const on_failure = ev->unit->on_failure;
    const Builder ir = ev->ir;
    const IrMark mark = ir_mark(&ev->ir);
    const Progress progress = progress_of(ev, act);
    const uint32_t trail_length = ev->trail.count, regions = ev->open_regions, tries = ev->open_tries;
    if (!setjmp(loop.unroll)) {
        *flow = emit_turns(ev, act, node, counter, loop.instr, ended);
        close_run_time_loop(ev, &loop);
        return true;
    }
    *act = act_before;
    ev->unit->site = site;
    ev->unit->on_failure = on_failure;
    ev->ir = ir;
    ev->open_regions = regions;
    ev->open_tries = tries;
    ev->wide_offsets = false;
    undo_changes(ev, trail_length);
    go_back(ev, act, progress, mark);
    /* Enclosing joins may have marked it, so it stays, as an empty block. */
    loop.instr->op = IR_BLOCK;
    ir_control(&ev->ir, IR_END, loop.instr);
    close_run_time_loop(ev, &loop);
    return false;
}

static Flow finish_loop(Evaluator *ev, Activation *act, const Node *node, Flow flow, Value ended) {
    if (flow != FLOW_NORMAL || !node->otherwise.count)
        return flow;
    return execute_when(ev, act, condition_of(ev, ended), node->otherwise, (Nodes){0});
}

static Flow close_unrolled(Evaluator *ev, Activation *act, const Node *node, Join *breaks, Flow flow, Value ended) {
    if (flow == FLOW_BREAK)
        ended = bool_value(false);
    flow = join_close(ev, act, breaks, flow == FLOW_BREAK ? FLOW_NORMAL : flow, &ended);
    return finish_loop(ev, act, node, flow, ended);
}

/* A short loop gets some slack, so that the blame falls on the long one around it. */
static void check_expansion(Evaluator *ev, const Node *node, uint64_t turns) {
    uint64_t limit = ev->embedder.instruction_limit;
    if (ev->ir.function && ev->ir.function->id_count > limit + (turns < LONG_LOOP ? limit / 2 : 0))
        unit_fail_at(ev->unit, node->loc, "limit", "this loop expands past the limit of %llu operations",
                     (unsigned long long)limit);
}

static Flow unroll_for(Evaluator *ev, Activation *act, const Node *node, Value iterable) {
    bool counts = iterable.kind == V_RANGE, may_grow = iterable.kind == V_LIST;
    Progression range = counts ? range_progression(ev, iterable) : (Progression){0};
    if (is_iterator(ev, iterable)) /* its __iter__ may start it afresh */
        iterable = CALL(ev, dict_get_name(ev, &ev->builtins, name_of(ev->unit, "iter")), iterable);
    bool is_lazy = is_iterator(ev, iterable);
    Span span = counts || is_lazy ? (Span){0} : iterate(ev, iterable);
    Join breaks;
    join_open(ev, act, &breaks);
    Flow flow = FLOW_NORMAL;
    for (uint64_t i = 0; flow == FLOW_NORMAL; i++) {
        check_expansion(ev, node, i);
        if (may_grow)
            span = container_span(ev, iterable.container);
        Value item = is_lazy ? advance(ev, iterable) : UNBOUND;
        if (i < range.count)
            item = int_value((int64_t)((uint64_t)range.start + i * (uint64_t)range.step));
        else if (i < span.count)
            item = readable(ev, span.items[i]);
        if (item.kind == V_UNBOUND)
            break;
        assign(ev, act, node->a, item);
        flow = execute_turn(ev, act, node, &breaks);
    }
    return close_unrolled(ev, act, node, &breaks, flow, bool_value(true));
}

static Counter counter_of(Evaluator *ev, const Value *bounds) {
    Type type = T_S32;
    for (int i = 0; i < 3; i++) {
        if (!is_number(bounds[i]) || type_is_float(natural_type(bounds[i])))
            raise_error(ev, "TypeError", "a range needs integers, not %s", type_name(ev, bounds[i]));
        if (type_bits(natural_type(bounds[i])) == 64)
            type = T_S64;
        else if (natural_type(bounds[i]) == T_U32 && type == T_S32 && bounds[2].kind == V_INT && bounds[2].high >= 0)
            type = T_U32;
    }
    return (Counter){scalar_of(ev, bounds[0], type), scalar_of(ev, bounds[1], type), scalar_of(ev, bounds[2], type)};
}

Flow execute_for(Evaluator *ev, Activation *act, const Node *node) {
    Value iterable = evaluate(ev, act, node->b);
    ev->unit->site.loc = node->b->loc;
    if (iterable.kind != V_RANGE || !ev->ir.function)
        return unroll_for(ev, act, node, iterable);

    const Value *bounds = iterable.sequence->items;
    int64_t hint = bounds[3].kind == V_INT ? (int64_t)bounds[3].low : act->is_staged ? UNROLL_DEFAULT : UNROLL_FULLY;
    bool is_known = !is_run_time(bounds[0]) && !is_run_time(bounds[1]) && !is_run_time(bounds[2]);
    uint64_t turns = is_known ? range_progression(ev, iterable).count : UINT64_MAX;
    if (hint == UNROLL_CONSTEXPR || (is_known && (hint == UNROLL_FULLY || turns == 0)))
        return unroll_for(ev, act, node, iterable);

    Counter counter = counter_of(ev, bounds);
    Flow flow;
    Value ended = NONE;
    if (!emit_loop(ev, act, node, &counter, turns <= MOST_TURNS_UNROLLED_ON_DEMAND, hint == UNROLL_NEVER, &flow,
                   &ended))
        return unroll_for(ev, act, node, iterable);
    return finish_loop(ev, act, node, flow, ended);
}

static bool is_const_expr_call(Evaluator *ev, const Node *test) {
    return test->kind == N_CALL && (test->a->kind == N_NAME || test->a->kind == N_ATTRIBUTE) &&
           test->a->name == name_of(ev->unit, "const_expr");
}

/* In a plain function, it is unrolled until run-time values first decide whether it goes on. */
Flow execute_while(Evaluator *ev, Activation *act, const Node *node) {
    bool at_run_time = act->is_staged && ev->ir.function && !is_const_expr_call(ev, node->a);
    uint32_t return_count = act->on_return->edges.count;
    Join breaks;
    join_open(ev, act, &breaks);
    Flow flow = FLOW_NORMAL;
    Value ended = bool_value(true);
    for (uint64_t turns = 0; flow == FLOW_NORMAL && !at_run_time; turns++) {
        check_expansion(ev, node, turns);
        Value condition = condition_of(ev, evaluate(ev, act, node->a));
        if (is_run_time(condition))
            continue_if(ev, act, condition, &breaks);
        else if (!condition.low)
            return close_unrolled(ev, act, node, &breaks, flow, ended);
        flow = execute_turn(ev, act, node, &breaks);
        at_run_time =
            (breaks.construct || act->on_return->edges.count > return_count) && !is_const_expr_call(ev, node->a);
    }
    if (flow == FLOW_NORMAL)
        emit_loop(ev, act, node, NULL, false, false, &flow, &ended);
    return close_unrolled(ev, act, node, &breaks, flow, ended);
}
