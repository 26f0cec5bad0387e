/* trial.h: runs one problem, verifies it, and on a GPU times it beside cuBLASLt by the method of bench/README.md. */
#ifndef PROFILE_TRIAL_H
#define PROFILE_TRIAL_H
#include "profile/cublaslt.h"
#include "profile/problem.h"

typedef struct {
    dirk_handle *handle;
    Device *device;
    dirk_stream stream;
    Cublaslt *peer; /* NULL to time Dirk alone */
    uint64_t seed;
    /* Stands in for dirk_gemm, unless it is NULL. */
    dirk_status (*gemm)(void *context, const dirk_gemm_args *args, dirk_stream stream);
    void *context;
} Bench;

typedef enum { VERDICT_PASSED, VERDICT_INCORRECT, VERDICT_UNSUPPORTED, VERDICT_FAILED } Verdict;

typedef struct {
    Verdict verdict;
    dirk_status status;           /* behind VERDICT_FAILED; dirk_last_error() says why */
    char kernel[160];             /* Dirk's choice */
    double seconds, peer_seconds; /* for one launch; 0 if not timed */
    char remark[320];             /* why it is incorrect or unsupported, or why the peer has no time */
} Outcome;

Outcome run_trial(const Bench *bench, const Problem *problem);
#endif
