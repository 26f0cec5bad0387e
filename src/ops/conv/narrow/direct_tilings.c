/* direct_tilings.c: the tilings that the direct kernel offers, and an estimate of the time of each. */
#include "ops/conv/narrow/direct.h"
#include <math.h>
#include <stdlib.h>

enum { X, Y };
enum { SECTOR_BYTES = 32, H200_SMS = 132 };

static bool sums_pixels(const DirectShape *shape) { return shape->kind == DIRK_CONV_WEIGHT_GRADIENT; }

/* The side whose channels are summed over, unless the pixels are. */
static int read_side(const DirectShape *shape) { return shape->kind == DIRK_CONV_DATA_GRADIENT ? Y : X; }

static int64_t taps_of(const DirectShape *shape) {
    return shape->axes[0].filter * shape->axes[1].filter * shape->axes[2].filter;
}

/* The pixels of y along an axis, or as many as stand for those of x in a data gradient. */
static int64_t tiled_extent(const DirectShape *shape, int axis) {
    const Axis *along = &shape->axes[axis];
    return read_side(shape) == Y ? ceil_div(along->input, along->stride) : along->output;
}

int64_t direct_tiles_along(const DirectShape *shape, const Tiling *tiling, int axis) {
    return ceil_div(tiled_extent(shape, axis), tile_pixels(tiling, axis));
}

int64_t direct_tiles(const DirectShape *shape, const Tiling *tiling) {
    int64_t tiles = shape->n;
    for (int axis = 0; axis < MOST_AXES; axis++)
        tiles *= direct_tiles_along(shape, tiling, axis);
    return tiles;
}

/* Into how many the columns cut a group's channels of x or y. */
static int64_t parts_of(const DirectShape *shape, const Tiling *tiling, int side) {
    return MAX(shape->channels[side] / column_channels(tiling, side), 1);
}

static int64_t steps_of(const DirectShape *shape, const Tiling *tiling) {
    return sums_pixels(shape) ? 1 : parts_of(shape, tiling, read_side(shape)) * shape->rolled_rows;
}

int64_t direct_columns(const DirectShape *shape, const Tiling *tiling) {
    int64_t parts =
        parts_of(shape, tiling, X) * parts_of(shape, tiling, Y) * shape->rolled_rows / steps_of(shape, tiling);
    return shape->groups / column_groups(shape, tiling) * parts;
}

int direct_vector(const DirectShape *shape, const Tiling *tiling, int side) {
    int64_t width = tiling->tile_m * (side == X ? shape->axes[0].stride : 1);
    return (int)lowest_bit(shape->alignment[side] |
                           (shape->is_along_width[side] ? width : column_channels(tiling, side)));
}

/* The weights of one tap that a thread multiplies in a step. */
static int64_t pairs_of(const DirectShape *shape, const Tiling *tiling) {
    return tiling->tile_n * tiling->warps_m / column_groups(shape, tiling);
}

/* The pixels of x or y that a tile touches along an axis. */
static int64_t touched(const DirectShape *shape, const Tiling *tiling, int side, int axis) {
    const Axis *along = &shape->axes[axis];
    int64_t pixels = tile_pixels(tiling, axis), reach = (along->filter - 1) * llabs(along->dilation);
    if (side != read_side(shape))
        return side == X ? pixels * along->stride : pixels;
    int64_t span = side == X ? (pixels - 1) * along->stride + reach + 1 : pixels + reach / along->stride;
    return MIN(span, pixels * along->filter);
}

static int64_t touched_rows(const DirectShape *shape, const Tiling *tiling, int side) {
    return touched(shape, tiling, side, 1) * touched(shape, tiling, side, 2);
}

static int64_t tile_multiply_adds(const DirectShape *shape, const Tiling *tiling) {
    return (int64_t)tiling->tile_m * tiling->tile_k * taps_of(shape) * pairs_of(shape, tiling);
}

/* A thread holds its sums, a row of what it reads, and the weights or the rows of y that meet that row. */
static int64_t registers_of(const DirectShape *shape, const Tiling *tiling) {
    enum { ADDRESSES = 28 };
    int read = read_side(shape);
    int64_t pairs = pairs_of(shape, tiling), rows = MIN(tiling->tile_k, shape->axes[1].filter);
    int64_t held = ADDRESSES + touched(shape, tiling, read, 0) * column_channels(tiling, read);
    if (sums_pixels(shape))
        return held + taps_of(shape) * pairs + rows * tiling->tile_m * tiling->tile_n;
    int64_t sums = touched(shape, tiling, !read, 0) * touched_rows(shape, tiling, !read);
    return held + sums * column_channels(tiling, !read) + rows * shape->axes[0].filter * shape->axes[2].filter * pairs;
}

