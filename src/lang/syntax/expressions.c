/* expressions.c: expressions, by precedence climbing. */
#include "lang/syntax/parser.h"

bool at_expression(const Parser *p) {
    switch (peek(p)) {
    case T_OPERATOR:
        return at_operator(p, OP_ADD) || at_operator(p, OP_SUB) || at_operator(p, OP_INVERT) || at_operator(p, OP_MUL);
    case T_OPEN_PAREN:
    case T_OPEN_SQUARE:
    case T_OPEN_BRACE:
    case T_ELLIPSIS:
    case T_FALSE:
    case T_NONE:
    case T_TRUE:
    case T_AWAIT:
    case T_LAMBDA:
    case T_NOT: return true;
    default: return peek(p) >= T_NAME && peek(p) <= T_STRING;
    }
}

Node *reject_star(Parser *p, Node *value) {
    if (value->kind == N_STAR)
        FAIL_AT(p, value->loc, "'*' can only unpack into a call, tuple, list or set");
    return value;
}

static Node *parse_unpacking(Parser *p, NodeKind kind) {
    Node *node = take_node(p, kind);
    node->a = parse_operators(p, LEVEL_BIT_OR);
    return node;
}

Node *parse_starred(Parser *p) { return at_operator(p, OP_MUL) ? parse_unpacking(p, N_STAR) : parse_expression(p); }

Node *parse_element(Parser *p) { return at_operator(p, OP_MUL) ? parse_unpacking(p, N_STAR) : parse_named(p); }

Node *parse_target(Parser *p) {
    return at_operator(p, OP_MUL) ? parse_unpacking(p, N_STAR) : parse_operators(p, LEVEL_BIT_OR);
}

Node *parse_tuple(Parser *p, Node *(*parse_item)(Parser *)) {
    Loc loc = here(p);
    Node *item = parse_item(p);
    if (peek(p) != T_COMMA)
        return item;
    uint32_t first = p->pending.count;
    push_item(p, item);
    while (accept(p, T_COMMA) && at_expression(p))
        push_item(p, parse_item(p));
    Node *tuple = new_node(p, N_TUPLE, loc);
    tuple->items = pop_items(p, first);
    return tuple;
}

Node *parse_values(Parser *p) {
    Loc loc = here(p);
    if (!accept(p, T_YIELD))
        return parse_tuple(p, parse_starred);
    if (p->scope_kind != SCOPE_FUNCTION)
        FAIL_AT(p, loc, "'yield' is outside a function");
    Node *node = new_node(p, N_YIELD, loc);
    node->integer = accept(p, T_FROM);
    if (node->integer)
        node->a = parse_expression(p);
    else if (at_expression(p))
        reject_star(p, node->a = parse_tuple(p, parse_starred));
    p->has_yield = true;
    return node;
}

static bool at_comprehension(const Parser *p) { return peek(p) == T_FOR || peek(p) == T_ASYNC; }

static Node *parse_comprehension(Parser *p, Node *element, NodeKind result, Loc loc) {
    if (element->kind == N_STAR || element->kind == N_DOUBLE_STAR)
        FAIL_AT(p, element->loc, "a comprehension cannot unpack its element");
    uint32_t first = p->pending.count;
    bool is_async = false;
    while (at_comprehension(p)) {
        is_async |= accept(p, T_ASYNC);
        Node *clause = new_node(p, N_FOR_CLAUSE, here(p));
        expect(p, T_FOR, "'for'");
        clause->a = parse_tuple(p, parse_target);
        expect(p, T_IN, "'in'");
        bind_target(p, clause->a, TARGET_OF_COMPREHENSION);
        clause->b = parse_operators(p, LEVEL_OR);
        uint32_t first_condition = p->pending.count;
        while (accept(p, T_IF))
            push_item(p, parse_operators(p, LEVEL_OR));
        clause->items = pop_items(p, first_condition);
        push_item(p, clause);
    }
    Node *node = new_node(p, N_COMPREHENSION, loc);
    node->a = element;
    node->integer = result;
    node->items = pop_items(p, first);
    return is_async ? new_unsupported(p, loc, "async for") : node;
}

static void close_list(Parser *p, TokenKind closer) {
    if (accept(p, closer))
        return;
    lexer_expected(&p->lexer, peek(p) == T_EQUALS        ? "'==' to compare"
                              : closer == T_CLOSE_PAREN  ? "',' or ')'"
                              : closer == T_CLOSE_SQUARE ? "',' or ']'"
                                                         : "',' or '}'");
}

