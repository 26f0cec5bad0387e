/* dirk_gemm's launches. Each list of arguments is that of a function in lib/kernels/. */
#include "ops/gemm.h"
#include "base/floats.h"
#include <stdio.h>

/* A kernel counts rows and columns in 32 bits. */
enum { LARGEST_EXTENT = 1 << 30 };

static Bits address_at(const Operand *x, int64_t row, int64_t column) {
    Bits line = (Bits)(x->is_row_major ? row : column), within = (Bits)(x->is_row_major ? column : row);
    return x->data + (line * (Bits)x->ld + within) * (Bits)element_bytes(x->type);
}

static dirk_status run(const Specialised *kernel, const Bits *arguments) {
    const Program *program = &kernel->program;
    return bytecode_run(&program->code, arguments, &(Run){.device = program->device, .kernels = program->kernels});
}

static dirk_status repack(dirk_handle *handle, const Operand *from, const Operand *to, dirk_stream stream) {
    static const Specialisation wanted = {.module = "dirk.kernels.repack"};
    if (to->data == from->data)
        return DIRK_OK;
    const Specialised *kernel;
    TRY(cache_get(handle->cache, &wanted, &kernel));
    const Bits extents[] = {(Bits)from->rows, (Bits)from->columns};
    return run(kernel, (Bits[]){from->data, (Bits)from->ld, to->data, (Bits)to->ld, extents[!from->is_row_major],
                                extents[from->is_row_major], (uintptr_t)stream});
}

static dirk_status multiply_part(const Specialised *kernel, const Gemm *gemm, int splits, int64_t row, int64_t column,
                                 dirk_stream stream) {
    const Bits arguments[] = {address_at(&gemm->a, row, 0),
                              (Bits)gemm->a.ld,
                              address_at(&gemm->b, 0, column),
                              (Bits)gemm->b.ld,
                              address_at(&gemm->c, row, column),
                              (Bits)gemm->c.ld,
                              address_at(&gemm->d, row, column),
                              (Bits)gemm->d.ld,
                              (Bits)MIN(gemm->d.rows - row, LARGEST_EXTENT),
                              (Bits)MIN(gemm->d.columns - column, LARGEST_EXTENT),
                              (Bits)MIN(gemm->m - row, LARGEST_EXTENT),
                              (Bits)MIN(gemm->n - column, LARGEST_EXTENT),
                              (Bits)gemm->k,
                              f32_to_bits((float)gemm->alpha),
                              f32_to_bits((float)gemm->beta),
                              (Bits)splits,
                              (Bits)kernel->resident_clusters,
                              (uintptr_t)stream};
    return run(kernel, arguments);
}

static dirk_status multiply(dirk_handle *handle, const GemmPlan *plan, dirk_stream stream) {
    Specialisation wanted = gemm_specialisation(plan);
    const Specialised *kernel;
    TRY(cache_get(handle->cache, &wanted, &kernel));
    if (kernel->resident_clusters < 1)
        return error_set(DIRK_UNSUPPORTED, "%s has no room for one block of %s", device_info(handle->device)->name,
                         kernel->program.kernel_names[0]);
    const Gemm gemm = as_the_kernel_sees(plan);
    for (int64_t row = 0; row < gemm.m; row += LARGEST_EXTENT)
        for (int64_t column = 0; column < gemm.n; column += LARGEST_EXTENT)
            TRY(multiply_part(kernel, &gemm, plan->tiling.splits, row, column, stream));
    return DIRK_OK;
}

static dirk_status sum_splits(dirk_handle *handle, const Gemm *gemm, const GemmPlan *plan, dirk_stream stream) {
    Specialisation wanted = {"dirk.kernels.sum_splits",
                             {{.name = "source", .text = source_name(gemm)},
                              {.name = "output", .text = element_name(gemm->d.type)},
                              {.name = "c_is_row_major", .number = gemm->beta != 0 && gemm->c.is_row_major}}};
    const Specialised *kernel;
    TRY(cache_get(handle->cache, &wanted, &kernel));
    const Operand *partials = &plan->product.d;
    int64_t span = plan->tiling.transposes ? partials->columns : partials->rows * partials->ld;
    const Bits arguments[] = {partials->data,
                              (Bits)partials->ld,
                              (Bits)(span / plan->tiling.splits),
                              (Bits)plan->tiling.splits,
                              gemm->c.data,
                              (Bits)gemm->c.ld,
                              gemm->d.data,
                              (Bits)gemm->d.ld,
                              (Bits)gemm->m,
                              (Bits)gemm->n,
                              f32_to_bits((float)gemm->alpha),
                              f32_to_bits((float)gemm->beta),
                              (uintptr_t)stream};
    return run(kernel, arguments);
}

static dirk_status plan_for(dirk_handle *handle, const dirk_gemm_args *args, Gemm *gemm, GemmPlan *plan) {
    TRY(require_handle(handle));
    TRY(gemm_validate(args, gemm));
    return gemm_choose(device_info(handle->device), gemm, plan);
}

dirk_status dirk_gemm(dirk_handle *handle, const dirk_gemm_args *args, dirk_stream stream) {
    Gemm gemm;
    GemmPlan plan;
    TRY(plan_for(handle, args, &gemm, &plan));
    if (!gemm.m || !gemm.n)
        return DIRK_OK;
    TRY(repack(handle, &gemm.a, &plan.product.a, stream));
    TRY(repack(handle, &gemm.b, &plan.product.b, stream));
    TRY(multiply(handle, &plan, stream));
    return plan.tiling.splits > 1 ? sum_splits(handle, &gemm, &plan, stream) : DIRK_OK;
}

dirk_status dirk_gemm_workspace_size(dirk_handle *handle, const dirk_gemm_args *args, size_t *bytes) {
    if (!bytes)
        return error_set(DIRK_INVALID_ARGUMENT, "dirk_gemm_workspace_size has nowhere to put the size");
    *bytes = 0;
    Gemm gemm;
    GemmPlan plan;
    TRY(require_handle(handle));
    TRY(gemm_validate(args, &gemm));
    gemm.workspace = 1; /* the worst alignment */
    gemm.workspace_bytes = SIZE_MAX;
    TRY(gemm_choose(device_info(handle->device), &gemm, &plan));
    *bytes = plan.workspace_bytes;
    return DIRK_OK;
}

dirk_status gemm_kernel_name(dirk_handle *handle, const dirk_gemm_args *args, char *name, size_t capacity) {
    Gemm gemm;
    GemmPlan plan;
    TRY(plan_for(handle, args, &gemm, &plan));
    const Tiling *tiling = &plan.tiling;
    bool repacks = plan.product.a.data != gemm.a.data || plan.product.b.data != gemm.b.data;
    gemm = tiling->transposes ? gemm_transposed(&gemm) : gemm;
    char splits[24] = "";
    if (tiling->splits > 1)
        snprintf(splits, sizeof splits, "_splitk%d", tiling->splits);
    snprintf(name, capacity, "dirk_sm90_gemm_%s_%s_%s_%dx%dx64_%dx%dx1_%c%c%c_%s_epi_%s%s", element_name(gemm.a.type),
             source_name(&gemm), element_name(gemm.d.type), tiling->tile_m, tiling->tile_n, tiling->cluster_m,
             tiling->cluster_n, "nt"[gemm.a.is_row_major], "nt"[gemm.b.is_row_major], "nt"[gemm.d.is_row_major],
             repacks             ? "repack"
             : plan.loads_by_tma ? "tma"
                                 : "direct",
             plan.stores_by_tma ? "tma" : "direct", splits);
    return DIRK_OK;
}
