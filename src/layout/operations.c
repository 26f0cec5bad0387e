/* operations.c: the table of operations in layout expressions, and the checks on their operands. */
#include "layout/operations.h"
#include "layout/modes.h"
#include <string.h>

typedef struct {
    Algebra *algebra;
    const LayoutOperation *operation;
    const Operand *first, *second; /* second is NULL if it was left out */
} Call;

struct LayoutOperation {
    const char *name, *parameters;
    uint32_t least, most; /* operands */
    Operand (*apply)(const Call *call);
    Grouping grouping;
};

static void print_tiler(Text *out, const Tiler *tiler) {
    if (tiler->kind == TILER_LAYOUT) {
        layout_print(out, tiler->layout);
    } else if (tiler->kind == TILER_ANY) {
        text_add(out, "_");
    } else {
        text_add(out, "<");
        for (uint32_t i = 0; i < tiler->rank; i++) {
            text_add(out, i ? "," : "");
            print_tiler(out, &tiler->modes[i]);
        }
        text_add(out, ">");
    }
}

const char *operand_text(Algebra *algebra, const Operand *operand) {
    Text text = {.unit = algebra->unit};
    Swizzle swizzle = operand->swizzle;
    switch (operand->kind) {
    case OPERAND_TUPLE: tuple_print(&text, operand->tuple); break;
    case OPERAND_LAYOUT: layout_print(&text, operand->layout); break;
    case OPERAND_TILER: print_tiler(&text, operand->tiler); break;
    case OPERAND_SWIZZLE: text_format(&text, "Sw<%d,%d,%d>", swizzle.bits, swizzle.base, swizzle.shift); break;
    case OPERAND_SWIZZLED_LAYOUT:
        text_format(&text, "composition(Sw<%d,%d,%d>,%s)", swizzle.bits, swizzle.base, swizzle.shift,
                    layout_text(algebra, operand->layout));
        break;
    }
    return text_string(&text);
}

static void expect(Algebra *algebra, const Operand *operand, bool holds, const char *wanted) {
    if (!holds)
        unit_fail_at(algebra->unit, operand->loc, "type", "expected %s, not %s", wanted,
                     operand_text(algebra, operand));
}

const Tuple *operand_tuple(Algebra *algebra, const Operand *operand) {
    expect(algebra, operand, operand->kind == OPERAND_TUPLE, "an integer or a tuple");
    return operand->tuple;
}

int64_t operand_integer(Algebra *algebra, const Operand *operand) {
    expect(algebra, operand,
           operand->kind == OPERAND_TUPLE && operand->tuple->kind == TUPLE_LEAF && !operand->tuple->basis_depth,
           "an integer");
    return operand->tuple->number.value;
}

static Layout operand_layout(Algebra *algebra, const Operand *operand) {
    expect(algebra, operand, operand->kind == OPERAND_LAYOUT, "a layout, shape:stride");
    return operand->layout;
}

static Tiler tiler_of_shape(Algebra *algebra, const Tuple *shape) {
    if (shape->kind == TUPLE_ANY)
        return (Tiler){.kind = TILER_ANY};
    if (shape->kind == TUPLE_LEAF)
        return (Tiler){.kind = TILER_LAYOUT,
                       .layout = layout_make(algebra, shape, tuple_leaf(algebra, int_constant(1)))};
    Tiler *modes = NEW_ARRAY(algebra->unit, Tiler, shape->rank);
    for (uint32_t i = 0; i < shape->rank; i++)
        modes[i] = tiler_of_shape(algebra, shape->modes[i]);
    return (Tiler){.kind = TILER_MODES, .rank = shape->rank, .modes = modes};
}

Tiler operand_tiler(Algebra *algebra, const Operand *operand) {
    if (operand->kind == OPERAND_TUPLE)
        return tiler_of_shape(algebra, operand->tuple);
    if (operand->kind == OPERAND_TILER)
        return *operand->tiler;
    expect(algebra, operand, operand->kind == OPERAND_LAYOUT, "a layout or a tiler");
    return (Tiler){.kind = TILER_LAYOUT, .layout = operand->layout};
}

static Operand of_layout(Layout layout) { return (Operand){.kind = OPERAND_LAYOUT, .layout = layout}; }
static Operand of_tuple(const Tuple *tuple) { return (Operand){.kind = OPERAND_TUPLE, .tuple = tuple}; }
static Operand of_integer(const Call *call, Int number) { return of_tuple(tuple_leaf(call->algebra, number)); }
static Layout first_layout(const Call *call) { return operand_layout(call->algebra, call->first); }

static Operand size(const Call *call) {
    const Tuple *shape = call->first->kind == OPERAND_TUPLE ? call->first->tuple : first_layout(call).shape;
    return of_integer(call, tuple_product(call->algebra, layout_make(call->algebra, shape, shape).shape));
}

static Operand cosize(const Call *call) { return of_integer(call, layout_cosize(call->algebra, first_layout(call))); }

static Operand eval(const Call *call) {
    Algebra *algebra = call->algebra;
    OperandKind kind = call->first->kind;
    Operand value = *call->second;
    if (kind != OPERAND_SWIZZLE) {
        Layout layout = kind == OPERAND_SWIZZLED_LAYOUT ? call->first->layout : first_layout(call);
        value.tuple = layout_eval(algebra, layout, operand_tuple(algebra, call->second));
    }
    if (kind == OPERAND_LAYOUT)
        return value;
    return of_integer(call, int_constant(swizzle_apply(call->first->swizzle, operand_integer(algebra, &value))));
}

static Operand idx2crd(const Call *call) {
    const Tuple *index = operand_tuple(call->algebra, call->first);
    return of_tuple(layout_idx2crd(call->algebra, index, operand_tuple(call->algebra, call->second)));
}

