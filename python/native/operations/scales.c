/* The block scales of dirk.gemm and dirk.grouped_gemm. `side` is 0 for a and 1 for b. */
#include "../native.h"
#include <inttypes.h>

enum { USUAL_BLOCK = 128, LARGEST_BLOCK = 1 << 30, TILE_LINES = 128, TILE_DEPTH = 4 };

static int64_t blocks_in(int64_t extent, int64_t block) { return (extent + block - 1) / block; }

bool read_scaling(PyObject *block, PyObject *layout, Scaling *scaling) {
    static const char *const layouts[] = {"strided", "tiled", NULL};
    int is_tiled;
    *scaling = (Scaling){.block = USUAL_BLOCK, .is_stated = block != Py_None};
    if (!read_choice(layout, "scale_layout", layouts, &is_tiled) ||
        (scaling->is_stated && !read_integer(block, "scale_block", &scaling->block)))
        return false;
    scaling->is_tiled = is_tiled;
    if (scaling->block < 1 || scaling->block > LARGEST_BLOCK)
        return REFUSE("scale_block is %" PRId64 ", and must be from 1 to 2^30", scaling->block);
    return true;
}

static int64_t lines_of(const Tensor *matrix, int side) { return side ? columns_of(matrix) : rows_of(matrix); }

/* Where k is one block, a scale for each line could be either. It is the epilogue's unless the caller states a block,
 * and so is any scale of a type that has no block scales. */
bool has_blocks(const Scaling *scaling, dirk_type scaled, const Tensor *scale, int side, int64_t lines, int64_t k) {
    if (!scale->object || scaling->is_tiled)
        return scale->object;
    bool is_narrow = scaled == DIRK_E4M3 || scaled == DIRK_E5M2 || scaled == DIRK_E2M1;
    if (scale->view.ndim < 2 || !(is_narrow || scaling->is_stated))
        return false;
    bool is_vector = tensor_size(scale) == 1 || (tensor_size(scale) == lines && lines_of(scale, side) == lines);
    return !is_vector || (scaling->is_stated && lines_of(scale, !side) == blocks_in(k, scaling->block) &&
                          (lines_of(scale, side) == lines || lines <= scaling->block));
}

static bool read_tiles(const Tensor *scale, int64_t lines, int64_t depth) {
    int64_t wanted = blocks_in(lines, TILE_LINES) * TILE_LINES * blocks_in(depth, TILE_DEPTH) * TILE_DEPTH;
    int64_t size = 1;
    for (int i = scale->view.ndim - 1; i >= 0; size *= scale->view.shape[i--])
        if (scale->view.shape[i] > 1 && scale->view.strides[i] != size)
            return REFUSE("%s is tiled, so it must be contiguous", scale->name);
    return size == wanted ||
           REFUSE("%s has %" PRId64 " elements, and its tiles have %" PRId64, scale->name, size, wanted);
}

bool block_scales_read(const Scaling *scaling, const Tensor *scale, int side, int64_t lines, int64_t k,
                       dirk_block_scales *scales) {
    int64_t depth = blocks_in(k, scaling->block), across = blocks_in(lines, scaling->block);
    *scales = (dirk_block_scales){.data = scale->view.data, .type = scale->type, .layout = DIRK_SCALES_TILED};
    scales->block[side] = 1;
    scales->block[!side] = (int32_t)scaling->block;
    if (scaling->is_tiled)
        return read_tiles(scale, lines, depth);

    int64_t given = lines_of(scale, side);
    if (lines_of(scale, !side) != depth || (given != lines && given != across)) {
        const int64_t by_line[] = {lines, depth, lines}, by_block[] = {across, depth, across};
        return REFUSE("%s has the shape %s, and must be a vector of %" PRId64
                      ", or have the shape %s or %s for blocks of %" PRId64,
                      scale->name, shape_text(scale->view.shape, scale->view.ndim).text, lines,
                      shape_text(by_line + side, 2).text, shape_text(by_block + side, 2).text, scaling->block);
    }
    scales->layout = DIRK_SCALES_STRIDED;
    scales->block[side] = given == lines ? 1 : (int32_t)scaling->block;
    for (int i = 0; i < 2; i++)
        scales->strides[i] = scale->view.strides[scale->view.ndim - 2 + i];
    return true;
}
