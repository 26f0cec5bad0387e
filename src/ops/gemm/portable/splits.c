/* splits.c: split-K on the portable kernel. The splits run as the second level of a batch, and the combining kernel
 * then adds their results in a fixed order. */
#include "ops/gemm/portable/shape.h"
#include "ops/packed/product.h"

static bool is_plain(const Operand *x) {
    return !is_reordered(x) && !is_interleaved(x->layout) && !x->is_indirect && !x->imaginary && !x->triangle.sign;
}

bool can_split(const Gemm *gemm) {
    return is_plain(&gemm->a) && is_plain(&gemm->b) && is_plain(&gemm->d) && element_bits(gemm->d.type) >= 8 &&
           gemm->batches[1] == 1 && !is_sparse(gemm) && !is_gated(gemm) && !has_groups(gemm) && gemm->k &&
           !gemm->is_batch_invariant && !gemm->a_rows;
}

/* One split's result, for each product. */
static Operand partial_results(const Gemm *gemm) {
    int64_t ld = ceil_to(gemm->n, VECTOR_BYTES / sizeof(float));
    return (Operand){.type = partial_result_type(gemm),
                     .rows = gemm->m,
                     .columns = gemm->n,
                     .ld = ld,
                     .batch_strides = {gemm->batches[0] > 1 ? ld * gemm->m : 0}};
}

int64_t most_splits(const Gemm *gemm, size_t bytes) {
    if (!can_split(gemm))
        return 0;
    const Operand partials = partial_results(gemm);
    int64_t elements = (int64_t)bytes / element_bytes(partials.type);
    return elements / (partials.ld * gemm->m) / gemm->batches[0];
}

Gemm splits_as_batch(const Gemm *gemm, int64_t length, Workspace *workspace) {
    Gemm batch = without_epilogue(gemm);
    batch.whole_k = gemm->k;
    batch.k = batch.a.columns = batch.b.rows = length;
    batch.batches[0] = gemm->batches[0];
    batch.batches[1] = ceil_div(gemm->k, length);
    for (int side = 0; side < 2; side++) {
        Operand *x = &batch.operands[side];
        bool counts_k = x->view || x->layout == k_major_layout(side); /* a view's splits start at a k, not an address */
        x->batch_strides[1] = counts_k ? length : length * x->ld;
    }
    batch.d = partial_results(gemm);
    batch.d.batch_strides[1] = batch.d.ld * gemm->m * gemm->batches[0];
    int64_t elements = batch.d.batch_strides[1] * batch.batches[1];
    batch.d.data = workspace_take(workspace, (size_t)(elements * element_bytes(batch.d.type)));
    return batch;
}

dirk_status add_up_splits(const Launcher *launcher, const Gemm *gemm, const Gemm *splits) {
    Gemm total = *gemm;
    total.a = splits->d;
    total.a.batch_strides[1] = 0;
    total.k = total.n;
    return launch_combine(launcher, &total, COMBINE_ADD, splits->batches[1], splits->d.batch_strides[1]);
}
