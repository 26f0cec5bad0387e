/* hopper.c: Hopper's GEMM as a family of kernels. The kernels are in lib/kernels/gemm/hopper/. */
#include "ops/gemm/hopper/hopper.h"

enum { CUDA_WITH_ST_ASYNC = 12010 }; /* which the blocks of a cluster that splits k need */

/* TMA may write the whole of the 16 bytes in which a row or column ends, so that must end on a multiple of them. */
static bool stores_by_tma(const Operand *d) {
    int64_t length = d->layout == DIRK_ROW_MAJOR ? d->columns : d->rows;
    return suits_tma(d) && !d->triangle.sign && !d->view && length * element_bytes(d->type) % TMA_ALIGNMENT == 0;
}

static void describe_epilogue(const Gemm *gemm, HopperShape *shape) {
    enum { OPERATIONS_IN_A_FUNCTION = 8 }; /* a guess, since a user's function is not compiled yet */
    static const int operations[] = {
        [DIRK_RELU] = 2, [DIRK_GELU] = 15, [DIRK_GELU_TANH] = 12, [DIRK_SILU] = 10, [DIRK_SWIGLU] = 11};
    static const Operand absent;
    const Operand *read_input = gemm->takes_gradient ? &gemm->preactivation : &absent;
    const Operand *matrices[] = {&gemm->c, &gemm->residual, read_input,
                                 gemm->activation == DIRK_SWIGLU ? read_input : &absent};
    shape->outputs = output_count(gemm);
    shape->operations =
        (operations[gemm->activation] << gemm->takes_gradient) + (gemm->function ? OPERATIONS_IN_A_FUNCTION : 0);
    shape->vectors[0] = !!gemm->row_scale.type + !!gemm->row_bias.type;
    shape->vectors[1] = !!gemm->column_scale.type + !!gemm->column_bias.type;
    shape->has_long_epilogue =
        gemm->function || gemm->activation == DIRK_GELU || (gemm->takes_gradient && gemm->activation == DIRK_GELU_TANH);

    /* A subtile has 32 columns if D has 32 bits, and otherwise up to 64. Each thread has two rows of a quarter of those
     * columns, in pairs of neighbours. A 16-bit pair takes one register if it can be loaded as one. */
    int thread_elements = element_bits(gemm->d.type) > 16 ? 16 : 32;
    int registers = (shape->vectors[0] + shape->vectors[1]) * thread_elements / 2;
    for (size_t i = 0; i < COUNT_OF(matrices); i++) {
        const Operand *x = matrices[i];
        if (!x->type)
            continue;
        bool loads_pairs = element_bits(x->type) <= 16 && x->layout == DIRK_ROW_MAJOR && suits_tma(x);
        registers += loads_pairs ? thread_elements / 2 : thread_elements;
        shape->matrices[x->layout != DIRK_ROW_MAJOR]++;
        shape->matrix_bytes += (int)element_bytes(x->type);
    }
    shape->epilogue_loads = registers << is_gated(gemm);
}

/* The ring needs idle warps in the producer, a scheduler that reads no memory, and a matrix that is sure to be read. A
 * tool's plan has no room set aside for it. */
static bool may_stage_source(const Launcher *launcher, const Gemm *gemm, const HopperShape *shape) {
    const Operand *x = gemm->c.type ? &gemm->c : &gemm->residual;
    bool is_like_d = x->type == gemm->d.type && x->layout == gemm->d.layout && x->type != DIRK_TF32;
    bool suits = is_like_d && shape->d_bytes > 1 && !x->is_indirect && !x->lds && x->ld && stores_by_tma(x);
    bool has_idle_warps = (shape->loop == LOOP_PLAIN || shape->loop == LOOP_PROMOTING) && !is_scaled(shape) &&
                          !shape->has_indexed_a && !shape->is_view[0] && !shape->is_view[1];
    bool is_simple = !shape->is_grouped && !shape->has_own_k && !shape->is_gated && shape->stores_by_tma;
    return suits && has_idle_warps && is_simple && !gemm->device_beta && !launcher->overrides.plan;
}

