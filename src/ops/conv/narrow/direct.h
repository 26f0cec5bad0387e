/* direct.h: the direct kernel of lib/kernels/conv/direct.py, which describes its tiles and columns.
 *
 * Its tiling has a tile's width and height as tile_m and tile_k, a column's channels of y and of x as tile_n and
 * warps_m, and a block's columns as warps_n. A pair is for x and y. */
#ifndef OPS_CONV_NARROW_DIRECT_H
#define OPS_CONV_NARROW_DIRECT_H
#include "ops/conv/narrow/addressing.h"

enum { DIRECT_THREADS = 128 };

/* All that decides the tiling. It is hashed, so it has no padding. */
typedef struct {
    int64_t kind;
    Axis axes[MOST_AXES];
    int64_t rolled_rows; /* of a filter that is too large to unroll, whose axes here then have one row; otherwise 1 */
    int64_t n, groups, channels[2]; /* of a group */
    int64_t bytes[2];               /* of an element */
    int64_t is_along_width[2];      /* the width is contiguous, and the channels are not */
    int64_t alignment[2];           /* in elements, along whichever is contiguous; 1 if neither is */
    int64_t sm_count, bandwidth, most_splits;
} DirectShape;

static inline int column_channels(const Tiling *tiling, int side) { return side ? tiling->tile_n : tiling->warps_m; }

static inline int column_groups(const DirectShape *shape, const Tiling *tiling) {
    return (int)MAX(tiling->tile_n / shape->channels[1], 1);
}

/* The pixels of y in a tile, along an axis. */
static inline int tile_pixels(const Tiling *tiling, int axis) {
    return (const int[]){tiling->tile_m, tiling->tile_k, 1}[axis];
}

/* The threads of a warp lie along the contiguous dimension of the tensor that is written, or of y if w is. */
static inline bool lanes_take_columns(const DirectShape *shape) {
    return !shape->is_along_width[shape->kind != DIRK_CONV_DATA_GRADIENT];
}

/* direct_tilings.c. The tiles along one axis of an image. */
int64_t direct_tiles_along(const DirectShape *shape, const Tiling *tiling, int axis);

/* The tiles of all the images. */
int64_t direct_tiles(const DirectShape *shape, const Tiling *tiling);

/* The columns that cover all the channels. */
int64_t direct_columns(const DirectShape *shape, const Tiling *tiling);

/* The most elements that one access to x or y moves. */
int direct_vector(const DirectShape *shape, const Tiling *tiling, int side);

/* A Family's each_tiling and cost, which is in microseconds. There may be no tiling. */
void direct_each_tiling(const void *shape, TilingVisit *visit, void *context);
double direct_cost(const void *shape, const Tiling *tiling);
#endif
