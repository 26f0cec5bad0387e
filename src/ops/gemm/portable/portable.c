/* portable.c: makes the plan of the GEMM that any GPU can run, and launches it. The kernel is in
 * lib/kernels/gemm/portable/. */
#include "ops/gemm/hopper/hopper.h"
#include "ops/gemm/portable/shape.h"

enum { CUDA_WITH_ORDERED_METADATA = 12050 };

static const char *const multiplier_names[] = {"mma", "quad_pairs", "dp4a", "half2", "fma"};
static const RecordField plan_fields[] = {
    NESTED_FIELD(PortablePlan, form, gemm_form_type),
    PLAIN_FIELD(PortablePlan, tile),
    PLAIN_FIELD(PortablePlan, warps),
    PLAIN_FIELD(PortablePlan, stages),
    CHOICE_FIELD(PortablePlan, multiplier, multiplier_names),
    PLAIN_FIELD(PortablePlan, instruction),
    PLAIN_FIELD(PortablePlan, access_bytes),
    PLAIN_FIELD(PortablePlan, has_long_sums),
    PLAIN_FIELD(PortablePlan, is_hermitian),
    PLAIN_FIELD(PortablePlan, orders_metadata),
};
const RecordType portable_plan_type = RECORD_TYPE("dirk.kernels.gemm.portable.gemm", "Plan", plan_fields);

/* The bytes that one load may take, so that it is aligned and lies wholly inside or outside a row or column of this
 * length. `promised` is the alignment that a tool's plan promises, or 0. */
static int access_bytes_for(const Gemm *gemm, const Operand *x, int64_t length, int promised) {
    int64_t part_bytes = element_bytes(real_type(x->type));
    int64_t known_length = gemm->group_sizes ? 1 : length % LINE_BYTES; /* only its low bits matter */
    int64_t known = lowest_bit(operand_alignment(x) * 8 | known_length * element_bits(x->type)) / 8;
    if (promised) {
        bool is_on_device = x->is_indirect || gemm->group_sizes; /* then the host has only the promise */
        return (int)MAX(is_on_device ? promised : MIN(known, promised), part_bytes);
    }
    /* Three widths keep the kernels few. */
    if (known >= VECTOR_BYTES)
        return VECTOR_BYTES;
    return (int)MAX(known >= REGISTER_BYTES ? REGISTER_BYTES : 1, part_bytes);
}

static PortableShape shape_for(const Launcher *launcher, const Gemm *gemm) {
    const PortablePlan *given = given_plan(launcher, &portable_plan_type);
    const Operand *a = &gemm->a, *b = &gemm->b;
    /* An access must divide the last split's length too. Only the low bits of a length matter. */
    int64_t a_length = runs_along_rows(a) ? a->columns | gemm->whole_k : a->rows;
    int64_t b_length = runs_along_rows(b) ? b->columns >> is_gated(gemm) : b->rows | gemm->whole_k;
    const GroupEstimate estimate = estimate_groups(gemm);
    PortableShape shape = {.m = estimate.sizes[DIRK_AXIS_M],
                           .n = estimate.sizes[DIRK_AXIS_N],
                           .k = estimate.sizes[DIRK_AXIS_K],
                           .batches = estimate.groups,
                           .sm_count = launcher->partition.sm_count,
                           .shared_limit = (int)launcher->device->shared_limit,
                           .bandwidth = launcher->device->bandwidth,
                           .arithmetic = arithmetic_for(launcher->device, gemm),
                           .type = a->type,
                           .math = gemm->math,
                           .has_cp_async = arch_has(launcher->device->arch, HAS_CP_ASYNC),
                           .is_sparse = is_sparse(gemm),
                           .is_grouped = has_groups(gemm),
                           .has_scaled_ranges = gemm->group_ends && has_block_scales(gemm),
                           .is_symmetric = a->triangle.is_mirrored || b->triangle.is_mirrored,
                           .writes_triangle = gemm->d.triangle.sign != 0,
                           .has_triangle = gemm->d.triangle.sign || has_triangular_input(gemm),
                           .may_be_direct = may_be_direct(gemm),
                           .is_d_row_major = gemm->d.layout == DIRK_ROW_MAJOR,
                           .has_source = gemm->c.type || gemm->residual.type};
    for (int side = 0; side < 2; side++) {
        const Operand *x = &gemm->operands[side];
        int promised = given ? given->access_bytes[side] : 0;
        shape.bytes[side] = (int)element_bytes(x->type) * (x->imaginary ? 2 : 1);
        shape.access_bytes[side] = access_bytes_for(gemm, x, side ? b_length : a_length, promised);
        shape.is_k_major[side] = runs_along_rows(x) != side;
        shape.is_alignment_known[side] = !gemm->group_sizes && !x->is_indirect && !x->lds && !x->view && !gemm->a_rows;
        shape.is_in_place[side] = gemm->is_in_place && x->triangle.sign;
    }
    return shape;
}

