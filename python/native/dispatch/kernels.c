/* The function that PyTorch's dispatcher calls. A call that is replayed or passed on runs no Python. */
#include "dispatch.h"

/* The fields of _Operator and of _Known in dirk/torch/_dispatch.py. */
enum { TENSOR_TYPE, STATE, IS_INSIDE, SWITCHES_FOR, KNOWN, TALLY, ORIGINAL, RUN_PLAN, OPERATOR_FIELDS };
enum { RECORDING, FINISH };

static bool add_switches(Outline *outline, PyObject *switches_for, PyObject *operand) {
    static PyObject *dtype_name;
    if (!operand || (!dtype_name && !(dtype_name = PyUnicode_InternFromString("dtype"))))
        return false;
    PyObject *dtype = PyObject_GetAttr(operand, dtype_name);
    PyObject *switches = dtype ? PyObject_CallFunctionObjArgs(switches_for, dtype, NULL) : NULL;
    bool is_added = switches;
    for (Py_ssize_t i = 0; is_added && i < PyTuple_Size(switches); i++) {
        PyObject *setting = PyObject_CallNoArgs(PyTuple_GetItem(switches, i));
        is_added = setting && outline_add(outline, setting);
        Py_XDECREF(setting);
    }
    Py_XDECREF(switches);
    Py_XDECREF(dtype);
    return is_added;
}

/* None if the arguments have none. */
static PyObject *key_of(PyObject *fields, Outline *outline, PyObject *arguments, PyObject *keywords) {
    if (outline_add_arguments(outline, arguments, keywords) && outline_add(outline, PyTuple_GetItem(fields, STATE)) &&
        add_switches(outline, PyTuple_GetItem(fields, SWITCHES_FOR), PyTuple_GetItem(arguments, 1)))
        return PyBytes_FromStringAndSize((const char *)outline->words, (Py_ssize_t)(outline->count * sizeof(int64_t)));
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    PyErr_Clear();
    Py_RETURN_NONE;
}

/* `reason` is None for a call that Dirk took. */
static bool count(PyObject *fields, PyObject *reason) {
    PyObject *tally = PyTuple_GetItem(fields, TALLY), *before = PyDict_GetItem(tally, reason);
    PyObject *after = PyLong_FromLongLong(before ? PyLong_AsLongLong(before) + 1 : 1);
    bool is_counted = after && !PyDict_SetItem(tally, reason, after);
    Py_XDECREF(after);
    return is_counted;
}

/* Gives the result, or the reason to pass the call on. `known` may be NULL. */
static PyObject *try_to_take(PyObject *fields, PyObject *key, PyObject *known, Call *call, PyObject *arguments,
                             PyObject *keywords) {
    if (known && PyUnicode_CheckExact(known))
        return Py_NewRef(known);
    PyObject *capsule = known ? PyTuple_GetItem(known, RECORDING) : Py_None;
    PyObject *result = capsule == Py_None ? NULL : replay(PyCapsule_GetPointer(capsule, RECORDING_NAME), call);
    if (!result && !PyErr_Occurred())
        return PyObject_CallFunctionObjArgs(PyTuple_GetItem(fields, RUN_PLAN), key, arguments, keywords, NULL);
    PyObject *finish = result ? PyTuple_GetItem(known, FINISH) : Py_None;
    if (finish == Py_None)
        return result;
    PyObject *finished = PyObject_CallFunctionObjArgs(finish, result, arguments, NULL);
    Py_DECREF(result);
    return finished;
}

static PyObject *take_or_refuse(PyObject *fields, PyObject *arguments, PyObject *keywords) {
    Outline outline;
    outline_start(&outline, PyTuple_GetItem(fields, TENSOR_TYPE));
    PyObject *key = key_of(fields, &outline, arguments, keywords);
    PyObject *known = key ? Py_XNewRef(PyDict_GetItem(PyTuple_GetItem(fields, KNOWN), key)) : NULL;
    PyObject *outcome = key ? try_to_take(fields, key, known, &outline.call, arguments, keywords) : NULL;
    call_end(&outline.call);
    Py_XDECREF(known);
    Py_XDECREF(key);
    return outcome;
}

static PyObject *kernel(PyObject *fields, PyObject *arguments, PyObject *keywords) {
    bool is_on = PyList_GetItem(PyTuple_GetItem(fields, STATE), 0) == Py_True;
    if (!is_on) {
        PyObject *is_inside = PyObject_CallNoArgs(PyTuple_GetItem(fields, IS_INSIDE));
        if (!is_inside)
            return NULL;
        is_on = is_inside == Py_True;
        Py_DECREF(is_inside);
    }
    if (is_on) {
        PyObject *outcome = take_or_refuse(fields, arguments, keywords);
        bool is_refused = outcome && PyUnicode_CheckExact(outcome);
        bool is_counted = outcome && count(fields, is_refused ? outcome : Py_None);
        if (is_counted && !is_refused)
            return outcome;
        Py_XDECREF(outcome);
        if (!is_counted)
            return NULL;
    }
    return PyObject_Call(PyTuple_GetItem(fields, ORIGINAL), arguments, keywords);
}

PyObject *native_kernel(PyObject *module, PyObject *fields) {
    (void)module;
    static PyMethodDef method = {"kernel", (PyCFunction)(void (*)(void))kernel, METH_VARARGS | METH_KEYWORDS, NULL};
    if (!PyTuple_Check(fields) || PyTuple_Size(fields) != OPERATOR_FIELDS)
        return PyErr_Format(PyExc_TypeError, "kernel takes a tuple of %d fields", OPERATOR_FIELDS);
    return PyCFunction_New(&method, fields);
}
