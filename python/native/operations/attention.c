/* dirk.attention and dirk.attention_backward. */
#include "../native.h"
#include <dirk/attention.h>
#include <float.h>
#include <string.h>

/* The arguments that both passes have come first. */
enum {
    Q,
    K,
    V,
    CAUSAL,
    SCALE,
    ALIGN_ENDS,
    BEFORE,
    AFTER,
    SOFT_CAP,
    SINKS,
    BIAS,
    QUERY_STARTS,
    KEY_STARTS,
    MAX_QUERIES,
    MAX_KEYS,
    KEY_LENGTHS,
    OUT,
    LSE,
    SHARED
};
enum {
    PAGE_TABLE = SHARED,
    FUNCTION,
    FUNCTION_DATA,
    Q_SCALE,
    K_SCALE,
    V_SCALE,
    BATCH_INVARIANT,
    DTYPE,
    FORWARD_ARGUMENTS
};
enum { D_OUT = SHARED, D_LSE, UNORDERED, D_Q, D_K, D_V, BACKWARD_ARGUMENTS };

/* A tensor's dimensions are (..., head, token, element), and all those before the heads are the batch. */
typedef struct {
    const Tensor *q, *k, *v, *sinks, *bias, *query_starts, *key_starts, *key_lengths, *page_table;
    int rank;                      /* of q */
    int64_t out_shape[MOST_MODES]; /* which starts with that of lse */
} Inputs;

/* The dimension is counted from the last, which is 1. */
static int64_t extent(const Tensor *x, int from_last) {
    return from_last <= x->view.ndim ? x->view.shape[x->view.ndim - from_last] : 1;
}

static int64_t batch_size(const Tensor *x) {
    int64_t size = 1;
    for (int i = 4; i <= x->view.ndim; i++)
        size *= extent(x, i);
    return size;
}

typedef struct {
    int rank, batch_rank;
    int64_t extents[MOST_MODES + 3];
} Shape;

/* The batch of `like`, and then the first `count` of these extents. */
static Shape batch_and(const Tensor *like, int count, int64_t heads, int64_t tokens, int64_t elements) {
    Shape shape = {.batch_rank = MAX(like->view.ndim - 3, 0)};
    for (; shape.rank < shape.batch_rank; shape.rank++)
        shape.extents[shape.rank] = like->view.shape[shape.rank];
    for (int i = 0; i < count; i++)
        shape.extents[shape.rank++] = (int64_t[]){heads, tokens, elements}[i];
    return shape;
}

/* Broadcasts the tensor to the shape, whose batch becomes the first of the strides. */
static bool read_strides(const Tensor *x, const Shape *shape, int64_t *strides) {
    const dirk_tensor *view = &x->view;
    int64_t sequences = 1;
    bool broadcasts = true, is_even = true;
    for (int i = shape->rank - 1, own = view->ndim - 1; i >= 0 || own >= 0; i--, own--) {
        int64_t wanted = i >= 0 ? shape->extents[i] : 1, found = own >= 0 ? view->shape[own] : 1;
        int64_t stride = found > 1 ? view->strides[own] : 0;
        broadcasts &= found == wanted || found == 1;
        if (i >= shape->batch_rank) {
            strides[1 + i - shape->batch_rank] = stride;
        } else if (wanted > 1) {
            strides[0] = sequences == 1 ? stride : strides[0];
            is_even &= stride == strides[0] * sequences;
            sequences *= wanted;
        }
    }
    if (!broadcasts)
        return REFUSE("%s has the shape %s, which does not broadcast to %s", x->name,
                      shape_text(view->shape, view->ndim).text, shape_text(shape->extents, shape->rank).text);
    return is_even || !tensor_size(x) ||
           REFUSE("%s has the strides %s, which do not space the batch evenly; make it contiguous", x->name,
                  shape_text(view->strides, view->ndim).text);
}

static bool read_tensor(const Tensor *x, const Shape *shape, dirk_attention_tensor *tensor) {
    if (!x->object)
        return true;
    *tensor = (dirk_attention_tensor){x->view.data, x->type ? x->type : DIRK_U8, {0}};
    if (!read_strides(x, shape, tensor->strides))
        return false;
    if (tensor->strides[0] || tensor->strides[1] || tensor->strides[2] || tensor->strides[3])
        return true;
    /* Four zeros would mean a contiguous tensor, so one goes to an axis that has no second item. */
    for (int axis = 3; axis > 0; axis--) {
        if (shape->batch_rank + axis > shape->rank || shape->extents[shape->batch_rank + axis - 1] <= 1) {
            tensor->strides[axis] = 1;
            return true;
        }
    }
    return !tensor_size(x) || REFUSE("%s is one number, repeated; make it contiguous", x->name);
}

