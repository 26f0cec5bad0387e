/* validate.c: checks the arguments of either pass, and reads them into a problem. */
#include "ops/attention/attention.h"
#include <math.h>
#include <string.h>

enum { MOST_TOKENS = 1 << 29, MOST_ROWS_OF_HEADS = 1 << 30, PAGE_MULTIPLE = 16, HEAD_MULTIPLE = 8 };
#define MOST_TENSOR_BYTES ((Wide)1 << 40) /* which is the limit of a tensor map's strides */

#define AS_NAME(name) #name,
const char *const attention_tensor_names[] = {ATTENTION_TENSORS(AS_NAME)};

static dirk_status check_range(const char *name, int64_t value, int64_t most) {
    if (value < 0)
        return INVALID("%s is " D64 ", and may not be negative", name, value);
    return value <= most ? DIRK_OK : UNSUPPORTED("%s is " D64 "; the limit is " D64, name, value, most);
}
#define CHECK_RANGE(field, most) TRY(check_range(#field, args->field, most))

static dirk_status read_sizes(const dirk_attention_args *args, Attention *a) {
    CHECK_RANGE(sequences, MOST_ROWS_OF_HEADS);
    CHECK_RANGE(heads, MOST_ROWS_OF_HEADS / MAX(args->sequences, 1));
    CHECK_RANGE(kv_heads, MOST_ROWS_OF_HEADS);
    CHECK_RANGE(queries, MOST_TOKENS);
    CHECK_RANGE(keys, MOST_TOKENS);
    CHECK_RANGE(packed_queries, MOST_TOKENS);
    CHECK_RANGE(packed_keys, MOST_TOKENS);
    a->sequences = args->sequences;
    a->heads = args->heads;
    a->kv_heads = args->kv_heads ? args->kv_heads : args->heads;
    a->queries = args->query_starts ? MIN(args->queries, args->packed_queries) : args->queries;
    a->keys = args->key_starts ? MIN(args->keys, args->packed_keys) : args->keys;
    a->head_size = args->head_size;
    a->value_size = args->value_size ? args->value_size : args->head_size;
    if (a->kv_heads && a->heads % a->kv_heads)
        return INVALID("there are " D64 " heads, which " D64 " KV heads cannot share evenly", a->heads, a->kv_heads);
    if (a->head_size <= 0 || a->value_size <= 0)
        return INVALID("head_size and value_size are " D64 " and " D64 "; both must be positive", a->head_size,
                       a->value_size);
    bool is_latent = a->head_size == LATENT_HEAD_SIZE && a->value_size == LATENT_VALUE_SIZE && !a->is_backward;
    if (!is_latent &&
        ((a->head_size | a->value_size) % HEAD_MULTIPLE || MAX(a->head_size, a->value_size) > MOST_HEAD_SIZE))
        return UNSUPPORTED("head_size and value_size are " D64 " and " D64
                           "; each must be a multiple of 8 up to 256, or else 576 and 512 in the forward pass",
                           a->head_size, a->value_size);
    if ((args->packed_queries && !args->query_starts) || (args->packed_keys && !args->key_starts))
        return INVALID("packed_queries needs query_starts, and packed_keys needs key_starts");
    if ((!args->queries && args->packed_queries) || (!args->keys && args->packed_keys))
        return INVALID("in a packed batch, queries and keys must be the most that any sequence has, not 0");
    return DIRK_OK;
}

static dirk_status read_pages(const dirk_attention_args *args, Attention *a) {
    if (!args->page_table)
        return args->page_size || args->pages || args->page_table_stride
                   ? INVALID("page_size, pages and page_table_stride need a page_table")
                   : DIRK_OK;
    CHECK_RANGE(pages, INT32_MAX);
    CHECK_RANGE(page_size, MOST_TOKENS);
    CHECK_RANGE(page_table_stride, INT32_MAX);
    if (args->key_starts)
        return INVALID("k and v can be packed by key_starts or paged by a page_table, but not both");
    if (!args->page_size || args->page_size % PAGE_MULTIPLE)
        return UNSUPPORTED("page_size is " D64 "; it must be a positive multiple of 16", args->page_size);
    if (!args->pages && a->keys && a->sequences)
        return INVALID("there is a page_table, but pages is 0");
    int64_t needed = (a->keys + args->page_size - 1) / args->page_size;
    a->page_size = args->page_size;
    a->page_table_stride = args->page_table_stride ? args->page_table_stride : needed;
    if (a->page_table_stride < needed)
        return INVALID("page_table_stride is " D64 ", but " D64 " keys need " D64 " pages", a->page_table_stride,
                       a->keys, needed);
    return DIRK_OK;
}

