/* What every call does around its launch: it finds the device and stream, and lends host memory to the simulator. */
#include "native.h"
#include <stdlib.h>
#include <string.h>

struct Mapping {
    uintptr_t start, end;
    const char *read_only;   /* the name of a tensor in it, if all of them are */
    uint8_t *written, *copy; /* kernels get a copy of read-only memory */
    DeviceAddress address;
};

Tensor *call_take(Call *call, PyObject *object, const char *name) {
    Tensor *tensor = &call->tensors[call->count++];
    return tensor_read(object, name, tensor) ? tensor : NULL;
}

Tensor *call_operand(Call *call, PyObject *object, const char *name) {
    static Tensor absent;
    Tensor *tensor = object == Py_None ? &absent : call_take(call, object, name);
    if (!tensor || !tensor->object || tensor->type)
        return tensor;
    Type type = tensor_element_type(&tensor->view);
    succeeded(error_set(DIRK_UNSUPPORTED, "%s is %s; of the integers, it may be int8, uint8 or int32", name,
                        type == T_BOOL ? "bool" : type_info[type].spelling));
    return NULL;
}

Result product_result(const Tensor *a, const Tensor *b, PyObject *dtype) {
    bool is_a_integer = elements[a->type].kind == ELEMENT_INTEGER;
    Result result = {is_a_integer ? b : a, dtype, .manner = "empty"};
    if (elements[result.like->type].kind == ELEMENT_INTEGER)
        result.natural_dtype = "int32";
    else if (element_bits(result.like->type) == 8)
        result.natural_dtype = "bfloat16";
    return result;
}

static PyObject *allocate(const Result *result) {
    PyObject *dtype = result->dtype == Py_None && result->natural_dtype ? PyUnicode_FromString(result->natural_dtype)
                                                                        : Py_NewRef(result->dtype);
    return PyObject_CallFunction(PyTuple_GetItem(result->like->adapter, ALLOCATE), "ONNs", result->like->object,
                                 python_tuple(result->shape, result->rank), dtype, result->manner);
}

static bool check_result(const Tensor *out, const Result *result) {
    const dirk_tensor *view = &out->view;
    if (view->ndim != result->rank || memcmp(view->shape, result->shape, (size_t)view->ndim * sizeof(int64_t)) != 0)
        return REFUSE("out has the shape %s, and the result has %s", shape_text(view->shape, view->ndim).text,
                      shape_text(result->shape, result->rank).text);
    return out->is_read_only ? REFUSE("out is read-only") : check_plain(out);
}

Tensor *call_result(Call *call, PyObject *out, const Result *result) {
    if (out != Py_None && result->dtype != Py_None) {
        succeeded(error_set(DIRK_INVALID_ARGUMENT, "give out or dtype, not both"));
        return NULL;
    }
    PyObject *object = out == Py_None ? allocate(result) : Py_NewRef(out);
    Tensor *tensor = object ? call_operand(call, object, "out") : NULL;
    Py_XDECREF(object);
    return tensor && check_result(tensor, result) ? tensor : NULL;
}

/* From a multiple of 16, so that a kernel sees the alignment that it would on a GPU. */
static Mapping mapping_of(const Tensor *tensor) {
    Span span = tensor_span(tensor);
    return (Mapping){span.start & -(uintptr_t)16, span.end, .read_only = tensor->is_read_only ? tensor->name : NULL};
}

static int compare_starts(const void *a, const void *b) {
    uintptr_t first = ((const Mapping *)a)->start, second = ((const Mapping *)b)->start;
    return (first > second) - (first < second);
}

/* Views that overlap share a mapping, so that the simulator sees their races. */
static void find_spans(Call *call) {
    Mapping *spans = call->mappings;
    int count = 0;
    for (int i = 0; i < call->count; i++)
        if (tensor_size(&call->tensors[i]))
            spans[count++] = mapping_of(&call->tensors[i]);
    qsort(spans, (size_t)count, sizeof *spans, compare_starts);
    for (int i = 0; i < count; i++) {
        Mapping *last = call->mapping_count ? &spans[call->mapping_count - 1] : NULL;
        if (last && spans[i].start < last->end) {
            last->end = MAX(last->end, spans[i].end);
            last->read_only = spans[i].read_only ? last->read_only : NULL;
        } else {
            spans[call->mapping_count++] = spans[i];
        }
    }
}

