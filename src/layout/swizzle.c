/* swizzle.c: the XOR of one field of an offset's bits into another. */
#include "base/diagnostic.h"
#include "layout/layout.h"
#include <inttypes.h>

Swizzle swizzle_make(Algebra *algebra, int64_t bits, int64_t base, int64_t shift) {
    Wide distance = shift < 0 ? -(Wide)shift : shift;
    const char *fault = NULL;
    if (bits < 0 || base < 0)
        fault = "its bit count and base cannot be negative";
    else if (distance < bits)
        fault = "its two fields overlap, as the shift is less than the bit count";
    else if (distance + bits + base > 63)
        fault = "it reaches past the 63 bits of an offset";
    if (fault)
        unit_fail(algebra->unit, "layout", "Sw<%" PRId64 ",%" PRId64 ",%" PRId64 "> is not a swizzle: %s", bits, base,
                  shift, fault);
    return (Swizzle){(int)bits, (int)base, (int)shift};
}

int64_t swizzle_apply(Swizzle swizzle, int64_t offset) {
    uint64_t low_field = ((UINT64_C(1) << swizzle.bits) - 1) << swizzle.base, word = (uint64_t)offset;
    return (int64_t)(word ^
                     (swizzle.shift >= 0 ? word >> swizzle.shift & low_field : (word & low_field) << -swizzle.shift));
}
