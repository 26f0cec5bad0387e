/* packed.c: the operation packed_gemm, whose B is quantised weights. Its peer multiplies dense ones of A's type. */
#include "ops/packed/product.h"
#include "profile/check/quantised.h"
#include "profile/operations/gemm.h"
#include <stdlib.h>

enum { USUAL_GROUP = 128, CHECKPOINT = PART_METADATA };

typedef struct {
    int weights, g_idx; /* a QuantisedFormat, and a flag */
    int64_t group_size; /* 0 for the format's usual one */

    /* `describe` sets these, and `upload` the last. */
    Quantised stored;
    dirk_packing packing;
    dirk_pack_args on_host;
} Packed;

static Quantised weights_of(const Problem *problem) {
    const Packed *packed = problem->own;
    bool has_groups = packed->weights <= QUANTISED_AWQ || packed->weights == QUANTISED_FP8;
    int64_t group_size = has_groups && !packed->group_size ? USUAL_GROUP : packed->group_size;
    return (Quantised){packed->weights, problem->n, problem->k, group_size, packed->g_idx};
}

static void settle(Problem *problem) {
    settle_tensors(problem, DIRK_BF16, (dirk_layout[]){DIRK_ROW_MAJOR, DIRK_COLUMN_MAJOR, DIRK_ROW_MAJOR});
}

/* The weights count as the bytes that a checkpoint has of them. */
static Counts count(const Problem *problem) {
    const Quantised weights = weights_of(problem);
    Counts counts = profiled_gemm.steps->count(problem);
    counts.bytes -= counted_bytes(&problem->b, (double)problem->n, (double)problem->k);
    if (MAX(problem->n, problem->k) <= LARGEST_EXTENT)
        counts.bytes += (double)quantised_args(&weights, NULL, &(dirk_pack_args){0});
    return counts;
}

static double read_weight(const void *context, int part, int64_t product, int64_t k, int64_t column, int plane) {
    (void)part, (void)product, (void)plane;
    const Problem *problem = &((const Workload *)context)->problem;
    const Packed *packed = problem->own;
    return quantised_at(&packed->stored, &packed->on_host, problem->a.element, column, k);
}

/* The description depends on g_idx, so that much of the checkpoint must be on the device already. */
static dirk_status describe_packing(Workload *workload, Packed *packed) {
    dirk_pack_args args;
    quantised_args(&packed->stored, NULL, &args);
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

static dirk_status describe(Workload *workload) {
    const Problem *problem = &workload->problem;
    Packed *packed = problem->own;
    packed->stored = weights_of(problem);
    TRY(quantised_check(&packed->stored));
    TRY(product_describe(workload));
    TRY(describe_packing(workload, packed));
    TRY(workload_shape(workload, PART_A, &problem->a, problem->m, problem->k, 1));
    TRY(workload_shape(workload, PART_C, &problem->c, problem->m, problem->n, problem->beta != 0));
    TRY(workload_shape(workload, PART_D, &problem->d, problem->m, problem->n, 1));
    size_t bytes = quantised_args(&packed->stored, NULL, &packed->on_host);
    TRY(workload_rows(workload, CHECKPOINT, DIRK_U8, 1, (int64_t)bytes));
    workload->bytes[CHECKPOINT] = 1; /* it stays on the host */
    workload->bytes[PART_B] = packed->packing.bytes;
    product_view(workload, PART_B, (HostMatrix){problem->a.element, DIRK_COLUMN_MAJOR, problem->k, problem->n, 1, NULL},
                 read_weight);
    return DIRK_OK;
}

static dirk_status pack(const Workload *workload, const HostMatrix *checkpoint, DeviceAddress on_device) {
    const Packed *packed = workload->problem.own;
    dirk_pack_args args;
    size_t bytes = quantised_args(&packed->stored, (void *)(uintptr_t)on_device, &args);
    TRY(device_upload(workload->device, on_device, checkpoint->data, bytes));
    TRY(dirk_pack(workload->handle, &args, workload_pointer(workload, PART_B, 0), packed->packing.bytes,
                  workload->bench->stream));
    return device_synchronize(workload->device, workload->bench->stream);
}

static dirk_status upload(Workload *workload) {
    Packed *packed = workload->problem.own;
    const HostMatrix *checkpoint = &workload->host[CHECKPOINT];
    DeviceAddress on_device;
    quantised_fill(&packed->stored, checkpoint->data, workload->bench->method.seed + PART_B);
    TRY(device_alloc(workload->device, quantised_args(&packed->stored, checkpoint->data, &packed->on_host),
                     &on_device));
    dirk_status status = pack(workload, checkpoint, on_device);
    device_free(workload->device, on_device);
    return status == DIRK_OK ? workload_upload(workload, PART_A) : status;
}

static void write_args(const Workload *workload, int copy, void *written) {
    dirk_gemm_args *args = written;
    *args = strided_gemm_args(workload, copy);
    args->b = (dirk_matrix){.data = workload_pointer(workload, PART_B, copy)};
    args->b_packing = &((const Packed *)workload->problem.own)->packing;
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
        OWN_COLUMN(Packed, weights, AS_NAME, .names = quantised_format_names, .help = "their format"),
        OWN_COLUMN(Packed, group_size, AS_SIZE, .help = "weights that share a scale; 0 is the format's usual number"),
        OWN_COLUMN(Packed, g_idx, AS_NAME, .names = boolean_names, .help = "whether GPTQ's groups are scattered"),
        COLUMN(M), COLUMN(N), COLUMN(K), COLUMN(A), COLUMN(C), COLUMN(D), COLUMN(ALPHA), COLUMN(BETA)),
    .usual = {USUAL_MATRICES, .own = &(Packed){0}},
    .own_bytes = sizeof(Packed),
    .may_be_memory_bound = true,
    .steps = &steps,
    .peer = &cublaslt_peer,
};
