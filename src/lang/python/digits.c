/* digits.c: numbers to and from text. strtod never gets to see a decimal point, which depends on the locale. */
#include "lang/python/python.h"
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? (char)(letter + 'a' - 'A') : letter; }

void add_digits(Text *out, Wide magnitude, int base) {
    char digits[128], *end = digits + sizeof digits, *first = end;
    for (; magnitude || first == end; magnitude /= base)
        *--first = "0123456789abcdef"[magnitude % base];
    text_append(out, first, (size_t)(end - first));
}

static bool add_special_real(Text *out, double number) {
    if (!isfinite(number))
        text_add(out, isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
    return !isfinite(number);
}

void add_real(Text *out, double number, char style, int precision, bool keeps_point) {
    if (add_special_real(out, number))
        return;
    if (style == 'e')
        text_format(out, keeps_point ? "%#.*e" : "%.*e", precision, number);
    else if (style == 'f')
        text_format(out, keeps_point ? "%#.*f" : "%.*f", precision, number);
    else
        text_format(out, keeps_point ? "%#.*g" : "%.*g", precision, number);
}

static double read_decimal(unsigned long long digits, int exponent) {
    char text[48];
    snprintf(text, sizeof text, "%llue%d", digits, exponent);
    return strtod(text, NULL);
}

/* The fewest digits that, times ten to the exponent, read back as the magnitude. */
static unsigned long long shortest_digits(double magnitude, int *exponent) {
    for (int count = magnitude < DBL_MIN ? 1 : DBL_DIG;; count++) {
        char text[48];
        snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
        const char *at = text;
        unsigned long long digits = 0;
        for (; *at != 'e'; at++)
            digits = is_digit(*at) ? digits * 10 + (unsigned)(*at - '0') : digits;
        *exponent = (int)strtol(at + 1, NULL, 10) - count + 1;
        if (count == DBL_DECIMAL_DIG || read_decimal(digits, *exponent) == magnitude)
            return digits;
        if (read_decimal(digits + 1, *exponent) == magnitude) /* a power of two has more room above than below */
            return digits + 1;
    }
}

void add_shortest_real(Text *out, double number) {
    static const char zeros[] = "0000000000000000";
    if (add_special_real(out, number))
        return;
    char digits[24];
    int exponent = 0, length = snprintf(digits, sizeof digits, "%llu", shortest_digits(fabs(number), &exponent));
    exponent += length - 1; /* now that of the first digit */
    while (length > 1 && digits[length - 1] == '0')
        digits[--length] = 0;
    text_add(out, signbit(number) ? "-" : "");
    if (exponent < -4 || exponent >= 16)
        text_format(out, "%c%s%se%+03d", digits[0], length > 1 ? "." : "", digits + 1, exponent);
    else if (exponent < 0)
        text_format(out, "0.%.*s%s", -exponent - 1, zeros, digits);
    else if (length <= exponent + 1)
        text_format(out, "%s%.*s.0", digits, exponent + 1 - length, zeros);
    else
        text_format(out, "%.*s.%s", exponent + 1, digits, digits + exponent + 1);
}

typedef struct {
    const char *at, *end;
} Reader;

static bool accept(Reader *reader, char letter) {
    bool is_there = reader->at < reader->end && lower(*reader->at) == letter;
    reader->at += is_there;
    return is_there;
}

static bool accept_sign(Reader *reader) { return !accept(reader, '+') && accept(reader, '-'); }

static Reader trimmed(const char *text, size_t length) {
    Reader reader = {text, text + length};
    while (reader.at < reader.end && is_space(*reader.at))
        reader.at++;
    while (reader.at < reader.end && is_space(reader.end[-1]))
        reader.end--;
    return reader;
}

static bool is_word(Reader reader, const char *word) {
    while (*word && accept(&reader, *word))
        word++;
    return !*word && reader.at == reader.end;
}

/* The next digit's value, or -1. An underscore may come before any but the first. */
static int accept_digit(Reader *reader, int base, bool is_first) {
    Reader ahead = *reader;
    if (!is_first)
        accept(&ahead, '_');
    if (ahead.at == ahead.end)
        return -1;
    char letter = lower(*ahead.at++);
    int digit = is_digit(letter) ? letter - '0' : letter >= 'a' && letter <= 'z' ? letter - 'a' + 10 : base;
    if (digit >= base)
        return -1;
    *reader = ahead;
    return digit;
}

static int64_t copy_digits(Reader *reader, Text *out) {
    int64_t count = 0;
    for (; accept_digit(reader, 10, !count) >= 0; count++)
        text_append(out, reader->at - 1, 1);
    return count;
}

static bool accept_magnitude(Reader *reader, int base, Wide *number) {
    bool is_first = true;
    *number = 0;
    for (int digit; (digit = accept_digit(reader, base, is_first)) >= 0; is_first = false)
        *number = MIN(*number * base + digit, (Wide)1 << 100);
    return !is_first;
}

bool parse_real(Unit *unit, const char *text, size_t length, double *number) {
    Reader reader = trimmed(text, length);
    double sign = accept_sign(&reader) ? -1 : 1;
    if (is_word(reader, "inf") || is_word(reader, "infinity") || is_word(reader, "nan")) {
        *number = copysign(is_word(reader, "nan") ? NAN : INFINITY, sign);
        return true;
    }
    Text digits = {.unit = unit};
    copy_digits(&reader, &digits);
    Wide exponent = accept(&reader, '.') ? -copy_digits(&reader, &digits) : 0, written = 0;
    if (accept(&reader, 'e')) {
        bool is_negative = accept_sign(&reader);
        if (!accept_magnitude(&reader, 10, &written))
            return false;
        exponent += is_negative ? -written : written;
    }
    if (!digits.length || reader.at != reader.end)
        return false;
    text_add(&digits, "e");
    text_add_integer(&digits, exponent);
    *number = sign * strtod(text_string(&digits), NULL);
    return true;
}

bool parse_integer(const char *text, size_t length, int base, Wide *number) {
    Reader reader = trimmed(text, length);
    bool is_negative = accept_sign(&reader);
    Reader ahead = reader;
    if (accept(&ahead, '0')) {
        int named = accept(&ahead, 'x') ? 16 : accept(&ahead, 'o') ? 8 : accept(&ahead, 'b') ? 2 : 0;
        if (named && (!base || base == named)) {
            base = named;
            accept(&ahead, '_');
            reader = ahead;
        } else if (!base) {
            base = 1; /* a literal that starts with a zero has only zeros */
        }
    }
    if (!accept_magnitude(&reader, base ? base : 10, number))
        return false;
    *number = is_negative ? -*number : *number;
    return reader.at == reader.end;
}