static bool check_type(const Tensor *x, dirk_type type, const char *name) {
    return !x->object || x->type == type || REFUSE("%s must be of %s", x->name, name);
}

/* Gives the address of a contiguous vector, which may be absent. */
static bool read_vector(const Tensor *x, dirk_type type, int64_t length, const void *address) {
    if (x->object && (x->view.ndim != 1 || x->view.shape[0] != length || (length > 1 && x->view.strides[0] != 1)))
        return REFUSE("%s must be a contiguous vector of " D64 " elements; its shape is %s", x->name, length,
                      shape_text(x->view.shape, x->view.ndim).text);
    memcpy((void *)address, &x->view.data, sizeof(void *));
    return check_type(x, type, type == DIRK_F32 ? "float32" : "int32");
}

static bool read_flag_bit(PyObject *given, const char *what, unsigned bit, dirk_attention_args *args) {
    bool is_set = false;
    if (!read_flag(given, what, &is_set))
        return false;
    args->flags |= is_set ? bit : 0;
    return true;
}

/* None leaves the number as it is. */
static bool read_at_least(PyObject *given, const char *what, int64_t least, int64_t *number) {
    return given == Py_None || (read_integer(given, what, number) &&
                                (*number >= least || REFUSE("%s must be at least " D64 ", or None", what, least)));
}

static bool read_options(PyObject *const *given, dirk_attention_args *args) {
    if (given[SCALE] != Py_None) {
        if (!read_complex(given[SCALE], "scale", &args->scale, NULL))
            return false;
        args->scale = args->scale != 0 ? args->scale : DBL_MIN; /* which is 0 in f32 */
    }
    return read_flag_bit(given[CAUSAL], "causal", DIRK_ATTENTION_CAUSAL, args) &&
           read_flag_bit(given[ALIGN_ENDS], "align_ends", DIRK_ATTENTION_ALIGN_ENDS, args) &&
           read_at_least(given[BEFORE], "the window", 1, &args->window_before) &&
           read_at_least(given[AFTER], "the window", 1, &args->window_after) &&
           (given[SOFT_CAP] == Py_None || read_complex(given[SOFT_CAP], "soft_cap", &args->soft_cap, NULL));
}

/* A boolean tensor has no dirk_type, and is a mask. */
static const Tensor *take_bias(Call *call, PyObject *given) {
    const Tensor *bias = given == Py_None ? call_optional(call, given, "bias") : call_take(call, given, "bias");
    if (bias && bias->object && !bias->type && tensor_element_type(&bias->view) != T_BOOL)
        return REFUSE("bias must be of floats, or of bool for a mask") ? bias : NULL;
    return bias;
}

static bool take_inputs(Call *call, PyObject *const *given, PyObject *page_table, Inputs *in) {
    if (!(in->q = call_input(call, given[Q], "q")) || !(in->k = call_input(call, given[K], "k")) ||
        !(in->v = call_input(call, given[V], "v")) || !(in->sinks = call_optional(call, given[SINKS], "sinks")) ||
        !(in->bias = take_bias(call, given[BIAS])) ||
        !(in->query_starts = call_optional(call, given[QUERY_STARTS], "query_starts")) ||
        !(in->key_starts = call_optional(call, given[KEY_STARTS], "key_starts")) ||
        !(in->key_lengths = call_optional(call, given[KEY_LENGTHS], "key_lengths")) ||
        !(in->page_table = call_optional(call, page_table, "page_table")))
        return false;
    const Tensor *q = in->q, *k = in->k, *v = in->v;
    if (MIN(q->view.ndim, MIN(k->view.ndim, v->view.ndim)) < 2)
        return REFUSE("q, k and v must each have the dimensions (..., heads, tokens, head size), or the last two");
    if (extent(q, 1) != extent(k, 1) || extent(k, 2) != extent(v, 2))
        return REFUSE("q, k and v have the shapes %s, %s and %s; k must have q's head size, and as many tokens as v",
                      shape_text(q->view.shape, q->view.ndim).text, shape_text(k->view.shape, k->view.ndim).text,
                      shape_text(v->view.shape, v->view.ndim).text);
    in->rank = q->view.ndim;
    memcpy(in->out_shape, q->view.shape, (size_t)in->rank * sizeof(int64_t));
    in->out_shape[in->rank - 1] = extent(v, 1);
    return true;
}

