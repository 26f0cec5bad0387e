/* tiling.h: the tilings of Hopper's GEMM, and what follows from each. The cost model and the plan are both built on
 * these functions, so they agree.
 *
 * A `side` is 0 for the kernel's A and 1 for its B. If the tiling transposes, the kernel's A is the problem's B. A
 * subtile is the part of D that a consumer finishes and stores at a time: 64 rows, and up to 64 columns. */
#ifndef OPS_GEMM_HOPPER_TILING_H
#define OPS_GEMM_HOPPER_TILING_H
#include "ops/gemm/gemm.h"

enum {
    WARPGROUP_THREADS = 4 * WARP_THREADS,
    ACCUMULATOR_BYTES = 4,
    BARRIER_BYTES = 8,
    PING_PONG_BARRIER_BYTES = 2 * BARRIER_BYTES,
    MN_MAJOR_LINE = 64, /* elements in a line of an operand that is not k-major, which wgmma takes only in 16 bits */
    HALO = 8            /* pixels by which a convolution's sliding box is longer than its tile */
};

/* The kernel's main loops. */
typedef enum {
    LOOP_PLAIN,
    LOOP_PROMOTING,       /* FP8, in which each k-tile's result is added to f32 accumulators */
    LOOP_WIDENING,        /* 8-bit integers in A, which are converted to B's type in registers */
    LOOP_TRANSPOSING,     /* TF32 of which neither operand is k-major. The consumers transpose B in its stage */
    LOOP_THREE_PRODUCT,   /* 3xTF32 */
    LOOP_SPLITTING,       /* 3xTF32 in which the kernel works out B's low part, and transposes B if need be */
    LOOP_DECODING,        /* packed weights in A, which are decoded to B's type in registers */
    LOOP_NARROW_DECODING, /* which takes its place in the narrowest tiles */
    LOOP_MMA_SYNC,        /* for sm_120 */
    LOOP_TCGEN05,         /* for sm_100 */
    LOOP_COUNT
} MmaLoop;

static inline bool is_blackwell_loop(int loop) { return loop == LOOP_MMA_SYNC || loop == LOOP_TCGEN05; }

/* All of a problem that decides its tiling. It is hashed, so it has no padding, and its flags are ints. Unless it says
 * otherwise, a pair is for the problem's A and B. */
typedef struct {
    int64_t m, n, k, batches;
    int64_t partials_limit;       /* bytes of workspace for split-K and stream-K */
    int64_t distinct_matrices[2]; /* in the batch, which may share an operand among its products */
    int64_t mean_group; /* of the ranges that group_ends makes, or 0; their axis then has the size of a large one */
    int group_axis;     /* a dirk_axis */
    int is_grouped;     /* only the device knows how many tiles there are */
    int has_indexed_a;  /* which threads load */
    int outputs;        /* as output_count gives them */
    int has_own_maps;
    int has_own_k;       /* tiles differ in their number of k-tiles */
    int cluster_limit;   /* the most blocks in a cluster that splits k */
    int shared_limit;    /* bytes of shared memory that a block may use */
    int reserved_shared; /* bytes more that the driver takes for each block */
    int sm_count;
    int bandwidth, l2_bytes; /* as DeviceInfo has them */
    int loop;                /* an MmaLoop */

    int bytes[2]; /* of an element */
    int is_k_major[2];
    int straddles_lines[2]; /* the operand's rows do not start on cache lines */
    int is_view[2];         /* of a convolution's tensor */
    int is_im2col[2];
    int repeats[2];     /* how many more times each element recurs, as it does in a convolution's patches */
    int slides[2];      /* the taps of a convolution that share one box, or 0 */
    int scale_lines[2]; /* the lines that are sure to have one block scale: a power of two, or 0 without scales */
    int code_bits, entry_bytes, group_k; /* of packed weights, or 0 */
    int is_packed;
    int widest_narrow_tile; /* in tokens, of those that decode packed weights for mma.sync; 0 if none may */
    int is_sparse;
    int has_triangular_input;
    int may_transpose, must_transpose;

    int d_bytes, stores_by_tma;
    int is_d_row_major;
    int may_stage_source; /* TMA could load C, or else the residual, as it stores D */
    int unused;
    int is_triangle;       /* only a triangle of D is computed */
    int is_gated;          /* SwiGLU, which halves D's columns */
    int has_long_epilogue; /* GELU or a user's function, which need more registers */
    int operations;        /* that the activation takes for each element */
    int vectors[2];        /* how many the epilogue reads with an element for each row, and for each column */
    int matrices[2];       /* how many it reads that are row-major, and column-major */
    int matrix_bytes;      /* of one element of each of those matrices, added up */
    int epilogue_loads;    /* a thread's registers that all those fill for one subtile */
    int bytes_per_scale;   /* of A and of B, where Blackwell's block scales share their stages; else 0 */
} HopperShape;

