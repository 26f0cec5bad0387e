/* Reading and writing attributes. */
#include "lang/eval/control.h"
#include <string.h>

static Value method_of(Evaluator *ev, Value function, Value self) {
    return sequence_value(ev, V_METHOD, (Value[]){function, self}, 2);
}

Value bind_member(Evaluator *ev, Value member, Value self, Class *class) {
    bool on_class = self.kind == V_UNBOUND;
    switch (member.kind) {
    case V_FUNCTION:
    case V_BUILTIN: return on_class ? member : method_of(ev, member, self);
    case V_STATIC_METHOD: return member.sequence->items[0];
    case V_CLASS_METHOD: return method_of(ev, member.sequence->items[0], VALUE(V_CLASS, class, class));
    case V_PROPERTY: return on_class ? member : CALL(ev, member.sequence->items[0], self);
    case V_OBJECT: {
        Value got = call_special(ev, member, ev->names.get_,
                                 (Value[]){on_class ? NONE : self, VALUE(V_CLASS, class, class)}, 2);
        return got.kind == V_UNBOUND ? member : got;
    }
    default: return member;
    }
}

Value call_special(Evaluator *ev, Value self, const Name *name, const Value *others, uint32_t count) {
    if (self.kind != V_OBJECT && (self.kind < V_SCALAR || self.kind > V_BASIS))
        return UNBOUND;
    Class *class = class_of(ev, self);
    Value member = class_lookup(ev, class, name);
    Args args = {.items = others, .count = count};
    if (member.kind == V_FUNCTION)
        return call_with_self(ev, member, self, &args);
    if (member.kind == V_UNBOUND || member.kind == V_BUILTIN || member.kind == V_NONE)
        return class->derives_from ? derived_special(ev, self, name, others, count) : UNBOUND;
    return call_value(ev, bind_member(ev, member, self, class), &args);
}

static Value find_after(Evaluator *ev, Value super, const Name *name) {
    Value start = super.sequence->items[0], self = super.sequence->items[1];
    Class *class = self.kind == V_CLASS ? self.class : class_of(ev, self);
    bool passed = false;
    for (uint32_t i = 0; i < class->order.count; passed |= class->order.items[i++] == start.class) {
        Value member = passed ? dict_get_name(ev, &class->order.items[i]->attributes, name) : UNBOUND;
        if (member.kind != V_UNBOUND)
            return bind_member(ev, readable(ev, member), self.kind == V_CLASS ? UNBOUND : self, class);
    }
    return UNBOUND;
}

static Value order_of(Evaluator *ev, const Class *class) {
    Values classes = {0};
    for (uint32_t i = 0; i < class->order.count; i++)
        PUSH(ev->unit, classes, VALUE(V_CLASS, class, class->order.items[i]));
    return tuple_value(ev, classes.items, classes.count);
}

/* Of a function or a class. A built-in class has no frame, and docstrings are dropped, as by `python -OO`. */
static Value describe_definition(const Name *own_name, const Frame *frame, const Name *wanted) {
    if (!strcmp(wanted->text, "__name__") || !strcmp(wanted->text, "__qualname__"))
        return name_value(own_name);
    if (!strcmp(wanted->text, "__doc__"))
        return NONE;
    return frame && !strcmp(wanted->text, "__module__") ? name_value(frame->module->name) : UNBOUND;
}

/* They are evaluated only now, since most are never read. The program may add to them, so the class keeps the dict,
 * under a name that no subclass can find it by. */
static NOINLINE Value annotations_dict(Evaluator *ev, Class *class) {
    const Name *key = name_of(ev->unit, READ_ANNOTATIONS);
    Value table = dict_get_name(ev, &class->attributes, key);
    if (table.kind == V_DICT)
        return table;
    table = CALL(ev, VALUE(V_CLASS, class, ev->classes[V_DICT]), tuple_value(ev, NULL, 0));
    Loc loc = ev->unit->site.loc;
    for (uint32_t i = 0; i < class->annotations.count; i++) {
        const Node *node = class->annotations.items[i];
        Value hint = evaluate(ev, &(Activation){.frame = class->frame, .class = class}, node->b);
        dict_set(ev, table.container, name_value(node->a->name), hint);
    }
    ev->unit->site.loc = loc;
    dict_set(ev, &class->attributes, name_value(key), table);
    return table;
}

static Value find_intrinsic(Evaluator *ev, Value owner, const Name *name) {
    if (name == ev->names.class_)
        return VALUE(V_CLASS, class, class_of(ev, owner));
    if (name == ev->names.dict_ && has_fields(owner))
        return VALUE(V_DICT, container, owner.container);
    Value method = find_protocol_method(ev, owner, name);
    if (method.kind != V_UNBOUND)
        return method;
    switch (owner.kind) {
    case V_CLASS:
        if (!strcmp(name->text, "__annotations__"))
            return annotations_dict(ev, owner.class);
        return name == ev->names.mro_ ? order_of(ev, owner.class)
                                      : describe_definition(owner.class->name, owner.class->frame, name);
    case V_FUNCTION: return describe_definition(owner.function->scope->name, owner.function->closure, name);
    case V_BUILTIN: return name == ev->names.name_ ? string_value(ev, owner.builtin->name) : UNBOUND;
    case V_METHOD:
        return !strcmp(name->text, "__self__") ? owner.sequence->items[1]
                                               : find_attribute(ev, owner.sequence->items[0], name);
    case V_MODULE: return find_submodule(ev, owner.module, name);
    default: return call_special(ev, owner, ev->names.getattr_, &VALUE(V_STRING, string, name), 1);
    }
}

