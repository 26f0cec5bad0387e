/* tilings.c: the tilings of Blackwell's GEMMs, and a rough order among them. Nothing here has been measured: the rates
 * follow from the cards' published peaks. A tuning file can correct the choice. */
#include "ops/gemm/blackwell/blackwell.h"

enum {
    NARROWEST_TILE = 16,
    WIDEST_TILE = 256,
    MOST_ACCUMULATORS = 128, /* registers of a thread, which leaves room for two sets of mma.sync's fragments */
    FEWEST_STAGES = 2,
    ENOUGH_STAGES = 4,
    FEWEST_K_TILES_IN_A_SPLIT = 4,
    LONGEST_SPLIT_K = 1 << 24 /* so that 32 bits can count the k-tiles of all the split tiles */
};

#define REQUIRE(condition, ...) FAIL_UNLESS(condition, DIRK_UNSUPPORTED, __VA_ARGS__)

static bool covers_whole_scale_tiles(const HopperShape *shape, const Tiling *tiling) {
    return !shape->bytes_per_scale ||
           (tiling->tile_m % SCALE_TILE_LINES == 0 && tiling->tile_n % SCALE_TILE_LINES == 0 &&
            tiling->tile_k % (SCALE_TILE_DEPTH * shape->bytes_per_scale) == 0);
}

dirk_status blackwell_check_tiling(const HopperShape *shape, const Tiling *tiling) {
    REQUIRE(tiling->cluster_m * tiling->cluster_n == 1 && !tiling->cluster_k,
            "Blackwell's kernels have no clusters, so the cluster must be 1x1x1");
    REQUIRE(shape->loop != LOOP_TCGEN05 || (tiling->tile_m == TCGEN05_ROWS && !tiling->ping_pong),
            "with tcgen05 the tile's m must be %d, and the schedule cooperative", TCGEN05_ROWS);
    REQUIRE(covers_whole_scale_tiles(shape, tiling),
            "with block scales, the tile must be a multiple of %d x %d, and of %d blocks along k", SCALE_TILE_LINES,
            SCALE_TILE_LINES, SCALE_TILE_DEPTH);
    return DIRK_OK;
}

/* The smallest tile that block scales allow may spill in its epilogue, so that some tiling always fits. */
static bool fits(const HopperShape *shape, const Tiling *tiling) {
    bool may_spill = shape->bytes_per_scale && tiling->tile_m == SCALE_TILE_LINES && tiling->tile_n == SCALE_TILE_LINES;
    if (accumulator_registers(tiling) > MOST_ACCUMULATORS || !(may_spill || fits_registers(shape, tiling)))
        return false;
    return covers_whole_scale_tiles(shape, tiling) && stage_count(shape, tiling) >= FEWEST_STAGES;
}

/* The tiling as it is, and with k split so that the tiles fill the SMs. */
static void offer(const HopperShape *shape, Tiling tiling, TilingVisit *visit, void *context) {
    Tiling shallow = tiling; /* for sm_120, which has little shared memory */
    shallow.tile_k /= 2;
    if (stage_count(shape, &tiling) < ENOUGH_STAGES && covers_whole_scale_tiles(shape, &shallow))
        tiling = shallow;
    if (!fits(shape, &tiling))
        return;
    visit(context, &tiling);

    const Schedule unsplit = schedule_of(shape, &tiling);
    tiling.splits = (int)MIN(unsplit.clusters / unsplit.tiles, unsplit.k_tiles / FEWEST_K_TILES_IN_A_SPLIT);
    if (tiling.splits < 2 || shape->k >= LONGEST_SPLIT_K)
        return;
    const Schedule split = schedule_of(shape, &tiling);
    tiling.splits = split.splits;
    if (split.partials_bytes <= (size_t)shape->partials_limit)
        visit(context, &tiling);
}

void blackwell_each_tiling(const void *given, TilingVisit *visit, void *context) {
    const HopperShape *shape = given;
    bool is_tcgen05 = shape->loop == LOOP_TCGEN05;
    int shortest = is_tcgen05 ? TCGEN05_ROWS : WGMMA_ROWS;
    int tallest = is_tcgen05 ? TCGEN05_ROWS : 4 * WGMMA_ROWS;
    for (int transposes = 0; transposes <= shape->may_transpose; transposes++) {
        /* An n-major tile, and with SwiGLU each half of it, needs whole rows of its swizzle. */
        int narrowest = (shape->is_k_major[!transposes] ? NARROWEST_TILE : MN_MAJOR_LINE) << shape->is_gated;
        for (int height = shortest; height <= tallest; height *= 2)
            for (int width = narrowest; width <= WIDEST_TILE; width *= 2) {
                const Tiling tiling = {.tile_m = height,
                                       .tile_n = width,
                                       .tile_k = LINE_BYTES / shape->bytes[0],
                                       .cluster_m = 1,
                                       .cluster_n = 1,
                                       .splits = 1,
                                       .transposes = transposes};
                offer(shape, tiling, visit, context);
            }
    }
}

/* In an SM's cycles. */
double blackwell_cost(const void *given, const Tiling *tiling) {
    enum {
        TCGEN05_RATE = 8192, /* products of one byte along k, in a cycle */
        MMA_SYNC_RATE = 1024,
        MEMORY_RATE = 32, /* bytes in a cycle, between an SM and L2 */
        K_TILE_CYCLES = 32,
        LAUNCH_CYCLES = 4000 /* of the kernel that adds up partial results */
    };
    const HopperShape *shape = given;
    const Schedule schedule = schedule_of(shape, tiling);
    double area = tiling->tile_m * tiling->tile_n, depth = tiling->tile_k * shape->bytes[0];
    double multiplying = area * depth / (shape->loop == LOOP_TCGEN05 ? TCGEN05_RATE : MMA_SYNC_RATE);
    double loading = (tiling->tile_m + tiling->tile_n) * depth / MEMORY_RATE;
    double main_loop = (double)schedule.k_tiles_per_cluster * (MAX(multiplying, loading) + K_TILE_CYCLES);
    if (schedule.partials_bytes)
        return main_loop + 2 * area * ACCUMULATOR_BYTES / MEMORY_RATE + LAUNCH_CYCLES;
    return (double)ceil_div(schedule.tiles, schedule.clusters) * (main_loop + area * shape->d_bytes / MEMORY_RATE);
}