/* The weights, or the sums of a weight gradient's warps. */
static int64_t shared_bytes(const DirectShape *shape, const Tiling *tiling) {
    enum { PADDING = 4 };
    int64_t column = steps_of(shape, tiling) * taps_of(shape) * pairs_of(shape, tiling) + PADDING;
    int64_t warps = sums_pixels(shape) ? DIRECT_THREADS / WARP_THREADS : 1;
    return column * tiling->warps_n * warps * REGISTER_BYTES;
}

typedef struct {
    const DirectShape *shape;
    TilingVisit *visit;
    void *context;
} Search;

/* With as many splits as give each SM half a block, one block, and so on. */
static void each_split(const Search *search, Tiling tiling) {
    const DirectShape *shape = search->shape;
    int64_t column_blocks = ceil_div(direct_columns(shape, &tiling), tiling.warps_n);
    int64_t blocks_with_work = ceil_div(direct_tiles(shape, &tiling), DIRECT_THREADS / tiling.warps_n);
    if (column_blocks * blocks_with_work > LARGEST_EXTENT)
        return;
    search->visit(search->context, &tiling);
    for (int blocks_per_sm = 1; sums_pixels(shape) && blocks_per_sm <= 4; blocks_per_sm++) {
        int64_t splits = MIN(blocks_per_sm * shape->sm_count / column_blocks, shape->most_splits);
        splits = ceil_div(blocks_with_work, ceil_div(blocks_with_work, MAX(splits, 1))); /* with equal shares */
        if (splits > tiling.splits) {
            tiling.splits = (int)splits;
            search->visit(search->context, &tiling);
        }
    }
}

/* ptxas starts a thread's loads as early as it can, and spills if there are very many. */
static bool fits_thread(const DirectShape *shape, const Tiling *tiling) {
    enum { MOST_REGISTERS = 160, MOST_MULTIPLY_ADDS = 2048, MOST_LOADED_ELEMENTS = 256 };
    int read = read_side(shape);
    int64_t loaded =
        touched(shape, tiling, read, 0) * touched_rows(shape, tiling, read) * column_channels(tiling, read);
    bool is_deep = shape->axes[2].filter > 1; /* so that it has many rows, each with an address */
    bool is_least = column_channels(tiling, read) == 1 && (!is_deep || tiling->tile_k == 1);
    return registers_of(shape, tiling) <= MOST_REGISTERS && tile_multiply_adds(shape, tiling) <= MOST_MULTIPLY_ADDS &&
           (is_least || loaded <= (is_deep ? MOST_LOADED_ELEMENTS / 2 : MOST_LOADED_ELEMENTS));
}

static void each_tile(const Search *search, Tiling tiling) {
    enum { MOST_SHARED_BYTES = 48 << 10, LONGEST_SIDE = 8 /* but for the width beside rolled rows */ };
    static const int extents[] = {1, 2, 4, 7, 8, 14, 16};
    const DirectShape *shape = search->shape;
    int64_t columns = direct_columns(shape, &tiling);
    for (size_t i = 0; i < COUNT_OF(extents) * COUNT_OF(extents); i++) {
        tiling.tile_m = extents[i % COUNT_OF(extents)];
        tiling.tile_k = extents[i / COUNT_OF(extents)];
        bool is_too_long = tiling.tile_k > LONGEST_SIDE || (tiling.tile_m > LONGEST_SIDE && shape->rolled_rows == 1);
        if (is_too_long || tiling.tile_m > tiled_extent(shape, 0) + 1 || tiling.tile_k > tiled_extent(shape, 1) ||
            !fits_thread(shape, &tiling))
            continue;
        for (tiling.warps_n = 1; tiling.warps_n <= WARP_THREADS && tiling.warps_n < 2 * columns; tiling.warps_n *= 2)
            if (shared_bytes(shape, &tiling) <= MOST_SHARED_BYTES)
                each_split(search, tiling);
    }
}

void direct_each_tiling(const void *given, TilingVisit *visit, void *context) {
    enum { WIDEST_COLUMN = 8 };
    static const int counts[] = {1, 2, 3, 4, WIDEST_COLUMN};
    const DirectShape *shape = given;
    const Search search = {shape, visit, context};
    int c = (int)shape->channels[X], k = (int)shape->channels[Y];
    for (const int *x = counts; x < counts + COUNT_OF(counts); x++)
        for (const int *y = counts; y < counts + COUNT_OF(counts); y++)
            if (c % *x == 0 && k % *y == 0)
                each_tile(&search, (Tiling){.tile_n = *y, .warps_m = *x, .splits = 1});
    for (int groups = 2; lanes_take_columns(shape) && groups * MAX(c, k) <= WIDEST_COLUMN; groups *= 2)
        if (shape->groups % groups == 0)
            each_tile(&search, (Tiling){.tile_n = groups * k, .warps_m = groups * c, .splits = 1});
}

