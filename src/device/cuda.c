/* cuda.c: a device that is a GPU, reached through the NVIDIA driver. */
#include "device/cuda.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void cuda_close(Device *device) {
    graph_memory_close(device);
    cuda_close_pool(device);
    device_unload(device, device->probe ? device->probe->module : NULL);
    free(device->probe);
    context_close(device);
}

static dirk_status cuda_alloc(Device *device, size_t bytes, DeviceAddress *memory) {
    RETURN_DRIVER_CALL(device, VISIT_SET_UP, driver.cuMemAlloc(memory, bytes), "allocate %zu bytes on the GPU", bytes);
}

static dirk_status cuda_free(Device *device, DeviceAddress memory) {
    RETURN_DRIVER_CALL(device, VISIT_SET_UP, driver.cuMemFree(memory), "free GPU memory");
}

/* The driver returns before such work is done, and a non-blocking stream would not wait for it. */
static CudaResult complete(CudaResult started) {
    return started == CUDA_SUCCESS ? driver.cuStreamSynchronize(NULL) : started;
}

static dirk_status cuda_upload(Device *device, DeviceAddress to, const void *from, size_t bytes) {
    RETURN_DRIVER_CALL(device, VISIT_WORK, complete(driver.cuMemcpyHtoD(to, from, bytes)), "copy %zu bytes to the GPU",
                       bytes);
}

static dirk_status cuda_download(Device *device, void *to, DeviceAddress from, size_t bytes) {
    RETURN_DRIVER_CALL(device, VISIT_WORK, driver.cuMemcpyDtoH(to, from, bytes), "copy %zu bytes from the GPU", bytes);
}

static dirk_status cuda_copy(Device *device, DeviceAddress to, DeviceAddress from, size_t bytes) {
    RETURN_DRIVER_CALL(device, VISIT_WORK, complete(driver.cuMemcpyDtoD(to, from, bytes)), "copy %zu bytes on the GPU",
                       bytes);
}

static dirk_status cuda_fill(Device *device, DeviceAddress to, uint8_t byte, size_t bytes) {
    RETURN_DRIVER_CALL(device, VISIT_WORK, complete(driver.cuMemsetD8(to, byte, bytes)), "fill %zu bytes on the GPU",
                       bytes);
}

static dirk_status cuda_synchronize(Device *device, dirk_stream stream) {
    RETURN_DRIVER_CALL(device, VISIT_WORK, driver.cuStreamSynchronize(stream), "wait for the stream");
}

static CudaResult ask_if_capturing(dirk_stream stream, bool *is_capturing) {
    Capture capture;
    CudaResult result = read_capture(stream, &capture);
    *is_capturing = capture.status != 0;
    return result;
}

static dirk_status cuda_is_capturing(Device *device, dirk_stream stream, bool *is_capturing) {
    RETURN_DRIVER_CALL(device, VISIT_HOST, ask_if_capturing(stream, is_capturing),
                       "ask if the stream is being captured");
}

/* Under WSL, among others, the device's pointer is not the host's. */
static CudaResult register_memory(void *host, size_t bytes, DeviceAddress *memory) {
    CudaResult result = driver.cuMemHostRegister(host, bytes, REGISTER_DEVICE_MAP);
    if (result == CUDA_SUCCESS && (result = driver.cuMemHostGetDevicePointer(memory, host, 0)) != CUDA_SUCCESS)
        driver.cuMemHostUnregister(host);
    return result;
}

static dirk_status cuda_map(Device *device, void *host, uint8_t *written, size_t bytes, DeviceAddress *memory) {
    (void)written;
    RETURN_DRIVER_CALL(device, VISIT_SET_UP, register_memory(host, bytes, memory), "register %zu bytes", bytes);
}

static dirk_status cuda_unmap(Device *device, void *host, DeviceAddress memory) {
    (void)memory;
    RETURN_DRIVER_CALL(device, VISIT_SET_UP, driver.cuMemHostUnregister(host), "unregister memory");
}

static bool spans_under(const TensorMapSpec *spec, uint64_t limit) {
    Wide span = (Wide)spec->extents[0] * map_type_bytes(spec->type);
    for (uint32_t i = 1; i < spec->rank; i++)
        span += (Wide)(spec->extents[i] - 1) * spec->strides[i];
    return span < limit;
}

