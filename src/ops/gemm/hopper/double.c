/* double.c: large products in f64 as a family of kernels. Each is Hopper's, with TMA and a loop of mma.sync. The
 * portable kernel has the products that are too small to fill the SMs with such tiles, since it can split k. */
#include "ops/gemm/hopper/hopper.h"

enum { TILE_K = LINE_BYTES / sizeof(double), SHORTEST_K = 128, LONGEST_K = 1 << 30 };

static const double LEAST_USE = 0.8; /* of the tensor cores, beyond which the portable kernel's small tiles win */

static const struct {
    int m, n, cluster_m, cluster_n;
    double time; /* for each element, over the best tile's */
} tiles[] = {
    {256, 64, 1, 1, 1}, {256, 64, 1, 2, 1.01}, {128, 128, 1, 1, 1.02}, {128, 128, 2, 1, 1.03}, {128, 64, 1, 1, 1.05}};

static Tiling tiling_at(size_t i) {
    return (Tiling){.tile_m = tiles[i].m,
                    .tile_n = tiles[i].n,
                    .tile_k = TILE_K,
                    .cluster_m = tiles[i].cluster_m,
                    .cluster_n = tiles[i].cluster_n,
                    .splits = 1};
}

/* COUNT_OF(tiles) if it has no place. */
static size_t place_of(const Tiling *tiling) {
    size_t i = 0;
    for (Tiling own; i < COUNT_OF(tiles) && (own = tiling_at(i), !tilings_equal(&own, tiling));)
        i++;
    return i;
}

static void each_tiling(const void *shape, TilingVisit *visit, void *context) {
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        const Tiling tiling = tiling_at(i);
        if (tiling.cluster_m * tiling.cluster_n <= ((const HopperShape *)shape)->sm_count)
            visit(context, &tiling);
    }
}

/* In the time of one element of the best tile. */
static double cost(const void *shape, const Tiling *tiling) {
    const Schedule schedule = schedule_of(shape, tiling);
    return (double)ceil_div(schedule.tiles, schedule.clusters) * tiling->tile_m * tiling->tile_n *
           tiles[place_of(tiling)].time;
}

static bool is_plain(const Operand *x) { return !x->is_indirect && !x->lds && !x->view && !is_complex(x); }

static bool has_kernel(const Launcher *launcher, const Gemm *gemm) {
    if (!arch_has(launcher->device->arch, HAS_WGMMA) || gemm->a.type != DIRK_F64 || gemm->math != DIRK_MATH_DEFAULT)
        return false;
    if (!gemm->k || gemm->k > LONGEST_K || has_groups(gemm) || gemm->a_rows || is_gated(gemm) || gemm->is_in_place ||
        gemm->adds_swapped)
        return false;
    return is_plain(&gemm->a) && is_plain(&gemm->b) && is_plain(&gemm->d) && !gemm->preactivation.type &&
           !gemm->is_batch_invariant;
}

static bool is_large(const Launcher *launcher, const Gemm *gemm) {
    const HopperShape shape = hopper_shape(launcher, &(Arrangement){.product = *gemm, .loop = LOOP_DOUBLE});
    const Tiling best = cheapest_tiling(&double_gemm_family, &shape);
    double elements = (double)gemm->m * (double)gemm->n * (double)shape.batches / (shape.is_triangle ? 2 : 1);
    return gemm->k >= SHORTEST_K && elements >= LEAST_USE * shape.sm_count * cost(&shape, &best);
}

static bool accepts(const Launcher *launcher, const void *gemm, void *state) {
    Arrangement *arrangement = state;
    const HopperPlan *plan = given_plan(launcher, &hopper_plan_type);
    const Tiling *tiling = launcher->overrides.tiling;
    if (!has_kernel(launcher, gemm))
        return false;
    bool is_wanted = plan     ? plan->loop == LOOP_DOUBLE
                     : tiling ? place_of(tiling) < COUNT_OF(tiles)
                              : is_large(launcher, gemm);
    if (!is_wanted || !hopper_arrange(launcher, gemm, arrangement))
        return false;
    arrangement->loop = LOOP_DOUBLE;
    return true;
}

static dirk_status copy_and_multiply(const Launcher *launcher, const void *gemm, void *state) {
    const Arrangement *arrangement = state;
    const HopperShape shape = hopper_shape(launcher, arrangement);
    TuningSubject subject;
    const Tiling tiling = choose_tiling(launcher, &double_gemm_family, &shape, gemm_tuning_subject(gemm, &subject));
    FAIL_UNLESS(tiling.splits <= 1 && !tiling.stream_k && !tiling.cluster_k && tiling.tile_k % TILE_K == 0,
                DIRK_UNSUPPORTED, "in f64 this kernel does not split k, and its tile's k is a multiple of %d", TILE_K);
    TRY(hopper_launch_copies(launcher, gemm, arrangement));
    return hopper_multiply(launcher, arrangement, &shape, &tiling);
}

const Family double_gemm_family = {
    .plan_type = &hopper_plan_type,
    .accepts = accepts,
    .launch = copy_and_multiply,
    .state_bytes = sizeof(Arrangement),
    .each_tiling = each_tiling,
    .cost = cost,
    .shape_bytes = sizeof(HopperShape),
};
