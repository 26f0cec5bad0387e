/* cost.c: estimates how long Hopper's GEMM takes with a tiling. Times are in microseconds, and a line is 128 bytes.
 * costs.h gives each coefficient's unit and meaning. */
#include "ops/gemm/hopper/costs.h"
#include "ops/gemm/hopper/tiling.h"
#include <math.h>

#define AS_COST_VALUE(name, value) value,
const double fitted_costs[COST_COUNT] = {COSTS(AS_COST_VALUE)};

typedef struct {
    const double *costs;
    const HopperShape *shape;
    const Tiling *tiling;
    TiledOperand a, b;
    Schedule schedule;
    int stages;
    double k_tile_time;               /* with every block of the grid busy */
    double store_time, epilogue_time; /* of one tile */
} Model;

#define COST(name) (model->costs[COST_##name])

/* Units that work side by side take a little longer together than the slowest does alone. The 4-norm models that. */
#define OVERLAPPED(...) overlapped((const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})))
static double overlapped(const double *times, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += times[i] * times[i] * times[i] * times[i];
    return sqrt(sqrt(sum));
}

static bool multicasts(const Model *model) { return model->a.multicast * model->b.multicast > 1; }

/* How many of a tile's rows lie inside the matrix, on average. */
static double rows_inside(const TiledOperand *x) { return (double)x->extent / (double)x->tiles; }

/* The lines in one row of a k-tile. */
static double row_lines(const Model *model, const TiledOperand *x) {
    return model->tiling->tile_k * x->bytes / LINE_BYTES;
}

/* The lines that TMA requests for one k-tile. Rows that straddle cache lines, and boxes that are narrower than a line,
 * take more. */
static double requested_lines(const Model *model, const TiledOperand *x) {
    bool is_narrow = !x->is_k_major && x->tile % MN_MAJOR_LINE;
    return rows_inside(x) * row_lines(model, x) *
           (1 + COST(STRADDLING_ROWS) * x->straddles_lines + COST(NARROW_BOX) * is_narrow);
}

/* The lines of a k-tile that lie beyond the matrix, which TMA is slow to fill with zeros. Over many waves their mean
 * counts, but in a single wave the block at the edge holds all the others up. */
static double zero_filled_lines(const Model *model, const TiledOperand *x) {
    const Schedule *schedule = &model->schedule;
    double loaded_rows = (double)x->tile / x->multicast;
    double mean_rows = (x->tile - rows_inside(x)) / x->multicast;
    double edge_rows = x->is_k_major ? MIN((double)(x->tiles * x->tile - x->extent), loaded_rows) : mean_rows;
    double waves = (double)MAX(schedule->tiles, schedule->clusters) / (double)schedule->clusters;
    double fraction_past_k = 1 - (double)model->shape->k / (double)(schedule->k_tiles * model->tiling->tile_k);
    double rows = mean_rows + (edge_rows - mean_rows) * MIN(COST(EDGE_BLOCK) / waves, 1) +
                  COST(ZERO_K) * fraction_past_k * loaded_rows;
    return rows * row_lines(model, x) * (1 + COST(ZERO_MULTICAST) * (x->multicast > 1));
}

/* The lines that a block takes from L2 for one k-tile. Neighbouring clusters share one operand, so the other counts for
 * more. */
static double l2_lines(const Model *model) {
    double a = requested_lines(model, &model->a) / model->a.multicast;
    double b = requested_lines(model, &model->b) / model->b.multicast;
    if (rasterises_along_n(model->shape, model->tiling, &model->schedule))
        return a + COST(L2_UNSHARED) * b;
    return COST(L2_UNSHARED) * a + b;
}

/* The lines along k that the tensor cores go through for one k-tile. */
static double mma_depth(const Model *model) {
    if (model->shape->is_sparse) /* sparse MMAs fall short of twice the rate, because they still read all of B */
        return COST(SPARSE) * row_lines(model, &model->b);
    if (model->shape->loop == LOOP_THREE_PRODUCT || model->shape->loop == LOOP_SPLITTING)
        return 3; /* its k-tile is one line deep, and is multiplied three times */
    return row_lines(model, &model->b);
}

