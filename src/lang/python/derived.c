/* derived.c: classes that derive from int, float, str, tuple, list, dict or set. An instance is an object that keeps
 * the built-in value in a field, and leaves to it whatever its class does not define. */
#include "lang/python/python.h"

Value underlying(Evaluator *ev, Value value) {
    if (value.kind != V_OBJECT || !value.object->class->derives_from)
        return value;
    Value held = readable(ev, dict_get_name(ev, value.container, ev->names.value_));
    return held.kind == value.object->class->derives_from || held.kind == V_SCALAR ? held : value;
}

static Value construct_underlying(Evaluator *ev, ValueKind kind, const Args *args) {
    Args rest = {args->items + 1, args->count - 1, args->keywords, args->keyword_count};
    return call_value(ev, VALUE(V_CLASS, class, ev->classes[kind]), &rest);
}

static Value derived_new(Evaluator *ev, const Args *args) {
    Value class = args->items[0];
    if (class.kind != V_CLASS || !class.class->derives_from)
        raise_error(ev, "TypeError", "the first argument of this __new__ must be a class derived from a built-in one");
    ValueKind kind = class.class->derives_from;
    Value held = construct_underlying(ev, kind, is_mutable(kind) ? &(Args){.items = &class, .count = 1} : args);
    Value object = object_new(ev, class.class);
    dict_set(ev, object.container, name_value(ev->names.value_), held);
    return object;
}

static Value derived_init(Evaluator *ev, const Args *args) {
    Value held = underlying(ev, args->items[0]);
    if (!is_mutable(held.kind))
        raise_error(ev, "TypeError", "this __init__ does not apply to '%s'", type_name(ev, args->items[0]));
    python_in_place(ev, held.kind == V_LIST ? OP_ADD : OP_OR, held, construct_underlying(ev, held.kind, args));
    return NONE;
}

const Builtin derivable_static_methods[] = {{"__new__", derived_new, 1, ANY_NUMBER, "*"}, {0}};

static Value underlying_of_self(Evaluator *ev, const Args *args) {
    return self_of(ev, args, underlying(ev, args->items[0]).kind == V_LIST ? V_LIST : V_DICT);
}

static Value held_getitem(Evaluator *ev, const Args *args) {
    return get_item(ev, underlying_of_self(ev, args), args->items[1]);
}

static Value held_setitem(Evaluator *ev, const Args *args) {
    set_item(ev, underlying_of_self(ev, args), args->items[1], args->items[2]);
    return NONE;
}

const Builtin mutable_methods[] = {{"__init__", derived_init, 1, 2, "*"}, {0}};

const Builtin item_methods[] = {
    {"__getitem__", held_getitem, 2, 2, NULL},
    {"__setitem__", held_setitem, 3, 3, NULL},
    {0},
};

static Value derived_item(Evaluator *ev, Value self, Value held, Value key) {
    if (held.kind == V_DICT && dict_get(ev, held.container, key).kind == V_UNBOUND) {
        Value made = call_special(ev, self, name_of(ev->unit, "__missing__"), &key, 1);
        if (made.kind != V_UNBOUND)
            return made;
    }
    return get_item(ev, held, key);
}

static Value derived_operator(Evaluator *ev, Value self, Value held, const Name *name, Value other) {
    for (Operator op = 0; op < OP_COUNT; op++) {
        if (name == ev->names.forward[op])
            return other.kind == V_UNBOUND ? unary_op(ev, op, held) : binary_op(ev, op, held, other);
        if (name == ev->names.in_place[op])
            return python_in_place(ev, op, held, other).kind == V_NOT_HANDLED ? NOT_HANDLED : self;
        if (name == ev->names.reflected[op] && op < OP_EQ) /* a comparison's is another's forward method */
            return binary_op(ev, op, other, held);
    }
    return UNBOUND;
}

Value derived_special(Evaluator *ev, Value self, const Name *name, const Value *others, uint32_t count) {
    Value held = underlying(ev, self);
    if (held.kind == V_OBJECT)
        return UNBOUND;
    if (name == ev->names.index_ || name == ev->names.float_)
        return is_number(held) ? held : UNBOUND;
    if (name == ev->names.iter_)
        return held;
    if (name == ev->names.len_)
        return length_of(ev, held);
    if (name == ev->names.bool_)
        return condition_of(ev, held);
    if (name == ev->names.hash_)
        return int_value((int64_t)value_hash(ev, held));
    if (name == ev->names.contains_)
        return binary_op(ev, OP_IN, others[0], held);
    if (name == ev->names.getitem_)
        return derived_item(ev, self, held, others[0]);
    if (name == ev->names.setitem_)
        set_item(ev, held, others[0], others[1]);
    else if (name == ev->names.delitem_)
        delete_item(ev, held, others[0]);
    else
        return derived_operator(ev, self, held, name, count ? others[0] : UNBOUND);
    return NONE;
}
