/* programs.c: the probe for an entry of programs.txt, which describes their form. */
#include "cli/verify/verify.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* KERNEL's memory has the data, the scales, and then each thread's results. */
enum { DATA_BYTES = 24576, RESULTS_OFFSET = 32768, THREAD_RESULT_BYTES = 288 };
enum { THREADS = 128, SHARED_BYTES = 16384 + 16, MAP_ROWS = 30, MAP_ROW_BYTES = 256 };

typedef struct {
    Words entries;
    const char *body;
    Text code;
} Expansion;

static const char *definition_of(const Expansion *expansion, const char *word, size_t length) {
    if (length == strlen("BODY") && !strncmp(word, "BODY", length))
        return expansion->body;
    for (uint32_t i = 0; i < expansion->entries.count; i++) {
        const char *entry = expansion->entries.items[i], *name = entry + strlen("define ");
        if (!strncmp(entry, "define ", strlen("define ")) && !strncmp(name, word, length) && name[length] == ' ')
            return name + length + 1;
    }
    return NULL;
}

/* Adds %r0..3 as a list, and returns what follows it. NULL if no such range starts here. */
static const char *add_range(Text *code, const char *at) {
    if (*at != '%' || !islower((unsigned char)at[1]) || !isdigit((unsigned char)at[2]))
        return NULL;
    char *end;
    long first = strtol(at + 2, &end, 10);
    if (strncmp(end, "..", 2) != 0)
        return NULL;
    for (long i = first, last = strtol(end + 2, &end, 10); i <= last; i++)
        text_format(code, "%s%.2s%ld", i > first ? ", " : "", at, i);
    return end;
}

static void add_expanded(Expansion *expansion, const char *at) {
    while (*at) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        const char *definition = isupper((unsigned char)*at) ? definition_of(expansion, at, length) : NULL;
        const char *after_range = add_range(&expansion->code, at);
        length = MAX(length, 1);
        if (definition)
            add_expanded(expansion, definition);
        else if (!after_range)
            text_append(&expansion->code, at, length);
        if (*at == ';') /* so that a fault's line means something */
            text_add(&expansion->code, "\n");
        at = after_range ? after_range : at + length;
    }
}

static void fill(Unit *unit, uint8_t *memory, size_t bytes, const char *kind, uint64_t seed) {
    enum { LARGEST = 3 };
    const Element *element = element_named(kind);
    const Words choices = split_words(unit, kind, ',');
    size_t item_bytes = element ? (size_t)(element->bits + 7) / 8 : 1;
    for (size_t at = 0; at < bytes; at += item_bytes) {
        uint64_t word = random_word(seed, at);
        if (element)
            word = element_encode(element, (double)(word % (2 * LARGEST + 1)) - LARGEST);
        else if (choices.count > 1)
            word = strtoul(choices.items[word % choices.count], NULL, 16);
        memcpy(memory + at, &word, item_bytes);
    }
}

static TensorMapSpec map_from(Unit *unit, const char *setting) {
    enum { TYPE, SWIZZLE, COLUMNS, BOX_COLUMNS, BOX_ROWS, NUMBERS };
    const Words words = split_words(unit, setting, ',');
    uint32_t numbers[NUMBERS] = {0};
    for (uint32_t i = 0; i < MIN(words.count, NUMBERS); i++)
        numbers[i] = (uint32_t)strtoul(words.items[i], NULL, 10);
    return (TensorMapSpec){.type = (MapType)numbers[TYPE],
                           .rank = 2,
                           .extents = {numbers[COLUMNS], MAP_ROWS},
                           .strides = {0, MAP_ROW_BYTES},
                           .box = {numbers[BOX_COLUMNS], numbers[BOX_ROWS]},
                           .swizzle_bytes = numbers[SWIZZLE]};
}

Probe program_probe(Unit *unit, const char *text) {
    Probe probe = {.threads = THREADS, .blocks = 1, .shared_bytes = SHARED_BYTES};
    const char *data = "bits", *scales = "bits";
    for (size_t length; memchr(text, '=', length = strcspn(text, " ")); text += length + 1) {
        const Words setting = split_words(unit, unit_copy(unit, text, length), '=');
        const char *name = setting.items[0], *value = setting.items[1];
        if (!strcmp(name, "map"))
            probe.map = map_from(unit, value);
        else if (!strcmp(name, "blocks"))
            probe.blocks = (uint32_t)strtoul(value, NULL, 10);
        else
            *(!strcmp(name, "data") ? &data : &scales) = value;
    }
    probe.bytes = RESULTS_OFFSET + (size_t)probe.blocks * THREADS * THREAD_RESULT_BYTES;
    probe.memory = unit_alloc(unit, probe.bytes);
    fill(unit, probe.memory, DATA_BYTES, data, 1);
    fill(unit, probe.memory + DATA_BYTES, RESULTS_OFFSET - DATA_BYTES, scales, 2);

    Expansion expansion = {table_entries(unit, "programs.txt"), text, {.unit = unit}};
    add_expanded(&expansion, "KERNEL");
    probe.code = text_string(&expansion.code);
    return probe;
}
