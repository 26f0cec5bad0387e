/* maps.c: Hopper's GEMM for products whose addresses, lds or sizes are in device memory. A first kernel makes tensor
 * maps for each product, and a last one, the portable GEMM, computes any product that TMA turns out not to suit. */
#include "ops/gemm/hopper/hopper.h"

enum {
    MAPS_PER_PRODUCT = 4,          /* for A, B's two halves and D */
    FEWEST_MULTIPLY_ADDS = 1 << 27 /* below which two more launches cost more than wgmma gains */
};

bool needs_own_maps(const Gemm *gemm) {
    const Operand *a = &gemm->a, *b = &gemm->b, *d = &gemm->d;
    return gemm->group_sizes || a->is_indirect || b->is_indirect || d->is_indirect || a->lds || b->lds || d->lds;
}

bool may_have_own_maps(const Launcher *launcher, const Gemm *gemm) {
    if (gemm->is_batch_invariant) /* which kernel takes a product would depend on its sizes */
        return false;
    double work = (double)gemm->m * (double)gemm->n * (double)gemm->k * (double)batch_count(gemm);
    bool is_forced = launcher->overrides.tiling && launcher->overrides.tiling->cluster_m; /* the portable have none */
    return (work >= FEWEST_MULTIPLY_ADDS || is_forced) && !gemm->group_ends && !gemm->a_rows && !is_sparse(gemm) &&
           !gemm->b.packing && gemm->math != DIRK_MATH_3XTF32;
}

bool place_maps(const Launcher *launcher, Arrangement *arrangement) {
    size_t products = (size_t)batch_count(&arrangement->product);
    size_t maps_bytes = products * MAPS_PER_PRODUCT * TENSOR_MAP_BYTES, sizes_bytes = products * 3 * sizeof(int32_t);
    if (maps_bytes + sizes_bytes > workspace_room(launcher->workspace))
        return false;
    arrangement->maps = workspace_take(launcher->workspace, maps_bytes + sizes_bytes);
    arrangement->left_sizes = arrangement->maps + maps_bytes;
    return true;
}

dirk_status multiply_with_maps(const Launcher *launcher, const Arrangement *arrangement, KernelCall *call) {
    bind_address(call, "tensor_maps", arrangement->maps);
    bind_address(call, "left_sizes", arrangement->left_sizes);
    const Tiling *tiling = call->tiling;
    call->plan_type = &hopper_maps_plan_type; /* the maps must be those of the GEMM's own plan */
    call->tiling = NULL;
    TRY(launcher_launch(launcher, call));
    call->plan_type = &hopper_plan_type;
    call->tiling = tiling;
    return launcher_launch(launcher, call);
}

dirk_status multiply_what_is_left(const Launcher *launcher, const Arrangement *arrangement) {
    Launcher side_step = launcher_for_side_step(launcher);
    Gemm left = arrangement->product;
    left.group_sizes = arrangement->left_sizes;
    return portable_gemm_family.launch(&side_step, &left, NULL);
}
