/* Dirk: tensor-core kernels from C. docs/c-api.md is the manual. */
#ifndef DIRK_H
#define DIRK_H
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DIRK_VERSION "0.1.0"

#if defined(__GNUC__)
#define DIRK_API __attribute__((visibility("default")))
#else
#define DIRK_API
#endif

typedef enum dirk_status {
    DIRK_OK = 0,
    DIRK_INVALID_ARGUMENT = 1,
    DIRK_UNSUPPORTED = 2, /* well formed, but Dirk or this device cannot do it */
    DIRK_NO_DEVICE = 3,
    DIRK_OUT_OF_MEMORY = 4,
    DIRK_COMPILE_ERROR = 5, /* a fault in a kernel's source */
    DIRK_KERNEL_FAULT = 6,  /* a running kernel went wrong */
    DIRK_DRIVER_ERROR = 7,
    DIRK_INTERNAL_ERROR = 8
} dirk_status;

/* The message of this thread's latest failure. It is valid until the thread's next call. */
DIRK_API const char *dirk_last_error(void);

/* The DIRK_VERSION that the library was built with. */
DIRK_API const char *dirk_version(void);

/* A device and the kernels compiled for it. Any number of threads may share one. */
typedef struct dirk_handle dirk_handle;

/* A CUstream or cudaStream_t. NULL is the default stream. */
typedef void *dirk_stream;

typedef struct dirk_options {
    size_t size;            /* sizeof(dirk_options) */
    const char *device;     /* "gpu", a GPU's number, "sim", "sim:t4" or "auto"; NULL reads DIRK_DEVICE, or is "gpu" */
    const char *arch;       /* a target such as "sm_90a"; NULL reads DIRK_ARCH, or is the device's own */
    size_t workspace_bytes; /* the most that a call which brings no workspace may borrow; 0 is 1 GiB */
} dirk_options;

/* A workspace_bytes that is too small for anything, so that the handle never allocates. */
#define DIRK_NO_WORKSPACE 1

/* Makes a handle. options may be NULL. "gpu" works in the calling thread's CUDA context, or in GPU 0's primary context
 * if the thread has none. */
DIRK_API dirk_status dirk_create(const dirk_options *options, dirk_handle **handle);

/* Frees the handle and its memory. Its work must have ended. */
DIRK_API dirk_status dirk_destroy(dirk_handle *handle);

/* Device memory, for programs without a CUDA runtime and for the simulator. Copies wait for the default stream. */
DIRK_API dirk_status dirk_malloc(dirk_handle *handle, size_t bytes, void **memory);
DIRK_API dirk_status dirk_free(dirk_handle *handle, void *memory);
DIRK_API dirk_status dirk_upload(dirk_handle *handle, void *to_device, const void *from_host, size_t bytes);
DIRK_API dirk_status dirk_download(dirk_handle *handle, void *to_host, const void *from_device, size_t bytes);

/* Waits until the stream's work has ended, and reports any fault of its kernels. */
DIRK_API dirk_status dirk_synchronize(dirk_handle *handle, dirk_stream stream);

typedef enum dirk_type {
    DIRK_F16 = 1,
    DIRK_BF16 = 2,
    DIRK_F32 = 3,
    DIRK_F64 = 4,
    DIRK_TF32 = 5, /* stored as f32, whose 13 lowest bits are ignored */
    DIRK_E4M3 = 6,
    DIRK_E5M2 = 7,
    DIRK_S8 = 8,
    DIRK_U8 = 9,
    DIRK_S4 = 10, /* these three fill a byte from its lowest bit, and every row or column starts a byte */
    DIRK_U4 = 11,
    DIRK_B1 = 12,
    DIRK_S32 = 13,
    DIRK_CF32 = 14, /* the real part, then the imaginary */
    DIRK_CF64 = 15,
    DIRK_E2M1 = 16, /* FP4, for A and B. It is packed as DIRK_S4 is */
    DIRK_UE8M0 = 17 /* for block scales: the byte e stands for 2^(e - 127), and 255 for NaN */
} dirk_type;

/* In the interleaved layouts, w is the number of elements in 32 bytes. They are for 8- and 4-bit integers. */
typedef enum dirk_layout {
    DIRK_ROW_MAJOR = 0,         /* (i, j) is at i * ld + j */
    DIRK_COLUMN_MAJOR = 1,      /* j * ld + i */
    DIRK_ROW_INTERLEAVED = 2,   /* i / w * ld + j * w + i % w */
    DIRK_COLUMN_INTERLEAVED = 3 /* j / w * ld + i * w + j % w */
} dirk_layout;

