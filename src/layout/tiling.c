/* tiling.c: divides and products, and the ways of grouping their modes. */
#include "layout/compose.h"

/* Makes a layout of two modes, such as (tile, rest), from a layout and a tile. */
typedef Layout Pairing(Algebra *algebra, Layout layout, Layout tile);

static Layout pair_of(Algebra *algebra, Layout first, Layout second) {
    return layout_of_modes(algebra, (Layout[]){first, second}, 2);
}

static Layout compose(Algebra *algebra, Layout outer, Layout inner) {
    return layout_compose(algebra, outer, &(Tiler){.kind = TILER_LAYOUT, .layout = inner});
}

static Layout divide(Algebra *algebra, Layout layout, Layout tile) {
    Layout rest = layout_complement(algebra, tile, tuple_product(algebra, layout.shape));
    return compose(algebra, layout, pair_of(algebra, tile, rest));
}

/* The complement's last mode has no end, so no size need be worked out, and copies of a padded layout never overlap. */
static Layout multiply(Algebra *algebra, Layout layout, Layout tile) {
    return pair_of(algebra, layout, compose(algebra, modes_layout(algebra, modes_complement(algebra, layout)), tile));
}

static Layout apply_by_mode(Algebra *algebra, Layout layout, const Tiler *tiler, Pairing *pairing) {
    if (tiler->kind != TILER_MODES)
        return tiler->kind == TILER_ANY ? layout : pairing(algebra, layout, tiler->layout);
    tiler_check_rank(algebra, layout, tiler);
    Layout *modes = NEW_ARRAY(algebra->unit, Layout, layout.shape->rank);
    for (uint32_t i = 0; i < layout.shape->rank; i++) {
        Layout mode = layout_mode(layout, i);
        modes[i] = i < tiler->rank ? apply_by_mode(algebra, mode, &tiler->modes[i], pairing) : mode;
    }
    return layout_of_modes(algebra, modes, layout.shape->rank);
}

/* From ((x, y), (x, y), ..., untouched) to ((x, x, ...), (y, y, ..., untouched)). */
static Layout unzip(Algebra *algebra, Layout layout, const Tiler *tiler) {
    uint32_t rank = layout.shape->rank;
    if (tiler->kind != TILER_MODES) {
        if (rank != 2)
            unit_fail(algebra->unit, "layout",
                      "_ in this tiler needs a mode that is a pair (tile, rest) already, and %s is not; give it a tile",
                      layout_text(algebra, layout));
        return layout;
    }
    Layout *firsts = NEW_ARRAY(algebra->unit, Layout, 2 * (size_t)rank), *seconds = firsts + rank;
    for (uint32_t i = 0; i < rank; i++) {
        seconds[i] = layout_mode(layout, i);
        if (i < tiler->rank) {
            Layout pair = unzip(algebra, seconds[i], &tiler->modes[i]);
            firsts[i] = layout_mode(pair, 0);
            seconds[i] = layout_mode(pair, 1);
        }
    }
    return pair_of(algebra, layout_of_modes(algebra, firsts, tiler->rank), layout_of_modes(algebra, seconds, rank));
}

static void add_modes(Algebra *algebra, Layouts *modes, Layout layout) {
    for (uint32_t i = 0; i < layout.shape->rank; i++)
        PUSH(algebra->unit, *modes, layout_mode(layout, i));
}

static Layout tile_and_group(Algebra *algebra, Layout layout, const Tiler *tiler, Pairing *pairing, Grouping grouping) {
    Layout logical = apply_by_mode(algebra, layout, tiler, pairing);
    if (grouping == GROUPING_LOGICAL)
        return logical;
    Layout zipped = unzip(algebra, logical, tiler);
    if (grouping == GROUPING_ZIPPED)
        return zipped;
    Layouts modes = {0};
    if (grouping == GROUPING_FLAT)
        add_modes(algebra, &modes, layout_mode(zipped, 0));
    else
        PUSH(algebra->unit, modes, layout_mode(zipped, 0));
    add_modes(algebra, &modes, layout_mode(zipped, 1));
    return layout_of_modes(algebra, modes.items, modes.count);
}

Layout layout_divide(Algebra *algebra, Layout layout, const Tiler *tiler, Grouping grouping) {
    return tile_and_group(algebra, layout, tiler, divide, grouping);
}

Layout layout_product(Algebra *algebra, Layout layout, const Tiler *tiler, Grouping grouping) {
    return tile_and_group(algebra, layout, tiler, multiply, grouping);
}

static Layout pad_to_rank(Algebra *algebra, Layout layout, uint32_t rank) {
    Layouts modes = {0};
    add_modes(algebra, &modes, layout);
    while (modes.count < rank)
        PUSH(algebra->unit, modes, modes_layout(algebra, (Modes){0}));
    return layout_of_modes(algebra, modes.items, rank);
}

static Layout interleave_product(Algebra *algebra, Layout block, Layout tiler, bool is_raked) {
    uint32_t rank = MAX(block.shape->rank, tiler.shape->rank);
    block = pad_to_rank(algebra, block, rank);
    Layout copies = layout_mode(multiply(algebra, block, pad_to_rank(algebra, tiler, rank)), 1);
    Layout *modes = NEW_ARRAY(algebra->unit, Layout, rank);
    for (uint32_t i = 0; i < rank; i++)
        modes[i] =
            pair_of(algebra, layout_mode(is_raked ? copies : block, i), layout_mode(is_raked ? block : copies, i));
    return layout_of_modes(algebra, modes, rank);
}

Layout layout_blocked_product(Algebra *algebra, Layout block, Layout tiler) {
    return interleave_product(algebra, block, tiler, false);
}

Layout layout_raked_product(Algebra *algebra, Layout block, Layout tiler) {
    return interleave_product(algebra, block, tiler, true);
}