/* The lines that wgmma reads from shared memory for one k-tile. Each 64 rows of A are read with all of B. */
static double shared_lines_read(const Model *model) {
    return mma_depth(model) * model->a.tile / WGMMA_ROWS * (WGMMA_ROWS + model->b.tile);
}

/* Some main loops wait for each k-tile's wgmmas. This is what a consumer then spends on 64 rows besides the MMAs. */
static double wait_time(const Model *model) {
    if (is_scaled(model->shape))
        return (COST(SCALING_WAIT) + COST(PROMOTING_COLUMN) * model->b.tile) * mma_depth(model);
    switch (model->shape->loop) {
    case LOOP_PROMOTING: return COST(PROMOTING_WAIT) + COST(PROMOTING_COLUMN) * model->b.tile;
    case LOOP_WIDENING:
        return model->shape->bytes[0] == REGISTER_BYTES
                   ? COST(TF32_WAIT)
                   : COST(WIDENING_WAIT) + COST(WIDENING_K) * model->tiling->tile_k;
    case LOOP_SPLITTING: return COST(SPLITTING_WAIT) + COST(PROMOTING_COLUMN) * model->b.tile;
    case LOOP_THREE_PRODUCT: return COST(THREE_PRODUCT_WAIT) + COST(PROMOTING_COLUMN) * model->b.tile;
    default: return model->shape->is_sparse ? COST(PROMOTING_WAIT) : 0;
    }
}

/* The threads' work on block scales, beyond that of promoting, is not hidden. */
static double scaling_time(const Model *model) {
    if (!is_scaled(model->shape))
        return 0;
    int columns = staged_lines_per_scale(model->shape, model->tiling, 1) == 1 ? model->b.tile : 0;
    bool is_one_wide_wave =
        model->schedule.tiles <= model->schedule.clusters && MIN(model->a.tile, model->b.tile) >= 128;
    double idle = COST(SCALING) + COST(SCALING_MULTICAST) * (is_one_wide_wave && multicasts(model));
    return (idle + COST(SCALING_COLUMN) * columns * model->a.tile / WGMMA_ROWS) * mma_depth(model);
}

/* In im2col mode, TMA works out each pixel's address. The blocks of a multicast share that work. */
static double im2col_time(const Model *model, const TiledOperand *x) {
    if (!x->is_im2col)
        return 0;
    double line_time = x->is_k_major ? COST(IM2COL_LINE) : COST(IM2COL_LINE_OF_K);
    return line_time * x->tile * row_lines(model, x) / x->multicast;
}

static double tma_time(const Model *model, double busy_sms) {
    /* Two SMs share a port, and blocks take all the ports before they share any. */
    bool shares_port = 2 * busy_sms > model->shape->sm_count;
    double line_time = COST(TMA_LINE) + COST(SHARED_PORT_LINE) * shares_port;
    return line_time * (requested_lines(model, &model->a) + requested_lines(model, &model->b)) +
           COST(TMA_ZERO_LINE) * (zero_filled_lines(model, &model->a) + zero_filled_lines(model, &model->b));
}

/* One turn of the main loop, in which all these units work side by side. */
static double k_tile_time(const Model *model, double busy_sms) {
    const TiledOperand *a = &model->a, *b = &model->b;
    int consumers = consumers_per_tile(model->tiling);
    bool splits_k_in_cluster = model->tiling->cluster_k > 0;
    double depth = mma_depth(model);
    double mma = COST(MMA) * a->tile * b->tile * depth * (1 + COST(MMA_THREE_CONSUMERS) * (consumers == 3));
    double waits = wait_time(model) * a->tile / WGMMA_ROWS;
    double tensor_cores = MAX(mma, (mma + waits) / consumers); /* one consumer multiplies while another waits */
    tensor_cores += scaling_time(model);
    if (model->shape->loop == LOOP_TRANSPOSING) /* its consumers keep in step, so none hides another's work */
        tensor_cores = COST(TRANSPOSING_WAIT) + COST(TRANSPOSING_MMA) * mma;
    if (model->shape->loop == LOOP_SPLITTING && !b->is_k_major)
        tensor_cores *= COST(SPLITTING_TRANSPOSED);
    double shared_memory = COST(K_TILE) + COST(K_TILE_DEPTH) * depth + COST(SHARED_READ) * shared_lines_read(model);
    double im2col = im2col_time(model, a) + im2col_time(model, b);
    double l2 = COST(L2_LINE) * l2_lines(model) * busy_sms * (1 + COST(L2_CLUSTER_K) * splits_k_in_cluster);
    double latency = (COST(LATENCY) + COST(MULTICAST_LATENCY) * multicasts(model)) / model->stages;
    return OVERLAPPED(tensor_cores, waits / consumers, shared_memory, tma_time(model, busy_sms), im2col, l2, latency);
}

