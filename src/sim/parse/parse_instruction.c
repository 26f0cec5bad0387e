/* Parses an instruction's operands by the signature of its opcode. */
#include "sim/parse/parser.h"
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LIST = 256 };

static Operand constant(Parser *parser, uint64_t value) {
    void **known = sim_table_slot(parser->unit, &parser->constants, value ? value : UINT64_MAX / 3);
    Register *values = *known;
    if (!values || values->lane[0] != value) {
        *known = values = NEW(parser->unit, Register);
        for (int lane = 0; lane < WARP_SIZE; lane++)
            values->lane[lane] = value;
    }
    return (Operand){.kind = OPERAND_CONSTANT, .bits = 64, .constant = values};
}

static int64_t parse_offset(Parser *parser) {
    return lex_at(parser, "+") || lex_at(parser, "-") ? (int64_t)sim_parse_literal(parser, TYPE_S64) : 0;
}

/* The variable's name has been read. An offset in bytes, or an index in brackets, may follow. */
static Operand variable_address(Parser *parser, const Variable *variable, Loc loc) {
    int64_t offset = parse_offset(parser);
    if (lex_accept(parser, "[")) {
        offset = (int64_t)(sim_parse_literal(parser, TYPE_S64) * (sim_types[variable->type].bits / 8u));
        lex_expect(parser, "]");
    }
    if (variable->is_external)
        unit_fail_at(parser->unit, loc, "unsupported", "'%s' is not defined in this module", variable->name);
    if (variable->in_frame || variable->space == SPACE_SHARED)
        return (Operand){.kind = OPERAND_VARIABLE, .bits = 64, .variable = variable, .offset = offset};
    return constant(parser, (variable->space == SPACE_PARAM ? PARAM_WINDOW : 0) + variable->address + (uint64_t)offset);
}

/* The elements of a vector are registers with consecutive numbers. */
static Operand register_element(Parser *parser, Symbol *symbol, uint32_t element) {
    if (!symbol->index) {
        symbol->index = parser->register_count + 1;
        parser->register_count += symbol->width;
    }
    return (Operand){.kind = OPERAND_REGISTER, .bits = symbol->bits, .index = symbol->index - 1 + element};
}

static Operand whole_register(Parser *parser, Symbol *symbol) {
    if (symbol->width == 1)
        return register_element(parser, symbol, 0);
    Operand list = {.kind = OPERAND_LIST, .count = symbol->width};
    list.items = NEW_ARRAY(parser->unit, Operand, list.count);
    for (uint32_t i = 0; i < list.count; i++)
        list.items[i] = register_element(parser, symbol, i);
    return list;
}

/* A vector's element, as in v.x, or the parts of a word, as in r.b10. Its kind is none if the name is neither. */
static Operand register_part(Parser *parser, const Name *name) {
    static const char elements[] = "xyzwrgba";
    const char *dot = strchr(name->text, '.');
    Symbol *symbol =
        dot ? sim_symbol_find(parser, name_intern(parser->unit, name->text, (size_t)(dot - name->text))) : NULL;
    if (!symbol || symbol->kind != SYMBOL_REGISTER || !dot[1])
        return (Operand){0};
    if (symbol->width > 1) {
        const char *element = dot[2] ? NULL : strchr(elements, dot[1]);
        bool exists = element && (element - elements) % 4 < symbol->width;
        return exists ? register_element(parser, symbol, (uint32_t)(element - elements) % 4) : (Operand){0};
    }
    size_t count = strspn(dot + 2, "01234567");
    if (!strchr("bh", dot[1]) || count - 1 > 3 || dot[2 + count])
        return (Operand){0};
    Operand operand = register_element(parser, symbol, 0);
    operand.selector = (Selector){(uint16_t)strtoul(dot + 2, NULL, 16), (uint8_t)count, dot[1] == 'b' ? 8 : 16, false};
    return operand;
}