static Operand slice(const Call *call) {
    Layout layout = first_layout(call);
    return of_layout(layout_slice(call->algebra, layout, operand_tuple(call->algebra, call->second)));
}

static Operand coalesce(const Call *call) {
    Layout layout = first_layout(call);
    return of_layout(
        layout_coalesce(call->algebra, layout, call->second ? operand_tuple(call->algebra, call->second) : NULL));
}

static Operand filter(const Call *call) { return of_layout(layout_filter(call->algebra, first_layout(call))); }

static Operand composition(const Call *call) {
    if (call->first->kind == OPERAND_SWIZZLE)
        return (Operand){.kind = OPERAND_SWIZZLED_LAYOUT,
                         .swizzle = call->first->swizzle,
                         .layout = operand_layout(call->algebra, call->second)};
    Layout layout = first_layout(call);
    Tiler tiler = operand_tiler(call->algebra, call->second);
    return of_layout(layout_compose(call->algebra, layout, &tiler));
}

static Operand complement(const Call *call) {
    Layout layout = first_layout(call);
    int64_t cotarget = call->second ? operand_integer(call->algebra, call->second) : 1;
    return of_layout(layout_complement(call->algebra, layout, int_constant(cotarget)));
}

static Operand right_inverse(const Call *call) {
    return of_layout(layout_right_inverse(call->algebra, first_layout(call)));
}

/* Kernels may invert a layout with stride-0 modes, but here the result must give back every index. */
static Operand left_inverse(const Call *call) {
    Algebra *algebra = call->algebra;
    Layout layout = first_layout(call);
    Modes modes = modes_of(algebra, layout);
    for (uint32_t i = 0; i < modes.count; i++)
        if (modes.items[i].extent.value > 1 && !mode_moves(modes.items[i]) && !modes_are_empty(modes))
            unit_fail(algebra->unit, "layout",
                      "%s has no left inverse: all the coordinates of mode %s give 0; filter it first",
                      layout_text(algebra, layout), mode_text(algebra, modes.items[i]));
    return of_layout(layout_left_inverse(algebra, layout));
}

static Operand divide(const Call *call) {
    Layout layout = first_layout(call);
    Tiler tiler = operand_tiler(call->algebra, call->second);
    return of_layout(layout_divide(call->algebra, layout, &tiler, call->operation->grouping));
}

static Operand product(const Call *call) {
    Layout layout = first_layout(call);
    Tiler tiler = operand_tiler(call->algebra, call->second);
    return of_layout(layout_product(call->algebra, layout, &tiler, call->operation->grouping));
}

static Operand blocked_product(const Call *call) {
    Layout block = first_layout(call);
    return of_layout(layout_blocked_product(call->algebra, block, operand_layout(call->algebra, call->second)));
}

static Operand raked_product(const Call *call) {
    Layout block = first_layout(call);
    return of_layout(layout_raked_product(call->algebra, block, operand_layout(call->algebra, call->second)));
}

static const LayoutOperation operations[] = {
    {"size", "layout", 1, 1, .apply = size},
    {"cosize", "layout", 1, 1, .apply = cosize},
    {"eval", "layout, coordinate", 2, 2, .apply = eval},
    {"idx2crd", "index, shape", 2, 2, .apply = idx2crd},
    {"slice", "layout, coordinate", 2, 2, .apply = slice},
    {"coalesce", "layout[, profile]", 1, 2, .apply = coalesce},
    {"filter", "layout", 1, 1, .apply = filter},
    {"composition", "layout, tiler", 2, 2, .apply = composition},
    {"complement", "layout[, size]", 1, 2, .apply = complement},
    {"right_inverse", "layout", 1, 1, .apply = right_inverse},
    {"left_inverse", "layout", 1, 1, .apply = left_inverse},
    {"logical_divide", "layout, tiler", 2, 2, divide, GROUPING_LOGICAL},
    {"zipped_divide", "layout, tiler", 2, 2, divide, GROUPING_ZIPPED},
    {"tiled_divide", "layout, tiler", 2, 2, divide, GROUPING_TILED},
    {"flat_divide", "layout, tiler", 2, 2, divide, GROUPING_FLAT},
    {"logical_product", "layout, tiler", 2, 2, product, GROUPING_LOGICAL},
    {"zipped_product", "layout, tiler", 2, 2, product, GROUPING_ZIPPED},
    {"tiled_product", "layout, tiler", 2, 2, product, GROUPING_TILED},
    {"flat_product", "layout, tiler", 2, 2, product, GROUPING_FLAT},
    {"blocked_product", "layout, layout", 2, 2, .apply = blocked_product},
    {"raked_product", "layout, layout", 2, 2, .apply = raked_product},
};

const LayoutOperation *layout_operation_named(Unit *unit, const char *name) {
    Nearest nearest = {.word = name};
    Text names = {.unit = unit};
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (!strcmp(operations[i].name, name))
            return &operations[i];
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        nearest_consider(&nearest, operations[i].name);
        text_format(&names, "%s%s", i ? ", " : "", operations[i].name);
    }
    if (nearest.best)
        unit_fail(unit, "name", "there is no operation '%s'; did you mean '%s'?", name, nearest.best);
    unit_fail(unit, "name", "there is no operation '%.80s'; there are %s", name, text_string(&names));
}

Operand layout_operation_apply(Algebra *algebra, const LayoutOperation *operation, const Operand *operands,
                               uint32_t count) {
    if (count < operation->least || count > operation->most)
        unit_fail(algebra->unit, "type", "%s(%s) was given %u argument%s", operation->name, operation->parameters,
                  count, count == 1 ? "" : "s");
    return operation->apply(&(Call){algebra, operation, operands, count > 1 ? &operands[1] : NULL});
}
