#include "ops/conv/narrow/addressing.h"

static const RecordField access_fields[] = {PLAIN_FIELD(TensorAccess, type), PLAIN_FIELD(TensorAccess, vector),
                                            PLAIN_FIELD(TensorAccess, is_along_width)};
const RecordType tensor_access_type = RECORD_TYPE("dirk.kernels.conv.tensors", "Access", access_fields);

bool has_addressable_floats(const Conv *conv) {
    const Tensor *tensors[] = {&conv->x, &conv->w, &conv->y};
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        const Tensor *x = tensors[i];
        int64_t bytes = element_bytes(x->type),
                strides = x->channel_stride | x->strides[0] | x->strides[1] | x->strides[2];
        if (elements[x->type].kind != ELEMENT_FLOAT || bytes < 2 || bytes > REGISTER_BYTES ||
            strides > INT32_MAX / bytes)
            return false;
    }
    bool adds_floats = conv->whole.accumulator == DIRK_F32 || conv->whole.accumulator == DIRK_F16;
    return adds_floats && !is_gated(&conv->whole);
}

/* Of the address and some strides, which are or-ed together. */
static int64_t alignment_of(const Tensor *tensor, int64_t strides) {
    int64_t bytes = element_bytes(tensor->type);
    return lowest_bit((int64_t)(tensor->data / (uint64_t)bytes) | strides | tensor->outer_stride |
                      VECTOR_BYTES / bytes);
}

int64_t channel_alignment(const Tensor *tensor) {
    const int64_t *strides = tensor->strides;
    return tensor->channel_stride == 1 ? alignment_of(tensor, strides[0] | strides[1] | strides[2]) : 1;
}

int64_t width_alignment(const Conv *conv, const Tensor *tensor) {
    const Shape shape = shape_of(conv, tensor);
    const int64_t *strides = tensor->strides;
    int64_t channel_stride = shape.channels > 1 ? tensor->channel_stride : 0;
    return strides[0] == 1 ? alignment_of(tensor, shape.axes[0] | strides[1] | strides[2] | channel_stride) : 1;
}

void bind_conv(KernelCall *call, const Conv *conv, const Lowering *lowering, GemmForm *form) {
    static const char *const prefixes[] = {"x_", "w_", "y_"};
    const Tensor *tensors[] = {&conv->x, &conv->w, &conv->y};
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        const Shape shape = shape_of(conv, tensors[i]);
        int64_t bytes = element_bytes(tensors[i]->type);
        bind_prefix(call, prefixes[i]);
        bind_address(call, "data", tensors[i]->data);
        bind_integer(call, "outer_stride", tensors[i]->outer_stride * bytes);
        bind_integer(call, "channel_stride", tensors[i]->channel_stride * bytes);
        for (int axis = 0; axis < MOST_AXES; axis++) {
            bind_integer(call, "stride", tensors[i]->strides[axis] * bytes);
            bind_integer(call, "extent", shape.axes[axis]);
        }
    }
    bind_prefix(call, "");
    PhaseAxis axes[MOST_AXES];
    whole_phase(conv, axes);
    Product product;
    outputs_product(conv, axes, lowering, &product);
    bind_gemm(call, &product.gemm, form);
}

int64_t most_partial_results(const Launcher *launcher, const Conv *conv) {
    enum { MOST_BLOCKS_PER_SM = 8 };
    int64_t bytes = ceil_to(conv->whole.m * conv->whole.n, VECTOR_BYTES) * REGISTER_BYTES;
    return MIN((int64_t)workspace_room(launcher->workspace) / bytes,
               (int64_t)MOST_BLOCKS_PER_SM * launcher->partition.sm_count);
}

dirk_status launch_in_splits(const Launcher *launcher, const Conv *conv, const Family *family, const void *shape,
                             SplitLaunch *launch) {
    const Tiling tiling = choose_tiling(launcher, family, shape, NULL);
    Lowering lowering = {.splits = tiling.splits};
    Conv redirected = *conv;
    if (!is_weight_gradient(conv) || tiling.splits == 1)
        return launch(launcher, conv, shape, &tiling, &(Lowering){0});
    FAIL_UNLESS(conv_redirect(launcher, &redirected, &lowering), DIRK_INTERNAL_ERROR, "the splits have no room");
    TRY(launch(launcher, &redirected, shape, &tiling, &lowering));
    return conv_finish(launcher, conv, &redirected.w, &lowering);
}