Value find_attribute(Evaluator *ev, Value owner, const Name *name) {
    if (has_fields(owner) && owner.kind != V_CLASS) {
        Value field = dict_get_name(ev, owner.container, name);
        if (field.kind != V_UNBOUND)
            return readable(ev, field);
    }
    unit_check_stack(ev->unit);
    if (owner.kind == V_SUPER)
        return find_after(ev, owner, name);
    Class *class = owner.kind == V_CLASS ? owner.class : class_of(ev, owner);
    Value member = class_lookup(ev, class, name);
    if (member.kind == V_UNBOUND)
        return find_intrinsic(ev, owner, name);
    return bind_member(ev, member, owner.kind == V_CLASS ? UNBOUND : owner, class);
}

Value find_method(Evaluator *ev, Value owner, const Name *name) {
    bool is_instance = owner.kind == V_OBJECT ? dict_get_name(ev, owner.container, name).kind == V_UNBOUND
                                              : !has_fields(owner) && owner.kind != V_SUPER;
    Value member = is_instance ? class_lookup(ev, class_of(ev, owner), name) : UNBOUND;
    return member.kind == V_FUNCTION || member.kind == V_BUILTIN ? member : UNBOUND;
}

void consider_name(Evaluator *ev, Nearest *nearest, const Name *name) {
    count_steps(ev, 1 + (strnlen(nearest->word, 64) * MIN(name->length, 64) + name->length) / 16);
    nearest_consider(nearest, name->text);
}

void consider_keys(Evaluator *ev, Nearest *nearest, const Container *fields) {
    for (uint32_t i = 0; i < fields->store->count; i += 2)
        if (fields->store->items[i].kind == V_STRING)
            consider_name(ev, nearest, fields->store->items[i].string);
}

const char *suggestion(Evaluator *ev, const Nearest *nearest) {
    return nearest->best ? unit_format(ev->unit, "; did you mean '%s'?", nearest->best) : "";
}

const char *describe_missing_attribute(Evaluator *ev, Value owner, const Name *name) {
    Nearest nearest = {.word = name->text};
    const Class *class = owner.kind == V_CLASS ? owner.class : class_of(ev, owner);
    if (has_fields(owner))
        consider_keys(ev, &nearest, owner.container);
    for (uint32_t i = 0; i < class->order.count; i++)
        consider_keys(ev, &nearest, &class->order.items[i]->attributes);
    if (owner.kind == V_MODULE)
        consider_submodules(ev, &nearest, owner.module);
    const char *hint = suggestion(ev, &nearest);
    if (owner.kind != V_MODULE)
        return unit_format(ev->unit, "%s has no attribute '%s'%s", class->name->text, name->text, hint);
    return unit_format(ev->unit, "%s '%s' has no '%s'%s", owner.module->is_library ? "Dirk's module" : "module",
                       owner.module->name->text, name->text, hint);
}

Value find_outside(Evaluator *ev, const char *kind, Value owner, const Name *name) {
    if (ev->outside.kind == V_UNBOUND)
        return UNBOUND;
    Value found = CALL(ev, ev->outside, string_value(ev, kind), owner, name_value(name));
    return found.kind == V_NOT_HANDLED ? UNBOUND : found;
}

Value get_attribute(Evaluator *ev, Value owner, const Name *name) {
    Value value = find_attribute(ev, owner, name);
    if (value.kind == V_UNBOUND)
        value = find_outside(ev, "attribute", owner, name);
    if (value.kind == V_UNBOUND)
        raise_error(ev, "AttributeError", "%s", describe_missing_attribute(ev, owner, name));
    return value;
}

/* Run-time paths cannot disagree about a class, so this is for straight code alone. */
static void change_class(Evaluator *ev, Object *object, Value class) {
    if (class.kind != V_CLASS || class.class->construct || class.class->scalar_type ||
        class.class->derives_from != object->class->derives_from || ev->open_regions)
        raise_error(ev, "TypeError",
                    "__class__ can be set only to a class like the object's own, and only outside "
                    "run-time control flow");
    object->class = class.class;
}

void store_attribute(Evaluator *ev, Value owner, const Name *name, Value value) {
    Value member = owner.kind == V_OBJECT ? class_lookup(ev, owner.object->class, name) : UNBOUND;
    if (member.kind == V_OBJECT &&
        call_special(ev, member, ev->names.set_, (Value[]){owner, value}, 2).kind != V_UNBOUND)
        return;
    if (name == ev->names.class_ && owner.kind == V_OBJECT)
        change_class(ev, owner.object, value);
    else if (member.kind == V_PROPERTY && member.sequence->items[1].kind != V_NONE)
        CALL(ev, member.sequence->items[1], owner, value);
    else if (has_fields(owner) && member.kind != V_PROPERTY)
        dict_set(ev, owner.container, name_value(name), value);
    else
        raise_error(ev, "AttributeError", "attribute '%s' of %s cannot be set", name->text, type_name(ev, owner));
}

void set_attribute(Evaluator *ev, Value owner, const Name *name, Value value) {
    if (call_special(ev, owner, ev->names.setattr_, (Value[]){name_value(name), value}, 2).kind == V_UNBOUND)
        store_attribute(ev, owner, name, value);
}

void delete_attribute(Evaluator *ev, Value owner, const Name *name) {
    bool is_built_in = owner.kind == V_CLASS && (owner.class->construct || owner.class == ev->classes[V_OBJECT]);
    if (!has_fields(owner) || is_built_in || !dict_delete(ev, owner.container, name_value(name)))
        raise_error(ev, "AttributeError", "'%s' object has no attribute '%s' to delete", type_name(ev, owner),
                    name->text);
}

void install_builtins(Evaluator *ev, Container *into, const Builtin *table) {
    for (; table->name; table++)
        dict_set(ev, into, string_value(ev, table->name), VALUE(V_BUILTIN, builtin, table));
}
