/* statements.c: edits of whole statements, operations, blocks and lines. */
#include "cli/reduce/edits.h"
#include <ctype.h>
#include <string.h>

enum { MOST_STAND_INS = 4, LONGEST_INLINED = 64 };

#define FOR_EACH_BLOCK(block, outline)                                                                            \
    for (const Block *block = (outline)->blocks.items; block < (outline)->blocks.items + (outline)->blocks.count; \
         block++)

/* With the indentation and the line's end, if the tokens have their lines to themselves. */
static Range lines_of(const Outline *outline, Range tokens) {
    const Lexeme *first = &outline->tokens.items[tokens.start];
    Range bytes = bytes_of(outline, tokens);
    if (!first->starts_line || !outline->tokens.items[tokens.end].starts_line)
        return bytes;
    const char *line_end = memchr(outline->text + bytes.end, '\n', outline->length - bytes.end);
    return (Range){bytes.start - first->indent, line_end ? (uint32_t)(line_end + 1 - outline->text) : outline->length};
}

static Range tokens_of(const Block *block, uint32_t first, uint32_t end) {
    return (Range){block->statements.items[first].start, block->statements.items[end - 1].end};
}

static Edit deletion(const Outline *outline, const Block *block, uint32_t first, uint32_t end) {
    Range tokens = tokens_of(block, first, end);
    if (outline->language == PYTHON && block->depth && end - first == block->statements.count)
        return (Edit){.cut = bytes_of(outline, tokens), .literal = "pass"};
    return (Edit){.cut = lines_of(outline, tokens)};
}

void propose_no_comments(Proposals *proposals) {
    Range all = {0, proposals->outline.length};
    propose(proposals, (Edit){.cut = all, .kept = all, .spacing = SPACING_NO_COMMENTS});
}

/* Runs are counted from a block's start, which stays put while later ones go. */
void propose_deletions(Proposals *proposals) {
    uint32_t run = proposals->run;
    FOR_EACH_BLOCK(block, &proposals->outline) {
        uint32_t count = block->depth == proposals->depth ? block->statements.count : 0;
        for (uint32_t first = 0; first < count && run < 2 * count; first += run)
            propose(proposals, deletion(&proposals->outline, block, first, MIN(first + run, count)));
    }
}

/* Neighbours that can only go together, such as a branch and its label. */
void propose_pairs(Proposals *proposals) {
    FOR_EACH_BLOCK(block, &proposals->outline) {
        for (uint32_t first = 0; first + 2 <= block->statements.count; first++)
            propose(proposals, deletion(&proposals->outline, block, first, first + 2));
    }
}

/* Without its operation, a region's arguments take their first values, and a result is what was yielded. */
static void rename_for_region(const Outline *outline, const Block *block, Edit *edit) {
    Range last = block->statements.items[block->statements.count - 1];
    uint32_t count = 0, yielded = last.start + 1 + token_is(outline, last.start + 1, "(");
    if (token_initial(outline, block->owner.start) == '%' && yielded < last.end &&
        token_initial(outline, yielded) == '%')
        edit->renamings[count++] = (Renaming){block->owner.start, name_at(outline, yielded)};
    for (uint32_t i = block->header.start; i + 2 < block->header.end && count < MOST_RENAMINGS; i++)
        if (token_initial(outline, i) == '%' && token_is(outline, i + 1, "=") && token_initial(outline, i + 2) == '%')
            edit->renamings[count++] = (Renaming){i, name_at(outline, i + 2)};
}

/* The region that holds a block's owner. */
static Range surroundings(const Outline *outline, const Block *block) {
    const Block *outer = block;
    while (outer->depth >= block->depth)
        outer++; /* a block is listed after those inside it */
    return (Range){bytes_of(outline, block->owner).start,
                   bytes_of(outline, tokens_of(outer, 0, outer->statements.count)).end};
}

