/* dirk.grouped_gemm. */
#include "pack.h"
#include <inttypes.h>

#define SHAPE_OF(tensor) shape_text((tensor)->view.shape, (tensor)->view.ndim).text

/* The arguments, in order. The tensors come first. */
enum { A, B, ENDS, C, RESIDUAL, BIAS, ROW_BIAS, A_SCALE, B_SCALE, D_SCALE, AMAX, INPUTS };
enum { OUT = INPUTS, DTYPE, ALPHA, BETA, ACTIVATION, MATH, EPILOGUE, SCALE_BLOCK, BATCH_INVARIANT, TRAINING };
enum { ARGUMENTS = TRAINING + TRAINING_ARGUMENTS };

/* As in PyTorch, an operand with two dimensions is cut into ranges, and one with three has a matrix for each group. */
static bool read_groups(Tensor *const *in, dirk_gemm_args *args) {
    int a_rank = in[A]->view.ndim, b_rank = in[B]->view.ndim;
    if (!check_indexes(in[ENDS]))
        return false;
    if (MIN(a_rank, b_rank) != 2 || MAX(a_rank, b_rank) > 3)
        return REFUSE("a has the shape %s and b %s; one must have two dimensions, and the other two or three",
                      SHAPE_OF(in[A]), SHAPE_OF(in[B]));
    args->group_axis = b_rank == 3 ? DIRK_AXIS_M : a_rank == 3 ? DIRK_AXIS_N : DIRK_AXIS_K;
    args->batches[0] = tensor_size(in[ENDS]);
    args->m = rows_of(in[A]), args->k = columns_of(in[A]), args->n = columns_of(in[B]);
    return true;
}

static bool read_matrix(const Tensor *tensor, int64_t groups, bool is_ranged, int64_t rows, int64_t columns,
                        dirk_matrix *matrix, dirk_matrix_options *options) {
    if (!tensor->object)
        return true;
    const int64_t shape[] = {groups, rows, columns};
    if (tensor->view.ndim != 3 - is_ranged || (!is_ranged && tensor->view.shape[0] != groups))
        return REFUSE("%s has the shape %s; with %" PRId64 " ends it must be %s", tensor->name, SHAPE_OF(tensor),
                      groups, shape_text(shape + is_ranged, 3 - is_ranged).text);
    options->batch_strides[0] = is_ranged || !tensor_size(tensor) ? 0 : tensor->view.strides[0];
    options->flags = tensor->is_conjugate ? DIRK_CONJUGATE : 0;
    return matrix_read(tensor, rows, columns, matrix);
}

/* Along the axis that is cut there is one vector. Along another, there may be one for each group. */
static bool read_vector(const Tensor *tensor, const dirk_gemm_args *args, dirk_axis axis, dirk_vector *vector) {
    int64_t length = axis == DIRK_AXIS_M ? args->m : args->n;
    int along = axis == DIRK_AXIS_M ? EACH_ROW : EACH_COLUMN;
    return axis == args->group_axis ? vector_read(tensor, length, along, vector)
                                    : group_vector_read(tensor, args->batches[0], length, along, vector);
}

static bool read_number(const Tensor *tensor, const float **number) {
    *number = tensor->view.data;
    return !tensor->object || (tensor_size(tensor) == 1 && tensor->type == DIRK_F32) ||
           REFUSE("%s must be one float32", tensor->name);
}

static bool read_scale(const Tensor *scale, const dirk_gemm_args *args, dirk_axis axis, const float **number,
                       dirk_vector *vector) {
    if (!scale->object || tensor_size(scale) != 1 || scale->type != DIRK_F32)
        return read_vector(scale, args, axis, vector);
    *number = scale->view.data;
    return true;
}

/* Beside an operand with three dimensions, a scale with two has a vector for each group. */
static bool may_have_blocks(const Scaling *scaling, Tensor *const *in, int side, const dirk_gemm_args *args) {
    const Tensor *scale = in[A_SCALE + side];
    return scale->view.ndim == in[A + side]->view.ndim &&
           has_blocks(scaling, in[A + side]->type, scale, side, side ? args->n : args->m, args->k);
}

/* With ranges of k, a matrix of scales may have a row for each group, or be for blocks. */
static bool fits_groups(const Tensor *scale, int side, const dirk_gemm_args *args) {
    return args->group_axis == DIRK_AXIS_K && scale->view.ndim == 2 && rows_of(scale) == args->batches[0] &&
           columns_of(scale) == (side ? args->n : args->m);
}

/* A shape that fits both meanings has that of the other operand's scale, if that one is a matrix and is certain. */
static bool find_blocks(const Scaling *scaling, Tensor *const *in, const dirk_gemm_args *args, bool blocks[2]) {
    bool fits_both[2];
    for (int side = 0; side < 2; side++) {
        const Tensor *scale = in[A_SCALE + side];
        bool may_be = may_have_blocks(scaling, in, side, args);
        bool is_rival = may_be && !scaling->is_stated && fits_groups(scale, side, args);
        blocks[side] = may_be && !is_rival;
        fits_both[side] = is_rival && scale->view.shape[!side] == (args->k + scaling->block - 1) / scaling->block;
    }
    for (int side = 0; side < 2; side++) {
        const Tensor *scale = in[A_SCALE + side];
        if (fits_both[side] && (fits_both[!side] || in[A_SCALE + !side]->view.ndim != 2))
            return REFUSE("%s has the shape %s, which could be for blocks or for groups; give scale_block, or give it "
                          "three dimensions",
                          scale->name, SHAPE_OF(scale));
        blocks[side] |= fits_both[side] && blocks[!side];
    }
    return true;
}

