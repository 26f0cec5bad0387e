/* tables.c: reads the tables of probes and problems, which are embedded in the command. */
#include "cli/verify/verify.h"
#include "runtime/library.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_GROUPS = 16 };

extern const LibraryFile verify_files[];

Words table_entries(Unit *unit, const char *name) {
    const LibraryFile *file = verify_files;
    while (strcmp(file->path, name) != 0)
        file++;
    const Words lines = split_words(unit, library_text(unit, file), '\n');
    Words entries = {0};
    for (uint32_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i];
        if (*line == ' ' && entries.count) {
            char **last = &entries.items[entries.count - 1];
            *last = (char *)unit_format(unit, "%s %s", *last, line + strspn(line, " "));
        } else if (*line && *line != '#') {
            PUSH(unit, entries, line);
        }
    }
    return entries;
}

/* `number` has a digit for each group. Returns what is left of it, which is 0 unless it is past the last choice. */
static uint64_t make_choices(Unit *unit, const char *entry, uint64_t number, Text *text) {
    const char *chosen[MOST_GROUPS] = {0};
    size_t groups = 0;
    for (const char *at = entry; *at; at++) {
        const char *piece = NULL;
        if (*at == '<') {
            size_t length = strcspn(at + 1, ">");
            const Words choices = split_words(unit, unit_copy(unit, at + 1, length), '|');
            piece = choices.items[number % choices.count];
            piece = chosen[groups++ % MOST_GROUPS] = *piece == '$' ? chosen[piece[1] - '1'] : piece;
            number /= choices.count;
            at += length + 1;
        } else if (*at == '$') {
            piece = chosen[*++at - '1'];
        }
        text_append(text, piece ? piece : at, piece ? strlen(piece) : 1);
    }
    return number;
}

void expand_choices(Unit *unit, const char *entry, Words *expanded) {
    for (uint64_t number = 0;; number++) {
        Text text = {.unit = unit};
        if (make_choices(unit, entry, number, &text))
            return;
        PUSH(unit, *expanded, (char *)text_string(&text));
    }
}

/* Half of the sizes are spread evenly, and half by their logarithm, which makes them small. */
static int64_t draw_size(uint64_t word, int64_t largest, int64_t multiple) {
    double fraction = random_fraction(word);
    double size = word % 2 ? fraction * (double)largest : pow((double)largest, fraction);
    return ((int64_t)size / multiple + 1) * multiple;
}

const char *draw_choices(Unit *unit, const char *entry, uint64_t seed, int64_t largest) {
    Text chosen = {.unit = unit}, text = {.unit = unit};
    make_choices(unit, entry, random_word(seed, 0), &chosen);
    for (const char *at = text_string(&chosen); *at;) {
        if (*at++ != '@') {
            text_append(&text, at - 1, 1);
            continue;
        }
        int64_t multiple = isdigit((unsigned char)*at) ? strtol(at, (char **)&at, 10) : 1;
        text_add_integer(&text, draw_size(random_word(seed, text.length), largest, multiple));
    }
    return text_string(&text);
}
