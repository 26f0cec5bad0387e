/* gemm.c: the operations gemm and spgemm. A planar batch is stored as all its real planes and then the imaginary. */
#include "profile/operations/gemm.h"
#include <dirk/sparse.h>
#include <stdlib.h>

static bool is_spgemm(const Problem *problem) { return problem->operation == &profiled_spgemm; }
static bool is_grouped(const Problem *problem) { return problem->variant.gemm_kind == GEMM_GROUPED; }
static bool is_indirect(const Problem *problem) {
    return is_grouped(problem) || problem->variant.gemm_kind == GEMM_PLANAR_ARRAY;
}

static void settle(Problem *problem) {
    static const dirk_type usual[] = {DIRK_F16, [SCALES_MX] = DIRK_E4M3, [SCALES_NVFP4] = DIRK_E2M1};
    settle_tensors(problem, settle_block_scales(problem) ? DIRK_E4M3 : usual[problem->variant.scales],
                   (dirk_layout[]){DIRK_ROW_MAJOR, DIRK_COLUMN_MAJOR, DIRK_ROW_MAJOR});
}

static dirk_status check_fit(const Problem *problem) {
    bool a_along_k = problem->a.layout != DIRK_COLUMN_MAJOR, b_along_k = problem->b.layout != DIRK_ROW_MAJOR;
    int64_t stored = is_spgemm(problem) ? sparse_columns(problem->a.element->type, problem->k) : problem->k;
    TRY(check_alignment(problem, "A", &problem->a, a_along_k ? stored : problem->m));
    TRY(check_alignment(problem, "B", &problem->b, b_along_k ? problem->k : problem->n));
    return check_output(problem, problem->d.layout == DIRK_ROW_MAJOR ? problem->n : problem->m);
}

static Counts count(const Problem *problem) {
    double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    double products = (double)product_count(problem), passes = problem->beta != 0 ? 2 : 1;
    double bytes = counted_bytes(&problem->a, m, is_spgemm(problem) ? floor(k / 2) : k) +
                   counted_bytes(&problem->b, n, k) + passes * counted_bytes(&problem->c, m, n);
    if (is_spgemm(problem)) { /* a word of metadata describes 16 bytes of A's values */
        int64_t bits = MAX(element_bits(problem->a.element->type), 1);
        bytes += (bits < 16 ? 4 : 2) * m * floor(floor(k / 2) * (double)bits / 128);
    }
    return (Counts){products * bytes * (1 + is_planar(problem->variant)),
                    2 * products * (m * n * k + m * n) * real_products(problem),
                    m * n * k * products * (real_products(problem) > 1 ? 4 : 1)};
}

static size_t metadata_stride(const Workload *workload) {
    return workload->bytes[PART_METADATA] / (size_t)workload->host[PART_A].count;
}

/* The shape of one plane on the device. */
static HostMatrix stored_matrix(const Workload *workload, Part part) {
    HostMatrix matrix = workload->host[part];
    matrix.count >>= is_planar(workload->problem.variant);
    if (part == PART_A && is_spgemm(&workload->problem))
        matrix.columns = sparse_columns(matrix.element->type, matrix.columns);
    return matrix;
}

static void set_strides(const Problem *problem, int64_t matrices, int64_t stride, int64_t strides[2]) {
    int64_t inner = MAX(problem->batch.inner, 1);
    bool is_shared = matrices < product_count(problem);
    strides[0] = is_shared || inner == 1 ? 0 : stride;
    strides[1] = problem->batch.outer <= 1 ? 0 : is_shared ? stride : stride * inner;
}

dirk_gemm_args strided_gemm_args(const Workload *workload, int copy) {
    const Problem *problem = &workload->problem;
    dirk_gemm_args args = {.size = sizeof args,
                           .alpha = problem->alpha,
                           .beta = problem->beta,
                           .m = problem->m,
                           .n = problem->n,
                           .k = problem->k,
                           .math = problem->math,
                           .batch_invariant = problem->is_batch_invariant,
                           .accumulator = problem->accumulator,
                           .a_options.flags = problem->a.is_conjugated ? DIRK_CONJUGATE : 0,
                           .b_options.flags = problem->b.is_conjugated ? DIRK_CONJUGATE : 0};
    if (product_count(problem) > 1) {
        args.batches[0] = problem->batch.inner;
        args.batches[1] = problem->batch.outer;
    }
    dirk_matrix *matrices[] = {&args.a, &args.b, &args.c, &args.d};
    dirk_matrix_options *options[] = {&args.a_options, &args.b_options, &args.c_options, &args.d_options};
    for (int i = 0; i < MATRICES; i++) {
        const HostMatrix stored = stored_matrix(workload, i);
        if (!stored.count)
            continue;
        *matrices[i] = matrix_on_device(&stored, workload_pointer(workload, i, copy));
        set_strides(problem, stored.count, matrix_stride(&stored), options[i]->batch_strides);
        if (is_planar(problem->variant))
            options[i]->imaginary = (char *)matrices[i]->data + matrix_bytes(&stored);
    }
    if (is_spgemm(problem)) {
        args.a_metadata = workload_pointer(workload, PART_METADATA, copy);
        set_strides(problem, workload->host[PART_A].count, (int64_t)metadata_stride(workload), args.a_metadata_strides);
    }
    for (int side = 0; side < 2 && workload->host[PART_A_SCALES + side].count; side++) {
        const HostMatrix *host = &workload->host[PART_A_SCALES + side];
        dirk_block_scales *scales = side ? &args.b_scales : &args.a_scales;
        *scales = (problem->variant.scales ? scale_tiles_of : block_scales_of)(workload, side, copy);
        set_strides(problem, host->count, matrix_stride(host), scales->batch_strides);
    }
    return args;
}

