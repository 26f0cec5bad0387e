/* packed.c: the operation packed_gemm, whose B is quantised weights. Its peer multiplies dense ones of A's type. */
#include "profile/operations/packed.h"
#include "base/parallel.h"
#include "ops/packed/product.h"
#include <stdlib.h>

enum { USUAL_GROUP = 128, CHECKPOINT = PART_METADATA };

static Quantised weights_of(const Problem *problem) {
    const Packed *packed = problem->own;
    bool has_groups = packed->weights <= QUANTISED_AWQ || packed->weights == QUANTISED_FP8;
    int64_t group_size = has_groups && !packed->group_size ? USUAL_GROUP : packed->group_size;
    return (Quantised){packed->weights, problem->n, problem->k, group_size, packed->g_idx};
}

static void settle(Problem *problem) {
    settle_tensors(problem, DIRK_BF16, (dirk_layout[]){DIRK_ROW_MAJOR, DIRK_COLUMN_MAJOR, DIRK_ROW_MAJOR});
}

double checkpoint_bytes(const Problem *problem) {
    const Quantised weights = weights_of(problem);
    return MAX(problem->n, problem->k) > LARGEST_EXTENT ? 0
                                                        : (double)quantised_args(&weights, NULL, &(dirk_pack_args){0});
}

static Counts count(const Problem *problem) {
    Counts counts = profiled_gemm.steps->count(problem);
    counts.bytes += checkpoint_bytes(problem) - counted_bytes(&problem->b, (double)problem->n, (double)problem->k);
    return counts;
}

static double read_weight(const void *context, int part, int64_t product, int64_t k, int64_t column, int plane) {
    (void)part, (void)plane;
    const Problem *problem = &((const Workload *)context)->problem;
    const Packed *packed = problem->own;
    dirk_pack_args own = packed->on_host;
    dirk_stored *tensors[] = {&own.data, &own.scales, &own.zeros};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        if (tensors[i]->data)
            tensors[i]->data = (const char *)tensors[i]->data + (size_t)product * packed->matrix_bytes;
    return quantised_at(&packed->stored, &own, problem->a.element, column, k);
}

/* Each matrix's tensors lie together, and the first one's g_idx serves them all. */
static dirk_pack_args stack_at(const Workload *workload, DeviceAddress address) {
    const Packed *packed = workload->problem.own;
    dirk_pack_args args;
    quantised_args(&packed->stored, (void *)(uintptr_t)address, &args);
    dirk_stored *tensors[] = {&args.data, &args.scales, &args.zeros};
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        dirk_stored *x = tensors[i];
        if (!x->type)
            continue;
        x->shape[0] = product_count(&workload->problem);
        x->strides[0] = (int64_t)packed->matrix_bytes / element_bytes(x->type);
        x->strides[1] = x->shape[2], x->strides[2] = 1;
    }
    return args;
}

/* The description depends on g_idx, so that much of the checkpoint must be on the device already. */
static dirk_status describe_packing(Workload *workload, Packed *packed) {
    dirk_pack_args args = stack_at(workload, 0);
    if (!args.g_idx.type)
        return dirk_pack_describe(workload->handle, &args, &packed->packing, NULL);
    size_t bytes = (size_t)packed->stored.k * sizeof(int32_t);
    int32_t *groups = malloc(bytes);
    if (!groups)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    quantised_write_g_idx(&packed->stored, groups);
    DeviceAddress on_device = 0;
    dirk_status status = device_alloc(workload->device, bytes, &on_device);
    args.g_idx.data = (void *)(uintptr_t)on_device;
    status = status ? status : device_upload(workload->device, on_device, groups, bytes);
    status = status ? status : dirk_pack_describe(workload->handle, &args, &packed->packing, NULL);
    if (on_device)
        device_free(workload->device, on_device);
    free(groups);
    return status;
}