/* The address of an input or an output. It is a `void *`, to which C++ can also assign a pointer to const. */
#if defined(__cplusplus) && __cplusplus >= 201103L
extern "C++" {
struct dirk_address {
    void *pointer;
    dirk_address() = default;
    constexpr dirk_address(const void *address) : pointer(const_cast<void *>(address)) {}
    constexpr operator void *() const { return pointer; }
    template <typename T> explicit operator T *() const { return static_cast<T *>(pointer); }
    explicit operator bool() const { return pointer != nullptr; }
    explicit operator unsigned long() const { return reinterpret_cast<uintptr_t>(pointer); }
    explicit operator unsigned long long() const { return reinterpret_cast<uintptr_t>(pointer); }
    void **operator&() { return &pointer; } /* for dirk_malloc and cudaMalloc */
    void *const *operator&() const { return &pointer; }
};
}
#else
typedef void *dirk_address;
#endif

typedef struct dirk_matrix {
    dirk_address data; /* device memory, aligned to one element */
    dirk_type type;
    dirk_layout layout;
    int64_t ld; /* in elements; 0 means packed */
} dirk_matrix;

enum {
    DIRK_POINTER_ARRAY = 1, /* data and imaginary are device arrays of addresses, and batch_strides count in those */
    DIRK_CONJUGATE = 2      /* conjugates A or B */
};

/* What batches, groups and complex numbers add to a matrix. */
typedef struct dirk_matrix_options {
    int64_t batch_strides[2]; /* product (i, j) has its matrix at i * [0] + j * [1] elements; 0 broadcasts */
    dirk_address imaginary;   /* makes a matrix of f16, bf16 or f32 complex: a second plane, laid out like data */
    const int64_t *lds;       /* a device array of each product's ld, in place of the matrix's own */
    unsigned flags;
} dirk_matrix_options;

typedef enum dirk_math {
    DIRK_MATH_DEFAULT = 0,    /* the types' full precision, on tensor cores where they have it */
    DIRK_MATH_FMA = 1,        /* no tensor cores */
    DIRK_MATH_TF32 = 2,       /* f32 or cf32, rounded to TF32 */
    DIRK_MATH_3XTF32 = 3,     /* f32 or cf32, by three TF32 products */
    DIRK_MATH_F16 = 4,        /* f32, rounded to f16 */
    DIRK_MATH_BF16 = 5,       /* f32, rounded to bf16 */
    DIRK_MATH_FAST_ACCUM = 6, /* FP8, added up wholly in the tensor cores' short accumulators */
    DIRK_MATH_GAUSSIAN = 7,   /* cf64, by three real products */
    DIRK_MATH_XOR_POPC = 8    /* b1, with xor in place of and */
} dirk_math;

typedef enum dirk_activation {
    DIRK_IDENTITY = 0,
    DIRK_RELU = 1,
    DIRK_GELU = 2,
    DIRK_GELU_TANH = 3,
    DIRK_SILU = 4,
    DIRK_SWIGLU = 5 /* silu(x[i][j]) * x[i][n / 2 + j], so D and the residual have n / 2 columns */
} dirk_activation;

typedef struct dirk_vector {
    const void *data; /* contiguous device memory; NULL leaves the vector out */
    dirk_type type;
    int64_t batch_strides[2];
} dirk_vector;

/* x = alpha * a_scale * b_scale * row_scale[i] * column_scale[j] * (A B) + beta * C + row_bias[i] + column_bias[j]
 * D = d_scale * (function(activation(x)) + residual)
 * Whatever is NULL is left out. */
typedef struct dirk_epilogue {
    const float *a_scale, *b_scale, *d_scale; /* on the device */
    dirk_vector row_scale, row_bias;          /* of m elements */
    dirk_vector column_scale, column_bias;    /* of n elements */
    dirk_activation activation;
    int saturate; /* clamps to the largest finite number of D's type, as FP8 and integer outputs always do */
    dirk_matrix residual;
    dirk_matrix_options residual_options;
    const char *function;      /* source in the kernel language that defines epilogue(x) */
    const void *function_data; /* passed to it as `data` */
} dirk_epilogue;

typedef enum dirk_scales_layout {
    DIRK_SCALES_PACKED = 0,  /* contiguous along k, and without gaps, as checkpoints have them */
    DIRK_SCALES_STRIDED = 1, /* the scale of block (i, j) is at i * strides[0] + j * strides[1] */
    DIRK_SCALES_TILED = 2    /* in Blackwell's tiles of 128 x 4 scales, which follow each other along k */
} dirk_scales_layout;

/* A scale for each block of A (m x k) or B (k x n), which multiplies its elements. The last blocks may be partial. */
typedef struct dirk_block_scales {
    dirk_address data; /* device memory; NULL, with no type, leaves the scales out */
    dirk_type type;
    dirk_scales_layout layout;
    int32_t block[2];                     /* its rows and columns, such as {1, 128} for A and {128, 128} for B */
    int64_t strides[2], batch_strides[2]; /* in scales; 0 broadcasts */
    unsigned flags;                       /* may be DIRK_POINTER_ARRAY */
} dirk_block_scales;

