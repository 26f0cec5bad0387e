#include "runtime/hardware.h"
#include <stdio.h>

/* The driver tells it as the occupancy of a kernel whose blocks each take all of an SM's shared memory. */
static dirk_status count_clusters(void *context, uint32_t blocks, int *count) {
    Device *device = context;
    const DeviceInfo *info = device_info(device);
    const Target *target = target_of(info->arch);
    char ptx[128];
    snprintf(ptx, sizeof ptx, ".version %d.%d\n.target %s\n.address_size 64\n.visible .entry probe() { ret; }\n",
             target->ptx_version / 10, target->ptx_version % 10, target->name);
    const Launch launch = {
        .grid = {blocks, 1, 1}, .block = {32, 1, 1}, .cluster = {blocks, 1, 1}, .shared_bytes = info->shared_limit};
    DeviceModule *module;
    DeviceKernel *kernel;
    TRY(device_load(device, ptx, &module));
    dirk_status status = device_kernel(device, module, "probe", &kernel);
    if (status == DIRK_OK)
        status = device_resident_clusters(device, kernel, &launch, count);
    device_unload(device, module);
    return status;
}

Hardware hardware_of(Device *device) {
    if (!device)
        return (Hardware){0};
    const DeviceInfo *info = device_info(device);
    return (Hardware){.number = info->is_simulator ? 0 : info->number,
                      .sm_count = info->sm_count,
                      .shared_limit = info->shared_limit,
                      .l2_bytes = info->l2_bytes,
                      .device = device,
                      .count_clusters = count_clusters};
}
