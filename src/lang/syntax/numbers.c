/* numbers.c: numeric literals. */
#include "lang/syntax/lexer.h"
#include <stdlib.h>
#include <string.h>

/* Larger than any exponent that the digits of a source file could make up for. */
enum { LARGEST_EXPONENT = 1000000000 };

typedef struct {
    uint64_t value;
    bool overflowed;
} Digits;

/* Reads digits, each of which may follow one underscore. */
static Digits read_digits(const char **cursor, unsigned base) {
    Digits digits = {0};
    const char *at = *cursor;
    for (unsigned digit; (digit = digit_value(at[*at == '_'])) < base; at += 1 + (*at == '_')) {
        digits.overflowed |= __builtin_mul_overflow(digits.value, base, &digits.value);
        digits.overflowed |= __builtin_add_overflow(digits.value, digit, &digits.value);
    }
    *cursor = at;
    return digits;
}

/* Steps over an exponent, if there is one. */
static int64_t read_exponent(const char **cursor) {
    const char *at = *cursor;
    if ((*at | 0x20) != 'e')
        return 0;
    bool is_negative = at[1] == '-';
    at += 1 + (is_negative || at[1] == '+');
    if (digit_value(*at) >= 10)
        return 0;
    Digits digits = read_digits(&at, 10);
    int64_t size = digits.overflowed ? LARGEST_EXPONENT : (int64_t)MIN(digits.value, LARGEST_EXPONENT);
    *cursor = at;
    return is_negative ? -size : size;
}

/* strtod gets the number without its point, which is the only part that depends on the locale. */
static double convert_float(Text *text, const char *start, const char *end, int64_t exponent) {
    size_t kept = text->length; /* a string just before the number may still be there */
    bool is_fraction = false;
    for (const char *at = start; at < end; at++) {
        is_fraction |= *at == '.';
        if (*at != '.' && *at != '_') {
            text_append(text, at, 1);
            exponent -= is_fraction;
        }
    }
    text_add(text, "e");
    text_add_integer(text, exponent);
    double value = strtod(text_string(text) + kept, NULL);
    text->length = kept;
    return value;
}

/* Python lets these keywords touch a number, as in `1if x else 2`. */
static bool starts_keyword(const char *at) {
    static const char words[][5] = {"and", "else", "for", "if", "in", "is", "not", "or"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (!strncmp(at, words[i], strlen(words[i])))
            return true;
    return false;
}

static void set_odd(Lexer *lexer, const char *description) {
    lexer->now.token.kind = T_ODD_NUMBER;
    lexer->now.token.name = name_of(lexer->unit, description);
}

/* Reads what may follow a decimal's whole part, and returns where the number ends. */
static const char *finish_decimal(Lexer *lexer, const char *start, const char *whole_end) {
    const char *at = whole_end;
    if (*at == '.' && digit_value(*++at) < 10)
        read_digits(&at, 10);
    const char *fraction_end = at;
    int64_t exponent = read_exponent(&at);
    if ((*at | 0x20) == 'j') {
        set_odd(lexer, "a complex number");
        return at + 1;
    }
    if (at != whole_end) {
        lexer->now.token.kind = T_FLOAT;
        lexer->now.token.real = convert_float(&lexer->scratch, start, fraction_end, exponent);
    } else if (*start == '0' && lexer->now.token.integer) {
        SYNTAX_ERROR(lexer, lexer->now.token.loc, "an integer cannot start with 0; write 0o for octal");
    }
    return at;
}

void lexer_number(Lexer *lexer) {
    Token *token = &lexer->now.token;
    const char *start = lexer->now.at;
    int letter = *start == '0' ? start[1] | 0x20 : 0;
    unsigned base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    const char *first = base == 10 ? start : start + 2, *at = first;
    Digits digits = read_digits(&at, base);
    token->kind = T_INT;
    token->integer = digits.value;
    if (digits.overflowed)
        set_odd(lexer, "an integer of more than 64 bits");
    if (base == 10)
        at = finish_decimal(lexer, start, at);
    if (at == first || *at == '_' || (digit_value(*at) < 36 && !starts_keyword(at)))
        SYNTAX_ERROR(lexer, token->loc, "invalid %s number",
                     base == 10   ? "decimal"
                     : base == 16 ? "hexadecimal"
                     : base == 8  ? "octal"
                                  : "binary");
    lexer->now.at = at;
}
