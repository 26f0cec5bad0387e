/* experts.h: the steps of a mixture of experts that are not products. They serve dirk.torch.experts, and are no part of
 * the public API. The kernels are in lib/kernels/experts/, which explains the terms. */
#ifndef OPS_EXPERTS_EXPERTS_H
#define OPS_EXPERTS_EXPERTS_H
#include "ops/launch/operation.h"

typedef enum { EXPERTS_COMBINE, EXPERTS_SPREAD, EXPERTS_ROUTE } ExpertsTask;

/* Every array is contiguous. `slot_rows`, `weights`, `dots` and `choices` are tokens x top_k. */
typedef struct {
    size_t size;
    ExpertsTask task;
    int64_t tokens, top_k;
    DeviceAddress slot_rows;

    /* To route. It writes slot_rows, an end for each expert, and the token of each row before the last end. */
    int64_t experts;
    bool has_wide_choices;
    DeviceAddress choices, ends, row_tokens;

    /* To combine or spread. The weights may be left out, and so may the other rows with their dot products. */
    int64_t features;
    dirk_type type, weight_type;
    DeviceAddress token_data, row_data, weights, other_row_data, dots;
} ExpertsStep;

extern const Operation experts_step_operation;
#endif
