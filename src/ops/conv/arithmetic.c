/* arithmetic.c: the choices that follow from how much a convolution has to multiply. */
#include "ops/conv/hopper.h"

/* Of one element of the result. */
static int64_t terms_of(const Conv *conv) {
    if (is_weight_gradient(conv))
        return pixels_of_y(conv);
    int64_t terms = patch_channels(conv);
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++)
        terms *= is_data_gradient(conv) ? ceil_div(axis->filter, axis->stride) : axis->filter;
    return terms;
}

bool is_tiny(const Launcher *launcher, const Conv *conv) {
    enum { FEW_MULTIPLY_ADDS = 1 << 20, FEW_TERMS = 128, FEW_RESULTS = 1 << 19 };
    bool is_short =
        !is_strided(conv) && terms_of(conv) <= FEW_TERMS && (Wide)conv->whole.m * conv->whole.n <= FEW_RESULTS;
    return filter_taps(conv) == 1 && (is_short || multiply_adds(conv) < FEW_MULTIPLY_ADDS) &&
           !launcher->overrides.tiling;
}

/* Hopper's tensor cores take three TF32 products in a third of the time that FMAs take for one. */
bool gains_by_three_products(const Launcher *launcher, const Conv *conv) {
    /* Splitting has an error of its own, which that of FMAs passes at about 100 terms. */
    enum { FEWEST_TERMS = 128, SMALLEST_GROUP = 16 };
    /* In microseconds, as measured on an H200. */
    const double saved_by_sm = 4.4e-6, start = 2, copy_launch = 3, copied_byte = 3e-3 / launcher->device->bandwidth;

    Conv split = *conv;
    split.whole.math = DIRK_MATH_3XTF32;
    if (conv->whole.a.type != DIRK_F32 || conv->whole.math != DIRK_MATH_DEFAULT || launcher->overrides.tiling ||
        !hopper_has_kernel(launcher, &split.whole) || is_gated(&conv->whole))
        return false;
    bool has_small_groups = conv->groups > 1 && (MIN(conv->c, conv->k) < SMALLEST_GROUP || (conv->c | conv->k) % 4);
    if (terms_of(conv) < FEWEST_TERMS || has_small_groups)
        return false;
    double copied = copied_bytes(conv);
    if (copied > (double)workspace_room(launcher->workspace) && !runs_in_pieces(launcher, &split))
        return false;
    double saved = (double)multiply_adds(conv) * saved_by_sm / launcher->partition.sm_count;
    return saved > start + (copied ? copy_launch + copied * copied_byte : 0);
}
