/* Run-time values and basis strides. Symbols are expression trees over variables whose values only the test knows, so
 * each result can be compared with the one for those values as constants. */
#include "base/diagnostic.h"
#include "layout/layout.h"
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

typedef struct Node {
    struct Node *older;
    IntOp op;
    Int a, b; /* both 0 in a variable */
    int64_t multiple, value;
} Node;

static Unit unit;
static Algebra algebra;
static struct {
    Node *nodes;
    int computed, assumed;
    bool is_assumption_false;
} mock;

static int64_t value_of(Int number) { return number.symbol ? ((Node *)number.symbol)->value : number.value; }

static Int add_node(Node node) {
    assert_int_equal(node.value % node.multiple, 0);
    node.older = mock.nodes;
    mock.nodes = unit_copy(&unit, &node, sizeof node);
    return (Int){node.multiple, mock.nodes};
}

static Int compute(Algebra *self, IntOp op, Int a, Int b) {
    assert_true(a.symbol || b.symbol);
    if (op == INT_DIV || op == INT_MOD || op == INT_CEIL_DIV)
        assert_true(value_of(a) >= 0 && value_of(b) > 0);
    mock.computed++;
    for (Node *node = mock.nodes; node; node = node->older)
        if (node->op == op && int_same(node->a, a) && int_same(node->b, b))
            return (Int){node->multiple, node};
    int64_t multiple = op == INT_MUL ? llabs(a.value * b.value) : 1;
    if ((op == INT_DIV || op == INT_CEIL_DIV) && !b.symbol && a.value % b.value == 0)
        multiple = a.value / b.value;
    int64_t value = int_compute(self, op, int_constant(value_of(a)), int_constant(value_of(b))).value;
    return add_node((Node){NULL, op, a, b, multiple, value});
}

static void assume_divides(Algebra *self, Int divisor, Int multiple) {
    (void)self;
    assert_true((divisor.symbol || multiple.symbol) && value_of(divisor) > 0);
    mock.assumed++;
    mock.is_assumption_false |= value_of(multiple) % value_of(divisor) != 0;
}

/* Starts afresh, within the same protected call. */
static void reset(void) {
    Unit old = unit;
    unit_free(&unit);
    unit.on_failure = old.on_failure;
    unit.stack_base = old.stack_base;
    memset(&mock, 0, sizeof mock);
    algebra = (Algebra){.unit = &unit, .compute = compute, .assume_divides = assume_divides};
}

/* A number is a constant; ?12 is a new variable that will be 12, and ?12/4 one known to be a multiple of 4. */
static const Tuple *parse_tuple(char **at) {
    if (**at == '(') {
        VECTOR(const Tuple *) modes = {0};
        while (*(*at)++ != ')')
            PUSH(&unit, modes, parse_tuple(at));
        return tuple_of(&algebra, modes.items, modes.count);
    }
    Tuple *leaf = NEW(&unit, Tuple);
    *leaf = (Tuple){.kind = **at == '_' ? TUPLE_ANY : TUPLE_LEAF, .rank = 1};
    bool is_variable = **at == '?';
    leaf->number.value = strtol(*at + (is_variable || **at == '_'), at, 10);
    if (is_variable)
        leaf->number =
            add_node((Node){.value = leaf->number.value, .multiple = **at == '/' ? strtol(*at + 1, at, 10) : 1});
    while (**at == '@') {
        memmove(leaf->basis + 1, leaf->basis, leaf->basis_depth++);
        leaf->basis[0] = (uint8_t)strtol(*at + 1, at, 10);
    }
    return leaf;
}

static const Tuple *tuple(const char *text) { return parse_tuple(&(char *){(char *)text}); }
static Layout layout(const char *text) { return layout_make(&algebra, tuple(text), tuple(strchr(text, ':') + 1)); }

static const Tiler *whole(Layout tile) {
    return unit_copy(&unit, &(Tiler){.kind = TILER_LAYOUT, .layout = tile}, sizeof(Tiler));
}

static const Tiler *by_mode(const char *text) {
    Layout tiles = layout(text);
    Tiler *modes = NEW_ARRAY(&unit, Tiler, tiles.shape->rank);
    for (uint32_t i = 0; i < tiles.shape->rank; i++)
        modes[i] = *whole(layout_mode(tiles, i));
    return unit_copy(&unit, &(Tiler){.kind = TILER_MODES, .rank = tiles.shape->rank, .modes = modes}, sizeof(Tiler));
}

