/* Reading any framework's tensor through DLPack. A capsule is only borrowed from, so its owner frees it. */
#include "base/element.h"
#include "native.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DL_READ_ONLY = 1, DL_IS_COPIED = 2 };

typedef struct {
    uint32_t major, minor;
    void *context, (*deleter)(void *self);
    uint64_t flags;
    dirk_tensor tensor;
} VersionedTensor;

typedef struct {
    uint32_t major, minor;
    void *older, *unused[3];
    int (*borrow)(void *object, dirk_tensor *view); /* may be NULL */
} Exchange;

static const Element *element_of(const dirk_tensor *view) {
    if (view->code == DL_E2M1 && view->bits * view->lanes == 8)
        return &elements[DIRK_E2M1];
    return view->lanes == 1 ? element_of_dlpack(view->code, view->bits) : NULL;
}

/* Keeps `fields` for good, as the adapter borrows from it. */
static Adapter *adapter_from(PyObject *fields) {
    Adapter *adapter = calloc(1, sizeof *adapter);
    if (!adapter)
        return (Adapter *)PyErr_NoMemory();
    PyObject **functions[] = {&adapter->export,         &adapter->export_to,   &adapter->allocate,
                              &adapter->current_stream, &adapter->allocate_on, &adapter->record_use,
                              &adapter->is_negated,     &adapter->is_tracked,  &adapter->mark_written};
    Py_INCREF(fields);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        PyObject *function = PyTuple_GetItem(fields, (Py_ssize_t)i);
        *functions[i] = function == Py_None ? NULL : function;
    }
    static const char exchange_name[] = "dlpack_exchange_api";
    PyObject *table = PyTuple_GetItem(fields, COUNT_OF(functions));
    const Exchange *exchange =
        PyCapsule_IsValid(table, exchange_name) ? PyCapsule_GetPointer(table, exchange_name) : NULL;
    adapter->borrow = exchange && exchange->major == 1 ? exchange->borrow : NULL;
    return adapter;
}

/* `known` has the address of the adapter for each type of tensor, and for each framework's fields. */
static PyObject *learn_adapter(PyObject *known, PyObject *type, const char *name) {
    PyObject *frameworks = PyImport_ImportModule("dirk._frameworks");
    PyObject *fields = frameworks ? PyObject_CallMethod(frameworks, "adapter", "Os", type, name) : NULL;
    PyObject *address = fields ? Py_XNewRef(PyDict_GetItem(known, fields)) : NULL;
    if (fields && !address) {
        Adapter *adapter = adapter_from(fields);
        address = adapter ? PyLong_FromVoidPtr(adapter) : NULL; /* NOLINT(clang-analyzer-unix.Malloc): kept for good */
    }
    bool is_kept = address && !PyDict_SetItem(known, fields, address) && !PyDict_SetItem(known, type, address);
    Py_XDECREF(address);
    Py_XDECREF(fields);
    Py_XDECREF(frameworks);
    return is_kept ? address : NULL;
}

bool tensor_adopt(PyObject *object, const char *name, Tensor *tensor) {
    static PyObject *known;
    memset(tensor, 0, offsetof(Tensor, packed_strides));
    tensor->name = name;
    tensor->object = Py_NewRef(object);
    if (!known && !(known = PyDict_New()))
        return false;
    PyObject *type = (PyObject *)Py_TYPE(object), *address = PyDict_GetItemWithError(known, type);
    if (!address && !PyErr_Occurred())
        address = learn_adapter(known, type, name);
    tensor->adapter = address ? PyLong_AsVoidPtr(address) : NULL;
    return tensor->adapter;
}

static bool read_view(Tensor *tensor, const dirk_stream *consumer) {
    const Adapter *adapter = tensor->adapter;
    if (adapter->borrow && !consumer)
        return !adapter->borrow(tensor->object, &tensor->view);
    tensor->capsule =
        consumer ? PyObject_CallFunction(adapter->export_to, "ON", tensor->object, PyLong_FromVoidPtr(*consumer))
                 : PyObject_CallFunctionObjArgs(adapter->export, tensor->object, NULL);
    if (!tensor->capsule)
        return false;
    if (PyCapsule_IsValid(tensor->capsule, "dltensor")) {
        tensor->view = *(dirk_tensor *)PyCapsule_GetPointer(tensor->capsule, "dltensor");
        return true;
    }
    const VersionedTensor *versioned = PyCapsule_GetPointer(tensor->capsule, "dltensor_versioned");
    if (!versioned)
        return false;
    if (versioned->major != 1)
        return REFUSE("%s is of DLPack %u, and Dirk reads version 1", tensor->name, versioned->major);
    tensor->view = versioned->tensor;
    tensor->is_read_only = versioned->flags & DL_READ_ONLY;
    tensor->is_copy = versioned->flags & DL_IS_COPIED;
    return true;
}

