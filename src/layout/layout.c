/* layout.c: making layouts, indexing and slicing them, and their shortest forms. */
#include "layout/modes.h"

static void check_shape(Algebra *algebra, const Tuple *whole, const Tuple *part) {
    if (part->kind == TUPLE_MODES) {
        for (uint32_t i = 0; i < part->rank; i++)
            check_shape(algebra, whole, part->modes[i]);
    } else if (part->kind == TUPLE_ANY || part->basis_depth || int_is_negative(part->number)) {
        unit_fail(algebra->unit, "layout", "the shape %s holds %s, but an extent is an integer of 0 or more",
                  tuple_text(algebra, whole), tuple_text(algebra, part));
    }
}

static void check_stride(Algebra *algebra, Layout whole, Layout part) {
    if (part.stride->kind == TUPLE_ANY)
        unit_fail(algebra->unit, "layout", "%s has _ for a stride", layout_text(algebra, whole));
    if (part.shape->kind != part.stride->kind ||
        (part.shape->kind == TUPLE_MODES && part.shape->rank != part.stride->rank))
        unit_fail(algebra->unit, "layout", "the shape and stride of %s are not nested alike: %s meets %s",
                  layout_text(algebra, whole), tuple_text(algebra, part.shape), tuple_text(algebra, part.stride));
    for (uint32_t i = 0; part.shape->kind == TUPLE_MODES && i < part.shape->rank; i++)
        check_stride(algebra, whole, layout_mode(part, i));
}

Layout layout_make(Algebra *algebra, const Tuple *shape, const Tuple *stride) {
    Layout layout = {shape, stride};
    check_shape(algebra, shape, shape);
    check_stride(algebra, layout, layout);
    return layout;
}

/* A tuple nested like `shape`, of the strides of successive modes. */
static const Tuple *nest_strides(Algebra *algebra, const Tuple *shape, const Mode **next) {
    if (shape->kind != TUPLE_MODES)
        return (*next)++->stride;
    const Tuple **modes = NEW_ARRAY(algebra->unit, const Tuple *, shape->rank);
    for (uint32_t i = 0; i < shape->rank; i++)
        modes[i] = nest_strides(algebra, shape->modes[i], next);
    return tuple_of(algebra, modes, shape->rank);
}

Layout layout_compact(Algebra *algebra, const Tuple *shape) {
    check_shape(algebra, shape, shape);
    Modes modes = modes_of(algebra, (Layout){shape, shape});
    Int stride = int_constant(1), previous = int_constant(1);
    for (uint32_t i = 0; i < modes.count; i++) {
        Mode *mode = &modes.items[i];
        bool is_single = int_is(mode->extent, 1);
        if (!is_single) {
            stride = int_mul(algebra, stride, previous);
            previous = mode->extent;
        }
        mode->stride = tuple_leaf(algebra, is_single ? int_constant(0) : stride);
    }
    const Mode *next = modes.items;
    return (Layout){shape, nest_strides(algebra, shape, &next)};
}

Layout layout_mode(Layout layout, uint32_t index) {
    return layout.shape->kind == TUPLE_MODES ? (Layout){layout.shape->modes[index], layout.stride->modes[index]}
                                             : layout;
}

Layout layout_of_modes(Algebra *algebra, const Layout *modes, uint32_t rank) {
    const Tuple **shapes = NEW_ARRAY(algebra->unit, const Tuple *, 2 * (size_t)rank), **strides = shapes + rank;
    for (uint32_t i = 0; i < rank; i++) {
        shapes[i] = modes[i].shape;
        strides[i] = modes[i].stride;
    }
    return (Layout){tuple_of(algebra, shapes, rank), tuple_of(algebra, strides, rank)};
}

Int layout_cosize(Algebra *algebra, Layout layout) {
    Modes modes = modes_of(algebra, layout);
    if (modes_are_empty(modes))
        return int_constant(0);
    Int one = int_constant(1), cosize = one, has_values = one;
    for (uint32_t i = 0; i < modes.count; i++) {
        Mode mode = modes.items[i];
        has_values = int_compute(algebra, INT_MIN, has_values, mode.extent);
        if (!mode_moves(mode))
            continue;
        if (mode.stride->basis_depth)
            unit_fail(algebra->unit, "layout", "%s has no cosize: the values of mode %s are tuples",
                      layout_text(algebra, layout), mode_text(algebra, mode));
        Int rise = int_compute(algebra, INT_MAX_OF, mode.stride->number, int_constant(0));
        cosize = int_add(algebra, cosize, int_mul(algebra, int_compute(algebra, INT_SUB, mode.extent, one), rise));
    }
    return int_mul(algebra, cosize, has_values);
}

/* Checks one level of a coordinate. A leaf of the shape takes a tuple of one entry too. */
static void check_coord(Algebra *algebra, const Tuple *coord, const Tuple *shape) {
    if (coord->kind == TUPLE_MODES && coord->rank != shape->rank)
        unit_fail(algebra->unit, "layout", "the coordinate %s has rank %u, but the shape %s has rank %u",
                  tuple_text(algebra, coord), coord->rank, tuple_text(algebra, shape), shape->rank);
    if (coord->kind == TUPLE_LEAF && coord->basis_depth)
        unit_fail(algebra->unit, "layout", "%s is a stride, not a coordinate", tuple_text(algebra, coord));
}

