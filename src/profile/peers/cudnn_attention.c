/* cudnn_attention.c: attention for cuDNN, which knows its fused kernels by the pattern of a graph of small operations.
 * The tables below spell out the patterns that it looks for, a tensor to a row. */
#include "profile/peers/cudnn_graph.h"
#include <math.h>
#include <string.h>

/* The values of cuDNN's own header. */
enum { POINTWISE = 0, POINTWISE_OPERATION = 13, POINTWISE_MODE = 0, POINTWISE_MATH = 1, POINTWISE_AXIS = 9 };
enum { POINTWISE_OF = 750, POINTWISE_X, POINTWISE_B, POINTWISE_Y, POINTWISE_T = 758 };
enum { MATMUL = 18, MATMUL_OPERATION, MATMUL_MATH = 1500, MATMUL_A = 1520, MATMUL_B, MATMUL_C, MATMUL_OF };
enum { REDUCTION = 21, REDUCTION_OPERATION, REDUCTION_OPERATOR = 1600, REDUCTION_MATH };
enum { REDUCTION_X = 1610, REDUCTION_Y, REDUCTION_OF, REDUCE_BY_ADDING = 0, REDUCE_BY_MAXIMUM = 3 };
enum { RESHAPE_OPERATION = 31, RESHAPE_X = 2200, RESHAPE_Y };
enum { ADD = 0, MULTIPLY = 1, DIVIDE = 6, SUBTRACT = 9, EXP = 13, LOG = 15, COPY = 21, AT_LEAST = 303 };
enum { INDEX = 501, SELECT = 601 };

/* The steps that are not cuDNN's pointwise modes. */
enum { INPUT = -1, PRODUCT = -2, SUM = -3, MAXIMUM = -4, TRANSPOSE = -5, ROW_INDEX = -6, COLUMN_INDEX = -7 };
enum { OWN_TYPE = -1 /* q's */, MOST_ROWS = 48, AXES = 4, SCRATCH_ALIGNMENT = 256 };
enum {
    IF_CAUSAL = 1,
    IF_UNEQUAL = 2 /* the numbers of queries and keys */,
    IF_SHARED = 4,
    IF_UNSHARED = 8 /* heads */
};

typedef struct {
    float scale, one, hidden;
    int32_t queries, keys;
} Constants;

typedef struct {
    const char *name; /* a later row of the same name takes its place */
    int step;
    const char *inputs[3];
    /* A letter for each extent of a contiguous tensor: sequences, heads, KV heads (g), queries, keys, head size (d),
     * value size (v), or 1. A fifth letter, T, then swaps the last two. */
    const char *shape;
    int type;
    enum { VIRTUAL, ARGUMENT, CONSTANT, SCRATCH } place;
    size_t offset;  /* in the arguments or the constants */
    int conditions; /* that must all hold for the graph to have it */
} Row;

#define AT(tensor) .place = ARGUMENT, .offset = offsetof(dirk_attention_args, tensor)
#define CONSTANT_ROW(field, of_type) \
#field, INPUT, .shape = "1111", .type = of_type, .place = CONSTANT, .offset = offsetof(Constants, field)

/* clang-format off */
#define SCORE_ROWS \
    {"q",     INPUT,    {0},                "shqd",  OWN_TYPE, AT(q)}, \
    {"k",     INPUT,    {0},                "sgkdT", OWN_TYPE, AT(k)}, \
    {CONSTANT_ROW(scale, FLOAT)}, \
    {"score", PRODUCT,  {"q", "k"},         "shqk",  .type = FLOAT}, \
    {"score", MULTIPLY, {"score", "scale"}, "shqk",  .type = FLOAT}
