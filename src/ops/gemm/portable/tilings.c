/* tilings.c: the tilings that the portable GEMM offers for a product, and their stages. The allowances
 * of registers are those with which ptxas does not spill. */
#include "ops/gemm/portable/shape.h"

enum {
    FEWEST_STAGES = 2,
    MOST_STAGES = 4,
    MOST_HELD_REGISTERS = 160, /* of a thread's 255; the rest are for fragments and addresses */
    RESIDENT_THREADS = 256     /* that an SM holds if each takes all the registers that it can */
};

/* An upper bound on the elements of padding that keep a stage's reads free of bank conflicts. */
static int64_t stage_padding(const PortableShape *shape, const Tiling *tiling, int64_t rows) {
    if (!has_tensor_cores(shape))
        return 8 * (int64_t)tiling->tile_k;
    if (shape->arithmetic.staged_bytes > REGISTER_BYTES)
        return MAX(4 * rows, 8 * (int64_t)tiling->tile_k);
    return 16 * (int64_t)tiling->tile_k;
}

static int64_t stage_bytes(const PortableShape *shape, const Tiling *tiling) {
    int64_t rows = (tiling->tile_m >> shape->is_sparse) + tiling->tile_n;
    return (rows * tiling->tile_k + stage_padding(shape, tiling, rows)) * shape->arithmetic.staged_bytes;
}

/* The registers in which a thread holds its part of a k-tile on the way to shared memory. cp.async needs none, but it
 * cannot convert or transpose, or copy fewer than 4 bytes. */
static int registers_in_flight(const PortableShape *shape, const Tiling *tiling, int side) {
    int bytes = shape->bytes[side];
    int access = shape->access_bytes[side];
    int narrowest_in_any_layout = has_tensor_cores(shape) ? 2 : REGISTER_BYTES;
    bool transposes = !shape->is_k_major[side] && bytes < narrowest_in_any_layout;
    bool converts = bytes != shape->arithmetic.staged_bytes;
    if (shape->has_cp_async && access >= REGISTER_BYTES && !converts && !transposes)
        return 0;
    int k_tile_bytes = (side ? tiling->tile_n : tiling->tile_m) * tiling->tile_k * bytes;
    return k_tile_bytes / MIN(access, REGISTER_BYTES) / thread_count(tiling);
}

/* Whether an operand is copied as widely as it ever is. Narrower copies have many addresses, and where the host cannot
 * know the alignment there are two main loops. */
static bool has_widest_copies(const PortableShape *shape, int side) {
    int widest = !has_tensor_cores(shape) && shape->is_k_major[side] ? REGISTER_BYTES : VECTOR_BYTES;
    return shape->is_alignment_known[side] && shape->access_bytes[side] >= widest;
}

/* For the metadata, and the larger fragments of B. */
static int sparse_registers(dirk_type type) {
    if (element_bits(type) < 8)
        return 56;
    return element_bits(type) == 32 ? 40 : 32;
}

/* What a thread needs beyond the addresses and fragments of the simplest kernel. */
static int extra_registers(const PortableShape *shape) {
    enum {
        NARROW_COPIES = 48,
        TF32_PARTS = 48,          /* the high and low fragments of 3xTF32 */
        COMPLEX_TF32_PARTS = 104, /* which leaves room for narrow copies too */
        WIDENED_FP8 = 40,         /* after Ada, ptxas widens FP8 fragments to f16 */
        WIDENED_SPARSE_FP8 = 96   /* if B must also be transposed */
    };
    int registers = has_widest_copies(shape, 0) && has_widest_copies(shape, 1) ? 0 : NARROW_COPIES;
    if (shape->math == DIRK_MATH_3XTF32)
        registers = elements[shape->type].kind == ELEMENT_COMPLEX ? COMPLEX_TF32_PARTS : registers + TF32_PARTS;
    if (shape->is_sparse)
        registers += sparse_registers(shape->type);
    if (is_fp8(shape->type))
        registers += shape->is_sparse && !shape->is_k_major[1] ? WIDENED_SPARSE_FP8 : WIDENED_FP8;
    return registers;
}

static bool fits(const PortableShape *shape, const Tiling *tiling, int extra) {
    int in_flight = registers_in_flight(shape, tiling, 0) + registers_in_flight(shape, tiling, 1);
    return accumulator_registers_of(shape, tiling) + extra + in_flight <= MOST_HELD_REGISTERS &&
           FEWEST_STAGES * stage_bytes(shape, tiling) <= shape->shared_limit;
}

