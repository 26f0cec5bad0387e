/* plan.c: makes the plan of Hopper's GEMM from a tiling, and checks the plans that tools bring. */
#include "ops/gemm/hopper/plan.h"

static const char *const loop_names[] = {"plain",     "promoting", "widening",        "transposing", "three_product",
                                         "splitting", "decoding",  "narrow_decoding", "mma_sync",    "tcgen05"};
static const char *const loader_names[] = {"tma", "im2col", "cp_async", "indexed"};
static const char *const store_names[] = {"tma", "threads", "scatter", "registers", "none"};
static const char *const reduction_names[] = {"none", "split_k", "stream_k", "cluster"};

static const RecordField fields[] = {
    NESTED_FIELD(HopperPlan, form, gemm_form_type),
    PLAIN_FIELD(HopperPlan, tile),
    PLAIN_FIELD(HopperPlan, cluster),
    PLAIN_FIELD(HopperPlan, transposes),
    PLAIN_FIELD(HopperPlan, stages),
    PLAIN_FIELD(HopperPlan, buffer_bytes),
    PLAIN_FIELD(HopperPlan, consumers),
    PLAIN_FIELD(HopperPlan, ping_pong),
    PLAIN_FIELD(HopperPlan, is_persistent),
    PLAIN_FIELD(HopperPlan, producer_registers),
    PLAIN_FIELD(HopperPlan, consumer_registers),
    CHOICE_FIELD(HopperPlan, loader, loader_names),
    PLAIN_FIELD(HopperPlan, copy_bytes),
    PLAIN_FIELD(HopperPlan, evicts_a_first),
    PLAIN_FIELD(HopperPlan, evicts_b_first),
    PLAIN_FIELD(HopperPlan, prefetches_a),
    CHOICE_FIELD(HopperPlan, loop, loop_names),
    PLAIN_FIELD(HopperPlan, mma_n),
    PLAIN_FIELD(HopperPlan, mma_k),
    PLAIN_FIELD(HopperPlan, accumulates_in_f16),
    PLAIN_FIELD(HopperPlan, scale_lines),
    CHOICE_FIELD(HopperPlan, reduction, reduction_names),
    CHOICE_FIELD(HopperPlan, store, store_names),
    PLAIN_FIELD(HopperPlan, subtile_n),
    PLAIN_FIELD(HopperPlan, defers_store),
    PLAIN_FIELD(HopperPlan, buffers_whole_tile),
    PLAIN_FIELD(HopperPlan, loads_subtile_ahead),
    PLAIN_FIELD(HopperPlan, source_stages),
    PLAIN_FIELD(HopperPlan, prefetches_sources),
};
const RecordType hopper_plan_type = RECORD_TYPE("dirk.kernels.gemm.hopper.gemm", "Plan", fields);
const RecordType hopper_maps_plan_type = RECORD_TYPE("dirk.kernels.gemm.hopper.maps", "Plan", fields);

/* One wgmma takes 32 bytes along k of the wider operand, or twice that of a sparse product's B. */
static int mma_k_of(const HopperShape *shape) {
    enum { WGMMA_K_BYTES = 32 };
    return (WGMMA_K_BYTES / MAX(shape->bytes[0], shape->bytes[1])) << shape->is_sparse;
}

HopperPlan hopper_usual_plan(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule) {
    return (HopperPlan){.consumers = consumer_count(tiling),
                        .is_persistent = true,
                        .mma_n = shape->is_packed ? output_columns(shape, tiling) : wgmma_columns(shape, tiling),
                        .mma_k = mma_k_of(shape),
                        .loader = LOADER_TMA,
                        .store = is_narrow_packed(shape, tiling) || output_columns(shape, tiling) < 16 ? STORE_REGISTERS
                                                                                                       : STORE_TMA,
                        .evicts_a_first = is_read_once(shape, tiling, 0),
                        .evicts_b_first = is_read_once(shape, tiling, 1),
                        .prefetches_a = prefetches_a(shape, tiling, schedule),
                        .prefetches_sources = prefetches_sources(shape, tiling),
                        .stages = takes_half_of_sm(shape, tiling) ? stage_count(shape, tiling) : 0};
}

