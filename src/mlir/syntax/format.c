/* Reads an operation's custom form by its format, which is a list of these directives and of literal words:
 *   $0      the operands of a group         %0     their types        %=     one type for all operands
 *   %r      the type of a result            %R     those of several   %f     a function type
 *   %t      a type that only + uses         %A     that of an array of results in parentheses
 *   +l      a result of the latest type     +e     of its element     +b     of its shape in i1
 *   +i +w   of index, of i32                +p +m  of i1, of a token
 *   =name   an attribute                    ~name  a keyword as one   !name  a flag, spelt as its name or as !name:word
 *   #0name  a list of integers and values   @      a dictionary       async  the tokens of a GPU operation
 *   ^       a successor                     &      a region           /      whatever the row's function reads
 *   ? ... ; a part that is there if its first directive fits */
#include "mlir/syntax/parser.h"

static Word next_directive(const char **format) {
    const char *start = *format, *end = start;
    while (*end && *end != ' ')
        end++;
    *format = end + (*end == ' ');
    return (Word){start, (uint32_t)(end - start)};
}

static bool is_named(Word directive) { return directive.length > 1 && strchr("=~!", directive.text[0]); }

static bool fits(Parser *p, Word directive) {
    Parser before = *p;
    if (directive.text[0] == '$')
        return at_operand(p);
    if (directive.text[0] == '~')
        return *p->at >= 'a' && *p->at <= 'z';
    if (is_named(directive))
        return *p->at == '"' || *p->at == '<' || *p->at == '[';
    bool matches = accept_word(p, directive);
    *p = before;
    return matches;
}

static bool group_is_list(const Op *op, int group) {
    const char *letter = op->info->signature;
    while (group--)
        letter += letter[1] == '*' || letter[1] == '?' ? 2 : 1;
    return letter[1] == '*';
}

static void parse_mixed_list(Parser *p, Op *op, Word name, Values *values) {
    Attribute *list = new_attribute(p, ATTRIBUTE_NUMBERS);
    for (expect_text(p, "["); list_continues(p, "]", list->numbers.count);) {
        bool is_value = *p->at == '%';
        if (is_value)
            PUSH(p->unit, *values, parse_use(p));
        PUSH(p->unit, list->numbers, (Number){.integer = is_value ? DYNAMIC : scan_integer(p)});
    }
    PUSH(p->unit, op->attributes, (Entry){name, list});
}

static void parse_type_directive(Parser *p, Op *op, char which) {
    if (which >= '0' && which <= '9') {
        parse_types_of(p, &op->groups[which - '0']);
    } else if (which == 'f') {
        parse_function_type_of(p, op);
    } else if (which == 'R' || which == 'A') {
        (which == 'R' ? parse_types : parse_result_types)(p, &p->results);
    } else {
        const MlirType *type = p->latest = parse_type(p);
        if (which == 'r')
            PUSH(p->unit, p->results, type);
        for (uint32_t i = 0; which == '=' && i < op->group_count; i++)
            for (uint32_t j = 0; j < op->groups[i].count; j++)
                state_type(p, op->groups[i].items[j], type);
    }
}

static const MlirType *implied_type(Parser *p, char which) {
    switch (which) {
    case 'l': return p->latest;
    case 'e': return p->latest->element ? p->latest->element : p->latest;
    case 'b': return comparison_type(p->unit, p->latest);
    case 'i': return &index_type;
    case 'w': return &i32_type;
    case 'p': return &bool_type;
    default: return &marker_type;
    }
}

static void parse_named(Parser *p, Op *op, char how, Word name) {
    const char *colon = memchr(name.text, ':', name.length);
    Word spelling = colon ? (Word){colon + 1, (uint32_t)(name.text + name.length - colon - 1)} : name;
    name.length = colon ? (uint32_t)(colon - name.text) : name.length;
    if (how == '=') {
        PUSH(p->unit, op->attributes, (Entry){name, parse_attribute(p, false)});
    } else if (how == '~') {
        Attribute *word = new_attribute(p, ATTRIBUTE_WORD);
        word->word = *p->at == '"' ? scan_string(p) : scan_keyword(p);
        if (!word->word.length)
            fail_expected(p, unit_format(p->unit, "the %.*s", WORD(name)));
        PUSH(p->unit, op->attributes, (Entry){name, word});
    } else if (accept_word(p, spelling)) {
        PUSH(p->unit, op->attributes, (Entry){name, new_attribute(p, ATTRIBUTE_UNIT)});
    }
}

/* Takes the flags that arithmetic may have too, which only allow what Dirk does not do. */
static void parse_attributes(Parser *p, Op *op) {
    accept_text(p, "exact");
    accept_text(p, "nneg");
    while (accept_text(p, "fastmath") || accept_text(p, "overflow"))
        skip_brackets(p);
    parse_dictionary(p, &op->attributes);
}

static void parse_operands(Parser *p, Op *op, int group) {
    if (group_is_list(op, group))
        parse_uses(p, &op->groups[group]);
    else
        PUSH(p->unit, op->groups[group], parse_use(p));
}

void parse_format(Parser *p, Op *op, const char *format) {
    bool is_async = false;
    while (*format) {
        Word directive = next_directive(&format), rest = {directive.text + 1, directive.length - 1};
        switch (directive.text[0]) {
        case '$': parse_operands(p, op, rest.text[0] - (rest.text[0] > '9' ? 'a' - 10 : '0')); break;
        case '%': parse_type_directive(p, op, rest.text[0]); break;
        case '+': PUSH(p->unit, p->results, implied_type(p, rest.text[0])); break;
        case '#':
            parse_mixed_list(p, op, (Word){rest.text + 1, rest.length - 1}, &op->groups[rest.text[0] - '0']);
            break;
        case '@': parse_attributes(p, op); break;
        case '^': parse_successor(p, op); break;
        case '&': parse_region(p, op, (Values){0}); break;
        case '/': op->info->parse(p, op); break;
        case ';': break;
        case '?':
            if (!fits(p, next_directive(&(const char *){format})))
                for (int depth = 1; depth; depth += (*directive.text == '?') - (*directive.text == ';'))
                    directive = next_directive(&format);
            break;
        default:
            if (is_named(directive)) {
                parse_named(p, op, directive.text[0], rest);
            } else if (word_is(directive, "async")) {
                is_async = accept_text(p, "async");
                parse_format(p, op, "? [ $0 ] ;");
            } else if (!accept_word(p, directive)) {
                fail_expected(p, unit_format(p->unit, "'%.*s'", WORD(directive)));
            }
        }
    }
    if (is_async)
        PUSH(p->unit, p->results, &token_type);
}
