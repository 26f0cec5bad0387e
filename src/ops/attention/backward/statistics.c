/* statistics.c: launches statistics.py and sinks.py of lib/kernels/attention/backward/. */
#include "ops/attention/backward/backward.h"

enum { QUERY_BYTES = 8, TICKET_BYTES = 16 /* for a counter of each run of the main kernel */ };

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

Statistics size_statistics(const Attention *a, int block) {
    int64_t head_slots =
        a->query_starts ? a->q.extents[AXIS_TOKEN] / block + a->sequences : ceil_div(a->queries, block);
    return (Statistics){
        .block = block, .head_slots = head_slots, .slots = a->q.extents[AXIS_SEQUENCE] * a->heads * head_slots};
}

static int64_t values_bytes(const Statistics *statistics) {
    return statistics->slots * statistics->block * QUERY_BYTES;
}

int64_t statistics_bytes(const Statistics *statistics) {
    int64_t bytes = values_bytes(statistics) + TICKET_BYTES + statistics->slots * (int64_t)sizeof(int32_t);
    return ceil_div(bytes, WORKSPACE_ALIGNMENT) * WORKSPACE_ALIGNMENT;
}

void take_statistics(Workspace *workspace, Statistics *statistics) {
    statistics->values = workspace_take(workspace, (size_t)statistics_bytes(statistics));
    statistics->tickets = statistics->values + (size_t)values_bytes(statistics);
    statistics->shares = statistics->tickets + TICKET_BYTES;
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
    bind_integer(&call, "usual_queries", usual_length(a, &a->q, a->queries));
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
