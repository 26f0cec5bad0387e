/* gemm.h: a validated matrix product, and the way from it to its kernels. Convolution and level-3 BLAS are lowered to
 * such products too. */
#ifndef OPS_GEMM_GEMM_H
#define OPS_GEMM_GEMM_H
#include "ops/gemm/operand.h"
#include "ops/gemm/scales.h"
#include "ops/launch/operation.h"

/* The tiles that cover a triangular D of n x n. The kernels cut it into the smallest squares that whole tiles fill, and
 * compute the squares that touch the triangle. */
static inline int64_t triangle_tiles(int64_t n, int64_t height, int64_t width) {
    int64_t common = (int64_t)gcd((uint64_t)height, (uint64_t)width);
    int64_t tiles_in_square = (width / common) * (height / common);
    int64_t squares = ceil_div(n * common, height * width); /* along one side of D */
    return squares * (squares + 1) / 2 * tiles_in_square;
}

/* A product's matrices and vectors. The last two are never read. A convolution uses them to tell an epilogue function
 * its row and column, which are the addresses of their elements. */
#define GEMM_OPERANDS(X) \
    X(a)                 \
    X(b)                 \
    X(c)                 \
    X(d)                 \
    X(residual)          \
    X(preactivation)     \
    X(row_scale) X(column_scale) X(row_bias) X(column_bias) X(metadata) X(row_numbers) X(column_numbers)
#define GEMM_ADDRESSES(X) \
    X(device_alpha)       \
    X(device_beta) X(a_scale) X(b_scale) X(d_scale) X(group_sizes) X(group_ends) X(function_data) X(amax) X(a_rows)
#define AS_OPERAND(name) Operand name;
#define AS_ADDRESS(name) DeviceAddress name;

enum { WARP_THREADS = 32, REGISTER_BYTES = 4, WGMMA_ROWS = 64 };
enum { TMA_ALIGNMENT = 16, METADATA_ALIGNMENT = 16 }; /* bytes */
enum { OPERAND_COUNT = 13, LARGEST_EXTENT = 1 << 30 /* a kernel counts rows and columns in 32 bits */ };

/* A batch of products, with their epilogue. k is 0 if A and B are not to be read. */
typedef struct {
    int64_t m, n, k, batches[2];
    int64_t
        whole_k; /* if not 0, the batch's second level cuts so long a k into splits of `k`, and a shorter last one */
    double alpha[2], beta[2]; /* real and imaginary */
    dirk_math math;
    dirk_type accumulator; /* f16, f32, f64 or s32 */
    dirk_activation activation;
    dirk_axis group_axis; /* that group_ends cuts */
    bool saturates;
    bool takes_gradient;       /* of the activation, at the preactivation */
    bool is_in_place;          /* one of A and B is triangular, and the other is D */
    bool is_batch_invariant;   /* nothing that changes a result's bits may depend on m or the batch */
    bool adds_swapped;         /* the portable kernel also adds B' A', as syr2k needs */
    const char *function;      /* the source of the user's epilogue function, or NULL */
    GEMM_ADDRESSES(AS_ADDRESS) /* 0 where there is none */
    BlockScales scales[2];     /* of A and of B */
    union {
        struct {
            GEMM_OPERANDS(AS_OPERAND)
        };
        Operand operands[OPERAND_COUNT];
    };
} Gemm;

static inline int64_t batch_count(const Gemm *gemm) { return gemm->batches[0] * gemm->batches[1]; }
static inline bool is_fp8(dirk_type type) { return element_is_fp8(&elements[type]); }
static inline bool has_fp4(const Gemm *gemm) { return gemm->a.type == DIRK_E2M1 || gemm->b.type == DIRK_E2M1; }
static inline bool is_gated(const Gemm *gemm) { return gemm->activation == DIRK_SWIGLU && !gemm->takes_gradient; }
static inline bool has_groups(const Gemm *gemm) { return gemm->group_sizes || gemm->group_ends; }
static inline bool is_sparse(const Gemm *gemm) { return gemm->metadata.type; }
static inline bool has_block_scales(const Gemm *gemm) { return gemm->scales[0].type || gemm->scales[1].type; }
static inline bool has_triangular_input(const Gemm *gemm) { return gemm->a.triangle.sign || gemm->b.triangle.sign; }

/* The elements of a row among which a sparse matrix keeps half: 2 of 32 bits, 8 of 4 bits, and otherwise 4. */
static inline int64_t sparse_group(dirk_type type) {
    if (element_bits(type) == 32)
        return 2;
    return element_bits(type) == 4 ? 8 : 4;
}

/* The columns that hold k columns of a sparse matrix. */
static inline int64_t sparse_columns(dirk_type type, int64_t k) { return ceil_to(k, sparse_group(type)) / 2; }

/* validate.c. Reads arguments that have the size of this release's struct, and refuses any that describe no product. */
dirk_status gemm_validate(const dirk_gemm_args *args, Gemm *gemm);

/* Validates one strided batch of matrices, for an operation with arguments of its own. Messages call it `name`. */
dirk_status read_strided(const char *name, const dirk_matrix *matrix, int64_t rows, int64_t columns, int64_t batches,
                         int64_t stride, Operand *x);

