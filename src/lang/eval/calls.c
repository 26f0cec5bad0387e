/* Functions, and calls of anything. Every call is inlined: it runs in the evaluator. */
#include "lang/eval/control.h"
#include "lang/eval/indexes.h"
#include <string.h>

Value function_new(Evaluator *ev, Activation *act, const Scope *scope) {
    Value *fallbacks = NULL;
    ev->steps += 2 + named_count(scope) / 8;
    for (uint32_t i = 0; i < named_count(scope); i++)
        if (scope->parameters[i].fallback) {
            fallbacks = fallbacks ? fallbacks : NEW_ARRAY(ev->unit, Value, named_count(scope));
            fallbacks[i] = evaluate(ev, act, scope->parameters[i].fallback);
        }
    Function *function = NEW(ev->unit, Function);
    *function = (Function){.scope = scope, .closure = act->frame, .fallbacks = fallbacks, .is_staged = act->is_staged};
    container_init(ev, &function->attributes, HOLDS_FIELDS);
    act->frame->is_captured = true;
    return VALUE(V_FUNCTION, function, function);
}

#define FAIL_SIGNATURE(ev, ...) raise_as(ev, "TypeError", "signature", __VA_ARGS__)

static void bind_keyword(Evaluator *ev, const Scope *scope, Value *slots, const Value *pair) {
    const Name *name = pair[0].string;
    ev->steps += named_count(scope) / 16;
    for (uint32_t i = scope->positional_only_count; i < named_count(scope); i++)
        if (scope->parameters[i].name == name) {
            if (slots[i].kind != V_UNBOUND)
                FAIL_SIGNATURE(ev, "%s() got two values for '%s'", scope->name->text, name->text);
            slots[i] = pair[1];
            return;
        }
    if (scope->has_double_star) {
        Container *others = slots[named_count(scope) + scope->has_star].container;
        if (dict_get_name(ev, others, name).kind != V_UNBOUND)
            FAIL_SIGNATURE(ev, "%s() got two values for '%s'", scope->name->text, name->text);
        dict_set(ev, others, pair[0], pair[1]);
        return;
    }
    /* Any function of the library takes, and ignores, the CuTe DSL's loc= and ip=. */
    bool is_ignored = !strcmp(name->text, "loc") || !strcmp(name->text, "ip");
    if (is_ignored && source_of(ev->unit, scope->loc)->is_library)
        return;
    Nearest nearest = {.word = name->text};
    for (uint32_t i = scope->positional_only_count; i < named_count(scope); i++)
        consider_name(ev, &nearest, scope->parameters[i].name);
    FAIL_SIGNATURE(ev, "%s() has no parameter '%s'%s", scope->name->text, name->text, suggestion(ev, &nearest));
}

/* A class with __from_argument__ converts the objects that are passed for it. */
static Value annotated_object(Evaluator *ev, Frame *frame, const Node *annotation, Value object) {
    Value class = evaluate_if_defined(ev, frame, annotation);
    if (class.kind == V_UNBOUND && annotation->kind == N_ATTRIBUTE) { /* the library may not have loaded it yet */
        Value owner = evaluate_if_defined(ev, frame, annotation->a);
        if (owner.kind == V_MODULE && owner.module->is_library)
            class = find_attribute(ev, owner, annotation->name);
    }
    Value convert =
        class.kind == V_CLASS ? class_lookup(ev, class.class, name_of(ev->unit, "__from_argument__")) : UNBOUND;
    return convert.kind == V_UNBOUND ? object : call_with_self(ev, convert, object, &(Args){0});
}

