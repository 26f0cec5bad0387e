/* scale_tiles.c: the block scales that Blackwell's instructions take. TMA loads them as tiles of 128 lines by 4 scales,
 * so any others are first copied to the workspace in that form. */
#include "ops/gemm/blackwell/blackwell.h"

enum { TILE_BYTES = SCALE_TILE_LINES * SCALE_TILE_DEPTH, MX_DEPTH = 32, NVFP4_DEPTH = 16 };

typedef struct {
    const ScalesForm *scales;
} TilingPlan;

static const RecordField fields[] = {NESTED_FIELD(TilingPlan, scales, scales_form_type)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.gemm.blackwell.tile_scales", "Plan", fields);

bool has_instruction_for_scales(const Gemm *gemm) {
    const BlockScales *a = &gemm->scales[0], *b = &gemm->scales[1];
    if (a->type != b->type || a->depth != b->depth || a->lines != 1 || b->lines != 1)
        return false;
    if (a->is_indirect || b->is_indirect || is_gated(gemm))
        return false;
    if (gemm->a.type == DIRK_E2M1 && a->depth == NVFP4_DEPTH)
        return true;
    return a->type == DIRK_UE8M0 && a->depth == MX_DEPTH;
}

/* The padding of a last, partial tile along k may be NaN, which the zeros beyond A and B would not hide. */
static bool suits_kernel(const BlockScales *scales, int64_t k) {
    const int64_t stride_limit = 1ll << 40; /* bytes, in a tensor map */
    int64_t strides = scales->batch_strides[0] | scales->batch_strides[1];
    bool is_aligned = (scales->data | (uint64_t)strides) % TMA_ALIGNMENT == 0 && strides < stride_limit;
    return scales->is_tiled && is_aligned && k % (SCALE_TILE_DEPTH * (int64_t)scales->depth) == 0;
}

bool place_scale_tiles(const Launcher *launcher, const Gemm *gemm, int side, BlockScales *tiles) {
    *tiles = gemm->scales[side];
    if (suits_kernel(tiles, gemm->k))
        return true;
    tiles->is_tiled = true;
    tiles->depth_stride = TILE_BYTES;
    tiles->line_stride = ceil_div(gemm->k, SCALE_TILE_DEPTH * (int64_t)tiles->depth) * TILE_BYTES;
    Wide size = (Wide)tiles->line_stride * ceil_div(side ? gemm->n : gemm->m, SCALE_TILE_LINES);
    for (int level = 0; level < 2; level++)
        if (tiles->batch_strides[level]) {
            tiles->batch_strides[level] = (int64_t)size;
            size *= gemm->batches[level];
        }
    if (size > workspace_room(launcher->workspace))
        return false;
    tiles->data = workspace_take(launcher->workspace, (size_t)size);
    return true;
}

dirk_status launch_scale_tiles(const Launcher *launcher, const Gemm *gemm, int side, const BlockScales *tiles) {
    const BlockScales *given = &gemm->scales[side];
    if (tiles->data == given->data)
        return DIRK_OK;
    ScalesForm form;
    const TilingPlan plan = {&form};
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_integer(&call, "lines", side ? gemm->n : gemm->m);
    bind_integer(&call, "k", gemm->k);
    bind_address(&call, "tiles", tiles->data);
    for (int level = 0; level < 2; level++)
        bind_integer(&call, "batches", given->batch_strides[level] ? gemm->batches[level] : 1);
    bind_scales(&call, "scales_", given, &form);
    return launcher_launch(launcher, &call);
}
