/* operation.h: what the profiler knows of one operation. Each is a file in operations/ and a row of OPERATIONS. */
#ifndef PROFILE_OPERATIONS_OPERATION_H
#define PROFILE_OPERATIONS_OPERATION_H
#include "ops/launch/operation.h"
#include "profile/peers/peer.h"
#include "profile/select/columns.h"

/* In the order in which they run. The row `name` stands for `const ProfiledOperation profiled_name`. Those that have
 * named kernels come first, in the catalogue's order. */
#define OPERATIONS(X) \
    X(gemm)           \
    X(spgemm)         \
    X(blockwise_gemm) \
    X(conv2d)         \
    X(conv3d)         \
    X(rank_k)         \
    X(rank_2k)        \
    X(trmm)           \
    X(symm)           \
    X(trsm)           \
    X(packed_gemm)    \
    X(attention)      \
    X(grouped_gemm)   \
    X(ranged_gemm)    \
    X(rms_norm)

typedef struct {
    double bytes, flops; /* as cutlass_profiler counts them, where it has the operation */
    double work; /* multiply-adds of real numbers that the result needs, as if dense; 0 if there is nothing to time */
} Counts;

typedef struct {
    const TensorRole *tensors; /* a TENSOR_LIST */
    Counts (*count)(const Problem *problem);
    /* Gives each tensor that the problem has its shape, with workload_shape. A refusal says why. */
    dirk_status (*describe)(Workload *workload);
    /* The library's operation, and its arguments for one of the copies of the tensors. */
    const Operation *library;
    void (*write_args)(const Workload *workload, int copy, void *args);
    /* Whether the outputs, which are on the host by then, are right. rounded_parts is as for tolerance_for. */
    bool (*check)(const Workload *workload, int rounded_parts, Finding *finding);

    /* The rest may be NULL. */

    /* Takes the place of `library`, for an operation that has several calls. */
    const Operation *(*library_for)(const Problem *problem);
    /* Derives what the flags left unsaid, from the problem's kernel if it has one. */
    void (*settle)(Problem *problem);
    /* Takes the place of workload_upload, for inputs that must be more than random numbers. */
    dirk_status (*upload)(Workload *workload);
    /* Works out, once, what the checks of Dirk's result and the peer's share. */
    dirk_status (*expect)(Workload *workload);
    /* Takes the place of the library's call, so that a benchmark can time another kernel on the same problem. */
    dirk_status (*call)(const Workload *workload, int copy);
    /* Whether the problem's named kernel can do it. A refusal says why. */
    dirk_status (*check_fit)(const Problem *problem);
} Steps;

struct ProfiledOperation {
    const char *name, *title;     /* "rank_k" and "RankK" */
    const Column *const *columns; /* a COLUMN_LIST, in the CSV's order */
    const Column *const *extras;  /* flags that the CSV leaves out, because cutlass_profiler lacks them; may be NULL */
    Problem usual;                /* the values of absent flags */
    size_t own_bytes;             /* of usual.own */
    bool is_memory_bound;         /* so the table shows GB/s in place of TFLOP/s */
    bool may_be_memory_bound;     /* so it shows both */
    const Steps *steps;
    const Peer *peer;
    const ProfiledOperation *kernels_of; /* if its named kernels are those of another operation's that have its kind */
};

#define COLUMN_LIST(...) ((const Column *const[]){__VA_ARGS__, NULL})
#define TENSOR_LIST(...) ((const TensorRole[]){__VA_ARGS__, {0}})
#define UNSAID \
    { .layout = LAYOUT_UNSAID }
#define USUAL_PROBLEM \
    .set = "", .alpha = 1, .splits = 1, .swizzle = 1, .a = UNSAID, .b = UNSAID, .c = UNSAID, .d = UNSAID
#define USUAL_MATRICES USUAL_PROBLEM, .m = 1024, .n = 1024, .k = 1024

#define AS_DECLARATION(name) extern const ProfiledOperation profiled_##name;
OPERATIONS(AS_DECLARATION)
#undef AS_DECLARATION

#define AS_INDEX(name) INDEX_OF_##name,
enum { OPERATIONS(AS_INDEX) PROFILED_OPERATIONS };
#undef AS_INDEX

extern const ProfiledOperation *const operations[PROFILED_OPERATIONS];
int operation_index(const ProfiledOperation *operation);

static inline bool has_named_kernels(const ProfiledOperation *operation) { return operation->steps->check_fit; }

/* The index by which a named kernel says that it is this operation's. */
static inline int kernels_index(const ProfiledOperation *operation) {
    return operation_index(operation->kernels_of ? operation->kernels_of : operation);
}

/* By name or title, in either case; otherwise NULL. */
const ProfiledOperation *operation_named(const char *name);
const char *operation_names(Unit *unit); /* "gemm, spgemm, ... or symm" */

static inline Counts counts_of(const Problem *problem) { return problem->operation->steps->count(problem); }
#endif
