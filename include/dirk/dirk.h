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

/* Why this thread's latest failed call failed. Borrowed until the thread's next call. */
DIRK_API const char *dirk_last_error(void);
DIRK_API const char *dirk_version(void);

/* A device and the kernels compiled for it. Any number of threads may share one. */
typedef struct dirk_handle dirk_handle;

/* A CUstream or cudaStream_t. NULL is the default stream. */
typedef void *dirk_stream;

typedef struct dirk_options {
    size_t size;        /* sizeof(dirk_options) */
    const char *device; /* "gpu", a GPU's number, "sim" or "auto"; NULL reads DIRK_DEVICE, and then means "gpu" */
    const char *arch;   /* a target such as "sm_90a"; NULL is the device's own */
} dirk_options;

/* options may be NULL. "gpu" works in the calling thread's CUDA context, or else in GPU 0's primary context. */
DIRK_API dirk_status dirk_create(const dirk_options *options, dirk_handle **handle);
DIRK_API dirk_status dirk_destroy(dirk_handle *handle);

/* Device memory, for programs without a CUDA runtime and for the simulator. Copies wait for the default stream. */
DIRK_API dirk_status dirk_malloc(dirk_handle *handle, size_t bytes, void **memory);
DIRK_API dirk_status dirk_free(dirk_handle *handle, void *memory);
DIRK_API dirk_status dirk_upload(dirk_handle *handle, void *to_device, const void *from_host, size_t bytes);
DIRK_API dirk_status dirk_download(dirk_handle *handle, void *to_host, const void *from_device, size_t bytes);
DIRK_API dirk_status dirk_synchronize(dirk_handle *handle, dirk_stream stream);

typedef enum dirk_type { DIRK_F16 = 1, DIRK_BF16 = 2, DIRK_F32 = 3, DIRK_F64 = 4 } dirk_type;
typedef enum dirk_layout { DIRK_ROW_MAJOR = 0, DIRK_COLUMN_MAJOR = 1 } dirk_layout;

typedef struct dirk_matrix {
    void *data; /* device memory, aligned to one element */
    dirk_type type;
    dirk_layout layout;
    int64_t ld; /* elements from one row (column, if column-major) to the next; 0 means packed */
} dirk_matrix;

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
} dirk_gemm_args;

#ifdef __cplusplus
#define DIRK_GEMM_INIT \
    { sizeof(dirk_gemm_args), 1.0, 0.0, 0, 0, 0, {}, {}, {}, {}, NULL, 0 }
#else
#define DIRK_GEMM_INIT \
    { .size = sizeof(dirk_gemm_args), .alpha = 1.0 }
#endif

/* Enqueues the product on the stream. Neither allocates device memory nor waits, so a CUDA graph can capture it. */
DIRK_API dirk_status dirk_gemm(dirk_handle *handle, const dirk_gemm_args *args, dirk_stream stream);

/* The most workspace that this product can use. It works with less, or with none. */
DIRK_API dirk_status dirk_gemm_workspace_size(dirk_handle *handle, const dirk_gemm_args *args, size_t *bytes);

#ifdef __cplusplus
}
#endif
#endif
