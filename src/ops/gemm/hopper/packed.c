/* packed.c: what packed weights change in Hopper's GEMM, and the estimate of their time. They are always the kernel's
 * A. With SwiGLU, a tile takes its rows from both halves of the weights, and is twice as wide as its activations. */
#include "ops/gemm/hopper/tiling.h"
#include "ops/packed/product.h"
#include <math.h>

enum { WIDEST_NARROW_TILE = 16 };

bool hopper_takes_packing(const Gemm *gemm) {
    return !gemm->b.packing || (!is_reordered(&gemm->b) && !(is_gated(gemm) && gemm->n / 2 % STRIP_ROWS));
}

static bool can_scale_sums(Encoding encoding) {
    return encoding == ENCODING_INT4 || encoding == ENCODING_INT4_ZEROS || encoding == ENCODING_INT6 ||
           encoding == ENCODING_INT8;
}

void describe_packing(const Gemm *gemm, HopperShape *shape) {
    enum { PADDING = 1024 /* bytes that aligning the buffers after the entries may lose */ };
    const PackedLayout layout = packed_layout(gemm->b.packing);
    shape->is_packed = true;
    shape->code_bits = layout.code_bits;
    shape->entry_bytes = layout.entry_bytes;
    shape->group_k = packing_of(gemm->b.packing).group_k;
    shape->shared_limit -= PADDING;
    shape->may_transpose = true;
    /* Scaling a group's sums pays while a thread has a quarter as many of them as weights. It rounds differently. */
    if (can_scale_sums(packing_of(gemm->b.packing).encoding) && !gemm->is_batch_invariant)
        shape->widest_narrow_tile = MIN(shape->group_k / 4, WIDEST_NARROW_TILE);
}

/* All the stages are requested at once when the kernel starts. With more than it takes to cover DRAM's latency, the
 * first of them only arrives later, and decoding is too slow to catch up. */
int most_packed_stages(const HopperShape *shape, const Tiling *tiling) {
    enum { FEWEST = 4, BYTES_IN_FLIGHT = 68 << 10 };
    double stage_bytes = packed_bytes(shape, tiling, 0) * tiling->tile_m * tiling->tile_k;
    return MAX((int)ceil(BYTES_IN_FLIGHT / stage_bytes), FEWEST);
}

/* A box of TMA's has room for 128 bytes of each weight's codes. */
int packed_tile_k(const HopperShape *shape, const Tiling *tiling) {
    enum { DEEPEST_CODE_BITS = 1024, STAGE_BYTES = 44 << 10 };
    int rows = tiling->tile_m << shape->is_gated;
    int bytes = rows * shape->code_bits / 8 + output_columns(shape, tiling) * shape->bytes[0]; /* for each k */
    int k = PACKED_BLOCK_K;
    while (2 * k * shape->code_bits <= DEEPEST_CODE_BITS && 2 * k * bytes <= STAGE_BYTES)
        k *= 2;
    return k;
}

double packed_bytes(const HopperShape *shape, const Tiling *tiling, int side) {
    if (side)
        return (double)shape->bytes[0] / (1 << shape->is_gated);
    double of_weight = shape->code_bits / 8.0 + (double)shape->entry_bytes / MIN(shape->group_k, tiling->tile_k);
    return of_weight * (1 << shape->is_gated);
}

