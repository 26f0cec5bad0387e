/* What a program may ask of its device. */
#include "lang/core/core.h"

uint32_t shared_limit(const Evaluator *ev) {
    return ev->embedder.hardware.device ? ev->embedder.hardware.shared_limit : arch_shared_limit(ev->embedder.arch);
}

/* shared_capacity(an architecture's name, or None for the device) */
static Value shared_capacity(Evaluator *ev, const Args *args) {
    Value name = args->items[0];
    return int_value(name.kind == V_NONE ? shared_limit(ev) : arch_shared_limit(expect_arch(ev, name)));
}

static const Hardware *expect_hardware(Evaluator *ev) {
    if (!ev->embedder.hardware.device)
        unit_fail(ev->unit, "unsupported", "the device is not known here; pass what you need of it as an argument");
    return &ev->embedder.hardware;
}

static Value device_number(Evaluator *ev, const Args *args) {
    (void)args;
    return int_value(expect_hardware(ev)->number);
}

static Value multiprocessors(Evaluator *ev, const Args *args) {
    (void)args;
    return int_value(expect_hardware(ev)->sm_count);
}

static Value l2_bytes(Evaluator *ev, const Args *args) {
    (void)args;
    return int_value((int64_t)expect_hardware(ev)->l2_bytes);
}

/* resident_clusters(blocks in each), at one block to a multiprocessor */
static Value resident_clusters(Evaluator *ev, const Args *args) {
    const Hardware *hardware = expect_hardware(ev);
    const Target *target = target_of(ev->embedder.arch);
    const char *what = unit_format(ev->unit, "the size of a cluster on %s", target->name);
    uint32_t blocks = (uint32_t)expect_in_range(ev, args->items[0], 1, target->cluster_blocks, what);
    int count = hardware->sm_count;
    if (blocks > 1 && hardware->count_clusters(hardware->device, blocks, &count) != DIRK_OK)
        unit_fail(ev->unit, "limit", "%s", dirk_last_error());
    return int_value(count);
}

const Builtin hardware_builtins[] = {
    {"shared_capacity", shared_capacity, 1, 1, NULL},     {"device_number", device_number, 0, 0, NULL},
    {"multiprocessors", multiprocessors, 0, 0, NULL},     {"l2_bytes", l2_bytes, 0, 0, NULL},
    {"resident_clusters", resident_clusters, 1, 1, NULL}, {0},
};
