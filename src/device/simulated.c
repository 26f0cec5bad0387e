/* simulated.c: a device that is the simulator. */
#include "device/backend.h"
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void simulated_close(Device *device) {
    simulated_drop_idle_blocks(device);
    sim_destroy(device->sim);
}

static dirk_status simulated_alloc(Device *device, size_t bytes, DeviceAddress *memory) {
    return sim_alloc(device->sim, bytes, memory);
}

static dirk_status simulated_free(Device *device, DeviceAddress memory) { return sim_free(device->sim, memory); }

static dirk_status simulated_upload(Device *device, DeviceAddress to, const void *from, size_t bytes) {
    return sim_upload(device->sim, to, from, bytes);
}

static dirk_status simulated_download(Device *device, void *to, DeviceAddress from, size_t bytes) {
    return sim_download(device->sim, to, from, bytes);
}

static dirk_status simulated_copy(Device *device, DeviceAddress to, DeviceAddress from, size_t bytes) {
    void *staged = malloc(bytes);
    if (!staged)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory for a copy of %zu bytes", bytes);
    dirk_status status = sim_download(device->sim, staged, from, bytes);
    if (status == DIRK_OK)
        status = sim_upload(device->sim, to, staged, bytes);
    free(staged);
    return status;
}

static dirk_status simulated_fill(Device *device, DeviceAddress to, uint8_t byte, size_t bytes) {
    return sim_memset(device->sim, to, byte, bytes);
}

static dirk_status simulated_synchronize(Device *device, dirk_stream stream) {
    (void)stream; /* the streams run side by side, so that races between them show */
    return sim_synchronize(device->sim);
}

static dirk_status simulated_map(Device *device, void *host, uint8_t *written, size_t bytes, DeviceAddress *memory) {
    return sim_map(device->sim, host, written, bytes, memory);
}

static dirk_status simulated_unmap(Device *device, void *host, DeviceAddress memory) {
    (void)host;
    return sim_free(device->sim, memory);
}

static dirk_status simulated_encode_map(Device *device, const TensorMapSpec *spec, void *map) {
    (void)device;
    return sim_encode_map(spec, map);
}

static dirk_status simulated_load(Device *device, const char *ptx, DeviceModule *module) {
    return sim_load(device->sim, module->name, ptx, strlen(ptx), (SimModule **)&module->handle);
}

static void simulated_unload(Device *device, DeviceModule *module) { sim_unload(device->sim, module->handle); }

static dirk_status simulated_kernel(Device *device, DeviceModule *module, const char *name, DeviceKernel **kernel) {
    (void)device;
    return sim_kernel(module->handle, name, (SimKernel **)kernel);
}

static dirk_status simulated_resident_clusters(Device *device, DeviceKernel *kernel, const Launch *launch, int *count) {
    return sim_resident_clusters(device->sim, (SimKernel *)kernel, launch, count);
}

/* The error has the name that the driver gives it, which programs test for. */
/* A launch's events are the driver's, and there is none: whoever has the simulator waits for all its work. */
static dirk_status simulated_launch(Device *device, DeviceKernel *kernel, const Launch *launch, dirk_stream stream) {
    if (launch->cooperative)
        TRY(sim_check_cooperative(device->sim, (SimKernel *)kernel, launch, DIRK_DRIVER_ERROR));
    return sim_launch(device->sim, (SimKernel *)kernel, launch, stream);
}

/* Leaves *value alone if the variable is unset or empty. */
static dirk_status read_number(const char *variable, uint64_t least, uint64_t most, uint64_t *value) {
    const char *text = getenv(variable);
    if (!text || !*text)
        return DIRK_OK;
    errno = 0;
    *value = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || errno || *value < least || *value > most)
        return error_set(DIRK_INVALID_ARGUMENT, "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                         variable, least, most, text);
    return DIRK_OK;
}

static void read_text(const char *variable, const char **value) {
    const char *text = getenv(variable);
    *value = *value || !text || !*text ? *value : text;
}

static void print_fault(void *context, const char *kind, const char *text) {
    (void)context, (void)kind;
    fflush(stdout);
    fputs(text, stderr);
}

