#include "gemm_list.h"
#include "ops/gemm/gemm.h"

enum { PIECE = 256 }; /* words of the table that one launch writes */

typedef struct {
    int words;
} TablePlan;

static const RecordField table_fields[] = {PLAIN_FIELD(TablePlan, words)};
static const RecordType table_type = RECORD_TYPE("dirk.kernels.gemm.table", "Plan", table_fields);

static dirk_gemm_args args_with_table(const GemmList *list, DeviceAddress table) {
    dirk_gemm_args args = list->gemm;
    int64_t *rows = (int64_t *)(uintptr_t)table, count = args.batches[0];
    dirk_matrix *matrices[] = {&args.a, &args.b, &args.c, &args.d};
    dirk_matrix_options *options[] = {&args.a_options, &args.b_options, &args.c_options, &args.d_options};
    for (int i = 0; i < LISTS; i++) {
        if (!list->is_listed[i])
            continue;
        if (i >= LISTED_MATRICES) {
            dirk_block_scales *scales = i == LIST_A_SCALES ? &args.a_scales : &args.b_scales;
            scales->data = rows + i * count, scales->batch_strides[0] = 1, scales->flags = DIRK_POINTER_ARRAY;
            continue;
        }
        matrices[i]->data = rows + i * count;
        options[i]->batch_strides[0] = 1;
        options[i]->flags |= DIRK_POINTER_ARRAY;
        if (!list->is_uniform)
            matrices[i]->ld = 0, options[i]->lds = rows + (LDS_ROW + i) * count;
    }
    args.group_sizes = list->is_uniform ? NULL : (const int32_t *)(rows + SIZES_ROW * count);
    return args;
}

static dirk_status validate(const void *args, void *list) {
    *(GemmList *)list = *(const GemmList *)args;
    return DIRK_OK;
}

static void footprints(const void *list, Footprints *all) { (void)list, (void)all; }

static NOINLINE dirk_status write_table(const Launcher *launcher, const int64_t *words, int64_t count,
                                        DeviceAddress table) {
    const TablePlan plan = {PIECE};
    KernelCall call;
    for (int64_t first = 0; first < count; first += PIECE) {
        call_start(&call, &table_type, &plan);
        bind_address(&call, "table", table + (size_t)first * sizeof *words);
        for (int64_t i = first; i < first + PIECE; i++)
            bind_integer(&call, "word", i < count ? words[i] : 0);
        TRY(launcher_launch(launcher, &call));
    }
    return DIRK_OK;
}

static dirk_status dispatch(const Launcher *launcher, const void *problem) {
    const GemmList *list = problem;
    int64_t words = list->gemm.batches[0] * (list->is_uniform ? LISTS : TABLE_ROWS);
    size_t bytes = (size_t)ceil_to(words, PIECE) * sizeof *list->table;
    if (bytes > workspace_room(launcher->workspace))
        return UNSUPPORTED("lists of matrices need %zu bytes of workspace, and this call can have none so large",
                           bytes);
    DeviceAddress table = workspace_take(launcher->workspace, bytes);
    const dirk_gemm_args args = args_with_table(list, table);
    TRY(write_table(launcher, list->table, words, table));
    return operation_dispatch(&gemm_operation, launcher, &args);
}

const Operation gemm_list_operation = {
    .name = "gemm_list",
    .args_bytes = sizeof(GemmList),
    .first_args_bytes = sizeof(GemmList),
    .validate = validate,
    .problem_bytes = sizeof(GemmList),
    .footprints = footprints,
    .dispatch = dispatch,
};
