/* pack.c: the public calls that pack quantised weights. The kernel is in lib/kernels/packed/. */
#include "ops/gemm/gemm.h"
#include "ops/packed/checkpoint.h"

/* A checkpoint and the memory that it is packed into. Reading g_idx needs a device, which an Operation's `validate`
 * does not have, so the operation takes this in the place of the public arguments. */
typedef struct {
    size_t size;
    Checkpoint checkpoint;
    dirk_packing described;
    DeviceAddress packed;
} Job;

typedef struct {
    const char *format;
    const PackingForm *packing;
    bool has_factors;
    union {
        struct {
#define AS_TYPE_NAME(name) const char *name;
            STORED_TENSORS(AS_TYPE_NAME)
        };
        const char *types[STORED_TENSOR_COUNT];
    };
} PackPlan;

#define AS_TYPE_FIELD(name) PLAIN_FIELD(PackPlan, name),
static const RecordField plan_fields[] = {PLAIN_FIELD(PackPlan, format),
                                          NESTED_FIELD(PackPlan, packing, packing_form_type),
                                          PLAIN_FIELD(PackPlan, has_factors), STORED_TENSORS(AS_TYPE_FIELD)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.packed.pack", "Plan", plan_fields);

static dirk_status copy_job(const void *job, void *problem) {
    *(Job *)problem = *(const Job *)job;
    return DIRK_OK;
}

static void footprints(const void *problem, Footprints *all) {
    const Job *job = problem;
    footprint_add(all, "the packed memory", ACCESS_WRITE, job->packed, job->described.bytes);
    for (size_t i = 0; i < STORED_TENSOR_COUNT; i++) {
        const dirk_stored *x = &job->checkpoint.tensors[i];
        if (!x->type)
            continue;
        int64_t bytes = element_bytes(x->type);
        Footprint *footprint =
            footprint_add(all, stored_tensor_names[i], ACCESS_READ, (uintptr_t)x->data, (uint64_t)bytes);
        for (int mode = STORED_MODES - 1; mode >= 0; mode--)
            footprint_repeat(footprint, x->shape[mode], x->strides[mode] * bytes);
    }
}

static void bind_stored(KernelCall *call, const char *prefix, const dirk_stored *x) {
    bind_prefix(call, prefix);
    bind_address(call, "data", (uintptr_t)x->data);
    bind_integer(call, "rows", x->shape[STORED_ROWS]);
    bind_integer(call, "columns", x->shape[STORED_COLUMNS]);
    for (int mode = 0; mode < STORED_MODES; mode++)
        bind_integer(call, "stride", x->strides[mode]);
}

static dirk_status dispatch(const Launcher *launcher, const void *problem) {
#define AS_PREFIX(name) #name "_",
    static const char *const prefixes[] = {STORED_TENSORS(AS_PREFIX)};
    const Job *job = problem;
    const Checkpoint *checkpoint = &job->checkpoint;
    const PackedLayout layout = packed_layout(&job->described);
    PackingForm form;
    PackPlan plan = {.format = checkpoint->reader, .packing = &form, .has_factors = layout.factors != 0};
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_integer(&call, "n", checkpoint->n);
    bind_integer(&call, "k", checkpoint->k);
    bind_integer(&call, "matrices", checkpoint->matrices);
    bind_integer(&call, "group_rows", checkpoint->group_rows);
    bind_integer(&call, "group_k", checkpoint->group_k);
    for (size_t i = 0; i < STORED_TENSOR_COUNT; i++) {
        const dirk_stored *x = &checkpoint->tensors[i];
        plan.types[i] = x->type ? element_name(x->type) : "";
        if (x->type)
            bind_stored(&call, prefixes[i], x);
    }
    bind_prefix(&call, "packed_");
    bind_address(&call, "data", job->packed);
    bind_integer(&call, "stride", layout.matrix_bytes);
    bind_integer(&call, "factors", layout.factors);
    form = bind_packing(&call, &job->described);
    return launcher_launch(launcher, &call);
}

static const Operation pack_operation = {
    .name = "dirk_pack",
    .args_bytes = sizeof(Job),
    .validate = copy_job,
    .problem_bytes = sizeof(Job),
    .footprints = footprints,
    .dispatch = dispatch,
};

static dirk_status read_job(dirk_handle *handle, const dirk_pack_args *given, dirk_stream stream, Job *job,
                            Order *order) {
    Checkpoint *checkpoint = &job->checkpoint;
    dirk_pack_args args;
    TRY(require_handle(handle));
    TRY(read_sized("dirk_pack_args", given, END_OF(dirk_pack_args, group_size), &args, sizeof args));
    TRY(checkpoint_read(&args, checkpoint));
    if (checkpoint->g_idx.type && !checkpoint->g_idx.data)
        return INVALID("g_idx has a type, but its data is NULL");
    if (checkpoint->g_idx.type)
        TRY(order_read(handle->device, stream, checkpoint, order));
    job->described = (dirk_packing){.matrices = checkpoint->matrices, .n = checkpoint->n, .k = checkpoint->k};
    packing_describe(&checkpoint->packing, &job->described);
    return is_valid_packing(&job->described) ? DIRK_OK : INVALID("the packed weights would be larger than any memory");
}

dirk_status dirk_pack_describe(dirk_handle *handle, const dirk_pack_args *args, dirk_packing *packing,
                               dirk_stream stream) {
    if (!packing)
        return INVALID("dirk_pack_describe has nowhere to put the description");
    Job job;
    Order order = {0};
    dirk_status status = read_job(handle, args, stream, &job, &order);
    order_free(&order);
    *packing = status == DIRK_OK ? job.described : (dirk_packing){0};
    return status;
}

static dirk_status check_memory(const Job *job, const void *packed, size_t bytes) {
    for (size_t i = 0; i < STORED_TENSOR_COUNT; i++)
        if (job->checkpoint.tensors[i].type && !job->checkpoint.tensors[i].data)
            return INVALID("%s has a type, but its data is NULL", stored_tensor_names[i]);
    if (!packed || (uintptr_t)packed % PACKED_ALIGNMENT)
        return INVALID("the packed memory is %p; it must be device memory aligned to 16 bytes", packed);
    if (bytes < job->described.bytes)
        return INVALID("the packed memory has %zu bytes, but these weights take %zu", bytes, job->described.bytes);
    Footprints all = {0};
    footprints(job, &all);
    return check_overlaps(&all); /* the launch checks this too, but only after the order has been written */
}

static dirk_status pack(dirk_handle *handle, const dirk_pack_args *args, void *packed, size_t bytes, dirk_stream stream,
                        Order *order) {
    Job job = {.size = sizeof job, .packed = (uintptr_t)packed};
    TRY(read_job(handle, args, stream, &job, order));
    TRY(check_memory(&job, packed, bytes));
    const PackedLayout layout = packed_layout(&job.described);
    if (layout.order)
        TRY(order_write(handle->device, &job.checkpoint, order, &layout, job.packed));
    return operation_launch(&pack_operation, handle, &job, NULL, stream);
}

dirk_status dirk_pack(dirk_handle *handle, const dirk_pack_args *args, void *packed, size_t bytes, dirk_stream stream) {
    Order order = {0};
    dirk_status status = pack(handle, args, packed, bytes, stream, &order);
    order_free(&order);
    return status;
}
