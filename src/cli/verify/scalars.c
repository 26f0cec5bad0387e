/* scalars.c: the probe for a line of scalars.txt. Each thread runs the instruction once, on operands of its own. */
#include "cli/verify/verify.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A thread has a slot for its result, and then one for each source. */
enum { THREADS = 1024, SLOTS = 5, SLOT_BYTES = sizeof(uint64_t) };

static bool is_type(const char *word) {
    const char *number = word + (!strncmp(word, "bf", 2) ? 2 : 1);
    return !strcmp(word, "pred") || (*word && strchr("bfsue", *word) && isdigit((unsigned char)*number) &&
                                     !number[strspn(number, "0123456789mx")] && strcmp(word, "b4e") != 0);
}

static bool is_pair(const char *type) { return strstr(type, "x2"); }

/* Of the register that holds it. */
static int register_bits(const char *type) {
    if (!strcmp(type, "pred") || !strcmp(type, "n"))
        return 32;
    int bits = *type == 'e' ? 8 : (int)strtol(type + strcspn(type, "0123456789"), NULL, 10);
    return MAX(bits << is_pair(type), 16);
}

/* NULL unless it is a float of 16 bits or more, or a pair of them. */
static const Element *float_of(Unit *unit, const char *type) {
    const Element *element = element_named(unit_copy(unit, type, strcspn(type, "x")));
    return element && element->kind == ELEMENT_FLOAT && element->bits >= 16 ? element : NULL;
}

/* A third each of edge cases, ordinary numbers and arbitrary bits. */
static uint64_t draw_float(const Element *element, uint64_t word) {
    static const double edges[] = {0,       1,        0.5,      1.5,      2.5,      3,       127.5,   240,    255.5,
                                   448,     464,      465,      2049,     32767.5,  57344,   61440,   65504,  65520,
                                   0x1p31,  0x1p32,   0x1p63,   0x1p64,   0x1p-9,   0x1p-10, 0x1p-14, 3.4e38, 0x1p-24,
                                   0x1p-25, 0x1p-126, 0x1p-127, 0x1p-149, INFINITY, NAN};
    uint64_t bits = random_word(word, 0);
    if (word % 3 == 0)
        return element_encode(element, edges[bits % COUNT_OF(edges)] * (bits >> 63 ? -1 : 1));
    return word % 3 == 1 ? element_encode(element, (double)(int64_t)bits * 0x1p-57) : bits >> (64 - element->bits);
}

static uint64_t draw_integer(uint64_t word) {
    static const int powers[] = {0, 7, 15, 31, 63};
    uint64_t bits = random_word(word, 0), power = 1ull << powers[bits % COUNT_OF(powers)];
    if (word % 3 == 0)
        return (bits >> 63 ? -power : power) - (bits >> 62 & 1);
    return word % 3 == 1 ? bits % 300 : bits;
}

static uint64_t draw_operand(const char *type, const Element *element, bool is_approximate, uint64_t word) {
    enum { COUNTS = 72 /* which pass the width of any register */ };
    if (is_approximate)
        return element_encode(element, (double)(word % 3000 + 1) / 1000);
    if (!strcmp(type, "pred") || !strcmp(type, "n"))
        return word % (*type == 'n' ? COUNTS : 2);
    if (!element)
        return draw_integer(word);
    return draw_float(element, word) | (is_pair(type) ? draw_float(element, ~word) << element->bits : 0);
}

static void fill_slot(Unit *unit, Probe *probe, uint32_t slot, const char *type, bool is_divisor) {
    const Element *element = float_of(unit, type);
    for (uint64_t thread = 0; thread < THREADS; thread++) {
        uint64_t value = draw_operand(type, element, probe->tolerance > 0, random_word(slot, thread));
        if (is_divisor && !(value << (64 - register_bits(type))))
            value = 7;
        memcpy(probe->memory + (thread * SLOTS + slot) * SLOT_BYTES, &value, SLOT_BYTES);
    }
}

static const char *last_type_in(Unit *unit, const char *spelling) {
    const Words parts = split_words(unit, spelling, '.');
    uint32_t last = parts.count - 1;
    while (last && !is_type(parts.items[last]))
        last--;
    return parts.items[last];
}

static bool is_constant(const char *word) { return *word == '-' || isdigit((unsigned char)*word); }

Probe scalar_probe(Unit *unit, const char *text) {
    const Words words = split_words(unit, text, ' ');
    const char *spelling = words.items[0], *last_type = last_type_in(unit, spelling);
    Probe probe = {.bytes = (size_t)THREADS * SLOTS * SLOT_BYTES, .threads = THREADS, .blocks = 1};
    probe.memory = unit_alloc(unit, probe.bytes);
    if (strstr(spelling, ".approx") || strstr(spelling, ".full"))
        probe.tolerance = strstr(spelling, "tanh") ? 0x1p-10 : 0x1p-19; /* the ISA's bounds, for these operands */

    Text loads = {.unit = unit}, operands = {.unit = unit}, store = {.unit = unit};
    for (uint32_t slot = 0; slot + 1 < words.count; slot++) {
        const char *word = words.items[slot + 1], *comma = slot ? ", " : "";
        bool is_divisor = !strcmp(word, "divisor"), is_memory = !strcmp(word, "memory");
        const char *type = *word == '=' || is_divisor || is_memory ? last_type : word;
        if (is_constant(word)) {
            text_format(&operands, "%s%s", comma, word);
            continue;
        }
        int bits = register_bits(type);
        const char *held = unit_format(unit, "%%w%d_%u", bits, slot);
        const char *place = unit_format(unit, "[%%at+%u]", slot * SLOT_BYTES);
        bool is_predicate = !strcmp(type, "pred");
        text_format(&operands, "%s%s", comma,
                    is_memory      ? place
                    : is_predicate ? unit_format(unit, "%%p%u", slot)
                                   : held);
        if (!slot) {
            probe.floats = float_of(unit, type);
            text_format(&store, "%sst.global.b%d %s, %s;", is_predicate ? "selp.b32 %w32_0, 1, 0, %p0; " : "", bits,
                        place, held);
            continue;
        }
        fill_slot(unit, &probe, slot, type, is_divisor);
        text_format(&loads, "ld.global.b%d %s, %s;\n", bits, held, place);
        if (is_predicate)
            text_format(&loads, "setp.ne.b32 %%p%u, %s, 0;\n", slot, held);
    }
    probe.code =
        unit_format(unit,
                    ".visible .entry probe(.param .u64 memory, .param .align 64 .b8 map[128]) {\n"
                    ".reg .pred %%p<5>; .reg .b16 %%w16_<5>; .reg .b32 %%w32_<5>, %%t; .reg .b64 %%w64_<5>, %%at;\n"
                    "ld.param.u64 %%at, [memory]; mov.u32 %%t, %%tid.x; mad.wide.u32 %%at, %%t, %d, %%at;\n"
                    "%s%s %s;\n%s\nret;\n}\n",
                    SLOTS * SLOT_BYTES, text_string(&loads), spelling, text_string(&operands), text_string(&store));
    return probe;
}
