/* repack.c: rewrites a convolution on copies of its inputs, where their channels are not aligned runs of 16 bytes.
 *
 * A few channels, as in RGB, would leave most of every load empty. So the taps along the width become channels too. A
 * pixel of the copy is then a window on several pixels of x, and usually overlaps the next window. If the patches are
 * few, or do not overlap, x is unfolded instead: a pixel of the copy is a whole patch, and the filters are 1 x 1. */
#include "base/gpu.h"
#include "ops/conv/hopper.h"
#include <string.h>

/* The copies are all planned first, since none is worth making unless there is room for all. */
typedef struct {
    const Launcher *launcher;
    const Conv *given;
    Conv conv; /* on the copies */
    Copy copies[2];
    size_t count;
    bool lacks_room;
    bool is_unfolded;
    int64_t tap_pitch; /* the elements between taps that became channels, or 0 if none did */
} Repacking;

/* Products of fewer multiply-adds than these take about as long as a launch on tensor cores. */
enum { WORTH_A_LAUNCH = 1 << 30 };

/* Rounds a number of the tensor's elements up to whole vectors. */
static int64_t in_vectors(const Tensor *tensor, int64_t count) {
    return ceil_to(count, VECTOR_BYTES / element_bytes(tensor->type));
}

/* Whether each group's channels of each pixel are whole, aligned vectors. */
static bool is_aligned(const Tensor *tensor, int64_t group_channels) {
    if (tensor->is_interleaved)
        return true;
    int64_t steps =
        group_channels | tensor->outer_stride | tensor->strides[0] | tensor->strides[1] | tensor->strides[2];
    int64_t step_bytes = steps % VECTOR_BYTES * element_bytes(tensor->type);
    return tensor->channel_stride == 1 && tensor->data % VECTOR_BYTES == 0 && step_bytes % VECTOR_BYTES == 0;
}

double copied_bytes(const Conv *conv) {
    double bytes = 0;
    for (int side = 0; side < 2; side++) {
        const Tensor *tensor = side ? &conv->y : &conv->x;
        const Shape shape = shape_of(conv, tensor);
        if (tensor != tensor_d(conv) && !is_aligned(tensor, side ? conv->k : conv->c))
            bytes += (double)(shape.outer * shape.axes[0] * shape.axes[1] * shape.axes[2]) *
                     (double)(in_vectors(tensor, shape.channels) * element_bytes(tensor->type));
    }
    return bytes;
}

/* Plans a copy of a view to a matrix, and returns its address. */
static DeviceAddress add_matrix(Repacking *repacking, const Tensor *from, View view, int64_t ld) {
    Wide bytes = (Wide)index_size(view.is_transposed ? &view.inner : &view.outer) * ld * element_bytes(from->type);
    repacking->lacks_room |= bytes > workspace_room(repacking->launcher->workspace);
    DeviceAddress to = repacking->lacks_room ? 0 : workspace_take(repacking->launcher->workspace, (size_t)bytes);
    repacking->copies[repacking->count++] = (Copy){*from, view, to, ld};
    return to;
}

/* Plans a copy in which the view's rows become the pixels of a tensor of this shape, and returns that tensor. */
static Tensor add_copy(Repacking *repacking, const Tensor *from, View view, const Shape *shape, int64_t ld) {
    return packed_tensor(from->type, add_matrix(repacking, from, view, ld), shape, ld);
}

static Tensor packed_copy(Repacking *repacking, const Tensor *from, Shape shape, int64_t pitch) {
    return add_copy(repacking, from, pixels_view(repacking->given, from, &shape), &shape, pitch);
}

/* Plans a copy with `pixels` windows along the width, each of which holds `taps` pixels of the tensor. */
static Tensor windows_copy(Repacking *repacking, const Tensor *from, int64_t pixels, int64_t taps, Bound bound,
                           int64_t ld) {
    Shape shape = shape_of(repacking->given, from);
    shape.axes[0] = pixels;
    View view = pixels_view(repacking->given, from, &shape);
    view.inner.padding = repacking->tap_pitch - shape.channels;
    view.inner.digits[0].extent = repacking->tap_pitch;
    view.first = bound.first * from->strides[0];
    view.outer.digits[0].stride *= bound.pixel_step;
    index_add(&view.inner, taps, bound.tap_step * from->strides[0]);
    view.rank = 1;
    view.bounds[0] = bound;
    return add_copy(repacking, from, view, &shape, ld);
}

