/* device.h: one interface over the NVIDIA driver and the simulator. Every call is safe from any thread, and a failure
 * leaves its reason in dirk_last_error(). */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H
#include "sim/sim.h"

typedef struct Device Device;
typedef struct DeviceModule DeviceModule;
typedef struct DeviceKernel DeviceKernel;

typedef struct {
    char name[96];
    bool is_simulator, has_tensor_cores;
    Arch arch;      /* the target of the library's kernels */
    Arch user_arch; /* that of a user's: the same, or the card's own if Dirk has not run on such hardware */
    int number;     /* of a GPU */
    int sm_count;
    int driver_version;    /* 12050 for CUDA 12.5; 0 on the simulator */
    uint32_t shared_limit; /* bytes that one block may use */
    int bandwidth;         /* of its memory, in GB/s at the nominal clock. The simulator has an H100 SXM's */
    int l2_bytes;          /* likewise */
} DeviceInfo;

enum { H100_BANDWIDTH = 3352, H200_BANDWIDTH = 4814, H100_L2_BYTES = 50 << 20 };

#define DEVICE_NAMES \
    "auto, gpu, a GPU's number, sim, sim:gtx1650, sim:t4, sim:a100, sim:rtx4090, sim:b200 or sim:rtx5090"

/* which: one of those; "auto" is a GPU if there is one. arch: NULL for the device's own. */
dirk_status device_open(const char *which, const char *arch, Device **device);

/* The same, with the options for a simulator, should it be one. The environment's DIRK_SIM_CHECKS, DIRK_SIM_SEED and
 * DIRK_SIM_SMS fill in those that are zero. */
dirk_status device_open_with(const char *which, const char *arch, const SimOptions *options, Device **device);

/* Whether which is one of the words above. */
bool device_name_is_valid(const char *which);

/* DIRK_OK if "gpu" is there and can run arch, which may be NULL. Makes no context. */
dirk_status device_probe_gpu(const char *arch);

void device_close(Device *device);
const DeviceInfo *device_info(const Device *device);

/* Zero bytes give the address 0. Copies and fills wait for the default stream, and are complete on return. */
dirk_status device_alloc(Device *device, size_t bytes, DeviceAddress *memory);
dirk_status device_free(Device *device, DeviceAddress memory);
dirk_status device_upload(Device *device, DeviceAddress to, const void *from, size_t bytes);
dirk_status device_download(Device *device, void *to, DeviceAddress from, size_t bytes);
dirk_status device_copy(Device *device, DeviceAddress to, DeviceAddress from, size_t bytes);
dirk_status device_memset(Device *device, DeviceAddress to, uint8_t byte, size_t bytes);
dirk_status device_synchronize(Device *device, dirk_stream stream);
dirk_status device_is_capturing(Device *device, dirk_stream stream, bool *is_capturing); /* into a graph */

/* Stream-ordered memory, aligned to 256 bytes. It belongs to the work that is enqueued on its stream between the two
 * calls, and nothing else gets it until that work has ended. Neither call waits for a GPU. If the stream is being
 * captured, the graph owns the memory for as long as it can be launched. */
typedef struct {
    DeviceAddress address;
    dirk_stream stream;
    void *block; /* the back end's */
} OrderedMemory;

enum { ORDERED_BYTES_KEPT = 1 << 30 }; /* of freed memory, the most that a device keeps for later allocations */

dirk_status device_alloc_ordered(Device *device, dirk_stream stream, size_t bytes, OrderedMemory *memory);
dirk_status device_free_ordered(Device *device, const OrderedMemory *memory);

/* The SMs on which a stream's kernels run. That is the whole device, unless the stream is in a green context. */
typedef struct {
    int sm_count;
    int largest_cluster; /* in blocks that each fill an SM; 1 without clusters */
} Partition;

enum { LARGEST_PORTABLE_CLUSTER = 8 };

Partition device_whole(const Device *device);
dirk_status device_partition(Device *device, dirk_stream stream, Partition *partition);

/* Lets kernels reach the host's memory, at an address that may differ from the host's, until it is unmapped. The
 * simulator keeps `written` up to date, as far as it checks: 0xFF for each byte that holds a value. */
dirk_status device_map(Device *device, void *host, uint8_t *written, size_t bytes, DeviceAddress *memory);
dirk_status device_unmap(Device *device, void *host, DeviceAddress memory);

dirk_status device_encode_map(Device *device, const TensorMapSpec *spec, void *map); /* 128 bytes, aligned to 64 */

/* The module owns its kernels. Its log holds what the JIT said, and is empty on the simulator. A name stands for
 * the text in the simulator's diagnostics. */
dirk_status device_load(Device *device, const char *ptx, DeviceModule **module);
dirk_status device_load_named(Device *device, const char *name, const char *ptx, DeviceModule **module);
const char *device_module_log(const DeviceModule *module);
void device_unload(Device *device, DeviceModule *module);

/* The text of the file that has this number in .file, for the simulator's reports to quote. */
dirk_status device_give_source(Device *device, DeviceModule *module, uint32_t number, const char *text);

/* The number of faults that the simulator has printed and gone on from. */
uint64_t device_faults_printed(Device *device);

/* Finds a kernel, and allows it all the dynamic shared memory that the device has. */
dirk_status device_kernel(Device *device, DeviceModule *module, const char *name, DeviceKernel **kernel);

/* How many of this launch's clusters (blocks, if it has none) can be resident at once. */
dirk_status device_resident_clusters(Device *device, DeviceKernel *kernel, const Launch *launch, int *count);

/* Neither allocates device memory nor waits. A fault in the kernel is reported by the next call that waits. */
dirk_status device_launch(Device *device, DeviceKernel *kernel, const Launch *launch, dirk_stream stream);

/* The rest is for measuring, and is DIRK_UNSUPPORTED on the simulator. The destroying calls accept NULL. */
typedef struct DeviceEvent DeviceEvent;
typedef struct DeviceGraph DeviceGraph;

/* Makes the device's context this thread's current one, for other CUDA libraries, until this thread closes it. */
dirk_status device_make_current(Device *device);

/* What the JIT gave each thread of a kernel. Local memory holds spills and stack. */
dirk_status device_kernel_usage(Device *device, DeviceKernel *kernel, int *registers, int *local_bytes);

dirk_status device_stream_create(Device *device, dirk_stream *stream); /* not ordered with the default stream */
void device_stream_destroy(Device *device, dirk_stream stream);

/* Copies in the stream's order, without waiting. */
dirk_status device_enqueue_copy(Device *device, DeviceAddress to, DeviceAddress from, size_t bytes, dirk_stream stream);

dirk_status device_event_record(Device *device, dirk_stream stream, DeviceEvent **event); /* makes the event */
dirk_status device_event_seconds(Device *device, DeviceEvent *from, DeviceEvent *to, double *seconds); /* waits */
dirk_status device_fence_record(Device *device, dirk_stream stream, DeviceEvent **event); /* one that keeps no time */
dirk_status device_event_is_done(Device *device, DeviceEvent *event, bool *is_done);
void device_event_destroy(Device *device, DeviceEvent *event);

/* Makes a graph of the work that enqueue puts on the stream. */
dirk_status device_graph_capture(Device *device, dirk_stream stream, dirk_status (*enqueue)(void *context),
                                 void *context, DeviceGraph **graph);
dirk_status device_graph_launch(Device *device, DeviceGraph *graph, dirk_stream stream);
void device_graph_destroy(Device *device, DeviceGraph *graph);
#endif
