/* protocols.c: the special methods of built-in types. The evaluator does their work without them, so they are in no
 * class. But programs ask for them, as in `hasattr(shape, "__len__")`, to tell one kind of value from another. */
#include "lang/python/python.h"
#include <string.h>

#define KIND(name) (UINT64_C(1) << V_##name)
#define INTEGERS (KIND(BOOL) | KIND(INT))
#define NUMBERS (INTEGERS | KIND(FLOAT))
#define SUBSCRIPTED (KIND(STRING) | KIND(TUPLE) | KIND(RANGE) | KIND(LIST) | KIND(DICT))
#define COLLECTIONS (SUBSCRIPTED | KIND(SET))
#define CALLABLES (KIND(FUNCTION) | KIND(BUILTIN) | KIND(METHOD) | KIND(STATIC_METHOD) | KIND(CLASS))

static Value special_getitem(Evaluator *ev, const Args *args) {
    return get_item(ev, underlying(ev, args->items[0]), args->items[1]);
}

static Value special_contains(Evaluator *ev, const Args *args) {
    return binary_op(ev, OP_IN, args->items[1], underlying(ev, args->items[0]));
}

static const struct {
    Builtin method;
    uint64_t kinds;
    const char *function; /* the built-in function that does the same, if the method has no code of its own */
} protocols[] = {
    {{"__getitem__", special_getitem, 2, 2, NULL}, SUBSCRIPTED, NULL},
    {{"__contains__", special_contains, 2, 2, NULL}, COLLECTIONS, NULL},
    {{.name = "__len__"}, COLLECTIONS, "len"},
    {{.name = "__iter__"}, COLLECTIONS, "iter"},
    {{.name = "__index__"}, INTEGERS, "int"},
    {{.name = "__int__"}, NUMBERS, "int"},
    {{.name = "__float__"}, NUMBERS, "float"},
    {{.name = "__abs__"}, NUMBERS, "abs"},
    {{.name = "__bool__"}, NUMBERS | KIND(NONE) | KIND(RANGE), "bool"},
};

static ValueKind kind_of_instances(const Evaluator *ev, const Class *class) {
    for (int kind = 0; kind < V_KIND_COUNT; kind++)
        if (ev->classes[kind] == class)
            return kind;
    return class->derives_from;
}

Value find_protocol_method(Evaluator *ev, Value owner, const Name *name) {
    if (name == ev->names.call_)
        return CALLABLES >> owner.kind & 1 ? owner : UNBOUND;
    for (size_t i = 0; name->text[0] == '_' && i < COUNT_OF(protocols); i++) {
        if (strcmp(name->text, protocols[i].method.name) != 0)
            continue;
        Value self = underlying(ev, owner);
        if (!(protocols[i].kinds >> (owner.kind == V_CLASS ? kind_of_instances(ev, owner.class) : self.kind) & 1))
            break;
        Value function = protocols[i].function
                             ? dict_get_name(ev, &ev->builtins, name_of(ev->unit, protocols[i].function))
                             : VALUE(V_BUILTIN, builtin, &protocols[i].method);
        return owner.kind == V_CLASS ? function : sequence_value(ev, V_METHOD, (Value[]){function, self}, 2);
    }
    return UNBOUND;
}
