/* validate.c: reads dirk_gemm's arguments, and refuses those that describe no problem. */
#include "ops/gemm/gemm.h"
#include "ops/packed/product.h"

/* An operand as the caller describes it. */
typedef struct {
    const char *name;
    const dirk_matrix *matrix;
    const dirk_matrix_options *options;
    int64_t rows, columns;
    bool is_used; /* false if the product is empty, or has no terms that would read it */
} Given;

/* A matrix's memory is `count` runs of `length` contiguous elements, which are ld apart. */
typedef struct {
    Wide length;
    int64_t count;
} Runs;

static Runs runs_of(const Operand *x) {
    bool by_rows = ld_separates_rows(x->layout);
    int64_t along = by_rows ? x->columns : x->rows;
    int64_t across = by_rows ? x->rows : x->columns;
    if (!is_interleaved(x->layout))
        return (Runs){along, across};
    int64_t width = interleaved_elements(x->type);
    return (Runs){(Wide)along * width, across / width + (across % width != 0)};
}

/* Every call comes through here, so it masks with `bytes`, which is a power of two, rather than dividing. */
static dirk_status check_address(const char *name, const char *part, const void *address, int64_t bytes) {
    if ((uintptr_t)address & (uint64_t)(bytes - 1))
        return INVALID("%s%s %p is not aligned to its " D64 "-byte elements", name, part, address, bytes);
    return DIRK_OK;
}

static dirk_status read_ld(const Given *given, const Gemm *gemm, Operand *x) {
    static const char *const layouts[] = {"row-major", "column-major", "row-interleaved", "column-interleaved"};
    const Runs runs = runs_of(x);
    int64_t ld = given->matrix->ld;
    int64_t per_byte = elements_per_byte(x->type);
    Wide in_whole_bytes = (runs.length + per_byte - 1) & -per_byte;
    int64_t packed = (int64_t)MIN(in_whole_bytes, INT64_MAX / 8 * 8);
    if (x->lds || (!ld && gemm->group_sizes))
        return DIRK_OK;
    x->ld = ld ? ld : packed;
    if (x->ld < packed)
        return INVALID("%s is " D64 " x " D64 " and %s, so its ld must be at least " D64 ", not " D64, given->name,
                       x->rows, x->columns, layouts[x->layout], packed, ld);
    if (x->ld & (per_byte - 1))
        return INVALID("%s is %s, so its ld must be a multiple of " D64 ", not " D64, given->name,
                       element_name(x->type), per_byte, ld);
    if (!given->is_used)
        return DIRK_OK;
    int64_t most_elements = (INT64_MAX / 2) >> __builtin_ctzll((uint64_t)element_bytes(x->type));
    if ((Wide)(runs.count - 1) * x->ld + runs.length > most_elements)
        return INVALID("%s, of " D64 " x " D64 " with an ld of " D64 ", is larger than any memory", given->name,
                       x->rows, x->columns, x->ld);
    if (runs.count == 1) /* no address depends on ld then, so it may as well be aligned */
        x->ld = ceil_to(packed, (int64_t)LINE_BYTES * 8 / element_bits(x->type));
    return DIRK_OK;
}

static dirk_status read_batch_strides(const Given *given, const Gemm *gemm, Operand *x) {
    const int64_t longest_reach =
        INT64_MAX >> 6; /* elements, so that both levels together stay within 64 bits of bytes */
    for (int level = 0; level < 2; level++) {
        int64_t stride = gemm->batches[level] > 1 ? given->options->batch_strides[level] : 0;
        if (stride < 0 || (Wide)stride * (gemm->batches[level] - 1) > longest_reach)
            return INVALID("%s's batch_strides[%d] is " D64 ", which is negative or larger than any memory",
                           given->name, level, stride);
        if (!x->is_indirect && stride % 8 * element_bits(x->type) % 8)
            return INVALID("%s is %s, so its batch_strides[%d] must be a whole number of bytes, not " D64 " elements",
                           given->name, element_name(x->type), level, stride);
        x->batch_strides[level] = stride;
    }
    return DIRK_OK;
}

