#include "ops/gemm.h"
#include "base/floats.h"
#include <stdio.h>

/* A kernel counts rows and columns in 32 bits. */
enum { LARGEST_EXTENT = 1 << 30 };

static Bits row_stride(const Operand *x) { return x->is_row_major ? (Bits)x->ld : 1; }
static Bits column_stride(const Operand *x) { return x->is_row_major ? 1 : (Bits)x->ld; }

static Bits address_at(const Operand *x, int64_t row, int64_t column) {
    return x->data + ((Bits)row * row_stride(x) + (Bits)column * column_stride(x)) * (Bits)element_bytes(x->type);
}

/* The arguments are those of lib/kernels/gemm_entry.py. */
static dirk_status launch_part(const Specialised *kernel, const Gemm *gemm, int64_t row, int64_t column,
                               dirk_stream stream) {
    const Bits arguments[] = {address_at(&gemm->a, row, 0),
                              (Bits)gemm->a.ld,
                              address_at(&gemm->b, 0, column),
                              (Bits)gemm->b.ld,
                              address_at(&gemm->c, row, column),
                              row_stride(&gemm->c),
                              column_stride(&gemm->c),
                              address_at(&gemm->d, row, column),
                              (Bits)gemm->d.ld,
                              (Bits)MIN(gemm->m - row, LARGEST_EXTENT),
                              (Bits)MIN(gemm->n - column, LARGEST_EXTENT),
                              (Bits)gemm->k,
                              f32_to_bits((float)gemm->alpha),
                              f32_to_bits((float)gemm->beta),
                              (Bits)kernel->resident_clusters,
                              (uintptr_t)stream};
    const Program *program = &kernel->program;
    return bytecode_run(&program->code, arguments, &(Run){.device = program->device, .kernels = program->kernels});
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
    Specialisation wanted = gemm_specialisation(&gemm, &plan);
    const Specialised *kernel;
    TRY(cache_get(handle->cache, &wanted, &kernel));
    if (kernel->resident_clusters < 1)
        return error_set(DIRK_UNSUPPORTED, "%s has no room for one block of %s", device_info(handle->device)->name,
                         kernel->program.kernel_names[0]);
    for (int64_t row = 0; row < gemm.m; row += LARGEST_EXTENT)
        for (int64_t column = 0; column < gemm.n; column += LARGEST_EXTENT)
            TRY(launch_part(kernel, &gemm, row, column, stream));
    return DIRK_OK;
}

dirk_status dirk_gemm_workspace_size(dirk_handle *handle, const dirk_gemm_args *args, size_t *bytes) {
    if (!bytes)
        return error_set(DIRK_INVALID_ARGUMENT, "dirk_gemm_workspace_size has nowhere to put the size");
    *bytes = 0; /* no kernel splits k or repacks an operand */
    return plan_for(handle, args, &(Gemm){0}, &(GemmPlan){0});
}

dirk_status gemm_kernel_name(dirk_handle *handle, const dirk_gemm_args *args, char *name, size_t capacity) {
    Gemm gemm;
    GemmPlan plan;
    TRY(plan_for(handle, args, &gemm, &plan));
    snprintf(name, capacity, "dirk_sm90_gemm_%s_%s_%s_%dx%dx64_%dx%dx1_%c%ct_%s_epi_%s", element_name(gemm.a.type),
             gemm.beta != 0 ? element_name(gemm.c.type) : "void", element_name(gemm.d.type), plan.tile_m, plan.tile_n,
             plan.cluster_m, plan.cluster_n, "nt"[gemm.a.is_row_major], "nt"[gemm.b.is_row_major],
             plan.loads_by_tma ? "tma" : "direct", plan.stores_by_tma ? "tma" : "direct");
    return DIRK_OK;
}
