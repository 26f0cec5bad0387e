/* costs.h: the coefficients of the cost model in cost.c. bench/tilings.py fits them to times that it measures, and
 * rewrites their values here. Most are from an H100 SXM, and those of sources and of splitting k from an H200.
 *
 * The units: "us" is microseconds, and a line is 128 bytes. A "ratio" multiplies a quantity, and an "extra" adds that
 * fraction of it. Units that work side by side are fitted together, so a value need not match the hardware's own. */
#ifndef OPS_GEMM_HOPPER_COSTS_H
#define OPS_GEMM_HOPPER_COSTS_H

/* clang-format off */
#define COSTS(X) \
    /* Multiplying one k-tile. Its depth is in lines along k. */ \
    X(MMA, 1.83e-05)                 /* us for each element of the tile and each line of depth */ \
    X(MMA_THREE_CONSUMERS, 0.0303)   /* extra MMA time if three consumers share the tile */ \
    X(SPARSE, 0.65)                  /* ratio of a sparse MMA's time to that of a dense one of the same depth */ \
    X(K_TILE, 0.0657)                /* us for the main loop's barriers and other fixed work */ \
    X(K_TILE_DEPTH, 0.0193)          /* us more for each line of depth */ \
    X(SHARED_READ, 0.000163)         /* us for each line that wgmma reads from shared memory */ \
    \
    /* A main loop that waits for its wgmmas, for each k-tile and each 64 rows of the tile. */ \
    X(PROMOTING_WAIT, 0.0597)        /* us in the promoting loop of FP8, and in a sparse loop */ \
    X(THREE_PRODUCT_WAIT, 0.211)     /* us in the loop of 3xTF32 */ \
    X(PROMOTING_COLUMN, 0.000383)    /* us for each column of the tile that FP8 or 3xTF32 adds to f32 accumulators */ \
    X(WIDENING_WAIT, 0.00123)        /* us in the loop that widens an 8-bit A */ \
    X(TF32_WAIT, 0.13)               /* us there if A is TF32; this and the next four are set by hand */ \
    X(SPLITTING_WAIT, 0.33)          /* us in the loop of 3xTF32 that splits B itself */ \
    X(SPLITTING_TRANSPOSED, 1.12)    /* ratio: how much longer that takes if it also transposes B */ \
    X(TRANSPOSING_WAIT, 0.22)        /* us in the loop that transposes B, for all the rows together */ \
    X(TRANSPOSING_MMA, 1.45)         /* ratio: how much longer the MMAs take there */ \
    X(WIDENING_K, 0.00148)           /* us more for an 8-bit A, for each element along k */ \
    \
    /* Block scales, for each 128 of k. These were fitted by themselves, on an H200. */ \
    X(SCALING, 0.05)                 /* us for which the tensor cores idle */ \
    X(SCALING_MULTICAST, 0.02)       /* us more with multicast, in a single wave of large tiles */ \
    X(SCALING_WAIT, 0.02)            /* us in place of PROMOTING_WAIT */ \
    X(SCALING_COLUMN, 0.0006)        /* us of idling for each column with a scale of its own, and each 64 rows */ \
    \
    /* Loading one k-tile by TMA. */ \
    X(TMA_LINE, 2.05e-05)            /* us for each line that the block requests */ \
    X(SHARED_PORT_LINE, 0.000774)    /* us more for each, if over half of the SMs are busy and so share ports */ \
    X(STRADDLING_ROWS, 0.575)        /* extra requests if the operand's rows do not start on cache lines */ \
    X(NARROW_BOX, 0.496)             /* extra requests if it is not k-major, and 64 does not divide its tile */ \
    X(IM2COL_LINE, 0.0028)           /* us for each line that im2col gathers, if the channels run along k */ \
    X(IM2COL_LINE_OF_K, 0.0015)      /* likewise if the pixels do, as in a weight gradient */ \
    X(TMA_ZERO_LINE, 0.00287)        /* us for each line beyond the matrix, which TMA fills with zeros */ \
    X(EDGE_BLOCK, 0.126)             /* ratio: how far the edge block's surplus of zeros delays a single wave */ \
    X(ZERO_K, 0.0422)                /* ratio of the cost of zeros beyond k to that of zeros beyond m or n */ \
    X(ZERO_MULTICAST, 0.788)         /* extra cost of zeros in a multicast load */ \
    X(L2_LINE, 4.16e-06)             /* us for each line that a block takes from L2, times the busy SMs */ \
    X(L2_UNSHARED, 2.47)             /* ratio for the operand that neighbouring clusters do not share */ \
    X(L2_CLUSTER_K, 0.403)           /* extra L2 time if a cluster splits k */ \
    X(LATENCY, 0.991)                /* us from a load's issue to its arrival, which the stages divide among them */ \
    X(MULTICAST_LATENCY, 0.162)      /* us more with multicast */ \
    \
    /* One tile's epilogue. A loading time is for each subtile, and each vector or matrix that is read. */ \
    X(EPILOGUE_ROW_VECTOR, 0.000584) /* us to load a vector with an element for each of the kernel's rows */ \
    X(EPILOGUE_COLUMN_VECTOR, 0.338) /* us to load one with an element for each column */ \
    X(EPILOGUE_MATRIX, 0.63)         /* us to load C or the residual */ \
    X(EPILOGUE_CROSSWISE, 0.565)     /* us more if that is column-major, as the kernel sees it */ \
    X(EPILOGUE_STAGED, 0.11)         /* us in place of those two, to take it from its ring */ \
    X(EPILOGUE_NARROW, 0.497)        /* ratio of the times of a matrix, if the subtile has no columns to speak of */ \
    X(EPILOGUE_AHEAD, 0.728)         /* ratio of those times if the loads start a subtile ahead */ \
    X(EPILOGUE_OPERATION, 7.83e-06)  /* us for each operation of the activation, on each element */ \
    X(EPILOGUE_ALONE, 0.835)         /* extra time for those operations if one consumer has the whole tile */ \
    \
    /* Storing one tile, and going on to the next. */ \
    X(STORE_BYTE, 1.66e-05)          /* us for each byte */ \
    X(STORE_SUBTILE, 0.0568)         /* us for each of a consumer's subtiles */ \
    X(STORE_BY_THREADS, 2)           /* ratio of those times if D does not suit TMA */ \
    X(DEFERRED_STORE, 0.452)         /* ratio: the part of a deferred store that the next main loop does not hide */ \
    X(SCALED_DEFERRED_STORE, 0.9)    /* likewise with block scales, whose promotions it holds up */ \
    X(WHOLE_TILE_STORE, 0.8)         /* ratio of the store's time if the whole tile is buffered */ \
    X(TILE, 0.18)                    /* us to start a tile */ \
    \
    /* DRAM, over the whole problem. The times are those at an H100 SXM's bandwidth. */ \
    X(READ_BYTE, 3.07e-07)           /* us for each byte of A and B */ \
    X(READERS, 0.12)                 /* extra reads for each doubling of the clusters that read the operand */ \
    X(KEPT, 0.028)                   /* extra reads of an operand that L2 keeps, rather than evicts first */ \
    X(REREAD, 0.0263)                /* extra reads of it, times the fraction of its loads that are repeats */ \
    X(L2_SHARE, 0.5)                 /* ratio: the part of L2 in which an operand lasts from one band to the next */ \
    X(SHORT_RUN, 0.0275)             /* extra reads, divided by the lines in one contiguous run of a load */ \
    X(WRITE_BYTE, 3.62e-07)          /* us for each byte of D */ \
    X(EPILOGUE_READ_BYTE, 5.62e-07)  /* us for each byte of C and the residual */ \
    X(FEW_BLOCKS, 0.0338)            /* extra DRAM time, times the ratio of SMs to blocks */ \
    \
    /* L2, over the whole problem. This was set by hand, on an H200. */ \
    X(HOT_ROW, 0.000667)             /* us for each request for a short row, if one slice of L2 has them all */ \
    \
    /* The power limit, over the whole problem. Energy is given as the time that the GPU needs to spend it. */ \
    X(MMA_ENERGY, 9.7e-08)           /* us for each element of D and each line along k */ \
    X(SHARED_ENERGY, 2.4e-06)        /* us for each line that wgmma reads from shared memory */ \
    X(L2_ENERGY, 6e-07)              /* us for each line that is taken from L2 */ \
    X(THROTTLING_ONSET, 4.88)        /* us of MMA energy at which the limit has half of its full effect */ \
    \
    /* The start and the end of the kernel. */ \
    X(LAUNCH, 1.36)                  /* us */ \
    X(LAUNCH_MULTICAST, 0.0325)      /* us more with multicast */ \
    X(FIRST_STAGE_LINE, 0.000561)    /* us for each line of the first k-tile */ \
    X(PIPELINE_FILL, 0.147)          /* extra time for each of the k-tiles that first fill the stages */ \
    X(LAST_TILE, 0.547)              /* ratio: the part of the last tile's epilogue and store that nothing hides */ \
    X(PING_PONG_LAST_TILE, 0.275)    /* likewise with ping-pong */ \
    \
    /* Split-K and stream-K through the workspace, whose partial results a second kernel reduces. */ \
    X(STREAM_K, 0.254)               /* extra time for each k-tile that stream-K shares out */ \
    X(PARTIAL_WRITE, 9.27e-06)       /* us for each byte of a partial tile that a block writes */ \
    X(REDUCTION, 1.43)               /* us to run the second kernel */ \
    X(REDUCTION_PARTIAL, 0.075)      /* us for each partial result that one of its warps adds in turn */ \
    X(REDUCTION_WARP, 0.0663)        /* us for each further warp that shares those additions */ \
    X(REDUCTION_BYTE, 2.14e-07)      /* us for each byte of all the partial results */ \
    \
    /* Split-K within a cluster, whose blocks exchange their accumulators through shared memory. */ \
    X(EXCHANGE, 0.472)               /* us */ \
    X(EXCHANGE_BLOCK, 0.0963)        /* us for each block along k */ \
    X(EXCHANGE_BYTE, 2.65e-05)       /* us for each byte that a block sends */ \
    X(EXCHANGE_ROUND, 0.11)          /* us for each subtile that a consumer adds up and writes */ \
    X(EXCHANGE_EPILOGUE, 0.275)      /* ratio of a block's share of the epilogue to its usual time */
/* clang-format on */

#define AS_COST(name, value) COST_##name,
enum { COSTS(AS_COST) COST_COUNT };

extern const double fitted_costs[COST_COUNT];
#endif
