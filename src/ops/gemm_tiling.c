/* The tilings that the Hopper kernel has for a problem. */
#include "ops/gemm_tiling.h"

enum { FEWEST_STEPS_PER_STINT = 4, FEWEST_STAGES = 3 };

/* A sparse A has half of its values, and their metadata. */
static double bytes_for_each_k(const TilingProblem *problem, int which) {
    int bytes = problem->bytes[which];
    return problem->is_sparse && !which ? bytes / 2.0 + MAX(bytes, 2) / 16.0 : bytes;
}

Factor factor_of(const TilingProblem *problem, const Tiling *tiling, int side) {
    int which = side ^ tiling->transposes, tile = side ? tiling->tile_n : tiling->tile_m;
    int cluster = side ? tiling->cluster_n : tiling->cluster_m;
    int64_t extent = which ? problem->n : problem->m;
    bool takes_half_lines = problem->is_sparse && !which && tiling->tile_k * problem->bytes[0] <= 128;
    return (Factor){.extent = extent,
                    .tiles = ceil_div(extent, (int64_t)tile * cluster) * cluster,
                    .copies = problem->copies[which],
                    .tile = tile,
                    .sharers = side ? tiling->cluster_m : tiling->cluster_n,
                    .bytes = bytes_for_each_k(problem, which) * (side && problem->loop == LOOP_THREE_PRODUCT ? 2 : 1),
                    .is_k_major = problem->is_k_major[which],
                    .splits_lines = problem->splits_lines[which] || (takes_half_lines && problem->is_k_major[0])};
}

Schedule schedule_of(const TilingProblem *problem, const Tiling *tiling) {
    int64_t cluster = (int64_t)tiling->cluster_m * tiling->cluster_n, steps = ceil_div(problem->k, tiling->tile_k);
    int64_t tiles =
        factor_of(problem, tiling, 0).tiles * factor_of(problem, tiling, 1).tiles / cluster * problem->batches;
    if (problem->is_triangle)
        tiles = problem->batches * triangle_tiles(problem->n, (int64_t)tiling->tile_m * tiling->cluster_m,
                                                  (int64_t)tiling->tile_n * tiling->cluster_n);
    Schedule schedule = {tiles, steps, MAX(problem->sm_count / cluster, 1), tiles, steps, steps, 0};
    if (tiling->streams) {
        schedule.whole = tiles / schedule.workers * schedule.workers;
        schedule.stint = MAX(ceil_div((tiles - schedule.whole) * steps, schedule.workers), 1);
    } else if (tiling->splits > 1) {
        schedule.stint = ceil_div(steps, tiling->splits);
        schedule.span = ceil_div(steps, schedule.stint) * schedule.stint;
        schedule.workers = tiles * (schedule.span / schedule.stint);
        schedule.whole = 0;
    }
    if (schedule.whole < tiles)
        schedule.partials_bytes = (size_t)((schedule.workers + tiles - schedule.whole - 1) * cluster * tiling->tile_m *
                                           tiling->tile_n * (int64_t)sizeof(float));
    return schedule;
}

static int slabs_of(const Tiling *tiling) { return tiling->tile_m / sharing_consumers(tiling) / WGMMA_ROWS; }

/* What a consumer's thread has left, after its sums and 40 for addresses and arithmetic. */
static int registers_beside_sums(const Tiling *tiling) {
    /* Three consumers have 160, but ptxas needs each wgmma to fit the 128 that they start with. */
    return (sharing_consumers(tiling) == 3 ? 144 : 232) - 40 - slabs_of(tiling) * tiling->tile_n / 2;
}

static int loop_registers(const TilingProblem *problem, const Tiling *tiling) {
    const int fragments[LOOP_COUNT] = {[LOOP_PROMOTING] = tiling->tile_n / 2,
                                       [LOOP_WIDENING] = slabs_of(tiling) * tiling->tile_k / 2,
                                       [LOOP_THREE_PRODUCT] = tiling->tile_n / 2 + 2 * tiling->tile_k};
    return fragments[problem->loop];
}

/* With the loads of this many pieces under way. */
static int epilogue_registers(const TilingProblem *problem, const Tiling *tiling, int pieces) {
    int addresses = 24 * (slabs_of(tiling) - 1) + 16 * problem->has_long_epilogue;
    return problem->fetched ? pieces * problem->fetched + addresses : 0;
}

