/* character_names.c: the names that \N{...} knows. Unicode's whole table would take a large part of libdirk's size. */
#include "lang/syntax/lexer.h"
#include <string.h>

/* Whether the text is the prefix and then the rest, which are in capitals. */
static bool spells(const char *text, size_t length, const char *prefix, const char *rest) {
    size_t split = strlen(prefix);
    if (length != split + strlen(rest))
        return false;
    for (size_t i = 0; i < length; i++)
        if ((text[i] >= 'a' ? text[i] - 'a' + 'A' : text[i]) != (i < split ? prefix[i] : rest[i - split]))
            return false;
    return true;
}

uint32_t character_named(const char *name, size_t length) {
    enum { CAPITAL_ALPHA = 0x391, SMALL_ALPHA = 0x3B1, FINAL_SIGMA = 17 };
    static const char greek[][12] = {"ALPHA",   "BETA", "GAMMA", "DELTA",       "EPSILON", "ZETA", "ETA",
                                     "THETA",   "IOTA", "KAPPA", "LAMDA",       "MU",      "NU",   "XI",
                                     "OMICRON", "PI",   "RHO",   "FINAL SIGMA", "SIGMA",   "TAU",  "UPSILON",
                                     "PHI",     "CHI",  "PSI",   "OMEGA"};
    static const struct {
        uint16_t code;
        char name[26];
    } signs[] = {{0xA0, "NO-BREAK SPACE"},
                 {0xB0, "DEGREE SIGN"},
                 {0xB1, "PLUS-MINUS SIGN"},
                 {0xB2, "SUPERSCRIPT TWO"},
                 {0xB3, "SUPERSCRIPT THREE"},
                 {0xB5, "MICRO SIGN"},
                 {0xB7, "MIDDLE DOT"},
                 {0xD7, "MULTIPLICATION SIGN"},
                 {0xF7, "DIVISION SIGN"},
                 {0x2013, "EN DASH"},
                 {0x2014, "EM DASH"},
                 {0x2022, "BULLET"},
                 {0x2026, "HORIZONTAL ELLIPSIS"},
                 {0x2190, "LEFTWARDS ARROW"},
                 {0x2192, "RIGHTWARDS ARROW"},
                 {0x221E, "INFINITY"},
                 {0x2248, "ALMOST EQUAL TO"},
                 {0x2260, "NOT EQUAL TO"},
                 {0x2264, "LESS-THAN OR EQUAL TO"},
                 {0x2265, "GREATER-THAN OR EQUAL TO"},
                 {0x2713, "CHECK MARK"},
                 {0x2717, "BALLOT X"}};
    for (uint32_t i = 0; i < COUNT_OF(greek); i++) {
        if (spells(name, length, "GREEK SMALL LETTER ", greek[i]))
            return SMALL_ALPHA + i;
        if (i != FINAL_SIGMA && spells(name, length, "GREEK CAPITAL LETTER ", greek[i]))
            return CAPITAL_ALPHA + i;
    }
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (spells(name, length, "", signs[i].name))
            return signs[i].code;
    return 0;
}
