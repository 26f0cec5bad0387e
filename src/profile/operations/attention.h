/* attention.h: a problem of attention, as attention.c lays it out and attention_check.c reads it. */
#ifndef PROFILE_OPERATIONS_ATTENTION_H
#define PROFILE_OPERATIONS_ATTENTION_H
#include "profile/operations/operation.h"

typedef struct {
    int64_t sequences, heads, kv_heads, queries, keys, head_size, value_size, window, page_size;
    dirk_type type, cache_type;
    int pass, causal, ragged, order;
} AttentionShape;

enum { FORWARD, BACKWARD };

/* The backward pass reads the SAVED ones, which Dirk's forward pass makes. */
enum { Q, K, V, D_OUT, SAVED_OUT, SAVED_LSE, LENGTHS, PAGE_TABLE, OUT, D_Q, D_K, D_V };

static inline const AttentionShape *attention_of(const Workload *workload) { return workload->problem.own; }

/* Of a sequence's keys. Those of a ragged batch are spread evenly up to `keys`. */
int64_t attention_length(const AttentionShape *shape, int64_t sequence);

/* A query sees the keys from `first` up to `end`. */
typedef struct {
    int64_t first, end;
} KeyRange;
KeyRange attention_keys_of(const AttentionShape *shape, int64_t length, int64_t query);

/* Reads a key of K, or its value of V, wherever the cache has it. */
void attention_read_key(const Workload *workload, int tensor, int64_t sequence, int64_t kv_head, int64_t key,
                        double *to);

bool attention_check(const Workload *workload, int rounded_parts, Finding *finding);
#endif
