/* plan.c: chooses the decoding kernel's tile and warps, and gives the rest of shared memory to its stages. No length
 * has a say, so one kernel serves every step of a model. */
#include "ops/attention/decode/decode.h"

enum {
    PANEL_BYTES = 128, /* of a row in a stage */
    HALF_ROWS = 8,     /* of one mma.sync */
    MMA_ROWS = 16,
    MMA_KEYS = 16,
    WGMMA_ROWS = 64,
    MOST_CONSUMER_WARPS = 8,
    LEAST_CONSUMER_WARPS = 4,
    BARRIER_BYTES = 512,
    WIDEST_TILE = 128,      /* keys */
    STAGE_BYTES = 32 << 10, /* a warp's step has a fixed cost, which a smaller stage does not cover */
    RING_BYTES = 96 << 10,  /* enough to keep memory busy. With more, some SMs get ahead of the others */
    LEAST_STAGES = 2
};

static const RecordField plan_fields[] = {
    NESTED_FIELD(DecodePlan, form, attention_form_type),
    PLAIN_FIELD(DecodePlan, values_are_keys),
    PLAIN_FIELD(DecodePlan, is_invariant),
    PLAIN_FIELD(DecodePlan, uses_tma),
    PLAIN_FIELD(DecodePlan, uses_wgmma),
    PLAIN_FIELD(DecodePlan, rows),
    PLAIN_FIELD(DecodePlan, tile_keys),
    PLAIN_FIELD(DecodePlan, key_warps),
    PLAIN_FIELD(DecodePlan, column_warps),
    PLAIN_FIELD(DecodePlan, stages),
    PLAIN_FIELD(DecodePlan, shared_bytes),
};
const RecordType decode_plan_type = RECORD_TYPE("dirk.kernels.attention.decode.decode", "Plan", plan_fields);

static int64_t row_bytes(int64_t elements, dirk_type type) {
    return (int64_t)round_up((uint64_t)(elements * element_bytes(type)), PANEL_BYTES);
}

/* Of one key and its value, in a stage. */
static int64_t key_bytes(const Attention *a, const DecodePlan *plan) {
    return row_bytes(a->head_size, a->k.type) + (plan->values_are_keys ? 0 : row_bytes(a->value_size, a->v.type));
}

/* The shared memory that the consumers' `allocate` takes. */
static int64_t consumer_bytes(const Attention *a, const DecodePlan *plan) {
    const int64_t threads = 128, state_floats = 8;
    if (plan->uses_wgmma)
        return WGMMA_ROWS * row_bytes(a->head_size, a->q.type) + threads * (plan->tile_keys + 8);
    int64_t pitch = (int64_t)round_up((uint64_t)a->value_size, 32) + state_floats;
    int64_t traded = plan->column_warps > 1 ? 2 * plan->column_warps * plan->tile_keys : 0;
    return ((plan->key_warps + plan->is_invariant) * pitch + traded) * plan->rows * (int64_t)sizeof(float);
}

static int stages_that_fit(const DeviceInfo *device, const Attention *a, const DecodePlan *plan) {
    int64_t room = (int64_t)device->shared_limit - BARRIER_BYTES - consumer_bytes(a, plan);
    return (int)(room / (plan->tile_keys * key_bytes(a, plan)));
}

/* The order of the sums depends on the keys of a tile and a warp. So those are chosen first, whatever the rows. */
static void plan_warps(const DeviceInfo *device, const Attention *a, DecodePlan *plan) {
    bool is_latent = a->head_size == LATENT_HEAD_SIZE;
    plan->column_warps = is_latent ? LEAST_CONSUMER_WARPS : 1;
    plan->rows = HALF_ROWS;
    plan->tile_keys = !is_latent && WIDEST_TILE * key_bytes(a, plan) <= STAGE_BYTES ? WIDEST_TILE : WIDEST_TILE / 2;
    for (;; plan->tile_keys /= 2) {
        plan->key_warps = is_latent ? 1 : MIN(plan->tile_keys / MMA_KEYS, LEAST_CONSUMER_WARPS);
        if (plan->tile_keys == MMA_KEYS || stages_that_fit(device, a, plan) >= LEAST_STAGES)
            break;
    }
    /* More than four warps have too few registers for large heads. */
    int most_warps = a->head_size + 2 * a->value_size > 3 * 128 ? LEAST_CONSUMER_WARPS : MOST_CONSUMER_WARPS;
    while (plan->rows < unit_rows(a)) {
        DecodePlan larger = *plan;
        larger.rows *= 2;
        if (larger.rows / MMA_ROWS * plan->key_warps * plan->column_warps > most_warps ||
            stages_that_fit(device, a, &larger) < LEAST_STAGES)
            break;
        *plan = larger;
    }
}

void decode_plan(const DeviceInfo *device, const Attention *a, DecodePlan *plan) {
    *plan = (DecodePlan){.values_are_keys = values_are_keys(a),
                         .is_invariant = a->is_batch_invariant,
                         .uses_tma = arch_has(device->arch, HAS_TMA) && a->k.data};
    plan_warps(device, a, plan);
    bool may_use_wgmma = arch_has(device->arch, HAS_WGMMA) && element_bytes(a->k.type) == 2 && !plan->is_invariant;
    if (may_use_wgmma && unit_rows(a) > plan->rows) {
        plan->uses_wgmma = true;
        plan->rows = WGMMA_ROWS;
        plan->tile_keys = WIDEST_TILE * key_bytes(a, plan) <= 2 * STAGE_BYTES ? WIDEST_TILE : WIDEST_TILE / 2;
        plan->key_warps = plan->column_warps = 1;
    }
    int64_t stage_bytes = plan->tile_keys * key_bytes(a, plan);
    plan->stages = (int)MIN(MAX(ceil_div(RING_BYTES, stage_bytes), LEAST_STAGES), stages_that_fit(device, a, plan));
    /* A kernel that starts early would put two blocks on some SMs if they fitted, and none on others. */
    int64_t needed = plan->stages * stage_bytes + consumer_bytes(a, plan) + BARRIER_BYTES;
    plan->shared_bytes = (int)MAX(needed, device->shared_limit / 2 + BARRIER_BYTES);
}
