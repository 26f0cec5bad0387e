/* portable.c: the ways to run a convolution that any GPU has: as a plain GEMM, or with views on the portable kernel. */
#include "ops/gemm/portable/portable.h"
#include "ops/conv/conv.h"

static bool has_views(const Gemm *gemm) {
    for (size_t i = 0; i < OPERAND_COUNT; i++)
        if (gemm->operands[i].view)
            return true;
    return false;
}

/* A 1 x 1 convolution is usually one. But a weight gradient needs split-K, which only Hopper's GEMM does by itself, and
 * that takes its operands without copies only if they have 16 bits. */
static bool is_plain_gemm(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    Product *product = state;
    conv_product(phase->conv, phase->axes, &(Lowering){0}, product);
    bool gemm_splits_k = arch_has(launcher->device->arch, HAS_WGMMA) && element_bytes(product->gemm.a.type) == 2;
    return !has_views(&product->gemm) && (!is_weight_gradient(phase->conv) || gemm_splits_k);
}

static dirk_status multiply_as_gemm(const Launcher *launcher, const void *problem, void *product) {
    (void)problem;
    return gemm_dispatch(launcher, &((const Product *)product)->gemm);
}

const Family plain_conv_family = {.accepts = is_plain_gemm, .launch = multiply_as_gemm, .state_bytes = sizeof(Product)};

static dirk_status multiply_with_views(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    Product *product = state;
    conv_product(phase->conv, phase->axes, &(Lowering){0}, product);
    return portable_gemm_family.launch(launcher, &product->gemm, NULL);
}

const Family portable_conv_family = {
    .plan_type = &portable_plan_type, .launch = multiply_with_views, .state_bytes = sizeof(Product)};