/* A vector register gives a list. */
static Operand parse_named(Parser *parser) {
    if (lex_at(parser, "WARP_SZ"))
        return constant(parser, sim_parse_literal(parser, TYPE_S64));
    Loc loc = lex_loc(parser);
    const Name *name = lex_expect_name(parser);
    Symbol *symbol = sim_symbol_find(parser, name);
    int special = symbol ? -1 : special_register_named(name->text);
    parser->module->uses_reserved_shared |= special >= 0 && strstr(name->text, "reserved_smem");
    if (special >= 0)
        return (Operand){.kind = OPERAND_SPECIAL, .bits = 64, .index = (uint32_t)special};
    Operand part = symbol ? (Operand){0} : register_part(parser, name);
    if (part.kind)
        return part;
    if (!symbol || symbol->kind == SYMBOL_LABEL)
        unit_fail_at(parser->unit, loc, "name", "'%s' is not a declared register or variable", name->text);
    if (symbol->kind == SYMBOL_FUNCTION)
        return constant(parser, FUNCTION_WINDOW + symbol->index);
    return symbol->kind == SYMBOL_VARIABLE ? variable_address(parser, symbol->variable, loc)
                                           : whole_register(parser, symbol);
}

static bool at_negative_register(const Parser *parser) {
    char next = parser->cursor[strspn(parser->cursor, " \t")];
    return lex_at(parser, "-") && (next < '0' || next > '9') && next != '(';
}

static Operand parse_value(Parser *parser, const Instruction *in, char letter) {
    bool is_written = letter == 'd' || letter == 'b', selects = in->opcode->flags & OP_SELECTS;
    if (letter == 'd' && lex_accept(parser, "_"))
        return (Operand){.kind = OPERAND_NONE};
    Loc loc = lex_loc(parser);
    bool negated = !is_written && lex_accept(parser, "!");
    bool is_negative = selects && at_negative_register(parser) && lex_accept(parser, "-");
    Type type = in->types[in->opcode->flags & OP_TWO_TYPES ? 1 : 0];
    Operand operand =
        parser->token.kind == TOKEN_WORD ? parse_named(parser) : constant(parser, sim_parse_literal(parser, type));
    if (is_written && operand.kind != OPERAND_REGISTER && operand.kind != OPERAND_LIST)
        unit_fail_at(parser->unit, loc, "syntax", "'%s' writes this operand, so it must be a register", in->spelling);
    if (selects ? operand.kind == OPERAND_VARIABLE : operand.kind == OPERAND_REGISTER && operand.selector.count)
        unit_fail_at(parser->unit, loc, "syntax", "'%s' cannot take this operand", in->spelling);
    if (is_negative)
        operand.selector.is_negative = true;
    for (uint32_t i = 0; i < operand_count(&operand); i++) {
        Operand *item = operand.kind == OPERAND_LIST ? &operand.items[i] : &operand;
        item->negated = negated;
        item->carried = letter == 'v' || letter == 'b';
    }
    return operand;
}

static Operand parse_scalar(Parser *parser, const Instruction *in, char letter) {
    Loc loc = lex_loc(parser);
    Operand operand = parse_value(parser, in, letter);
    if (operand.kind == OPERAND_LIST)
        unit_fail_at(parser->unit, loc, "type", "'%s' has a vector where one value belongs", in->spelling);
    return operand;
}

/* Adds the items up to the closing mark to those already gathered. */
static void gather(Parser *parser, const Instruction *in, char letter, const char *close) {
    do {
        if (parser->items.count == LONGEST_LIST)
            unit_fail_at(parser->unit, lex_loc(parser), "limit", "a list has more than %d items", LONGEST_LIST);
        PUSH(parser->unit, parser->items, parse_scalar(parser, in, letter));
    } while (lex_accept(parser, ","));
    lex_expect(parser, close);
}

static Operand take_gathered(Parser *parser, OperandKind kind) {
    Operand operand = {.kind = (uint8_t)kind, .count = parser->items.count};
    operand.items = unit_copy(parser->unit, parser->items.items, operand.count * sizeof(Operand));
    parser->items.count = 0;
    return operand;
}

static Operand parse_address(Parser *parser, const Instruction *in, char letter) {
    bool has_coordinates = letter == 't';
    bool is_element = parser->token.kind == TOKEN_WORD && *parser->cursor == '[' && !has_coordinates; /* array[2] */
    if (!is_element)
        lex_expect(parser, "[");
    Operand base = parse_scalar(parser, in, letter == 'g' ? 'v' : 's');
    uint64_t offset = (uint64_t)parse_offset(parser);
    if (base.kind == OPERAND_VARIABLE && in->spaces[0] == SPACE_GENERIC)
        offset += base.variable->in_frame ? LOCAL_WINDOW : SHARED_WINDOW;
    PUSH(parser->unit, parser->items, base);
    if (has_coordinates) {
        lex_expect(parser, ",");
        lex_expect(parser, "{");
        gather(parser, in, 's', "}");
    }
    if (!is_element)
        lex_expect(parser, "]");
    Operand address = take_gathered(parser, OPERAND_ADDRESS);
    address.offset = (int64_t)offset;
    return address;
}

