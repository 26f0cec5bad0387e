/* scales.c: validates a product's block scales, lists their memory, and binds them for a kernel. */
#include "ops/gemm/gemm.h"

static const char *const names[] = {"a_scales", "b_scales"};

/* The scales that one matrix has across k and along it, or its tiles of scales. */
typedef struct {
    int64_t lines, depth;
} Counts;

static Counts counts_of(const Gemm *gemm, int side) {
    const BlockScales *scales = &gemm->scales[side];
    int64_t lines = side ? gemm->n : gemm->m;
    const Counts blocks = {lines / scales->lines + (lines % scales->lines != 0),
                           gemm->k / scales->depth + (gemm->k % scales->depth != 0)};
    if (!scales->is_tiled)
        return blocks;
    return (Counts){(blocks.lines - 1) / SCALE_TILE_LINES + 1, (blocks.depth - 1) / SCALE_TILE_DEPTH + 1};
}

static int64_t scales_per_item(const BlockScales *scales) {
    return scales->is_tiled ? SCALE_TILE_LINES * SCALE_TILE_DEPTH : 1;
}

static dirk_status read_strides(const char *name, const dirk_block_scales *given, int side, Gemm *gemm) {
    const int64_t longest_reach = INT64_MAX >> 6; /* scales, so that all axes together stay within 64 bits of bytes */
    BlockScales *scales = &gemm->scales[side];
    const Counts counts = counts_of(gemm, side);
    if ((Wide)counts.lines * counts.depth > longest_reach / scales_per_item(scales))
        return INVALID("%s is larger than any memory", name);
    if (given->layout == DIRK_SCALES_STRIDED) {
        scales->line_stride = counts.lines > 1 ? given->strides[side] : 0;
        scales->depth_stride = counts.depth > 1 ? given->strides[!side] : 0;
    } else if (given->strides[0] || given->strides[1]) {
        return INVALID("%s has strides, so its layout must be DIRK_SCALES_STRIDED", name);
    } else {
        scales->is_packed = gemm->group_sizes != 0;
        scales->depth_stride = scales_per_item(scales);
        scales->line_stride = counts.depth * scales->depth_stride;
    }
    for (int level = 0; level < 2; level++)
        scales->batch_strides[level] = gemm->batches[level] > 1 ? given->batch_strides[level] : 0;

    const int64_t extents[] = {counts.lines, counts.depth, gemm->batches[0], gemm->batches[1]};
    const int64_t strides[] = {scales->line_stride, scales->depth_stride, scales->batch_strides[0],
                               scales->batch_strides[1]};
    for (size_t i = 0; i < COUNT_OF(strides); i++)
        if (strides[i] < 0 || (Wide)strides[i] * (extents[i] - 1) > longest_reach)
            return INVALID("%s has a stride of " D64 ", which is negative or larger than any memory", name, strides[i]);
    return DIRK_OK;
}

dirk_status read_scales(const char *name, const dirk_block_scales *given, int side, Gemm *gemm) {
    bool is_used = gemm->m && gemm->n && gemm->k;
    if (!given->data && (!given->type || !is_used))
        return DIRK_OK;
    if (!given->data)
        return INVALID("%s has a type, but its data is NULL", name);
    if (given->type < DIRK_F16 || (int)given->type >= ELEMENT_END)
        return INVALID("%s's type is %d, which is no dirk_type", name, (int)given->type);
    if ((unsigned)given->layout > DIRK_SCALES_TILED)
        return INVALID("%s's layout is %d, which is no dirk_scales_layout", name, (int)given->layout);
    if (given->flags & ~(unsigned)DIRK_POINTER_ARRAY)
        return INVALID("%s's flags are %u; they may only be DIRK_POINTER_ARRAY", name, given->flags);
    if (MIN(given->block[0], given->block[1]) < 1 || MAX(given->block[0], given->block[1]) > LARGEST_EXTENT)
        return INVALID("%s's block is %d x %d; each must be from 1 to 2^30, as in %s", name, given->block[0],
                       given->block[1], side ? "128 x 128" : "1 x 128");
    int64_t bytes = given->flags ? (int64_t)sizeof(void *) : element_bytes(given->type);
    if ((uintptr_t)given->data % (uint64_t)bytes)
        return INVALID("%s's address %p is not aligned to its " D64 "-byte elements", name, given->data, bytes);
    if (!is_used)
        return DIRK_OK;
    gemm->scales[side] = (BlockScales){.type = given->type,
                                       .data = (uintptr_t)given->data,
                                       .lines = given->block[side],
                                       .depth = given->block[!side],
                                       .is_tiled = given->layout == DIRK_SCALES_TILED,
                                       .is_indirect = given->flags != 0};
    return read_strides(name, given, side, gemm);
}

