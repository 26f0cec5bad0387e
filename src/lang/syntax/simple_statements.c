/* simple_statements.c: the statements that fit on a line. */
#include "lang/syntax/parser.h"
#include <string.h>

static bool at_statement_end(const Parser *p) { return peek(p) == T_NEWLINE || peek(p) == T_SEMICOLON; }

void skip_type_parameters(Parser *p) {
    if (!accept(p, T_OPEN_SQUARE))
        return;
    do {
        bool is_starred = accept_operator(p, OP_MUL) || accept_operator(p, OP_POW);
        expect_name(p, "a type parameter");
        if (!is_starred && accept(p, T_COLON))
            parse_expression(p);
    } while (accept(p, T_COMMA) && peek(p) != T_CLOSE_SQUARE);
    expect(p, T_CLOSE_SQUARE, "',' or ']'");
}

/* Reads the rest of a dotted name that starts with `name`. */
static const Name *finish_dotted_name(Parser *p, const Name *name) {
    if (peek(p) != T_DOT)
        return name;
    Text *text = &p->lexer.scratch;
    text_add(text, name->text);
    while (accept(p, T_DOT)) {
        text_add(text, ".");
        text_add(text, expect_name(p, "a module's name")->text);
    }
    name = name_intern(text->unit, text->bytes, text->length);
    text->length = 0;
    return name;
}

static Node *parse_alias(Parser *p, bool is_module) {
    Node *alias = new_node(p, N_ALIAS, here(p)), *bound = alias->a = new_node(p, N_NAME, here(p));
    bound->name = expect_name(p, is_module ? "a module's name" : "a name to import");
    alias->name = is_module ? finish_dotted_name(p, bound->name) : bound->name;
    alias->integer = accept(p, T_AS);
    if (alias->integer) {
        bound->loc = here(p);
        bound->name = expect_name(p, "a name after 'as'");
    }
    declare(p, DECLARED_LOCAL, bound->name, bound->loc);
    return alias;
}

static Nodes parse_aliases(Parser *p, bool are_modules) {
    uint32_t first = p->pending.count;
    bool is_bracketed = !are_modules && accept(p, T_OPEN_PAREN);
    do
        push_item(p, parse_alias(p, are_modules));
    while (accept(p, T_COMMA) && peek(p) != T_CLOSE_PAREN);
    if (is_bracketed)
        expect(p, T_CLOSE_PAREN, "',' or ')'");
    return pop_items(p, first);
}

static Node *parse_import_from(Parser *p) {
    advance(p);
    Node *node = new_node(p, N_IMPORT_FROM, here(p));
    for (; peek(p) == T_DOT || peek(p) == T_ELLIPSIS; advance(p))
        node->integer += peek(p) == T_DOT ? 1 : 3;
    node->name = node->integer && peek(p) == T_IMPORT ? name_of(p->lexer.unit, "")
                                                      : finish_dotted_name(p, expect_name(p, "a module's name"));
    expect(p, T_IMPORT, "'import'");
    if (at_operator(p, OP_MUL) && p->scope_kind != SCOPE_MODULE)
        FAIL_AT(p, here(p), "'import *' is only allowed at the top level of a module");
    if (!accept_operator(p, OP_MUL))
        node->items = parse_aliases(p, false);
    return node;
}

static Node *parse_name_declaration(Parser *p, DeclarationKind kind) {
    if (kind == DECLARED_NONLOCAL && p->scope_kind == SCOPE_MODULE)
        FAIL_AT(p, here(p), "'nonlocal' is outside a function");
    Node *node = take_node(p, N_PASS);
    do {
        Loc loc = here(p);
        declare(p, kind, expect_name(p, "a name"), loc);
    } while (accept(p, T_COMMA));
    return node;
}

static Node *parse_delete(Parser *p) {
    Node *node = take_node(p, N_DELETE);
    uint32_t first = p->pending.count;
    do {
        Node *target = parse_target(p);
        bind_target(p, target, TARGET_DELETED);
        push_item(p, target);
    } while (accept(p, T_COMMA) && !at_statement_end(p));
    node->items = pop_items(p, first);
    return node;
}

static Node *parse_assignment(Parser *p, Node *value) {
    Node *node = new_node(p, N_ASSIGN, here(p));
    uint32_t first = p->pending.count;
    while (accept(p, T_EQUALS)) {
        bind_target(p, value, TARGET_ASSIGNED);
        push_item(p, value);
        value = parse_values(p);
    }
    node->a = reject_star(p, value);
    node->items = pop_items(p, first);
    return node;
}