static bool fits_registers(const TilingProblem *problem, const Tiling *tiling) {
    int epilogue =
        tiling->tile_n > 64 ? epilogue_registers(problem, tiling, 1) : 0; /* so that some tiling always fits */
    return MAX(loop_registers(problem, tiling), epilogue) <= registers_beside_sums(tiling);
}

/* Whether the epilogue starts the next piece's loads before it finishes this one. */
bool fetches_ahead(const TilingProblem *problem, const Tiling *tiling) {
    return problem->fetched &&
           epilogue_registers(problem, tiling, 2) + loop_registers(problem, tiling) < registers_beside_sums(tiling);
}

/* Whether C and the residual are called into L2 as a tile begins. That gains only where tiles are many and short. */
bool prefetches_terms(const TilingProblem *problem, const Schedule *schedule) {
    return problem->matrix_bytes && schedule->steps <= 5 && schedule->whole > 2 * schedule->workers;
}

/* Whether a finished tile waits in registers, to be written during the next. */
bool holds_pieces(const TilingProblem *problem, const Tiling *tiling, const Schedule *schedule) {
    int bytes = tiling->tile_m / sharing_consumers(tiling) * (tiling->tile_n >> problem->is_gated) * problem->d_bytes;
    int epilogue = problem->has_long_epilogue || problem->fetched > 16 ? MAX(problem->fetched, 32) : 0;
    int others = loop_registers(problem, tiling) + epilogue;
    return problem->stores_by_tma && !tiling->alternates && schedule->tiles > schedule->workers &&
           bytes / (128 * 4) + others <= registers_beside_sums(tiling);
}

/* Whether a factor is the larger, and only one step of one cluster needs each line of it. */
bool is_read_once(const TilingProblem *problem, const Tiling *tiling, int side) {
    const Factor x = factor_of(problem, tiling, side), other = factor_of(problem, tiling, !side);
    return other.tiles == x.sharers && !problem->repeats[side ^ tiling->transposes] && !x.splits_lines &&
           x.copies == problem->batches && x.extent * x.copies > other.extent * other.copies;
}

static double stage_bytes(const TilingProblem *problem, const Tiling *tiling, int side) {
    const Factor x = factor_of(problem, tiling, side);
    int slides = problem->slides[side ^ tiling->transposes], k = tiling->tile_k;
    int elements = !slides ? x.tile * k : x.is_k_major ? (x.tile + HALO) * (k / slides) : x.tile / slides * (k + HALO);
    return elements * x.bytes;
}

int stages_in(int shared_bytes, int storing_consumers, const TilingProblem *problem, const Tiling *tiling) {
    int piece = MIN((int)gcd((uint64_t)(tiling->tile_n >> problem->is_gated), 64) * problem->d_bytes, 128) * WGMMA_ROWS;
    int room = shared_bytes - (tiling->splits > 1 ? 0 : storing_consumers * 2 * piece);
    return MIN(room / (int)(stage_bytes(problem, tiling, 0) + stage_bytes(problem, tiling, 1) + 16), MOST_STAGES);
}

int stage_count(const TilingProblem *problem, const Tiling *tiling) {
    return stages_in(SHARED_BYTES, tiling->alternates ? 2 : sharing_consumers(tiling), problem, tiling);
}

typedef struct {
    const TilingProblem *problem;
    void (*visit)(void *context, const Tiling *tiling);
    void *context;
} Walk;

static void offer(const Walk *walk, Tiling tiling) {
    if (walk->problem->has_triangular_factor && (tiling.alternates || tiling.streams || tiling.splits > 1))
        return;
    if (stage_count(walk->problem, &tiling) >= FEWEST_STAGES &&
        schedule_of(walk->problem, &tiling).partials_bytes <= (size_t)walk->problem->partials_limit)
        walk->visit(walk->context, &tiling);
}