static CudaResult encode_map(const TensorMapSpec *spec, void *map) {
    uint32_t steps[MAP_MAX_RANK] = {1, 1, 1, 1, 1};
    int lower[MAP_MAX_RANK - 2] = {0}, upper[MAP_MAX_RANK - 2] = {0}; /* fastest first, whatever cuda.h says */
    for (uint32_t i = 0; spec->is_im2col && i < spec->rank - 2; i++) {
        lower[i] = (int)spec->walks[i].lower, upper[i] = (int)spec->walks[i].upper;
        steps[i + 1] = (uint32_t)spec->walks[i].step;
    }
    int swizzle = spec->swizzle_bytes == 128 ? 3 : (int)spec->swizzle_bytes / 32;
    if (spec->swizzle_atom_bytes)
        swizzle = spec->swizzle_atom_bytes == 32 ? 4 : 6; /* CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B and _64B */
    CudaResult result =
        spec->is_im2col
            ? driver.cuTensorMapEncodeIm2col(map, spec->type, spec->rank, spec->base, spec->extents, spec->strides + 1,
                                             lower, upper, spec->box[0], spec->box[1], steps, 0, swizzle,
                                             MAP_L2_PROMOTION_128B, spec->fills_nan)
            : driver.cuTensorMapEncodeTiled(map, spec->type, spec->rank, spec->base, spec->extents, spec->strides + 1,
                                            spec->box, steps, 0, swizzle, MAP_L2_PROMOTION_128B, spec->fills_nan);
    /* Up to CUDA 13.1 the driver sets bit 21 of the second word for tensors too small for it; CUTLASS clears it too. */
    if (driver.version <= 13010 && spans_under(spec, 128 << 10))
        ((uint8_t *)map)[8 + 21 / 8] &= (uint8_t) ~(1 << 21 % 8);
    return result;
}

static dirk_status cuda_encode_map(Device *device, const TensorMapSpec *spec, void *map) {
    if (spec->is_im2col ? !driver.cuTensorMapEncodeIm2col : !driver.cuTensorMapEncodeTiled)
        return driver_too_old("a tensor map", 12000);
    if (encode_map(spec, map) == CUDA_SUCCESS) /* any context will do, and the thread usually has one */
        return DIRK_OK;
    RETURN_DRIVER_CALL(device, VISIT_HOST, encode_map(spec, map), "encode a tensor map");
}

static dirk_status load_failure(CudaResult result, const char *ptx, const char *log) {
    const char *directive = strstr(ptx, ".version");
    char *end = NULL;
    long major = directive ? strtol(directive + strlen(".version"), &end, 10) : 0;
    if (major > 0 && major < 100 && *end == '.' && isdigit((unsigned char)end[1])) {
        int minor = end[1] - '0', needed = cuda_version_for_ptx((int)major, minor);
        char feature[32];
        snprintf(feature, sizeof feature, "PTX %ld.%d", major, minor);
        if (result == CUDA_UNSUPPORTED_PTX_VERSION || (result == CUDA_INVALID_PTX && needed > driver.version))
            return driver_too_old(feature, needed);
    }
    dirk_status status = driver_failure(result, "load PTX");
    return *log ? error_set(status, "%s\n%s", dirk_last_error(), log) : status;
}

static void ask_for_logs(DeviceModule *module) {
    void *room = (void *)(uintptr_t)(MODULE_LOG_BYTES - 1);
    const int options[] = {JIT_INFO_LOG, JIT_INFO_LOG_BYTES, JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES};
    void *const values[] = {module->log, room, module->errors, room};
    memcpy(module->options, options, sizeof options);
    memcpy((void *)module->values, (const void *)values, sizeof values);
    *module->log = *module->errors = '\0';
}

/* A library is compiled without the context's lock. A plain module holds it, which stops other threads' compiles and
 * launches, so that is for drivers without libraries, and for learning what is wrong with PTX that fails. */
static CudaResult compile(const char *ptx, DeviceModule *module) {
    void *library;
    ask_for_logs(module);
    if (driver.cuLibraryLoadData &&
        driver.cuLibraryLoadData(&library, ptx, module->options, module->values, COUNT_OF(module->options), NULL, NULL,
                                 0) == CUDA_SUCCESS) {
        if (driver.cuLibraryGetModule(&module->handle, library) == CUDA_SUCCESS) {
            module->library = library;
            return CUDA_SUCCESS;
        }
        driver.cuLibraryUnload(library);
    }
    ask_for_logs(module);
    return driver.cuModuleLoadDataEx(&module->handle, ptx, COUNT_OF(module->options), module->options, module->values);
}

static dirk_status cuda_load(Device *device, const char *ptx, DeviceModule *module) {
    Visit visit;
    TRY(context_enter(device, VISIT_SET_UP, &visit));
    CudaResult result = context_leave(&visit, compile(ptx, module));
    const char *errors = module->errors;
    if (result != CUDA_SUCCESS)
        return load_failure(result, ptx, errors);
    size_t used = strlen(module->log);
    if (used && *errors && used + 1 < sizeof module->log)
        module->log[used++] = '\n';
    size_t length = MIN(strlen(errors), sizeof module->log - 1 - used);
    memcpy(module->log + used, errors, length);
    module->log[used + length] = '\0';
    return DIRK_OK;
}

