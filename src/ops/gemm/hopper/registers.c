/* registers.c: what the registers of a consumer's thread have room for in Hopper's GEMM. The allowances for addresses
 * and arithmetic are those with which ptxas does not spill. */
#include "ops/gemm/hopper/tiling.h"

/* What is left after the accumulators, and the addresses and arithmetic that every kernel has. */
static int spare_registers(const Tiling *tiling) {
    enum {
        OF_TWO_CONSUMERS = 232,
        OF_THREE_CONSUMERS = 144, /* they get 160, but ptxas needs each wgmma to fit the 128 that they start with */
        ALWAYS_NEEDED = 40
    };
    int registers = consumers_per_tile(tiling) == 3 ? OF_THREE_CONSUMERS : OF_TWO_CONSUMERS;
    return registers - ALWAYS_NEEDED - accumulator_registers(tiling);
}

/* What the main loop holds besides the accumulators. */
static int main_loop_registers(const HopperShape *shape, const Tiling *tiling) {
    int k_tile_result = wgmma_columns(shape, tiling) / 2; /* of one wgmma, before it is added to the accumulators */
    switch (shape->loop) {
    case LOOP_PROMOTING: return k_tile_result;
    case LOOP_TRANSPOSING: return (wgmmas_along_m(tiling) + 2) * tiling->tile_k / 2; /* and a share of a square of B */
    case LOOP_WIDENING: return wgmmas_along_m(tiling) * tiling->tile_k / 2;          /* A's fragments */
    case LOOP_DECODING: return 0; /* its fragments fit among what is always needed */
    case LOOP_SPLITTING:
    case LOOP_THREE_PRODUCT: return k_tile_result + 2 * tiling->tile_k; /* with A's high and low fragments */
    default: return 0;
    }
}

/* What the epilogue holds while the loads of so many subtiles are in flight. */
static int epilogue_registers(const HopperShape *shape, const Tiling *tiling, int subtiles) {
    enum { FOR_EACH_FURTHER_WGMMA = 24, FOR_A_LONG_EPILOGUE = 16 };
    if (!shape->epilogue_loads)
        return 0;
    int others = FOR_EACH_FURTHER_WGMMA * (wgmmas_along_m(tiling) - 1) + FOR_A_LONG_EPILOGUE * shape->has_long_epilogue;
    return subtiles * shape->epilogue_loads + others;
}

/* Each of the producer's threads holds the number of a picked row for each vector that it copies. */
static bool producer_fits(const HopperShape *shape, const Tiling *tiling) {
    enum { MOST_VECTORS = 8 };
    int rows = tiling->transposes ? tiling->tile_n : tiling->tile_m;
    return !shape->has_indexed_a ||
           rows * tiling->tile_k * shape->bytes[0] <= MOST_VECTORS * WARPGROUP_THREADS * VECTOR_BYTES;
}

bool fits_registers(const HopperShape *shape, const Tiling *tiling) {
    enum { WIDEST_OF_THREE_CONSUMERS = 192 }; /* ptxas refuses a wider wgmma among their 128 registers */
    if (!producer_fits(shape, tiling) ||
        (consumers_per_tile(tiling) == 3 && tiling->tile_n > WIDEST_OF_THREE_CONSUMERS))
        return false;
    /* The epilogue of the smallest tiles may spill, so that some tiling always fits. With SwiGLU and an n-major B, the
     * smallest tile has a whole line for each half. */
    bool has_two_lines = shape->is_gated && !shape->is_k_major[1] && tiling->tile_m == WGMMA_ROWS;
    bool may_spill = tiling->tile_n <= (has_two_lines ? 2 * MN_MAJOR_LINE : MN_MAJOR_LINE);
    int epilogue = may_spill ? 0 : epilogue_registers(shape, tiling, 1);
    return MAX(main_loop_registers(shape, tiling), epilogue) <= spare_registers(tiling);
}

bool loads_subtile_ahead(const HopperShape *shape, const Tiling *tiling) {
    return shape->epilogue_loads &&
           epilogue_registers(shape, tiling, 2) + main_loop_registers(shape, tiling) < spare_registers(tiling);
}

bool defers_store(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule) {
    enum { LIGHT_LOADS = 16 /* fit among what every kernel needs */, LEAST_FOR_A_HEAVY_EPILOGUE = 32 };
    bool has_next_tile = schedule->tiles > schedule->clusters;
    if (!shape->stores_by_tma || shape->outputs > 1 || tiling->ping_pong || !has_next_tile ||
        is_blackwell_loop(shape->loop))
        return false;
    int consumer_bytes = tiling->tile_m / consumers_per_tile(tiling) * output_columns(shape, tiling) * shape->d_bytes;
    int finished_tile = consumer_bytes / (WARPGROUP_THREADS * REGISTER_BYTES);
    bool is_heavy = shape->has_long_epilogue || shape->epilogue_loads > LIGHT_LOADS;
    int epilogue = is_heavy ? MAX(shape->epilogue_loads, LEAST_FOR_A_HEAVY_EPILOGUE) : 0;
    /* A weight gradient's producer takes registers from the consumers, so even light loads no longer fit for free. */
    if (shape->is_im2col[0] && shape->is_im2col[1])
        epilogue = MAX(epilogue, shape->epilogue_loads);
    if (shape->has_own_maps) /* each product's addresses and sizes take those registers */
        epilogue = MAX(epilogue, shape->epilogue_loads);
    return finished_tile + main_loop_registers(shape, tiling) + epilogue <= spare_registers(tiling);
}