/* What a warp's loads or stores of one tile of x or y take. */
typedef struct {
    double accesses, elements; /* of a thread */
    double lines, sectors;     /* that all its accesses touch, each counted once for every access */
} Traffic;

static Traffic traffic_of(const DirectShape *shape, const Tiling *tiling, int side) {
    double vector = direct_vector(shape, tiling, side), bytes = (double)shape->bytes[side];
    double width = (double)touched(shape, tiling, side, 0);
    double others = (double)(touched_rows(shape, tiling, side) * column_channels(tiling, side));
    double pitch = (double)(tiling->tile_m * (side == X ? shape->axes[0].stride : 1));
    double along_width = shape->is_along_width[side] ? ceil(width / vector) + (width > pitch && vector > 1) : 0;
    Traffic traffic = {.elements = width * others,
                       .accesses = along_width ? along_width * others : width * others / vector};

    /* A warp's lanes make runs of neighbours in memory. Columns that share their channels make only one access. */
    double columns =
        lanes_take_columns(shape) ? tiling->warps_n : MAX(WARP_THREADS * tiling->warps_n / DIRECT_THREADS, 1);
    double tiles = WARP_THREADS / columns, shared = (double)parts_of(shape, tiling, !side);
    double channels = (double)column_channels(tiling, side);
    if (!sums_pixels(shape) && side == read_side(shape))
        channels = (double)MAX(shape->channels[side], column_channels(tiling, side));
    else if (!sums_pixels(shape))
        shared = 1;
    double distinct = MAX(columns / shared, 1), lanes = distinct, runs = tiles, step = channels * bytes;
    if (shape->is_along_width[side]) {
        lanes = MIN(tiles, (double)direct_tiles_along(shape, tiling, 0));
        runs = tiles / lanes * distinct;
        step = pitch * bytes;
    }
    double run_bytes = (lanes - 1) * step + vector * bytes;
    traffic.lines = traffic.accesses * runs * MIN(ceil(run_bytes / LINE_BYTES), lanes);
    traffic.sectors = traffic.accesses * runs * MIN(ceil(run_bytes / SECTOR_BYTES), lanes);
    return traffic;
}

/* In microseconds. They were fitted to layers of real models on an H200. */
static const double INSTRUCTION = 0.000216;   /* an SM's time to issue an instruction of one warp */
static const double ACCESS = 6.13;            /* the instructions that a load or store takes, with its address */
static const double STAGING = 35.8;           /* and that a weight takes on its way through shared memory */
static const double LINE = 0.000419;          /* L1's time for each line that an access touches */
static const double STORED_SECTOR = 0.000693; /* an SM's time to send a sector to L2 */
static const double LOADED_BYTE = 2.18e-7;    /* that GPU's time for each byte that a thread loads, as L1 misses some */
static const double DRAM_BYTE = 3.07e-7;      /* and for each byte of the tensors */
static const double WARP_ALONE = 0.00166;     /* a warp's time for an instruction, if it waits for no other warp */
static const double ROUND_TRIP = 0.385;       /* of the loads that a thread starts together */
static const double LOADS_TOGETHER = 54.3;    /* how many those are */
static const double BLOCK_LATENCY = 0.533;    /* of a block's start and end */
static const double SECOND_KERNEL = 4.19;     /* to start and end the kernel that adds up the splits */
static const double PARTIAL_BYTE = 8.08e-7;   /* the GPU's time to write and read a byte of their results */

/* All that one warp does. */
typedef struct {
    double instructions;
    double round_trips; /* to memory, one after the other */
    double l1_time;
    double l2_bytes; /* that it loads, without those that its neighbours along the width load too */
} WarpWork;

/* So many times, a thread loads some pixels and multiplies them. */
static WarpWork work_of_steps(const DirectShape *shape, const Tiling *tiling, Traffic read, double steps) {
    double conversions = shape->bytes[X] < REGISTER_BYTES ? read.elements : 0;
    double own_share = tiling->tile_m / (double)touched(shape, tiling, read_side(shape), 0);
    double step = (double)tile_multiply_adds(shape, tiling) + read.accesses * ACCESS + conversions + STAGING;
    return (WarpWork){.instructions = 4 * STAGING + steps * step,
                      .round_trips = steps * ceil(read.accesses / LOADS_TOGETHER),
                      .l1_time = steps * read.lines * LINE,
                      .l2_bytes = steps * read.sectors * SECTOR_BYTES * own_share};
}

static double step_weights(const DirectShape *shape, const Tiling *tiling) {
    return (double)(taps_of(shape) * pairs_of(shape, tiling));
}

