/* Convolution in one to three dimensions, and its gradients. docs/conv.md is the manual. */
#ifndef DIRK_CONV_H
#define DIRK_CONV_H
#include "dirk.h"

#ifdef __cplusplus
extern "C" {
#endif

/* y[n][p][k] is the sum, over the taps r and the channels c of k's group, of
 * x[n][p * stride + r * dilation - pad_before][c] * w[k][r][c]. */
typedef enum dirk_conv_kind {
    DIRK_CONV_FORWARD = 0,        /* writes y, from x and w */
    DIRK_CONV_DATA_GRADIENT = 1,  /* writes x, from y and w; also known as the transposed convolution */
    DIRK_CONV_WEIGHT_GRADIENT = 2 /* writes w, from y and x */
} dirk_conv_kind;

typedef struct dirk_conv_axis {
    int64_t input, filter; /* the extents of x and w */
    int64_t pad_before, pad_after;
    int64_t stride, dilation; /* 0 means 1 */
} dirk_conv_axis;

/* In the interleaved layout, b is the number of elements in 32 bytes. It is for 8- and 4-bit integers. */
typedef enum dirk_conv_layout {
    DIRK_CHANNELS_LAST = 0,       /* x and y are NHWC, and w is KRSC */
    DIRK_CHANNELS_INTERLEAVED = 1 /* x and y are N (C / b) H W b, and w is (C / b) R S K b */
} dirk_conv_layout;

/* Strides are in elements. A stride of 0 packs its dimension around the next faster one of the layout. */
typedef struct dirk_conv_tensor {
    dirk_address data; /* device memory, aligned to one element */
    dirk_type type;
    dirk_conv_layout layout;
    int64_t outer_stride;   /* between images, or between filters */
    int64_t strides[3];     /* along each of the axes */
    int64_t channel_stride; /* between channels, or between blocks of b if they are interleaved */
} dirk_conv_tensor;

/* The tensor that `kind` writes becomes alpha * the convolution + beta * source. The struct grows at its end, and zero
 * in a new field keeps the old meaning, so start from DIRK_CONV_INIT. */
typedef struct dirk_conv_args {
    size_t size;
    double alpha, beta;
    dirk_conv_kind kind;
    int rank;               /* the number of axes: 1, 2 or 3 */
    dirk_conv_axis axes[3]; /* slowest first: depth, height and width, or height and width, or width */
    int64_t n, c, k;        /* images, channels of x, and channels of y */
    int64_t groups;         /* 0 means 1. It divides c and k, and w has k filters of c / groups channels */
    int flips;              /* reverses the filter along every axis, as a mathematician's convolution does */
    dirk_conv_tensor x, w, y;
    dirk_conv_tensor source; /* shaped like the tensor that is written, and may be it; ignored when beta is 0 */
    void *workspace;         /* optional device memory that the call may use until its work on the stream ends */
    size_t workspace_bytes;

    /* What follows is as in dirk_gemm_args. But by default, long sums of f32 may take 3XTF32, whose error is smaller.
     */
    dirk_math math;
    dirk_type accumulator;
    double alpha_imaginary, beta_imaginary;
    const void *device_alpha, *device_beta;
    /* The epilogue sees x or y as a matrix with a row for each pixel and a column for each channel. It sees w as a
     * matrix with a row for each filter and a column for each channel of each tap. */
    dirk_epilogue epilogue;
} dirk_conv_args;

#ifdef __cplusplus
static inline dirk_conv_args dirk_conv_defaults() {
    dirk_conv_args args = dirk_conv_args();
    args.size = sizeof args;
    args.alpha = 1.0;
    return args;
}
#define DIRK_CONV_INIT dirk_conv_defaults()
#else
#define DIRK_CONV_INIT \
    { .size = sizeof(dirk_conv_args), .alpha = 1.0 }
#endif

/* Computes y's extent along an axis: (input + pads - ((filter - 1) * dilation + 1)) / stride + 1. */
DIRK_API dirk_status dirk_conv_output_extent(const dirk_conv_axis *axis, int64_t *extent);

/* Enqueues the convolution on the stream. It never waits, and a CUDA graph can capture it. */
DIRK_API dirk_status dirk_conv(dirk_handle *handle, const dirk_conv_args *args, dirk_stream stream);

/* The most workspace that this convolution can use. It works with less, or with none. */
DIRK_API dirk_status dirk_conv_workspace_size(dirk_handle *handle, const dirk_conv_args *args, size_t *bytes);

/* Compiles and loads the kernels that this call will select on the stream, as dirk_gemm_prepare does. */
DIRK_API dirk_status dirk_conv_prepare(dirk_handle *handle, const dirk_conv_args *args, dirk_stream stream,
                                       size_t *kernels);

#ifdef __cplusplus
}
#endif
#endif
