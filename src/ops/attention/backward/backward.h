/* backward.h: the small kernels around attention's backward pass. */
#ifndef OPS_ATTENTION_BACKWARD_BACKWARD_H
#define OPS_ATTENTION_BACKWARD_BACKWARD_H
#include "ops/attention/form.h"
#include "ops/gemm/operand.h"

/* What few sequences are longer than. The bound of a packed batch may be far more: all its tokens. */
static inline int64_t usual_length(const Attention *attention, const AttentionTensor *tensor, int64_t bound) {
    return MIN(bound, ceil_div(2 * tensor->extents[AXIS_SEQUENCE] * tensor->extents[AXIS_TOKEN], attention->sequences));
}

/* Their place in the workspace. lib/kernels/attention/backward/statistics.py describes them. */
typedef struct {
    int block;
    int64_t head_slots, slots;
    DeviceAddress values, tickets, shares;
} Statistics;

/* They have no addresses until they are taken from a workspace, which must have room. */
Statistics size_statistics(const Attention *attention, int block);
int64_t statistics_bytes(const Statistics *statistics);
void take_statistics(Workspace *workspace, Statistics *statistics);

void bind_statistics(KernelCall *call, const Statistics *statistics);
dirk_status launch_statistics(const Launcher *launcher, const Attention *attention, const Statistics *statistics,
                              bool counts_shares);

/* Does nothing unless the problem wants them. The statistics may be NULL. */
dirk_status launch_sink_gradients(const Launcher *launcher, const Attention *attention, const Statistics *statistics);
#endif
