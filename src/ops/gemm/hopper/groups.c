/* groups.c: Hopper's tilings for groups that are ranges of one axis. The host knows only their mean size, so a tiling
 * is judged on a spread of sizes around that. */
#include "ops/gemm/hopper/hopper.h"

/* Multiples of the mean, in rising order. */
static const double spread[] = {0.2, 0.4, 0.55, 0.75, 0.95, 1.15, 1.4, 2.6};

static int64_t *ranged_extent(HopperShape *shape) {
    int64_t *extents[] = {[DIRK_AXIS_M] = &shape->m, [DIRK_AXIS_N] = &shape->n, [DIRK_AXIS_K] = &shape->k};
    return extents[shape->group_axis];
}

static int64_t size_at(const HopperShape *shape, size_t i) {
    return MAX((int64_t)(spread[i] * (double)shape->mean_group + 0.5), 1);
}

void describe_groups(const Gemm *gemm, HopperShape *shape) {
    const GroupEstimate estimate = estimate_groups(gemm);
    shape->group_axis = (int)gemm->group_axis;
    shape->mean_group = estimate.sizes[gemm->group_axis];
    shape->batches = estimate.groups;
    *ranged_extent(shape) = MIN(size_at(shape, COUNT_OF(spread) - 1), *ranged_extent(shape));
    for (int side = 0; side < 2; side++)
        if (gemm->operands[side].ranged || gemm->group_axis == DIRK_AXIS_K || shape->distinct_matrices[side] > 1)
            shape->distinct_matrices[side] = estimate.groups;
}

/* What the dense model misses, as measured on an H200. In a multicast, the zeros beyond a group's end hold up both
 * blocks. Odd tiles fit the spread above by chance, and have fewer stages, but 192 columns let
 * ping-pong hide the stores of several outputs. */
static double penalty(const HopperShape *shape, const Tiling *tiling) {
    const double multicast_rows = 24, odd_tile = 1.05;
    bool multicasts = tiling->cluster_m * tiling->cluster_n > 1 && shape->group_axis != DIRK_AXIS_K;
    int area = tiling->tile_m * tiling->tile_n;
    bool is_odd = shape->loop == LOOP_PLAIN && area & (area - 1) && !(tiling->ping_pong && shape->outputs > 1);
    return (1 + multicasts * multicast_rows / (double)shape->mean_group) * (is_odd ? odd_tile : 1);
}

double estimated_group_time(const double *costs, const HopperShape *shape, const Tiling *tiling) {
    const size_t samples = COUNT_OF(spread);
    HopperShape sample = *shape;
    sample.mean_group = 0;
    double total = 0;
    for (size_t i = 0; i < samples; i++) {
        *ranged_extent(&sample) = size_at(shape, i);
        total += estimated_time(costs, &sample, tiling);
    }
    return total / (double)samples * penalty(shape, tiling);
}
