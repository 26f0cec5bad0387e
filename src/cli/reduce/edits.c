/* edits.c: carries an edit out, and holds what the passes share. */
#include "cli/reduce/edits.h"
#include <string.h>

void propose(Proposals *proposals, Edit edit) {
    edit.number = proposals->edits.count;
    PUSH(proposals->outline.unit, proposals->edits, edit);
}

Range bytes_of(const Outline *outline, Range tokens) {
    return (Range){outline->tokens.items[tokens.start].bytes.start, outline->tokens.items[tokens.end - 1].bytes.end};
}

const char *spelling_of(const Outline *outline, Range tokens) {
    Range bytes = bytes_of(outline, tokens);
    return unit_copy(outline->unit, outline->text + bytes.start, bytes.end - bytes.start);
}

const char *name_at(const Outline *outline, uint32_t token) { return spelling_of(outline, (Range){token, token + 1}); }

uint32_t item_end(const Outline *outline, uint32_t at, uint32_t limit) {
    while (at < limit && !token_is(outline, at, ","))
        at = token_after(outline, at);
    return at;
}

const char *as_python_operand(const Outline *outline, Range tokens) {
    uint32_t at = token_after(outline, tokens.start);
    while (at < tokens.end && (token_is(outline, at, ".") || outline->tokens.items[at].kind == LEXEME_OPEN))
        at = token_after(outline, at + token_is(outline, at, "."));
    return unit_format(outline->unit, at < tokens.end ? "(%s)" : "%s", spelling_of(outline, tokens));
}

static bool is_dropped(const Edit *edit, uint32_t token) {
    for (uint32_t i = 0; i < edit->dropped_count; i++)
        if (token >= edit->dropped[i].start && token < edit->dropped[i].end)
            return true;
    return false;
}

/* NULL if the token keeps its name, as Python's attributes and keyword arguments do. */
static const char *new_name(const Outline *outline, const Edit *edit, uint32_t token) {
    const Lexeme *tokens = outline->tokens.items;
    Range bytes = tokens[token].bytes;
    if (bytes.start < edit->scope.start || bytes.start >= edit->scope.end)
        return NULL;
    for (const Renaming *one = edit->renamings; one < edit->renamings + MOST_RENAMINGS && one->to; one++) {
        Range name = tokens[one->from].bytes;
        if (name.end - name.start != bytes.end - bytes.start ||
            memcmp(outline->text + name.start, outline->text + bytes.start, name.end - name.start) != 0)
            continue;
        bool is_other = outline->language == PYTHON && token && !tokens[token].starts_statement &&
                        (token_is(outline, token - 1, ".") || token_is(outline, token + 1, "="));
        return is_other ? NULL : one->to;
    }
    return NULL;
}

/* Copies the spaces and comments that come before a token. */
static void copy_gap(const Outline *outline, const Edit *style, Range gap, uint32_t token, Text *result) {
    const char *at = outline->text + gap.start, *end = outline->text + gap.end;
    const Lexeme *next = &outline->tokens.items[token];
    const char *last_break = memrchr(at, '\n', gap.end - gap.start);
    if (style->spacing == SPACING_ONE_LINE && last_break) {
        text_add(result, next->kind == LEXEME_CLOSE || next[-1].kind == LEXEME_OPEN ? "" : " ");
        return;
    }
    if (style->spacing == SPACING_NO_COMMENTS && next->starts_line && last_break)
        at = last_break + !token;
    if (!style->dedent) {
        text_append(result, at, (size_t)(end - at));
        return;
    }
    for (uint32_t to_skip = gap.start == style->kept.start ? style->dedent : 0; at < end; at++) {
        if (to_skip && (*at == ' ' || *at == '\t')) {
            to_skip--;
            continue;
        }
        to_skip = *at == '\n' ? style->dedent : 0;
        text_append(result, at, 1);
    }
}

static void copy(const Outline *outline, const Edit *style, Range range, Text *result) {
    const Lexeme *tokens = outline->tokens.items;
    uint32_t at = range.start, token = 0;
    while (tokens[token].bytes.start < at)
        token++;
    for (; tokens[token].kind != LEXEME_END && tokens[token].bytes.end <= range.end; token++) {
        Range bytes = tokens[token].bytes;
        copy_gap(outline, style, (Range){at, bytes.start}, token, result);
        if (is_dropped(style, token)) {
            at = MIN(tokens[token + 1].bytes.start, range.end);
            continue;
        }
        const char *name = new_name(outline, style, token);
        text_append(result, name ? name : outline->text + bytes.start, name ? strlen(name) : bytes.end - bytes.start);
        at = bytes.end;
    }
    copy_gap(outline, style, (Range){at, range.end}, token, result);
}

void edit_apply(const Outline *outline, const Edit *edit, Text *result) {
    Edit plain = *edit;
    plain.dedent = 0;
    plain.spacing = SPACING_KEPT;
    result->length = 0;
    copy(outline, &plain, (Range){0, edit->cut.start}, result);
    copy(outline, edit, edit->kept, result);
    text_add(result, edit->literal ? edit->literal : "");
    copy(outline, &plain, (Range){edit->cut.end, outline->length}, result);
}
