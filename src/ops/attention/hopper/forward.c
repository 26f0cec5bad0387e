/* forward.c: makes the plan of Hopper's forward kernel, lib/kernels/attention/hopper/forward.py. */
#include "ops/attention/form.h"

enum {
    CONSUMER_QUERIES = 64,
    PANEL_BYTES = 128,
    BARRIER_BYTES = 1024, /* with the queue of work */
    MOST_STAGES = 4
};

/* plan.py describes the fields. */
typedef struct {
    const AttentionForm *form;
    int consumers, block_keys, stages, cluster_heads, cluster_tiles;
    bool holds_q;
    int producer_registers, consumer_registers;
    bool overlaps, takes_turns;
    int softmax, emulated;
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
    PLAIN_FIELD(ForwardPlan, overlaps),
    PLAIN_FIELD(ForwardPlan, takes_turns),
    PLAIN_FIELD(ForwardPlan, softmax),
    PLAIN_FIELD(ForwardPlan, emulated),
};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.attention.hopper.forward", "Plan", plan_fields);

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    Wide tiles = (Wide)a->sequences * a->heads * (a->queries / CONSUMER_QUERIES + 1);
    return arch_has(launcher->device->arch, HAS_WGMMA) && a->keys && !a->page_table && a->k.type == a->q.type &&
           a->head_size <= MOST_HEAD_SIZE && tiles < 1 << 29;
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

static dirk_status launch(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    AttentionForm form;
    ForwardPlan plan = {&form, 2, 128, 0, 1, 1, false, 40, 232, true, true, 1, 0};
    if (a->value_size > 128)
        plan.block_keys = 80;
    plan.producer_registers = plan.consumers == 3 ? 32 : 24, plan.consumer_registers = plan.consumers == 3   ? 160
                                                                                       : plan.consumers == 4 ? 112
                                                                                                             : 240;
    while ((plan.stages = stages_that_fit(launcher, a, &plan)) < 2)
        plan.block_keys -= 16;
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_attention(&call, a, &form);
    return launcher_launch(launcher, &call);
}

const Family hopper_forward_family = {.plan_type = &plan_type, .accepts = accepts, .launch = launch};
