/* What the library says of indexes and of the sizes of a function's tensors. */
#include "lang/eval/indexes.h"
#include "lang/core/core.h"

/* No bound on a grid is tighter than this, so that a small grid does not turn a block's position into a constant. */
enum { LOOSEST_GRID_BOUND = 65535 };

/* index(value): marks an integer as an index. */
static Value as_index(Evaluator *ev, const Args *args) {
    Value value = args->items[0];
    (void)ev;
    return value.kind == V_SCALAR ? index_value(value.scalar, MAX(index_kind(value), INDEX_PLAIN)) : value;
}

/* in_grid(value, is_count): the position of a block or cluster along x, or the number of them, with what the launch
 * says of it. */
static Value in_grid(Evaluator *ev, const Args *args) {
    expect_kernel(ev, "a block's index");
    Value extent = ev->sizes.grid_x;
    Wide most = MAX(scalar_of(ev, extent, natural_type(extent))->facts.high, LOOSEST_GRID_BOUND);
    if (type_is_float(natural_type(extent)))
        most = INT32_MAX;
    Wide high = expect_truth(ev, args->items[1]) ? most : most - 1;
    Instr *bounded = ir_assume(&ev->ir, scalar_of(ev, args->items[0], T_S32), 0, high, 1);
    return index_value(bounded, index_kind(extent) && most > INT32_MAX ? INDEX_EXACT : INDEX_PLAIN);
}

static Value grid_is_line(Evaluator *ev, const Args *args) {
    (void)args;
    expect_kernel(ev, "a block's index");
    return bool_value(ev->sizes.grid_is_line);
}

/* sized_tensor(name, whether the example is large, whether the argument is) */
static Value sized_tensor(Evaluator *ev, const Args *args) {
    const char *name = expect_string(ev, args->items[0], "a name")->text;
    ev->sizes.are_large |= expect_truth(ev, args->items[1]);
    if (is_run_time(args->items[2]))
        PUSH(ev->unit, ev->sizes.tensors, (SizedTensor){name, scalar_of(ev, args->items[2], T_BOOL)});
    return NONE;
}

const Builtin index_builtins[] = {
    {"index", as_index, 1, 1, NULL},
    {"grid_is_line", grid_is_line, 0, 0, NULL},
    {"in_grid", in_grid, 2, 2, NULL},
    {"sized_tensor", sized_tensor, 3, 3, NULL},
    {0},
};
