/* experts.c: launches the kernels that sort tokens by their experts, and move their features to and fro. */
#include "ops/experts/experts.h"
#include "ops/gemm/operand.h"

enum { MOST_SLOTS = 1 << 30, FEATURES_PER_BLOCK = 128 /* at the least */ };

typedef struct {
    bool has_wide_choices;
} RoutePlan;

typedef struct {
    ExpertsTask task;
    const char *type, *weight_type;
    bool has_dots;
    int vector;
} RowsPlan;

static const RecordField route_fields[] = {PLAIN_FIELD(RoutePlan, has_wide_choices)};
static const RecordType route_type = RECORD_TYPE("dirk.kernels.experts.route", "Plan", route_fields);

static const char *const task_names[] = {"combine", "spread"};
static const RecordField rows_fields[] = {CHOICE_FIELD(RowsPlan, task, task_names), PLAIN_FIELD(RowsPlan, type),
                                          PLAIN_FIELD(RowsPlan, weight_type), PLAIN_FIELD(RowsPlan, has_dots),
                                          PLAIN_FIELD(RowsPlan, vector)};
static const RecordType rows_type = RECORD_TYPE("dirk.kernels.experts.rows", "Plan", rows_fields);

static dirk_status check_type(const char *name, dirk_type type) {
    if (type != DIRK_F16 && type != DIRK_BF16 && type != DIRK_F32)
        return UNSUPPORTED("the %s are %s; experts take f16, bf16 or f32", name, element_name(type));
    return DIRK_OK;
}

static dirk_status validate(const void *args, void *problem) {
    const ExpertsStep *step = args;
    *(ExpertsStep *)problem = *step;
    Wide blocks = (Wide)step->tokens * MAX(step->top_k, ceil_div(step->features, FEATURES_PER_BLOCK));
    if (blocks > MOST_SLOTS || step->features > MOST_SLOTS || step->experts > MOST_SLOTS)
        return UNSUPPORTED("there are " D64 " tokens with " D64 " choices each, which is too many", step->tokens,
                           step->top_k);
    if (step->task == EXPERTS_ROUTE)
        return DIRK_OK;
    TRY(check_type("tokens", step->type));
    return step->weight_type ? check_type("routing weights", step->weight_type) : DIRK_OK;
}

/* Its one caller makes every output anew, so none can overlap. */
static void footprints(const void *problem, Footprints *all) { (void)problem, (void)all; }

static int vector_of(const ExpertsStep *step) {
    int bytes = (int)element_bytes(step->type);
    uint64_t offsets = step->token_data | step->row_data | step->other_row_data | (uint64_t)(step->features * bytes);
    return offsets % VECTOR_BYTES ? 1 : VECTOR_BYTES / bytes;
}

static dirk_status dispatch(const Launcher *launcher, const void *problem) {
    const ExpertsStep *step = problem;
    RoutePlan route = {step->has_wide_choices};
    RowsPlan rows = {step->task, element_name(step->type), element_name(step->weight_type), step->dots != 0, 0};
    KernelCall call;
    if (step->task == EXPERTS_ROUTE) {
        if (!step->experts)
            return DIRK_OK;
        call_start(&call, &route_type, &route);
    } else {
        if (!step->tokens || !(step->task == EXPERTS_COMBINE ? step->features : step->top_k))
            return DIRK_OK;
        rows.vector = vector_of(step);
        call_start(&call, &rows_type, &rows);
    }
    bind_integer(&call, "tokens", step->tokens);
    bind_integer(&call, "top_k", step->top_k);
    bind_integer(&call, "experts", step->experts);
    bind_integer(&call, "features", step->features);
    bind_address(&call, "slot_rows", step->slot_rows);
    bind_address(&call, "choices", step->choices);
    bind_address(&call, "ends", step->ends);
    bind_address(&call, "row_tokens", step->row_tokens);
    bind_address(&call, "token_data", step->token_data);
    bind_address(&call, "row_data", step->row_data);
    bind_address(&call, "weights", step->weights);
    bind_address(&call, "other_row_data", step->other_row_data);
    bind_address(&call, "dots", step->dots);
    return launcher_launch(launcher, &call);
}

const Operation experts_step_operation = {
    .name = "experts_step",
    .args_bytes = sizeof(ExpertsStep),
    .first_args_bytes = sizeof(ExpertsStep),
    .validate = validate,
    .problem_bytes = sizeof(ExpertsStep),
    .footprints = footprints,
    .dispatch = dispatch,
};
