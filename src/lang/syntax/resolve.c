/* resolve.c: binds every name in one walk. The bindings in force form a stack, and a table gives each name's newest. */
#include "base/diagnostic.h"
#include "lang/syntax/tree.h"
#include <string.h>

typedef enum {
    SEEN_EVERYWHERE,
    SEEN_IN_CLASS_BODY, /* not from the functions, classes and comprehensions in it */
    SEEN_IN_METHODS,    /* __class__ */
} Visibility;

typedef struct {
    Declaration declaration;
    uint32_t shadowed;    /* the name's binding before this one, or 0 */
    uint32_t level, slot; /* the level of a module's frame is 0 */
    uint8_t kind, visibility;
    bool is_of_comprehension;
} Binding;

typedef struct {
    const Name *name;
    uint32_t newest;    /* index of a binding, or 0 */
    uint32_t last_call; /* the latest call that has it as a keyword */
} Symbol;

/* A scope, or a comprehension in it. */
typedef struct {
    Scope *scope;
    uint32_t level, first_binding, first_slot;
    bool is_comprehension;
    const Name *class; /* the innermost around it, or NULL */
} Block;

typedef struct {
    Unit *unit;
    Pool *pool;
    Symbol *symbols;
    uint32_t symbol_count, symbol_capacity, calls;
    VECTOR(Binding) bindings; /* the first stands for every global */
    VECTOR(const Name *) slots;
    Block block;
    const Name *super_name, *class_name;
} Resolver;

enum { FIRST_SYMBOL_CAPACITY = 64 };

#define FAIL_AT(r, loc, ...) unit_fail_at((r)->unit, loc, "syntax", __VA_ARGS__)

/* Inside a class C, __private stands for _C__private. */
static const Name *mangled(const Resolver *r, const Name *name) {
    if (!r->block.class || strncmp(name->text, "__", 2) != 0 || !strcmp(name->text + name->length - 2, "__"))
        return name;
    const char *class = r->block.class->text + strspn(r->block.class->text, "_");
    return *class ? name_of(r->unit, unit_format(r->unit, "_%s%s", class, name->text)) : name;
}

/* The name's symbol, or the empty one where it belongs. */
static Symbol *find_symbol(const Resolver *r, const Name *name) {
    for (uint32_t i = name->hash;; i++) {
        Symbol *symbol = &r->symbols[i & (r->symbol_capacity - 1)];
        if (symbol->name == name || !symbol->name)
            return symbol;
    }
}

static void grow_symbols(Resolver *r) {
    Symbol *old = r->symbols;
    uint32_t old_capacity = r->symbol_capacity;
    r->symbol_capacity = MAX(2 * old_capacity, FIRST_SYMBOL_CAPACITY);
    r->symbols = NEW_ARRAY(r->unit, Symbol, r->symbol_capacity);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (old[i].name)
            *find_symbol(r, old[i].name) = old[i];
}

static Symbol *add_symbol(Resolver *r, const Name *name) {
    if (r->symbol_count >= r->symbol_capacity / 2)
        grow_symbols(r);
    Symbol *symbol = find_symbol(r, name);
    r->symbol_count += !symbol->name;
    symbol->name = name;
    return symbol;
}

/* The index of the binding that the name has here. */
static uint32_t look_up(const Resolver *r, const Name *name) {
    for (uint32_t index = find_symbol(r, name)->newest;; index = r->bindings.items[index].shadowed) {
        const Binding *binding = &r->bindings.items[index];
        if (binding->visibility == SEEN_EVERYWHERE ||
            (binding->visibility == SEEN_IN_CLASS_BODY ? index >= r->block.first_binding
                                                       : binding->level < r->block.level))
            return index;
    }
}

static Binding *add_binding(Resolver *r, Declaration declaration, BindingKind kind, Visibility visibility) {
    Symbol *symbol = add_symbol(r, declaration.name);
    PUSH(r->unit, r->bindings,
         (Binding){declaration, symbol->newest, r->block.level, 0, kind, visibility, r->block.is_comprehension});
    symbol->newest = r->bindings.count - 1;
    return &r->bindings.items[symbol->newest];
}

static void add_slot(Resolver *r, Declaration declaration, Visibility visibility) {
    add_binding(r, declaration, BIND_SLOT, visibility)->slot = r->slots.count - r->block.first_slot;
    PUSH(r->unit, r->slots, declaration.name);
}

static const char *keyword_of(DeclarationKind kind) { return kind == DECLARED_GLOBAL ? "global" : "nonlocal"; }

static void check_redeclaration(Resolver *r, const Declaration *old, const Declaration *again) {
    const char *name = again->name->text;
    if (again->kind == DECLARED_PARAMETER)
        FAIL_AT(r, MAX(old->loc, again->loc), "there are two parameters named '%s'", name);
    if (again->kind < DECLARED_GLOBAL || again->kind == old->kind)
        return;
    if (old->kind == DECLARED_LOCAL)
        FAIL_AT(r, again->loc, "'%s' is assigned before it is declared %s", name, keyword_of(again->kind));
    FAIL_AT(r, again->loc, "'%s' cannot be both %s and %s", name,
            old->kind == DECLARED_PARAMETER ? "a parameter" : keyword_of(old->kind), keyword_of(again->kind));
}