static bool read_pages(const Inputs *in, dirk_attention_args *args) {
    const dirk_tensor *table = &in->page_table->view;
    if (table->ndim != 2 || table->shape[0] != args->sequences || (table->shape[1] > 1 && table->strides[1] != 1))
        return REFUSE("page_table must have a contiguous row for each of the " D64 " sequences; its shape is %s",
                      args->sequences, shape_text(table->shape, table->ndim).text);
    args->page_table = table->data;
    args->page_table_stride = table->shape[0] > 1 ? table->strides[0] : 0;
    if (table->shape[0] > 1 && !args->page_table_stride)
        return REFUSE("page_table repeats one row; make it contiguous");
    args->page_size = extent(in->k, 2);
    args->pages = batch_size(in->k);
    args->keys = args->page_size * table->shape[1];
    return check_type(in->page_table, DIRK_S32, "int32");
}

/* The shapes that the tensors of each kind must broadcast to. */
typedef struct {
    Shape q, k, v, out, lse, per_sequence;
} Shapes;

static bool read_problem(PyObject *const *given, const Inputs *in, dirk_attention_args *args, Shapes *shapes) {
    const Tensor *q = in->q, *k = in->k, *starts = in->query_starts->object ? in->query_starts : in->key_starts;
    args->sequences = starts->object ? MAX(tensor_size(starts) - 1, 0) : batch_size(q);
    args->heads = extent(q, 3), args->queries = extent(q, 2), args->head_size = extent(q, 1);
    args->kv_heads = MAX(extent(k, 3), extent(in->v, 3)), args->keys = extent(k, 2),
    args->value_size = extent(in->v, 1);
    args->packed_queries = in->query_starts->object ? args->queries : 0;
    args->packed_keys = in->key_starts->object ? args->keys : 0;
    if (!args->value_size || (args->heads && !args->kv_heads))
        return REFUSE("k and v must have at least one head, and v's rows at least one element");
    if (batch_size(q) != (in->query_starts->object ? 1 : args->sequences) ||
        (in->key_starts->object && batch_size(k) != 1))
        return REFUSE(
            "a packed tensor must have the shape (heads, tokens, head size), and any other a batch of the " D64
            " sequences",
            args->sequences);
    const Tensor *key_batch = in->page_table->object || starts->object ? k : q;
    if (starts->object && !in->key_starts->object && !in->page_table->object && batch_size(k) != args->sequences)
        return REFUSE("k has a batch of " D64 ", but there are " D64 " sequences", batch_size(k), args->sequences);
    *shapes = (Shapes){.q = batch_and(q, 3, args->heads, args->queries, args->head_size),
                       .k = batch_and(key_batch, 3, args->kv_heads, args->keys, args->head_size),
                       .v = batch_and(key_batch, 3, args->kv_heads, args->keys, args->value_size),
                       .out = batch_and(q, 3, args->heads, args->queries, args->value_size),
                       .lse = batch_and(q, 2, args->heads, args->queries, 0),
                       .per_sequence = starts->object ? (Shape){1, 1, {args->sequences}} : batch_and(q, 0, 0, 0, 0)};
    if (in->page_table->object && !read_pages(in, args))
        return false;
    int64_t queries = args->queries, keys = args->keys;
    if (!read_at_least(given[MAX_QUERIES], "max_queries", 0, &queries) ||
        !read_at_least(given[MAX_KEYS], "max_keys", 0, &keys))
        return false;
    if ((queries < args->queries && !in->query_starts->object) ||
        (keys < args->keys && !in->key_starts->object && !in->key_lengths->object))
        return REFUSE("max_queries and max_keys bound lengths that are on the device, and this call has none");
    args->queries = MIN(queries, args->queries), args->keys = MIN(keys, args->keys);
    Shape scores = shapes->per_sequence;
    scores.extents[scores.rank++] = args->heads, scores.extents[scores.rank++] = args->queries;
    scores.extents[scores.rank++] = args->keys;
    return read_options(given, args) && read_tensor(q, &shapes->q, &args->q) && read_tensor(k, &shapes->k, &args->k) &&
           read_tensor(in->v, &shapes->v, &args->v) && read_tensor(in->bias, &scores, &args->bias) &&
           read_vector(in->sinks, DIRK_F32, args->heads, &args->sinks) &&
           read_vector(in->query_starts, DIRK_S32, args->sequences + 1, &args->query_starts) &&
           read_vector(in->key_starts, DIRK_S32, args->sequences + 1, &args->key_starts) &&
           read_vector(in->key_lengths, DIRK_S32, args->sequences, &args->key_lengths);
}

static bool read_scale(const Tensor *x, Shape shape, int64_t heads, dirk_attention_scale *scale) {
    shape.extents[shape.rank++] = heads;
    scale->data = x->view.data;
    return !x->object || (check_type(x, DIRK_F32, "float32") && read_strides(x, &shape, scale->strides));
}

/* The kernels leave the tokens alone that no packed sequence has, or that lie past a bound. */
static Making making(const Tensor *starts) { return starts->object ? MAKE_ZEROS : MAKE_EMPTY; }

