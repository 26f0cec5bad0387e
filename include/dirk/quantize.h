/* Dirk: quantising to FP8 with block scales. docs/fp8.md is the manual. */
#ifndef DIRK_QUANTIZE_H
#define DIRK_QUANTIZE_H
#include "dirk.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For each block of x:  scale = max(abs(x)) / the largest number of y's type, but at least 2^-126
 *                       y = x / scale, rounded to nearest
 * y and the scales are then what dirk_gemm takes as A and a_scales. The struct grows at its end, and zero in a new
 * field keeps the old meaning, so start from DIRK_QUANTIZE_INIT. */
typedef struct dirk_quantize_args {
    size_t size;
    int64_t rows, columns;
    dirk_matrix x;              /* f16, bf16 or f32 */
    dirk_matrix y;              /* e4m3 or e5m2 */
    dirk_block_scales scales;   /* f32, which the call writes. A block has 1 or 128 rows, and 32, 64 or 128 columns */
    int power_of_two;           /* rounds each scale up to a power of two */
    int64_t batches;            /* 0 means 1, or none if y has a stride */
    int64_t x_stride, y_stride; /* between the matrices of the batch, in elements; the scales have batch_strides[0] */
} dirk_quantize_args;

#ifdef __cplusplus
static inline dirk_quantize_args dirk_quantize_defaults() {
    dirk_quantize_args args = dirk_quantize_args();
    args.size = sizeof args;
    return args;
}
#define DIRK_QUANTIZE_INIT dirk_quantize_defaults()
#else
#define DIRK_QUANTIZE_INIT \
    { .size = sizeof(dirk_quantize_args) }
#endif

/* Enqueues the work on the stream. It never waits and needs no workspace, and a CUDA graph can capture it. */
DIRK_API dirk_status dirk_quantize(dirk_handle *handle, const dirk_quantize_args *args, dirk_stream stream);

/* Compiles and loads the kernel that this call will select. NULL for the data of x, y or the scales stands for an
 * aligned address. kernels receives their number, and may be NULL. */
DIRK_API dirk_status dirk_quantize_prepare(dirk_handle *handle, const dirk_quantize_args *args, dirk_stream stream,
                                           size_t *kernels);

#ifdef __cplusplus
}
#endif
#endif