/* With as many splits as give each SM one block, or two, and so on. */
static void each_split(const PortableShape *shape, Tiling tiling, TilingVisit *visit, void *visitor) {
    enum { FEWEST_K_TILES = 4 };
    static const int blocks_per_sm[] = {1, 2, 3, 4, 6, 8};
    int64_t tiles = ceil_div(shape->m, tiling.tile_m) * ceil_div(shape->n, tiling.tile_n) * shape->batches;
    int64_t k_tiles = shape->k / tiling.tile_k / elements_per_byte(shape->type);
    int64_t most = MIN(shape->most_splits, is_direct(&tiling) ? k_tiles : k_tiles / FEWEST_K_TILES);
    for (size_t i = 0; i < COUNT_OF(blocks_per_sm) && most > 1; i++) {
        int64_t wanted = MIN((int64_t)blocks_per_sm[i] * shape->sm_count / tiles, most);
        int splits = wanted > 1 ? (int)ceil_div(shape->k, split_length(shape, tiling.tile_k, wanted)) : 1;
        if (splits > MAX(tiling.splits, 1)) {
            tiling.splits = splits;
            visit(visitor, &tiling);
        }
    }
}

typedef struct {
    const PortableShape *shape;
    TilingVisit *visit;
    void *visitor;
} Search;

static void offer(void *context, const Tiling *tiling) {
    const Search *search = context;
    search->visit(search->visitor, tiling);
    if (may_gain_by_splits(search->shape))
        each_split(search->shape, *tiling, search->visit, search->visitor);
}

void portable_each_tiling(const void *context, TilingVisit *visit, void *visitor) {
    const PortableShape *shape = context;
    /* Of two that cost the same, the first is taken. */
    const struct {
        int m, n, warps_m, warps_n;
        bool is_offered;
    } tiles[] = {
        {128, 256, 2, 4, !shape->is_sparse}, /* a sparse product's B is already twice the size of its A */
        {96, 256, 2, 4, !has_tensor_cores(shape) && !shape->is_grouped}, /* the two main loops of groups would spill */
        {128, 128, 2, 2, true},
        {128, 128, 2, 4, !shape->has_scaled_ranges}, /* a scale for each of a thread's rows would spill */
        {128, 64, 4, 2, true},
        {64, 96, 2, 4,
         shape->math == DIRK_MATH_GAUSSIAN && !shape->is_symmetric}, /* symm's four main loops would spill */
        {64, 64, 2, 2, true},
        {64, 64, 2, 4, true},
        {16, 64, 1, 4, true},
        {64, 16, 4, 1, may_gain_by_splits(shape) && shape->n < 64},
        {128, 32, 4, 1, !has_tensor_cores(shape) && !shape->is_alignment_known[0] && shape->n <= 96}, /* convolutions */
        {32, 32, 2, 2, true},
    };
    Search search = {shape, visit, visitor};
    int extra = extra_registers(shape);
    bool has_any = false;
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        const Tiling tiling = {.tile_m = tiles[i].m,
                               .tile_n = tiles[i].n,
                               .tile_k = shape->arithmetic.tile_k,
                               .warps_m = tiles[i].warps_m,
                               .warps_n = tiles[i].warps_n};
        bool is_last_resort = !has_any && i + 1 == COUNT_OF(tiles); /* it may spill */
        if (is_last_resort || (tiles[i].is_offered && fits(shape, &tiling, extra))) {
            offer(&search, &tiling);
            has_any = true;
        }
    }
    if (has_direct_tilings(shape))
        each_direct_tiling(shape, offer, &search);
}

/* If both operands go through registers, a third stage gains nothing. Otherwise the stages leave room for as many
 * blocks as the registers allow. */
int portable_stage_count(const PortableShape *shape, const Tiling *tiling) {
    if (registers_in_flight(shape, tiling, 0) && registers_in_flight(shape, tiling, 1))
        return FEWEST_STAGES;
    int resident_blocks = MAX(RESIDENT_THREADS / thread_count(tiling), 1);
    int64_t stages = shape->shared_limit / resident_blocks / stage_bytes(shape, tiling);
    return (int)MIN(MAX(stages, FEWEST_STAGES), MOST_STAGES);
}
