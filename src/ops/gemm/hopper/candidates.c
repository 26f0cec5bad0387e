/* candidates.c: the tilings that Hopper's GEMM offers for a problem. The search goes from the bottom of this file to
 * the top: the orientation, the tile's width and depth, its height, the cluster, and last how k is split. Of two
 * tilings that cost the same, the first is taken. */
#include "ops/gemm/hopper/tiling.h"

enum {
    FEWEST_STAGES = 3,
    FEWEST_K_TILES_IN_A_SPLIT = 4,         /* through the workspace */
    FEWEST_K_TILES_IN_A_CLUSTER_SPLIT = 2, /* through shared memory, which costs less */
    NARROWEST_SPLIT_TILE = 16,             /* columns, through the workspace */
    LONGEST_SPLIT_K = 1 << 24              /* so that 32 bits can count the k-tiles of all the split tiles */
};

typedef struct {
    const HopperShape *shape;
    TilingVisit *visit;
    void *context;
} Search;

static void offer(const Search *search, Tiling tiling) {
    const HopperShape *shape = search->shape;
    bool splits_k = tiling.stream_k || tiling.splits > 1 || tiling.cluster_k;
    if (shape->has_own_k && (tiling.ping_pong || splits_k)) /* these need tiles with equal k */
        return;
    if (shape->is_grouped && splits_k) /* the host would have to know how many tiles there are */
        return;
    if (shape->group_axis == DIRK_AXIS_K && tiling.tile_k * shape->bytes[0] > LINE_BYTES && shape->bytes[0] == 1)
        return; /* the edges of such ranges are cleared in k-tiles of one line */
    if (stage_count(shape, &tiling) >= FEWEST_STAGES &&
        schedule_of(shape, &tiling).partials_bytes <= (size_t)shape->partials_limit)
        search->visit(search->context, &tiling);
}

/* The most splits that so many clusters can take, with none left empty. */
static int splits_to_fill(const Schedule *unsplit, int64_t clusters) {
    int64_t most = MIN(clusters / unsplit->tiles, unsplit->k_tiles / FEWEST_K_TILES_IN_A_SPLIT);
    if (most < 2)
        return 1;
    return (int)ceil_div(unsplit->k_tiles, ceil_div(unsplit->k_tiles, most));
}

/* Split-K pays only while it fills idle SMs. Filling half of them may be better, since there is less to reduce. */
static void each_split_k(const Search *search, Tiling tiling, const Schedule *unsplit) {
    int for_half = splits_to_fill(unsplit, unsplit->clusters / 2);
    int for_all = splits_to_fill(unsplit, unsplit->clusters);
    tiling.splits = for_half;
    if (for_half > 1)
        offer(search, tiling);
    tiling.splits = for_all;
    if (for_all > for_half)
        offer(search, tiling);
}

/* Stream-K pays where there are between a quarter of a wave and 32 waves, and the last is under 7/8 full. */
static void offer_stream_k(const Search *search, Tiling tiling, const Schedule *unsplit) {
    int64_t wave = unsplit->clusters;
    int64_t last_wave = unsplit->tiles % wave;
    bool has_enough_to_share = last_wave * unsplit->k_tiles >= FEWEST_K_TILES_IN_A_SPLIT * wave;
    bool has_few_waves = 4 * unsplit->tiles > wave && unsplit->tiles < 32 * wave;
    tiling.stream_k = true;
    if (has_enough_to_share && has_few_waves && 8 * last_wave < 7 * wave)
        offer(search, tiling);
}

/* A cluster lies within one GPC, so clusters of more than two blocks leave some SMs unused. The table has the SMs that
 * each size can use on an H100 SXM. Where a card has a smaller share, some clusters wait for a second wave. */
static int usable_sms(const HopperShape *shape, int cluster_blocks) {
    static const int of_h100[LARGEST_PORTABLE_CLUSTER + 1] = {0, 132, 132, 117, 120, 110, 102, 105, 120};
    if (cluster_blocks > shape->cluster_limit)
        return 0;
    return shape->sm_count * of_h100[cluster_blocks] / of_h100[1];
}

