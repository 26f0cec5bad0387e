/* exceptions.c: the built-in exception classes. */
#include "lang/python/python.h"

/* Each with its base, which comes before it. */
static const char *const hierarchy[][2] = {
    {"Exception", "BaseException"},
    {"SystemExit", "BaseException"},
    {"KeyboardInterrupt", "BaseException"},
    {"ArithmeticError", "Exception"},
    {"OverflowError", "ArithmeticError"},
    {"ZeroDivisionError", "ArithmeticError"},
    {"AssertionError", "Exception"},
    {"AttributeError", "Exception"},
    {"ImportError", "Exception"},
    {"ModuleNotFoundError", "ImportError"},
    {"LookupError", "Exception"},
    {"IndexError", "LookupError"},
    {"KeyError", "LookupError"},
    {"MemoryError", "Exception"},
    {"NameError", "Exception"},
    {"UnboundLocalError", "NameError"},
    {"OSError", "Exception"},
    {"FileNotFoundError", "OSError"},
    {"RuntimeError", "Exception"},
    {"NotImplementedError", "RuntimeError"},
    {"RecursionError", "RuntimeError"},
    {"StopIteration", "Exception"},
    {"TypeError", "Exception"},
    {"ValueError", "Exception"},
    {"Warning", "Exception"},
    {"DeprecationWarning", "Warning"},
    {"RuntimeWarning", "Warning"},
    {"UserWarning", "Warning"},
};

static void keep_arguments(Evaluator *ev, Value exception, const Args *args) {
    dict_set(ev, exception.container, name_value(ev->names.args), tuple_value(ev, args->items + 1, args->count - 1));
}

static Span kept_arguments(Evaluator *ev, const Args *args) {
    Value kept = find_attribute(ev, self_of(ev, args, V_OBJECT), ev->names.args);
    return kept.kind == V_UNBOUND ? (Span){0} : iterate(ev, kept);
}

static Value exception_new(Evaluator *ev, const Args *args) {
    Value exception = object_static_methods[0].run(ev, args);
    keep_arguments(ev, exception, args);
    return exception;
}

static Value exception_init(Evaluator *ev, const Args *args) {
    keep_arguments(ev, self_of(ev, args, V_OBJECT), args);
    return NONE;
}

static Value exception_str(Evaluator *ev, const Args *args) {
    Span kept = kept_arguments(ev, args);
    if (kept.count != 1)
        return kept.count ? text_of(ev, value_repr, tuple_value(ev, kept.items, kept.count)) : string_value(ev, "");
    bool names_a_key = is_subclass(args->items[0].object->class, builtin_named(ev, "KeyError").class);
    return text_of(ev, names_a_key ? value_repr : value_str, kept.items[0]);
}

static Value exception_repr(Evaluator *ev, const Args *args) {
    Span kept = kept_arguments(ev, args);
    const char *shown = repr_text(ev, kept.count == 1 ? kept.items[0] : tuple_value(ev, kept.items, kept.count));
    return string_value(
        ev, unit_format(ev->unit, kept.count == 1 ? "%s(%s)" : "%s%s", type_name(ev, args->items[0]), shown));
}

static Class *define_exception(Evaluator *ev, const char *text, Span bases) {
    const Name *name = name_of(ev->unit, text);
    Class *class = class_new(ev, name, bases);
    dict_set(ev, &ev->builtins, name_value(name), VALUE(V_CLASS, class, class));
    return class;
}

void install_exceptions(Evaluator *ev) {
    static const Builtin new = {"__new__", exception_new, 1, ANY_NUMBER, "*"};
    static const Builtin methods[] = {
        {"__init__", exception_init, 1, ANY_NUMBER, NULL},
        {"__str__", exception_str, 1, 1, NULL},
        {"__repr__", exception_repr, 1, 1, NULL},
        {0},
    };
    Class *root = define_exception(ev, "BaseException", (Span){0});
    install_builtins(ev, &root->attributes, methods);
    dict_set(ev, &root->attributes, name_value(ev->names.new_),
             sequence_value(ev, V_STATIC_METHOD, &VALUE(V_BUILTIN, builtin, &new), 1));
    for (size_t i = 0; i < COUNT_OF(hierarchy); i++) {
        Value base = builtin_named(ev, hierarchy[i][1]);
        define_exception(ev, hierarchy[i][0], (Span){&base, 1});
    }
    ev->system_exit = builtin_named(ev, "SystemExit").class;
}

_Noreturn void raise_key_error(Evaluator *ev, Value key) {
    raise_value(ev, CALL(ev, builtin_named(ev, "KeyError"), key));
}