dirk_status describe_weights(Workload *workload) {
    const Problem *problem = &workload->problem;
    Packed *packed = problem->own;
    packed->stored = weights_of(problem);
    TRY(quantised_check(&packed->stored));
    packed->matrix_bytes = quantised_args(&packed->stored, NULL, &packed->on_host);
    TRY(describe_packing(workload, packed));
    TRY(workload_rows(workload, CHECKPOINT, DIRK_U8, product_count(problem), (int64_t)packed->matrix_bytes));
    workload->bytes[CHECKPOINT] = 1; /* it stays on the host */
    workload->bytes[PART_B] = packed->packing.bytes;
    product_view(workload, PART_B, (HostMatrix){problem->a.element, DIRK_COLUMN_MAJOR, problem->k, problem->n, 1, NULL},
                 read_weight);
    return DIRK_OK;
}

static dirk_status describe(Workload *workload) {
    const Problem *problem = &workload->problem;
    TRY(product_describe(workload));
    TRY(describe_weights(workload));
    TRY(workload_shape(workload, PART_A, &problem->a, problem->m, problem->k, 1));
    TRY(workload_shape(workload, PART_C, &problem->c, problem->m, problem->n, problem->beta != 0));
    return workload_shape(workload, PART_D, &problem->d, problem->m, problem->n, 1);
}

static dirk_status pack(const Workload *workload, const HostMatrix *checkpoint, DeviceAddress on_device) {
    const Packed *packed = workload->problem.own;
    const dirk_pack_args args = stack_at(workload, on_device);
    TRY(device_upload(workload->device, on_device, checkpoint->data, matrix_bytes(checkpoint)));
    TRY(dirk_pack(workload->handle, &args, workload_pointer(workload, PART_B, 0), packed->packing.bytes,
                  workload->bench->stream));
    return device_synchronize(workload->device, workload->bench->stream);
}

static void fill_matrix(void *context, size_t matrix) {
    const Workload *workload = context;
    const Packed *packed = workload->problem.own;
    quantised_fill(&packed->stored, (char *)workload->host[CHECKPOINT].data + matrix * packed->matrix_bytes,
                   workload->bench->method.seed + PART_B + matrix * MOST_TENSORS);
}

dirk_status upload_weights(Workload *workload) {
    Packed *packed = workload->problem.own;
    const HostMatrix *checkpoint = &workload->host[CHECKPOINT];
    DeviceAddress on_device;
    parallel_for((size_t)checkpoint->rows, fill_matrix, workload);
    quantised_args(&packed->stored, checkpoint->data, &packed->on_host);
    TRY(device_alloc(workload->device, matrix_bytes(checkpoint), &on_device));
    dirk_status status = pack(workload, checkpoint, on_device);
    device_free(workload->device, on_device);
    return status;
}

static dirk_status upload(Workload *workload) {
    TRY(upload_weights(workload));
    return workload_upload(workload, PART_A);
}

void use_weights(const Workload *workload, int copy, dirk_gemm_args *args) {
    args->b = (dirk_matrix){.data = workload_pointer(workload, PART_B, copy)};
    args->b_options.batch_strides[0] = product_count(&workload->problem) > 1;
    args->b_packing = &((const Packed *)workload->problem.own)->packing;
}

static void write_args(const Workload *workload, int copy, void *args) {
    *(dirk_gemm_args *)args = strided_gemm_args(workload, copy);
    use_weights(workload, copy, args);
}

static const Steps steps = {
    .tensors =
        TENSOR_LIST({"A", IS_INPUT}, {"B", IS_DERIVED}, {"C", IS_INPUT}, {"D", IS_OUTPUT}, {"checkpoint", IS_DERIVED}),
    .count = count,
    .describe = describe,
    .library = &gemm_operation,
    .write_args = write_args,
    .check = product_check,
    .settle = settle,
    .upload = upload,
    .expect = product_expect,
};

const ProfiledOperation profiled_packed_gemm = {
    .name = "packed_gemm",
    .title = "PackedGemm",
    .columns = COLUMN_LIST(
        OWN_COLUMN(Packed, weights, AS_NAME, .names = QUANTISED_FORMAT_NAMES, .help = "their format"), PACKED_COLUMNS,
        COLUMN(M), COLUMN(N), COLUMN(K), COLUMN(A), COLUMN(C), COLUMN(D), COLUMN(ALPHA), COLUMN(BETA)),
    .usual = {USUAL_MATRICES, .own = &(Packed){0}},
    .own_bytes = sizeof(Packed),
    .may_be_memory_bound = true,
    .steps = &steps,
    .peer = &cublaslt_peer,
};
