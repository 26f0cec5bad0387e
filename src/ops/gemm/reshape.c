/* reshape.c: rewrites a product as others that do the same work. It cuts one that is too large for a kernel into parts,
 * and folds a batch into m or n. A `side` is 0 for m, and 1 for n. */
#include "ops/gemm/gemm.h"

bool can_reshape(const Gemm *gemm) {
    for (size_t i = 0; i < OPERAND_COUNT; i++)
        if (gemm->operands[i].is_indirect || gemm->operands[i].lds || gemm->operands[i].triangle.sign)
            return false;
    if (gemm->preactivation.type || gemm->a_rows)
        return false;
    return !gemm->function && !has_groups(gemm) && !is_sparse(gemm) && !has_block_scales(gemm);
}

/* The operands that have D's extent on one side. The four matrices come first, starting with A or B, and then the two
 * vectors. */
enum { MATRICES_ALONG = 4, OPERANDS_ALONG = 6 };
typedef struct {
    Operand *items[OPERANDS_ALONG];
} Along;

static Along along(Gemm *gemm, int side) {
    if (side)
        return (Along){{&gemm->b, &gemm->c, &gemm->d, &gemm->residual, &gemm->column_scale, &gemm->column_bias}};
    return (Along){{&gemm->a, &gemm->c, &gemm->d, &gemm->residual, &gemm->row_scale, &gemm->row_bias}};
}

/* Narrows an operand to `count` rows or columns from `first` on, which is a multiple of any interleaving. */
static void narrow(Operand *x, bool is_rows, int64_t first, int64_t count) {
    if (!x->type)
        return;
    int64_t run = is_interleaved(x->layout) ? interleaved_elements(x->type) : 1;
    bool is_strided = is_rows == ld_separates_rows(x->layout);
    Wide offset = is_strided ? (Wide)(first / run) * x->ld : (Wide)first * run;
    uint64_t bytes = (uint64_t)(offset * element_bits(x->type) / 8);
    x->data += bytes;
    if (x->imaginary)
        x->imaginary += bytes;
    if (is_rows)
        x->rows = count;
    else
        x->columns = count;
}

Gemm gemm_part(const Gemm *gemm, int64_t row, int64_t column) {
    Gemm part = *gemm;
    part.m = MIN(gemm->m - row, LARGEST_EXTENT);
    part.n = MIN(gemm->n - column, LARGEST_EXTENT);
    for (size_t i = 0; i < OPERANDS_ALONG; i++) {
        narrow(along(&part, 0).items[i], true, row, part.m);
        narrow(along(&part, 1).items[i], false, column, part.n);
    }
    return part;
}

/* Joins the matrices of one level along a side, if each goes on where the one before it ends. */
static bool join(Operand *x, int side, int level, int64_t count) {
    if (!x->type)
        return true;
    int64_t *extent = side ? &x->columns : &x->rows;
    int64_t stride = x->batch_strides[level];
    bool is_strided = x->layout == (side ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR);
    if (is_strided && *extent == 1 && stride >= (side ? x->rows : x->columns)) /* a single row may have any ld */
        x->ld = stride;
    if (is_interleaved(x->layout) || stride != (Wide)*extent * (is_strided ? x->ld : 1))
        return false;
    *extent *= count;
    x->batch_strides[level] = 0;
    return is_strided || !x->ld || x->ld >= *extent;
}

/* Whether the products of one level share the operand and the vectors of a side. */
static bool shares_side(Gemm *gemm, int side, int level) {
    const Along shared = along(gemm, side);
    for (size_t i = MATRICES_ALONG; i < OPERANDS_ALONG; i++)
        if (shared.items[i]->batch_strides[level])
            return false;
    return !shared.items[0]->batch_strides[level];
}

/* Folds one level of the batch into m or n, if every operand allows it. */
static void fold(Gemm *gemm, int side, int level) {
    int64_t count = gemm->batches[level], extent = side ? gemm->n : gemm->m;
    if (count == 1 || extent > LARGEST_EXTENT / count || (side && (is_gated(gemm) || gemm->b.packing)) ||
        !shares_side(gemm, !side, level))
        return;
    Gemm folded = *gemm;
    for (size_t i = 0; i < OPERANDS_ALONG; i++)
        if (!join(along(&folded, side).items[i], side, level, count))
            return;
    if (side)
        folded.n *= count;
    else
        folded.m *= count;
    folded.batches[level] = 1;
    *gemm = folded;
}

/* In grouped-query attention, this reads a head's keys once for all its queries. */
Gemm gemm_folded(const Gemm *gemm) {
    Gemm folded = *gemm;
    for (int level = 0; level < 2; level++)
        for (int side = 0; side < 2; side++)
            fold(&folded, side, level);
    return folded;
}
