/* sequences.c: the constructors and methods of tuples, lists, ranges and slices. */
#include "lang/python/python.h"

static Value construct_tuple(Evaluator *ev, const Args *args) {
    if (args->count && args->items[0].kind == V_TUPLE)
        return args->items[0];
    Value source = argument(args, 0);
    Span items = source.kind == V_LIST ? items_of(ev, source) : args->count ? iterate(ev, source) : (Span){0};
    return tuple_value(ev, items.items, checked_count(ev, items.count));
}

static Value construct_list(Evaluator *ev, const Args *args) {
    Span items = args->count ? iterate(ev, args->items[0]) : (Span){0};
    return list_value(ev, items.items, items.count);
}

static Value range_bound(Evaluator *ev, Value bound) {
    if (bound.kind == V_INT || (bound.kind == V_SCALAR && !type_is_float(bound.scalar->type)))
        return bound;
    return int_value(expect_int(ev, bound, "an argument of range()"));
}

static Value construct_range(Evaluator *ev, const Args *args) {
    Value bounds[] = {int_value(0), NONE, int_value(1), NONE};
    for (uint32_t i = 0; i < args->count; i++)
        bounds[i + (args->count == 1)] = range_bound(ev, args->items[i]);
    if (!is_run_time(bounds[2]) && !integer_of(ev, bounds[2], "a range's step"))
        raise_error(ev, "ValueError", "range() arg 3 must not be zero");
    /* As in the CuTe DSL, it takes the keywords of cutlass.range. */
    Value full = keyword(args, "unroll_full"), unroll = keyword(args, "unroll");
    if (full.kind != V_UNBOUND && expect_truth(ev, full))
        bounds[3] = int_value(UNROLL_FULLY);
    else if (unroll.kind != V_UNBOUND)
        bounds[3] = int_value(expect_int(ev, unroll, "unroll") == 1 ? UNROLL_NEVER : UNROLL_DEFAULT);
    return sequence_value(ev, V_RANGE, bounds, 4);
}

static Value construct_slice(Evaluator *ev, const Args *args) {
    Value bounds[] = {NONE, NONE, NONE};
    for (uint32_t i = 0; i < args->count; i++)
        bounds[i + (args->count == 1)] = args->items[i];
    return sequence_value(ev, V_SLICE, bounds, 3);
}

const Builtin sequence_constructors[] = {
    {"tuple", construct_tuple, 0, 1, NULL},
    {"list", construct_list, 0, 1, NULL},
    {"range", construct_range, 1, 3, "unroll unroll_full"},
    {"slice", construct_slice, 1, 3, NULL},
    {0},
};

static Value bound_of(Evaluator *ev, const Args *args, int index) {
    return readable(ev, self_of(ev, args, args->items[0].kind == V_RANGE ? V_RANGE : V_SLICE).sequence->items[index]);
}

static Value bounds_start(Evaluator *ev, const Args *args) { return bound_of(ev, args, 0); }
static Value bounds_stop(Evaluator *ev, const Args *args) { return bound_of(ev, args, 1); }
static Value bounds_step(Evaluator *ev, const Args *args) { return bound_of(ev, args, 2); }

const Builtin bounds_properties[] = {
    {"start", bounds_start, 1, 1, NULL},
    {"stop", bounds_stop, 1, 1, NULL},
    {"step", bounds_step, 1, 1, NULL},
    {0},
};

static Value sequence_count(Evaluator *ev, const Args *args) {
    Span items = iterate(ev, args->items[0]);
    int64_t count = 0;
    for (uint32_t i = 0; i < items.count; i++)
        count += expect_truth(ev, values_equal(ev, items.items[i], args->items[1]));
    return int_value(count);
}

static Value sequence_index(Evaluator *ev, const Args *args) {
    Span items = iterate(ev, args->items[0]);
    Value bounds[] = {args->count > 2 ? args->items[2] : NONE, args->count > 3 ? args->items[3] : NONE, NONE};
    Progression searched = slice_progression(ev, sequence_value(ev, V_SLICE, bounds, 3), items.count);
    for (int64_t i = searched.start; i < searched.start + (int64_t)searched.count; i++)
        if (expect_truth(ev, values_equal(ev, items.items[i], args->items[1])))
            return int_value(i);
    raise_error(ev, "ValueError", "%s is not in %s", repr_text(ev, args->items[1]), type_name(ev, args->items[0]));
}

const Builtin tuple_methods[] = {
    {"count", sequence_count, 2, 2, NULL},
    {"index", sequence_index, 2, 4, NULL},
    {0},
};

static Value list_add(Evaluator *ev, const Args *args) {
    list_append(ev, self_of(ev, args, V_LIST).container, args->items[1]);
    return NONE;
}

static Value list_extend(Evaluator *ev, const Args *args) {
    python_in_place(ev, OP_ADD, self_of(ev, args, V_LIST), args->items[1]);
    return NONE;
}

static Value list_insert(Evaluator *ev, const Args *args) {
    Value list = self_of(ev, args, V_LIST);
    int64_t index = expect_int(ev, args->items[1], "an index"), count = items_of(ev, list).count;
    index = index < 0 ? MAX(index + count, 0) : MIN(index, count);
    list_splice(ev, list.container, (uint32_t)index, 0, (Span){args->items + 2, 1});
    return NONE;
}

static Value list_pop(Evaluator *ev, const Args *args) {
    Value list = self_of(ev, args, V_LIST);
    Value index = int_value(args->count > 1 ? expect_int(ev, args->items[1], "an index") : -1);
    if (!items_of(ev, list).count)
        raise_error(ev, "IndexError", "pop from empty list");
    Value item = get_item(ev, list, index);
    delete_item(ev, list, index);
    return item;
}

static Value list_remove(Evaluator *ev, const Args *args) {
    Value list = self_of(ev, args, V_LIST);
    delete_item(ev, list, sequence_index(ev, args));
    return NONE;
}

static Value list_clear(Evaluator *ev, const Args *args) {
    container_resize(ev, self_of(ev, args, V_LIST).container, 0);
    return NONE;
}

static Value list_copy(Evaluator *ev, const Args *args) {
    Span items = items_of(ev, self_of(ev, args, V_LIST));
    return list_value(ev, items.items, checked_count(ev, items.count));
}

static Value list_reverse(Evaluator *ev, const Args *args) {
    uint32_t count = checked_count(ev, items_of(ev, self_of(ev, args, V_LIST)).count);
    Value *items = container_resize(ev, self_of(ev, args, V_LIST).container, count);
    for (uint32_t i = 0; i < count / 2; i++) {
        Value front = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = front;
    }
    return NONE;
}

static Value list_sort(Evaluator *ev, const Args *args) {
    sort_values(ev, self_of(ev, args, V_LIST).container, args);
    return NONE;
}

const Builtin list_methods[] = {
    {"append", list_add, 2, 2, NULL},         {"extend", list_extend, 2, 2, NULL},
    {"insert", list_insert, 3, 3, NULL},      {"pop", list_pop, 1, 2, NULL},
    {"remove", list_remove, 2, 2, NULL},      {"clear", list_clear, 1, 1, NULL},
    {"copy", list_copy, 1, 1, NULL},          {"reverse", list_reverse, 1, 1, NULL},
    {"sort", list_sort, 1, 1, "key reverse"}, {0},
};