static bool has_few_channels(const Conv *conv) {
    return !is_data_gradient(conv) && conv->groups == 1 && conv->axes[0].filter > 1 &&
           conv->c * element_bytes(conv->x.type) < NARROWEST_BOX;
}

/* Gives each output pixel its own window, with all the taps along the width. */
static void plan_separate_windows(Repacking *repacking, Bound bound) {
    const Conv *given = repacking->given;
    const Axis *width = &given->axes[0];
    repacking->tap_pitch = given->c;
    repacking->conv.c = ceil_to(width->filter * given->c, NARROWEST_BOX / element_bytes(given->x.type));
    repacking->conv.x = windows_copy(repacking, &given->x, width->output, width->filter, bound, repacking->conv.c);
}

/* Copies each pixel of x once, in sets of one stride. The pixels are padded so that every set is aligned, and a window
 * starts at one set and reaches into the following ones. */
static void plan_overlapping_windows(Repacking *repacking, Bound bound) {
    const Conv *given = repacking->given;
    const Axis *width = &given->axes[0];
    uint64_t stride_bytes = (uint64_t)(width->stride * element_bytes(given->x.type));
    repacking->tap_pitch = ceil_to(given->c, (int64_t)(VECTOR_BYTES / gcd(VECTOR_BYTES, stride_bytes)));
    repacking->conv.c = width->filter * repacking->tap_pitch;
    int64_t sets = width->output + (width->filter - 1) / width->stride;
    repacking->conv.x =
        windows_copy(repacking, &given->x, sets, width->stride, bound, width->stride * repacking->tap_pitch);
}

/* Turns the taps along the width into channels. Returns false if the windows would be both long and dilated. */
static bool plan_windows(Repacking *repacking) {
    const Conv *given = repacking->given;
    const Axis *width = &given->axes[0];
    const Bound bound = {width->first, width->stride, width->dilation, width->input};
    bool fits_one_box = width->filter * given->c * element_bytes(given->x.type) <= NARROWEST_BOX;
    if (fits_one_box || width->stride >= width->filter)
        plan_separate_windows(repacking, bound);
    else if (width->dilation == 1)
        plan_overlapping_windows(repacking, bound);
    else
        return false;
    repacking->conv.axes[0] =
        (Axis){.input = width->output, .output = width->output, .filter = 1, .stride = 1, .dilation = 1};
    if (is_forward(given)) {
        const Bound all_taps = {.pixel_step = 1, .tap_step = 1, .extent = width->filter};
        int64_t ld = in_vectors(&given->w, repacking->conv.c);
        repacking->conv.w = windows_copy(repacking, &given->w, 1, width->filter, all_taps, ld);
    }
    return true;
}

/* Whether a weight gradient's epilogue treats all of a filter's elements alike. */
static bool ignores_columns(const Gemm *whole) {
    return !whole->c.type && !whole->residual.type && !whole->column_scale.type && !whole->column_bias.type &&
           !whole->function;
}

/* An unfolded x has its columns in w's order, so it saves the copy of w that has the taps first. */
static bool gains_by_unfolding(const Conv *conv) {
    enum { COST_OF_GATHERING = 3 }; /* an element, beside that of copying one */
    if (conv->groups > 1 || is_data_gradient(conv) || (is_weight_gradient(conv) && !ignores_columns(&conv->whole)))
        return false;
    int64_t inputs = conv->n, outputs = conv->n, taps = filter_taps(conv), longest_stride = 1;
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++) {
        inputs *= axis->input;
        outputs *= axis->output;
        longest_stride = MAX(longest_stride, axis->stride);
    }
    bool needs_copy = !is_aligned(&conv->x, conv->c) || has_few_channels(conv) || longest_stride > MAP_LONGEST_STEP;
    if (has_separate_patches(conv) || (taps == 1 && outputs < inputs))
        return needs_copy;
    return needs_copy && has_taps_first(conv) && COST_OF_GATHERING * outputs * taps <= inputs + conv->k * taps;
}

