/* validate.c: reads dirk_blas's arguments as a GEMM, and refuses those that describe no problem. */
#include "ops/blas/blas.h"

const char *const routine_names[] = {"", "syrk", "herk", "syr2k", "her2k", "symm", "hemm", "trmm", "trsm", NULL};

static bool has_pointer_arrays(const dirk_blas_args *args) { return args->a_flags & DIRK_POINTER_ARRAY; }

static dirk_status check_choices(const dirk_blas_args *args) {
    if (args->routine < DIRK_SYRK || args->routine > DIRK_TRSM)
        return INVALID("the routine is %d, which is no dirk_routine", (int)args->routine);
    if ((unsigned)args->side > DIRK_RIGHT)
        return INVALID("the side is %d, which is no dirk_side", (int)args->side);
    if ((unsigned)args->fill > DIRK_UPPER)
        return INVALID("the fill is %d, which is no dirk_fill", (int)args->fill);
    if ((unsigned)args->diagonal > DIRK_UNIT)
        return INVALID("the diagonal is %d, which is no dirk_diagonal", (int)args->diagonal);
    if (args->diagonal == DIRK_UNIT && !is_triangular(args->routine))
        return INVALID("DIRK_UNIT is for trmm and trsm, not %s", routine_names[args->routine]);
    if ((unsigned)args->math > DIRK_MATH_XOR_POPC)
        return INVALID("math is %d, which is no dirk_math", (int)args->math);
    if (has_pointer_arrays(args) && args->routine != DIRK_TRSM)
        return UNSUPPORTED("DIRK_POINTER_ARRAY is for trsm, not %s", routine_names[args->routine]);
    if (((args->a_flags & ~(unsigned)DIRK_POINTER_ARRAY) | args->b_flags) & ~(unsigned)DIRK_CONJUGATE)
        return INVALID("a_flags is %u and b_flags %u; each must be 0 or DIRK_CONJUGATE", args->a_flags, args->b_flags);
    if (args->routine == DIRK_TRSM && args->b_flags)
        return UNSUPPORTED("trsm cannot conjugate B");
    if (args->reserved)
        return UNSUPPORTED("this dirk_blas_args sets fields that Dirk " DIRK_VERSION " does not know");
    return DIRK_OK;
}

static dirk_status check_numbers(const dirk_blas_args *args) {
    const char *name = routine_names[args->routine];
    bool is_update = is_rank_update(args->routine);
    const char *pair = is_update ? "n and k" : "m and n";
    int64_t first = is_update ? args->n : args->m;
    int64_t second = is_update ? args->k : args->n;
    if (first < 0 || second < 0)
        return INVALID("%s's %s are " D64 " and " D64 "; neither may be negative", name, pair, first, second);
    if (MAX(first, args->n) > LARGEST_EXTENT / 2)
        return UNSUPPORTED("%s's %s are " D64 " and " D64 "; D may have at most 2^29 rows and columns", name, pair,
                           first, second);
    if (args->batches < 0 || args->batches > MOST_BATCHES)
        return INVALID("batches is " D64 "; it must be from 0 to 2^30", args->batches);
    if (args->routine == DIRK_TRSM && (args->beta != 0 || args->beta_imaginary != 0))
        return INVALID("trsm has no C, so its beta must be 0");
    if (args->routine == DIRK_HERK && args->alpha_imaginary != 0)
        return INVALID("herk's alpha must be real, but alpha_imaginary is %g", args->alpha_imaginary);
    if (is_update && is_hermitian(args->routine) && args->beta_imaginary != 0)
        return INVALID("%s's beta must be real, but beta_imaginary is %g", name, args->beta_imaginary);
    return DIRK_OK;
}

typedef struct {
    const char *name;
    const dirk_matrix *matrix;
    int64_t rows, columns, stride;
    unsigned flags;
    bool is_used;
} Given;

static dirk_status read_matrix(const dirk_blas_args *args, const Given *given, Operand *x) {
    int64_t rows = given->is_used ? given->rows : 0;
    int64_t columns = given->is_used ? given->columns : 0;
    dirk_matrix matrix = *given->matrix;
    uintptr_t address = (uintptr_t)matrix.data;
    if (has_pointer_arrays(args) && address % sizeof(void *))
        return INVALID("%s is an array of pointers, and must be aligned as one", given->name);
    if (has_pointer_arrays(args)) /* which need not be aligned as an element is */
        matrix.data = (void *)round_up(address, VECTOR_BYTES);
    TRY(read_strided(given->name, &matrix, rows, columns, MAX(args->batches, 1), given->stride, x));
    if (has_pointer_arrays(args) && x->data)
        x->data = address, x->is_indirect = true;
    if (x->type != DIRK_F32 && x->type != DIRK_F64 && !is_complex(x))
        return UNSUPPORTED("%s is %s; level-3 BLAS takes f32, f64, cf32 or cf64", given->name, element_name(x->type));
    if (x->type != args->a.type)
        return UNSUPPORTED("A is %s and %s is %s; all the matrices must have one type", element_name(args->a.type),
                           given->name, element_name(x->type));
    if (is_interleaved(x->layout))
        return UNSUPPORTED("%s is interleaved; it must be row- or column-major", given->name);
    x->is_conjugate = given->flags & DIRK_CONJUGATE && is_complex(x);
    return DIRK_OK;
}