static dirk_status read_operand(const Given *given, const Gemm *gemm, Operand *x) {
    const dirk_matrix *matrix = given->matrix;
    const dirk_matrix_options *options = given->options;
    if (matrix->type < DIRK_F16 || (int)matrix->type >= ELEMENT_END)
        return INVALID("%s's type is %d, which is no dirk_type", given->name, (int)matrix->type);
    if ((unsigned)matrix->layout > DIRK_COLUMN_INTERLEAVED)
        return INVALID("%s's layout is %d, which is no dirk_layout", given->name, (int)matrix->layout);
    if (options->flags & ~(unsigned)(DIRK_POINTER_ARRAY | DIRK_CONJUGATE))
        return INVALID("%s's flags are %u; they combine DIRK_POINTER_ARRAY and DIRK_CONJUGATE", given->name,
                       options->flags);
    *x = (Operand){.type = matrix->type,
                   .layout = matrix->layout,
                   .data = (uintptr_t)matrix->data,
                   .imaginary = (uintptr_t)options->imaginary,
                   .lds = (uintptr_t)options->lds,
                   .is_indirect = options->flags & DIRK_POINTER_ARRAY,
                   .rows = given->rows,
                   .columns = given->columns};
    x->is_conjugate = options->flags & DIRK_CONJUGATE && is_complex(x);
    TRY(read_ld(given, gemm, x));
    TRY(read_batch_strides(given, gemm, x));
    if (!given->is_used) { /* whatever it points at stays unread */
        x->data = x->lds = 0;
        if (x->imaginary) /* it is still planar, so it keeps an aligned address that is not 0 */
            x->imaginary = WORKSPACE_ALIGNMENT;
        x->is_indirect = false;
        return DIRK_OK;
    }
    if (!matrix->data)
        return INVALID("%s is " D64 " x " D64 ", but its data is NULL", given->name, x->rows, x->columns);
    int64_t bytes = x->is_indirect ? (int64_t)sizeof(void *) : element_bytes(x->type);
    TRY(check_address(given->name, "'s address", matrix->data, bytes));
    TRY(check_address(given->name, "'s imaginary", options->imaginary, bytes));
    return check_address(given->name, "'s lds", options->lds, sizeof(int64_t));
}

dirk_status read_strided(const char *name, const dirk_matrix *matrix, int64_t rows, int64_t columns, int64_t batches,
                         int64_t stride, Operand *x) {
    const dirk_matrix_options options = {.batch_strides = {stride}};
    return read_operand(&(Given){name, matrix, &options, rows, columns, rows && columns},
                        &(Gemm){.batches = {batches, 1}}, x);
}

static dirk_status read_vector(const char *name, const dirk_vector *vector, bool by_rows, const Gemm *gemm,
                               Operand *x) {
    if (!vector->data)
        return DIRK_OK;
    int64_t rows = by_rows ? gemm->m : 1;
    int64_t columns = by_rows ? 1 : gemm->n;
    const dirk_matrix matrix = {.data = (void *)vector->data,
                                .type = vector->type,
                                .layout = by_rows ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR,
                                .ld = MAX(rows * columns, 1)};
    const dirk_matrix_options options = {.batch_strides = {vector->batch_strides[0], vector->batch_strides[1]}};
    TRY(read_operand(&(Given){name, &matrix, &options, rows, columns, true}, gemm, x));
    x->ld = 0; /* so that it repeats across D */
    return DIRK_OK;
}

static dirk_status read_epilogue(const dirk_epilogue *epilogue, Gemm *gemm) {
    TRY(read_vector("row_scale", &epilogue->row_scale, true, gemm, &gemm->row_scale));
    TRY(read_vector("row_bias", &epilogue->row_bias, true, gemm, &gemm->row_bias));
    TRY(read_vector("column_scale", &epilogue->column_scale, false, gemm, &gemm->column_scale));
    TRY(read_vector("column_bias", &epilogue->column_bias, false, gemm, &gemm->column_bias));
    if (!epilogue->residual.data)
        return DIRK_OK;
    return read_operand(
        &(Given){"the residual", &epilogue->residual, &epilogue->residual_options, gemm->m, gemm->d.columns, true},
        gemm, &gemm->residual);
}