static bool read_scales(const Scaling *scaling, Tensor *const *in, int side, bool are_blocks, dirk_gemm_args *args) {
    const Tensor *scale = in[A_SCALE + side];
    dirk_epilogue *epilogue = &args->epilogue;
    if (!are_blocks)
        return side ? read_scale(scale, args, DIRK_AXIS_N, &epilogue->b_scale, &epilogue->column_scale)
                    : read_scale(scale, args, DIRK_AXIS_M, &epilogue->a_scale, &epilogue->row_scale);
    dirk_block_scales *scales = side ? &args->b_scales : &args->a_scales;
    if (!block_scales_read(scaling, scale, side, side ? args->n : args->m, args->k, scales))
        return false;
    if (scale->view.ndim == 2 || scale->view.shape[0] == 1)
        return true;
    scales->batch_strides[0] = scale->view.strides[0];
    return scale->view.shape[0] == args->batches[0] || REFUSE("%s has the shape %s, and there are %" PRId64 " ends",
                                                              scale->name, SHAPE_OF(scale), args->batches[0]);
}

static bool read_all_scales(PyObject *scale_block, Tensor *const *in, dirk_gemm_args *args) {
    Scaling scaling;
    bool blocks[2];
    if (!read_scaling(scale_block, Py_None, &scaling) || !find_blocks(&scaling, in, args, blocks))
        return false;
    if (scaling.is_stated && !blocks[0] && !blocks[1])
        return REFUSE("scale_block describes block scales, which have as many dimensions as their operand");
    return read_scales(&scaling, in, 0, blocks[0], args) && read_scales(&scaling, in, 1, blocks[1], args);
}

static bool read_tensors(Tensor *const *in, const Tensor *d, const Training *training, dirk_gemm_args *args) {
    dirk_epilogue *epilogue = &args->epilogue;
    int64_t groups = args->batches[0], m = args->m, n = args->n;
    dirk_axis axis = args->group_axis;
    args->group_ends = in[ENDS]->view.data;
    training_read_rows(training, args);
    return read_matrix(in[A], groups, axis != DIRK_AXIS_N, training->stored_rows, args->k, &args->a,
                       &args->a_options) &&
           read_matrix(training->preactivation, groups, axis != DIRK_AXIS_K, m, training->input_columns,
                       &args->preactivation, &args->preactivation_options) &&
           read_matrix(in[B], groups, axis != DIRK_AXIS_M, args->k, n, &args->b, &args->b_options) &&
           read_matrix(in[C], groups, axis != DIRK_AXIS_K, m, n, &args->c, &args->c_options) && check_plain(in[C]) &&
           read_matrix(d, groups, axis != DIRK_AXIS_K, m, columns_of(d), &args->d, &args->d_options) &&
           read_matrix(in[RESIDUAL], groups, axis != DIRK_AXIS_K, m, columns_of(d), &epilogue->residual,
                       &epilogue->residual_options) &&
           check_plain(in[RESIDUAL]) && read_vector(in[BIAS], args, DIRK_AXIS_N, &epilogue->column_bias) &&
           read_vector(in[ROW_BIAS], args, DIRK_AXIS_M, &epilogue->row_bias) &&
           read_number(in[D_SCALE], &epilogue->d_scale) && read_number(in[AMAX], (const float **)&args->amax);
}

static bool multiply(Call *call, PyObject *const *given) {
    static const char *const names[] = {"a",        "b",       "ends",    "c",       "residual", "bias",
                                        "row_bias", "a_scale", "b_scale", "d_scale", "amax"};
    dirk_gemm_args args = DIRK_GEMM_INIT;
    Tensor *in[INPUTS];
    PackedInput packed;
    for (int i = 0; i < INPUTS; i++) {
        in[i] = i == B      ? call_weights(call, given[i], names[i], &packed)
                : i <= ENDS ? call_input(call, given[i], names[i])
                            : call_optional(call, given[i], names[i]);
        if (!in[i])
            return false;
    }
    Training training;
    if (!read_gemm_options(given + ALPHA, given[C], given[BATCH_INVARIANT], &args) || !read_groups(in, &args) ||
        !training_take(call, given + TRAINING, &args, &training) || (in[AMAX]->object && !call_overwrite(in[AMAX])))
        return false;
    const int64_t shape[] = {args.batches[0], args.m, training.d_columns};
    bool is_ranged = args.group_axis != DIRK_AXIS_K;
    Result result = product_result(in[A], in[B], given[DTYPE]);
    result.rank = 3 - is_ranged, result.shape = shape + is_ranged;
    const Tensor *d = call_result(call, given[OUT], "out", &result);
    if (!d || !call_begin(call) || !read_tensors(in, d, &training, &args) ||
        !read_all_scales(given[SCALE_BLOCK], in, &args))
        return false;
    replace_stand_in(&packed, &args);
    if (!args.batches[0] && !args.amax)
        return true;
    if (!args.batches[0]) /* which still have an amax */
        args.m = 0, args.group_axis = DIRK_AXIS_M;
    return call_run(call, &args);
}

extern const Operation gemm_operation;
const Binding grouped_gemm_binding = {"grouped_gemm", &gemm_operation, ARGUMENTS, multiply};
