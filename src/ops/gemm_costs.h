/* gemm_costs.h: the coefficients of the cost model in gemm_cost.c. bench/tilings.py fits them, and rewrites their
 * values here. */
#ifndef OPS_GEMM_COSTS_H
#define OPS_GEMM_COSTS_H

/* clang-format off */
#define COSTS(X) \
    X(MMA, 1.72e-05) \
    X(MMA_ALONE, 0.000229) \
    X(MMA_THREE_CONSUMERS, 0.0388) \
    X(STEP, 0.0462) \
    X(STEP_LINE, 0.0379) \
    X(SPARSE, 0.65) \
    X(TMA_MULTICAST_LINE, 0.00016) \
    X(L2_A, 1.43) \
    X(CLUSTER_LATENCY, 0.739) \
    X(KEPT, 0.0954) \
    X(SHARED_READ, 0.000267) \
    X(TMA_LINE, 5.01e-06) \
    X(TMA_ZERO_LINE, 0.00325) \
    X(EDGE_BLOCK, 0.136) \
    X(ZERO_K, 0.513) \
    X(SHARED_PORT_LINE, 0.000763) \
    X(READER, 0.0615) \
    X(SPLIT_LINES, 0.289) \
    X(NARROW_BOX, 1.27) \
    X(L2_LINE, 6.02e-06) \
    X(LATENCY, 0.21) \
    X(PROMOTING_WAIT, 0.0674) \
    X(PROMOTING_SUM, 0.000541) \
    X(WIDENING_WAIT, 0.00424) \
    X(WIDENING_K, 0.00185) \
    X(THREE_PRODUCT_WAIT, 0.211) \
    X(STORE_BYTE, 1.81e-05) \
    X(STORE_PIECE, 0.0691) \
    X(DIRECT_STORE, 2) \
    X(EPILOGUE_OPERATION, 7.96e-06) \
    X(EPILOGUE_ALONE, 0.188) \
    X(EPILOGUE_ROW_VECTOR, 0.0137) \
    X(EPILOGUE_COLUMN_VECTOR, 0.252) \
    X(EPILOGUE_MATRIX, 0.437) \
    X(EPILOGUE_CROSSWISE, 0.481) \
    X(EPILOGUE_AHEAD, 0.764) \
    X(EPILOGUE_READ_BYTE, 6.46e-07) \
    X(HELD_SHARE, 0.593) \
    X(TILE, 0.0655) \
    X(PING_PONG_TURN, 0.00058) \
    X(READ_BYTE, 3.29e-07) \
    X(REREAD, 0.0262) \
    X(SHORT_RUN, 0.0202) \
    X(WRITE_BYTE, 3.81e-07) \
    X(MMA_ENERGY, 9.7e-08) \
    X(SHARED_ENERGY, 2.4e-06) \
    X(L2_ENERGY, 6e-07) \
    X(THROTTLING_ONSET, 4.88) \
    X(LAUNCH, 1.54) \
    X(LAUNCH_CLUSTER, 0.0368) \
    X(LAUNCH_STAGE_LINE, 0.000282) \
    X(PARTIAL_WRITE, 1.1e-05) \
    X(SUM, 1.31) \
    X(SUM_SLOT, 0.105) \
    X(SUM_BYTE, 3.27e-07) \
    X(STREAM_STEP, 0.161)
/* clang-format on */

#define AS_COST(name, value) COST_##name,
enum { COSTS(AS_COST) COST_COUNT };
extern const double fitted_costs[COST_COUNT];
#endif