static dirk_status read_scores(const dirk_attention_args *args, Attention *a) {
    const unsigned known =
        DIRK_ATTENTION_CAUSAL | DIRK_ATTENTION_ALIGN_ENDS | DIRK_ATTENTION_BATCH_INVARIANT | DIRK_ATTENTION_UNORDERED;
    if (args->flags & ~known)
        return INVALID("the flags are %#x, of which %#x are unknown", args->flags, args->flags & ~known);
    CHECK_RANGE(window_before, INT64_MAX);
    CHECK_RANGE(window_after, INT64_MAX);
    bool is_causal = args->flags & DIRK_ATTENTION_CAUSAL;
    if (is_causal && args->window_after > 1)
        return INVALID("window_after is " D64 ", but a causal query sees no key after its own", args->window_after);
    a->window_before = MIN(args->window_before, MOST_TOKENS + 1);
    a->window_after = is_causal ? 1 : MIN(args->window_after, MOST_TOKENS + 1);
    a->aligns_ends = args->flags & DIRK_ATTENTION_ALIGN_ENDS;
    a->is_batch_invariant = args->flags & DIRK_ATTENTION_BATCH_INVARIANT;
    a->is_unordered = args->flags & DIRK_ATTENTION_UNORDERED;
    if (!isfinite((float)(2 * args->scale)))
        return INVALID("the scale is %g; it must be finite in f32", args->scale);
    if (args->soft_cap != 0 && !(args->soft_cap > 0 && isnormal((float)(2 * args->soft_cap))))
        return INVALID("soft_cap is %g; it must be positive and finite in f32, or 0 for none", args->soft_cap);
    if (args->function_data && !args->function)
        return INVALID("there is function_data, but no function");
    a->scale = args->scale != 0 ? args->scale : 1 / sqrt((double)a->head_size);
    a->soft_cap = args->soft_cap;
    a->function = args->function;
    return DIRK_OK;
}

/* Fills in the strides of a tensor whose address, type and extents are known. */
static dirk_status read_strides(const char *name, const int64_t *given, AttentionTensor *x) {
    if (x->type < DIRK_F16 || (int)x->type >= ELEMENT_END)
        return INVALID("the type of %s is %d, which is no dirk_type", name, (int)x->type);
    Wide bytes = MAX(element_bytes(x->type), 1), span = bytes, contiguous = 1;
    bool is_empty = false;
    for (int axis = AXIS_ELEMENT; axis >= 0; axis--) {
        Wide stride = x->extents[axis] <= 1 ? 0 : given ? given[axis] : contiguous;
        x->strides[axis] = (int64_t)stride;
        span += MIN(stride < 0 ? -stride : stride, MOST_TENSOR_BYTES) * (x->extents[axis] - 1) * bytes;
        contiguous = MIN(contiguous * x->extents[axis], MOST_TENSOR_BYTES);
        is_empty |= !x->extents[axis];
    }
    if (is_empty) {
        x->data = 0;
        return DIRK_OK;
    }
    if (span >= MOST_TENSOR_BYTES)
        return UNSUPPORTED("%s spans 2^40 bytes or more", name);
    if (!x->data)
        return INVALID("the data of %s is NULL", name);
    if (x->data % (uint64_t)bytes)
        return INVALID("%s is at %#" PRIx64 ", which is not aligned to one %s", name, x->data, element_name(x->type));
    return DIRK_OK;
}

/* The extents of a tensor's first three axes. */
typedef struct {
    int64_t sequences, heads, tokens;
    bool is_packed;
} Rows;

static dirk_status read_tensor(const char *name, const dirk_attention_tensor *given, Rows rows, int64_t elements,
                               AttentionTensor *x) {
    const int64_t *strides = given->strides;
    if (rows.is_packed && strides[AXIS_SEQUENCE])
        return INVALID("%s is packed, so its stride between sequences must be 0", name);
    *x = (AttentionTensor){
        (uintptr_t)given->data, given->type, {rows.sequences, rows.heads, rows.tokens, elements}, {0}};
    return read_strides(name, strides[0] || strides[1] || strides[2] || strides[3] ? strides : NULL, x);
}
#define READ_TENSOR(name, rows, elements) TRY(read_tensor(#name, &args->name, rows, elements, &a->name))

/* Of f32, with one number for each sequence and head. */
static dirk_status read_per_head(const char *name, dirk_attention_scale given, int64_t sequences, int64_t heads,
                                 AttentionTensor *x) {
    if (!given.data)
        return DIRK_OK;
    *x = (AttentionTensor){(uintptr_t)given.data, DIRK_F32, {sequences, heads, 1, 1}, {0}};
    return read_strides(name, (int64_t[ATTENTION_AXES]){given.strides[0], given.strides[1]}, x);
}