static void describe_operand(const Gemm *gemm, int side, HopperShape *shape) {
    const Operand *x = &gemm->operands[side];
    shape->distinct_matrices[side] =
        (x->batch_strides[0] ? gemm->batches[0] : 1) * (x->batch_strides[1] ? gemm->batches[1] : 1);
    shape->bytes[side] = (int)element_bytes(x->type);
    shape->is_k_major[side] = x->layout == k_major_layout(side);
    shape->straddles_lines[side] = operand_alignment(x) < LINE_BYTES && !shape->has_own_maps;
    shape->scale_lines[side] = lines_per_scale(gemm, side);
    if (x->view) {
        shape->is_view[side] = true;
        shape->repeats[side] = x->view->repeats;
        shape->is_im2col[side] = x->view->rank > 0;
        shape->slides[side] = x->view->slides;
    }
}

HopperShape hopper_shape(const Launcher *launcher, const Arrangement *arrangement) {
    const Gemm *gemm = &arrangement->product;
    const Target *target = target_of(launcher->device->arch);
    bool has_st_async = launcher->device->is_simulator || launcher->device->driver_version >= CUDA_WITH_ST_ASYNC;
    HopperShape shape = {.m = gemm->m,
                         .n = gemm->n,
                         .k = gemm->k,
                         .batches = batch_count(gemm),
                         .partials_limit = (int64_t)workspace_room(launcher->workspace),
                         .cluster_limit = has_st_async ? launcher->partition.largest_cluster : 0,
                         .shared_limit = (int)target->shared_limit,
                         .reserved_shared = (int)target->reserved_shared,
                         .sm_count = launcher->partition.sm_count,
                         .bandwidth = launcher->device->bandwidth,
                         .l2_bytes = launcher->device->l2_bytes,
                         .loop = (int)arrangement->loop,
                         .d_bytes = (int)element_bytes(gemm->d.type),
                         .stores_by_tma = arrangement->maps || stores_by_tma(&gemm->d),
                         .is_d_row_major = gemm->d.layout == DIRK_ROW_MAJOR,
                         .has_own_maps = arrangement->maps != 0,
                         .is_grouped = gemm->group_ends || arrangement->maps,
                         .has_indexed_a = gemm->a_rows != 0,
                         .is_gated = is_gated(gemm),
                         .is_sparse = is_sparse(gemm),
                         .is_triangle = gemm->d.triangle.sign != 0,
                         .has_triangular_input = has_triangular_input(gemm),
                         .may_transpose = arrangement->register_side != 0 && !is_gated(gemm) && !is_sparse(gemm),
                         .must_transpose = arrangement->register_side == 1};
    if (gemm->is_batch_invariant) /* every tiling that does not split k adds its terms in the same order */
        shape.partials_limit = shape.cluster_limit = 0;
    for (int side = 0; side < 2; side++)
        describe_operand(gemm, side, &shape);
    describe_epilogue(gemm, &shape);
    if (gemm->b.packing)
        describe_packing(gemm, &shape);
    shape.has_own_k = has_triangular_input(gemm) || gemm->group_axis == DIRK_AXIS_K || gemm->group_sizes;
    if (gemm->group_ends)
        describe_groups(gemm, &shape);
    shape.may_stage_source = may_stage_source(launcher, gemm, &shape);
    return shape;
}

static void bind_low_part(KernelCall *call, const Operand *low) {
    bind_address(call, "low_data", low->data);
    bind_integer(call, "low_ld", low->ld);
    for (int level = 0; level < 2; level++)
        bind_integer(call, "low_stride", low->batch_strides[level]);
}

static void bind_split_tiles(KernelCall *call, const Schedule *schedule, DeviceAddress partials) {
    bind_integer(call, "clusters", schedule->clusters);
    bind_integer(call, "whole_tiles", schedule->whole_tiles);
    bind_integer(call, "padded_k_tiles", schedule->padded_k_tiles);
    bind_integer(call, "k_tiles_per_cluster", schedule->k_tiles_per_cluster);
    bind_integer(call, "splits", schedule->splits);
    bind_address(call, "partials", partials);
    bind_integer(call, "partials_bytes", (int64_t)schedule->partials_bytes);
    bind_integer(call, "reducing_warps", reducing_warps(schedule));
}

