/* stages.c: what a block's shared memory has room for in Hopper's GEMM. It holds the stages, and either the buffers
 * through which D is stored, or the inboxes of a cluster that splits k. */
#include "ops/gemm/hopper/tiling.h"

enum {
    MOST_STAGES = 16,
    WIDEST_SUBTILE = 64,    /* columns */
    EXCHANGED_COLUMNS = 16, /* of the subtiles that the blocks of a cluster send to each other */
    BUFFERS_PER_CONSUMER = 2
};

/* A row of a subtile is at most one line. */
int subtile_columns(const HopperShape *shape, const Tiling *tiling) {
    int dividing = (int)gcd((uint64_t)output_columns(shape, tiling), WIDEST_SUBTILE);
    /* Four stages of the largest tiles leave room for their scales only beside smaller buffers. */
    bool is_crowded = tiling->tile_m + tiling->tile_n >= 384 && staged_scales_bytes(shape, tiling) > 512 + 128;
    return MIN(dividing, (LINE_BYTES >> is_crowded) / shape->d_bytes);
}

static int exchanged_columns(const HopperShape *shape, const Tiling *tiling) {
    return MIN(output_columns(shape, tiling), EXCHANGED_COLUMNS);
}

int exchange_rounds(const HopperShape *shape, const Tiling *tiling) {
    int subtiles = wgmmas_along_m(tiling) * output_columns(shape, tiling) / exchanged_columns(shape, tiling);
    return (int)ceil_div(subtiles, tiling->cluster_k);
}

/* Where one consumer receives accumulators from all the blocks along k. */
static int inbox_bytes(const HopperShape *shape, const Tiling *tiling) {
    int subtile_bytes = (WGMMA_ROWS * exchanged_columns(shape, tiling) * ACCUMULATOR_BYTES) << shape->is_gated;
    return exchange_rounds(shape, tiling) * tiling->cluster_k * subtile_bytes + BARRIER_BYTES;
}

/* Taps that slide share one box, which has a halo of further pixels. */
static double operand_stage_bytes(const HopperShape *shape, const Tiling *tiling, int side) {
    const TiledOperand x = tiled_operand(shape, tiling, side);
    int taps = shape->slides[side ^ tiling->transposes];
    int rows = x.tile, k = tiling->tile_k;
    if (taps && x.is_k_major) { /* the rows are pixels */
        rows += HALO;
        k /= taps;
    } else if (taps) { /* the pixels run along k */
        rows /= taps;
        k += HALO;
    }
    return rows * k * x.bytes;
}

static int operands_bytes(const HopperShape *shape, const Tiling *tiling) {
    return (int)(operand_stage_bytes(shape, tiling, 0) + operand_stage_bytes(shape, tiling, 1)) +
           staged_scales_bytes(shape, tiling);
}

static int subtile_bytes(const HopperShape *shape, const Tiling *tiling) {
    return WGMMA_ROWS * subtile_columns(shape, tiling) * shape->d_bytes;
}

/* The rings hold up to two tiles, with what the main loop can spare. The longer that is, the more stages it needs, and
 * the less the epilogue matters. */
int source_stages(const HopperShape *shape, const Tiling *tiling) {
    enum { MOST_BYTES = 32 << 10 /* of a ring */, MOST = 8, SLACK = 1024 /* for all the mbarriers */ };
    if (!shape->may_stage_source || tiling->splits > 1 || tiling->stream_k || tiling->cluster_k)
        return 0;
    int64_t k_tiles = ceil_div(shape->k, tiling->tile_k);
    int kept_stages = k_tiles <= 4 ? 3 : k_tiles <= 32 ? 4 : 5;
    int bytes = subtile_bytes(shape, tiling);
    int subtiles = wgmmas_along_m(tiling) * output_columns(shape, tiling) / subtile_columns(shape, tiling);
    int spare = shape->shared_limit - SLACK - kept_stages * operands_bytes(shape, tiling);
    int fitting = spare / consumer_count(tiling) / bytes - BUFFERS_PER_CONSUMER;
    int stages = MIN(MIN(fitting, MOST), MIN(2 * subtiles, MOST_BYTES / bytes));
    return stages >= 2 ? stages : 0;
}

