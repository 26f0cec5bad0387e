/* api.c: the public calls for attention. */
#include "ops/attention/attention.h"

static dirk_status validate_forward(const void *args, void *problem) {
    return attention_validate(args, false, problem);
}
static dirk_status validate_backward(const void *args, void *problem) {
    return attention_validate(args, true, problem);
}
static void footprints(const void *problem, Footprints *all) { attention_footprints(problem, all); }
static dirk_status dispatch(const Launcher *launcher, const void *problem) {
    return attention_dispatch(launcher, problem);
}

#define AT(field) offsetof(dirk_attention_args, field)
#define EITHER_PASS                                                                              \
    .name = "dirk_attention", .args_bytes = sizeof(dirk_attention_args),                         \
    .first_args_bytes = END_OF(dirk_attention_args, d_sinks), .workspace_offset = AT(workspace), \
    .problem_bytes = sizeof(Attention), .footprints = footprints, .dispatch = dispatch

const Operation attention_operation = {
    EITHER_PASS,
    .tensor_offsets = {AT(q.data), AT(k.data), AT(v.data), AT(out.data)},
    .validate = validate_forward,
};

const Operation attention_backward_operation = {
    EITHER_PASS,
    .tensor_offsets = {AT(q.data), AT(k.data), AT(v.data), AT(out.data), AT(lse.data), AT(d_out.data), AT(d_q.data),
                       AT(d_k.data), AT(d_v.data)},
    .validate = validate_backward,
};

dirk_status dirk_attention(dirk_handle *handle, const dirk_attention_args *args, dirk_stream stream) {
    return operation_launch(&attention_operation, handle, args, NULL, stream);
}

dirk_status dirk_attention_backward(dirk_handle *handle, const dirk_attention_args *args, dirk_stream stream) {
    return operation_launch(&attention_backward_operation, handle, args, NULL, stream);
}

dirk_status dirk_attention_workspace_size(dirk_handle *handle, const dirk_attention_args *args, size_t *bytes) {
    return operation_workspace_size(&attention_operation, handle, args, bytes);
}

dirk_status dirk_attention_backward_workspace_size(dirk_handle *handle, const dirk_attention_args *args,
                                                   size_t *bytes) {
    return operation_workspace_size(&attention_backward_operation, handle, args, bytes);
}

static dirk_status prepare(const Operation *operation, dirk_handle *handle, const dirk_attention_args *given,
                           const dirk_attention_range *given_range, dirk_stream stream, size_t *kernels) {
    if (kernels)
        *kernels = 0;
    TRY(require_handle(handle));
    dirk_attention_args args;
    dirk_attention_range range = {0};
    TRY(operation_read_args(operation, given, &args));
    if (given_range)
        TRY(read_sized("dirk_attention_range", given_range, END_OF(dirk_attention_range, keys), &range, sizeof range));
    SizeSweep sweeps[] = {{.offset = AT(sequences)}, {.offset = AT(queries)}, {.offset = AT(keys)}};
    TRY(read_sweep("sequences", range.sequences, args.sequences, &sweeps[0]));
    TRY(read_sweep("queries", range.queries, args.queries, &sweeps[1]));
    TRY(read_sweep("keys", range.keys, args.keys, &sweeps[2]));
    if ((Wide)sweeps[0].count * sweeps[1].count * sweeps[2].count > MOST_PREPARED_PROBLEMS)
        return UNSUPPORTED("the range has more than %d combinations of sequences, queries and keys; give it steps",
                           MOST_PREPARED_PROBLEMS);
    if (args.head_size == LATENT_HEAD_SIZE && !args.k.data && !args.v.data) /* they must have one address */
        args.k.data = args.v.data = (void *)(uintptr_t)(4 * PLANNING_ADDRESS);
    args.size = sizeof args;
    return operation_prepare(operation, handle, &args, sweeps, COUNT_OF(sweeps), stream, kernels);
}

dirk_status dirk_attention_prepare(dirk_handle *handle, const dirk_attention_args *args,
                                   const dirk_attention_range *range, dirk_stream stream, size_t *kernels) {
    return prepare(&attention_operation, handle, args, range, stream, kernels);
}

dirk_status dirk_attention_backward_prepare(dirk_handle *handle, const dirk_attention_args *args,
                                            const dirk_attention_range *range, dirk_stream stream, size_t *kernels) {
    return prepare(&attention_backward_operation, handle, args, range, stream, kernels);
}
