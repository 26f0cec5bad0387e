/* parser.h: what the parts of the recursive-descent parser share. Every failure unwinds the unit. */
#ifndef LANG_SYNTAX_PARSER_H
#define LANG_SYNTAX_PARSER_H
#include "lang/syntax/lexer.h"
#include "lang/syntax/tree.h"

typedef struct {
    Parameter parameter;
    Loc loc;
} WrittenParameter;

typedef struct {
    Lexer lexer;
    Pool pool;
    VECTOR(Node *) pending; /* the items of the lists being parsed, innermost last */
    VECTOR(WrittenParameter) parameters;
    VECTOR(Declaration) declarations;
    ScopeKind scope_kind;
    bool in_loop, has_yield;
    Indent indent; /* of the current block */
    uint32_t block_depth;
} Parser;

/* What parsing a nested scope sets aside. */
typedef struct {
    uint32_t first_declaration;
    ScopeKind scope_kind;
    bool in_loop, has_yield;
} OuterScope;

/* A place to come back to. */
typedef struct {
    Cursor cursor;
    Loc outermost_bracket; /* no other may be open */
    uint32_t declaration_count;
} Lookahead;

/* From loosest to tightest. */
typedef enum {
    LEVEL_NONE,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARISON,
    LEVEL_BIT_OR,
    LEVEL_BIT_XOR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_UNARY,
    LEVEL_POWER
} Level;

typedef enum { TARGET_ASSIGNED, TARGET_DELETED, TARGET_OF_COMPREHENSION } TargetUse;

#define FAIL_AT(p, loc, ...) SYNTAX_ERROR(&(p)->lexer, loc, __VA_ARGS__)

static inline TokenKind peek(const Parser *p) { return p->lexer.now.token.kind; }
static inline Loc here(const Parser *p) { return p->lexer.now.token.loc; }
static inline void advance(Parser *p) { lexer_next(&p->lexer); }
static inline bool at_operator(const Parser *p, Operator op) {
    return peek(p) == T_OPERATOR && p->lexer.now.token.op == op;
}

static inline bool accept(Parser *p, TokenKind kind) {
    if (peek(p) != kind)
        return false;
    advance(p);
    return true;
}

static inline bool accept_operator(Parser *p, Operator op) { return at_operator(p, op) && accept(p, T_OPERATOR); }
static inline Node *new_node(Parser *p, NodeKind kind, Loc loc) { return pool_node(&p->pool, kind, loc); }
static inline void push_item(Parser *p, Node *item) { PUSH(p->lexer.unit, p->pending, item); }

/* parser.c */
void expect(Parser *p, TokenKind kind, const char *what);
const Name *expect_name(Parser *p, const char *what);
bool at_word(const Parser *p, const char *word);
Lookahead look_ahead(const Parser *p);
void skip_token(Parser *p); /* or a run of strings */
void look_back(Parser *p, const Lookahead *start);
Node *take_node(Parser *p, NodeKind kind); /* a node at the current token, which it consumes */
Node *new_unsupported(Parser *p, Loc loc, const char *description);
Nodes pop_items(Parser *p, uint32_t first); /* the pending items from `first` on */
void declare(Parser *p, DeclarationKind kind, const Name *name, Loc loc);
Node *parse_bound_name(Parser *p, const char *what);
void bind_target(Parser *p, const Node *target, TargetUse use);
Scope *new_scope(Parser *p, ScopeKind kind, const Name *name, Loc loc);
OuterScope enter_scope(Parser *p, const Scope *scope);
void leave_scope(Parser *p, Scope *scope, OuterScope outer);
void parse_parameters(Parser *p, Scope *scope, TokenKind closer);

/* expressions.c */
bool at_expression(const Parser *p);
Node *parse_operators(Parser *p, Level loosest);
Node *parse_expression(Parser *p);
Node *parse_named(Parser *p);                                /* or `name := value` */
Node *parse_starred(Parser *p);                              /* or `*values` */
Node *parse_element(Parser *p);                              /* or either */
Node *parse_target(Parser *p);                               /* one, not yet bound */
Node *parse_tuple(Parser *p, Node *(*parse_item)(Parser *)); /* without brackets; a lone item is itself */
Node *parse_values(Parser *p);                               /* such a tuple of expressions, or a `yield` */
Node *reject_star(Parser *p, Node *value);
Nodes parse_arguments(Parser *p);

/* strings.c */
Node *parse_strings(Parser *p);
void skip_plain_strings(Parser *p);

/* statements.c */
Nodes parse_statements(Parser *p); /* at the current indentation */
Nodes parse_block(Parser *p);      /* from its colon on */
Indent enter_block(Parser *p);     /* returns the indentation to restore */
void leave_block(Parser *p, Indent outer);
bool continues_block(Parser *p, bool after_block);

/* simple_statements.c */
void parse_simple_line(Parser *p); /* pushes its statements */
void skip_type_parameters(Parser *p);

/* match.c */
bool at_match(Parser *p);
Node *parse_match(Parser *p);
#endif
