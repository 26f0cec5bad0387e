/* dirk.pack, and its results as the inputs of products. */
#include "pack.h"
#include <string.h>

#define SHAPE_OF(tensor) shape_text((tensor)->view.shape, (tensor)->view.ndim).text
#define STRIDES_OF(tensor) shape_text((tensor)->view.strides, (tensor)->view.ndim).text

/* The arguments, in order. NOTES is a list, which gets all that a dirk.Packed holds besides its format and memory. */
enum { FORMAT, DATA, SCALES, ZEROS, G_IDX, GLOBAL_SCALE, GROUP_SIZE, NOTES, ARGUMENTS };
enum { TENSORS = GLOBAL_SCALE - DATA + 1 };

/* Checkpoints have types, such as uint32 and pairs of e2m1, that matter here only as bytes or words. */
static dirk_type stored_type(const Tensor *tensor) {
    const dirk_tensor *view = &tensor->view;
    bool is_number = tensor->type && tensor->type <= DIRK_CF64 && view->lanes == 1;
    if (is_number)
        return tensor->type;
    if (view->bits * view->lanes == 8)
        return DIRK_U8;
    return view->bits == 32 ? DIRK_S32 : 0;
}

/* gpt-oss has a dimension of its own for the bytes of a block, so its data has one more than its scales. */
static int rank_of_data(Tensor *const *in) {
    int rank = in[DATA]->view.ndim;
    bool has_blocks = rank > 2 && rank == in[SCALES]->view.ndim + 1 && in[DATA]->view.shape[rank - 1] == 16 &&
                      in[SCALES]->view.bits == 8;
    return rank - has_blocks;
}

/* `modes` says which of a dirk_stored's three modes each of the tensor's first dimensions is. One more joins the last.
 */
static bool read_stored(const Tensor *tensor, int rank, const int *modes, dirk_stored *stored) {
    const dirk_tensor *view = &tensor->view;
    *stored = (dirk_stored){view->data, stored_type(tensor), {1, 1, 1}, {0}};
    if (!stored->type)
        return REFUSE("%s has elements of %d bits, which no format has; integers are int32 or bytes", tensor->name,
                      view->bits);
    for (int i = 0; i < rank; i++) {
        stored->shape[modes[i]] = view->shape[i];
        stored->strides[modes[i]] = view->strides[i];
    }
    bool is_strided = stored->strides[0] || stored->strides[1] || stored->strides[2] || tensor_size(tensor) <= 1;
    if (rank < view->ndim) {
        is_strided = view->shape[rank - 1] == 1 || view->strides[rank - 1] == view->shape[rank] * view->strides[rank];
        is_strided &= view->strides[rank] != 0;
        stored->shape[2] *= view->shape[rank];
        stored->strides[2] = view->strides[rank];
    }
    return is_strided || REFUSE("%s has the strides %s; make it contiguous", tensor->name, STRIDES_OF(tensor));
}

/* Beside stacked data, a tensor's first dimension is the stack's. A vector has a number for each k if it is g_idx, and
 * otherwise for each output. */
static bool read_beside_data(const Tensor *tensor, bool is_stacked, bool is_g_idx, dirk_stored *stored) {
    int rank = tensor->view.ndim;
    if (!tensor->object)
        return true;
    if (rank > 2 + is_stacked - is_g_idx)
        return REFUSE("%s has the shape %s, which is more dimensions than data allows", tensor->name, SHAPE_OF(tensor));
    const int *modes = (const int[]){0, 1, 2};
    if (is_g_idx)
        return read_stored(tensor, rank, (const int[]){0, 2} + (rank < 2), stored);
    return read_stored(tensor, rank, modes + !is_stacked, stored);
}

static bool take_tensors(Call *call, PyObject *const *given, Tensor **in) {
    static const char *const names[] = {[DATA] = "data", "scales", "zeros", "g_idx", "global_scale"};
    for (int i = DATA; i <= GLOBAL_SCALE; i++) {
        in[i] = given[i] != Py_None ? call_take(call, given[i], names[i])
                : i == DATA         ? call_input(call, given[i], names[i])
                                    : call_optional(call, given[i], names[i]);
        if (!in[i])
            return false;
    }
    return true;
}

static bool read_tensors(Tensor *const *in, dirk_pack_args *args) {
    int rank = rank_of_data(in);
    bool is_stacked = rank == 3;
    if (rank != 2 && rank != 3)
        return REFUSE("data has the shape %s, and must be a matrix or a stack of them", SHAPE_OF(in[DATA]));
    return read_stored(in[DATA], rank, (const int[]){0, 1, 2} + !is_stacked, &args->data) &&
           read_beside_data(in[SCALES], is_stacked, false, &args->scales) &&
           read_beside_data(in[ZEROS], is_stacked, false, &args->zeros) &&
           read_beside_data(in[G_IDX], is_stacked, true, &args->g_idx) &&
           read_beside_data(in[GLOBAL_SCALE], is_stacked, false, &args->global_scale);
}

typedef struct {
    const Call *call;
    dirk_pack_args args;
    dirk_packing packing;
    void *memory;
} Job;