dirk_status hopper_multiply(const Launcher *launcher, const Arrangement *arrangement, const HopperShape *shape,
                            const Tiling *tiling) {
    const HopperPlan *given = given_plan(launcher, &hopper_plan_type);
    if (given)
        TRY(hopper_check_choices(shape, tiling, given));
    const Schedule schedule = schedule_of(shape, tiling);
    if (arrangement->product.is_batch_invariant && (schedule.partials_bytes || tiling->cluster_k))
        return UNSUPPORTED("this tiling splits k, so it is not batch-invariant");
    if (schedule.partials_bytes > workspace_room(launcher->workspace))
        return INVALID("this tiling needs %zu more bytes of workspace", schedule.partials_bytes);

    HopperPlan plan = given ? *given : hopper_usual_plan(shape, tiling, &schedule);
    GemmForm form;
    KernelCall call;
    call_start(&call, &hopper_plan_type, &plan);
    call.tiling = tiling;
    bind_gemm(&call, &arrangement->product, &form);
    if (arrangement->given)
        bind_given_operands(&call, arrangement->given, &form);
    hopper_complete_plan(shape, tiling, &schedule, &form, &plan);
    if (given)
        TRY(hopper_check_completed(shape, tiling, &plan));
    bind_integer(&call, "band", plan.band);
    if (plan.loop == LOOP_THREE_PRODUCT)
        bind_low_part(&call, &arrangement->low);
    if (schedule.partials_bytes)
        bind_split_tiles(&call, &schedule, workspace_take(launcher->workspace, schedule.partials_bytes));
    if (!arrangement->maps)
        return launcher_launch(launcher, &call);
    TRY(multiply_with_maps(launcher, arrangement, &call));
    return multiply_what_is_left(launcher, arrangement);
}

/* wgmma takes TF32 only if it is k-major. A large operand that few rows or columns use would take longer to transpose
 * than the portable kernel takes to multiply it as it lies. */
static bool is_not_worth_transposing(const Launcher *launcher, const Gemm *gemm) {
    enum { MOST_USES = 128, LEAST_ELEMENTS = 1 << 20 };
    if (launcher->overrides.plan || gemm->is_batch_invariant || gemm->group_ends || gemm->math == DIRK_MATH_3XTF32)
        return false;
    for (int side = 0; side < 2; side++) {
        const Operand *x = &gemm->operands[side];
        bool is_tf32 = x->type == DIRK_TF32 || (x->type == DIRK_F32 && gemm->math == DIRK_MATH_TF32);
        int64_t matrices = (x->batch_strides[0] ? gemm->batches[0] : 1) * (x->batch_strides[1] ? gemm->batches[1] : 1);
        Wide uses = (Wide)(side ? gemm->m : gemm->n) * (batch_count(gemm) / MAX(matrices, 1));
        if (is_tf32 && x->layout != k_major_layout(side) && uses <= MOST_USES &&
            (Wide)x->rows * x->columns * matrices >= LEAST_ELEMENTS)
            return true;
    }
    return false;
}

static bool accepts(const Launcher *launcher, const void *gemm, void *arrangement) {
    return hopper_has_kernel(launcher, gemm) && !is_not_worth_transposing(launcher, gemm) &&
           hopper_arrange(launcher, gemm, arrangement);
}

static dirk_status copy_and_multiply(const Launcher *launcher, const void *gemm, void *state) {
    const Arrangement *arrangement = state;
    TRY(hopper_launch_copies(launcher, gemm, arrangement));
    const HopperShape shape = hopper_shape(launcher, arrangement);
    TuningSubject subject;
    const Tiling tiling =
        choose_tiling(launcher, &hopper_gemm_family, &shape, gemm_tuning_subject(&arrangement->product, &subject));
    return hopper_multiply(launcher, arrangement, &shape, &tiling);
}

const Family hopper_gemm_family = {
    .plan_type = &hopper_plan_type,
    .accepts = accepts,
    .launch = copy_and_multiply,
    .state_bytes = sizeof(Arrangement),
    .each_tiling = hopper_each_tiling,
    .cost = hopper_cost,
    .shape_bytes = sizeof(HopperShape),
};
