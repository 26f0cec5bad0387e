/* combine.c: a convolution's uses of the GEMM's combining kernel. It adds up the partial results of a weight
 * gradient, and fills pixels that have no terms. */
#include "ops/conv/conv.h"
#include "ops/gemm/portable/portable.h"

dirk_status conv_fill(const Launcher *launcher, const Conv *conv, const PhaseAxis *axes) {
    Product product;
    outputs_product(conv, axes, &(Lowering){0}, &product);
    if (!is_gated(&conv->whole))
        return launch_combine(launcher, &product.gemm, COMBINE_FILL, 0, 0);
    /* The combining kernel cannot do SwiGLU, but a GEMM whose k is 0 can. */
    product.gemm.a = conv->whole.a;
    product.gemm.b = conv->whole.b;
    product.gemm.k = 0;
    const Launcher side_step = launcher_for_side_step(launcher);
    return portable_multiply(&side_step, &product.gemm, 1);
}

bool conv_redirect(const Launcher *launcher, Conv *conv, Lowering *lowering) {
    const Shape shape = shape_of(conv, &conv->w);
    Gemm over_pixels = conv->whole;
    over_pixels.k = pixels_of_y(conv);
    dirk_type type = partial_result_type(&over_pixels);
    Tensor partials = packed_tensor(type, 0, &shape, shape.channels);
    int64_t stride = ceil_to(partials.outer_stride * shape.outer, VECTOR_BYTES);
    int64_t splits = MAX(lowering->splits, 1);
    Wide bytes = (Wide)splits * stride * element_bytes(type);
    if (bytes > workspace_room(launcher->workspace))
        return false;
    if (lowering->is_depthwise)
        partials = filters_last_tensor(type, 0, &shape, shape.outer);
    partials.data = workspace_take(launcher->workspace, (size_t)bytes);
    conv->w = partials;
    conv->whole = without_epilogue(&conv->whole);
    lowering->split_stride = stride;
    return true;
}

dirk_status conv_finish(const Launcher *launcher, const Conv *conv, const Tensor *partials, const Lowering *lowering) {
    PhaseAxis axes[MOST_AXES];
    whole_phase(conv, axes);
    bool taps_first = has_taps_first(conv); /* neighbouring threads write neighbours in w */
    Product product;
    outputs_product(conv, axes, &(Lowering){.taps_first = taps_first}, &product);
    const Shape shape = shape_of(conv, &conv->w);
    View view = filters_view(conv, partials, &shape, taps_first);
    product.gemm.a = (Operand){.type = partials->type, .data = partials->data};
    view_attach_simplest(&product.gemm.a, &view);
    product.gemm.k = product.gemm.n;
    return launch_combine(launcher, &product.gemm, COMBINE_ADD, MAX(lowering->splits, 1), lowering->split_stride);
}
