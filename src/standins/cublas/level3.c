/* The level-3 routines other than gemm. */
#include "standins/cublas/cublas.h"
#include <dirk/blas.h>

enum { SYRKX = 100, HERKX }; /* beyond dirk_routine: one triangle of a product of two matrices */

static bool is_triangular(int routine) { return routine == DIRK_TRMM || routine == DIRK_TRSM; }
static bool is_update(int routine) { return routine != DIRK_SYMM && routine != DIRK_HEMM && !is_triangular(routine); }
static bool is_hermitian_update(int routine) {
    return routine == DIRK_HERK || routine == DIRK_HER2K || routine == HERKX;
}
static bool has_one_operand(int routine) { return routine == DIRK_SYRK || routine == DIRK_HERK; }

static Status read_matrices(const Arguments *args, Product *product) {
    REQUIRE(args->uplo == FILL_MODE_LOWER || args->uplo == FILL_MODE_UPPER);
    if (is_update(args->routine)) {
        int wrong_transpose = is_hermitian_update(args->routine) ? OP_T : OP_C;
        REQUIRE(!is_complex(type_from(args->c_type)) || args->transa != wrong_transpose);
        CHECK(read_matrix(args->a, args->a_type, args->transa, args->n, args->k, args->lda, &product->a));
        if (has_one_operand(args->routine))
            product->b = product->a;
        else
            CHECK(read_matrix(args->b, args->b_type, args->transa, args->n, args->k, args->ldb, &product->b));
        return read_matrix(args->c, args->c_type, OP_N, args->n, args->n, args->ldc, &product->d);
    }
    REQUIRE((args->side == SIDE_LEFT || args->side == SIDE_RIGHT) &&
            (args->diag == DIAG_NON_UNIT || args->diag == DIAG_UNIT));
    int64_t order = args->side == SIDE_LEFT ? args->m : args->n;
    CHECK(read_matrix(args->a, args->a_type, args->transa, order, order, args->lda, &product->a));
    CHECK(read_matrix(args->c, args->c_type, OP_N, args->m, args->n, args->ldc, &product->d));
    product->b = product->d; /* trsm's B is gathered as a C */
    if (args->routine == DIRK_TRSM)
        return STATUS_SUCCESS;
    return read_matrix(args->b, args->b_type, OP_N, args->m, args->n, args->ldb, &product->b);
}

static Status read_factors(const Handle *settings, const Arguments *args, Product *product) {
    dirk_type type = product->d.type, real_type = type == DIRK_CF32 ? DIRK_F32 : DIRK_F64;
    CHECK(read_factor(settings, args->alpha, args->routine == DIRK_HERK ? real_type : type, &product->alpha));
    if (is_triangular(args->routine))
        return STATUS_SUCCESS;
    return read_factor(settings, args->beta, is_hermitian_update(args->routine) ? real_type : type, &product->beta);
}

/* The factors are the host's, and C is D. */
static Status run_routine(Call *call, const Arguments *args, const Product *product) {
    bool flips = is_triangular(args->routine) && args->transa != OP_N;
    dirk_blas_args blas = {sizeof blas,
                           product->alpha.real,
                           product->beta.real,
                           product->alpha.imaginary,
                           product->beta.imaginary,
                           .routine = (dirk_routine)args->routine,
                           .side = args->side == SIDE_LEFT ? DIRK_LEFT : DIRK_RIGHT,
                           .fill = (args->uplo == FILL_MODE_UPPER) != flips ? DIRK_UPPER : DIRK_LOWER,
                           .diagonal = args->diag == DIAG_UNIT ? DIRK_UNIT : DIRK_NON_UNIT,
                           .m = product->d.rows,
                           .n = product->d.columns,
                           .k = args->k,
                           .a_flags = (product->a.is_conjugate ? DIRK_CONJUGATE : 0) |
                                      (product->a.is_indirect ? DIRK_POINTER_ARRAY : 0),
                           .b_flags = product->b.is_conjugate ? DIRK_CONJUGATE : 0,
                           .math = product->math};
    as_matrix(&product->a, &blas.a);
    as_matrix(&product->b, &blas.b);
    as_matrix(&product->d, &blas.d);
    blas.c = blas.d;
    if (product->batches > 1) {
        blas.batches = product->batches, blas.a_stride = product->a.batch_stride;
        blas.b_stride = blas.d_stride = product->d.batch_stride;
    }
    CHECK(status_from(call, dirk_blas(call->gpu->dirk, &blas, call->stream)));
    call->has_written |= !product->d.is_scratch;
    return STATUS_SUCCESS;
}

