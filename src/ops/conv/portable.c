/* portable.c: the ways to run a convolution that any GPU has: as a plain GEMM, or with views on the portable kernel. */
#include "ops/gemm/portable/portable.h"
#include "ops/conv/hopper.h"

/* A 1 x 1 convolution usually is one, though D may be scattered. */
static bool is_plain_gemm(const Launcher *launcher, const void *problem, void *state) {
    (void)launcher;
    const Phase *phase = problem;
    Product *product = state;
    const Gemm *gemm = &product->gemm;
    if (phase->axes[0].read.first < 0) /* no matrix has padding */
        return false;
    conv_product(phase->conv, phase->axes, &(Lowering){0}, product);
    bool may_scatter = batch_count(gemm) == 1 && !is_gated(gemm) && !gemm->a.view && !gemm->b.view;
    if (is_weight_gradient(phase->conv) && may_overflow_s32(gemm)) /* dirk_gemm would refuse partial results in f64 */
        return false;
    return may_scatter || !has_views(gemm);
}

dirk_status multiply_as_gemm(const Launcher *launcher, const Conv *conv, const Gemm *gemm) {
    bool is_aligned = suits_tma(&gemm->a) && suits_tma(&gemm->b);
    if (!is_aligned && is_tiny(launcher, conv))
        return portable_gemm_family.launch(launcher, gemm, NULL);
    Arrangement arrangement;
    if (has_tf32_mmas(gemm) && !launcher->overrides.tiling && is_aligned &&
        arrange_as_it_is(launcher, gemm, &arrangement))
        return multiply_arranged(launcher, &arrangement);
    return gemm_dispatch(launcher, gemm);
}

static dirk_status multiply_plain(const Launcher *launcher, const void *problem, void *product) {
    return multiply_as_gemm(launcher, ((const Phase *)problem)->conv, &((const Product *)product)->gemm);
}

const Family plain_conv_family = {.accepts = is_plain_gemm, .launch = multiply_plain, .state_bytes = sizeof(Product)};

static dirk_status multiply_with_views(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    Product *product = state;
    conv_product(phase->conv, phase->axes, &(Lowering){.taps_first = has_taps_first(phase->conv)}, product);
    return portable_gemm_family.launch(launcher, &product->gemm, NULL);
}

const Family portable_conv_family = {
    .plan_type = &portable_plan_type, .launch = multiply_with_views, .state_bytes = sizeof(Product)};
