/* product.c: writes one phase of a convolution as a GEMM whose operands are views. conv.h has their roles. */
#include "ops/conv/conv.h"

enum { SPLIT_MULTIPLE = 64 }; /* of the pixels in a split, so that it ends where a k-tile does */

typedef struct {
    const Conv *conv;
    const PhaseAxis *axes;
    const Lowering *lowering;
    Product *product;
    int64_t c, k; /* of one product of the batch */
    int64_t n;    /* its images */
    int64_t halo; /* the pixels that each row gains, so that sliding taps stay inside it */
} Builder;

/* Lengthens an index's first digit to this extent, with values that stand for no element. */
static void pad_first_digit(Index *index, int64_t extent) {
    index->padding = extent - index->digits[0].extent;
    index->digits[0].extent = extent;
}

static void pad_to_boxes(const Builder *b, Index *index) {
    if (b->lowering->box)
        pad_first_digit(index, ceil_to(index->digits[0].extent, b->lowering->box));
}

/* With the channels first, an element's nearest neighbours in a view are those of the next pixels. */
static bool has_nearest_pixels(const Builder *b, const Tensor *tensor, const View *view) {
    enum { LONGEST_STEP = 3 };
    int64_t step = view->outer.digits[0].stride;
    return step && step <= LONGEST_STEP && tensor->channel_stride > LONGEST_STEP && !tensor->is_interleaved &&
           !b->lowering->is_depthwise;
}

/* A row for each pixel, and a column for each channel of each tap. Taps that slide count as one. */
static View patches(const Builder *b, const Tensor *tensor, int64_t channels, const PhaseAxis *axes) {
    View view = {.inner = channels_index(tensor, channels), .rank = b->conv->rank};
    for (int i = 0; i < view.rank; i++) {
        const Bound *read = &axes[i].read;
        bool slides = i == 0 && b->lowering->slides;
        view.bounds[i] = *read;
        view.first += read->first * tensor->strides[i];
        index_add(&view.outer, axes[i].pixels + (slides ? b->halo : 0), read->pixel_step * tensor->strides[i]);
        index_add(&view.inner, slides ? 1 : axes[i].taps, read->tap_step * tensor->strides[i]);
    }
    index_add(&view.outer, b->n, tensor->outer_stride);
    view.is_outer_major = !b->lowering->box && has_nearest_pixels(b, tensor, &view);
    return view;
}

/* Each pixel of y meets every tap, and each pixel of x meets one tap in every stride. */
static int repeats_in_patches(const Conv *conv) {
    int64_t taps = 1, strides = 1;
    for (const Axis *axis = conv->axes; axis < conv->axes + conv->rank; axis++) {
        taps *= axis->filter;
        if (!is_data_gradient(conv))
            strides *= MIN(axis->stride, axis->filter);
    }
    return (int)((taps - 1) / strides);
}

/* The patches that the phase's taps meet, as the lowering needs them. */
static View tap_patches(const Builder *b, const Tensor *tensor, int64_t channels) {
    View view = patches(b, tensor, channels, b->axes);
    view.repeats = repeats_in_patches(b->conv);
    pad_to_boxes(b, &view.inner);
    view.box = b->lowering->box;
    if (b->lowering->taps_first)
        put_taps_first(&view);
    if (b->lowering->slides) {
        view.slides = (int)b->axes[0].taps;
        view.slide_step = (int)b->axes[0].read.tap_step;
    }
    return view;
}

/* y as an operand of the weight gradient. It is patches of one tap, so that its rows have the same halo as x's. */
static View single_pixels(const Builder *b) {
    PhaseAxis axes[MOST_AXES];
    for (int i = 0; i < MOST_AXES; i++) {
        int64_t pixels = b->axes[i].pixels;
        axes[i] = (PhaseAxis){.pixels = pixels, .taps = 1, .read = {.pixel_step = 1, .tap_step = 1, .extent = pixels}};
    }
    return patches(b, &b->conv->y, b->k, axes);
}

/* A view of w whose inner index has `per_tap` for each of the phase's taps, in the order of the patches. With sliding,
 * that order is one box, the taps along the width, the further boxes, and then the other taps. */
