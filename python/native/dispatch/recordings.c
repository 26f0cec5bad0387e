/* Recording a plan's launches. Each operation that it calls is dispatched twice more, with nothing launched and every
 * address moved the second time. A launch's argument then shows by how far it has moved which address it follows. */
#include "dispatch.h"
#include <alloca.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Recording *recording;
    RecordedCall **end;
    bool has_failed;            /* the plan has done something that a replay could not */
    PyObject *used[MOST_BASES]; /* held, so that no other tensor gets the address of one */
    bool is_written[MOST_BASES];
} Recorder;

static _Thread_local Recorder *current_recorder;

/* No two bases' differ by a third's, and none is a multiple of another's. */
static Bits shift_of(int base) { return ((Bits)base << 48) + ((Bits)(base * base) << 20); }

/* The two passes over one operation. */
typedef struct {
    Recorder *recorder;
    const Call *call;
    int first_base;
    RecordedCall **next; /* in the second pass, the call to compare with; NULL in the first */
} Passes;

static Bits origin_of(const Passes *passes, int base) {
    if (base < FIRST_TENSOR)
        return base == WORKSPACE_BASE ? PLANNING_ADDRESS : 0;
    return (uintptr_t)passes->call->tensors[base - passes->first_base].view.data;
}

static bool is_in_a_tensor(const Call *call, Bits value) {
    for (const Tensor *tensor = call->tensors; tensor < call->tensors + call->count; tensor++)
        if (tensor_size(tensor) && value >= tensor_span(tensor).start && value < tensor_span(tensor).end)
            return true;
    return false;
}

static dirk_status find_bases(const Passes *passes, RecordedCall *recorded, const Bits *moved) {
    int end = passes->first_base + passes->call->count;
    for (size_t i = 0; i < recorded->program->code.parameters.count; i++) {
        int base = NO_BASE;
        while (base < end && moved[i] - recorded->offsets[i] != shift_of(base))
            base = base + 1 == FIRST_TENSOR ? passes->first_base : base + 1;
        if (base == end || (base == NO_BASE && is_in_a_tensor(passes->call, moved[i])))
            return DIRK_UNSUPPORTED;
        recorded->bases[i] = (uint8_t)base;
        recorded->offsets[i] -= origin_of(passes, base);
    }
    return DIRK_OK;
}

static dirk_status take(const Launcher *launcher, KernelCall *call) {
    Passes *passes = launcher->context;
    Specialised *function;
    Bits values[MOST_ARGUMENTS];
    dirk_stream stream = (dirk_stream)(uintptr_t)(passes->next ? shift_of(STREAM_BASE) : 0);
    TRY(call_compile(launcher->cache, call, stream, launcher->partition, &function));
    TRY(call_read_values(call, function, values));
    if (passes->next) {
        RecordedCall *recorded = *passes->next;
        if (!recorded || recorded->program != &function->program)
            return DIRK_UNSUPPORTED;
        passes->next = &recorded->next;
        return find_bases(passes, recorded, values);
    }
    size_t count = function->program.code.parameters.count;
    RecordedCall *recorded = malloc(sizeof *recorded + count * (sizeof(Bits) + 1));
    if (!recorded)
        return DIRK_OUT_OF_MEMORY;
    *recorded = (RecordedCall){.program = &function->program, .bases = (uint8_t *)(recorded->offsets + count)};
    memcpy(recorded->offsets, values, count * sizeof(Bits));
    *passes->recorder->end = recorded;
    passes->recorder->end = &recorded->next;
    return DIRK_OK;
}

static dirk_status make_pass(Passes *passes, const void *args) {
    Recording *recording = passes->recorder->recording;
    Workspace workspace = {.address = PLANNING_ADDRESS + (passes->next ? shift_of(WORKSPACE_BASE) : 0),
                           .bytes = recording->handle->workspace_limit};
    Launcher launcher = launcher_for(recording->handle, &workspace);
    launcher.partition = recording->partition;
    launcher.take = take;
    launcher.context = passes;
    TRY(operation_dispatch(passes->call->operation, &launcher, args));
    recording->workspace_bytes = MAX(recording->workspace_bytes, workspace.needed);
    return DIRK_OK;
}

/* Tensors at one address move together, as the first of them. */
static void move_addresses(const Passes *passes, Bits *words, size_t count) {
    const Call *call = passes->call;
    for (Bits *word = words; word < words + count; word++) {
        int i = 0;
        while (i < call->count && *word != (uintptr_t)call->tensors[i].view.data)
            i++;
        *word += *word && i < call->count ? shift_of(passes->first_base + i) : 0;
    }
}

static dirk_status record_operation(Recorder *recorder, const Call *call, const void *args) {
    Recording *recording = recorder->recording;
    Passes passes = {recorder, call, recording->base_count, NULL};
    if (call->named_stream || recording->base_count + call->count > MOST_BASES)
        return DIRK_UNSUPPORTED;
    for (const Tensor *tensor = call->tensors; tensor < call->tensors + call->count; tensor++) {
        recorder->is_written[recording->base_count] = tensor->is_overwritten;
        recorder->used[recording->base_count++] = Py_NewRef(tensor->object);
    }
    recording->handle = call->handle;
    TRY(device_partition(call->handle->device, call->stream, &recording->partition));
    RecordedCall **first = recorder->end;
    TRY(make_pass(&passes, args));
    size_t bytes = call->operation->args_bytes;
    Bits *moved = memcpy(alloca(bytes), args, bytes);
    move_addresses(&passes, moved, bytes / sizeof *moved);
    passes.next = first;
    TRY(make_pass(&passes, moved));
    return *passes.next ? DIRK_UNSUPPORTED : DIRK_OK;
}

