/* Chooses a problem's tiling: the one with the least estimated time.
 *
 * Times are in microseconds. The coefficients are a least-squares fit to every tiling's time on 208 shapes on an H100
 * SXM; docs/performance.md says how near the best tiling that comes. */
#include "ops/gemm.h"
#include <math.h>
#include <string.h>

enum { TILE_K = 64, MMA_ROWS = 64, SHARED_BYTES = 227 << 10, MOST_STAGES = 16, FEWEST_STEPS_PER_SPLIT = 4 };

static int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* A and B as the kernel sees them. Each has `extent` rows of k elements, and a block takes `tile` of those rows. */
typedef struct {
    int64_t extent, tiles; /* in whole clusters */
    int tile, sharers;     /* the blocks that one multicast serves */
    bool is_k_major, splits_lines;
} Factor;

static Factor factor_of(const TilingProblem *problem, const Tiling *tiling, int side) {
    int which = side ^ tiling->transposes, tile = side ? tiling->tile_n : tiling->tile_m;
    int cluster = side ? tiling->cluster_n : tiling->cluster_m, sharers = side ? tiling->cluster_m : tiling->cluster_n;
    int64_t extent = which ? problem->n : problem->m;
    return (Factor){extent,
                    ceil_div(extent, (int64_t)tile * cluster) * cluster,
                    tile,
                    sharers,
                    problem->is_k_major[which],
                    problem->splits_lines[which]};
}

static double rows_inside(const Factor *x) { return (double)x->extent / (double)x->tiles; }

/* Rows that straddle cache lines, and boxes narrower than a line, take more requests. */
static double requests(const Factor *x) {
    return rows_inside(x) * (1 + 0.876 * x->splits_lines + 1.24 * (!x->is_k_major && x->tile % 64));
}

/* Units that work side by side take a little longer together than the slowest alone. */
static double overlapped(const double *times, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += times[i] * times[i] * times[i] * times[i];
    return sqrt(sqrt(sum));
}

static double step_time(const Factor *a, const Factor *b, double busy_sms) {
    int stages = MIN((SHARED_BYTES - a->tile * 256) / ((a->tile + b->tile) * 2 * TILE_K), MOST_STAGES);
    double zero_filled = (a->tile - rows_inside(a)) / a->sharers + (b->tile - rows_inside(b)) / b->sharers;
    const double times[] = {
        1.53e-5 * a->tile * b->tile,                                  /* tensor cores */
        0.107 + 2.47e-5 * a->tile / MMA_ROWS * (MMA_ROWS + b->tile),  /* barriers and shared memory */
        4.26e-4 * (requests(a) + requests(b)) + 2.9e-3 * zero_filled, /* TMA */
        9.12e-6 * (1.17 * requests(a) / a->sharers + requests(b) / b->sharers) * busy_sms, /* L2 */
        1.1 / stages,                                                                      /* latency */
    };
    return overlapped(times, COUNT_OF(times));
}

static double store_time(const Tiling *tiling) {
    int words = tiling->splits > 1 ? 2 : 1,
        pieces = tiling->tile_n / (int)gcd((uint64_t)tiling->tile_n, (uint64_t)(64 / words));
    return 4.73e-5 * tiling->tile_m * tiling->tile_n * words + 0.0652 * pieces;
}

/* A factor that several clusters read misses L2 more than once. */
static double memory_time(const Factor *a, const Factor *b, double k) {
    double rows = (double)a->extent * (1 + 0.462 * (1 - a->sharers / (double)b->tiles)) +
                  (double)b->extent * (1 + 0.208 * (1 - b->sharers / (double)a->tiles));
    return 7.54e-7 * rows * k + 7.42e-7 * (double)a->extent * (double)b->extent;
}

static double estimated_time(const TilingProblem *problem, const Tiling *tiling) {
    const Factor a = factor_of(problem, tiling, 0), b = factor_of(problem, tiling, 1);
    double blocks = (double)a.tiles * (double)b.tiles * tiling->splits, waves = ceil(blocks / problem->sm_count);
    double steps = (double)ceil_div(ceil_div(problem->k, TILE_K), tiling->splits);
    const double times[] = {waves * (steps * step_time(&a, &b, blocks / waves) + store_time(tiling)),
                            memory_time(&a, &b, (double)problem->k)};
    double summing = 1.13 + tiling->splits * (0.0727 + 1.21e-6 * (double)problem->m * (double)problem->n);
    return overlapped(times, COUNT_OF(times)) + 0.222 * (a.sharers * b.sharers > 1) +
           (tiling->splits > 1 ? summing : 0);
}