#define MASK_ROWS \
    {CONSTANT_ROW(hidden, FLOAT),  .conditions = IF_CAUSAL}, \
    {CONSTANT_ROW(keys, INT32),    .conditions = IF_CAUSAL | IF_UNEQUAL}, \
    {CONSTANT_ROW(queries, INT32), .conditions = IF_CAUSAL | IF_UNEQUAL}, \
    {"own",   ROW_INDEX,    {"score"},                   "shqk", INT32,   .conditions = IF_CAUSAL}, \
    {"key",   COLUMN_INDEX, {"score"},                   "shqk", INT32,   .conditions = IF_CAUSAL}, \
    {"own",   ADD,          {"own", "keys"},             "shqk", INT32,   .conditions = IF_CAUSAL | IF_UNEQUAL}, \
    {"own",   SUBTRACT,     {"own", "queries"},          "shqk", INT32,   .conditions = IF_CAUSAL | IF_UNEQUAL}, \
    {"seen",  AT_LEAST,     {"own", "key"},              "shqk", BOOLEAN, .conditions = IF_CAUSAL}, \
    {"score", SELECT,       {"score", "hidden", "seen"}, "shqk", FLOAT,   .conditions = IF_CAUSAL}

static const Row forward[] = {
    SCORE_ROWS,
    MASK_ROWS,
    {"top",    MAXIMUM,  {"score"},           "shq1", .type = FLOAT},
    {"weight", SUBTRACT, {"score", "top"},    "shqk", .type = FLOAT},
    {"weight", EXP,      {"weight"},          "shqk", .type = FLOAT},
    {"total",  SUM,      {"weight"},          "shq1", .type = FLOAT},
    {"lse",    LOG,      {"total"},           "shq1", .type = FLOAT},
    {"lse",    ADD,      {"top", "lse"},      "shq1", .type = FLOAT},
    {"p",      DIVIDE,   {"weight", "total"}, "shqk", .type = OWN_TYPE},
    {"v",      INPUT,    {0},                 "sgkv", OWN_TYPE, AT(v)},
    {"out",    PRODUCT,  {"p", "v"},          "shqv", OWN_TYPE, AT(out)},
    {0}};

static const Row backward[] = {
    {"v",       INPUT,     {0},                  "sgkvT", OWN_TYPE, AT(v)},
    {"out",     INPUT,     {0},                  "shqv",  OWN_TYPE, AT(out)},
    {"d_out",   INPUT,     {0},                  "shqv",  OWN_TYPE, AT(d_out)},
    {"lse",     INPUT,     {0},                  "shq1",  FLOAT,    AT(lse)},
    {CONSTANT_ROW(one, FLOAT)},
    {"delta",   MULTIPLY,  {"d_out", "out"},     "shqv",  .type = FLOAT},
    {"delta",   SUM,       {"delta"},            "shq1",  .type = FLOAT},
    {"delta",   MULTIPLY,  {"delta", "one"},     "shq1",  FLOAT,    .place = SCRATCH},
    SCORE_ROWS,
    {"score",   SUBTRACT,  {"score", "lse"},     "shqk",  .type = FLOAT},
    MASK_ROWS,
    {"p",       EXP,       {"score"},            "shqk",  .type = FLOAT},
    {"by_key",  TRANSPOSE, {"p"},                "shqkT", .type = OWN_TYPE},
    {"d_v",     PRODUCT,   {"by_key", "d_out"},  "shkv",  OWN_TYPE, AT(d_v), .conditions = IF_UNSHARED},
    {"d_v",     PRODUCT,   {"by_key", "d_out"},  "shkv",  OWN_TYPE,          .conditions = IF_SHARED},
    {"d_v",     SUM,       {"d_v"},              "sgkv",  OWN_TYPE, AT(d_v), .conditions = IF_SHARED},
    {"d_score", PRODUCT,   {"d_out", "v"},       "shqk",  .type = FLOAT},
    {"d_score", SUBTRACT,  {"d_score", "delta"}, "shqk",  .type = FLOAT},
    {"d_score", MULTIPLY,  {"d_score", "p"},     "shqk",  .type = FLOAT},
    {"d_score", MULTIPLY,  {"d_score", "scale"}, "shqk",  .type = FLOAT},
    {"by_key",  TRANSPOSE, {"d_score"},          "shqkT", .type = OWN_TYPE},
    {"d_k",     PRODUCT,   {"by_key", "q"},      "shkd",  OWN_TYPE, AT(d_k), .conditions = IF_UNSHARED},
    {"d_k",     PRODUCT,   {"by_key", "q"},      "shkd",  OWN_TYPE,          .conditions = IF_SHARED},
    {"d_k",     SUM,       {"d_k"},              "sgkd",  OWN_TYPE, AT(d_k), .conditions = IF_SHARED},
    {"k",       TRANSPOSE, {"k"},                "sgkd",  .type = FLOAT},
    {"d_q",     PRODUCT,   {"d_score", "k"},     "shqd",  FLOAT,    .place = SCRATCH},
    {"d_q",     COPY,      {"d_q"},              "shqd",  OWN_TYPE, AT(d_q)},
    {0}};
