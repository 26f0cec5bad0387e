/* Level-3 BLAS on device memory, for f32, f64, cf32 and cf64. docs/blas.md is the manual. */
#ifndef DIRK_BLAS_H
#define DIRK_BLAS_H
#include "dirk.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ' is the transpose, and * the conjugate transpose. For real types, herk, her2k and hemm are the same as syrk, syr2k
 * and symm. */
typedef enum dirk_routine {
    /* A and B are n x k. Only one triangle of C and D, which are n x n, is read or written. */
    DIRK_SYRK = 1,  /* D = alpha A A' + beta C */
    DIRK_HERK = 2,  /* D = alpha A A* + beta C, where alpha and beta are real */
    DIRK_SYR2K = 3, /* D = alpha A B' + alpha B A' + beta C */
    DIRK_HER2K = 4, /* D = alpha A B* + conj(alpha) B A* + beta C, where beta is real */
    /* D = alpha A B + beta C on the left, or alpha B A + beta C on the right. B, C and D are m x n. A is square, and
     * only one triangle of it is read. */
    DIRK_SYMM = 5, /* A is symmetric */
    DIRK_HEMM = 6, /* A is Hermitian */
    DIRK_TRMM = 7, /* A is triangular; d may be the same matrix as b */
    /* Solves A D = alpha B on the left, or D A = alpha B on the right, for a triangular A. beta and b_flags must be 0,
     * and d may be the same matrix as b. */
    DIRK_TRSM = 8
} dirk_routine;

typedef enum dirk_side { DIRK_LEFT = 0, DIRK_RIGHT = 1 } dirk_side;
typedef enum dirk_fill { DIRK_LOWER = 0, DIRK_UPPER = 1 } dirk_fill; /* the (i, j) with i >= j, or with i <= j */
typedef enum dirk_diagonal { DIRK_NON_UNIT = 0, DIRK_UNIT = 1 } dirk_diagonal;

/* All the matrices have one type, and each is row- or column-major. To transpose one, give it the other layout: its
 * lower triangle then becomes the upper. The struct grows at its end, and zero in a new field keeps the old meaning, so
 * start from DIRK_BLAS_INIT. */
typedef struct dirk_blas_args {
    size_t size;
    double alpha, beta, alpha_imaginary, beta_imaginary;
    dirk_routine routine;
    dirk_side side;         /* of A in symm, hemm, trmm and trsm */
    dirk_fill fill;         /* the triangle of D in the rank updates, and otherwise of A */
    dirk_diagonal diagonal; /* in trmm and trsm, DIRK_UNIT treats A's diagonal as ones */
    int64_t m, n, k;        /* the rank updates ignore m, and the others k */
    dirk_matrix a;
    dirk_matrix b; /* ignored by syrk and herk */
    dirk_matrix c; /* ignored when beta is 0; may be the same matrix as d */
    dirk_matrix d;
    unsigned a_flags, b_flags; /* 0 or DIRK_CONJUGATE. In trsm, a_flags may also have DIRK_POINTER_ARRAY */
    void *workspace;           /* optional device memory that the call may use until its work on the stream ends */
    size_t workspace_bytes;
    int64_t batches;                                /* 0 means 1, or none if there is a d_stride */
    int64_t a_stride, b_stride, c_stride, d_stride; /* between a batch's matrices, in elements; 0 broadcasts */
    dirk_math math;
    uint32_t reserved; /* must be 0 */
} dirk_blas_args;

#ifdef __cplusplus
static inline dirk_blas_args dirk_blas_defaults() {
    dirk_blas_args args = dirk_blas_args();
    args.size = sizeof args;
    args.alpha = 1.0;
    return args;
}
#define DIRK_BLAS_INIT dirk_blas_defaults()
#else
#define DIRK_BLAS_INIT \
    { .size = sizeof(dirk_blas_args), .alpha = 1.0 }
#endif

/* Enqueues the routine on the stream. It never waits, and a CUDA graph can capture it. */
DIRK_API dirk_status dirk_blas(dirk_handle *handle, const dirk_blas_args *args, dirk_stream stream);

/* The most workspace that this call can use. It works with less, or with none. */
DIRK_API dirk_status dirk_blas_workspace_size(dirk_handle *handle, const dirk_blas_args *args, size_t *bytes);

/* Compiles and loads the kernels that this call will select on the stream, as dirk_gemm_prepare does. */
DIRK_API dirk_status dirk_blas_prepare(dirk_handle *handle, const dirk_blas_args *args, dirk_stream stream,
                                       size_t *kernels);

#ifdef __cplusplus
}
#endif
#endif