static Node *finish_pair(Parser *p, Node *key) {
    Node *pair = new_node(p, N_PAIR, here(p));
    expect(p, T_COLON, "':' after a dictionary's key");
    pair->a = reject_star(p, key);
    pair->b = parse_expression(p);
    return pair;
}

static Node *parse_entry(Parser *p) {
    return at_operator(p, OP_POW) ? parse_unpacking(p, N_DOUBLE_STAR) : finish_pair(p, parse_expression(p));
}

/* Whatever starts with a bracket. `kind` is what it makes when empty. */
static NOINLINE Node *parse_display(Parser *p, NodeKind kind, TokenKind closer) {
    Loc loc = here(p);
    advance(p);
    if (accept(p, closer))
        return new_node(p, kind, loc);
    Node *node;
    if (kind == N_TUPLE && peek(p) == T_YIELD) {
        node = parse_values(p);
        expect(p, closer, "')'");
        return node;
    }
    node = kind == N_DICT && at_operator(p, OP_POW) ? parse_entry(p) : parse_element(p);
    if (kind == N_DICT && node->kind != N_DOUBLE_STAR) {
        if (peek(p) == T_COLON)
            node = finish_pair(p, node);
        else
            kind = N_SET;
    }
    if (at_comprehension(p)) {
        node = parse_comprehension(p, node, kind, loc);
        expect(p, closer, "the comprehension's closing bracket");
        return node;
    }
    if (kind != N_TUPLE || peek(p) == T_COMMA) {
        uint32_t first = p->pending.count;
        push_item(p, node);
        while (accept(p, T_COMMA) && peek(p) != closer)
            push_item(p, kind == N_DICT ? parse_entry(p) : parse_element(p));
        node = new_node(p, kind, loc);
        node->items = pop_items(p, first);
    }
    close_list(p, closer);
    return reject_star(p, node);
}

static Node *parse_argument(Parser *p) {
    Loc loc = here(p);
    if (at_operator(p, OP_MUL) || at_operator(p, OP_POW)) {
        Node *node = take_node(p, at_operator(p, OP_MUL) ? N_STAR : N_DOUBLE_STAR);
        node->a = parse_expression(p);
        return node;
    }
    Node *value = parse_named(p);
    if (value->kind != N_NAME || value->loc != loc || !accept(p, T_EQUALS))
        return value;
    Node *keyword = new_node(p, N_KEYWORD, loc);
    keyword->name = value->name;
    keyword->a = parse_expression(p);
    return keyword;
}

static bool is_keyword_argument(const Node *node) { return node->kind == N_KEYWORD || node->kind == N_DOUBLE_STAR; }

static NOINLINE Nodes put_keywords_last(Parser *p, Nodes arguments) {
    uint32_t first = p->pending.count;
    for (int keywords = 0; keywords < 2; keywords++)
        for (uint32_t i = 0; i < arguments.count; i++)
            if (is_keyword_argument(arguments.items[i]) == keywords)
                push_item(p, arguments.items[i]);
    return pop_items(p, first);
}

Nodes parse_arguments(Parser *p) {
    uint32_t first = p->pending.count;
    bool has_keyword = false, has_double_star = false, is_mixed = false;
    advance(p);
    while (peek(p) != T_CLOSE_PAREN) {
        Loc loc = here(p);
        Node *argument = parse_argument(p);
        if (at_comprehension(p) && argument->kind != N_KEYWORD) {
            argument = parse_comprehension(p, argument, N_TUPLE, loc);
            if (p->pending.count > first || peek(p) == T_COMMA)
                FAIL_AT(p, loc, "a generator needs its own parentheses unless it is the only argument");
        }
        if (has_keyword && !is_keyword_argument(argument)) {
            if (peek(p) != T_COMMA && peek(p) != T_CLOSE_PAREN)
                break;
            if (argument->kind != N_STAR || has_double_star)
                FAIL_AT(p, loc, "a positional argument cannot follow %s",
                        has_double_star ? "'**'" : "a keyword argument");
            is_mixed = true;
        }
        has_keyword |= is_keyword_argument(argument);
        has_double_star |= argument->kind == N_DOUBLE_STAR;
        push_item(p, argument);
        if (!accept(p, T_COMMA))
            break;
    }
    close_list(p, T_CLOSE_PAREN);
    Nodes arguments = pop_items(p, first);
    return is_mixed ? put_keywords_last(p, arguments) : arguments;
}

static Node *parse_slice(Parser *p) {
    Node *lower = peek(p) == T_COLON ? NULL : parse_element(p);
    if (peek(p) != T_COLON)
        return lower;
    Node *slice = take_node(p, N_SLICE);
    slice->a = lower ? reject_star(p, lower) : NULL;
    if (at_expression(p))
        slice->b = parse_expression(p);
    if (accept(p, T_COLON) && at_expression(p))
        slice->c = parse_expression(p);
    return slice;
}

