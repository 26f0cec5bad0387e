/* parser.c: the entry point, and what expressions and statements share: lists, targets, scopes and parameters. */
#include "lang/syntax/parser.h"
#include <string.h>

void expect(Parser *p, TokenKind kind, const char *what) {
    if (!accept(p, kind))
        lexer_expected(&p->lexer, what);
}

const Name *expect_name(Parser *p, const char *what) {
    const Name *name = p->lexer.now.token.name;
    expect(p, T_NAME, what);
    return name;
}

bool at_word(const Parser *p, const char *word) {
    const Token *token = &p->lexer.now.token;
    return token->kind == T_NAME && token->name->text[0] == word[0] && !strcmp(token->name->text, word);
}

Lookahead look_ahead(const Parser *p) { return (Lookahead){p->lexer.now, p->lexer.brackets[0], p->declarations.count}; }

void skip_token(Parser *p) {
    if (peek(p) == T_STRING)
        parse_strings(p);
    else
        advance(p);
}

void look_back(Parser *p, const Lookahead *start) {
    p->lexer.now = start->cursor;
    p->lexer.brackets[0] = start->outermost_bracket;
    p->declarations.count = start->declaration_count;
}

Node *take_node(Parser *p, NodeKind kind) {
    Node *node = new_node(p, kind, here(p));
    advance(p);
    return node;
}

Node *new_unsupported(Parser *p, Loc loc, const char *description) {
    Node *node = new_node(p, N_UNSUPPORTED, loc);
    node->name = name_of(p->lexer.unit, description);
    return node;
}

Nodes pop_items(Parser *p, uint32_t first) {
    uint32_t count = p->pending.count - first;
    p->pending.count = first;
    return (Nodes){count ? pool_copy(&p->pool, p->pending.items + first, count * sizeof(Node *)) : NULL, count};
}

void declare(Parser *p, DeclarationKind kind, const Name *name, Loc loc) {
    if (p->scope_kind != SCOPE_MODULE)
        PUSH(p->lexer.unit, p->declarations, (Declaration){name, loc, kind});
}

Node *parse_bound_name(Parser *p, const char *what) {
    Node *node = new_node(p, N_NAME, here(p));
    node->name = expect_name(p, what);
    declare(p, DECLARED_LOCAL, node->name, node->loc);
    return node;
}

static const char *describe_bad_target(const Node *node) {
    switch (node->kind) {
    case N_NONE: return "None";
    case N_BOOL: return node->integer ? "True" : "False";
    case N_CALL: return "the result of a call";
    case N_STAR: return "a starred name outside a tuple or list";
    default: return node->kind <= N_FSTRING ? "a literal" : "an expression";
    }
}

void bind_target(Parser *p, const Node *target, TargetUse use) {
    check_stack_at(p->lexer.unit, target->loc);
    if (target->kind == N_NAME) {
        if (use != TARGET_OF_COMPREHENSION)
            declare(p, DECLARED_LOCAL, target->name, target->loc);
    } else if (target->kind == N_TUPLE || target->kind == N_LIST) {
        for (uint32_t i = 0, stars = 0; i < target->items.count; i++) {
            const Node *item = target->items.items[i];
            if (item->kind == N_STAR && use == TARGET_DELETED)
                FAIL_AT(p, item->loc, "cannot delete a starred name");
            if (item->kind == N_STAR && stars++)
                FAIL_AT(p, item->loc, "only one target can be starred");
            bind_target(p, item->kind == N_STAR ? item->a : item, use);
        }
    } else if (target->kind != N_ATTRIBUTE && target->kind != N_SUBSCRIPT) {
        FAIL_AT(p, target->loc, "cannot %s %s", use == TARGET_DELETED ? "delete" : "assign to",
                describe_bad_target(target));
    }
}

Scope *new_scope(Parser *p, ScopeKind kind, const Name *name, Loc loc) {
    Scope *scope = &NEW(p->lexer.unit, ParsedScope)->scope;
    scope->kind = kind;
    scope->name = name;
    scope->loc = loc;
    return scope;
}

OuterScope enter_scope(Parser *p, const Scope *scope) {
    OuterScope outer = {p->declarations.count, p->scope_kind, p->in_loop, p->has_yield};
    p->scope_kind = scope->kind;
    p->in_loop = p->has_yield = false;
    return outer;
}

