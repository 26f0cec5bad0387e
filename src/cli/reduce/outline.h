/* outline.h: a loose reading of Python or MLIR text as tokens, brackets, statements and blocks. It accepts any bytes,
 * because a file that breaks a compiler is often one that no parser takes. */
#ifndef CLI_REDUCE_OUTLINE_H
#define CLI_REDUCE_OUTLINE_H
#include "base/text.h"

typedef enum { PYTHON, MLIR } Language;

/* Of bytes or of tokens; the end is left out. */
typedef struct {
    uint32_t start, end;
} Range;

typedef enum { LEXEME_WORD, LEXEME_STRING, LEXEME_OPEN, LEXEME_CLOSE, LEXEME_SIGN, LEXEME_END } LexemeKind;

typedef struct {
    Range bytes;
    LexemeKind kind;
    uint32_t partner; /* the closing bracket of an opening one, and the token itself otherwise */
    uint32_t indent;  /* of its line */
    bool starts_line, starts_statement;
} Lexeme;

/* Statements, or operations, that are siblings. */
typedef struct {
    VECTOR(Range) statements; /* of tokens, with their decorators, clauses and bodies */
    Range owner, header;      /* the statement that holds the block, and its part that introduces it */
    bool is_optional;         /* an else or the like, which can go with its header */
    uint32_t depth;           /* 0 for the file */
} Block;

typedef struct {
    Unit *unit;
    Language language;
    const char *text; /* NUL-terminated, though it may hold others */
    uint32_t length;
    VECTOR(Lexeme) tokens; /* the last is LEXEME_END */
    VECTOR(Block) blocks;
} Outline;

/* Both need the first four fields. outline_read calls the other. */
void outline_read(Outline *outline);
void outline_read_tokens(Outline *outline);

/* Whether the token is one of the spellings, which are separated by spaces. One past the end is none. */
bool token_is(const Outline *outline, uint32_t token, const char *spellings);

static inline char token_initial(const Outline *outline, uint32_t token) {
    return outline->text[outline->tokens.items[token].bytes.start];
}

/* The token after this one, or after the brackets that it opens. */
static inline uint32_t token_after(const Outline *outline, uint32_t token) {
    return outline->tokens.items[token].partner + 1;
}
#endif
