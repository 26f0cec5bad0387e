/* schedule.c: how the blocks of Hopper's GEMM share the tiles out, and in which order they read memory. The thresholds
 * here are measured on an H100. */
#include "ops/gemm/hopper/tiling.h"

/* For each element of the dense matrix. A sparse A has half of the values, and one bit of metadata, or two for a type
 * of 32 bits. */
static double loaded_bytes(const HopperShape *shape, int operand) {
    int bytes = shape->bytes[operand];
    if (shape->is_sparse && !operand)
        return bytes / 2.0 + MAX(bytes, 2) / 16.0;
    return shape->bytes_per_scale ? bytes + 1.0 / shape->bytes_per_scale : bytes;
}

/* The rows of the kernel's A or B. A gated tile is twice as wide as its part of D, even if it is transposed. */
static int64_t extent_of(const HopperShape *shape, const Tiling *tiling, int side) {
    if (!tiling->transposes)
        return side ? shape->n : shape->m;
    return side ? shape->m << shape->is_gated : shape->n >> shape->is_gated;
}

TiledOperand tiled_operand(const HopperShape *shape, const Tiling *tiling, int side) {
    int operand = side ^ tiling->transposes; /* 0 for the problem's A, and 1 for its B */
    int tile = side ? tiling->tile_n : tiling->tile_m;
    int cluster = side ? tiling->cluster_n : tiling->cluster_m;
    int64_t extent = extent_of(shape, tiling, side);
    bool has_low_part = side && shape->loop == LOOP_THREE_PRODUCT;
    bool takes_half_lines =
        shape->is_sparse && !operand && shape->is_k_major[0] && tiling->tile_k * shape->bytes[0] <= LINE_BYTES;
    return (TiledOperand){.extent = extent,
                          .tiles = ceil_div(extent, (int64_t)tile * cluster) * cluster,
                          .matrices = shape->distinct_matrices[operand],
                          .tile = tile,
                          .multicast = side ? tiling->cluster_m : tiling->cluster_n,
                          .bytes = shape->is_packed ? packed_bytes(shape, tiling, side)
                                                    : loaded_bytes(shape, operand) * (has_low_part ? 2 : 1),
                          .is_k_major = shape->is_k_major[operand],
                          .is_im2col = shape->is_im2col[operand],
                          .straddles_lines = shape->straddles_lines[operand] || takes_half_lines};
}

/* The tiles of whole clusters in one product. */
static int64_t cluster_tiles(const HopperShape *shape, const Tiling *tiling) {
    int64_t height = (int64_t)tiling->tile_m * tiling->cluster_m;
    int64_t width = (int64_t)tiling->tile_n * tiling->cluster_n;
    if (shape->is_triangle)
        return triangle_tiles(shape->n, height, width);
    return ceil_div(extent_of(shape, tiling, 0), height) * ceil_div(extent_of(shape, tiling, 1), width);
}

