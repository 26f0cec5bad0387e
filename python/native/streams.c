/* The stream of a call: which one it is, and what the tensors' frameworks need when it is not their current one. The
 * GIL guards the state here. */
#include "native.h"
#include <stdlib.h>

static bool take_stream(PyObject *number, dirk_stream *stream) {
    *stream = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return *stream || !PyErr_Occurred();
}

bool stream_name(Call *call, PyObject *stream) {
    static PyObject *stream_number;
    if (stream == Py_None)
        return true;
    if (!stream_number && !(stream_number = package_member("dirk._frameworks", "stream_number")))
        return false;
    call->named_stream = stream;
    return take_stream(PyObject_CallFunctionObjArgs(stream_number, stream, NULL), &call->stream);
}

static bool read_current(const Adapter *adapter, int gpu, dirk_stream *stream) {
    PyObject *number = PyLong_FromLong(gpu);
    PyObject *answer = number ? PyObject_CallFunctionObjArgs(adapter->current_stream, number, NULL) : NULL;
    Py_XDECREF(number);
    return take_stream(answer, stream);
}

bool stream_use_current(Call *call) {
    const Tensor *first = call->tensors;
    if (!first->is_on_host && !read_current(first->adapter, first->view.device_id, &call->current))
        return false;
    if (!call->named_stream)
        call->stream = call->current;
    return true;
}

/* The first tensor's framework gives the stream, unless the caller has. */
static bool read_first(Call *call, Tensor *tensor) {
    if (!tensor->adapter->current_stream) {
        call->current = call->stream;
        call->waits = !call->named_stream;
        return tensor_read(tensor, &call->stream);
    }
    return tensor_read(tensor, NULL) && stream_use_current(call);
}

bool stream_read_tensor(Call *call, Tensor *tensor) {
    const Tensor *first = call->tensors;
    if (tensor == first)
        return read_first(call, tensor);
    if (tensor->adapter->current_stream) {
        /* A caller who names a stream orders it with the current one, as the framework's own operations need. */
        if (tensor->adapter == first->adapter || call->named_stream || first->is_on_host)
            return tensor_read(tensor, NULL);
        dirk_stream its_own;
        if (!read_current(tensor->adapter, first->view.device_id, &its_own))
            return false;
        if (its_own == call->stream)
            return tensor_read(tensor, NULL);
    }
    call->waits |= !call->named_stream;
    return tensor_read(tensor, &call->stream);
}

/* Tensors that a stream may still be using. A framework's allocator would reuse their memory as soon as they died. */
typedef struct Loan {
    struct Loan *next;
    PyObject *owners;
    Device *device;
    DeviceEvent *event; /* follows their use; NULL if that was captured into a graph */
} Loan;

static Loan *oldest, *newest;

static void add_loan(Loan *loan) {
    loan->next = NULL;
    *(oldest ? &newest->next : &oldest) = loan;
    newest = loan;
}

/* A graph's replays are its owner's to keep tensors for, so a loan under capture lasts until the capture is over. */
static bool is_over(const Loan *loan, const Call *call) {
    bool is_done = true, is_capturing = false;
    if (loan->event)
        device_event_is_done(loan->device, loan->event, &is_done);
    else
        device_is_capturing(call->handle->device, call->stream, &is_capturing);
    return is_done && !is_capturing;
}

/* The first loan that is not over goes to the back, so a busy stream does not hold up the others' loans. */
static void end_loans(const Call *call) {
    while (oldest) {
        Loan *loan = oldest;
        oldest = loan->next;
        if (!is_over(loan, call)) {
            add_loan(loan);
            return;
        }
        device_event_destroy(loan->device, loan->event);
        Py_DECREF(loan->owners);
        free(loan);
    }
}

static bool start_loan(const Call *call, PyObject *owners) {
    Loan *loan = malloc(sizeof *loan);
    if (!loan)
        return PyErr_NoMemory();
    *loan = (Loan){.owners = owners, .device = call->handle->device};
    bool is_capturing;
    dirk_status status = device_is_capturing(loan->device, call->stream, &is_capturing);
    if (status == DIRK_OK && !is_capturing)
        status = device_fence_record(loan->device, call->stream, &loan->event);
    if (status != DIRK_OK) {
        free(loan);
        return succeeded(status);
    }
    Py_INCREF(owners);
    add_loan(loan);
    return true;
}

/* Adds the tensor to `owners`, unless its framework's allocator will itself wait for the stream. */
static bool keep_tensor(const Call *call, const Tensor *tensor, PyObject *owners) {
    const Adapter *adapter = tensor->adapter;
    if (adapter->current_stream && adapter == call->tensors->adapter && call->stream == call->current)
        return true;
    PyObject *is_recorded = adapter->record_use ? PyObject_CallFunctionObjArgs(adapter->record_use, tensor->object,
                                                                               call->named_stream, NULL)
                                                : Py_NewRef(Py_False);
    if (!is_recorded)
        return false;
    bool needs_loan = is_recorded != Py_True;
    Py_DECREF(is_recorded);
    if (!needs_loan)
        return true;
    return !PyList_Append(owners, tensor->object) && (!tensor->capsule || !PyList_Append(owners, tensor->capsule));
}

bool stream_keep_tensors(Call *call) {
    if (oldest && !device_info(call->handle->device)->is_simulator)
        end_loans(call);
    if (!call->named_stream || call->waits)
        return true;
    PyObject *owners = PyList_New(0);
    bool is_kept = owners;
    for (int i = 0; is_kept && i < call->count; i++)
        is_kept = keep_tensor(call, &call->tensors[i], owners);
    is_kept = is_kept && (!PyList_Size(owners) || start_loan(call, owners));
    Py_XDECREF(owners);
    return is_kept;
}
