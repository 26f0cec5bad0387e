/* view.c: simplifies a view, and tells a kernel about it. */
#include "ops/gemm/view.h"
#include <stdlib.h>

enum { WIDEST_ALIGNMENT = 8 * LINE_BYTES }; /* so many elements of any type are whole cache lines */

int64_t index_size(const Index *index) {
    int64_t size = 1;
    for (int i = 0; i < index->count; i++)
        size *= index->digits[i].extent;
    return size;
}

static bool is_ever_outside(const View *view) {
    const Digit *taps = view->inner.digits + (view->has_taps_first ? 0 : view->inner.count - view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        const Bound *bound = &view->bounds[axis];
        int64_t pixel_reach = (view->outer.digits[axis].extent - 1) * bound->pixel_step;
        int64_t tap_reach = (taps[axis].extent - 1) * bound->tap_step;
        int64_t lowest = bound->first + MIN(tap_reach, 0);
        int64_t highest = bound->first + pixel_reach + MAX(tap_reach, 0);
        if (lowest < 0 || highest >= bound->extent)
            return true;
    }
    return false;
}

/* Drops the digits whose extent is 1, and merges each digit that continues the one before, unless that is padded. */
static void coalesce(Index *index) {
    Index kept = {.count = 1, .digits = {index->digits[0]}, .padding = index->padding};
    for (const Digit *next = index->digits + 1; next < index->digits + index->count; next++) {
        Digit *last = &kept.digits[kept.count - 1];
        if (next->extent == 1)
            continue;
        if (last->extent == 1)
            *last = *next;
        else if (next->stride == last->extent * last->stride && !(kept.padding && kept.count == 1))
            last->extent *= next->extent;
        else
            index_add(&kept, next->extent, next->stride);
    }
    *index = kept;
}

void view_simplify(View *view) {
    if (is_ever_outside(view))
        return;
    view->rank = 0;
    view->has_taps_first = view->has_gaps = false;
    coalesce(&view->outer);
    coalesce(&view->inner);
}

static const Index *other_index(const View *view, const Index *index) {
    return index == &view->inner ? &view->outer : &view->inner;
}

static bool is_contiguous(const Index *index) { return index->digits[0].stride == 1; }
static bool is_single(const Index *index) { return index->count == 1 && !index->padding; }

/* A power of two that divides the offset and the length of every contiguous run of elements along an index. */
static int64_t run_multiple(const View *view, const Index *along) {
    bool crosses_bounds = view->rank && (along == &view->outer || view->has_taps_first);
    if (!is_contiguous(along) || crosses_bounds)
        return 1;
    int64_t bits = view->first | along->digits[0].extent | along->padding | WIDEST_ALIGNMENT;
    for (int i = 1; i < along->count; i++)
        bits |= along->digits[i].stride;
    const Index *across = other_index(view, along);
    for (int i = 0; i < across->count; i++)
        bits |= across->digits[i].stride;
    return lowest_bit(bits);
}

/* The index along which loads run. That is the inner one, unless the view has no bounds and only the outer one is
 * contiguous, or the view says otherwise. */
static const Index *major_index(const View *view) {
    bool is_outer = !view->rank && !is_contiguous(&view->inner) && is_contiguous(&view->outer);
    return is_outer || view->is_outer_major ? &view->outer : &view->inner;
}

void view_attach(Operand *x, const View *view) {
    const Index *major = major_index(view);
    const Index *columns = view->is_transposed ? &view->outer : &view->inner;
    x->view = view;
    x->layout = major == columns ? DIRK_ROW_MAJOR : DIRK_COLUMN_MAJOR;
    x->ld = run_multiple(view, major);
    x->rows = index_size(other_index(view, columns));
    x->columns = index_size(columns);
}

