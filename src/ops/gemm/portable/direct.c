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

/* In microseconds, on the scale of cost.c's. They were fitted together with those. */
static const double START = 0.256;          /* of the kernel, and its end */
static const double TURN = 0.728;           /* that a turn of the loop along k waits for its loads */
static const double ADDITION = 0.0123;      /* to add one sum to another thread's, in a warp or through shared memory */
static const double INSTRUCTION = 4.67e-6;  /* an SM's time for one of a thread's FMAs or conversions */
static const double LOAD = 1.97e-5;         /* and for one of its loads, with the address */
static const double LINE = 5.97e-4;         /* an SM's time for each cache line that a warp's load touches */
static const double SCATTERED = 3.20e-4;    /* an SM's time to write an element of D apart from its neighbours */
static const double INPUT_BYTE = 1.96e-7;   /* the GPU's time to read a byte of A or B from DRAM */
static const double RUN_BYTES = 22.3;       /* bytes that each contiguous run of a block's loads wastes there */
static const double OUTPUT_BYTE = 5.46e-7;  /* to write a byte of D */
static const double L2_BYTE = 1.33e-7;      /* for each time that a block loads a byte of A or B */
static const double SECOND_KERNEL = 1.03;   /* to start and end the kernel that adds up the splits */
static const double SPLITS_DOUBLED = 0.191; /* more for each doubling of the splits */
static const double PARTIAL_BYTE = 7.47e-7; /* to write and read a byte of their results */

/* An SM's time for one turn of one warp. `k_lanes` of its lanes share some rows. */
static double turn_time(const PortableShape *shape, const DirectPlan *plan, int k_lanes) {
    int bytes = shape->bytes[0], run = plan->thread_tile[2], depth = run * plan->runs;
    double time =
        INSTRUCTION * WARP_THREADS * depth * plan->thread_tile[0] * plan->thread_tile[1] * sum_bytes(shape) / 4;
    for (int side = 0; side < 2; side++) {
        double rows = plan->thread_tile[side], row_lanes = side ? 1 : (double)WARP_THREADS / k_lanes;
        double lines = row_lanes * MAX((double)k_lanes * run * bytes / LINE_BYTES, 1);
        if (!shape->is_k_major[side ^ plan->transposes]) {
            double step = MIN((double)extent_of(shape, side) * run * bytes / LINE_BYTES, 1); /* from lane to lane */
            lines = MAX(k_lanes * step, 1) * MAX(row_lanes * rows * bytes / LINE_BYTES, 1);
        }
        double converting = bytes < REGISTER_BYTES ? INSTRUCTION * WARP_THREADS : 0;
        time += depth * rows * ((LOAD * WARP_THREADS + LINE * lines) / plan->vectors[side] + converting);
    }
    return time;
}

/* The SMs' waiting, their instructions and the memory overlap in part. */
double direct_microseconds(const PortableShape *shape, const Tiling *tiling) {
    enum { RESIDENT_THREADS = 512 };
    const DirectPlan plan = plan_for(shape, tile_of(shape, tiling, 1));
    bool is_k_major = shape->is_k_major[plan.transposes];
    int threads = thread_count(tiling), k_threads = tiling->tile_k / (plan.thread_tile[2] * plan.runs);
    int k_lanes = is_k_major ? MIN(k_threads, WARP_THREADS) : MAX(WARP_THREADS * k_threads / threads, 1);
    int64_t splits = MAX(tiling->splits, 1), k_warps = k_threads / k_lanes;
    double blocks = (double)direct_blocks(shape, tiling),
           blocks_per_sm = ceil(blocks * (double)splits / shape->sm_count);
    double turns = (double)ceil_div(ceil_div(shape->k, splits), tiling->tile_k);
    double sums = plan.thread_tile[0] * plan.thread_tile[1], shuffles = sums * bits_to_count(k_lanes);
    double waves = ceil(blocks_per_sm * threads / RESIDENT_THREADS);
    double waiting = waves * (turns * TURN + (shuffles + sums * (double)(k_warps - 1)) * ADDITION);
    double issuing = blocks_per_sm * threads *
                     (turns * turn_time(shape, &plan, k_lanes) / WARP_THREADS + 2 * shuffles * INSTRUCTION);
    if (shape->is_d_row_major != plan.transposes) /* a warp's lanes then write different lines of D */
        issuing += blocks_per_sm * tiling->tile_m * tiling->tile_n * SCATTERED;

    double m = (double)shape->m, n = (double)shape->n, line_bytes = (double)shape->k * shape->bytes[0];
    double run_bytes = (is_k_major ? k_threads * plan.thread_tile[2] : tile_of(shape, tiling, 0)) * shape->bytes[0];
    double outputs = m * n * (double)shape->batches;
    double dram = (m + n) * (double)shape->batches * line_bytes * INPUT_BYTE * (1 + RUN_BYTES / run_bytes) +
                  outputs * shape->bytes[0] * OUTPUT_BYTE;
    dram *= (double)H200_BANDWIDTH / shape->bandwidth;
    double l2 = blocks * (MIN(m, tiling->tile_m) + MIN(n, tiling->tile_n)) * line_bytes * L2_BYTE;
    double time = START + sqrt(waiting * waiting + issuing * issuing + MAX(dram, l2) * MAX(dram, l2));
    if (splits == 1)
        return time;
    return time + SECOND_KERNEL + SPLITS_DOUBLED * log2((double)splits) +
           (double)splits * outputs * sum_bytes(shape) * PARTIAL_BYTE;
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
