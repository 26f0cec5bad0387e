#include "ops/launch/call.h"
#include "ops/launch/arguments.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { RESIDENT_CLUSTERS, STREAM }; /* the arguments that every call has */

/* For each of a function's parameters, the argument that has its name. The first call finds them for all. */
typedef struct Binding {
    size_t argument_count;
    uint16_t arguments[];
} Binding;

void call_start(KernelCall *call, const RecordType *plan_type, const void *plan) {
    call->plan_type = plan_type;
    call->plan = plan;
    call->source = NULL;
    call->tiling = NULL;
    call->count = 0;
    bind_integer(call, "resident_clusters", 0);
    bind_address(call, "stream", 0);
}

/* What follows `start` in the text, or NULL if the text does not start so. */
static const char *after(const char *text, const char *start) {
    return text && !strncmp(text, start, strlen(start)) ? text + strlen(start) : NULL;
}

/* Gives call->count if no argument has the name. */
static size_t find_argument(const KernelCall *call, const char *wanted) {
    const char *prefix = "";
    unsigned long earlier = 0;
    for (size_t i = 0; i < call->count; i++) {
        if (call->kinds[i] == ARGUMENT_PREFIX) {
            prefix = call->arguments[i].name;
            continue;
        }
        const char *number = after(after(wanted, prefix), call->arguments[i].name);
        if (number && !number[strspn(number, "0123456789")] && earlier++ == strtoul(number, NULL, 10))
            return i;
    }
    return call->count;
}

static dirk_status match(const KernelCall *call, const Program *program, Binding *binding) {
    binding->argument_count = call->count;
    for (uint32_t i = 0; i < program->code.parameters.count; i++) {
        const char *name = program->parameter_names[i];
        Type type = program->code.parameters.items[i];
        size_t found = find_argument(call, name);
        FAIL_UNLESS(found < call->count, DIRK_INTERNAL_ERROR, "%s asks for the argument %s, which is not bound",
                    call->plan_type->module, name);
        bool is_real = call->kinds[found] == ARGUMENT_REAL;
        FAIL_UNLESS(is_real ? type == T_F64 : type == T_S32 || type == T_S64 || type == T_U64, DIRK_INTERNAL_ERROR,
                    "%s must take the argument %s as %s", call->plan_type->module, name,
                    is_real ? "Float64" : "Int32, Int64 or Uint64");
        binding->arguments[i] = (uint16_t)found;
    }
    return DIRK_OK;
}

static dirk_status bind_once(const KernelCall *call, Specialised *function) {
    if (function->binding)
        return DIRK_OK;
    Binding *fresh = malloc(sizeof *fresh + function->program.code.parameters.count * sizeof *fresh->arguments);
    FAIL_UNLESS(fresh, DIRK_OUT_OF_MEMORY, "out of memory");
    dirk_status status = match(call, &function->program, fresh);
    if (status != DIRK_OK || !atomic_compare_exchange_strong(&function->binding, &(Binding *){NULL}, fresh))
        free(fresh);
    return status;
}

dirk_status call_read_values(const KernelCall *call, const Specialised *function, Bits values[MOST_ARGUMENTS]) {
    const Program *program = &function->program;
    const Binding *binding = function->binding;
    FAIL_UNLESS(binding->argument_count == call->count && program->code.parameters.count <= MOST_ARGUMENTS,
                DIRK_INTERNAL_ERROR, "two calls of %s with one plan bind different arguments", call->plan_type->module);
    for (uint32_t i = 0; i < program->code.parameters.count; i++) {
        int64_t value = (int64_t)call->arguments[binding->arguments[i]].value;
        if (program->code.parameters.items[i] == T_S32 && value != (int32_t)value)
            return UNSUPPORTED("this problem is too large: its kernel takes %s as 32 bits, and that is " D64,
                               program->parameter_names[i], value);
        values[i] = (Bits)value;
    }
    return DIRK_OK;
}

dirk_status call_compile(Cache *cache, KernelCall *call, dirk_stream stream, Partition partition, Specialised **found) {
    Specialisation wanted;
    call_specialisation(call, &wanted);
    TRY(cache_get(cache, &wanted, found));
    Specialised *function = *found;
    const DeviceInfo *device = device_info(function->program.device);
    if (function->resident_clusters < 1)
        return UNSUPPORTED("%s has no room for one block of %s", device->name, function->program.kernel_names[0]);
    TRY(bind_once(call, function));
    int resident = function->resident_clusters;
    if (partition.sm_count < device->sm_count)
        resident = MAX(resident * partition.sm_count / device->sm_count, 1);
    call->arguments[RESIDENT_CLUSTERS].value = (Bits)resident;
    call->arguments[STREAM].value = (uintptr_t)stream;
    return DIRK_OK;
}

/* Its frame is large, and is better not under the compiler's. */
static NOINLINE dirk_status run(const KernelCall *call, const Specialised *function) {
    const Program *program = &function->program;
    Bits values[MOST_ARGUMENTS];
    TRY(call_read_values(call, function, values));
    return bytecode_run(&program->code, values, &(Run){.device = program->device, .kernels = program->kernels});
}

dirk_status call_launch(Cache *cache, KernelCall *call, dirk_stream stream, Partition partition) {
    Specialised *function;
    TRY(call_compile(cache, call, stream, partition, &function));
    return run(call, function);
}
