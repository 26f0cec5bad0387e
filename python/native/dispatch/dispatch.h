/* dispatch.h: the kernels under PyTorch's operators. The first call of its kind runs a plan in Python, and the launches
 * that it makes are recorded. Later calls only put their own addresses in, and launch the same again. */
#ifndef NATIVE_DISPATCH_H
#define NATIVE_DISPATCH_H
#include "../native.h"

/* A call's sources are its arguments' tensors in order, then the results that it makes, and then its workspace. */
enum { MOST_SOURCES = 24 };

/* outlines.c: a key for all that an operator's arguments say, but for the addresses and contents of its tensors. It
 * does say how each address is aligned, and which are equal. Adding gives false for a value that can have no key. */
typedef struct {
    PyObject *tensor_type;
    Call call; /* has the tensors */
    size_t count;
    int64_t words[256];
    Tensor tensors[MOST_SOURCES];
} Outline;

void outline_start(Outline *outline, PyObject *tensor_type); /* call_end releases its call */
bool outline_add(Outline *outline, PyObject *value);
bool outline_add_arguments(Outline *outline, PyObject *arguments, PyObject *keywords); /* which may be NULL */
Tensor *call_add_source(Call *call,
                        PyObject *object); /* without the checks of call_take, and NULL if there is no room */

/* A launch's argument is an offset from a base. Those from FIRST_TENSOR on are the tensors that the plan used. */
enum { NO_BASE, STREAM_BASE, WORKSPACE_BASE, FIRST_TENSOR, MOST_BASES = 48 };

/* One call of a host function of the library. */
typedef struct RecordedCall {
    struct RecordedCall *next;
    const Program *program;
    uint8_t *bases;
    Bits offsets[];
} RecordedCall;

/* recordings.c */
typedef struct {
    RecordedCall *calls;
    dirk_handle *handle;
    Partition partition;
    size_t workspace_bytes;
    int base_count;
    uint8_t sources[MOST_BASES]; /* of the bases that are tensors */
    uint32_t written;            /* a bit for each source that was given to an operation to write */
    PyObject *makers;            /* a list, of a function for each source that is no argument */
    PyObject *results;           /* a list, of a source's number or a tuple of one constant for each */
    bool returns_tuple;
} Recording;

#define RECORDING_NAME "dirk.recording" /* of its capsule */

/* replays.c. Gives NULL and no exception if the recording does not suit this call. */
PyObject *replay(const Recording *recording, Call *call);
#endif
