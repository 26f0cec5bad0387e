/* forward.c: makes the plan of Hopper's forward kernel, lib/kernels/attention/hopper/forward.py. */
#include "ops/attention/form.h"

enum {
    CONSUMER_QUERIES = 64,
    PANEL_BYTES = 128,
    BARRIER_BYTES = 1024, /* with the queue of work */
    KEY_STEP = 16,
    LEAST_BLOCK_KEYS = 64,
    MOST_STAGES = 6
};

/* plan.py describes the fields. */
typedef struct {
    const AttentionForm *form;
    int consumers, block_keys, stages, cluster_heads, cluster_tiles;
    bool holds_q;
    int producer_registers, consumer_registers;
} ForwardPlan;

static const RecordField plan_fields[] = {
    NESTED_FIELD(ForwardPlan, form, attention_form_type),
    PLAIN_FIELD(ForwardPlan, consumers),
    PLAIN_FIELD(ForwardPlan, block_keys),
    PLAIN_FIELD(ForwardPlan, stages),
    PLAIN_FIELD(ForwardPlan, cluster_heads),
    PLAIN_FIELD(ForwardPlan, cluster_tiles),
    PLAIN_FIELD(ForwardPlan, holds_q),
    PLAIN_FIELD(ForwardPlan, producer_registers),
    PLAIN_FIELD(ForwardPlan, consumer_registers),
};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.attention.hopper.forward", "Plan", plan_fields);

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    Wide tiles = (Wide)a->sequences * a->heads * (a->queries / CONSUMER_QUERIES + 1);
    return arch_has(launcher->device->arch, HAS_WGMMA) && a->keys && a->k.type == a->q.type &&
           a->head_size <= MOST_HEAD_SIZE && tiles < 1 << 29;
}

/* A prompt over a paged cache. A batch-invariant one must have the kernel that its later tokens will have. */
static bool accepts_prefill(const Launcher *launcher, const void *problem, void *state) {
    const Attention *a = problem;
    return a->page_table && a->queries >= CONSUMER_QUERIES && !a->is_batch_invariant && accepts(launcher, a, state);
}

static int row_bytes(int64_t size, int64_t element_bytes) {
    return (int)((size * element_bytes + PANEL_BYTES - 1) / PANEL_BYTES * PANEL_BYTES);
}

static int stages_that_fit(const Launcher *launcher, const Attention *a, const ForwardPlan *plan) {
    int64_t bytes = element_bytes(a->q.type);
    int room = (int)launcher->device->shared_limit - BARRIER_BYTES -
               plan->consumers * CONSUMER_QUERIES * row_bytes(a->head_size, bytes);
    int key = row_bytes(a->head_size, bytes) + row_bytes(a->value_size, 2) + (bytes == 1) * row_bytes(a->value_size, 1);
    return MIN(room / (key * plan->block_keys), MOST_STAGES);
}

/* A way to share an SM's registers out. More consumers keep the exp2 units busier, which is what bounds a small head.
 */
typedef struct {
    int consumers, producer_registers, consumer_registers;
    int fragment_registers; /* that a consumer can give to its accumulators and operands without spilling */
    int most_block_keys;
} Roles;

static const Roles roles_table[] = {{2, 24, 240, 192, 128}, {3, 32, 160, 120, 96}, {4, 24, 112, 80, 64}};

/* Its block_keys is as large as fits, and under LEAST_BLOCK_KEYS if the roles do not suit the problem. */
static ForwardPlan plan_for(const Launcher *launcher, const Attention *a, const Roles *roles) {
    ForwardPlan plan = {.consumers = roles->consumers,
                        .cluster_heads = 1,
                        .cluster_tiles = 1,
                        .producer_registers = roles->producer_registers,
                        .consumer_registers = roles->consumer_registers};
    int room = roles->fragment_registers - (int)a->value_size / 2;
    plan.block_keys = MIN(roles->most_block_keys, room * 4 / 3 / KEY_STEP * KEY_STEP); /* scores and weights */
    while (plan.block_keys > 0 && (plan.stages = stages_that_fit(launcher, a, &plan)) < 2)
        plan.block_keys -= KEY_STEP;
    int q_registers = (int)(a->head_size * element_bytes(a->q.type) + 31) / 32 * 4;
    plan.holds_q = plan.block_keys * 3 / 4 + q_registers <= room && !a->bias.type && !a->function;
    return plan;
}

static dirk_status launch(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    AttentionForm form;
    ForwardPlan plan = plan_for(
        launcher, a, &roles_table[a->value_size <= 64 && a->head_size <= 64 && !a->bias.type && !a->function ? 2 : 0]);
    plan.form = &form;
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_attention(&call, a, &form);
    return launcher_launch(launcher, &call);
}

const Family hopper_forward_family = {.plan_type = &plan_type, .accepts = accepts, .launch = launch};
const Family hopper_prefill_family = {.plan_type = &plan_type, .accepts = accepts_prefill, .launch = launch};