/* Split-K within a cluster, where that still makes a single wave. */
static void each_cluster_k(const Search *search, Tiling tiling, const Schedule *unsplit) {
    static const int choices[] = {2, 3, 4, 8};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        tiling.cluster_k = choices[i];
        int blocks = tiling.cluster_m * tiling.cluster_n * tiling.cluster_k;
        if (unsplit->tiles * blocks <= usable_sms(search->shape, blocks) &&
            unsplit->k_tiles / tiling.cluster_k >= FEWEST_K_TILES_IN_A_CLUSTER_SPLIT)
            offer(search, tiling);
    }
}

static void each_way_to_split_k(const Search *search, Tiling tiling) {
    const Schedule unsplit = schedule_of(search->shape, &tiling);
    bool width_is_power_of_two = !(tiling.tile_n & (tiling.tile_n - 1));
    if (width_is_power_of_two && output_columns(search->shape, &tiling) >= NARROWEST_SPLIT_TILE &&
        search->shape->k < LONGEST_SPLIT_K) {
        each_split_k(search, tiling, &unsplit);
        offer_stream_k(search, tiling, &unsplit);
    }
    each_cluster_k(search, tiling, &unsplit);
}

static void each_cluster(const Search *search, Tiling tiling) {
    static const int clusters[][2] = {{1, 1}, {2, 1}, {1, 2}};
    const HopperShape *shape = search->shape;
    for (size_t i = 0; i < COUNT_OF(clusters); i++) {
        tiling.cluster_m = clusters[i][0];
        tiling.cluster_n = clusters[i][1];
        const TiledOperand a = tiled_operand(shape, &tiling, 0);
        const TiledOperand b = tiled_operand(shape, &tiling, 1);
        bool has_idle_block =
            (tiling.cluster_m > 1 && a.extent <= a.tile) || (tiling.cluster_n > 1 && b.extent <= b.tile);
        bool multicasts_indexed_a = shape->has_indexed_a && (tiling.transposes ? b : a).multicast > 1;
        if (has_idle_block || multicasts_indexed_a || tiling.cluster_m * tiling.cluster_n > shape->sm_count)
            continue;
        if (!tiling.ping_pong) {
            offer(search, tiling);
            each_way_to_split_k(search, tiling);
        } else if (a.tiles * b.tiles * shape->batches > shape->sm_count) { /* the second consumer needs a tile too */
            offer(search, tiling);
        }
    }
}

/* Up to the first height that covers m rows. */
static void each_height(const Search *search, Tiling tiling, int64_t m) {
    const HopperShape *shape = search->shape;
    bool may_be_tall = tiling.tile_n >= 128;
    bool may_ping_pong = shape->loop == LOOP_PLAIN && tiling.tile_n % 64 == 0;
    int tallest = (may_be_tall ? 4 : 2) * WGMMA_ROWS;
    for (int height = WGMMA_ROWS; height <= tallest && height < m + WGMMA_ROWS; height += WGMMA_ROWS) {
        tiling.tile_m = height;
        tiling.ping_pong = false;
        if (fits_registers(shape, &tiling))
            each_cluster(search, tiling);
        tiling.ping_pong = true;
        if (may_ping_pong && height <= 2 * WGMMA_ROWS && fits_registers(shape, &tiling))
            each_cluster(search, tiling);
    }
}

/* A k-tile is usually one line deep. */
static int usual_tile_k(const HopperShape *shape, int width) {
    if (shape->loop == LOOP_TRANSPOSING)
        return LINE_BYTES / shape->bytes[0];
    if (shape->loop == LOOP_WIDENING) /* a line of the wider operand, or two in a narrow tile */
        return (width > 64 ? LINE_BYTES : 2 * LINE_BYTES) / MAX(shape->bytes[0], shape->bytes[1]);
    /* Where loading or promoting is the limit, a sparse A's half of the values makes a whole line too. */
    int widest_deep_tile = shape->loop == LOOP_PROMOTING ? 128 : 64;
    bool is_deep = shape->is_sparse && !shape->is_gated && width <= widest_deep_tile;
    return (is_deep ? 2 * LINE_BYTES : LINE_BYTES) / shape->bytes[0];
}

static bool may_be_shallow(const HopperShape *shape) {
    bool is_gathered = shape->is_view[0] || shape->is_view[1] || shape->has_indexed_a;
    bool has_loop = shape->loop == LOOP_PLAIN || (shape->loop == LOOP_PROMOTING && !is_scaled(shape));
    return has_loop && shape->bytes[0] <= 2 && !shape->is_sparse && !shape->is_grouped && !is_gathered;
}

