/* product.c: validates packed weights as the B of a GEMM, and brings A into their order. */
#include "ops/packed/product.h"
#include "ops/gemm/form.h"

enum { DECODED_BYTES = 2 };

static const Family *const families[] = {&hopper_gemm_family, &portable_gemm_family, NULL};

static dirk_status check_product(const dirk_gemm_args *args) {
    const dirk_matrix_options *options = &args->b_options;
    if (args->b.type || args->b.layout || args->b.ld || options->flags || options->imaginary || options->lds)
        return INVALID("b_packing describes B, so B has only its data and its batch strides");
    if (args->a.type != DIRK_F16 && args->a.type != DIRK_BF16)
        return UNSUPPORTED("A is %s; with packed weights it must be f16 or bf16", element_name(args->a.type));
    if (args->math || (args->accumulator && args->accumulator != DIRK_F32))
        return UNSUPPORTED("packed weights are multiplied with the default math, and accumulated in f32");
    if (args->a_metadata || args->a_options.imaginary || args->a_scales.type || args->b_scales.type)
        return UNSUPPORTED("with packed weights, A cannot be sparse or complex, and there can be no block scales");
    if (args->group_sizes || args->group_axis != DIRK_AXIS_M)
        return UNSUPPORTED("packed weights have one n and one k, so their groups must be ranges of A's rows");
    return DIRK_OK;
}

dirk_status read_packed(const dirk_gemm_args *args, bool is_used, Gemm *gemm) {
    const dirk_packing *packing = args->b_packing;
    if (!is_valid_packing(packing))
        return INVALID("b_packing is not as dirk_pack_describe made it");
    TRY(check_product(args));
    if (args->n != packing->n || args->k != packing->k)
        return INVALID("n and k are " D64 " and " D64 ", but those of the packed weights are " D64 " and " D64, args->n,
                       args->k, packing->n, packing->k);
    const PackedLayout layout = packed_layout(packing);
    Operand *b = &gemm->b;
    *b = (Operand){
        .type = gemm->a.type, .layout = DIRK_COLUMN_MAJOR, .rows = args->k, .columns = args->n, .ld = args->k};
    if (!is_used) /* then it is an ordinary matrix that is never read */
        return DIRK_OK;
    b->packing = packing;
    b->data = (uintptr_t)args->b.data;
    b->ld = layout.strip_bytes / DECODED_BYTES;
    if (!b->data || b->data % PACKED_ALIGNMENT)
        return INVALID("B is packed, so its data must be device memory aligned to 16 bytes, not %p", args->b.data);
    Wide last = 0;
    for (int level = 0; level < 2; level++) {
        int64_t stride = gemm->batches[level] > 1 ? args->b_options.batch_strides[level] : 0;
        last += (Wide)stride * (gemm->batches[level] - 1);
        if (stride < 0 || last >= packing->matrices)
            return INVALID("batches[%d] is " D64 " and B's batch_strides[%d] is " D64
                           ", which counts matrices, but " D64 " are packed",
                           level, gemm->batches[level], level, stride, packing->matrices);
        b->batch_strides[level] = stride * (layout.matrix_bytes / DECODED_BYTES);
    }
    return DIRK_OK;
}

dirk_status read_packed_factors(Gemm *gemm) {
    const Operand *b = &gemm->b;
    int64_t offset = packed_layout(b->packing).factors;
    if (!offset)
        return DIRK_OK;
    if (gemm->column_scale.type)
        return UNSUPPORTED("nvfp4 weights have a scale for each column already; multiply global_scale by this one");
    gemm->column_scale = (Operand){.type = DIRK_F32, .data = b->data + (uint64_t)offset, .rows = 1, .columns = gemm->n};
    for (int level = 0; level < 2; level++)
        gemm->column_scale.batch_strides[level] = b->batch_strides[level] * DECODED_BYTES / (int64_t)sizeof(float);
    return DIRK_OK;
}

typedef struct {
    const GemmForm *form;
} ReorderPlan;

static const RecordField reorder_fields[] = {NESTED_FIELD(ReorderPlan, form, gemm_form_type)};
static const RecordType reorder_type = RECORD_TYPE("dirk.kernels.packed.reorder", "Plan", reorder_fields);

/* Takes workspace for the copy, if there is room for it there and for a row in shared memory. */
static bool place_copy(const Launcher *launcher, const Gemm *gemm, Operand *copy) {
    *copy = (Operand){.type = gemm->a.type, .rows = gemm->m, .columns = gemm->k, .ranged = gemm->a.ranged};
    copy->ld = ceil_to(gemm->k, PACKED_BLOCK_K);
    Wide size = (Wide)copy->ld * gemm->m;
    for (int level = 0; level < 2 && !copy->ranged; level++) {
        copy->batch_strides[level] = gemm->batches[level] > 1 ? (int64_t)MIN(size, INT64_MAX) : 0;
        size *= gemm->batches[level];
    }
    if (size * DECODED_BYTES > workspace_room(launcher->workspace) ||
        copy->ld * DECODED_BYTES > (int64_t)launcher->device->shared_limit)
        return false;
    copy->data = workspace_take(launcher->workspace, (size_t)size * DECODED_BYTES);
    return true;
}

static NOINLINE dirk_status reorder(const Launcher *launcher, const Gemm *gemm, const Operand *copy) {
    Gemm product = without_epilogue(gemm);
    product.n = copy->ld;
    product.d = *copy;
    product.batches[0] = gemm->batches[0];
    product.batches[1] = gemm->batches[1];
    product.group_ends = gemm->group_ends;
    GemmForm form;
    const ReorderPlan plan = {&form};
    KernelCall call;
    call_start(&call, &reorder_type, &plan);
    bind_gemm(&call, &product, &form);
    bind_integer(&call, "columns", gemm->a.columns);
    return launcher_launch(launcher, &call);
}

static NOINLINE dirk_status dispatch_reordered(const Launcher *launcher, const Gemm *given) {
    Packing packing = packing_of(given->b.packing);
    Gemm gemm = *given;
    gemm.k = gemm.b.rows = packing.packed_k;
    Operand copy;
    if (!place_copy(launcher, &gemm, &copy)) /* the portable kernel can take the columns in order by itself */
        return launch_first_accepting(launcher, families, &gemm);
    TRY(reorder(launcher, &gemm, &copy));
    dirk_packing in_order = *given->b.packing;
    packing.is_reordered = false;
    packing_describe(&packing, &in_order);
    gemm.a = copy;
    gemm.b.packing = &in_order;
    return launch_first_accepting(launcher, families, &gemm);
}

dirk_status packed_dispatch(const Launcher *launcher, const Gemm *gemm) {
    if (!arch_has(launcher->device->arch, HAS_CP_ASYNC))
        return UNSUPPORTED("packed weights need %s, and the target is %s", first_target_with(HAS_CP_ASYNC)->name,
                           target_of(launcher->device->arch)->name);
    if (gemm->m > LARGEST_EXTENT)
        return UNSUPPORTED("with packed weights, m may be at most 2^30");
    return is_reordered(&gemm->b) ? dispatch_reordered(launcher, gemm)
                                  : launch_first_accepting(launcher, families, gemm);
}
