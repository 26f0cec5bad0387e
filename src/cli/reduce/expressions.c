/* expressions.c: edits inside a statement: of arguments, operands, attributes and subexpressions. */
#include "cli/reduce/edits.h"

enum { WIDEST_JOINED_LINE = 110 };

static void replace(Proposals *proposals, Range cut, Range kept, const char *literal) {
    const Outline *outline = &proposals->outline;
    propose(proposals, (Edit){.cut = bytes_of(outline, cut),
                              .kept = kept.start < kept.end ? bytes_of(outline, kept) : (Range){0},
                              .literal = literal});
}

/* Takes the space before the tokens too. */
static void drop_tail(Proposals *proposals, Range tokens) {
    const Lexeme *all = proposals->outline.tokens.items;
    propose(proposals,
            (Edit){.cut = {tokens.start ? all[tokens.start - 1].bytes.end : 0, all[tokens.end - 1].bytes.end}});
}

/* Takes the space after them. */
static void drop_head(Proposals *proposals, Range tokens) {
    const Lexeme *all = proposals->outline.tokens.items;
    propose(proposals, (Edit){.cut = {all[tokens.start].bytes.start, all[tokens.end].bytes.start}});
}

static void shorten_list(Proposals *proposals, Range list) {
    for (uint32_t start = list.start, end; start < list.end; start = end + 1) {
        end = item_end(&proposals->outline, start, list.end);
        if (end < list.end && end > start + 1 && start == list.start)
            drop_head(proposals, (Range){end - 1, end + 1}); /* the list may begin later: import a, b */
        if (end < list.end)
            drop_head(proposals, (Range){start, end + 1});
        else if (start > list.start)
            drop_tail(proposals, (Range){start - 1, end});
    }
}

static bool is_operand(const Outline *outline, uint32_t token) {
    LexemeKind kind = outline->tokens.items[token].kind;
    return kind == LEXEME_STRING || kind == LEXEME_OPEN ||
           (kind == LEXEME_WORD &&
            !token_is(outline, token,
                      "and as assert async await class def del elif else except finally for from "
                      "if import in is lambda not or raise return try while with yield"));
}

/* An atom with its calls, subscripts and attributes. Returns the token after it. */
static uint32_t simplify_operand(Proposals *proposals, uint32_t start, uint32_t limit) {
    const Outline *outline = &proposals->outline;
    uint32_t end = token_after(outline, start), last_suffix = 0;
    while (end + 1 < limit && (token_is(outline, end, ".") || outline->tokens.items[end].kind == LEXEME_OPEN)) {
        last_suffix = end;
        end = token_after(outline, end + token_is(outline, end, "."));
    }
    Range whole = {start, end};
    if (!start || !token_is(outline, start - 1, "def class import from"))
        replace(proposals, whole, (Range){0}, "0");
    if (outline->tokens.items[start].kind == LEXEME_STRING)
        replace(proposals, (Range){start, start + 1}, (Range){0}, "\"\"");
    for (uint32_t at = start; at < end; at = token_after(outline, at)) {
        uint32_t close = outline->tokens.items[at].partner;
        for (uint32_t item = at + 1; item < close; item = item_end(outline, item, close) + 1)
            replace(proposals, whole, (Range){item, item_end(outline, item, close)}, NULL);
    }
    if (last_suffix)
        drop_tail(proposals, (Range){last_suffix, end});
    return end;
}

/* Operators are not ranked: what joins two operands can go with either, or with all on either side. */
static void simplify_python(Proposals *proposals, Range tokens) {
    const Outline *outline = &proposals->outline;
    Range previous = {0};
    uint32_t first = 0;
    for (uint32_t at = tokens.start; at < tokens.end;) {
        if (!is_operand(outline, at)) {
            if (token_is(outline, at, "not - ~ * ** await return") && at + 1 < tokens.end)
                drop_head(proposals, (Range){at, at + 1});
            previous.end = token_is(outline, at++, ",") ? 0 : previous.end;
            continue;
        }
        Range operand = {at, simplify_operand(proposals, at, tokens.end)};
        if (previous.end) {
            uint32_t last = item_end(outline, at, tokens.end);
            drop_tail(proposals, (Range){previous.end, last - token_is(outline, last - 1, ":")});
            drop_tail(proposals, (Range){previous.end, operand.end});
            drop_head(proposals, (Range){first, at});
            drop_head(proposals, (Range){previous.start, at});
        } else {
            first = at;
        }
        previous = operand;
        at = operand.end;
    }
}

static void simplify_brackets(Proposals *proposals, uint32_t open) {
    const Outline *outline = &proposals->outline;
    const Lexeme *tokens = outline->tokens.items;
    Range inside = {open + 1, tokens[open].partner}, whole = {open, inside.end + 1};
    if (outline->language == MLIR && open) {
        if (open > 1 && tokens[open - 1].kind == LEXEME_WORD && !tokens[open - 1].starts_statement)
            drop_tail(proposals, (Range){open - 1, whole.end}); /* loc(...), attributes {...} */
        drop_tail(proposals, whole);
    }
    if (tokens[inside.start].starts_statement)
        return;
    propose(proposals, (Edit){.cut = {tokens[open].bytes.end, tokens[inside.end].bytes.start}});
    shorten_list(proposals, inside);
    if (outline->language == PYTHON)
        simplify_python(proposals, inside);

    Range bytes = bytes_of(outline, whole);
    uint32_t width = tokens[open].indent;
    bool holds_statements = false;
    for (uint32_t i = inside.start; i < inside.end && width < WIDEST_JOINED_LINE; i++) {
        width += tokens[i].bytes.end - tokens[i].bytes.start + (tokens[i].bytes.start > tokens[i - 1].bytes.end);
        holds_statements |= tokens[i].starts_statement;
    }
    if (width < WIDEST_JOINED_LINE && !holds_statements)
        propose(proposals, (Edit){.cut = bytes, .kept = bytes, .spacing = SPACING_ONE_LINE});
}

void propose_expressions(Proposals *proposals) {
    const Outline *outline = &proposals->outline;
    const Lexeme *tokens = outline->tokens.items;
    for (uint32_t i = 0; tokens[i].kind != LEXEME_END; i++) {
        if (tokens[i].kind == LEXEME_OPEN)
            simplify_brackets(proposals, i);
        if (outline->language != PYTHON || !tokens[i].starts_statement)
            continue;
        Range line = {i, token_after(outline, i)};
        while (!tokens[line.end].starts_statement)
            line.end = token_after(outline, line.end);
        shorten_list(proposals, line);
        simplify_python(proposals, line);
    }
}
