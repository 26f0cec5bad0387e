/* dirk.gemm. */
#include "pack.h"
#include <string.h>

/* The arguments, in order. The tensors come first. */
enum { A, B, C, RESIDUAL, BIAS, ROW_BIAS, A_SCALE, B_SCALE, D_SCALE, AMAX, INPUTS };
enum {
    OUT = INPUTS,
    DTYPE,
    ALPHA,
    BETA,
    ACTIVATION,
    MATH,
    EPILOGUE,
    SCALE_BLOCK,
    SCALE_LAYOUT,
    BATCH_INVARIANT,
    TRAINING,
    SIZES = TRAINING + TRAINING_ARGUMENTS,
    ARGUMENTS
};

/* One float32 scales everything. Where `vector` is not NULL, there may be a number for each row or column instead. */
static bool read_scale(const Tensor *scale, int64_t length, int axis, const float **number, dirk_vector *vector) {
    if (!scale->object)
        return true;
    if (tensor_size(scale) == 1 && scale->type == DIRK_F32) {
        *number = scale->view.data;
        return true;
    }
    return vector ? vector_read(scale, length, axis, vector) : REFUSE("%s must be one float32", scale->name);
}

bool read_gemm_options(PyObject *const *options, const PyObject *c, PyObject *batch_invariant, dirk_gemm_args *args) {
    int activation, math;
    bool is_invariant;
    if (!read_complex(options[0], "alpha", &args->alpha, &args->alpha_imaginary) ||
        !read_beta(options[BETA - ALPHA], c, &args->beta, &args->beta_imaginary) ||
        !read_choice(options[ACTIVATION - ALPHA], "activation", activation_names, &activation) ||
        !read_choice(options[MATH - ALPHA], "math", math_names, &math) ||
        !read_flag(batch_invariant, "batch_invariant", &is_invariant))
        return false;
    args->epilogue.activation = activation;
    args->math = math;
    args->batch_invariant = is_invariant;
    return read_text(options[EPILOGUE - ALPHA], "epilogue", "source text that defines epilogue(x)",
                     &args->epilogue.function);
}

/* Moves a_scale and b_scale from `in` to `blocks` if they have a scale for each block. */
static bool find_block_scales(const Scaling *scaling, const dirk_gemm_args *args, Tensor **in, Tensor *blocks[2]) {
    static Tensor absent;
    for (int side = 0; side < 2; side++) {
        blocks[side] = &absent;
        if (has_blocks(scaling, in[A + side]->type, in[A_SCALE + side], side, side ? args->n : args->m, args->k)) {
            blocks[side] = in[A_SCALE + side];
            in[A_SCALE + side] = &absent;
        }
    }
    return blocks[0]->object || blocks[1]->object || !(scaling->is_stated || scaling->is_tiled) ||
           REFUSE("scale_block and scale_layout describe block scales, but neither a_scale nor b_scale has blocks");
}

static bool read_block_scales(const Scaling *scaling, Tensor *const blocks[2], dirk_gemm_args *args) {
    return (!blocks[0]->object || block_scales_read(scaling, blocks[0], 0, args->m, args->k, &args->a_scales)) &&
           (!blocks[1]->object || block_scales_read(scaling, blocks[1], 1, args->n, args->k, &args->b_scales));
}

/* PyTorch's FP4 comes in pairs along k. */
static int64_t k_per_item(const Tensor *operand) { return operand->type == DIRK_E2M1 ? operand->view.bits / 4 : 1; }

static bool read_operands(const Tensor *a, const Tensor *b, int64_t a_rows, dirk_gemm_args *args) {
    if (args->k % k_per_item(b))
        return REFUSE("b holds pairs of FP4, so a must have an even number of columns");
    if (!matrix_read(a, a_rows, columns_of(a), &args->a) || !matrix_read(b, args->k / k_per_item(b), args->n, &args->b))
        return false;
    args->a.ld *= k_per_item(a);
    args->b.ld *= k_per_item(b);
    return true;
}

