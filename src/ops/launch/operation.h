/* operation.h: the path from a public call's arguments to its kernels. An operation is one row of this type, and its
 * public functions are each one of the calls below. */
#ifndef OPS_LAUNCH_OPERATION_H
#define OPS_LAUNCH_OPERATION_H
#include "ops/launch/launcher.h"
#include "ops/launch/overlap.h"

enum { MOST_UNPLACED_TENSORS = 10, MOST_PREPARED_PROBLEMS = 1 << 22 };

typedef struct {
    const char *name; /* of its public call, such as "dirk_gemm". Its arguments are a struct NAME_args */

    /* The struct's size today, and in the first release that had it. */
    size_t args_bytes, first_args_bytes;
    size_t workspace_offset; /* of its `workspace`, which `workspace_bytes` follows; 0 if it has neither */
    size_t tensor_offsets[MOST_UNPLACED_TENSORS]; /* of the addresses that may be NULL when preparing */

    /* Checks the whole struct, and reads it into the operation's own description of a problem. */
    dirk_status (*validate)(const void *args, void *problem);
    size_t problem_bytes;
    void (*footprints)(const void *problem, Footprints *all); /* lists what the problem reads and writes */
    dirk_status (*dispatch)(const Launcher *launcher, const void *problem); /* chooses and launches its kernels */
} Operation;

/* Enqueues the call on the stream. The overrides may be NULL. */
dirk_status operation_launch(const Operation *operation, dirk_handle *handle, const void *args,
                             const Overrides *overrides, dirk_stream stream);

/* The most workspace that the call can use. */
dirk_status operation_workspace_size(const Operation *operation, dirk_handle *handle, const void *args, size_t *bytes);

/* Validates, and hands the kernel calls to the launcher, whose workspace stands in for the arguments'. */
dirk_status operation_dispatch(const Operation *operation, const Launcher *launcher, const void *args);

/* Reads the struct of a caller that may have been built with another release's header. */
dirk_status operation_read_args(const Operation *operation, const void *given, void *args);

/* The workspace that the arguments bring. Its address is 0 if there is none. */
Workspace brought_workspace(const Operation *operation, const void *args);

/* Values for an int64_t of the arguments to take in turn. */
typedef struct {
    size_t offset;
    int64_t first, step, count;
} SizeSweep;

/* Fills in all but the offset from a range's sizes. Without any, it has only the arguments' `own` value. */
dirk_status read_sweep(const char *name, dirk_sizes sizes, int64_t own, SizeSweep *sweep);

/* Compiles and loads, on all cores, every kernel that the call can select on the stream with any combination of the
 * sweeps' values. `kernels` receives their number, and may be NULL. */
dirk_status operation_prepare(const Operation *operation, dirk_handle *handle, const void *args,
                              const SizeSweep *sweeps, size_t sweep_count, dirk_stream stream, size_t *kernels);
#endif
