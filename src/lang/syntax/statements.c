/* statements.c: indentation, and the statements that hold blocks. */
#include "lang/syntax/parser.h"

enum { DEEPEST_BLOCKS = 100 };

static int compare(uint32_t a, uint32_t b) { return (a > b) - (a < b); }

/* The sign of the current line's indentation less the current block's. */
static int compare_indent(Parser *p) {
    Indent line = p->lexer.now.indent;
    int order = compare(line.columns, p->indent.columns);
    if (order != compare(line.characters, p->indent.characters))
        FAIL_AT(p, here(p), "this indentation mixes tabs and spaces differently from the lines before it");
    return order;
}

bool continues_block(Parser *p, bool after_block) {
    if (peek(p) == T_END)
        return false;
    int order = compare_indent(p);
    if (order > 0)
        FAIL_AT(p, here(p), "%s",
                after_block ? "this line's indentation matches no enclosing block"
                            : "this line is indented, but no block starts before it");
    return order == 0;
}

Indent enter_block(Parser *p) {
    Indent outer = p->indent;
    Loc line_end = here(p);
    expect(p, T_NEWLINE, "a new line");
    if (peek(p) == T_END || compare_indent(p) <= 0)
        FAIL_AT(p, peek(p) == T_END ? line_end : here(p), "expected an indented block after the ':' on line %u",
                source_position(p->lexer.unit, line_end).line);
    if (++p->block_depth > DEEPEST_BLOCKS)
        unit_fail_at(p->lexer.unit, here(p), "limit", "blocks nest more than %d deep", DEEPEST_BLOCKS);
    p->indent = p->lexer.now.indent;
    return outer;
}

void leave_block(Parser *p, Indent outer) {
    p->indent = outer;
    p->block_depth--;
}

Nodes parse_block(Parser *p) {
    expect(p, T_COLON, peek(p) == T_EQUALS ? "'==' to compare" : "':'");
    if (peek(p) != T_NEWLINE) {
        uint32_t first = p->pending.count;
        parse_simple_line(p);
        return pop_items(p, first);
    }
    Indent outer = enter_block(p);
    Nodes body = parse_statements(p);
    leave_block(p, outer);
    return body;
}

/* Whether the statement goes on with this keyword. */
static bool at_clause(Parser *p, TokenKind keyword) { return peek(p) == keyword && compare_indent(p) == 0; }

static Nodes parse_else(Parser *p) {
    if (!at_clause(p, T_ELSE))
        return (Nodes){0};
    advance(p);
    if (peek(p) == T_IF)
        FAIL_AT(p, here(p), "write 'elif' for 'else if'");
    return parse_block(p);
}

static Nodes only(Parser *p, Node *node) { return (Nodes){pool_copy(&p->pool, &node, sizeof(Node *)), 1}; }

static Node *parse_branch(Parser *p) {
    Node *node = take_node(p, N_IF);
    node->a = parse_named(p);
    node->items = parse_block(p);
    return node;
}

static Node *parse_if(Parser *p) {
    Node *node = parse_branch(p), *last = node;
    for (; at_clause(p, T_ELIF); last = last->otherwise.items[0])
        last->otherwise = only(p, parse_branch(p));
    last->otherwise = parse_else(p);
    return node;
}

static Node *parse_loop(Parser *p) {
    Node *node = take_node(p, peek(p) == T_FOR ? N_FOR : N_WHILE);
    if (node->kind == N_FOR) {
        node->a = parse_tuple(p, parse_target);
        expect(p, T_IN, "'in'");
        bind_target(p, node->a, TARGET_ASSIGNED);
        node->b = reject_star(p, parse_tuple(p, parse_starred));
    } else {
        node->a = parse_named(p);
    }
    bool was_in_loop = p->in_loop;
    p->in_loop = true;
    node->items = parse_block(p);
    p->in_loop = was_in_loop;
    node->otherwise = parse_else(p);
    return node;
}

/* Whether the parenthesis after `with` encloses the managers, and is not part of the first one's expression. */
static NOINLINE bool at_bracketed_managers(Parser *p) {
    if (peek(p) != T_OPEN_PAREN)
        return false;
    Lookahead start = look_ahead(p);
    advance(p);
    bool is_expression = peek(p) == T_CLOSE_PAREN, starts_item = true;
    for (; p->lexer.now.depth && peek(p) != T_END; skip_token(p)) {
        if (p->lexer.now.depth == 1)
            is_expression |= peek(p) == T_FOR || peek(p) == T_YIELD || peek(p) == T_WALRUS ||
                             (starts_item && at_operator(p, OP_MUL));
        starts_item = peek(p) == T_COMMA;
    }
    advance(p);
    is_expression |= peek(p) != T_COLON;
    look_back(p, &start);
    return !is_expression;
}

static Node *parse_manager(Parser *p) {
    Node *node = new_node(p, N_WITH, here(p));
    node->a = parse_expression(p);
    if (accept(p, T_AS)) {
        node->b = parse_target(p);
        bind_target(p, node->b, TARGET_ASSIGNED);
    }
    return node;
}

