/* scale_tiles.c: the block scales of MXFP8, MXFP4 and NVFP4, which the operation gemm has with --scales. They lie in
 * Blackwell's tiles, so a row of such a tensor is a row of tiles. A `side` is 0 for A and 1 for B. */
#include "profile/operations/gemm.h"

static const struct {
    dirk_type type;
    int depth; /* of a block, along k */
} formats[] = {[SCALES_MX] = {DIRK_UE8M0, 32}, [SCALES_NVFP4] = {DIRK_E4M3, 16}};

enum { TILE_SCALES = SCALE_TILE_LINES * SCALE_TILE_DEPTH, TILE_ROWS = 32 };

static double read_scaled(const void *context, int side, int64_t product, int64_t row, int64_t column, int plane) {
    const Workload *workload = context;
    int64_t matrix = product / (workload->inputs.products / workload->host[side].count);
    int64_t line = side ? column : row, block = (side ? row : column) / formats[workload->problem.variant.scales].depth;
    int64_t place = block / SCALE_TILE_DEPTH * TILE_SCALES + line % TILE_ROWS * (TILE_SCALES / TILE_ROWS) +
                    line % SCALE_TILE_LINES / TILE_ROWS * SCALE_TILE_DEPTH + block % SCALE_TILE_DEPTH;
    return matrix_at(&workload->host[side], matrix, row, column, plane) *
           matrix_at(&workload->host[PART_A_SCALES + side], matrix, line / SCALE_TILE_LINES, place, 0);
}

dirk_status describe_scale_tiles(Workload *workload) {
    const Problem *problem = &workload->problem;
    int format = problem->variant.scales;
    FAIL_UNLESS(problem->variant.gemm_kind == GEMM_UNIVERSAL, DIRK_UNSUPPORTED, "--scales needs --gemm_kind=universal");
    const TensorKind kind = {.element = element_type_of(formats[format].type), .layout = DIRK_ROW_MAJOR};
    int64_t length = ceil_div(problem->k, (int64_t)formats[format].depth * SCALE_TILE_DEPTH) * TILE_SCALES;
    for (int side = 0; side < 2; side++) {
        int64_t rows = ceil_div(side ? problem->n : problem->m, SCALE_TILE_LINES);
        TRY(workload_shape(workload, PART_A_SCALES + side, &kind, rows, length, workload->host[side].count));
        product_view(workload, side, workload->host[side], read_scaled);
    }
    return DIRK_OK;
}

void draw_scale_tiles(Workload *workload) {
    const Distribution positive = {FILL_UNIFORM, 0.125, 2, -1, {0}};
    for (int part = PART_A_SCALES; part <= PART_B_SCALES; part++) {
        HostMatrix *scales = &workload->host[part];
        matrix_fill(scales, scales->element, &positive, part, workload->bench->method.seed + (uint64_t)part);
    }
}

dirk_block_scales scale_tiles_of(const Workload *workload, int side, int copy) {
    int format = workload->problem.variant.scales;
    dirk_block_scales scales = {.data = workload_pointer(workload, PART_A_SCALES + side, copy),
                                .type = formats[format].type,
                                .layout = DIRK_SCALES_TILED};
    scales.block[side] = 1;
    scales.block[!side] = formats[format].depth;
    return scales;
}
