/* shape.h: all of a product that decides the portable GEMM's instructions and tiling. Side 0 is A, and side 1 is B. */
#ifndef OPS_GEMM_PORTABLE_SHAPE_H
#define OPS_GEMM_PORTABLE_SHAPE_H
#include "ops/gemm/portable/portable.h"

/* How the kernel multiplies a product's types. Sizes include both parts of a complex number. */
typedef struct {
    Multiplier multiplier;
    int staged_bytes;      /* of an element in shared memory, or 1 for elements narrower than a byte */
    int accumulator_bytes; /* that a thread keeps for each element of D */
    int tile_k;            /* in staged elements */
} Arithmetic;

/* It has no pointers or padding, so that a thread can remember the tiling that it chose for one. */
typedef struct {
    int64_t m, n, k, batches;
    int64_t most_splits; /* of k, that the workspace has room for; 0 if k cannot be split */
    int sm_count, shared_limit;
    int bandwidth; /* as DeviceInfo has it */
    Arithmetic arithmetic;
    dirk_type type; /* of A */
    dirk_math math;
    int bytes[2];        /* of an element in global memory, with both planes */
    int access_bytes[2]; /* that one load may take */
    bool is_k_major[2];
    bool is_alignment_known[2]; /* to the host */
    bool is_in_place[2];        /* this side is the triangular one, and D is the other */
    bool has_cp_async, is_sparse, is_grouped, is_symmetric, writes_triangle;
    bool has_triangle; /* of any operand */
    bool has_source;   /* the epilogue reads C or a residual */
    bool may_be_direct;
    bool is_d_row_major;
    bool has_scaled_ranges;
    bool unused[4];
} PortableShape;

_Static_assert(sizeof(PortableShape) == END_OF(PortableShape, unused), "a shape is compared as bytes");

/* Whether neighbours in memory are neighbours in a row. */
static inline bool runs_along_rows(const Operand *x) {
    return x->layout == DIRK_ROW_MAJOR || x->layout == DIRK_COLUMN_INTERLEAVED;
}

static inline bool has_tensor_cores(const PortableShape *shape) {
    return uses_tensor_cores(shape->arithmetic.multiplier);
}

static inline int thread_count(const Tiling *tiling) { return WARP_THREADS * tiling->warps_m * tiling->warps_n; }

static inline int accumulator_registers_of(const PortableShape *shape, const Tiling *tiling) {
    int tile_bytes = tiling->tile_m * tiling->tile_n * shape->arithmetic.accumulator_bytes;
    return tile_bytes / REGISTER_BYTES / thread_count(tiling);
}

/* The k of each split but the last, if there are to be no more than so many. Every split starts on a whole k-tile, and
 * is as well aligned as the first. */
static inline int64_t split_length(const PortableShape *shape, int tile_k, int64_t splits) {
    int64_t granule = ceil_to(VECTOR_BYTES, tile_k) * elements_per_byte(shape->type);
    return ceil_to(ceil_div(shape->k, splits), granule);
}

/* Whether D is so small that it may not keep the SMs busy, and k can be split to make up for that. */
static inline bool may_gain_by_splits(const PortableShape *shape) {
    enum { BUSY_ELEMENTS_PER_SM = 2 * 128 * 128 };
    return shape->most_splits > 1 &&
           (Wide)shape->m * shape->n * shape->batches < (Wide)shape->sm_count * BUSY_ELEMENTS_PER_SM;
}

/* arithmetic.c. Chooses the best instructions that the device has for the product's types and math. */
Arithmetic arithmetic_for(const DeviceInfo *device, const Gemm *gemm);

/* Gives the plan's instruction. It is that of a tool's plan, if one is given, or else the usual one. */
dirk_status choose_instruction(Arch arch, const Gemm *gemm, Multiplier multiplier, const PortablePlan *given,
                               int instruction[3]);

/* tilings.c. Visits the tilings that fit the registers and shared memory. This is a Family's each_tiling. */
void portable_each_tiling(const void *shape, TilingVisit *visit, void *context);

/* The stages that the library gives a tiling. */
int portable_stage_count(const PortableShape *shape, const Tiling *tiling);

/* cost.c. Orders the tilings of one shape by their time. This is a Family's cost. */
double portable_cost(const void *shape, const Tiling *tiling);

/* direct.c. A tiling with one stage is that of the kernel which stages nothing. */
static inline bool is_direct(const Tiling *tiling) { return tiling->stages == 1; }

/* Whether that kernel has the product's types and operands. */
bool may_be_direct(const Gemm *gemm);

/* Whether D is also narrow enough for it to be worth an estimate. */
static inline bool has_direct_tilings(const PortableShape *shape) {
    return shape->may_be_direct && MIN(shape->m, shape->n) <= 64;
}

/* Visits its tilings, without splits. */
void each_direct_tiling(const PortableShape *shape, TilingVisit *visit, void *context);

/* Of each split. */
Wide direct_blocks(const PortableShape *shape, const Tiling *tiling);

double direct_microseconds(const PortableShape *shape, const Tiling *tiling);
dirk_status launch_direct(const Launcher *launcher, const Gemm *gemm, const PortableShape *shape, const Tiling *tiling);

/* splits.c. Whether parts of the product's k can be given to the kernel as a batch. */
bool can_split(const Gemm *gemm);

/* How many splits have room for their results in so many bytes. It is 0 for a product that cannot be split. */
int64_t most_splits(const Gemm *gemm, size_t bytes);

/* The batch that computes the splits, and writes their results to the workspace. */
Gemm splits_as_batch(const Gemm *gemm, int64_t length, Workspace *workspace);

/* Launches the kernel that adds up those results, and applies the product's epilogue. */
dirk_status add_up_splits(const Launcher *launcher, const Gemm *gemm, const Gemm *splits);
#endif
