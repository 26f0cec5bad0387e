/* solve.c: trsm. It halves the triangle until a block fits lib/kernels/blas/substitution.py, and the GEMM takes each
 * half's solution out of the other's right-hand sides. So nearly all of the work is the GEMM's. */
#include "ops/blas/blas.h"

/* substitution.py describes the fields. */
typedef struct {
    const char *type;
    int order, columns, team, teams;
    bool has_unit_diagonal, conjugates_triangle, is_indirect;
    bool triangle_by_rows, source_by_rows, result_by_rows;
} SubstitutionPlan;

static const RecordField plan_fields[] = {
    PLAIN_FIELD(SubstitutionPlan, type),
    PLAIN_FIELD(SubstitutionPlan, order),
    PLAIN_FIELD(SubstitutionPlan, columns),
    PLAIN_FIELD(SubstitutionPlan, team),
    PLAIN_FIELD(SubstitutionPlan, teams),
    PLAIN_FIELD(SubstitutionPlan, has_unit_diagonal),
    PLAIN_FIELD(SubstitutionPlan, conjugates_triangle),
    PLAIN_FIELD(SubstitutionPlan, is_indirect),
    PLAIN_FIELD(SubstitutionPlan, triangle_by_rows),
    PLAIN_FIELD(SubstitutionPlan, source_by_rows),
    PLAIN_FIELD(SubstitutionPlan, result_by_rows),
};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.blas.substitution", "Plan", plan_fields);

/* Small triangles share a block, as do those with few right-hand sides. Each row fits 48 KiB of shared memory in every
 * type that uses it. */
static const struct {
    int order, columns, team, teams;
} shapes[] = {{8, 8, 8, 16}, {16, 16, 16, 4}, {32, 4, 32, 4}, {32, 32, 64, 1}, {64, 4, 64, 2}, {64, 32, 128, 1}};

enum { MOST_STRIPS = 1 << 30 }; /* in a launch, which numbers them in 32 bits */

/* A column's unknowns must fit a thread's registers. */
static int largest_order(const Operand *x) { return is_complex(x) ? 32 : 64; }

/* T X = alpha B, with the triangle on the left. */
typedef struct {
    Operand triangle, source, result;
    double alpha[2];
} System;

static int64_t row_stride(const Operand *x) { return x->layout == DIRK_ROW_MAJOR ? x->ld : 1; }
static int64_t column_stride(const Operand *x) { return x->layout == DIRK_ROW_MAJOR ? 1 : x->ld; }

static Operand block_of(Operand x, int64_t first_row, int64_t rows, int64_t first_column, int64_t columns) {
    x.data += (DeviceAddress)((first_row * row_stride(&x) + first_column * column_stride(&x)) * element_bytes(x.type));
    x.rows = rows;
    x.columns = columns;
    return x;
}

static Operand rows_of(Operand x, int64_t first, int64_t count) { return block_of(x, first, count, 0, x.columns); }

/* A direction of -1 has the kernel count from the last row or column. */
static void bind_matrices(KernelCall *call, const char *prefix, const Operand *x, int64_t first_batch, int down,
                          int across) {
    int64_t bytes = element_bytes(x->type);
    Operand corner = block_of(*x, down < 0 ? x->rows - 1 : 0, 1, across < 0 ? x->columns - 1 : 0, 1);
    int64_t batch_stride = x->batch_strides[0] * (x->is_indirect ? (int64_t)sizeof(void *) : bytes);
    bind_prefix(call, prefix);
    bind_address(call, "data", x->data + (DeviceAddress)(first_batch * batch_stride));
    bind_integer(call, "offset", (int64_t)(corner.data - x->data));
    bind_integer(call, "batch_stride", batch_stride);
    bind_integer(call, "row_stride", down * row_stride(x) * bytes);
    bind_integer(call, "column_stride", across * column_stride(x) * bytes);
}

