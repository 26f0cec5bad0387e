/* attention.c: either pass of attention, and decoding from a paged cache, beside cuDNN. */
#include "profile/operations/attention.h"
#include "ops/attention/attention.h"
#include "profile/peers/cudnn.h"

enum { ORDER_USUAL, ORDER_UNORDERED, ORDER_INVARIANT };
static const char *const pass_names[] = {"forward", "backward", NULL};
static const char *const order_names[] = {"usual", "unordered", "invariant", NULL};

static bool is_latent(const AttentionShape *s) { return s->head_size == LATENT_HEAD_SIZE; }

static void settle(Problem *problem) {
    AttentionShape *s = problem->own;
    if (s->kv_heads == SIZE_UNSAID)
        s->kv_heads = is_latent(s) ? 1 : s->heads;
    if (s->queries == SIZE_UNSAID)
        s->queries = s->page_size ? 1 : s->keys;
    if (s->value_size == SIZE_UNSAID)
        s->value_size = is_latent(s) ? LATENT_VALUE_SIZE : s->head_size;
    if (!s->cache_type)
        s->cache_type = s->type;
}

/* The index's place in a fixed shuffle of `count` items, in which neighbours lie far apart. */
static int64_t shuffled(int64_t index, int64_t count) {
    const int64_t prime = 2654435761; /* it is above any count, so the two have no common factor */
    return (int64_t)((Wide)index * prime % count);
}

int64_t attention_length(const AttentionShape *s, int64_t sequence) {
    return s->ragged ? (int64_t)((Wide)s->keys * (shuffled(sequence, s->sequences) + 1) / s->sequences) : s->keys;
}

KeyRange attention_keys_of(const AttentionShape *s, int64_t length, int64_t query) {
    int64_t own = query + length - s->queries, after = s->causal ? 1 : s->window;
    return (KeyRange){s->window ? MAX(own - s->window + 1, 0) : 0, after ? MIN(own + after, length) : length};
}

static int64_t pages_per_sequence(const AttentionShape *s) { return (s->keys + s->page_size - 1) / s->page_size; }

static int64_t page_of(const AttentionShape *s, int64_t sequence, int64_t number) {
    return shuffled(sequence * pages_per_sequence(s) + number, s->sequences * pages_per_sequence(s));
}

/* A page has the shape (token, head, element). Any other tensor is (sequence, head, token, element). */
void attention_read_key(const Workload *workload, int tensor, int64_t sequence, int64_t kv_head, int64_t key,
                        double *to) {
    const AttentionShape *s = attention_of(workload);
    const HostMatrix *cache = &workload->host[is_latent(s) ? K : tensor];
    int64_t row = (sequence * s->kv_heads + kv_head) * s->keys + key;
    if (s->page_size)
        row = (page_of(s, sequence, key / s->page_size) * s->page_size + key % s->page_size) * s->kv_heads + kv_head;
    matrix_read(cache, (size_t)(row * cache->columns), (size_t)(tensor == K ? s->head_size : s->value_size), to, 1);
}

/* The pairs of a query and a key that lie under the diagonal at `offset`: the sum over the queries i of i + offset,
 * kept within 0 and the keys. */
static double pairs_under(double queries, double keys, double offset) {
    double first = MIN(MAX(-offset, 0), queries), end = MIN(MAX(keys - offset, 0), queries);
    return (end - first) * ((first + end - 1) / 2 + offset) + (queries - end) * keys;
}

