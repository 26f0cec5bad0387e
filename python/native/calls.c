/* What every call does around its launch: it reads tensors, makes results, and finds the device. */
#include "native.h"
#include <string.h>

static ShapeText place_of(const Tensor *tensor) {
    ShapeText place = {"the CPU"};
    if (!tensor->is_on_host)
        snprintf(place.text, sizeof place.text, "GPU %d", tensor->view.device_id);
    return place;
}

static bool check_same_device(const Tensor *first, const Tensor *other) {
    if (other->is_on_host == first->is_on_host && (first->is_on_host || other->view.device_id == first->view.device_id))
        return true;
    return REFUSE("%s is on %s, and %s on %s; a call's tensors must be on one device", first->name,
                  place_of(first).text, other->name, place_of(other).text);
}

Tensor *call_take(Call *call, PyObject *object, const char *name) {
    if (call->count == call->room)
        return (Tensor *)PyErr_Format(PyExc_SystemError, "a call has room for %d tensors", call->room);
    Tensor *tensor = &call->tensors[call->count++];
    bool is_read = tensor_adopt(object, name, tensor) && stream_read_tensor(call, tensor);
    return is_read && check_same_device(call->tensors, tensor) ? tensor : NULL;
}

Tensor *call_input(Call *call, PyObject *object, const char *name) {
    if (object == Py_None) {
        refuse_type(object, name, "a tensor");
        return NULL;
    }
    Tensor *tensor = call_take(call, object, name);
    if (!tensor || tensor->type)
        return tensor;
    Type type = tensor_element_type(&tensor->view);
    succeeded(error_set(DIRK_UNSUPPORTED, "%s is %s; of the integers, it may be int8, uint8 or int32", name,
                        type == T_BOOL ? "bool" : type_info[type].spelling));
    return NULL;
}

Tensor *call_optional(Call *call, PyObject *object, const char *name) {
    static Tensor absent;
    return object == Py_None ? &absent : call_input(call, object, name);
}

static bool check_writable(const Tensor *tensor) {
    if (tensor->is_read_only)
        return REFUSE("%s is read-only, and the call writes it", tensor->name);
    if (tensor->is_copy)
        return REFUSE("%s was exported as a copy, so what the call writes to it would be lost", tensor->name);
    return true;
}

bool call_overwrite(Tensor *tensor) {
    tensor->is_overwritten = true;
    return check_writable(tensor);
}

Result product_result(const Tensor *a, const Tensor *b, PyObject *dtype) {
    bool is_a_integer = elements[a->type].kind == ELEMENT_INTEGER;
    Result result = {.like = is_a_integer ? b : a, .dtype = dtype};
    if (elements[result.like->type].kind == ELEMENT_INTEGER)
        result.natural_dtype = "int32";
    else if (element_bits(result.like->type) <= 8)
        result.natural_dtype = "bfloat16";
    return result;
}

static bool has_dtype(const Result *result) { return result->dtype && result->dtype != Py_None; }

static PyObject *allocate(const Call *call, const Result *result) {
    const Adapter *adapter = result->like->adapter;
    PyObject *like = result->like->object, *shape = python_tuple(result->shape, result->rank);
    PyObject *dtype = has_dtype(result)       ? Py_NewRef(result->dtype)
                      : result->natural_dtype ? PyUnicode_FromString(result->natural_dtype)
                                              : Py_NewRef(Py_None);
    PyObject *making = PyLong_FromLong(result->making), *made = NULL;
    /* The stream is the last argument, so NULL leaves it out. */
    PyObject *stream = adapter->allocate_on && !result->like->is_on_host ? call->named_stream : NULL;
    if (shape && dtype && making)
        made = PyObject_CallFunctionObjArgs(stream ? adapter->allocate_on : adapter->allocate, like, shape, dtype,
                                            making, stream, NULL);
    Py_XDECREF(making);
    Py_XDECREF(dtype);
    Py_XDECREF(shape);
    return made;
}

