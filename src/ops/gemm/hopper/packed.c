/* packed.c: what packed weights change in Hopper's GEMM, and the estimate of their time. They are always the kernel's
 * A. With SwiGLU, a tile takes its rows from both halves of the weights, and is twice as wide as its activations. */
#include "ops/gemm/hopper/tiling.h"
#include "ops/packed/product.h"
#include <math.h>

bool hopper_takes_packing(const Gemm *gemm) {
    return !gemm->b.packing || (!is_reordered(&gemm->b) && !(is_gated(gemm) && gemm->n / 2 % STRIP_ROWS));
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
}

double packed_bytes(const HopperShape *shape, const Tiling *tiling, int side) {
    if (side)
        return (double)shape->bytes[0] / (1 << shape->is_gated);
    double of_weight = shape->code_bits / 8.0 + (double)shape->entry_bytes / MIN(shape->group_k, tiling->tile_k);
    return of_weight * (1 << shape->is_gated);
}

/* Microseconds on an H100 SXM. */
static const double LAUNCH = 2.0;
static const double WEIGHT = 1.3e-5;     /* to decode one, with two warps or more for each scheduler */
static const double ALONE = 1.5;         /* the ratio of that time with one */
static const double MULTIPLY = 1.45e-7;  /* for each multiplication */
static const double K_TILE = 0.03;       /* for the barriers */
static const double L2_BYTE = 1.6e-5;    /* for each byte that an SM takes from L2 */
static const double DRAM_BYTE = 3.3e-7;  /* for each byte that the GPU reads or writes */
static const double OUTPUT = 3e-5;       /* for each element that a block stores, or sends to another */
static const double TILE = 0.3;          /* to start and end one */
static const double EXCHANGE = 0.6;      /* in a cluster that splits k */
static const double REDUCTION = 1.5;     /* for the second kernel of split-K */
static const double PARTIAL_BYTE = 4e-7; /* for each byte of its partial results */

static double overlapped(double a, double b) { return sqrt(sqrt(a * a * a * a + b * b * b * b)); }

static double k_tile_time(const HopperShape *shape, const Tiling *tiling) {
    const TiledOperand a = tiled_operand(shape, tiling, 0), b = tiled_operand(shape, tiling, 1);
    double weights = (double)(tiling->tile_m << shape->is_gated) * tiling->tile_k;
    double decoding = (WEIGHT * weights + K_TILE) * (consumers_per_tile(tiling) == 1 ? ALONE : 1);
    double multiplying = MULTIPLY * tiling->tile_m * tiling->tile_n * tiling->tile_k;
    double loading = L2_BYTE * tiling->tile_k * (a.tile * a.bytes / a.multicast + b.tile * b.bytes / b.multicast);
    return overlapped(overlapped(decoding, multiplying), loading);
}

double estimated_packed_time(const HopperShape *shape, const Tiling *tiling) {
    const Schedule schedule = schedule_of(shape, tiling);
    const TiledOperand a = tiled_operand(shape, tiling, 0);
    double k_tile = k_tile_time(shape, tiling);
    double ending = TILE + OUTPUT * tiling->tile_m * tiling->tile_n;
    double computing = 0, reducing = 0;
    if (tiling->cluster_k) {
        computing = (double)schedule.k_tiles_per_cluster * k_tile;
        reducing = EXCHANGE + ending;
    } else {
        computing =
            (double)ceil_div(schedule.whole_tiles, schedule.clusters) * ((double)schedule.k_tiles * k_tile + ending);
    }
    if (schedule.partials_bytes) {
        computing += (double)schedule.k_tiles_per_cluster * k_tile + ending * (1 + tiling->stream_k);
        reducing = REDUCTION + PARTIAL_BYTE * (double)schedule.partials_bytes;
    }
    double weights_bytes = (double)a.matrices * (double)a.extent * (double)shape->k * a.bytes;
    return LAUNCH + overlapped(computing, DRAM_BYTE * weights_bytes) + reducing;
}