static dirk_status describe(void *context) {
    Job *job = context;
    return dirk_pack_describe(job->call->handle, &job->args, &job->packing, job->call->stream);
}

/* The result's size may depend on g_idx, and a call can read memory only once it has its results. So this is another.
 */
static bool measure(const Call *outer, PyObject *const *given, Job *job) {
    Tensor room[TENSORS], *in[ARGUMENTS];
    Call call = {.tensors = room, .room = TENSORS, .named_stream = outer->named_stream, .stream = outer->stream};
    job->call = &call;
    bool is_measured = take_tensors(&call, given, in) && call_begin(&call) && read_tensors(in, &job->args) &&
                       without_gil(describe, job);
    job->call = NULL;
    call_end(&call);
    return is_measured;
}

static dirk_status enqueue(const Call *call, const void *context) {
    const Job *job = context;
    return dirk_pack(call->handle, &job->args, job->memory, job->packing.bytes, call->stream);
}

static bool write_notes(PyObject *notes, const dirk_packing *packing, bool is_stacked) {
    const int64_t shape[] = {packing->matrices, packing->k, packing->n};
    PyObject *items = Py_BuildValue("[y#Nn]", packing, (Py_ssize_t)sizeof *packing,
                                    python_tuple(shape + !is_stacked, 2 + is_stacked), (Py_ssize_t)packing->bytes);
    bool is_written = items && !PyList_SetSlice(notes, 0, 0, items);
    Py_XDECREF(items);
    return is_written;
}

static bool pack(Call *call, PyObject *const *given) {
    Job job = {.args = {.size = sizeof job.args}};
    Tensor *in[ARGUMENTS];
    if (call->preparation)
        return REFUSE("dirk.pack runs once for a model, so there is nothing to prepare");
    if (!read_text(given[FORMAT], "format", "a name such as 'gptq'", &job.args.format) ||
        (given[GROUP_SIZE] != Py_None && !read_integer(given[GROUP_SIZE], "group_size", &job.args.group_size)) ||
        !measure(call, given, &job) || !take_tensors(call, given, in))
        return false;
    const Result bytes = {
        .like = in[DATA], .rank = 1, .shape = &(int64_t){(int64_t)job.packing.bytes}, .natural_dtype = "uint8"};
    const Tensor *memory = call_result(call, Py_None, "the packed weights", &bytes);
    if (!memory || !call_begin(call) || !read_tensors(in, &job.args))
        return false;
    job.memory = memory->view.data;
    return call_enqueue(call, enqueue, &job) && write_notes(given[NOTES], &job.packing, rank_of_data(in) == 3);
}

const Binding pack_binding = {"pack", NULL, ARGUMENTS, pack};

/* Gives the rank of the weights' shape, or 0 for an error. */
static int read_description(PyObject *object, dirk_packing *packing) {
    PyObject *bytes = PyObject_GetAttrString(object, "_description");
    PyObject *shape = bytes ? PyObject_GetAttrString(object, "shape") : NULL;
    bool is_whole = shape && PyTuple_Check(shape) && PyBytes_Check(bytes) && PyBytes_Size(bytes) == sizeof *packing;
    int rank = is_whole ? 2 + (PyTuple_Size(shape) == 3) : 0;
    if (is_whole)
        memcpy(packing, PyBytes_AsString(bytes), sizeof *packing);
    else if (shape)
        refuse_type(object, "b", "made by dirk.pack");
    Py_XDECREF(shape);
    Py_XDECREF(bytes);
    return rank;
}

Tensor *call_weights(Call *call, PyObject *object, const char *name, PackedInput *packed) {
    static PyObject *packed_type;
    packed->memory = NULL;
    if (!packed_type && !(packed_type = package_member("dirk._operations.pack", "Packed")))
        return NULL;
    if ((PyObject *)Py_TYPE(object) != packed_type)
        return call_input(call, object, name);
    const dirk_packing *packing = &packed->packing;
    int rank = read_description(object, &packed->packing);
    PyObject *memory = rank ? PyObject_GetAttrString(object, "_memory") : NULL;
    packed->memory = memory ? call_input(call, memory, name) : NULL;
    Py_XDECREF(memory);
    if (!packed->memory)
        return NULL;
    Tensor *stand_in = &packed->stand_in;
    *stand_in = (Tensor){
        .name = name, .object = object, .type = DIRK_F16, .packed_strides = {packing->k * packing->n, packing->n, 1}};
    memcpy(packed->shape, (int64_t[]){packing->matrices, packing->k, packing->n}, sizeof packed->shape);
    stand_in->view =
        (dirk_tensor){.ndim = rank, .shape = packed->shape + 3 - rank, .strides = stand_in->packed_strides + 3 - rank};
    stand_in->adapter = packed->memory->adapter;
    return stand_in;
}

void replace_stand_in(const PackedInput *packed, dirk_gemm_args *args) {
    if (!packed->memory)
        return;
    args->b = (dirk_matrix){.data = packed->memory->view.data};
    args->b_packing = &packed->packing;
    for (int level = 0; level < 2; level++)
        args->b_options.batch_strides[level] /= packed->packing.k * packed->packing.n;
}