static dirk_status read_reporting(SimOptions *options) {
    const char *faults = NULL;
    uint64_t counts = 0;
    read_text("DIRK_SIM_FAULTS", &faults);
    read_text("DIRK_SIM_SUPPRESSIONS", &options->suppressions);
    read_text("DIRK_SIM_KERNELS", &options->kernels);
    read_text("DIRK_SIM_LOG", &options->log);
    TRY(read_number("DIRK_SIM_COUNTS", 0, 1, &counts));
    options->counts |= counts;
    if (options->counts && !options->log)
        return REJECT("DIRK_SIM_COUNTS needs DIRK_SIM_LOG, the file that the counts go to");
    if (faults && !strcmp(faults, "print"))
        options->report = options->report ? options->report : print_fault;
    else if (faults && strcmp(faults, "raise") != 0)
        return REJECT("DIRK_SIM_FAULTS must be raise or print, not '%s'", faults);
    return DIRK_OK;
}

static dirk_status read_environment(SimOptions *options) {
    uint64_t seed = 0, sm_count = 0, step_limit = 0, threads = 0;
    TRY(read_number("DIRK_SIM_SEED", 0, UINT64_MAX, &seed));
    TRY(read_number("DIRK_SIM_SMS", 1, SIM_MOST_SMS, &sm_count));
    TRY(read_number("DIRK_SIM_STEPS", 1, UINT64_MAX, &step_limit));
    TRY(read_number("DIRK_SIM_THREADS", 1, SIM_MOST_SMS, &threads));
    options->threads = options->threads ? options->threads : (unsigned)threads;
    options->step_limit = options->step_limit ? options->step_limit : step_limit;
    options->seed = options->seed ? options->seed : seed;
    options->sm_count = options->sm_count ? options->sm_count : (int)sm_count;
    const char *checks = getenv("DIRK_SIM_CHECKS");
    if (checks && !strcmp(checks, "bounds"))
        options->checks = SIM_CHECK_BOUNDS;
    else if (checks && *checks && strcmp(checks, "all") != 0)
        return error_set(DIRK_INVALID_ARGUMENT, "DIRK_SIM_CHECKS must be all or bounds, not '%s'", checks);
    return DIRK_OK;
}

/* Fills in the options that are zero. */
static dirk_status take_limits(const Card *card, const Arch *arch, SimOptions *options) {
    DeviceInfo info = {.shared_limit = card->limits.block_shared};
    snprintf(info.name, sizeof info.name, "%s", card->name);
    TRY(card_choose_arch(&info, card->capability,
                         arch ? arch : &target_of((Arch){card->capability, ARCH_SPECIFIC})->arch));
    options->arch = info.arch;
    options->sm_count = options->sm_count ? options->sm_count : card->limits.sm_count;
    options->shared_limit = options->shared_limit ? options->shared_limit : info.shared_limit;
    options->sm_shared = options->sm_shared ? options->sm_shared : card->limits.sm_shared;
    options->sm_threads = options->sm_threads ? options->sm_threads : card->limits.sm_threads;
    return DIRK_OK;
}

dirk_status simulated_open(Device *device, const Card *card, const SimOptions *options, const Arch *arch) {
    static const Backend backend = {
        .close = simulated_close,
        .alloc = simulated_alloc,
        .free = simulated_free,
        .upload = simulated_upload,
        .download = simulated_download,
        .copy = simulated_copy,
        .fill = simulated_fill,
        .synchronize = simulated_synchronize,
        .alloc_ordered = simulated_alloc_ordered,
        .free_ordered = simulated_free_ordered,
        .map = simulated_map,
        .unmap = simulated_unmap,
        .encode_map = simulated_encode_map,
        .load = simulated_load,
        .unload = simulated_unload,
        .kernel = simulated_kernel,
        .resident_clusters = simulated_resident_clusters,
        .launch = simulated_launch,
    };
    SimOptions asked = *options;
    asked.arch = arch ? *arch : asked.arch;
    TRY(read_environment(&asked));
    TRY(read_reporting(&asked));
    if (card->capability)
        TRY(take_limits(card, asked.arch.sm ? &asked.arch : NULL, &asked));
    TRY(sim_create(&asked, &device->sim));
    const SimOptions *settled = sim_options(device->sim);
    device->backend = &backend;
    device->info = (DeviceInfo){.is_simulator = true,
                                .arch = settled->arch,
                                .user_arch = settled->arch,
                                .has_tensor_cores = card_has_tensor_cores(card->name, settled->arch.sm),
                                .sm_count = settled->sm_count,
                                .bandwidth = H100_BANDWIDTH,
                                .l2_bytes = H100_L2_BYTES,
                                .shared_limit = settled->shared_limit};
    snprintf(device->info.name, sizeof device->info.name, "%s", card->name);
    return DIRK_OK;
}
