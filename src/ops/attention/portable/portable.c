/* portable.c: launches lib/kernels/attention/portable/, which takes every problem that has no pages. */
#include "ops/attention/backward/backward.h"

enum { TILE = 64, MOST_SUMMED_ELEMENTS = 256 /* of a row, that fit a warp's registers */ };

/* forward.py and backward.py describe the fields. */
typedef struct {
    const AttentionForm *form;
    int block;
    bool sums_d_k, sums_d_v;
} PortablePlan;

static const RecordField forward_fields[] = {NESTED_FIELD(PortablePlan, form, attention_form_type),
                                             PLAIN_FIELD(PortablePlan, block)};
static const RecordType forward_type = RECORD_TYPE("dirk.kernels.attention.portable.forward", "Plan", forward_fields);

static const RecordField backward_fields[] = {
    NESTED_FIELD(PortablePlan, form, attention_form_type),
    PLAIN_FIELD(PortablePlan, block),
    PLAIN_FIELD(PortablePlan, sums_d_k),
    PLAIN_FIELD(PortablePlan, sums_d_v),
};
static const RecordType backward_type =
    RECORD_TYPE("dirk.kernels.attention.portable.backward", "Plan", backward_fields);

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    Wide blocks = (Wide)a->sequences * a->heads * ceil_div(MAX(a->queries, a->is_backward ? a->keys : 0), TILE);
    return arch_has(launcher->device->arch, HAS_CP_ASYNC) && !a->page_table && a->head_size <= MOST_HEAD_SIZE &&
           blocks <= INT32_MAX;
}

static dirk_status launch_plan(const Launcher *launcher, const Attention *a, PortablePlan plan) {
    AttentionForm form;
    plan.form = &form;
    KernelCall call;
    call_start(&call, a->is_backward ? &backward_type : &forward_type, &plan);
    bind_attention(&call, a, &form);
    return launcher_launch(launcher, &call);
}

/* The blocks shrink as the heads grow, so that the kernels fit the registers and 99 KB of shared memory. */
static dirk_status launch(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *a = problem;
    int64_t both = a->head_size + a->value_size;
    if (!a->is_backward)
        return launch_plan(launcher, a, (PortablePlan){.block = both <= 256 ? 64 : 32});
    int block = both <= 128 ? 64 : both <= 384 ? 32 : 16;
    bool joins_d_v = both <= MOST_SUMMED_ELEMENTS;
    if (a->keys)
        TRY(launch_plan(launcher, a, (PortablePlan){.block = block, .sums_d_k = true, .sums_d_v = joins_d_v}));
    if (a->keys && !joins_d_v)
        TRY(launch_plan(launcher, a, (PortablePlan){.block = block, .sums_d_v = true}));
    if (a->queries)
        TRY(launch_plan(launcher, a, (PortablePlan){.block = block}));
    return launch_sink_gradients(launcher, a, NULL);
}

const Family portable_attention_family = {.accepts = accepts, .launch = launch};
