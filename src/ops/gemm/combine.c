/* combine.c: the partial results of split-K, and the launch of the kernel that adds them up. That kernel also fills
 * matrices. */
#include "ops/gemm/form.h"

typedef struct {
    const GemmForm *form;
    CombineTask task;
    int thread_tile[2], team;
} CombinePlan;

static const char *const task_names[] = {"add", "fill"};
static const RecordField plan_fields[] = {NESTED_FIELD(CombinePlan, form, gemm_form_type),
                                          CHOICE_FIELD(CombinePlan, task, task_names),
                                          PLAIN_FIELD(CombinePlan, thread_tile), PLAIN_FIELD(CombinePlan, team)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.gemm.combine", "Plan", plan_fields);

dirk_type partial_result_type(const Gemm *gemm) {
    if (may_overflow_s32(gemm)) /* f64 holds whole numbers exactly up to 2^53, which takes a k of over 2^37 */
        return DIRK_F64;
    if (is_complex(&gemm->a))
        return gemm->a.type;
    return gemm->accumulator == DIRK_F16 ? DIRK_F32 : gemm->accumulator;
}

Gemm without_epilogue(const Gemm *gemm) {
    return (Gemm){.m = gemm->m,
                  .n = gemm->n,
                  .k = gemm->k,
                  .batches = {1, 1},
                  .alpha = {1},
                  .math = gemm->math,
                  .accumulator = gemm->accumulator,
                  .scales = {gemm->scales[0], gemm->scales[1]},
                  .a = gemm->a,
                  .b = gemm->b};
}

/* A thread that added up hundreds of terms alone would mostly wait for memory, while a small D left SMs idle. */
static int team_for(const Launcher *launcher, int64_t thread_tiles, int64_t terms) {
    enum { TERMS_IN_FLIGHT = 8, BUSY_THREADS_PER_SM = 1024, SMALL_TEAM = 4, LARGE_TEAM = 32 };
    int64_t most = (int64_t)launcher->partition.sm_count * BUSY_THREADS_PER_SM / thread_tiles;
    if (terms > 2 * SMALL_TEAM * TERMS_IN_FLIGHT && most >= LARGE_TEAM)
        return LARGE_TEAM;
    return terms > 2 * TERMS_IN_FLIGHT && most >= SMALL_TEAM ? SMALL_TEAM : 1;
}

dirk_status launch_combine(const Launcher *launcher, const Gemm *gemm, CombineTask task, int64_t terms,
                           int64_t term_stride) {
    /* A thread that adds has several matrices' loads in flight, so it takes fewer elements of each. Threads go
     * along D's lines, and a tile's stores along its rows. */
    int rows = task == COMBINE_ADD || gemm->d.layout == DIRK_COLUMN_MAJOR ? 1 : 4;
    int most_columns = task == COMBINE_ADD ? 4 : 8;
    int columns = MIN(VECTOR_BYTES / (int)element_bytes(gemm->d.type), most_columns);
    GemmForm form;
    int team =
        task == COMBINE_ADD ? team_for(launcher, gemm->m * ceil_div(gemm->n, columns) * gemm->batches[0], terms) : 1;
    const CombinePlan plan = {.form = &form, .task = task, .thread_tile = {rows, columns}, .team = team};
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_gemm(&call, gemm, &form);
    bind_integer(&call, "terms", terms);
    bind_integer(&call, "term_bytes", term_stride * element_bytes(gemm->a.type));
    return launcher_launch(launcher, &call);
}
