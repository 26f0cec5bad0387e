/* dirk.syrk and the other level-3 routines. */
#include "../native.h"
#include <dirk/blas.h>

enum { ROUTINE, A, B, C, OUT, ALPHA, BETA, SIDE, UPPER, UNIT_DIAGONAL, MATH, ARGUMENTS };

static bool read_options(PyObject *const *given, dirk_blas_args *args) {
    int side, math;
    bool is_upper, has_unit_diagonal;
    if (!read_complex(given[ALPHA], "alpha", &args->alpha, &args->alpha_imaginary) ||
        !read_beta(given[BETA], given[C], &args->beta, &args->beta_imaginary) ||
        !read_choice(given[SIDE], "side", (const char *[]){"left", "right", NULL}, &side) ||
        !read_flag(given[UPPER], "upper", &is_upper) ||
        !read_flag(given[UNIT_DIAGONAL], "unit_diagonal", &has_unit_diagonal) ||
        !read_choice(given[MATH], "math", math_names, &math))
        return false;
    args->side = side;
    args->math = math;
    args->fill = is_upper ? DIRK_UPPER : DIRK_LOWER;
    args->diagonal = has_unit_diagonal ? DIRK_UNIT : DIRK_NON_UNIT;
    return true;
}

static bool compute(Call *call, PyObject *const *given) {
    dirk_blas_args args = DIRK_BLAS_INIT;
    const Tensor *a, *b, *c, *d;
    Batch batch = {0};
    int64_t routine;
    if (!read_integer(given[ROUTINE], "the routine", &routine))
        return false;
    args.routine = (int)routine;
    bool is_update = args.routine <= DIRK_HER2K, has_b = args.routine > DIRK_HERK;
    if (!(a = call_input(call, given[A], "a")) || !(b = (has_b ? call_input : call_optional)(call, given[B], "b")) ||
        !(c = call_optional(call, given[C], "c")) || !batch_include(&batch, a) || !batch_include(&batch, b) ||
        !batch_include(&batch, c) || !read_options(given, &args))
        return false;
    int64_t m = args.m = batch.shape[batch.rank] = rows_of(is_update ? a : b);
    int64_t n = args.n = batch.shape[batch.rank + 1] = is_update ? m : columns_of(b);
    int64_t k = args.k = is_update ? columns_of(a) : args.side == DIRK_LEFT ? m : n;
    const Result result = {a, batch.rank + 2, batch.shape, .making = is_update ? MAKE_ZEROS : MAKE_EMPTY};
    int64_t strides[MOST_MATRICES][2] = {{0}};
    if (!(d = call_result(call, given[OUT], "out", &result)) || !call_begin(call) ||
        !matrix_read(a, is_update ? n : k, k, &args.a) || !matrix_read(b, m, is_update ? k : n, &args.b) ||
        !matrix_read(c, m, n, &args.c) || !matrix_read(d, m, n, &args.d) || !check_plain(c) ||
        !batch_levels(&batch, (const Tensor *[MOST_MATRICES]){a, b, c, d}, 1, &args.batches, strides))
        return false;
    args.a_stride = strides[0][0], args.b_stride = strides[1][0];
    args.c_stride = strides[2][0], args.d_stride = strides[3][0];
    args.a_flags = a->is_conjugate ? DIRK_CONJUGATE : 0;
    args.b_flags = b->is_conjugate ? DIRK_CONJUGATE : 0;
    return batch_is_empty(&batch) || call_run(call, &args);
}

extern const Operation blas_operation;
const Binding blas_binding = {"blas", &blas_operation, ARGUMENTS, compute};
