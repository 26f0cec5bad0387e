/* compose.c: composition: takes the inner layout apart into leaves, picks a method, and nests the results. */
#include "layout/compose.h"
#include <string.h>

void compose_fail(const Composition *composition, const char *format, ...) {
    Algebra *algebra = composition->algebra;
    Text reason = {.unit = algebra->unit};
    va_list args;
    va_start(args, format);
    text_vformat(&reason, format, args);
    va_end(args);
    unit_fail(algebra->unit, "layout", "cannot compose %s with %s: %s", layout_text(algebra, composition->outer),
              layout_text(algebra, composition->inner), text_string(&reason));
}

const char *inner_leaf_text(Algebra *algebra, const InnerLeaf *leaf) {
    return mode_text(algebra, (Mode){leaf->extent, tuple_leaf(algebra, leaf->step)});
}

void tiler_check_rank(Algebra *algebra, Layout layout, const Tiler *tiler) {
    unit_check_stack(algebra->unit);
    if (tiler->rank > layout.shape->rank)
        unit_fail(algebra->unit, "layout", "the tiler has rank %u, but the layout %s has only rank %u", tiler->rank,
                  layout_text(algebra, layout), layout.shape->rank);
}

/* The largest index that the leaves give, or -1 if that is a run-time value. */
static int64_t inner_reach(const Composition *composition) {
    Algebra *algebra = composition->algebra;
    Int reach = int_constant(0);
    bool is_constant = true;
    for (uint32_t i = 0; i < composition->leaf_count; i++) {
        const InnerLeaf *leaf = composition->leaves[i];
        if (int_is_negative(leaf->step))
            compose_fail(composition, "inner mode %s gives negative indices, at which the outer layout has no values",
                         inner_leaf_text(algebra, leaf));
        if (leaf->extent.symbol || leaf->step.symbol)
            is_constant = false;
        else
            reach = int_add(algebra, reach, int_mul(algebra, int_constant(leaf->extent.value - 1), leaf->step));
    }
    return is_constant ? reach.value : -1;
}

/* Drops the outer modes that no index reaches. True if all that is left to matter is constant. */
static bool drop_unreached_modes(Composition *composition) {
    int64_t reach = inner_reach(composition);
    if (reach < 0)
        return false;
    for (uint32_t i = 0; i + 1 < composition->modes.count; i++) {
        /* A run-time extent is no less than what it is a multiple of, unless the layout has no values to get wrong. */
        Int extent = composition->modes.items[i].extent;
        if (reach < extent.value)
            composition->modes.count = i + 1;
        else if (extent.symbol)
            return false;
        else
            reach /= extent.value;
    }
    return true;
}

static void compose_leaves(Composition *composition, Layout outer) {
    Algebra *algebra = composition->algebra;
    Modes modes = composition->modes = modes_coalesce_unbounded(algebra, modes_of(algebra, outer));
    modes.count--;
    if (modes_are_empty(modes)) {
        if (!modes_are_empty(modes_of(algebra, composition->inner)))
            compose_fail(composition, "the outer layout has an extent of 0, and so no values");
        composition->modes.count = 1;
    }
    bool is_constant = composition->modes.count == 1 || drop_unreached_modes(composition);
    if (composition->modes.count == 1) {
        for (uint32_t i = 0; i < composition->leaf_count; i++) {
            InnerLeaf *leaf = composition->leaves[i];
            PUSH(algebra->unit, leaf->result,
                 (Mode){leaf->extent, stride_scale(algebra, modes.items[0].stride, leaf->step)});
        }
    } else if (is_constant) {
        compose_constants(composition);
    } else {
        compose_run_time(composition);
    }
}

/* The mode of the outer layout that a stride of the inner one steps through. */
static Layout mode_at_basis(const Composition *composition, const Tuple *stride) {
    Layout mode = composition->outer;
    for (int level = 0; level < stride->basis_depth; level++) {
        if (stride->basis[level] >= mode.shape->rank)
            compose_fail(composition, "the outer layout has no mode for the stride %s",
                         tuple_text(composition->algebra, stride));
        mode = layout_mode(mode, stride->basis[level]);
    }
    return mode;
}

/* Gathers the leaves that share the basis of modes[first], which no earlier mode has. */
static void gather_leaves(Composition *composition, Modes modes, InnerLeaf *leaves, uint32_t first) {
    const Tuple *stride = modes.items[first].stride;
    composition->leaf_count = 0;
    for (uint32_t i = first; i < modes.count; i++) {
        const Tuple *other = modes.items[i].stride;
        if (!mode_moves(modes.items[i]))
            continue;
        if (stride_same_basis(stride, other))
            composition->leaves[composition->leaf_count++] = &leaves[i];
        else if (!memcmp(stride->basis, other->basis, MIN(stride->basis_depth, other->basis_depth)))
            compose_fail(composition, "the inner strides %s and %s cannot be added",
                         tuple_text(composition->algebra, stride), tuple_text(composition->algebra, other));
    }
}

static Layout nest_results(Algebra *algebra, const Tuple *shape, const InnerLeaf **next) {
    if (shape->kind != TUPLE_MODES)
        return modes_layout(algebra, (*next)++->result);
    Layout *modes = NEW_ARRAY(algebra->unit, Layout, shape->rank);
    for (uint32_t i = 0; i < shape->rank; i++)
        modes[i] = nest_results(algebra, shape->modes[i], next);
    return layout_of_modes(algebra, modes, shape->rank);
}

static Layout compose_layouts(Algebra *algebra, Layout outer, Layout inner) {
    Modes modes = modes_of(algebra, inner);
    InnerLeaf *leaves = NEW_ARRAY(algebra->unit, InnerLeaf, modes.count);
    Composition composition = {.algebra = algebra,
                               .outer = outer,
                               .inner = inner,
                               .leaves = NEW_ARRAY(algebra->unit, InnerLeaf *, modes.count)};
    for (uint32_t i = 0; i < modes.count; i++)
        leaves[i] = (InnerLeaf){.extent = modes.items[i].extent, .step = modes.items[i].stride->number};
    for (uint32_t i = 0; i < modes.count; i++) {
        if (leaves[i].result.count || int_is(leaves[i].extent, 1))
            continue;
        if (mode_moves(modes.items[i])) {
            gather_leaves(&composition, modes, leaves, i);
            compose_leaves(&composition, mode_at_basis(&composition, modes.items[i].stride));
        } else {
            modes_add(algebra, &leaves[i].result, leaves[i].extent, int_constant(0));
        }
    }
    const InnerLeaf *next = leaves;
    return nest_results(algebra, inner.shape, &next);
}

Layout layout_compose(Algebra *algebra, Layout outer, const Tiler *inner) {
    if (inner->kind != TILER_MODES)
        return inner->kind == TILER_ANY ? outer : compose_layouts(algebra, outer, inner->layout);
    tiler_check_rank(algebra, outer, inner);
    Layout *modes = NEW_ARRAY(algebra->unit, Layout, inner->rank);
    for (uint32_t i = 0; i < inner->rank; i++)
        modes[i] = layout_compose(algebra, layout_mode(outer, i), &inner->modes[i]);
    return layout_of_modes(algebra, modes, inner->rank);
}
