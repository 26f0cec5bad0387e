/* native.h: what the parts of the extension dirk._native share. As in CPython, NULL or false means that an exception
 * is set. */
#ifndef NATIVE_H
#define NATIVE_H
#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/element.h"
#include "ops/launch/handle.h"
#include "ops/launch/operation.h"
#include "runtime/signature.h"

/* module.c */
bool succeeded(dirk_status status); /* raises dirk_last_error() unless it is DIRK_OK */
#define REFUSE(...) (succeeded(error_set(DIRK_INVALID_ARGUMENT, __VA_ARGS__)), false)
bool refuse_type(PyObject *given, const char *what, const char *wanted); /* raises ArgumentTypeError */
PyObject *package_member(const char *module, const char *name);
PyObject *decode(const char *text, size_t length);
PyObject *python_tuple(const int64_t *numbers, int count);

/* interrupts.c */
void interrupts_install(void);
bool without_gil(dirk_status (*work)(void *context), void *context); /* raises its failure, or a signal handler's */

/* options.c: the arguments that are not tensors. `what` names one in an error. */
bool read_choice(PyObject *given, const char *what, const char *const *words, int *index); /* None is the first word */
bool read_text(PyObject *given, const char *what, const char *wanted, const char **text);  /* None gives NULL */
bool read_flag(PyObject *given, const char *what, bool *flag);
bool read_integer(PyObject *given, const char *what, int64_t *number);
bool read_complex(PyObject *given, const char *what, double *real, double *imaginary); /* imaginary: NULL refuses one */
bool read_beta(PyObject *given, const PyObject *c, double *real, double *imaginary);   /* None is 1 if there is a c */

/* tensors.c. These are the fields of dirk._frameworks.Adapter, in order. */
typedef struct {
    PyObject *export, *export_to, *allocate, *current_stream, *allocate_on, *record_use, *is_negated, *is_tracked,
        *mark_written;
    int (*borrow)(void *object, dirk_tensor *view); /* from its `exchange` */
} Adapter;

typedef struct {
    const char *name;  /* for errors */
    PyObject *object;  /* NULL for an optional tensor that was not given, in which case the rest is zeros */
    PyObject *capsule; /* keeps the memory, shape and strides, where the object itself does not */
    const Adapter *adapter;
    dirk_tensor view; /* with strides, and without a byte offset */
    dirk_type type;   /* 0 if the library's operations have none for it */
    bool is_on_host, is_read_only, is_copy, is_conjugate;
    bool is_result;      /* the call returns it */
    bool is_overwritten; /* the caller gave it, and the call writes it */
    int64_t packed_strides[MOST_MODES];
    char numbered_name[32]; /* room for the name of a list's item */
} Tensor;

/* Finds the object's framework. From here on, the tensor must be released. */
bool tensor_adopt(PyObject *object, const char *name, Tensor *tensor);

/* Reads its view. Unless `consumer` is NULL, that stream will wait for the work that produces the tensor. */
bool tensor_read(Tensor *tensor, const dirk_stream *consumer);
bool tensor_reinterpret(Tensor *tensor, const char *type); /* as a type of the same width, such as "e4m3" */
void tensor_release(Tensor *tensor);
int64_t tensor_size(const Tensor *tensor);
PyObject *native_inspect(PyObject *module, PyObject *object);

typedef struct {
    uintptr_t start, end;
} Span;

/* Of one that is not empty. */
static inline Span tensor_span(const Tensor *tensor) {
    const dirk_tensor *view = &tensor->view;
    int64_t below = 0, above = 1, bytes = view->bits / 8;
    for (int i = 0; i < view->ndim; i++) {
        int64_t reach = (view->shape[i] - 1) * view->strides[i];
        below += MIN(reach, 0), above += MAX(reach, 0);
    }
    return (Span){(uintptr_t)view->data + (uintptr_t)(below * bytes),
                  (uintptr_t)view->data + (uintptr_t)(above * bytes)};
}

