/* dirk.syrk and the other level-3 routines. */
#include "native.h"
#include <dirk/blas.h>

typedef struct {
    PyObject *a, *b, *c, *out, *alpha, *beta, *side, *upper, *unit_diagonal, *math, *stream;
    int routine;
} Given;

static dirk_status enqueue(dirk_handle *handle, const void *args, dirk_stream stream) {
    return dirk_blas(handle, args, stream);
}

static dirk_status workspace_size(dirk_handle *handle, const void *args, size_t *bytes) {
    return dirk_blas_workspace_size(handle, args, bytes);
}

/* BLAS's own letters, such as "L" and "N", would all count as true. */
static bool read_flag(PyObject *given, const char *what, int *flag) {
    if (PyUnicode_Check(given) || PyBytes_Check(given))
        return refuse_type(given, what, "True or False");
    return (*flag = PyObject_IsTrue(given)) >= 0;
}

static bool read_options(const Given *given, dirk_blas_args *args) {
    int side, math, is_upper = 0, has_unit_diagonal = 0;
    if (!read_complex(given->alpha, "alpha", &args->alpha, &args->alpha_imaginary) ||
        !read_beta(given->beta, given->c, &args->beta, &args->beta_imaginary) ||
        !read_choice(given->side, "side", (const char *[]){"left", "right", NULL}, &side) ||
        !read_flag(given->upper, "upper", &is_upper) ||
        !read_flag(given->unit_diagonal, "unit_diagonal", &has_unit_diagonal) ||
        !read_choice(given->math, "math", math_names, &math))
        return false;
    args->routine = given->routine;
    args->side = side;
    args->math = math;
    args->fill = is_upper ? DIRK_UPPER : DIRK_LOWER;
    args->diagonal = has_unit_diagonal ? DIRK_UNIT : DIRK_NON_UNIT;
    return true;
}

static const Tensor *compute(Call *call, const Given *given) {
    dirk_blas_args args = DIRK_BLAS_INIT;
    const Tensor *a, *b, *c, *d;
    Batch batch = {0};
    bool is_update = given->routine <= DIRK_HER2K;
    if (!(a = call_operand(call, given->a, "a")) || !(b = call_operand(call, given->b, "b")) ||
        !(c = call_operand(call, given->c, "c")) || !check_given(a, "a") ||
        (given->routine > DIRK_HERK && !check_given(b, "b")) || !batch_include(&batch, a) ||
        !batch_include(&batch, b) || !batch_include(&batch, c) || !read_options(given, &args))
        return NULL;
    int64_t m = args.m = batch.shape[batch.rank] = rows_of(is_update ? a : b);
    int64_t n = args.n = batch.shape[batch.rank + 1] = is_update ? m : columns_of(b);
    int64_t k = args.k = is_update ? columns_of(a) : args.side == DIRK_LEFT ? m : n;
    const Result result = {a, Py_None, NULL, is_update ? "zeros" : "empty", batch.rank + 2, batch.shape};
    int64_t strides[MOST_MATRICES][2] = {{0}};
    if (!(d = call_result(call, given->out, &result)) || !call_begin(call, given->stream) ||
        !matrix_read(a, is_update ? n : k, k, &args.a) || !matrix_read(b, m, is_update ? k : n, &args.b) ||
        !matrix_read(c, m, n, &args.c) || !matrix_read(d, m, n, &args.d) || !check_plain(c) || !check_apart(d, a) ||
        !(given->routine == DIRK_TRMM ? check_same_or_apart(d, b) : check_apart(d, b)) ||
        (READS_C(args) && !check_same_or_apart(d, c)) ||
        !batch_levels(&batch, (const Tensor *[]){a, b, c, d, NULL}, 1, &args.batches, strides))
        return NULL;
    args.a_stride = strides[0][0], args.b_stride = strides[1][0];
    args.c_stride = strides[2][0], args.d_stride = strides[3][0];
    args.a_flags = a->is_conjugate ? DIRK_CONJUGATE : 0;
    args.b_flags = b->is_conjugate ? DIRK_CONJUGATE : 0;
    double work = (double)tensor_size(d) * (double)k;
    const Operation operation = {enqueue, workspace_size, &args, &args.workspace, &args.workspace_bytes, work};
    return batch_is_empty(&batch) || call_run(call, &operation) ? d : NULL;
}

PyObject *native_blas(PyObject *module, PyObject *args) {
    (void)module;
    Given given;
    if (!PyArg_ParseTuple(args, "iOOOOOOOOOOO", &given.routine, &given.a, &given.b, &given.c, &given.out, &given.alpha,
                          &given.beta, &given.side, &given.upper, &given.unit_diagonal, &given.math, &given.stream))
        return NULL;
    Tensor room[5];
    Call call = {.tensors = room};
    return call_end(&call, compute(&call, &given));
}