void leave_scope(Parser *p, Scope *scope, OuterScope outer) {
    ParsedScope *parsed = (ParsedScope *)scope;
    parsed->declaration_count = p->declarations.count - outer.first_declaration;
    if (parsed->declaration_count)
        parsed->declarations = pool_copy(&p->pool, p->declarations.items + outer.first_declaration,
                                         parsed->declaration_count * sizeof(Declaration));
    p->declarations.count = outer.first_declaration;
    p->scope_kind = outer.scope_kind;
    p->in_loop = outer.in_loop;
    scope->is_generator = p->has_yield;
    p->has_yield = outer.has_yield;
}

static WrittenParameter parse_parameter(Parser *p, bool is_annotated, bool is_starred) {
    WrittenParameter written = {.loc = here(p)};
    written.parameter.name = expect_name(p, "a parameter's name");
    if (is_annotated && accept(p, T_COLON)) {
        if (is_starred)
            parse_element(p);
        else
            written.parameter.annotation = parse_expression(p);
    }
    if (is_starred && peek(p) == T_EQUALS)
        FAIL_AT(p, here(p), "a starred parameter cannot have a default");
    if (accept(p, T_EQUALS))
        written.parameter.fallback = parse_expression(p);
    return written;
}

/* Moves the parameters from `first` on into the scope in the order of their slots, where *args follows the
 * keyword-only ones. */
static void store_parameters(Parser *p, Scope *scope, uint32_t first) {
    uint32_t count = p->parameters.count - first, star = scope->positional_count;
    if (!count)
        return;
    Loc *locs = ((ParsedScope *)scope)->parameter_locs = NEW_ARRAY(p->lexer.unit, Loc, count);
    scope->parameters = NEW_ARRAY(p->lexer.unit, Parameter, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = i;
        if (scope->has_star && i >= star && i <= star + scope->keyword_only_count)
            slot = i == star ? star + scope->keyword_only_count : i - 1;
        scope->parameters[slot] = p->parameters.items[first + i].parameter;
        locs[slot] = p->parameters.items[first + i].loc;
    }
    p->parameters.count = first;
}

void parse_parameters(Parser *p, Scope *scope, TokenKind closer) {
    uint32_t first = p->parameters.count;
    bool is_annotated = closer == T_CLOSE_PAREN, has_default = false;
    Loc star = 0;
    while (peek(p) != closer) {
        Loc loc = here(p);
        if (scope->has_double_star)
            FAIL_AT(p, loc, "no parameter can follow the one with '**'");
        if (accept_operator(p, OP_DIV)) {
            if (star || scope->positional_only_count || !scope->positional_count)
                FAIL_AT(p, loc, "'/' can appear once, after a parameter and before '*'");
            scope->positional_only_count = scope->positional_count;
        } else if (accept_operator(p, OP_MUL)) {
            if (star)
                FAIL_AT(p, loc, "'*' can appear only once among parameters");
            star = loc;
            scope->has_star = peek(p) != T_COMMA && peek(p) != closer;
            if (scope->has_star)
                PUSH(p->lexer.unit, p->parameters, parse_parameter(p, is_annotated, true));
        } else if (accept_operator(p, OP_POW)) {
            scope->has_double_star = true;
            PUSH(p->lexer.unit, p->parameters, parse_parameter(p, is_annotated, true));
        } else {
            WrittenParameter written = parse_parameter(p, is_annotated, false);
            if (!star && has_default && !written.parameter.fallback)
                FAIL_AT(p, loc, "parameter '%s' needs a default, as one before it has", written.parameter.name->text);
            has_default |= written.parameter.fallback != NULL;
            ++*(star ? &scope->keyword_only_count : &scope->positional_count);
            PUSH(p->lexer.unit, p->parameters, written);
        }
        if (!accept(p, T_COMMA))
            break;
    }
    expect(p, closer, is_annotated ? "',' or ')'" : "',' or ':'");
    if (star && !scope->has_star && !scope->keyword_only_count)
        FAIL_AT(p, star, "a bare '*' must be followed by a named parameter");
    store_parameters(p, scope, first);
}

const Scope *parse_module(Unit *unit, const Source *source) {
    Loc caller = unit->site.loc;
    Parser *p = NEW(unit, Parser);
    p->pool.unit = unit;
    lexer_start(&p->lexer, unit, source);
    Scope *module = new_scope(p, SCOPE_MODULE, name_of(unit, "<module>"), source->start);
    module->body = parse_statements(p);
    resolve_module(&p->pool, module);
    unit->site.loc = caller;
    return module;
}