void parse_label_use(Parser *parser, Operand *operand) {
    LabelUse use = {.operand = operand, .loc = lex_loc(parser)};
    use.name = lex_expect_name(parser);
    operand->kind = OPERAND_LABEL;
    PUSH(parser->unit, parser->label_uses, use);
}

static void parse_target_list(Parser *parser, Operand *operand) {
    Loc loc = lex_loc(parser);
    const Symbol *label = sim_symbol_find(parser, lex_expect_name(parser));
    if (!label || !label->targets)
        unit_fail_at(parser->unit, loc, "name", "this does not name a list of .branchtargets");
    *operand = *label->targets;
}

static void parse_operand(Parser *parser, const Instruction *in, char letter, Operand *operand) {
    char lower = (char)(letter | 32);
    if (letter == 'a' || letter == 'g' || letter == 't' || (letter == 'e' && lex_at(parser, "["))) {
        *operand = parse_address(parser, in, letter);
    } else if (letter == 'l') {
        parse_label_use(parser, operand);
    } else if (letter == 'L') {
        parse_target_list(parser, operand);
    } else if (lex_accept(parser, "{")) {
        gather(parser, in, lower, "}");
        *operand = take_gathered(parser, OPERAND_LIST);
        if (letter == lower && operand->count > 1)
            unit_fail_at(parser->unit, in->loc, "syntax", "'%s' has a list where one value belongs", in->spelling);
        if (letter == lower)
            *operand = operand->items[0];
    } else {
        *operand = (letter == lower ? parse_scalar : parse_value)(parser, in, lower);
    }
}

static void note_registers(Parser *parser, Operand *operand, char letter) {
    bool has_items = operand->kind == OPERAND_LIST || operand->kind == OPERAND_ADDRESS;
    for (uint32_t i = 0; i < (has_items ? operand->count : 1); i++) {
        Operand *item = has_items ? &operand->items[i] : operand;
        if (item->kind == OPERAND_REGISTER && letter != 'd')
            PUSH(parser->unit, parser->reads, item);
        if (item->kind == OPERAND_REGISTER && (letter == 'd' || letter == 'b'))
            PUSH(parser->unit, parser->writes, item);
    }
}

static void parse_operands(Parser *parser, Instruction *in) {
    const char *letter = in->opcode->signature;
    Operand *operand = in->operands = NEW_ARRAY(parser->unit, Operand, in->opcode->compute ? 5 : strlen(letter));
    for (bool optional = false; *letter; letter++) {
        if (*letter == '?') {
            optional = true;
            continue;
        }
        if (*letter == '|' && lex_accept(parser, "|")) {
            *operand = parse_scalar(parser, in, 'd');
        } else if (*letter != '|') {
            if (optional && lex_at(parser, ";"))
                return;
            if (operand > in->operands)
                lex_expect(parser, ",");
            parse_operand(parser, in, *letter, operand);
        }
        note_registers(parser, operand++, (char)(*letter == '|' ? 'd' : *letter | 32));
    }
}

static Operand parse_call_list(Parser *parser, const Instruction *in) {
    if (lex_accept(parser, "(") && !lex_accept(parser, ")"))
        gather(parser, in, 's', ")");
    Operand list = take_gathered(parser, OPERAND_LIST);
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i].kind != OPERAND_VARIABLE || !list.items[i].variable->in_frame)
            unit_fail_at(parser->unit, in->loc, "unsupported",
                         "a call's arguments and results must be .param variables");
    return list;
}

/* Its operands become the results, the function and the arguments. */
static void parse_call(Parser *parser, Instruction *in) {
    Operand *operands = in->operands = NEW_ARRAY(parser->unit, Operand, 3);
    bool has_results = lex_at(parser, "(");
    operands[0] = parse_call_list(parser, in);
    if (has_results)
        lex_expect(parser, ",");
    operands[1] = parse_scalar(parser, in, 's');
    note_registers(parser, &operands[1], 's');
    lex_accept(parser, ",");
    operands[2] = parse_call_list(parser, in);
    lex_accept(parser, ",");
    if (!lex_at(parser, ";"))
        lex_expect_name(parser);
}

