/* direct.c: the family of the direct kernel, which takes a whole convolution in any layout with one launch. A weight
 * gradient may need a second, to add up its splits. */
#include "ops/conv/narrow/direct.h"
#include <stdlib.h>

/* direct.py describes the fields. */
typedef struct {
    const GemmForm *form;
    dirk_conv_kind kind;
    const TensorAccess *x, *y;
    const char *weight_type;
    int filter[MOST_AXES], first[MOST_AXES], stride[MOST_AXES], dilation[MOST_AXES], pixels[MOST_AXES];
    int rolled[2], group[2], column[3], block_columns;
    bool is_ragged, lanes_take_columns;
} DirectPlan;

static const RecordField plan_fields[] = {
    NESTED_FIELD(DirectPlan, form, gemm_form_type),
    CHOICE_FIELD(DirectPlan, kind, conv_kind_names),
    NESTED_FIELD(DirectPlan, x, tensor_access_type),
    NESTED_FIELD(DirectPlan, y, tensor_access_type),
    PLAIN_FIELD(DirectPlan, weight_type),
    PLAIN_FIELD(DirectPlan, filter),
    PLAIN_FIELD(DirectPlan, rolled),
    PLAIN_FIELD(DirectPlan, first),
    PLAIN_FIELD(DirectPlan, stride),
    PLAIN_FIELD(DirectPlan, dilation),
    PLAIN_FIELD(DirectPlan, pixels),
    PLAIN_FIELD(DirectPlan, is_ragged),
    PLAIN_FIELD(DirectPlan, group),
    PLAIN_FIELD(DirectPlan, column),
    PLAIN_FIELD(DirectPlan, block_columns),
    PLAIN_FIELD(DirectPlan, lanes_take_columns),
};
const RecordType direct_plan_type = RECORD_TYPE("dirk.kernels.conv.direct", "Plan", plan_fields);

static bool is_possible(const Conv *conv) {
    enum { LONGEST_STEP = 64, MOST_CHANNELS = 1 << 12 };
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++)
        if (MAX(MAX(axis->filter, axis->stride), MAX(llabs(axis->first), llabs(axis->dilation))) > LONGEST_STEP)
            return false;
    return has_addressable_floats(conv) && MAX(conv->c, conv->k) <= MOST_CHANNELS;
}

/* Where few channels meet, a GEMM's tiles would be mostly empty. The limits are measured on an H200. */
static bool gains(const Launcher *launcher, const Conv *conv) {
    enum { FEW_CHANNELS = 4, LARGEST_GROUP_BY_FMA = 32, MOST_TERMS_BY_FMA = 75, MOST_TERMS_IN_TF32 = 27 };
    enum { FMAS_IN_THE_TIME_OF_A_LOAD = 256 }; /* of one pixel by TMA */
    int64_t fewer = MIN(conv->c, conv->k);
    if (conv->groups > 1)
        return fewer <= (multiplies_by_fma(conv) && !gains_by_three_products(launcher, conv) ? LARGEST_GROUP_BY_FMA
                                                                                             : FEW_CHANNELS);
    if (fewer > FEW_CHANNELS || has_separate_patches(conv))
        return false;
    int64_t terms = fewer * filter_taps(conv); /* for each element of the larger tensor */
    bool writes_many = !is_weight_gradient(conv) && patch_channels(conv) == fewer;
    bool is_strided_gradient = is_data_gradient(conv) && conv->axes[0].stride > 1; /* whose cells fill a GEMM better */
    /* A data gradient's few filters cannot share a load with their neighbours, as a few channels do in windows. */
    if (is_data_gradient(conv) && writes_many && !is_strided_gradient &&
        conv->c * conv->k <= FMAS_IN_THE_TIME_OF_A_LOAD)
        return true;
    if (multiplies_by_fma(conv) && (writes_many || is_weight_gradient(conv)))
        return terms <= MOST_TERMS_BY_FMA;
    if (multiplies_by_fma(conv))
        return !is_strided_gradient || terms <= 2 * MOST_TERMS_BY_FMA;
    return multiplies_tf32(&conv->whole) && !is_strided_gradient &&
           terms <= (writes_many ? MOST_TERMS_IN_TF32 : 2 * MOST_TERMS_IN_TF32);
}

