/* plans.c: turns a kernel's name into a plan, and notes what the library chose for a problem. */
#include "profile/catalogue/plans.h"
#include "ops/gemm/blackwell/blackwell.h"
#include "profile/catalogue/grammar.h"
#include <string.h>

enum { MOST_SPLITS = 1024, WIDEST_MMA = 256, MOST_ACCUMULATOR_REGISTERS = 384 /* twice what fits: some spill */ };

#define REQUIRE(condition, ...) FAIL_UNLESS(condition, DIRK_UNSUPPORTED, __VA_ARGS__)

/* Hopper's loop follows from the types, and Blackwell's from the instruction. */
static MmaLoop loop_named(const NamedKernel *kernel) {
    if (kernel->instruction[0] == WGMMA_ROWS)
        return LOOP_PLAIN;
    return kernel->instruction[0] == TCGEN05_ROWS ? LOOP_TCGEN05 : LOOP_MMA_SYNC;
}

static void note_instruction(const HopperPlan *plan, int instruction[3]) {
    bool is_mma_sync = plan->loop == LOOP_MMA_SYNC;
    instruction[0] = is_mma_sync ? MMA_SYNC_ROWS : plan->loop == LOOP_TCGEN05 ? TCGEN05_ROWS : WGMMA_ROWS;
    instruction[1] = is_mma_sync ? MMA_SYNC_COLUMNS : plan->mma_n;
    bool is_packed_fp4 = is_blackwell_loop(plan->loop) && element_named(plan->form->a->type) == &elements[DIRK_U8];
    instruction[2] = plan->mma_k << is_packed_fp4;
}

static dirk_status check_tile(const NamedKernel *kernel) {
    const Tiling *tiling = &kernel->tiling;
    const int *shape = kernel->instruction;
    REQUIRE(loop_named(kernel) != LOOP_MMA_SYNC || (shape[0] == MMA_SYNC_ROWS && shape[1] == MMA_SYNC_COLUMNS),
            "mma.sync's shape starts with 16x8");
    REQUIRE(loop_named(kernel) != LOOP_TCGEN05 || shape[1] == tiling->tile_n, "tcgen05's n must be the tile's");
    REQUIRE(loop_named(kernel) == LOOP_PLAIN ||
                (!kernel->has_one_consumer && !kernel->copies_by_threads && kernel->accumulator == DIRK_F32),
            "Blackwell's kernels are persistent, load by TMA and accumulate in f32");
    REQUIRE(shape[1] && shape[1] % 8 == 0 && shape[1] <= WIDEST_MMA, "wgmma's n is a multiple of 8 up to 256, not %d",
            shape[1]);
    REQUIRE(tiling->tile_m % WGMMA_ROWS == 0 && tiling->tile_m <= 4 * WGMMA_ROWS && tiling->tile_n % shape[1] == 0 &&
                tiling->tile_n % 16 == 0 && shape[2] && tiling->tile_k * elements_per_k(kernel) % shape[2] == 0,
            "the tile must be a multiple of the instruction, with an m up to 256 and an n that 16 divides");
    int rows = tiling->tile_m / (kernel->has_one_consumer ? 1 : consumers_per_tile(tiling));
    REQUIRE((int64_t)rows * tiling->tile_n / WARPGROUP_THREADS <= MOST_ACCUMULATOR_REGISTERS,
            "a consumer's %d x %d accumulators are far more than its registers hold", rows, tiling->tile_n);
    return DIRK_OK;
}

static HopperPlan hopper_plan(const NamedKernel *kernel, const Tiling *tiling, int band) {
    return (HopperPlan){.stages = tiling->stages,
                        .consumers = kernel->has_one_consumer ? 1 : consumer_count(tiling),
                        .is_persistent = !kernel->has_one_consumer,
                        .loop = loop_named(kernel),
                        .mma_n = kernel->instruction[1],
                        .mma_k = kernel->instruction[2] / elements_per_k(kernel),
                        .accumulates_in_f16 = kernel->accumulator == DIRK_F16,
                        .loader = kernel->copies_by_threads ? LOADER_CP_ASYNC : LOADER_TMA,
                        .copy_bytes = kernel->copies_by_threads ? kernel->alignment : 0,
                        .store = kernel->epilogue == EPILOGUE_FROM_REGISTERS ? STORE_REGISTERS : STORE_TMA,
                        .reduction = tiling->stream_k ? REDUCTION_STREAM_K : REDUCTION_NONE,
                        .band = band};
}