/* The subtiles that one consumer writes of a tile. */
static int subtile_count(const Model *model) {
    int columns = output_columns(model->shape, model->tiling);
    return wgmmas_along_m(model->tiling) * columns / subtile_columns(model->shape, model->tiling);
}

static double tile_outputs(const Model *model) { return model->a.tile * output_columns(model->shape, model->tiling); }

static double store_time(const Model *model) {
    double by_tma =
        COST(STORE_BYTE) * tile_outputs(model) * model->shape->d_bytes + COST(STORE_SUBTILE) * subtile_count(model);
    return model->shape->outputs * (model->shape->stores_by_tma ? by_tma : by_tma * COST(STORE_BY_THREADS));
}

/* Each subtile waits for its loads. A thread has few rows and many columns, and its neighbours have the same rows, so
 * a vector costs far more along the columns. */
static double epilogue_time(const Model *model) {
    const HopperShape *shape = model->shape;
    bool transposes = model->tiling->transposes;
    bool is_staged = source_stages(shape, model->tiling);
    int matrices = shape->matrices[0] + shape->matrices[1] - is_staged;
    int crosswise = shape->matrices[!transposes] - (is_staged && shape->is_d_row_major == transposes);
    double width = subtile_columns(shape, model->tiling) * shape->d_bytes / (double)LINE_BYTES;
    double matrix_loads = COST(EPILOGUE_MATRIX) * matrices + COST(EPILOGUE_CROSSWISE) * crosswise;
    double subtile_loads = COST(EPILOGUE_ROW_VECTOR) * shape->vectors[transposes] +
                           COST(EPILOGUE_COLUMN_VECTOR) * shape->vectors[!transposes] +
                           matrix_loads * (width + COST(EPILOGUE_NARROW) * (1 - width));
    if (loads_subtile_ahead(shape, model->tiling))
        subtile_loads *= COST(EPILOGUE_AHEAD);
    double loads = (subtile_loads + COST(EPILOGUE_STAGED) * is_staged * width) * subtile_count(model);
    bool is_alone = consumers_per_tile(model->tiling) == 1;
    double arithmetic =
        COST(EPILOGUE_OPERATION) * shape->operations * tile_outputs(model) * (1 + COST(EPILOGUE_ALONE) * is_alone);
    return loads + arithmetic;
}

/* From the start of one tile to the start of the next, given the time of its main loop. */
static double tile_period(const Model *model, double main_loop) {
    double store = model->store_time;
    double in_turn = main_loop + model->epilogue_time + store;
    if (model->tiling->ping_pong)
        return OVERLAPPED(main_loop, in_turn / 2);
    double exposed = is_scaled(model->shape) ? COST(SCALED_DEFERRED_STORE) : COST(DEFERRED_STORE);
    if (defers_store(model->shape, model->tiling, &model->schedule))
        return OVERLAPPED(main_loop, store) + exposed * store + model->epilogue_time;
    if (stages_beside_whole_tile(model->shape, model->tiling, &model->schedule))
        return main_loop + model->epilogue_time + COST(WHOLE_TILE_STORE) * store;
    return in_turn;
}

/* The waves of tiles whose k is not split. If nothing follows them, start_and_end_time has the last one's store. */
static double whole_tiles_time(const Model *model) {
    const Schedule *schedule = &model->schedule;
    if (!schedule->whole_tiles || model->tiling->cluster_k)
        return 0;
    double waves = (double)ceil_div(schedule->whole_tiles, schedule->clusters);
    double busy_sms = (double)schedule->whole_tiles * model->a.multicast * model->b.multicast / waves;
    double main_loop = (double)schedule->k_tiles * k_tile_time(model, busy_sms) + COST(TILE);
    double period = tile_period(model, main_loop);
    return (waves - 1) * period + (schedule->partials_bytes ? period : main_loop);
}