void propose_unwrapping(Proposals *proposals) {
    const Outline *outline = &proposals->outline;
    FOR_EACH_BLOCK(block, outline) {
        if (!block->depth)
            continue;
        uint32_t count = block->statements.count;
        Range body = tokens_of(block, 0, count);
        if (block->is_optional)
            propose(proposals, (Edit){.cut = lines_of(outline, (Range){block->header.start, body.end})});
        uint32_t inner = outline->tokens.items[body.start].indent,
                 outer = outline->tokens.items[block->owner.start].indent;
        Edit edit = {.cut = lines_of(outline, block->owner),
                     .kept = lines_of(outline, body),
                     .dedent = inner > outer ? inner - outer : 0};
        if (edit.kept.end == bytes_of(outline, body).end && edit.cut.end != bytes_of(outline, block->owner).end)
            edit.literal = "\n";
        propose(proposals, edit);
        if (outline->language == PYTHON && token_is(outline, block->header.start, "for")) {
            edit.scope = edit.kept;
            edit.renamings[0] = (Renaming){block->header.start + 1, "0"};
            propose(proposals, edit);
        }
        if (token_is(outline, block->header.start, "def") && token_is(outline, block->header.start + 3, ")")) {
            edit.scope = (Range){0, outline->length};
            edit.renamings[0] = (Renaming){block->header.start + 1, "int"}; /* its calls now do nothing */
            propose(proposals, edit);
        }
        if (outline->language == PYTHON)
            continue;
        edit.scope = surroundings(outline, block);
        rename_for_region(outline, block, &edit);
        /* Less the label, and less the terminator unless that is implicit. */
        uint32_t first = token_initial(outline, body.start) == '^';
        for (uint32_t end = MAX(count - 1, first + 1); end <= count; end++) {
            edit.kept = lines_of(outline, tokens_of(block, first, end));
            propose(proposals, edit);
        }
    }
}

/* The token that names the function that a statement defines, or 0. */
static uint32_t function_name(const Outline *outline, Range statement) {
    for (uint32_t i = statement.start; i + 1 < statement.end; i = token_after(outline, i)) {
        if (outline->language == MLIR && token_initial(outline, i) == '@')
            return token_is(outline, statement.end - 1, "}") ? i : 0;
        if (outline->language == PYTHON && outline->tokens.items[i].starts_statement && !token_is(outline, i, "@"))
            return token_is(outline, i, "def") ? i + 1 : 0;
    }
    return 0;
}

static bool is_value(const Outline *outline, uint32_t token) {
    char initial = token_initial(outline, token);
    if (outline->language == MLIR)
        return initial == '%' && !token_is(outline, token + 1, "=");
    return outline->tokens.items[token].kind == LEXEME_WORD && !isdigit((unsigned char)initial) &&
           !token_is(outline, token - 1, ".") && !token_is(outline, token + 1, "( =") &&
           !token_is(outline, token, "if else for in and or not is lambda");
}

/* The end of an operation, where its result's type usually is. */
static Range type_of(const Outline *outline, Range operation) {
    Range type = {operation.end, operation.end};
    for (uint32_t i = operation.start; i < operation.end; i = token_after(outline, i))
        if (token_is(outline, i, ": -> to"))
            type.start = i + 1;
    return type;
}

typedef struct {
    const char *names[MOST_STAND_INS + 1]; /* the first is the one to replace */
    uint32_t count;
} StandIns;

static void add_stand_in(StandIns *stand_ins, const char *name) {
    for (uint32_t i = 0; i < stand_ins->count; i++)
        if (!strcmp(stand_ins->names[i], name))
            return;
    if (stand_ins->count < COUNT_OF(stand_ins->names))
        stand_ins->names[stand_ins->count++] = name;
}

