/* The library's operations, as the dict dirk._native.operations. Each is a Binding in a file of this folder. */
#include "../native.h"

/* clang-format off */
#define BINDINGS(X) \
    X(attention_backward_binding) \
    X(attention_binding) \
    X(blas_binding) \
    X(conv_binding) \
    X(experts_step_binding) \
    X(gemm_binding) \
    X(grouped_gemm_binding) \
    X(listed_gemm_binding) \
    X(quantize_binding) \
    X(pack_binding) \
    X(rms_norm_binding)
/* clang-format on */

#define AS_DECLARATION(binding) extern const Binding binding;
#define AS_ADDRESS(binding) &(binding),
BINDINGS(AS_DECLARATION)
static const Binding *const bindings[] = {BINDINGS(AS_ADDRESS)};

enum { MOST_TENSORS = 16 };

static dirk_status launch(const Call *call, const void *args) {
    return operation_launch(call->operation, call->handle, args, NULL, call->stream);
}

typedef struct {
    const Call *call;
    const void *args;
    size_t kernels;
} Preparing;

static dirk_status prepare(void *context) {
    Preparing *preparing = context;
    const Call *call = preparing->call;
    return operation_prepare(call->operation, call->handle, preparing->args, NULL, 0, call->stream,
                             &preparing->kernels);
}

bool call_run(Call *call, const void *args) {
    if (!call->preparation) {
        bool has_run = call_enqueue(call, launch, args);
        if (has_run)
            recorder_note(call, args);
        return has_run;
    }
    Preparing preparing = {call, args, 0};
    PyObject *kernels = without_gil(prepare, &preparing) ? PyLong_FromSize_t(preparing.kernels) : NULL;
    bool is_told = kernels && !PyObject_SetAttrString(call->preparation, "kernels", kernels);
    Py_XDECREF(kernels);
    return is_told;
}

static PyObject *results_of(const Call *call) {
    PyObject *last = NULL;
    int count = 0;
    for (int i = 0; i < call->count; i++)
        if (call->tensors[i].is_result)
            last = call->tensors[i].object, count++;
    if (count == 1)
        return Py_NewRef(last);
    PyObject *tuple = PyTuple_New(count);
    for (int i = call->count - 1; tuple && i >= 0; i--)
        if (call->tensors[i].is_result)
            PyTuple_SetItem(tuple, --count, Py_NewRef(call->tensors[i].object));
    return tuple;
}

/* dirk.prepare passes a Preparation in place of the stream, so an operation's Python function need not know of it. */
static bool read_stream(Call *call, PyObject *given) {
    static PyObject *preparation_type;
    if (given == Py_None)
        return true;
    if (!preparation_type && !(preparation_type = package_member("dirk._operations", "Preparation")))
        return false;
    if ((PyObject *)Py_TYPE(given) != preparation_type)
        return stream_name(call, given);
    call->preparation = given;
    PyObject *stream = PyObject_GetAttrString(given, "stream");
    Py_XDECREF(stream); /* the preparation keeps it */
    return stream && stream_name(call, stream);
}

/* `row` is the binding's place in the table. The first argument is the stream. Any missing at the end are None. */
static PyObject *run(PyObject *row, PyObject *const *arguments, Py_ssize_t count) {
    const Binding *binding = bindings[PyLong_AsSize_t(row)];
    if (count < 1 || count > 1 + binding->argument_count)
        return PyErr_Format(PyExc_TypeError, "%s takes a stream and %d arguments", binding->name,
                            binding->argument_count);
    PyObject *given[binding->argument_count];
    for (int i = 0; i < binding->argument_count; i++)
        given[i] = 1 + i < count ? arguments[1 + i] : Py_None;
    Tensor room[MOST_TENSORS];
    Call call = {.tensors = room, .room = MOST_TENSORS, .operation = binding->operation};
    /* An operation whose first argument is a tuple has as many tensors in its others. */
    Py_ssize_t wanted = PyTuple_CheckExact(given[0]) ? PyTuple_Size(given[0]) * binding->argument_count : 0;
    if (wanted > MOST_TENSORS) {
        if (wanted > INT_MAX || !(call.tensors = PyMem_Malloc((size_t)wanted * sizeof(Tensor))))
            return PyErr_NoMemory();
        call.room = (int)wanted;
    }
    bool has_run = read_stream(&call, arguments[0]) && binding->run(&call, given);
    PyObject *results = has_run ? results_of(&call) : NULL;
    call_end(&call);
    if (call.tensors != room)
        PyMem_Free(call.tensors);
    return results;
}

bool add_operations(PyObject *module) {
    static PyMethodDef methods[COUNT_OF(bindings)];
    PyObject *operations = PyDict_New();
    bool is_added = operations && !PyModule_AddObjectRef(module, "operations", operations);
    for (size_t i = 0; is_added && i < COUNT_OF(bindings); i++) {
        methods[i] = (PyMethodDef){bindings[i]->name, (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL};
        PyObject *row = PyLong_FromSize_t(i), *function = row ? PyCFunction_New(&methods[i], row) : NULL;
        is_added = function && !PyDict_SetItemString(operations, bindings[i]->name, function);
        Py_XDECREF(function);
        Py_XDECREF(row);
    }
    Py_XDECREF(operations);
    return is_added;
}