/* In a staged function, a Python number passed for an Int32 or the like becomes one. */
static void apply_annotations(Evaluator *ev, const Function *function, Value *slots) {
    for (uint32_t i = 0; i < named_count(function->scope); i++) {
        const Parameter *parameter = &function->scope->parameters[i];
        if (parameter->annotation && slots[i].kind == V_OBJECT)
            slots[i] = annotated_object(ev, function->closure, parameter->annotation, slots[i]);
        if (!parameter->annotation || !is_python_number(slots[i]))
            continue;
        Value class = evaluate_if_defined(ev, function->closure, parameter->annotation);
        if (class.kind == V_CLASS && class.class->scalar_type)
            slots[i] = annotated_number(ev, slots[i], class.class->scalar_type);
    }
}

NOINLINE Frame *bind_arguments(Evaluator *ev, const Function *function, const Args *args) {
    const Scope *scope = function->scope;
    Frame *frame = frame_new(ev, scope, function->closure, function->closure->module);
    Value *slots = frame->slots.store->items;
    uint32_t positional = MIN(args->count, scope->positional_count);
    for (uint32_t i = 0; i < positional; i++)
        slots[i] = args->items[i];
    if (scope->has_star)
        slots[named_count(scope)] = tuple_value(ev, args->items + positional, args->count - positional);
    else if (args->count > positional)
        FAIL_SIGNATURE(ev, "%s() takes %u positional argument%s, not %u", scope->name->text, positional,
                       positional == 1 ? "" : "s", args->count);
    if (scope->has_double_star)
        slots[named_count(scope) + scope->has_star] = VALUE(V_DICT, container, container_new(ev, V_DICT));
    for (uint32_t i = 0; i < args->keyword_count; i++)
        bind_keyword(ev, scope, slots, &args->keywords[2 * (size_t)i]);
    for (uint32_t i = positional; i < named_count(scope); i++) {
        if (slots[i].kind == V_UNBOUND && function->fallbacks)
            slots[i] = function->fallbacks[i];
        if (slots[i].kind == V_UNBOUND)
            FAIL_SIGNATURE(ev, "%s() needs a value for '%s'", scope->name->text, scope->parameters[i].name->text);
    }
    if (function->is_staged)
        apply_annotations(ev, function, slots);
    return frame;
}

Value run_body(Evaluator *ev, Activation *act) {
    Unit *unit = ev->unit;
    const Scope *scope = act->frame->scope;
    count_steps(ev, 2 + scope->slot_count / 16);
    unit_check_stack(unit);
    Site *caller = ev->spare_sites ? ev->spare_sites : NEW(unit, Site);
    ev->spare_sites = (Site *)caller->caller;
    *caller = unit->site;
    unit->site = (Site){scope->loc, scope->name ? scope->name->text : "<module>", caller};
    Join returns;
    join_open(ev, act, &returns);
    returns.ending = act->frame;
    act->on_return = &returns;
    Flow flow = execute_block(ev, act, scope->body);
    Value result = flow == FLOW_RETURN ? act->result : NONE;
    join_close(ev, act, &returns, flow == FLOW_RETURN ? FLOW_NORMAL : flow, &result);
    act->on_return = act->innermost = NULL;
    unit->site = *caller;
    if (!ev->ir.function) { /* no instruction that is still wanted came from this call */
        caller->caller = ev->spare_sites;
        ev->spare_sites = caller;
    }
    return readable(ev, result);
}

static Value call_function(Evaluator *ev, const Function *function, const Args *args) {
    if (function->scope->is_generator)
        return call_generator(ev, function, args, list_value(ev, NULL, 0));
    Activation act = {.frame = bind_arguments(ev, function, args), .is_staged = function->is_staged};
    Value result = run_body(ev, &act);
    frame_release(ev, act.frame);
    return result;
}

static bool lists_word(const char *words, const Name *word) {
    for (const char *at = words; at && word->length && (at = strstr(at, word->text)); at++)
        if ((at == words || at[-1] == ' ') && (at[word->length] == ' ' || !at[word->length]))
            return true;
    return words && *words == '*';
}