/* Sharing k pays only while it fills idle SMs: all of them, or half if that saves on the sum. */
static void each_sharing(const Walk *walk, Tiling tiling) {
    const Schedule plain = schedule_of(walk->problem, &tiling);
    int64_t previous = 1;
    for (int share = 2; share >= 1; share--) {
        int64_t most = MIN(plain.workers / (share * plain.tiles), plain.steps / FEWEST_STEPS_PER_STINT);
        int64_t splits = most < 2 ? 1 : ceil_div(plain.steps, ceil_div(plain.steps, most)); /* so that none is empty */
        tiling.splits = (int)splits;
        if (splits > previous)
            offer(walk, tiling);
        previous = splits;
    }
    tiling.splits = 1;
    tiling.streams = true;
    int64_t left = plain.tiles % plain.workers;
    if (left * plain.steps >= FEWEST_STEPS_PER_STINT * plain.workers && left * 8 < plain.workers * 7 &&
        plain.tiles * 4 > plain.workers && plain.tiles < 4 * plain.workers)
        offer(walk, tiling);
}

static void each_cluster(const Walk *walk, Tiling tiling) {
    static const int clusters[][2] = {{1, 1}, {2, 1}, {1, 2}};
    for (size_t i = 0; i < COUNT_OF(clusters); i++) {
        tiling.cluster_m = clusters[i][0];
        tiling.cluster_n = clusters[i][1];
        const Factor a = factor_of(walk->problem, &tiling, 0), b = factor_of(walk->problem, &tiling, 1);
        if ((tiling.cluster_m > 1 && a.extent <= a.tile) || (tiling.cluster_n > 1 && b.extent <= b.tile) ||
            tiling.cluster_m * tiling.cluster_n > walk->problem->sm_count)
            continue;
        if (tiling.alternates && a.tiles * b.tiles * walk->problem->batches <= walk->problem->sm_count)
            continue;
        offer(walk, tiling);
        if (!tiling.alternates && !(b.tile & (b.tile - 1)) && walk->problem->k < 1 << 24)
            each_sharing(walk, tiling);
    }
}

static void each_height(const Walk *walk, Tiling tiling, int64_t m) {
    for (tiling.tile_m = WGMMA_ROWS; tiling.tile_m <= 4 * WGMMA_ROWS; tiling.tile_m += WGMMA_ROWS) {
        bool is_tall = tiling.tile_m > 2 * WGMMA_ROWS;
        if (tiling.tile_m >= m + WGMMA_ROWS || (is_tall && (tiling.tile_n < 128 || tiling.tile_n % 32)))
            break;
        tiling.alternates = false;
        if (fits_registers(walk->problem, &tiling))
            each_cluster(walk, tiling);
        tiling.alternates = true;
        if (!is_tall && walk->problem->loop == LOOP_PLAIN && tiling.tile_n % 64 == 0 &&
            fits_registers(walk->problem, &tiling))
            each_cluster(walk, tiling);
    }
}

static void each_width(const Walk *walk, bool transposes) {
    static const int widths[] = {16, 32, 48, 64, 96, 128, 160, 192, 224, 256};
    const TilingProblem *problem = walk->problem;
    int64_t m = transposes ? problem->n : problem->m, n = transposes ? problem->m : problem->n;
    /* An n-major tile needs whole rows of its swizzle, and each half of a gated one whole pieces. */
    bool is_k_major = problem->is_k_major[!transposes];
    int step = (is_k_major ? 16 : 64) << problem->is_gated, narrowest = step == 64 ? 32 : step;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        int width = widths[i], bytes = problem->bytes[0];
        if (problem->loop == LOOP_WIDENING)
            bytes = width > 64 ? 2 : 1;
        if (width != narrowest && (width % step || n <= width / 2))
            continue;
        /* Where loading or promoting is the limit, a sparse A's rows are whole cache lines too. */
        bool is_deep =
            problem->is_sparse && !problem->is_gated && width <= (problem->loop == LOOP_PROMOTING ? 128 : 64);
        Tiling tiling = {.tile_n = width, .tile_k = (128 << is_deep) / bytes, .splits = 1, .transposes = transposes};
        each_height(walk, tiling, m);
        tiling.tile_k *= 2; /* the smallest tiles spend their time on barriers */
        if (width <= 64 && problem->loop == LOOP_PLAIN && !problem->is_sparse && problem->k > tiling.tile_k)
            each_height(walk, tiling, MIN(m, WGMMA_ROWS));
    }
}

void each_tiling(const TilingProblem *problem, void (*visit)(void *context, const Tiling *tiling), void *context) {
    const Walk walk = {problem, visit, context};
    if (!problem->must_transpose)
        each_width(&walk, false);
    if (problem->may_transpose)
        each_width(&walk, true);
}
