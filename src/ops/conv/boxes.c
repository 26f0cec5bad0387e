/* boxes.c: whether TMA can load a convolution's operands, and in which boxes. */
#include "ops/conv/hopper.h"
#include <stdlib.h>

/* Wide boxes load faster, unless much of them is padding. Where the channels run along k, a box may reach into the
 * next group, whose channels then meet zeros. */
int box_for(const Conv *conv) {
    int64_t bytes = element_bytes(conv->whole.a.type);
    int64_t channel_bytes = patch_channels(conv) * bytes;
    if (is_weight_gradient(conv) && multiplies_tf32(&conv->whole) && conv->y.channel_stride == 1)
        return LINE_BYTES / REGISTER_BYTES; /* for the transposing loop */
    for (int64_t box_bytes = LINE_BYTES; box_bytes >= NARROWEST_BOX; box_bytes /= 2) {
        int64_t padding = -channel_bytes & (box_bytes - 1);
        bool is_little = padding < box_bytes / 2 || 8 * padding < channel_bytes;
        if (!padding || is_little || box_bytes == NARROWEST_BOX)
            return (int)(box_bytes / bytes);
    }
    return 0;
}

/* The channels must be contiguous, and the address and all the other strides aligned. */
static bool suits_map(const Operand *x, const Tensor *tensor) {
    const View *view = x->view;
    bool is_along_inner = (x->layout == DIRK_ROW_MAJOR) != view->is_transposed;
    const Index *major = is_along_inner ? &view->inner : &view->outer;
    const Index *minor = is_along_inner ? &view->outer : &view->inner;
    int64_t strides = x->batch_strides[0] | minor->digits[view->rank].stride;
    if (view->rank || view->box) /* otherwise it is a plain matrix */
        strides |= tensor->strides[0] | tensor->strides[1] | tensor->strides[2];
    else if (view->outer.count > 1)
        return false;
    /* A map's strides are under 2^40 bytes. But a filter's tap is chosen by a coordinate, which has 32 bits. */
    int64_t limit = 1ll << 37;
    if (!view->rank)
        limit = LARGEST_EXTENT / index_size(&view->inner) * view->inner.digits[0].extent;
    bool is_aligned = (x->data | (uint64_t)(strides * element_bytes(x->type))) % TMA_ALIGNMENT == 0;
    return major->digits[0].stride == 1 && strides < limit && is_aligned;
}

/* An im2col map has only a few bits for the corners of the pixels' bounding box, and for a tap's offset. */
static bool fits_im2col(const View *view) {
    int64_t limit = 1ll << (im2col_bits((uint32_t)view->rank + 2) - 1);
    for (int i = 0; i < view->rank; i++) {
        const Bound *bound = &view->bounds[i];
        int64_t tap_reach = (view->inner.digits[i + 1].extent - 1) * bound->tap_step;
        int64_t pixel_reach = (view->outer.digits[i].extent - 1) * bound->pixel_step;
        int64_t lower_corner = bound->first + MIN(tap_reach, 0);
        int64_t upper_corner = lower_corner + pixel_reach + 1 - bound->extent;
        if (MIN(lower_corner, upper_corner) < -limit || MAX(lower_corner, upper_corner) >= limit)
            return false;
        if (llabs(tap_reach) >= 2 * limit || bound->pixel_step > MAP_LONGEST_STEP)
            return false;
    }
    return true;
}

bool suits_tensor_maps(const Conv *conv, const Gemm *gemm) {
    for (int side = 0; side < 2; side++) {
        const Operand *x = &gemm->operands[side];
        if (!suits_map(x, side ? tensor_b(conv) : tensor_a(conv)) || !fits_im2col(x->view))
            return false;
        if (x->batch_strides[0] * gemm->batches[0] > LARGEST_EXTENT / 2) /* a group is chosen by a coordinate too */
            return false;
    }
    return true;
}

/* TMA is slow to fill a box with zeros. So where k has only a few boxes, the k-tile shrinks until it divides them, as
 * long as it keeps half of a line. */
void fit_k_tile_to_boxes(const HopperShape *shape, int box, Tiling *tiling) {
    enum { FEW_BOXES = 32 };
    int64_t boxes = shape->k / box;
    bool splits_k = tiling->splits != 1 || tiling->stream_k || tiling->cluster_k;
    if (boxes >= FEW_BOXES || splits_k)
        return;
    int per_k_tile = tiling->tile_k / box;
    while (per_k_tile > 1 && boxes % per_k_tile)
        per_k_tile--;
    if (per_k_tile * box * shape->bytes[0] >= LINE_BYTES / 2)
        tiling->tile_k = per_k_tile * box;
}
