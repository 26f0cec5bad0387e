/* Dirk: attention, forward and backward. docs/attention.md is the manual. */
#ifndef DIRK_ATTENTION_H
#define DIRK_ATTENTION_H
#include "dirk.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor of (sequence, head, token, element). A stride of 0 repeats an input. */
typedef struct dirk_attention_tensor {
    dirk_address data; /* device memory, aligned to one element */
    dirk_type type;
    int64_t strides[4]; /* in elements; if all four are 0, it is contiguous in this order */
} dirk_attention_tensor;

/* Positive numbers on the device, by which an FP8 tensor is multiplied. */
typedef struct dirk_attention_scale {
    const float *data;  /* NULL stands for 1 */
    int64_t strides[2]; /* from one sequence to the next, and from one of the tensor's own heads to the next */
} dirk_attention_scale;

enum {
    DIRK_ATTENTION_CAUSAL = 1,          /* a query sees no key after its own */
    DIRK_ATTENTION_ALIGN_ENDS = 2,      /* the last key is the last query's own; otherwise the first is the first's */
    DIRK_ATTENTION_BATCH_INVARIANT = 4, /* a row of out has the same bits whatever else the call computes */
    DIRK_ATTENTION_UNORDERED = 8        /* a hint: the backward pass may add in any order, which is faster */
};

/* For each sequence and head, and for query i and each key j that it sees:
 *     score[j] = function(soft_cap * tanh(scale * dot(q[i], k[j]) / soft_cap)) + bias[i][j]
 *     lse[i]   = log(exp(sink) + sum of exp(score[j]))
 *     out[i]   = sum of exp(score[j] - lse[i]) * v[j]
 * Whatever is NULL or 0 is left out. A query that sees no key gives zeros. The struct grows at its end, and zero in a
 * new field keeps the old meaning, so start from DIRK_ATTENTION_INIT. */
typedef struct dirk_attention_args {
    size_t size;
    int64_t sequences, heads;
    int64_t kv_heads;      /* divides heads, and neighbouring heads share one; 0 means heads */
    int64_t queries, keys; /* in each sequence, or the most in any if the lengths are on the device */
    int64_t head_size;     /* of q and k */
    int64_t value_size;    /* of v and out; 0 means head_size */
    dirk_attention_tensor q, k, v, out;
    dirk_attention_tensor lse; /* an optional output, of f32. It has one element for each query */
    void *workspace;           /* optional device memory that the call may use until its work on the stream ends */
    size_t workspace_bytes;

    unsigned flags;
    double scale; /* 0 means 1 / sqrt(head_size) */
    double soft_cap;
    int64_t window_before;      /* a query sees this many keys at most, counting back from its own, which is one */
    int64_t window_after;       /* likewise, counting forward */
    const float *sinks;         /* on the device, one for each head */
    dirk_attention_tensor bias; /* of (sequence, head, query, key). One of DIRK_U8 is a mask, whose 0 hides a key */
    const char *function;       /* source in the kernel language that defines score(x); for the forward pass only */
    const void *function_data;  /* passed to it as `data` */
    dirk_attention_scale q_scale, k_scale, v_scale;

    /* A packed tensor has its sequences one after another along the tokens, and no stride between sequences. Sequence s
     * has the tokens from starts[s] up to starts[s + 1]. These arrays are on the device. */
    const int32_t *query_starts;         /* packs q, out and lse */
    const int32_t *key_starts;           /* packs k and v */
    int64_t packed_queries, packed_keys; /* the tokens that the packed tensors have */
    const int32_t *key_lengths;          /* of each sequence. What lies past a length never affects the result */

    /* With a page table, k and v are tensors of (page, head, token, element), and key j of sequence s is token
     * j % page_size of page page_table[s * page_table_stride + j / page_size]. It is for the forward pass only. */
    const int32_t *page_table; /* on the device */
    int64_t page_table_stride; /* 0 means the pages that `keys` needs */
    int64_t page_size;         /* a multiple of 16 */
    int64_t pages;             /* that k and v have */

    /* The gradients, which only the backward pass looks at, so that one struct serves both passes. */
    dirk_attention_tensor d_out;
    dirk_attention_tensor d_lse;         /* an optional input */
    dirk_attention_tensor d_q, d_k, d_v; /* the outputs */
    float *d_sinks;                      /* an optional output */
} dirk_attention_args;

#ifdef __cplusplus
static inline dirk_attention_args dirk_attention_defaults() {
    dirk_attention_args args = dirk_attention_args();
    args.size = sizeof args;
    return args;
}
#define DIRK_ATTENTION_INIT dirk_attention_defaults()
#else
#define DIRK_ATTENTION_INIT \
    { .size = sizeof(dirk_attention_args) }
#endif

/* Enqueues the work on the stream. It never waits, and a CUDA graph can capture it. */
DIRK_API dirk_status dirk_attention(dirk_handle *handle, const dirk_attention_args *args, dirk_stream stream);

/* Likewise. It takes the arguments of the forward pass, with the out and lse that it wrote, and d_out. */
DIRK_API dirk_status dirk_attention_backward(dirk_handle *handle, const dirk_attention_args *args, dirk_stream stream);

/* The most workspace that the call can use. */
DIRK_API dirk_status dirk_attention_workspace_size(dirk_handle *handle, const dirk_attention_args *args, size_t *bytes);
DIRK_API dirk_status dirk_attention_backward_workspace_size(dirk_handle *handle, const dirk_attention_args *args,
                                                            size_t *bytes);

typedef struct dirk_attention_range {
    size_t size; /* sizeof(dirk_attention_range) */
    dirk_sizes sequences, queries, keys;
} dirk_attention_range;

/* Compiles and loads, in parallel, every kernel that these arguments can select on the stream with sizes in the range.
 * NULL for the data of a tensor that the call must have, or for the workspace, stands for an aligned address. `kernels`
 * receives the number of kernels. `range` and `kernels` may be NULL. */
DIRK_API dirk_status dirk_attention_prepare(dirk_handle *handle, const dirk_attention_args *args,
                                            const dirk_attention_range *range, dirk_stream stream, size_t *kernels);
DIRK_API dirk_status dirk_attention_backward_prepare(dirk_handle *handle, const dirk_attention_args *args,
                                                     const dirk_attention_range *range, dirk_stream stream,
                                                     size_t *kernels);

#ifdef __cplusplus
}
#endif
#endif