static Node *parse_with(Parser *p) {
    advance(p);
    bool is_bracketed = at_bracketed_managers(p) && accept(p, T_OPEN_PAREN);
    Node *node = parse_manager(p), *last = node;
    for (; accept(p, T_COMMA) && peek(p) != T_CLOSE_PAREN; last = last->items.items[0])
        last->items = only(p, parse_manager(p));
    if (is_bracketed)
        expect(p, T_CLOSE_PAREN, "',' or ')'");
    last->items = parse_block(p);
    return node;
}

static Node *parse_handler(Parser *p, bool *has_group) {
    Node *handler = take_node(p, N_HANDLER);
    bool is_group = accept_operator(p, OP_MUL);
    *has_group |= is_group;
    if (is_group || at_expression(p)) {
        handler->a = parse_expression(p);
        handler->b = accept(p, T_AS) ? parse_bound_name(p, "a name after 'as'") : NULL;
    }
    handler->items = parse_block(p);
    if (!handler->a && at_clause(p, T_EXCEPT))
        FAIL_AT(p, handler->loc, "a bare 'except' must come last");
    return handler;
}

static Node *parse_try(Parser *p) {
    Node *node = take_node(p, N_TRY);
    bool has_group = false;
    node->items = parse_block(p);
    if (at_clause(p, T_EXCEPT)) {
        uint32_t first = p->pending.count;
        node->a = new_node(p, N_BLOCK, here(p));
        while (at_clause(p, T_EXCEPT))
            push_item(p, parse_handler(p, &has_group));
        node->a->items = pop_items(p, first);
        node->otherwise = parse_else(p);
    }
    if (at_clause(p, T_FINALLY)) {
        node->b = take_node(p, N_BLOCK);
        node->b->items = parse_block(p);
    }
    if (!node->a && !node->b) {
        continues_block(p, true);
        FAIL_AT(p, node->loc, "this 'try' has no 'except' or 'finally'");
    }
    return has_group ? new_unsupported(p, node->loc, "except*") : node;
}

static Node *parse_definition(Parser *p, Nodes decorators) {
    bool is_class = peek(p) == T_CLASS;
    advance(p);
    Node *node = new_node(p, is_class ? N_CLASS : N_FUNCTION, here(p));
    node->items = decorators;
    node->a = parse_bound_name(p, is_class ? "the class's name" : "the function's name");
    node->scope = new_scope(p, is_class ? SCOPE_CLASS : SCOPE_FUNCTION, node->a->name, node->loc);
    skip_type_parameters(p);
    if (!is_class) {
        expect(p, T_OPEN_PAREN, "'('");
        parse_parameters(p, node->scope, T_CLOSE_PAREN);
        if (accept(p, T_ARROW))
            parse_expression(p);
    } else if (peek(p) == T_OPEN_PAREN) {
        node->otherwise = parse_arguments(p);
    }
    OuterScope outer = enter_scope(p, node->scope);
    node->scope->body = parse_block(p);
    leave_scope(p, node->scope, outer);
    return node;
}

static Node *parse_compound(Parser *p);

static Node *parse_async(Parser *p, bool is_decorated) {
    Loc loc = here(p);
    advance(p);
    TokenKind kind = peek(p);
    if (kind != T_DEF && (is_decorated || (kind != T_FOR && kind != T_WITH)))
        lexer_expected(&p->lexer, is_decorated ? "'def'" : "'def', 'for' or 'with'");
    parse_compound(p);
    return new_unsupported(p, loc, kind == T_DEF ? "async def" : kind == T_FOR ? "async for" : "async with");
}

static Node *parse_decorated(Parser *p) {
    uint32_t first = p->pending.count;
    while (accept_operator(p, OP_MATMUL)) {
        Loc loc = here(p);
        push_item(p, parse_named(p));
        expect(p, T_NEWLINE, "a new line after the decorator");
        if (!continues_block(p, false))
            FAIL_AT(p, loc, "this decorator has no function or class after it");
    }
    Nodes decorators = pop_items(p, first);
    if (peek(p) == T_ASYNC)
        return parse_async(p, true);
    if (peek(p) != T_DEF && peek(p) != T_CLASS)
        lexer_expected(&p->lexer, "'def' or 'class' after a decorator");
    return parse_definition(p, decorators);
}

/* NULL if the line holds simple statements. */
static Node *parse_compound(Parser *p) {
    switch (peek(p)) {
    case T_IF: return parse_if(p);
    case T_FOR:
    case T_WHILE: return parse_loop(p);
    case T_WITH: return parse_with(p);
    case T_TRY: return parse_try(p);
    case T_DEF:
    case T_CLASS: return parse_definition(p, (Nodes){0});
    case T_ASYNC: return parse_async(p, false);
    case T_OPERATOR: return at_operator(p, OP_MATMUL) ? parse_decorated(p) : NULL;
    case T_ELIF:
    case T_ELSE:
    case T_EXCEPT:
    case T_FINALLY:
        FAIL_AT(p, here(p), "'%s' continues no statement at this indentation", p->lexer.now.token.name->text);
    default: return at_match(p) ? parse_match(p) : NULL;
    }
}

Nodes parse_statements(Parser *p) {
    check_stack_at(p->lexer.unit, here(p));
    uint32_t first = p->pending.count;
    for (Node *compound = NULL; continues_block(p, compound != NULL);) {
        compound = parse_compound(p);
        if (compound)
            push_item(p, compound);
        else
            parse_simple_line(p);
    }
    return pop_items(p, first);
}
