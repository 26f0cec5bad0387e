/* problem.h: one thing to profile: an operation, its sizes and types, and perhaps the kernel that is to do it. */
#ifndef PROFILE_SELECT_PROBLEM_H
#define PROFILE_SELECT_PROBLEM_H
#include "profile/catalogue/catalogue.h"
#include "profile/select/values.h"

typedef struct ProfiledOperation ProfiledOperation;

/* The operand, if any, that has one matrix for each run of `inner` products. */
typedef enum { BROADCAST_NONE, BROADCAST_A, BROADCAST_B } Broadcast;
typedef enum { RASTER_HEURISTIC, RASTER_ALONG_M, RASTER_ALONG_N } Raster;

enum { SIZE_UNSAID = -1 };

/* The axes are depth, height and width. The problem's n and k count images and filters. */
typedef struct {
    int64_t c, groups, input[3], filter[3], output[3], pad[3], stride[3], dilation[3];
    TensorKind activation, weights, result; /* x, w and y */
    int flips, gemm_provider;
} ConvShape;

/* The kernel, as the reports describe it. */
typedef struct {
    int op_class;
    int64_t tile[3], cluster[3], stages, warps[3], instruction[3], min_cc, max_cc;
} Configuration;

typedef struct {
    const ProfiledOperation *operation;
    const NamedKernel *kernel; /* NULL for the library's own choice */
    uint32_t number;           /* from 1 in each operation; the kernels that run one problem share it */
    const char *set;           /* "" for none */
    int64_t m, n, k;
    TensorKind a, b, c, d;  /* c is unused when beta is 0 */
    int64_t scale_sizes[3]; /* the m, n and k that share a block scale, or 0 */
    double alpha, beta;
    dirk_math math;
    dirk_type accumulator; /* 0 for the usual one */
    Batch batch;
    Broadcast broadcast;
    Variant variant;
    ConvShape conv;
    int64_t splits; /* of k; 1 leaves them to the kernel */
    int splits_in_parallel, raster, is_batch_invariant;
    int64_t swizzle; /* the rows or columns of tiles in a band; 1 leaves them to the kernel */
    struct {
        int uses_pdl, tests_shuffle, runtime_types[2];
        int64_t fallback_cluster[3];
    } hints;
    Configuration configuration;
    void *own; /* the operation's own struct, if its columns are not those above */
} Problem;

typedef VECTOR(Problem) Problems;

enum { MOST_PROBLEMS = 1000000 };

static inline int64_t product_count(const Problem *problem) {
    return MAX(problem->batch.outer, 1) * MAX(problem->batch.inner, 1);
}

/* The type of the accumulator, which is complex if the operands are. */
dirk_type sum_type(const Problem *problem);

/* What was left unsaid of A to D follows what was said: A and B each other, C and D each other or else the inputs. */
void settle_tensors(Problem *problem, dirk_type type, const dirk_layout layouts[3]);

/* Takes from a kernel all that its name says. */
void problem_take_kernel(Problem *problem, const NamedKernel *kernel);

/* The reverse, for the library's own choice: the kernel whose name asks for it again. */
NamedKernel kernel_for_choice(const Problem *problem, const Chosen *chosen, Arch arch);

Configuration configuration_of(const Chosen *chosen, Arch arch, dirk_type operand_type);
#endif