_Static_assert(END_OF(HopperShape, bytes_per_scale) == sizeof(HopperShape), "a shape must not end in padding");

/* A or B as the kernel sees it: `extent` rows of k elements, of which a block takes `tile`. */
typedef struct {
    int64_t extent;
    int64_t tiles;    /* along the extent, rounded up to whole clusters */
    int64_t matrices; /* the distinct ones in the batch */
    int tile;
    int multicast; /* the blocks that one load serves */
    double bytes;  /* that are loaded for each element, with any metadata or low part */
    bool is_k_major, straddles_lines, is_im2col;
} TiledOperand;

/* What the kernel's scheduler is told. A tile here is that of a whole cluster. The first tiles are each computed whole
 * by one cluster, and the k-tiles of the others are split among the clusters. */
typedef struct {
    int64_t tiles;
    int64_t k_tiles;        /* of one tile */
    int64_t clusters;       /* that share the work */
    int64_t whole_tiles;    /* that do not go through the workspace */
    int64_t padded_k_tiles; /* of a split tile, rounded up so that every split has as many */
    /* A cluster's part of the split tiles. It is never more than one tile has, so it touches at most two tiles. */
    int64_t k_tiles_per_cluster;
    int64_t blocks;        /* in the grid */
    size_t partials_bytes; /* of workspace, for the partial results */
    int splits;            /* of every tile's k, with none left empty */
} Schedule;

/* The consumer warpgroups that share one tile. */
static inline int consumers_per_tile(const Tiling *tiling) {
    if (tiling->ping_pong)
        return 1;
    /* Four consumers would have too few registers, so in the tallest tile two take 128 rows each. */
    return tiling->tile_m == 4 * WGMMA_ROWS ? 2 : tiling->tile_m / WGMMA_ROWS;
}

/* The consumer warpgroups in a block. */
static inline int consumer_count(const Tiling *tiling) { return tiling->ping_pong ? 2 : consumers_per_tile(tiling); }

/* The wgmmas, one below the other, that cover a consumer's rows. */
static inline int wgmmas_along_m(const Tiling *tiling) {
    return tiling->tile_m / consumers_per_tile(tiling) / WGMMA_ROWS;
}

/* The registers in which a consumer's thread holds its accumulators. */
static inline int accumulator_registers(const Tiling *tiling) {
    return wgmmas_along_m(tiling) * tiling->tile_n / (WARPGROUP_THREADS / WGMMA_ROWS);
}

static inline bool is_scaled(const HopperShape *shape) { return shape->scale_lines[0] || shape->scale_lines[1]; }

/* The columns of D that one tile gives. */
static inline int output_columns(const HopperShape *shape, const Tiling *tiling) {
    return tiling->tile_n >> shape->is_gated;
}

static inline int output_tile_bytes(const HopperShape *shape, const Tiling *tiling) {
    return tiling->tile_m * output_columns(shape, tiling) * shape->d_bytes;
}

/* schedule.c: how the blocks share the tiles out, and in which order they read memory. */

/* The kernel's A or B under this tiling. */
TiledOperand tiled_operand(const HopperShape *shape, const Tiling *tiling, int side);

/* Counts the tiles, and shares them out among the clusters. */
Schedule schedule_of(const HopperShape *shape, const Tiling *tiling);

/* In the second kernel of split-K and stream-K, the warps that share the partial results of the same elements. */
int reducing_warps(const Schedule *schedule);

/* Whether consecutive clusters take tiles along n, and so share A, rather than along m. */
bool rasterises_along_n(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule);

/* Tiles are taken band by band, so that a wave's operands fit in L2. This is a band's height in clusters or, if the
 * order is along n, its width negated. */
int band_of(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule);

/* Whether an operand is the larger one, and each of its lines is needed by only one k-tile of one cluster. */
bool is_read_once(const HopperShape *shape, const Tiling *tiling, int side);

/* Whether A's first stages are prefetched into L2 while the stream's previous kernel is still running. */
bool prefetches_a(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule);

