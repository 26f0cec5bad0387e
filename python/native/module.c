/* The module dirk._native, and its exceptions. python/dirk/_native.pyi describes it. */
#include "native.h"
#include <string.h>

PyObject *decode(const char *text, size_t length) {
    return PyUnicode_DecodeUTF8(text ? text : "", (Py_ssize_t)length, "replace");
}

PyObject *package_member(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *member = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return member;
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
    {"inspect", native_inspect, METH_O, NULL},
    {"kernel", native_kernel, METH_O, NULL},
    {"record", native_record, METH_VARARGS, NULL},
    {"simulate", native_simulate, METH_O, NULL},
    {"synchronize", native_synchronize, METH_VARARGS, NULL},
    {"capture", native_capture, METH_VARARGS, NULL},
    {"time", native_time, METH_VARARGS, NULL},
    {"save", native_save, METH_VARARGS, NULL},
    {"load_image", native_load_image, METH_VARARGS, NULL},
    {"image_stamp", native_image_stamp, METH_NOARGS, NULL},
    {"has_module", native_has_module, METH_O, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT(bugprone-reserved-identifier): CPython chooses the name */
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "dirk._native", .m_size = -1,
                                     .m_methods = functions};
    interrupts_install();
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "version", dirk_version()) || !add_compiler_types(module) ||
                   !add_operations(module) || !add_ptx_functions(module)))
        Py_CLEAR(module);
    return module;
}
