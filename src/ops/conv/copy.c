/* copy.c: launches lib/kernels/conv/copy.py, which copies views of tensors to packed matrices. */
#include "ops/conv/conv.h"

typedef struct {
    const GemmForm *form;
    int count;
} CopyPlan;

static const RecordField plan_fields[] = {NESTED_FIELD(CopyPlan, form, gemm_form_type), PLAIN_FIELD(CopyPlan, count)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.conv.copy", "Plan", plan_fields);

/* Types of one size share their kernels. */
static dirk_type stand_in_for(dirk_type type) {
    static const dirk_type by_bytes[] = {[1] = DIRK_U8, [2] = DIRK_F16, [4] = DIRK_F32, [8] = DIRK_F64};
    return by_bytes[element_bytes(type)];
}

dirk_status conv_copy(const Launcher *launcher, Copy *copies, size_t count) {
    while (count && !copies[count - 1].to)
        count--;
    for (; count && !copies->to; count--)
        copies++;
    if (!count)
        return DIRK_OK;
    GemmForm form;
    const CopyPlan plan = {&form, (int)count};
    Gemm sources = {.batches = {1, 1}, .alpha = {1}, .accumulator = DIRK_F32};
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    for (size_t i = 0; i < count; i++) {
        Operand *source = &sources.operands[i];
        *source = (Operand){.type = stand_in_for(copies[i].from.type), .data = copies[i].from.data};
        view_simplify(&copies[i].view);
        view_attach(source, &copies[i].view);
        bind_integer(&call, "rows", source->rows);
        bind_integer(&call, "columns", source->columns);
        bind_address(&call, "to", copies[i].to);
        bind_integer(&call, "ld", copies[i].ld);
    }
    bind_gemm(&call, &sources, &form);
    return launcher_launch(launcher, &call);
}
