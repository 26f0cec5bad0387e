/* operations.h: the values of layout expressions, and the operations that they name. Private to src/layout. */
#ifndef LAYOUT_OPERATIONS_H
#define LAYOUT_OPERATIONS_H
#include "layout/layout.h"

typedef enum { OPERAND_TUPLE, OPERAND_LAYOUT, OPERAND_TILER, OPERAND_SWIZZLE, OPERAND_SWIZZLED_LAYOUT } OperandKind;

typedef struct {
    OperandKind kind;
    Loc loc;
    const Tuple *tuple;
    Layout layout;
    const Tiler *tiler;
    Swizzle swizzle;
} Operand;

typedef struct LayoutOperation LayoutOperation;

/* Fails, suggesting the nearest name, if there is no such operation. */
const LayoutOperation *layout_operation_named(Unit *unit, const char *name);
Operand layout_operation_apply(Algebra *algebra, const LayoutOperation *operation, const Operand *operands,
                               uint32_t count);

/* Each of these three fails at the operand if it is of another kind. */
const Tuple *operand_tuple(Algebra *algebra, const Operand *operand);
int64_t operand_integer(Algebra *algebra, const Operand *operand);
Tiler operand_tiler(Algebra *algebra, const Operand *operand);

const char *operand_text(Algebra *algebra, const Operand *operand);
#endif