/* Only the keys that are seen count. A ragged batch counts as one whose lengths are a fair sample of its own. */
static Counts count(const Problem *problem) {
    const int64_t most_samples = 1024;
    const AttentionShape *s = problem->own;
    int64_t samples = MIN(s->sequences, s->ragged ? most_samples : 1);
    double queries = (double)s->queries, window = (double)s->window, pairs = 0, keys = 0;
    for (int64_t i = 1; i <= samples; i++) {
        double length = floor((double)s->keys * (double)i / (double)samples), own = length - queries;
        double after = s->causal   ? 1
                       : s->window ? window
                                   : length + queries,
               share = (double)s->sequences / (double)samples;
        pairs += share * pairs_under(queries, length, own + after);
        pairs -= share * (s->window ? pairs_under(queries, length, own - window + 1) : 0);
        keys += share * (s->window ? MIN(length, window + queries - 1) : length);
    }
    double head = (double)s->head_size, value = (double)s->value_size, heads = (double)s->heads;
    double work = pairs * heads * (s->pass == BACKWARD ? 3 * head + 2 * value : head + value);
    double bytes =
        (double)s->sequences * heads * queries * (head * (double)element_bytes(s->type) + value * 2) +
        keys * (double)s->kv_heads * (is_latent(s) ? head : head + value) * (double)element_bytes(s->cache_type);
    return (Counts){.bytes = s->pass == BACKWARD ? 2 * bytes : bytes, .flops = 2 * work, .work = work};
}

static dirk_status give_shape(Workload *workload, int tensor, dirk_type type, int64_t count, int64_t rows,
                              int64_t width) {
    const TensorKind kind = {.element = element_type_of(type), .layout = DIRK_ROW_MAJOR};
    return workload_shape(workload, tensor, &kind, rows, width, count);
}

static dirk_status describe(Workload *workload) {
    const AttentionShape *s = attention_of(workload);
    if (!s->sequences || !s->heads || !s->kv_heads || !s->queries || !s->keys || !s->head_size || !s->value_size)
        return INVALID("the profiler times no attention with a size of 0");
    if (s->order == (s->pass == BACKWARD ? ORDER_INVARIANT : ORDER_UNORDERED))
        return UNSUPPORTED("the %s pass has no %s order", pass_names[s->pass], order_names[s->order]);
    if ((double)s->sequences * (double)MAX(s->heads, s->kv_heads) * ((double)s->keys + (double)s->page_size) > 0x1p40)
        return error_set(DIRK_OUT_OF_MEMORY, "no memory could hold this attention's tensors");
    int64_t heads = s->sequences * s->heads, matrices = s->sequences * s->kv_heads, rows = s->keys;
    if (s->page_size) {
        matrices = s->sequences * pages_per_sequence(s);
        rows = s->page_size * s->kv_heads;
        TRY(workload_rows(workload, PAGE_TABLE, DIRK_S32, s->sequences, pages_per_sequence(s)));
    }
    if (s->page_size || s->ragged)
        TRY(workload_rows(workload, LENGTHS, DIRK_S32, 1, s->sequences));
    TRY(give_shape(workload, Q, s->type, heads, s->queries, s->head_size));
    TRY(give_shape(workload, K, s->cache_type, matrices, rows, s->head_size));
    TRY(give_shape(workload, V, s->cache_type, is_latent(s) ? 0 : matrices, rows, s->value_size));
    if (s->pass == FORWARD)
        return give_shape(workload, OUT, s->type == DIRK_E4M3 ? DIRK_BF16 : s->type, heads, s->queries, s->value_size);
    TRY(give_shape(workload, D_OUT, s->type, heads, s->queries, s->value_size));
    TRY(give_shape(workload, SAVED_OUT, s->type, heads, s->queries, s->value_size));
    TRY(give_shape(workload, SAVED_LSE, DIRK_F32, heads, s->queries, 1));
    TRY(give_shape(workload, D_Q, s->type, heads, s->queries, s->head_size));
    TRY(give_shape(workload, D_K, s->type, matrices, rows, s->head_size));
    return give_shape(workload, D_V, s->type, matrices, rows, s->value_size);
}

static void *pointer_or_null(const Workload *workload, int tensor, int copy) {
    return workload->host[tensor].count ? workload_pointer(workload, tensor, copy) : NULL;
}

static dirk_attention_tensor tensor_of(const Workload *workload, int tensor, int copy) {
    const AttentionShape *s = attention_of(workload);
    const HostMatrix *host = &workload->host[tensor];
    if (!host->count)
        return (dirk_attention_tensor){0};
    int64_t width = host->columns, matrix = host->rows * width;
    bool has_keys = tensor == K || tensor == V || tensor == D_K || tensor == D_V;
    void *data = workload_pointer(workload, tensor, copy);
    if (has_keys && s->page_size)
        return (dirk_attention_tensor){data, host->element->type, {matrix, width, s->kv_heads * width, 1}};
    return (dirk_attention_tensor){
        data, host->element->type, {(has_keys ? s->kv_heads : s->heads) * matrix, matrix, width, 1}};
}

