/* hopper.c: plans the runs of lib/kernels/attention/backward/kernel.py, and lays out their workspace. */
#include "ops/attention/backward/backward.h"
#include <math.h>

enum {
    TILE = 128, /* rows that a block keeps */
    PANEL = 64, /* elements, to which a row in shared memory is padded */
    MOST_STAGES = 4,
    MOST_SPLITS = 16,
    SECTION_WAVES = 2, /* the tiles of a section, for each SM. orders.py says what that trades */
    LAST_SECTION_WAVES = 4,
    TILES_BYTES = 224 << 10,   /* of shared memory. The rest is for statistics and mbarriers */
    MOST_SUMMED_ELEMENTS = 320 /* of a row, that fit a consumer's registers */
};

/* plan.py describes the fields. */
typedef struct {
    const AttentionForm *form;
    bool sums_d_q, sums_d_k, sums_d_v;
    int block, slot_queries, stages[2];
    bool holds_tile, is_ordered, splits_queries;
} RunPlan;

static const RecordField run_fields[] = {
    NESTED_FIELD(RunPlan, form, attention_form_type),
    PLAIN_FIELD(RunPlan, sums_d_q),
    PLAIN_FIELD(RunPlan, sums_d_k),
    PLAIN_FIELD(RunPlan, sums_d_v),
    PLAIN_FIELD(RunPlan, block),
    PLAIN_FIELD(RunPlan, slot_queries),
    PLAIN_FIELD(RunPlan, holds_tile),
    PLAIN_FIELD(RunPlan, stages),
    PLAIN_FIELD(RunPlan, is_ordered),
    PLAIN_FIELD(RunPlan, splits_queries),
};
static const RecordType run_type = RECORD_TYPE("dirk.kernels.attention.backward.kernel", "Plan", run_fields);

static const RecordField partials_fields[] = {NESTED_FIELD(RunPlan, form, attention_form_type)};
static const RecordType partials_type =
    RECORD_TYPE("dirk.kernels.attention.backward.partials", "Plan", partials_fields);

typedef struct {
    Statistics statistics;
    DeviceAddress sums;     /* of d_q. With them, one run sums all three gradients */
    DeviceAddress partials; /* of d_k and d_v, if there are splits */
    int64_t splits;         /* of the queries */
} Layout;

static int padded(int64_t size) { return (int)round_up((uint64_t)size, PANEL); }

static bool can_fuse(const Attention *a) {
    return a->head_size <= 128 && padded(a->value_size) <= padded(a->head_size);
}

static int block_of(const Attention *a) {
    int both = padded(a->head_size) + padded(a->value_size);
    return both == 2 * PANEL ? 128 : both == MOST_SUMMED_ELEMENTS ? 48 : 64;
}

static Wide sums_bytes(const Attention *a, const Statistics *statistics) {
    return (Wide)statistics->slots * statistics->block * padded(a->head_size) * (Wide)sizeof(float);
}

static Wide partials_bytes(const Attention *a, int64_t splits) {
    Wide rows = (Wide)a->k.extents[AXIS_SEQUENCE] * a->k.extents[AXIS_TOKEN] * a->kv_heads * splits;
    return rows * (a->head_size + a->value_size) * (Wide)sizeof(float);
}

/* The time that the tiles of keys take, in steps. */
static double cost_of_splits(const Attention *a, int64_t splits, int sm_count) {
    const double tile_steps = 2, partial_steps = 6; /* what a tile's start and end cost, and its partial sums */
    const double launch_steps = 3;                  /* of the kernel that adds those up */
    int64_t key_tiles = a->k.extents[AXIS_SEQUENCE] * ceil_div(a->k.extents[AXIS_TOKEN], TILE);
    int64_t queries = usual_length(a, &a->q, a->queries);
    bool is_band = a->window_before && a->window_after;
    if (is_band)
        queries = MIN(queries, a->window_before + a->window_after + TILE);
    int64_t longest = ceil_div(ceil_div(queries, block_of(a)), splits) * (a->heads / a->kv_heads);
    double waves = (double)(key_tiles * a->kv_heads * splits) / sm_count;
    double each = tile_steps + (splits > 1 ? partial_steps : 0), once = splits > 1 ? launch_steps : 0;
    if (!a->query_starts && (is_band || (!a->window_before && !a->window_after))) /* the tiles are equal */
        return once + ceil(waves) * ((double)longest + each);
    return once + MAX((double)longest + each, waves * ((double)longest / 2 + each));
}

