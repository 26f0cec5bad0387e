/* probes.c: runs each probe on the device and on the simulator, and compares the memory that they leave. The simulator
 * also says which probes a target has, since it refuses what ptxas refuses. */
#include "base/parallel.h"
#include "cli/verify/verify.h"
#include "device/driver.h"
#include <inttypes.h>
#include <stdalign.h>
#include <string.h>

typedef struct {
    Probe probe;
    const char *ptx;
    uint8_t *expected;
    DeviceModule *module; /* on the device */
    Result result;        /* if it is settled before the device runs it */
} Prepared;

struct ProbeBatch {
    Device *device;
    Prepared *items;
};

Checks list_probes(Unit *unit, uint64_t seed) {
    Checks checks = {0};
    for (int is_scalar = 0; is_scalar < 2; is_scalar++) {
        const Words entries = table_entries(unit, is_scalar ? "scalars.txt" : "programs.txt");
        Words texts = {0};
        for (uint32_t i = 0; i < entries.count; i++)
            if (strncmp(entries.items[i], "define ", strlen("define ")) != 0)
                expand_choices(unit, entries.items[i], &texts);
        for (uint32_t i = 0; i < texts.count; i++)
            PUSH(unit, checks, (Check){.text = texts.items[i], .is_scalar = is_scalar});
    }
    for (uint32_t i = checks.count; i > 1; i--) { /* so that a short run has some of each kind */
        Check *other = &checks.items[random_word(seed, i) % i], last = checks.items[i - 1];
        checks.items[i - 1] = *other;
        *other = last;
    }
    return checks;
}

/* The newest that the driver reads, up to the newest that a probe needs. */
static int ptx_version_for(const DeviceInfo *device) {
    enum { NEWEST = 88 };
    int version = NEWEST, oldest = target_of(device->user_arch)->ptx_version;
    while (!device->is_simulator && version > oldest) {
        int cuda = cuda_version_for_ptx(version / 10, version % 10);
        if (cuda && cuda <= device->driver_version)
            break;
        version--;
    }
    return version;
}

static dirk_status launch(Device *device, DeviceModule *module, const Probe *probe, DeviceAddress memory) {
    alignas(TENSOR_MAP_ALIGNMENT) uint8_t map[TENSOR_MAP_BYTES] = {0};
    TensorMapSpec spec = probe->map;
    spec.base = memory;
    if (spec.rank)
        TRY(device_encode_map(device, &spec, map));
    DeviceKernel *kernel;
    TRY(device_kernel(device, module, "probe", &kernel));
    Launch shape = {.grid = {probe->blocks, 1, 1},
                    .block = {probe->threads, 1, 1},
                    .shared_bytes = probe->shared_bytes,
                    .arguments = (void *[]){&memory, map}};
    if (probe->blocks > 1)
        memcpy(shape.cluster, shape.grid, sizeof shape.grid);
    TRY(device_upload(device, memory, probe->memory, probe->bytes));
    TRY(device_launch(device, kernel, &shape, NULL));
    return device_synchronize(device, NULL);
}

static dirk_status run_on(Device *device, DeviceModule *module, const Probe *probe, uint8_t *after) {
    DeviceAddress memory;
    TRY(device_alloc(device, probe->bytes, &memory));
    dirk_status status = launch(device, module, probe, memory);
    if (status == DIRK_OK)
        status = device_download(device, after, memory, probe->bytes);
    return status == DIRK_OK ? device_free(device, memory) : status;
}

static dirk_status simulate(Device *simulator, Prepared *item, bool *is_known) {
    DeviceModule *module;
    DeviceKernel *kernel;
    TRY(device_load(simulator, item->ptx, &module));
    *is_known = device_kernel(simulator, module, "probe", &kernel) == DIRK_OK;
    dirk_status status = run_on(simulator, module, &item->probe, item->expected);
    device_unload(simulator, module);
    return status;
}

static void prepare(void *context, size_t index) {
    const ProbeBatch *batch = context;
    Prepared *item = &batch->items[index];
    const Target *target = target_of(device_info(batch->device)->user_arch);
    Device *simulator = NULL;
    bool is_known = false;
    dirk_status status = device_open_with("sim", target->name, &(SimOptions){.threads = 1}, &simulator);
    if (status == DIRK_OK)
        status = simulate(simulator, item, &is_known);
    if (status != DIRK_OK && !is_known && strstr(dirk_last_error(), "[unsupported]"))
        item->result = result_with(RESULT_SKIPPED, "%s lacks it", target->name);
    else if (status != DIRK_OK)
        item->result = result_with(RESULT_FAILED, "on the simulator: %s", dirk_last_error());
    else if (device_load(batch->device, item->ptx, &item->module) != DIRK_OK)
        item->result = result_with(RESULT_SKIPPED, "the driver refuses it: %s", dirk_last_error());
    if (simulator)
        device_close(simulator);
}

ProbeBatch *prepare_probes(Unit *unit, Device *device, const Check *checks, size_t count) {
    const DeviceInfo *info = device_info(device);
    int version = ptx_version_for(info);
    ProbeBatch *batch = NEW(unit, ProbeBatch);
    *batch = (ProbeBatch){device, NEW_ARRAY(unit, Prepared, count)};
    for (size_t i = 0; i < count; i++) {
        Prepared *item = &batch->items[i];
        item->probe = (checks[i].is_scalar ? scalar_probe : program_probe)(unit, checks[i].text);
        item->ptx = unit_format(unit, ".version %d.%d\n.target %s\n.address_size 64\n%s", version / 10, version % 10,
                                target_of(info->user_arch)->name, item->probe.code);
        item->expected = unit_alloc(unit, 2 * item->probe.bytes); /* and what the device leaves */
    }
    parallel_for(count, prepare, batch);
    return batch;
}

static bool are_close(const Probe *probe, const uint8_t *got, const uint8_t *expected) {
    for (size_t i = 0; i < 64 / (size_t)probe->floats->bits; i++) {
        double x = element_load(probe->floats, got, i), y = element_load(probe->floats, expected, i);
        bool is_same = (isnan(x) && isnan(y)) || (x == y && signbit(x) == signbit(y));
        if (!is_same && !(fabs(x - y) < probe->tolerance * MAX(fabs(y), 1)))
            return false;
    }
    return true;
}

static Result compare(const Probe *probe, const uint8_t *got, const uint8_t *expected) {
    size_t count = 0, first = 0;
    for (size_t at = 0; at < probe->bytes; at += sizeof(uint64_t)) {
        bool differs = memcmp(got + at, expected + at, sizeof(uint64_t)) != 0;
        if (differs && !(probe->floats && are_close(probe, got + at, expected + at)) && !count++)
            first = at;
    }
    if (!count)
        return (Result){.kind = RESULT_PASSED};
    uint64_t words[2];
    memcpy(&words[0], got + first, sizeof *words);
    memcpy(&words[1], expected + first, sizeof *words);
    return result_with(RESULT_WRONG,
                       "%zu words differ. At byte %zu the device has %016" PRIx64 ", and the simulator %016" PRIx64,
                       count, first, words[0], words[1]);
}

Result run_probe(ProbeBatch *batch, size_t index) {
    const Prepared *item = &batch->items[index];
    if (item->result.kind)
        return item->result;
    uint8_t *got = item->expected + item->probe.bytes;
    if (run_on(batch->device, item->module, &item->probe, got) != DIRK_OK)
        return result_with(RESULT_FAILED, "%s", dirk_last_error());
    device_unload(batch->device, item->module);
    return compare(&item->probe, got, item->expected);
}