static dirk_attention_args attention_args(const Workload *workload, int copy) {
    static const unsigned order_flags[] = {0, DIRK_ATTENTION_UNORDERED, DIRK_ATTENTION_BATCH_INVARIANT};
    const AttentionShape *s = attention_of(workload);
    return (dirk_attention_args){.size = sizeof(dirk_attention_args),
                                 .sequences = s->sequences,
                                 .heads = s->heads,
                                 .kv_heads = s->kv_heads,
                                 .queries = s->queries,
                                 .keys = s->keys,
                                 .head_size = s->head_size,
                                 .value_size = s->value_size,
                                 .q = tensor_of(workload, Q, copy),
                                 .k = tensor_of(workload, K, copy),
                                 .v = tensor_of(workload, is_latent(s) ? K : V, copy),
                                 .out = tensor_of(workload, s->pass == BACKWARD ? SAVED_OUT : OUT, copy),
                                 .lse = tensor_of(workload, SAVED_LSE, copy),
                                 .flags = DIRK_ATTENTION_ALIGN_ENDS | (s->causal ? DIRK_ATTENTION_CAUSAL : 0) |
                                          order_flags[s->order],
                                 .window_before = s->window,
                                 .window_after = s->causal ? 0 : s->window,
                                 .key_lengths = pointer_or_null(workload, LENGTHS, copy),
                                 .page_table = pointer_or_null(workload, PAGE_TABLE, copy),
                                 .page_size = s->page_size,
                                 .pages = s->page_size ? workload->host[K].count : 0,
                                 .d_out = tensor_of(workload, D_OUT, copy),
                                 .d_q = tensor_of(workload, D_Q, copy),
                                 .d_k = tensor_of(workload, D_K, copy),
                                 .d_v = tensor_of(workload, D_V, copy)};
}

static void write_args(const Workload *workload, int copy, void *args) {
    *(dirk_attention_args *)args = attention_args(workload, copy);
}

static dirk_status upload(Workload *workload) {
    const AttentionShape *s = attention_of(workload);
    int32_t *lengths = workload->host[LENGTHS].data, *table = workload->host[PAGE_TABLE].data;
    for (int64_t sequence = 0; lengths && sequence < s->sequences; sequence++) {
        lengths[sequence] = (int32_t)attention_length(s, sequence);
        for (int64_t number = 0; table && number < pages_per_sequence(s); number++)
            *table++ = (int32_t)page_of(s, sequence, number);
    }
    TRY(workload_upload(workload, 0));
    if (s->pass == FORWARD)
        return DIRK_OK;
    const dirk_attention_args args = attention_args(workload, 0);
    TRY(dirk_attention(workload->handle, &args, workload->bench->stream));
    TRY(device_synchronize(workload->device, workload->bench->stream));
    for (int saved = SAVED_OUT; saved <= SAVED_LSE; saved++)
        TRY(device_download(workload->device, workload->host[saved].data, workload_address(workload, saved, 0),
                            workload->bytes[saved]));
    return workload_upload(workload, OUT); /* which only makes the other copies */
}

static const Operation *library_for(const Problem *problem) {
    return ((const AttentionShape *)problem->own)->pass == BACKWARD ? &attention_backward_operation
                                                                    : &attention_operation;
}

/* cuDNN gets a contiguous cache, in which every sequence has the mean length. */
static bool needs_other_problem(const Problem *problem, Problem *other) {
    static _Thread_local AttentionShape plain; /* of the one trial that is under way */
    const AttentionShape *s = problem->own;
    plain = *s;
    plain.keys = s->ragged ? MAX(s->keys * (s->sequences + 1) / (2 * s->sequences), 1) : s->keys;
    plain.page_size = plain.ragged = 0;
    other->own = &plain;
    return s->page_size || s->ragged;
}