/* Whether what the threads will load for the epilogue is prefetched into L2 as a tile begins. */
bool prefetches_sources(const HopperShape *shape, const Tiling *tiling);

/* registers.c: what a consumer's registers have room for. */

/* Whether the accumulators fit beside what the main loop and the epilogue need. */
bool fits_registers(const HopperShape *shape, const Tiling *tiling);

/* Whether the epilogue starts the next subtile's loads before it finishes this one. */
bool loads_subtile_ahead(const HopperShape *shape, const Tiling *tiling);

/* Whether a finished tile waits in registers, to be stored during the next tile's main loop. */
bool defers_store(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule);

/* stages.c: what shared memory has room for. */

/* The columns of a subtile. */
int subtile_columns(const HopperShape *shape, const Tiling *tiling);

/* The subtiles of C or the residual that each consumer's ring holds; 0 if its threads load them. */
int source_stages(const HopperShape *shape, const Tiling *tiling);

/* In a cluster that splits k, the most subtiles that one consumer adds up and writes. */
int exchange_rounds(const HopperShape *shape, const Tiling *tiling);

/* Whether a block takes only half of its SM's shared memory, so that the stream's next kernel can start beside it. */
bool takes_half_of_sm(const HopperShape *shape, const Tiling *tiling);

/* The shared memory that the stages take, with the buffers through which D is stored or a cluster's inboxes. */
int buffer_bytes(int stages, int storing_consumers, const HopperShape *shape, const Tiling *tiling);

/* The stages that fit in so many bytes, beside the buffers through which so many consumers store D. */
int stages_in(int shared_bytes, int storing_consumers, const HopperShape *shape, const Tiling *tiling);

/* The stages that the library gives this tiling. */
int stage_count(const HopperShape *shape, const Tiling *tiling);

/* The stages that are left if a whole tile of D is buffered for its store, or 0 if that does not pay. */
int stages_beside_whole_tile(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule);

/* scaling.c: what block scales change. */

enum { SCALE_DEPTH = 128 /* of k, for which a stage holds one scale */, LONGEST_RUN_OF_LINES = 128 };

/* Whether the kernel can load and apply the product's block scales, if it has any. */
bool hopper_takes_scales(const Gemm *gemm);

/* A shape's scale_lines, for the problem's A (side 0) or B. */
int lines_per_scale(const Gemm *gemm, int side);

/* The lines of the kernel's A or B that each scale in a stage serves, or 0. */
int staged_lines_per_scale(const HopperShape *shape, const Tiling *tiling, int side);

/* The scales of one stage. */
int staged_scales_bytes(const HopperShape *shape, const Tiling *tiling);

/* The n of one wgmma, which divides the tile's. */
int wgmma_columns(const HopperShape *shape, const Tiling *tiling);

/* packed.c: what packed weights change. */

/* Whether the kernel can load the product's packed weights, if it has any. */
bool hopper_takes_packing(const Gemm *gemm);

/* Completes the shape of a product that has them. */
void describe_packing(const Gemm *gemm, HopperShape *shape);

/* The depth that suits a tile of this height and width. */
int packed_tile_k(const HopperShape *shape, const Tiling *tiling);

/* A TiledOperand's bytes. */
double packed_bytes(const HopperShape *shape, const Tiling *tiling, int side);

/* Whether the tile multiplies them by mma.sync. */
static inline bool is_narrow_packed(const HopperShape *shape, const Tiling *tiling) {
    return output_columns(shape, tiling) <= shape->widest_narrow_tile;
}

/* The most stages that are of use. */
int most_packed_stages(const HopperShape *shape, const Tiling *tiling);

/* In microseconds. */
double estimated_packed_time(const HopperShape *shape, const Tiling *tiling);

/* candidates.c. Visits every tiling that is worth an estimate. This is a Family's each_tiling, for a HopperShape. */
void hopper_each_tiling(const void *shape, TilingVisit *visit, void *context);

/* cost.c. Estimates the time in microseconds. This is a Family's cost, for a HopperShape. */
double hopper_cost(const void *shape, const Tiling *tiling);

/* The same estimate with other coefficients, for fitting them. */
double estimated_time(const double *costs, const HopperShape *shape, const Tiling *tiling);

/* groups.c. The same for a shape that has a mean_group. */
double estimated_group_time(const double *costs, const HopperShape *shape, const Tiling *tiling);
#endif
