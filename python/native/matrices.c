/* Tensors as the library's matrices and vectors. Nothing is copied, so what does not fit is refused. */
#include "native.h"
#include <inttypes.h>
#include <string.h>

#define SHAPE_OF(tensor) shape_text((tensor)->view.shape, (tensor)->view.ndim).text
#define STRIDES_OF(tensor) shape_text((tensor)->view.strides, (tensor)->view.ndim).text

bool batch_include(Batch *batch, const Tensor *tensor) {
    if (!tensor->object)
        return true;
    int rank = tensor->view.ndim - 2, more = rank - batch->rank;
    if (rank < 0)
        return REFUSE("%s has the shape %s, and must be a matrix or a batch of them", tensor->name, SHAPE_OF(tensor));
    if (more > 0) {
        memmove(batch->shape + more, batch->shape, (size_t)batch->rank * sizeof(int64_t));
        memcpy(batch->shape, tensor->view.shape, (size_t)more * sizeof(int64_t));
        batch->rank = rank;
    }
    for (int i = 0; i < rank; i++) {
        int64_t extent = tensor->view.shape[i], *common = &batch->shape[batch->rank - rank + i];
        if (extent != 1 && *common != 1 && extent != *common)
            return REFUSE("%s has the shape %s, which does not broadcast with a batch of %s", tensor->name,
                          SHAPE_OF(tensor), shape_text(batch->shape, batch->rank).text);
        *common = extent == 1 ? *common : extent;
    }
    return true;
}

/* An empty tensor may have any strides, and contiguous() leaves them. */
static int64_t batch_stride(const Batch *batch, const Tensor *tensor, int dimension) {
    int own = dimension - batch->rank + tensor->view.ndim - 2;
    return own < 0 || tensor->view.shape[own] == 1 || !tensor_size(tensor) ? 0 : tensor->view.strides[own];
}

bool batch_levels(const Batch *batch, const Tensor *const tensors[MOST_MATRICES], int most, int64_t *counts,
                  int64_t strides[MOST_MATRICES][2]) {
    int level = -1;
    for (int dimension = batch->rank - 1; dimension >= 0; dimension--) {
        if (batch->shape[dimension] == 1)
            continue;
        bool continues = level >= 0;
        for (int i = 0; continues && i < MOST_MATRICES && tensors[i]; i++)
            continues = batch_stride(batch, tensors[i], dimension) == strides[i][level] * counts[level];
        if (continues) {
            counts[level] *= batch->shape[dimension];
            continue;
        }
        if (++level == most)
            return REFUSE("the batch of %s does not merge into %d strided dimension%s; make the tensors contiguous",
                          shape_text(batch->shape, batch->rank).text, most, most == 1 ? "" : "s");
        counts[level] = batch->shape[dimension];
        for (int i = 0; i < MOST_MATRICES && tensors[i]; i++)
            strides[i][level] = batch_stride(batch, tensors[i], dimension);
    }
    return true;
}

bool matrix_read(const Tensor *tensor, int64_t rows, int64_t columns, dirk_matrix *matrix) {
    if (!tensor->object)
        return true;
    if (rows_of(tensor) != rows || columns_of(tensor) != columns)
        return REFUSE("%s has the shape %s, and must be %" PRId64 " x %" PRId64, tensor->name, SHAPE_OF(tensor), rows,
                      columns);
    *matrix = (dirk_matrix){tensor->view.data, tensor->type, DIRK_ROW_MAJOR, 0};
    if (!tensor_size(tensor))
        return true;
    /* The stride along an extent of 1 means nothing. */
    const int64_t *strides = tensor->view.strides + tensor->view.ndim - 2;
    int64_t down = rows > 1 ? strides[0] : columns, across = columns > 1 ? strides[1] : rows;
    bool by_rows = (across == 1 || columns == 1) && down >= columns;
    bool by_columns = (down == 1 || rows == 1) && across >= rows;
    if (!by_rows && !by_columns)
        return REFUSE("%s has the strides %s, so it is neither row- nor column-major; make it contiguous", tensor->name,
                      STRIDES_OF(tensor));
    matrix->layout = by_rows && !(by_columns && columns == 1) ? DIRK_ROW_MAJOR : DIRK_COLUMN_MAJOR;
    matrix->ld = matrix->layout == DIRK_ROW_MAJOR ? down : across;
    return true;
}

static bool refuse_axis(const Tensor *tensor, int64_t length, int axis) {
    int64_t shape[MOST_MODES];
    int rank = MAX(-axis, 2);
    for (int i = 0; i < rank; i++)
        shape[i] = i == rank + axis ? length : 1;
    return REFUSE("%s has the shape %s, and must be a vector of %" PRId64 ", or have the shape %s", tensor->name,
                  SHAPE_OF(tensor), length, shape_text(shape, rank).text);
}

bool vector_read(const Tensor *tensor, int64_t length, int axis, dirk_vector *vector) {
    if (!tensor->object)
        return true;
    int along = tensor->view.ndim == 1 ? 0 : tensor->view.ndim + axis;
    if (tensor_size(tensor) != length || (length != 1 && (along < 0 || tensor->view.shape[along] != length)))
        return refuse_axis(tensor, length, axis);
    if (length > 1 && tensor->view.strides[along] != 1)
        return REFUSE("%s has the strides %s; make it contiguous", tensor->name, STRIDES_OF(tensor));
    *vector = (dirk_vector){.data = tensor->view.data, .type = tensor->type};
    return check_plain(tensor);
}

bool group_vector_read(const Tensor *tensor, int64_t groups, int64_t length, int axis, dirk_vector *vector) {
    const dirk_tensor *view = &tensor->view;
    int along = view->ndim == 2 ? 1 : 3 + axis;
    if (!tensor->object || view->ndim < 2 || view->ndim > 3 || (view->ndim == 3 && view->shape[0] == 1))
        return vector_read(tensor, length, axis, vector);
    bool fits = view->shape[0] == groups && view->shape[along] == length && tensor_size(tensor) == groups * length;
    if (!fits || (length > 1 && view->strides[along] != 1))
        return REFUSE("%s has the shape %s, and must be %" PRId64 " x %" PRId64
                      " with contiguous rows, or one such row",
                      tensor->name, SHAPE_OF(tensor), groups, length);
    *vector = (dirk_vector){view->data, tensor->type, {view->strides[0]}};
    return check_plain(tensor);
}

bool check_plain(const Tensor *tensor) {
    return !tensor->is_conjugate || REFUSE("%s is a conjugate view; call resolve_conj() on it", tensor->name);
}

bool batch_is_empty(const Batch *batch) {
    for (int i = 0; i < batch->rank; i++)
        if (!batch->shape[i])
            return true;
    return false;
}