/* In microseconds. A step is 64 rows by 16 along k. They were fitted to the tilings of GPTQ products on an H200. */
static const double LAUNCH = 1.27;          /* to start and end the kernel */
static const double FIRST_BYTE = 2.1e-05;   /* for each byte of the first k-tile */
static const double STEP = 0.014;           /* to decode one step for wgmma */
static const double STEP_COLUMN = 3.86e-05; /* more for each token, since the tensor cores hold up decoding */
static const double K_TILE = 0.142;         /* to wait for a stage and begin to read it */
static const double NARROW_STEP = 0.00563;  /* the same three for mma.sync */
static const double NARROW_COLUMN = 0.000427;
static const double NARROW_K_TILE = 0.0895;
static const double MMA_COLUMN = 0.000266;      /* that the tensor cores take for each token of a step */
static const double L2_BYTE = 7.39e-06;         /* for each byte that an SM loads */
static const double SHALLOW = 0.0725;           /* the extra time of one-block k-tiles that come from DRAM */
static const double TILE = 0.263;               /* to start and end one */
static const double OUTPUT = 2e-05;             /* to store each of its accumulators */
static const double EXCHANGE = 0.687;           /* in a cluster that splits k */
static const double EXCHANGE_OUTPUT = 0.000135; /* more there for each accumulator */
static const double REDUCTION = 1.53;           /* for the second kernel of split-K */
static const double PARTIAL_BYTE = 3.9e-07;     /* for each byte of its partial results */
static const double DRAM_BYTE = 2.46e-07;       /* to read a byte, at an H200's bandwidth */
static const double ENERGY_COLUMN =
    1.83e-06; /* its time to spend the energy of a step's token, within its power limit */

/* Units that work side by side take a little longer together than the slowest does alone. */
static double overlapped(double a, double b, double c) {
    return sqrt(sqrt(a * a * a * a + b * b * b * b + c * c * c * c));
}

static double k_tile_time(const HopperShape *shape, const Tiling *tiling, double steps, double bytes) {
    double tokens = output_columns(shape, tiling);
    double decoding = is_narrow_packed(shape, tiling) ? steps * (NARROW_STEP + NARROW_COLUMN * tokens) + NARROW_K_TILE
                                                      : steps * (STEP + STEP_COLUMN * tokens) + K_TILE;
    double readers = ceil((double)shape->m / tokens); /* of each weight, which all but the first find in L2 */
    double extra = tiling->tile_k == PACKED_BLOCK_K ? SHALLOW / sqrt(readers) : 0;
    return overlapped(decoding, MMA_COLUMN * steps * tokens, L2_BYTE * bytes) * (1 + extra);
}

double estimated_packed_time(const HopperShape *shape, const Tiling *tiling) {
    enum { STEP_WEIGHTS = WGMMA_ROWS * 16 };
    const Schedule schedule = schedule_of(shape, tiling);
    const TiledOperand a = tiled_operand(shape, tiling, 0), b = tiled_operand(shape, tiling, 1);
    double steps = (double)(tiling->tile_m << shape->is_gated) * tiling->tile_k / STEP_WEIGHTS;
    double bytes = tiling->tile_k * (a.tile * a.bytes + b.tile * b.bytes);
    double k_tile = k_tile_time(shape, tiling, steps, bytes);
    double accumulators = tiling->tile_m * tiling->tile_n;
    double ending = TILE + OUTPUT * accumulators;
    double computing = (double)schedule.k_tiles_per_cluster * k_tile;
    double reducing = EXCHANGE + EXCHANGE_OUTPUT * accumulators;
    if (!tiling->cluster_k) {
        bool splits = schedule.partials_bytes;
        double waves = (double)ceil_div(schedule.whole_tiles, schedule.clusters);
        computing = waves * ((double)schedule.k_tiles * k_tile + ending) +
                    splits * (computing + ending * (1 + tiling->stream_k));
        reducing = splits * (REDUCTION + PARTIAL_BYTE * (double)schedule.partials_bytes);
    }
    double weights = (double)a.matrices * (double)shape->n * (double)shape->k;
    double weight_bytes = weights * (shape->code_bits / 8.0 + (double)shape->entry_bytes / shape->group_k);
    double reading = DRAM_BYTE * weight_bytes * H200_BANDWIDTH / shape->bandwidth;
    double all_steps = (double)schedule.tiles * (double)schedule.k_tiles * steps;
    double energy = ENERGY_COLUMN * all_steps * output_columns(shape, tiling);
    return LAUNCH + FIRST_BYTE * bytes + overlapped(computing, reading, energy) + reducing;
}
