/* hopper.c: a convolution on Hopper's GEMM, as a family of kernels. It offers the GEMM's own tilings, and one in which
 * the taps slide. */
#include "ops/conv/hopper.h"

enum { MOST_EPILOGUE_LOADS = 32 }; /* registers that the epilogue may fill beside a sliding tile's accumulators */

/* The family's state, which is its shape too. */
typedef struct {
    Lowered sliding, plain; /* with taps that slide, and with taps that each have their own boxes */
    Tiling sliding_tiling;  /* all zeros if the taps do not slide */
    bool has_plain;
    int k_box; /* the plain box, if the boxes run along k; otherwise 0 */
} Candidates;

/* A loop that transposes B takes boxes that are whole lines. */
static bool has_narrow_columns(const Gemm *gemm) {
    const View *patches = gemm->b.view;
    return patches && patches->rank && patches->box * REGISTER_BYTES % LINE_BYTES;
}

bool arrange_as_it_is(const Launcher *launcher, const Gemm *gemm, Arrangement *arrangement) {
    if (!hopper_has_kernel(launcher, gemm) || is_gated(gemm))
        return false;
    if (splits_into_tf32(gemm)) {
        *arrangement = (Arrangement){
            .product = *gemm, .loop = LOOP_SPLITTING, .register_side = has_narrow_columns(gemm) ? 1 : NO_SIDE};
        return !launcher->overrides.tiling;
    }
    if (!hopper_arrange_in_place(gemm, arrangement))
        return false;
    for (int side = 0; side < 2; side++) {
        const Operand *x = &gemm->operands[side];
        if (x->layout == k_major_layout(side) || element_bytes(x->type) == 2) /* wgmma transposes only 16-bit types */
            continue;
        if (!multiplies_tf32(gemm) || launcher->overrides.tiling)
            return false;
        bool is_second = arrangement->register_side != NO_SIDE;
        arrangement->loop = is_second ? LOOP_TRANSPOSING : LOOP_WIDENING;
        arrangement->register_side = is_second ? NO_SIDE : side;
    }
    return arrangement->loop != LOOP_TRANSPOSING || !has_narrow_columns(gemm);
}

dirk_status multiply_arranged(const Launcher *launcher, const Arrangement *arrangement) {
    const HopperShape shape = hopper_shape(launcher, arrangement);
    const Tiling tiling = choose_tiling(launcher, &hopper_gemm_family, &shape, NULL);
    return hopper_multiply(launcher, arrangement, &shape, &tiling);
}

/* Returns false if the kernel cannot take the phase in this way. */
static bool lower(const Launcher *launcher, const Phase *phase, const Lowering *lowering, Lowered *lowered) {
    const Gemm *gemm = &lowered->product.gemm;
    conv_product(phase->conv, phase->axes, lowering, &lowered->product);
    if (!suits_tensor_maps(phase->conv, gemm) || !arrange_as_it_is(launcher, gemm, &lowered->arrangement))
        return false;
    lowered->shape = hopper_shape(launcher, &lowered->arrangement);
    return true;
}

/* Returns the sliding tiling, or zeros if the taps are not to slide. */
static Tiling lower_sliding(const Launcher *launcher, const Phase *phase, Lowered *lowered) {
    const Tiling *forced = launcher->overrides.tiling;
    int64_t taps = phase->axes[0].taps;
    int box = widest_sliding_box(phase);
    /* If the taps are a power of two, a forced tiling that is meant for plain boxes could pass for a sliding one. */
    if (!box || (forced && !(taps & (taps - 1))))
        return (Tiling){0};
    const Tiling tiling = forced ? *forced : sliding_tiling(launcher, phase, box);
    const Lowering lowering = {.box = sliding_box_of(phase, &tiling), .slides = true};
    if (!lowering.box || !lower(launcher, phase, &lowering, lowered))
        return (Tiling){0};
    bool fits = lowered->shape.epilogue_loads <= MOST_EPILOGUE_LOADS &&
                schedule_of(&lowered->shape, &tiling).partials_bytes <= workspace_room(launcher->workspace);
    return fits ? tiling : (Tiling){0};
}

/* Whether the channels are whole bytes, and are interleaved in no tensor that is cut into boxes. */
static bool has_plain_channels(const Conv *conv) {
    bool any_is_interleaved = tensor_a(conv)->is_interleaved || tensor_b(conv)->is_interleaved;
    if (is_weight_gradient(conv)) /* its columns are those of x's boxes */
        any_is_interleaved |= conv->w.is_interleaved || conv->source.is_interleaved;
    return !any_is_interleaved && element_bits(conv->whole.a.type) >= 8;
}

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    const Tiling *forced = launcher->overrides.tiling;
    bool is_forced_portable = forced && forced->warps_m;
    if (!arch_has(launcher->device->arch, HAS_WGMMA) || is_forced_portable || !has_plain_channels(phase->conv))
        return false;
    const Lowering lowering = {.box = box_for(phase->conv)};
    if (!lowering.box)
        return false;
    Candidates *candidates = state;
    candidates->sliding_tiling = lower_sliding(launcher, phase, &candidates->sliding);
    bool slides = candidates->sliding_tiling.tile_m;
    bool needs_plain = !slides || may_be_tuned(launcher);
    candidates->has_plain = needs_plain && lower(launcher, phase, &lowering, &candidates->plain);
    candidates->k_box = is_weight_gradient(phase->conv) ? 0 : lowering.box;
    return slides || candidates->has_plain;
}

static void each_tiling(const void *shape, TilingVisit *visit, void *context) {
    const Candidates *candidates = shape;
    if (candidates->sliding_tiling.tile_m)
        visit(context, &candidates->sliding_tiling);
    if (candidates->has_plain)
        hopper_each_tiling(&candidates->plain.shape, visit, context);
}

/* The sliding tiling is offered only where it wins, so it needs no estimate. */
static double cost(const void *shape, const Tiling *tiling) {
    const Candidates *candidates = shape;
    return tilings_equal(tiling, &candidates->sliding_tiling) ? 0 : hopper_cost(&candidates->plain.shape, tiling);
}

static Tiling tiling_for(const Launcher *launcher, const Candidates *candidates) {
    if (launcher->overrides.tiling || may_be_tuned(launcher))
        return choose_tiling(launcher, &hopper_conv_family, candidates, NULL);
    /* What follows makes the same choice, but the GEMM's family remembers its choices and this one cannot. */
    if (candidates->sliding_tiling.tile_m)
        return candidates->sliding_tiling;
    return cheapest_tiling(&hopper_gemm_family, &candidates->plain.shape);
}

static dirk_status multiply(const Launcher *launcher, const void *problem, void *state) {
    (void)problem;
    const Candidates *candidates = state;
    Tiling tiling = tiling_for(launcher, candidates);
    bool slides = tilings_equal(&tiling, &candidates->sliding_tiling);
    const Lowered *lowered = slides ? &candidates->sliding : &candidates->plain;
    if (!slides && candidates->k_box && !launcher->overrides.tiling && lowered->shape.loop != LOOP_SPLITTING)
        fit_k_tile_to_boxes(&lowered->shape, candidates->k_box, &tiling);
    return hopper_multiply(launcher, &lowered->arrangement, &lowered->shape, &tiling);
}

const Family hopper_conv_family = {
    .plan_type = &hopper_plan_type,
    .accepts = accepts,
    .launch = multiply,
    .state_bytes = sizeof(Candidates),
    .each_tiling = each_tiling,
    .cost = cost,
};