static View weights(const Builder *b, const Tensor *tensor, Index outer, Index per_tap) {
    View view = {.outer = outer, .inner = per_tap, .box = b->lowering->box};
    const Digit channels = per_tap.digits[0];
    if (b->lowering->slides)
        view.inner.digits[0].extent = view.box;
    pad_to_boxes(b, &view.inner);
    for (int i = 0; i < b->conv->rank; i++) {
        view.first += b->axes[i].filter_first * tensor->strides[i];
        index_add(&view.inner, b->axes[i].taps, b->axes[i].filter_step * tensor->strides[i]);
        if (i == 0 && b->lowering->slides)
            index_add(&view.inner, channels.extent / view.box, channels.stride * view.box);
    }
    if (b->lowering->taps_first)
        put_taps_first(&view);
    return view;
}

static Index filters_index(const Builder *b, const Tensor *tensor) {
    return (Index){.count = 1, .digits = {{b->k, tensor->outer_stride}}};
}

/* A row for each filter, and a column for each channel of each tap. */
static View weights_by_filter(const Builder *b, const Tensor *tensor) {
    int64_t channels = b->lowering->is_depthwise ? 1 : b->c;
    return weights(b, tensor, filters_index(b, tensor), channels_index(tensor, channels));
}

/* A row for each channel, and a column for each filter of each tap. */
static View weights_by_channel(const Builder *b, const Tensor *tensor) {
    return weights(b, tensor, channels_index(tensor, b->c), filters_index(b, tensor));
}

/* A row for each of the phase's pixels, and a column for each channel. The halo's rows are not written. */
static View written_pixels(const Builder *b, const Tensor *tensor, int64_t channels) {
    View view = {.inner = channels_index(tensor, channels)};
    for (int i = 0; i < b->conv->rank; i++) {
        view.first += b->axes[i].written_first * tensor->strides[i];
        index_add(&view.outer, b->axes[i].pixels, b->axes[i].written_step * tensor->strides[i]);
    }
    index_add(&view.outer, b->n, tensor->outer_stride);
    pad_first_digit(&view.outer, b->axes[0].pixels + b->halo);
    view.is_outer_major = has_nearest_pixels(b, tensor, &view);
    return view;
}

/* In a cell, the pixels count faster than the channels if that is their order in w. */
static Index cell_index(const Builder *b, const Tensor *tensor) {
    const Conv *conv = b->conv;
    View view = {.inner = channels_index(tensor, conv->c)};
    for (int i = 0; i < conv->rank; i++)
        index_add(&view.inner, conv->axes[i].stride, tensor->strides[i]);
    if (has_taps_first(conv))
        put_taps_first(&view);
    return view.inner;
}

/* A row for each cell of a tensor like x, and a column for each channel of each of its pixels. */
static View written_cells(const Builder *b, const Tensor *tensor) {
    const Conv *conv = b->conv;
    View view = {.inner = cell_index(b, tensor), .rank = conv->rank, .has_taps_first = has_taps_first(conv)};
    for (int i = 0; i < conv->rank; i++) {
        const Axis *axis = &conv->axes[i];
        const CellAxis along = cells_along(axis);
        view.bounds[i] = (Bound){along.start, axis->stride, 1, axis->input};
        view.first += along.start * tensor->strides[i];
        index_add(&view.outer, along.cells, axis->stride * tensor->strides[i]);
    }
    index_add(&view.outer, b->n, tensor->outer_stride);
    view.is_outer_major = has_nearest_pixels(b, tensor, &view);
    return view;
}

/* A row for each of those columns, and a column for each filter of each of the cell's taps. */
static View weights_by_cell(const Builder *b, const Tensor *w) {
    const Conv *conv = b->conv;
    View view = {.outer = cell_index(b, w), .inner = filters_index(b, w), .is_outer_major = true};
    pad_to_boxes(b, &view.inner);
    if (!has_taps_first(conv)) /* bounds begin with the first digit, so the channels get one that always holds */
        view.bounds[view.rank++] = (Bound){.extent = 1};
    for (int i = 0; i < conv->rank; i++) {
        const Axis *axis = &conv->axes[i];
        const CellAxis along = cells_along(axis);
        view.bounds[view.rank++] = (Bound){along.filter_first, 1, -axis->stride, axis->filter};
        view.first += along.filter_first * w->strides[i];
        index_add(&view.inner, along.taps, -axis->stride * w->strides[i]);
    }
    return view;
}