static int64_t choose_splits(const Launcher *launcher, const Attention *a) {
    int sm_count = launcher->partition.sm_count;
    int64_t best = 1, most = MIN(ceil_div(a->queries, block_of(a)), MOST_SPLITS);
    double least = cost_of_splits(a, 1, sm_count);
    for (int64_t splits = 2; splits <= most && partials_bytes(a, splits) <= (Wide)workspace_room(launcher->workspace);
         splits++) {
        double cost = cost_of_splits(a, splits, sm_count);
        if (cost < least) {
            best = splits;
            least = cost;
        }
    }
    return best;
}

/* The streamed operands get stages in turn, for as long as shared memory has room. */
static void choose_stages(const Attention *a, const Layout *layout, RunPlan *plan) {
    const int row_bytes[2] = {2 * padded(a->head_size), 2 * padded(a->value_size)};
    int room = TILES_BYTES - TILE * (row_bytes[0] + (plan->sums_d_q || plan->sums_d_k ? row_bytes[1] : 0));
    if (layout->sums) /* two buffers each for the scores' gradients and for the shares of d_q */
        room -= 2 * plan->block * (2 * TILE + 2 * row_bytes[0]);
    for (int i = 0; i < 2 * MOST_STAGES && (room -= plan->block * row_bytes[i % 2]) >= 0; i++)
        plan->stages[i % 2]++;
}

static void bind_all(KernelCall *call, const Attention *a, AttentionForm *form, const Layout *layout) {
    bind_attention(call, a, form);
    bind_statistics(call, &layout->statistics);
    bind_address(call, "sums", layout->sums);
    bind_address(call, "partials", layout->partials);
    bind_integer(call, "splits", layout->splits);
    bind_integer(call, "usual_keys", usual_length(a, &a->k, a->keys));
}

static dirk_status launch_run(const Launcher *launcher, const Attention *a, const Layout *layout, int run,
                              RunPlan plan) {
    AttentionForm form;
    plan.form = &form;
    plan.slot_queries = layout->statistics.block;
    plan.block = plan.sums_d_k || plan.sums_d_v ? plan.slot_queries : MAX(plan.slot_queries, PANEL);
    plan.is_ordered = layout->sums && !a->is_unordered;
    plan.splits_queries = layout->splits > 1 && (plan.sums_d_k || plan.sums_d_v);
    choose_stages(a, layout, &plan);
    /* Only there does it gain. With other sizes, ptxas 13.0 has let the loop overwrite the registers that are held. */
    plan.holds_tile =
        layout->sums && a->head_size == PANEL && a->value_size == PANEL && a->soft_cap == 0 && !a->bias.data;
    KernelCall call;
    call_start(&call, &run_type, &plan);
    bind_all(&call, a, &form, layout);
    bind_integer(&call, "run", run);
    bind_integer(&call, "section_tiles", SECTION_WAVES * launcher->partition.sm_count + 1);
    bind_integer(&call, "last_section_tiles", LAST_SECTION_WAVES * launcher->partition.sm_count);
    return launcher_launch(launcher, &call);
}

static dirk_status add_partials(const Launcher *launcher, const Attention *a, const Layout *layout) {
    AttentionForm form;
    const RunPlan plan = {.form = &form};
    KernelCall call;
    call_start(&call, &partials_type, &plan);
    bind_all(&call, a, &form, layout);
    return launcher_launch(launcher, &call);
}

