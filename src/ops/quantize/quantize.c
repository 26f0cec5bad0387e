/* quantize.c: dirk_quantize. Its problem has the shape of a product whose A is x, with the scales, and whose D is y.
 * The kernel is lib/kernels/quantize/blocks.py. */
#include "ops/gemm/form.h"
#include <dirk/quantize.h>

enum { TILE_COLUMNS = 128, USUAL_TILE = 64, TALL_BLOCK = 128, NARROWEST_BLOCK = 32 };

typedef struct {
    Gemm matrices;
    bool power_of_two;
} Quantization;

static dirk_status check_types(const dirk_quantize_args *args) {
    dirk_type x = args->x.type;
    const dirk_block_scales *scales = &args->scales;
    if (x != DIRK_F16 && x != DIRK_BF16 && x != DIRK_F32)
        return UNSUPPORTED("x is %s; it must be f16, bf16 or f32", element_name(x));
    if (!is_fp8(args->y.type))
        return UNSUPPORTED("y is %s; it must be e4m3 or e5m2", element_name(args->y.type));
    if (is_interleaved(args->x.layout) || is_interleaved(args->y.layout))
        return UNSUPPORTED("x and y must be row- or column-major");
    if (scales->type != DIRK_F32 || scales->layout == DIRK_SCALES_TILED || scales->flags)
        return UNSUPPORTED("the scales must be f32, packed or strided, and no pointer array");
    bool has_rows = scales->block[0] == 1 || scales->block[0] == TALL_BLOCK;
    if (!has_rows || scales->block[1] < NARROWEST_BLOCK || TILE_COLUMNS % scales->block[1])
        return UNSUPPORTED("the block is %d x %d; it must have 1 or 128 rows, and 32, 64 or 128 columns",
                           scales->block[0], scales->block[1]);
    return DIRK_OK;
}

static dirk_status validate(const void *given, void *problem) {
    const dirk_quantize_args *args = given;
    Quantization *quantization = problem;
    Gemm *matrices = &quantization->matrices;
    if (args->rows < 0 || args->columns < 0 || args->batches < 0)
        return INVALID("rows, columns and batches are " D64 ", " D64 " and " D64 "; none may be negative", args->rows,
                       args->columns, args->batches);
    if (MAX(MAX(args->rows, args->columns), args->batches) > LARGEST_EXTENT)
        return UNSUPPORTED("rows, columns and batches may each be at most 2^30");
    int64_t rows = is_empty_batch(args->batches, args->y_stride) ? 0 : args->rows;
    int64_t columns = args->columns, batches = MAX(args->batches, 1);
    quantization->power_of_two = args->power_of_two;
    *matrices =
        (Gemm){.m = rows, .n = columns, .k = columns, .batches = {batches, 1}, .alpha = {1}, .accumulator = DIRK_F32};
    TRY(read_strided("x", &args->x, rows, columns, batches, args->x_stride, &matrices->a));
    TRY(read_strided("y", &args->y, rows, columns, batches, args->y_stride, &matrices->d));
    matrices->b = matrices->d; /* every form has one */
    TRY(read_scales("scales", &args->scales, 0, matrices));
    return check_types(args);
}

static void footprints(const void *problem, Footprints *all) {
    const Gemm *matrices = &((const Quantization *)problem)->matrices;
    if (!matrices->m || !matrices->n)
        return;
    operand_footprints(matrices, &matrices->d, "y", OPERAND_OUTPUT, all);
    scales_footprint(matrices, 0, "scales", ACCESS_WRITE, all);
    operand_footprints(matrices, &matrices->a, "x", OPERAND_INPUT, all);
}

/* blocks.py describes the fields. */
typedef struct {
    const GemmForm *form;
    int tile[2];
    bool power_of_two;
} QuantizePlan;

static const RecordField plan_fields[] = {NESTED_FIELD(QuantizePlan, form, gemm_form_type),
                                          PLAIN_FIELD(QuantizePlan, tile), PLAIN_FIELD(QuantizePlan, power_of_two)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.quantize.blocks", "Plan", plan_fields);

static dirk_status dispatch(const Launcher *launcher, const void *problem) {
    const Quantization *quantization = problem;
    const Gemm *matrices = &quantization->matrices;
    if (!matrices->m || !matrices->n)
        return DIRK_OK;
    GemmForm form;
    bool is_transposed = matrices->a.layout == DIRK_COLUMN_MAJOR; /* a warp then reads whole sectors of a tall tile */
    int tile_rows = is_transposed ? TALL_BLOCK : MAX(matrices->scales[0].lines, USUAL_TILE);
    const QuantizePlan plan = {&form, {tile_rows, TILE_COLUMNS}, quantization->power_of_two};
    if ((Wide)ceil_div(matrices->m, tile_rows) * ceil_div(matrices->n, TILE_COLUMNS) * matrices->batches[0] > INT32_MAX)
        return UNSUPPORTED("the batch has more than 2^31 tiles of %d x %d", tile_rows, TILE_COLUMNS);
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_gemm(&call, matrices, &form);
    return launcher_launch(launcher, &call);
}

#define AT(field) offsetof(dirk_quantize_args, field)

const Operation quantize_operation = {
    .name = "dirk_quantize",
    .args_bytes = sizeof(dirk_quantize_args),
    .first_args_bytes = END_OF(dirk_quantize_args, y_stride),
    .tensor_offsets = {AT(x.data), AT(y.data), AT(scales.data)},
    .validate = validate,
    .problem_bytes = sizeof(Quantization),
    .footprints = footprints,
    .dispatch = dispatch,
};

dirk_status dirk_quantize(dirk_handle *handle, const dirk_quantize_args *args, dirk_stream stream) {
    return operation_launch(&quantize_operation, handle, args, NULL, stream);
}

dirk_status dirk_quantize_prepare(dirk_handle *handle, const dirk_quantize_args *args, dirk_stream stream,
                                  size_t *kernels) {
    return operation_prepare(&quantize_operation, handle, args, NULL, 0, stream, kernels);
}
