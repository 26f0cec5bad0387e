/* activation.c: the arguments that training needs of the epilogue. The forward pass keeps the activation's input, and
 * the backward pass multiplies by the activation's derivative there. */
#include "ops/gemm/gemm.h"

dirk_status check_preactivation(const dirk_gemm_args *args) {
    const dirk_epilogue *epilogue = &args->epilogue;
    if (!args->activation_gradient)
        return DIRK_OK;
    if (!args->preactivation.type || epilogue->activation == DIRK_IDENTITY)
        return INVALID("activation_gradient is set, so there must be an activation, and a preactivation to read");
    if (epilogue->activation != DIRK_SWIGLU)
        return DIRK_OK;
    if (args->n > LARGEST_EXTENT / 2)
        return UNSUPPORTED("with SwiGLU's gradient, n may be at most 2^29, not " D64, args->n);
    if (epilogue->residual.data || epilogue->function)
        return UNSUPPORTED("SwiGLU's gradient cannot have %s", epilogue->function ? "a function" : "a residual");
    return DIRK_OK;
}

static dirk_status check_plain(const char *name, const Operand *x) {
    if (is_complex(x) || is_interleaved(x->layout) || element_bits(x->type) < 8)
        return UNSUPPORTED("%s must be real, row- or column-major, and of a type no narrower than s8", name);
    return DIRK_OK;
}

/* If the sizes are on the device, so is the place where the second half starts. */
static void halve(const Gemm *gemm, Operand *x) {
    if (x->layout == DIRK_ROW_MAJOR)
        x->half = gemm->group_sizes ? 1 : x->columns / 2;
}

dirk_status place_halves(Gemm *gemm) {
    TRY(check_plain("the preactivation", &gemm->preactivation));
    TRY(check_plain("with a preactivation, D", &gemm->d));
    if (gemm->activation != DIRK_SWIGLU)
        return DIRK_OK;
    halve(gemm, &gemm->preactivation);
    if (gemm->takes_gradient)
        halve(gemm, &gemm->d);
    return DIRK_OK;
}

int output_count(const Gemm *gemm) {
    int halves = gemm->activation == DIRK_SWIGLU ? 2 : 1;
    if (gemm->takes_gradient)
        return halves;
    return gemm->preactivation.type ? 1 + halves : 1;
}