/* The tables are the addresses of each matrix's real and imaginary planes, and then the groups' sizes. */
enum { ADDRESS_TABLES = 2 * MATRICES };

void use_pointer_arrays(const Workload *workload, int copy, dirk_gemm_args *args) {
    int64_t products = product_count(&workload->problem);
    DeviceAddress *tables = workload_pointer(workload, PART_TABLES, copy);
    dirk_matrix *matrices[] = {&args->a, &args->b, &args->c, &args->d};
    dirk_matrix_options *options[] = {&args->a_options, &args->b_options, &args->c_options, &args->d_options};
    args->batches[0] = products, args->batches[1] = 1;
    for (int i = 0; i < MATRICES; i++) {
        if (!workload->host[i].count)
            continue;
        matrices[i]->data = tables + 2 * i * products;
        *options[i] = (dirk_matrix_options){.batch_strides = {1},
                                            .imaginary = options[i]->imaginary ? tables + (2 * i + 1) * products : NULL,
                                            .flags = options[i]->flags | DIRK_POINTER_ARRAY};
    }
    if (is_grouped(&workload->problem))
        args->group_sizes = (const int32_t *)(tables + ADDRESS_TABLES * products);
}

static dirk_gemm_args gemm_args(const Workload *workload, int copy) {
    dirk_gemm_args args = strided_gemm_args(workload, copy);
    if (is_indirect(&workload->problem))
        use_pointer_arrays(workload, copy, &args);
    return args;
}

static double read_planes(const void *context, int part, int64_t product, int64_t row, int64_t column, int plane) {
    const Workload *workload = context;
    int64_t matrices = workload->host[part].count / 2;
    return matrix_at(&workload->host[part], plane * matrices + product / (workload->inputs.products / matrices), row,
                     column, 0);
}

static void view_planes(Workload *workload) {
    static const ElementType halves[] = {{"cf16", DIRK_CF32, 11, -14, -INFINITY, INFINITY},
                                         {"cbf16", DIRK_CF32, 8, -126, -INFINITY, INFINITY}};
    for (int i = 0; i < MATRICES; i++) {
        HostMatrix view = stored_matrix(workload, i);
        dirk_type type = view.element->type;
        view.element = type == DIRK_F16 || type == DIRK_BF16 ? &halves[type == DIRK_BF16] : element_type_of(DIRK_CF32);
        product_view(workload, i, view, read_planes);
    }
}

static dirk_status describe(Workload *workload) {
    const Problem *problem = &workload->problem;
    int64_t planes = 1 + is_planar(problem->variant), m = problem->m, n = problem->n, k = problem->k;
    int64_t all = planes * product_count(problem), runs = planes * MAX(problem->batch.outer, 1);
    TRY(product_describe(workload));
    if (is_spgemm(problem) != (problem->variant.gemm_kind == GEMM_SPARSE))
        return error_set(DIRK_UNSUPPORTED, "--gemm_kind=spgemm and --operation=spgemm go together");
    TRY(workload_shape(workload, PART_A, &problem->a, m, k, problem->broadcast == BROADCAST_A ? runs : all));
    TRY(workload_shape(workload, PART_B, &problem->b, k, n, problem->broadcast == BROADCAST_B ? runs : all));
    TRY(workload_shape(workload, PART_C, &problem->c, m, n, problem->beta != 0 ? all : 0));
    TRY(workload_shape(workload, PART_D, &problem->d, m, n, all));
    if (problem->broadcast || is_indirect(problem))
        workload->bytes[PART_TABLES] = (size_t)product_count(problem) * (ADDRESS_TABLES + 2) * sizeof(DeviceAddress);
    if (problem->variant.scales)
        TRY(describe_scale_tiles(workload));
    if (problem->scale_sizes[2])
        TRY(describe_block_scales(workload));
    if (is_planar(problem->variant))
        view_planes(workload);
    if (!is_spgemm(problem))
        return DIRK_OK;
    size_t metadata_bytes;
    TRY(dirk_sparse_sizes(problem->a.element->type, m, k, NULL, &metadata_bytes));
    const HostMatrix values = stored_matrix(workload, PART_A);
    workload->bytes[PART_A] = matrix_bytes(&values);
    workload->bytes[PART_METADATA] = round_up(metadata_bytes, METADATA_ALIGNMENT) * (size_t)values.count;
    return DIRK_OK;
}

