/* attention.h: dirk_attention and dirk_attention_backward. The names are those of dirk_attention_args. */
#ifndef OPS_ATTENTION_ATTENTION_H
#define OPS_ATTENTION_ATTENTION_H
#include "base/element.h"
#include "ops/launch/operation.h"
#include <dirk/attention.h>

enum { AXIS_SEQUENCE, AXIS_HEAD, AXIS_TOKEN, AXIS_ELEMENT, ATTENTION_AXES };

enum {
    ATTENTION_ALIGNMENT = 16, /* bytes */
    MOST_HEAD_SIZE = 256,
    LATENT_HEAD_SIZE = 576, /* MLA's keys, and the values that they start with */
    LATENT_VALUE_SIZE = 512
};

/* Its address is 0 if the problem lacks it, and its type too unless it is only empty. A packed tensor has one sequence,
 * and a paged one has its pages along that axis. An axis of one item has the stride 0. */
typedef struct {
    DeviceAddress data;
    dirk_type type;
    int64_t extents[ATTENTION_AXES], strides[ATTENTION_AXES];
} AttentionTensor;

/* The tensors whose rows are vectors come first. A family gets each of those with contiguous rows, with an address and
 * strides that are multiples of ATTENTION_ALIGNMENT bytes, and with no stride below 0. Only its sequences and heads may
 * repeat. An input's rows are padded with zeros to a multiple of that many bytes. */
#define ATTENTION_VECTOR_TENSORS(X) X(q) X(k) X(v) X(out) X(d_out) X(d_q) X(d_k) X(d_v)
#define ATTENTION_TENSORS(X) \
    ATTENTION_VECTOR_TENSORS(X) X(lse) X(d_lse) X(bias) X(sinks) X(d_sinks) X(q_scale) X(k_scale) X(v_scale)
#define ATTENTION_ADDRESSES(X) X(query_starts) X(key_starts) X(key_lengths) X(page_table) X(function_data)

#define AS_TENSOR_INDEX(name) TENSOR_##name,
enum { ATTENTION_TENSORS(AS_TENSOR_INDEX) ATTENTION_TENSOR_COUNT, VECTOR_TENSOR_COUNT = TENSOR_lse };

#define AS_ATTENTION_TENSOR(name) AttentionTensor name;
#define AS_ATTENTION_ADDRESS(name) DeviceAddress name;

/* A valid problem, with every default filled in. A family gets none without sequences or heads, and no forward pass
 * without queries. Keys, and in the backward pass queries, may be 0. */
typedef struct {
    int64_t sequences, heads, kv_heads, queries, keys, head_size, value_size;
    int64_t window_before, window_after; /* 0 is no limit. A causal problem's window_after is 1 */
    int64_t page_size, page_table_stride;
    double scale, soft_cap;
    bool is_backward, aligns_ends, is_batch_invariant, is_unordered;
    const char *function;
    ATTENTION_ADDRESSES(AS_ATTENTION_ADDRESS)
    union {
        struct {
            ATTENTION_TENSORS(AS_ATTENTION_TENSOR)
        };
        AttentionTensor tensors[ATTENTION_TENSOR_COUNT];
    };
} Attention;

extern const Operation attention_operation, attention_backward_operation;
extern const char *const attention_tensor_names[ATTENTION_TENSOR_COUNT];

dirk_status attention_validate(const dirk_attention_args *args, bool is_backward, Attention *attention);
bool attention_writes(const Attention *attention, int tensor);
void attention_footprints(const Attention *attention, Footprints *all);

/* Copies the tensors that kernels cannot take as they are through the workspace, around attention_launch. */
dirk_status attention_dispatch(const Launcher *launcher, const Attention *attention);

/* Launches with the first family that accepts the problem. */
dirk_status attention_launch(const Launcher *launcher, const Attention *attention);

/* Whether v is the first elements of k, as in MLA. */
static inline bool values_are_keys(const Attention *attention) {
    const AttentionTensor *k = &attention->k, *v = &attention->v;
    bool is_same = k->data == v->data && k->type == v->type && attention->value_size <= attention->head_size;
    for (int axis = 0; axis < ATTENTION_AXES; axis++)
        is_same &= k->strides[axis] == v->strides[axis];
    return is_same;
}
#endif
