/* install.c: hands the built-in functions and methods to a new evaluator. */
#include "lang/python/python.h"

Value option(const Args *args, uint32_t index, const char *name) {
    if (index < args->count)
        return args->items[index];
    return args->keyword_count ? keyword(args, name) : UNBOUND;
}

Value self_of(Evaluator *ev, const Args *args, ValueKind kind) {
    Value self = underlying(ev, args->items[0]);
    if (self.kind != kind)
        raise_error(ev, "TypeError", "this method of '%s' does not apply to '%s'", ev->classes[kind]->name->text,
                    type_name(ev, self));
    return self;
}

static void define(Evaluator *ev, const char *name, Value value) {
    dict_set(ev, &ev->builtins, string_value(ev, name), value);
}

static void install_constructors(Evaluator *ev, const Builtin *table) {
    for (; table->name; table++) {
        const Name *name = name_of(ev->unit, table->name);
        for (int kind = 0; kind < V_KIND_COUNT; kind++) {
            if (ev->classes[kind] && ev->classes[kind]->name == name) {
                ev->classes[kind]->construct = table;
                dict_set(ev, &ev->builtins, name_value(name), VALUE(V_CLASS, class, ev->classes[kind]));
            }
        }
    }
}

static const struct {
    ValueKind owner;
    ValueKind wrapper; /* V_BUILTIN for none */
    const Builtin *table;
} members[] = {
    {V_INT, V_BUILTIN, int_methods},
    {V_FLOAT, V_BUILTIN, float_methods},
    {V_STRING, V_BUILTIN, string_methods},
    {V_TUPLE, V_BUILTIN, tuple_methods},
    {V_RANGE, V_BUILTIN, tuple_methods},
    {V_RANGE, V_PROPERTY, bounds_properties},
    {V_SLICE, V_BUILTIN, slice_methods},
    {V_SLICE, V_PROPERTY, bounds_properties},
    {V_LIST, V_BUILTIN, tuple_methods},
    {V_LIST, V_BUILTIN, list_methods},
    {V_DICT, V_BUILTIN, dict_methods},
    {V_DICT, V_STATIC_METHOD, dict_static_methods},
    {V_SET, V_BUILTIN, set_methods},
    {V_LIST, V_BUILTIN, mutable_methods},
    {V_DICT, V_BUILTIN, mutable_methods},
    {V_SET, V_BUILTIN, mutable_methods},
    {V_LIST, V_BUILTIN, item_methods},
    {V_DICT, V_BUILTIN, item_methods},
    {V_OBJECT, V_BUILTIN, object_methods},
    {V_OBJECT, V_STATIC_METHOD, object_static_methods},
    {V_OBJECT, V_CLASS_METHOD, object_class_methods},
    {V_PROPERTY, V_BUILTIN, property_methods},
    {V_PROPERTY, V_PROPERTY, property_properties},
    {V_METHOD, V_PROPERTY, wrapper_properties},
    {V_STATIC_METHOD, V_PROPERTY, wrapper_properties},
    {V_CLASS_METHOD, V_PROPERTY, wrapper_properties},
};

static void install_members(Evaluator *ev, Class *class, ValueKind wrapper, const Builtin *table) {
    for (; table->name; table++) {
        Value parts[] = {VALUE(V_BUILTIN, builtin, table), NONE};
        Value member =
            wrapper == V_BUILTIN ? parts[0] : sequence_value(ev, wrapper, parts, 1 + (wrapper == V_PROPERTY));
        dict_set(ev, &class->attributes, string_value(ev, table->name), member);
    }
}

void python_install(Evaluator *ev) {
    static const Builtin *const functions[] = {number_builtins, iteration_builtins, string_builtins, print_builtins,
                                               object_builtins};
    static const Builtin *const constructors[] = {number_constructors, sequence_constructors, table_constructors,
                                                  print_constructors, object_constructors};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        install_builtins(ev, &ev->builtins, functions[i]);
    for (size_t i = 0; i < COUNT_OF(constructors); i++)
        install_constructors(ev, constructors[i]);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        install_members(ev, ev->classes[members[i].owner], members[i].wrapper, members[i].table);
    for (int kind = 0; kind < V_KIND_COUNT; kind++)
        if (is_derivable(kind))
            install_members(ev, ev->classes[kind], V_STATIC_METHOD, derivable_static_methods);
    define(ev, "object", VALUE(V_CLASS, class, ev->classes[V_OBJECT]));
    define(ev, "frozenset", VALUE(V_CLASS, class, ev->classes[V_SET]));
    define(ev, "NotImplemented", NOT_HANDLED);
    define(ev, "Ellipsis", (Value){.kind = V_ELLIPSIS});
    define(ev, "__debug__", bool_value(true));
    install_iterator(ev);
    install_exceptions(ev);
}
