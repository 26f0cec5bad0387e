/* repack.c: takes tensors with awkward strides through contiguous copies, by lib/kernels/attention/repack.py. */
#include "ops/attention/form.h"

typedef struct {
    int element_bytes;
} RepackPlan;

static const RecordField plan_fields[] = {PLAIN_FIELD(RepackPlan, element_bytes)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.attention.repack", "Plan", plan_fields);

static bool suits_kernels(const AttentionTensor *x) {
    int64_t bytes = element_bytes(x->type), multiples = (int64_t)x->data | x->extents[AXIS_ELEMENT] * bytes;
    for (int axis = 0; axis < AXIS_ELEMENT; axis++)
        multiples |= x->strides[axis] * bytes;
    bool repeats_tokens = x->extents[AXIS_TOKEN] > 1 && !x->strides[AXIS_TOKEN];
    return multiples >= 0 && multiples % ATTENTION_ALIGNMENT == 0 && x->strides[AXIS_ELEMENT] == 1 && !repeats_tokens;
}

/* Where the source's rows are the shorter, the rest of the target's are zeros. */
static dirk_status copy(const Launcher *launcher, const AttentionTensor *source, const AttentionTensor *target) {
    const RepackPlan plan = {(int)element_bytes(source->type)};
    const Launcher side_step = launcher_for_side_step(launcher);
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_attention_tensor(&call, "source_", source);
    bind_attention_tensor(&call, "target_", target);
    return launcher_launch(&side_step, &call);
}

/* Describes a contiguous copy in the workspace, whose rows are padded. */
static dirk_status place_copy(Workspace *workspace, const char *name, AttentionTensor *x) {
    int64_t unit = ATTENTION_ALIGNMENT / element_bytes(x->type);
    x->extents[AXIS_ELEMENT] = (x->extents[AXIS_ELEMENT] + unit - 1) / unit * unit;
    Wide count = 1;
    for (int axis = AXIS_ELEMENT; axis >= 0; axis--) {
        x->strides[axis] = x->extents[axis] > 1 ? (int64_t)count : 0;
        count *= x->extents[axis];
    }
    if (count * element_bytes(x->type) > (Wide)workspace_room(workspace))
        return UNSUPPORTED("%s needs a copy, for which the workspace has no room. Its rows are not contiguous, or not "
                           "aligned to 16 bytes",
                           name);
    x->data = workspace_take(workspace, (size_t)(count * element_bytes(x->type)));
    return DIRK_OK;
}

/* An output is copied in too, since the kernel leaves the tokens alone that no packed sequence has. */
static NOINLINE dirk_status launch_on_copies(const Launcher *launcher, const Attention *given) {
    Attention attention = *given;
    for (int i = 0; i < VECTOR_TENSOR_COUNT; i++) {
        AttentionTensor *x = &attention.tensors[i];
        if (i == TENSOR_v && given->head_size == LATENT_HEAD_SIZE) {
            *x = attention.k;
            x->extents[AXIS_ELEMENT] = given->value_size;
        } else if (x->data && !suits_kernels(x)) {
            TRY(place_copy(launcher->workspace, attention_tensor_names[i], x));
            TRY(copy(launcher, &given->tensors[i], x));
        }
    }
    TRY(attention_launch(launcher, &attention));
    for (int i = 0; i < VECTOR_TENSOR_COUNT; i++)
        if (attention_writes(given, i) && attention.tensors[i].data != given->tensors[i].data)
            TRY(copy(launcher, &attention.tensors[i], &given->tensors[i]));
    return DIRK_OK;
}

dirk_status attention_dispatch(const Launcher *launcher, const Attention *attention) {
    if (!attention->sequences || !attention->heads || (!attention->queries && !attention->is_backward))
        return DIRK_OK;
    for (int i = 0; i < VECTOR_TENSOR_COUNT; i++)
        if (attention->tensors[i].data && !suits_kernels(&attention->tensors[i]))
            return launch_on_copies(launcher, attention);
    return attention_launch(launcher, attention);
}