static dirk_status read_tensors(const dirk_attention_args *args, Attention *a) {
    Rows queries = {a->sequences, a->heads, a->queries, false}, keys = {a->sequences, a->kv_heads, a->keys, false};
    if (args->bias.data)
        TRY(read_tensor("the bias", &args->bias, (Rows){a->sequences, a->heads, args->queries, false}, args->keys,
                        &a->bias));
    if (args->query_starts)
        queries = (Rows){1, a->heads, args->packed_queries, true};
    if (args->key_starts)
        keys = (Rows){1, a->kv_heads, args->packed_keys, true};
    if (args->page_table)
        keys = (Rows){args->pages, a->kv_heads, a->page_size, false};
    READ_TENSOR(q, queries, a->head_size);
    READ_TENSOR(k, keys, a->head_size);
    READ_TENSOR(v, keys, a->value_size);
    READ_TENSOR(out, queries, a->value_size);
    if (args->lse.data || a->is_backward)
        READ_TENSOR(lse, queries, 1);
    TRY(read_per_head("sinks", (dirk_attention_scale){args->sinks, {0, 1}}, 1, a->heads, &a->sinks));
    TRY(read_per_head("q_scale", args->q_scale, a->sequences, a->heads, &a->q_scale));
    TRY(read_per_head("k_scale", args->k_scale, a->sequences, a->kv_heads, &a->k_scale));
    TRY(read_per_head("v_scale", args->v_scale, a->sequences, a->kv_heads, &a->v_scale));
    if (!a->is_backward)
        return DIRK_OK;
    READ_TENSOR(d_out, queries, a->value_size);
    READ_TENSOR(d_q, queries, a->head_size);
    READ_TENSOR(d_k, keys, a->head_size);
    READ_TENSOR(d_v, keys, a->value_size);
    if (args->d_lse.data)
        READ_TENSOR(d_lse, queries, 1);
    if (args->d_sinks && !args->sinks)
        return INVALID("there is d_sinks, but there are no sinks");
    return read_per_head("d_sinks", (dirk_attention_scale){args->d_sinks, {0, 1}}, 1, a->heads, &a->d_sinks);
}

static bool is_half(dirk_type type) { return type == DIRK_F16 || type == DIRK_BF16; }

static dirk_status check_types(const Attention *a) {
    dirk_type q = a->q.type, k = a->k.type, out = a->out.type, bias = a->bias.type;
    if (!is_half(q) && (q != DIRK_E4M3 || a->is_backward))
        return UNSUPPORTED("q is %s; attention takes f16 or bf16, and e4m3 in the forward pass", element_name(q));
    if (k != a->v.type || (k != q && (k != DIRK_E4M3 || a->is_backward)))
        return UNSUPPORTED(
            "q, k and v are %s, %s and %s; k and v must both have q's type, or be e4m3 in the forward pass",
            element_name(q), element_name(k), element_name(a->v.type));
    if (is_half(q) ? out != q : !is_half(out))
        return UNSUPPORTED("out is %s; it must have q's type, or be f16 or bf16 if q is e4m3", element_name(out));
    for (int i = TENSOR_d_out; a->is_backward && i <= TENSOR_d_v; i++)
        if (a->tensors[i].type != q)
            return UNSUPPORTED("%s is %s, and must have q's type, %s", attention_tensor_names[i],
                               element_name(a->tensors[i].type), element_name(q));
    for (int i = TENSOR_lse; i <= TENSOR_d_lse; i++)
        if (a->tensors[i].type && a->tensors[i].type != DIRK_F32)
            return UNSUPPORTED("%s is %s, and must be f32", attention_tensor_names[i],
                               element_name(a->tensors[i].type));
    if (bias && !is_half(bias) && bias != DIRK_F32 && bias != DIRK_U8)
        return UNSUPPORTED("the bias is %s; it must be f16, bf16 or f32, or u8 for a mask", element_name(bias));
    if ((a->q_scale.type && is_half(q)) || ((a->k_scale.type || a->v_scale.type) && is_half(k)))
        return INVALID("q_scale, k_scale and v_scale are only for tensors of e4m3");
    return DIRK_OK;
}

dirk_status attention_validate(const dirk_attention_args *args, bool is_backward, Attention *a) {
    memset(a, 0, sizeof *a);
    a->is_backward = is_backward;
#define READ_ADDRESS(name) a->name = (uintptr_t)args->name;
    ATTENTION_ADDRESSES(READ_ADDRESS)
    if ((a->query_starts | a->key_starts | a->key_lengths | a->page_table) % sizeof(int32_t))
        return INVALID("query_starts, key_starts, key_lengths and page_table must each be aligned to one int32_t");
    if (is_backward && (args->page_table || args->function))
        return UNSUPPORTED("the backward pass takes no %s", args->function ? "function of the scores" : "page_table");
    TRY(read_sizes(args, a));
    TRY(read_pages(args, a));
    TRY(read_scores(args, a));
    TRY(read_tensors(args, a));
    TRY(check_types(a));
    if (a->head_size == LATENT_HEAD_SIZE && !values_are_keys(a))
        return UNSUPPORTED("with a head size of 576, v must be the first 512 elements of k itself");
    return DIRK_OK;
}
