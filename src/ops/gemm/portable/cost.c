/* cost.c: what each of the portable GEMM's tilings costs. In a large product only the arithmetic counts. One with a
 * small D or a short k also waits for memory and for launches, so its time is modelled in full. */
#include "ops/gemm/portable/shape.h"
#include <math.h>

/* The tiles that the busiest SM computes. */
static Wide tiles_on_busiest_sm(const PortableShape *shape, const Tiling *tiling) {
    enum { THREADS_THAT_FILL_AN_SM = 256 };
    int64_t rows = ceil_div(shape->m, tiling->tile_m), columns = ceil_div(shape->n, tiling->tile_n);
    int64_t tiles = shape->writes_triangle ? triangle_tiles(shape->n, tiling->tile_m, tiling->tile_n) : rows * columns;
    int64_t tiles_per_block = 1;
    if (shape->is_in_place[0] || shape->is_in_place[1]) /* a block takes a whole strip of D */
        tiles_per_block = shape->is_in_place[0] ? rows : columns;
    Wide blocks = (Wide)(tiles / tiles_per_block) * shape->batches;
    Wide busiest = ((blocks - 1) / shape->sm_count + 1) * tiles_per_block;
    /* Two large blocks that share an SM end together, and it then takes two more while other SMs may have none. */
    bool run_in_pairs =
        thread_count(tiling) < THREADS_THAT_FILL_AN_SM && accumulator_registers_of(shape, tiling) >= 128;
    return run_in_pairs && busiest > 2 ? busiest + busiest % 2 : busiest;
}

/* In units of the time to compute one element of a tile. */
static double cost_of_arithmetic(const PortableShape *shape, const Tiling *tiling) {
    enum { ROW_WITH_FAST_MMA = 48, ROW_OTHERWISE = 12 }; /* to load a row of A or B */
    bool has_fast_mma = has_tensor_cores(shape) && shape->arithmetic.staged_bytes <= REGISTER_BYTES;
    int row_cost = has_fast_mma ? ROW_WITH_FAST_MMA : ROW_OTHERWISE;
    int tile_cost = tiling->tile_m * tiling->tile_n + row_cost * (tiling->tile_m + tiling->tile_n);
    return (double)tiles_on_busiest_sm(shape, tiling) * tile_cost;
}

/* In microseconds. They were fitted to 8,100 tilings of 570 products in f32 and f64, on an H200. */
static const double MULTIPLY_ADD = 3.64e-6;  /* an SM's time for one in f32 by FMA, or in f64 by MMA */
static const double STAGE_FOR_FMA = 4.96e-5; /* an SM's time to move an element through shared memory, for FMA */
static const double STAGE_FOR_MMA = 3.15e-6; /* and for tensor cores */
static const double TRANSPOSING = 1.8;       /* the factor by which that is slower for a k-major operand of FMA */
static const double STORE_BYTE = 2.00e-5;    /* an SM's time to write a byte of its accumulators */
static const double K_TILE_LATENCY = 0.0951; /* that each k-tile waits, however many blocks share the SM */
static const double BLOCK_LATENCY = 0.882;   /* of a block's start and end, likewise */
static const double STORE_LATENCY = 0.0033;  /* of the store, for each register of a thread's accumulators */
static const double SOURCE_LATENCY = 0.0165; /* and if it must also wait for C or a residual */
static const double INPUT_BYTE = 2.75e-7;    /* the GPU's time to read a byte of A or B from DRAM */
static const double OUTPUT_BYTE = 3.51e-7;   /* to write one of D, or to read one of C or a residual */
static const double L2_BYTE = 1.27e-7;       /* for each time that a block loads a byte of A or B */
static const double UNCOVERED = 0.143; /* the part of the SM's or DRAM's shorter time that a lone block cannot hide */
static const double SECOND_KERNEL = 2.68;   /* to start and end the kernel that adds up the splits */
static const double PARTIAL_BYTE = 2.46e-7; /* the GPU's time to write and read a byte of the splits' results */

/* A multiply-add's time as a multiple of MULTIPLY_ADD, by the instructions' nominal rates. */
static double relative_multiply_add(const PortableShape *shape) {
    bool is_complex = elements[shape->type].kind == ELEMENT_COMPLEX;
    double part_bytes = (double)shape->arithmetic.staged_bytes / (is_complex ? 2 : 1);
    double products = shape->math == DIRK_MATH_GAUSSIAN ? 3 : is_complex ? 4 : 1;
    if (shape->math == DIRK_MATH_3XTF32 && has_tensor_cores(shape))
        products *= 3;
    if (!has_tensor_cores(shape))
        return products * part_bytes / sizeof(float);
    return products * (part_bytes == sizeof(double) ? 1 : part_bytes / 16);
}

