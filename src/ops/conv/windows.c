/* windows.c: a data gradient with few filters, as in a layer that makes an RGB image, on Hopper's GEMM.
 *
 * TMA takes as long for a pixel of one vector as for a whole line. So y is copied with one vector for each pixel, and a
 * load takes a window on as many pixels as there are taps along the width. repack.c does the same for a few channels.
 * But here the copy's zeros beyond y stand for no terms, so a result that is not finite is recomputed from y itself. */
#include "ops/conv/hopper.h"

typedef struct {
    Copy copies[2]; /* of y, and of w */
    Lowered lowered;
    Product given; /* with the terms in the same order */
} Windows;

/* The direct kernel is faster for fewer multiply-adds in each window, or if there are too few to pay for a launch. */
static bool gains(const Launcher *launcher, const Conv *conv) {
    enum { FEWEST_IN_A_WINDOW = 256, FEWEST_OF_EACH_SM = 3 << 18 };
    const Axis *width = &conv->axes[0];
    int64_t bytes = element_bytes(conv->y.type);
    if (!is_data_gradient(conv) || conv->groups > 1 || launcher->overrides.tiling || is_strided(conv) ||
        conv->w.type != conv->y.type || bytes < 2 || !hopper_has_kernel(launcher, &conv->whole))
        return false;
    return conv->k * bytes <= VECTOR_BYTES && width->filter > 1 && phase_along(width, 0).read.tap_step == 1 &&
           conv->c * conv->k * width->filter >= FEWEST_IN_A_WINDOW &&
           multiply_adds(conv) >= (Wide)FEWEST_OF_EACH_SM * launcher->partition.sm_count;
}

/* The filters, padded to a vector. */
static Index padded_filters(const Conv *conv, int64_t stride) {
    int64_t vector = VECTOR_BYTES / element_bytes(conv->y.type);
    return (Index){.count = 1, .digits = {{vector, stride}}, .padding = vector - conv->k};
}

static bool place(const Launcher *launcher, Copy *copy) {
    Wide bytes = (Wide)index_size(&copy->view.outer) * copy->ld * element_bytes(copy->from.type);
    if (index_size(&copy->view.outer) > LARGEST_EXTENT || bytes > workspace_room(launcher->workspace))
        return false;
    copy->to = workspace_take(launcher->workspace, (size_t)bytes);
    return true;
}

/* Rewrites the convolution with one tap along the width, which has the filters of all of them. */
static bool place_copies(const Launcher *launcher, const Conv *given, Copy copies[2], Conv *conv) {
    const PhaseAxis width = phase_along(&given->axes[0], 0);
    Shape y = shape_of(given, &given->y);
    y.axes[0] = width.pixels + width.taps - 1;
    View view = pixels_view(given, &given->y, &y);
    view.first = width.read.first * given->y.strides[0];
    view.inner = padded_filters(given, given->y.channel_stride);
    index_add(&view.inner, 1, 0);
    view.rank = 1;
    view.bounds[0] = width.read;
    copies[0] = (Copy){given->y, view, 0, index_size(&view.inner)};

    const Tensor *w = &given->w;
    view = (View){.first = width.filter_first * w->strides[0],
                  .outer = channels_index(w, given->c),
                  .inner = padded_filters(given, w->outer_stride)};
    index_add(&view.inner, width.taps, width.filter_step * w->strides[0]);
    for (int i = 1; i < given->rank; i++)
        index_add(&view.outer, given->axes[i].filter, w->strides[i]);
    copies[1] = (Copy){*w, view, 0, index_size(&view.inner)};
    if (!place(launcher, &copies[0]) || !place(launcher, &copies[1]))
        return false;

    *conv = *given;
    conv->k = copies[1].ld;
    conv->axes[0] = (Axis){.input = width.pixels, .output = width.pixels, .filter = 1, .stride = 1, .dilation = 1};
    conv->y = packed_tensor(given->y.type, copies[0].to, &y, copies[0].ld);
    const Shape shape = shape_of(conv, &conv->w);
    conv->w = packed_tensor(w->type, copies[1].to, &shape, conv->k * conv->c);
    conv->w.channel_stride = conv->k;
    conv->w.outer_stride = 1;
    return true;
}

static void product_of(const Conv *conv, int64_t taps_along_width, int box, Product *product) {
    PhaseAxis axes[MOST_AXES];
    for (int i = 0; i < MOST_AXES; i++)
        axes[i] = phase_along(&conv->axes[i], 0);
    axes[0].taps = taps_along_width;
    conv_product(conv, axes, &(Lowering){.box = box}, product);
}

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    const Conv *given = problem;
    Windows *windows = state;
    Conv conv;
    if (!gains(launcher, given) || !place_copies(launcher, given, windows->copies, &conv))
        return false;
    int box = box_for(&conv), vector = (int)windows->copies[0].ld;
    Product *product = &windows->lowered.product;
    product_of(&conv, 1, box, product);
    if (!suits_tensor_maps(&conv, &product->gemm) ||
        !arrange_as_it_is(launcher, &product->gemm, &windows->lowered.arrangement))
        return false;

    /* A box may have room for more taps than there are. The copy of w has gaps there. */
    product_of(given, ceil_to(conv.k, box) / vector, vector, &windows->given);
    windows->given.gemm.b = product->gemm.b;
    windows->given.views[1] = product->views[1];
    windows->given.views[1].has_gaps = true;
    windows->given.gemm.b.view = &windows->given.views[1];
    windows->lowered.arrangement.given = &windows->given.gemm;
    return true;
}

static dirk_status multiply(const Launcher *launcher, const void *problem, void *state) {
    (void)problem;
    Windows *windows = state;
    TRY(conv_copy(launcher, windows->copies, COUNT_OF(windows->copies)));
    return multiply_arranged(launcher, &windows->lowered.arrangement);
}

const Family windows_family = {
    .plan_type = &hopper_plan_type, .accepts = accepts, .launch = multiply, .state_bytes = sizeof(Windows)};