/* `order` is the whole triangle's, so that all its blocks take one kernel. */
static dirk_status substitute(const Launcher *launcher, const System *system, int64_t order, int64_t batches) {
    const Operand *triangle = &system->triangle, *result = &system->result;
    size_t i = 0;
    while (shapes[i].order < MIN(order, largest_order(triangle)))
        i++;
    if (i + 1 < COUNT_OF(shapes) && shapes[i + 1].order == shapes[i].order && result->columns > shapes[i].columns)
        i++;
    const SubstitutionPlan plan = {.type = element_name(triangle->type),
                                   .order = shapes[i].order,
                                   .columns = shapes[i].columns,
                                   .team = shapes[i].team,
                                   .teams = shapes[i].teams,
                                   .has_unit_diagonal = triangle->triangle.diagonal == DIAGONAL_ONES,
                                   .conjugates_triangle = triangle->is_conjugate,
                                   .is_indirect = triangle->is_indirect,
                                   .triangle_by_rows = triangle->layout == DIRK_ROW_MAJOR,
                                   .source_by_rows = system->source.layout == DIRK_ROW_MAJOR,
                                   .result_by_rows = result->layout == DIRK_ROW_MAJOR};
    int direction = triangle->triangle.sign;
    int64_t most_batches = MOST_STRIPS / ceil_div(result->columns, plan.columns);
    for (int64_t first = 0; first < batches; first += most_batches) {
        KernelCall call;
        call_start(&call, &plan_type, &plan);
        bind_integer(&call, "rows", result->rows);
        bind_integer(&call, "columns", result->columns);
        bind_integer(&call, "batches", MIN(batches - first, most_batches));
        bind_real(&call, "alpha", system->alpha[0]);
        bind_real(&call, "alpha_imaginary", system->alpha[1]);
        bind_matrices(&call, "triangle_", triangle, first, direction, direction);
        bind_matrices(&call, "source_", &system->source, first, direction, 1);
        bind_matrices(&call, "result_", result, first, direction, 1);
        TRY(launcher_launch(launcher, &call));
    }
    return DIRK_OK;
}

static System part_of(const System *system, int64_t first, int64_t count) {
    System part = *system;
    part.triangle = block_of(system->triangle, first, count, first, count);
    part.source = rows_of(system->source, first, count);
    part.result = rows_of(system->result, first, count);
    return part;
}

/* `whole` gives the batch and the arithmetic. */
static dirk_status solve(const Launcher *launcher, const Gemm *whole, const System *system) {
    int64_t rows = system->result.rows, top = largest_order(&system->triangle);
    if (rows <= top)
        return substitute(launcher, system, whole->k, whole->batches[0]);
    if (system->triangle.is_indirect)
        return UNSUPPORTED("trsm takes arrays of pointers for triangles of up to " D64 " rows, and this has " D64, top,
                           rows);
    while (2 * top < rows) /* a power of two keeps the alignment, and whole tiles */
        top *= 2;
    const int64_t firsts[] = {0, top}, counts[] = {top, rows - top};
    int early = system->triangle.triangle.sign < 0, late = !early; /* an upper triangle is solved from the bottom */
    System solved = part_of(system, firsts[early], counts[early]), rest = part_of(system, firsts[late], counts[late]);
    TRY(solve(launcher, whole, &solved));

    Gemm update = {.m = counts[late],
                   .n = system->result.columns,
                   .k = counts[early],
                   .batches = {whole->batches[0], 1},
                   .alpha = {-1},
                   .beta = {system->alpha[0], system->alpha[1]},
                   .math = whole->math,
                   .accumulator = whole->accumulator};
    update.a = block_of(system->triangle, firsts[late], counts[late], firsts[early], counts[early]);
    update.a.triangle = (Triangle){0};
    update.b = solved.result;
    update.c = rest.source;
    update.d = rest.result;
    launcher->workspace->used = 0;
    TRY(gemm_dispatch(launcher, &update));
    return solve(launcher, whole, &(System){rest.triangle, rest.result, rest.result, {1}});
}

dirk_status blas_solve(const Launcher *given, const Gemm *gemm) {
    const Launcher launcher = launcher_for_side_step(given);
    System system = {gemm->a, gemm->b, gemm->d, {gemm->alpha[0], gemm->alpha[1]}};
    if (gemm->b.triangle.sign) { /* X T = B is T' X' = B' */
        system.triangle = transposed(gemm->b);
        system.source = transposed(gemm->a);
        system.result = transposed(gemm->d);
    }
    return solve(&launcher, gemm, &system);
}