Operand partial_sums(int64_t m, int64_t n, const Tiling *tiling) {
    uint64_t step = (uint64_t)tiling->tile_m * (uint64_t)tiling->cluster_m, splits = (uint64_t)tiling->splits;
    int64_t rows = tiling->transposes ? m : (int64_t)(round_up((uint64_t)m, step) * splits);
    int64_t columns = (int64_t)(tiling->transposes ? round_up((uint64_t)n, step) * splits : round_up((uint64_t)n, 4));
    return (Operand){0, DIRK_F32, true, rows, columns, columns};
}

typedef struct {
    TilingProblem problem;
    Tiling best;
    double time;
} Search;

static void consider(Search *search, Tiling tiling) {
    double time = estimated_time(&search->problem, &tiling);
    if (time < search->time) {
        search->best = tiling;
        search->time = time;
    }
}

/* Splitting k pays only while it fills idle SMs: all of them, or half if that saves on the sum. */
static void consider_splits(Search *search, Tiling tiling, double tiles) {
    const TilingProblem *problem = &search->problem;
    int64_t steps = ceil_div(problem->k, TILE_K);
    for (int share = 1; share <= 2; share++) {
        int64_t most = MIN((int64_t)(problem->sm_count / (share * tiles)), steps / FEWEST_STEPS_PER_SPLIT);
        if (most < 2)
            return;
        tiling.splits = (int)ceil_div(steps, ceil_div(steps, most)); /* so that none is empty */
        Operand sums = partial_sums(problem->m, problem->n, &tiling);
        if (sums.rows * sums.ld * (int64_t)sizeof(float) <= problem->partials_limit)
            consider(search, tiling);
    }
}

static void consider_clusters(Search *search, Tiling tiling) {
    static const int clusters[][2] = {{1, 1}, {2, 1}, {1, 2}};
    const TilingProblem *problem = &search->problem;
    for (size_t i = 0; i < (problem->loads_by_tma ? COUNT_OF(clusters) : 1); i++) {
        tiling.cluster_m = clusters[i][0];
        tiling.cluster_n = clusters[i][1];
        const Factor a = factor_of(problem, &tiling, 0), b = factor_of(problem, &tiling, 1);
        if ((tiling.cluster_m > 1 && a.extent <= a.tile) || (tiling.cluster_n > 1 && b.extent <= b.tile))
            continue;
        consider(search, tiling);
        if (problem->loads_by_tma && !(b.tile & (b.tile - 1)))
            consider_splits(search, tiling, (double)a.tiles * (double)b.tiles);
    }
}

static void consider_tiles(Search *search, bool transposes) {
    static const int widths[] = {16, 32, 48, 64, 96, 128, 160, 192, 224, 256};
    const TilingProblem *problem = &search->problem;
    int64_t m = transposes ? problem->n : problem->m, n = transposes ? problem->m : problem->n;
    /* The direct loader moves squares of 64, and an n-major tile needs whole rows of its swizzle. */
    int narrowest = !problem->loads_by_tma ? 64 : problem->is_k_major[!transposes] ? 16 : 32;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        int width = widths[i];
        if (width != narrowest && (width < narrowest || n <= width / 2 || (narrowest > 16 && width % 64)))
            continue;
        for (int height = MMA_ROWS; height <= (m > MMA_ROWS ? 2 : 1) * MMA_ROWS; height += MMA_ROWS)
            consider_clusters(search,
                              (Tiling){.tile_m = height, .tile_n = width, .splits = 1, .transposes = transposes});
    }
}

Tiling choose_tiling(const TilingProblem *problem) {
    /* A search takes longer than the rest of a call, and programs repeat their shapes. */
    static _Thread_local Search recent[128];
    if (!problem->m || !problem->n)
        return (Tiling){MMA_ROWS, 64, 1, 1, 1, false};
    uint64_t hash = hash_mix(hash_mix(hash_mix(0, (uint64_t)problem->m), (uint64_t)problem->n), (uint64_t)problem->k);
    Search *search = &recent[hash % COUNT_OF(recent)];
    if (memcmp(&search->problem, problem, sizeof *problem) != 0) {
        *search = (Search){.problem = *problem, .time = INFINITY};
        consider_tiles(search, false);
        consider_tiles(search, true);
    }
    return search->best;
}