/* Refuses the usual mistake of a missing stride in plain words. A launch also has the exact check of overlaps. */
static dirk_status check_output_strides(const Gemm *gemm) {
    const Operand *d = &gemm->d;
    bool has_known_runs = !d->is_indirect && !gemm->group_sizes && !is_interleaved(d->layout);
    Wide least_stride = has_known_runs ? runs_of(d).length : 1;
    for (int level = 0; level < 2; level++)
        if (gemm->batches[level] > 1 && d->batch_strides[level] < least_stride)
            return INVALID("batches[%d] is " D64 ", but D's batch_strides[%d] is " D64
                           ", so they would overwrite each other",
                           level, gemm->batches[level], level, d->batch_strides[level]);
    return DIRK_OK;
}

static dirk_status read_metadata(const dirk_gemm_args *args, bool is_used, Gemm *gemm) {
    const dirk_matrix metadata = {(void *)args->a_metadata, DIRK_U8, DIRK_ROW_MAJOR, 1};
    const dirk_matrix_options options = {.batch_strides = {args->a_metadata_strides[0], args->a_metadata_strides[1]}};
    TRY(read_operand(&(Given){"a_metadata", &metadata, &options, 1, 1, is_used}, gemm, &gemm->metadata));
    if (is_used && operand_alignment(&gemm->metadata) < METADATA_ALIGNMENT)
        return INVALID("a_metadata %p and its strides must be multiples of 16 bytes", args->a_metadata);
    return DIRK_OK;
}

static dirk_status read_matrices(const dirk_gemm_args *args, Gemm *gemm) {
    bool writes = args->m && args->n;
    bool reads = writes && gemm->k;
    bool has_metadata = args->a_metadata && args->a.type >= DIRK_F16 && (int)args->a.type < ELEMENT_END;
    int64_t a_columns = has_metadata ? sparse_columns(args->a.type, args->k) : args->k;
    int64_t a_rows = args->a_rows ? args->a_stored_rows : args->m;
    int64_t input_columns = gemm->activation == DIRK_SWIGLU && gemm->takes_gradient ? 2 * args->n : args->n;
    int64_t d_columns = is_gated(gemm) ? args->n / 2 : input_columns;
    TRY(read_operand(&(Given){"A", &args->a, &args->a_options, a_rows, a_columns, reads && a_rows}, gemm, &gemm->a));
    if (args->b_packing)
        TRY(read_packed(args, reads, gemm));
    else
        TRY(read_operand(&(Given){"B", &args->b, &args->b_options, args->k, args->n, reads}, gemm, &gemm->b));
    if (args->device_beta || args->beta != 0 || args->beta_imaginary != 0)
        TRY(read_operand(&(Given){"C", &args->c, &args->c_options, args->m, args->n, writes}, gemm, &gemm->c));
    TRY(read_operand(&(Given){"D", &args->d, &args->d_options, args->m, d_columns, writes}, gemm, &gemm->d));
    if (args->preactivation.type || args->preactivation.data) {
        const Given given = {
            "the preactivation", &args->preactivation, &args->preactivation_options, args->m, input_columns, writes};
        TRY(read_operand(&given, gemm, &gemm->preactivation));
        TRY(place_halves(gemm));
    }
    if (writes && (!gemm->group_ends || gemm->group_axis == DIRK_AXIS_K))
        TRY(check_output_strides(gemm));
    return has_metadata ? read_metadata(args, reads, gemm) : DIRK_OK;
}

static dirk_status check_numbers(const dirk_gemm_args *args) {
    if (args->m < 0 || args->n < 0 || args->k < 0)
        return INVALID("m, n and k are " D64 ", " D64 " and " D64 "; none may be negative", args->m, args->n, args->k);
    if (args->batches[0] < 0 || args->batches[1] < 0 ||
        (Wide)MAX(args->batches[0], 1) * MAX(args->batches[1], 1) > MOST_BATCHES)
        return INVALID("batches is " D64 " x " D64 "; neither may be negative, nor their product over 2^30",
                       args->batches[0], args->batches[1]);
    if ((unsigned)args->math > DIRK_MATH_XOR_POPC)
        return INVALID("math is %d, which is no dirk_math", (int)args->math);
    if ((unsigned)args->accumulator >= ELEMENT_END)
        return INVALID("the accumulator is %d, which is no dirk_type", (int)args->accumulator);
    if ((unsigned)args->epilogue.activation > DIRK_SWIGLU)
        return INVALID("the activation is %d, which is no dirk_activation", (int)args->epilogue.activation);
    if (args->epilogue.activation == DIRK_SWIGLU && !args->activation_gradient && args->n % 2)
        return INVALID("SwiGLU pairs the two halves of n, so n must be even, not " D64, args->n);
    return DIRK_OK;
}