typedef struct {
    char text[128];
} ShapeText;
ShapeText shape_text(const int64_t *shape, int rank);

/* devices.c */
dirk_handle *handle_named(const char *name); /* as dirk_options names it; made once, and kept */
dirk_handle *handle_for(const Tensor *tensor);
PyObject *native_simulate(PyObject *module, PyObject *name);
PyObject *native_synchronize(PyObject *module, PyObject *args);

/* calls.c: one call's tensors, device and stream. A call takes its inputs and then its results, begins, and runs. */
typedef struct Mapping Mapping;
typedef struct {
    Tensor *tensors;
    int count, room;
    dirk_handle *handle;
    const Operation *operation; /* NULL for a compiled function */
    PyObject *preparation;      /* from dirk.prepare, in which case nothing is launched; or NULL */
    PyObject *named_stream;     /* the caller's stream=, or NULL */
    dirk_stream stream;         /* on which the tensors are used */
    dirk_stream current;        /* of the first tensor's framework; `stream` if it has no such notion */
    bool waits;         /* for its kernels, because nothing else would order them with some tensor's framework */
    bool has_simulator; /* reserved */
    Mapping *mappings;
    int mapping_count;
    const Span *bare; /* memory that kernels reach by its own addresses; none of it overlaps */
    int bare_count, bare_mapped;
} Call;

Tensor *call_take(Call *call, PyObject *object, const char *name);     /* of any type */
Tensor *call_input(Call *call, PyObject *object, const char *name);    /* of a type that has a dirk_type */
Tensor *call_optional(Call *call, PyObject *object, const char *name); /* the same, or None */
bool call_overwrite(Tensor *tensor);                                   /* declares that the call writes it */

typedef enum { MAKE_EMPTY, MAKE_ZEROS, MAKE_CHANNELS_LAST, MAKE_COLUMN_MAJOR } Making;
typedef struct {
    const Tensor *like; /* whose framework, device and by default type it has */
    int rank;
    const int64_t *shape;
    PyObject *dtype;           /* the caller's; may be NULL or None */
    const char *natural_dtype; /* in place of that; may be NULL */
    Making making;
} Result;
Result product_result(const Tensor *a, const Tensor *b, PyObject *dtype);

/* Checks `out`, or for None makes a tensor. The call returns its one result, or a tuple of several in order. */
Tensor *call_result(Call *call, PyObject *out, const char *name, const Result *result);

bool call_begin(Call *call); /* from here on, each view has a device's address */

/* Runs `enqueue` without the GIL, and does what the stream and the tensors' frameworks need afterwards. */
typedef dirk_status Enqueue(const Call *call, const void *args);
bool call_enqueue(Call *call, Enqueue *enqueue, const void *args);
void call_end(Call *call);

/* operations/: one of the library's operations, as dirk._native.operations[name](stream, *arguments). */
typedef struct {
    const char *name;
    const Operation *operation;
    int argument_count;
    bool (*run)(Call *call, PyObject *const *arguments);
} Binding;
bool call_run(Call *call, const void *args); /* launches the operation with its public arguments, or prepares it */
bool add_operations(PyObject *module);

/* streams.c */
bool stream_name(Call *call, PyObject *stream);      /* before the first tensor; may be None */
bool stream_read_tensor(Call *call, Tensor *tensor); /* the call's latest, which it orders with the stream */
bool stream_use_current(Call *call);                 /* of the framework of the first tensor, which has been read */
bool stream_keep_tensors(Call *call);                /* after the launch, until the stream has used them */

/* host_memory.c: the simulator works in the memory of tensors on the CPU. None of these needs the GIL. */
dirk_status host_memory_lend(void *call);        /* reserves the simulator, until the memory is reclaimed */
dirk_status host_memory_check(const Call *call); /* that no kernel wrote what is read-only */
void host_memory_reclaim(Call *call);

