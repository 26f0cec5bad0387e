/* expression.c: parses a layout expression, evaluating it on the way.
 *
 *   expression = primary [":" primary]
 *   primary    = integer {"@" index} | "_" | "(" list ")" | "<" list ">" | "Sw" "<" list ">" | name "(" list ")"
 *   list       = [expression {"," expression} [","]]
 */
#include "layout/expression.h"
#include "base/diagnostic.h"
#include "layout/operations.h"
#include <string.h>

typedef struct {
    Algebra algebra;
    const Source *source;
    const char *at;
    int depth;
} Parser;

typedef VECTOR(Operand) Operands;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
static Loc here(const Parser *parser) { return parser->source->start + (Loc)(parser->at - parser->source->text); }
static bool at_end(const Parser *parser) { return parser->at == parser->source->text + parser->source->length; }

/* Text pasted from a page or joined from files also has no-break spaces, zero-width spaces and byte order marks. */
static void skip_spaces(Parser *parser) {
    for (;;) {
        parser->at += strspn(parser->at, " \t\n\f\v");
        if (!strncmp(parser->at, "\xC2\xA0", 2))
            parser->at += 2;
        else if (!strncmp(parser->at, "\xE2\x80\x8B", 3) || !strncmp(parser->at, "\xEF\xBB\xBF", 3))
            parser->at += 3;
        else
            return;
    }
}

static bool accept(Parser *parser, char mark) {
    skip_spaces(parser);
    if (*parser->at != mark)
        return false;
    parser->at++;
    return true;
}

static _Noreturn void fail_expecting(const Parser *parser, const char *wanted) {
    Unit *unit = parser->algebra.unit;
    unsigned char byte = (unsigned char)*parser->at;
    const char *found =
        byte > ' ' && byte < 0x7F ? unit_format(unit, "'%c'", byte) : unit_format(unit, "byte 0x%02X", byte);
    unit_fail_at(unit, here(parser), "syntax", "expected %s, found %s", wanted,
                 at_end(parser) ? "the end of the expression" : found);
}

static int64_t parse_digits(Parser *parser) {
    if (!is_digit(*parser->at))
        fail_expecting(parser, "a digit");
    Loc start = here(parser);
    int64_t value = 0;
    for (; is_digit(*parser->at); parser->at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *parser->at - '0', &value))
            unit_fail_at(parser->algebra.unit, start, "limit", "this integer does not fit in 64 bits");
    return value;
}

/* CuTe prints a static integer with _ before it. */
static const Tuple *parse_leaf(Parser *parser) {
    Unit *unit = parser->algebra.unit;
    Tuple *leaf = NEW(unit, Tuple);
    *leaf = (Tuple){.kind = TUPLE_ANY, .rank = 1};
    if (accept(parser, '_') && *parser->at != '-' && !is_digit(*parser->at))
        return leaf;
    leaf->kind = TUPLE_LEAF;
    leaf->number = int_constant(accept(parser, '-') ? -parse_digits(parser) : parse_digits(parser));
    while (accept(parser, '@')) {
        skip_spaces(parser);
        Loc loc = here(parser);
        int64_t index = parse_digits(parser);
        if (index > UINT8_MAX || leaf->basis_depth == BASIS_MAX_DEPTH)
            unit_fail_at(unit, loc, "limit", "a basis stride has at most %d indices, of at most %d each",
                         BASIS_MAX_DEPTH, UINT8_MAX);
        memmove(leaf->basis + 1, leaf->basis, leaf->basis_depth++);
        leaf->basis[0] = (uint8_t)index;
    }
    return leaf;
}

static Operand parse_expression(Parser *parser);

/* Parses up to the closing mark, and leaves the unit's site at `loc`, where whatever holds the list starts. */
static Operands parse_list(Parser *parser, Loc loc, char close) {
    Unit *unit = parser->algebra.unit;
    if (++parser->depth > TUPLE_MAX_DEPTH)
        unit_fail_at(unit, loc, "limit", "the expression nests more than %d deep", TUPLE_MAX_DEPTH);
    Operands list = {0};
    while (!accept(parser, close)) {
        if (list.count == TUPLE_MAX_ENTRIES)
            unit_fail_at(unit, loc, "limit", "this list has more than %d entries", TUPLE_MAX_ENTRIES);
        PUSH(unit, list, parse_expression(parser));
        if (!accept(parser, ',') && *parser->at != close)
            fail_expecting(parser, unit_format(unit, "',' or '%c'", close));
    }
    parser->depth--;
    unit->site.loc = loc;
    return list;
}

static Operand make_tiler(Algebra *algebra, Operands list) {
    Tiler *modes = NEW_ARRAY(algebra->unit, Tiler, list.count), *tiler = NEW(algebra->unit, Tiler);
    for (uint32_t i = 0; i < list.count; i++)
        modes[i] = operand_tiler(algebra, &list.items[i]);
    *tiler = (Tiler){.kind = TILER_MODES, .rank = list.count, .modes = modes};
    return (Operand){.kind = OPERAND_TILER, .tiler = tiler};
}

