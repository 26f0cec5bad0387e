/* groups.c: groups that are ranges of one axis. It checks their arguments, and guesses their sizes, which only the
 * device knows, for the cost models. */
#include "ops/gemm/gemm.h"
#include <math.h>

static dirk_status cut(const char *name, Operand *x, Ranged ranged) {
    if (!x->type)
        return DIRK_OK;
    if (x->batch_strides[0] || x->is_indirect || x->lds)
        return INVALID(
            "group_ends cuts %s into ranges, so it is one matrix, with no batch stride, pointer array or lds", name);
    x->ranged = ranged;
    if (is_interleaved(x->layout) || (element_bits(x->type) < 8 && is_cut_within_lines(x)))
        return UNSUPPORTED("group_ends cuts %s into ranges, so it cannot be interleaved, or be cut within a byte",
                           name);
    return DIRK_OK;
}

dirk_status check_range_numbers(const dirk_gemm_args *args) {
    if ((unsigned)args->group_axis > DIRK_AXIS_K)
        return INVALID("group_axis is %d, which is no dirk_axis", (int)args->group_axis);
    if (!args->group_ends)
        return args->group_axis ? INVALID("group_axis is set, but group_ends is NULL") : DIRK_OK;
    if (args->group_sizes || args->batches[1] > 1)
        return INVALID("group_ends has an end for each of batches[0], so there can be no %s",
                       args->group_sizes ? "group_sizes" : "second level of the batch");
    if (args->a_metadata || (args->group_axis == DIRK_AXIS_N && args->epilogue.activation == DIRK_SWIGLU))
        return UNSUPPORTED("group_ends cannot go with %s", args->a_metadata ? "a sparse A" : "SwiGLU, if it cuts n");
    if (args->group_axis == DIRK_AXIS_K && args->k > LARGEST_EXTENT)
        return UNSUPPORTED("group_ends cuts a k of " D64 ", which may be at most 2^30", args->k);
    return DIRK_OK;
}

dirk_status cut_into_ranges(Gemm *gemm) {
    for (int side = 0; side < 2; side++) {
        const BlockScales *scales = &gemm->scales[side];
        bool is_cut = gemm->group_axis != (side ? DIRK_AXIS_M : DIRK_AXIS_N);
        if (is_cut && (scales->batch_strides[0] || scales->is_indirect))
            return INVALID("group_ends cuts %s into ranges, so it is one matrix, with no batch stride or pointer array",
                           side ? "b_scales" : "a_scales");
    }
    if (gemm->group_axis == DIRK_AXIS_K) {
        TRY(cut("A", &gemm->a, RANGED_COLUMNS));
        return cut("B", &gemm->b, RANGED_ROWS);
    }
    bool by_rows = gemm->group_axis == DIRK_AXIS_M;
    Ranged ranged = by_rows ? RANGED_ROWS : RANGED_COLUMNS;
    TRY(by_rows ? cut("A", &gemm->a, ranged) : cut("B", &gemm->b, ranged));
    TRY(by_rows ? cut("row_scale", &gemm->row_scale, ranged) : cut("column_scale", &gemm->column_scale, ranged));
    TRY(by_rows ? cut("row_bias", &gemm->row_bias, ranged) : cut("column_bias", &gemm->column_bias, ranged));
    TRY(cut("the preactivation", &gemm->preactivation, ranged));
    TRY(cut("C", &gemm->c, ranged));
    TRY(cut("the residual", &gemm->residual, ranged));
    return cut("D", &gemm->d, ranged);
}

/* If a router dealt the rows out at random, so many groups would get any. One with no k still has its D. */
GroupEstimate estimate_groups(const Gemm *gemm) {
    GroupEstimate estimate = {{gemm->m, gemm->n, gemm->k}, batch_count(gemm)};
    if (!gemm->group_ends)
        return estimate;
    int64_t *extent = &estimate.sizes[gemm->group_axis];
    double groups = (double)estimate.groups;
    if (gemm->group_axis != DIRK_AXIS_K)
        estimate.groups = MIN((int64_t)ceil(groups * -expm1((double)-*extent / groups)), *extent);
    *extent = ceil_div(*extent, estimate.groups);
    return estimate;
}