static void write_tables(const Workload *workload, int copy, DeviceAddress *tables) {
    const Problem *problem = &workload->problem;
    int64_t products = product_count(problem);
    int32_t *sizes = (int32_t *)(tables + ADDRESS_TABLES * products);
    for (int64_t product = 0; product < products; product++) {
        *sizes++ = (int32_t)problem->m, *sizes++ = (int32_t)problem->n, *sizes++ = (int32_t)problem->k;
        for (int table = 0; table < ADDRESS_TABLES; table++) {
            const HostMatrix stored = stored_matrix(workload, table / 2);
            if (stored.count)
                tables[table * products + product] =
                    workload_address(workload, table / 2, copy) +
                    (size_t)(table % 2 * stored.count + product / (products / stored.count)) *
                        (matrix_bytes(&stored) / (size_t)stored.count);
        }
    }
}

static dirk_status upload_tables(const Workload *workload) {
    size_t bytes = workload->bytes[PART_TABLES];
    DeviceAddress *tables = calloc(1, bytes);
    dirk_status status = tables ? DIRK_OK : error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    for (int copy = 0; tables && status == DIRK_OK && copy < workload->copies; copy++) {
        write_tables(workload, copy, tables);
        status = device_upload(workload->device, workload_address(workload, PART_TABLES, copy), tables, bytes);
    }
    free(tables);
    return status;
}

static dirk_status compress(const Workload *workload, DeviceAddress dense) {
    const HostMatrix *a = &workload->host[PART_A], values = stored_matrix(workload, PART_A);
    dirk_sparse_args args = {.size = sizeof args,
                             .m = a->rows,
                             .k = a->columns,
                             .dense = matrix_on_device(a, (void *)(uintptr_t)dense),
                             .values = matrix_on_device(&values, workload_pointer(workload, PART_A, 0)),
                             .metadata = workload_pointer(workload, PART_METADATA, 0),
                             .batches = a->count,
                             .dense_stride = matrix_stride(a),
                             .values_stride = matrix_stride(&values),
                             .metadata_stride = (int64_t)metadata_stride(workload)};
    TRY(device_upload(workload->device, dense, a->data, matrix_bytes(a)));
    TRY(dirk_sparse_compress(workload->handle, &args, workload->bench->stream));
    return device_synchronize(workload->device, workload->bench->stream);
}

static dirk_status upload(Workload *workload) {
    if (workload->problem.variant.scales)
        draw_scale_tiles(workload);
    if (is_spgemm(&workload->problem)) {
        DeviceAddress dense;
        matrix_thin(&workload->host[PART_A], workload->bench->method.seed);
        TRY(device_alloc(workload->device, matrix_bytes(&workload->host[PART_A]), &dense));
        dirk_status status = compress(workload, dense);
        device_free(workload->device, dense);
        TRY(status);
    }
    TRY(workload_upload(workload, is_spgemm(&workload->problem) ? PART_B : PART_A));
    return workload->bytes[PART_TABLES] ? upload_tables(workload) : DIRK_OK;
}

static void write_args(const Workload *workload, int copy, void *args) {
    *(dirk_gemm_args *)args = gemm_args(workload, copy);
}

static const Steps steps = {PRODUCT_STEPS(gemm_operation), .upload = upload};

const ProfiledOperation profiled_gemm = {
    .name = "gemm",
    .title = "Gemm",
    .columns =
        COLUMN_LIST(COLUMN(GEMM_KIND), COLUMN(M), COLUMN(N), COLUMN(K), COLUMN(A), COLUMN(B), COLUMN(C), COLUMN(D),
                    COLUMN(ALPHA), COLUMN(BETA), COLUMN(SPLIT_MODE), COLUMN(SPLITS), COLUMN(BATCH), COLUMN(RASTER)),
    .extras = COLUMN_LIST(COLUMN(SCALES), COLUMN(BROADCAST), COLUMN(MATH), COLUMN(INVARIANT), COLUMN(SWIZZLE),
                          CUTLASS_4_HINTS),
    .usual = {USUAL_MATRICES},
    .steps = &steps,
    .peer = &cublaslt_peer,
};

const ProfiledOperation profiled_spgemm = {
    .name = "spgemm",
    .title = "SparseGemm",
    .columns = COLUMN_LIST(COLUMN(GEMM_KIND), COLUMN(M), COLUMN(N), COLUMN(K), COLUMN(A), COLUMN(B), COLUMN(C),
                           COLUMN(E), COLUMN(ALPHA), COLUMN(BETA), COLUMN(SPLITS), COLUMN(BATCH)),
    .extras = COLUMN_LIST(COLUMN(D), COLUMN(BROADCAST), COLUMN(MATH), COLUMN(INVARIANT)),
    .usual = {USUAL_MATRICES, .variant.gemm_kind = GEMM_SPARSE},
    .steps = &steps,
    .peer = &cublaslt_peer,
};