/* It stages its share of the weights, reads them back in each step, and stores its tile. */
static WarpWork work_on_pixels(const DirectShape *shape, const Tiling *tiling) {
    enum { WEIGHTS_IN_FLIGHT = 8, WIDEST_READ = 4 };
    double steps = (double)steps_of(shape, tiling), weights = step_weights(shape, tiling);
    WarpWork work = work_of_steps(shape, tiling, traffic_of(shape, tiling, read_side(shape)), steps);

    double staged = ceil(steps * weights * tiling->warps_n / DIRECT_THREADS);
    double reads = weights / (double)lowest_bit(pairs_of(shape, tiling) | WIDEST_READ);
    double lines = lanes_take_columns(shape) ? MAX(reads, weights * tiling->warps_n / WARP_THREADS) : reads;
    work.instructions += staged * STAGING + steps * reads;
    work.round_trips += ceil(staged / WEIGHTS_IN_FLIGHT);
    work.l1_time += steps * lines * LINE;

    const Traffic written = traffic_of(shape, tiling, !read_side(shape));
    work.instructions += written.accesses * ACCESS + (shape->bytes[X] < REGISTER_BYTES ? written.elements / 2 : 0);
    work.l1_time += written.lines * LINE + written.sectors * STORED_SECTOR;
    return work;
}

/* A step is a tile of both tensors. Then it adds up its lanes' sums, and writes its share of the block's. */
static WarpWork work_on_filters(const DirectShape *shape, const Tiling *tiling, double tiles) {
    const Traffic x = traffic_of(shape, tiling, X), y = traffic_of(shape, tiling, Y);
    const Traffic both = {x.accesses + y.accesses, x.elements + y.elements, x.lines + y.lines, x.sectors + y.sectors};
    WarpWork work = work_of_steps(shape, tiling, both, tiles);
    double weights = step_weights(shape, tiling), shuffles = log2((double)WARP_THREADS / tiling->warps_n);
    work.instructions += 2 * weights * (1 + shuffles) + ceil(weights * tiling->warps_n / DIRECT_THREADS) * STAGING;
    return work;
}

static double tensor_bytes(const DirectShape *shape, int side) {
    double bytes = (double)(shape->groups * shape->channels[side] * shape->bytes[side]) * (double)shape->n;
    for (const Axis *axis = shape->axes; axis < shape->axes + MOST_AXES; axis++)
        bytes *= (double)(side == X ? axis->input : axis->output);
    return bytes;
}

static double cube(double x) { return x * x * x; }

/* The SMs, the caches and DRAM work at once, so the time is a little more than the longest of theirs. */
double direct_cost(const void *given, const Tiling *tiling) {
    enum { SM_REGISTERS = 64 << 10, SM_SHARED_BYTES = 200 << 10, WARPS = DIRECT_THREADS / WARP_THREADS };
    const DirectShape *shape = given;
    double rounds = (double)ceil_div(direct_tiles(shape, tiling), DIRECT_THREADS / tiling->warps_n);
    double blocks = (double)ceil_div(direct_columns(shape, tiling), tiling->warps_n);
    blocks *= sums_pixels(shape) ? tiling->splits : rounds;
    const WarpWork warp = sums_pixels(shape) ? work_on_filters(shape, tiling, ceil(rounds / tiling->splits))
                                             : work_on_pixels(shape, tiling);

    double sm_blocks = ceil(blocks / (double)shape->sm_count);
    int64_t resident =
        MIN(SM_REGISTERS / DIRECT_THREADS / registers_of(shape, tiling), SM_SHARED_BYTES / shared_bytes(shape, tiling));
    double latency = BLOCK_LATENCY + warp.instructions * WARP_ALONE + warp.round_trips * ROUND_TRIP;
    double waiting = MAX(sm_blocks / (double)resident, 1) * latency;
    double issuing = sm_blocks * WARPS * warp.instructions * INSTRUCTION;
    double l1 = sm_blocks * WARPS * warp.l1_time;

    double l2 = blocks * WARPS * warp.l2_bytes * LOADED_BYTE * H200_SMS / (double)shape->sm_count;
    double dram =
        (tensor_bytes(shape, X) + tensor_bytes(shape, Y)) * DRAM_BYTE * H200_BANDWIDTH / (double)shape->bandwidth;
    double time = cbrt(cube(waiting) + cube(issuing) + cube(l1) + cube(l2) + cube(dram));

    double partial_bytes = blocks * tiling->warps_n * step_weights(shape, tiling) * REGISTER_BYTES;
    return tiling->splits == 1 ? time : time + SECOND_KERNEL + partial_bytes * PARTIAL_BYTE;
}