static bool check_sign(const Tensor *tensor) {
    PyObject *ask = tensor->adapter->is_negated;
    PyObject *answer = ask ? PyObject_CallFunctionObjArgs(ask, tensor->object, NULL) : Py_NewRef(Py_False);
    bool is_plain = answer == Py_False;
    Py_XDECREF(answer);
    return is_plain || (answer && REFUSE("%s is a negated view; call resolve_neg() on it", tensor->name));
}

/* PyTorch conjugates lazily, and DLPack cannot say so. */
static bool read_conjugation(Tensor *tensor) {
    if (tensor->view.code != DL_COMPLEX || !PyObject_HasAttrString(tensor->object, "is_conj"))
        return true;
    PyObject *answer = PyObject_CallMethod(tensor->object, "is_conj", NULL);
    tensor->is_conjugate = answer == Py_True;
    Py_XDECREF(answer);
    return answer;
}

bool tensor_read(Tensor *tensor, const dirk_stream *consumer) {
    const char *name = tensor->name;
    if (!read_view(tensor, consumer) || !check_sign(tensor))
        return false;
    dirk_tensor *view = &tensor->view;
    const Element *element = element_of(view);
    if (element == &elements[DIRK_E2M1]) /* its shape and strides count pairs */
        view->bits *= view->lanes, view->lanes = 1;
    int place = view->device_type;
    if (!element)
        return REFUSE("%s has elements of DLPack code %d, %d bits and %d lanes, which Dirk does not have", name,
                      view->code, view->bits, view->lanes);
    if (view->ndim < 0 || view->ndim > MOST_MODES)
        return REFUSE("%s has %d dimensions, and may have up to %d", name, view->ndim, MOST_MODES);
    tensor->is_on_host = place == DL_CPU || place == DL_CUDA_HOST;
    if (!tensor->is_on_host && place != DIRK_DL_CUDA && place != DL_CUDA_MANAGED)
        return REFUSE("%s is on a device of DLPack type %d, which is neither a CUDA GPU nor the CPU", name, place);
    tensor->type = element_public_type(element);
    view->data = (void *)((uintptr_t)view->data + view->byte_offset);
    view->byte_offset = 0;
    if (!view->strides) {
        for (int i = view->ndim - 1; i >= 0; i--)
            tensor->packed_strides[i] = i + 1 < view->ndim ? tensor->packed_strides[i + 1] * view->shape[i + 1] : 1;
        view->strides = tensor->packed_strides;
    }
    if (!view->data && tensor_size(tensor))
        return REFUSE("%s has no memory", name);
    return read_conjugation(tensor);
}

bool tensor_reinterpret(Tensor *tensor, const char *type) {
    const Element *element = element_named(type);
    if (!element || element->dlpack_code == NO_DLPACK || element->bits != tensor->view.bits)
        return REFUSE("%s has elements of %d bits, which cannot be %s", tensor->name, tensor->view.bits, type);
    tensor->view.code = element->dlpack_code;
    tensor->type = element_public_type(element);
    return true;
}

void tensor_release(Tensor *tensor) {
    Py_XDECREF(tensor->capsule);
    Py_XDECREF(tensor->object);
}

int64_t tensor_size(const Tensor *tensor) {
    uint64_t size = 1;
    for (int i = 0; i < tensor->view.ndim; i++)
        size *= (uint64_t)tensor->view.shape[i];
    return tensor->object ? (int64_t)size : 0;
}

ShapeText shape_text(const int64_t *shape, int rank) {
    ShapeText shown = {"("};
    size_t used = 1;
    for (int i = 0; i < rank && used + 32 < sizeof shown.text; i++)
        used += (size_t)sprintf(shown.text + used, "%s%" PRId64, i ? ", " : "", shape[i]);
    sprintf(shown.text + used, rank == 1 ? ",)" : ")");
    return shown;
}

PyObject *native_inspect(PyObject *module, PyObject *object) {
    (void)module;
    Tensor tensor;
    PyObject *found = NULL;
    const dirk_tensor *view = &tensor.view;
    if (tensor_adopt(object, "the input", &tensor) && tensor_read(&tensor, NULL))
        found = Py_BuildValue("siNNN", element_of(view)->name, tensor.is_on_host ? -1 : view->device_id,
                              PyLong_FromVoidPtr(view->data), python_tuple(view->shape, view->ndim),
                              python_tuple(view->strides, view->ndim));
    tensor_release(&tensor);
    return found;
}
