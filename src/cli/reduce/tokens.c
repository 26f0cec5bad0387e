/* tokens.c: cuts text into tokens, and pairs the brackets. */
#include "cli/reduce/outline.h"
#include <ctype.h>
#include <string.h>

static bool is_one_of(char c, const char *set) { return c && strchr(set, c); }
static bool is_word_byte(char c) { return isalnum((unsigned char)c) || c == '_' || (c & 0x80); }

bool token_is(const Outline *outline, uint32_t token, const char *spellings) {
    Range bytes = outline->tokens.items[MIN(token, outline->tokens.count - 1)].bytes;
    for (size_t length; *spellings; spellings += length + (spellings[length] == ' ')) {
        length = strcspn(spellings, " ");
        if (length == bytes.end - bytes.start && !memcmp(spellings, outline->text + bytes.start, length))
            return true;
    }
    return false;
}

/* One that is never closed ends with its line, or with the file if it has triple quotes. */
static uint32_t string_end(const Outline *outline, uint32_t at) {
    const char *text = outline->text, *quotes = text + at;
    uint32_t width = outline->language == PYTHON && quotes[1] == *quotes && quotes[2] == *quotes ? 3 : 1;
    for (at += width; at < outline->length; at += 1 + (text[at] == '\\')) {
        if (!strncmp(text + at, quotes, width))
            return at + width;
        if (width == 1 && text[at] == '\n')
            return at;
    }
    return outline->length;
}

static Lexeme read_token(const Outline *outline, uint32_t start) {
    static const char *const signs[] = {"**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "==", "!=", "<=",
                                        "+=",  "-=",  "*=",  "/=",  "%=",  "&=", "|=", "^=", ":=", "->", ">="};
    enum { SHARED_WITH_MLIR = 2 }; /* the last ones */
    const char *text = outline->text;
    bool is_python = outline->language == PYTHON;
    uint32_t end = start + (!is_python && is_one_of(text[start], "%@^#!") && is_word_byte(text[start + 1]));
    bool takes_dots = !is_python || isdigit((unsigned char)text[start]);
    while (is_word_byte(text[end]) || (end > start && takes_dots && is_one_of(text[end], ".$")))
        end++;
    if (is_one_of(text[end], is_python ? "\"'" : "\"") && strspn(text + start, "rRbBfFuU") == end - start)
        return (Lexeme){.bytes = {start, string_end(outline, end)}, .kind = LEXEME_STRING};
    if (end > start)
        return (Lexeme){.bytes = {start, end}, .kind = LEXEME_WORD};
    for (size_t i = is_python ? 0 : COUNT_OF(signs) - SHARED_WITH_MLIR; i < COUNT_OF(signs); i++)
        if (!strncmp(text + start, signs[i], strlen(signs[i])))
            return (Lexeme){.bytes = {start, start + (uint32_t)strlen(signs[i])}, .kind = LEXEME_SIGN};
    return (Lexeme){.bytes = {start, start + 1}, .kind = LEXEME_SIGN};
}

/* A bracket with no partner stays a plain sign. */
static void pair_brackets(Outline *outline) {
    enum { MOST_UNCLOSED = 8 };
    static const char opening[] = "([{<", closing[] = ")]}>";
    Lexeme *tokens = outline->tokens.items;
    VECTOR(uint32_t) open = {0};
    for (uint32_t i = 0; tokens[i].kind != LEXEME_END; i++) {
        char c = token_initial(outline, i);
        if (tokens[i].bytes.end - tokens[i].bytes.start > 1 || (outline->language == PYTHON && is_one_of(c, "<>")))
            continue;
        if (is_one_of(c, opening))
            PUSH(outline->unit, open, i);
        uint32_t reach = !is_one_of(c, closing) ? 0 : c == '>' ? 1 : MOST_UNCLOSED;
        for (uint32_t back = 1; back <= MIN(reach, open.count); back++) {
            uint32_t partner = open.items[open.count - back];
            if (token_initial(outline, partner) != opening[strchr(closing, c) - closing])
                continue;
            tokens[partner].kind = LEXEME_OPEN;
            tokens[partner].partner = i;
            tokens[i].kind = LEXEME_CLOSE;
            open.count -= back;
            break;
        }
    }
}

void outline_read_tokens(Outline *outline) {
    const char *text = outline->text, *comment = outline->language == PYTHON ? "#" : "//";
    uint32_t at = strncmp(text, "\xEF\xBB\xBF", 3) ? 0 : 3, line_start = at, indent = 0;
    bool starts_line = true;
    while (at < outline->length) {
        if (text[at] == '\n') {
            line_start = ++at;
            starts_line = true;
        } else if (isspace((unsigned char)text[at])) {
            at++;
        } else if (text[at] == '\\' && is_one_of(text[at + 1], "\r\n")) {
            at += 2 + (text[at + 1] == '\r' && text[at + 2] == '\n');
        } else if (!strncmp(text + at, comment, strlen(comment))) {
            at += (uint32_t)strcspn(text + at, "\n");
        } else {
            Lexeme token = read_token(outline, at);
            token.partner = outline->tokens.count;
            token.indent = indent = starts_line ? at - line_start : indent;
            token.starts_line = starts_line;
            PUSH(outline->unit, outline->tokens, token);
            at = token.bytes.end;
            starts_line = false;
        }
    }
    PUSH(outline->unit, outline->tokens, (Lexeme){{at, at}, LEXEME_END, outline->tokens.count, 0, true, true});
    pair_brackets(outline);
}
