/* Warning of a kernel that is called and not launched. A call that is kept may be launched later, or only in another
 * specialisation, so the warning is for one that a statement throws away. */
#include "lang/core/core.h"

static void warn(Evaluator *ev, const KernelCall *call, const char *mend) {
    unit_report(ev->unit, SEVERITY_WARNING, &(Site){.loc = call->loc}, "lost-result",
                "the kernel '%s' is called and never launched, so it does not run; %s", call->name->text, mend);
}

static KernelCall *find(Evaluator *ev, Value object) {
    for (uint32_t i = ev->unlaunched.count; object.kind == V_OBJECT && i--;) {
        count_steps(ev, i % 64 == 63);
        if (ev->unlaunched.items[i].object == object.object)
            return &ev->unlaunched.items[i];
    }
    return NULL;
}

void kernel_call_made(Evaluator *ev, Value object, const Name *name) {
    if (object.kind == V_OBJECT)
        PUSH(ev->unit, ev->unlaunched,
             (KernelCall){.object = object.object, .name = name, .loc = user_loc(ev->unit, &ev->unit->site)});
}

void kernel_call_launched(Evaluator *ev, Value object) {
    KernelCall *call = find(ev, object);
    if (call)
        *call = ev->unlaunched.items[--ev->unlaunched.count];
}

static void drop(Evaluator *ev, Value value) {
    KernelCall *call = find(ev, value.kind == V_METHOD ? value.sequence->items[1] : value);
    if (!call)
        return;
    if (!ev->ir.function)
        warn(ev, call, "add .launch(grid=..., block=...), in a @cute.jit function");
    else if (ev->ir.function->host)
        warn(ev, call, "to call it from a kernel, mark it @cute.jit instead");
    else
        call->is_dropped = true; /* whatever gave it may have kept it too */
}

void kernel_calls_drop(Evaluator *ev, Value value) {
    Span items = value.kind == V_TUPLE  ? (Span){value.sequence->items, value.sequence->count}
                 : value.kind == V_LIST ? container_span(ev, value.container)
                                        : (Span){&value, 1};
    count_steps(ev, items.count / 16);
    for (uint32_t i = 0; i < items.count; i++)
        drop(ev, items.items[i]);
}

void kernel_calls_report(Evaluator *ev) {
    for (uint32_t i = 0; i < ev->unlaunched.count; i++)
        if (ev->unlaunched.items[i].is_dropped)
            warn(ev, &ev->unlaunched.items[i], "add .launch(grid=..., block=...)");
    ev->unlaunched.count = 0;
}
