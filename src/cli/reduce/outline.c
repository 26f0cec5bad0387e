/* outline.c: groups tokens into statements and blocks. */
#include "cli/reduce/outline.h"
#include <ctype.h>
#include <string.h>

enum { DEEPEST_BLOCK = 120 }; /* what lies deeper is plain text to the statement that holds it */

static uint32_t next_line(const Outline *outline, uint32_t token) {
    do
        token = token_after(outline, token);
    while (!outline->tokens.items[token].starts_line);
    return token;
}

/* Reads the lines that are indented by at least so much, and returns the token after them. */
static uint32_t read_suite(Outline *outline, Block block, uint32_t at, uint32_t indent) {
    Lexeme *tokens = outline->tokens.items;
    while (tokens[at].kind != LEXEME_END && tokens[at].indent >= indent) {
        uint32_t start = at, first_inner = outline->blocks.count;
        for (bool goes_on = true; goes_on;) {
            Range header = {at, next_line(outline, at)};
            tokens[at].starts_statement = true;
            at = header.end;
            bool is_clause = token_is(outline, header.start, "elif else except finally");
            if (block.depth < DEEPEST_BLOCK)
                at = read_suite(outline, (Block){.header = header, .is_optional = is_clause, .depth = block.depth + 1},
                                at, tokens[start].indent + 1);
            goes_on = tokens[at].kind != LEXEME_END && tokens[at].indent == tokens[start].indent &&
                      (token_is(outline, header.start, "@") || token_is(outline, at, "elif else except finally"));
        }
        for (uint32_t i = first_inner; i < outline->blocks.count; i++)
            if (outline->blocks.items[i].depth == block.depth + 1)
                outline->blocks.items[i].owner = (Range){start, at};
        PUSH(outline->unit, block.statements, (Range){start, at});
    }
    if (block.statements.count)
        PUSH(outline->unit, outline->blocks, block);
    return at;
}

/* An operation's custom syntax has no end mark, so its successor is known by how that starts. */
static bool starts_operation(const Outline *outline, uint32_t token) {
    const Lexeme *lexeme = &outline->tokens.items[token];
    char initial = token_initial(outline, token);
    if (lexeme->kind != LEXEME_WORD)
        return lexeme->kind == LEXEME_STRING && token_is(outline, token + 1, "(");
    if (initial == '^')
        return token_is(outline, token_after(outline, token + token_is(outline, token + 1, "(")), ":");
    if (initial == '#' || initial == '!')
        return token_is(outline, token + 1, "=");
    if (initial == '%') {
        while (token_initial(outline, token) == '%' || isdigit((unsigned char)token_initial(outline, token)) ||
               token_is(outline, token, ", :"))
            token++;
        return token_is(outline, token, "=");
    }
    bool has_dialect = memchr(outline->text + lexeme->bytes.start, '.', lexeme->bytes.end - lexeme->bytes.start);
    return isalpha((unsigned char)initial) && !token_is(outline, token + 1, "= ,") &&
           (has_dialect || token_is(outline, token, "module func return call call_indirect constant yield"));
}

static void read_region(Outline *outline, Block block, Range inside) {
    Lexeme *tokens = outline->tokens.items;
    for (uint32_t at = inside.start; at < inside.end;) {
        Range operation = {at, at};
        tokens[at].starts_statement = true;
        do
            at = token_after(outline, at);
        while (at < inside.end &&
               !(tokens[at].starts_line && !token_is(outline, at - 1, "= , ->") && starts_operation(outline, at)));
        operation.end = at;
        PUSH(outline->unit, block.statements, operation);
        /* The generic form has its regions inside parentheses. */
        for (uint32_t i = operation.start; i < at && block.depth < DEEPEST_BLOCK; i++) {
            if (tokens[i].kind != LEXEME_OPEN || !token_is(outline, i, "{") || !starts_operation(outline, i + 1))
                continue;
            read_region(outline, (Block){.owner = operation, .header = {operation.start, i}, .depth = block.depth + 1},
                        (Range){i + 1, tokens[i].partner});
            i = tokens[i].partner;
        }
    }
    if (block.statements.count)
        PUSH(outline->unit, outline->blocks, block);
}

void outline_read(Outline *outline) {
    outline_read_tokens(outline);
    if (outline->language == PYTHON)
        read_suite(outline, (Block){0}, 0, 0);
    else
        read_region(outline, (Block){0}, (Range){0, outline->tokens.count - 1});
}