/* Starts an operand on a tensor, and keeps its view in the product. Returns that view, which is not yet attached. */
static View *start_operand(const Builder *b, Operand *x, const Tensor *tensor, View view, int64_t group_stride) {
    *x = (Operand){.type = tensor->type, .data = tensor->data};
    x->batch_strides[0] = b->product->gemm.batches[0] > 1 ? group_stride : 0;
    x->batch_strides[1] = b->product->gemm.batches[1] > 1 && tensor != &b->conv->w ? tensor->outer_stride : 0;
    View *kept = &b->product->views[x - b->product->gemm.operands];
    *kept = view;
    return kept;
}

/* The distance from a channel to the one that is so many further on. */
static int64_t channels_apart(const Tensor *tensor, int64_t channels) {
    return channels / channel_block(tensor) * tensor->channel_stride;
}

static void set_input(const Builder *b, Operand *x, const Tensor *tensor, View view, int64_t group_stride,
                      bool is_transposed) {
    view.is_transposed = is_transposed;
    view.is_split = b->lowering->splits > 1;
    /* Only x is padded with zeros. Beyond y there are no terms, and none where a box reaches into the next group. That
     * matters only where 0 times infinity is NaN. */
    const Conv *conv = b->conv;
    bool meets_next_group = tensor == &conv->w && conv->groups > 1 && view.inner.padding;
    view.has_gaps = conv->whole.accumulator != DIRK_S32 && (meets_next_group || (view.rank && tensor != &conv->x));
    View *kept = start_operand(b, x, tensor, view, group_stride);
    if (!b->lowering->box) {
        view_attach_simplest(x, kept);
        return;
    }
    /* A tensor map needs each of the tensor's dimensions, unless y is a weight gradient's k-major matrix. */
    if (is_weight_gradient(conv) && tensor == &conv->y && tensor->channel_stride > 1 && !b->lowering->slides)
        view_simplify(kept);
    view_attach(x, kept);
}

static void set_inputs(const Builder *b) {
    const Conv *conv = b->conv;
    const Tensor *x = &conv->x, *w = &conv->w, *y = &conv->y;
    Gemm *gemm = &b->product->gemm;
    bool is_depthwise = b->lowering->is_depthwise;
    if (is_weight_gradient(conv)) { /* the depthwise kernel always has the patches as its A */
        Operand *of_x = is_depthwise ? &gemm->a : &gemm->b;
        Operand *of_y = is_depthwise ? &gemm->b : &gemm->a;
        set_input(b, of_y, y, single_pixels(b), channels_apart(y, b->k), !is_depthwise);
        set_input(b, of_x, x, tap_patches(b, x, b->c), channels_apart(x, b->c), false);
    } else if (b->lowering->joins_phases) {
        set_input(b, &gemm->a, y, tap_patches(b, y, b->k), 0, false);
        set_input(b, &gemm->b, w, weights_by_cell(b, w), 0, true);
    } else {
        const Tensor *read = tensor_a(conv);
        int64_t channels = is_forward(conv) ? b->c : b->k;
        bool by_filter = is_forward(conv) || is_depthwise;
        set_input(b, &gemm->a, read, tap_patches(b, read, channels), channels_apart(read, channels), false);
        set_input(b, &gemm->b, w, by_filter ? weights_by_filter(b, w) : weights_by_channel(b, w),
                  b->k * w->outer_stride, true);
    }
    gemm->k = gemm->b.rows;
}

/* The columns that an operand like x or y has in one product. SwiGLU halves those that come after the activation. */
static int64_t written_channels(const Builder *b, const Operand *x) {
    const Gemm *gemm = &b->product->gemm;
    if (is_data_gradient(b->conv))
        return b->c;
    bool is_halved = is_gated(gemm) && (x == &gemm->d || x == &gemm->residual);
    return is_halved ? b->k / 2 : b->k;
}