static void add_callees(const Outline *outline, const Block *block, Range function, StandIns *stand_ins) {
    for (uint32_t i = 0; i < block->statements.count; i++) {
        uint32_t other = function_name(outline, block->statements.items[i]);
        const char *name = other ? name_at(outline, other) : NULL;
        for (uint32_t token = function.start; name && token < function.end; token++)
            if (token_is(outline, token + 1, "(") && token_is(outline, token, name))
                add_stand_in(stand_ins, name);
    }
}

/* The block's first value of the same type cuts a whole chain loose, and the operands shorten it by a link. */
static void add_values(const Outline *outline, const Block *block, Range statement, StandIns *stand_ins) {
    Range type = type_of(outline, statement);
    const char *wanted = outline->language == MLIR && type.start < type.end ? spelling_of(outline, type) : NULL;
    for (const Range *other = block->statements.items; wanted && other->start < statement.start; other++) {
        Range theirs = token_initial(outline, other->start) == '%' ? type_of(outline, *other) : (Range){0};
        if (theirs.start == theirs.end)
            continue;
        Range bytes = bytes_of(outline, theirs);
        if (bytes.end - bytes.start == strlen(wanted) &&
            !strncmp(outline->text + bytes.start, wanted, strlen(wanted))) {
            add_stand_in(stand_ins, name_at(outline, other->start));
            break;
        }
    }
    if (outline->language == PYTHON)
        add_stand_in(stand_ins, "1");
    for (uint32_t i = statement.start + 1; i < statement.end && stand_ins->count <= MOST_STAND_INS; i++)
        if (is_value(outline, i))
            add_stand_in(stand_ins, name_at(outline, i));
}

/* Deletes a definition that is in use, and points its uses at something that it used. */
void propose_bypasses(Proposals *proposals) {
    const Outline *outline = &proposals->outline;
    FOR_EACH_BLOCK(block, outline) {
        for (uint32_t i = 0; i < block->statements.count; i++) {
            Range statement = block->statements.items[i];
            uint32_t function = function_name(outline, statement), name = function ? function : statement.start;
            bool is_assignment =
                outline->language == MLIR ? token_initial(outline, name) == '%' : token_is(outline, name + 1, "=");
            if (!function && !is_assignment)
                continue;
            Edit edit = deletion(outline, block, i, i + 1);
            propose(proposals, edit);
            edit.scope = bytes_of(outline, tokens_of(block, function ? 0 : i, block->statements.count));
            StandIns stand_ins = {{name_at(outline, name)}, 1};
            (function ? add_callees : add_values)(outline, block, statement, &stand_ins);
            for (uint32_t j = 1; j < stand_ins.count; j++) {
                edit.renamings[0] = (Renaming){name, stand_ins.names[j]};
                propose(proposals, edit);
            }
        }
    }
}

/* Writes a short Python variable's value where it is used. */
void propose_inlining(Proposals *proposals) {
    const Outline *outline = &proposals->outline;
    FOR_EACH_BLOCK(block, outline) {
        for (uint32_t i = 0; outline->language == PYTHON && i + 1 < block->statements.count; i++) {
            Range statement = block->statements.items[i], value = {statement.start + 2, statement.end};
            Range bytes = bytes_of(outline, statement);
            if (value.start >= value.end || !token_is(outline, statement.start + 1, "=") ||
                bytes.end - bytes.start > LONGEST_INLINED)
                continue;
            Edit edit = deletion(outline, block, i, i + 1);
            edit.scope = bytes_of(outline, tokens_of(block, i, block->statements.count));
            edit.renamings[0] = (Renaming){statement.start, as_python_operand(outline, value)};
            propose(proposals, edit);
        }
    }
}

/* For decorators, comments that matter, and text that the outline misread. */
void propose_lines(Proposals *proposals) {
    const Outline *outline = &proposals->outline;
    for (uint32_t at = 0, start = 0, lines = 0; at < outline->length; at++)
        if ((outline->text[at] == '\n' && ++lines % proposals->run == 0) || at + 1 == outline->length) {
            propose(proposals, (Edit){.cut = {start, at + 1}});
            start = at + 1;
        }
}
