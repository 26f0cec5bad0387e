/* Merges the evaluator's state where run-time paths meet. Values that differ are taken apart down to their numbers,
 * and each number that differs becomes a variable. What cannot be merged fails only if it is read. */
#include "lang/control.h"
#include "lang/layouts.h"
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_MERGE = 40 };

typedef struct {
    Container *container;
    Store **stores; /* one for each edge */
} Row;

typedef struct {
    Evaluator *ev;
    const Edge *edges;
    uint32_t count;
    VECTOR(Row) rows;
    int depth;
    Instr *condition;
    Instr *loop, **head; /* edge 0 is then the loop's head, and edge 1 its back edge */
    bool head_changed;
} Merge;

Edge take_edge(Evaluator *ev, uint32_t trail_length, Instr *position, Value result) {
    Change *changes = NEW_ARRAY(ev->unit, Change, ev->trail.count - trail_length);
    uint32_t count = 0, visit = ++ev->visit;
    count_steps(ev, (ev->trail.count - trail_length) / 4);
    for (uint32_t i = trail_length; i < ev->trail.count; i++) {
        Container *container = ev->trail.items[i].container;
        if (container->visit != visit)
            changes[count++] = (Change){container, container->store};
        container->visit = visit;
    }
    ev->epoch++;
    return (Edge){changes, count, position, result};
}

static void tabulate(Merge *merge) {
    Evaluator *ev = merge->ev;
    uint32_t visit = ++ev->visit;
    for (uint32_t edge = 0; edge < merge->count; edge++)
        for (uint32_t i = 0; i < merge->edges[edge].count; i++) {
            Change change = merge->edges[edge].changes[i];
            if (change.container->visit != visit) {
                change.container->visit = visit;
                change.container->row = merge->rows.count;
                Row row = {change.container, NEW_ARRAY(ev->unit, Store *, merge->count)};
                for (uint32_t j = 0; j < merge->count; j++)
                    row.stores[j] = change.container->store;
                PUSH(ev->unit, merge->rows, row);
            }
            merge->rows.items[change.container->row].stores[edge] = change.store;
        }
}

static Store *store_on(const Merge *merge, const Container *container, uint32_t edge) {
    bool changed = container->visit == merge->ev->visit && container->row < merge->rows.count;
    return changed ? merge->rows.items[container->row].stores[edge] : container->store;
}

static const Deferred *conflict_at(Merge *merge, Loc loc, const char *message) {
    Deferred *deferred = NEW(merge->ev->unit, Deferred);
    *deferred = (Deferred){"type", message, loc, false};
    merge->head_changed = true;
    return deferred;
}

static const char *describe(Evaluator *ev, Value value) {
    if (value.kind == V_TUPLE)
        return unit_format(ev->unit, "a tuple of %u", value.sequence->count);
    return value.kind == V_UNBOUND ? "unassigned" : type_name(ev, value);
}

static Value conflict(Merge *merge, Value a, Value b) {
    Evaluator *ev = merge->ev;
    const char *first = describe(ev, a), *second = describe(ev, b);
    const char *message =
        !strcmp(first, second)
            ? unit_format(ev->unit,
                          "which %s this is depends on a run-time condition, but must be known at compile time", first)
        : merge->loop
            ? unit_format(
                  ev->unit,
                  "this is %s before the run-time loop and %s in it; a value carried round a loop keeps its type",
                  first, second)
            : unit_format(ev->unit, "this is %s on one run-time path and %s on another; give it one type on all", first,
                          second);
    return VALUE(V_DEFERRED, deferred, conflict_at(merge, MAX(a.written, b.written), message));
}

/* Of the facts, only those that do not grow with each turn can be carried. */
static Instr *carry_leaf(Merge *merge, Instr *head, Instr *back) {
    Builder *ir = &merge->ev->ir;
    Facts seen = facts_union(head->facts, back->facts), facts = facts_of_type(head->type);
    facts.multiple = seen.multiple;
    facts.origin = seen.origin;
    if (head->op == IR_GET && head->operands[0]->construct == merge->loop) {
        Instr *variable = head->operands[0];
        merge->head_changed |= facts.multiple != head->facts.multiple || facts.origin != head->facts.origin;
        variable->facts = head->facts = facts;
        ir_set(ir, variable, back);
        return head;
    }
    Instr *variable = ir_variable(ir, head->type, facts);
    variable->construct = merge->loop;
    ir_set(&(Builder){ir->unit, ir->function, merge->loop}, variable, head);
    merge->head_changed = true;
    return *merge->head = ir_get(&(Builder){ir->unit, ir->function, (*merge->head)->next}, variable);
}

static Instr *merge_leaves(Merge *merge, Instr **leaves) {
    Builder *ir = &merge->ev->ir;
    if (merge->loop)
        return carry_leaf(merge, leaves[0], leaves[1]);
    if (merge->condition)
        return ir_select(ir, merge->condition, leaves[0], leaves[1]);
    Facts facts = leaves[0]->facts;
    for (uint32_t i = 1; i < merge->count; i++)
        facts = facts_union(facts, leaves[i]->facts);
    Instr *variable = ir_variable(ir, leaves[0]->type, facts);
    for (uint32_t i = 0; i < merge->count; i++)
        ir_set(&(Builder){ir->unit, ir->function, merge->edges[i].position}, variable, leaves[i]);
    return ir_get(ir, variable);
}

