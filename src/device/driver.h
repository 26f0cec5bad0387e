/* driver.h: the part of NVIDIA's driver API that Dirk uses, declared here so that building needs no CUDA toolkit. */
#ifndef DEVICE_DRIVER_H
#define DEVICE_DRIVER_H
#include "device/backend.h"

typedef int CudaResult;
typedef struct CudaContext CudaContext;

enum {
    CUDA_SUCCESS = 0,
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_INVALID_PTX = 218,
    CUDA_UNSUPPORTED_PTX_VERSION = 222,
    CUDA_INVALID_HANDLE = 400,
    CUDA_NOT_FOUND = 500,
    CUDA_NOT_READY = 600,
    CUDA_CONTEXT_IS_DESTROYED = 709
};
enum { GPU_MEMORY_KILOHERTZ = 36, GPU_MEMORY_BUS_BITS = 37, GPU_L2_BYTES = 38 };
enum { GPU_SM_COUNT = 16, GPU_BLOCK_SHARED = 8, GPU_MAJOR = 75, GPU_MINOR = 76, GPU_BLOCK_SHARED_OPT_IN = 97 };
enum {
    KERNEL_STATIC_SHARED = 1,
    KERNEL_LOCAL_BYTES = 3,
    KERNEL_REGISTERS = 4,
    KERNEL_MOST_DYNAMIC_SHARED = 8,
    KERNEL_CLUSTER_X = 11, /* then y and z */
    KERNEL_LARGE_CLUSTERS = 14
};
enum { JIT_INFO_LOG = 3, JIT_INFO_LOG_BYTES = 4, JIT_ERROR_LOG = 5, JIT_ERROR_LOG_BYTES = 6 };
enum {
    LAUNCH_COOPERATIVE = 2,
    LAUNCH_CLUSTER = 4,
    LAUNCH_DEPENDENT = 6,
    LAUNCH_PROGRAMMATIC_EVENT = 7,
    LAUNCH_COMPLETION_EVENT = 12
};
enum { CAPTURE_THREAD_LOCAL = 1, CAPTURE_RELAXED = 2 };
enum { POINTER_BUFFER_ID = 7, POOL_RELEASE_THRESHOLD = 4 };
enum { STREAM_PER_THREAD = 2 }; /* the handles up to this one name a default stream of the current context */
enum { STREAM_NON_BLOCKING = 1, EVENT_UNTIMED = 2, REGISTER_DEVICE_MAP = 2, MAP_L2_PROMOTION_128B = 2 };

typedef struct {
    int id;
    _Alignas(8) uint32_t value[16];
} CudaLaunchAttribute;

typedef struct {
    uint32_t grid[3], block[3], shared_bytes;
    dirk_stream stream;
    CudaLaunchAttribute *attributes;
    unsigned attribute_count;
} CudaLaunch;

/* CUmemPoolProps. */
typedef struct {
    int allocation_type, handle_types, location_type, gpu;
    void *security;
    unsigned char reserved[64];
} CudaPoolProperties;