/* clang-format on */

/* The rows that a problem has. A tensor's id is its place among them. */
typedef struct {
    const dirk_attention_args *args;
    const Row *rows[MOST_ROWS];
    size_t scratch_offsets[MOST_ROWS], scratch_bytes;
    int count;
} Graph;

/* Gives the tensor's elements. */
static int64_t lay_out(const dirk_attention_args *args, const char *shape, int64_t *extents, int64_t *strides) {
    static const char letters[] = "shgqkdv1";
    const int64_t sizes[] = {args->sequences, args->heads,     args->kv_heads,   args->queries,
                             args->keys,      args->head_size, args->value_size, 1};
    int64_t count = 1;
    for (int axis = AXES - 1; axis >= 0; axis--) {
        int place = shape[AXES] && axis >= 2 ? axis ^ 1 : axis;
        extents[place] = sizes[strchr(letters, shape[axis]) - letters];
        strides[place] = count;
        count *= extents[place];
    }
    return count;
}

static Graph graph_for(const dirk_attention_args *args) {
    bool is_causal = args->flags & DIRK_ATTENTION_CAUSAL && args->queries > 1; /* the last query sees every key */
    int facts = (is_causal ? IF_CAUSAL : 0) | (args->queries != args->keys ? IF_UNEQUAL : 0) |
                (args->heads != args->kv_heads ? IF_SHARED : IF_UNSHARED);
    Graph graph = {.args = args};
    for (const Row *row = args->d_out.data ? backward : forward; row->name; row++) {
        if (row->conditions & ~facts)
            continue;
        int64_t extents[AXES], strides[AXES], count = lay_out(args, row->shape, extents, strides);
        graph.scratch_offsets[graph.count] = graph.scratch_bytes;
        graph.scratch_bytes += row->place == SCRATCH ? round_up((size_t)count * sizeof(float), SCRATCH_ALIGNMENT) : 0;
        graph.rows[graph.count++] = row;
    }
    return graph;
}

static dirk_status describe_tensor(CudnnPlan *plan, const Graph *graph, int64_t id, void **tensor) {
    const Row *row = graph->rows[id];
    int64_t extents[AXES], strides[AXES];
    int type = row->type;
    if (type == OWN_TYPE)
        TRY(cudnn_type(graph->args->q.type, &type));
    lay_out(graph->args, row->shape, extents, strides);
    const Attribute attributes[] = {{TENSOR_TYPE, AS_DATA_TYPE, 1, &type},
                                    {TENSOR_EXTENTS, AS_INT64, AXES, extents},
                                    {TENSOR_STRIDES, AS_INT64, AXES, strides},
                                    {TENSOR_ID, AS_INT64, 1, &id},
                                    {TENSOR_ALIGNMENT, AS_INT64, 1, &(int64_t){16}},
                                    {TENSOR_IS_VIRTUAL, AS_BOOLEAN, 1, &(bool){row->place == VIRTUAL}},
                                    {TENSOR_IS_BY_VALUE, AS_BOOLEAN, 1, &(bool){row->place == CONSTANT}},
                                    {0}};
    return cudnn_describe(plan, TENSOR_DESCRIPTOR, attributes, "describe this tensor", tensor);
}

static dirk_status describe_part(CudnnPlan *plan, int kind, const Attribute *attributes, void **part) {
    return cudnn_describe(plan, kind, attributes, "describe this attention", part);
}

#define DESCRIBE(kind, made, ...) describe_part(plan, kind, (const Attribute[]){__VA_ARGS__, {0}}, made)
#define OPERAND(name, descriptor) \
    { name, AS_DESCRIPTOR, (descriptor) != NULL, (const void *)&(descriptor) }