/* Checks that an index can be split among the modes. */
static void check_index(Algebra *algebra, Int index, const Tuple *shape, Modes modes) {
    if (modes.count < 2 || int_is(index, 0))
        return;
    modes.count--;
    if (modes_are_empty(modes) || int_is_negative(index))
        unit_fail(algebra->unit, "layout", "the shape %s has no coordinate with index %s", tuple_text(algebra, shape),
                  int_text(algebra, index));
}

static void add_value(Algebra *algebra, StrideSum *sum, Layout layout, const Tuple *coord) {
    check_coord(algebra, coord, layout.shape);
    if (coord->kind == TUPLE_MODES) {
        for (uint32_t i = 0; i < coord->rank; i++)
            add_value(algebra, sum, layout_mode(layout, i), coord->modes[i]);
    } else if (coord->kind == TUPLE_LEAF && layout.shape->kind == TUPLE_LEAF) {
        stride_sum_add(algebra, sum, layout.stride, coord->number);
    } else if (coord->kind == TUPLE_LEAF && !int_is(coord->number, 0)) {
        Modes modes = modes_of(algebra, layout);
        check_index(algebra, coord->number, layout.shape, modes);
        stride_sum_add_at(algebra, sum, modes_coalesce_unbounded(algebra, modes), coord->number);
    }
}

/* Gives the sum a term for every basis, so that its nesting does not depend on the coordinate. */
static void add_bases(Algebra *algebra, StrideSum *sum, const Tuple *stride) {
    if (stride->kind != TUPLE_MODES)
        stride_sum_add(algebra, sum, stride, int_constant(0));
    else
        for (uint32_t i = 0; i < stride->rank; i++)
            add_bases(algebra, sum, stride->modes[i]);
}

const Tuple *layout_eval(Algebra *algebra, Layout layout, const Tuple *coord) {
    StrideSum sum = {0};
    add_bases(algebra, &sum, layout.stride);
    add_value(algebra, &sum, layout, coord);
    return stride_sum_tuple(algebra, sum);
}

static const Tuple *split_index(Algebra *algebra, Int index, const Tuple *shape) {
    Modes modes = modes_of(algebra, (Layout){shape, shape});
    check_index(algebra, index, shape, modes);
    for (uint32_t i = 0; i < modes.count; i++) {
        Mode *mode = &modes.items[i];
        Int digit = index;
        if (i + 1 < modes.count && !int_is(index, 0)) {
            digit = int_compute(algebra, INT_MOD, index, mode->extent);
            index = int_div(algebra, index, mode->extent);
        }
        mode->stride = tuple_leaf(algebra, digit);
    }
    const Mode *next = modes.items;
    return nest_strides(algebra, shape, &next);
}

const Tuple *layout_idx2crd(Algebra *algebra, const Tuple *index, const Tuple *shape) {
    check_shape(algebra, shape, shape);
    check_coord(algebra, index, shape);
    if (index->kind != TUPLE_MODES)
        return index->kind == TUPLE_ANY ? index : split_index(algebra, index->number, shape);
    if (shape->kind == TUPLE_LEAF)
        return layout_idx2crd(algebra, index->modes[0], shape);
    const Tuple **modes = NEW_ARRAY(algebra->unit, const Tuple *, shape->rank);
    for (uint32_t i = 0; i < shape->rank; i++)
        modes[i] = layout_idx2crd(algebra, index->modes[i], shape->modes[i]);
    return tuple_of(algebra, modes, shape->rank);
}

static void keep_marked(Algebra *algebra, Layouts *kept, Layout layout, const Tuple *coord) {
    check_coord(algebra, coord, layout.shape);
    if (coord->kind == TUPLE_ANY)
        PUSH(algebra->unit, *kept, layout);
    for (uint32_t i = 0; coord->kind == TUPLE_MODES && i < coord->rank; i++)
        keep_marked(algebra, kept, layout_mode(layout, i), coord->modes[i]);
}

Layout layout_slice(Algebra *algebra, Layout layout, const Tuple *coord) {
    if (coord->kind == TUPLE_ANY)
        return layout;
    Layouts kept = {0};
    keep_marked(algebra, &kept, layout, coord);
    return layout_of_modes(algebra, kept.items, kept.count);
}

Layout layout_coalesce(Algebra *algebra, Layout layout, const Tuple *profile) {
    if (!profile || profile->kind != TUPLE_MODES)
        return modes_layout(algebra, modes_coalesce(algebra, modes_of(algebra, layout)));
    uint32_t rank = layout.shape->rank;
    if (profile->rank > rank)
        unit_fail(algebra->unit, "layout", "the profile %s has rank %u, but the layout %s has only rank %u",
                  tuple_text(algebra, profile), profile->rank, layout_text(algebra, layout), rank);
    Layout *modes = NEW_ARRAY(algebra->unit, Layout, rank);
    for (uint32_t i = 0; i < rank; i++) {
        Layout mode = layout_mode(layout, i);
        modes[i] = i < profile->rank ? layout_coalesce(algebra, mode, profile->modes[i]) : mode;
    }
    return layout_of_modes(algebra, modes, rank);
}

Layout layout_filter(Algebra *algebra, Layout layout) {
    return modes_layout(algebra, modes_filter(algebra, modes_of(algebra, layout)));
}
