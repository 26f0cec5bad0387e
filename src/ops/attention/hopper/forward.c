/* forward.c: makes the plan of Hopper's forward kernel, lib/kernels/attention/hopper/forward.py. */
#include "ops/attention/form.h"
#include <math.h>

enum {
    CONSUMER_QUERIES = 64,
    PANEL_BYTES = 128,
    BARRIER_BYTES = 1024, /* with the queue of work */
    REPEATED_BIAS_ROWS = 8,
    KEY_STEP = 16,
    LEAST_STAGES = 2,
    AMPLE_STAGES = 4,
    MOST_STAGES = 6
};

/* plan.py describes the fields. */
typedef struct {
    const AttentionForm *form;
    int consumers, block_keys, stages, bias_rows, q_stages;
    int producer_registers, consumer_registers;
} ForwardPlan;

static const RecordField plan_fields[] = {
    NESTED_FIELD(ForwardPlan, form, attention_form_type),
    PLAIN_FIELD(ForwardPlan, consumers),
    PLAIN_FIELD(ForwardPlan, block_keys),
    PLAIN_FIELD(ForwardPlan, stages),
    PLAIN_FIELD(ForwardPlan, bias_rows),
    PLAIN_FIELD(ForwardPlan, q_stages),
    PLAIN_FIELD(ForwardPlan, producer_registers),
    PLAIN_FIELD(ForwardPlan, consumer_registers),
};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.attention.hopper.forward", "Plan", plan_fields);

/* A way to share an SM's registers out. With more consumers, the tensor cores wait less for any one's softmax. */
typedef struct {
    int consumers, producer_registers, consumer_registers;
    int fragment_registers; /* that a consumer can give to its accumulators and operands without spilling */
    int block_keys;         /* at most. More than two consumers need room for just this many */
    double speed;           /* beside the first row's, on an H200 */
} Roles;

static const Roles roles_table[] = {{2, 24, 240, 192, 128, 1}, {3, 32, 160, 120, 64, 1.13}, {4, 32, 112, 80, 64, 1.23}};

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

static int row_bytes(int64_t size, dirk_type type) {
    return (int)((size * element_bytes(type) + PANEL_BYTES - 1) / PANEL_BYTES * PANEL_BYTES);
}

/* 0 unless TMA can load the bias. */
static int bias_rows(const AttentionTensor *bias, int consumers) {
    int64_t multiples = (int64_t)bias->data;
    for (int axis = 0; axis < AXIS_ELEMENT; axis++)
        multiples |= bias->strides[axis] * element_bytes(bias->type);
    if (multiples <= 0 || multiples % ATTENTION_ALIGNMENT || bias->strides[AXIS_ELEMENT] != 1)
        return 0;
    return bias->strides[AXIS_TOKEN] ? consumers * CONSUMER_QUERIES : REPEATED_BIAS_ROWS;
}

static int stages_that_fit(const Launcher *launcher, const Attention *a, const ForwardPlan *plan) {
    int head = row_bytes(a->head_size, a->q.type), value = row_bytes(a->value_size, a->v.type);
    int widened = a->v.type == DIRK_E4M3 ? row_bytes(a->value_size, DIRK_F16) : 0;
    int stage =
        plan->block_keys * (head + value + widened) + plan->bias_rows * row_bytes(plan->block_keys, a->bias.type);
    int room = (int)launcher->device->shared_limit - BARRIER_BYTES -
               plan->q_stages * plan->consumers * CONSUMER_QUERIES * head;
    return MIN(room / stage, MOST_STAGES);
}

/* Its blocks are as large as the registers and shared memory allow. Their size does not depend on how a bias lies,
 * since it decides the bits of the result. */
static ForwardPlan plan_for(const Launcher *launcher, const Attention *a, const Roles *roles) {
    ForwardPlan plan = {.consumers = roles->consumers,
                        .bias_rows = a->bias.type ? roles->consumers * CONSUMER_QUERIES : 0,
                        .q_stages = 1,
                        .producer_registers = roles->producer_registers,
                        .consumer_registers = roles->consumer_registers};
    int room = roles->fragment_registers - (int)a->value_size / 2;
    plan.block_keys = MIN(roles->block_keys, room * 4 / 3 / KEY_STEP * KEY_STEP); /* for the scores and the weights */
    while (plan.block_keys > 0 && stages_that_fit(launcher, a, &plan) < LEAST_STAGES)
        plan.block_keys -= KEY_STEP;
    if (plan.block_keys <= 0)
        return plan;
    plan.bias_rows = bias_rows(&a->bias, roles->consumers);
    plan.stages = stages_that_fit(launcher, a, &plan);
    ForwardPlan doubled = plan;
    doubled.q_stages = 2;
    doubled.stages = stages_that_fit(launcher, a, &doubled);
    return doubled.stages >= MIN(plan.stages, AMPLE_STAGES) ? doubled : plan;
}

/* In the time that a tile of the first roles takes for one key. Lengths on the device are taken to be even. */
static double cost(const Launcher *launcher, const Attention *a, const Roles *roles) {
    const double tile_overhead = 100; /* keys */
    double queries = (double)a->queries, keys = (double)a->keys, tile = roles->consumers * CONSUMER_QUERIES;
    if (a->query_starts)
        queries = MIN(queries, ceil((double)a->q.extents[AXIS_TOKEN] / (double)a->sequences));
    double tiles = (double)(a->sequences * a->heads) * ceil(queries / tile),
           turns = tiles / launcher->partition.sm_count;
    double longest = keys, mean = keys;
    if (a->window_after) {
        longest = a->aligns_ends ? keys : MIN(keys, queries + (double)a->window_after);
        mean = MAX(longest - queries / 2, longest / 2);
    }
    if (a->window_before && a->window_after) {
        longest = MIN(longest, (double)(a->window_before + a->window_after) + tile);
        mean = MIN(mean, longest);
    }
    /* Short tiles fill up the last turn. */
    double last_turn = mean < 0.75 * longest ? turns - floor(turns) : ceil(turns) - floor(turns);
    double busiest = MAX((floor(turns) + last_turn) * (mean + tile_overhead), longest + tile_overhead);
    return busiest * roles->consumers / roles->speed;
}

/* A batch-invariant call takes the fastest roles that suit it, whatever its sizes. */
static ForwardPlan best_plan(const Launcher *launcher, const Attention *a) {
    ForwardPlan best = plan_for(launcher, a, roles_table);
    double least = cost(launcher, a, roles_table);
    size_t count = a->function ? 1 : COUNT_OF(roles_table); /* a user's function needs registers of its own */
    for (const Roles *roles = roles_table + 1; roles < roles_table + count; roles++) {
        ForwardPlan plan = plan_for(launcher, a, roles);
        double own = cost(launcher, a, roles);
        if (plan.block_keys == roles->block_keys && (own < least || a->is_batch_invariant))
            best = plan, least = own;
    }
    return best;
}

static dirk_status launch(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    AttentionForm form;
    ForwardPlan plan = best_plan(launcher, a);
    plan.form = &form;
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_attention(&call, a, &form);
    return launcher_launch(launcher, &call);
}

const Family hopper_forward_family = {.plan_type = &plan_type, .accepts = accepts, .launch = launch};
const Family hopper_prefill_family = {.plan_type = &plan_type, .accepts = accepts_prefill, .launch = launch};