static void cuda_unload(Device *device, DeviceModule *module) {
    Visit visit;
    if (context_enter(device, VISIT_SET_UP, &visit) == DIRK_OK)
        context_leave(&visit, module->library ? driver.cuLibraryUnload(module->library)
                                              : driver.cuModuleUnload(module->handle));
    else if (module->library) /* which outlives its context, as a plain module does not */
        driver.cuLibraryUnload(module->library);
}

static CudaResult find_kernel(const Device *device, DeviceModule *module, const char *name, DeviceKernel **kernel) {
    int fixed = 0;
    CudaResult result = driver.cuModuleGetFunction(kernel, module->handle, name);
    if (result == CUDA_SUCCESS)
        result = driver.cuFuncGetAttribute(&fixed, KERNEL_STATIC_SHARED, *kernel);
    if (result == CUDA_SUCCESS)
        result = driver.cuFuncSetAttribute(*kernel, KERNEL_MOST_DYNAMIC_SHARED, (int)device->info.shared_limit - fixed);
    if (result == CUDA_SUCCESS && arch_has(device->info.arch, HAS_CLUSTERS))
        result = driver.cuFuncSetAttribute(*kernel, KERNEL_LARGE_CLUSTERS, 1);
    return result;
}

static dirk_status cuda_kernel(Device *device, DeviceModule *module, const char *name, DeviceKernel **kernel) {
    RETURN_DRIVER_CALL(device, VISIT_SET_UP, find_kernel(device, module, name, kernel), "prepare the kernel '%s'",
                       name);
}

static void add_attribute(CudaLaunch *launch, int id, const uint32_t *values, size_t count) {
    CudaLaunchAttribute *attribute = &launch->attributes[launch->attribute_count++];
    *attribute = (CudaLaunchAttribute){.id = id};
    for (size_t i = 0; i < count; i++)
        attribute->value[i] = MAX(values[i], 1);
}

/* The value is the event, its flags and, for a programmatic event, whether it triggers at a block's start. */
static void add_event(CudaLaunch *launch, int id, uint64_t event, bool triggers_at_start) {
    if (!event)
        return;
    CudaLaunchAttribute *attribute = &launch->attributes[launch->attribute_count++];
    *attribute = (CudaLaunchAttribute){.id = id, .value[3] = triggers_at_start};
    memcpy(attribute->value, &event, sizeof event);
}

static CudaLaunch shape_of(const Launch *launch, CudaLaunchAttribute *attributes) {
    CudaLaunch shape = {.shared_bytes = launch->shared_bytes, .attributes = attributes};
    memcpy(shape.grid, launch->grid, sizeof shape.grid);
    memcpy(shape.block, launch->block, sizeof shape.block);
    return shape;
}

static CudaResult count_resident(const Device *device, DeviceKernel *kernel, const Launch *launch, int *count) {
    CudaLaunchAttribute attributes[2];
    CudaLaunch shape = shape_of(launch, attributes);
    bool has_clusters = arch_has(device->info.arch, HAS_CLUSTERS) && driver.cuOccupancyMaxActiveClusters;
    for (int i = 0; i < 3; i++) {
        int extent = (int)launch->cluster[i];
        if (has_clusters && !launch->cluster[0])
            driver.cuFuncGetAttribute(&extent, KERNEL_CLUSTER_X + i, kernel);
        shape.grid[i] = (uint32_t)MAX(extent, 1); /* the answer is the same for any whole number of clusters */
    }
    if (has_clusters && shape.grid[0] * shape.grid[1] * shape.grid[2] > 1) {
        add_attribute(&shape, LAUNCH_CLUSTER, shape.grid, 3);
        return driver.cuOccupancyMaxActiveClusters(count, kernel, &shape);
    }
    int threads = (int)(shape.block[0] * shape.block[1] * shape.block[2]), each = 0;
    CudaResult result = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shape.shared_bytes);
    *count = each * device->info.sm_count;
    return result;
}

static dirk_status cuda_resident_clusters(Device *device, DeviceKernel *kernel, const Launch *launch, int *count) {
    RETURN_DRIVER_CALL(device, VISIT_SET_UP, count_resident(device, kernel, launch, count),
                       "find a kernel's occupancy");
}

