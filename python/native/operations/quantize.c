/* dirk.quantize. */
#include "../native.h"
#include <dirk/quantize.h>
#include <inttypes.h>

enum { X, OUT, SCALE_OUT, DTYPE, BLOCK_ROWS, BLOCK_COLUMNS, POWER_OF_TWO, ARGUMENTS };

static bool read_block(PyObject *const *given, dirk_block_scales *scales) {
    for (int i = 0; i < 2; i++) {
        int64_t extent;
        if (!read_integer(given[BLOCK_ROWS + i], "block", &extent))
            return false;
        if (extent < 1 || extent > INT32_MAX)
            return REFUSE("block has an extent of %" PRId64 ", which must be from 1 to 128", extent);
        scales->block[i] = (int32_t)extent;
    }
    return true;
}

static bool compute(Call *call, PyObject *const *given) {
    dirk_quantize_args args = DIRK_QUANTIZE_INIT;
    const Tensor *x = call_input(call, given[X], "x");
    Batch batch = {0};
    bool power_of_two;
    if (!x || !batch_include(&batch, x) || !read_block(given, &args.scales) ||
        !read_flag(given[POWER_OF_TWO], "power_of_two", &power_of_two))
        return false;
    args.power_of_two = power_of_two;
    args.rows = rows_of(x), args.columns = columns_of(x);
    for (int i = 0; i < 2; i++)
        batch.shape[batch.rank + i] = (x->view.shape[batch.rank + i] + args.scales.block[i] - 1) / args.scales.block[i];

    const Result like_x = {x, x->view.ndim, x->view.shape, given[DTYPE], "float8_e4m3fn", MAKE_EMPTY};
    const int64_t *x_strides = x->view.strides + batch.rank;
    bool is_transposed = MIN(args.rows, args.columns) > 1 && x_strides[0] < x_strides[1];
    const Result of_scales = {x,    x->view.ndim, batch.shape,
                              NULL, "float32",    is_transposed ? MAKE_COLUMN_MAJOR : MAKE_EMPTY};
    const Tensor *y, *scale;
    int64_t strides[MOST_MATRICES][2] = {{0}};
    if (!(y = call_result(call, given[OUT], "out", &like_x)) ||
        !(scale = call_result(call, given[SCALE_OUT], "scale_out", &of_scales)) || !call_begin(call) ||
        !matrix_read(x, args.rows, args.columns, &args.x) || !matrix_read(y, args.rows, args.columns, &args.y) ||
        !batch_levels(&batch, (const Tensor *[MOST_MATRICES]){x, y, scale}, 1, &args.batches, strides))
        return false;
    args.x_stride = strides[0][0], args.y_stride = strides[1][0], args.scales.batch_strides[0] = strides[2][0];
    args.scales.data = scale->view.data, args.scales.type = scale->type, args.scales.layout = DIRK_SCALES_STRIDED;
    for (int i = 0; i < 2; i++)
        args.scales.strides[i] = scale->view.strides[batch.rank + i];
    return batch_is_empty(&batch) || call_run(call, &args);
}

extern const Operation quantize_operation;
const Binding quantize_binding = {"quantize", &quantize_operation, ARGUMENTS, compute};