Schedule schedule_of(const HopperShape *shape, const Tiling *tiling) {
    int64_t cluster_blocks = (int64_t)tiling->cluster_m * tiling->cluster_n;
    int64_t tiles = cluster_tiles(shape, tiling) * shape->batches;
    int64_t k_tiles = ceil_div(shape->k, tiling->tile_k);
    Schedule schedule = {.tiles = tiles,
                         .k_tiles = k_tiles,
                         .clusters = MAX(shape->sm_count / cluster_blocks, 1),
                         .whole_tiles = tiles,
                         .padded_k_tiles = k_tiles,
                         .k_tiles_per_cluster = k_tiles,
                         .splits = 1};
    if (tiling->cluster_k) {
        schedule.k_tiles_per_cluster = ceil_div(k_tiles, tiling->cluster_k);
        schedule.clusters = tiles;
    } else if (tiling->stream_k) {
        schedule.whole_tiles = tiles / schedule.clusters * schedule.clusters;
        schedule.k_tiles_per_cluster = MAX(ceil_div((tiles - schedule.whole_tiles) * k_tiles, schedule.clusters), 1);
    } else if (tiling->splits > 1) {
        schedule.k_tiles_per_cluster = ceil_div(k_tiles, tiling->splits);
        schedule.splits = (int)ceil_div(k_tiles, schedule.k_tiles_per_cluster);
        schedule.padded_k_tiles = schedule.splits * schedule.k_tiles_per_cluster;
        schedule.clusters = tiles * schedule.splits;
        schedule.whole_tiles = 0;
    }

    int64_t split_tiles = tiles - schedule.whole_tiles;
    int64_t launched_clusters = split_tiles ? schedule.clusters : MIN(schedule.clusters, tiles);
    schedule.blocks = launched_clusters * cluster_blocks * MAX(tiling->cluster_k, 1);
    if (split_tiles) {
        /* Each cluster has one partial result, and one more if its part crosses from one tile into the next. */
        int64_t partials = schedule.clusters + split_tiles - 1;
        schedule.partials_bytes =
            (size_t)(partials * cluster_blocks * tiling->tile_m * tiling->tile_n * ACCUMULATOR_BYTES);
    }
    return schedule;
}

int reducing_warps(const Schedule *schedule) {
    enum { PARTIALS_IN_FLIGHT = 4 /* that a warp loads together */, MOST_WARPS = 16 };
    int warps = 1;
    while (warps < MOST_WARPS && warps * PARTIALS_IN_FLIGHT * schedule->k_tiles_per_cluster < schedule->padded_k_tiles)
        warps *= 2;
    return warps;
}

/* Neighbouring clusters load faster if they share the operand that they do not multicast. That shows only in a single
 * wave. */
bool rasterises_along_n(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule) {
    return tiling->cluster_m > tiling->cluster_n && schedule->tiles <= schedule->clusters && !shape->is_triangle;
}

int band_of(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule) {
    enum { BAND = 2048 /* rows or columns of D, which makes a wave of large tiles about square */ };
    if (rasterises_along_n(shape, tiling, schedule))
        return -MAX(BAND / (tiling->tile_n * tiling->cluster_n), 1);
    return MAX(BAND / (tiling->tile_m * tiling->cluster_m), 1);
}

bool is_read_once(const HopperShape *shape, const Tiling *tiling, int side) {
    int operand = side ^ tiling->transposes;
    int64_t other_extent = extent_of(shape, tiling, !side);
    int one_cluster = side ? tiling->tile_m * tiling->cluster_m : tiling->tile_n * tiling->cluster_n;
    if (other_extent > one_cluster || shape->repeats[operand]) /* several clusters read it, or one reads it again */
        return false;
    const TiledOperand x = tiled_operand(shape, tiling, side);
    const TiledOperand other = tiled_operand(shape, tiling, !side);
    return x.matrices == shape->batches && !x.straddles_lines && x.extent * x.matrices > other.extent * other.matrices;
}

/* It gains only where narrow tiles stream A, and the shortest of those must also leave half of the SMs idle. */
bool prefetches_a(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule) {
    bool has_few_blocks = schedule->blocks == schedule->tiles && 2 * schedule->blocks <= shape->sm_count;
    bool gains = tiling->tile_m > WGMMA_ROWS ? tiling->tile_n <= 32 : tiling->tile_n == 16 && has_few_blocks;
    return gains && !shape->has_own_maps && !shape->is_packed && is_read_once(shape, tiling, 0);
}

/* Where k is split through the workspace, another kernel has the epilogue. */
bool prefetches_sources(const HopperShape *shape, const Tiling *tiling) {
    int matrices = shape->matrices[0] + shape->matrices[1] - (source_stages(shape, tiling) > 0);
    return (matrices || shape->vectors[0] || shape->vectors[1]) && tiling->splits <= 1;
}
