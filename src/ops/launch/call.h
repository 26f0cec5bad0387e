/* call.h: a call of a host function in lib/kernels/. The plan selects the function, and its run-time arguments are
 * bound by name. Every function can also ask for `stream`, and for `resident_clusters`: how many clusters of its first
 * kernel (or blocks, if it has no clusters) can run at once. */
#ifndef OPS_LAUNCH_CALL_H
#define OPS_LAUNCH_CALL_H
#include "base/floats.h"
#include "ops/launch/tiling.h"
#include "runtime/cache.h"

typedef enum { ARGUMENT_INTEGER, ARGUMENT_REAL, ARGUMENT_PREFIX } ArgumentKind;

enum { MOST_ARGUMENTS = 544 };

typedef struct {
    const RecordType *plan_type;
    const void *plan;
    const char *source;   /* a user's text for the kernel to import, or NULL */
    const Tiling *tiling; /* of a main kernel, for tools to report; NULL for one that only copies or adds up */
    size_t count;
    struct {
        const char *name; /* static */
        Bits value;
    } arguments[MOST_ARGUMENTS];
    uint8_t kinds[MOST_ARGUMENTS];
} KernelCall;

/* Calls with equal plans must bind the same names in the same order. */
void call_start(KernelCall *call, const RecordType *plan_type, const void *plan);

/* A name that is bound several times is asked for with a number after it, counted from 0. */
static inline void call_bind(KernelCall *call, ArgumentKind kind, const char *name, Bits value) {
    call->kinds[call->count] = (uint8_t)kind;
    call->arguments[call->count].name = name;
    call->arguments[call->count++].value = value;
}

/* The function may take an integer as 32 bits. A call whose value does not fit is then refused. */
static inline void bind_integer(KernelCall *call, const char *name, int64_t value) {
    call_bind(call, ARGUMENT_INTEGER, name, (Bits)value);
}
static inline void bind_address(KernelCall *call, const char *name, DeviceAddress address) {
    call_bind(call, ARGUMENT_INTEGER, name, address);
}
static inline void bind_real(KernelCall *call, const char *name, double value) {
    call_bind(call, ARGUMENT_REAL, name, f64_to_bits(value));
}

/* Goes before each name that is bound from now on, as "a_" does in a_ld. "" ends that. */
static inline void bind_prefix(KernelCall *call, const char *prefix) { call_bind(call, ARGUMENT_PREFIX, prefix, 0); }

static inline void call_specialisation(const KernelCall *call, Specialisation *wanted) {
    specialisation_of(call->plan_type, call->plan, call->source, wanted);
}

/* Compiles the function if this is the first call with its plan, and runs it, which enqueues its kernels. */
dirk_status call_launch(Cache *cache, KernelCall *call, dirk_stream stream, Partition partition);

/* The two steps before it runs. The values are in the order of the function's parameters. */
dirk_status call_compile(Cache *cache, KernelCall *call, dirk_stream stream, Partition partition, Specialised **found);
dirk_status call_read_values(const KernelCall *call, const Specialised *function, Bits values[MOST_ARGUMENTS]);
#endif