dirk_status read_block_scales(const dirk_gemm_args *args, Gemm *gemm) {
    TRY(read_scales(names[0], &args->a_scales, 0, gemm));
    return read_scales(names[1], &args->b_scales, 1, gemm);
}

static dirk_status check_side(const Gemm *gemm, int side) {
    enum { FP8_MMA_K = 32, SHORTEST_FP4_BLOCK = 16 };
    const BlockScales *scales = &gemm->scales[side];
    dirk_type scaled = gemm->operands[side].type;
    if (!scales->type)
        return DIRK_OK;
    if (!is_fp8(scaled) && scaled != DIRK_E2M1)
        return UNSUPPORTED("%s is set, but %c is %s; block scales are for e4m3, e5m2 and e2m1", names[side], "AB"[side],
                           element_name(scaled));
    bool is_wide = scales->type == DIRK_F32 || scales->type == DIRK_BF16 || scales->type == DIRK_F16;
    if (scales->type != DIRK_UE8M0 && !has_fp4(gemm) && !is_wide)
        return UNSUPPORTED("%s is %s; it must be f32, bf16, f16 or ue8m0", names[side], element_name(scales->type));
    if (scales->type != DIRK_UE8M0 && has_fp4(gemm) && scales->type != DIRK_E4M3)
        return UNSUPPORTED("%s is %s; in a product of e2m1 it must be ue8m0 or e4m3", names[side],
                           element_name(scales->type));
    int multiple = has_fp4(gemm) ? SHORTEST_FP4_BLOCK : FP8_MMA_K;
    if (scales->depth % multiple)
        return UNSUPPORTED("%s's block is %d along k; for %s that must be a multiple of %d", names[side], scales->depth,
                           element_name(scaled), multiple);
    return DIRK_OK;
}

dirk_status check_block_scales(const Gemm *gemm) {
    if (is_sparse(gemm))
        return UNSUPPORTED("a_metadata is set, so there cannot be block scales; the nearest is the dense product");
    if (gemm->math != DIRK_MATH_DEFAULT)
        return UNSUPPORTED("math is %s; with block scales it must be default", math_names[gemm->math]);
    TRY(check_side(gemm, 0));
    return check_side(gemm, 1);
}

/* The sizes of groups are on the device, so of their scales only the first is certain. */
void scales_footprint(const Gemm *gemm, int side, const char *name, Access access, Footprints *all) {
    const BlockScales *scales = &gemm->scales[side];
    int64_t bytes = scales->is_indirect ? (int64_t)sizeof(void *) : element_bytes(scales->type);
    Footprint *footprint = footprint_add(all, name, access, scales->data, (uint64_t)bytes);
    if (!scales->is_indirect) {
        if (gemm->group_sizes)
            return;
        const Counts counts = counts_of(gemm, side);
        footprint_repeat(footprint, scales_per_item(scales), bytes);
        footprint_repeat(footprint, counts.depth, scales->depth_stride * bytes);
        footprint_repeat(footprint, counts.lines, scales->line_stride * bytes);
    }
    for (int level = 0; level < 2 && !gemm->operands[side].ranged; level++)
        footprint_repeat(footprint, gemm->batches[level], scales->batch_strides[level] * bytes);
}

void block_scales_footprints(const Gemm *gemm, Footprints *all) {
    for (int side = 0; side < 2; side++)
        if (gemm->scales[side].type)
            scales_footprint(gemm, side, names[side], ACCESS_READ, all);
}

static const RecordField form_fields[] = {PLAIN_FIELD(ScalesForm, type),        PLAIN_FIELD(ScalesForm, lines),
                                          PLAIN_FIELD(ScalesForm, depth),       PLAIN_FIELD(ScalesForm, is_tiled),
                                          PLAIN_FIELD(ScalesForm, is_indirect), PLAIN_FIELD(ScalesForm, is_packed)};
const RecordType scales_form_type = RECORD_TYPE("dirk.kernels.gemm.form", "ScalesForm", form_fields);

const ScalesForm *bind_scales(KernelCall *call, const char *prefix, const BlockScales *scales, ScalesForm *form) {
    if (!scales->type)
        return NULL;
    *form = (ScalesForm){.type = element_name(scales->type),
                         .lines = scales->lines,
                         .depth = scales->depth,
                         .is_tiled = scales->is_tiled,
                         .is_indirect = scales->is_indirect,
                         .is_packed = scales->is_packed};
    bind_prefix(call, prefix);
    bind_address(call, "data", scales->data);
    bind_integer(call, "line_stride", scales->line_stride);
    bind_integer(call, "depth_stride", scales->depth_stride);
    for (int level = 0; level < 2; level++)
        bind_integer(call, "stride", scales->batch_strides[level]);
    return form;
}
