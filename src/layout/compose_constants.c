/* compose_constants.c: exact composition, for constant extents.
 *
 * The outer layout A reads an index as digits, one for each mode, so A(x + y) = A(x) + A(y) unless adding x and y
 * carries from one digit to the next. A function has at most one shortest layout: its first mode runs for as long as
 * the values stay evenly spaced, and so on. Each inner leaf is therefore cut into such runs, and the composition
 * exists if and only if A is additive over all the runs together. Nearly always nothing carries, or the first carry
 * shows; only when the effects of two carries cancel is there anything to search. */
#include "layout/compose.h"
#include <inttypes.h>

enum { MOST_DIGITS = 64 }; /* each but the last has an extent of 2 or more, and indices have 63 bits */

typedef struct {
    InnerLeaf *leaf;
    int64_t extent, step;
    int64_t low, high; /* the coordinates being searched; low is where a break was found */
} Run;

typedef struct {
    const Composition *composition;
    const Mode *modes;
    uint32_t count;
    int64_t weights[MOST_DIGITS];                      /* the index at which each mode first steps */
    int64_t at_low[MOST_DIGITS], at_high[MOST_DIGITS]; /* the carries into each digit */
    Effort effort;
} Outer;

static void count_carries(Outer *outer, const Run *runs, uint32_t count) {
    for (uint32_t k = 1; k < outer->count; k++) {
        int64_t weight = outer->weights[k], low = 0, high = 0;
        for (uint32_t i = 0; i < count; i++) {
            low += runs[i].low * (runs[i].step % weight);
            high += runs[i].high * (runs[i].step % weight);
        }
        outer->at_low[k] = low / weight;
        outer->at_high[k] = high / weight;
    }
}

/* Whether the carries at the low corner change the value. Strides cancel only if they are multiples of one thing. */
static bool carries_show(const Outer *outer) {
    for (uint32_t first = 0; first < outer->count; first++) {
        const Tuple *kind = outer->modes[first].stride;
        Wide change = 0;
        for (uint32_t k = 0; k < outer->count; k++) {
            const Tuple *stride = outer->modes[k].stride;
            if (stride->number.symbol != kind->number.symbol || !stride_same_basis(stride, kind))
                continue;
            int64_t carried_out = k + 1 < outer->count ? outer->at_low[k + 1] * outer->modes[k].extent.value : 0;
            change += (Wide)(outer->at_low[k] - carried_out) * (stride->number.symbol ? 1 : stride->number.value);
        }
        if (change)
            return true;
    }
    return false;
}

/* The run that adds most to the carries into the digit of this weight. */
static Run *widest_run(Run *runs, uint32_t count, int64_t weight) {
    uint32_t widest = 0;
    int64_t most = 0;
    for (uint32_t i = 0; i < count; i++) {
        int64_t width = (runs[i].high - runs[i].low) * (runs[i].step % weight);
        widest = width > most ? i : widest;
        most = MAX(most, width);
    }
    return &runs[widest];
}

/* Carries only grow with the coordinates, so a box with the same ones at both corners has them throughout. */
static bool bisect(Outer *outer, Run *runs, uint32_t count) {
    unit_check_stack(outer->effort.algebra->unit);
    effort_spend(&outer->effort, (int64_t)outer->count * (outer->count + count));
    count_carries(outer, runs, count);
    if (carries_show(outer))
        return true;
    uint32_t k = outer->count - 1;
    while (k && outer->at_low[k] == outer->at_high[k])
        k--;
    if (!k)
        return false;
    Run *widest = widest_run(runs, count, outer->weights[k]);
    int64_t low = widest->low, high = widest->high, middle = low + (high - low) / 2;
    widest->high = middle;
    if (bisect(outer, runs, count))
        return true;
    widest->low = middle + 1;
    widest->high = high;
    if (bisect(outer, runs, count))
        return true;
    widest->low = low;
    return false;
}

/* Looks for coordinates at which the value is not the sum of the runs' own. For one run, finds the least. */
static bool find_break(Outer *outer, Run *runs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        runs[i].low = 0;
        runs[i].high = runs[i].extent - 1;
    }
    count_carries(outer, runs, count);
    uint32_t top = outer->count - 1;
    while (top && !outer->at_high[top])
        top--;
    if (!top)
        return false;
    /* A run's carries repeat once its steps add up to a multiple of the highest digit that takes any. */
    uint64_t weight = (uint64_t)outer->weights[top];
    for (uint32_t i = 0; i < count; i++)
        runs[i].high = MIN(runs[i].high, (int64_t)(weight / gcd(weight, (uint64_t)runs[i].step)));
    return bisect(outer, runs, count);
}