static dirk_type natural_accumulator(const Gemm *gemm) {
    if (elements[gemm->a.type].kind == ELEMENT_INTEGER && elements[gemm->b.type].kind == ELEMENT_INTEGER)
        return DIRK_S32;
    return real_type(gemm->a.type) == DIRK_F64 ? DIRK_F64 : DIRK_F32;
}

static dirk_status check_device_scalars(const dirk_gemm_args *args, const Gemm *gemm) {
    int64_t bytes = gemm->accumulator == DIRK_F64 ? sizeof(double) : sizeof(float);
    TRY(check_address("device_alpha", "", args->device_alpha, bytes));
    TRY(check_address("device_beta", "", args->device_beta, bytes));
    TRY(check_address("a_scale", "", args->epilogue.a_scale, sizeof(float)));
    TRY(check_address("b_scale", "", args->epilogue.b_scale, sizeof(float)));
    TRY(check_address("d_scale", "", args->epilogue.d_scale, sizeof(float)));
    TRY(check_address("group_ends", "", args->group_ends, sizeof(int32_t)));
    TRY(check_address("amax", "", args->amax, sizeof(float)));
    return check_address("group_sizes", "", args->group_sizes, sizeof(int32_t));
}

dirk_status gemm_validate(const dirk_gemm_args *args, Gemm *gemm) {
    TRY(check_numbers(args));
    TRY(check_range_numbers(args));
    TRY(check_preactivation(args));
    TRY(check_a_rows(args));
    dirk_gemm_args emptied;
    if ((args->group_ends && !args->batches[0]) || is_empty_batch(args->batches[0], args->d_options.batch_strides[0]) ||
        is_empty_batch(args->batches[1], args->d_options.batch_strides[1])) {
        emptied = *args;
        emptied.m = 0;
        args = &emptied;
    }
    bool multiplies = args->k && (args->device_alpha || args->alpha != 0 || args->alpha_imaginary != 0);
    bool has_alpha = multiplies && !args->device_alpha;
    const dirk_epilogue *epilogue = &args->epilogue;
    *gemm = (Gemm){.m = args->m,
                   .n = args->n,
                   .k = multiplies ? args->k : 0,
                   .batches = {MAX(args->batches[0], 1), MAX(args->batches[1], 1)},
                   .alpha = {has_alpha ? args->alpha : 1, has_alpha ? args->alpha_imaginary : 0},
                   .beta = {args->beta, args->beta_imaginary},
                   .math = args->math,
                   .activation = epilogue->activation,
                   .saturates = epilogue->saturate,
                   .function = epilogue->function,
                   .device_alpha = multiplies ? (uintptr_t)args->device_alpha : 0,
                   .device_beta = (uintptr_t)args->device_beta,
                   .a_scale = (uintptr_t)epilogue->a_scale,
                   .b_scale = (uintptr_t)epilogue->b_scale,
                   .d_scale = (uintptr_t)epilogue->d_scale,
                   .group_sizes = (uintptr_t)args->group_sizes,
                   .group_ends = (uintptr_t)args->group_ends,
                   .takes_gradient = args->activation_gradient,
                   .a_rows = multiplies ? (uintptr_t)args->a_rows : 0,
                   .group_axis = args->group_axis,
                   .amax = (uintptr_t)args->amax,
                   .is_batch_invariant = args->batch_invariant,
                   .function_data = (uintptr_t)epilogue->function_data};
    TRY(read_matrices(args, gemm));
    TRY(read_epilogue(epilogue, gemm));
    if (gemm->b.packing)
        TRY(read_packed_factors(gemm));
    TRY(read_block_scales(args, gemm));
    if (gemm->group_ends)
        TRY(cut_into_ranges(gemm));
    dirk_type natural = natural_accumulator(gemm);
    /* A complex product may name its accumulator by the complex type, or by the type of its parts. */
    bool is_natural = !args->accumulator || (is_complex(&gemm->a) && real_type(args->accumulator) == natural);
    gemm->accumulator = is_natural ? natural : args->accumulator;
    return check_device_scalars(args, gemm);
}