/* One block's part of the tiles whose k is split. */
static double split_tiles_time(const Model *model) {
    const Schedule *schedule = &model->schedule;
    double main_loop = (double)schedule->k_tiles_per_cluster * model->k_tile_time;
    if (model->tiling->cluster_k)
        return main_loop;
    if (!schedule->partials_bytes)
        return 0;
    bool stream_k = model->tiling->stream_k;
    int tiles_touched = stream_k ? 2 : 1;
    double writing = COST(PARTIAL_WRITE) * model->a.tile * model->b.tile * ACCUMULATOR_BYTES;
    return main_loop * (1 + COST(STREAM_K) * stream_k) + tiles_touched * (COST(TILE) + writing);
}

/* The blocks of a cluster that splits k each keep a share of the tile, and send the rest to the others. */
static double exchange_time(const Model *model) {
    int blocks = model->tiling->cluster_k;
    double tile_bytes = model->a.tile * model->b.tile * ACCUMULATOR_BYTES;
    double sent_bytes = tile_bytes * (blocks - 1) / blocks;
    return COST(EXCHANGE) + COST(EXCHANGE_BLOCK) * blocks + COST(EXCHANGE_BYTE) * sent_bytes +
           COST(EXCHANGE_ROUND) * exchange_rounds(model->shape, model->tiling) +
           COST(EXCHANGE_EPILOGUE) * model->epilogue_time / blocks;
}

/* The second kernel of split-K and stream-K. */
static double reduction_time(const Model *model) {
    const Schedule *schedule = &model->schedule;
    int warps = reducing_warps(schedule);
    int64_t partials_per_warp = ceil_div(schedule->padded_k_tiles, schedule->k_tiles_per_cluster * warps);
    return COST(REDUCTION) + COST(REDUCTION_PARTIAL) * (double)partials_per_warp + COST(REDUCTION_WARP) * (warps - 1) +
           COST(REDUCTION_BYTE) * (double)schedule->partials_bytes;
}

/* Each band of tiles goes through all of B, and finds in L2 only as much of it as fits there. Bands that run at the
 * same time share one pass. */
static double passes_over_b(const Model *model, double matrix_bytes) {
    const Schedule *schedule = &model->schedule;
    int band = band_of(model->shape, model->tiling, schedule);
    int64_t bands = band < 0 ? 1 : ceil_div(model->a.tiles / model->tiling->cluster_m, band);
    int64_t waves = ceil_div(schedule->tiles / model->shape->batches, schedule->clusters);
    double missing = MAX(1 - COST(L2_SHARE) * model->shape->l2_bytes / matrix_bytes, 0);
    return 1 + (double)(MIN(bands, waves) - 1) * missing;
}

/* The bytes that DRAM gives for the kernel's A (side 0) or B. An operand that several clusters read misses L2 more
 * than once, and short runs waste some of DRAM's time. */
static double dram_bytes_read(const Model *model, int side) {
    const TiledOperand *x = side ? &model->b : &model->a;
    const TiledOperand *other = side ? &model->a : &model->b;
    int repeats = model->shape->repeats[side ^ model->tiling->transposes];
    double distinct_bytes =
        (double)x->matrices * (double)x->extent * (double)model->shape->k * x->bytes / (1 + repeats);
    double reading_clusters = (double)other->tiles / x->multicast;
    double run_lines = x->is_k_major ? row_lines(model, x) : x->tile * x->bytes / LINE_BYTES;
    double misses = 0;
    if (!is_read_once(model->shape, model->tiling, side))
        misses = COST(KEPT) + COST(REREAD) * (1 - x->multicast / (double)other->tiles);
    double passes = side ? passes_over_b(model, distinct_bytes / (double)x->matrices) : 1;
    return distinct_bytes * (passes + COST(READERS) * log2(reading_clusters)) *
           (1 + COST(SHORT_RUN) / run_lines + misses);
}