/* For how many coordinates the values stay evenly spaced. */
static int64_t even_length(Outer *outer, Run run) {
    run.low = run.extent;
    for (uint32_t k = 1; k < outer->count; k++) {
        int64_t rest = run.step % outer->weights[k];
        if (rest)
            run.low = MIN(run.low, (outer->weights[k] - 1) / rest + 1);
    }
    if (run.low == run.extent)
        return run.extent;
    count_carries(outer, &run, 1);
    return carries_show(outer) || find_break(outer, &run, 1) ? run.low : run.extent;
}

/* The first mode that carries at the break last found. */
static const char *overrun_mode_text(const Outer *outer) {
    uint32_t k = 1;
    while (k + 1 < outer->count && !outer->at_low[k])
        k++;
    return mode_text(outer->effort.algebra, outer->modes[k - 1]);
}

static StrideSum value_at(const Outer *outer, int64_t index) {
    StrideSum sum = {0};
    stride_sum_add_at(outer->effort.algebra, &sum, outer->composition->modes, int_constant(index));
    return sum;
}

static const char *sum_text(const Outer *outer, StrideSum sum) {
    return tuple_text(outer->effort.algebra, stride_sum_tuple(outer->effort.algebra, sum));
}

static const Tuple *run_stride(const Outer *outer, const Run *run) {
    Algebra *algebra = outer->effort.algebra;
    StrideSum sum = value_at(outer, run->step);
    const Tuple *stride = NULL;
    for (uint32_t i = 0; i < sum.count; i++) {
        if (int_is(sum.items[i].number, 0))
            continue;
        if (stride)
            compose_fail(outer->composition, "inner mode %s would step by both %s and %s, which no stride does",
                         inner_leaf_text(algebra, run->leaf), tuple_text(algebra, stride),
                         tuple_text(algebra, &sum.items[i]));
        stride = &sum.items[i];
    }
    return stride ? stride : tuple_leaf(algebra, int_constant(0));
}

static _Noreturn void fail_uneven(const Outer *outer, Run run, int64_t length) {
    compose_fail(outer->composition,
                 "inner mode %s overruns outer mode %s after %" PRId64 " steps of %" PRId64 " (index %" PRId64
                 " maps to %s), and %" PRId64 " does not divide its %" PRId64 " steps",
                 inner_leaf_text(outer->effort.algebra, run.leaf), overrun_mode_text(outer), length, run.step,
                 length * run.step, sum_text(outer, value_at(outer, length * run.step)), length, run.extent);
}

static _Noreturn void fail_not_additive(const Outer *outer, const Run *runs, uint32_t count) {
    Algebra *algebra = outer->effort.algebra;
    Text culprits = {.unit = algebra->unit};
    StrideSum separately = {0};
    const InnerLeaf *named = NULL;
    int64_t index = 0;
    bool are_several = false;
    for (const Run *run = runs; run < runs + count; run++) {
        if (!run->low)
            continue;
        index += run->low * run->step;
        stride_sum_add(algebra, &separately, run_stride(outer, run), int_constant(run->low));
        if (run->leaf == named)
            continue;
        are_several = named != NULL;
        text_format(&culprits, "%s%s", named ? " and " : "", inner_leaf_text(algebra, run->leaf));
        named = run->leaf;
    }
    compose_fail(outer->composition,
                 "inner mode%s %s %s outer mode %s: index %" PRId64 " maps to %s, but a layout would give %s",
                 are_several ? "s" : "", text_string(&culprits), are_several ? "together overrun" : "overruns",
                 overrun_mode_text(outer), index, sum_text(outer, value_at(outer, index)), sum_text(outer, separately));
}

void compose_constants(const Composition *composition) {
    Algebra *algebra = composition->algebra;
    Outer outer = {.composition = composition,
                   .modes = composition->modes.items,
                   .count = composition->modes.count,
                   .weights = {1},
                   .effort = {algebra, "composition", 0}};
    for (uint32_t k = 1; k < outer.count; k++)
        outer.weights[k] = outer.weights[k - 1] * outer.modes[k - 1].extent.value;

    VECTOR(Run) runs = {0};
    for (uint32_t i = 0; i < composition->leaf_count; i++) {
        InnerLeaf *leaf = composition->leaves[i];
        for (Run rest = {.leaf = leaf, .extent = leaf->extent.value, .step = leaf->step.value};;) {
            Run run = rest;
            run.extent = even_length(&outer, rest);
            if (rest.extent % run.extent)
                fail_uneven(&outer, rest, run.extent);
            PUSH(algebra->unit, runs, run);
            PUSH(algebra->unit, leaf->result, (Mode){int_constant(run.extent), run_stride(&outer, &run)});
            if (run.extent == rest.extent)
                break;
            rest.extent /= run.extent;
            rest.step *= run.extent;
        }
    }
    if (runs.count > 1 && find_break(&outer, runs.items, runs.count))
        fail_not_additive(&outer, runs.items, runs.count);
}
