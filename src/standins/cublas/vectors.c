/* gemv, which is a product with one column, and the two routines that work element by element. */
#include "standins/cublas/cublas.h"

/* With a negative increment, the vector starts at the end of its memory. */
static View vector_from(const void *data, int data_type, int64_t length, int64_t increment) {
    return (View){(void *)data,
                  type_from(data_type),
                  length,
                  1,
                  .row_step = increment,
                  .column_step = 1,
                  .offset = increment < 0 ? (1 - length) * increment : 0};
}

static Status gemv(Call *call, const Arguments *args) {
    Handle settings;
    CHECK(open_with(call, args->handle, &settings));
    CHECK(leave_to_real(call, "cuBLAS is faster for vectors"));
    Product product = {.batches = batches_of(args)};
    if (args->m < 0 || args->n < 0) /* cuBLAS takes this, and an x whose increment is 0, whatever its manual says */
        return STATUS_SUCCESS;
    REQUIRE(is_operation(args->transa) && args->ldc && product.batches >= 0);
    CHECK(read_matrix(args->a, args->a_type, OP_N, args->m, args->n, args->lda, &product.a));
    if (is_empty(&product.a) || !product.batches)
        return STATUS_SUCCESS;
    product.a = operated(product.a, args->transa);
    product.b = vector_from(args->b, args->b_type, product.a.columns, args->ldb);
    product.d = vector_from(args->c, args->c_type, product.a.rows, args->ldc);
    place_in_batch(args, args->stride_a, &product.a);
    place_in_batch(args, args->stride_b, &product.b);
    place_in_batch(args, args->stride_c, &product.d);
    product.c = product.d;
    dirk_type scale_type = bytes_of(product.a.type) == 2 ? DIRK_F32 : product.a.type;
    CHECK(read_factor(&settings, args->alpha, scale_type, &product.alpha));
    CHECK(read_factor(&settings, args->beta, scale_type, &product.beta));
    return multiply(call, product);
}

static Status open_sum(Call *call, const Arguments *args, Handle *settings, Sum *sum) {
    CHECK(open_with(call, args->handle, settings));
    CHECK(leave_to_real(call, "Dirk has not been measured in this routine"));
    *sum = (Sum){.batches = 1};
    CHECK(read_matrix(args->a, args->a_type, args->transa, args->m, args->n, args->lda, &sum->a));
    return read_matrix(args->c, args->c_type, OP_N, args->m, args->n, args->ldc, &sum->d);
}

static Status geam(Call *call, const Arguments *args) {
    Handle settings;
    Sum sum;
    CHECK(open_sum(call, args, &settings, &sum));
    CHECK(read_matrix(args->b, args->b_type, args->transb, args->m, args->n, args->ldb, &sum.b));
    if (is_empty(&sum.d))
        return STATUS_SUCCESS;
    REQUIRE(args->a != args->c || (args->transa == OP_N && args->lda == args->ldc));
    REQUIRE(args->b != args->c || (args->transb == OP_N && args->ldb == args->ldc));
    CHECK(read_factor(&settings, args->alpha, sum.d.type, &sum.alpha));
    CHECK(read_factor(&settings, args->beta, sum.d.type, &sum.beta));
    if (!args->a)
        sum.alpha = (Factor){0};
    if (!args->b)
        sum.beta = (Factor){0};
    return add_matrices(call, &sum);
}

static Status dgmm(Call *call, const Arguments *args) {
    Handle settings;
    Sum sum;
    CHECK(open_sum(call, args, &settings, &sum));
    REQUIRE(args->side == SIDE_LEFT || args->side == SIDE_RIGHT);
    REQUIRE(is_empty(&sum.d) || (args->a && args->b));
    View diagonal = vector_from(args->b, args->b_type, args->side == SIDE_LEFT ? args->m : args->n, args->ldb);
    diagonal.column_step = 0;
    sum.alpha.on_device = args->side == SIDE_LEFT ? diagonal : transposed(diagonal);
    return add_matrices(call, &sum);
}

/* clang-format off */
#define SHAPE(X, I) X(int, transa), X(I, m), X(I, n), ALPHA(X)
#define GEMV(X, I) SHAPE(X, I), INPUT(X, I, a), INPUT(X, I, b), BETA(X), OUTPUT(X, I)
#define BATCHED(X, I) GEMV(X, I), X(I, batch_count)
#define STRIDED_BATCHED(X, I) \
    SHAPE(X, I), INPUT(X, I, a), STRIDE(X, a), INPUT(X, I, b), STRIDE(X, b), BETA(X), OUTPUT(X, I), STRIDE(X, c), \
    X(I, batch_count)
#define GEAM(X, I) \
    X(int, transa), X(int, transb), X(I, m), X(I, n), ALPHA(X), INPUT(X, I, a), BETA(X), INPUT(X, I, b), OUTPUT(X, I)
#define DGMM(X, I) X(int, side), X(I, m), X(I, n), INPUT(X, I, a), INPUT(X, I, b), OUTPUT(X, I)

#define BATCHED_GEMVS(prefix, inputs, output) \
    ROUTINE(cublas##prefix##gemvBatched, gemv, BATCHED, TYPES(inputs, output), .form = POINTERS) \
    ROUTINE(cublas##prefix##gemvStridedBatched, gemv, STRIDED_BATCHED, TYPES(inputs, output), .form = STRIDED)
#define ROUTINES(prefix, type) \
    ROUTINE(cublas##prefix##gemv_v2, gemv, GEMV, TYPES(type, type)) \
    BATCHED_GEMVS(prefix, type, type) \
    ROUTINE(cublas##prefix##geam, geam, GEAM, TYPES(type, type)) \
    ROUTINE(cublas##prefix##dgmm, dgmm, DGMM, TYPES(type, type))

ROUTINES(S, R_32F)
ROUTINES(D, R_64F)
ROUTINES(C, C_32F)
ROUTINES(Z, C_64F)
BATCHED_GEMVS(HSH, R_16F, R_16F)
BATCHED_GEMVS(HSS, R_16F, R_32F)
BATCHED_GEMVS(TST, R_16BF, R_16BF)
BATCHED_GEMVS(TSS, R_16BF, R_32F)