static const Tuple *substitute(const Tuple *original) {
    Tuple *copy = unit_copy(&unit, original, sizeof *original);
    copy->number = int_constant(value_of(original->number));
    if (original->kind != TUPLE_MODES)
        return copy;
    const Tuple **modes = NEW_ARRAY(&unit, const Tuple *, original->rank);
    for (uint32_t i = 0; i < original->rank; i++)
        modes[i] = substitute(original->modes[i]);
    copy->modes = modes;
    return copy;
}

static Layout constant(Layout original) { return (Layout){substitute(original.shape), substitute(original.stride)}; }

#define EXPECT(result, now, later) expect(result, now, later, __LINE__)
static void expect(Layout result, const char *now, const char *later, int line) {
    _assert_string_equal(layout_text(&algebra, result), now, __FILE__, line);
    _assert_string_equal(layout_text(&algebra, constant(result)), later, __FILE__, line);
}

static Layout zipped(const char *text, const char *tiles) {
    return layout_divide(&algebra, layout(text), by_mode(tiles), GROUPING_ZIPPED);
}

static Layout composed(const char *outer, const char *inner) {
    return layout_compose(&algebra, layout(outer), whole(layout(inner)));
}

static void tiles_of_a_matrix(void) {
    EXPECT(zipped("(?300,?100):(?104/8,1)", "(128,64):(1,1)"), "((128,64),(?,?)):((?{div=8},1),(?{div=1024},64))",
           "((128,64),(3,2)):((104,1),(13312,64))");
    assert_int_equal(mock.computed, 3);
    EXPECT(zipped("(?0,?64):(?64,1)", "(128,64):(1,1)"), "((128,64),(?,?)):((?,1),(?{div=128},64))",
           "((128,64),(0,1)):((64,1),(8192,64))");
    EXPECT(layout_complement(&algebra, layout("128:1"), tuple("?129")->number), "?:128", "2:128");
    EXPECT(composed("(16,64):(?100,1)", "((4,8),(2,2)):((32,1),(16,8))"), "((4,8),(2,2)):((2,?),(1,?{div=8}))",
           "((4,8),(2,2)):((2,100),(1,800))");
    EXPECT(composed("(?64/16,?9):(1,?70)", "(4,4):(4,1)"), "(4,4):(4,1)", "(4,4):(4,1)");
    EXPECT(zipped("((8,?5)):((1,?20))", "(4):(1)"), "((4),((2,?))):((1),((4,?)))", "((4),((2,5))):((1),((4,20)))");
    assert_int_equal(mock.assumed, 0);
}

static void undecided_conditions_are_assumed(void) {
    EXPECT(composed("(?4,?9):(1,?70)", "8:1"), "(?,?):(1,?)", "(4,2):(1,70)");
    assert_true(mock.assumed && !mock.is_assumption_false);
    composed("(?3,?9):(1,?70)", "8:1");
    assert_true(mock.is_assumption_false);
    reset();
    composed("(?8,?9):(1,?70)", "(2,2):(4,4)");
    assert_true(mock.is_assumption_false);
}

static void only_provable_modes_merge(void) {
    Layout compact = layout_compact(&algebra, tuple("(?3,1,4,?5)"));
    EXPECT(compact, "(?,1,4,?):(1,0,?,?{div=4})", "(3,1,4,5):(1,0,3,12)");
    EXPECT(layout_coalesce(&algebra, compact, NULL), "?{div=4}:1", "60:1");
    EXPECT(layout_coalesce(&algebra, layout("(?3,4):(1,?3)"), NULL), "(?,4):(1,?)", "(3,4):(1,3)");
    EXPECT(layout_filter(&algebra, layout("(4,?7,?2):(1@1,0,4@1)")), "?{div=4}:1@1", "8:1@1");
}

static void expect_eval(const char *text, const char *coord, const char *value, int operations) {
    reset();
    const Tuple *result = layout_eval(&algebra, layout(text), tuple(coord));
    assert_string_equal(tuple_text(&algebra, substitute(result)), value);
    assert_int_equal(mock.computed, operations);
}

