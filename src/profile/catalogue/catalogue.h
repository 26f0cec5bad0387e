/* catalogue.h: kernels by name. The names have the grammar of CUTLASS's library, which docs/profiler.md describes. */
#ifndef PROFILE_CATALOGUE_CATALOGUE_H
#define PROFILE_CATALOGUE_CATALOGUE_H
#include "dirk/conv.h"
#include "ops/gemm/gemm.h"

typedef enum {
    OPERATION_GEMM,
    OPERATION_SPGEMM,
    OPERATION_BLOCKWISE_GEMM,
    OPERATION_CONV2D,
    OPERATION_CONV3D,
    OPERATION_RANK_K,
    OPERATION_RANK_2K,
    OPERATION_TRMM,
    OPERATION_SYMM,
    OPERATION_COUNT
} OperationKind;

typedef enum { GEMM_UNIVERSAL, GEMM_PLANAR, GEMM_PLANAR_ARRAY, GEMM_GROUPED, GEMM_SPARSE } GemmKind;
typedef enum {
    ITERATOR_NONE,
    ITERATOR_ANALYTIC,
    ITERATOR_OPTIMIZED,
    ITERATOR_FIXED,
    ITERATOR_FEW,
    ITERATOR_FIXED_STEPS
} Iterator;
/* A scale of ue8m0 for each 32 along k, or of e4m3 for each 16. */
enum { SCALES_NONE, SCALES_MX, SCALES_NVFP4 };
typedef enum { GROUPS_NONE, GROUPS_SINGLE, GROUPS_MULTIPLE, GROUPS_DEPTHWISE } GroupMode;

/* Which of an operation's forms is meant. Each field is an int, so that tables can reach it. */
typedef struct {
    int gemm_kind, conv_kind, iterator;
    int is_right, is_upper, is_unit, is_hermitian;
    int scales;
} Variant;

static inline bool is_planar(Variant variant) {
    return variant.gemm_kind == GEMM_PLANAR || variant.gemm_kind == GEMM_PLANAR_ARRAY;
}

enum { KERNEL_NAME_BYTES = 192 };

/* All that a name says. A convolution's A, B and C are those of its equivalent GEMM, and are row-major if their
 * channels are last. */
typedef struct {
    char name[KERNEL_NAME_BYTES], cutlass_name[KERNEL_NAME_BYTES];
    OperationKind operation;
    Variant variant;
    Arch arch; /* the first that has its instructions */
    bool uses_tensor_cores;
    dirk_math math;
    dirk_type accumulator, types[4]; /* of A, B, C and D; C's is 0 if the kernel reads none */
    dirk_layout layouts[3];          /* of A, B, and both C and D */
    bool conjugates[2];
    int scale_sizes[3]; /* the m, n and k that share a block scale, or 0 */
    GroupMode groups;
    bool has_unity_stride;
    bool has_other_schedule;               /* the name has one that Dirk lacks, so it gets the warp-specialized one */
    int filter[2], stride[2], dilation[2]; /* that a depthwise kernel is for; 0 for any */
    Tiling tiling;
    int instruction[3]; /* the MMA's shape */
    int alignment;      /* the bytes to which A's and B's rows or columns are aligned; no load takes more */
    /* The rest is for the warp-specialised kernel, which is Hopper's and Blackwell's. */
    bool is_specialised;
    bool copies_by_threads; /* cp.async in place of TMA */
    bool has_one_consumer;  /* and a block for each tile */
    enum { EPILOGUE_UNSAID, EPILOGUE_BY_TMA, EPILOGUE_FROM_REGISTERS } epilogue;
} NamedKernel;

/* Whether the text begins with dirk_, cutlass_ or cutlass3x_. */
bool looks_like_kernel_name(const char *text);

/* Reads any well-formed name, listed or not. */
dirk_status kernel_from_name(const char *name, NamedKernel *kernel);

/* Writes `name` from the other fields, in the form that lists all the types and layouts. */
void kernel_write_name(NamedKernel *kernel);

/* choices.c. The first architecture that can run the kernel, as a number such as 80, for a name that has none. */
int first_architecture(const NamedKernel *kernel);

/* Sets the warps of a portable kernel, which no name gives. */
void choose_warps(NamedKernel *kernel);

static inline bool is_for_blackwell(const NamedKernel *kernel) {
    return kernel->is_specialised && kernel->instruction[0] != WGMMA_ROWS;
}

/* The type of one accumulated element. Unlike `accumulator`, it is complex if the operands are. */
static inline dirk_type accumulator_element(const NamedKernel *kernel) {
    return elements[kernel->types[0]].kind == ELEMENT_COMPLEX ? kernel->types[0] : kernel->accumulator;
}

/* Visits the names of the catalogue, which has the kernels of CUTLASS 3.5's default library. */
void each_catalogue_name(void (*visit)(void *context, const char *name), void *context);

/* Visits those of Blackwell's kernels, which are listed only for a pattern that has their architecture. */
void each_blackwell_name(void (*visit)(void *context, const char *name), void *context);

/* Whether the texts between the pattern's stars occur in order, in Dirk's or in CUTLASS's spelling of the name. */
bool kernel_matches(const NamedKernel *kernel, const char *pattern);

/* The main kernel that a problem got. */
typedef struct {
    Tiling tiling;      /* with nothing left to choose */
    int instruction[3]; /* 1 x 1 x k without tensor cores */
    bool repacks, stores_by_tma, is_depthwise, is_specialised;
    bool is_direct, is_bundled; /* the convolution kernels of those names, which the catalogue does not have */
} Chosen;

/* plans.c. Notes one kernel call. Give it each of a problem's calls in turn, with a Chosen that starts as zeros. */
void chosen_note(Chosen *chosen, const Launcher *launcher, const KernelCall *call);
#endif
