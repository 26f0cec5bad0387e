/* match.c: `match` statements, which are checked and then left as N_UNSUPPORTED. Their captures are still locals. */
#include "lang/syntax/parser.h"

/* `match` is an ordinary name, except on a line that ends with a colon, as no simple statement does. */
bool at_match(Parser *p) {
    if (!at_word(p, "match"))
        return false;
    Lookahead start = look_ahead(p);
    TokenKind last = T_NAME;
    for (; peek(p) != T_NEWLINE && peek(p) != T_END; skip_token(p))
        last = peek(p);
    look_back(p, &start);
    return last == T_COLON;
}

static void skip_pattern(Parser *p);

/* The inside of a sequence, mapping or class pattern, from its opening bracket on. */
static void skip_subpatterns(Parser *p, TokenKind closer) {
    advance(p);
    while (peek(p) != closer) {
        skip_pattern(p);
        if (closer == T_CLOSE_BRACE ? accept(p, T_COLON) : closer == T_CLOSE_PAREN && accept(p, T_EQUALS))
            skip_pattern(p);
        if (!accept(p, T_COMMA))
            break;
    }
    expect(p, closer, "',' or a closing bracket");
}

static void skip_named_pattern(Parser *p) {
    Loc loc = here(p);
    bool is_capture = !at_word(p, "_");
    const Name *name = expect_name(p, "a pattern");
    for (; accept(p, T_DOT); is_capture = false)
        expect_name(p, "an attribute's name");
    if (peek(p) == T_OPEN_PAREN)
        skip_subpatterns(p, T_CLOSE_PAREN);
    else if (is_capture && peek(p) != T_EQUALS)
        declare(p, DECLARED_LOCAL, name, loc);
}

static void skip_pattern(Parser *p) {
    check_stack_at(p->lexer.unit, here(p));
    do {
        if (peek(p) == T_OPEN_PAREN)
            skip_subpatterns(p, T_CLOSE_PAREN);
        else if (peek(p) == T_OPEN_SQUARE)
            skip_subpatterns(p, T_CLOSE_SQUARE);
        else if (peek(p) == T_OPEN_BRACE)
            skip_subpatterns(p, T_CLOSE_BRACE);
        else if (accept_operator(p, OP_MUL) || accept_operator(p, OP_POW) || peek(p) == T_NAME || !at_expression(p))
            skip_named_pattern(p);
        else
            parse_operators(p, LEVEL_SUM);
    } while (accept_operator(p, OP_OR));
    if (accept(p, T_AS))
        parse_bound_name(p, "a name after 'as'");
}

Node *parse_match(Parser *p) {
    Node *node = new_unsupported(p, here(p), "match");
    advance(p);
    reject_star(p, parse_tuple(p, parse_element));
    expect(p, T_COLON, "':'");
    Indent outer = enter_block(p);
    do {
        if (!at_word(p, "case"))
            lexer_expected(&p->lexer, "'case'");
        advance(p);
        do
            skip_pattern(p);
        while (accept(p, T_COMMA) && at_expression(p));
        if (accept(p, T_IF))
            parse_named(p);
        parse_block(p);
    } while (continues_block(p, true));
    leave_block(p, outer);
    return node;
}