static void coordinates_take_no_needless_operations(void) {
    expect_eval("(4,8):(1,4)", "?29", "29", 0);
    expect_eval("(4,8):(8,1)", "?29", "15", 4);
    expect_eval("(4,8):(8,1)", "?28/4", "7", 1);
    expect_eval("(4,2,8):(0,0,1)", "?29", "3", 1);
    expect_eval("(4,8,2):(1,0,0)", "?29", "1", 1);
    expect_eval("(?4,?8):(?9,1)", "(0,?5)", "5", 0);
    expect_eval("(?4,?8):(?9,0)", "(1,?5)", "9", 0);
    expect_eval("(?4,?8):(1@1,1@0)", "(?3,_)", "(0,3)", 0);
    expect_eval("(2,(?4,?8)):(0,(1@0@1,64@1@1))", "(1,?9)", "(0,(1,128))", 3);
    const Tuple *coord = layout_idx2crd(&algebra, tuple("?100"), tuple("(1,(4,?3),2)"));
    assert_string_equal(tuple_text(&algebra, coord), "(0,(?,?),?)");
    assert_string_equal(tuple_text(&algebra, substitute(coord)), "(0,(0,1),8)");
}

static void identity_tensors(void) {
    Layout tiles = zipped("(?300,?100):(1@1,1@0)", "(128,64):(1,1)");
    EXPECT(tiles, "((128,64),(?,?)):((1@1,1@0),(128@1,64@0))", "((128,64),(3,2)):((1@1,1@0),(128@1,64@0))");
    EXPECT(layout_slice(&algebra, tiles, tuple("(_,(?2,_))")), "((128,64),?):((1@1,1@0),64@0)",
           "((128,64),2):((1@1,1@0),64@0)");
    /* Coordinates past an extent of 1 keep counting, or a predicate would pass them. */
    assert_string_equal(
        tuple_text(&algebra, layout_eval(&algebra, zipped("(5,1):(1@0,1@1)", "(4,4):(1,1)"), tuple("((3,2),1)"))),
        "(7,2)");
}

static void inverses(void) {
    Layout thread_values = layout("((4,2),(2,3)):((2,0),(1,0))");
    assert_string_equal(layout_text(&algebra, layout_right_inverse(&algebra, thread_values)), "(2,4):(8,1)");
    assert_string_equal(layout_text(&algebra, layout_left_inverse(&algebra, thread_values)), "(2,4):(8,1)");
    assert_string_equal(layout_text(&algebra, layout_contiguous_inverse(&algebra, layout("(4,4):(1,1)"))), "4:1");
    EXPECT(layout_right_inverse(&algebra, layout("(8,4):(?9,1)")), "4:8", "4:8");
    EXPECT(layout_right_inverse(&algebra, layout("(?3,4):(4,1)")), "(4,?):(?,1)", "(4,3):(3,1)");
}

static uint64_t seed;
static int pick(int count) { return (int)((seed = hash_mix(seed, 1)) % (uint64_t)count); }

static void add_number(Text *text, int number, bool may_vary) {
    bool varies = may_vary && !pick(3);
    text_format(text, "%s%s%d%s", text->length ? "," : "", varies ? "?" : "", number,
                varies && number % 2 == 0 && pick(2) ? "/2" : "");
}

/* A run-time extent of 1 changes a complement, so a layout that is to have one gets none. */
static Layout random_layout(bool is_tile, bool has_bases) {
    static const int extents[] = {2, 2, 3, 4, 4, 6, 8, 1, 0}, strides[] = {0, 1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 12, 16};
    Text shape = {.unit = &unit}, stride = {.unit = &unit};
    for (int rank = 1 + pick(is_tile ? 2 : 3); rank--;) {
        add_number(&shape, extents[pick((int)COUNT_OF(extents) - 2 * is_tile)], true);
        add_number(&stride, strides[pick(COUNT_OF(strides))], true);
        if (has_bases)
            text_format(&stride, "@%d", pick(2));
    }
    return layout(unit_format(&unit, "(%s):(%s)", text_string(&shape), text_string(&stride)));
}

typedef enum { COALESCE, COMPOSE, DIVIDE, PRODUCT, COMPLEMENT, LEFT_INVERSE, COSIZE, OPERATION_COUNT } Operation;

typedef struct {
    Operation operation;
    Layout first, second, result;
} Trial;

