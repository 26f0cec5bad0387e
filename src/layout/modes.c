/* modes.c: flat lists of modes: flattening, coalescing, and their values. */
#include "layout/modes.h"
#include <string.h>

static const Tuple zero_leaf = {.kind = TUPLE_LEAF, .rank = 1};
static const Tuple one_leaf = {.kind = TUPLE_LEAF, .rank = 1, .number = {1, NULL}};

bool stride_same_basis(const Tuple *a, const Tuple *b) {
    return a->basis_depth == b->basis_depth && (!a->basis_depth || !memcmp(a->basis, b->basis, a->basis_depth));
}

const Tuple *stride_scale(Algebra *algebra, const Tuple *stride, Int factor) {
    Int number = int_mul(algebra, stride->number, factor);
    if (int_is(number, 0))
        return &zero_leaf;
    if (int_is(factor, 1))
        return stride;
    Tuple *scaled = NEW(algebra->unit, Tuple);
    *scaled = *stride;
    scaled->number = number;
    return scaled;
}

const char *mode_text(Algebra *algebra, Mode mode) {
    return layout_text(algebra, (Layout){tuple_leaf(algebra, mode.extent), mode.stride});
}

void modes_add(Algebra *algebra, Modes *modes, Int extent, Int stride) {
    PUSH(algebra->unit, *modes, (Mode){extent, tuple_leaf(algebra, stride)});
}

static void flatten(Modes *modes, Layout layout) {
    if (layout.shape->kind != TUPLE_MODES) {
        const Tuple *stride = int_is(layout.stride->number, 0) ? &zero_leaf : layout.stride;
        modes->items[modes->count++] = (Mode){layout.shape->number, stride};
        return;
    }
    for (uint32_t i = 0; i < layout.shape->rank; i++)
        flatten(modes, layout_mode(layout, i));
}

static uint32_t count_leaves(const Tuple *tuple) {
    if (tuple->kind != TUPLE_MODES)
        return 1;
    uint32_t count = 0;
    for (uint32_t i = 0; i < tuple->rank; i++)
        count += count_leaves(tuple->modes[i]);
    return count;
}

Modes modes_of(Algebra *algebra, Layout layout) {
    uint32_t count = count_leaves(layout.shape);
    Modes modes = {NEW_ARRAY(algebra->unit, Mode, count), 0, count};
    flatten(&modes, layout);
    return modes;
}

bool modes_are_empty(Modes modes) {
    for (uint32_t i = 0; i < modes.count; i++)
        if (int_is(modes.items[i].extent, 0))
            return true;
    return false;
}

static bool continues(Algebra *algebra, Mode mode, Mode next) {
    return stride_same_basis(mode.stride, next.stride) &&
           int_is_product(algebra, next.stride->number, mode.stride->number, mode.extent);
}

static Modes merge(Algebra *algebra, Modes modes, bool keeps_last) {
    uint32_t kept = 0;
    /* Unmerged, so that a run-time stride is compared with the very product that made it. */
    Mode previous = {{0, NULL}, NULL};
    for (uint32_t i = 0; i < modes.count; i++) {
        Mode mode = modes.items[i];
        if (int_is(mode.extent, 1) && !(keeps_last && i + 1 == modes.count))
            continue;
        if (kept && continues(algebra, previous, mode))
            modes.items[kept - 1].extent = int_mul(algebra, modes.items[kept - 1].extent, mode.extent);
        else
            modes.items[kept++] = mode;
        previous = mode;
    }
    modes.count = kept;
    return modes;
}

Modes modes_coalesce(Algebra *algebra, Modes modes) {
    if (!modes_are_empty(modes))
        return merge(algebra, modes, false);
    modes.items[0] = (Mode){int_constant(0), &zero_leaf};
    modes.count = 1;
    return modes;
}

Modes modes_filter(Algebra *algebra, Modes modes) {
    for (uint32_t i = 0; i < modes.count; i++)
        if (int_is(modes.items[i].stride->number, 0))
            modes.items[i].extent = int_constant(1);
    return modes_coalesce(algebra, modes);
}

Modes modes_coalesce_unbounded(Algebra *algebra, Modes modes) {
    if (!modes.count)
        PUSH(algebra->unit, modes, (Mode){int_constant(1), &zero_leaf});
    return merge(algebra, modes, true);
}

Layout modes_layout(Algebra *algebra, Modes modes) {
    if (!modes.count)
        return (Layout){&one_leaf, &zero_leaf};
    if (modes.count == 1)
        return (Layout){tuple_leaf(algebra, modes.items[0].extent), modes.items[0].stride};
    Layout *leaves = NEW_ARRAY(algebra->unit, Layout, modes.count);
    for (uint32_t i = 0; i < modes.count; i++)
        leaves[i] = (Layout){tuple_leaf(algebra, modes.items[i].extent), modes.items[i].stride};
    return layout_of_modes(algebra, leaves, modes.count);
}

void stride_sum_add(Algebra *algebra, StrideSum *sum, const Tuple *stride, Int count) {
    if (int_is(stride->number, 0) && !stride->basis_depth)
        return;
    Tuple term = *stride;
    term.number = int_mul(algebra, count, stride->number);
    for (uint32_t i = 0; i < sum->count; i++)
        if (stride_same_basis(&sum->items[i], stride)) {
            sum->items[i].number = int_add(algebra, sum->items[i].number, term.number);
            return;
        }
    PUSH(algebra->unit, *sum, term);
}

void stride_sum_add_at(Algebra *algebra, StrideSum *sum, Modes modes, Int index) {
    for (uint32_t i = 0, passed = 0; i < modes.count && !int_is(index, 0); i++) {
        Mode mode = modes.items[i];
        if (int_is(mode.stride->number, 0))
            continue;
        Int divisor = int_constant(1);
        for (; passed < i; passed++)
            divisor = int_mul(algebra, divisor, modes.items[passed].extent);
        index = int_div(algebra, index, divisor);
        Int digit = i + 1 == modes.count ? index : int_compute(algebra, INT_MOD, index, mode.extent);
        if (!int_is(digit, 0))
            stride_sum_add(algebra, sum, mode.stride, digit);
    }
}

/* The entry of the sum that the first `level` indices of its terms' bases all lead to. */
static const Tuple *gather(Algebra *algebra, StrideSum sum, int level) {
    if (!sum.count)
        return &zero_leaf;
    uint32_t rank = 0;
    for (uint32_t i = 0; i < sum.count; i++) {
        const Tuple *term = &sum.items[i];
        if (term->basis_depth > level)
            rank = MAX(rank, term->basis[level] + 1u);
        else if (sum.count == 1)
            return tuple_leaf(algebra, term->number);
        else
            unit_fail(algebra->unit, "layout", "cannot add %s and %s: one is a number where the other is a tuple",
                      tuple_text(algebra, term), tuple_text(algebra, &sum.items[i ? 0 : 1]));
    }
    StrideSum *parts = NEW_ARRAY(algebra->unit, StrideSum, rank);
    for (uint32_t i = 0; i < sum.count; i++)
        PUSH(algebra->unit, parts[sum.items[i].basis[level]], sum.items[i]);
    const Tuple **entries = NEW_ARRAY(algebra->unit, const Tuple *, rank);
    for (uint32_t i = 0; i < rank; i++)
        entries[i] = gather(algebra, parts[i], level + 1);
    return tuple_of(algebra, entries, rank);
}

const Tuple *stride_sum_tuple(Algebra *algebra, StrideSum sum) { return gather(algebra, sum, 0); }