/* Returns false if w cannot be seen as 1 x 1 filters. */
static bool plan_unfolding(Repacking *repacking) {
    const Conv *given = repacking->given;
    bool taps_first = has_taps_first(given);
    Shape shape = shape_of(given, &given->w);
    View filters = filters_view(given, &given->w, &shape, taps_first);
    view_simplify(&filters);
    int64_t columns = index_size(&filters.inner), ld = in_vectors(&given->x, columns);
    if (filters.inner.count > 1)
        return false;
    Conv *conv = &repacking->conv;
    conv->c = columns;
    for (Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++)
        *axis = (Axis){.input = axis->output, .output = axis->output, .filter = 1, .stride = 1, .dilation = 1};
    shape = shape_of(conv, &conv->x);
    View patches = patches_view(given, &given->x, taps_first);
    patches.is_outer_major = given->x.strides[0] == 1 && given->axes[0].stride <= 2;
    conv->x = add_copy(repacking, &given->x, patches, &shape, ld);
    conv->w = (Tensor){given->w.type, given->w.data, .outer_stride = given->w.outer_stride,
                       .channel_stride = MAX(filters.inner.digits[0].stride, 1)};
    if (is_forward(given) && !is_aligned(&conv->w, 0)) {
        shape = shape_of(conv, &conv->w);
        conv->w = add_copy(repacking, &given->w, filters, &shape, in_vectors(&given->w, columns));
    }
    return true;
}

/* Plans a copy of x or y, if that would align it. A copy can pad a pixel's channels, but not those of each group. */
static void align_pixels(Repacking *repacking, const Tensor *given, Tensor *tensor, int64_t group_channels) {
    const Shape shape = shape_of(repacking->given, given);
    bool copy_is_aligned = repacking->given->groups == 1 || in_vectors(given, group_channels) == group_channels;
    if (!is_aligned(given, group_channels) && copy_is_aligned)
        *tensor = packed_copy(repacking, given, shape, in_vectors(given, shape.channels));
}

static void plan_data_gradient(Repacking *repacking) {
    const Conv *given = repacking->given;
    align_pixels(repacking, &given->y, &repacking->conv.y, given->k);
    if (joins_phases(repacking->launcher, given)) /* which makes its own copy of w, if it needs one */
        return;
    if (given->groups == 1)
        repacking->conv.k = in_vectors(&given->y, given->k);
    /* Here the GEMM's k runs along the filters, and tensor cores can transpose only 16-bit types. TF32 can go through
     * registers, which is slower, but saves a launch. */
    bool is_short_tf32 = has_tf32_mmas(&given->whole) && multiply_adds(given) < WORTH_A_LAUNCH;
    bool can_transpose = element_bytes(given->w.type) == 2 || is_short_tf32;
    if (repacking->conv.k == given->k && is_aligned(&given->w, given->c) && can_transpose)
        return;
    /* The copy has a column for each filter, and its rows are in w's own order, so that it is a plain transposition. */
    Shape shape = shape_of(given, &given->w);
    bool taps_first = has_taps_first(given);
    View view = filters_view(given, &given->w, &shape, taps_first);
    view.is_transposed = true;
    int64_t ld = in_vectors(&given->w, given->groups * repacking->conv.k);
    Tensor *w = &repacking->conv.w;
    *w = packed_tensor(given->w.type, add_matrix(repacking, &given->w, view, ld), &shape,
                       taps_first ? ld : ld * given->c);
    w->channel_stride = taps_first ? w->outer_stride : ld;
    w->outer_stride = 1;
}

/* A weight gradient in TF32 is faster if y has its pixels contiguous. A copy pays if each element takes part in many
 * products, or must be copied anyway. Returns false if it does not. */
