/* gemm.c: hands a validated product to the family of kernels that suits it. */
#include "ops/gemm/blackwell/blackwell.h"
#include "ops/packed/product.h"
#include <stdio.h>

static const Family *const families[] = {&blackwell_gemm_family, &fp4_decoding_family,  &brief_gemm_family,
                                         &hopper_gemm_family,    &portable_gemm_family, NULL};

void gemm_write_kind(const Gemm *gemm, const char *before, const char *after, char kind[TUNING_KIND_BYTES]) {
    const char *first_space = *before ? " " : "";
    const char *last_space = *after ? " " : "";
    snprintf(kind, TUNING_KIND_BYTES, "%s%s%s:%s %s:%s %s %s:%s %s %s%s%s", before, first_space,
             element_name(gemm->a.type), layout_names[gemm->a.layout], element_name(gemm->b.type),
             layout_names[gemm->b.layout], element_name(gemm->c.type), element_name(gemm->d.type),
             layout_names[gemm->d.layout], math_names[gemm->math], element_name(gemm->accumulator), last_space, after);
}

static void write_kind(const void *gemm, char kind[TUNING_KIND_BYTES]) {
    const char *variety = has_block_scales(gemm) ? "scaled" : "";
    char packing[32];
    if (((const Gemm *)gemm)->b.packing)
        variety = packing_name(((const Gemm *)gemm)->b.packing, packing, sizeof packing);
    gemm_write_kind(gemm, is_sparse(gemm) ? "sparse" : variety, "", kind);
}

const TuningSubject *gemm_tuning_subject(const Gemm *gemm, TuningSubject *subject) {
    bool has_triangle = has_triangular_input(gemm) || gemm->d.triangle.sign;
    bool has_view = gemm->a.view || gemm->b.view || gemm->d.view;
    if (gemm->preactivation.type || gemm->a_rows)
        return NULL;
    if (has_triangle || has_view || gemm->a.imaginary || has_groups(gemm) || is_gated(gemm))
        return NULL;
    *subject = (TuningSubject){{gemm->m, gemm->n, gemm->k, batch_count(gemm)}, write_kind, gemm};
    return subject;
}

/* For an m or n that is too large for a kernel. The parts run in turn, so they all use the same workspace. */
static dirk_status dispatch_in_parts(const Launcher *launcher, const Gemm *gemm) {
    if (!can_reshape(gemm) || is_gated(gemm))
        return UNSUPPORTED("m and n may be at most 2^30 with pointer arrays, groups, sparsity, block scales, SwiGLU, "
                           "a preactivation or an epilogue function");
    size_t used = launcher->workspace->used;
    for (int64_t row = 0; row < gemm->m; row += LARGEST_EXTENT)
        for (int64_t column = 0; column < gemm->n; column += LARGEST_EXTENT) {
            const Gemm part = gemm_part(gemm, row, column);
            TRY(launch_first_accepting(launcher, families, &part));
            launcher->workspace->used = used;
        }
    return DIRK_OK;
}

static NOINLINE dirk_status clear_amax(const Launcher *launcher, const Gemm *gemm) {
    const Operand number = {.type = DIRK_F32, .data = gemm->amax, .rows = 1, .columns = 1};
    const Gemm fill = {.m = 1,
                       .n = 1,
                       .batches = {1, 1},
                       .alpha = {1},
                       .accumulator = DIRK_F32,
                       .a = number,
                       .b = number,
                       .d = number};
    return launch_combine(launcher, &fill, COMBINE_FILL, 0, 0);
}

dirk_status gemm_dispatch(const Launcher *launcher, const Gemm *gemm) {
    TRY(gemm_check_types(launcher->device, gemm));
    if (gemm->amax)
        TRY(clear_amax(launcher, gemm));
    if (!gemm->m || !gemm->n)
        return DIRK_OK;
    Gemm folded;
    if (batch_count(gemm) > 1 && can_reshape(gemm)) {
        folded = gemm_folded(gemm);
        gemm = &folded;
    }
    if (gemm->b.packing)
        return packed_dispatch(launcher, gemm);
    if (MAX(gemm->m, gemm->n) > LARGEST_EXTENT)
        return dispatch_in_parts(launcher, gemm);
    return launch_first_accepting(launcher, families, gemm);
}
