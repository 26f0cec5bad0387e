/* gemm_list.h: a GEMM whose pointer arrays, lds and sizes the host knows. It puts them in the workspace itself. */
#ifndef NATIVE_OPERATIONS_GEMM_LIST_H
#define NATIVE_OPERATIONS_GEMM_LIST_H
#include "ops/launch/operation.h"

/* The operands that can be lists. Those before the scales are matrices. */
enum { LIST_A, LIST_B, LIST_C, LIST_D, LIST_A_SCALES, LIST_B_SCALES, LISTS, LISTED_MATRICES = LIST_A_SCALES };

/* The table has a row for each list's addresses, then one for each matrix's lds, and then the sizes. */
enum { LDS_ROW = LISTS, SIZES_ROW = LDS_ROW + LISTED_MATRICES, TABLE_ROWS = SIZES_ROW + 2 };

typedef struct {
    size_t size;
    dirk_gemm_args gemm; /* but for what the table holds */
    int64_t *table;      /* on the host, with a column for each of the batch */
    bool is_listed[LISTS];
    bool is_uniform; /* the products have the same sizes and lds, so the addresses are enough */
} GemmList;

/* It cannot see the matrices, so the caller checks that they lie apart. */
extern const Operation gemm_list_operation;
#endif