static bool plan_contiguous_pixels(Repacking *repacking) {
    enum { PRODUCTS_WORTH_A_COPY = 512, FEWEST_MULTIPLY_ADDS = 1 << 27, FEWEST_PIXELS = 512 };
    const Conv *given = repacking->given;
    if (!has_tf32_mmas(&given->whole) || !hopper_has_kernel(repacking->launcher, &given->whole) ||
        repacking->launcher->overrides.tiling)
        return false;
    bool is_worthwhile = given->whole.n >= PRODUCTS_WORTH_A_COPY << splits_into_tf32(&given->whole) &&
                         pixels_of_y(given) >= FEWEST_PIXELS && multiply_adds(given) >= FEWEST_MULTIPLY_ADDS;
    if (is_aligned(&given->y, given->k) && !is_worthwhile)
        return false;
    const Shape shape = shape_of(given, &given->y);
    View view = pixels_view(given, &given->y, &shape);
    view.is_transposed = true;
    int64_t ld = ceil_to(index_size(&view.outer), LINE_BYTES / REGISTER_BYTES);
    repacking->conv.y = packed_tensor(given->y.type, add_matrix(repacking, &given->y, view, ld), &shape, 1);
    repacking->conv.y.channel_stride = ld;
    return true;
}

static void plan_copies(Repacking *repacking) {
    const Conv *given = repacking->given;
    if (is_data_gradient(given)) {
        plan_data_gradient(repacking);
        return;
    }
    if (is_weight_gradient(given) && !plan_contiguous_pixels(repacking))
        align_pixels(repacking, &given->y, &repacking->conv.y, given->k);
    repacking->is_unfolded = gains_by_unfolding(given) && plan_unfolding(repacking);
    if (repacking->is_unfolded)
        return;
    if (has_few_channels(given) && plan_windows(repacking))
        return;
    align_pixels(repacking, &given->x, &repacking->conv.x, given->c);
    if (given->groups == 1)
        repacking->conv.c = in_vectors(&given->x, given->c);
    if (is_forward(given) && (repacking->conv.c != given->c || !is_aligned(&given->w, given->c)))
        repacking->conv.w =
            packed_copy(repacking, &given->w, shape_of(given, &given->w), in_vectors(&given->w, repacking->conv.c));
}

bool can_repack(const Conv *conv) {
    const Tensor *inputs[] = {tensor_a(conv), tensor_b(conv)};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        if (inputs[i]->is_interleaved || element_bits(inputs[i]->type) < 8)
            return false;
    /* The portable kernel loads f32 for FMAs one by one anyway. */
    return element_bytes(conv->whole.a.type) < VECTOR_BYTES && !multiplies_by_fma(conv);
}

/* Where w has its taps first, each of its elements is a store of its own. Many of those take longer than a launch. */
static bool is_slow_to_scatter(const Conv *conv) {
    enum { MOST_STORES = 1 << 19 };
    return has_taps_first(conv) && conv->whole.m * conv->whole.n > MOST_STORES;
}

void conv_repack(const Launcher *launcher, Conv *conv, Copy copies[2], Tensor *partials) {
    if (!can_repack(conv) || is_tiny(launcher, conv))
        return;
    Repacking repacking = {.launcher = launcher, .given = conv, .conv = *conv};
    size_t used = launcher->workspace->used;
    plan_copies(&repacking);
    /* If x's channels are padded, so are those of a weight gradient, which then cannot be written straight to w. */
    bool redirects = is_weight_gradient(conv) && !repacking.is_unfolded &&
                     (repacking.tap_pitch || repacking.conv.c != conv->c || is_slow_to_scatter(conv));
    if (redirects) {
        int64_t other_taps = conv->axes[1].filter * conv->axes[2].filter;
        repacking.conv.whole.n = other_taps * repacking.conv.axes[0].filter * repacking.conv.c;
        repacking.lacks_room |= !conv_redirect(launcher, &repacking.conv, &(Lowering){0});
    }
    if (repacking.lacks_room) {
        launcher->workspace->used = used;
        return;
    }
    memcpy(copies, repacking.copies, sizeof repacking.copies);
    if (redirects) {
        *partials = repacking.conv.w;
        if (repacking.tap_pitch)
            partials->strides[0] = repacking.tap_pitch;
    }
    *conv = repacking.conv;
}