/* Only a name with a filter has a block's tile. Any other gives a thread's. */
static DepthwisePlan depthwise_plan(const NamedKernel *kernel, const Tiling *tiling) {
    if (!kernel->filter[0])
        return (DepthwisePlan){.unrolled_terms = 1};
    return (DepthwisePlan){.block_tile = {tiling->tile_m, tiling->tile_n}, .unrolled_terms = tiling->tile_k};
}

dirk_status plan_from_name(const NamedKernel *kernel, int64_t splits, int band, NamedPlan *plan) {
    Tiling *tiling = &plan->tiling;
    *tiling = kernel->tiling;
    bool can_split = !tiling->ping_pong && !tiling->cluster_k;
    if (splits <= 1)
        splits = tiling->splits;
    tiling->splits = can_split ? (int)MIN(splits, MOST_SPLITS) : 1;
    if (tiling->splits != 1)
        tiling->stream_k = false;
    plan->overrides = (Overrides){.tiling = tiling, .plan = &plan->hopper};
    if (kernel->is_specialised) {
        TRY(check_tile(kernel));
        plan->overrides.plan_type = &hopper_plan_type;
        plan->hopper = hopper_plan(kernel, tiling, band);
    } else if (kernel->groups == GROUPS_DEPTHWISE) {
        plan->overrides.plan_type = &depthwise_plan_type;
        plan->depthwise = depthwise_plan(kernel, tiling);
    } else {
        plan->overrides.plan_type = &portable_plan_type;
        plan->portable = (PortablePlan){.access_bytes = {kernel->alignment, kernel->alignment}};
        memcpy(plan->portable.instruction, kernel->instruction, sizeof kernel->instruction);
    }
    return DIRK_OK;
}

/* A kernel with no store of its own is named for the one that D would have suited. */
static bool stores_by_tma(const HopperPlan *plan) {
    const OperandForm *d = plan->form->d;
    if (plan->store == STORE_NONE)
        return d->alignment == TMA_ALIGNMENT && !d->is_triangle && !d->view;
    return plan->store == STORE_TMA;
}

void chosen_note(Chosen *chosen, const Launcher *launcher, const KernelCall *call) {
    if (call->plan_type == &hopper_maps_plan_type)
        return;
    if (!call->tiling) { /* before the main kernel, one that uses the workspace makes a copy */
        chosen->repacks |= !chosen->tiling.tile_m && launcher->workspace->used;
        return;
    }
    if (chosen->is_specialised && call->plan_type == &portable_plan_type &&
        ((const PortablePlan *)call->plan)->form->has_group_sizes) /* it has only the groups that TMA cannot take */
        return;
    *chosen = (Chosen){.tiling = *call->tiling, .instruction = {1, 1, 1}, .repacks = chosen->repacks};
    chosen->is_depthwise = call->plan_type == &depthwise_plan_type;
    chosen->is_bundled = call->plan_type == &bundled_plan_type;
    chosen->is_direct = call->plan_type == &direct_plan_type;
    chosen->repacks &= call->plan_type == &hopper_plan_type;
    if (call->plan_type == &hopper_plan_type) {
        const HopperPlan *plan = call->plan;
        chosen->tiling.stages = plan->stages;
        chosen->is_specialised = true;
        note_instruction(plan, chosen->instruction);
        chosen->stores_by_tma = stores_by_tma(plan);
    } else if (call->plan_type == &portable_plan_type) {
        const PortablePlan *plan = call->plan;
        memcpy(chosen->instruction, plan->instruction, sizeof chosen->instruction);
        chosen->instruction[2] *= MAX(8 / element_named(plan->form->a->type)->bits, 1);
    }
}