static dirk_status make_plan(void *library, const Workload *workload, int most, void **plan, int *candidates) {
    const AttentionShape *s = attention_of(workload);
    if (s->window || is_latent(s) || s->cache_type == DIRK_E4M3)
        return UNSUPPORTED("cuDNN is not timed with a window, MLA or FP8");
    const dirk_attention_args args = attention_args(workload, 0);
    TRY(cudnn_plan_attention(library, &args, most, (CudnnPlan **)plan));
    *candidates = cudnn_candidate_count(*plan);
    return DIRK_OK;
}

static dirk_status run(void *plan, int candidate, const Workload *workload, int copy) {
    const dirk_attention_args args = attention_args(workload, copy);
    return cudnn_attention(plan, candidate, &args, workload->bench->stream);
}

static const Peer peer = {CUDNN_PEER, .plan = make_plan, .run = run, .needs_other_problem = needs_other_problem};

static const Steps steps = {
    .tensors =
        TENSOR_LIST({"q", IS_INPUT}, {"k", IS_INPUT}, {"v", IS_INPUT}, {"d_out", IS_INPUT}, {"saved_out", IS_INPUT},
                    {"saved_lse", IS_INPUT}, {"key_lengths", IS_INPUT}, {"page_table", IS_INPUT}, {"out", IS_OUTPUT},
                    {"d_q", IS_OUTPUT}, {"d_k", IS_OUTPUT}, {"d_v", IS_OUTPUT}),
    .count = count,
    .describe = describe,
    .library_for = library_for,
    .write_args = write_args,
    .check = attention_check,
    .settle = settle,
    .upload = upload,
};

#define SIZE_COLUMN(field, ...) OWN_COLUMN(AttentionShape, field, AS_SIZE, __VA_ARGS__)
#define NAME_COLUMN(field, own_names, own_help) \
    OWN_COLUMN(AttentionShape, field, AS_NAME, .names = own_names, .help = own_help)

const ProfiledOperation profiled_attention = {
    .name = "attention",
    .title = "Attention",
    .columns = COLUMN_LIST(
        NAME_COLUMN(pass, pass_names, ""),
        SIZE_COLUMN(sequences, .help = "in the batch", .headings = "batch batch_size"),
        SIZE_COLUMN(heads, .help = "of the queries", .headings = "num_heads"),
        SIZE_COLUMN(kv_heads, .help = "of the keys and values; by default as many", .headings = "num_kv_heads"),
        SIZE_COLUMN(queries, .help = "of a sequence; by default as many as keys, or 1 with pages",
                    .headings = "seqlen_q"),
        SIZE_COLUMN(keys, .help = "of a sequence", .headings = "length seqlen seqlen_k"),
        SIZE_COLUMN(head_size, .help = "of a query and a key; 576 is MLA", .headings = "head_dim"),
        SIZE_COLUMN(value_size, .help = "by default the head size, or 512 in MLA"),
        OWN_COLUMN(AttentionShape, type, AS_TYPE, .help = "of the queries"),
        OWN_COLUMN(AttentionShape, cache_type, AS_TYPE, .help = "of the keys and values; by default the same"),
        NAME_COLUMN(causal, boolean_names, "with the last key as the last query's own"),
        SIZE_COLUMN(window, .help = "the keys that a query sees on each side, its own included; 0 is all"),
        SIZE_COLUMN(page_size, .help = "tokens in a page of a shuffled cache; 0 is a contiguous one"),
        NAME_COLUMN(ragged, boolean_names, "whether the sequences' keys are spread evenly up to --keys"),
        NAME_COLUMN(order, order_names, "of the sums")),
    .usual = {USUAL_PROBLEM, .own = &(AttentionShape){.sequences = 1,
                                                      .heads = 8,
                                                      .kv_heads = SIZE_UNSAID,
                                                      .queries = SIZE_UNSAID,
                                                      .keys = 256,
                                                      .head_size = 128,
                                                      .value_size = SIZE_UNSAID,
                                                      .type = DIRK_BF16}},
    .own_bytes = sizeof(AttentionShape),
    .may_be_memory_bound = true,
    .steps = &steps,
    .peer = &peer,
};
