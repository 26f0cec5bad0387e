/* cudnn_conv.c: a convolution, as cuDNN's graph of one operation. */
#include "ops/conv/conv.h"
#include "profile/peers/cudnn_graph.h"
#include "profile/peers/nearest.h"

/* The values of cuDNN's own header. */
enum { CONVOLUTION = 1 };
enum { CONVOLUTION_SUMS = 100, CONVOLUTION_MODE, DILATIONS, FILTER_STRIDES, PADS_AFTER, PADS_BEFORE, SPATIAL_RANK };

/* By dirk_conv_kind. Beta's and the convolution's attributes follow alpha's. */
static const struct {
    int descriptor, alpha, tensors[3]; /* x, w and y */
} operations[] = {{10, 700, {704, 703, 705}}, {12, 706, {710, 709, 711}}, {11, 712, {716, 715, 717}}};

static const int64_t tensor_ids[] = {'x', 'w', 'y'};

/* cuDNN has no convolution along one axis, so that gets a height of 1. */
static int rank_for(const Conv *conv) { return MAX(conv->rank, 2); }

static dirk_status describe_tensor(CudnnPlan *plan, const Conv *conv, const Tensor *tensor, const int64_t *id,
                                   void **descriptor) {
    if (tensor->is_interleaved)
        return error_set(DIRK_UNSUPPORTED, "cuDNN is not timed on interleaved tensors");
    const Shape shape = shape_of(conv, tensor);
    int type, rank = rank_for(conv);
    TRY(cudnn_type(tensor->type, &type));
    /* It tells the layout by the strides, even those of single elements. */
    int64_t extents[MOST_AXES + 2] = {shape.outer, shape.channels},
                                strides[MOST_AXES + 2] = {0, tensor->channel_stride};
    int64_t packed = shape.channels * tensor->channel_stride;
    for (int i = 0; i < rank; i++) {
        extents[rank + 1 - i] = shape.axes[i];
        strides[rank + 1 - i] = tensor->strides[i] ? tensor->strides[i] : packed;
        packed = strides[rank + 1 - i] * shape.axes[i];
    }
    strides[0] = tensor->outer_stride ? tensor->outer_stride : packed;
    const Attribute attributes[] = {
        {TENSOR_TYPE, AS_DATA_TYPE, 1, &type},           {TENSOR_EXTENTS, AS_INT64, rank + 2, extents},
        {TENSOR_STRIDES, AS_INT64, rank + 2, strides},   {TENSOR_ID, AS_INT64, 1, id},
        {TENSOR_ALIGNMENT, AS_INT64, 1, &(int64_t){16}}, {0}};
    return cudnn_describe(plan, TENSOR_DESCRIPTOR, attributes, "describe this tensor", descriptor);
}

static dirk_status describe_axes(CudnnPlan *plan, const dirk_conv_args *args, const Conv *conv, void **descriptor) {
    int64_t rank = rank_for(conv), before[MOST_AXES] = {0}, after[MOST_AXES] = {0};
    int64_t strides[MOST_AXES] = {1}, dilations[MOST_AXES] = {1};
    for (int64_t i = 0, at = rank - args->rank; i < args->rank; i++, at++) {
        before[at] = args->axes[i].pad_before, after[at] = args->axes[i].pad_after;
        strides[at] = MAX(args->axes[i].stride, 1), dilations[at] = MAX(args->axes[i].dilation, 1);
    }
    int sums;
    TRY(cudnn_type(conv->whole.accumulator, &sums));
    const Attribute attributes[] = {
        {CONVOLUTION_SUMS, AS_DATA_TYPE, 1, &sums}, {CONVOLUTION_MODE, AS_CONVOLUTION_MODE, 1, &(int){!args->flips}},
        {SPATIAL_RANK, AS_INT64, 1, &rank},         {PADS_BEFORE, AS_INT64, rank, before},
        {PADS_AFTER, AS_INT64, rank, after},        {DILATIONS, AS_INT64, rank, dilations},
        {FILTER_STRIDES, AS_INT64, rank, strides},  {0}};
    return cudnn_describe(plan, CONVOLUTION, attributes, "describe this convolution", descriptor);
}

static dirk_status describe_operation(CudnnPlan *plan, const dirk_conv_args *args, const Conv *conv, void **operation) {
    const Tensor *given[] = {&conv->x, &conv->w, &conv->y};
    void *tensors[3], *axes;
    for (size_t i = 0; i < COUNT_OF(given); i++)
        TRY(describe_tensor(plan, conv, given[i], &tensor_ids[i], &tensors[i]));
    TRY(describe_axes(plan, args, conv, &axes));
    bool is_double = conv->whole.accumulator == DIRK_F64;
    const float singles[] = {(float)args->alpha, (float)args->beta};
    const int *names = operations[conv->kind].tensors, alpha = operations[conv->kind].alpha;
    const Attribute attributes[] = {
        {names[0], AS_DESCRIPTOR, 1, (const void *)&tensors[0]},
        {names[1], AS_DESCRIPTOR, 1, (const void *)&tensors[1]},
        {names[2], AS_DESCRIPTOR, 1, (const void *)&tensors[2]},
        {alpha + 2, AS_DESCRIPTOR, 1, (const void *)&axes},
        {alpha, is_double ? AS_DOUBLE : AS_FLOAT, 1, is_double ? (const void *)&args->alpha : &singles[0]},
        {alpha + 1, is_double ? AS_DOUBLE : AS_FLOAT, 1, is_double ? (const void *)&args->beta : &singles[1]},
        {0}};
    return cudnn_describe(plan, operations[conv->kind].descriptor, attributes, "describe this operation", operation);
}

dirk_status cudnn_plan_conv(Cudnn *library, const dirk_conv_args *args, int most, CudnnPlan **plan) {
    Conv conv;
    void *operation;
    TRY(cudnn_plan_start(library, 0, plan));
    TRY(conv_validate(args, &conv));
    TRY(describe_operation(*plan, args, &conv, &operation));
    bool needs_f32 = conv.whole.a.type == DIRK_F32 && !allows_tf32(args->math);
    return cudnn_plan_finish(*plan, &operation, 1, needs_f32, most);
}

dirk_status cudnn_conv(const CudnnPlan *plan, int candidate, const dirk_conv_args *args, dirk_stream stream) {
    void *addresses[] = {args->x.data, args->w.data, args->y.data};
    return cudnn_run(plan, candidate, tensor_ids, addresses, COUNT_OF(addresses), stream);
}
