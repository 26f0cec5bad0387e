/* parameters.c: edits that change a Python function and its calls together. */
#include "cli/reduce/edits.h"

typedef struct {
    uint32_t name;      /* the token after "def" */
    const char *callee; /* what a call spells */
    uint32_t implicit;  /* parameters that a call does not pass */
    Range bytes;
} Definition;

static Definition read_definition(const Outline *outline, uint32_t name) {
    const Lexeme *tokens = outline->tokens.items;
    uint32_t indent = tokens[name].indent, end = name, callee = name;
    while (!(tokens[end].starts_statement && tokens[end].indent <= indent))
        end++;
    if (token_is(outline, name, "__init__"))
        while (callee > 1 && !(token_is(outline, callee - 1, "class") && tokens[callee].indent < indent))
            callee--;
    return (Definition){name, name_at(outline, callee), token_is(outline, name + 2, "self cls"),
                        bytes_of(outline, (Range){name, end})};
}

/* The argument for a parameter, by keyword or else by position. Empty if the call has none. */
static Range argument_for(const Outline *outline, uint32_t open, const char *keyword, uint32_t position) {
    uint32_t close = outline->tokens.items[open].partner;
    for (uint32_t at = open + 1, end; at < close; at = end + 1, position--) {
        end = item_end(outline, at, close);
        if (token_is(outline, at + 1, "=") ? token_is(outline, at, keyword) : !position)
            return (Range){at, end};
    }
    return (Range){0};
}

static Range with_comma(const Outline *outline, Range item) {
    bool is_followed = token_is(outline, item.end, ",");
    return (Range){item.start - (!is_followed && token_is(outline, item.start - 1, ",")), item.end + is_followed};
}

/* The parameter goes with its arguments, and its uses become the first of those. */
static void drop_parameter(Proposals *proposals, const Definition *function, Range parameter, uint32_t position) {
    const Outline *outline = &proposals->outline;
    const char *keyword = name_at(outline, parameter.start), *value = NULL;
    VECTOR(Range) dropped = {0};
    PUSH(outline->unit, dropped, with_comma(outline, parameter));
    for (uint32_t i = 0; outline->tokens.items[i].kind != LEXEME_END; i++) {
        if (!token_is(outline, i + 1, "(") || !token_is(outline, i, function->callee) ||
            (i && token_is(outline, i - 1, "def class")))
            continue;
        Range argument = argument_for(outline, i + 1, keyword, position);
        if (argument.start == argument.end)
            continue;
        PUSH(outline->unit, dropped, with_comma(outline, argument));
        argument.start += argument.start + 2 < argument.end && token_is(outline, argument.start + 1, "=") ? 2 : 0;
        value = value ? value : as_python_operand(outline, argument);
    }
    uint32_t place = bytes_of(outline, parameter).start;
    if (value)
        propose(proposals, (Edit){.cut = {place, place},
                                  .scope = function->bytes,
                                  .renamings = {{parameter.start, value}},
                                  .dropped = dropped.items,
                                  .dropped_count = dropped.count});
}

void propose_parameters(Proposals *proposals) {
    const Outline *outline = &proposals->outline;
    for (uint32_t i = 0; outline->language == PYTHON && i + 3 < outline->tokens.count; i++) {
        if (!token_is(outline, i, "def") || outline->tokens.items[i + 2].kind != LEXEME_OPEN)
            continue;
        Definition function = read_definition(outline, i + 1);
        uint32_t close = outline->tokens.items[i + 2].partner, position = 0;
        for (uint32_t at = i + 3, end; at < close; at = end + 1, position++) {
            end = item_end(outline, at, close);
            if (position < function.implicit || at == end)
                continue;
            drop_parameter(proposals, &function, (Range){at, end}, position - function.implicit);
            /* Where the calls cannot be seen, a star takes the arguments that nothing uses. */
            if (end + 1 < close)
                propose(proposals, (Edit){.cut = bytes_of(outline, (Range){at, close}), .literal = "*_"});
        }
    }
}
