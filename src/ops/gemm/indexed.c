/* indexed.c: an A whose rows a_rows picks from a stored matrix. */
#include "ops/gemm/gemm.h"

static bool is_half(dirk_type type) { return type == DIRK_F16 || type == DIRK_BF16; }

dirk_status check_a_rows(const dirk_gemm_args *args) {
    if (!args->a_rows)
        return args->a_stored_rows ? INVALID("a_stored_rows is set, but a_rows is NULL") : DIRK_OK;
    if (args->a_stored_rows < 0 || args->a_stored_rows > INT32_MAX || args->m > LARGEST_EXTENT)
        return INVALID("a_stored_rows is " D64 " and m is " D64
                       "; with a_rows they must be from 0 to 2^31 - 1 and 2^30",
                       args->a_stored_rows, args->m);
    if ((uintptr_t)args->a_rows % sizeof(int32_t))
        return INVALID("a_rows %p is not aligned to its 4-byte elements", (const void *)args->a_rows);
    if (args->b_packing)
        return UNSUPPORTED("a_rows cannot go with packed weights; gather the rows first");
    if (!is_half(args->a.type) || args->b.type != args->a.type || args->a.layout != DIRK_ROW_MAJOR ||
        args->a_options.imaginary || args->a_metadata)
        return UNSUPPORTED("with a_rows, A must be row-major and dense, and A and B both real f16 or both bf16");
    if (args->group_sizes || (args->group_ends && args->group_axis != DIRK_AXIS_M))
        return UNSUPPORTED("with a_rows, groups can only be ranges of m");
    return DIRK_OK;
}