static dirk_status launch_runs(const Launcher *launcher, const Attention *a) {
    Workspace *workspace = launcher->workspace;
    Layout layout = {.statistics = size_statistics(a, block_of(a))};
    take_statistics(workspace, &layout.statistics);
    if (can_fuse(a) && sums_bytes(a, &layout.statistics) <= (Wide)workspace_room(workspace))
        layout.sums = workspace_take(workspace, (size_t)sums_bytes(a, &layout.statistics));
    layout.splits = choose_splits(launcher, a);
    if (layout.splits > 1)
        layout.partials = workspace_take(workspace, (size_t)partials_bytes(a, layout.splits));

    bool is_fused = layout.sums != 0, joins_d_v = padded(a->head_size) + padded(a->value_size) <= MOST_SUMMED_ELEMENTS;
    TRY(launch_statistics(launcher, a, &layout.statistics, is_fused));
    TRY(launch_run(launcher, a, &layout, 0, (RunPlan){.sums_d_q = is_fused, .sums_d_k = true, .sums_d_v = joins_d_v}));
    if (!is_fused)
        TRY(launch_run(launcher, a, &layout, 1, (RunPlan){.sums_d_q = true}));
    if (!joins_d_v)
        TRY(launch_run(launcher, a, &layout, 2, (RunPlan){.sums_d_v = true}));
    if (layout.splits > 1)
        TRY(add_partials(launcher, a, &layout));
    return launch_sink_gradients(launcher, a, &layout.statistics);
}

/* The part of a problem that has `count` KV heads from `first` on. */
static Attention some_heads(const Attention *a, int64_t first, int64_t count) {
    Attention part = *a;
    int64_t group = a->heads / a->kv_heads;
    part.kv_heads = count;
    part.heads = count * group;
    for (int i = 0; i < ATTENTION_TENSOR_COUNT; i++) {
        AttentionTensor *x = &part.tensors[i];
        if (!x->data)
            continue;
        int64_t each = i == TENSOR_k || i == TENSOR_v || i == TENSOR_d_k || i == TENSOR_d_v ? 1 : group;
        x->data += (uint64_t)(first * each * x->strides[AXIS_HEAD] * element_bytes(x->type));
        x->extents[AXIS_HEAD] = count * each;
    }
    return part;
}

/* The KV heads that the workspace has room for at once: all, or half, and so on, or none. */
static int64_t kv_heads_that_fit(const Launcher *launcher, const Attention *a, bool has_sums) {
    for (int64_t count = a->kv_heads;; count = ceil_div(count, 2)) {
        const Attention part = some_heads(a, 0, count);
        const Statistics statistics = size_statistics(&part, block_of(a));
        Wide bytes = (Wide)statistics_bytes(&statistics) + (has_sums ? sums_bytes(a, &statistics) : 0);
        if (bytes <= (Wide)workspace_room(launcher->workspace))
            return count;
        if (count == 1)
            return 0;
    }
}

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    const Attention *a = problem;
    Wide most_blocks = (Wide)a->sequences * a->heads * ceil_div(MAX(a->queries, a->keys), block_of(a));
    if (!arch_has(launcher->device->arch, HAS_WGMMA) || !a->queries || !a->keys || most_blocks > INT32_MAX)
        return false;
    int64_t *at_once = state;
    *at_once = kv_heads_that_fit(launcher, a, can_fuse(a));
    if (!*at_once)
        *at_once = kv_heads_that_fit(launcher, a, false);
    return *at_once > 0;
}

/* A problem that is too large for the workspace is done a few heads at a time. */
static dirk_status launch(const Launcher *launcher, const void *problem, void *state) {
    const Attention *a = problem;
    int64_t at_once = *(const int64_t *)state;
    size_t used = launcher->workspace->used;
    for (int64_t first = 0; first < a->kv_heads; first += at_once) {
        const Attention part = some_heads(a, first, MIN(at_once, a->kv_heads - first));
        launcher->workspace->used = used;
        TRY(launch_runs(launcher, &part));
    }
    return DIRK_OK;
}

const Family hopper_backward_family = {
    .plan_type = &run_type,
    .accepts = accepts,
    .launch = launch,
    .state_bytes = sizeof(int64_t),
};