/* Those that need buffers in shared memory. The plan's store must be settled. */
static int storing_consumers(const HopperPlan *plan) {
    return plan->store == STORE_REGISTERS || plan->store == STORE_NONE ? 0 : plan->consumers;
}

static int most_stages(const HopperShape *shape, const Tiling *tiling, const HopperPlan *plan) {
    return stages_in(shape->shared_limit - PING_PONG_BARRIER_BYTES, storing_consumers(plan), shape, tiling);
}

#define REQUIRE(condition, ...) FAIL_UNLESS(condition, DIRK_UNSUPPORTED, __VA_ARGS__)

dirk_status hopper_check_choices(const HopperShape *shape, const Tiling *tiling, const HopperPlan *plan) {
    enum { NARROWEST_COPY = 4 };
    REQUIRE(plan->mma_k == mma_k_of(shape), "wgmma's k is %d for these types, not %d", mma_k_of(shape), plan->mma_k);
    REQUIRE(tiling->transposes || !shape->must_transpose,
            "here B goes through registers, which wgmma allows of A alone; end the name with _swapped");
    REQUIRE(!tiling->transposes || shape->may_transpose, "these operands cannot be swapped");
    bool takes_operands_as_they_are = shape->loop <= LOOP_PROMOTING && !shape->is_sparse && !is_scaled(shape);
    REQUIRE(plan->loader != LOADER_CP_ASYNC || (plan->copy_bytes >= NARROWEST_COPY && takes_operands_as_they_are),
            "cp.async needs an alignment of 4 bytes, and dense operands that wgmma takes as they are");
    REQUIRE(!is_scaled(shape) || tiling->tile_k % SCALE_DEPTH == 0,
            "with block scales, the tile's k must be a multiple of %d", SCALE_DEPTH);
    REQUIRE(!shape->has_own_maps || (plan->loader == LOADER_TMA && plan->store == STORE_TMA),
            "groups and pointer arrays are loaded and stored by TMA");
    bool splits_k = tiling->splits > 1 || tiling->stream_k || tiling->cluster_k;
    REQUIRE(!shape->is_grouped || !(splits_k || (shape->has_own_k && tiling->ping_pong)),
            "groups cannot split k, nor have ping-pong if each has its own k");
    REQUIRE(!tiling->cluster_k || !shape->has_triangular_input, "with a triangular operand, a cluster cannot share k");
    return DIRK_OK;
}

dirk_status hopper_check_completed(const HopperShape *shape, const Tiling *tiling, const HopperPlan *plan) {
    REQUIRE(plan->loader != LOADER_CP_ASYNC || !plan->form->a->view,
            "a convolution is loaded by TMA, which needs an alignment of 16 bytes, and not by cp.async");
    int most = most_stages(shape, tiling, plan);
    REQUIRE(plan->stages >= 2 && plan->stages <= most, "there must be two stages or more, and shared memory holds %d",
            MAX(most, 0));
    return DIRK_OK;
}

static Reduction reduction_for(const Tiling *tiling, const Schedule *schedule, Reduction asked) {
    if (!schedule->partials_bytes)
        return tiling->cluster_k > 1 ? REDUCTION_CLUSTER : REDUCTION_NONE;
    /* Split-K's kernel has no store, so it also serves for stream-K where there is no whole wave. */
    return schedule->whole_tiles || asked == REDUCTION_STREAM_K ? REDUCTION_STREAM_K : REDUCTION_SPLIT_K;
}

static HopperStore store_for(const HopperShape *shape, const HopperPlan *plan) {
    if (plan->reduction == REDUCTION_SPLIT_K || plan->reduction == REDUCTION_CLUSTER)
        return STORE_NONE;
    if (plan->form->d->view)
        return STORE_SCATTER;
    return plan->store == STORE_TMA && !shape->stores_by_tma ? STORE_THREADS : plan->store;
}

static bool has_epilogue_operands(const GemmForm *form) {
    enum { A_B_AND_D = 3 };
    int count = 0;
    for (size_t i = 0; i < FORM_OPERAND_COUNT; i++)
        count += form->operands[i] != NULL;
    return count > A_B_AND_D;
}

