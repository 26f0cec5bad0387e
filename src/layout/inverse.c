/* inverse.c: the complement and the inverses, which all take a layout's modes in order of stride. */
#include "layout/modes.h"
#include <inttypes.h>

static const char *digit_text(Algebra *algebra, Digit digit) {
    return mode_text(algebra, (Mode){digit.extent, tuple_leaf(algebra, digit.stride)});
}

/* The modes that move, once coalesced. Fails, naming the operation, on a basis stride or a negative one. */
static Digits digits_of(Algebra *algebra, Layout layout, const char *operation) {
    Modes modes = modes_coalesce(algebra, modes_of(algebra, layout));
    Digits digits = {0};
    Int weight = int_constant(1);
    for (uint32_t i = 0; i < modes.count; i++) {
        Mode mode = modes.items[i];
        if (mode.stride->basis_depth || int_is_negative(mode.stride->number))
            unit_fail(algebra->unit, "layout", "%s has no %s: mode %s has a %s stride", layout_text(algebra, layout),
                      operation, mode_text(algebra, mode), mode.stride->basis_depth ? "basis" : "negative");
        if (i)
            weight = int_mul(algebra, weight, modes.items[i - 1].extent);
        if (mode_moves(mode))
            PUSH(algebra->unit, digits, (Digit){mode.extent, mode.stride->number, weight});
    }
    return digits;
}

/* Moves to `place` the first digit from there on that continues the one before it, or has stride 1 at place 0. */
static bool place_continuation(Algebra *algebra, Digits digits, uint32_t place) {
    Digit before = place ? digits.items[place - 1] : (Digit){{1, NULL}, {1, NULL}, {1, NULL}};
    for (uint32_t i = place; i < digits.count; i++) {
        Digit digit = digits.items[i];
        if (int_is_product(algebra, digit.stride, before.stride, before.extent)) {
            digits.items[i] = digits.items[place];
            digits.items[place] = digit;
            return true;
        }
    }
    return false;
}

/* Orders them by stride. Fails if that order depends on run-time values. */
static void digits_sort(Algebra *algebra, Digits digits, Layout layout, const char *operation) {
    for (uint32_t place = 0; place + 1 < digits.count; place++) {
        Digit *least = &digits.items[place];
        bool has_run_time = false;
        for (Digit *digit = least; digit < digits.items + digits.count; digit++) {
            has_run_time |= digit->stride.symbol != NULL;
            if (!digit->stride.symbol && (least->stride.symbol || digit->stride.value < least->stride.value))
                least = digit;
        }
        if (has_run_time && place_continuation(algebra, digits, place))
            continue;
        if (least->stride.symbol)
            unit_fail(algebra->unit, "layout", "the %s of %s depends on which of its run-time strides is the least",
                      operation, layout_text(algebra, layout));
        Digit displaced = digits.items[place];
        digits.items[place] = *least;
        *least = displaced;
    }
}

static bool are_constant(Digits digits) {
    for (const Digit *digit = digits.items; digits.count--; digit++)
        if (digit->extent.symbol || digit->stride.symbol || digit->weight.symbol)
            return false;
    return true;
}

Modes modes_complement(Algebra *algebra, Layout layout) {
    if (modes_are_empty(modes_of(algebra, layout)))
        unit_fail(algebra->unit, "layout", "%s has no complement: it has an extent of 0", layout_text(algebra, layout));
    Digits digits = digits_of(algebra, layout, "complement");
    digits_sort(algebra, digits, layout, "complement");
    Modes gaps = {0};
    Int span = int_constant(1);
    for (uint32_t i = 0; i < digits.count; i++) {
        Digit digit = digits.items[i];
        if (!int_require_at_most(algebra, span, digit.stride))
            unit_fail(
                algebra->unit, "layout",
                "%s has no complement: modes %s and %s interleave, as the first spans %s and the second steps by %s",
                layout_text(algebra, layout), digit_text(algebra, digits.items[i - 1]), digit_text(algebra, digit),
                int_text(algebra, span), int_text(algebra, digit.stride));
        /* Rounding down leaves the padding of a padded layout out. */
        if (!int_same(span, digit.stride))
            modes_add(algebra, &gaps, int_div(algebra, digit.stride, int_positive(algebra, span)), span);
        span = int_mul(algebra, digit.stride, digit.extent);
    }
    modes_add(algebra, &gaps, int_constant(1), span);
    return gaps;
}