static bool can_hold(Type type, Value number) {
    if (number.kind == V_SCALAR)
        return number.scalar->type == type;
    return type_is_float(type) ||
           (number.kind != V_FLOAT && wide_of(number) >= type_lowest(type) && wide_of(number) <= type_highest(type));
}

/* A typed value decides the type; a Python number adapts. */
static Value merge_numbers(Merge *merge, const Value *values) {
    Value decider = values[0];
    for (uint32_t i = 1; i < merge->count && decider.kind != V_SCALAR; i++)
        if (values[i].kind == V_SCALAR || values[i].kind > decider.kind || !can_hold(natural_type(decider), values[i]))
            decider = values[i];
    Type type = natural_type(decider);
    Instr **leaves = NEW_ARRAY(merge->ev->unit, Instr *, merge->count);
    for (uint32_t i = 0; i < merge->count; i++) {
        if (!can_hold(type, values[i]))
            return i ? conflict(merge, decider, values[i]) : conflict(merge, values[i], decider);
        leaves[i] = scalar_of(merge->ev, values[i], type);
    }
    return scalar_value(merge_leaves(merge, leaves));
}

static Value merge_values(Merge *merge, const Value *values);

static Value merge_sequences(Merge *merge, const Value *values) {
    uint32_t length = values[0].sequence->count;
    Value *parts = NEW_ARRAY(merge->ev->unit, Value, merge->count + length), *merged = parts + merge->count;
    for (uint32_t item = 0; item < length; item++) {
        for (uint32_t i = 0; i < merge->count; i++) {
            parts[i] = values[i].sequence->items[item];
            parts[i].written = values[i].written;
        }
        merged[item] = merge_values(merge, parts);
        if (merged[item].kind == V_DEFERRED)
            return merged[item];
    }
    return sequence_value(merge->ev, values[0].kind, merged, length);
}

static Value merge_layouts(Merge *merge, const Value *values) {
    Value *parts = NEW_ARRAY(merge->ev->unit, Value, merge->count);
    for (uint32_t i = 0; i < merge->count; i++) {
        parts[i] = layout_parts(merge->ev, values[i]);
        parts[i].written = values[i].written;
    }
    Value merged = merge_values(merge, parts);
    if (merged.kind == V_DEFERRED)
        return merged;
    for (uint32_t i = 1; values[0].kind == V_BASIS && i < merge->count; i++)
        if (!keys_equal(merge->ev, parts[0].sequence->items[1], parts[i].sequence->items[1]))
            return conflict(merge, values[0], values[i]);
    return layout_from_parts(merge->ev, values[0].kind, merged);
}

static Store *conflicting_store(Merge *merge, const Store *some, const char *message) {
    Store *store = store_new(merge->ev, 0);
    store->conflict = some->conflict ? some->conflict : conflict_at(merge, merge->ev->unit->site.loc, message);
    merge->head_changed = true;
    return store;
}

static Store *merge_items(Merge *merge, Store *const *stores, int holds) {
    Evaluator *ev = merge->ev;
    Store *merged = store_new(ev, stores[0]->count);
    Value *values = NEW_ARRAY(ev->unit, Value, merge->count);
    for (merged->count = 0; merged->count < stores[0]->count; merged->count++) {
        for (uint32_t i = 0; i < merge->count; i++)
            values[i] = stores[i]->items[merged->count];
        /* A variable that is first assigned in a loop starts each turn unassigned. */
        bool stays_unassigned = merge->loop && holds == HOLDS_SLOTS && values[0].kind == V_UNBOUND;
        merged->items[merged->count] = stays_unassigned ? UNBOUND : merge_values(merge, values);
    }
    return merged;
}

static Store *merge_pairs(Merge *merge, Store *const *stores, int holds) {
    Evaluator *ev = merge->ev;
    Container merged;
    container_init(ev, &merged, holds);
    Value *values = NEW_ARRAY(ev->unit, Value, merge->count);
    for (uint32_t from = 0; from < merge->count; from++)
        for (uint32_t at = 0; at < stores[from]->count; at += 2) {
            Value key = stores[from]->items[at];
            if (from && dict_get(ev, &merged, key).kind != V_UNBOUND)
                continue;
            for (uint32_t i = 0; i < merge->count; i++) {
                values[i] = dict_get(ev, &(Container){.store = stores[i]}, key);
                if (values[i].kind == V_UNBOUND && holds == HOLDS_PAIRS)
                    return conflicting_store(merge, stores[i],
                                             "the keys of a dict or set cannot depend on run-time control flow");
            }
            dict_set(ev, &merged, key, merge_values(merge, values));
        }
    return merged.store;
}