static Value call_builtin(Evaluator *ev, const Builtin *builtin, const Args *args) {
    if (args->count < builtin->least || args->count > builtin->most) {
        uint32_t bound = args->count < builtin->least ? builtin->least : builtin->most;
        FAIL_SIGNATURE(ev, "%s() takes %s%u argument%s, not %u", builtin->name,
                       builtin->least == builtin->most ? ""
                       : bound == builtin->least       ? "at least "
                                                       : "at most ",
                       bound, bound == 1 ? "" : "s", args->count);
    }
    for (uint32_t i = 0; i < 2 * args->keyword_count; i += 2)
        if (!lists_word(builtin->keywords, args->keywords[i].string))
            FAIL_SIGNATURE(ev, "%s() has no parameter '%s'", builtin->name, args->keywords[i].string->text);
    return builtin->run(ev, args);
}

NOINLINE Value call_with_self(Evaluator *ev, Value callee, Value self, const Args *args) {
    Value space[6], *items = args->count < COUNT_OF(space) ? space : NEW_ARRAY(ev->unit, Value, args->count + 1);
    items[0] = self;
    for (uint32_t i = 0; i < args->count; i++)
        items[i + 1] = args->items[i];
    return call_value(ev, callee, &(Args){items, args->count + 1, args->keywords, args->keyword_count});
}

Value call_value(Evaluator *ev, Value callee, const Args *args) {
    if (callee.kind == V_FUNCTION)
        return call_function(ev, callee.function, args);
    unit_check_stack(ev->unit);
    switch (callee.kind) {
    case V_BUILTIN: return call_builtin(ev, callee.builtin, args);
    case V_METHOD: return call_with_self(ev, callee.sequence->items[0], callee.sequence->items[1], args);
    case V_STATIC_METHOD: return call_value(ev, callee.sequence->items[0], args);
    case V_CLASS: return construct(ev, callee.class, args);
    case V_FOREIGN: return callee.foreign->call(ev, callee.foreign, args);
    default: break;
    }
    Value method = class_lookup(ev, class_of(ev, callee), ev->names.call_);
    if (method.kind == V_UNBOUND)
        raise_error(ev, "TypeError", "%s cannot be called", type_name(ev, callee));
    return call_value(ev, bind_member(ev, method, callee, class_of(ev, callee)), args);
}

Args evaluate_arguments(Evaluator *ev, Activation *act, Nodes nodes, Values *values) {
    uint32_t positional = 0;
    for (uint32_t i = 0; i < nodes.count; i++) {
        const Node *node = nodes.items[i];
        if (node->kind == N_KEYWORD)
            PUSH(ev->unit, *values, name_value(node->name));
        add_element(ev, act, node->kind == N_KEYWORD ? node->a : node, values);
        if (node->kind != N_KEYWORD && node->kind != N_DOUBLE_STAR)
            positional = values->count;
    }
    for (uint32_t i = positional; i < values->count; i += 2)
        values->items[i] = name_value(expect_string(ev, values->items[i], "a keyword"));
    return (Args){values->items, positional, values->items + positional, (values->count - positional) / 2};
}

Value evaluate_call(Evaluator *ev, Activation *act, const Node *node) {
    const Node *named = node->a;
    Value self = UNBOUND, callee = evaluate(ev, act, named->kind == N_ATTRIBUTE ? named->a : named), space[6];
    if (named->kind == N_ATTRIBUTE) { /* a method is called without being bound, which would take memory */
        ev->unit->site.loc = named->loc;
        Value method = find_method(ev, callee, named->name);
        self = method.kind == V_UNBOUND ? UNBOUND : callee;
        callee = method.kind == V_UNBOUND ? get_attribute(ev, callee, named->name) : method;
    }
    Values values = {space, 0, COUNT_OF(space)};
    Args args = evaluate_arguments(ev, act, node->items, &values);
    ev->unit->site.loc = node->loc;
    return self.kind == V_UNBOUND ? call_value(ev, callee, &args) : call_with_self(ev, callee, self, &args);
}