static CudaResult start_kernel(DeviceKernel *kernel, const CudaLaunch *shape, void **arguments) {
    if (driver.cuLaunchKernelEx)
        return driver.cuLaunchKernelEx(shape, kernel, arguments, NULL);
    return driver.cuLaunchKernel(kernel, shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0],
                                 shape->block[1], shape->block[2], shape->shared_bytes, shape->stream, arguments, NULL);
}

static dirk_status cuda_launch(Device *device, DeviceKernel *kernel, const Launch *launch, dirk_stream stream) {
    CudaLaunchAttribute attributes[5];
    CudaLaunch shape = shape_of(launch, attributes);
    shape.stream = stream;
    const Target *target = target_of(device->info.arch);
    if (launch->cluster[0] && target_has(target, HAS_CLUSTERS))
        add_attribute(&shape, LAUNCH_CLUSTER, launch->cluster, 3);
    else if (launch->cluster[0] > 1 || launch->cluster[1] > 1 || launch->cluster[2] > 1)
        return error_set(DIRK_UNSUPPORTED, "clusters need %s, and the target is %s",
                         first_target_with(HAS_CLUSTERS)->name, target->name);
    if (launch->dependent && target_has(target, HAS_DEPENDENT_LAUNCH))
        add_attribute(&shape, LAUNCH_DEPENDENT, &(uint32_t){1}, 1);
    if (launch->cooperative)
        add_attribute(&shape, LAUNCH_COOPERATIVE, &(uint32_t){1}, 1);
    add_event(&shape, LAUNCH_COMPLETION_EVENT, launch->start_event, false);
    add_event(&shape, LAUNCH_PROGRAMMATIC_EVENT, launch->trigger_event, launch->triggers_at_start);
    if (shape.attribute_count && !driver.cuLaunchKernelEx)
        return error_set(DIRK_UNSUPPORTED, "a cooperative launch, or one with an event, needs driver 520 or later");
    RETURN_DRIVER_CALL(device, VISIT_WORK, start_kernel(kernel, &shape, launch->arguments),
                       "launch (%u,%u,%u) blocks of (%u,%u,%u) threads with %u bytes of dynamic shared memory",
                       shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0], shape.block[1], shape.block[2],
                       shape.shared_bytes);
}

static int gpu_attribute(const Device *device, int attribute) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, attribute, device->gpu);
    return value;
}

dirk_status cuda_describe(Device *device, int number, const Arch *arch) {
    TRY(driver_load());
    TRY(context_choose_gpu(device, number));
    DeviceInfo *info = &device->info;
    driver.cuDeviceGetName(info->name, sizeof info->name - 1, device->gpu);
    info->driver_version = driver.version;
    info->number = device->gpu;
    info->sm_count = gpu_attribute(device, GPU_SM_COUNT);
    /* Memory transfers on both edges of its clock. A GPU that shares the host's may report none. */
    int64_t kilobits = 2ll * gpu_attribute(device, GPU_MEMORY_KILOHERTZ) * gpu_attribute(device, GPU_MEMORY_BUS_BITS);
    int bandwidth = (int)(kilobits / 8000000);
    info->bandwidth = bandwidth ? bandwidth : H100_BANDWIDTH;
    info->l2_bytes = gpu_attribute(device, GPU_L2_BYTES);
    int capability = gpu_attribute(device, GPU_MAJOR) * 10 + gpu_attribute(device, GPU_MINOR);
    info->has_tensor_cores = card_has_tensor_cores(info->name, capability);
    int plain = gpu_attribute(device, GPU_BLOCK_SHARED), opted = gpu_attribute(device, GPU_BLOCK_SHARED_OPT_IN);
    info->shared_limit = (uint32_t)MAX(plain, opted);
    return card_choose_arch(info, capability, arch);
}

dirk_status cuda_open(Device *device, int number, const Arch *arch) {
    static const Backend backend = {
        .close = cuda_close,
        .alloc = cuda_alloc,
        .free = cuda_free,
        .upload = cuda_upload,
        .download = cuda_download,
        .copy = cuda_copy,
        .fill = cuda_fill,
        .synchronize = cuda_synchronize,
        .is_capturing = cuda_is_capturing,
        .alloc_ordered = cuda_alloc_ordered,
        .free_ordered = cuda_free_ordered,
        .partition = cuda_partition,
        .map = cuda_map,
        .unmap = cuda_unmap,
        .encode_map = cuda_encode_map,
        .load = cuda_load,
        .unload = cuda_unload,
        .kernel = cuda_kernel,
        .resident_clusters = cuda_resident_clusters,
        .launch = cuda_launch,
    };
    device->backend = &backend;
    TRY(cuda_describe(device, number, arch));
    return context_open(device);
}
