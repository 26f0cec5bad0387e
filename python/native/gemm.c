/* dirk.gemm. */
#include "native.h"
#include <string.h>

/* The arguments, in order. The tensors come first. */
enum { A, B, C, RESIDUAL, BIAS, ROW_BIAS, A_SCALE, B_SCALE, D_SCALE, INPUTS };
enum { OUT = INPUTS, DTYPE, ALPHA, BETA, ACTIVATION, MATH, EPILOGUE, STREAM, ARGUMENTS };

static dirk_status enqueue(dirk_handle *handle, const void *args, dirk_stream stream) {
    return dirk_gemm(handle, args, stream);
}

static dirk_status workspace_size(dirk_handle *handle, const void *args, size_t *bytes) {
    return dirk_gemm_workspace_size(handle, args, bytes);
}

/* One float32 scales everything. Where `vector` is not NULL, there may be a number for each row or column instead. */
static bool read_scale(const Tensor *scale, int64_t length, const float **number, dirk_vector *vector) {
    if (!scale->object)
        return true;
    if (tensor_size(scale) == 1 && scale->type == DIRK_F32) {
        *number = scale->view.data;
        return true;
    }
    return vector ? vector_read(scale, length, vector) : REFUSE("%s must be one float32", scale->name);
}

static bool read_options(PyObject *const *given, dirk_gemm_args *args) {
    int activation, math;
    if (!read_complex(given[ALPHA], "alpha", &args->alpha, &args->alpha_imaginary) ||
        !read_beta(given[BETA], given[C], &args->beta, &args->beta_imaginary) ||
        !read_choice(given[ACTIVATION], "activation", activation_names, &activation) ||
        !read_choice(given[MATH], "math", math_names, &math))
        return false;
    args->epilogue.activation = activation;
    args->math = math;
    if (given[EPILOGUE] != Py_None && !PyUnicode_Check(given[EPILOGUE]))
        return refuse_type(given[EPILOGUE], "epilogue", "source text that defines epilogue(x)");
    return given[EPILOGUE] == Py_None || (args->epilogue.function = PyUnicode_AsUTF8AndSize(given[EPILOGUE], NULL));
}

static bool read_tensors(Tensor *const *in, const Tensor *d, const Batch *batch, dirk_gemm_args *args) {
    dirk_epilogue *epilogue = &args->epilogue;
    dirk_matrix_options *options[] = {&args->a_options, &args->b_options, &args->c_options, &epilogue->residual_options,
                                      &args->d_options};
    int64_t m = args->m, n = args->n, strides[MOST_MATRICES][2] = {{0}};
    if (!matrix_read(in[A], m, args->k, &args->a) || !matrix_read(in[B], args->k, n, &args->b) ||
        !matrix_read(in[C], m, n, &args->c) || !matrix_read(d, m, columns_of(d), &args->d) ||
        !matrix_read(in[RESIDUAL], m, columns_of(d), &epilogue->residual) || !check_plain(in[C]) ||
        !check_plain(in[RESIDUAL]) ||
        !batch_levels(batch, (const Tensor *[]){in[A], in[B], in[C], in[RESIDUAL], d}, 2, args->batches, strides))
        return false;
    for (int i = 0; i < MOST_MATRICES; i++)
        memcpy(options[i]->batch_strides, strides[i], sizeof strides[i]);
    args->a_options.flags = in[A]->is_conjugate ? DIRK_CONJUGATE : 0;
    args->b_options.flags = in[B]->is_conjugate ? DIRK_CONJUGATE : 0;
    return vector_read(in[BIAS], n, &epilogue->column_bias) && vector_read(in[ROW_BIAS], m, &epilogue->row_bias) &&
           read_scale(in[A_SCALE], m, &epilogue->a_scale, &epilogue->row_scale) &&
           read_scale(in[B_SCALE], n, &epilogue->b_scale, &epilogue->column_scale) &&
           read_scale(in[D_SCALE], 1, &epilogue->d_scale, NULL);
}

static bool check_out(const Tensor *out, Tensor *const *in, const dirk_gemm_args *args) {
    for (int i = 0; i < INPUTS; i++) {
        bool is_read = in[i]->object && (i != C || READS_C(*args));
        if (is_read && !(i == C || i == RESIDUAL ? check_same_or_apart(out, in[i]) : check_apart(out, in[i])))
            return false;
    }
    return true;
}

static const Tensor *multiply(Call *call, PyObject *const *given) {
    static const char *const names[] = {"a", "b", "c", "residual", "bias", "row_bias", "a_scale", "b_scale", "d_scale"};
    dirk_gemm_args args = DIRK_GEMM_INIT;
    Tensor *in[INPUTS];
    Batch batch = {0};
    for (int i = 0; i < INPUTS; i++)
        if (!(in[i] = call_operand(call, given[i], names[i])) || (i <= RESIDUAL && !batch_include(&batch, in[i])))
            return NULL;
    if (!check_given(in[A], "a") || !check_given(in[B], "b") || !read_options(given, &args))
        return NULL;
    args.m = rows_of(in[A]), args.k = columns_of(in[A]), args.n = columns_of(in[B]);
    batch.shape[batch.rank] = args.m;
    batch.shape[batch.rank + 1] = args.epilogue.activation == DIRK_SWIGLU ? args.n / 2 : args.n;
    Result result = product_result(in[A], in[B], given[DTYPE]);
    result.rank = batch.rank + 2, result.shape = batch.shape;
    const Tensor *d = call_result(call, given[OUT], &result);
    if (!d || !call_begin(call, given[STREAM]) || !read_tensors(in, d, &batch, &args) ||
        (given[OUT] != Py_None && !check_out(d, in, &args)))
        return NULL;
    double work = (double)tensor_size(d) * (double)args.k;
    const Operation operation = {enqueue, workspace_size, &args, &args.workspace, &args.workspace_bytes, work};
    return batch_is_empty(&batch) || call_run(call, &operation) ? d : NULL;
}

PyObject *native_gemm(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    if (count != ARGUMENTS)
        return PyErr_Format(PyExc_TypeError, "gemm takes %d arguments", ARGUMENTS);
    Tensor room[INPUTS + 2];
    Call call = {.tensors = room};
    return call_end(&call, multiply(&call, args));
}
