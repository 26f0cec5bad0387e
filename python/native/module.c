/* The module dirk._native, and its exceptions. python/dirk/_native.pyi describes it. */
#include "native.h"
#include <string.h>

PyObject *decode(const char *text, size_t length) {
    return PyUnicode_DecodeUTF8(text ? text : "", (Py_ssize_t)length, "replace");
}

bool succeeded(dirk_status status) {
    if (status == DIRK_OK)
        return true;
    PyObject *message = decode(dirk_last_error(), strlen(dirk_last_error()));
    PyObject *errors = message ? PyImport_ImportModule("dirk._errors") : NULL;
    PyObject *class = errors ? PyObject_CallMethod(errors, "class_for", "i", (int)status) : NULL;
    if (class)
        PyErr_SetObject(class, message);
    Py_XDECREF(class);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return false;
}

bool read_choice(PyObject *given, const char *what, const char *const *words, int *index) {
    *index = 0;
    if (given == Py_None)
        return true;
    char list[160] = "one of ";
    for (; words[*index]; ++*index)
        if (PyUnicode_Check(given) && !PyUnicode_CompareWithASCIIString(given, words[*index]))
            return true;
    for (int i = 0, used = (int)strlen(list); words[i]; i++)
        used += snprintf(list + used, sizeof list - (size_t)used, "%s'%s'", i ? ", " : "", words[i]);
    if (!PyUnicode_Check(given))
        return refuse_type(given, what, list);
    const char *word = PyUnicode_AsUTF8AndSize(given, NULL);
    return word && REFUSE("%s must be %s, not '%s'", what, list, word);
}

bool refuse_type(PyObject *given, const char *what, const char *wanted) {
    PyErr_Clear();
    PyObject *errors = PyImport_ImportModule("dirk._errors");
    PyObject *error = errors ? PyObject_CallMethod(errors, "wrong_type", "Oss", given, what, wanted) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(errors);
    return false;
}

bool read_complex(PyObject *given, const char *what, double *real, double *imaginary) {
    bool is_plain = PyFloat_Check(given) || PyLong_Check(given);
    if (!is_plain && PyUnicode_Check(given)) /* which complex() would parse */
        return refuse_type(given, what, "a number");
    PyObject *number =
        is_plain ? Py_NewRef(given) : PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, given, NULL);
    if (!number)
        return PyErr_ExceptionMatches(PyExc_TypeError) && refuse_type(given, what, "a number");
    *real = PyComplex_RealAsDouble(number);
    *imaginary = is_plain ? 0 : PyComplex_ImagAsDouble(number);
    Py_DECREF(number);
    return !PyErr_Occurred();
}

bool read_beta(PyObject *given, const PyObject *c, double *real, double *imaginary) {
    *real = c != Py_None, *imaginary = 0;
    if (given != Py_None && !read_complex(given, "beta", real, imaginary))
        return false;
    return c != Py_None || (*real == 0 && *imaginary == 0) || REFUSE("beta is given, but c is not");
}

PyObject *python_tuple(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number))
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyMethodDef functions[] = {
    {"gemm", (PyCFunction)(void (*)(void))native_gemm, METH_FASTCALL, NULL},
    {"conv", native_conv, METH_VARARGS, NULL},
    {"blas", native_blas, METH_VARARGS, NULL},
    {"inspect", native_inspect, METH_O, NULL},
    {"simulate", native_simulate, METH_O, NULL},
    {"synchronize", native_synchronize, METH_VARARGS, NULL},
    {"has_module", native_has_module, METH_O, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT(bugprone-reserved-identifier): CPython chooses the name */
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "dirk._native", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "version", dirk_version()) || !add_compiler_types(module)))
        Py_CLEAR(module);
    return module;
}
