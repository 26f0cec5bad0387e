/* api.c: the public calls for a GEMM. */
#include "ops/gemm/gemm.h"

static dirk_status validate(const void *args, void *gemm) { return gemm_validate(args, gemm); }
static void footprints(const void *gemm, Footprints *all) { gemm_footprints(gemm, all); }
static dirk_status dispatch(const Launcher *launcher, const void *gemm) { return gemm_dispatch(launcher, gemm); }

#define AT(field) offsetof(dirk_gemm_args, field)

const Operation gemm_operation = {
    .name = "dirk_gemm",
    .args_bytes = sizeof(dirk_gemm_args),
    .first_args_bytes = END_OF(dirk_gemm_args, workspace_bytes),
    .workspace_offset = AT(workspace),
    .tensor_offsets = {AT(a.data), AT(b.data), AT(c.data), AT(d.data)},
    .validate = validate,
    .problem_bytes = sizeof(Gemm),
    .footprints = footprints,
    .dispatch = dispatch,
};

dirk_status dirk_gemm(dirk_handle *handle, const dirk_gemm_args *args, dirk_stream stream) {
    return operation_launch(&gemm_operation, handle, args, NULL, stream);
}

dirk_status dirk_gemm_workspace_size(dirk_handle *handle, const dirk_gemm_args *args, size_t *bytes) {
    return operation_workspace_size(&gemm_operation, handle, args, bytes);
}

/* Drops a sweep's odd values, since no call with SwiGLU can have an odd n. */
static void keep_even(SizeSweep *sweep) {
    bool starts_odd = sweep->first % 2;
    if (sweep->step % 2 == 0) {
        if (starts_odd)
            sweep->count = 0;
        return;
    }
    if (starts_odd)
        sweep->first += sweep->step;
    sweep->count = (sweep->count + !starts_odd) / 2;
    sweep->step = sweep->count > 1 ? 2 * sweep->step : 0; /* a step that is never taken might overflow */
}

dirk_status dirk_gemm_prepare(dirk_handle *handle, const dirk_gemm_args *given, const dirk_gemm_range *given_range,
                              dirk_stream stream, size_t *kernels) {
    if (kernels)
        *kernels = 0;
    TRY(require_handle(handle));
    dirk_gemm_args args;
    dirk_gemm_range range = {0};
    TRY(operation_read_args(&gemm_operation, given, &args));
    if (given_range)
        TRY(read_sized("dirk_gemm_range", given_range, END_OF(dirk_gemm_range, k), &range, sizeof range));
    SizeSweep sweeps[] = {{.offset = AT(m)}, {.offset = AT(n)}, {.offset = AT(k)}};
    TRY(read_sweep("m", range.m, args.m, &sweeps[0]));
    TRY(read_sweep("n", range.n, args.n, &sweeps[1]));
    TRY(read_sweep("k", range.k, args.k, &sweeps[2]));
    if ((Wide)sweeps[0].count * sweeps[1].count * sweeps[2].count > MOST_PREPARED_PROBLEMS)
        return UNSUPPORTED("the range has more than %d combinations of m, n and k; give it steps, or prepare each "
                           "n and k by itself",
                           MOST_PREPARED_PROBLEMS);
    if (args.epilogue.activation == DIRK_SWIGLU && !args.activation_gradient && sweeps[1].count > 1)
        keep_even(&sweeps[1]);
    return operation_prepare(&gemm_operation, handle, given, sweeps, COUNT_OF(sweeps), stream, kernels);
}