/* Autograd would go on taking the new values for the result of whatever made the old ones. */
static bool check_untracked(const Tensor *out) {
    PyObject *ask = out->adapter->is_tracked;
    PyObject *answer = ask ? PyObject_CallFunctionObjArgs(ask, out->object, NULL) : Py_NewRef(Py_False);
    bool is_untracked = answer == Py_False;
    Py_XDECREF(answer);
    return is_untracked ||
           (answer && REFUSE("%s requires a gradient, which this call does not have; use dirk.torch or torch.no_grad()",
                             out->name));
}

static bool check_result(const Tensor *out, const Result *result) {
    const dirk_tensor *view = &out->view;
    if (view->ndim != result->rank || memcmp(view->shape, result->shape, (size_t)view->ndim * sizeof(int64_t)) != 0)
        return REFUSE("%s has the shape %s, and the result has %s", out->name, shape_text(view->shape, view->ndim).text,
                      shape_text(result->shape, result->rank).text);
    return check_writable(out) && check_plain(out) && (!out->is_overwritten || check_untracked(out));
}

Tensor *call_result(Call *call, PyObject *out, const char *name, const Result *result) {
    static PyObject *maker_type;
    if (!maker_type && !(maker_type = package_member("dirk._operations", "Maker")))
        return NULL;
    bool is_maker = (PyObject *)Py_TYPE(out) == maker_type;
    if (out != Py_None && has_dtype(result)) {
        succeeded(error_set(DIRK_INVALID_ARGUMENT, "give %s or dtype, not both", name));
        return NULL;
    }
    PyObject *object = out == Py_None ? allocate(call, result) : is_maker ? PyObject_CallNoArgs(out) : Py_NewRef(out);
    Tensor *tensor = object ? call_input(call, object, name) : NULL;
    Py_XDECREF(object);
    if (!tensor)
        return NULL;
    tensor->is_result = true;
    tensor->is_overwritten = out != Py_None && !is_maker;
    return check_result(tensor, result) ? tensor : NULL;
}

bool call_begin(Call *call) {
    const Tensor *first = call->tensors;
    if (!call->handle && !(call->handle = handle_for(first)))
        return false;
    bool is_simulated = device_info(call->handle->device)->is_simulator;
    if (call->count && first->is_on_host != is_simulated)
        return REFUSE("%s is on %s, and the function was compiled for %s", first->name, place_of(first).text,
                      is_simulated ? "the simulator" : "a GPU");
    if (!is_simulated)
        return true;
    call->waits = true;
    call->named_stream = NULL;
    call->stream = call->current = NULL;
    return without_gil(host_memory_lend, call);
}

static bool mark_overwritten(const Call *call) {
    for (const Tensor *tensor = call->tensors; tensor < call->tensors + call->count; tensor++) {
        if (!tensor->is_overwritten || !tensor->adapter->mark_written)
            continue;
        PyObject *none = PyObject_CallFunctionObjArgs(tensor->adapter->mark_written, tensor->object, NULL);
        if (!none)
            return false;
        Py_DECREF(none);
    }
    return true;
}

typedef struct {
    const Call *call;
    Enqueue *enqueue;
    const void *args;
} Work;

static dirk_status enqueue_and_wait(void *context) {
    const Work *work = context;
    const Call *call = work->call;
    TRY(work->enqueue(call, work->args));
    if (!call->waits)
        return DIRK_OK;
    bool is_capturing;
    TRY(device_is_capturing(call->handle->device, call->stream, &is_capturing));
    dirk_status status = is_capturing ? DIRK_OK : dirk_synchronize(call->handle, call->stream);
    fflush(stdout);
    return status == DIRK_OK ? host_memory_check(call) : status;
}

bool call_enqueue(Call *call, Enqueue *enqueue, const void *args) {
    return without_gil(enqueue_and_wait, &(Work){call, enqueue, args}) && stream_keep_tensors(call) &&
           mark_overwritten(call);
}

void call_end(Call *call) {
    if (call->has_simulator) {
        PyThreadState *thread = PyEval_SaveThread();
        host_memory_reclaim(call);
        PyEval_RestoreThread(thread);
    }
    for (int i = 0; i < call->count; i++)
        tensor_release(&call->tensors[i]);
}