/* `blocks` is NULL unless the block scales are matrices, which have a batch like any other. */
static bool read_tensors(Tensor *const *in, Tensor *const *blocks, const Tensor *d, const Batch *batch,
                         const Training *training, dirk_gemm_args *args) {
    dirk_epilogue *epilogue = &args->epilogue;
    dirk_matrix_options *options[] = {&args->a_options, &args->b_options,
                                      &args->c_options, &epilogue->residual_options,
                                      &args->d_options, &args->preactivation_options};
    const Tensor *batched[MOST_MATRICES] = {in[A],
                                            in[B],
                                            in[C],
                                            in[RESIDUAL],
                                            d,
                                            training->preactivation,
                                            blocks ? blocks[0] : NULL,
                                            blocks ? blocks[1] : NULL};
    int64_t m = args->m, n = args->n, strides[MOST_MATRICES][2] = {{0}};
    training_read_rows(training, args);
    if (!matrix_read(training->preactivation, m, training->input_columns, &args->preactivation) ||
        !read_operands(in[A], in[B], training->stored_rows, args) || !matrix_read(in[C], m, n, &args->c) ||
        !matrix_read(d, m, columns_of(d), &args->d) ||
        !matrix_read(in[RESIDUAL], m, columns_of(d), &epilogue->residual) || !check_plain(in[C]) ||
        !check_plain(in[RESIDUAL]) || !batch_levels(batch, batched, 2, args->batches, strides))
        return false;
    for (int side = A; side <= B; side++)
        for (int level = 0; level < 2; level++)
            strides[side][level] *= k_per_item(in[side]);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        memcpy(options[i]->batch_strides, strides[i], sizeof strides[i]);
    memcpy(args->a_scales.batch_strides, strides[COUNT_OF(options)], sizeof strides[0]);
    memcpy(args->b_scales.batch_strides, strides[COUNT_OF(options) + 1], sizeof strides[0]);
    args->a_options.flags = in[A]->is_conjugate ? DIRK_CONJUGATE : 0;
    args->b_options.flags = in[B]->is_conjugate ? DIRK_CONJUGATE : 0;
    return vector_read(in[BIAS], n, EACH_COLUMN, &epilogue->column_bias) &&
           vector_read(in[ROW_BIAS], m, EACH_ROW, &epilogue->row_bias) &&
           read_scale(in[A_SCALE], m, EACH_ROW, &epilogue->a_scale, &epilogue->row_scale) &&
           read_scale(in[B_SCALE], n, EACH_COLUMN, &epilogue->b_scale, &epilogue->column_scale) &&
           read_scale(in[D_SCALE], 1, EACH_COLUMN, &epilogue->d_scale, NULL) &&
           read_scale(in[AMAX], 1, EACH_COLUMN, (const float **)&args->amax, NULL);
}

static bool check_sizes(const Tensor *sizes, const Batch *batch) {
    const dirk_tensor *view = &sizes->view;
    if (!sizes->object)
        return true;
    if (batch->rank != 1)
        return REFUSE("with sizes, a or b must have three dimensions, and neither may have more");
    bool fits = view->ndim == 2 && rows_of(sizes) == batch->shape[0] && columns_of(sizes) == 3;
    if (sizes->type != DIRK_S32 || !fits || view->strides[1] != 1 || (rows_of(sizes) > 1 && view->strides[0] != 3))
        return REFUSE("sizes has the shape %s, and must be contiguous int32 of " D64 " x 3",
                      shape_text(view->shape, view->ndim).text, batch->shape[0]);
    return true;
}

static bool multiply(Call *call, PyObject *const *given) {
    static const char *const names[] = {"a",        "b",       "c",       "residual", "bias",
                                        "row_bias", "a_scale", "b_scale", "d_scale",  "amax"};
    dirk_gemm_args args = DIRK_GEMM_INIT;
    Tensor *in[INPUTS], *blocks[2];
    Scaling scaling;
    PackedInput packed;
    Batch batch = {0};
    for (int i = 0; i < INPUTS; i++) {
        in[i] = i == B   ? call_weights(call, given[i], names[i], &packed)
                : i <= B ? call_input(call, given[i], names[i])
                         : call_optional(call, given[i], names[i]);
        if (!in[i] || (i <= RESIDUAL && !batch_include(&batch, in[i])))
            return false;
    }
    if (!read_gemm_options(given + ALPHA, given[C], given[BATCH_INVARIANT], &args) ||
        (in[AMAX]->object && !call_overwrite(in[AMAX])))
        return false;
    args.m = rows_of(in[A]), args.k = columns_of(in[A]) * k_per_item(in[A]), args.n = columns_of(in[B]);
    Training training;
    if (!training_take(call, given + TRAINING, &args, &training) || !batch_include(&batch, training.preactivation))
        return false;
    if (!read_scaling(given[SCALE_BLOCK], given[SCALE_LAYOUT], &scaling) ||
        !find_block_scales(&scaling, &args, in, blocks))
        return false;
    if (scaling.is_tiled && batch.rank)
        return REFUSE("tiled scales are for one product, not a batch");
    if (!scaling.is_tiled && (!batch_include(&batch, blocks[0]) || !batch_include(&batch, blocks[1])))
        return false;
    const Tensor *sizes = call_optional(call, given[SIZES], "sizes");
    if (!sizes || !check_sizes(sizes, &batch))
        return false;
    batch.shape[batch.rank] = args.m;
    batch.shape[batch.rank + 1] = training.d_columns;
    Result result = product_result(in[A], in[B], given[DTYPE]);
    result.rank = batch.rank + 2, result.shape = batch.shape;
    const Tensor *d = call_result(call, given[OUT], "out", &result);
    if (!d || !call_begin(call) || !read_block_scales(&scaling, blocks, &args) ||
        !read_tensors(in, scaling.is_tiled ? NULL : blocks, d, &batch, &training, &args))
        return false;
    args.group_sizes = sizes->view.data;
    replace_stand_in(&packed, &args);
    if (batch_is_empty(&batch) && !args.amax)
        return true;
    if (batch_is_empty(&batch)) /* which still has an amax */
        args.m = 0;
    return call_run(call, &args);
}

extern const Operation gemm_operation;
const Binding gemm_binding = {"gemm", &gemm_operation, ARGUMENTS, multiply};