static Tiling tiling_for(const Launcher *launcher, const Gemm *gemm, const PortableShape *shape) {
    Launcher own = *launcher;
    if (own.overrides.tiling && !own.overrides.tiling->warps_m) /* it is meant for Hopper's kernel */
        own.overrides.tiling = NULL;
    TuningSubject subject;
    Tiling tiling = choose_tiling(&own, &portable_gemm_family, shape, gemm_tuning_subject(gemm, &subject));
    if (!tiling.tile_k)
        tiling.tile_k = shape->arithmetic.tile_k;
    if (!tiling.stages)
        tiling.stages = portable_stage_count(shape, &tiling);
    return tiling;
}

static dirk_status launch_tiled(const Launcher *launcher, const Gemm *gemm, const PortableShape *shape,
                                const Tiling *tiling) {
    if (is_direct(tiling))
        return launch_direct(launcher, gemm, shape, tiling);
    const PortablePlan *given = given_plan(launcher, &portable_plan_type);
    const Triangle *mirrored = gemm->a.triangle.is_mirrored ? &gemm->a.triangle : &gemm->b.triangle;
    bool has_ordered_metadata =
        launcher->device->is_simulator || launcher->device->driver_version >= CUDA_WITH_ORDERED_METADATA;
    GemmForm form;
    PortablePlan plan = {.form = &form,
                         .tile = {tiling->tile_m, tiling->tile_n, tiling->tile_k},
                         .warps = {tiling->warps_m, tiling->warps_n},
                         .stages = tiling->stages,
                         .multiplier = shape->arithmetic.multiplier,
                         .access_bytes = {shape->access_bytes[0], shape->access_bytes[1]},
                         .has_long_sums = may_overflow_s32(gemm),
                         .is_hermitian = mirrored->is_mirrored && mirrored->diagonal == DIAGONAL_REAL,
                         .orders_metadata = is_sparse(gemm) && has_ordered_metadata};
    TRY(choose_instruction(launcher->device->arch, gemm, plan.multiplier, given, plan.instruction));

    KernelCall call;
    call_start(&call, &portable_plan_type, &plan);
    call.tiling = tiling;
    bind_gemm(&call, gemm, &form);
    return launcher_launch(launcher, &call);
}

dirk_status portable_multiply(const Launcher *launcher, const Gemm *gemm, int splits) {
    const PortableShape shape = shape_for(launcher, gemm);
    Tiling tiling = tiling_for(launcher, gemm, &shape);
    tiling.splits = splits;
    return launch_tiled(launcher, gemm, &shape, &tiling);
}

static dirk_status multiply(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Gemm *gemm = problem;
    bool lacked_workspace = gemm->is_batch_invariant && hopper_has_kernel(launcher, gemm) &&
                            !launcher->overrides.plan && gemm->group_axis != DIRK_AXIS_K;
    if (lacked_workspace) /* fewer rows might fit, and would then get another kernel's bits */
        return UNSUPPORTED(
            "batch_invariant is set, and the workspace has no room for the copies of A or B that this product needs");
    PortableShape shape = shape_for(launcher, gemm);
    shape.most_splits = most_splits(gemm, workspace_room(launcher->workspace));
    Tiling tiling = tiling_for(launcher, gemm, &shape);
    int64_t length =
        tiling.splits > 1 && can_split(gemm) ? split_length(&shape, tiling.tile_k, tiling.splits) : gemm->k;
    tiling.splits = length < gemm->k ? (int)ceil_div(gemm->k, length) : 1;
    if (tiling.splits == 1)
        return launch_tiled(launcher, gemm, &shape, &tiling);
    if (tiling.splits > shape.most_splits)
        return UNSUPPORTED("the workspace has no room for the results of %d splits", tiling.splits);

    const Gemm splits = splits_as_batch(gemm, length, launcher->workspace);
    shape = shape_for(launcher, &splits);
    TRY(launch_tiled(launcher, &splits, &shape, &tiling));
    return add_up_splits(launcher, gemm, &splits);
}

const Family portable_gemm_family = {
    .plan_type = &portable_plan_type,
    .launch = multiply,
    .each_tiling = portable_each_tiling,
    .cost = portable_cost,
    .shape_bytes = sizeof(PortableShape),
};

/* On an H200, a kernel's tensor maps and mbarriers add 0.25 us to its start. The direct kernel reads a
 * k-major matrix that multiplies one vector faster than TMA does, however large it is. */
static bool is_brief(const Launcher *launcher, const void *problem, void *state) {
    enum { SHORT_K = 32, SMALL_D = 128 << 10, NARROW_D = 8, VECTORS = 2, SHORT_K_OF_VECTORS = 512 };
    (void)state;
    const Gemm *gemm = problem;
    int64_t width = MIN(gemm->m, gemm->n);
    if (launcher->overrides.tiling || !may_be_direct(gemm))
        return false;
    bool is_k_major = gemm->m == 1 ? !runs_along_rows(&gemm->b) : runs_along_rows(&gemm->a);
    if (width <= VECTORS)
        return (width == 1 && is_k_major) || gemm->k <= SHORT_K_OF_VECTORS;
    if (gemm->k > SHORT_K)
        return false;
    return width <= NARROW_D || (Wide)gemm->m * gemm->n * batch_count(gemm) <= SMALL_D;
}

const Family brief_gemm_family = {.plan_type = &portable_plan_type, .accepts = is_brief, .launch = multiply};
