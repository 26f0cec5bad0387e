/* device.h: one interface over the NVIDIA driver and the simulator. Every call is safe from any thread, and a failure
 * leaves its reason in dirk_last_error(). */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H
#include "base/gpu.h"

typedef struct Device Device;
typedef struct DeviceModule DeviceModule;
typedef struct DeviceKernel DeviceKernel;

typedef struct {
    char name[96];
    bool is_simulator;
    Arch arch; /* the target to compile for */
    int sm_count;
    uint32_t shared_limit; /* bytes that one block may use */
} DeviceInfo;

/* which: "gpu", a GPU's number, "sim", or "auto" for a GPU if there is one. arch: NULL for the device's own. */
dirk_status device_open(const char *which, const char *arch, Device **device);
void device_close(Device *device);
const DeviceInfo *device_info(const Device *device);

dirk_status device_alloc(Device *device, size_t bytes, DeviceAddress *memory);
dirk_status device_free(Device *device, DeviceAddress memory);
dirk_status device_upload(Device *device, DeviceAddress to, const void *from, size_t bytes);
dirk_status device_download(Device *device, void *to, DeviceAddress from, size_t bytes);
dirk_status device_synchronize(Device *device, dirk_stream stream);

dirk_status device_encode_map(Device *device, const TensorMapSpec *spec, void *map); /* 128 bytes, aligned to 64 */

/* The module owns its kernels. Its log holds what the JIT said, and is empty on the simulator. */
dirk_status device_load(Device *device, const char *ptx, DeviceModule **module);
const char *device_module_log(const DeviceModule *module);
void device_unload(Device *device, DeviceModule *module);

/* Finds a kernel, and allows it all the dynamic shared memory that the device has. */
dirk_status device_kernel(Device *device, DeviceModule *module, const char *name, DeviceKernel **kernel);

/* How many of this launch's clusters (blocks, if it has none) can be resident at once. */
dirk_status device_resident_clusters(Device *device, DeviceKernel *kernel, const Launch *launch, int *count);

/* Neither allocates device memory nor waits. A fault in the kernel is reported by the next call that waits. */
dirk_status device_launch(Device *device, DeviceKernel *kernel, const Launch *launch, dirk_stream stream);
#endif
