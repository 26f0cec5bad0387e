/* tuple.c: nested tuples, and how they and layouts print. */
#include "layout/modes.h"

const Tuple *tuple_leaf(Algebra *algebra, Int number) {
    Tuple *leaf = NEW(algebra->unit, Tuple);
    *leaf = (Tuple){.kind = TUPLE_LEAF, .rank = 1, .number = number};
    return leaf;
}

const Tuple *tuple_of(Algebra *algebra, const Tuple *const *modes, uint32_t rank) {
    uint64_t entries = rank;
    int depth = 1;
    for (uint32_t i = 0; i < rank; i++) {
        entries += modes[i]->entries;
        depth = MAX(depth, modes[i]->depth + 1);
    }
    if (depth > TUPLE_MAX_DEPTH)
        unit_fail(algebra->unit, "limit", "a tuple nests more than %d deep", TUPLE_MAX_DEPTH);
    if (entries > TUPLE_MAX_ENTRIES)
        unit_fail(algebra->unit, "limit", "a tuple has more than %d entries", TUPLE_MAX_ENTRIES);
    unit_check_stack(algebra->unit);
    Tuple *tuple = NEW(algebra->unit, Tuple);
    *tuple = (Tuple){
        .kind = TUPLE_MODES, .rank = rank, .modes = modes, .depth = (uint16_t)depth, .entries = (uint32_t)entries};
    return tuple;
}

bool tuple_equal(const Tuple *a, const Tuple *b) {
    if (a->kind != b->kind)
        return false;
    if (a->kind == TUPLE_LEAF)
        return int_same(a->number, b->number) && stride_same_basis(a, b);
    if (a->kind == TUPLE_ANY)
        return true;
    if (a->rank != b->rank)
        return false;
    for (uint32_t i = 0; i < a->rank; i++)
        if (!tuple_equal(a->modes[i], b->modes[i]))
            return false;
    return true;
}

Int tuple_product(Algebra *algebra, const Tuple *tuple) {
    if (tuple->kind == TUPLE_ANY)
        unit_fail(algebra->unit, "layout", "_ has no size");
    if (tuple->kind == TUPLE_LEAF)
        return tuple->number;
    Int product = int_constant(1);
    for (uint32_t i = 0; i < tuple->rank; i++)
        product = int_mul(algebra, product, tuple_product(algebra, tuple->modes[i]));
    return product;
}

static void print_leaf(Text *out, const Tuple *leaf) {
    if (!leaf->number.symbol) {
        text_add_integer(out, leaf->number.value);
    } else if (leaf->number.value > 1) {
        text_add(out, "?{div=");
        text_add_integer(out, leaf->number.value);
        text_add(out, "}");
    } else {
        text_add(out, "?");
    }
    for (int level = leaf->basis_depth; level-- > 0;)
        text_format(out, "@%d", leaf->basis[level]);
}

void tuple_print(Text *out, const Tuple *tuple) {
    if (tuple->kind == TUPLE_LEAF) {
        print_leaf(out, tuple);
    } else if (tuple->kind == TUPLE_ANY) {
        text_add(out, "_");
    } else {
        text_add(out, "(");
        for (uint32_t i = 0; i < tuple->rank; i++) {
            text_add(out, i ? "," : "");
            tuple_print(out, tuple->modes[i]);
        }
        text_add(out, ")");
    }
}

void layout_print(Text *out, Layout layout) {
    tuple_print(out, layout.shape);
    text_add(out, ":");
    tuple_print(out, layout.stride);
}

const char *tuple_text(Algebra *algebra, const Tuple *tuple) {
    Text text = {.unit = algebra->unit};
    tuple_print(&text, tuple);
    return text_string(&text);
}

const char *layout_text(Algebra *algebra, Layout layout) {
    Text text = {.unit = algebra->unit};
    layout_print(&text, layout);
    return text_string(&text);
}
