/* text.h: building strings, and interning names. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H
#include "base/unit.h"

/* A growing string in a unit's memory. Start from (Text){.unit = unit}. */
typedef struct {
    Unit *unit;
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_add(Text *text, const char *string);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vformat(Text *text, const char *format, va_list args) PRINTF_LIKE(2, 0);
void text_add_integer(Text *text, Wide number);
const char *text_string(Text *text); /* NUL-terminated; valid until the text next changes */
const char *unit_format(Unit *unit, const char *format, ...) PRINTF_LIKE(2, 3);

/* An interned string: within a unit, equal names are the same pointer. */
typedef struct Name {
    struct Name *next_in_bucket;
    uint32_t hash, length;
    char text[]; /* NUL-terminated */
} Name;

const Name *name_intern(Unit *unit, const char *bytes, size_t length);
const Name *name_of(Unit *unit, const char *string);

/* Finds the candidate that a misspelt word most likely meant. Start from (Nearest){.word = word}. */
typedef struct {
    const char *word, *best; /* best stays NULL while nothing is close */
    size_t distance;
} Nearest;
void nearest_consider(Nearest *nearest, const char *candidate);
#endif
