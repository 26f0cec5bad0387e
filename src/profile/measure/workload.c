#include "profile/catalogue/plans.h"
#include "profile/operations/operation.h"
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROTATED_BYTES = 200 << 20, /* far more than the L2 cache holds */
    MOST_COPIES = 1024,
    ALIGNMENT = 256
};

static const TensorRole *roles_of(const Workload *workload) { return workload->problem.operation->steps->tensors; }

static const Operation *library_of(const Workload *workload) {
    const Steps *steps = workload->problem.operation->steps;
    return steps->library_for ? steps->library_for(&workload->problem) : steps->library;
}

DeviceAddress workload_address(const Workload *workload, int tensor, int copy) {
    return workload->memory + (size_t)copy * workload->copy_bytes + workload->offsets[tensor];
}

dirk_status workload_shape(Workload *workload, int tensor, const TensorKind *kind, int64_t rows, int64_t columns,
                           int64_t count) {
    const char *name = roles_of(workload)[tensor].name;
    if (count && !kind->element->type)
        return error_set(DIRK_UNSUPPORTED, "Dirk has no %s with %s of type %s", workload->problem.operation->name, name,
                         kind->element->name);
    int64_t bits = element_bits(kind->element->type);
    if (kind->run && (bits == 4 || bits == 8) && kind->run * bits != 256)
        return UNSUPPORTED("%s is %s, which is interleaved by %d, not %d", name, kind->element->name, (int)(256 / bits),
                           kind->run);
    HostMatrix *matrix = &workload->host[tensor];
    *matrix = (HostMatrix){kind->element, kind->layout, rows, columns, count, NULL};
    return matrix_bytes(matrix) == SIZE_MAX ? matrix_allocate(matrix, name) /* for its error */ : DIRK_OK;
}

dirk_status workload_rows(Workload *workload, int tensor, dirk_type type, int64_t rows, int64_t columns) {
    const TensorKind kind = {.element = element_type_of(type), .layout = DIRK_ROW_MAJOR};
    return workload_shape(workload, tensor, &kind, rows, columns, 1);
}

dirk_status workload_describe(Workload *workload, const Bench *bench, const Problem *problem) {
    dirk_handle *handle = problem->kernel ? bench_handle(bench, problem->kernel->arch) : bench->handle;
    *workload = (Workload){.bench = bench, .handle = handle, .problem = *problem, .memory = 1ull << 32};
    if (problem->kernel && !handle)
        return error_set(DIRK_UNSUPPORTED, "%s cannot run sm_%d code", device_info(bench->device)->name,
                         problem->kernel->arch.sm);
    workload->device = handle_device(handle);
    TRY(problem->operation->steps->describe(workload));
    for (int i = 0; roles_of(workload)[i].name; i++) {
        if (workload->host[i].count && !workload->bytes[i])
            workload->bytes[i] = matrix_bytes(&workload->host[i]);
        workload->offsets[i] = workload->copy_bytes;
        workload->copy_bytes += round_up(workload->bytes[i], ALIGNMENT);
    }
    return DIRK_OK;
}

/* `named` holds what the result points to. */
static dirk_status overrides_for(const Problem *problem, const Overrides *given, NamedPlan *named) {
    int band = problem->raster == RASTER_ALONG_M ? INT16_MAX : problem->raster == RASTER_ALONG_N;
    if (problem->swizzle > 1)
        band = (int)MIN(problem->swizzle, INT16_MAX) * (problem->raster == RASTER_ALONG_M ? -1 : 1);
    if (problem->kernel)
        return plan_from_name(problem->kernel, problem->splits, band, named);
    named->overrides = given ? *given : (Overrides){0};
    return DIRK_OK;
}

dirk_status workload_dispatch(const Workload *workload, const Overrides *overrides,
                              dirk_status (*take)(const Launcher *launcher, KernelCall *call), void *context) {
    const Steps *steps = workload->problem.operation->steps;
    NamedPlan named;
    TRY(overrides_for(&workload->problem, overrides, &named));
    Workspace workspace = {.address = PLANNING_ADDRESS, .bytes = workload->handle->workspace_limit};
    Launcher launcher = launcher_for(workload->handle, &workspace);
    launcher.overrides = named.overrides;
    launcher.take = take;
    launcher.context = context;
    void *args = alloca(library_of(workload)->args_bytes);
    steps->write_args(workload, 0, args);
    return operation_dispatch(library_of(workload), &launcher, args);
}