static Node *parse_index(Parser *p) {
    Loc loc = here(p);
    Node *index = parse_slice(p);
    if (peek(p) == T_COMMA || index->kind == N_STAR) {
        uint32_t first = p->pending.count;
        push_item(p, index);
        while (accept(p, T_COMMA) && peek(p) != T_CLOSE_SQUARE)
            push_item(p, parse_slice(p));
        index = new_node(p, N_TUPLE, loc);
        index->items = pop_items(p, first);
    }
    close_list(p, T_CLOSE_SQUARE);
    return index;
}

static Node *parse_atom(Parser *p) {
    Token token = p->lexer.now.token;
    Node *node;
    switch (token.kind) {
    case T_NAME:
    case T_ODD_NUMBER:
        node = take_node(p, token.kind == T_NAME ? N_NAME : N_UNSUPPORTED);
        node->name = token.name;
        return node;
    case T_INT:
    case T_FLOAT:
        node = take_node(p, token.kind == T_INT ? N_INT : N_FLOAT);
        node->integer = token.integer; /* a float's bits too */
        return node;
    case T_TRUE:
    case T_FALSE:
        node = take_node(p, N_BOOL);
        node->integer = token.kind == T_TRUE;
        return node;
    case T_NONE: return take_node(p, N_NONE);
    case T_ELLIPSIS: return take_node(p, N_ELLIPSIS);
    case T_STRING: return parse_strings(p);
    case T_OPEN_PAREN: return parse_display(p, N_TUPLE, T_CLOSE_PAREN);
    case T_OPEN_SQUARE: return parse_display(p, N_LIST, T_CLOSE_SQUARE);
    case T_OPEN_BRACE: return parse_display(p, N_DICT, T_CLOSE_BRACE);
    default: lexer_expected(&p->lexer, "an expression");
    }
}

static Node *parse_primary(Parser *p) {
    for (Node *left = parse_atom(p), *node;; left = node) {
        if (accept(p, T_DOT)) {
            node = new_node(p, N_ATTRIBUTE, here(p));
            node->name = expect_name(p, "an attribute's name");
        } else if (peek(p) == T_OPEN_PAREN) {
            node = new_node(p, N_CALL, left->kind == N_NAME || left->kind == N_ATTRIBUTE ? left->loc : here(p));
            node->items = parse_arguments(p);
        } else if (peek(p) == T_OPEN_SQUARE) {
            node = take_node(p, N_SUBSCRIPT);
            node->b = parse_index(p);
        } else {
            return left;
        }
        node->a = left;
    }
}

static Node *parse_unary(Parser *p, Operator op, Level level) {
    Node *node = take_node(p, N_UNARY);
    node->op = op;
    node->a = parse_operators(p, level);
    return node;
}

static Node *parse_operand(Parser *p, Level loosest) {
    if (at_operator(p, OP_SUB))
        return parse_unary(p, OP_NEG, LEVEL_UNARY);
    if (at_operator(p, OP_ADD))
        return parse_unary(p, OP_POS, LEVEL_UNARY);
    if (at_operator(p, OP_INVERT))
        return parse_unary(p, OP_INVERT, LEVEL_UNARY);
    if (peek(p) == T_NOT && loosest <= LEVEL_NOT)
        return parse_unary(p, OP_NOT, LEVEL_NOT);
    Loc loc = here(p);
    bool is_awaited = accept(p, T_AWAIT);
    Node *node = parse_primary(p);
    return is_awaited ? new_unsupported(p, loc, "await") : node;
}

/* Of the current token as an infix operator. */
static Level infix_level(const Parser *p) {
    static const uint8_t of_operator[OP_COUNT] = {
        [OP_ADD] = LEVEL_SUM,        [OP_SUB] = LEVEL_SUM,       [OP_MUL] = LEVEL_PRODUCT,
        [OP_MATMUL] = LEVEL_PRODUCT, [OP_DIV] = LEVEL_PRODUCT,   [OP_FLOORDIV] = LEVEL_PRODUCT,
        [OP_MOD] = LEVEL_PRODUCT,    [OP_POW] = LEVEL_POWER,     [OP_LSHIFT] = LEVEL_SHIFT,
        [OP_RSHIFT] = LEVEL_SHIFT,   [OP_AND] = LEVEL_BIT_AND,   [OP_OR] = LEVEL_BIT_OR,
        [OP_XOR] = LEVEL_BIT_XOR,    [OP_EQ] = LEVEL_COMPARISON, [OP_NE] = LEVEL_COMPARISON,
        [OP_LT] = LEVEL_COMPARISON,  [OP_LE] = LEVEL_COMPARISON, [OP_GT] = LEVEL_COMPARISON,
        [OP_GE] = LEVEL_COMPARISON};
    static const uint8_t of_keyword[T_COUNT] = {[T_OR] = LEVEL_OR,
                                                [T_AND] = LEVEL_AND,
                                                [T_IN] = LEVEL_COMPARISON,
                                                [T_IS] = LEVEL_COMPARISON,
                                                [T_NOT] = LEVEL_COMPARISON};
    return peek(p) == T_OPERATOR ? of_operator[p->lexer.now.token.op] : of_keyword[peek(p)];
}