static dirk_status lend_to_simulator(Call *call) {
    if (!(call->mappings = calloc((size_t)call->count + 1, sizeof(Mapping))))
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    find_spans(call);
    Mapping *end = call->mappings + call->mapping_count;
    for (Mapping *mapping = call->mappings; mapping < end; mapping++) {
        size_t bytes = mapping->end - mapping->start;
        void *host = (void *)mapping->start;
        if (!(mapping->written = malloc(bytes)) || (mapping->read_only && !(mapping->copy = malloc(bytes))))
            return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
        memset(mapping->written, 0xFF, bytes);
        host = mapping->copy ? memcpy(mapping->copy, host, bytes) : host;
        TRY(device_map(call->handle->device, host, mapping->written, bytes, &mapping->address));
    }
    for (int i = 0; i < call->count; i++) {
        dirk_tensor *view = &call->tensors[i].view;
        uintptr_t host = (uintptr_t)view->data;
        view->data = NULL;
        view->device_type = DIRK_DL_CUDA;
        for (const Mapping *mapping = call->mappings; mapping < end; mapping++)
            if (host >= mapping->start && host < mapping->end)
                view->data = (void *)(uintptr_t)(mapping->address + (host - mapping->start));
    }
    return DIRK_OK;
}

static ShapeText place_of(const Tensor *tensor) {
    ShapeText place = {"the CPU"};
    if (!tensor->is_on_host)
        snprintf(place.text, sizeof place.text, "GPU %d", tensor->view.device_id);
    return place;
}

static bool settle_device(Call *call) {
    const Tensor *first = call->tensors;
    for (const Tensor *other = first + 1; other < first + call->count; other++)
        if (other->is_on_host != first->is_on_host ||
            (!first->is_on_host && other->view.device_id != first->view.device_id))
            return REFUSE("%s is on %s, and %s on %s", first->name, place_of(first).text, other->name,
                          place_of(other).text);
    if (!call->handle && !(call->handle = handle_for(first)))
        return false;
    const DeviceInfo *info = device_info(call->handle->device);
    call->is_simulated = call->waits = info->is_simulator;
    if (call->count && first->is_on_host != info->is_simulator)
        return REFUSE("%s is on %s, and the function was compiled for %s", first->name, place_of(first).text,
                      info->is_simulator ? "the simulator" : "a GPU");
    return true;
}

bool call_begin(Call *call, PyObject *stream) {
    if (!settle_device(call))
        return false;
    if (call->is_simulated)
        return succeeded(lend_to_simulator(call));
    PyObject *current = call->count ? PyTuple_GetItem(call->tensors->adapter, CURRENT_STREAM) : Py_None;
    call->waits = stream == Py_None && current == Py_None; /* nothing else orders an unknown framework's work */
    if (call->waits)
        return true;
    PyObject *number =
        stream == Py_None ? PyObject_CallFunction(current, "i", call->tensors->view.device_id) : Py_NewRef(stream);
    call->stream = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    call->is_on_current_stream = stream == Py_None;
    return !PyErr_Occurred();
}

/* The handle's workspace is small, and cannot be made during a graph's capture. The framework's allocator then gives
 * one, which it does not reuse until the stream's work is done. */
static bool find_workspace(Call *call, const Operation *operation) {
    bool is_capturing = false, is_large = operation->multiplications > 1e9;
    if (!call->is_on_current_stream)
        return true;
    if (!is_large && !succeeded(device_is_capturing(call->handle->device, call->stream, &is_capturing)))
        return false;
    size_t bytes = 0;
    if ((is_large || is_capturing) && !succeeded(operation->workspace_size(call->handle, operation->args, &bytes)))
        return false;
    if (!bytes)
        return true;
    const Result wanted = {call->tensors, Py_None, "uint8", "empty", 1, &(int64_t){(int64_t)bytes}};
    const Tensor *workspace = call_result(call, Py_None, &wanted);
    *operation->workspace = workspace ? workspace->view.data : NULL;
    *operation->workspace_bytes = bytes;
    return workspace;
}

bool call_run(Call *call, const Operation *operation) {
    if (!find_workspace(call, operation))
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    dirk_status status = operation->enqueue(call->handle, operation->args, call->stream);
    PyEval_RestoreThread(thread);
    return call_wait(call, status);
}

bool call_wait(Call *call, dirk_status enqueued) {
    if (enqueued != DIRK_OK || !call->waits)
        return succeeded(enqueued);
    PyThreadState *thread = PyEval_SaveThread();
    dirk_status status = dirk_synchronize(call->handle, call->stream);
    fflush(stdout);
    PyEval_RestoreThread(thread);
    for (int i = 0; i < call->mapping_count && status == DIRK_OK; i++) {
        const Mapping *mapping = &call->mappings[i];
        if (mapping->copy && memcmp(mapping->copy, (void *)mapping->start, mapping->end - mapping->start) != 0)
            return REFUSE("%s is read-only, and a kernel wrote to it", mapping->read_only);
    }
    return succeeded(status);
}

PyObject *call_end(Call *call, const Tensor *result) {
    PyObject *object = result ? Py_NewRef(result->object) : NULL;
    for (const Mapping *mapping = call->mappings; mapping && mapping < call->mappings + call->mapping_count;
         mapping++) {
        device_unmap(call->handle->device, (void *)mapping->start, mapping->address);
        free(mapping->written);
        free(mapping->copy);
    }
    free(call->mappings);
    for (int i = 0; i < call->count; i++)
        tensor_release(&call->tensors[i]);
    return object;
}
