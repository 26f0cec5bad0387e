/* pointwise.c: convolutions that Hopper's GEMM can take without im2col, and without a copy of a channels-first tensor.
 *
 * With 1 x 1 filters and the channels first, each image of x and y is a matrix whose pixels are contiguous. The forward
 * pass and the data gradient are a batch of plain products. In the weight gradient, k runs through image after image.
 */
#include "ops/conv/hopper.h"

static int64_t image_pixels(const Conv *conv) {
    return conv->axes[0].output * conv->axes[1].output * conv->axes[2].output;
}

/* Whether each image is a matrix that TMA can take, with a line for each channel. */
static bool has_aligned_planes(const Conv *conv, const Tensor *tensor) {
    const Shape shape = shape_of(conv, tensor);
    View view = pixels_view(conv, tensor, &(Shape){1, {shape.axes[0], shape.axes[1], shape.axes[2]}, shape.channels});
    Operand image = {.type = tensor->type, .data = tensor->data, .batch_strides = {tensor->outer_stride}};
    view_attach_simplest(&image, &view);
    return !image.view && image.layout == DIRK_COLUMN_MAJOR && suits_tma(&image);
}

static bool is_pointwise_with_channels_first(const Launcher *launcher, const Conv *conv) {
    enum { SMALLEST_IMAGE = 64 }; /* pixels. Tiles of smaller ones would be mostly empty */
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++)
        if (axis->filter > 1 || axis->first || axis->stride > 1 || axis->input != axis->output)
            return false;
    return conv->groups == 1 && !launcher->overrides.tiling && element_bits(conv->whole.a.type) >= 8 &&
           hopper_has_kernel(launcher, &conv->whole) && !is_gated(&conv->whole) &&
           image_pixels(conv) >= SMALLEST_IMAGE && has_aligned_planes(conv, &conv->x) &&
           has_aligned_planes(conv, &conv->y);
}

typedef struct {
    Product product;
    Copy copy; /* of w, if it has an address to go to */
} Batching;

/* TF32 is slower if neither operand is k-major, and the image is not. So a large data gradient transposes w. The copy
 * is k-major in any case, and also serves for a w whose lines are not aligned. */
static bool place_weights(const Launcher *launcher, Conv *conv, Copy *copy) {
    enum { WORTH_TRANSPOSING = 1 << 27 }; /* multiply-adds */
    const Shape shape = shape_of(conv, &conv->w);
    const Tensor *w = &conv->w;
    int64_t element = element_bytes(w->type), ld = ceil_to(patch_channels(conv), VECTOR_BYTES);
    *copy = (Copy){*w, filters_view(conv, w, &shape, false), 0, ld};
    copy->view.is_transposed = is_data_gradient(conv);
    bool is_k_major = (is_forward(conv) ? w->channel_stride : w->outer_stride) <= 1;
    bool is_aligned = (w->data | (uint64_t)(MAX(w->outer_stride, w->channel_stride) * element)) % VECTOR_BYTES == 0;
    bool transposes = !is_k_major && multiplies_tf32(&conv->whole) && multiply_adds(conv) >= WORTH_TRANSPOSING;
    if (w->is_interleaved || (is_aligned && !transposes) || is_tiny(launcher, conv))
        return true;
    Wide bytes = (Wide)ld * (is_forward(conv) ? conv->k : conv->c) * element;
    if (bytes > workspace_room(launcher->workspace))
        return false;
    copy->to = workspace_take(launcher->workspace, (size_t)bytes);
    conv->w = (Tensor){w->type, copy->to, .outer_stride = is_forward(conv) ? ld : 1,
                       .channel_stride = is_forward(conv) ? 1 : ld};
    return true;
}

static bool batches_images(const Launcher *launcher, const void *problem, void *state) {
    Conv conv = *(const Conv *)problem;
    Batching *batching = state;
    if (is_weight_gradient(&conv) || !is_pointwise_with_channels_first(launcher, &conv) ||
        !place_weights(launcher, &conv, &batching->copy))
        return false;
    PhaseAxis axes[MOST_AXES];
    whole_phase(&conv, axes);
    conv_product(&conv, axes, &(Lowering){.batches_images = true}, &batching->product);
    return !has_views(&batching->product.gemm);
}

static dirk_status multiply_images(const Launcher *launcher, const void *problem, void *state) {
    Batching *batching = state;
    TRY(conv_copy(launcher, &batching->copy, 1));
    return multiply_as_gemm(launcher, problem, &batching->product.gemm);
}

const Family batch_of_images_family = {
    .accepts = batches_images, .launch = multiply_images, .state_bytes = sizeof(Batching)};

/* A row for each channel, and a column for each pixel. Each image is padded to whole boxes, as a filter's taps are. */
static void set_planes(const Conv *conv, const Tensor *tensor, int64_t channels, int side, Product *product) {
    int box = (int)(LINE_BYTES / element_bytes(tensor->type));
    int64_t padded = ceil_to(image_pixels(conv), box);
    View *view = &product->views[side];
    *view = (View){.outer = channels_index(tensor, channels), .box = box, .is_transposed = side};
    index_add(&view->inner, padded, 1);
    index_add(&view->inner, conv->n, tensor->outer_stride);
    view->inner.padding = padded - image_pixels(conv);
    Operand *x = &product->gemm.operands[side];
    *x = (Operand){.type = tensor->type, .data = tensor->data};
    view_attach(x, view);
    product->gemm.k = padded * conv->n;
}

static bool sums_images(const Launcher *launcher, const void *problem, void *state) {
    const Conv *conv = problem;
    Lowered *lowered = state;
    if (!is_weight_gradient(conv) || !is_pointwise_with_channels_first(launcher, conv) ||
        MAX(conv->x.outer_stride, conv->y.outer_stride) * conv->n > LARGEST_EXTENT) /* an image is a coordinate */
        return false;
    PhaseAxis axes[MOST_AXES];
    whole_phase(conv, axes);
    conv_product(conv, axes, &(Lowering){0}, &lowered->product);
    set_planes(conv, &conv->y, conv->k, 0, &lowered->product);
    set_planes(conv, &conv->x, conv->c, 1, &lowered->product);
    return arrange_as_it_is(launcher, &lowered->product.gemm, &lowered->arrangement);
}

static dirk_status multiply_planes(const Launcher *launcher, const void *problem, void *state) {
    (void)problem;
    return multiply_arranged(launcher, &((const Lowered *)state)->arrangement);
}

const Family sum_of_images_family = {
    .plan_type = &hopper_plan_type, .accepts = sums_images, .launch = multiply_planes, .state_bytes = sizeof(Lowered)};