/* Reads A and B as the caller gave them. syrk and herk have no B, and use A again. */
static dirk_status read_operands(const dirk_blas_args *args, const Gemm *gemm, Operand *a, Operand *b) {
    bool is_update = is_rank_update(args->routine);
    bool reads = gemm->m && gemm->n && gemm->k;
    int64_t a_rows = is_update ? gemm->n : gemm->k;
    int64_t b_columns = is_update ? gemm->k : gemm->n;
    TRY(read_matrix(args, &(Given){"A", &args->a, a_rows, gemm->k, args->a_stride, args->a_flags, reads}, a));
    *b = *a;
    if (args->routine <= DIRK_HERK)
        return DIRK_OK;
    return read_matrix(args, &(Given){"B", &args->b, gemm->m, b_columns, args->b_stride, args->b_flags, reads}, b);
}

static dirk_status read_outputs(const dirk_blas_args *args, Gemm *gemm) {
    if (args->beta != 0 || args->beta_imaginary != 0)
        TRY(read_matrix(args, &(Given){"C", &args->c, gemm->m, gemm->n, args->c_stride, 0, true}, &gemm->c));
    TRY(read_matrix(args, &(Given){"D", &args->d, gemm->m, gemm->n, args->d_stride, 0, true}, &gemm->d));
    if (gemm->d.data && gemm->batches[0] > 1 && !args->d_stride)
        return INVALID("batches is " D64 ", but d_stride is 0, so they would overwrite each other", args->batches);
    return DIRK_OK;
}

static Triangle triangle_of(const dirk_blas_args *args, bool conjugates) {
    Triangle triangle = {.sign = args->fill == DIRK_LOWER ? 1 : -1,
                         .diagonal = DIAGONAL_STORED,
                         .is_mirrored = args->routine == DIRK_SYMM || args->routine == DIRK_HEMM};
    if (args->diagonal == DIRK_UNIT)
        triangle.diagonal = DIAGONAL_ONES;
    else if (conjugates)
        triangle.diagonal = DIAGONAL_REAL;
    return triangle;
}

/* Gives the caller's A and B their places in the GEMM, and marks the matrix that is a triangle. */
static void place_operands(const dirk_blas_args *args, Operand a, Operand b, Gemm *gemm) {
    bool conjugates = is_hermitian(args->routine) && is_complex(&a);
    const Triangle triangle = triangle_of(args, conjugates);
    if (is_rank_update(args->routine)) {
        gemm->a = a;
        gemm->b = transposed(b);
        gemm->b.is_conjugate ^= conjugates;
        gemm->c.triangle = gemm->d.triangle = triangle;
        return;
    }
    if (a.data)
        a.triangle = triangle;
    gemm->a = args->side == DIRK_LEFT ? a : b;
    gemm->b = args->side == DIRK_LEFT ? b : a;
    gemm->is_in_place = is_triangular(args->routine) && b.data && b.data == gemm->d.data;
}

dirk_status blas_validate(const dirk_blas_args *given, BlasProblem *problem) {
    dirk_blas_args args = *given;
    TRY(check_choices(&args));
    TRY(check_numbers(&args));
    if (is_empty_batch(args.batches, args.d_stride))
        args.m = args.n = 0;
    bool is_update = is_rank_update(args.routine);
    int64_t square_extent = args.side == DIRK_LEFT ? args.m : args.n; /* of A, unless the routine is a rank update */
    int64_t k = is_update ? args.k : square_extent;
    bool multiplies = k && (args.alpha != 0 || args.alpha_imaginary != 0);
    Gemm *gemm = &problem->gemm;
    *gemm = (Gemm){.m = is_update ? args.n : args.m,
                   .n = args.n,
                   .k = multiplies ? k : 0,
                   .batches = {MAX(args.batches, 1), 1},
                   .alpha = {multiplies ? args.alpha : 1, multiplies ? args.alpha_imaginary : 0},
                   .beta = {args.beta, args.beta_imaginary},
                   .math = args.math,
                   .accumulator = real_type(args.a.type) == DIRK_F64 ? DIRK_F64 : DIRK_F32};
    Operand a, b;
    TRY(read_operands(&args, gemm, &a, &b));
    TRY(read_outputs(&args, gemm));
    place_operands(&args, a, b, gemm);
    problem->routine = args.routine;
    problem->adds_transpose = multiplies && is_update && args.routine >= DIRK_SYR2K;
    return DIRK_OK;
}

void blas_footprints(const BlasProblem *problem, Footprints *all) {
    const Gemm *gemm = &problem->gemm;
    bool is_a_on_right = gemm->b.triangle.sign;
    operand_footprints(gemm, &gemm->d, "D", OPERAND_OUTPUT, all);
    operand_footprints(gemm, is_a_on_right ? &gemm->b : &gemm->a, "A", OPERAND_INPUT, all);
    operand_footprints(gemm, is_a_on_right ? &gemm->a : &gemm->b, "B",
                       gemm->is_in_place ? OPERAND_IN_PLACE : OPERAND_INPUT, all);
    operand_footprints(gemm, &gemm->c, "C", OPERAND_IN_PLACE, all);
}