typedef enum dirk_axis { DIRK_AXIS_M = 0, DIRK_AXIS_N = 1, DIRK_AXIS_K = 2 } dirk_axis;

/* Describes quantised weights that dirk_pack has packed (pack.h). Like them, it is for this process only. */
typedef struct dirk_packing {
    size_t bytes;
    int64_t matrices, n, k;
    int64_t internal[4];
} dirk_packing;

/* D (m x n) = alpha * A (m x k) * B (k x n) + beta * C (m x n). The struct grows at its end, and zero in a new
 * field keeps the old meaning, so start from DIRK_GEMM_INIT. */
typedef struct dirk_gemm_args {
    size_t size;
    double alpha, beta;
    int64_t m, n, k;
    dirk_matrix a, b;
    dirk_matrix c; /* ignored when beta is 0; may be the same matrix as d */
    dirk_matrix d;
    void *workspace; /* optional device memory that the call may use until its work on the stream ends */
    size_t workspace_bytes;

    dirk_math math;
    dirk_type accumulator; /* 0 is f32, s32 or f64, as the types need; DIRK_F16 permits f16 accumulators */
    double alpha_imaginary, beta_imaginary;
    const void *device_alpha, *device_beta; /* replace alpha and beta: f32, or f64 for f64; two of them if complex */
    int64_t batches[2];         /* products at each level; 0 means 1, or none if D has a stride at that level */
    const int32_t *group_sizes; /* on the device: m, n and k of product i + j * batches[0], at most the m, n, k above */
    dirk_matrix_options a_options, b_options, c_options, d_options;
    const void *a_metadata;        /* makes A 2:4 sparse: a holds the values that dirk_sparse_compress kept */
    int64_t a_metadata_strides[2]; /* the metadata's batch strides, in bytes */
    dirk_epilogue epilogue;

    /* On the device, with an entry for each of batches[0]. Product g has the range of group_axis from group_ends[g -
     * 1], or 0, to before group_ends[g]. A matrix or vector that has this axis is one for all the products. */
    const int32_t *group_ends;
    dirk_axis group_axis;

    /* Receives the epilogue's x (m x n), unless it has no type. With activation_gradient it is read instead, and
     * x * activation'(preactivation) replaces activation(x). SwiGLU's preactivation and D then have 2 n columns. */
    int activation_gradient;
    dirk_matrix preactivation;
    dirk_matrix_options preactivation_options;

    /* On the device, with m entries. Row i of A is row a_rows[i] of the matrix `a`, which has a_stored_rows rows. */
    const int32_t *a_rows;
    int64_t a_stored_rows;

    dirk_block_scales a_scales, b_scales;

    /* Makes B packed weights. Of b, only the data is set, and its batch strides count matrices. */
    const dirk_packing *b_packing;

    float *amax;         /* on the device: receives the largest magnitude in all of D, before d_scale and rounding */
    int batch_invariant; /* a row of D has the same bits whatever m and the batch are, and wherever the row lies */
} dirk_gemm_args;

#ifdef __cplusplus
static inline dirk_gemm_args dirk_gemm_defaults() {
    dirk_gemm_args args = dirk_gemm_args();
    args.size = sizeof args;
    args.alpha = 1.0;
    return args;
}
#define DIRK_GEMM_INIT dirk_gemm_defaults()
#else
#define DIRK_GEMM_INIT \
    { .size = sizeof(dirk_gemm_args), .alpha = 1.0 }
#endif

/* Enqueues the product on the stream. It never waits, and a CUDA graph can capture it. It is refused if D or the
 * workspace overlaps another argument, except that C and the residual may be the same matrix as D. */
DIRK_API dirk_status dirk_gemm(dirk_handle *handle, const dirk_gemm_args *args, dirk_stream stream);

/* The most workspace that this product can use. It works with less, or with none. */
DIRK_API dirk_status dirk_gemm_workspace_size(dirk_handle *handle, const dirk_gemm_args *args, size_t *bytes);

/* The values first, first + step, and so on, up to and including last. */
typedef struct dirk_sizes {
    int64_t first, last; /* both 0: only the size in the arguments */
    int64_t step;        /* 0 means 1 */
} dirk_sizes;

typedef struct dirk_gemm_range {
    size_t size; /* sizeof(dirk_gemm_range) */
    dirk_sizes m, n, k;
} dirk_gemm_range;

/* Compiles and loads, in parallel, every kernel that these arguments can select on the stream with sizes in the range.
 * NULL for a matrix's data or the workspace stands for an aligned address. `kernels` receives the number of kernels.
 * `range` and `kernels` may be NULL. */
DIRK_API dirk_status dirk_gemm_prepare(dirk_handle *handle, const dirk_gemm_args *args, const dirk_gemm_range *range,
                                       dirk_stream stream, size_t *kernels);

#ifdef __cplusplus
}
#endif
#endif
