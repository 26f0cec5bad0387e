/* statistics.c: launches statistics.py and sinks.py of lib/kernels/attention/backward/. */
#include "ops/attention/backward/backward.h"

enum { TICKET_BYTES = 16 /* for a counter of each run of the main kernel */ };

/* The kernels describe the fields. */
typedef struct {
    const AttentionForm *form;
    int block;
    bool counts_shares;
} SmallPlan;

static const RecordField statistics_fields[] = {
    NESTED_FIELD(SmallPlan, form, attention_form_type),
    PLAIN_FIELD(SmallPlan, block),
    PLAIN_FIELD(SmallPlan, counts_shares),
};
static const RecordType statistics_type =
    RECORD_TYPE("dirk.kernels.attention.backward.statistics", "Plan", statistics_fields);

static const RecordField sinks_fields[] = {NESTED_FIELD(SmallPlan, form, attention_form_type),
                                           PLAIN_FIELD(SmallPlan, block)};
static const RecordType sinks_type = RECORD_TYPE("dirk.kernels.attention.backward.sinks", "Plan", sinks_fields);

bool take_statistics(Workspace *workspace, const Attention *a, Statistics *statistics) {
    int64_t block = statistics->block, slot_bytes = 2 * block * (int64_t)sizeof(float);
    statistics->head_slots =
        a->query_starts ? a->q.extents[AXIS_TOKEN] / block + a->sequences : ceil_div(a->queries, block);
    statistics->slots = a->q.extents[AXIS_SEQUENCE] * a->heads * statistics->head_slots;
    Wide bytes = (Wide)statistics->slots * (slot_bytes + (int64_t)sizeof(int32_t)) + TICKET_BYTES;
    if (bytes > (Wide)workspace_room(workspace))
        return false;
    statistics->values = workspace_take(workspace, (size_t)bytes);
    statistics->tickets = statistics->values + (size_t)(statistics->slots * slot_bytes);
    statistics->shares = statistics->tickets + TICKET_BYTES;
    return true;
}

void bind_statistics(KernelCall *call, const Statistics *statistics) {
    bind_address(call, "statistics", statistics->values);
    bind_address(call, "tickets", statistics->tickets);
    bind_address(call, "shares", statistics->shares);
    bind_integer(call, "head_slots", statistics->head_slots);
}

static dirk_status launch(const Launcher *launcher, const RecordType *type, const Attention *a,
                          const Statistics *statistics, bool counts_shares) {
    AttentionForm form;
    const SmallPlan plan = {&form, statistics ? statistics->block : 0, counts_shares};
    KernelCall call;
    call_start(&call, type, &plan);
    bind_attention(&call, a, &form);
    if (statistics)
        bind_statistics(&call, statistics);
    return launcher_launch(launcher, &call);
}

dirk_status launch_statistics(const Launcher *launcher, const Attention *a, const Statistics *statistics,
                              bool counts_shares) {
    return launch(launcher, &statistics_type, a, statistics, counts_shares);
}

dirk_status launch_sink_gradients(const Launcher *launcher, const Attention *a, const Statistics *statistics) {
    return a->d_sinks.data ? launch(launcher, &sinks_type, a, statistics, false) : DIRK_OK;
}