/* dirk_blas has neither factors on the device nor syrkx, so the bare product goes to scratch memory first. */
static Status run_in_two_steps(Call *call, const Arguments *args, const Product *product) {
    Product bare = {.alpha = ONE, .a = product->a, .b = product->b, .batches = 1, .math = product->math};
    Sum sum = {product->alpha,  product->beta, .b = product->d,
               .d = product->d, .batches = 1,  .has_real_diagonal = is_hermitian_update(args->routine)};
    if (is_update(args->routine))
        sum.part = args->uplo == FILL_MODE_UPPER ? UPPER_TRIANGLE : LOWER_TRIANGLE;
    if (is_zero(&product->alpha))
        return add_matrices(call, &sum);
    CHECK(scratch_like(call, &product->d, product->d.type, 1, &bare.d));
    if (args->routine >= SYRKX || args->routine == DIRK_HER2K) {
        bare.b = operated(bare.b, sum.has_real_diagonal ? OP_C : OP_T);
        CHECK(multiply(call, bare));
    } else {
        CHECK(run_routine(call, args, &bare));
    }
    sum.a = bare.d;
    CHECK(add_matrices(call, &sum));
    if (args->routine != DIRK_HER2K)
        return STATUS_SUCCESS;
    sum.alpha.on_device.is_conjugate = true, sum.a = operated(bare.d, OP_C), sum.beta = ONE;
    return add_matrices(call, &sum);
}

/* Whether it is a batch that dirk_blas solves as it lies. */
static bool is_small_batch(const Arguments *args, const Handle *settings) {
    int64_t order = args->side == SIDE_LEFT ? args->m : args->n, most = is_complex(type_from(args->a_type)) ? 32 : 64;
    return args->form == POINTERS && settings->pointer_mode == POINTER_MODE_HOST && order <= most;
}

/* Any other is solved in packed copies. */
static Status solve_batch(Call *call, const Arguments *args, const Handle *settings, Product given) {
    Product packed = {.alpha = ONE, .batches = args->batch_count, .math = given.math};
    place_in_batch(args, 0, &given.a);
    place_in_batch(args, 0, &given.d);
    if (!is_zero(&given.alpha)) {
        REQUIRE(given.a.data && given.d.data);
        if (is_small_batch(args, settings)) {
            given.b = given.d, given.batches = packed.batches;
            return run_routine(call, args, &given);
        }
        CHECK(packed_copy(call, &given.a, packed.batches, &packed.a));
        CHECK(packed_copy(call, &given.d, packed.batches, &packed.d));
        packed.b = packed.d;
        CHECK(run_routine(call, args, &packed));
    }
    return add_matrices(call, &(Sum){given.alpha, .a = packed.d, .d = given.d, .batches = packed.batches});
}

static Status level3(Call *call, const Arguments *args) {
    Handle settings;
    Product product = {0};
    CHECK(open_with(call, args->handle, &settings));
    bool wins = is_small_batch(args, &settings) && !is_complex(type_from(args->a_type));
    CHECK(leave_to_real(call, wins ? NULL : "cuBLAS is as fast in the level-3 routines"));
    CHECK(read_matrices(args, &product));
    REQUIRE(batches_of(args) >= 0);
    if (is_empty(&product.d) || !batches_of(args))
        return STATUS_SUCCESS;
    if (args->a_type != args->b_type || args->c_type != args->b_type) /* b_type is always the routine's own */
        return lacking(call, "A and C must both be CUDA_C_32F");
    CHECK(read_factors(&settings, args, &product));
    product.math = math_for(compute_type_under(&settings, COMPUTE_32F), product.a.type);
    if (args->form == POINTERS)
        return solve_batch(call, args, &settings, product);
    bool is_direct = settings.pointer_mode == POINTER_MODE_HOST && args->routine < SYRKX;
    return is_direct ? run_routine(call, args, &product) : run_in_two_steps(call, args, &product);
}

