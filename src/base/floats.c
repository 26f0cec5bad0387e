#include "base/floats.h"

/* Rounds to a 16-bit IEEE format with this many fraction bits. */
static uint16_t narrow(double value, int fraction_bits) {
    uint64_t bits = f64_to_bits(value), magnitude = bits & INT64_MAX;
    uint16_t sign = (uint16_t)(bits >> 48 & 0x8000), infinity = (uint16_t)(0x7FFF >> fraction_bits << fraction_bits);
    if (magnitude > 0x7FF0000000000000u)
        return 0x7FFF;
    int bias = (1 << (14 - fraction_bits)) - 1, exponent = (int)(magnitude >> 52) - 1023 + bias;
    int dropped = 52 - fraction_bits + MAX(1 - exponent, 0);
    if (dropped > 53)
        return sign;
    uint64_t significand = (magnitude & ((1ull << 52) - 1)) | 1ull << 52;
    uint64_t rounded = (significand + (1ull << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    /* The leading bit, and any carry out of the rounding, add to the exponent field. */
    uint64_t result = ((uint64_t)MAX(exponent - 1, 0) << fraction_bits) + rounded;
    return sign | (uint16_t)MIN(result, infinity);
}

uint16_t f16_to_bits(double value) { return narrow(value, 10); }
uint16_t bf16_to_bits(double value) { return narrow(value, 7); }
