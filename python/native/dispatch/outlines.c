#include "dispatch.h"
#include <string.h>

enum { NONE, FLAG, INTEGER, REAL, SEQUENCE, TENSOR, HASHED };

/* No kernel tells wider alignments apart, and the simulator's mappings keep only the narrower. */
enum { GPU_ALIGNMENT = 256, HOST_ALIGNMENT = 16 };

void outline_start(Outline *outline, PyObject *tensor_type) {
    outline->tensor_type = tensor_type;
    outline->call = (Call){.tensors = outline->tensors, .room = MOST_SOURCES};
    outline->count = 0;
}

static bool add(Outline *outline, const void *words, size_t count) {
    if (outline->count + count > COUNT_OF(outline->words))
        return false;
    memcpy(outline->words + outline->count, words, count * sizeof *outline->words);
    outline->count += count;
    return true;
}

static bool add_pair(Outline *outline, int64_t kind, int64_t value) {
    return add(outline, (int64_t[]){kind, value}, 2) && (value != -1 || !PyErr_Occurred());
}

Tensor *call_add_source(Call *call, PyObject *object) {
    Tensor *tensor = call->count < call->room ? &call->tensors[call->count++] : NULL;
    if (!tensor || !tensor_adopt(object, "a tensor", tensor))
        return NULL;
    dirk_tensor *view = &tensor->view;
    if (tensor->adapter->borrow && tensor->adapter->borrow(object, view))
        return NULL;
    if (!view->strides || view->code == DL_COMPLEX || view->device_type == DL_CUDA_HOST)
        return tensor_read(tensor, NULL) ? tensor : NULL;
    tensor->is_on_host = view->device_type == DL_CPU;
    view->data = (void *)((uintptr_t)view->data + view->byte_offset);
    return tensor;
}

static bool add_tensor(Outline *outline, PyObject *object) {
    const Tensor *tensor = call_add_source(&outline->call, object);
    if (!tensor)
        return false;
    const dirk_tensor *view = &tensor->view;
    uint8_t twin = 0; /* the first tensor at this address */
    while (outline->tensors[twin].view.data != view->data)
        twin++;
    uint8_t misalignment = (uintptr_t)view->data % (tensor->is_on_host ? HOST_ALIGNMENT : GPU_ALIGNMENT);
    const uint8_t facts[2 * sizeof(int64_t)] = {TENSOR,
                                                (uint8_t)view->ndim,
                                                view->code,
                                                view->bits,
                                                tensor->is_conjugate,
                                                (uint8_t)view->device_type,
                                                (uint8_t)view->device_id,
                                                !view->data,
                                                twin,
                                                misalignment};
    return add(outline, facts, 2) && (!view->ndim || (add(outline, view->shape, (size_t)view->ndim) &&
                                                      add(outline, view->strides, (size_t)view->ndim)));
}

bool outline_add(Outline *outline, PyObject *value) {
    if (value == Py_None)
        return add_pair(outline, NONE, 0);
    if (PyBool_Check(value))
        return add_pair(outline, FLAG, value == Py_True);
    if (PyObject_TypeCheck(value, (PyTypeObject *)outline->tensor_type))
        return add_tensor(outline, value);
    if (PyLong_Check(value))
        return add_pair(outline, INTEGER, PyLong_AsLongLong(value));
    bool is_list = PyList_Check(value);
    if (is_list || PyTuple_Check(value)) {
        Py_ssize_t length = is_list ? PyList_Size(value) : PyTuple_Size(value);
        bool is_added = add_pair(outline, SEQUENCE, length);
        for (Py_ssize_t i = 0; is_added && i < length; i++)
            is_added = outline_add(outline, is_list ? PyList_GetItem(value, i) : PyTuple_GetItem(value, i));
        return is_added;
    }
    if (PyFloat_Check(value))
        return add_pair(outline, REAL, 0) && add(outline, &(double){PyFloat_AsDouble(value)}, 1);
    /* What is left are words and dtypes. Unlike theirs, two complex numbers' hashes are often the same. */
    return !PyComplex_Check(value) && add_pair(outline, HASHED, PyObject_Hash(value));
}

bool outline_add_arguments(Outline *outline, PyObject *arguments, PyObject *keywords) {
    bool is_added = outline_add(outline, arguments);
    PyObject *name, *value;
    for (Py_ssize_t place = 0; is_added && keywords && PyDict_Next(keywords, &place, &name, &value);)
        is_added = add_pair(outline, HASHED, PyObject_Hash(name)) && outline_add(outline, value);
    return is_added;
}