/* clang-format off */
#define UPDATE(X, I) X(int, uplo), X(int, transa), X(I, n), X(I, k), ALPHA(X)
#define RANK_K(X, I) UPDATE(X, I), INPUT(X, I, a), BETA(X), OUTPUT(X, I)
#define RANK_K_EX(X, I) \
    UPDATE(X, I), X(const void *, a), X(int, a_type), X(I, lda), BETA(X), X(void *, c), X(int, c_type), X(I, ldc)
#define RANK_2K(X, I) UPDATE(X, I), INPUT(X, I, a), INPUT(X, I, b), BETA(X), OUTPUT(X, I)
#define OPERANDS(X, I) X(I, m), X(I, n), ALPHA(X), INPUT(X, I, a), INPUT(X, I, b)
#define SYMM(X, I) X(int, side), X(int, uplo), OPERANDS(X, I), BETA(X), OUTPUT(X, I)
#define TRIANGLE(X) X(int, side), X(int, uplo), X(int, transa), X(int, diag)
#define TRMM(X, I) TRIANGLE(X), OPERANDS(X, I), OUTPUT(X, I)
#define TRSM(X, I) TRIANGLE(X), X(I, m), X(I, n), ALPHA(X), INPUT(X, I, a), OUTPUT(X, I)
#define TRSM_BATCHED(X, I) TRSM(X, I), X(I, batch_count)

#define LEVEL3(name, LIST, which, type) ROUTINE(cublas##name, level3, LIST, .routine = (which), TYPES(type, type))
#define ROUTINES(prefix, type) \
    LEVEL3(prefix##syrk_v2, RANK_K, DIRK_SYRK, type) \
    LEVEL3(prefix##syr2k_v2, RANK_2K, DIRK_SYR2K, type) \
    LEVEL3(prefix##syrkx, RANK_2K, SYRKX, type) \
    LEVEL3(prefix##symm_v2, SYMM, DIRK_SYMM, type) \
    LEVEL3(prefix##trmm_v2, TRMM, DIRK_TRMM, type) \
    LEVEL3(prefix##trsm_v2, TRSM, DIRK_TRSM, type) \
    ROUTINE(cublas##prefix##trsmBatched, level3, TRSM_BATCHED, .routine = DIRK_TRSM, TYPES(type, type), .form = POINTERS)
#define COMPLEX_ROUTINES(prefix, type) \
    ROUTINES(prefix, type) \
    LEVEL3(prefix##herk_v2, RANK_K, DIRK_HERK, type) \
    LEVEL3(prefix##her2k_v2, RANK_2K, DIRK_HER2K, type) \
    LEVEL3(prefix##herkx, RANK_2K, HERKX, type) \
    LEVEL3(prefix##hemm_v2, SYMM, DIRK_HEMM, type)

ROUTINES(S, R_32F)
ROUTINES(D, R_64F)
COMPLEX_ROUTINES(C, C_32F)
COMPLEX_ROUTINES(Z, C_64F)
ROUTINE(cublasCsyrkEx, level3, RANK_K_EX, .routine = DIRK_SYRK, .b_type = C_32F)
ROUTINE(cublasCsyrk3mEx, level3, RANK_K_EX, .routine = DIRK_SYRK, .b_type = C_32F)
ROUTINE(cublasCherkEx, level3, RANK_K_EX, .routine = DIRK_HERK, .b_type = C_32F)
ROUTINE(cublasCherk3mEx, level3, RANK_K_EX, .routine = DIRK_HERK, .b_type = C_32F)