static double dram_time(const Model *model) {
    const HopperShape *shape = model->shape;
    double outputs = (double)shape->batches * (double)shape->m * (double)(shape->n >> shape->is_gated);
    double output_time =
        COST(WRITE_BYTE) * shape->d_bytes * shape->outputs + COST(EPILOGUE_READ_BYTE) * shape->matrix_bytes;
    double bytes_read = dram_bytes_read(model, 0) + dram_bytes_read(model, 1);
    return (COST(READ_BYTE) * bytes_read + outputs * output_time) * H100_BANDWIDTH / shape->bandwidth *
           (1 + COST(FEW_BLOCKS) * shape->sm_count / (double)model->schedule.blocks);
}

/* A tiny operand lies in a few slices of L2, and every tile asks them for each of its rows, however short. */
static double hot_rows_time(const Model *model, int side) {
    enum { BYTES_IN_ONE_SLICE = 256 };
    const TiledOperand *x = side ? &model->b : &model->a;
    const TiledOperand *other = side ? &model->a : &model->b;
    double row_bytes = (double)(x->is_k_major ? model->shape->k : x->extent) * x->bytes;
    if (row_bytes >= LINE_BYTES || model->shape->is_view[side ^ model->tiling->transposes])
        return 0;
    double rows = (double)(x->is_k_major ? x->extent : model->shape->k);
    double requests = rows * (double)(other->tiles * model->shape->batches) / x->multicast;
    return COST(HOT_ROW) * requests / sqrt(1 + (double)x->matrices * rows * row_bytes / BYTES_IN_ONE_SLICE);
}

/* In a long product the GPU slows its clock to stay within its power limit, so the energy of a tiling costs time. */
static double power_limit_time(const Model *model) {
    const TiledOperand *a = &model->a, *b = &model->b;
    double k_tiles = (double)model->schedule.tiles * a->multicast * b->multicast * (double)model->schedule.k_tiles;
    double multiplying = k_tiles * COST(MMA_ENERGY) * rows_inside(a) * rows_inside(b) * mma_depth(model);
    double lines = requested_lines(model, a) / a->multicast + requested_lines(model, b) / b->multicast;
    double moving = k_tiles * (COST(SHARED_ENERGY) * shared_lines_read(model) + COST(L2_ENERGY) * lines);
    return (multiplying + moving) * multiplying / (multiplying + COST(THROTTLING_ONSET));
}

/* Nothing overlaps the first filling of the stages, or the end of the last tile. */
static double start_and_end_time(const Model *model) {
    const Tiling *tiling = model->tiling;
    double first_k_tiles = (double)MIN(model->schedule.k_tiles_per_cluster, model->stages);
    double stage_lines = requested_lines(model, &model->a) + requested_lines(model, &model->b);
    double start = COST(LAUNCH) + COST(LAUNCH_MULTICAST) * multicasts(model) + COST(FIRST_STAGE_LINE) * stage_lines +
                   COST(PIPELINE_FILL) * first_k_tiles * model->k_tile_time;
    if (tiling->cluster_k)
        return start + exchange_time(model);
    if (model->schedule.partials_bytes)
        return start + reduction_time(model);
    double exposed = tiling->ping_pong ? COST(PING_PONG_LAST_TILE) : COST(LAST_TILE);
    return start + exposed * (model->store_time + model->epilogue_time);
}

double estimated_time(const double *costs, const HopperShape *shape, const Tiling *tiling) {
    if (shape->mean_group)
        return estimated_group_time(costs, shape, tiling);
    if (shape->is_packed)
        return estimated_packed_time(shape, tiling);
    Model model = {.costs = costs,
                   .shape = shape,
                   .tiling = tiling,
                   .a = tiled_operand(shape, tiling, 0),
                   .b = tiled_operand(shape, tiling, 1),
                   .schedule = schedule_of(shape, tiling),
                   .stages = stage_count(shape, tiling)};
    model.k_tile_time = k_tile_time(&model, (double)model.schedule.blocks);
    model.store_time = store_time(&model);
    model.epilogue_time = epilogue_time(&model);
    double computing = whole_tiles_time(&model) + split_tiles_time(&model);
    double hot_rows = MAX(hot_rows_time(&model, 0), hot_rows_time(&model, 1));
    return start_and_end_time(&model) + OVERLAPPED(computing, hot_rows, dram_time(&model), power_limit_time(&model));
}

double hopper_cost(const void *shape, const Tiling *tiling) { return estimated_time(fitted_costs, shape, tiling); }