static Operator take_infix(Parser *p) {
    Token token = p->lexer.now.token;
    advance(p);
    if (token.kind == T_OPERATOR)
        return token.op;
    if (token.kind == T_IS)
        return accept(p, T_NOT) ? OP_IS_NOT : OP_IS;
    if (token.kind == T_IN)
        return OP_IN;
    expect(p, T_IN, "'in' after 'not'");
    return OP_NOT_IN;
}

/* Turns a comparison that another follows into a chain. */
static NOINLINE Node *parse_chain(Parser *p, Node *link) {
    Node *chain = new_node(p, N_CHAIN, link->loc);
    uint32_t first = p->pending.count;
    chain->a = link->a;
    link->kind = N_UNARY;
    link->a = link->b;
    push_item(p, link);
    while (infix_level(p) == LEVEL_COMPARISON) {
        link = new_node(p, N_UNARY, here(p));
        link->op = take_infix(p);
        link->a = parse_operators(p, LEVEL_BIT_OR);
        push_item(p, link);
    }
    chain->items = pop_items(p, first);
    return chain;
}

static NOINLINE Node *parse_logical(Parser *p, Node *left, Level level) {
    for (Node **last = &left; infix_level(p) == level; last = &(*last)->b) {
        Node *node = take_node(p, level == LEVEL_OR ? N_OR : N_AND);
        node->a = *last;
        node->b = parse_operators(p, level + 1);
        *last = node;
    }
    return left;
}

Node *parse_operators(Parser *p, Level loosest) {
    check_stack_at(p->lexer.unit, here(p));
    Node *left = parse_operand(p, loosest);
    for (Level level; (level = infix_level(p)) >= loosest;) {
        if (level <= LEVEL_AND) {
            left = parse_logical(p, left, level);
            continue;
        }
        Node *node = new_node(p, N_BINARY, here(p));
        node->op = take_infix(p);
        node->a = left;
        node->b = parse_operators(p, level == LEVEL_POWER ? LEVEL_UNARY : level + 1);
        left = level == LEVEL_COMPARISON && infix_level(p) == level ? parse_chain(p, node) : node;
    }
    return left;
}

static NOINLINE Node *parse_lambda(Parser *p) {
    check_stack_at(p->lexer.unit, here(p));
    Node *node = take_node(p, N_LAMBDA);
    node->scope = new_scope(p, SCOPE_FUNCTION, name_of(p->lexer.unit, "<lambda>"), node->loc);
    parse_parameters(p, node->scope, T_COLON);
    OuterScope outer = enter_scope(p, node->scope);
    Node *result = new_node(p, N_RETURN, here(p));
    result->a = parse_expression(p);
    push_item(p, result);
    node->scope->body = pop_items(p, p->pending.count - 1);
    leave_scope(p, node->scope, outer);
    return node;
}

Node *parse_expression(Parser *p) {
    if (peek(p) == T_LAMBDA)
        return parse_lambda(p);
    Node *value = parse_operators(p, LEVEL_OR);
    if (peek(p) != T_IF)
        return value;
    Node *node = take_node(p, N_CONDITIONAL);
    node->b = value;
    node->a = parse_operators(p, LEVEL_OR);
    expect(p, T_ELSE, "'else' in a conditional expression");
    node->c = parse_expression(p);
    return node;
}

Node *parse_named(Parser *p) {
    Loc loc = here(p);
    Node *target = parse_expression(p);
    if (peek(p) != T_WALRUS)
        return target;
    if (target->kind != N_NAME || target->loc != loc)
        FAIL_AT(p, here(p), "':=' can only assign to a plain name");
    declare(p, DECLARED_LOCAL, target->name, loc);
    Node *node = take_node(p, N_WALRUS);
    node->a = target;
    node->b = parse_expression(p);
    return node;
}
