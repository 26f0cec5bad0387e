/* Which kernel computes a problem. Sizes reach the kernel at run time, so they matter only through this choice. */
#include "ops/gemm.h"

enum { TMA_ALIGNMENT = 16, LONGEST_TMA_K = 1 << 30 };

static bool suits_tma(const Operand *operand) {
    int64_t stride = operand->ld * element_bytes(operand->type);
    return operand->data % TMA_ALIGNMENT == 0 && stride % TMA_ALIGNMENT == 0 && stride < 1ll << 40;
}

dirk_status gemm_choose(const DeviceInfo *device, const Gemm *gemm, GemmPlan *plan) {
    if (device->arch.sm != 90 || !device->arch.specific)
        return error_set(DIRK_UNSUPPORTED,
                         "dirk_gemm needs a Hopper GPU (sm_90a) or the simulator, and the target is %s",
                         arch_name(device->arch, (char[ARCH_NAME_BYTES]){0}));
    *plan = (GemmPlan){.tile_m = 128, .tile_n = 256, .cluster_m = 1, .cluster_n = 1};
    plan->loads_by_tma = gemm->k > 0 && gemm->k <= LONGEST_TMA_K && suits_tma(&gemm->a) && suits_tma(&gemm->b);
    plan->stores_by_tma = suits_tma(&gemm->d) && gemm->n * element_bytes(gemm->d.type) % TMA_ALIGNMENT == 0;
    if (plan->loads_by_tma && gemm->m > plan->tile_m && device->sm_count > 1)
        plan->cluster_m = 2;
    return DIRK_OK;
}

Specialisation gemm_specialisation(const Gemm *gemm, const GemmPlan *plan) {
    return (Specialisation){"dirk.kernels.gemm_entry",
                            {{.name = "inputs", .text = element_name(gemm->a.type)},
                             {.name = "source", .text = gemm->beta != 0 ? element_name(gemm->c.type) : "void"},
                             {.name = "output", .text = element_name(gemm->d.type)},
                             {.name = "a_is_k_major", .number = gemm->a.is_row_major},
                             {.name = "b_is_k_major", .number = !gemm->b.is_row_major},
                             {.name = "tile_m", .number = plan->tile_m},
                             {.name = "tile_n", .number = plan->tile_n},
                             {.name = "cluster_m", .number = plan->cluster_m},
                             {.name = "cluster_n", .number = plan->cluster_n},
                             {.name = "loads_by_tma", .number = plan->loads_by_tma},
                             {.name = "stores_by_tma", .number = plan->stores_by_tma}}};
}