static double staging_time(const PortableShape *shape, int side) {
    if (has_tensor_cores(shape))
        return STAGE_FOR_MMA;
    return STAGE_FOR_FMA * (shape->is_k_major[side] ? TRANSPOSING : 1);
}

static int64_t resident_blocks(const PortableShape *shape, const Tiling *tiling) {
    enum { SM_REGISTERS = 64 << 10, MOST_REGISTERS = 255, BESIDES_ACCUMULATORS = 72 };
    int registers = MIN(accumulator_registers_of(shape, tiling) + BESIDES_ACCUMULATORS, MOST_REGISTERS);
    return MAX(SM_REGISTERS / (registers * thread_count(tiling)), 1);
}

static double fourth_power(double x) { return x * x * x * x; }

/* The SMs, L2 and DRAM work at once, so the time is a little more than the longest of theirs. */
static double microseconds(const PortableShape *shape, const Tiling *tiling) {
    int64_t splits = MAX(tiling->splits, 1), per_byte = elements_per_byte(shape->type);
    int64_t rows = ceil_div(shape->m, tiling->tile_m), columns = ceil_div(shape->n, tiling->tile_n);
    int64_t blocks_per_sm = ceil_div(rows * columns * shape->batches * splits, shape->sm_count);
    double depth = (double)split_length(shape, tiling->tile_k, splits) / (double)per_byte;
    double area = tiling->tile_m * tiling->tile_n;
    double step = area * MULTIPLY_ADD * relative_multiply_add(shape) + tiling->tile_m * staging_time(shape, 0) +
                  tiling->tile_n * staging_time(shape, 1);
    double work = depth * step + area * shape->arithmetic.accumulator_bytes * STORE_BYTE;
    double store_latency = STORE_LATENCY + (shape->has_source && splits == 1 ? SOURCE_LATENCY : 0);
    double latency = depth / tiling->tile_k * K_TILE_LATENCY + BLOCK_LATENCY +
                     accumulator_registers_of(shape, tiling) * store_latency;
    double waves = (double)ceil_div(blocks_per_sm, resident_blocks(shape, tiling));
    double sm = (double)blocks_per_sm * work + waves * latency;

    double line = (double)shape->k / (double)per_byte * (double)shape->batches;
    double a_bytes = (double)shape->m * line * shape->bytes[0], b_bytes = (double)shape->n * line * shape->bytes[1];
    double d_bytes = (double)shape->m * (double)shape->n * (double)shape->batches * shape->arithmetic.accumulator_bytes;
    double dram = ((a_bytes + b_bytes) * INPUT_BYTE + d_bytes * (1 + shape->has_source) * OUTPUT_BYTE) *
                  H200_BANDWIDTH / shape->bandwidth;
    double l2 = (a_bytes * (double)columns + b_bytes * (double)rows) * L2_BYTE;
    double time = sqrt(sqrt(fourth_power(sm) + fourth_power(dram) + fourth_power(l2)));
    time += UNCOVERED * MIN(sm, dram) / (double)MIN(resident_blocks(shape, tiling), blocks_per_sm);
    return splits == 1 ? time : time + SECOND_KERNEL + (double)splits * d_bytes * PARTIAL_BYTE;
}

/* A plain product in f32 or f64 whose tiles spend much of their time in the store. */
static bool has_short_k(const PortableShape *shape) {
    enum { LONGEST = 1024 };
    bool is_measured = shape->type == DIRK_F64 || (shape->type == DIRK_F32 && !has_tensor_cores(shape));
    bool is_plain = shape->is_alignment_known[0] && shape->is_alignment_known[1] && !shape->has_triangle;
    return is_measured && is_plain && shape->k <= LONGEST;
}

double portable_cost(const void *shape, const Tiling *tiling) {
    if (is_direct(tiling))
        return direct_microseconds(shape, tiling);
    bool waits = may_gain_by_splits(shape) || has_short_k(shape) || has_direct_tilings(shape);
    return waits ? microseconds(shape, tiling) : cost_of_arithmetic(shape, tiling);
}
