/* What the library needs of functions and classes beyond what Python offers. */
#include "lang/core/core.h"
#include "lang/eval/control.h"
#include <string.h>

/* ((name, annotation or None), ...) of the named parameters. Only a plain or dotted annotation is looked up. */
static Value parameters(Evaluator *ev, const Args *args) {
    const Function *function = expect_function(ev, args->items[0]);
    const Scope *scope = function->scope;
    Values pairs = {0};
    for (uint32_t i = 0; i < named_count(scope); i++) {
        const Node *node = scope->parameters[i].annotation;
        Value annotation =
            node ? evaluate_if_defined(ev, function->closure, node->kind == N_SUBSCRIPT ? node->a : node) : NONE;
        Value pair[2] = {name_value(scope->parameters[i].name), annotation.kind == V_CLASS ? annotation : NONE};
        PUSH(ev->unit, pairs, tuple_value(ev, pair, 2));
    }
    return tuple_value(ev, pairs.items, pairs.count);
}

static bool is_class_variable(const Node *annotation) {
    const Node *head = annotation->kind == N_SUBSCRIPT ? annotation->a : annotation;
    return (head->kind == N_NAME || head->kind == N_ATTRIBUTE) && !strcmp(head->name->text, "ClassVar");
}

static Value computed_annotations(Evaluator *ev, Value table, bool with_values) {
    if (with_values)
        table = call_value(ev, get_attribute(ev, table, name_of(ev->unit, "items")), &(Args){0});
    Span items = iterate(ev, table);
    return tuple_value(ev, items.items, items.count);
}

/* A class's own __annotations__, if the program has set them, and otherwise those of its body. */
static Value annotations_of(Evaluator *ev, Value of, bool with_values) {
    if (of.kind != V_CLASS)
        raise_error(ev, "TypeError", "a class is needed here, not %s", type_name(ev, of));
    Value table = dict_get_name(ev, &of.class->attributes, name_of(ev->unit, "__annotations__"));
    if (table.kind != V_UNBOUND)
        return computed_annotations(ev, readable(ev, table), with_values);
    table = dict_get_name(ev, &of.class->attributes, name_of(ev->unit, READ_ANNOTATIONS));
    if (table.kind == V_DICT && container_span(ev, table.container).count > 2 * of.class->annotations.count)
        return computed_annotations(ev, table, with_values); /* the program has added to them */
    Values items = {0};
    Loc loc = ev->unit->site.loc;
    for (uint32_t i = 0; i < of.class->annotations.count; i++) {
        const Node *node = of.class->annotations.items[i];
        if (is_class_variable(node->b))
            continue;
        Value pair[2] = {name_value(node->a->name),
                         with_values ? evaluate(ev, &(Activation){.frame = of.class->frame, .class = of.class}, node->b)
                                     : NONE};
        PUSH(ev->unit, items, with_values ? tuple_value(ev, pair, 2) : pair[0]);
    }
    ev->unit->site.loc = loc;
    return tuple_value(ev, items.items, items.count);
}

static Value annotations(Evaluator *ev, const Args *args) { return annotations_of(ev, args->items[0], true); }
static Value annotated_names(Evaluator *ev, const Args *args) { return annotations_of(ev, args->items[0], false); }

/* drive(on_yield, generator function, *args, **kwargs): runs it, calling on_yield with each value that it yields. */
static Value drive(Evaluator *ev, const Args *args) {
    Args rest = {args->items + 2, args->count - 2, args->keywords, args->keyword_count};
    call_generator(ev, expect_function(ev, args->items[1]), &rest, args->items[0]);
    return NONE;
}

const Builtin reflection_builtins[] = {
    {"parameters", parameters, 1, 1, NULL},
    {"annotations", annotations, 1, 1, NULL},
    {"annotated_names", annotated_names, 1, 1, NULL},
    {"drive", drive, 2, ANY_NUMBER, "*"},
    {0},
};