void recorder_note(const Call *call, const void *args) {
    Recorder *recorder = current_recorder;
    if (recorder && !recorder->has_failed)
        recorder->has_failed = record_operation(recorder, call, args) != DIRK_OK;
}

/* Python's function for a source that is no argument. `like` is a result, or else the first argument. */
static bool add_maker(Recording *recording, PyObject *maker_like, PyObject *like, size_t workspace_bytes) {
    PyObject *maker = PyObject_CallFunction(maker_like, "OK", like, (unsigned long long)workspace_bytes);
    bool is_added = maker && !PyList_Append(recording->makers, maker);
    Py_XDECREF(maker);
    return is_added;
}

static bool add_result(Recording *recording, Outline *outline, PyObject *maker_like, PyObject *result) {
    Call *sources = &outline->call;
    bool is_tensor = PyObject_TypeCheck(result, (PyTypeObject *)outline->tensor_type);
    int source = sources->count - 1; /* the last, since `out` may be an input too, and then comes after it */
    while (source >= 0 && sources->tensors[source].object != result)
        source--;
    if (is_tensor && source < 0) {
        source = sources->count;
        if (!call_add_source(sources, result) || !add_maker(recording, maker_like, result, 0))
            return false;
    }
    PyObject *item = is_tensor ? PyLong_FromLong(source) : PyTuple_Pack(1, result);
    bool is_added = item && !PyList_Append(recording->results, item);
    Py_XDECREF(item);
    return is_added;
}

static bool holds(const Tensor *source, const Tensor *part) {
    return source->view.data == part->view.data &&
           (!tensor_size(part) || (tensor_size(source) && tensor_span(part).end <= tensor_span(source).end));
}

/* Fails if the plan has given a kernel a copy of its own making. */
static bool find_source(const Recorder *recorder, const Call *sources, int base) {
    Tensor used;
    Call alone = {.tensors = &used, .room = 1};
    int source = call_add_source(&alone, recorder->used[base]) ? 0 : sources->count;
    while (source < sources->count && !holds(&sources->tensors[source], &used))
        source++;
    call_end(&alone);
    recorder->recording->sources[base] = (uint8_t)source;
    for (int i = source; recorder->is_written[base] && i < sources->count; i++)
        recorder->recording->written |= (uint32_t)(sources->tensors[i].view.data == used.view.data) << i;
    return source < sources->count;
}

static bool finish(const Recorder *recorder, Outline *outline, PyObject *maker_like, PyObject *result) {
    Recording *recording = recorder->recording;
    recording->returns_tuple = PyTuple_Check(result);
    bool is_whole = recording->calls && (recording->makers = PyList_New(0)) && (recording->results = PyList_New(0));
    for (Py_ssize_t i = 0; is_whole && i < (recording->returns_tuple ? PyTuple_Size(result) : 1); i++)
        is_whole =
            add_result(recording, outline, maker_like, recording->returns_tuple ? PyTuple_GetItem(result, i) : result);
    for (int base = FIRST_TENSOR; is_whole && base < recording->base_count; base++)
        is_whole = find_source(recorder, &outline->call, base);
    if (!is_whole || !recording->workspace_bytes)
        return is_whole;
    return outline->call.count < MOST_SOURCES &&
           add_maker(recording, maker_like, outline->tensors->object, recording->workspace_bytes);
}

static void free_recording(PyObject *capsule) {
    Recording *recording = PyCapsule_GetPointer(capsule, RECORDING_NAME);
    for (RecordedCall *call = recording->calls, *next; call; call = next) {
        next = call->next;
        free(call);
    }
    Py_XDECREF(recording->makers);
    Py_XDECREF(recording->results);
    free(recording);
}

/* A plan may resize an empty `out`, whose outline then says nothing of the memory that was written. */
static bool has_empty_keyword(PyObject *keywords, const Call *sources) {
    PyObject *value;
    for (Py_ssize_t place = 0; PyDict_Next(keywords, &place, NULL, &value);)
        for (const Tensor *source = sources->tensors; source < sources->tensors + sources->count; source++)
            if (source->object == value && !tensor_size(source))
                return true;
    return false;
}

PyObject *native_record(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *plan, *arguments, *keywords, *tensor_type, *maker_like;
    if (!PyArg_ParseTuple(args, "OO!O!O!O", &plan, &PyTuple_Type, &arguments, &PyDict_Type, &keywords, &PyType_Type,
                          &tensor_type, &maker_like))
        return NULL;
    Recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(recording, RECORDING_NAME, free_recording);
    if (!capsule) {
        free(recording);
        return NULL;
    }
    recording->base_count = FIRST_TENSOR;
    Outline outline;
    outline_start(&outline, tensor_type);
    Recorder recorder = {.recording = recording, .end = &recording->calls}, *outer = current_recorder;
    recorder.has_failed =
        !outline_add_arguments(&outline, arguments, keywords) || has_empty_keyword(keywords, &outline.call);
    current_recorder = &recorder;
    PyObject *result = PyErr_Occurred() ? NULL : PyObject_Call(plan, arguments, keywords);
    current_recorder = outer;
    bool is_whole = result && !recorder.has_failed && finish(&recorder, &outline, maker_like, result);
    PyObject *pair = !result || PyErr_Occurred() ? NULL : PyTuple_Pack(2, result, is_whole ? capsule : Py_None);
    for (int base = FIRST_TENSOR; base < recording->base_count; base++)
        Py_DECREF(recorder.used[base]);
    call_end(&outline.call);
    Py_XDECREF(result);
    Py_DECREF(capsule);
    return pair;
}
