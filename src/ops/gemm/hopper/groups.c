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

/* The penalties are what the dense model misses, as measured on an H200.
 *
 * In a multicast, the zeros beyond a group's end hold up both blocks. */
static double multicast_penalty(const HopperShape *shape, const Tiling *tiling) {
    const double rows = 24;
    bool multicasts = tiling->cluster_m * tiling->cluster_n > 1 && shape->group_axis != DIRK_AXIS_K;
    return 1 + multicasts * rows / (double)shape->mean_group;
}

/* From 1 to 0, as the groups get many tiles each. It is for products with a light epilogue and no gathering. */
static double few_tiles(const HopperShape *shape) {
    const double most_lines = 400;
    if (shape->group_axis == DIRK_AXIS_K || shape->is_gated || shape->outputs > 1 || shape->has_indexed_a)
        return 0;
    double share = MIN(most_lines / (double)shape->mean_group, 1);
    return share * share;
}

/* Odd tiles fit the spread above by chance, and have fewer stages, but 192 columns let ping-pong hide the stores of
 * several outputs. Where groups have few tiles, those that span over 64 of their lines often spill into one more wave.
 * They still win if the other operand is not k-major and ends within a tile, whose zeros they load less often. */
static double tile_penalty(const HopperShape *shape, const Tiling *tiling) {
    const double odd = 0.05, odd_among_few = 0.1, long_among_few = 0.09;
    const int widest = 256;
    bool cuts_b = shape->group_axis == DIRK_AXIS_N;
    int area = tiling->tile_m * tiling->tile_n;
    int lines = cuts_b != tiling->transposes ? tiling->tile_n : tiling->tile_m;
    bool is_odd = area & (area - 1) && !(tiling->ping_pong && shape->outputs > 1);
    bool has_slow_edge = !shape->is_k_major[!cuts_b] && (cuts_b ? shape->m : shape->n) % widest;
    bool is_long = lines > WGMMA_ROWS && !has_slow_edge;
    return (1 + is_odd * (odd + odd_among_few * few_tiles(shape))) * (1 + is_long * long_among_few * few_tiles(shape));
}

/* With ranges of k in 8 bits, each tile stops to clear its edges, so the largest tiles lose least. */
static double edges_penalty(const Tiling *tiling) {
    const double largest_area = 128 * 256, for_twice_the_tiles = 0.25;
    return 1 + for_twice_the_tiles * (largest_area / (tiling->tile_m * tiling->tile_n) - 1);
}

static double penalty(const HopperShape *shape, const Tiling *tiling) {
    if (shape->group_axis == DIRK_AXIS_K && shape->bytes[0] == 1 && shape->bytes[1] == 1)
        return edges_penalty(tiling);
    return multicast_penalty(shape, tiling) * (shape->loop == LOOP_PLAIN ? tile_penalty(shape, tiling) : 1);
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
