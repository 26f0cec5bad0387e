/* portable.c: the ways to run a convolution that any GPU has: as a plain GEMM, or with views on the portable kernel. */
#include "ops/gemm/portable/portable.h"
#include "ops/conv/hopper.h"

/* Hopper's GEMM would first transpose both operands of a weight gradient that has more than 16 bits and its channels
 * last. That pays only if each element takes part in many products. */
static bool gemm_would_transpose(const Launcher *launcher, const Conv *conv, const Gemm *gemm) {
    enum { PRODUCTS_WORTH_A_COPY = 256 };
    return is_weight_gradient(conv) && hopper_has_kernel(launcher, gemm) && element_bytes(gemm->a.type) != 2 &&
           gemm->m * gemm->n < PRODUCTS_WORTH_A_COPY * (gemm->m + gemm->n);
}

/* A 1 x 1 convolution usually is one, though D may be scattered. */
static bool is_plain_gemm(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    Product *product = state;
    const Gemm *gemm = &product->gemm;
    conv_product(phase->conv, phase->axes, &(Lowering){0}, product);
    bool may_scatter = batch_count(gemm) == 1 && !is_gated(gemm) && !gemm->a.view && !gemm->b.view;
    return (may_scatter || !has_views(gemm)) && !gemm_would_transpose(launcher, phase->conv, gemm);
}

dirk_status multiply_as_gemm(const Launcher *launcher, const void *problem, void *product) {
    (void)problem;
    return gemm_dispatch(launcher, &((const Product *)product)->gemm);
}

const Family plain_conv_family = {.accepts = is_plain_gemm, .launch = multiply_as_gemm, .state_bytes = sizeof(Product)};

static dirk_status multiply_with_views(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    Product *product = state;
    conv_product(phase->conv, phase->axes, &(Lowering){.taps_first = has_taps_first(phase->conv)}, product);
    return portable_gemm_family.launch(launcher, &product->gemm, NULL);
}

const Family portable_conv_family = {
    .plan_type = &portable_plan_type, .launch = multiply_with_views, .state_bytes = sizeof(Product)};

bool is_patch_gradient(const Launcher *launcher, const Conv *conv) {
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++)
        if (axis->first || axis->dilation != 1 || axis->stride != axis->filter ||
            axis->input != axis->output * axis->stride)
            return false;
    return is_data_gradient(conv) && conv->groups == 1 && filter_taps(conv) > 1 && element_bits(conv->x.type) >= 8 &&
           !launcher->overrides.tiling;
}

dirk_status launch_patch_gradient(const Launcher *launcher, const Conv *conv) {
    PhaseAxis axes[MOST_AXES];
    whole_phase(conv, axes);
    Product product;
    const Gemm *gemm = &product.gemm;
    conv_product(conv, axes, &(Lowering){.writes_patches = true, .taps_first = has_taps_first(conv)}, &product);
    if (gemm->a.view || gemm->b.view)
        return portable_gemm_family.launch(launcher, gemm, NULL);
    return gemm_dispatch(launcher, gemm);
}