void view_attach_simplest(Operand *x, View *view) {
    view_simplify(view);
    view_attach(x, view);
    const Index *major = major_index(view);
    const Index *minor = other_index(view, major);
    if (view->rank || view->is_split || !is_single(major) || !is_single(minor) || !is_contiguous(major))
        return;
    int64_t length = major->digits[0].extent;
    int64_t ld = minor->digits[0].extent > 1 ? minor->digits[0].stride : ceil_to(length, WIDEST_ALIGNMENT);
    if (ld && ld < length) /* an ordinary matrix's rows cannot overlap, unless it is a vector that repeats */
        return;
    x->view = NULL;
    x->ld = ld;
    x->data += (uint64_t)(view->first * element_bits(x->type) / 8);
}

/* A bound on the offsets that an index gives. */
static int64_t reach(const Index *index) {
    int64_t sum = 0;
    for (int i = 0; i < index->count; i++)
        sum += MAX(index->digits[i].extent - 1, 1) * llabs(index->digits[i].stride);
    return sum;
}

static const RecordField form_fields[] = {
    PLAIN_FIELD(ViewForm, outer_digits),   PLAIN_FIELD(ViewForm, inner_digits),
    PLAIN_FIELD(ViewForm, bounded_axes),   PLAIN_FIELD(ViewForm, is_transposed),
    PLAIN_FIELD(ViewForm, is_split),       PLAIN_FIELD(ViewForm, is_wide),
    PLAIN_FIELD(ViewForm, pads_outer),     PLAIN_FIELD(ViewForm, pads_inner),
    PLAIN_FIELD(ViewForm, has_gaps),       PLAIN_FIELD(ViewForm, box),
    PLAIN_FIELD(ViewForm, slides),         PLAIN_FIELD(ViewForm, slide_step),
    PLAIN_FIELD(ViewForm, has_taps_first),
};
const RecordType view_form_type = RECORD_TYPE("dirk.kernels.gemm.form", "ViewForm", form_fields);

ViewForm view_form(const View *view) {
    return (ViewForm){.outer_digits = view->outer.count,
                      .inner_digits = view->inner.count,
                      .bounded_axes = view->rank,
                      .is_transposed = view->is_transposed,
                      .is_split = view->is_split,
                      .is_wide = llabs(view->first) + reach(&view->outer) + reach(&view->inner) > LARGEST_EXTENT,
                      .has_taps_first = view->has_taps_first,
                      .pads_outer = view->outer.padding != 0,
                      .pads_inner = view->inner.padding != 0,
                      .has_gaps = view->has_gaps && (!view->rank || is_ever_outside(view)),
                      .box = view->box,
                      .slides = view->slides,
                      .slide_step = view->slide_step};
}

/* A kernel needs this to divide by the extent with a multiplication and a shift. */
static int ceil_log2(int64_t extent) { return extent > 1 ? 64 - __builtin_clzll((uint64_t)extent - 1) : 0; }

/* The digits of both indexes are numbered together, the outer one's first. */
static void bind_digits(KernelCall *call, const Index *index, const char *unpadded_extent) {
    for (const Digit *digit = index->digits; digit < index->digits + index->count; digit++) {
        bind_integer(call, "digit_extent", digit->extent);
        bind_integer(call, "digit_bits", ceil_log2(digit->extent));
        bind_integer(call, "digit_stride", digit->stride);
    }
    if (index->padding)
        bind_integer(call, unpadded_extent, index->digits[0].extent - index->padding);
}

void bind_view(KernelCall *call, const View *view) {
    bind_integer(call, "first", view->first);
    bind_digits(call, &view->outer, "outer_used");
    bind_digits(call, &view->inner, "inner_used");
    for (const Bound *bound = view->bounds; bound < view->bounds + view->rank; bound++) {
        bind_integer(call, "axis_first", bound->first);
        bind_integer(call, "axis_pixel_step", bound->pixel_step);
        bind_integer(call, "axis_tap_step", bound->tap_step);
        bind_integer(call, "axis_extent", bound->extent);
    }
}
