/* outlines.c: a key for all that an operator's arguments say, but for the addresses and contents of its tensors. */
#include "native.h"
#include <string.h>

typedef struct {
    int64_t words[192];
    size_t count;
    PyObject *tensor_type;
} Outline;

enum { NONE, FLAG, INTEGER, REAL, SEQUENCE, TENSOR, HASHED };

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

/* The call itself makes the checks of tensor_read, which take longer than all the rest here. */
static bool read_quickly(Tensor *tensor) {
    if (tensor->adapter->borrow && tensor->adapter->borrow(tensor->object, &tensor->view))
        return false;
    return (tensor->view.strides && tensor->view.code != DL_COMPLEX) || tensor_read(tensor, NULL);
}

static bool add_tensor(Outline *outline, PyObject *object) {
    Tensor tensor;
    const dirk_tensor *view = &tensor.view;
    bool is_added =
        tensor_adopt(object, "a tensor", &tensor) && read_quickly(&tensor) &&
        add_pair(outline, TENSOR, view->ndim | view->code << 8 | view->bits << 16 | tensor.is_conjugate << 24) &&
        add_pair(outline, view->device_type, view->device_id) &&
        (!view->ndim ||
         (add(outline, view->shape, (size_t)view->ndim) && add(outline, view->strides, (size_t)view->ndim)));
    tensor_release(&tensor);
    return is_added;
}

static bool add_value(Outline *outline, PyObject *value) {
    if (value == Py_None)
        return add_pair(outline, NONE, 0);
    if (PyLong_Check(value))
        return add_pair(outline, PyBool_Check(value) ? FLAG : INTEGER, PyLong_AsLongLong(value));
    if (PyFloat_Check(value))
        return add_pair(outline, REAL, 0) && add(outline, &(double){PyFloat_AsDouble(value)}, 1);
    bool is_list = PyList_Check(value);
    if (is_list || PyTuple_Check(value)) {
        Py_ssize_t length = is_list ? PyList_Size(value) : PyTuple_Size(value);
        bool is_added = add_pair(outline, SEQUENCE, length);
        for (Py_ssize_t i = 0; is_added && i < length; i++)
            is_added = add_value(outline, is_list ? PyList_GetItem(value, i) : PyTuple_GetItem(value, i));
        return is_added;
    }
    if (PyObject_TypeCheck(value, (PyTypeObject *)outline->tensor_type))
        return add_tensor(outline, value);
    /* What is left are words and dtypes. Unlike theirs, two complex numbers' hashes are often the same. */
    return !PyComplex_Check(value) && add_pair(outline, HASHED, PyObject_Hash(value));
}

static bool add_keywords(Outline *outline, PyObject *keywords) {
    PyObject *name, *value;
    for (Py_ssize_t place = 0; PyDict_Next(keywords, &place, &name, &value);)
        if (!add_value(outline, name) || !add_value(outline, value))
            return false;
    return true;
}

static bool add_answers(Outline *outline, PyObject *questions) {
    bool is_added = true;
    for (Py_ssize_t i = 0; is_added && i < PyTuple_Size(questions); i++) {
        PyObject *answer = PyObject_CallNoArgs(PyTuple_GetItem(questions, i));
        is_added = answer && add_value(outline, answer);
        Py_XDECREF(answer);
    }
    return is_added;
}

PyObject *native_outline(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    enum { TENSOR_TYPE, ARGUMENTS, KEYWORDS, SWITCHES, COUNT };
    (void)module;
    if (count != COUNT || !PyType_Check(given[TENSOR_TYPE]) || !PyDict_Check(given[KEYWORDS]) ||
        !PyTuple_Check(given[SWITCHES]))
        return PyErr_Format(PyExc_TypeError, "outline takes a type, the arguments, a dict and a tuple");
    Outline outline;
    outline.count = 0;
    outline.tensor_type = given[TENSOR_TYPE];
    if (add_value(&outline, given[ARGUMENTS]) && add_keywords(&outline, given[KEYWORDS]) &&
        add_answers(&outline, given[SWITCHES]))
        return PyBytes_FromStringAndSize((const char *)outline.words, (Py_ssize_t)(outline.count * sizeof(int64_t)));
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    PyErr_Clear();
    Py_RETURN_NONE;
}