/* The rest of the comment after the semicolon, if it starts so. */
static char *comment_after(Parser *parser, const char *opening) {
    const char *comment = parser->cursor + strspn(parser->cursor, " \t");
    if (strncmp(comment, opening, strlen(opening)) != 0)
        return NULL;
    comment += strlen(opening);
    return unit_copy(parser->unit, comment, strcspn(comment, "\r\n"));
}

static const char *parse_reason(Parser *parser) {
    char *reason = comment_after(parser, "// dirk.reason "), *to = reason;
    if (!reason)
        return NULL;
    for (const char *from = reason; *from; to++) {
        bool is_encoded = *from == '%' && strspn(from + 1, "0123456789ABCDEF") >= 2;
        *to = is_encoded ? (char)strtoul((char[]){from[1], from[2], 0}, NULL, 16) : *from;
        from += is_encoded ? 3 : 1;
    }
    *to = 0;
    return reason;
}

static const AccessTag *parse_tag(Parser *parser) {
    char *name = comment_after(parser, "// dirk.shared ");
    if (!name)
        return NULL;
    char *numbers = name + strlen(name);
    for (int fields = 0; numbers > name && fields < 2; numbers--)
        fields += numbers[-1] == ' ' && *numbers > ' ';
    AccessTag *tag = NEW(parser->unit, AccessTag);
    char *middle, *end;
    tag->offset = strtoull(numbers, &middle, 10);
    tag->bytes = strtoull(middle, &end, 10);
    if (end == middle)
        unit_fail_at(parser->unit, lex_loc(parser), "syntax", "dirk.shared needs a name, an offset and a size");
    *numbers = 0;
    tag->name = name;
    return tag;
}

/* A module has few distinct spellings, so each is looked up in the opcode table once. */
static Instruction parse_opcode(Parser *parser) {
    if (parser->token.kind != TOKEN_WORD || parser->token.text[0] == '.')
        lex_fail_expected(parser, "an instruction");
    Loc loc = lex_loc(parser);
    const Name *name = lex_expect_name(parser);
    void **known = sim_table_slot(parser->unit, &parser->decoded, (uintptr_t)name);
    if (!*known) {
        Instruction in = {.spelling = name->text, .module = parser->module, .loc = loc};
        opcode_decode(parser->unit, &in);
        *known = unit_copy(parser->unit, &in, sizeof in);
    }
    Instruction in = *(const Instruction *)*known;
    in.loc = loc;
    in.frame = parser->frame;
    return in;
}

void parse_instruction(Parser *parser) {
    Operand guard = {0};
    if (lex_accept(parser, "@")) {
        Loc loc = lex_loc(parser);
        bool negated = lex_accept(parser, "!");
        guard = parse_named(parser);
        guard.negated = negated;
        if (guard.kind != OPERAND_REGISTER || guard.bits != 1)
            unit_fail_at(parser->unit, loc, "type", "a guard must be a .pred register");
    }
    Instruction in = parse_opcode(parser);
    in.guard = guard;
    in.idioms.unused_bytes = in.opcode->flags & OP_LOADS ? parser->unused_bytes : 0;
    parser->unused_bytes = 0;
    parser->reads.count = parser->writes.count = 0;
    if (in.opcode->flags & OP_CALLS)
        parse_call(parser, &in);
    else
        parse_operands(parser, &in);
    if (lex_at(parser, ";"))
        in.tag = parse_tag(parser);
    in.reason = parse_reason(parser);
    lex_expect(parser, ";");
    const char *problem = in.opcode->validate ? in.opcode->validate(&in) : NULL;
    if (problem)
        unit_fail_at(parser->unit, in.loc, "unsupported", "'%s' %s", in.spelling, problem);
    in.read_count = (uint16_t)parser->reads.count;
    in.write_count = (uint16_t)parser->writes.count;
    in.reads = unit_copy(parser->unit, parser->reads.items, in.read_count * sizeof(Operand *));
    in.writes = unit_copy(parser->unit, parser->writes.items, in.write_count * sizeof(Operand *));
    PUSH(parser->unit, parser->module->code, in);
}