/* `target op= value` or `target: type = value`. */
static Node *parse_single_assignment(Parser *p, Node *target, Loc start) {
    Token token = p->lexer.now.token;
    if (target->kind == N_TUPLE || target->kind == N_LIST)
        FAIL_AT(p, target->loc, "%s takes a single target",
                token.kind == T_COLON ? "an annotation" : "an augmented assignment");
    Node *node = take_node(p, token.kind == T_COLON ? N_ANNOTATED : N_AUGMENTED);
    node->a = target;
    if (token.kind == T_COLON) {
        node->b = parse_expression(p);
        node->c = accept(p, T_EQUALS) ? reject_star(p, parse_values(p)) : NULL;
    } else {
        node->op = token.op;
        node->b = reject_star(p, parse_values(p));
    }
    /* In Python, `(name): type` alone makes no variable. */
    if (node->kind == N_AUGMENTED || node->c || target->kind != N_NAME || target->loc == start)
        bind_target(p, target, TARGET_ASSIGNED);
    return node;
}

static Node *parse_type_alias(Parser *p, Loc loc) {
    parse_bound_name(p, "a name");
    skip_type_parameters(p);
    expect(p, T_EQUALS, "'='");
    parse_expression(p);
    return new_unsupported(p, loc, "a type statement");
}

static bool is_word(const Node *node, const char *word) {
    return node->kind == N_NAME && !strcmp(node->name->text, word);
}

static Node *parse_expression_statement(Parser *p) {
    Loc loc = here(p);
    Node *value = parse_values(p);
    if (peek(p) == T_EQUALS)
        return parse_assignment(p, value);
    if (peek(p) == T_AUGMENTED || peek(p) == T_COLON)
        return parse_single_assignment(p, value, loc);
    if (peek(p) == T_NAME && value->loc == loc && is_word(value, "type"))
        return parse_type_alias(p, loc);
    if (is_word(value, "print") && at_expression(p))
        FAIL_AT(p, loc, "'print' is a function; write print(...)");
    Node *node = new_node(p, N_EXPRESSION, value->loc);
    node->a = reject_star(p, value);
    return node;
}

static bool skip_docstring(Parser *p) {
    Cursor start = p->lexer.now;
    skip_plain_strings(p);
    if (at_statement_end(p))
        return true;
    p->lexer.now = start;
    return false;
}

static Node *parse_simple_statement(Parser *p) {
    Loc loc = here(p);
    Node *node;
    switch (peek(p)) {
    case T_PASS: return take_node(p, N_PASS);
    case T_BREAK:
    case T_CONTINUE:
        if (!p->in_loop)
            FAIL_AT(p, loc, "'%s' is outside a loop", p->lexer.now.token.name->text);
        return take_node(p, peek(p) == T_BREAK ? N_BREAK : N_CONTINUE);
    case T_RETURN:
        if (p->scope_kind != SCOPE_FUNCTION)
            FAIL_AT(p, loc, "'return' is outside a function");
        node = take_node(p, N_RETURN);
        node->a = at_expression(p) ? reject_star(p, parse_values(p)) : NULL;
        return node;
    case T_RAISE:
        node = take_node(p, N_RAISE);
        node->a = at_expression(p) ? parse_expression(p) : NULL;
        if (node->a && accept(p, T_FROM))
            parse_expression(p);
        return node;
    case T_ASSERT:
        node = take_node(p, N_ASSERT);
        node->a = parse_expression(p);
        node->b = accept(p, T_COMMA) ? parse_expression(p) : NULL;
        return node;
    case T_IMPORT:
        node = take_node(p, N_IMPORT);
        node->items = parse_aliases(p, true);
        return node;
    case T_FROM: return parse_import_from(p);
    case T_GLOBAL: return parse_name_declaration(p, DECLARED_GLOBAL);
    case T_NONLOCAL: return parse_name_declaration(p, DECLARED_NONLOCAL);
    case T_DEL: return parse_delete(p);
    case T_STRING: return skip_docstring(p) ? new_node(p, N_PASS, loc) : parse_expression_statement(p);
    default: return parse_expression_statement(p);
    }
}

void parse_simple_line(Parser *p) {
    do
        push_item(p, parse_simple_statement(p));
    while (accept(p, T_SEMICOLON) && peek(p) != T_NEWLINE);
    expect(p, T_NEWLINE, peek(p) == T_EQUALS ? "'==' to compare" : "the end of the statement");
}