/* Odd multiples of 16 columns fit the waves better where n is short, as it is for a batch of tokens. Their subtiles are
 * narrow, so D's lines must run the other way. */
static bool has_fine_widths(const HopperShape *shape, bool transposes) {
    enum { LONGEST_N = 2048 };
    bool is_plain = shape->loop == LOOP_PLAIN && !shape->is_sparse && !shape->is_grouped && !shape->is_triangle &&
                    !shape->is_view[0] && !shape->is_view[1];
    return is_plain && shape->stores_by_tma && shape->is_d_row_major == transposes &&
           (transposes ? shape->m : shape->n) <= LONGEST_N;
}

static void each_width(const Search *search, bool transposes) {
    enum { STEP = 16, WIDEST = 256 };
    const HopperShape *shape = search->shape;
    int64_t m = transposes ? shape->n : shape->m;
    int64_t n = transposes ? shape->m : shape->n;
    /* An n-major tile needs whole rows of its swizzle, which are a line or, in the narrowest tile, half of one. With
     * SwiGLU, each half of the tile must be such a width. */
    int multiple = (shape->is_k_major[!transposes] ? STEP : MN_MAJOR_LINE) << shape->is_gated;
    int narrowest = multiple == MN_MAJOR_LINE ? MN_MAJOR_LINE / 2 : multiple;
    for (int width = STEP; width <= WIDEST; width += STEP) {
        bool is_half_empty = n <= width / 2;
        if (width != narrowest && (width % multiple || is_half_empty))
            continue;
        if (width > 64 && width % (2 * STEP) && !has_fine_widths(shape, transposes))
            continue;
        Tiling tiling = {.tile_n = width, .tile_k = usual_tile_k(shape, width), .splits = 1, .transposes = transposes};
        each_height(search, tiling, m);

        /* TMA is slow to fill a k-tile with zeros, so a short k is also offered a shallower one. */
        Tiling shallow = tiling;
        while (may_be_shallow(shape) && shallow.tile_k / 2 >= shape->k &&
               shallow.tile_k * shape->bytes[0] > LINE_BYTES / 4)
            shallow.tile_k /= 2;
        if (shallow.tile_k < tiling.tile_k)
            each_height(search, shallow, m);

        /* The smallest tiles spend their time on barriers, so they are also offered twice as deep. */
        tiling.tile_k *= 2;
        bool may_be_deep = shape->loop == LOOP_PLAIN || is_scaled(shape);
        if (width <= 64 && may_be_deep && !shape->is_sparse && shape->k > tiling.tile_k)
            each_height(search, tiling, MIN(m, WGMMA_ROWS));
    }
}

/* A narrow tile of packed weights has little to do in each k-tile, so it is deep, and may be as tall as any. A
 * multicast gains nothing here. */
static void each_packed_tile(const Search *search) {
    static const int widths[] = {8, 16, 32, 48, 64, 96, 128, 160, 192, 224, 256};
    const HopperShape *shape = search->shape;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        int width = widths[i];
        Tiling tiling = {
            .tile_n = width << shape->is_gated, .cluster_m = 1, .cluster_n = 1, .splits = 1, .transposes = true};
        if (width > 16 && shape->m <= width / 2)
            continue;
        int tallest = MIN(tiling.tile_n > 128 ? 2
                          : width > 64        ? 3
                                              : 4,
                          (int)ceil_div(shape->n >> shape->is_gated, WGMMA_ROWS));
        for (int height = 1; height <= tallest && tiling.tile_n <= 256; height++) {
            tiling.tile_m = height * WGMMA_ROWS;
            tiling.tile_k = packed_tile_k(shape, &tiling);
            if (!fits_registers(shape, &tiling))
                continue;
            offer(search, tiling);
            each_way_to_split_k(search, tiling);
        }
    }
}

void hopper_each_tiling(const void *shape, TilingVisit *visit, void *context) {
    const Search search = {shape, visit, context};
    if (search.shape->is_packed) {
        each_packed_tile(&search);
        return;
    }
    if (!search.shape->must_transpose)
        each_width(&search, false);
    if (search.shape->may_transpose)
        each_width(&search, true);
}
