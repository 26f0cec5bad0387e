/* blockwise.c: the operation blockwise_gemm, which is gemm with a scale for each block of A and B. The scales lie as
 * cuBLASLt needs them: those of single lines are contiguous across k, and those of blocks along it, in fours. A `side`
 * is 0 for A and 1 for B. */
#include "profile/operations/gemm.h"

enum { USUAL_BLOCK = 128, PADDED_DEPTH = 4, DEPTH = 2 /* the place of k among the scale sizes */ };

static const Steps *plain(void) { return profiled_gemm.steps; }

static void settle(Problem *problem) {
    settle_tensors(problem, DIRK_E4M3, (dirk_layout[]){DIRK_ROW_MAJOR, DIRK_COLUMN_MAJOR, DIRK_ROW_MAJOR});
}

bool settle_block_scales(Problem *problem) {
    int64_t *sizes = problem->scale_sizes;
    bool has_scales = sizes[0] || sizes[1] || sizes[DEPTH];
    for (int i = 0; has_scales && i <= DEPTH; i++)
        sizes[i] = sizes[i] ? sizes[i] : profiled_blockwise_gemm.usual.scale_sizes[i];
    return has_scales;
}

static dirk_status check_fit(const Problem *problem) { return plain()->check_fit(problem); }
static Counts count(const Problem *problem) { return plain()->count(problem); }
static dirk_status upload(Workload *workload) { return plain()->upload(workload); }
static void write_args(const Workload *workload, int copy, void *args) { plain()->write_args(workload, copy, args); }

double read_block_scaled(const void *context, int side, int64_t product, int64_t row, int64_t column, int plane) {
    const Workload *workload = context;
    const int64_t *sizes = workload->problem.scale_sizes;
    int64_t matrix = product / (workload->inputs.products / workload->host[side].count);
    int64_t line = side ? column : row, k = side ? row : column;
    return matrix_at(&workload->host[side], matrix, row, column, plane) *
           matrix_at(&workload->host[PART_A_SCALES + side], matrix, line / sizes[side], k / sizes[DEPTH], 0);
}

static dirk_status check_sizes(const int64_t *sizes) {
    for (int i = 0; i <= DEPTH; i++)
        if (sizes[i] < 1 || sizes[i] > LARGEST_EXTENT)
            return UNSUPPORTED("--scale_vec_size_%c must be from 1 to 2^30", "mnk"[i]);
    return DIRK_OK;
}

dirk_status describe_block_scales(Workload *workload) {
    const Problem *problem = &workload->problem;
    const int64_t *sizes = problem->scale_sizes;
    TRY(check_sizes(sizes));
    if (problem->variant.gemm_kind == GEMM_GROUPED && (problem->broadcast || problem->batch.outer > 1))
        return UNSUPPORTED("groups with block scales have a batch of one level, and no broadcast");
    for (int side = 0; side < 2; side++) {
        bool by_line = sizes[side] == 1;
        const TensorKind kind = {.element = element_type_of(DIRK_F32),
                                 .layout = by_line ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR};
        int64_t lines = ceil_div(side ? problem->n : problem->m, sizes[side]);
        int64_t depth = ceil_to(ceil_div(problem->k, sizes[DEPTH]), by_line ? 1 : PADDED_DEPTH);
        TRY(workload_shape(workload, PART_A_SCALES + side, &kind, lines, depth, workload->host[side].count));
        product_view(workload, side, workload->host[side], read_block_scaled);
    }
    return DIRK_OK;
}

static dirk_status describe(Workload *workload) {
    if (workload->problem.variant.gemm_kind != GEMM_UNIVERSAL)
        return UNSUPPORTED("blockwise_gemm has only --gemm_kind=universal; grouped_gemm takes scales too");
    TRY(check_sizes(workload->problem.scale_sizes));
    return plain()->describe(workload);
}

dirk_block_scales block_scales_of(const Workload *workload, int side, int copy) {
    const HostMatrix *host = &workload->host[PART_A_SCALES + side];
    dirk_block_scales scales = {.data = workload_pointer(workload, PART_A_SCALES + side, copy),
                                .type = DIRK_F32,
                                .layout = DIRK_SCALES_STRIDED};
    scales.block[side] = (int32_t)workload->problem.scale_sizes[side];
    scales.block[!side] = (int32_t)workload->problem.scale_sizes[DEPTH];
    scales.strides[side] = host->layout == DIRK_ROW_MAJOR ? matrix_ld(host) : 1;
    scales.strides[!side] = host->layout == DIRK_ROW_MAJOR ? 1 : matrix_ld(host);
    return scales;
}

static const Steps steps = {PRODUCT_STEPS(gemm_operation), .upload = upload};

const ProfiledOperation profiled_blockwise_gemm = {
    .name = "blockwise_gemm",
    .title = "BlockwiseGemm",
    .columns = COLUMN_LIST(COLUMN(GEMM_KIND), COLUMN(M), COLUMN(N), COLUMN(K), COLUMN(SCALE_M), COLUMN(SCALE_N),
                           COLUMN(SCALE_K), COLUMN(A), COLUMN(B), COLUMN(C), COLUMN(D), COLUMN(ALPHA), COLUMN(BETA),
                           COLUMN(SPLIT_MODE), COLUMN(SPLITS), COLUMN(BATCH), COLUMN(RASTER)),
    .extras = COLUMN_LIST(COLUMN(BROADCAST), COLUMN(INVARIANT), COLUMN(SWIZZLE), CUTLASS_4_HINTS),
    .usual = {USUAL_MATRICES, .scale_sizes = {1, USUAL_BLOCK, USUAL_BLOCK}},
    .steps = &steps,
    .peer = &cublaslt_peer,
};