static int producer_registers(const HopperShape *shape, const Tiling *tiling, const HopperPlan *plan) {
    enum {
        BESIDE_THREE_CONSUMERS = 32,
        USUAL = 40,
        FOR_SPLITTING = 72,
        FOR_TWO_IM2COLS = 72,
        LEAST_FOR_TWO_IM2COLS = 56
    };
    if (plan->consumers != 2)
        return BESIDE_THREE_CONSUMERS;
    if (shape->loop == LOOP_SPLITTING)
        return FOR_SPLITTING;
    if (!shape->is_im2col[0] || !shape->is_im2col[1])
        return USUAL;
    /* In a weight gradient, the producer keeps track of a pixel in each operand. */
    bool consumers_need_more =
        accumulator_registers(tiling) > 128 || (plan->store != STORE_NONE && has_epilogue_operands(plan->form));
    return consumers_need_more ? LEAST_FOR_TWO_IM2COLS : FOR_TWO_IM2COLS;
}

/* Sets what setmaxnreg gives each thread. A single consumer starts with all the registers that it can address, so it
 * gets 0, which leaves them as they are. */
static void share_registers(const HopperShape *shape, const Tiling *tiling, HopperPlan *plan) {
    enum { SM_REGISTERS = 64 << 10, GRANULE = 8 };
    plan->producer_registers = plan->consumer_registers = 0;
    if (plan->consumers == 1)
        return;
    plan->producer_registers = producer_registers(shape, tiling, plan);
    int left = SM_REGISTERS / WARPGROUP_THREADS - plan->producer_registers;
    plan->consumer_registers = left / plan->consumers / GRANULE * GRANULE;
}

static void buffer_whole_tile(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule,
                              HopperPlan *plan) {
    int stages = stages_beside_whole_tile(shape, tiling, schedule);
    if (!stages || plan->store != STORE_TMA || !plan->is_persistent)
        return;
    plan->buffers_whole_tile = true;
    plan->stages = stages;
    plan->buffer_bytes = buffer_bytes(stages, 0, shape, tiling) + output_tile_bytes(shape, tiling);
}

void hopper_complete_plan(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule,
                          const GemmForm *form, HopperPlan *plan) {
    plan->form = form;
    plan->tile[0] = tiling->tile_m;
    plan->tile[1] = tiling->tile_n;
    plan->tile[2] = tiling->tile_k;
    plan->cluster[0] = tiling->cluster_m;
    plan->cluster[1] = tiling->cluster_n;
    plan->cluster[2] = MAX(tiling->cluster_k, 1);
    plan->ping_pong = tiling->ping_pong;
    plan->transposes = tiling->transposes;
    plan->loop = is_narrow_packed(shape, tiling) ? LOOP_NARROW_DECODING : (MmaLoop)shape->loop;
    for (int side = 0; side < 2; side++)
        plan->scale_lines[side] = staged_lines_per_scale(shape, tiling, side);
    plan->subtile_n = subtile_columns(shape, tiling);
    plan->source_stages = source_stages(shape, tiling);
    if (!plan->band)
        plan->band = band_of(shape, tiling, schedule);

    /* The reduction decides the store, and the store decides the room for stages. */
    plan->reduction = reduction_for(tiling, schedule, plan->reduction);
    plan->store = store_for(shape, plan);
    bool has_given_stages = plan->stages;
    if (!has_given_stages)
        plan->stages = most_stages(shape, tiling, plan);
    plan->buffer_bytes = buffer_bytes(plan->stages, storing_consumers(plan), shape, tiling);
    plan->defers_store = plan->store == STORE_TMA && plan->is_persistent && defers_store(shape, tiling, schedule);
    if (!has_given_stages)
        buffer_whole_tile(shape, tiling, schedule, plan);

    /* A view is not prefetched, and the addresses of a view of D take the registers that loading ahead needs. */
    if (form->a->view && plan->loader == LOADER_TMA)
        plan->loader = LOADER_IM2COL;
    if (shape->has_indexed_a)
        plan->loader = LOADER_INDEXED;
    if (form->a->view)
        plan->prefetches_a = false;
    if ((form->c && form->c->view) || (form->residual && form->residual->view))
        plan->prefetches_sources = false;
    plan->loads_subtile_ahead = !form->d->view && loads_subtile_ahead(shape, tiling);
    share_registers(shape, tiling, plan);
}