/* Name, suffix of its symbol, first CUDA version that has it, parameters. */
#define DRIVER_FUNCTIONS(X)                                                                                          \
    X(cuDriverGetVersion, "", 0, (int *))                                                                            \
    X(cuInit, "", 0, (unsigned))                                                                                     \
    X(cuGetErrorName, "", 0, (CudaResult, const char **))                                                            \
    X(cuGetErrorString, "", 0, (CudaResult, const char **))                                                          \
    X(cuDeviceGetCount, "", 0, (int *))                                                                              \
    X(cuDeviceGet, "", 0, (int *, int))                                                                              \
    X(cuDeviceGetName, "", 0, (char *, int, int))                                                                    \
    X(cuDeviceGetAttribute, "", 0, (int *, int, int))                                                                \
    X(cuDevicePrimaryCtxRetain, "", 0, (CudaContext **, int))                                                        \
    X(cuDevicePrimaryCtxRelease, "_v2", 11000, (int))                                                                \
    X(cuCtxGetCurrent, "", 0, (CudaContext **))                                                                      \
    X(cuCtxPushCurrent, "_v2", 0, (CudaContext *))                                                                   \
    X(cuCtxPopCurrent, "_v2", 0, (CudaContext **))                                                                   \
    X(cuCtxGetDevice, "", 0, (int *))                                                                                \
    X(cuCtxGetId, "", 12000, (CudaContext *, unsigned long long *))                                                  \
    X(cuPointerGetAttribute, "", 0, (void *, int, DeviceAddress))                                                    \
    X(cuMemPoolCreate, "", 11020, (void **, const CudaPoolProperties *))                                             \
    X(cuMemPoolSetAttribute, "", 11020, (void *, int, void *))                                                       \
    X(cuMemPoolDestroy, "", 11020, (void *))                                                                         \
    X(cuMemAllocFromPoolAsync, "", 11020, (DeviceAddress *, size_t, void *, dirk_stream))                            \
    X(cuMemFreeAsync, "", 11020, (DeviceAddress, dirk_stream))                                                       \
    X(cuMemAlloc, "_v2", 0, (DeviceAddress *, size_t))                                                               \
    X(cuMemFree, "_v2", 0, (DeviceAddress))                                                                          \
    X(cuMemHostRegister, "_v2", 0, (void *, size_t, unsigned))                                                       \
    X(cuMemHostUnregister, "", 0, (void *))                                                                          \
    X(cuMemHostGetDevicePointer, "_v2", 0, (DeviceAddress *, void *, unsigned))                                      \
    X(cuMemcpyHtoD, "_v2", 0, (DeviceAddress, const void *, size_t))                                                 \
    X(cuMemcpyDtoH, "_v2", 0, (void *, DeviceAddress, size_t))                                                       \
    X(cuMemcpyDtoD, "_v2", 0, (DeviceAddress, DeviceAddress, size_t))                                                \
    X(cuMemcpyDtoDAsync, "_v2", 0, (DeviceAddress, DeviceAddress, size_t, dirk_stream))                              \
    X(cuMemsetD8, "_v2", 0, (DeviceAddress, unsigned char, size_t))                                                  \
    X(cuModuleLoadDataEx, "", 0, (void **, const void *, unsigned, int *, void **))                                  \
    X(cuModuleUnload, "", 0, (void *))                                                                               \
    X(cuLibraryLoadData, "", 12000, (void **, const void *, int *, void **, unsigned, int *, void **, unsigned))     \
    X(cuLibraryGetModule, "", 12000, (void **, void *))                                                              \
    X(cuLibraryUnload, "", 12000, (void *))                                                                          \
    X(cuModuleGetFunction, "", 0, (DeviceKernel **, void *, const char *))                                           \
    X(cuFuncGetAttribute, "", 0, (int *, int, DeviceKernel *))                                                       \
    X(cuFuncSetAttribute, "", 9000, (DeviceKernel *, int, int))                                                      \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", 0, (int *, DeviceKernel *, int, size_t))                      \
    X(cuOccupancyMaxActiveClusters, "", 11080, (int *, DeviceKernel *, const CudaLaunch *))                          \
    X(cuLaunchKernel, "", 0,                                                                                         \
      (DeviceKernel *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, dirk_stream, void **,   \
       void **))                                                                                                     \
    X(cuLaunchKernelEx, "", 11080, (const CudaLaunch *, DeviceKernel *, void **, void **))                           \
    X(cuTensorMapEncodeTiled, "", 12000,                                                                             \
      (void *, int, uint32_t, DeviceAddress, const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *, \
       int, int, int, int))                                                                                          \
    X(cuTensorMapEncodeIm2col, "", 12000,                                                                            \
      (void *, int, uint32_t, DeviceAddress, const uint64_t *, const uint64_t *, const int *, const int *, uint32_t, \
       uint32_t, const uint32_t *, int, int, int, int))                                                              \
    X(cuStreamCreate, "", 0, (dirk_stream *, unsigned))                                                              \
    X(cuStreamDestroy, "_v2", 0, (dirk_stream))                                                                      \
    X(cuStreamSynchronize, "", 0, (dirk_stream))                                                                     \
    X(cuStreamBeginCapture, "_v2", 10010, (dirk_stream, int))                                                        \
    X(cuStreamGetCtx, "", 9020, (dirk_stream, CudaContext **))                                                       \
    X(cuStreamGetGreenCtx, "", 12040, (dirk_stream, void **))                                                        \
    X(cuStreamGetCaptureInfo, "_v2", 11030, (dirk_stream, int *, uint64_t *, void **, void *const **, size_t *))     \
    X(cuStreamGetCaptureInfo_v3, "", 12030,                                                                          \
      (dirk_stream, int *, uint64_t *, void **, void *const **, const void **, size_t *))                            \
    X(cuGraphNodeGetDependencies, "", 10000, (void *, void **, size_t *))                                            \
    X(cuGraphNodeGetDependencies_v2, "", 12030, (void *, void **, uint64_t *, size_t *))                             \
    X(cuUserObjectCreate, "", 11030, (void **, void *, void (*)(void *), unsigned, unsigned))                        \
    X(cuUserObjectRelease, "", 11030, (void *, unsigned))                                                            \
    X(cuGraphRetainUserObject, "", 11030, (void *, void *, unsigned, unsigned))                                      \
    X(cuStreamEndCapture, "", 10010, (dirk_stream, void **))                                                         \
    X(cuThreadExchangeStreamCaptureMode, "", 10010, (int *))                                                         \
    X(cuEventCreate, "", 0, (DeviceEvent **, unsigned))                                                              \
    X(cuEventRecord, "", 0, (DeviceEvent *, dirk_stream))                                                            \
    X(cuEventQuery, "", 0, (DeviceEvent *))                                                                          \
    X(cuEventSynchronize, "", 0, (DeviceEvent *))                                                                    \
    X(cuEventElapsedTime, "", 0, (float *, DeviceEvent *, DeviceEvent *))                                            \
    X(cuEventDestroy, "_v2", 0, (DeviceEvent *))                                                                     \
    X(cuGraphInstantiateWithFlags, "", 11040, (DeviceGraph **, void *, unsigned long long))                          \
    X(cuGraphDestroy, "", 10000, (void *))                                                                           \
    X(cuGraphLaunch, "", 10000, (DeviceGraph *, dirk_stream))                                                        \
    X(cuGraphExecDestroy, "", 10000, (DeviceGraph *))

/* Every driver from this CUDA version on is accepted. Functions newer than the one in use are NULL. */
enum { OLDEST_CUDA = 11040 };

#define AS_FIELD(name, suffix, since, parameters) CudaResult(*name) parameters;
extern struct Driver {
    int version; /* 12040 for CUDA 12.4 */
    DRIVER_FUNCTIONS(AS_FIELD)
} driver;
#undef AS_FIELD

/* Fills in driver, once, unless a test has. DIRK_NO_DEVICE says why there is none. */
dirk_status driver_load(void);

/* The error for a result: "cannot ACTION: the driver's words". */
dirk_status driver_failure(CudaResult result, const char *action, ...) PRINTF_LIKE(2, 3);
#define DRIVER_STATUS(result, ...) ((result) == CUDA_SUCCESS ? DIRK_OK : driver_failure(result, __VA_ARGS__))

/* DIRK_UNSUPPORTED, naming the driver release that a CUDA version came with. */
dirk_status driver_too_old(const char *feature, int cuda_version);
int cuda_version_for_ptx(int major, int minor); /* 0 if unknown */

#endif
