#include "base/floats.h"
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

/* Rounds to an IEEE-like format of `width` bits. Whatever is too large gets the magnitude `ceiling`. */
static uint16_t narrow(double value, int width, int fraction_bits, uint16_t ceiling) {
    uint64_t bits = f64_to_bits(value), magnitude = bits & INT64_MAX;
    uint16_t sign = (uint16_t)(bits >> 63 << (width - 1));
    if (magnitude > 0x7FF0000000000000u)
        return (uint16_t)((1 << (width - 1)) - 1);
    int bias = (1 << (width - 2 - fraction_bits)) - 1, exponent = (int)(magnitude >> 52) - 1023 + bias;
    int dropped = 52 - fraction_bits + MAX(1 - exponent, 0);
    if (dropped > 53)
        return sign;
    uint64_t significand = (magnitude & ((1ull << 52) - 1)) | 1ull << 52;
    uint64_t rounded = (significand + (1ull << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    /* The leading bit, and any carry out of the rounding, add to the exponent field. */
    uint64_t result = ((uint64_t)MAX(exponent - 1, 0) << fraction_bits) + rounded;
    return sign | (uint16_t)MIN(result, ceiling);
}

uint16_t f16_to_bits(double value) { return narrow(value, 16, 10, 0x7C00); }
uint16_t bf16_to_bits(double value) { return narrow(value, 16, 7, 0x7F80); }
uint8_t e4m3_to_bits(double value) { return (uint8_t)narrow(value, 8, 3, 0x7E); }
uint8_t e5m2_to_bits(double value) { return (uint8_t)narrow(value, 8, 2, 0x7B); }

float e4m3_from_bits(uint8_t bits) {
    if ((bits & 0x7F) == 0x7F)
        return f16_from_bits(0x7FFF);
    return f16_from_bits((uint16_t)((bits & 0x80) << 8 | (bits & 0x7F) << 7)) * 256;
}

double f64_from_text(const char *text, char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return strtod(text, end);
    double value = strtod_l(text, end, plain);
    freelocale(plain);
    return value;
}

int plain_vformat(char *text, size_t capacity, const char *format, va_list args) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), own = uselocale(plain);
    int length = vsnprintf(text, capacity, format, args);
    uselocale(own);
    if (plain)
        freelocale(plain);
    return length;
}

int plain_format(char *text, size_t capacity, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = plain_vformat(text, capacity, format, args);
    va_end(args);
    return length;
}
