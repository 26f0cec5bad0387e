/* compose_run_time.c: composition with run-time extents or steps. Each inner leaf is walked through the outer modes in
 * turn, and takes from each the coordinates that it steps on. */
#include "layout/compose.h"

typedef struct {
    InnerLeaf *leaf;
    Int extent, step;      /* what is left for the outer modes to come */
    Int taken, taken_step; /* of the current outer mode */
    bool is_ragged;        /* taken_step may not divide that mode's extent */
} Walk;

static _Noreturn void fail_indivisible(const Composition *composition, const Walk *walk, Mode mode, Int a, Int b) {
    Algebra *algebra = composition->algebra;
    compose_fail(composition, "inner mode %s overruns outer mode %s, and %s does not divide %s",
                 inner_leaf_text(algebra, walk->leaf), mode_text(algebra, mode), int_text(algebra, a),
                 int_text(algebra, b));
}

/* How many of the walk's steps fit in the mode. Leaves the step as the next mode sees it. */
static Int steps_within(const Composition *composition, Walk *walk, Mode mode) {
    Algebra *algebra = composition->algebra;
    Int step = walk->step;
    if (int_known_to_divide(step, mode.extent)) {
        walk->step = int_constant(1);
        return int_div(algebra, mode.extent, step);
    }
    Int extent = int_positive(algebra, mode.extent), divisor = int_positive(algebra, step);
    Int less = int_compute(algebra, INT_MIN, extent, divisor), more = int_compute(algebra, INT_MAX_OF, extent, divisor);
    if (!int_require_divides(algebra, less, more))
        fail_indivisible(composition, walk, mode, less, more);
    walk->step = int_compute(algebra, INT_CEIL_DIV, step, extent);
    return int_compute(algebra, INT_CEIL_DIV, extent, divisor);
}

static void walk_through(const Composition *composition, Walk *walk, Mode mode) {
    Algebra *algebra = composition->algebra;
    Int one = int_constant(1), extent = walk->extent, step = walk->step;
    *walk = (Walk){walk->leaf, extent, step, .taken = one, .taken_step = step};
    if (int_is(extent, 1))
        return;
    if (int_known_to_divide(mode.extent, step)) {
        walk->step = int_div(algebra, step, mode.extent);
        return;
    }
    if (!extent.symbol && !step.symbol && (Wide)(extent.value - 1) * step.value < mode.extent.value) {
        walk->is_ragged = !int_known_to_divide(step, mode.extent);
        walk->taken = extent;
    } else {
        walk->taken = steps_within(composition, walk, mode);
        if (!int_known_to_divide(walk->taken, extent))
            walk->taken = int_positive(algebra, int_compute(algebra, INT_MIN, walk->taken, extent));
        if (!int_require_divides(algebra, walk->taken, extent))
            fail_indivisible(composition, walk, mode, walk->taken, extent);
    }
    walk->extent = int_div(algebra, extent, walk->taken);
    PUSH(algebra->unit, walk->leaf->result, (Mode){walk->taken, stride_scale(algebra, mode.stride, step)});
}

/* Whether all the indices of one leaf are known to be less than a step of the other. */
static bool lies_below(Algebra *algebra, const InnerLeaf *leaf, const InnerLeaf *other) {
    if (leaf->extent.symbol || leaf->step.symbol)
        return int_is_product(algebra, other->step, leaf->step, leaf->extent);
    return (Wide)leaf->extent.value * leaf->step.value <= other->step.value;
}

/* Leaves that lie one below another, and whose steps divide the mode, cannot overrun it together. */
static bool known_to_fit(Algebra *algebra, const Walk *walks, uint32_t count) {
    for (const Walk *a = walks; a < walks + count; a++)
        for (const Walk *b = walks; b < a && !int_is(a->taken, 1); b++)
            if (!int_is(b->taken, 1) &&
                (a->is_ragged || b->is_ragged ||
                 !(lies_below(algebra, a->leaf, b->leaf) || lies_below(algebra, b->leaf, a->leaf))))
                return false;
    return true;
}

static void require_no_carry(const Composition *composition, const Walk *walks, Mode mode) {
    Algebra *algebra = composition->algebra;
    if (known_to_fit(algebra, walks, composition->leaf_count))
        return;
    Int one = int_constant(1), span = one;
    Text culprits = {.unit = algebra->unit};
    for (const Walk *walk = walks; walk < walks + composition->leaf_count; walk++) {
        if (int_is(walk->taken, 1))
            continue;
        span =
            int_add(algebra, span, int_mul(algebra, int_compute(algebra, INT_SUB, walk->taken, one), walk->taken_step));
        text_format(&culprits, "%s%s", culprits.length ? " and " : "", inner_leaf_text(algebra, walk->leaf));
    }
    if (!int_require_at_most(algebra, span, int_positive(algebra, mode.extent)))
        compose_fail(composition, "inner modes %s together overrun outer mode %s: they span %s of its coordinates",
                     text_string(&culprits), mode_text(algebra, mode), int_text(algebra, span));
}

void compose_run_time(const Composition *composition) {
    Algebra *algebra = composition->algebra;
    const Mode *modes = composition->modes.items, *last = &modes[composition->modes.count - 1];
    Walk *walks = NEW_ARRAY(algebra->unit, Walk, composition->leaf_count), *end = walks + composition->leaf_count;
    for (uint32_t i = 0; i < composition->leaf_count; i++) {
        InnerLeaf *leaf = composition->leaves[i];
        walks[i] = (Walk){.leaf = leaf, .extent = leaf->extent, .step = leaf->step};
    }
    for (const Mode *mode = modes; mode < last; mode++) {
        for (Walk *walk = walks; walk < end; walk++)
            walk_through(composition, walk, *mode);
        require_no_carry(composition, walks, *mode);
    }
    for (Walk *walk = walks; walk < end; walk++) {
        if (!int_is(walk->extent, 1))
            PUSH(algebra->unit, walk->leaf->result,
                 (Mode){walk->extent, stride_scale(algebra, last->stride, walk->step)});
        walk->leaf->result = modes_coalesce(algebra, walk->leaf->result);
    }
}