static void add_declaration(Resolver *r, Declaration declaration) {
    declaration.name = mangled(r, declaration.name);
    uint32_t index = look_up(r, declaration.name);
    Binding old = r->bindings.items[index];
    bool is_in_class = r->block.scope->kind == SCOPE_CLASS && !r->block.is_comprehension;
    Visibility visibility = is_in_class ? SEEN_IN_CLASS_BODY : SEEN_EVERYWHERE;
    if (index >= r->block.first_binding) {
        check_redeclaration(r, &old.declaration, &declaration);
    } else if (declaration.kind == DECLARED_NONLOCAL) {
        if (old.kind != BIND_SLOT)
            FAIL_AT(r, declaration.loc, "no enclosing function has a variable '%s'", declaration.name->text);
        Binding *binding = add_binding(r, declaration, BIND_SLOT, visibility);
        binding->level = old.level;
        binding->slot = old.slot;
    } else if (declaration.kind == DECLARED_GLOBAL || is_in_class) {
        add_binding(r, declaration, declaration.kind == DECLARED_GLOBAL ? BIND_GLOBAL : BIND_CLASS, visibility);
    } else {
        add_slot(r, declaration, visibility);
    }
}

static void close_block(Resolver *r, const Block *outer) {
    while (r->bindings.count > r->block.first_binding) {
        const Binding *binding = &r->bindings.items[--r->bindings.count];
        find_symbol(r, binding->declaration.name)->newest = binding->shadowed;
    }
    r->block = *outer;
}

static void resolve_name(Resolver *r, Node *node) {
    node->name = mangled(r, node->name);
    uint32_t index = look_up(r, node->name);
    const Binding *binding = &r->bindings.items[index];
    if (binding->declaration.kind >= DECLARED_GLOBAL && index >= r->block.first_binding &&
        node->loc < binding->declaration.loc)
        FAIL_AT(r, binding->declaration.loc, "'%s' is used before it is declared %s", node->name->text,
                keyword_of(binding->declaration.kind));
    node->binding.kind = binding->kind;
    if (binding->kind == BIND_SLOT) {
        node->binding.depth = (uint16_t)(r->block.level - binding->level);
        node->binding.index = binding->slot;
    }
}

static void resolve(Resolver *r, Node *node);

static void resolve_all(Resolver *r, Nodes nodes) {
    for (uint32_t i = 0; i < nodes.count; i++)
        resolve(r, nodes.items[i]);
}

static void resolve_body(Resolver *r, Scope *scope) {
    const ParsedScope *parsed = (const ParsedScope *)scope;
    for (uint32_t i = 0; i < parsed->declaration_count; i++)
        add_declaration(r, parsed->declarations[i]);
    resolve_all(r, scope->body);
    scope->slot_count = r->slots.count - r->block.first_slot;
    r->slots.count = r->block.first_slot;
    if (scope->slot_count)
        scope->slot_names = pool_copy(r->pool, r->slots.items + r->slots.count, scope->slot_count * sizeof(Name *));
}

static NOINLINE void resolve_scope(Resolver *r, Scope *scope) {
    uint32_t count = named_count(scope) + scope->has_star + scope->has_double_star;
    for (uint32_t i = 0; i < count; i++) {
        resolve(r, scope->parameters[i].annotation);
        resolve(r, scope->parameters[i].fallback);
    }
    Block outer = r->block;
    if (outer.level == UINT16_MAX)
        unit_fail_at(r->unit, scope->loc, "limit", "functions nest more than %d deep", UINT16_MAX);
    r->block = (Block){.scope = scope,
                       .level = outer.level + 1,
                       .first_binding = r->bindings.count,
                       .first_slot = r->slots.count,
                       .class = scope->kind == SCOPE_CLASS ? scope->name : outer.class};
    if (scope->kind == SCOPE_CLASS)
        add_slot(r, (Declaration){r->class_name, scope->loc, DECLARED_LOCAL}, SEEN_IN_METHODS);
    const Loc *locs = ((ParsedScope *)scope)->parameter_locs;
    for (uint32_t i = 0; i < count; i++) {
        scope->parameters[i].name = mangled(r, scope->parameters[i].name);
        add_declaration(r, (Declaration){scope->parameters[i].name, locs[i], DECLARED_PARAMETER});
    }
    resolve_body(r, scope);
    close_block(r, &outer);
}

static void declare_targets(Resolver *r, const Node *target) {
    check_stack_at(r->unit, target->loc);
    if (target->kind == N_NAME)
        add_declaration(r, (Declaration){target->name, target->loc, DECLARED_LOCAL});
    else if (target->kind == N_STAR)
        declare_targets(r, target->a);
    else if (target->kind == N_TUPLE || target->kind == N_LIST)
        for (uint32_t i = 0; i < target->items.count; i++)
            declare_targets(r, target->items.items[i]);
}