static bool forward(Call *call, PyObject *const *given) {
    Inputs in;
    const Tensor *data, *q_scale, *k_scale, *v_scale, *out, *lse = &(Tensor){0};
    if (!take_inputs(call, given, given[PAGE_TABLE], &in) ||
        !(data = given[FUNCTION_DATA] == Py_None ? lse : call_take(call, given[FUNCTION_DATA], "function_data")) ||
        !(q_scale = call_optional(call, given[Q_SCALE], "q_scale")) ||
        !(k_scale = call_optional(call, given[K_SCALE], "k_scale")) ||
        !(v_scale = call_optional(call, given[V_SCALE], "v_scale")))
        return false;
    const Result like_out = {in.q,
                             in.rank,
                             in.out_shape,
                             given[DTYPE],
                             element_bits(in.q->type) == 8 ? "bfloat16" : NULL,
                             making(in.query_starts)};
    const Result like_lse = {in.q, in.rank - 1, in.out_shape, NULL, "float32", like_out.making};
    if (!(out = call_result(call, given[OUT], "out", &like_out)) ||
        (given[LSE] != Py_False && given[LSE] != Py_None &&
         !(lse = call_result(call, given[LSE] == Py_True ? Py_None : given[LSE], "lse", &like_lse))) ||
        !call_begin(call))
        return false;
    dirk_attention_args args = DIRK_ATTENTION_INIT;
    Shapes shapes;
    args.function_data = data->view.data;
    return read_problem(given, &in, &args, &shapes) && read_tensor(out, &shapes.out, &args.out) &&
           read_tensor(lse, &shapes.lse, &args.lse) &&
           read_scale(q_scale, shapes.per_sequence, args.heads, &args.q_scale) &&
           read_scale(k_scale, shapes.per_sequence, args.kv_heads, &args.k_scale) &&
           read_scale(v_scale, shapes.per_sequence, args.kv_heads, &args.v_scale) &&
           read_text(given[FUNCTION], "function", "source text that defines score(x)", &args.function) &&
           read_flag_bit(given[BATCH_INVARIANT], "batch_invariant", DIRK_ATTENTION_BATCH_INVARIANT, &args) &&
           call_run(call, &args);
}

static const Tensor *gradient_of(Call *call, const Tensor *x, PyObject *given, const char *name, Making how) {
    return call_result(call, given, name, &(Result){x, x->view.ndim, x->view.shape, .making = how});
}

static bool backward(Call *call, PyObject *const *given) {
    Inputs in;
    const Tensor *out, *lse, *d_out, *d_lse, *d_q, *d_k, *d_v, *d_sinks = &(Tensor){0};
    if (!take_inputs(call, given, Py_None, &in))
        return false;
    Making keys_making = given[MAX_KEYS] != Py_None ? MAKE_ZEROS : making(in.key_starts);
    if (!(out = call_input(call, given[OUT], "out")) || !(lse = call_input(call, given[LSE], "lse")) ||
        !(d_out = call_input(call, given[D_OUT], "d_out")) || !(d_lse = call_optional(call, given[D_LSE], "d_lse")) ||
        !(d_q = gradient_of(call, in.q, given[D_Q], "d_q", making(in.query_starts))) ||
        !(d_k = gradient_of(call, in.k, given[D_K], "d_k", keys_making)) ||
        !(d_v = gradient_of(call, in.v, given[D_V], "d_v", keys_making)) ||
        (in.sinks->object && !(d_sinks = gradient_of(call, in.sinks, Py_None, "d_sinks", MAKE_ZEROS))) ||
        !call_begin(call))
        return false;
    dirk_attention_args args = DIRK_ATTENTION_INIT;
    Shapes shapes;
    args.d_sinks = d_sinks->view.data;
    return read_problem(given, &in, &args, &shapes) && read_tensor(out, &shapes.out, &args.out) &&
           read_tensor(lse, &shapes.lse, &args.lse) && read_tensor(d_out, &shapes.out, &args.d_out) &&
           read_tensor(d_lse, &shapes.lse, &args.d_lse) && read_tensor(d_q, &shapes.q, &args.d_q) &&
           read_tensor(d_k, &shapes.k, &args.d_k) && read_tensor(d_v, &shapes.v, &args.d_v) &&
           read_flag_bit(given[UNORDERED], "unordered", DIRK_ATTENTION_UNORDERED, &args) && call_run(call, &args);
}

extern const Operation attention_operation, attention_backward_operation;
const Binding attention_binding = {"attention", &attention_operation, FORWARD_ARGUMENTS, forward};
const Binding attention_backward_binding = {"attention_backward", &attention_backward_operation, BACKWARD_ARGUMENTS,
                                            backward};