/* A thread has no room for all the sums of a large filter, nor for a useful tile beside all its multiplications. */
static bool rolls_rows(const Conv *conv) {
    enum { MOST_SUMS = 81, MOST_TAPS = 121, NARROW_IMAGE = 16 };
    enum {
        FEW_SUMS = 27,
        SUMS_OF_A_WIDE_IMAGE = 49
    }; /* with the channels last, where a thread does better with several */
    if (is_data_gradient(conv) && conv->axes[1].stride * conv->axes[2].stride > 1) /* its rows differ in their pixels */
        return false;
    int most_sums = MOST_SUMS;
    if (conv->groups > 1 && conv->x.channel_stride == 1)
        most_sums =
            conv->axes[0].output > NARROW_IMAGE && llabs(conv->axes[0].dilation) == 1 ? SUMS_OF_A_WIDE_IMAGE : FEW_SUMS;
    return filter_taps(conv) > (is_weight_gradient(conv) ? most_sums : MOST_TAPS);
}

static DirectShape shape_for(const Launcher *launcher, const Conv *conv) {
    DirectShape shape = {.kind = conv->kind,
                         .axes = {conv->axes[0], conv->axes[1], conv->axes[2]},
                         .rolled_rows = 1,
                         .n = conv->n,
                         .groups = conv->groups,
                         .channels = {conv->c, conv->k},
                         .sm_count = launcher->partition.sm_count,
                         .bandwidth = launcher->device->bandwidth};
    if (rolls_rows(conv)) {
        shape.rolled_rows = conv->axes[1].filter * conv->axes[2].filter;
        shape.axes[1].filter = shape.axes[2].filter = 1;
    }
    if (is_weight_gradient(conv))
        shape.most_splits = most_partial_results(launcher, conv);
    for (int side = 0; side < 2; side++) {
        const Tensor *tensor = side ? &conv->y : &conv->x;
        shape.bytes[side] = element_bytes(tensor->type);
        shape.is_along_width[side] = tensor->strides[0] == 1;
        shape.alignment[side] = shape.is_along_width[side] ? width_alignment(conv, tensor) : channel_alignment(tensor);
    }
    return shape;
}

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    const Conv *conv = problem;
    DirectShape *shape = state;
    if (launcher->overrides.tiling || !is_possible(conv) || !gains(launcher, conv))
        return false;
    *shape = shape_for(launcher, conv);
    return cheapest_tiling(&direct_family, shape).tile_m;
}

static dirk_status launch_kernel(const Launcher *launcher, const Conv *conv, const void *given, const Tiling *tiling,
                                 const Lowering *lowering) {
    const DirectShape *shape = given;
    TensorAccess accesses[2];
    for (int side = 0; side < 2; side++)
        accesses[side] = (TensorAccess){element_name((side ? conv->y : conv->x).type),
                                        direct_vector(shape, tiling, side), shape->is_along_width[side]};
    int groups = column_groups(shape, tiling);
    GemmForm form;
    DirectPlan plan = {.form = &form,
                       .kind = conv->kind,
                       .x = &accesses[0],
                       .y = &accesses[1],
                       .weight_type = element_name(conv->w.type),
                       .group = {(int)conv->c, (int)conv->k},
                       .column = {groups, column_channels(tiling, 0) / groups, column_channels(tiling, 1) / groups},
                       .block_columns = tiling->warps_n,
                       .lanes_take_columns = lanes_take_columns(shape)};
    KernelCall call;
    call_start(&call, &direct_plan_type, &plan);
    call.tiling = tiling;
    for (int i = 0; i < MOST_AXES; i++) {
        const Axis *axis = &conv->axes[i];
        plan.filter[i] = (int)shape->axes[i].filter;
        if (i)
            plan.rolled[i - 1] = (int)axis->filter / plan.filter[i];
        plan.first[i] = (int)axis->first;
        plan.stride[i] = (int)axis->stride;
        plan.dilation[i] = (int)axis->dilation;
        plan.pixels[i] = tile_pixels(tiling, i);
        plan.is_ragged |= is_data_gradient(conv) ? axis->input % (plan.pixels[i] * axis->stride) != 0
                                                 : axis->output % plan.pixels[i] != 0;
        bind_integer(&call, "tiles_along", direct_tiles_along(shape, tiling, i));
    }
    bind_integer(&call, "tiles", direct_tiles(shape, tiling));
    bind_integer(&call, "columns", direct_columns(shape, tiling));
    bind_conv(&call, conv, lowering, &form);
    return launcher_launch(launcher, &call);
}

static dirk_status convolve(const Launcher *launcher, const void *problem, void *shape) {
    return launch_in_splits(launcher, problem, &direct_family, shape, launch_kernel);
}

const Family direct_family = {
    .plan_type = &direct_plan_type,
    .accepts = accepts,
    .launch = convolve,
    .state_bytes = sizeof(DirectShape),
    .each_tiling = direct_each_tiling,
    .cost = direct_cost,
    .shape_bytes = sizeof(DirectShape),
};