static dirk_status describe_step(CudnnPlan *plan, const Row *row, void *const *inputs, void *result, void **operation) {
    int step = row->step, math = FLOAT;
    void *how = NULL;
    if (step == TRANSPOSE)
        return DESCRIBE(RESHAPE_OPERATION, operation, OPERAND(RESHAPE_X, inputs[0]), OPERAND(RESHAPE_Y, result));
    if (step == PRODUCT) {
        TRY(DESCRIBE(MATMUL, &how, {MATMUL_MATH, AS_DATA_TYPE, 1, &math}));
        return DESCRIBE(MATMUL_OPERATION, operation, OPERAND(MATMUL_OF, how), OPERAND(MATMUL_A, inputs[0]),
                        OPERAND(MATMUL_B, inputs[1]), OPERAND(MATMUL_C, result));
    }
    if (step == SUM || step == MAXIMUM) {
        int by = step == SUM ? REDUCE_BY_ADDING : REDUCE_BY_MAXIMUM;
        TRY(DESCRIBE(REDUCTION, &how, {REDUCTION_OPERATOR, AS_REDUCTION_OPERATOR, 1, &by},
                     {REDUCTION_MATH, AS_DATA_TYPE, 1, &math}));
        return DESCRIBE(REDUCTION_OPERATION, operation, OPERAND(REDUCTION_OF, how), OPERAND(REDUCTION_X, inputs[0]),
                        OPERAND(REDUCTION_Y, result));
    }
    bool is_index = step == ROW_INDEX || step == COLUMN_INDEX;
    int mode = is_index ? INDEX : step;
    math = is_index || row->type == OWN_TYPE ? FLOAT : row->type;
    TRY(DESCRIBE(POINTWISE, &how, {POINTWISE_MODE, AS_POINTWISE_MODE, 1, &mode},
                 {POINTWISE_MATH, AS_DATA_TYPE, 1, &math},
                 {POINTWISE_AXIS, AS_INT64, is_index, &(int64_t){step == ROW_INDEX ? 2 : 3}}));
    return DESCRIBE(POINTWISE_OPERATION, operation, OPERAND(POINTWISE_OF, how), OPERAND(POINTWISE_Y, result),
                    OPERAND(POINTWISE_X, inputs[0]), OPERAND(POINTWISE_B, inputs[1]), OPERAND(POINTWISE_T, inputs[2]));
}

dirk_status cudnn_plan_attention(Cudnn *library, const dirk_attention_args *args, int most, CudnnPlan **plan) {
    const Graph graph = graph_for(args);
    void *tensors[MOST_ROWS], *operations[MOST_ROWS];
    int count = 0;
    TRY(cudnn_plan_start(library, graph.scratch_bytes, plan));
    for (int id = 0; id < graph.count; id++) {
        const Row *row = graph.rows[id];
        void *inputs[COUNT_OF(row->inputs)] = {0};
        for (size_t i = 0; i < COUNT_OF(inputs) && row->inputs[i]; i++)
            for (int earlier = 0; earlier < id; earlier++)
                inputs[i] = strcmp(graph.rows[earlier]->name, row->inputs[i]) ? inputs[i] : tensors[earlier];
        TRY(describe_tensor(*plan, &graph, id, &tensors[id]));
        if (row->step != INPUT)
            TRY(describe_step(*plan, row, inputs, tensors[id], &operations[count++]));
    }
    return cudnn_plan_finish(*plan, operations, count, false, most);
}

dirk_status cudnn_attention(const CudnnPlan *plan, int candidate, const dirk_attention_args *args, dirk_stream stream) {
    const Graph graph = graph_for(args);
    Constants constants = {1 / sqrtf((float)args->head_size), 1, -INFINITY, (int32_t)args->queries,
                           (int32_t)args->keys};
    int64_t ids[MOST_ROWS];
    void *addresses[MOST_ROWS];
    int count = 0;
    for (int id = 0; id < graph.count; id++) {
        const Row *row = graph.rows[id];
        if (row->place == ARGUMENT)
            addresses[count] = ((const dirk_attention_tensor *)((const char *)args + row->offset))->data;
        else if (row->place == CONSTANT)
            addresses[count] = (char *)&constants + row->offset;
        else if (row->place == SCRATCH)
            addresses[count] = (void *)(uintptr_t)(cudnn_scratch(plan) + graph.scratch_offsets[id]);
        else
            continue;
        ids[count++] = id;
    }
    return cudnn_run(plan, candidate, ids, addresses, count, stream);
}