static Store *merge_stores(Merge *merge, Store *const *stores, int holds) {
    if (merge->loop && stores[0]->conflict)
        return stores[0];
    for (uint32_t i = 0; i < merge->count; i++)
        if (stores[i]->conflict || (holds == HOLDS_ITEMS && stores[i]->count != stores[0]->count))
            return conflicting_store(merge, stores[i], "the length of a list cannot depend on run-time control flow");
    return holds >= HOLDS_PAIRS ? merge_pairs(merge, stores, holds) : merge_items(merge, stores, holds);
}

/* Different objects merge into a new one. */
static Value merge_containers(Merge *merge, const Value *values) {
    Evaluator *ev = merge->ev;
    Store **stores = NEW_ARRAY(ev->unit, Store *, merge->count);
    for (uint32_t i = 0; i < merge->count; i++)
        stores[i] = store_on(merge, values[i].container, i);
    ValueKind kind = values[0].kind;
    Value merged =
        kind == V_OBJECT ? object_new(ev, values[0].object->class) : VALUE(kind, container, container_new(ev, kind));
    merged.container->store = merge_stores(merge, stores, merged.container->holds);
    return merged;
}

static bool is_same(Value a, Value b) {
    return is_identical(a, b) || (a.kind == V_SCALAR && b.kind == V_SCALAR && ir_same(a.scalar, b.scalar));
}

static bool is_like(Value a, Value b) {
    if (is_number(a) || a.kind != b.kind)
        return is_number(a) && is_number(b);
    if (has_sequence(a))
        return a.sequence->count == b.sequence->count;
    if (a.kind == V_OBJECT)
        return a.object->class == b.object->class;
    return (a.kind >= V_LIST && a.kind <= V_SET) || a.kind == V_LAYOUT || a.kind == V_BASIS;
}

static Value merge_values(Merge *merge, const Value *values) {
    Value first = values[0];
    bool differ = false;
    for (uint32_t i = 1; i < merge->count && first.kind != V_DEFERRED; i++) {
        if (is_same(first, values[i]))
            continue;
        differ = true;
        if (values[i].kind == V_DEFERRED) {
            merge->head_changed = true;
            return values[i];
        }
        if (!is_like(first, values[i]) || merge->depth == DEEPEST_MERGE)
            return conflict(merge, first, values[i]);
    }
    if (!differ)
        return first;
    count_steps(merge->ev, 4);
    unit_check_stack(merge->ev->unit);
    merge->depth++;
    Value merged = is_number(first)                                  ? merge_numbers(merge, values)
                   : has_sequence(first)                             ? merge_sequences(merge, values)
                   : first.kind == V_LAYOUT || first.kind == V_BASIS ? merge_layouts(merge, values)
                                                                     : merge_containers(merge, values);
    merge->depth--;
    merged.written = MAX(first.written, values[merge->count - 1].written);
    return merged;
}

static int youngest_first(const void *a, const void *b) {
    const Container *x = ((const Row *)a)->container, *y = ((const Row *)b)->container;
    return x->born != y->born ? (x->born < y->born) - (x->born > y->born) : (x->row > y->row) - (x->row < y->row);
}

/* In a loop, an object may be both changed and replaced. Its holder is older, and must have the last word. */
static void merge_rows(Merge *merge, uint32_t last_common_epoch) {
    Evaluator *ev = merge->ev;
    uint32_t count = merge->rows.count;
    Row *rows = unit_copy(ev->unit, merge->rows.items, count * sizeof(Row));
    Store **merged = NEW_ARRAY(ev->unit, Store *, count);
    qsort(rows, count, sizeof(Row), youngest_first);
    for (uint32_t i = 0; i < count; i++)
        if (rows[i].container->born <= last_common_epoch)
            merged[i] = merge_stores(merge, rows[i].stores, rows[i].container->holds);
    for (uint32_t i = 0; i < count; i++)
        if (merged[i] && (!merge->loop || merge->head_changed))
            replace_store(ev, rows[i].container, merged[i]);
}

Value merge_edges(Evaluator *ev, const Join *join, Instr *condition) {
    const Edge *edges = join->edges.items;
    undo_changes(ev, join->trail_length);
    if (join->edges.count == 1) {
        for (uint32_t i = 0; i < edges->count; i++)
            replace_store(ev, edges->changes[i].container, edges->changes[i].store);
        return edges->result;
    }
    Merge merge = {.ev = ev, .edges = edges, .count = join->edges.count, .condition = condition};
    tabulate(&merge);
    Value *results = NEW_ARRAY(ev->unit, Value, merge.count);
    for (uint32_t i = 0; i < merge.count; i++)
        results[i] = edges[i].result;
    Value result = merge_values(&merge, results);
    merge_rows(&merge, join->last_common_epoch);
    return result;
}

bool carry_round(Evaluator *ev, const Join *body, Instr *loop, Instr **head) {
    Edge edges[2] = {{0}, take_edge(ev, body->trail_length, NULL, NONE)};
    undo_changes(ev, body->trail_length);
    Merge merge = {.ev = ev, .edges = edges, .count = 2, .loop = loop, .head = head};
    tabulate(&merge);
    merge_rows(&merge, body->last_common_epoch);
    return !merge.head_changed;
}
