/* The steps of dirk.torch.experts that are not products. That function has checked the shapes and types, and made the
 * tensors contiguous. */
#include "ops/experts/experts.h"
#include "../native.h"

/* The arguments, in order. A task leaves the tensors that it has no use for at None. */
enum { SLOT_ROWS, CHOICES, ENDS, ROW_TOKENS, TOKENS, ROWS, WEIGHTS, OTHER_ROWS, DOTS, TENSORS };
enum { TASK = TENSORS, ARGUMENTS };

static bool run_step(Call *call, PyObject *const *given) {
    static const char *const names[] = {"slot_rows", "choices", "ends",       "row_tokens", "tokens",
                                        "rows",      "weights", "other_rows", "dots"};
    static const char *const tasks[] = {"combine", "spread", "route", NULL};
    static const unsigned outputs[] = {[EXPERTS_COMBINE] = 1u << TOKENS,
                                       [EXPERTS_SPREAD] = 1u << ROWS | 1u << DOTS,
                                       [EXPERTS_ROUTE] = 1u << SLOT_ROWS | 1u << ENDS | 1u << ROW_TOKENS};
    int task;
    if (!read_choice(given[TASK], "task", tasks, &task))
        return false;
    Tensor absent = {0}, *in[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        in[i] = given[i] == Py_None && i != SLOT_ROWS ? &absent : call_take(call, given[i], names[i]);
        if (!in[i] || (in[i]->object && outputs[task] >> i & 1 && !call_overwrite(in[i])))
            return false;
    }
    if (!call_begin(call))
        return false;
#define ADDRESS_OF(index) ((uintptr_t)in[index]->view.data)
    const ExpertsStep step = {.size = sizeof step,
                              .task = task,
                              .tokens = rows_of(in[SLOT_ROWS]),
                              .top_k = columns_of(in[SLOT_ROWS]),
                              .slot_rows = ADDRESS_OF(SLOT_ROWS),
                              .experts = in[ENDS]->object ? tensor_size(in[ENDS]) : 0,
                              .has_wide_choices = in[CHOICES]->view.bits == 64,
                              .choices = ADDRESS_OF(CHOICES),
                              .ends = ADDRESS_OF(ENDS),
                              .row_tokens = ADDRESS_OF(ROW_TOKENS),
                              .features = in[TOKENS]->object ? columns_of(in[TOKENS]) : 0,
                              .type = in[TOKENS]->type,
                              .weight_type = in[WEIGHTS]->type,
                              .token_data = ADDRESS_OF(TOKENS),
                              .row_data = ADDRESS_OF(ROWS),
                              .weights = ADDRESS_OF(WEIGHTS),
                              .other_row_data = ADDRESS_OF(OTHER_ROWS),
                              .dots = ADDRESS_OF(DOTS)};
    return call_run(call, &step);
}

const Binding experts_step_binding = {"experts_step", &experts_step_operation, ARGUMENTS, run_step};