Layout layout_complement(Algebra *algebra, Layout layout, Int cotarget) {
    if (int_is_negative(cotarget))
        unit_fail(algebra->unit, "layout", "a complement cannot fill the negative size %" PRId64, cotarget.value);
    Modes modes = modes_complement(algebra, layout);
    Mode *repeats = &modes.items[modes.count - 1];
    repeats->extent = int_compute(algebra, INT_CEIL_DIV, cotarget, int_positive(algebra, repeats->stride->number));
    return modes_layout(algebra, modes_coalesce(algebra, modes));
}

/* Puts first the digits that continue one another from stride 1, and returns their inverse, a mode for each. */
static Modes invert_contiguous(Algebra *algebra, Digits digits) {
    Modes inverse = {0};
    for (uint32_t i = 0; i < digits.count && place_continuation(algebra, digits, i); i++)
        modes_add(algebra, &inverse, digits.items[i].extent, digits.items[i].weight);
    return inverse;
}

static Layout finish_inverse(Algebra *algebra, Layout layout, Modes inverse) {
    Modes modes = modes_of(algebra, layout);
    return modes_layout(algebra, modes_coalesce(algebra, modes_are_empty(modes) ? modes : inverse));
}

Layout layout_contiguous_inverse(Algebra *algebra, Layout layout) {
    return finish_inverse(algebra, layout, invert_contiguous(algebra, digits_of(algebra, layout, "right inverse")));
}

Layout layout_right_inverse(Algebra *algebra, Layout layout) {
    Digits digits = digits_of(algebra, layout, "right inverse");
    if (!are_constant(digits))
        return finish_inverse(algebra, layout, invert_contiguous(algebra, digits));
    digits_sort(algebra, digits, layout, "right inverse");
    /* The layout takes every value below reach, and only the first `count` digits have a part in those. */
    Int reach = int_constant(1);
    uint32_t count = 0, overlapping = 0;
    for (; count < digits.count && digits.items[count].stride.value <= reach.value; count++) {
        Digit digit = digits.items[count];
        if (!overlapping && digit.stride.value < reach.value)
            overlapping = count;
        reach = int_add(algebra, reach, int_mul(algebra, int_constant(digit.extent.value - 1), digit.stride));
    }
    digits.count = count;
    Modes inverse = {0};
    if (!overlapping)
        inverse = invert_contiguous(algebra, digits);
    else if (!search_right_inverse(algebra, digits, reach.value, &inverse))
        unit_fail(algebra->unit, "layout",
                  "%s has no right inverse: modes %s and %s overlap, and no layout picks an index for each of the "
                  "values 0 to %" PRId64,
                  layout_text(algebra, layout), digit_text(algebra, digits.items[overlapping - 1]),
                  digit_text(algebra, digits.items[overlapping]), reach.value - 1);
    return finish_inverse(algebra, layout, inverse);
}

static bool nests_within(Algebra *algebra, Digit digit, Digit next, Int *room) {
    *room = digit.extent;
    if (int_is_product(algebra, next.stride, digit.stride, digit.extent))
        return true;
    Int stride = int_positive(algebra, digit.stride);
    *room = int_div(algebra, next.stride, stride);
    return int_require_divides(algebra, stride, next.stride) && int_require_at_most(algebra, digit.extent, *room);
}

Layout layout_left_inverse(Algebra *algebra, Layout layout) {
    Digits digits = digits_of(algebra, layout, "left inverse");
    digits_sort(algebra, digits, layout, "left inverse");
    Modes inverse = {0};
    if (digits.count) {
        int_require_at_most(algebra, int_constant(1), digits.items[0].stride);
        modes_add(algebra, &inverse, digits.items[0].stride, int_constant(0));
    }
    for (uint32_t i = 0; i < digits.count; i++) {
        Digit digit = digits.items[i];
        Int room = digit.extent;
        if (i + 1 == digits.count || nests_within(algebra, digit, digits.items[i + 1], &room)) {
            modes_add(algebra, &inverse, room, digit.weight);
            continue;
        }
        Digit next = digits.items[i + 1];
        bool collide = int_known_to_divide(digit.stride, next.stride);
        if (!collide && are_constant(digits) && search_left_inverse(algebra, digits, &inverse))
            break;
        unit_fail(algebra->unit, "layout", "%s has no left inverse: modes %s and %s %s", layout_text(algebra, layout),
                  digit_text(algebra, digit), digit_text(algebra, next),
                  collide ? unit_format(algebra->unit, "both give %s", int_text(algebra, next.stride))
                          : "have strides that do not divide, and no layout maps the values back to their indices");
    }
    return finish_inverse(algebra, layout, inverse);
}