/* scales.c. Reads a_scales and b_scales, once the product has its sizes. */
dirk_status read_block_scales(const dirk_gemm_args *args, Gemm *gemm);

/* Reads the scales of A (side 0) or B, for an operation with arguments of its own. Messages call them `name`. */
dirk_status read_scales(const char *name, const dirk_block_scales *given, int side, Gemm *gemm);

/* Refuses block scales whose types or blocks no kernel has. */
dirk_status check_block_scales(const Gemm *gemm);

/* List the memory of both operands' scales, and of one's. */
void block_scales_footprints(const Gemm *gemm, Footprints *all);
void scales_footprint(const Gemm *gemm, int side, const char *name, Access access, Footprints *all);

/* groups.c. Refuses a group_ends or a group_axis that the other arguments do not allow. */
dirk_status check_range_numbers(const dirk_gemm_args *args);

/* Marks the operands that have the axis which group_ends cuts, and refuses any that cannot be cut. */
dirk_status cut_into_ranges(Gemm *gemm);

typedef struct {
    int64_t sizes[3]; /* the mean m, n and k */
    int64_t groups;   /* that have a D */
} GroupEstimate;

/* What the host can guess of the products. Without group_ends, it gives their own sizes and number. */
GroupEstimate estimate_groups(const Gemm *gemm);

/* activation.c. Refuses an activation_gradient that the other arguments do not allow. */
dirk_status check_preactivation(const dirk_gemm_args *args);

/* For a product with a preactivation. It checks the layouts, and notes where SwiGLU's ups begin. */
dirk_status place_halves(Gemm *gemm);

/* The matrices of one accumulator's width that the epilogue writes: D, the preactivation, and SwiGLU's halves. */
int output_count(const Gemm *gemm);

/* indexed.c. Refuses an a_rows that the other arguments do not allow. */
dirk_status check_a_rows(const dirk_gemm_args *args);

/* types.c. Refuses a combination of types, math and layouts for which the device has no kernel. */
dirk_status gemm_check_types(const DeviceInfo *device, const Gemm *gemm);

/* Whether it is an integer product whose k is so long that an s32 accumulator may overflow. */
bool may_overflow_s32(const Gemm *gemm);

/* footprints.c. An operand that is used in place is an input that may be D itself, plane for plane. */
typedef enum { OPERAND_INPUT, OPERAND_IN_PLACE, OPERAND_OUTPUT } OperandUse;
enum { IN_PLACE_REAL = 1, IN_PLACE_IMAGINARY = 2 };

/* Lists all the memory that a product reads and writes. */
void gemm_footprints(const Gemm *gemm, Footprints *all);

/* Lists the memory of one operand, in all of the product's batch. */
void operand_footprints(const Gemm *gemm, const Operand *x, const char *name, OperandUse use, Footprints *all);

/* Lists the memory of the residual, the epilogue's vectors and the scalars on the device. */
void epilogue_footprints(const Gemm *gemm, Footprints *all);

/* reshape.c. Whether the host knows where every element is, and nothing depends on an element's coordinates. The next
 * two functions need that. */
bool can_reshape(const Gemm *gemm);

/* The part of the product that starts at this row and column of D, and has up to LARGEST_EXTENT of each. */
Gemm gemm_part(const Gemm *gemm, int64_t row, int64_t column);

/* The same work with a smaller batch: products that share an operand become one, if their strides allow. */
Gemm gemm_folded(const Gemm *gemm);

extern const Operation gemm_operation;

/* gemm.c. Checks the types, and launches the product with the first family of kernels that accepts it. */
dirk_status gemm_dispatch(const Launcher *launcher, const Gemm *gemm);

/* Fills in what a tuning file calls a main kernel's product, and returns it. It returns NULL for a product that is part
 * of another operation, or that the file's key could not tell from others. */
const TuningSubject *gemm_tuning_subject(const Gemm *gemm, TuningSubject *subject);

/* Writes the product's types, layouts and math as a tuning file has them, between two texts that may be empty. */
void gemm_write_kind(const Gemm *gemm, const char *before, const char *after, char kind[TUNING_KIND_BYTES]);

/* The kernels. Each takes a Gemm whose m and n are from 1 to LARGEST_EXTENT. */
extern const Family hopper_gemm_family, portable_gemm_family;

/* The portable kernel, for a single vector, and for products that end before Hopper's would have got going. */
extern const Family brief_gemm_family;

/* combine.c. The type in which the partial results of split-K wait in the workspace. */
dirk_type partial_result_type(const Gemm *gemm);

/* One product of A and B alone, with no batch, scalars or epilogue. The caller gives it a D. */
Gemm without_epilogue(const Gemm *gemm);

typedef enum {
    COMBINE_ADD, /* D is the epilogue of the sum of `terms` matrices: A, and others `term_stride` elements apart */
    COMBINE_FILL /* D is the epilogue of a product with no terms */
} CombineTask;

/* Launches the combining kernel, which works element by element and multiplies nothing. */
dirk_status launch_combine(const Launcher *launcher, const Gemm *gemm, CombineTask task, int64_t terms,
                           int64_t term_stride);
#endif
