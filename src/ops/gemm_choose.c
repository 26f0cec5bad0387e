/* Which kernels compute a problem, and what they keep in the workspace. */
#include "ops/gemm.h"

enum {
    TMA_ALIGNMENT = 16,
    LONGEST_TMA_K = 1 << 30,
    LINE_BYTES = 128,
    WORKSPACE_ALIGNMENT = 256,
    MOST_WORKSPACE_BYTES = 1 << 30,
    SMALLEST_REPACKED_K = 64 /* below it, one step of the direct loader beats another launch */
};

static bool suits_tma(const Operand *operand) {
    int64_t stride = operand->ld * element_bytes(operand->type);
    return operand->data % TMA_ALIGNMENT == 0 && stride % TMA_ALIGNMENT == 0 && stride < 1ll << 40;
}

static size_t skipped_bytes(const Gemm *gemm, size_t used) {
    return used + (-(gemm->workspace + used) & (WORKSPACE_ALIGNMENT - 1));
}

static size_t room_left(const Gemm *gemm, size_t used) {
    size_t limit = MIN(gemm->workspace_bytes, MOST_WORKSPACE_BYTES);
    return limit - MIN(skipped_bytes(gemm, used), limit);
}

/* Gives the operand a place in the workspace, in whole cache lines, if there is room. */
static bool move_to_workspace(const Gemm *gemm, Operand *operand, size_t *used) {
    int64_t inner = operand->is_row_major ? operand->columns : operand->rows, bytes = element_bytes(operand->type);
    int64_t outer = operand->is_row_major ? operand->rows : operand->columns;
    uint64_t stride = round_up((uint64_t)(inner * bytes), inner * bytes > LINE_BYTES ? LINE_BYTES : TMA_ALIGNMENT);
    if ((Wide)stride * outer > room_left(gemm, *used))
        return false;
    operand->data = gemm->workspace + skipped_bytes(gemm, *used);
    operand->ld = (int64_t)stride / bytes;
    *used = skipped_bytes(gemm, *used) + stride * (uint64_t)outer;
    return true;
}

static bool arrange_for_tma(const Gemm *gemm, GemmPlan *plan) {
    if (!gemm->k || gemm->k > LONGEST_TMA_K)
        return false;
    Operand operands[2] = {gemm->a, gemm->b};
    size_t used = 0;
    for (int i = 0; i < 2; i++)
        if (!suits_tma(&operands[i]) &&
            (gemm->k < SMALLEST_REPACKED_K || !move_to_workspace(gemm, &operands[i], &used)))
            return false;
    plan->product.a = operands[0];
    plan->product.b = operands[1];
    plan->workspace_bytes = used;
    return true;
}

static bool splits_lines(const Operand *operand) {
    return (operand->data | (uint64_t)(operand->ld * element_bytes(operand->type))) % LINE_BYTES != 0;
}

static void write_partial_sums(const Gemm *gemm, GemmPlan *plan) {
    Operand *sums = &plan->product.d;
    *sums = partial_sums(gemm->m, gemm->n, &plan->tiling);
    size_t start = skipped_bytes(gemm, plan->workspace_bytes);
    sums->data = gemm->workspace + start;
    plan->product.alpha = 1;
    plan->product.beta = 0;
    plan->workspace_bytes = start + (size_t)(sums->rows * sums->ld) * sizeof(float);
}

dirk_status gemm_choose(const DeviceInfo *device, const Gemm *gemm, GemmPlan *plan) {
    if (device->arch.sm != 90 || !device->arch.specific)
        return error_set(DIRK_UNSUPPORTED,
                         "dirk_gemm needs a Hopper GPU (sm_90a) or the simulator, and the target is %s",
                         arch_name(device->arch, (char[ARCH_NAME_BYTES]){0}));
    *plan = (GemmPlan){.product = *gemm};
    plan->loads_by_tma = gemm->m && gemm->n && arrange_for_tma(gemm, plan);
    plan->tiling = choose_tiling(&(TilingProblem){gemm->m,
                                                  gemm->n,
                                                  gemm->k,
                                                  (int64_t)room_left(gemm, plan->workspace_bytes),
                                                  device->sm_count,
                                                  plan->loads_by_tma,
                                                  {gemm->a.is_row_major, !gemm->b.is_row_major},
                                                  {splits_lines(&plan->product.a), splits_lines(&plan->product.b)}});
    if (plan->tiling.splits > 1)
        write_partial_sums(gemm, plan);
    /* TMA may write the whole of the 16 bytes in which a row ends. */
    const Operand *d = &plan->product.d;
    plan->stores_by_tma = suits_tma(d) && d->columns * element_bytes(d->type) % TMA_ALIGNMENT == 0;
    return DIRK_OK;
}

Specialisation gemm_specialisation(const GemmPlan *plan) {
    const Gemm oriented = as_the_kernel_sees(plan), *gemm = &oriented;
    const Tiling *tiling = &plan->tiling;
    return (Specialisation){"dirk.kernels.gemm_entry",
                            {{.name = "inputs", .text = element_name(gemm->a.type)},
                             {.name = "source", .text = source_name(gemm)},
                             {.name = "output", .text = element_name(gemm->d.type)},
                             {.name = "a_is_k_major", .number = gemm->a.is_row_major},
                             {.name = "b_is_k_major", .number = !gemm->b.is_row_major},
                             {.name = "c_is_row_major", .number = gemm->beta != 0 && gemm->c.is_row_major},
                             {.name = "d_is_row_major", .number = gemm->d.is_row_major},
                             {.name = "tile_m", .number = tiling->tile_m},
                             {.name = "tile_n", .number = tiling->tile_n},
                             {.name = "cluster_m", .number = tiling->cluster_m},
                             {.name = "cluster_n", .number = tiling->cluster_n},
                             {.name = "loads_by_tma", .number = plan->loads_by_tma},
                             {.name = "stores_by_tma", .number = plan->stores_by_tma},
                             {.name = "is_split", .number = tiling->splits > 1}}};
}
