/* blackwell.c: the GEMMs for sm_120 and sm_100 as a family of kernels. On a real card the library's target is sm_90
 * unless the caller asks for another (see target_for_gpu), so there they are never the default. */
#include "ops/gemm/blackwell/blackwell.h"

enum { LONGEST_K = 1 << 30 /* the kernel counts k in 32 bits */ };

/* LOOP_PLAIN stands for neither. */
static MmaLoop loop_wanted(const Launcher *launcher) {
    const HopperPlan *given = given_plan(launcher, &hopper_plan_type);
    if (given)
        return is_blackwell_loop(given->loop) ? given->loop : LOOP_PLAIN;
    if (arch_has(launcher->device->arch, HAS_TCGEN05))
        return LOOP_TCGEN05;
    return arch_has(launcher->device->arch, HAS_MMA_BLOCK_SCALE) ? LOOP_MMA_SYNC : LOOP_PLAIN;
}

static bool is_plain(const Operand *x) {
    return !x->is_indirect && !x->lds && !x->view && !is_complex(x) && !is_interleaved(x->layout);
}

static bool has_instruction(const Launcher *launcher, const Gemm *gemm) {
    dirk_type a = gemm->a.type, b = gemm->b.type;
    bool is_fp8_product = is_fp8(a) && is_fp8(b);
    if (!has_block_scales(gemm))
        return is_fp8_product || (a == b && (a == DIRK_F16 || a == DIRK_BF16));
    bool fills_bytes = is_fp8_product || (a == DIRK_E2M1 && b == DIRK_E2M1 && gemm->k % 2 == 0);
    return fills_bytes && has_instruction_for_scales(gemm) && arch_has(launcher->device->arch, HAS_FP4);
}

static bool has_kernel(const Launcher *launcher, const Gemm *gemm) {
    if (!has_instruction(launcher, gemm) || gemm->math == DIRK_MATH_FMA || !gemm->k || gemm->k > LONGEST_K)
        return false;
    if (gemm->a_rows || is_sparse(gemm) || has_triangular_input(gemm) || has_groups(gemm))
        return false;
    return is_plain(&gemm->a) && is_plain(&gemm->b) && is_plain(&gemm->d);
}

typedef struct {
    Gemm in_bytes; /* the product with FP4 as u8, and its k halved */
    Arrangement arrangement;
    bool is_possible;
} State;

static bool arrange(const Launcher *launcher, const Gemm *gemm, State *state) {
    state->in_bytes = *gemm;
    state->in_bytes.k /= elements_per_byte(gemm->a.type);
    for (int side = 0; side < 2; side++) {
        state->in_bytes.operands[side] = as_bytes(gemm->operands[side]);
        state->in_bytes.scales[side] = (BlockScales){0};
    }
    bool has_room = hopper_arrange(launcher, &state->in_bytes, &state->arrangement);
    for (int side = 0; has_room && has_block_scales(gemm) && side < 2; side++)
        has_room = place_scale_tiles(launcher, gemm, side, &state->arrangement.product.scales[side]);
    return has_room;
}

/* A tool that names one of these loops must get it or an error, and never Hopper's. */
static bool accepts(const Launcher *launcher, const void *gemm, void *context) {
    State *state = context;
    MmaLoop loop = loop_wanted(launcher);
    if (loop == LOOP_PLAIN)
        return false;
    state->is_possible = has_kernel(launcher, gemm) && arrange(launcher, gemm, state);
    state->arrangement.loop = loop;
    return state->is_possible || launcher->overrides.plan;
}

static HopperShape shape_of(const Launcher *launcher, const Gemm *gemm, const Arrangement *arrangement) {
    HopperShape shape = hopper_shape(launcher, arrangement);
    shape.scale_lines[0] = shape.scale_lines[1] = 0; /* which describe the scales as Hopper stages them */
    shape.bytes_per_scale = gemm->scales[0].depth / elements_per_byte(gemm->a.type);
    if (arrangement->loop == LOOP_MMA_SYNC) /* so that Hopper verifies the very plan that sm_120 gets */
        shape.shared_limit = (int)first_target_with(HAS_MMA_BLOCK_SCALE)->shared_limit;
    return shape;
}

static dirk_status copy_and_multiply(const Launcher *launcher, const void *problem, void *context) {
    const Gemm *gemm = problem;
    const State *state = context;
    const Arrangement *arrangement = &state->arrangement;
    FAIL_UNLESS(
        state->is_possible, DIRK_UNSUPPORTED,
        "Blackwell's kernels multiply dense, strided matrices of f16, bf16, FP8, MXFP8, MXFP4 or NVFP4, and need "
        "a workspace for any that TMA cannot read");
    const HopperShape shape = shape_of(launcher, gemm, arrangement);
    TuningSubject subject;
    const Tiling tiling = choose_tiling(launcher, &blackwell_gemm_family, &shape, gemm_tuning_subject(gemm, &subject));
    TRY(blackwell_check_tiling(&shape, &tiling));
    TRY(hopper_launch_copies(launcher, &state->in_bytes, arrangement));
    for (int side = 0; side < 2; side++)
        TRY(launch_scale_tiles(launcher, gemm, side, &arrangement->product.scales[side]));
    return hopper_multiply(launcher, arrangement, &shape, &tiling);
}

const Family blackwell_gemm_family = {
    .plan_type = &hopper_plan_type,
    .accepts = accepts,
    .launch = copy_and_multiply,
    .state_bytes = sizeof(State),
    .each_tiling = blackwell_each_tiling,
    .cost = blackwell_cost,
    .shape_bytes = sizeof(HopperShape),
};
