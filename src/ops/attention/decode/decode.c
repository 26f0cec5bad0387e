/* decode.c: decides how many blocks share the keys, finds room for their partial results, and launches them. */
#include "ops/attention/decode/decode.h"

enum {
    MOST_FEW_QUERIES = 8,
    UNIT_OVERHEAD = 1,           /* the time to start and finish a unit, in tiles */
    INVARIANT_PIECE_KEYS = 1024, /* changing it changes a batch-invariant call's bits */
    STATE_FLOATS = 8,            /* that follow a row's accumulators in the workspace */
    NOTE_BYTES = 16,
    WARP = 32,
    MOST_SHARING_ROW_TILES = 4
};

/* The run-time arguments of schedule.py and results.py. */
typedef struct {
    int64_t workers, row_tiles, slack_shift, least_stretch, piece_tiles, most_parts, slots, note_count, column_lanes;
    DeviceAddress partials, notes;
} Sharing;

static int64_t units_of(const Attention *a) { return a->sequences * a->kv_heads; }

/* No other kernel takes these. */
static bool needs_decoding(const Attention *a) {
    return a->page_table || a->q.type != a->k.type || a->head_size == LATENT_HEAD_SIZE;
}

/* The most keys that the rows of a unit see. */
static int64_t most_keys(const Attention *a) {
    int64_t keys = a->window_after && !a->aligns_ends ? MIN(a->keys, a->queries + a->window_after) : a->keys;
    return a->window_before && a->window_after ? MIN(keys, a->window_before + a->window_after + a->queries) : keys;
}

/* The other kernels give a block one head and all its keys. Over many keys, that wastes most of a tile if it has few
 * queries, and most of the SMs if there are few heads. */
static bool is_fastest(const Launcher *launcher, const Attention *a) {
    const int64_t tile_queries = 128, many_keys = 1024;
    bool are_rows_few = unit_rows(a) <= (a->heads > a->kv_heads ? tile_queries : tile_queries / 4);
    bool are_heads_few = a->queries <= tile_queries && 2 * a->sequences * a->heads <= launcher->partition.sm_count;
    return a->queries <= MOST_FEW_QUERIES || (most_keys(a) >= many_keys && (are_rows_few || are_heads_few));
}

/* A batch-invariant call must have the same kernel for any number of queries. */
static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    return arch_has(launcher->device->arch, HAS_CP_ASYNC) &&
           (needs_decoding(a) || (!a->is_batch_invariant && is_fastest(launcher, a)));
}

/* A window may start inside a tile. */
static int64_t most_tiles(const Attention *a, const DecodePlan *plan) {
    return ceil_div(most_keys(a), plan->tile_keys) + (a->window_before != 0);
}

/* Splitting costs a second kernel. If the lengths are known, whole units may keep memory as busy without it. */
static bool gains_by_splitting(const Attention *a, const Sharing *sharing, int64_t tiles) {
    if (sharing->workers == 1 || tiles <= sharing->least_stretch)
        return false;
    int64_t units = units_of(a), dealt = ceil_div(units, sharing->workers) * sharing->workers;
    return a->key_lengths || a->key_starts || dealt > units + (units >> sharing->slack_shift);
}

/* Leaves the slots at 0 if the workspace has no room. */
static void take_slots(Workspace *workspace, const Attention *a, const DecodePlan *plan, Sharing *sharing) {
    int64_t slots = plan->is_invariant ? units_of(a) * sharing->most_parts : 2 * sharing->workers;
    int64_t notes = plan->is_invariant ? units_of(a) : MIN(units_of(a), sharing->workers);
    Wide slot_bytes = (Wide)plan->rows * (a->value_size + STATE_FLOATS) * (Wide)sizeof(float);
    Wide partial_bytes = slot_bytes * slots * sharing->row_tiles;
    Wide bytes = partial_bytes + (Wide)notes * sharing->row_tiles * NOTE_BYTES;
    if (bytes > (Wide)workspace_room(workspace))
        return;
    sharing->slots = slots;
    sharing->note_count = notes;
    sharing->partials = workspace_take(workspace, (size_t)bytes);
    sharing->notes = sharing->partials + (size_t)partial_bytes;
    /* The fewer the units, the more parts each has, and the more teams of a merging warp share them out. */
    int64_t parts = plan->is_invariant ? 1 : ceil_div(sharing->workers, notes) + 1;
    int64_t parts_in_flight = a->value_size <= 128 ? 8 : 4; /* of a team */
    while (sharing->column_lanes > 2 && WARP / sharing->column_lanes * parts_in_flight < parts)
        sharing->column_lanes /= 2;
}

static Sharing share_out(const Launcher *launcher, const Attention *a, const DecodePlan *plan) {
    int64_t sms = launcher->partition.sm_count, tiles = most_tiles(a, plan);
    Sharing sharing = {.row_tiles = ceil_div(unit_rows(a), plan->rows),
                       .slack_shift = plan->uses_wgmma ? 3 : 2,
                       .least_stretch = plan->uses_wgmma ? 2 : 1,
                       .piece_tiles = INVARIANT_PIECE_KEYS / plan->tile_keys,
                       .column_lanes = WARP};
    sharing.most_parts = ceil_div(tiles, sharing.piece_tiles) + 1;
    /* All the tiles of rows run at once if they can, so that the keys come from memory only for the first. */
    sharing.workers = MAX(sms / sharing.row_tiles, 1);
    bool is_prompt = a->queries > MOST_FEW_QUERIES && (a->query_starts || sharing.row_tiles > MOST_SHARING_ROW_TILES);
    if (is_prompt && sharing.row_tiles > 1 && sharing.workers < units_of(a))
        sharing.workers = MIN(units_of(a), sms);
    else if (gains_by_splitting(a, &sharing, tiles))
        take_slots(launcher->workspace, a, plan, &sharing);
    if (!sharing.slots)
        sharing.workers = MIN(sharing.workers, units_of(a));
    return sharing;
}

static dirk_status launch(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    AttentionForm form;
    DecodePlan plan;
    decode_plan(launcher->device, a, &plan);
    plan.form = &form;
    if ((Wide)units_of(a) * (most_tiles(a, &plan) + UNIT_OVERHEAD) > INT32_MAX / 2 || unit_rows(a) > INT32_MAX / 256)
        return UNSUPPORTED("this problem is too large for the decoding kernel; divide its batch or its queries");
    Sharing sharing = share_out(launcher, a, &plan);
    KernelCall call;
    call_start(&call, &decode_plan_type, &plan);
    bind_attention(&call, a, &form);
    bind_integer(&call, "turns", ceil_div(units_of(a), sharing.workers));
    bind_integer(&call, "reads_once", sharing.row_tiles == 1);
#define BIND_SHARING(name) bind_integer(&call, #name, sharing.name)
    BIND_SHARING(workers);
    BIND_SHARING(row_tiles);
    BIND_SHARING(slack_shift);
    BIND_SHARING(least_stretch);
    BIND_SHARING(piece_tiles);
    BIND_SHARING(most_parts);
    BIND_SHARING(slots);
    BIND_SHARING(note_count);
    BIND_SHARING(column_lanes);
    bind_address(&call, "partials", sharing.partials);
    bind_address(&call, "notes", sharing.notes);
    return launcher_launch(launcher, &call);
}

const Family decode_family = {.plan_type = &decode_plan_type, .accepts = accepts, .launch = launch};