/* Only the first iterable is evaluated outside the comprehension. */
static NOINLINE void resolve_comprehension(Resolver *r, Node *node) {
    Nodes clauses = node->items;
    resolve(r, clauses.items[0]->b);
    Block outer = r->block;
    r->block.first_binding = r->bindings.count;
    r->block.is_comprehension = true;
    for (uint32_t i = 0; i < clauses.count; i++)
        declare_targets(r, clauses.items[i]->a);
    resolve(r, clauses.items[0]->a);
    resolve_all(r, clauses.items[0]->items);
    resolve_all(r, (Nodes){clauses.items + 1, clauses.count - 1});
    resolve(r, node->a);
    close_block(r, &outer);
}

static NOINLINE void check_walrus(Resolver *r, const Node *target) {
    if (!r->block.is_comprehension)
        return;
    if (r->block.scope->kind == SCOPE_CLASS)
        FAIL_AT(r, target->loc, "':=' cannot be used in a comprehension in a class body");
    if (r->bindings.items[look_up(r, target->name)].is_of_comprehension)
        FAIL_AT(r, target->loc, "':=' cannot assign to the comprehension's variable '%s'", target->name->text);
}

static NOINLINE void check_keywords(Resolver *r, Nodes arguments) {
    if (arguments.count < 2)
        return;
    NodeKind second_last = arguments.items[arguments.count - 2]->kind;
    if (second_last != N_KEYWORD && second_last != N_DOUBLE_STAR)
        return;
    r->calls++;
    for (uint32_t i = 0; i < arguments.count; i++) {
        const Node *keyword = arguments.items[i];
        if (keyword->kind != N_KEYWORD)
            continue;
        Symbol *symbol = add_symbol(r, keyword->name);
        if (symbol->last_call == r->calls)
            FAIL_AT(r, keyword->loc, "the keyword argument '%s' is given twice", keyword->name->text);
        symbol->last_call = r->calls;
    }
}

/* In a method, `super()` becomes `super(__class__, self)`. */
static NOINLINE void complete_super(Resolver *r, Node *call) {
    const Scope *function = r->block.scope;
    if (!function->positional_count || r->bindings.items[look_up(r, r->super_name)].kind != BIND_GLOBAL ||
        r->bindings.items[look_up(r, r->class_name)].kind != BIND_SLOT)
        return;
    Node *arguments[] = {pool_node(r->pool, N_NAME, call->loc), pool_node(r->pool, N_NAME, call->loc)};
    arguments[0]->name = r->class_name;
    resolve_name(r, arguments[0]);
    arguments[1]->name = function->parameters[0].name;
    arguments[1]->binding.kind = BIND_SLOT;
    call->items = (Nodes){pool_copy(r->pool, arguments, sizeof arguments), COUNT_OF(arguments)};
}

/* Resolves all children but the one that a long chain would continue through, and returns that one. */
static Node *resolve_children(Resolver *r, Node *node) {
    unsigned children = node_children[node->kind];
    if (node->kind == N_AND || node->kind == N_OR) {
        resolve(r, node->a);
        return node->b;
    }
    if (children & HAS_B)
        resolve(r, node->b);
    if (children & HAS_C)
        resolve(r, node->c);
    if (children & HAS_ITEMS)
        resolve_all(r, node->items);
    if (node->kind == N_IF && node->otherwise.count == 1) {
        resolve(r, node->a);
        return node->otherwise.items[0];
    }
    if (children & HAS_OTHERWISE)
        resolve_all(r, node->otherwise);
    if (children & HAS_SCOPE)
        resolve_scope(r, node->scope);
    return children & HAS_A ? node->a : NULL;
}

static void resolve(Resolver *r, Node *node) {
    for (; node; node = resolve_children(r, node)) {
        if (node->kind == N_NAME) {
            resolve_name(r, node);
            return;
        }
        check_stack_at(r->unit, node->loc);
        if (node->kind == N_COMPREHENSION) {
            resolve_comprehension(r, node);
            return;
        }
        if (node->kind == N_CALL && !node->items.count && node->a->kind == N_NAME && node->a->name == r->super_name) {
            resolve_name(r, node->a);
            complete_super(r, node);
            return;
        }
        if (node->kind == N_CALL || node->kind == N_CLASS)
            check_keywords(r, node->kind == N_CALL ? node->items : node->otherwise);
        else if (node->kind == N_WALRUS)
            check_walrus(r, node->a);
        else if (node->kind == N_ATTRIBUTE)
            node->name = mangled(r, node->name);
    }
}

void resolve_module(Pool *pool, Scope *module) {
    Resolver r = {.unit = pool->unit,
                  .pool = pool,
                  .block = {.scope = module, .first_binding = 1},
                  .super_name = name_of(pool->unit, "super"),
                  .class_name = name_of(pool->unit, "__class__")};
    grow_symbols(&r);
    PUSH(r.unit, r.bindings, (Binding){.kind = BIND_GLOBAL});
    resolve_body(&r, module);
}