/* matrices.c: tensors as batches of matrices, which broadcast as NumPy's matmul has it. */
enum { MOST_MATRICES = 8 };
typedef struct {
    int rank;
    int64_t shape[MOST_MODES];
} Batch;
bool batch_include(Batch *batch, const Tensor *tensor);
bool batch_is_empty(const Batch *batch);

/* Merges the batch's dimensions into `most` levels, the fastest first. */
bool batch_levels(const Batch *batch, const Tensor *const tensors[MOST_MATRICES], int most, int64_t *counts,
                  int64_t strides[MOST_MATRICES][2]);
bool matrix_read(const Tensor *tensor, int64_t rows, int64_t columns, dirk_matrix *matrix);

/* A vector along one axis of the result. `axis` counts from the last, which is -1. With more dimensions than one, the
 * tensor must broadcast to that axis. */
enum { EACH_ROW = -2, EACH_COLUMN = -1 };
bool vector_read(const Tensor *tensor, int64_t length, int axis, dirk_vector *vector);

/* The same, or a matrix with a row for each group. */
bool group_vector_read(const Tensor *tensor, int64_t groups, int64_t length, int axis, dirk_vector *vector);
bool check_plain(const Tensor *tensor); /* that it is no conjugate view */
static inline int64_t rows_of(const Tensor *tensor) { return tensor->view.shape[tensor->view.ndim - 2]; }
static inline int64_t columns_of(const Tensor *tensor) { return tensor->view.shape[tensor->view.ndim - 1]; }

/* operations/scales.c: block scales, for a matrix of `lines` rows of a (side 0) or columns of b, and k. */
typedef struct {
    int64_t block;
    bool is_stated, is_tiled;
} Scaling;
bool read_scaling(PyObject *block, PyObject *layout, Scaling *scaling);
bool has_blocks(const Scaling *scaling, dirk_type scaled, const Tensor *scale, int side, int64_t lines, int64_t k);
bool block_scales_read(const Scaling *scaling, const Tensor *scale, int side, int64_t lines, int64_t k,
                       dirk_block_scales *scales); /* all but the batch's strides */

/* dispatch/ */
PyObject *native_kernel(PyObject *module, PyObject *fields);
PyObject *native_record(PyObject *module, PyObject *args);
void recorder_note(const Call *call, const void *args); /* of an operation that has run, if this thread is recording */

/* operations/gemm.c. `options` are alpha, beta, activation, math and epilogue, in that order. */
bool read_gemm_options(PyObject *const *options, const PyObject *c, PyObject *batch_invariant, dirk_gemm_args *args);

/* operations/training.c: the arguments preactivation, gradient_at and a_rows, in that order. */
enum { TRAINING_ARGUMENTS = 3 };
typedef struct {
    const Tensor *preactivation, *a_rows;
    int64_t stored_rows, input_columns, d_columns; /* of a, the preactivation and the result */
} Training;

/* Takes the tensors, once `args` has its sizes and its activation. With a_rows, m becomes their number. */
bool training_take(Call *call, PyObject *const given[TRAINING_ARGUMENTS], dirk_gemm_args *args, Training *training);
void training_read_rows(const Training *training, dirk_gemm_args *args); /* after call_begin */
bool check_indexes(const Tensor *tensor);                                /* that it is a contiguous vector of int32 */

/* timing.c */
PyObject *native_time(PyObject *module, PyObject *args);
PyObject *native_save(PyObject *module, PyObject *args);
PyObject *native_capture(PyObject *module, PyObject *args);

/* ptx.c and poison.c */
bool add_ptx_functions(PyObject *module);
PyObject *native_poison(PyObject *module, PyObject *args);
PyObject *native_find_written(PyObject *module, PyObject *args);

/* compiler.c */
PyObject *native_has_module(PyObject *module, PyObject *name);
PyObject *native_load_image(PyObject *module, PyObject *args);
PyObject *native_image_stamp(PyObject *module, PyObject *unused);
bool add_compiler_types(PyObject *module);
#endif
