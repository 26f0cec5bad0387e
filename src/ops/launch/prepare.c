/* prepare.c: asks each problem of a sweep which kernels it would launch, and then compiles those. */
#include "base/parallel.h"
#include "ops/launch/kernel_set.h"
#include "ops/launch/operation.h"
#include <alloca.h>
#include <string.h>

enum { PROBLEMS_PER_TASK = 256 };

typedef struct {
    const Operation *operation;
    const void *args;
    const SizeSweep *sweeps;
    size_t sweep_count;
    int64_t problem_count;
    Launcher launcher;
    Workspace workspace;
} Preparation;

dirk_status read_sweep(const char *name, dirk_sizes sizes, int64_t own, SizeSweep *sweep) {
    if (sizes.first < 0 || sizes.last < sizes.first || sizes.step < 0)
        return INVALID("the range's %s goes from " D64 " to " D64 " in steps of " D64
                       "; none may be negative, nor the last below the first",
                       name, sizes.first, sizes.last, sizes.step);
    sweep->first = sizes.last ? sizes.first : own;
    sweep->step = MAX(sizes.step, 1);
    sweep->count = MIN((sizes.last - sizes.first) / sweep->step, MOST_PREPARED_PROBLEMS) + 1;
    return DIRK_OK;
}

static void set_sizes(const Preparation *preparation, int64_t number, char *args) {
    for (const SizeSweep *sweep = preparation->sweeps; sweep < preparation->sweeps + preparation->sweep_count;
         sweep++) {
        int64_t size = sweep->first + number % sweep->count * sweep->step;
        memcpy(args + sweep->offset, &size, sizeof size);
        number /= sweep->count;
    }
}

static dirk_status collect(void *context, size_t task) {
    const Preparation *preparation = context;
    size_t args_bytes = preparation->operation->args_bytes;
    char *args = memcpy(alloca(args_bytes), preparation->args, args_bytes);
    int64_t first = (int64_t)task * PROBLEMS_PER_TASK;
    for (int64_t number = first; number < MIN(first + PROBLEMS_PER_TASK, preparation->problem_count); number++) {
        Workspace workspace = preparation->workspace;
        Launcher launcher = preparation->launcher;
        launcher.workspace = &workspace;
        set_sizes(preparation, number, args);
        TRY(operation_dispatch(preparation->operation, &launcher, args));
    }
    return DIRK_OK;
}

/* Nothing follows the address. Only its alignment counts, and that it is no other tensor's. */
static void place_if_null(char *args, size_t offset) {
    DeviceAddress address;
    memcpy(&address, args + offset, sizeof address);
    if (!address)
        address = 2 * PLANNING_ADDRESS + (offset << 46);
    memcpy(args + offset, &address, sizeof address);
}

dirk_status operation_prepare(const Operation *operation, dirk_handle *handle, const void *given,
                              const SizeSweep *sweeps, size_t sweep_count, dirk_stream stream, size_t *kernels) {
    if (kernels)
        *kernels = 0;
    TRY(require_handle(handle));
    char *args = alloca(operation->args_bytes);
    TRY(operation_read_args(operation, given, args));
    memcpy(args, &operation->args_bytes, sizeof(size_t));
    for (size_t i = 0; i < MOST_UNPLACED_TENSORS && operation->tensor_offsets[i]; i++)
        place_if_null(args, operation->tensor_offsets[i]);
    if (brought_workspace(operation, args).bytes)
        place_if_null(args, operation->workspace_offset);

    KernelSet set = {NULL};
    Preparation preparation = {
        operation, args, sweeps, sweep_count, 1, launcher_for(handle, NULL), brought_workspace(operation, args)};
    if (!preparation.workspace.address)
        preparation.workspace = (Workspace){.address = PLANNING_ADDRESS, .bytes = handle->workspace_limit};
    for (size_t i = 0; i < sweep_count; i++)
        preparation.problem_count *= sweeps[i].count;
    TRY(device_partition(handle->device, stream, &preparation.launcher.partition));
    preparation.launcher.take = kernel_set_take;
    preparation.launcher.context = &set;

    size_t tasks = (size_t)(preparation.problem_count + PROBLEMS_PER_TASK - 1) / PROBLEMS_PER_TASK;
    dirk_status status = parallel_try(tasks, collect, &preparation);
    if (status == DIRK_OK)
        status = kernel_set_compile(&set);
    if (status == DIRK_OK && kernels)
        *kernels = kernel_set_count(&set);
    kernel_set_free(&set);
    return status;
}
