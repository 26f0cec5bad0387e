/* Launching a recording again, for other tensors with the same outline. */
#include "dispatch.h"

/* The outline says which tensors have one address. Any other overlap needs the operation's own exact check. */
static bool are_written_apart(const Recording *recording, const Call *call) {
    for (int i = 0; i < call->count; i++) {
        if (!(recording->written >> i & 1) || !tensor_size(&call->tensors[i]))
            continue;
        Span written = tensor_span(&call->tensors[i]);
        for (const Tensor *other = call->tensors; other < call->tensors + call->count; other++)
            if (tensor_size(other) && other->view.data != call->tensors[i].view.data &&
                tensor_span(other).start < written.end && written.start < tensor_span(other).end)
                return false;
    }
    return true;
}

static bool has_same_device(const Recording *recording, Call *call) {
    Partition partition;
    return (call->handle = handle_for(call->tensors)) == recording->handle && stream_use_current(call) &&
           device_partition(call->handle->device, call->stream, &partition) == DIRK_OK &&
           partition.sm_count == recording->partition.sm_count &&
           partition.largest_cluster == recording->partition.largest_cluster;
}

static bool make_sources(const Recording *recording, Call *call) {
    for (Py_ssize_t i = 0, count = PyList_Size(recording->makers); i < count; i++) {
        PyObject *made = PyObject_CallNoArgs(PyList_GetItem(recording->makers, i));
        bool is_added = made && call_add_source(call, made);
        Py_XDECREF(made);
        /* Every operation can do without a workspace. */
        if (!made && recording->workspace_bytes && i == count - 1 && PyErr_ExceptionMatches(PyExc_Exception))
            PyErr_Clear();
        if (!is_added)
            return false;
    }
    return true;
}

static dirk_status launch(const Call *call, const void *context) {
    const Recording *recording = context;
    Bits bases[MOST_BASES], values[MOST_ARGUMENTS];
    bases[NO_BASE] = 0;
    bases[STREAM_BASE] = (uintptr_t)call->stream;
    bases[WORKSPACE_BASE] = (uintptr_t)call->tensors[call->count - 1].view.data;
    for (int base = FIRST_TENSOR; base < recording->base_count; base++)
        bases[base] = (uintptr_t)call->tensors[recording->sources[base]].view.data;
    for (const RecordedCall *recorded = recording->calls; recorded; recorded = recorded->next) {
        const Program *program = recorded->program;
        for (size_t i = 0; i < program->code.parameters.count; i++)
            values[i] = bases[recorded->bases[i]] + recorded->offsets[i];
        TRY(bytecode_run(&program->code, values, &(Run){.device = program->device, .kernels = program->kernels}));
    }
    return DIRK_OK;
}

static PyObject *result_at(const Recording *recording, const Call *call, Py_ssize_t place) {
    PyObject *item = PyList_GetItem(recording->results, place);
    return Py_NewRef(PyLong_CheckExact(item) ? call->tensors[PyLong_AsLong(item)].object : PyTuple_GetItem(item, 0));
}

PyObject *replay(const Recording *recording, Call *call) {
    if (!are_written_apart(recording, call) || !has_same_device(recording, call) || !make_sources(recording, call) ||
        !call_begin(call) || !call_enqueue(call, launch, recording))
        return NULL;
    if (!recording->returns_tuple)
        return result_at(recording, call, 0);
    Py_ssize_t count = PyList_Size(recording->results);
    PyObject *results = PyTuple_New(count);
    for (Py_ssize_t i = 0; results && i < count; i++)
        PyTuple_SetItem(results, i, result_at(recording, call, i));
    return results;
}