/* What a block needs besides its stages. */
static int output_bytes(int storing_consumers, const HopperShape *shape, const Tiling *tiling) {
    if (tiling->cluster_k)
        return consumers_per_tile(tiling) * inbox_bytes(shape, tiling);
    int bytes = subtile_bytes(shape, tiling);
    int ring = source_stages(shape, tiling) * (bytes + 2 * BARRIER_BYTES);
    return storing_consumers * (BUFFERS_PER_CONSUMER * bytes + ring);
}

int buffer_bytes(int stages, int storing_consumers, const HopperShape *shape, const Tiling *tiling) {
    return stages * operands_bytes(shape, tiling) + output_bytes(storing_consumers, shape, tiling);
}

int stages_in(int shared_bytes, int storing_consumers, const HopperShape *shape, const Tiling *tiling) {
    int stage_bytes = operands_bytes(shape, tiling) + 2 * BARRIER_BYTES; /* one says it is full, and one empty */
    if (shape->loop == LOOP_SPLITTING) { /* it has B's low part too, and its own mbarriers, padded to the swizzle */
        stage_bytes += (int)operand_stage_bytes(shape, tiling, 1);
        shared_bytes -= 8 * LINE_BYTES;
    }
    int most = shape->is_packed ? MIN(most_packed_stages(shape, tiling), MOST_STAGES) : MOST_STAGES;
    return MIN((shared_bytes - output_bytes(storing_consumers, shape, tiling)) / stage_bytes, most);
}

/* This is for the smallest tile, when it streams A on between a half and four fifths of the SMs. With fewer blocks the
 * next kernel has SMs of its own, and with more it gains nothing. */
bool takes_half_of_sm(const HopperShape *shape, const Tiling *tiling) {
    bool is_smallest = tiling->tile_m <= WGMMA_ROWS && tiling->tile_n <= 16;
    if (!is_smallest || shape->is_sparse || shape->is_packed || !is_read_once(shape, tiling, 0))
        return false;
    int64_t blocks = schedule_of(shape, tiling).blocks;
    return 2 * blocks > shape->sm_count && 5 * blocks <= 4 * (int64_t)shape->sm_count;
}

int stage_count(const HopperShape *shape, const Tiling *tiling) {
    int bytes = shape->shared_limit;
    if (takes_half_of_sm(shape, tiling)) /* the driver takes its part for the second block too */
        bytes = (bytes - shape->reserved_shared) / 2;
    bool stores = tiling->splits <= 1; /* split-K's partial results go straight from registers to the workspace */
    return stages_in(bytes, stores ? consumer_count(tiling) : 0, shape, tiling);
}

/* Block scales leave no registers in which to defer a large tile's store. With a buffer for each of its subtiles, the
 * consumers at least never wait for TMA. That is worth a stage unless the main loop is long, or so short that the
 * stages would have held all of it. */
int stages_beside_whole_tile(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule) {
    enum { FEWEST_STAGES = 3, MOST_K_TILES = 64 };
    if (!is_scaled(shape) || !shape->stores_by_tma || shape->outputs > 1 || tiling->ping_pong || tiling->cluster_k ||
        schedule->whole_tiles <= schedule->clusters || defers_store(shape, tiling, schedule))
        return 0;
    int room = shape->shared_limit - PING_PONG_BARRIER_BYTES;
    int usual = stages_in(room, consumer_count(tiling), shape, tiling);
    int stages = MIN(stages_in(room - output_tile_bytes(shape, tiling), 0, shape, tiling), usual);
    bool is_worth_a_stage = schedule->k_tiles > usual && schedule->k_tiles <= MOST_K_TILES;
    return stages >= FEWEST_STAGES && (stages == usual || is_worth_a_stage) ? stages : 0;
}
