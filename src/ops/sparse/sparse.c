/* sparse.c: dirk_sparse_compress. Its kernel is in lib/kernels/sparse/. */
#include "dirk/sparse.h"
#include "ops/gemm/gemm.h"

/* A block of metadata has a nibble for each of this many groups, in each of this many rows. */
enum { BLOCK = 16, BLOCK_BYTES = 128 };

dirk_status dirk_sparse_sizes(dirk_type type, int64_t m, int64_t k, int64_t *columns, size_t *metadata_bytes) {
    if (type < DIRK_F16 || (int)type >= ELEMENT_END)
        return INVALID("the type is %d, which is no dirk_type", (int)type);
    if (element_bits(type) > 32 || type == DIRK_B1 || type == DIRK_S32 || type == DIRK_E2M1 || type == DIRK_UE8M0)
        return UNSUPPORTED("%s cannot be sparse; f16, bf16, f32, tf32, e4m3, e5m2, s8, u8, s4 and u4 can",
                           element_name(type));
    const int64_t most_elements = INT64_MAX >> 4; /* so that their bytes fit in 64 bits, with padding */
    if (m < 0 || k < 0 || (Wide)MAX(m, BLOCK) * k > most_elements || m > most_elements)
        return INVALID("the matrix is " D64 " x " D64 ", which is negative or larger than any memory", m, k);
    int64_t groups = ceil_div(k, sparse_group(type));
    if (columns)
        *columns = sparse_columns(type, k);
    if (metadata_bytes)
        *metadata_bytes = (size_t)(ceil_div(m, BLOCK) * ceil_div(groups, BLOCK)) * BLOCK_BYTES;
    return DIRK_OK;
}

static dirk_status check_outputs(const dirk_sparse_args *args, const Operand *values, size_t metadata_bytes) {
    if (args->values.type != args->dense.type)
        return INVALID("dense is %s, so values must be too, not %s", element_name(args->dense.type),
                       element_name(args->values.type));
    if (is_interleaved(args->dense.layout) || is_interleaved(values->layout))
        return UNSUPPORTED("dense and values must be row- or column-major");
    if (element_bits(values->type) == 4 && values->layout != DIRK_ROW_MAJOR)
        return UNSUPPORTED("values is %s, so it must be row-major", element_name(values->type));
    if (!metadata_bytes)
        return DIRK_OK;
    if (!args->metadata || (uintptr_t)args->metadata % METADATA_ALIGNMENT)
        return INVALID("metadata is %p; it must be device memory aligned to 16 bytes", args->metadata);
    if ((uintptr_t)args->dropped % sizeof *args->dropped)
        return INVALID("dropped %p is not aligned to 8 bytes", (void *)args->dropped);
    if (args->batches <= 1)
        return DIRK_OK;
    if (!args->values_stride)
        return INVALID("batches is " D64 ", but values_stride is 0, so they would overwrite each other", args->batches);
    if (args->metadata_stride < (int64_t)metadata_bytes || args->metadata_stride % METADATA_ALIGNMENT ||
        (Wide)args->metadata_stride * args->batches > INT64_MAX)
        return INVALID("metadata_stride is " D64 "; it must be a multiple of 16 that is at least %zu, and fit in "
                       "memory",
                       args->metadata_stride, metadata_bytes);
    return DIRK_OK;
}

static bool has_aligned_rows(const Operand *x) {
    return x->layout == DIRK_ROW_MAJOR && element_bits(x->type) >= 8 && operand_alignment(x) >= VECTOR_BYTES;
}

typedef struct {
    dirk_sparse_args args;
    int64_t batches;
    Operand dense, values;
    size_t metadata_bytes; /* of one matrix; 0 if there is nothing to do */
} Compression;

static dirk_status validate(const void *given, void *problem) {
    Compression *compression = problem;
    dirk_sparse_args *args = &compression->args;
    *args = *(const dirk_sparse_args *)given;
    if (args->m > 0 && is_empty_batch(args->batches, args->values_stride | args->metadata_stride))
        args->m = 0;
    int64_t columns = 0;
    int64_t batches = MAX(args->batches, 1);
    compression->batches = batches;
    TRY(dirk_sparse_sizes(args->dense.type, args->m, args->k, &columns, &compression->metadata_bytes));
    if (args->batches < 0)
        return INVALID("batches is " D64 "; it may not be negative", args->batches);
    TRY(read_strided("dense", &args->dense, args->m, args->k, batches, args->dense_stride, &compression->dense));
    TRY(read_strided("values", &args->values, args->m, columns, batches, args->values_stride, &compression->values));
    return check_outputs(args, &compression->values, compression->metadata_bytes);
}

static void footprints(const void *problem, Footprints *all) {
    const Compression *compression = problem;
    const dirk_sparse_args *args = &compression->args;
    const Gemm batch = {.batches = {compression->batches, 1}};
    if (!compression->metadata_bytes)
        return;
    operand_footprints(&batch, &compression->values, "values", OPERAND_OUTPUT, all);
    operand_footprints(&batch, &compression->dense, "dense", OPERAND_INPUT, all);
    Footprint *metadata =
        footprint_add(all, "metadata", ACCESS_WRITE, (uintptr_t)args->metadata, compression->metadata_bytes);
    footprint_repeat(metadata, compression->batches, args->metadata_stride);
    footprint_add(all, "dropped", ACCESS_WRITE, (uintptr_t)args->dropped, sizeof *args->dropped);
}

typedef struct {
    const char *type;
    bool is_aligned;
} CompressPlan;

static const RecordField plan_fields[] = {PLAIN_FIELD(CompressPlan, type), PLAIN_FIELD(CompressPlan, is_aligned)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.sparse.compress", "Plan", plan_fields);

static void bind_matrix(KernelCall *call, const char *prefix, const Operand *x) {
    bool is_row_major = x->layout == DIRK_ROW_MAJOR;
    bind_prefix(call, prefix);
    bind_address(call, "data", x->data);
    bind_integer(call, "batch_stride", x->batch_strides[0]);
    bind_integer(call, "row_stride", is_row_major ? x->ld : 1);
    bind_integer(call, "column_stride", is_row_major ? 1 : x->ld);
}

static dirk_status dispatch(const Launcher *launcher, const void *problem) {
    const Compression *compression = problem;
    const dirk_sparse_args *args = &compression->args;
    if (!compression->metadata_bytes)
        return DIRK_OK;
    const CompressPlan plan = {element_name(compression->dense.type),
                               has_aligned_rows(&compression->dense) && has_aligned_rows(&compression->values)};
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_integer(&call, "m", args->m);
    bind_integer(&call, "k", args->k);
    bind_integer(&call, "batches", compression->batches);
    bind_address(&call, "metadata", (uintptr_t)args->metadata);
    bind_integer(&call, "metadata_stride", args->metadata_stride);
    bind_address(&call, "dropped", (uintptr_t)args->dropped);
    bind_matrix(&call, "dense_", &compression->dense);
    bind_matrix(&call, "values_", &compression->values);
    return launcher_launch(launcher, &call);
}

static const Operation compress_operation = {
    .name = "dirk_sparse",
    .args_bytes = sizeof(dirk_sparse_args),
    .first_args_bytes = END_OF(dirk_sparse_args, metadata_stride),
    .validate = validate,
    .problem_bytes = sizeof(Compression),
    .footprints = footprints,
    .dispatch = dispatch,
};

dirk_status dirk_sparse_compress(dirk_handle *handle, const dirk_sparse_args *args, dirk_stream stream) {
    return operation_launch(&compress_operation, handle, args, NULL, stream);
}