dirk_status workload_launch(const Workload *workload, int copy, const Overrides *overrides) {
    const Steps *steps = workload->problem.operation->steps;
    if (steps->call)
        return steps->call(workload, copy);
    NamedPlan named;
    TRY(overrides_for(&workload->problem, overrides, &named));
    void *args = alloca(library_of(workload)->args_bytes);
    steps->write_args(workload, copy, args);
    return operation_launch(library_of(workload), workload->handle, args, &named.overrides, workload->bench->stream);
}

static dirk_status note_call(const Launcher *launcher, KernelCall *call) {
    chosen_note(launcher->context, launcher, call);
    return DIRK_OK;
}

dirk_status workload_plan(Workload *workload) {
    const Problem *problem = &workload->problem;
    workload->chosen = (Chosen){0};
    TRY(workload_dispatch(workload, NULL, note_call, &workload->chosen));
    if (!has_named_kernels(problem->operation)) {
        snprintf(workload->kernel_name, KERNEL_NAME_BYTES, "dirk_%s", problem->operation->name);
        return DIRK_OK;
    }
    if (workload->chosen.is_direct || workload->chosen.is_bundled) {
        snprintf(workload->kernel_name, KERNEL_NAME_BYTES, "dirk_conv_%s",
                 workload->chosen.is_direct ? "direct" : "bundled");
        return DIRK_OK;
    }
    const NamedKernel *kernel = problem->kernel;
    if (!kernel && workload->chosen.tiling.tile_m) {
        workload->own_kernel = kernel_for_choice(problem, &workload->chosen, device_info(workload->device)->arch);
        kernel = &workload->own_kernel;
    }
    snprintf(workload->kernel_name, KERNEL_NAME_BYTES, "%s", kernel ? kernel->name : "none");
    bool has_other_splits = problem->splits > 1 && problem->splits != workload->chosen.tiling.splits;
    if (kernel == problem->kernel ||
        (!has_other_splits && problem->raster == RASTER_HEURISTIC && problem->swizzle <= 1))
        return DIRK_OK;
    workload->problem.kernel = kernel; /* the public call takes none of these, so its choice runs by name */
    return workload_plan(workload);
}

dirk_status workload_allocate(Workload *workload, bool is_timed) {
    const Method *method = &workload->bench->method;
    for (int i = 0; i < MOST_TENSORS; i++)
        if (workload->host[i].count)
            TRY(matrix_allocate(&workload->host[i], roles_of(workload)[i].name));
    size_t rotated = method->rotated_bytes ? method->rotated_bytes : ROTATED_BYTES;
    workload->memory = 0;
    workload->copies = !is_timed        ? 1
                       : method->copies ? method->copies
                                        : (int)MIN(rotated / MAX(workload->copy_bytes, 1) + 1, MOST_COPIES);
    return device_alloc(workload->device, workload->copy_bytes * (size_t)workload->copies, &workload->memory);
}

int workload_launches(const Workload *workload) {
    int fewest = workload->bench->method.launches ? workload->bench->method.launches : USUAL_LAUNCHES;
    return (int)round_up((uint64_t)fewest, (uint64_t)workload->copies);
}

static bool has_use(const Workload *workload, int tensor, unsigned use) {
    return workload->host[tensor].count && roles_of(workload)[tensor].use == use;
}

dirk_status workload_clear_outputs(const Workload *workload, int copy) {
    for (int i = 0; i < MOST_TENSORS; i++)
        if (has_use(workload, i, IS_OUTPUT))
            TRY(device_memset(workload->device, workload_address(workload, i, copy), UNWRITTEN_BYTE,
                              matrix_bytes(&workload->host[i])));
    return DIRK_OK;
}

