/* direct.c: the tilings of the portable GEMM that have no stages, for a D that is narrow or tiny. Their kernel is
 * lib/kernels/gemm/portable/direct.py. Its A is the operand with more rows, and a tile has up to 8 rows of the other.
 * Unless it says otherwise, a pair here is for the kernel's A and B. */
#include "ops/gemm/portable/shape.h"
#include <math.h>

enum { WIDEST_TILE = 8, FEWEST_THREAD_BITS = 6, MOST_THREAD_BITS = 8, LANE_BITS = 5, LONGEST_K = 1 << 30 };
enum { MOST_SUM_BYTES = 128 }; /* of one thread */

/* direct.py describes the fields. */
typedef struct {
    const GemmForm *form;
    bool transposes;
    int threads, thread_tile[3], runs, vectors[2];
} DirectPlan;

static const RecordField plan_fields[] = {NESTED_FIELD(DirectPlan, form, gemm_form_type),
                                          PLAIN_FIELD(DirectPlan, transposes),
                                          PLAIN_FIELD(DirectPlan, threads),
                                          PLAIN_FIELD(DirectPlan, thread_tile),
                                          PLAIN_FIELD(DirectPlan, runs),
                                          PLAIN_FIELD(DirectPlan, vectors)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.gemm.portable.direct", "Plan", plan_fields);

static bool is_plain(const Operand *x) {
    return !x->is_indirect && !x->lds && !x->view && !x->packing && !x->triangle.sign && !is_complex(x) &&
           !is_interleaved(x->layout) && element_bits(x->type) >= 8;
}

bool may_be_direct(const Gemm *gemm) {
    dirk_type type = gemm->a.type;
    bool has_types = type == gemm->b.type && gemm->accumulator != DIRK_F16 &&
                     (type == DIRK_F32 || type == DIRK_F64 || type == DIRK_F16 || type == DIRK_BF16);
    if (gemm->b.packing || gemm->is_batch_invariant) /* how many threads share k depends on m */
        return false;
    if (!has_types || (gemm->math != DIRK_MATH_DEFAULT && gemm->math != DIRK_MATH_FMA))
        return false;
    if (!gemm->k || MAX(gemm->k, gemm->whole_k) > LONGEST_K || has_groups(gemm) || is_sparse(gemm) || is_gated(gemm))
        return false;
    return !gemm->a_rows && is_plain(&gemm->a) && is_plain(&gemm->b) && is_plain(&gemm->d);
}

static bool transposes(const PortableShape *shape) { return shape->n > shape->m; }
static int64_t extent_of(const PortableShape *shape, int side) {
    return side ^ transposes(shape) ? shape->n : shape->m;
}
static int tile_of(const PortableShape *shape, const Tiling *tiling, int side) {
    return side ^ transposes(shape) ? tiling->tile_n : tiling->tile_m;
}
static int sum_bytes(const PortableShape *shape) { return MAX(shape->bytes[0], REGISTER_BYTES); }

/* All that follows from the number of B's rows that a thread takes. */
static DirectPlan plan_for(const PortableShape *shape, int width) {
    enum { ROWS_OF_K_MAJOR = 4, FLIGHT_OF_NARROW = 8, FLIGHT_OF_WIDE = 4 }; /* a flight is a thread's loads from A */
    int a = transposes(shape), b = !a;
    int widest[] = {shape->access_bytes[a] / shape->bytes[a], shape->access_bytes[b] / shape->bytes[b]};
    int most_rows = MOST_SUM_BYTES / sum_bytes(shape) / width;
    int rows, run, runs = 1;
    if (shape->is_k_major[a]) {
        rows = extent_of(shape, 0) < ROWS_OF_K_MAJOR ? 1 : MIN(ROWS_OF_K_MAJOR, most_rows);
        run = widest[0];
        runs = MAX((width * run > 16 ? FLIGHT_OF_WIDE : FLIGHT_OF_NARROW) / MAX(rows, 2), 1);
    } else {
        rows = MIN(widest[0], most_rows);
        run = width * sum_bytes(shape) > 16 ? FLIGHT_OF_WIDE : FLIGHT_OF_NARROW;
    }
    return (DirectPlan){
        .transposes = a,
        .thread_tile = {rows, width, run},
        .runs = runs,
        .vectors = {shape->is_k_major[a] ? run : rows, MIN(widest[1], shape->is_k_major[b] ? run : width)}};
}

static Tiling tiling_with(const DirectPlan *plan, int row_bits, int k_bits) {
    int rows = plan->thread_tile[0] << row_bits, width = plan->thread_tile[1];
    return (Tiling){.tile_m = plan->transposes ? width : rows,
                    .tile_n = plan->transposes ? rows : width,
                    .tile_k = (plan->thread_tile[2] * plan->runs) << k_bits,
                    .warps_m = 1 << (row_bits + k_bits - LANE_BITS),
                    .warps_n = 1,
                    .stages = 1};
}

static int bits_to_count(int64_t count) { return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0; }

void each_direct_tiling(const PortableShape *shape, TilingVisit *visit, void *context) {
    int width = 1 << bits_to_count(MIN(extent_of(shape, 1), WIDEST_TILE));
    const DirectPlan plan = plan_for(shape, width);
    int most_row_bits = bits_to_count(ceil_div(extent_of(shape, 0), plan.thread_tile[0]));
    int most_k_bits = bits_to_count(ceil_div(shape->k, (int64_t)plan.thread_tile[2] * plan.runs));
    for (int k_bits = 0; k_bits <= MIN(most_k_bits, MOST_THREAD_BITS); k_bits++)
        for (int bits = k_bits <= FEWEST_THREAD_BITS ? FEWEST_THREAD_BITS : MOST_THREAD_BITS; bits <= MOST_THREAD_BITS;
             bits += 2) {
            const Tiling tiling = tiling_with(&plan, bits - k_bits, k_bits);
            if ((bits == FEWEST_THREAD_BITS || bits - k_bits <= most_row_bits) &&
                direct_blocks(shape, &tiling) <= INT32_MAX)
                visit(context, &tiling);
        }
}

Wide direct_blocks(const PortableShape *shape, const Tiling *tiling) {
    return (Wide)ceil_div(shape->m, tiling->tile_m) * ceil_div(shape->n, tiling->tile_n) * shape->batches;
}

/* In microseconds. */
static const double START = 0.6;
static const double ROUND_TRIP = 0.6;
static const double INSTRUCTION = 5e-6;
static const double SHUFFLE = 0.002;
static const double INPUT_BYTE = 2.4e-7;
static const double SECOND_KERNEL = 2.5;

double direct_microseconds(const PortableShape *shape, const Tiling *tiling) {
    const DirectPlan plan = plan_for(shape, tile_of(shape, tiling, 1));
    int64_t splits = MAX(tiling->splits, 1);
    int threads = thread_count(tiling), sums = plan.thread_tile[0] * plan.thread_tile[1];
    int depth = plan.thread_tile[2] * plan.runs;
    double blocks_per_sm = ceil((double)direct_blocks(shape, tiling) * (double)splits / shape->sm_count);
    double turns = (double)ceil_div(ceil_div(shape->k, splits), tiling->tile_k);
    double shuffles = (double)sums * bits_to_count(tiling->tile_k / depth);
    double waves = ceil(blocks_per_sm / MIN(768 / threads, 6));
    double latency = waves * (START + turns * ROUND_TRIP + shuffles * SHUFFLE);
    double loads =
        (double)depth * (plan.thread_tile[0] / (double)plan.vectors[0] + plan.thread_tile[1] / (double)plan.vectors[1]);
    double issue = blocks_per_sm * threads * INSTRUCTION * (turns * (depth * sums + 10 * loads) + 4 * shuffles + 100);
    int a = plan.transposes;
    double run_bytes =
        (shape->is_k_major[a] ? tiling->tile_k / plan.runs : tile_of(shape, tiling, 0)) * shape->bytes[0];
    double bytes = (double)(shape->m + shape->n) * (double)shape->k * (double)shape->batches * shape->bytes[0];
    double dram = bytes * INPUT_BYTE * (1 + 16 / run_bytes);
    return sqrt(latency * latency + issue * issue + dram * dram) + (splits > 1 ? SECOND_KERNEL : 0);
}

dirk_status launch_direct(const Launcher *launcher, const Gemm *gemm, const PortableShape *shape,
                          const Tiling *tiling) {
    int width = tile_of(shape, tiling, 1);
    FAIL_UNLESS(shape->may_be_direct && width <= WIDEST_TILE && !(width & (width - 1)), DIRK_UNSUPPORTED,
                "there must be two stages or more, unless the operands are plain floats and the tile has 1, 2, 4 or 8 "
                "of D's shorter side");
    DirectPlan plan = plan_for(shape, width);
    int depth = plan.thread_tile[2] * plan.runs;
    int row_bits = bits_to_count(tile_of(shape, tiling, 0) / plan.thread_tile[0]);
    int k_bits = bits_to_count(tiling->tile_k / depth);
    bool is_whole = plan.thread_tile[0] << row_bits == tile_of(shape, tiling, 0) && depth << k_bits == tiling->tile_k;
    FAIL_UNLESS(is_whole && row_bits + k_bits >= LANE_BITS && row_bits + k_bits <= MOST_THREAD_BITS, DIRK_UNSUPPORTED,
                "with one stage a thread takes %d of D's longer side and %d of k, and the tile must be that of 32, 64, "
                "128 or 256 threads",
                plan.thread_tile[0], depth);
    GemmForm form;
    plan.form = &form;
    plan.threads = 1 << (row_bits + k_bits);
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    call.tiling = tiling;
    bind_gemm(&call, gemm, &form);
    bind_integer(&call, "row_bits", row_bits);
    bind_integer(&call, "k_bits", k_bits);
    return launcher_launch(launcher, &call);
}