static Layout apply(Operation operation, Layout first, Layout second) {
    switch (operation) {
    case COALESCE: return layout_coalesce(&algebra, first, NULL);
    case COMPOSE: return layout_compose(&algebra, first, whole(second));
    case DIVIDE: return layout_divide(&algebra, first, whole(second), GROUPING_FLAT);
    case PRODUCT: return layout_product(&algebra, second, whole(first), GROUPING_LOGICAL);
    case COMPLEMENT: return layout_complement(&algebra, second, tuple_product(&algebra, first.shape));
    case LEFT_INVERSE: return layout_left_inverse(&algebra, second);
    default: return layout_compact(&algebra, tuple_leaf(&algebra, layout_cosize(&algebra, first)));
    }
}

static void run_trial(void *context) {
    Trial *trial = context;
    trial->result = apply(trial->operation, trial->first, trial->second);
}

/* Tuples of two entries are weighed into one number, since a result may have lost an entry that is always 0. */
static int64_t weigh(Layout of, int64_t index) {
    const Tuple *value = layout_eval(&algebra, of, tuple_leaf(&algebra, int_constant(index)));
    if (value->kind == TUPLE_LEAF)
        return value->number.value;
    return value->modes[0]->number.value + (value->rank > 1 ? value->modes[1]->number.value << 24 : 0);
}

static bool agree(Layout a, Layout b) {
    int64_t size = tuple_product(&algebra, a.shape).value;
    for (int64_t i = 0; i < size && tuple_product(&algebra, b.shape).value == size; i++)
        if (weigh(a, i) != weigh(b, i))
            return false;
    return tuple_product(&algebra, b.shape).value == size;
}

/* Whether the result could be checked: it exists, and all that was assumed holds. */
static bool check_random(Operation operation) {
    Trial trial = {.operation = operation};
    trial.first = random_layout(false, operation <= DIVIDE && !pick(3));
    trial.second = random_layout(true, false);
    Trial known = {operation, constant(trial.first), constant(trial.second), {NULL, NULL}};
    bool is_empty = tuple_product(&algebra, known.first.shape).value == 0;
    if (unit_protect(&unit, run_trial, &trial) != DIRK_OK || mock.is_assumption_false ||
        (is_empty && operation == COMPOSE))
        return false;
    bool exists = unit_protect(&unit, run_trial, &known) == DIRK_OK;
    if (exists ? !agree(constant(trial.result), known.result) : !is_empty)
        fail_msg("operation %d on %s = %s and %s = %s gives %s, not %s", operation, layout_text(&algebra, trial.first),
                 layout_text(&algebra, known.first), layout_text(&algebra, trial.second),
                 layout_text(&algebra, known.second), layout_text(&algebra, constant(trial.result)),
                 exists ? layout_text(&algebra, known.result) : "an error");
    return exists;
}

static void random_layouts_agree_with_constants(void) {
    enum { TRIALS = 10000 };
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
        int checked = 0;
        for (int i = 0; i < TRIALS; i++) {
            reset();
            checked += check_random(operation);
        }
        assert_in_range(checked, TRIALS / 5, TRIALS);
        diagnostics_clear(&unit);
    }
}

static void nest_for_ever(void *context) {
    for (const Tuple *nested = context;;)
        nested = tuple_of(&algebra, unit_copy(&unit, &nested, sizeof nested), 1);
}

static void nesting_is_limited(void) {
    assert_int_equal(unit_protect(&unit, nest_for_ever, (void *)tuple("1")), DIRK_COMPILE_ERROR);
    assert_string_equal(unit.diagnostics->message, "a tuple nests more than 64 deep");
    diagnostics_clear(&unit);
}

typedef struct {
    void (*body)(void);
} Case;

static void run_body(void *context) { ((Case *)context)->body(); }

static void run_case(void **state) {
    reset();
    if (unit_protect(&unit, run_body, *state) != DIRK_OK)
        fail_msg("%s", unit.diagnostics->message);
    unit_free(&unit);
}

#define CASE(body)                                                              \
    {                                                                           \
        .name = #body, .test_func = run_case, .initial_state = &(Case) { body } \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(tiles_of_a_matrix),
        CASE(undecided_conditions_are_assumed),
        CASE(only_provable_modes_merge),
        CASE(coordinates_take_no_needless_operations),
        CASE(identity_tensors),
        CASE(inverses),
        CASE(random_layouts_agree_with_constants),
        CASE(nesting_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