/* Sets D, or another operand that has an element for each of D's. */
static void set_output(const Builder *b, Operand *x, const Tensor *tensor) {
    const Gemm *gemm = &b->product->gemm;
    View *view;
    if (is_weight_gradient(b->conv)) {
        view = start_operand(b, x, tensor, weights_by_filter(b, tensor), b->k * tensor->outer_stride);
        view->is_transposed = b->lowering->is_depthwise;
        view->box = 0;
    } else if (b->lowering->joins_phases) {
        view = start_operand(b, x, tensor, written_cells(b, tensor), 0);
    } else {
        int64_t channels = written_channels(b, x);
        view = start_operand(b, x, tensor, written_pixels(b, tensor, channels), channels_apart(tensor, channels));
    }
    if (x == &gemm->row_numbers || x == &gemm->column_numbers) { /* the kernel takes these only as views */
        view_simplify(view);
        view_attach(x, view);
    } else {
        view_attach_simplest(x, view);
    }
}

/* Sets a matrix or vector of the epilogue, given its strides along the rows and columns of the whole output. */
static void set_like_output(const Builder *b, Operand *x, int64_t row_stride, int64_t column_stride) {
    if (!x->type)
        return;
    const Shape shape = shape_of(b->conv, tensor_d(b->conv));
    bool rows_are_filters = is_weight_gradient(b->conv);
    int64_t pitch = rows_are_filters ? shape.channels * column_stride : row_stride;
    Tensor tensor = packed_tensor(x->type, x->data, &shape, pitch);
    tensor.channel_stride = column_stride;
    if (rows_are_filters)
        tensor.outer_stride = row_stride;
    set_output(b, x, &tensor);
}

static void set_outputs(const Builder *b) {
    Gemm *gemm = &b->product->gemm;
    set_output(b, &gemm->d, tensor_d(b->conv));
    if (gemm->c.type)
        set_output(b, &gemm->c, &b->conv->source);
    bool by_rows = gemm->residual.layout == DIRK_ROW_MAJOR;
    set_like_output(b, &gemm->residual, by_rows ? gemm->residual.ld : 1, by_rows ? 1 : gemm->residual.ld);
    if (gemm->function) /* in vectors of bytes at address 0, an element's address is its number */
        gemm->row_numbers.type = gemm->column_numbers.type = DIRK_U8;
    Operand *vectors[][2] = {{&gemm->row_scale, &gemm->column_scale},
                             {&gemm->row_bias, &gemm->column_bias},
                             {&gemm->row_numbers, &gemm->column_numbers}};
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        set_like_output(b, vectors[i][0], 1, 0);
        set_like_output(b, vectors[i][1], 0, 1);
    }
    gemm->m = gemm->d.rows;
    gemm->n = gemm->d.columns << is_gated(gemm);
}

void conv_product(const Conv *conv, const PhaseAxis *axes, const Lowering *lowering, Product *product) {
    int64_t groups_per_product = lowering->is_depthwise ? conv->groups : 1;
    const Builder builder = {.conv = conv,
                             .axes = axes,
                             .lowering = lowering,
                             .product = product,
                             .c = conv->c * groups_per_product,
                             .k = conv->k * groups_per_product,
                             .n = lowering->batches_images ? 1 : conv->n,
                             .halo = lowering->slides ? halo_of(&axes[0]) : 0};
    Gemm *gemm = &product->gemm;
    *gemm = conv->whole;
    gemm->batches[0] = conv->groups / groups_per_product;
    gemm->batches[1] = lowering->batches_images ? conv->n : 1;
    set_outputs(&builder);
    set_inputs(&builder);
    if (lowering->splits > 1) {
        gemm->batches[1] = lowering->splits;
        gemm->k = ceil_to(ceil_div(gemm->k, lowering->splits), SPLIT_MULTIPLE);
        gemm->d.batch_strides[1] = lowering->split_stride;
    }
}

void outputs_product(const Conv *conv, const PhaseAxis *axes, const Lowering *lowering, Product *product) {
    Conv joined = *conv;
    if (is_data_gradient(conv))
        joined.c *= conv->groups;
    else
        joined.k *= conv->groups;
    joined.groups = 1;
    conv_product(&joined, axes, lowering, product);
    product->gemm.a = product->gemm.b = (Operand){.type = DIRK_F32, .layout = DIRK_ROW_MAJOR};
}

bool has_views(const Gemm *gemm) {
    for (size_t i = 0; i < OPERAND_COUNT; i++)
        if (gemm->operands[i].view)
            return true;
    return false;
}