dirk_status workload_download(const Workload *workload, int copy) {
    for (int i = 0; i < MOST_TENSORS; i++)
        if (has_use(workload, i, IS_OUTPUT))
            TRY(device_download(workload->device, workload->host[i].data, workload_address(workload, i, copy),
                                matrix_bytes(&workload->host[i])));
    return DIRK_OK;
}

dirk_status workload_upload(Workload *workload, int first) {
    for (int i = first; i < MOST_TENSORS; i++)
        if (has_use(workload, i, IS_INPUT))
            TRY(device_upload(workload->device, workload_address(workload, i, 0), workload->host[i].data,
                              matrix_bytes(&workload->host[i])));
    for (int made = 1; made < workload->copies; made *= 2)
        TRY(device_copy(workload->device, workload_address(workload, 0, made), workload->memory,
                        (size_t)MIN(made, workload->copies - made) * workload->copy_bytes));
    return DIRK_OK;
}

/* Inputs that the math narrows are drawn in the narrow type, so that the check is as tight as for that type. */
static const ElementType *narrowest_type(const Problem *problem, const ElementType *element) {
    switch (problem->math) {
    case DIRK_MATH_TF32: return element_type_of(DIRK_TF32);
    case DIRK_MATH_F16: return element_type_of(DIRK_F16);
    case DIRK_MATH_BF16: return element_type_of(DIRK_BF16);
    default: return element;
    }
}

dirk_status workload_fill(Workload *workload) {
    const Method *method = &workload->bench->method;
    const ProfiledOperation *operation = workload->problem.operation;
    for (int i = 0; i < MOST_TENSORS; i++) {
        HostMatrix *matrix = &workload->host[i];
        if (has_use(workload, i, IS_INPUT))
            matrix_fill(matrix, narrowest_type(&workload->problem, matrix->element), &method->distribution, i,
                        method->seed + (uint64_t)i);
    }
    TRY(operation->steps->upload ? operation->steps->upload(workload) : workload_upload(workload, 0));
    return method->skips_verifying || !operation->steps->expect ? DIRK_OK : operation->steps->expect(workload);
}

void workload_free(Workload *workload) {
    reference_free(workload->reference);
    for (int i = 0; i < MOST_TENSORS; i++)
        free(workload->host[i].data);
    if (workload->copies)
        device_free(workload->device, workload->memory);
}

static void print_rows(FILE *file, const HostMatrix *matrix, int64_t index) {
    int digits = matrix->element->precision > 24 ? 17 : 10;
    for (int64_t row = 0; row < matrix->rows; row++)
        for (int64_t column = 0; column < matrix->columns; column++) {
            fprintf(file, "%.*g", digits, matrix_at(matrix, index, row, column, 0));
            if (is_complex_type(matrix->element))
                fprintf(file, "%+.*gj", digits, matrix_at(matrix, index, row, column, 1));
            fputs(column + 1 < matrix->columns ? ", " : "\n", file);
        }
}

static dirk_status save_tensor(const Workload *workload, int tensor) {
    const HostMatrix *matrix = &workload->host[tensor];
    char path[2 * KERNEL_NAME_BYTES], number[24] = "", *text = NULL;
    size_t length = 0;
    if (workload->problem.number > 1) /* the same kernel may run them all */
        snprintf(number, sizeof number, "_problem%u", workload->problem.number);
    snprintf(path, sizeof path, "%s%s_dirk_%s.mat", workload->kernel_name, number, roles_of(workload)[tensor].name);
    FILE *file = open_memstream(&text, &length);
    for (int64_t index = 0; file && index < matrix->count; index++)
        print_rows(file, matrix, index);
    bool is_whole = file && !ferror(file);
    is_whole &= file && fclose(file) == 0;
    dirk_status status = is_whole ? workload->bench->method.save(path, text, length)
                                  : error_set(DIRK_OUT_OF_MEMORY, "out of memory for '%s'", path);
    free(text);
    return status;
}

dirk_status workload_save(const Workload *workload) {
    for (int i = 0; i < MOST_TENSORS; i++)
        if (workload->host[i].count)
            TRY(save_tensor(workload, i));
    return DIRK_OK;
}