/* CuTe prints a tiler as a tuple that holds layouts. */
static Operand make_tuple(Algebra *algebra, Operands list) {
    const Tuple **modes = NEW_ARRAY(algebra->unit, const Tuple *, list.count);
    for (uint32_t i = 0; i < list.count; i++) {
        if (list.items[i].kind != OPERAND_TUPLE)
            return make_tiler(algebra, list);
        modes[i] = list.items[i].tuple;
    }
    return (Operand){.kind = OPERAND_TUPLE, .tuple = tuple_of(algebra, modes, list.count)};
}

static Operand make_swizzle(Algebra *algebra, Operands list) {
    int64_t numbers[3];
    if (list.count != COUNT_OF(numbers))
        unit_fail(algebra->unit, "type", "Sw<bits, base, shift> takes 3 integers, not %u", list.count);
    for (uint32_t i = 0; i < list.count; i++)
        numbers[i] = operand_integer(algebra, &list.items[i]);
    return (Operand){.kind = OPERAND_SWIZZLE, .swizzle = swizzle_make(algebra, numbers[0], numbers[1], numbers[2])};
}

static Operand parse_named(Parser *parser, Loc loc) {
    Algebra *algebra = &parser->algebra;
    const char *start = parser->at;
    while (is_letter(*parser->at) || is_digit(*parser->at) || *parser->at == '_')
        parser->at++;
    const char *name = unit_copy(algebra->unit, start, (size_t)(parser->at - start));
    if (!strcmp(name, "Sw")) {
        if (!accept(parser, '<'))
            fail_expecting(parser, "'<'");
        return make_swizzle(algebra, parse_list(parser, loc, '>'));
    }
    algebra->unit->site.loc = loc;
    const LayoutOperation *operation = layout_operation_named(algebra->unit, name);
    if (!accept(parser, '('))
        fail_expecting(parser, "'('");
    Operands list = parse_list(parser, loc, ')');
    return layout_operation_apply(algebra, operation, list.items, list.count);
}

static Operand parse_primary(Parser *parser) {
    skip_spaces(parser);
    Loc loc = here(parser);
    char first = *parser->at;
    Operand operand;
    if (accept(parser, '('))
        operand = make_tuple(&parser->algebra, parse_list(parser, loc, ')'));
    else if (accept(parser, '<'))
        operand = make_tiler(&parser->algebra, parse_list(parser, loc, '>'));
    else if (is_letter(first))
        operand = parse_named(parser, loc);
    else if (is_digit(first) || first == '-' || first == '_')
        operand = (Operand){.kind = OPERAND_TUPLE, .tuple = parse_leaf(parser)};
    else
        fail_expecting(parser, "an integer, a tuple, a tiler or an operation");
    operand.loc = loc;
    return operand;
}

static Operand parse_expression(Parser *parser) {
    Algebra *algebra = &parser->algebra;
    unit_check_stack(algebra->unit);
    Operand first = parse_primary(parser);
    if (!accept(parser, ':'))
        return first;
    const Tuple *shape = operand_tuple(algebra, &first);
    Operand second = parse_primary(parser);
    algebra->unit->site.loc = first.loc;
    Layout layout = layout_make(algebra, shape, operand_tuple(algebra, &second));
    return (Operand){.kind = OPERAND_LAYOUT, .loc = first.loc, .layout = layout};
}

static Operand parse_whole(Parser *parser) {
    Operand value = parse_expression(parser);
    skip_spaces(parser);
    if (!at_end(parser))
        fail_expecting(parser, "the end of the expression");
    return value;
}

const char *layout_expression_evaluate(Unit *unit, const Source *source) {
    Parser parser = {.algebra = {.unit = unit}, .source = source, .at = source->text};
    skip_spaces(&parser);
    if (at_end(&parser))
        return "";
    Operand value = parse_whole(&parser);
    return operand_text(&parser.algebra, &value);
}

static Layout rows_for(Algebra *algebra, Swizzle swizzle) {
    int distance = swizzle.shift < 0 ? -swizzle.shift : swizzle.shift;
    int64_t rows = INT64_C(1) << MAX(MIN(swizzle.bits, 31), 3);
    int64_t columns = INT64_C(1) << MIN(swizzle.base + distance, 31);
    const int64_t modes[2][2] = {{rows, columns}, {columns, 1}};
    Layout *layouts = NEW_ARRAY(algebra->unit, Layout, 2);
    for (int i = 0; i < 2; i++)
        layouts[i] =
            (Layout){tuple_leaf(algebra, int_constant(modes[i][0])), tuple_leaf(algebra, int_constant(modes[i][1]))};
    return layout_of_modes(algebra, layouts, 2);
}

LayoutValue layout_expression_value(Unit *unit, const Source *source) {
    Parser parser = {.algebra = {.unit = unit}, .source = source, .at = source->text};
    Operand value = parse_whole(&parser);
    const char *text = operand_text(&parser.algebra, &value);
    unit->site = (Site){.loc = source->start};
    if (value.kind == OPERAND_TUPLE || value.kind == OPERAND_TILER)
        unit_fail(unit, "type", "the value is %s, which is not a layout or a swizzle", text);
    return (LayoutValue){text, value.kind == OPERAND_SWIZZLE ? rows_for(&parser.algebra, value.swizzle) : value.layout,
                         value.kind == OPERAND_LAYOUT ? (Swizzle){0} : value.swizzle};
}
