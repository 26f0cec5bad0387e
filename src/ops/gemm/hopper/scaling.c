/* scaling.c: what block scales change in Hopper's GEMM. A stage holds a scale for each 128 of k, and for each of its
 * lines or each run of lines that lies within one block. */
#include "ops/gemm/hopper/tiling.h"

enum { SHORTEST_RUN = 64 /* of lines with one scale: an MMA row, so that either operand can be the kernel's A */ };

int lines_per_scale(const Gemm *gemm, int side) {
    const BlockScales *scales = &gemm->scales[side];
    if (!scales->type)
        return 0;
    if (gemm->operands[side].ranged && gemm->group_axis != DIRK_AXIS_K) /* a range may begin at any line */
        return 1;
    int64_t starts = scales->lines | LONGEST_RUN_OF_LINES;
    if (side && is_gated(gemm)) /* the ups begin at half of n */
        starts |= gemm->n / 2;
    return (int)lowest_bit(starts);
}

bool hopper_takes_scales(const Gemm *gemm) {
    for (int side = 0; side < 2; side++) {
        const BlockScales *scales = &gemm->scales[side];
        if (!scales->type)
            continue;
        if (scales->type != DIRK_F32 || scales->is_tiled || scales->is_indirect || scales->depth % SCALE_DEPTH)
            return false;
        if (MAX(scales->depth_stride, scales->line_stride) > INT32_MAX / (int)sizeof(float))
            return false;
        if (scales->lines > 1 && lines_per_scale(gemm, side) < SHORTEST_RUN)
            return false;
    }
    return true;
}

int staged_lines_per_scale(const HopperShape *shape, const Tiling *tiling, int side) {
    int lines = shape->scale_lines[side ^ tiling->transposes];
    int section = side ? output_columns(shape, tiling) : tiling->tile_m;
    return lines ? (int)gcd((uint64_t)lines, (uint64_t)section) : 0;
}

int staged_scales_bytes(const HopperShape *shape, const Tiling *tiling) {
    int bytes = 0;
    for (int side = 0; side < 2; side++) {
        int lines = staged_lines_per_scale(shape, tiling, side);
        int count = lines ? (side ? tiling->tile_n : tiling->tile_m) / lines : 0;
        bytes += (int)ceil_to((int64_t)count * tiling->tile_k / SCALE_DEPTH * (int64_t)sizeof(float), VECTOR_BYTES);
    }
    return bytes;
}

int wgmma_columns(const HopperShape *shape, const Tiling *tiling) {
    enum { WIDEST_PARTIAL = 192 /* that fits in the registers beside its accumulators */ };
    return is_scaled(shape) && tiling->tile_n > WIDEST_PARTIAL ? tiling->tile_n / 2 : tiling->tile_n;
}
