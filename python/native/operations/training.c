/* The keywords that dirk.gemm and dirk.grouped_gemm share for training and for experts: preactivation, gradient_at and
 * a_rows. */
#include "../native.h"

bool training_take(Call *call, PyObject *const given[TRAINING_ARGUMENTS], dirk_gemm_args *args, Training *training) {
    enum { PREACTIVATION, GRADIENT_AT, A_ROWS };
    args->activation_gradient = given[GRADIENT_AT] != Py_None;
    if (args->activation_gradient && given[PREACTIVATION] != Py_None)
        return REFUSE("preactivation is for the forward pass and gradient_at for the backward, so give only one");
    Tensor *input = args->activation_gradient ? call_optional(call, given[GRADIENT_AT], "gradient_at")
                                              : call_optional(call, given[PREACTIVATION], "preactivation");
    if (!input || !check_plain(input) || (input->object && !args->activation_gradient && !call_overwrite(input)))
        return false;
    const Tensor *rows = call_optional(call, given[A_ROWS], "a_rows");
    if (!rows || (rows->object && !check_indexes(rows)))
        return false;
    *training = (Training){input, rows, .stored_rows = args->m, .input_columns = args->n, .d_columns = args->n};
    if (rows->object)
        args->m = tensor_size(rows);
    if (args->epilogue.activation == DIRK_SWIGLU && args->activation_gradient)
        training->input_columns = training->d_columns = 2 * args->n;
    else if (args->epilogue.activation == DIRK_SWIGLU)
        training->d_columns = args->n / 2;
    return true;
}

void training_read_rows(const Training *training, dirk_gemm_args *args) {
    if (!training->a_rows->object || !args->m)
        return;
    args->a_rows = training->a_rows->view.data;
    args->a_stored_rows = training->stored_rows;
}

bool check_indexes(const Tensor *tensor) {
    const dirk_tensor *view = &tensor->view;
    return (tensor->type == DIRK_S32 && view->ndim == 1 && (view->shape[0] <= 1 || view->strides[0] == 1)) ||
           REFUSE("%s must be a contiguous vector of int32", tensor->name);
}
