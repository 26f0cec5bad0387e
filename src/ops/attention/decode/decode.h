/* decode.h: attention for a few queries, and for every paged cache. The kernel is lib/kernels/attention/decode/. */
#ifndef OPS_ATTENTION_DECODE_DECODE_H
#define OPS_ATTENTION_DECODE_DECODE_H
#include "ops/attention/form.h"
#include "ops/gemm/operand.h"

/* plan.py describes the fields. */
typedef struct {
    const AttentionForm *form;
    bool values_are_keys, is_invariant, uses_tma, uses_wgmma;
    int rows, tile_keys, key_warps, column_warps, stages, shared_bytes;
} DecodePlan;

extern const RecordType decode_plan_type;
extern const Family decode_family;

/* The queries of all the heads that share a KV head. */
static inline int64_t unit_rows(const Attention *attention) {
    return attention->queries * (attention->heads / attention->kv_heads);
}

/* Fills in all but the form. */
void decode_plan(const DeviceInfo *device, const Attention *attention, DecodePlan *plan);
#endif
